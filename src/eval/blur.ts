import { computeSum, createArray } from '../util/math.ts';
import type { Grey } from './metrics.ts';

/** Maps any `index` into [0, `length`) by half-sample symmetric reflection. */
function reflectIndex(index: number, length: number): number {
  const wrapped = ((index % (2 * length)) + 2 * length) % (2 * length);
  return wrapped < length ? wrapped : 2 * length - 1 - wrapped;
}

/** Outputs that are summed together, so that their additions overlap. */
const BLOCK_PX = 4;

/** Convolves each row with a symmetric kernel of odd length, and returns the transposed result. */
function convolveAndTranspose({ width, height, values }: Grey, kernel: Float64Array): Grey {
  const radius = kernel.length >> 1;
  const columnIndices = Int32Array.from(
    createArray(width + 2 * radius + BLOCK_PX, (index) => reflectIndex(index - radius, width)),
  );
  const paddedRow = new Float64Array(columnIndices.length);
  const transposed = new Float32Array(values.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < paddedRow.length; x++)
      paddedRow[x] = values[y * width + (columnIndices[x] as number)] as number;
    for (let x = 0; x < width; x += BLOCK_PX) {
      let sum0 = 0;
      let sum1 = 0;
      let sum2 = 0;
      let sum3 = 0;
      let value0 = paddedRow[x] as number;
      let value1 = paddedRow[x + 1] as number;
      let value2 = paddedRow[x + 2] as number;
      for (let tap = 0; tap < kernel.length; tap++) {
        const weight = kernel[tap] as number;
        const value3 = paddedRow[x + tap + 3] as number;
        sum0 += weight * value0;
        sum1 += weight * value1;
        sum2 += weight * value2;
        sum3 += weight * value3;
        value0 = value1;
        value1 = value2;
        value2 = value3;
      }
      transposed[x * height + y] = sum0;
      if (x + 1 < width) transposed[(x + 1) * height + y] = sum1;
      if (x + 2 < width) transposed[(x + 2) * height + y] = sum2;
      if (x + 3 < width) transposed[(x + 3) * height + y] = sum3;
    }
  }
  return { width: height, height: width, values: transposed };
}

function convolveSeparable(image: Grey, horizontalWeights: number[], verticalWeights: number[]): Grey {
  return [horizontalWeights, verticalWeights].reduce((source, weights) => {
    const total = computeSum(weights);
    return convolveAndTranspose(
      source,
      Float64Array.from(weights, (weight) => weight / total),
    );
  }, image);
}

function createGaussianWeights(sigmaPx: number): number[] {
  const radius = Math.ceil(3 * sigmaPx);
  return createArray(2 * radius + 1, (tap) => (tap === radius ? 1 : Math.exp(-0.5 * ((tap - radius) / sigmaPx) ** 2)));
}

/** Gaussian blur with reflected borders. A sigma of 0 leaves that axis unchanged. */
export const applyGaussianBlur = (image: Grey, horizontalSigmaPx: number, verticalSigmaPx = horizontalSigmaPx) =>
  convolveSeparable(image, createGaussianWeights(horizontalSigmaPx), createGaussianWeights(verticalSigmaPx));

/** The mean of the `sidePx` x `sidePx` window around each pixel, with reflected borders. `sidePx` must be odd. */
export function applyBoxBlur(image: Grey, sidePx: number): Grey {
  const weights = createArray(sidePx, () => 1);
  return convolveSeparable(image, weights, weights);
}

export const RELIEF_WINDOW_PX = 15;

/** Local relief: the image minus its 15 x 15 mean. */
export function computeRelief(image: Grey): Grey {
  const { values } = applyBoxBlur(image, RELIEF_WINDOW_PX);
  for (let index = 0; index < values.length; index++)
    values[index] = (image.values[index] as number) - (values[index] as number);
  return { width: image.width, height: image.height, values };
}
