import { BufferPool } from '../../util/buffer-pool.ts';
import { createArray, roundUp } from '../../util/math.ts';

/** x, |y| and z in millimetres. Elements are symmetric in y, so its sign does not matter. */
export interface Box {
  low: [number, number, number];
  high: [number, number, number];
}

export interface Cell extends Box {
  /** Its range of the sorted scatterers. */
  start: number;
  end: number;
  maxAmplitude: number;
}

export interface SortedScatterers {
  cells: Cell[];
  /**
   * Four values per scatterer. Each cell is padded to a multiple of `scattererStep` with zero-amplitude copies of its
   * last one.
   */
  values: Float32Array<ArrayBuffer>;
  scattererStep: number;
}

export interface CellRules {
  /** Echoes of scatterers outside this box arrive after recording ends. */
  receiveRange: Box;
  /** The maximum side of a cell in x and z. */
  maxSideMm: number;
  heightMm: number;
  /** Estimates the relative cost of `scatterers` scatterers in `cells` occupied cells of side `sideMm`. */
  estimateCost(sideMm: number, scatterers: number, cells: number): number;
}

const MAX_GRID_CELLS = 2 ** 22;
const SIDE_CANDIDATE_COUNT = 16;
const FIELDS = ['x', 'y', 'z', 'amplitude'];

const NO_CELL = -1;

// The loops over scatterers keep their state in local variables, which stay in registers.

/** Returns the bounds and count of the nonzero scatterers from `start` to `end`. Throws if any value is not finite. */
function measureScatterers(values: Float32Array, start: number, end: number) {
  let minX = Infinity;
  let minY = Infinity;
  let minZ = Infinity;
  let maxX = -Infinity;
  let maxY = -Infinity;
  let maxZ = -Infinity;
  let maxAmplitude = 0;
  let count = 0;
  let sum = 0;
  for (let offset = 4 * start; offset < 4 * end; offset += 4) {
    const x = values[offset] as number;
    const y = Math.abs(values[offset + 1] as number);
    const z = values[offset + 2] as number;
    const amplitude = Math.abs(values[offset + 3] as number);
    sum += x + y + (z + amplitude);
    if (amplitude === 0) continue;
    count++;
    if (x < minX) minX = x;
    if (y < minY) minY = y;
    if (z < minZ) minZ = z;
    if (x > maxX) maxX = x;
    if (y > maxY) maxY = y;
    if (z > maxZ) maxZ = z;
    if (amplitude > maxAmplitude) maxAmplitude = amplitude;
  }
  if (!Number.isFinite(sum)) throw createNonFiniteError(values);
  const box: Box = { low: [minX, minY, minZ], high: [maxX, maxY, maxZ] };
  return { box, maxAmplitude, count };
}

function createNonFiniteError(values: Float32Array): RangeError {
  const offset = values.findIndex((value) => !Number.isFinite(value));
  return new RangeError(`scatterer ${offset >> 2}: ${FIELDS[offset % 4]} is ${values[offset]}`);
}

/** Sets the amplitude of each scatterer outside `range` to 0, and measures the others. */
function clipScatterers(values: Float32Array, { low, high }: Box) {
  const measured = measureScatterers(values, 0, values.length / 4);
  const isInRange = (x: number, y: number, z: number) =>
    x >= low[0] && x <= high[0] && Math.abs(y) <= high[1] && z >= low[2] && z <= high[2];
  if (isInRange(...measured.box.low) && isInRange(...measured.box.high)) return measured;
  for (let offset = 0; offset < values.length; offset += 4) {
    if (!isInRange(values[offset] as number, values[offset + 1] as number, values[offset + 2] as number))
      values[offset + 3] = 0;
  }
  return measureScatterers(values, 0, values.length / 4);
}

/**
 * Returns the grid of minimum estimated cost. Smaller cells need fewer frequencies, but each adds an inverse transform.
 */
function chooseGrid({ low, high }: Box, scatterers: number, { maxSideMm, heightMm, estimateCost }: CellRules) {
  const candidates = createArray(SIDE_CANDIDATE_COUNT, (step) => {
    const sideMm = maxSideMm * 0.8 ** step;
    // This rounds as `assignCells` does, which avoids division.
    const countCells = (axis: 0 | 1 | 2, stepMm: number) => Math.floor((high[axis] - low[axis]) * (1 / stepMm)) + 1;
    const [columnCount, rowCount] = [countCells(0, sideMm), countCells(2, sideMm)];
    const cells = columnCount * rowCount * countCells(1, heightMm);
    const occupied = -cells * Math.expm1(-scatterers / cells);
    return {
      sideMm,
      heightMm,
      columnCount,
      rowCount,
      cells,
      cost: step > 0 && cells > MAX_GRID_CELLS ? Infinity : estimateCost(sideMm, scatterers, occupied),
    };
  });
  return candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best));
}

/** Writes the cell of each nonzero scatterer to `cellIndices`, and returns each cell's scatterer count. */
function assignCells(
  values: Float32Array,
  { low }: Box,
  grid: ReturnType<typeof chooseGrid>,
  cellIndices: Int32Array,
): Uint32Array {
  const { columnCount, rowCount } = grid;
  const cellsPerMm = 1 / grid.sideMm;
  const layersPerMm = 1 / grid.heightMm;
  const left = low[0];
  const bottom = low[1];
  const top = low[2];
  const counts = new Uint32Array(grid.cells);
  for (let index = 0, offset = 0; index < cellIndices.length; index++, offset += 4) {
    if (values[offset + 3] === 0) {
      cellIndices[index] = NO_CELL;
      continue;
    }
    // The products are non-negative, so `| 0` rounds down.
    const column = (((values[offset] as number) - left) * cellsPerMm) | 0;
    const layer = ((Math.abs(values[offset + 1] as number) - bottom) * layersPerMm) | 0;
    const row = (((values[offset + 2] as number) - top) * cellsPerMm) | 0;
    const cell = Math.imul(Math.imul(layer, rowCount) + row, columnCount) + column;
    cellIndices[index] = cell;
    (counts[cell] as number)++;
  }
  return counts;
}

/** Views each two finite f32 values as one f64, which is finite too, so that a copy preserves its bits. */
const viewPairs = ({ buffer, byteOffset, length }: Float32Array) => new Float64Array(buffer, byteOffset, length / 2);

/** Copies each scatterer that has a cell to `sorted` at that cell's cursor, and increments the cursor. */
function copyToCells(pairs: Float64Array, cellIndices: Int32Array, cursors: Uint32Array, sorted: Float64Array): void {
  for (let index = 0; index < cellIndices.length; index++) {
    const cell = cellIndices[index] as number;
    if (cell === NO_CELL) continue;
    const offset = (cursors[cell] as number)++ << 1;
    sorted[offset] = pairs[index << 1] as number;
    sorted[offset + 1] = pairs[(index << 1) + 1] as number;
  }
}

/** Computes the bounds of the `count` sorted scatterers from `start`, and pads them up to `end`. */
function finishCell(sorted: Float32Array, start: number, count: number, end: number): Cell {
  const { box, maxAmplitude } = measureScatterers(sorted, start, start + count);
  const lastOffset = 4 * (start + count - 1);
  for (let offset = lastOffset + 4; offset < 4 * end; offset += 4) {
    for (let axis = 0; axis < 3; axis++) sorted[offset + axis] = sorted[lastOffset + axis] as number;
    sorted[offset + 3] = 0;
  }
  return { low: box.low, high: box.high, start, end, maxAmplitude };
}

/** Sorts the nonzero scatterers in range into the cells of a grid, with a stable counting sort. */
function sortIntoCells(
  values: Float32Array,
  rules: CellRules,
  scattererStep: number,
  cellIndices: Int32Array,
  pool: BufferPool,
): SortedScatterers {
  const { box, count: scattererCount } = clipScatterers(values, rules.receiveRange);
  if (scattererCount === 0) return { cells: [], values: new Float32Array(0), scattererStep };
  const counts = assignCells(values, box, chooseGrid(box, scattererCount, rules), cellIndices);
  const cursors = new Uint32Array(counts.length);
  let paddedCount = 0;
  for (let cell = 0; cell < counts.length; cell++) {
    cursors[cell] = paddedCount;
    paddedCount += roundUp(counts[cell] as number, scattererStep);
  }
  const sorted = new Float32Array(pool.acquireBuffer(16 * paddedCount), 0, 4 * paddedCount);
  copyToCells(viewPairs(values), cellIndices, cursors, viewPairs(sorted));

  const cells: Cell[] = [];
  for (let cell = 0; cell < counts.length; cell++) {
    const count = counts[cell] as number;
    const start = (cursors[cell] as number) - count;
    if (count > 0) cells.push(finishCell(sorted, start, count, start + roundUp(count, scattererStep)));
  }
  return { cells, values: sorted, scattererStep };
}

/**
 * Returns a function that sorts scatterers into cells. Each call overwrites the previous result, and sets the
 * amplitudes of `values` outside the receive range to 0.
 */
export function createCellSorter(rules: CellRules) {
  const [indexPool, sortedPool] = [new BufferPool(), new BufferPool()];
  return (values: Float32Array, scattererStep: number): SortedScatterers => {
    const cellIndices = new Int32Array(indexPool.acquireBuffer(values.length), 0, values.length / 4);
    const sorted = sortIntoCells(values, rules, scattererStep, cellIndices, sortedPool);
    indexPool.releaseBuffer(cellIndices.buffer);
    sortedPool.releaseBuffer(sorted.values.buffer);
    return sorted;
  };
}
