import { checkFrameSize } from '../../data/image.ts';
import { type FrameSamples, SAMPLE_ARRAYS, type SampleType, type StackInfo } from '../../data/stack.ts';
import { type ByteSource, createTruncatedFileError, readExactBytes, viewBytes } from '../../util/bytes.ts';

export const MAX_FRAMES = 2 ** 20;
export const MAX_FRAME_BYTES = 2 ** 30;

export type FrameShape = Pick<StackInfo, 'width' | 'height' | 'channels' | 'sampleType'>;

/** Files also store these three types, which are converted on reading. */
const CONVERTED_TYPES = { int64: 'int32', uint64: 'uint32', float16: 'float32' } as const;
const STORED_ARRAYS = { ...SAMPLE_ARRAYS, int64: BigInt64Array, uint64: BigUint64Array, float16: Float16Array };

export type StoredType = keyof typeof STORED_ARRAYS;

export type StoredShape = Omit<FrameShape, 'sampleType'> & { sampleType: StoredType };

export const getSampleType = (type: StoredType): SampleType =>
  CONVERTED_TYPES[type as keyof typeof CONVERTED_TYPES] ?? type;

export const getBytesPerSample = (type: StoredType) => STORED_ARRAYS[type].BYTES_PER_ELEMENT;

export const getFrameBytes = ({ width, height, channels, sampleType }: StoredShape) =>
  width * height * channels * getBytesPerSample(sampleType);

/** Allocates a zeroed array of the same type as `samples`. */
export const allocateSamplesLike = (samples: FrameSamples, length = samples.length) =>
  new (samples.constructor as new (length: number) => FrameSamples)(length);

/** Unlike `slice`, this also copies a Node.js `Buffer`. */
export const copySamples = (samples: FrameSamples): FrameSamples => Uint8Array.prototype.slice.call(samples);

export function requireSampleType(kind: 'uint' | 'int' | 'float', bits: number): SampleType {
  if (`${kind}${bits}` in SAMPLE_ARRAYS) return `${kind}${bits}` as SampleType;
  throw new Error(`${kind}${bits} samples are not supported; convert them to 8, 16 or 32 bits, or to float64`);
}

export const getStoredType = (kind: 'uint' | 'int' | 'float', bits: number) =>
  `${kind}${bits}` in CONVERTED_TYPES ? (`${kind}${bits}` as StoredType) : requireSampleType(kind, bits);

export const getNumericKind = (type: StoredType) => type.replace(/\d+/, '') as 'uint' | 'int' | 'float';

/**
 * Adds defaults to a header's fields and validates them against the limits. Readers call it before allocating frames.
 */
export function describeStack(fields: FrameShape & Partial<StackInfo>): StackInfo {
  const frames = fields.extraAxes?.reduce((product, { size }) => product * size, 1) ?? 1;
  const info = { frames, spacingMm: null, inverted: false, regions: [], warnings: [], ...fields };
  checkFrameSize(info.width, info.height);
  if (![1, 2, 3, 4].includes(info.channels))
    throw new Error(`the image has ${info.channels} channels; 1 to 4 are supported`);
  const counts = [info.frames, ...(info.extraAxes ?? []).map(({ size }) => size)];
  if (!counts.every((count) => Number.isInteger(count) && count >= 1 && count <= MAX_FRAMES)) {
    throw new RangeError(`the header declares ${info.frames} frames; the limit is 1 to ${MAX_FRAMES}`);
  }
  if (getFrameBytes(info) > MAX_FRAME_BYTES) {
    throw new RangeError(`a frame of ${getFrameBytes(info)} bytes exceeds the limit of 1 GiB`);
  }
  return info;
}

export const keepIfPositive = (value: number | null | undefined) =>
  value && value > 0 && value < Infinity ? value : null;

/**
 * Rounds to the 7 significant digits that float32 and TIFF rationals preserve, so 0.126 round-trips. Returns null
 * unless `step` is positive.
 */
export const roundStep = (step: number | null | undefined) =>
  keepIfPositive(step) ? Number(step?.toPrecision(7)) : null;

export function createSpacing(x: number | null | undefined, y: number | null | undefined): StackInfo['spacingMm'] {
  return keepIfPositive(x) && keepIfPositive(y) ? { x: roundStep(x) as number, y: roundStep(y) as number } : null;
}

/** Returns undefined for the identity, and for a `slope` of 0, which denotes no rescale. */
export function createRescale(slope = 1, intercept = 0): StackInfo['rescale'] {
  return slope && Number.isFinite(slope + intercept) && (slope !== 1 || intercept !== 0)
    ? { slope, intercept }
    : undefined;
}

const MM_PER_UNIT: [RegExp, number][] = [
  [/^(m|met(er|re)s?)$/i, 1000],
  [/^(cm|centimet(er|re)s?)$/i, 10],
  [/^(mm|millimet(er|re)s?)$/i, 1],
  [/^((u|µ|μ|\\u00b5)m|microns?|micromet(er|re)s?)$/i, 1e-3],
  [/^(nm|nanomet(er|re)s?)$/i, 1e-6],
];

/** Returns NaN unless `unit` is a metric length. */
export const getMmPerUnit = (unit: string) => MM_PER_UNIT.find(([name]) => name.test(unit))?.[1] ?? Number.NaN;

/** Returns a copy with the byte order of each `wordBytes`-byte word reversed. */
export function swapBytes(bytes: Uint8Array, wordBytes: number): Uint8Array {
  const swapped = new Uint8Array(bytes.length);
  for (let index = 0; index < bytes.length; index++) swapped[index] = bytes[index ^ (wordBytes - 1)] as number;
  return swapped;
}

/** Returns a typed view, copying only to swap or align bytes. Like WebGPU, it assumes a little-endian host. */
export function viewStoredValues(bytes: Uint8Array, type: StoredType, littleEndian = true) {
  const size = getBytesPerSample(type);
  const ordered = littleEndian || size === 1 ? bytes : swapBytes(bytes, size);
  const { buffer, byteOffset, length } = ordered.byteOffset % size === 0 ? ordered : new Uint8Array(ordered);
  return new STORED_ARRAYS[type](buffer as ArrayBuffer, byteOffset, Math.floor(length / size));
}

/** Like `viewStoredValues`, but converts to `getSampleType(type)`. Throws if that would change a value. */
export function decodeSamples(bytes: Uint8Array, type: StoredType, littleEndian = true): FrameSamples {
  const stored = viewStoredValues(bytes, type, littleEndian);
  const sampleType = getSampleType(type);
  if (sampleType === type) return stored as FrameSamples;
  if (stored instanceof Float16Array) return new Float32Array(stored);
  const samples = new SAMPLE_ARRAYS[sampleType](stored.length);
  for (let index = 0; index < samples.length; index++) {
    const value = Number(stored[index]);
    samples[index] = value;
    if (samples[index] !== value) {
      throw new RangeError(`the ${type} value ${stored[index]} exceeds the limit of ${sampleType}; save it as float64`);
    }
  }
  return samples;
}

/** The inverse of `decodeSamples`. */
export function encodeSamples(samples: FrameSamples, type: StoredType, littleEndian = true): Uint8Array {
  let bytes: Uint8Array = viewBytes(samples);
  if (type === 'float16') bytes = viewBytes(new Float16Array(samples));
  else if (type !== getSampleType(type)) bytes = viewBytes(BigInt64Array.from(samples, BigInt));
  return littleEndian ? bytes : swapBytes(bytes, getBytesPerSample(type));
}

/**
 * Transposes a row-major matrix with `rows` rows. With one row per channel, it converts planar to interleaved samples.
 */
export function transposeSamples(samples: FrameSamples, rows: number): FrameSamples {
  if (rows === 1) return samples;
  const result = allocateSamplesLike(samples);
  const columns = samples.length / rows;
  for (let row = 0, sourceIndex = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) result[column * rows + row] = samples[sourceIndex++] as number;
  }
  return result;
}

/** Maps each index to an RGB triple in `colours`. Out-of-range indices are clamped. */
export function applyPalette(indices: FrameSamples, colours: FrameSamples, firstIndex = 0): FrameSamples {
  const rgb = allocateSamplesLike(colours, 3 * indices.length);
  const last = colours.length / 3 - 1;
  for (let pixel = 0; pixel < indices.length; pixel++) {
    const entry = 3 * Math.min(last, Math.max(0, (indices[pixel] as number) - firstIndex));
    rgb[3 * pixel] = colours[entry] as number;
    rgb[3 * pixel + 1] = colours[entry + 1] as number;
    rgb[3 * pixel + 2] = colours[entry + 2] as number;
  }
  return rgb;
}

export interface RawLayout {
  /** Called once per iteration over the frames, because a decompressing source can be read only once. */
  open(): ByteSource;
  offset: number;
  littleEndian: boolean;
  /** Called before the last frame is yielded. */
  checkEnd?(data: ByteSource, end: number): Promise<void>;
}

/** Creates the `frames` function for contiguous uncompressed frames. Throws immediately if the source is too short. */
export function createRawFrameReader(
  shape: StoredShape & { frames: number },
  { open, offset, littleEndian, checkEnd }: RawLayout,
): () => AsyncGenerator<FrameSamples> {
  const length = getFrameBytes(shape);
  const end = offset + shape.frames * length;
  if (!(end <= open().size)) throw createTruncatedFileError();
  return async function* () {
    const data = open();
    for (let byteOffset = offset; byteOffset < end; byteOffset += length) {
      const bytes = await readExactBytes(data, byteOffset, length);
      if (byteOffset + length === end) await checkEnd?.(data, end);
      yield decodeSamples(bytes, shape.sampleType, littleEndian);
    }
  };
}

/** Creates the `frames` function for a single image. It decodes on first use, and yields a copy to each caller. */
export function createSingleFrameReader(decode: () => Promise<FrameSamples>): () => AsyncGenerator<FrameSamples> {
  let decoded: Promise<FrameSamples> | undefined;
  return async function* () {
    decoded ??= decode();
    yield copySamples(await decoded);
  };
}
