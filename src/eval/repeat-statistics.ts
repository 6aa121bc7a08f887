// Statistics that distinguish repeats (same anatomy, independent speckle) from unrelated images and cine frames.
import type { Samples } from '../data/image.ts';
import { clamp, computeSum, createArray } from '../util/math.ts';

/** One sample per pixel. Samples divided by `whiteLevel` are grey in [0, 1]. */
export interface GreySamples {
  width: number;
  height: number;
  samples: Samples;
  whiteLevel: number;
}

/** Larger images are sampled on evenly spaced rows. */
const MAX_SAMPLED_PIXELS = 2 ** 16;
/** Second differences span this distance, so that they respond to speckle more than to quantisation. */
const DETAIL_STEP_PX = 2;

const getRowStep = ({ width, height }: GreySamples) => Math.ceil((width * height) / MAX_SAMPLED_PIXELS);

/** The Laplacian at each sampled pixel. It is dominated by speckle, and is 0 in flat areas and ramps. */
export function computeDetail(image: GreySamples): Float32Array {
  const { width, height, samples, whiteLevel } = image;
  const [step, rowStep] = [DETAIL_STEP_PX, getRowStep(image)];
  const detail = new Float32Array(width * Math.ceil(height / rowStep));
  let count = 0;
  for (let y = step; y < height - step; y += rowStep) {
    for (let pixel = y * width + step; pixel < (y + 1) * width - step; pixel++) {
      const horizontal = (samples[pixel - step] as number) + (samples[pixel + step] as number);
      const vertical = (samples[pixel - step * width] as number) + (samples[pixel + step * width] as number);
      detail[count++] = (horizontal + vertical - 4 * (samples[pixel] as number)) / whiteLevel;
    }
  }
  return detail.subarray(0, count);
}

/** Proportional to the speckle's deviation. The square root limits the weight of edges and text. */
export function computeSpeckleStrength(detail: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < detail.length; index++) sum += Math.sqrt(Math.abs(detail[index] as number));
  return (sum / detail.length) ** 2;
}

/**
 * The correlation of two images' `computeDetail`, from the agreement of its signs, so that a few strong edges do not
 * count. `zScore` assumes one independent sample in each area that the Laplacian spans.
 */
export function correlateSpeckle(firstDetail: Float32Array, secondDetail: Float32Array) {
  let [agreement, count] = [0, 0];
  for (let index = 0; index < firstDetail.length; index++) {
    const sign = Math.sign((firstDetail[index] as number) * (secondDetail[index] as number));
    agreement += sign;
    count += sign * sign;
  }
  return {
    correlation: Math.sin((Math.PI / 2) * (agreement / count)),
    zScore: agreement / Math.sqrt(count * (2 * DETAIL_STEP_PX + 1) ** 2),
  };
}

/** Means over sampled pixels. `lag` products pair each pixel with the one `[lagX, lagY]` further on. */
function computeMoments(first: GreySamples, second: GreySamples, lagX: number, lagY: number) {
  const { width, height } = first;
  const [firstGain, secondGain, offset] = [1 / first.whiteLevel, 1 / second.whiteLevel, lagY * width + lagX];
  let [count, sumA, sumB, sumLagA, sumLagB, lagAA, lagBB, lagDD, squaredD, squaredLagD] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
  ];
  for (let y = 0, rowStep = getRowStep(first); y < height - lagY; y += rowStep) {
    for (let pixel = y * width; pixel < (y + 1) * width - lagX; pixel++) {
      const a = firstGain * (first.samples[pixel] as number);
      const b = secondGain * (second.samples[pixel] as number);
      const lagA = firstGain * (first.samples[pixel + offset] as number);
      const lagB = secondGain * (second.samples[pixel + offset] as number);
      count++;
      sumA += a;
      sumB += b;
      sumLagA += lagA;
      sumLagB += lagB;
      lagAA += a * lagA;
      lagBB += b * lagB;
      lagDD += (a - b) * (lagA - lagB);
      squaredD += (a - b) ** 2;
      squaredLagD += (lagA - lagB) ** 2;
    }
  }
  const computeCovariance = (products: number, sum: number, lagSum: number) =>
    (products - (sum * lagSum) / count) / count;
  const [sumD, sumLagD] = [sumA - sumB, sumLagA - sumLagB];
  return {
    count,
    means: [sumA / count, sumB / count] as const,
    differenceVariance:
      (computeCovariance(squaredD, sumD, sumD) + computeCovariance(squaredLagD, sumLagD, sumLagD)) / 2,
    differenceCovariance: computeCovariance(lagDD, sumD, sumLagD),
    summedCovariance: computeCovariance(lagAA, sumA, sumLagA) + computeCovariance(lagBB, sumB, sumLagB),
  };
}

/** Both images' mean grey, and the variance of their difference. */
export const compareLevels = (first: GreySamples, second: GreySamples) => computeMoments(first, second, 0, 0);

const MIN_LAG_PX = 8;
/** The variogram has levelled off once doubling the lag raises it by less than this factor. */
const PLATEAU_RATIO = 1.3;

type Axis = readonly [stepX: 0 | 1, stepY: 0 | 1];
const AXES: Axis[] = [
  [1, 0],
  [0, 1],
];

/** Moments along one axis, at a lag beyond the speckle's correlation length, and an estimator of that length. */
function analyseAxis(first: GreySamples, second: GreySamples, [stepX, stepY]: Axis) {
  const computeAtLag = (lagPx: number) => computeMoments(first, second, lagPx * stepX, lagPx * stepY);
  const computeVariogram = (lagPx: number) => {
    const { differenceVariance, differenceCovariance } = computeAtLag(lagPx);
    return differenceVariance - differenceCovariance;
  };
  // Larger images are often enlarged, so their speckle may be longer.
  const maxLagPx = clamp(Math.round(Math.min(first.width, first.height) / 16), MIN_LAG_PX, 32);
  let lagPx = MIN_LAG_PX;
  while (lagPx < maxLagPx && computeVariogram(lagPx) > PLATEAU_RATIO * computeVariogram(lagPx / 2))
    lagPx = Math.min(2 * lagPx, maxLagPx);

  function computeCorrelationLengthPx(): number {
    const sill = computeVariogram(lagPx);
    return 1 + 2 * computeSum(createArray(lagPx - 1, (index) => (1 - computeVariogram(index + 1) / sill) ** 2));
  }
  return { ...computeAtLag(lagPx), computeCorrelationLengthPx };
}

/** An outlier exceeds the mean absolute difference by this factor: 4 standard deviations of a normal distribution. */
const OUTLIER_RATIO = 5;

/** A copy of `second` that equals `first` wherever the two differ far more than elsewhere, as under one image's text. */
function removeOutliers(first: GreySamples, second: GreySamples): GreySamples {
  const gain = second.whiteLevel / first.whiteLevel;
  const samples = second.samples.slice();
  let [sum, count] = [0, 0];
  for (let pixel = 0; pixel < samples.length; pixel++) {
    const distance = Math.abs((samples[pixel] as number) - gain * (first.samples[pixel] as number));
    sum += distance;
    count += distance > 0 ? 1 : 0;
  }
  const maxDistance = (OUTLIER_RATIO * sum) / count;
  for (let pixel = 0; pixel < samples.length; pixel++) {
    const level = gain * (first.samples[pixel] as number);
    if (Math.abs((samples[pixel] as number) - level) > maxDistance) samples[pixel] = level;
  }
  return { ...second, samples };
}

/**
 * Speckle decorrelates over a few pixels and anatomy does not, so covariance at a longer lag measures anatomy alone.
 * Each result is the minimum over both axes, because speckle may be elongated along one. Returns undefined if a side
 * is under 2 x `MIN_LAG_PX`.
 */
export function compareAnatomy(first: GreySamples, second: GreySamples) {
  if (Math.min(first.width, first.height) < 2 * MIN_LAG_PX) return undefined;
  const inliers = removeOutliers(first, second);
  const axes = AXES.map((axis) => analyseAxis(first, inliers, axis));
  return {
    /** The fraction of the difference's variance that is anatomy: 0 for repeats. */
    anatomyFraction: Math.min(...axes.map((axis) => axis.differenceCovariance / axis.differenceVariance)),
    /** One minus the correlation of the two anatomies: 0 for repeats, and 1 for unrelated images. */
    mismatch: Math.min(...axes.map((axis) => axis.differenceCovariance / axis.summedCovariance)),
    /** The standard error of `anatomyFraction` for repeats, by Bartlett's formula. It takes a pass for each lag. */
    computeStandardError() {
      const [lateralPx = 1, axialPx = 1] = axes.map((axis) => axis.computeCorrelationLengthPx());
      return Math.sqrt((lateralPx * Math.max(1, axialPx / getRowStep(first))) / compareLevels(first, second).count);
    },
  };
}
