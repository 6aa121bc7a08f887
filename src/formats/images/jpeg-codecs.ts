import { runWithErrorContext } from '../../data/schema.ts';
import type { FrameSamples } from '../../data/stack.ts';
import { concatBytes, encodeUtf8, viewBytes } from '../../util/bytes.ts';
import {
  type CodedSize,
  findJpegFrameHeader,
  parseJpeg2000Size,
  parseJpegSegments,
  parseJpegSize,
} from './jpeg-markers.ts';
import { decodeSamples, type FrameShape, getBytesPerSample, transposeSamples } from './samples.ts';

/** The methods used from the encoders and decoders of the three codec libraries. Each has a subset of the options. */
interface Coder {
  getEncodedBuffer(length?: number): Uint8Array;
  getDecodedBuffer(frame?: object): Uint8Array;
  decode(): void;
  encode(): void;
  getInterleaveMode(): number;
  setInterleaveMode(mode: number): void;
  setQuality(quality: number): void;
  setProgressive(progressive: number): void;
  setSubSampling(sampling: number): void;
  delete(): void;
}

/** Returns a function that creates a coder from a WebAssembly library, passes it to `use`, and then deletes it. */
function createCoderRunner(title: string, load: () => Promise<{ default(options: object): Promise<unknown> }>) {
  let modulePromise: Promise<unknown> | undefined;
  return async <Result>(coderName: string, use: (coder: Coder) => Result): Promise<Result> => {
    modulePromise ??= load().then((module) => module.default({ print() {}, printErr() {} }));
    const coder = new (((await modulePromise) as Record<string, unknown>)[coderName] as new () => Coder)();
    try {
      const result = use(coder);
      coder.delete();
      return result;
    } catch (cause) {
      // A C++ exception carries no message and leaves the module's memory undefined, so the module is discarded.
      modulePromise = undefined;
      const problem = coderName.endsWith('Encoder')
        ? `a frame is too large or noisy for ${title}`
        : `the ${title} data is damaged`;
      throw new Error(problem, { cause });
    }
  };
}

// package.json maps these imports to the WebAssembly builds in Node, and to the single-file JavaScript builds in
// browsers.
const runLibjpeg = createCoderRunner('JPEG', () => import('#codecs/libjpeg'));
const runCharls = createCoderRunner('JPEG-LS', () => import('#codecs/charls'));
const runOpenjpeg = createCoderRunner('JPEG 2000', () => import('#codecs/openjpeg'));

/** A compressed frame, and the size that its container declares. */
export interface CodedFrame extends Omit<CodedSize, 'bits'> {
  stream: Uint8Array;
  /** The container declares RGB channels, whereas JPEG defaults to YCbCr. */
  isRgb?: boolean;
}

/**
 * Decoders allocate the size that a stream declares, so that must equal the container's size, which is already
 * validated.
 */
function checkSize(coded: CodedSize, declared: CodedFrame, maxSamplesPerByte = Infinity): void {
  const [actual, expected] = [coded, declared].map(
    ({ width, height, channels }) => `${width} x ${height} x ${channels}`,
  );
  if (actual !== expected) throw new Error(`a compressed frame is ${actual}, but the header declares ${expected}`);
  if (coded.bits > 16) throw new Error(`compressed samples of ${coded.bits} bits are not supported`);
  if (coded.width * coded.height > maxSamplesPerByte * declared.stream.length) {
    throw new Error(`the JPEG data (${declared.stream.length} bytes) is too short for the declared size, ${actual}`);
  }
}

function runDecoder(decoder: Coder, stream: Uint8Array, { width, height, channels, bits }: CodedSize): FrameSamples {
  decoder.getEncodedBuffer(stream.length).set(stream);
  decoder.decode();
  const samples = decodeSamples(new Uint8Array(decoder.getDecodedBuffer()), bits > 8 ? 'uint16' : 'uint8');
  if (samples.length !== width * height * channels)
    throw new Error(`the decoder returned ${samples.length} samples, expected ${width * height * channels}`);
  return samples;
}

const ADOBE_RGB_SEGMENT = concatBytes([Uint8Array.of(0xff, 0xee, 0, 14), encodeUtf8('Adobe\0d\0\0\0\0\0')]);

/** Decodes baseline or progressive JPEG to grey or RGB. */
export function decodeJpeg(frame: CodedFrame): Promise<FrameSamples> {
  const { stream, isRgb } = frame;
  const size = parseJpegSize(stream);
  // A block of 64 pixels occupies at least one bit.
  checkSize(size, frame, 64 * 8);
  if (size.bits !== 8) throw new Error(`lossy JPEG of ${size.bits} bits is not supported`);
  const labelled =
    isRgb && !size.subsampled ? concatBytes([stream.subarray(0, 2), ADOBE_RGB_SEGMENT, stream.subarray(2)]) : stream;
  return runLibjpeg('JPEGDecoder', (decoder) => runDecoder(decoder, labelled, size));
}

const RESTART_INTERVAL = 0xdd;

/** Rejects the variants that jpeg-lossless-decoder-js decodes incorrectly without an error. */
function checkLosslessKind(stream: Uint8Array): void {
  const { channels, bits, subsampled } = parseJpegSize(stream);
  const segments = parseJpegSegments(stream);
  const scan = segments.at(-1)?.data ?? [];
  const [components, predictor, pointTransform] = [scan[0], scan.at(-3), scan.at(-1)];
  const restarts = segments.some(({ marker, data }) => marker === RESTART_INTERVAL && data.some(Boolean));
  const isPlain = predictor === 1 && pointTransform === 0 && components === channels && !subsampled;
  if (!isPlain || (channels > 1 && (bits > 8 || restarts))) {
    throw new Error(
      'lossless JPEG is supported only with predictor 1, in grey or plain 8-bit colour; run dcmdjpeg on it first',
    );
  }
}

export async function decodeLosslessJpeg(frame: CodedFrame): Promise<FrameSamples> {
  const { stream } = frame;
  checkSize(parseJpegSize(stream), frame, 8);
  checkLosslessKind(stream);
  // The decoder reads ahead and drops the last pixel if it reaches the end marker, so two padding bytes are inserted.
  const end = stream.findLastIndex((byte, byteOffset) => byte === 0xff && stream[byteOffset + 1] === 0xd9);
  const { buffer, length } = concatBytes([stream.subarray(0, Math.max(0, end)), Uint8Array.of(0, 0, 0xff, 0xd9)]);
  const decoder = new (await import('jpeg-lossless-decoder-js')).Decoder();
  return runWithErrorContext('the lossless JPEG data is damaged', () => {
    const samples = decoder.decode(buffer, 0, length);
    if (decoder.yLoc < frame.height || decoder.stream.index > length) throw new Error('the stream is truncated');
    return samples;
  });
}

const [PLANAR_INTERLEAVE, PIXEL_INTERLEAVE] = [0, 2];

export function decodeJpegLs(frame: CodedFrame): Promise<FrameSamples> {
  const size = parseJpegSize(frame.stream);
  checkSize(size, frame);
  return runCharls('JpegLSDecoder', (decoder) => {
    const samples = runDecoder(decoder, frame.stream, size);
    return decoder.getInterleaveMode() === PLANAR_INTERLEAVE ? transposeSamples(samples, size.channels) : samples;
  });
}

export function decodeJpeg2000(frame: CodedFrame): Promise<FrameSamples> {
  const size = parseJpeg2000Size(frame.stream);
  checkSize(size, frame);
  return runOpenjpeg('J2KDecoder', (decoder) => runDecoder(decoder, frame.stream, size));
}

type UncompressedFrame = FrameShape & { samples: FrameSamples };

function runEncoder(
  encoder: Coder,
  { width, height, channels, samples }: UncompressedFrame,
  bytesPerSample: number,
): Uint8Array {
  const frame = { width, height, bitsPerSample: 8 * bytesPerSample, componentCount: channels, isSigned: false };
  encoder.getDecodedBuffer(frame).set(viewBytes(samples));
  encoder.encode();
  return new Uint8Array(encoder.getEncodedBuffer());
}

const JPEG_QUALITY = 95;
const NO_SUBSAMPLING = 0;
const JPEG_TABLE_BYTES = 1024;

/** Pads the frame to a multiple of 8 x 8 pixels by repeating the last row and column, as encoders do. */
function padToBlockSize(frame: UncompressedFrame): UncompressedFrame {
  const { channels } = frame;
  const [width, height] = [8 * Math.ceil(frame.width / 8), 8 * Math.ceil(frame.height / 8)];
  const [samples, rowLength] = [new Uint8Array(width * height * channels), frame.width * channels];
  for (let y = 0; y < height; y++) {
    const [sourceOffset, targetOffset] = [Math.min(y, frame.height - 1) * rowLength, y * width * channels];
    samples.set(frame.samples.subarray(sourceOffset, sourceOffset + rowLength), targetOffset);
    for (let byteOffset = targetOffset + rowLength; byteOffset < targetOffset + width * channels; byteOffset++)
      samples[byteOffset] = samples[byteOffset - channels] as number;
  }
  return { ...frame, width, height, samples };
}

/**
 * The encoder sizes its output buffer to the input's byte count, and overflows it for tiny or noisy images. It uses the
 * bit depth only for that size, so the frame is padded to full blocks and declared with a larger bit depth.
 */
export async function encodeJpeg(frame: UncompressedFrame): Promise<Uint8Array> {
  const padded = padToBlockSize(frame);
  const stream = await runLibjpeg('JPEGEncoder', (encoder) => {
    encoder.setQuality(JPEG_QUALITY);
    encoder.setProgressive(0);
    encoder.setSubSampling(NO_SUBSAMPLING);
    return runEncoder(encoder, padded, 2 + Math.round(JPEG_TABLE_BYTES / padded.samples.length));
  });
  findJpegFrameHeader(stream).setUint32(1, 2 ** 16 * frame.height + frame.width);
  return stream;
}

export const encodeJpegLs = (frame: UncompressedFrame) =>
  runCharls('JpegLSEncoder', (encoder) => {
    encoder.setInterleaveMode(frame.channels === 1 ? PLANAR_INTERLEAVE : PIXEL_INTERLEAVE);
    return runEncoder(encoder, frame, getBytesPerSample(frame.sampleType));
  });
