import { checkFrameSize, computeBrightness, type Image, inferWhiteLevel } from '../../data/image.ts';
import { checkArgument, createIntegerRule, createObjectRule } from '../../runtime/arguments.ts';
import { convertDbToAmplitude } from '../../util/math.ts';

/** The factor on the background's amplitudes, for each pixel of an image that is stretched over the phantom. */
export interface EchogenicityMap {
  width: number;
  height: number;
  amplitudes: Float32Array<ArrayBuffer>;
}

const MAX_MAP_PIXELS = 2 ** 24;

export function checkEchogenicitySize({ width, height }: { width: number; height: number }): void {
  checkFrameSize(width, height);
  if (width * height > MAX_MAP_PIXELS)
    throw new RangeError(`a picture of ${width} x ${height} is past the limit of ${MAX_MAP_PIXELS} pixels`);
}

/**
 * Maps grey to amplitude, linearly in decibels over `rangeDb`. White, at the samples' effective bit depth, is 1; black
 * is 0.
 */
export function createEchogenicityMap(image: Image, rangeDb: number): EchogenicityMap {
  checkArgument('picture', image, createObjectRule('an image', 'width', 'height', 'data'));
  const { width, height, channels, data } = image;
  checkEchogenicitySize(image);
  checkArgument('picture.channels', channels, createIntegerRule(1, 4));
  const length = width * height * channels;
  checkArgument('picture.data', data, {
    expected: `a Uint8Array, Uint8ClampedArray or Uint16Array of ${length} samples`,
    accepts: () =>
      [Uint8Array, Uint8ClampedArray, Uint16Array].some((type) => data instanceof type) && data.length === length,
  });
  const levels = computeBrightness(image);
  const white = inferWhiteLevel(levels);
  const amplitudes = new Float32Array(levels).map((level) =>
    level === 0 ? 0 : convertDbToAmplitude((level / white - 1) * rangeDb),
  );
  return { width, height, amplitudes };
}
