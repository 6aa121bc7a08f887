// Linear samples are filtered on a compressed scale. A mean on that scale is below the arithmetic mean, by 1.5 dB for
// Rayleigh speckle in decibels and by less for compounded speckle, so the bias is measured in each frame and removed.

import { isFloat } from './image.ts';
import type { FrameLevels } from './levels.ts';
import { copySamples } from './samples.ts';
import type { FrameSamples } from './stack.ts';

/** A pixel's contribution is capped at this multiple of the mean, so that a point target does not dominate the gain. */
export const MAX_WEIGHT_RATIO = 4;

/** Returns the fourth root of `samples`, from 0 to 1 at `white`. */
export function computeFourthRoots(samples: FrameSamples, white: number): Float32Array<ArrayBuffer> {
  const roots = new Float32Array(samples.length);
  for (let index = 0; index < roots.length; index++) {
    roots[index] = Math.sqrt(Math.sqrt(Math.max((samples[index] as number) / white, 0)));
  }
  return roots;
}

/** The inverse of `computeFourthRoots`. */
export function expandFourthRoots(roots: FrameSamples, white: number): Float64Array<ArrayBuffer> {
  const expanded = new Float64Array(roots.length);
  for (let index = 0; index < expanded.length; index++) expanded[index] = white * (roots[index] as number) ** 4;
  return expanded;
}

/** Returns the weighted sum of `before` divided by that of `after`, over the finite pixels in `mask`. */
function measureGain(before: FrameSamples, after: FrameSamples, mask: ArrayLike<number> | undefined): number {
  let sum = 0;
  let pixelCount = 0;
  for (let index = 0; index < after.length; index++) {
    if (mask?.[index] === 0 || !Number.isFinite(before[index])) continue;
    sum += after[index] as number;
    pixelCount++;
  }
  const maxLevel = (MAX_WEIGHT_RATIO * sum) / pixelCount;
  let sumBefore = 0;
  let sumAfter = 0;
  for (let index = 0; index < after.length; index++) {
    if (mask?.[index] === 0 || !Number.isFinite(before[index])) continue;
    const level = after[index] as number;
    const weight = level > maxLevel ? maxLevel / level : 1;
    sumBefore += weight * (before[index] as number);
    sumAfter += weight * level;
  }
  return sumBefore > 0 && sumAfter > 0 ? sumBefore / sumAfter : 1;
}

/** Scales `filtered` to the mean of `samples` where `mask` is not 0, and blends it into a copy of `samples` there. */
export function restoreMean(
  samples: FrameSamples,
  filtered: FrameSamples,
  mask: ArrayLike<number> | undefined,
  { range, blend }: Pick<FrameLevels, 'range' | 'blend'>,
): FrameSamples {
  const gain = measureGain(samples, filtered, mask);
  const result = copySamples(samples);
  const white = range[1];
  const isInteger = !isFloat(samples);
  for (let index = 0; index < result.length; index++) {
    if (mask?.[index] === 0 || !Number.isFinite(samples[index])) continue;
    const value =
      (1 - blend) * (samples[index] as number) + blend * Math.min(gain * (filtered[index] as number), white);
    result[index] = isInteger ? Math.round(value) : value;
  }
  return result;
}
