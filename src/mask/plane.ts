import { createPlane, type Plane, visitRuns } from '../data/plane.ts';

/** A rectangle with inclusive bounds. */
export type Box = [left: number, top: number, right: number, bottom: number];

export function createFullPlane(size: Omit<Plane, 'data'>): Plane {
  const plane = createPlane(size);
  plane.data.fill(1);
  return plane;
}

/** Reads the pixel at `index`. For speed, loops over a full frame index the array directly. */
export const getPixel = (data: Uint8Array, index: number) => data[index] as number;

export const hasAnyFlag = ({ data }: Plane) => data.includes(1);

export function computeBoundingBox(width: number, pixels: Iterable<number>): Box {
  let [left, top, right, bottom] = [Infinity, Infinity, -1, -1];
  for (const pixel of pixels) {
    const x = pixel % width;
    const y = (pixel - x) / width;
    if (x < left) left = x;
    if (x > right) right = x;
    if (y < top) top = y;
    if (y > bottom) bottom = y;
  }
  return [left, top, right, bottom];
}

export const expandBox = ({ width, height }: Omit<Plane, 'data'>, [left, top, right, bottom]: Box, px: number): Box => [
  Math.max(left - px, 0),
  Math.max(top - px, 0),
  Math.min(right + px, width - 1),
  Math.min(bottom + px, height - 1),
];

export function fillBox({ width, data }: Plane, [left, top, right, bottom]: Box, value: number): void {
  for (let y = top; y <= bottom; y++) data.fill(value, y * width + left, y * width + right + 1);
}

export function listBoxPixels({ width }: Plane, [left, top, right, bottom]: Box): number[] {
  const pixels: number[] = [];
  for (let y = top; y <= bottom; y++) for (let x = left; x <= right; x++) pixels.push(y * width + x);
  return pixels;
}

/** Calls `visit` for each run of 1s within a row, with the columns `[start, end)`. */
export function visitRowRuns(flags: Plane, visit: (y: number, start: number, end: number) => void): void {
  const { width } = flags;
  visitRuns(flags, (start, end) => {
    for (let y = Math.floor(start / width); y * width < end; y++) {
      visit(y, Math.max(start - y * width, 0), Math.min(end - y * width, width));
    }
  });
}

/** Sets `target` to `value` within `radiusPx` of each 1 in `flags`. */
export function fillNeighbourhoods(target: Plane, flags: Plane, radiusPx: number, value: number): Plane {
  visitRowRuns(flags, (y, start, end) => fillBox(target, expandBox(flags, [start, y, end - 1, y], radiusPx), value));
  return target;
}

export const dilateMask = (flags: Plane, radiusPx: number) =>
  fillNeighbourhoods(createPlane(flags), flags, radiusPx, 1);

/** Sets `target` to 0 wherever `flags` is 1, and returns it. */
export function subtractMask(target: Plane, flags: Plane): Plane {
  visitRuns(flags, (start, end) => target.data.fill(0, start, end));
  return target;
}

export const copyPlane = (plane: Plane): Plane => ({ ...plane, data: plane.data.slice() });

/** Returns the lowest bin at or below which `fraction` of the histogram `counts` lies. */
export function computeHistogramQuantile(counts: Uint32Array, fraction: number): number {
  let remaining = fraction * counts.reduce((sum, count) => sum + count, 0);
  return Math.max(
    counts.findIndex((count) => {
      remaining -= count;
      return remaining <= 0 && count > 0;
    }),
    0,
  );
}

/** Flags the pixels whose level is at least `minLevel`. */
export function flagLevels(levels: Plane, minLevel: number): Plane {
  const flags = createPlane(levels);
  const { data } = levels;
  for (let pixel = 0; pixel < data.length; pixel++) if ((data[pixel] as number) >= minLevel) flags.data[pixel] = 1;
  return flags;
}

/** Returns the mean of each complete square of `factor` pixels a side. */
export function reducePlane({ width, height, data }: Plane, factor: number): Plane {
  const reduced = createPlane({ width: Math.floor(width / factor), height: Math.floor(height / factor) });
  const sums = new Uint32Array(reduced.width);
  for (let y = 0; y < factor * reduced.height; y++) {
    for (let x = 0, pixel = y * width; x < reduced.width; x++)
      for (const end = pixel + factor; pixel < end; pixel++) (sums[x] as number) += data[pixel] as number;
    if ((y + 1) % factor !== 0) continue;
    reduced.data.set(
      sums.map((sum) => sum / factor ** 2 + 0.5),
      Math.floor(y / factor) * reduced.width,
    );
    sums.fill(0);
  }
  return reduced;
}

/** Sets `target` to its maximum with `reduced`, enlarged by `factor`. */
export function mergeEnlargedPlane({ width, height, data }: Plane, reduced: Plane, factor: number): void {
  for (let y = 0; y < height; y++) {
    const rowStart = Math.min(Math.floor(y / factor), reduced.height - 1) * reduced.width;
    for (let x = 0, pixel = y * width; x < width; x++, pixel++) {
      const level = reduced.data[rowStart + Math.min(Math.floor(x / factor), reduced.width - 1)] as number;
      if (level > (data[pixel] as number)) data[pixel] = level;
    }
  }
}
