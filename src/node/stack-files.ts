import { constants } from 'node:fs';
import { lstat, open, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Image, Samples } from '../data/image.ts';
import { runWithErrorContext } from '../data/schema.ts';
import type { ByteSink, FormatName, FrameSamples, Stack, StackFile, StackInfo } from '../data/stack.ts';
import { createStackWriter, getOutputFormat, openStack, WRITABLE_EXTENSIONS } from '../formats/formats.ts';
import { isVideoFormat } from '../formats/images/format-registry.ts';
import { copySamples } from '../formats/images/samples.ts';
import { describeImage, FILE_WRITE_RULES, PATH, type WritableImage } from '../formats/images/stack-arguments.ts';
import { convertToBlackIsZero, describeSamples, type StackFileWriter } from '../formats/images/writer.ts';
import { checkArgument, checkOptions, createTypeRule } from '../runtime/arguments.ts';
import type { ByteSource } from '../util/bytes.ts';
import { codecPool } from './codec-pool.ts';
import { addFileContext, createFileError } from './file-errors.ts';
import { checkOutput, createParentDirectories } from './output-paths.ts';
import { type StagedFile, stageFile } from './staged-file.ts';
import { toChildPath, toSystemPath } from './system-path.ts';

async function openSource(
  path: string,
  flags = 0,
): Promise<ByteSource & { childPath: string; close(): Promise<void> }> {
  const stats = await stat(toSystemPath(path));
  if (!stats.isFile()) throw new Error(stats.isDirectory() ? 'is a directory, not a file' : 'is not a regular file');
  const handle = await open(toSystemPath(path), constants.O_RDONLY | flags);
  return {
    size: stats.size,
    childPath: toChildPath(path, handle.fd),
    async read(offset, length) {
      const bytes = new Uint8Array(Math.max(0, Math.min(length, stats.size - offset)));
      for (let byteCount = 0; byteCount < bytes.length;) {
        const { bytesRead } = await handle.read(bytes, byteCount, bytes.length - byteCount, offset + byteCount);
        if (bytesRead === 0) return bytes.subarray(0, byteCount);
        byteCount += bytesRead;
      }
      return bytes;
    },
    close: () => handle.close(),
  };
}

/** Opens an image file of any format. Every error starts with its name, and `NotAnImageError` marks other files. */
export async function openStackFile(
  path: string,
  options: { variable?: string } = {},
): Promise<StackFile & AsyncDisposable> {
  checkArgument('path', path, PATH);
  checkOptions(options, { variable: createTypeRule('string') });
  const source = await addFileContext(path, openSource(path));
  const [paths, sources] = [[path], [source]];
  const decoders = new Set<AsyncGenerator<FrameSamples>>();
  async function close(): Promise<void> {
    // An iteration that the caller abandoned would leave its ffmpeg running.
    await Promise.all(Array.from(decoders, (decoder) => decoder.return(undefined)));
    await Promise.all(sources.map((openedSource) => openedSource.close()));
  }
  async function openFileVideo(readBytes?: () => AsyncIterable<Uint8Array>) {
    const video = await (await import('./video/decoder.ts')).openVideo(readBytes ?? source.childPath);
    function frames() {
      const decoder = video.frames();
      decoders.add(decoder);
      return decoder;
    }
    return { ...video, frames };
  }
  async function openBeside(name: string) {
    const dataPath = join(dirname(path), name);
    // `name` is untrusted header text, so the message omits it.
    if (!(await lstat(toSystemPath(dataPath)).catch(() => undefined))?.isFile()) {
      throw new Error('the data file that it names is not beside it, or is a link');
    }
    const data = await openSource(dataPath, constants.O_NOFOLLOW);
    if (dataPath !== join(path)) paths.push(dataPath);
    sources.push(data);
    return data;
  }
  try {
    const stack = await openStack(source, {
      ...options,
      fileName: path,
      codecs: codecPool,
      openSiblingFile: openBeside,
      openVideo: openFileVideo,
    });
    async function* frames() {
      try {
        yield* stack.frames();
      } catch (cause) {
        throw createFileError(path, cause);
      }
    }
    return { ...stack, frames, paths, close, [Symbol.asyncDispose]: close };
  } catch (cause) {
    await close();
    throw createFileError(path, cause);
  }
}

/** Returns the data files that the header at `path` refers to, or an empty array if it cannot be opened. */
export async function listDataFiles(path: string): Promise<string[]> {
  await using file = await openStackFile(path).catch(() => undefined);
  return file?.paths.slice(1) ?? [];
}

/**
 * Reads a file that has one uint8 or uint16 frame. `checkHeader` may throw to refuse it before any pixel is decoded.
 */
export async function readSingleFrame(path: string, checkHeader?: (info: StackInfo) => void): Promise<Image> {
  await using file = await openStackFile(path);
  runWithErrorContext(path, () => checkHeader?.(file.info));
  const { width, height, channels, frames, sampleType } = file.info;
  if (frames === 1 && ['uint8', 'uint16'].includes(sampleType)) {
    for await (const frame of file.frames())
      return { width, height, channels, data: convertToBlackIsZero(frame, file.info) as Samples };
  }
  throw new Error(`${path}: the file has ${describeSamples(file.info)}, where one frame of uint8 or uint16 is needed`);
}

/**
 * Starts a file like `source`, in the format that its extension names. It appears only on `finish`, and replaces any
 * file of that name. This throws at once if the format cannot hold the stack.
 */
export async function createStackFile(
  path: string,
  source: Stack | StackInfo,
  options: { description: string; format?: FormatName; redact?: boolean; lossless?: boolean },
): Promise<StackFileWriter & AsyncDisposable> {
  checkArgument('path', path, PATH);
  checkOptions(options, { ...FILE_WRITE_RULES, lossless: createTypeRule('boolean') }, ['description']);
  const { format = getOutputFormat(path) } = options;
  if (!format) throw new Error(`${path}: the extension names no format; use ${WRITABLE_EXTENSIONS.join(', ')}`);
  const inputs = (source as StackFile | undefined)?.paths;
  await checkOutput(path, { force: true, inputs });
  let file: StagedFile;
  const sink: ByteSink = { write: (bytes) => file.write(bytes), rewriteStart: (bytes) => file.rewriteStart(bytes) };
  const gzip = format === 'nifti' && /\.gz$/i.test(path);
  const videoWriter = isVideoFormat(format)
    ? await addFileContext(path, (await import('./video/encoder.ts')).createVideoWriter(source, { ...options, format }))
    : undefined;
  const writer =
    videoWriter ??
    (await addFileContext(path, createStackWriter(sink, source, { ...options, format, gzip, codecs: codecPool })));
  await createParentDirectories(path, inputs);
  file = await addFileContext(path, stageFile(path, { inputs }));
  async function discard(): Promise<void> {
    await videoWriter?.stop();
    await file.discard();
  }
  const discardOnError = (pending: Promise<void>) =>
    pending.catch(async (cause) => {
      await discard();
      throw createFileError(path, cause);
    });
  if (videoWriter) await discardOnError(videoWriter.start(file.childPath));
  return {
    warnings: writer.warnings,
    append: (frame) => discardOnError(writer.append(frame)),
    finish: () => discardOnError(writer.finish().then(file.commit)),
    abort: discard,
    [Symbol.asyncDispose]: discard,
  };
}

/**
 * Writes one image in the format that the extension of `file` names, and replaces any file of that name. It throws if
 * that format cannot hold the image's channels or sample type.
 */
export async function writeImage(file: string, image: WritableImage): Promise<void> {
  checkArgument('file', file, PATH);
  const info = describeImage(image);
  const frame = copySamples(image.data as FrameSamples);
  await using writer = await createStackFile(file, info, { description: 'Written by Speckless' });
  await writer.append(frame);
  await writer.finish();
}
