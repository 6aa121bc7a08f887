// The local filters as tight typed-array loops, from an 8-bit image to another.

import type { Image } from '../../src/data/image.ts';
import { clamp } from '../../src/util/math.ts';
import type { FilterSettings } from './types.ts';

/** A rectangle's left, top, width and height. */
export type Rectangle = [number, number, number, number];

/** Copies an image with `pad` more pixels on each side. `mapPosition` maps each coordinate into the image. */
export function padImage<Values extends Uint8Array | Float32Array>(
  { width, height, data }: Image,
  pad: number,
  mapPosition: (position: number, length: number) => number,
  Samples: new (length: number) => Values,
) {
  const pitch = width + 2 * pad;
  const columns = new Int32Array(pitch).map((_, x) => mapPosition(x - pad, width));
  const values = new Samples(pitch * (height + 2 * pad));
  for (let y = 0; y < height + 2 * pad; y++) {
    const row = mapPosition(y - pad, height) * width;
    for (let x = 0; x < pitch; x++) values[y * pitch + x] = data[row + columns[x]];
  }
  return { values, pitch };
}

export const clampPosition = (position: number, length: number) => clamp(position, 0, length - 1);

export function findExtremes(data: ArrayLike<number>) {
  let [low, high] = [255, 0];
  for (let index = 0; index < data.length; index++) {
    if (data[index] < low) low = data[index];
    if (data[index] > high) high = data[index];
  }
  return [low, high];
}

/** Huang's sliding histogram, down each column. */
export function filterMedian(image: Image, { windowPx, shape }: FilterSettings<'median'>) {
  const { width, height } = image;
  const radius = windowPx >> 1;
  const { values, pitch } = padImage(image, radius, clampPosition, Uint8Array);
  const windowWidth = shape === 'square' ? windowPx : 1;
  if (windowWidth === 1) values.fill(0, 0, radius * pitch).fill(0, (height + radius) * pitch);
  const [result, counts, half] = [new Uint8Array(width * height), new Int32Array(256), (windowWidth * windowPx) >> 1];
  for (let x = 0; x < width; x++) {
    const left = x + radius - (windowWidth >> 1);
    let level = 0;
    let below = 0;
    counts.fill(0);
    for (let y = 1 - windowPx; y < height; y++) {
      for (let index = (y + windowPx - 1) * pitch + left, end = index + windowWidth; index < end; index++) {
        counts[values[index]]++;
        below += (values[index] - level) >>> 31;
      }
      if (y < 0) continue;
      while (below > half) below -= counts[--level];
      while (below + counts[level] <= half) below += counts[level++];
      result[y * width + x] = level;
      for (let index = y * pitch + left, end = index + windowWidth; index < end; index++) {
        counts[values[index]]--;
        below -= (values[index] - level) >>> 31;
      }
    }
  }
  return result;
}

/** The spatial and range weights come from lookup tables. */
export function filterBilateral(image: Image, { windowPx, sigmaPx, rangeVariance }: FilterSettings<'bilateral'>) {
  const { width, height, data } = image;
  const radius = windowPx >> 1;
  const { values, pitch } = padImage(image, radius, clampPosition, Uint8Array);
  const spatialWeights = new Float64Array(windowPx).map((_, index) =>
    Math.exp(-((index - radius) ** 2) / (2 * sigmaPx ** 2)),
  );
  const rangeWeights = new Float64Array(511).map((_, index) =>
    Math.exp(-((index / 255 - 1) ** 2) / (2 * rangeVariance)),
  );
  const result = new Uint8ClampedArray(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const shift = 255 - data[y * width + x];
      let sum = 0;
      let total = 0;
      for (let row = 0; row < windowPx; row++) {
        const start = (y + row) * pitch + x;
        let rowSum = 0;
        let rowTotal = 0;
        for (let column = 0; column < windowPx; column++) {
          const value = values[start + column];
          const weight = spatialWeights[column] * rangeWeights[value + shift];
          rowSum += weight * value;
          rowTotal += weight;
        }
        sum += spatialWeights[row] * rowSum;
        total += spatialWeights[row] * rowTotal;
      }
      result[y * width + x] = sum / total;
    }
  }
  return result;
}

/** SRAD diffuses the exponential of the image normalised to [0, 1]. `restore` converts back to grey levels. */
export function computeExponential({ data }: Image) {
  const [low, high] = findExtremes(data);
  const lookupTable = new Float32Array(256).map((_, level) => Math.exp((level - low) / (high - low)));
  return {
    values: new Float32Array(data.length).map((_, index) => lookupTable[data[index]]),
    restore: (values: Float32Array) =>
      new Uint8ClampedArray(data.length).map((_, index) => low + (high - low) * Math.log(values[index])),
  };
}

function computeSpeckleScale(values: Float32Array, width: number, [left, top, regionWidth, regionHeight]: Rectangle) {
  let sum = 0;
  let squares = 0;
  for (let y = top; y < top + regionHeight; y++) {
    for (let index = y * width + left, end = index + regionWidth; index < end; index++) {
      sum += values[index];
      squares += values[index] * values[index];
    }
  }
  return (squares * regionWidth * regionHeight) / (sum * sum) - 1;
}

function computeCoefficients(
  values: Float32Array,
  coefficients: Float32Array,
  width: number,
  height: number,
  q0: number,
) {
  for (let y = 0; y < height; y++) {
    const northStep = y > 0 ? width : 0;
    const southStep = y < height - 1 ? width : 0;
    for (let x = 0, index = y * width; x < width; x++, index++) {
      const centre = values[index];
      const north = values[index - northStep] - centre;
      const south = values[index + southStep] - centre;
      const west = x > 0 ? values[index - 1] - centre : 0;
      const east = x < width - 1 ? values[index + 1] - centre : 0;
      const quarterLaplacian = 0.25 * (north + south + west + east);
      const variation =
        0.5 * (north * north + south * south + west * west + east * east) - quarterLaplacian * quarterLaplacian;
      const level = (centre + quarterLaplacian) * (centre + quarterLaplacian);
      const coefficient = (q0 * (1 + q0) * level) / (q0 * q0 * level + variation);
      coefficients[index] = Math.min(coefficient, 1);
    }
  }
}

function applyDiffusionStep(
  values: Float32Array,
  coefficients: Float32Array,
  next: Float32Array,
  width: number,
  height: number,
  rate: number,
) {
  for (let y = 0; y < height; y++) {
    const northStep = y > 0 ? width : 0;
    const southStep = y < height - 1 ? width : 0;
    for (let x = 0, index = y * width; x < width; x++, index++) {
      const centre = values[index];
      const northAndWest = values[index - northStep] - centre + (x > 0 ? values[index - 1] - centre : 0);
      const east = x < width - 1 ? coefficients[index + 1] * (values[index + 1] - centre) : 0;
      const south = coefficients[index + southStep] * (values[index + southStep] - centre);
      next[index] = centre + rate * (coefficients[index] * northAndWest + south + east);
    }
  }
}

export function filterSrad(image: Image, { iterations, step, region }: FilterSettings<'srad'>) {
  const { width, height } = image;
  let { values, restore } = computeExponential(image);
  let next = new Float32Array(values.length);
  const coefficients = new Float32Array(values.length);
  for (let iteration = 0; iteration < iterations; iteration++) {
    computeCoefficients(values, coefficients, width, height, computeSpeckleScale(values, width, region as Rectangle));
    applyDiffusionStep(values, coefficients, next, width, height, step / 4);
    [values, next] = [next, values];
  }
  return restore(values);
}
