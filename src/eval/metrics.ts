import { computeBrightness, getBitDepth, type Image, inferWhiteLevel } from '../data/image.ts';

/** Grey in [0, 1]. */
export interface Grey {
  width: number;
  height: number;
  values: Float32Array;
}

/** Converts to grey in [0, 1]. For a filter's output, pass the input's `whiteLevel`, so that both have one scale. */
export function convertToGrey(image: Image, whiteLevel = inferWhiteLevel(computeBrightness(image))): Grey {
  const samples = computeBrightness(image);
  const values = new Float32Array(samples.length);
  const white = getBitDepth(samples) === 8 ? 255 : whiteLevel;
  for (let index = 0; index < values.length; index++) values[index] = (samples[index] as number) / white;
  return { width: image.width, height: image.height, values };
}

export function computeMeanImage([first, ...others]: [Grey, ...Grey[]]): Grey {
  const values = first.values.slice();
  for (const other of others) {
    for (let index = 0; index < values.length; index++) (values[index] as number) += other.values[index] as number;
  }
  return { ...first, values: values.map((sum) => sum / (others.length + 1)) };
}

/** The mean, and the population standard deviation. */
export function computeMeanAndDeviation(values: ArrayLike<number> & Iterable<number>) {
  let [sum, squares] = [0, 0];
  for (const value of values) sum += value;
  const mean = sum / values.length;
  for (const value of values) squares += (value - mean) ** 2;
  return { mean, deviation: Math.sqrt(squares / values.length) };
}

const SSIM_WINDOW = 7;
const [C1, C2] = [0.01 ** 2, 0.03 ** 2];

/**
 * Wang et al.'s structural similarity, with sample variances, averaged over every 7 x 7 window inside the image.
 * The window shrinks to fit an image with a side under 7 pixels.
 */
export function computeSsim({ width, height, values: first }: Grey, { values: second }: Grey): number {
  const [windowWidth, windowHeight] = [Math.min(SSIM_WINDOW, width), Math.min(SSIM_WINDOW, height)];
  const count = windowWidth * windowHeight;
  const degreesOfFreedom = Math.max(count - 1, 1);
  // For each column, the window's sums of a, b, a^2 + b^2 and ab.
  const columns = new Float64Array(4 * width);
  function accumulateRow(row: number, sign: number): void {
    for (let x = 0; x < width; x++) {
      const a = first[row * width + x] as number;
      const b = second[row * width + x] as number;
      (columns[4 * x] as number) += sign * a;
      (columns[4 * x + 1] as number) += sign * b;
      (columns[4 * x + 2] as number) += sign * (a * a + b * b);
      (columns[4 * x + 3] as number) += sign * a * b;
    }
  }
  const getWindowDelta = (x: number, component: number) =>
    (columns[4 * x + component] as number) -
    (x >= windowWidth ? (columns[4 * (x - windowWidth) + component] as number) : 0);

  let [total, windows] = [0, 0];
  for (let row = 0; row < height; row++) {
    accumulateRow(row, 1);
    if (row >= windowHeight) accumulateRow(row - windowHeight, -1);
    let [a, b, squares, product] = [0, 0, 0, 0];
    for (let x = 0; row >= windowHeight - 1 && x < width; x++) {
      a += getWindowDelta(x, 0) / count;
      b += getWindowDelta(x, 1) / count;
      squares += getWindowDelta(x, 2);
      product += getWindowDelta(x, 3);
      if (x < windowWidth - 1) continue;
      const variances = (squares - count * (a * a + b * b)) / degreesOfFreedom;
      const covariance = (product - count * a * b) / degreesOfFreedom;
      total += ((2 * a * b + C1) * (2 * covariance + C2)) / ((a * a + b * b + C1) * (variances + C2));
      windows++;
    }
  }
  return total / windows;
}

export interface Scores {
  mse: number;
  /** The mean absolute difference. */
  mad: number;
  psnrDb: number;
  ssim: number;
}

export function compareImages(image: Grey, reference: Grey): Scores {
  let [squares, absoluteSum] = [0, 0];
  for (let index = 0; index < image.values.length; index++) {
    const difference = (image.values[index] as number) - (reference.values[index] as number);
    squares += difference * difference;
    absoluteSum += Math.abs(difference);
  }
  const mse = squares / image.values.length;
  return {
    mse,
    mad: absoluteSum / image.values.length,
    psnrDb: -10 * Math.log10(mse),
    ssim: computeSsim(image, reference),
  };
}
