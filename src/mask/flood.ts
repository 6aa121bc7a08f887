import type { Plane } from '../data/plane.ts';

/** Horizontal runs of pixels, as index ranges `[start, end)`. */
export type Runs = [start: number, end: number][];

export function listRunPixels(runs: Runs): number[] {
  const pixels: number[] = [];
  for (const [start, end] of runs) for (let pixel = start; pixel < end; pixel++) pixels.push(pixel);
  return pixels;
}

export function fillRuns(data: Uint8Array, runs: Runs, value: number): void {
  for (const [start, end] of runs) data.fill(value, start, end);
}

/** The state of a flood fill. A pixel is fillable if it is not `visited` and its level is in `[low, high]`. */
interface FloodState {
  width: number;
  data: Uint8Array;
  visited: Uint8Array;
  low: number;
  high: number;
  runs: Runs;
}

/**
 * Advances from `from` by `step` while the pixels' fillability equals `isFillable`. Returns the index reached, or
 * `end`.
 */
function skipPixels(
  isFillable: boolean,
  { data, visited, low, high }: FloodState,
  from: number,
  end: number,
  step: number,
): number {
  let pixel = from;
  while (
    pixel !== end &&
    isFillable === (visited[pixel] === 0 && (data[pixel] as number) >= low && (data[pixel] as number) <= high)
  )
    pixel += step;
  return pixel;
}

/** Adds each maximal fillable run that overlaps `[from, to)` in the row that starts at the index `rowStart`. */
function addRuns(flood: FloodState, from: number, to: number, rowStart: number): void {
  const rowEnd = rowStart + flood.width;
  if (rowStart < 0 || rowEnd > flood.data.length) return;
  const last = Math.min(to, rowEnd);
  for (let pixel = Math.max(from, rowStart); pixel < last;) {
    pixel = skipPixels(false, flood, pixel, last, 1);
    if (pixel === last) return;
    const start = skipPixels(true, flood, pixel, rowStart - 1, -1) + 1;
    pixel = skipPixels(true, flood, pixel, rowEnd, 1);
    flood.visited.fill(1, start, pixel);
    flood.runs.push([start, pixel]);
  }
}

/**
 * Returns the pixels with levels in `[low, high]` that are connected to `seed`, by scanline flood fill. It skips pixels
 * that are flagged in `visited`, and flags those that it returns. `diagonals` selects 8-connectivity.
 */
export function floodRuns(
  { width, data }: Plane,
  visited: Uint8Array,
  seed: number,
  { low, high, diagonals = false }: { low: number; high: number; diagonals?: boolean },
): Runs {
  const runs: Runs = [];
  const flood = { width, data, visited, low, high, runs };
  addRuns(flood, seed, seed + 1, seed - (seed % width));
  const diagonalOffset = Number(diagonals);
  for (const { 0: start, 1: end } of runs) {
    const rowStart = start - (start % width);
    addRuns(flood, start - width - diagonalOffset, end - width + diagonalOffset, rowStart - width);
    addRuns(flood, start + width - diagonalOffset, end + width + diagonalOffset, rowStart + width);
  }
  return runs;
}

/** Yields each connected component of the 1s in `flags`. `diagonals` selects 8-connectivity. */
export function* findComponents(flags: Plane, diagonals = false): Generator<Runs> {
  const remaining = flags.data.slice();
  const visited = new Uint8Array(remaining.length);
  for (let pixel = remaining.indexOf(1); pixel >= 0; pixel = remaining.indexOf(1, pixel)) {
    const component = floodRuns(flags, visited, pixel, { low: 1, high: 1, diagonals });
    fillRuns(remaining, component, 0);
    yield component;
  }
}

/**
 * Grows a region breadth-first from `seeds`, for up to `maxSteps` steps, into the 8-connected neighbours that `canJoin`
 * accepts. Flags the seeds and the added pixels in the plane, and returns their indices.
 */
export function growRegion(
  { width, data: visited }: Plane,
  seeds: number[],
  canJoin: (pixel: number, neighbour: number) => boolean,
  maxSteps: number,
): number[] {
  const found = [...seeds];
  for (const seed of seeds) visited[seed] = 1;
  for (let next = 0, step = 0; step < maxSteps; step++) {
    for (const end = found.length; next < end; next++) {
      const from = found[next] as number;
      const x = from % width;
      for (let rowCentre = from - width; rowCentre <= from + width; rowCentre += width) {
        for (
          let pixel = x > 0 ? rowCentre - 1 : rowCentre;
          pixel <= (x < width - 1 ? rowCentre + 1 : rowCentre);
          pixel++
        ) {
          if (visited[pixel] !== 0 || !canJoin(pixel, from)) continue;
          visited[pixel] = 1;
          found.push(pixel);
        }
      }
    }
  }
  return found;
}
