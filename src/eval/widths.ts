import { computeSum, convertDbToAmplitude, createArray } from '../util/math.ts';
import type { Grey } from './metrics.ts';

export interface AxisPair<Value = number> {
  lateral: Value;
  axial: Value;
}

/** The width, in samples, over which a profile stays above `level` around `peak`. NaN if it never crosses `level`. */
function measureWidth(profile: ArrayLike<number>, peak: number, level: number): number {
  const measureHalfWidth = (step: number) => {
    let tapIndex = peak;
    while ((profile[tapIndex + step] ?? -Infinity) > level) tapIndex += step;
    const [inside, outside = Number.NaN] = [profile[tapIndex] as number, profile[tapIndex + step]];
    return Math.abs(tapIndex - peak) + (inside - level) / (inside - outside);
  };
  return measureHalfWidth(-1) + measureHalfWidth(1);
}

/** The -6 dB widths, in pixels, of the brightest spot of a log-compressed image. */
export function measurePointWidthPx({ width, height, values }: Grey, dynamicRangeDb: number): AxisPair {
  const peak = values.reduce((best, value, index) => (value > (values[best] as number) ? index : best), 0);
  const [x, y] = [peak % width, Math.floor(peak / width)];
  // The amplitude profile is nearly linear at half maximum, so linear interpolation is accurate there.
  const getAmplitude = (index: number) =>
    convertDbToAmplitude(((values[index] as number) - (values[peak] as number)) * dynamicRangeDb);
  return {
    lateral: measureWidth(
      createArray(width, (column) => getAmplitude(y * width + column)),
      x,
      0.5,
    ),
    axial: measureWidth(
      createArray(height, (row) => getAmplitude(row * width + x)),
      y,
      0.5,
    ),
  };
}

export const PROFILE_RADIUS_PX = 24;

/** Averages profiles across interfaces: along rows for vertical ones, and along columns for horizontal ones. */
export class InterfaceProfiles {
  readonly #sums = {
    lateral: new Float64Array(2 * PROFILE_RADIUS_PX + 1),
    axial: new Float64Array(2 * PROFILE_RADIUS_PX + 1),
  };
  readonly #counts = { lateral: 0, axial: 0 };

  add({ width, height, values }: Grey, interfaceMap: Grey): void {
    const isMarked = (index: number) => (interfaceMap.values[index] as number) > 0;
    for (let y = PROFILE_RADIUS_PX; y < height - PROFILE_RADIUS_PX; y++) {
      for (let index = y * width + PROFILE_RADIUS_PX; index < (y + 1) * width - PROFILE_RADIUS_PX; index++) {
        if (!isMarked(index)) continue;
        for (const [axis, step] of [
          ['lateral', 1],
          ['axial', width],
        ] as const) {
          if (isMarked(index - step) || isMarked(index + step)) continue;
          this.#counts[axis]++;
          const sums = this.#sums[axis];
          for (let tapIndex = 0; tapIndex < sums.length; tapIndex++)
            (sums[tapIndex] as number) += values[index + (tapIndex - PROFILE_RADIUS_PX) * step] as number;
        }
      }
    }
  }

  /** The mean profiles, and their full widths at half maximum. The baseline is the mean of three samples at each end. */
  getResult(): AxisPair<{ profile: number[]; widthPx: number }> {
    const summariseAxis = (axis: 'lateral' | 'axial') => {
      const profile = Array.from(this.#sums[axis], (sum) => sum / this.#counts[axis]);
      const [peak, ends] = [Math.max(...profile), computeSum([...profile.slice(0, 3), ...profile.slice(-3)]) / 6];
      return {
        profile,
        widthPx: this.#counts[axis] > 0 ? measureWidth(profile, profile.indexOf(peak), (peak + ends) / 2) : Number.NaN,
      };
    };
    return { lateral: summariseAxis('lateral'), axial: summariseAxis('axial') };
  }
}
