import { getSampleRange } from '../../data/levels.ts';
import { formatCount } from '../../data/schema.ts';
import {
  type ByteSink,
  type FormatName,
  type FrameSamples,
  SAMPLE_ARRAYS,
  type Stack,
  type StackInfo,
  type StackWriter,
} from '../../data/stack.ts';
import { viewBytes } from '../../util/bytes.ts';
import { OrderedQueue } from '../../util/ordered-queue.ts';
import { getExtraAxes, sortAxes } from './axes.ts';
import { type CodecRunner, computeMaxFramesInFlight, inlineCodecRunner } from './codecs.ts';
import type { Format, MetadataKey } from './format.ts';
import { FORMAT_NAMES, FORMAT_REGISTRY, isVideoFormat } from './format-registry.ts';
import { copySamples, getFrameBytes, getNumericKind } from './samples.ts';
import { copySourceInfo } from './stack-arguments.ts';

const MAX_REORDER_BYTES = 2 ** 30;

export interface WriteOptions {
  format: FormatName;
  /**
   * A one-line description of the processing. Equal settings must give equal text, because DICOM UIDs derive from it.
   */
  description: string;
  /** Compresses a NIfTI file with gzip, for a `.nii.gz` name. */
  gzip?: boolean;
  /** Omits the free text of the source's header, and the overlays and embedded images of a DICOM source. */
  redact?: boolean;
  codecs?: CodecRunner;
}

export interface FormatWriter extends StackWriter {
  /** Describes the source's metadata that this file loses. */
  warnings: string[];
}

export interface StackFileWriter extends FormatWriter {
  /** Removes what has been written, unless `finish` succeeded. */
  abort(): Promise<void>;
}

export const describeSamples = ({ frames, channels, sampleType }: StackInfo) =>
  `${formatCount(frames, 'frame')}, ${formatCount(channels, 'channel')} of ${sampleType}`;

/** Throws unless `format` can store all frames, channels and the sample type of `source`. */
export function checkFormatCanStore(format: FormatName, source: Stack | StackInfo): void {
  const { title, canStore } = FORMAT_REGISTRY[format];
  const info = 'info' in source ? source.info : source;
  const sourceFormat = 'info' in source && source.header ? source.format : undefined;
  const inheritsLayout = sourceFormat === format || (isVideoFormat(sourceFormat) && isVideoFormat(format));
  if (canStore && (canStore(info) || inheritsLayout)) return;
  const alternatives = FORMAT_NAMES.filter(
    (name) => !isVideoFormat(name) && FORMAT_REGISTRY[name].canStore?.(info),
  ).map((name) => FORMAT_REGISTRY[name].extensions[0]);
  if (format === 'heidelberg')
    throw new Error(`a .vol file is written only from another; use ${alternatives.join(', ')}`);
  throw new Error(
    `${canStore ? `${title} cannot hold ${describeSamples(info)}` : `${title} is read-only`}; use ${alternatives.join(', ')}`,
  );
}

const METADATA_NAMES: Record<MetadataKey, string> = {
  spacingMm: 'pixel spacing',
  placement: 'position in space',
  rescale: 'rescale slope and intercept',
  hasSound: 'sound',
  intervals: 'uneven intervals between frames',
};

/** Names the metadata of `info` that is not among `retainedKeys`. */
function listLostMetadata(info: StackInfo, retainedKeys: MetadataKey[]): string[] {
  const metadata = { ...info, intervals: info.extraAxes?.some(({ irregular }) => irregular) };
  return (Object.keys(METADATA_NAMES) as MetadataKey[])
    .filter((key) => metadata[key] && !retainedKeys.includes(key))
    .map((key) => METADATA_NAMES[key]);
}

/** Inverts a white-is-zero frame, so that it looks the same in a viewer that displays the minimum as black. */
export function convertToBlackIsZero(
  frame: FrameSamples,
  { inverted, declaredRange, sampleType, channels }: StackInfo,
): FrameSamples {
  if (!inverted) return frame;
  const isFloat = getNumericKind(sampleType) === 'float';
  const [low, high] = declaredRange ?? getSampleRange(sampleType);
  const result = copySamples(frame);
  for (let index = 0; index < result.length; index += channels) {
    const value = result[index] as number;
    result[index] = low + high - (isFloat ? value : Math.min(high, Math.max(low, value)));
  }
  return result;
}

/** Escapes all but printable ASCII, so that `text` cannot terminate a header field or inject another. */
const escapeHeaderText = (text: string) =>
  text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * Returns a function that accepts a frame with its output index, and yields the frames that can now be written in
 * order.
 */
function createReorderBuffer() {
  const buffered = new Map<number, FrameSamples>();
  let nextIndex = 0;
  return function* (frame: FrameSamples, index: number): Generator<FrameSamples> {
    buffered.set(index, index === nextIndex ? frame : copySamples(frame));
    for (let readyFrame = buffered.get(nextIndex); readyFrame; readyFrame = buffered.get(nextIndex)) {
      buffered.delete(nextIndex++);
      yield readyFrame;
    }
  };
}

/** Creates a writer for a stack described by `source`. Nothing is written to `output` before the first frame. */
export const createStackWriter = (output: ByteSink, source: Stack | StackInfo, options: WriteOptions) =>
  createEncodingWriter(output, source, options, async (info, context) => {
    const { title, load } = FORMAT_REGISTRY[options.format];
    const { createEncoding } = await load();
    if (!createEncoding) throw new Error(`only createStackFile of speckless/node writes ${title}, with ffmpeg`);
    return createEncoding(info, context);
  });

/** `createStackWriter`, with `createEncoding` in place of the format's own. */
export async function createEncodingWriter(
  output: ByteSink,
  source: Stack | StackInfo,
  { format, description, gzip, redact = false, codecs = inlineCodecRunner }: WriteOptions,
  createEncoding: NonNullable<Format['createEncoding']>,
): Promise<FormatWriter> {
  const sourceInfo = copySourceInfo(source);
  checkFormatCanStore(format, source);
  const { title, sortsAxes, supportedMetadata = [] } = FORMAT_REGISTRY[format];
  const header = 'info' in source && source.format === format ? source.header?.() : undefined;
  const sorted = sortsAxes && !header ? sortAxes(getExtraAxes(sourceInfo)) : undefined;
  if (sorted?.getSortedIndex && sourceInfo.frames * getFrameBytes(sourceInfo) > MAX_REORDER_BYTES) {
    throw new RangeError(
      `${title} requires a different axis order, and the limit for reordering is 1 GiB; use .tif or .nrrd`,
    );
  }
  // Few programs support the white-is-zero flag, so it is written only when the source's header is inherited.
  const inverts = sourceInfo.inverted && !header;
  const info = {
    ...sourceInfo,
    ...(inverts && { inverted: false, rescale: undefined }),
    ...(sorted && { extraAxes: sorted.axes }),
  };
  const encoding = await createEncoding(info, {
    codecs,
    header,
    redact,
    description: escapeHeaderText(description),
  });
  const compressor = gzip ? (await import('./deflate.ts')).createGzipSink(output) : undefined;
  const sink = compressor ?? output;
  const retainedKeys = [...supportedMetadata, ...(encoding.retainedMetadata ?? [])];
  // An inherited header has everything but the sound.
  if (header) retainedKeys.push('spacingMm', 'placement', 'rescale', 'intervals');
  const lostMetadata = [...listLostMetadata(sourceInfo, retainedKeys), ...(encoding.lostMetadata ?? [])];
  if (inverts && sourceInfo.rescale && supportedMetadata.includes('rescale')) lostMetadata.push(METADATA_NAMES.rescale);

  const encodedFrames = new OrderedQueue<Uint8Array>();
  const writeEncodedFrames = async (maxInFlight: number) => {
    for (const bytes of encodedFrames.takeExcess(maxInFlight)) await sink.write(await bytes);
  };
  const takeReadyFrames = createReorderBuffer();
  let appendedCount = 0;
  return {
    warnings: [
      ...(lostMetadata.length > 0
        ? [`the ${title} file will not have the source's ${lostMetadata.join(', or ')}`]
        : []),
      ...(encoding.warnings ?? []),
    ],
    async append(frame) {
      if (appendedCount === info.frames)
        throw new Error(`more than the declared ${formatCount(info.frames, 'frame')} were appended`);
      const samples = frame instanceof Uint8ClampedArray ? viewBytes(frame) : frame;
      if (!(samples instanceof SAMPLE_ARRAYS[info.sampleType]) || samples.byteLength !== getFrameBytes(info)) {
        throw new TypeError(`a frame must be ${info.width} x ${info.height} x ${info.channels} ${info.sampleType}`);
      }
      const index = appendedCount++;
      if (index === 0 && encoding.head) await sink.write(encoding.head);
      for (const readyFrame of takeReadyFrames(samples as FrameSamples, sorted?.getSortedIndex?.(index) ?? index)) {
        const encoded = encoding.frame(inverts ? convertToBlackIsZero(readyFrame, sourceInfo) : readyFrame);
        encodedFrames.push(Promise.resolve(encoded));
        await writeEncodedFrames(
          encoded instanceof Promise ? computeMaxFramesInFlight(codecs, getFrameBytes(info)) : 0,
        );
      }
    },
    async finish() {
      if (appendedCount < info.frames)
        throw new Error(`only ${appendedCount} of ${formatCount(info.frames, 'frame')} were appended`);
      await writeEncodedFrames(0);
      for (const bytes of encoding.tail ?? []) await sink.write(bytes);
      if (encoding.finalHead) await output.rewriteStart(await encoding.finalHead());
      await compressor?.close();
    },
  };
}
