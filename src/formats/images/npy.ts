import { NotAnImageError, type StackInfo } from '../../data/stack.ts';
import { type ByteSource, readExactBytes } from '../../util/bytes.ts';
import { createFortranIndexer } from '../arrays.ts';
import { describeAxes, getExtraAxes } from './axes.ts';
import type { Encoding, WriteContext } from './format.ts';
import { encodeNpyHeader, MAX_NPY_HEADER_BYTES, parseNpyHeader } from './npy-codec.ts';
import {
  allocateSamplesLike,
  createRawFrameReader,
  decodeSamples,
  describeStack,
  encodeSamples,
  getFrameBytes,
  getSampleType,
  MAX_FRAME_BYTES,
  type StoredType,
} from './samples.ts';

/** A last axis of at most this size is interpreted as channels. */
const MAX_CHANNELS = 4;
/** The smallest probes have 32 elements, so few scans are narrower than this. */
const MIN_SCAN_WIDTH = 32;

/** The layout that an npy output inherits from an npy source. */
interface SourceLayout {
  hasChannels: boolean;
  storedType: StoredType;
}

/** An npy file does not name its axes, and many programs put the slices of a volume last. */
function interpretShape(shape: number[]): Partial<StackInfo> {
  const [first = 0, second = 0, last = 0] = shape;
  if (shape.length !== 3 || last === 1) return {};
  if (last <= MAX_CHANNELS) {
    const kind = ['grey and alpha', 'RGB', 'RGBA'][last - 2];
    const advice = `if it contains ${last} slices, save numpy.moveaxis(array, -1, 0)`;
    return { warnings: [`the array shape (${shape.join(', ')}) is read as one ${kind} image; ${advice}`] };
  }
  return last < Math.min(first, second) && (last < MIN_SCAN_WIDTH || first === second) ? { axes: 'yzx' } : {};
}

/** Accepts the shape `(…frames, height, width)`, with an optional final channel axis. */
export async function readStack(source: ByteSource) {
  const head = await source.read(0, MAX_NPY_HEADER_BYTES);
  const { shape, storedType, complex, fortranOrder, littleEndian, dataOffset: offset } = parseNpyHeader(head);
  if (shape.length < 2) throw new NotAnImageError(`an array of rank ${shape.length} is not an image`);
  if (!storedType || complex)
    throw new NotAnImageError('the array contains complex numbers, text or records; an image requires real numbers');
  const hasChannels = shape.length > 2 && (shape.at(-1) as number) <= MAX_CHANNELS;
  const [channels = 1, width = 0, height = 0, ...extraSizes] = [...shape, ...(hasChannels ? [] : [1])].reverse();
  const extraAxes = extraSizes.map((size) => ({ size, step: null }));
  const info = describeStack({
    width,
    height,
    channels,
    sampleType: getSampleType(storedType),
    extraAxes,
    ...interpretShape(shape),
  });
  const stored = { ...info, sampleType: storedType };
  const frames = createRawFrameReader(stored, { open: () => source, offset, littleEndian });
  const getHeader = (): SourceLayout => ({ hasChannels, storedType });
  if (!fortranOrder) return { info, header: getHeader, frames };

  // In Fortran order each frame is strided across the entire file, so the file is read into memory.
  const totalBytes = info.frames * getFrameBytes(stored);
  if (totalBytes > MAX_FRAME_BYTES) {
    throw new RangeError(
      `the array (${totalBytes} bytes) exceeds the limit of 1 GiB for Fortran order; save numpy.ascontiguousarray(array)`,
    );
  }
  async function* readFortranFrames() {
    const allSamples = decodeSamples(await readExactBytes(source, offset, totalBytes), stored.sampleType, littleEndian);
    const getFrameOffset = createFortranIndexer(extraSizes.toReversed());
    for (let index = 0; index < info.frames; index++) {
      const first = getFrameOffset(index);
      const frame = allocateSamplesLike(allSamples, width * height * channels);
      for (let y = 0, targetIndex = 0; y < height; y++) {
        for (let x = 0; x < width; x++) {
          for (let channel = 0; channel < channels; channel++) {
            frame[targetIndex++] = allSamples[first + info.frames * (y + height * (x + width * channel))] as number;
          }
        }
      }
      yield frame;
    }
  }
  return { info, header: getHeader, frames: readFortranFrames };
}

export function createEncoding(info: StackInfo, { header }: WriteContext): Encoding {
  const { width, height, channels } = info;
  const source = header as SourceLayout | undefined;
  const leading = getExtraAxes(info)
    .map(({ size }) => size)
    .reverse();
  const looksLikeChannels = leading.length > 0 && width <= MAX_CHANNELS;
  const hasChannels = channels > 1 || looksLikeChannels || source?.hasChannels;
  const shape = [...leading, height, width, ...(hasChannels ? [channels] : [])];
  const storedType = source?.storedType ?? info.sampleType;
  return {
    head: encodeNpyHeader(shape, storedType),
    frame: (frame) => encodeSamples(frame, storedType),
    lostMetadata: describeAxes(getExtraAxes(info)),
  };
}
