import type { FrameSamples } from './stack.ts';

export type Samples = Uint8Array<ArrayBuffer> | Uint16Array<ArrayBuffer>;

/** A row-major image, top row first, with interleaved channels: grey, grey + alpha, RGB or RGBA. */
export interface Image {
  width: number;
  height: number;
  channels: number;
  data: Samples;
}

const MAX_SIDE_PIXELS = 65_535;
const MAX_FRAME_PIXELS = 16_384 ** 2;

export function checkFrameSize(width: number, height: number): void {
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new RangeError(`width and height must be positive whole numbers, not ${width} x ${height}`);
  }
  if (Math.max(width, height) > MAX_SIDE_PIXELS || width * height > MAX_FRAME_PIXELS) {
    throw new RangeError(
      `${width} x ${height} is past the limit of ${MAX_SIDE_PIXELS} pixels a side and ${MAX_FRAME_PIXELS} in all`,
    );
  }
}

export const getBitDepth = (data: Samples) => (data instanceof Uint8Array ? 8 : 16);

export const allocateSamples = (bitDepth: 8 | 16, length: number): Samples =>
  bitDepth === 8 ? new Uint8Array(length) : new Uint16Array(length);

export const isFloat = (samples: FrameSamples) => samples instanceof Float32Array || samples instanceof Float64Array;

/** The weights of ITU-R BT.601. */
export const LUMA = { red: 0.299, green: 0.587, blue: 0.114 };

/** The grey channel, or the luma of colour samples, in an array of their own type. */
export function computeBrightness<Data extends FrameSamples>({
  channels,
  data,
}: {
  channels: number;
  data: Data;
}): Data {
  if (channels === 1) return data;
  const brightness = new (data.constructor as new (length: number) => Data)(data.length / channels);
  const isInteger = !isFloat(data);
  for (let pixel = 0, first = 0; pixel < brightness.length; pixel++, first += channels) {
    const red = data[first] as number;
    const luma =
      channels < 3
        ? red
        : LUMA.red * red + LUMA.green * (data[first + 1] as number) + LUMA.blue * (data[first + 2] as number);
    brightness[pixel] = isInteger ? Math.floor(luma + 0.5) : luma;
  }
  return brightness;
}

/** The white levels of 8-, 10-, 12-, 14- and 16-bit data. */
export const WHITE_LEVELS = [0xff, 0x3ff, 0xfff, 0x3fff, 0xffff];

/**
 * Returns the lowest white level that covers `samples`. 16-bit files often hold 8- to 14-bit data, which would be
 * nearly black on the full range.
 */
export function inferWhiteLevel(samples: Samples): number {
  let usedBits = 0;
  for (let index = 0; index < samples.length; index++) usedBits |= samples[index] as number;
  return WHITE_LEVELS.find((level) => usedBits <= level) ?? 0xffff;
}
