// Detects smooth maps and JPEG label maps by their lack of speckle.
// Speckle oscillates, unlike a smooth map, and its values fill their range,
// unlike an edge with JPEG ringing, whose values cluster at the two ends. Both are measured in square cells.

import type { FrameSize } from '../data/frame.ts';
import { isFloat } from '../data/image.ts';
import type { FrameSamples } from '../data/stack.ts';
import { createArray } from '../util/math.ts';

const CELL_PX = 16;
const MAX_CELLS_PER_SIDE = 48;
/** An enlarged scan has coarse speckle, so a frame is also subsampled, down to this many samples on its longer side. */
const MIN_SAMPLES_PER_SIDE = 160;
/** An integer cell with a smaller range holds only rounding errors. */
const MIN_INTEGER_RANGE = 4;
/** The fraction of a cell in the middle half of its range: 0.2 for exponential intensities, 0.8 for decibels. */
const MIN_MIDDLE_FRACTION = 0.2;
/** A line's total variation over its range. It is 1 for a monotonic line, and at most 2 across one peak. */
const MIN_OSCILLATION = 2;
/** The fraction of the varying cells that must be speckle. JPEG ringing passes for speckle in up to 0.03 of them. */
const MIN_SPECKLE_FRACTION = 0.05;
/** Fewer varying cells than this are too few to judge. */
const MIN_VARYING_CELL_COUNT = 8;
/** A map has cells that are flat compared with its steepest. A blurred scan that fills its frame has none. */
const FLAT = { maxRelativeRange: 0.02, minFraction: 0.2 };

/**
 * A map's flat cells lie at different levels, by this fraction of the steepest cell's range. Point targets in water
 * have no speckle either, but only their background is flat.
 */
const MIN_FLAT_LEVEL_SPAN = 0.25;

interface Cell {
  min: number;
  range: number;
  isSpeckle: boolean;
}

/** Returns the total variation of a cell's lines over the sum of their ranges. */
function measureOscillation(cell: Float64Array, sampleStep: number, lineStep: number): number {
  let [variation, rangeSum] = [0, 0];
  for (let line = 0; line < CELL_PX; line++) {
    let previous = cell[line * lineStep] as number;
    let [min, max] = [previous, previous];
    for (let index = 1; index < CELL_PX; index++) {
      const value = cell[line * lineStep + index * sampleStep] as number;
      variation += Math.abs(value - previous);
      min = Math.min(min, value);
      max = Math.max(max, value);
      previous = value;
    }
    rangeSum += max - min;
  }
  return variation / rangeSum;
}

function measureCell(cell: Float64Array, minRange: number): Cell {
  let [min, max] = [Infinity, -Infinity];
  for (const value of cell) {
    min = Math.min(min, value);
    max = Math.max(max, value);
  }
  const range = max - min;
  if (!Number.isFinite(range) || range < minRange) return { min, range: 0, isSpeckle: false };
  let middleCount = 0;
  for (const value of cell) if (Math.abs(value - min - range / 2) < range / 4) middleCount++;
  const isSpeckle =
    middleCount >= MIN_MIDDLE_FRACTION * cell.length &&
    (measureOscillation(cell, CELL_PX, 1) > MIN_OSCILLATION || measureOscillation(cell, 1, CELL_PX) > MIN_OSCILLATION);
  return { min, range, isSpeckle };
}

/** Measures cells whose samples are `stridePx` apart. Returns undefined as soon as enough of them are speckle. */
function measureCellsWithoutSpeckle(samples: FrameSamples, { width, height }: FrameSize, stridePx: number) {
  const listOrigins = (length: number) => {
    const step = Math.max(CELL_PX, Math.ceil(length / MAX_CELLS_PER_SIDE));
    return createArray(Math.max(0, Math.floor((length - CELL_PX * stridePx) / step) + 1), (index) => index * step);
  };
  const [tops, lefts] = [listOrigins(height), listOrigins(width)];
  const minRange = isFloat(samples) ? Number.MIN_VALUE : MIN_INTEGER_RANGE;
  const cell = new Float64Array(CELL_PX ** 2);
  const cells: Cell[] = [];
  let [speckleCount, varyingCount] = [0, 0];
  for (const top of tops) {
    for (const left of lefts) {
      for (let y = 0; y < CELL_PX; y++) {
        const start = (top + y * stridePx) * width + left;
        for (let x = 0; x < CELL_PX; x++) cell[y * CELL_PX + x] = samples[start + x * stridePx] as number;
      }
      const { min, range, isSpeckle } = measureCell(cell, minRange);
      if (Number.isFinite(min)) cells.push({ min, range, isSpeckle });
      if (range > 0) varyingCount++;
      if (isSpeckle && ++speckleCount > MIN_SPECKLE_FRACTION * tops.length * lefts.length) return undefined;
    }
  }
  return speckleCount > MIN_SPECKLE_FRACTION * varyingCount ? undefined : cells;
}

/** Whether a frame has flat regions at several levels, and no speckle. Returns undefined if too few of its cells vary to tell. */
export function isSpeckleFreeMap(samples: FrameSamples, size: FrameSize): boolean | undefined {
  const cells = measureCellsWithoutSpeckle(samples, size, 1);
  if (!cells) return false;
  const maxStridePx = Math.max(2, Math.max(size.width, size.height) / MIN_SAMPLES_PER_SIDE);
  for (let stridePx = 2; stridePx <= maxStridePx; stridePx *= 2) {
    if (!measureCellsWithoutSpeckle(samples, size, stridePx)) return false;
  }
  const maxRange = Math.max(...cells.map(({ range }) => range));
  const flatLevels = cells.filter(({ range }) => range <= FLAT.maxRelativeRange * maxRange).map(({ min }) => min);
  if (cells.length - flatLevels.length < MIN_VARYING_CELL_COUNT) return undefined;
  const levelSpan = Math.max(...flatLevels) - Math.min(...flatLevels);
  return flatLevels.length >= FLAT.minFraction * cells.length && levelSpan >= MIN_FLAT_LEVEL_SPAN * maxRange;
}
