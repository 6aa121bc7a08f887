// Lists the inputs of a directory job and the name of each result. Every shard computes the same listing.

import { getErrorMessage } from '../../data/schema.ts';
import type { FormatName } from '../../data/stack.ts';
import { getOutputFormat, getReplacementExtension } from '../../formats/formats.ts';
import {
  FORMAT_NAMES,
  FORMAT_REGISTRY,
  findExpectedFormat,
  HEAD_BYTES,
  removeImageExtension,
} from '../../formats/images/format-registry.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { MANIFEST_NAME } from '../output-directory.ts';
import { createInputError, type FileStatus, joinPath } from '../store.ts';
import type { ImageFiles } from './files.ts';
import { findManifest, findManifestName, HIDDEN_MANIFEST_NAME } from './manifest.ts';

/**
 * A requested file or directory, and its name in the output directory. `name` is empty if it is the only input and a
 * directory.
 */
export interface Input {
  path: string;
  name: string;
}

interface InputFile extends Input, FileStatus {
  /** The user listed this file explicitly, so it is an error if it is not an image. */
  isExplicit: boolean;
}

export interface Item extends InputFile {
  /** The result's path, relative to the output directory. */
  output: string;
  /** Both are absent for a file that is only copied. */
  sourceFormat?: FormatName;
  format?: FormatName;
  /** Why the file is only copied. */
  copyReason?: string;
  /** The file's own mask, if the job has one for each input, or why it has none. */
  mask?: { path?: string; hash?: string; error?: string };
  /** The file itself and then its data files, each with the SHA-256 of its whole contents. */
  parts: (Input & { hash: string })[];
}

export interface Listing {
  items: Item[];
  /** Files that hold no image. */
  skipped: string[];
  /** Files that `isSelected` rejects. */
  excluded: string[];
  /** Files that another directory job wrote into the input tree. */
  earlierResults: string[];
  failures: { input: string; error: string }[];
  /** Every file that was found. */
  paths: string[];
}

export interface ListingOptions {
  /** The directories that the job writes, or reads masks from. They are not searched, and none may be an input. */
  reservedDirectories?: string[];
  /** The extension of every result. By default each retains its input's format, unless that is read-only. */
  extension?: string;
  /** Tests a file's name, relative to the output directory. By default every file is selected. */
  isSelected?(name: string): boolean;
  /** Lists the files that are not selected or hold no image as items that are copied. */
  copiesOthers?: boolean;
  /** Lists the results of other jobs as images. By default they are listed only if there is no other image. */
  includesEarlierResults?: boolean;
}

const FILE_CONCURRENCY = 16;
const DETACHED_HEADER_FORMATS: FormatName[] = ['nrrd', 'metaimage', 'nifti'];

export const getBaseName = (path: string) => path.slice(path.lastIndexOf('/') + 1);

/** Returns an image's format and parts, or undefined for a file that holds no image. */
async function examineFile(files: ImageFiles, { path, name }: InputFile) {
  const head = await files.readRange(path, 0, HEAD_BYTES);
  const sourceFormat =
    FORMAT_NAMES.find((format) => FORMAT_REGISTRY[format].matchesSignature(head)) ?? findExpectedFormat(name);
  if (!sourceFormat) return undefined;
  const parts = [{ path, name, hash: await files.hash(path) }];
  const directoryName = name.slice(0, -getBaseName(name).length);
  for (const dataPath of DETACHED_HEADER_FORMATS.includes(sourceFormat) ? await files.listDataFiles(path) : []) {
    const dataName = directoryName + getBaseName(dataPath.replaceAll('\\', '/'));
    parts.push({ path: dataPath, name: dataName, hash: await files.hash(dataPath) });
  }
  return { sourceFormat, parts };
}

/** Lists files recursively. Skips hidden files, reserved directories, and links to an ancestor directory. */
async function findInputFiles(files: ImageFiles, inputs: Input[], reservedIds: string[], listing: Listing) {
  const inputFiles: InputFile[] = [];
  const [earlierOutputs, manifestPaths] = [new Set<string>(), new Set<string>()];
  async function visitEntry(entry: Input, status: FileStatus | undefined, ancestors: string[]): Promise<void> {
    const isExplicit = ancestors.length === 0;
    if (!status) throw new Error(`${entry.path}: no such file or directory`);
    if (status.kind === 'other' && isExplicit) throw new Error(`${entry.path}: is not a regular file`);
    if (status.kind === 'file') inputFiles.push({ ...entry, ...status, isExplicit });
    if (status.kind !== 'directory' || ancestors.includes(status.id) || reservedIds.includes(status.id)) return;
    const allNames = await files.list(entry.path);
    const names = allNames.filter((name) => !name.startsWith('.')).sort();
    if (allNames.includes(MANIFEST_NAME) || allNames.includes(HIDDEN_MANIFEST_NAME)) {
      const manifest = await findManifest(files, entry.path);
      if (manifest) manifestPaths.add(joinPath(entry.path, (await findManifestName(files, entry.path)) as string));
      for (const [name] of manifest?.files ?? []) earlierOutputs.add(joinPath(entry.path, name));
      for (const [name, hash] of manifest?.copies ?? []) {
        const path = joinPath(entry.path, name);
        if (hash === (await files.hash(path).catch(() => undefined))) earlierOutputs.add(path);
      }
    }
    const children = names.map((name) => ({ path: joinPath(entry.path, name), name: joinPath(entry.name, name) }));
    await visitEntries(children, [...ancestors, status.id]);
  }
  async function visitEntries(entries: Input[], ancestors: string[]): Promise<void> {
    const statuses = await mapConcurrently(entries, FILE_CONCURRENCY, ({ path }) => files.describe(path));
    for (const [index, entry] of entries.entries()) {
      await visitEntry(entry, statuses[index], ancestors).catch((error) =>
        listing.failures.push({ input: entry.path, error: getErrorMessage(error) }),
      );
    }
  }
  await visitEntries(inputs, []);
  return { inputFiles: inputFiles.filter(({ path }) => !manifestPaths.has(path)), earlierOutputs };
}

/**
 * Makes the output names unique: a converted file whose name collides keeps its old extension too. Throws on any other
 * collision.
 */
function resolveOutputNames(items: Item[]): void {
  const itemsByOutput = Map.groupBy(items, ({ output }) => output);
  const inputsByOutput = new Map<string, string>();
  for (const item of items) {
    if (itemsByOutput.get(item.output)?.length !== 1 && item.output !== item.name)
      item.output = item.name + item.output.slice(removeImageExtension(item.name).length);
    if (item.output === HIDDEN_MANIFEST_NAME) throw new Error(`${item.path}: the result would replace the manifest`);
    const otherInput = inputsByOutput.get(item.output);
    if (otherInput)
      throw new Error(
        `${otherInput} and ${item.path} would both become ${item.output}; pass their parent directories instead`,
      );
    inputsByOutput.set(item.output, item.path);
  }
}

async function findReservedIds(files: ImageFiles, inputs: Input[], directories: string[]): Promise<string[]> {
  const ids: string[] = [];
  for (const directory of directories) {
    const status = await files.describe(directory);
    if (!status) continue;
    if (status.kind !== 'directory') throw new Error(`${directory}: is not a directory`);
    for (const { path } of inputs) {
      if ((await files.describe(path))?.id === status.id) throw createInputError(directory);
    }
    ids.push(status.id);
  }
  return ids;
}

export async function listDirectoryJob(files: ImageFiles, inputs: Input[], options: ListingOptions = {}) {
  const { reservedDirectories = [], extension, isSelected = () => true, copiesOthers } = options;
  const listing: Listing = { items: [], skipped: [], excluded: [], earlierResults: [], failures: [], paths: [] };
  const reservedIds = await findReservedIds(files, inputs, reservedDirectories);
  const { inputFiles, earlierOutputs } = await findInputFiles(files, inputs, reservedIds, listing);
  listing.paths = inputFiles.map(({ path }) => path);
  const isEarlierOutput = ({ path }: InputFile) => !options.includesEarlierResults && earlierOutputs.has(path);
  const examineFiles = (candidates: InputFile[]) =>
    mapConcurrently(candidates, FILE_CONCURRENCY, async (file) => ({
      file,
      image: isSelected(file.name) ? await examineFile(files, file).catch(getErrorMessage) : undefined,
    }));
  let examined = await examineFiles(inputFiles.filter((file) => !isEarlierOutput(file)));
  // Earlier results are skipped, unless they are the only images.
  if (examined.some(({ image }) => image)) {
    listing.earlierResults = inputFiles.filter(isEarlierOutput).map(({ path }) => path);
  } else examined = await examineFiles(inputFiles);

  const dataPaths = examined.flatMap(({ image }) =>
    typeof image === 'object' ? image.parts.slice(1).map(({ path }) => path) : [],
  );
  const dataIds = new Set(
    await mapConcurrently(dataPaths, FILE_CONCURRENCY, async (path) => (await files.describe(path))?.id),
  );
  listing.paths = listing.paths.concat(dataPaths);
  const otherFiles: InputFile[] = [];
  for (const { file, image } of examined) {
    if (dataIds.has(file.id)) continue;
    if (typeof image === 'string') listing.failures.push({ input: file.path, error: image });
    else if (image) {
      const newExtension = extension ?? getReplacementExtension(file.name, image.sourceFormat);
      const format = newExtension ? (getOutputFormat(newExtension) as FormatName) : image.sourceFormat;
      const outputName = newExtension ? removeImageExtension(file.name) + newExtension : file.name;
      listing.items.push({ ...file, ...image, format, output: outputName });
    } else if (copiesOthers) otherFiles.push(file);
    else if (!isSelected(file.name)) listing.excluded.push(file.path);
    else if (file.isExplicit)
      listing.failures.push({ input: file.path, error: `${file.path}: not an image in a known format` });
    else listing.skipped.push(file.path);
  }
  const copies = await mapConcurrently(otherFiles, FILE_CONCURRENCY, async (file): Promise<Item[]> => {
    const { path, name } = file;
    const copyReason = isSelected(name) ? 'not an image in a known format' : 'excluded by its name';
    try {
      return [{ ...file, output: name, copyReason, parts: [{ path, name, hash: await files.hash(path) }] }];
    } catch (error) {
      listing.failures.push({ input: path, error: getErrorMessage(error) });
      return [];
    }
  });
  listing.items = listing.items.concat(copies.flat());
  resolveOutputNames(listing.items);
  return listing;
}
