import { clamp } from '../util/math.ts';
import type { Grey } from './metrics.ts';

/** Splits a region into two sorted folds of diagonally opposite quadrants, so that a gradient affects both alike. */
function splitIntoFolds({ width, height, values }: Grey): Float32Array[] {
  const getFold = (pixel: number) => Number(pixel % width < width >> 1 !== pixel < (height >> 1) * width);
  return [0, 1].map((fold) => values.filter((_, pixel) => getFold(pixel) === fold).sort());
}

/**
 * The interval of grey that best separates two sorted samples. Its ends are where the difference of their distribution
 * functions is lowest and highest, midway between neighbouring greys.
 */
function fitThresholds(target: Float32Array, background: Float32Array) {
  const origin = { threshold: -Infinity, difference: 0 };
  let [lowest, highest] = [origin, origin];
  let [targetCount, backgroundCount] = [0, 0];
  const getNextGrey = () => Math.min(target[targetCount] ?? Infinity, background[backgroundCount] ?? Infinity);
  for (let grey = getNextGrey(); grey < Infinity; grey = getNextGrey()) {
    while (target[targetCount] === grey) targetCount++;
    while (background[backgroundCount] === grey) backgroundCount++;
    const difference = targetCount / target.length - backgroundCount / background.length;
    if (difference < lowest.difference) lowest = { threshold: (grey + getNextGrey()) / 2, difference };
    if (difference > highest.difference) highest = { threshold: (grey + getNextGrey()) / 2, difference };
  }
  return [lowest.threshold, highest.threshold] as const;
}

const computeFractionBelow = (values: Float32Array, threshold: number) =>
  values.reduce((count, grey) => count + Number(grey < threshold), 0) / values.length;

/**
 * The generalised contrast-to-noise ratio: one minus the overlap of two regions' distributions of grey. That equals the
 * hit rate minus the false-alarm rate of the best classifier, which for unimodal distributions has two thresholds.
 * These are fitted on one fold and scored on the other, because the overlap of histograms is far too low in small
 * regions.
 */
export function estimateGcnr(target: Grey, background: Grey): number {
  const [targetFolds, backgroundFolds] = [splitIntoFolds(target), splitIntoFolds(background)];
  const getFolds = (fold: number) => [targetFolds[fold], backgroundFolds[fold]] as [Float32Array, Float32Array];
  function scoreFold(fold: number): number {
    const [lowest, highest] = fitThresholds(...getFolds(1 - fold));
    const [targetGreys, backgroundGreys] = getFolds(fold);
    const computeDifference = (threshold: number) =>
      computeFractionBelow(targetGreys, threshold) - computeFractionBelow(backgroundGreys, threshold);
    return computeDifference(highest) - computeDifference(lowest);
  }
  return clamp((scoreFold(0) + scoreFold(1)) / 2, 0, 1);
}
