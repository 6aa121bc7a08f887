// Reads concatenated frames with no header, as in ffmpeg's `rawvideo` format.

import type { FrameSamples, StackInfo, StackReader } from '../data/stack.ts';
import { createTruncatedFileError } from '../util/bytes.ts';
import { decodeSamples, type FrameShape, getFrameBytes } from './images/samples.ts';

/** Keyed by ffmpeg's pixel format names. */
export const PIXEL_FORMATS = {
  gray: { channels: 1, sampleType: 'uint8' },
  gray10le: { channels: 1, sampleType: 'uint16', white: 1023 },
  gray12le: { channels: 1, sampleType: 'uint16', white: 4095 },
  gray16le: { channels: 1, sampleType: 'uint16' },
  grayf32le: { channels: 1, sampleType: 'float32' },
  rgb24: { channels: 3, sampleType: 'uint8' },
  rgba: { channels: 4, sampleType: 'uint8' },
  rgb48le: { channels: 3, sampleType: 'uint16' },
} satisfies Record<string, Pick<StackInfo, 'channels' | 'sampleType'> & { white?: number }>;

export type PixelFormat = keyof typeof PIXEL_FORMATS;

/** Returns the pixel format whose samples fill their type. */
export const findPixelFormat = ({ channels, sampleType }: FrameShape) =>
  Object.entries(PIXEL_FORMATS).find(
    ([, format]) => format.channels === channels && format.sampleType === sampleType && !('white' in format),
  )?.[0] as PixelFormat;

/** Regroups `chunks` into frames. `createEndError` is called with the length of a final, incomplete frame. */
export async function* splitFrames(
  chunks: AsyncIterable<Uint8Array>,
  shape: FrameShape,
  createEndError: (byteCount: number) => Error = createTruncatedFileError,
): AsyncGenerator<FrameSamples> {
  let [frame, filledBytes] = [new Uint8Array(getFrameBytes(shape)), 0];
  for await (const chunk of chunks) {
    for (let consumedBytes = 0; consumedBytes < chunk.length;) {
      const part = chunk.subarray(consumedBytes, consumedBytes + frame.length - filledBytes);
      frame.set(part, filledBytes);
      [consumedBytes, filledBytes] = [consumedBytes + part.length, filledBytes + part.length];
      if (filledBytes < frame.length) continue;
      yield decodeSamples(frame, shape.sampleType);
      [frame, filledBytes] = [new Uint8Array(frame.length), 0];
    }
  }
  if (filledBytes > 0) throw createEndError(filledBytes);
}

/** Creates a reader for a stream of unknown length, which can be iterated only once. */
export function readRawFrames(
  chunks: AsyncIterable<Uint8Array>,
  [width, height]: readonly [number, number],
  pixelFormat: PixelFormat,
): StackReader {
  const { channels, sampleType, white } = { white: undefined, ...PIXEL_FORMATS[pixelFormat] };
  const shape = { width, height, channels, sampleType };
  const declaredRange = white === undefined ? undefined : ([0, white] as [number, number]);
  return {
    info: { ...shape, declaredRange, frames: Infinity, spacingMm: null, inverted: false, regions: [], warnings: [] },
    async *frames() {
      let frameCount = 0;
      for await (const frame of splitFrames(
        chunks,
        shape,
        (byteCount) =>
          new Error(
            `stdin: the stream ends ${byteCount} bytes into frame ${frameCount + 1}, of ${getFrameBytes(shape)} bytes; check --size and --pixel-format`,
          ),
      )) {
        frameCount++;
        yield frame;
      }
      if (frameCount === 0) throw new Error('stdin: the stream contains no frames');
    },
  };
}
