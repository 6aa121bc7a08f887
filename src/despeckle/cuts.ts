// Detects cuts: consecutive frames that do not show the same tissue in about the same position.
//
// Both frames are reduced to the means of square cells inside the scan. Two frames are continuous if their mean
// brightness is equal, and either
//   their structure is correlated, as in moving anatomy, or
//   their difference has no structure, as in uniform tissue whose speckle has changed.
import type { Plane } from '../data/plane.ts';
import { clamp } from '../util/math.ts';

/** Cells grow with the frame, as its speckle does. */
const CELL = { countPerSide: 40, minPx: 4, maxPx: 24 };
/** Each cell's mean is estimated from about this many pixels per side. */
const SAMPLES_PER_SIDE = 8;
/** With fewer pairs of cells inside the scan, the frames cannot be compared. */
const MIN_PAIR_COUNT = 16;
/** In grey levels. A larger step is a change of gain or of scene, which would shift the filtered frame's brightness. */
const MAX_MEAN_CHANGE = 8;
/** Structure is measured as the differences between cells this far apart, which excludes the trend with depth. */
const STRUCTURE_LAG = 2;
/** At this correlation, the frames share as much structure as each has alone. */
const MIN_CORRELATION = 0.5;
/** The difference's mean square relative to its variation between adjacent cells is 1 for speckle, and grows with structure. */
const MAX_STRUCTURE_RATIO = 1.5;

/** A cell whose mean is within this many grey levels of the darkest cell's is background. */
const BACKGROUND_TOLERANCE = 1;
/** A moving trace or caliper covers or uncovers a smaller fraction of the cells. */
const MIN_LAYOUT_CHANGE = 0.015;

/** `newLayout` is a cut at which the scan's outline changes too. A fast sweep of the probe is only a `cut`. */
export type Transition = 'continuous' | 'cut' | 'newLayout';

interface CellGrid {
  columnCount: number;
  values: Float32Array;
}

/** Writes to `sums` the sum of each column's pixels in every `step`th row of `[top, bottom)`. */
function sumColumns({ width, data }: Plane, top: number, bottom: number, step: number, sums: Uint16Array): void {
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  const [end, stride] = [bottom * width, step * width];
  // One word holds 4 pixels, and one sum holds 2 columns of 16 bits. The last word may overlap the previous one.
  for (let column = 0; column < width; column += 4) {
    const x = Math.min(column, width - 4);
    let evenSums = 0;
    let oddSums = 0;
    for (let pixel = top * width + x; pixel < end; pixel += stride) {
      const word = view.getInt32(pixel, true);
      evenSums = (evenSums + (word & 0xff00ff)) | 0;
      oddSums = (oddSums + ((word >> 8) & 0xff00ff)) | 0;
    }
    sums[x] = evenSums;
    sums[x + 1] = oddSums;
    sums[x + 2] = evenSums >> 16;
    sums[x + 3] = oddSums >> 16;
  }
}

function computeCellMeans(plane: Plane): CellGrid {
  const { width, height } = plane;
  const cellPx = clamp(Math.round(Math.sqrt(width * height) / CELL.countPerSide), CELL.minPx, CELL.maxPx);
  const step = Math.max(1, Math.round(cellPx / SAMPLES_PER_SIDE));
  const sampleCount = Math.ceil(cellPx / step) ** 2;
  const columnCount = Math.floor(width / cellPx);
  const values = new Float32Array(columnCount * Math.floor(height / cellPx));
  const columnSums = new Uint16Array(width);
  for (let firstCell = 0, top = 0; firstCell < values.length; firstCell += columnCount, top += cellPx) {
    sumColumns(plane, top, top + cellPx, step, columnSums);
    for (let column = 0; column < columnCount; column++) {
      let sum = 0;
      for (let x = 0; x < cellPx; x += step) sum += columnSums[column * cellPx + x] as number;
      values[firstCell + column] = sum / sampleCount;
    }
  }
  return { columnCount, values };
}

type Offset = readonly [columns: number, rows: number];

/** Returns the mean squared difference between cells that are one of `offsets` apart. NaN cells are excluded. */
function computeVariogram({ columnCount, values }: CellGrid, offsets: Offset[]): number {
  let sum = 0;
  let pairCount = 0;
  for (const [columns, rows] of offsets) {
    const step = rows * columnCount + columns;
    for (let rowStart = 0; rowStart + step < values.length; rowStart += columnCount) {
      for (let cell = rowStart; cell < rowStart + columnCount - columns; cell++) {
        const difference = (values[cell] as number) - (values[cell + step] as number);
        if (Number.isNaN(difference)) continue;
        sum += difference * difference;
        pairCount++;
      }
    }
  }
  return pairCount < MIN_PAIR_COUNT ? Number.NaN : sum / pairCount;
}

const listOffsets = (lag: number): [horizontal: Offset, vertical: Offset] => [
  [lag, 0],
  [0, lag],
];

/** Returns a copy of `grid` with NaN in each cell whose `coverage` is below 1. */
function selectScanCells(grid: CellGrid, coverage: CellGrid): CellGrid {
  const values = grid.values.slice();
  for (let cell = 0; cell < values.length; cell++) if (coverage.values[cell] !== 1) values[cell] = Number.NaN;
  return { columnCount: grid.columnCount, values };
}

/** Returns `current` minus `previous` in the scan's cells, and the mean and mean square of that difference. */
function computeChange(previous: CellGrid, current: CellGrid, coverage: CellGrid) {
  const change = selectScanCells(current, coverage);
  const { values } = change;
  let sum = 0;
  let squareSum = 0;
  let cellCount = 0;
  for (let cell = 0; cell < values.length; cell++) {
    const difference = Math.fround((values[cell] as number) - (previous.values[cell] as number));
    values[cell] = difference;
    if (Number.isNaN(difference)) continue;
    sum += difference;
    squareSum += difference * difference;
    cellCount++;
  }
  return { change, mean: sum / cellCount, meanSquare: squareSum / cellCount };
}

/** `coverage` is each cell's fraction of scan pixels. A sector's edge and text are equal in unrelated frames too. */
function isContinuous(previous: CellGrid, current: CellGrid, coverage: CellGrid): boolean {
  const { change, mean, meanSquare } = computeChange(previous, current, coverage);
  const changeVariogram = computeVariogram(change, listOffsets(1));
  if (Number.isNaN(changeVariogram) || Math.abs(mean) > MAX_MEAN_CHANGE) return false;
  if (meanSquare <= (MAX_STRUCTURE_RATIO * changeVariogram) / 2) return true;
  const [before, after] = [selectScanCells(previous, coverage), selectScanCells(current, coverage)];
  const isCorrelated = (...offsets: Offset[]) =>
    computeVariogram(change, offsets) <=
    (1 - MIN_CORRELATION) * (computeVariogram(before, offsets) + computeVariogram(after, offsets));
  const [horizontal, vertical] = listOffsets(STRUCTURE_LAG);
  // Two patients' layers may lie at the same depths, so the horizontal structure must match by itself too.
  return isCorrelated(horizontal, vertical) && isCorrelated(horizontal);
}

function hasLayoutChanged(previous: CellGrid, current: CellGrid): boolean {
  const findBackground = ({ values }: CellGrid) => {
    const maxLevel = values.reduce((min, value) => Math.min(min, value), Infinity) + BACKGROUND_TOLERANCE;
    return values.map((value) => Number(value <= maxLevel));
  };
  const [before, after] = [findBackground(previous), findBackground(current)];
  return before.filter((flag, cell) => flag !== after[cell]).length > MIN_LAYOUT_CHANGE * before.length;
}

/**
 * Returns a function that takes each frame's display levels in order, with the previous frame's mask of 0 and 1, and
 * compares the two frames.
 */
export function createCutDetector(): (grey: Plane, previousMask?: Plane) => Transition {
  let previous: CellGrid | undefined;
  const coverages = new WeakMap<Plane, CellGrid>();
  return (grey, previousMask) => {
    const [before, after] = [previous, computeCellMeans(grey)];
    previous = after;
    if (!before || !previousMask) return 'cut';
    if (isContinuous(before, after, coverages.getOrInsertComputed(previousMask, computeCellMeans))) return 'continuous';
    return hasLayoutChanged(before, after) ? 'newLayout' : 'cut';
  };
}
