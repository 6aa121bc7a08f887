import { type ByteSink, type FormatName, NotAnImageError, type Stack, type StackInfo } from '../data/stack.ts';
import { checkArgument, checkOptions, createObjectRule, createTypeRule } from '../runtime/arguments.ts';
import { type ByteSource, createMemorySource } from '../util/bytes.ts';
import { inlineCodecRunner } from './images/codecs.ts';
import type { ReadContext } from './images/format.ts';
import {
  FORMAT_NAMES,
  FORMAT_REGISTRY,
  findExpectedFormat,
  findFormatByExtension,
  HEAD_BYTES,
  isVideoFormat,
} from './images/format-registry.ts';
import { openPairFile } from './images/nifti-pair.ts';
import { isGzip, PAIR_EXTENSION } from './images/signatures.ts';
import { CODECS, FILE_WRITE_RULES } from './images/stack-arguments.ts';
import { createStackWriter, type FormatWriter, type WriteOptions } from './images/writer.ts';

export { checkFormatCanStore, createStackWriter, type FormatWriter, type WriteOptions } from './images/writer.ts';

export const WRITABLE_EXTENSIONS = FORMAT_NAMES.flatMap((name) =>
  FORMAT_REGISTRY[name].canStore ? FORMAT_REGISTRY[name].extensions : [],
);

/** Returns the format for the extension of `fileName`, or undefined if it is unknown or read-only. */
export function getOutputFormat(fileName: string): FormatName | undefined {
  const format = findFormatByExtension(fileName);
  return format && FORMAT_REGISTRY[format].canStore ? format : undefined;
}

/**
 * Returns the output's extension if the input's cannot be reused: BMP and MAT are read-only, and a NIfTI or Analyze pair is
 * written as a single file.
 */
export function getReplacementExtension(fileName: string, sourceFormat: FormatName): string | undefined {
  if (!FORMAT_REGISTRY[sourceFormat].canStore) return sourceFormat === 'bmp' ? '.png' : '.tif';
  return sourceFormat === 'nifti' && PAIR_EXTENSION.test(fileName) ? '.nii' : undefined;
}

export interface OpenOptions extends Partial<Omit<ReadContext, 'fileName'>> {
  /** Does not select the format. A file with an image extension and unrecognised contents is reported as damaged. */
  fileName?: string;
}

export function blobSource(blob: Blob): ByteSource {
  checkArgument('blob', blob, createObjectRule('a Blob', 'size', 'arrayBuffer'));
  return {
    size: blob.size,
    read: async (offset, length) => new Uint8Array(await blob.slice(offset, offset + length).arrayBuffer()),
  };
}

/** Creates a source from a copy of `bytes`, so the caller may reuse the array. */
export function bytesSource(bytes: Uint8Array): ByteSource {
  checkArgument('bytes', bytes, { expected: 'a Uint8Array', accepts: (value) => value instanceof Uint8Array });
  return createMemorySource(new Uint8Array(bytes));
}

async function detectFormat(source: ByteSource): Promise<FormatName | undefined> {
  const head = await source.read(0, Math.min(HEAD_BYTES, source.size));
  if (!isGzip(head)) return FORMAT_NAMES.find((name) => FORMAT_REGISTRY[name].matchesSignature(head));
  const { createInflatingSource: inflating } = await import('./images/deflate.ts');
  return FORMAT_REGISTRY.nifti.matchesSignature(await inflating(source).read(0, HEAD_BYTES)) ? 'nifti' : undefined;
}

/** Detects the format from the contents, and reads the header. Throws `NotAnImageError` if the file is not an image. */
export async function openStack(source: ByteSource, options: OpenOptions = {}): Promise<Stack> {
  checkArgument('source', source, createObjectRule('a ByteSource, as from blobSource or bytesSource', 'size', 'read'));
  checkOptions(options, {
    fileName: createTypeRule('string'),
    codecs: CODECS,
    openSiblingFile: createTypeRule('function'),
    variable: createTypeRule('string'),
    openVideo: createTypeRule('function'),
  });
  const { fileName = '', codecs = inlineCodecRunner } = options;
  const context = { ...options, fileName, codecs };
  let [format, headerSource] = [await detectFormat(source), source];
  if (!format && /\.img(\.gz)?$/i.test(fileName)) {
    headerSource = await openPairFile('hdr', context).catch(() => source);
    if ((await detectFormat(headerSource)) === 'nifti') format = 'nifti';
  }
  if (format) return { format, ...(await (await FORMAT_REGISTRY[format].load()).readStack(headerSource, context)) };
  const extensionFormat = findExpectedFormat(fileName);
  if (extensionFormat)
    throw new Error(
      isVideoFormat(extensionFormat)
        ? `not a video in the ${FORMAT_REGISTRY[extensionFormat].title} format`
        : `not a ${FORMAT_REGISTRY[extensionFormat].title} image`,
    );
  throw new NotAnImageError(
    `not an image in a known format (${FORMAT_NAMES.map((name) => FORMAT_REGISTRY[name].title).join(', ')})`,
  );
}

/** Creates a writer that stores the file in memory. After `finish`, `blob` returns the file. */
export async function createStackBlob(
  source: Stack | StackInfo,
  options: WriteOptions,
): Promise<FormatWriter & { blob(): Blob }> {
  checkOptions(options, { ...FILE_WRITE_RULES, gzip: createTypeRule('boolean'), codecs: CODECS }, [
    'format',
    'description',
  ]);
  if (options.gzip && options.format !== 'nifti') throw new RangeError(`gzip is only for nifti, not ${options.format}`);
  const parts: Blob[] = [];
  const copyToBlob = (bytes: Uint8Array) => new Blob([bytes as Uint8Array<ArrayBuffer>]);
  const sink: ByteSink = {
    write: async (bytes) => void parts.push(copyToBlob(bytes)),
    rewriteStart: async (bytes) => void parts.splice(0, 1, copyToBlob(bytes)),
  };
  return { ...(await createStackWriter(sink, source, options)), blob: () => new Blob(parts) };
}
