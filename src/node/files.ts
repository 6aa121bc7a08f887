import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { appendFile, open, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Image } from '../data/image.ts';
import type { FileStatus, Store } from '../jobs/store.ts';
import { createInputError } from '../jobs/store.ts';
import { decodeModelModule, MODEL_IMPORTERS } from '../nn/bundled-models.ts';
import { decodeModel, type Model } from '../nn/model.ts';
import { addFileContext } from './file-errors.ts';
import { getFileId, getStats, listDirectory } from './file-system.ts';
import { addJobInputs, isJobInput } from './job-scope.ts';
import { createParentDirectories } from './output-paths.ts';
import { removeStaleTemporaryFiles, stageFile } from './staged-file.ts';
import { toSystemPath } from './system-path.ts';

const HASH_CHUNK_BYTES = 1 << 20;

export const fileExists = async (file: string) => getStats(file) !== undefined;

/** Reads up to `length` bytes at `offset`. */
export async function readFileRange(file: string, offset: number, length: number): Promise<Uint8Array> {
  await using handle = await addFileContext(file, open(toSystemPath(file)));
  const { buffer, bytesRead } = await addFileContext(file, handle.read(Buffer.alloc(length), 0, length, offset));
  return buffer.subarray(0, bytesRead);
}

async function hashFile(file: string): Promise<string> {
  await using handle = await open(toSystemPath(file));
  const hash = createHash('sha256');
  const buffer = Buffer.allocUnsafe(Math.min(Number(getStats(file)?.size ?? 0) + 1, HASH_CHUNK_BYTES));
  for (;;) {
    const { bytesRead } = await handle.read(buffer);
    hash.update(buffer.subarray(0, bytesRead));
    if (bytesRead === 0) return hash.digest('hex');
  }
}

async function describeFile(path: string): Promise<FileStatus | undefined> {
  const linkStats = getStats(dirname(path))?.isDirectory()
    ? lstatSync(toSystemPath(path), { bigint: true, throwIfNoEntry: false })
    : undefined;
  if (!linkStats) return undefined;
  const isLink = linkStats.isSymbolicLink();
  const stats = (isLink ? getStats(path) : undefined) ?? linkStats;
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : 'other';
  return { kind, id: getFileId(stats), size: Number(stats.size), isLink, isInput: isJobInput(stats) };
}

/** Writes `parts` in order, as they are produced. `file` is replaced only when it is complete. */
export async function writeFileParts(
  file: string,
  parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<void> {
  await createParentDirectories(file);
  await using staged = await addFileContext(file, stageFile(file, { durable: true }));
  for await (const bytes of parts) await addFileContext(file, staged.write(bytes));
  await addFileContext(file, staged.commit());
}

/** The `Store` of the file system. Its names are paths. */
export const fileStore: Store = {
  read: async (file) => ((await fileExists(file)) ? addFileContext(file, readFile(toSystemPath(file))) : undefined),
  describe: (file) => addFileContext(file, describeFile(file)),
  hash: (file) => addFileContext(file, hashFile(file)),
  open: async (file) => (await import('./stack-files.ts')).openStackFile(file),
  write: (file, contents) => writeFileParts(file, [typeof contents === 'string' ? Buffer.from(contents) : contents]),
  append: (file, contents) => addFileContext(file, appendFile(toSystemPath(file), contents)),
  list: async (directory) =>
    getStats(directory)?.isDirectory() ? addFileContext(directory, listDirectory(directory)) : [],
  removeStaleTemporaryFiles: (directory, names) =>
    addFileContext(directory, removeStaleTemporaryFiles(directory, names)),
  async remove(file) {
    if (isJobInput(getStats(file))) throw createInputError(file);
    await addFileContext(file, rm(toSystemPath(file), { force: true }));
  },
};

/** A `fileStore` that registers each file that it reads as an input of the current job. */
export const inputStore: Store = {
  ...fileStore,
  async read(file) {
    addJobInputs([file]);
    return fileStore.read(file);
  },
  async open(file) {
    await using cleanup = new AsyncDisposableStack();
    const stack = cleanup.use(await fileStore.open(file));
    addJobInputs(stack.paths);
    cleanup.move();
    return stack;
  },
};

/** Reads `file` and passes its bytes to `decode`. Every error message starts with `file`. */
export async function readDecodedFile<Contents>(
  file: string,
  decode: (bytes: Uint8Array) => Contents | Promise<Contents>,
): Promise<Contents> {
  if (getStats(file)?.isDirectory()) throw new Error(`${file}: is a directory, not a file`);
  const bytes = await addFileContext(file, readFile(toSystemPath(file)));
  return addFileContext(file, Promise.resolve(bytes).then(decode));
}

export const readJson = <Contents>(file: string, parse: (value: unknown) => Contents) =>
  readDecodedFile(file, async (bytes) => parse((await import('../formats/text.ts')).decodeStrictJson(bytes)));

/** Reads a file of any image format that holds one frame of 8 or 16 bits. */
export const readImage = async (file: string): Promise<Image> =>
  (await import('./stack-files.ts')).readSingleFrame(file);

async function readOnnxModel(file: string): Promise<Model> {
  const { importOnnx } = await import('../nn/model-exchange.ts');
  function readExternalData(location: string) {
    const path = join(dirname(file), location);
    addJobInputs([path]);
    return readDecodedFile(path, (bytes) => bytes);
  }
  return readDecodedFile(file, (bytes) => importOnnx(bytes, { readExternalData }));
}

/** The `paper` model is imported only here, which keeps it out of browser bundles. */
const IMPORTERS_BY_MODEL_NAME = new Map(
  Object.entries({ ...MODEL_IMPORTERS, paper: () => import('../nn/models/paper.generated.ts') }),
);

/** Whether `readModel` takes `nameOrFile` for a model. A Speckless model may have any file name. */
export async function isModelFile(nameOrFile: string): Promise<boolean> {
  if (IMPORTERS_BY_MODEL_NAME.has(nameOrFile) || /\.(onnx|safetensors)$/i.test(nameOrFile)) return true;
  if (!getStats(nameOrFile)?.isFile()) return false;
  return /^.{8}\{.*"speckless-model"/s.test(Buffer.from(await readFileRange(nameOrFile, 0, 4096)).toString('latin1'));
}

/** A bundled model's name, or the path of a model, a checkpoint or an `.onnx` file. */
export async function readModel(nameOrFile: string): Promise<Model> {
  const importModel = IMPORTERS_BY_MODEL_NAME.get(nameOrFile);
  if (importModel) return decodeModelModule(await importModel());
  return /\.onnx$/i.test(nameOrFile) ? readOnnxModel(nameOrFile) : readDecodedFile(nameOrFile, decodeModel);
}
