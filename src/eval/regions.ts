import type { MarkedRegion } from '../formats/regions.ts';
import { clamp, createArray } from '../util/math.ts';
import { estimateGcnr } from './gcnr.ts';
import { computeMeanAndDeviation, type Grey } from './metrics.ts';
import { measurePointWidthPx } from './widths.ts';

const BIN_COUNT = 256;

export function cropGrey(
  image: Grey,
  { x, y, width, height }: Pick<MarkedRegion, 'x' | 'y' | 'width' | 'height'>,
): Grey {
  const values = new Float32Array(width * height);
  for (let row = 0; row < height; row++)
    values.set(image.values.subarray((y + row) * image.width + x, (y + row) * image.width + x + width), row * width);
  return { width, height, values };
}

/** The fraction of the pixels at each of 256 grey levels. */
export function computeHistogram({ values }: Grey): number[] {
  const fractions = createArray(BIN_COUNT, () => 0);
  for (const value of values)
    (fractions[clamp(Math.round(value * (BIN_COUNT - 1)), 0, BIN_COUNT - 1)] as number) += 1 / values.length;
  return fractions;
}

export interface RegionScores {
  mean?: number;
  deviation?: number;
  /** `mean` / `deviation`, of displayed grey. */
  speckleSnr?: number;
  /** The contrast-to-noise ratio, and its generalised form, of a target against the image's first background region. */
  cnr?: number;
  gcnr?: number;
  lateralWidthPx?: number;
  axialWidthPx?: number;
}

export function scoreRegion(
  image: Grey,
  region: MarkedRegion,
  background: MarkedRegion | undefined,
  dynamicRangeDb: number,
): RegionScores {
  const inside = cropGrey(image, region);
  if (region.role === 'point') {
    const { lateral, axial } = measurePointWidthPx(inside, dynamicRangeDb);
    return { lateralWidthPx: lateral, axialWidthPx: axial };
  }
  const { mean, deviation } = computeMeanAndDeviation(inside.values);
  const regionScores = { mean, deviation, speckleSnr: mean / deviation };
  if (region.role !== 'target' || !background) return regionScores;

  const outside = cropGrey(image, background);
  const backgroundStatistics = computeMeanAndDeviation(outside.values);
  return {
    ...regionScores,
    cnr: Math.abs(mean - backgroundStatistics.mean) / Math.hypot(deviation, backgroundStatistics.deviation),
    gcnr: estimateGcnr(inside, outside),
  };
}
