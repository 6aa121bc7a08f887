// The non-local filters as tight typed-array loops. Like the shaders, they process one search offset index a time and use
// running sums over patches, so their cost does not depend on the patch size.

import type { Image } from '../../src/data/image.ts';
import { findExtremes, padImage } from './filter-loops.ts';
import type { FilterSettings } from './types.ts';

export const reflectPosition = (position: number, length: number) =>
  position < 0 ? -1 - position : Math.min(position, 2 * length - 1 - position);

/** exp(-x) comes from a table, as in OpenCV. It is 0 from x = 32 on. */
const DECAY_STEPS = 512;
const DECAY_END = 32 * DECAY_STEPS;
const DECAY = new Float32Array(DECAY_END).map((_, index) => Math.exp(-(index + 0.5) / DECAY_STEPS));

/** Padded images with row length `pitch`: the input, and each pixel's weighted sum and total weight. */
interface NlmState {
  values: Uint8Array;
  pitch: number;
  sums: Float32Array;
  totals: Float32Array;
  /** For each column, the sum of squared differences over the patch's rows. */
  columns: Int32Array;
}

/** Accumulates the offset `shift` and its negation, which has the same weights. `corner` indexes the first centre. */
function addOffset(
  { values, pitch, sums, totals, columns }: NlmState,
  corner: number,
  columnCount: number,
  rowCount: number,
  shift: number,
  patchPx: number,
  gain: number,
) {
  const first = corner - (patchPx >> 1) * (pitch + 1);
  const span = columnCount + patchPx - 1;
  columns.fill(0);
  for (let y = 1 - patchPx; y < rowCount; y++) {
    const entering = first + (y + patchPx - 1) * pitch;
    const leaving = entering - patchPx * pitch;
    for (let x = 0; x < span; x++) {
      const gained = values[entering + x] - values[entering + x + shift];
      const lost = y > 0 ? values[leaving + x] - values[leaving + x + shift] : 0;
      columns[x] += gained * gained - lost * lost;
    }
    if (y < 0) continue;
    let distance = 0;
    for (let x = 0; x < patchPx - 1; x++) distance += columns[x];
    for (let x = 0, index = corner + y * pitch; x < columnCount; x++, index++) {
      distance += columns[x + patchPx - 1];
      const entry = (distance * gain) | 0;
      distance -= columns[x];
      if (entry >= DECAY_END) continue;
      const weight = DECAY[entry];
      sums[index] += weight * values[index + shift];
      totals[index] += weight;
      sums[index + shift] += weight * values[index];
      totals[index + shift] += weight;
    }
  }
}

export function filterNlm(image: Image, { searchPx, patchPx, h }: FilterSettings<'nlm'>) {
  const { width, height } = image;
  const searchRadius = searchPx >> 1;
  const pad = searchRadius + (patchPx >> 1);
  const { values, pitch } = padImage(image, pad, reflectPosition, Uint8Array);
  const [sums, totals] = [new Float32Array(values), new Float32Array(values.length).fill(1)];
  const state = { values, pitch, sums, totals, columns: new Int32Array(pitch) };
  const gain = DECAY_STEPS / (255 * patchPx * h) ** 2;
  for (let dy = 0; dy <= searchRadius; dy++) {
    for (let dx = dy === 0 ? 1 : -searchRadius; dx <= searchRadius; dx++) {
      const corner = (pad - dy) * pitch + pad - Math.max(dx, 0);
      addOffset(state, corner, width + Math.abs(dx), height + dy, dy * pitch + dx, patchPx, gain);
    }
  }
  return new Uint8ClampedArray(width * height).map((_, pixel) => {
    const index = (Math.floor(pixel / width) + pad) * pitch + pad + (pixel % width);
    return sums[index] / totals[index];
  });
}

/** Converts `table` to its summed-area table, in place. */
function computeSummedArea(table: Float64Array, pitch: number) {
  for (let row = 0; row < table.length; row += pitch) {
    let sum = 0;
    for (let index = row; index < row + pitch; index++) {
      sum += table[index];
      table[index] = row > 0 ? sum + table[index - pitch] : sum;
    }
  }
}

/** The sum of the square whose first value is one row below, and one column to the right of, `index`. */
const sumBox = (table: Float64Array, index: number, side: number, pitch: number) =>
  table[index + side * pitch + side] - table[index + side * pitch] - table[index + side] + table[index];

/** A block is the patch centred on every second pixel of every second row. Images are padded to row length `pitch`. */
interface ObnlmState {
  values: Float32Array;
  /** 1 / `values`. */
  inverses: Float32Array;
  /** Summed-area tables of `values`, of one offset's Pearson distances, and of its normalised block weights. */
  levels: Float64Array;
  table: Float64Array;
  weightTable: Float64Array;
  /** The first and past-the-end block columns that cover each pixel column, then the same for rows. */
  covering: Int32Array[];
  /** The size of the grid of blocks. */
  columnCount: number;
  rowCount: number;
  pitch: number;
  pad: number;
  width: number;
  height: number;
  patchPx: number;
  gain: number;
}

/** Writes each block's weight for the offset `shift` to `weights`. */
function computeBlockWeights(
  { values, inverses, levels, table, pitch, pad, columnCount, rowCount, patchPx, gain }: ObnlmState,
  shift: number,
  weights: Float64Array,
) {
  const first = (pad - (patchPx >> 1) - 1) * (pitch + 1);
  for (let y = 1; y < 2 * rowCount + patchPx; y++) {
    let sum = 0;
    for (let index = first + y * pitch + 1, end = index + 2 * columnCount + patchPx - 1; index < end; index++) {
      const difference = values[index] - values[index + shift];
      sum += difference * difference * inverses[index + shift];
      table[index] = sum + table[index - pitch];
    }
  }
  for (let y = 0, block = 0; y < rowCount; y++) {
    for (let x = 0, index = first + 2 * y * pitch; x < columnCount; x++, index += 2, block++) {
      const centreSum = sumBox(levels, index, patchPx, pitch);
      const neighbourSum = sumBox(levels, index + shift, patchPx, pitch);
      const entry = (sumBox(table, index, patchPx, pitch) * gain) | 0;
      weights[block] =
        centreSum > 0.95 * neighbourSum && neighbourSum > 0.95 * centreSum && entry < DECAY_END ? DECAY[entry] : 0;
    }
  }
}

/** Adds to each pixel its neighbour index `shift`, times the summed `normalisedWeights` of the blocks that cover it. */
function accumulateNeighbours(
  { values, pitch, pad, columnCount, rowCount, width, height, covering, weightTable }: ObnlmState,
  shift: number,
  normalisedWeights: Float64Array,
  sums: Float64Array,
) {
  for (let y = 0; y < rowCount; y++)
    weightTable.set(
      normalisedWeights.subarray(y * columnCount, (y + 1) * columnCount),
      (y + 1) * (columnCount + 1) + 1,
    );
  computeSummedArea(weightTable, columnCount + 1);
  const [lefts, rights, tops, bottoms] = covering;
  for (let y = 0, pixel = 0; y < height; y++) {
    const top = tops[y] * (columnCount + 1);
    const bottom = bottoms[y] * (columnCount + 1);
    for (let x = 0, index = (y + pad) * pitch + pad + shift; x < width; x++, index++, pixel++) {
      const left = lefts[x];
      const right = rights[x];
      const coveringWeight =
        weightTable[bottom + right] - weightTable[bottom + left] - weightTable[top + right] + weightTable[top + left];
      sums[pixel] += coveringWeight * values[index];
    }
  }
}

/** Normalisation needs each block's total weight, and the weights are too many to store, so it takes two passes. */
export function filterObnlm(image: Image, { searchPx, patchPx, h }: FilterSettings<'obnlm'>) {
  const { width, height } = image;
  const [searchRadius, radius, columnCount, rowCount] = [
    searchPx >> 1,
    patchPx >> 1,
    (width + 1) >> 1,
    (height + 1) >> 1,
  ];
  const pad = searchRadius + radius + 2;
  const [low, high] = findExtremes(image.data);
  const { values: grey, pitch } = padImage(image, pad, reflectPosition, Float32Array);
  const values = grey.map((level) => 100 + (255 * (level - low)) / (high - low));
  const levels = new Float64Array(values);
  computeSummedArea(levels, pitch);
  const covering = [width, height].flatMap((side) => [
    new Int32Array(side).map((_, index) => Math.max(index - radius + 1, 0) >> 1),
    new Int32Array(side).map((_, index) => (Math.min(index + radius, side - 1) >> 1) + 1),
  ]);
  const state = {
    ...{ values, levels, pitch, pad, columnCount, rowCount, width, height, patchPx, covering },
    inverses: values.map((value) => 1 / value),
    table: new Float64Array(values.length),
    weightTable: new Float64Array((columnCount + 1) * (rowCount + 1)),
    gain: DECAY_STEPS / (patchPx * h) ** 2,
  };
  const shifts = Array.from(
    { length: searchPx ** 2 },
    (_, index) => (Math.floor(index / searchPx) - searchRadius) * pitch + (index % searchPx) - searchRadius,
  ).filter(Boolean);

  const [weights, totals, maxWeights] = [0, 1, 2].map(() => new Float64Array(columnCount * rowCount));
  for (const shift of shifts) {
    computeBlockWeights(state, shift, weights);
    for (let block = 0; block < weights.length; block++) {
      totals[block] += weights[block];
      if (weights[block] > maxWeights[block]) maxWeights[block] = weights[block];
    }
  }
  const centreWeights = maxWeights.map((weight) => weight || 1);
  const scales = totals.map((total, block) => 1 / (total + centreWeights[block]));
  const sums = new Float64Array(width * height);
  for (const shift of [0, ...shifts]) {
    if (shift === 0) weights.set(centreWeights);
    else computeBlockWeights(state, shift, weights);
    for (let block = 0; block < weights.length; block++) weights[block] *= scales[block];
    accumulateNeighbours(state, shift, weights, sums);
  }
  const [lefts, rights, tops, bottoms] = covering;
  return new Uint8ClampedArray(width * height).map((_, index) => {
    const [x, y] = [index % width, Math.floor(index / width)];
    return low + ((sums[index] / ((rights[x] - lefts[x]) * (bottoms[y] - tops[y])) - 100) / 255) * (high - low);
  });
}
