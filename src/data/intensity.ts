// Distinguishes a linear envelope from a log-compressed image. Speckle is multiplicative, so in an envelope it is large
// relative to the mean even in the brightest tissue, and its distribution is skewed towards peaks. After log
// compression it is small in bright tissue, and skewed towards nulls. Statistics are measured in cells of `CELL_PX`
// pixels a side.

import type { FrameSize } from './frame.ts';
import type { Intensity } from './levels.ts';
import type { Modality } from './modality.ts';
import type { FrameSamples } from './stack.ts';

const CELL_PX = 16;
const MAX_CELLS_PER_SIDE = 16;
/**
 * An envelope's minimum of spread * log2(peak / median), where spread is the interquartile range over the median.
 * Uniform Rayleigh speckle has 0.77 * 1.9, and anatomy increases both factors. A display's grey map may increase one of
 * them in a log-compressed image, but not both.
 */
const MIN_CONTRAST = 1.2;
/** An envelope's minimum of (P90 - median) / (median - P10). Rayleigh speckle has 1.35, and its logarithm 0.64. */
const MIN_SKEW = 1.1;

/**
 * A dark grey map gives a screen the contrast of an envelope, and envelopes are seldom stored in 8 bits. So data with
 * 256 levels must also have the spread of fully developed speckle in 75% of the cells, and few constant (background)
 * cells.
 */
const EIGHT_BIT = { levelCount: 256, minSpread: 0.6, maxFlatFraction: 0.1 };

const getQuantile = (sorted: ArrayLike<number>, fraction: number) =>
  sorted[Math.floor(fraction * (sorted.length - 1))] as number;

interface Cell {
  median: number;
  peak: number;
  spread: number;
  skew: number;
}

interface CellStatistics {
  cells: Cell[];
  flatFraction: number;
  /** Whether the values fit 256 evenly spaced levels, whatever the sample type. */
  isEightBit: boolean;
}

/** Whether the range of `levels` is less than 256 times their smallest difference. */
function fitsEightBits(levels: Set<number>): boolean {
  const sorted = Float64Array.from(levels).sort();
  const minStep = Math.min(...sorted.subarray(1).map((level, index) => level - (sorted[index] as number)));
  return getQuantile(sorted, 1) - getQuantile(sorted, 0) < EIGHT_BIT.levelCount * minStep;
}

function measureCells(
  samples: FrameSamples,
  { width, height }: FrameSize,
  maxValid: number,
): CellStatistics | 'negative' {
  const cells: Cell[] = [];
  const levels = new Set<number>();
  let [cellCount, flatCount] = [0, 0];
  const values = new Float64Array(CELL_PX ** 2);
  const computeCellStep = (length: number) => Math.max(CELL_PX, Math.floor(length / MAX_CELLS_PER_SIDE));
  for (let top = 0; top + CELL_PX <= height; top += computeCellStep(height)) {
    for (let left = 0; left + CELL_PX <= width; left += computeCellStep(width)) {
      for (let row = 0, start = top * width + left; row < CELL_PX; row++, start += width) {
        values.set(samples.subarray(start, start + CELL_PX), row * CELL_PX);
      }
      values.sort();
      const getCellQuantile = (fraction: number) => getQuantile(values, fraction);
      // Varying negative values rule out an envelope. Negative padding has a single value.
      if (
        getCellQuantile(0.1) < 0 &&
        getCellQuantile(0.1) > getCellQuantile(0) &&
        Number.isFinite(getCellQuantile(0.1))
      )
        return 'negative';
      cellCount++;
      if (getCellQuantile(0.1) === getCellQuantile(0.9)) flatCount++;
      if (levels.size <= EIGHT_BIT.levelCount) for (const value of values) if (value <= maxValid) levels.add(value);
      // Skip cells that are constant, clipped or not finite.
      if (
        !(
          getCellQuantile(0.1) > 0 &&
          getCellQuantile(0.1) < getCellQuantile(0.5) &&
          getCellQuantile(0.5) < getCellQuantile(0.9) &&
          getCellQuantile(0.9) <= maxValid
        )
      )
        continue;
      cells.push({
        median: getCellQuantile(0.5),
        peak: values.findLast((value) => value <= maxValid) as number,
        spread: (getCellQuantile(0.75) - getCellQuantile(0.25)) / getCellQuantile(0.5),
        skew: (getCellQuantile(0.9) - getCellQuantile(0.5)) / (getCellQuantile(0.5) - getCellQuantile(0.1)),
      });
    }
  }
  return { cells, flatFraction: flatCount / cellCount, isEightBit: fitsEightBits(levels) };
}

/**
 * Classifies a frame as `linear` or `log` from its speckle. Returns undefined if it has too little speckle. Samples
 * above `maxValid` are outliers.
 */
export function recogniseIntensity(
  samples: FrameSamples,
  size: FrameSize,
  maxValid = Number.MAX_VALUE,
  modality?: Modality,
): Intensity | undefined {
  const statistics = measureCells(samples, size, maxValid);
  if (statistics === 'negative') return 'log';
  const { cells, flatFraction, isEightBit } = statistics;
  if (cells.length < 8) return undefined;
  // Linear OCT intensities span a ratio of thousands, which 256 levels cannot hold.
  if (isEightBit && modality === 'oct') return 'log';
  const bright = cells.toSorted((a, b) => b.median - a.median).slice(0, Math.max(4, cells.length / 4));
  const hasFullSpread = (group: Cell[]) =>
    getQuantile(Float64Array.from(group, (cell) => cell.spread).sort(), 0.25) >= EIGHT_BIT.minSpread;
  if (isEightBit && !(flatFraction <= EIGHT_BIT.maxFlatFraction && [cells, bright].every(hasFullSpread))) return 'log';
  const computeBrightMedian = (key: keyof Cell) =>
    getQuantile(Float64Array.from(bright, (cell) => cell[key]).sort(), 0.5);
  const octaves = Math.log2(Math.max(...cells.map((cell) => cell.peak)) / computeBrightMedian('median'));
  return computeBrightMedian('spread') * octaves >= MIN_CONTRAST && computeBrightMedian('skew') >= MIN_SKEW
    ? 'linear'
    : 'log';
}
