// Locates speckle on a screen: texture along both axes, over an area too thick to be a line of text. A cell is a square
// of `CELL_PX` pixels a side, and a patch is a connected component of textured cells.

import { createPlane, type Plane } from '../data/plane.ts';
import { ceilDiv } from '../util/math.ts';
import { findComponents, listRunPixels } from './flood.ts';
import { type Box, computeBoundingBox, dilateMask, getPixel, visitRowRuns } from './plane.ts';

export const CELL_PX = 8;
/** The minimum level change that is texture under the overlay. Colour flow exceeds it; noise on a banner does not. */
const MIN_FLOW_CHANGE = 6;

/** A connected component of textured cells. */
export interface Patch {
  cells: number[];
  /** The bounding box, in pixels. */
  box: Box;
  /** Whether the patch contains a block of 3 x 3 cells. */
  thick: boolean;
  /** Whether over half of its cells adjoin an annotation, as compression noise does. */
  besideOverlay: boolean;
}

export const createCellGrid = ({ width, height }: Plane) =>
  createPlane({ width: ceilDiv(width, CELL_PX), height: ceilDiv(height, CELL_PX) });

export function computePixelBox({ width, height }: Plane, cells: Iterable<number>): Box {
  const [left, top, right, bottom] = computeBoundingBox(ceilDiv(width, CELL_PX), cells);
  const getLastPixel = (cell: number, length: number) => Math.min((cell + 1) * CELL_PX, length) - 1;
  return [left * CELL_PX, top * CELL_PX, getLastPixel(right, width), getLastPixel(bottom, height)];
}

const hasLevelChange = (data: Uint8Array, pixel: number, step: number, minChange: number) =>
  Math.abs((data[pixel - step] as number) - (data[pixel] as number)) >= minChange ||
  Math.abs((data[pixel + step] as number) - (data[pixel] as number)) >= minChange;

/** Returns the patches among the pixels that `usable` flags, largest first. */
export function findPatches(grey: Plane, usable: Plane, overlay: Plane): Patch[] {
  const [counts, textured, overlayCells] = [createCellGrid(grey), createCellGrid(grey), createCellGrid(grey)];
  const { width, height, data } = grey;
  const getCellIndex = (x: number, y: number) => Math.floor(y / CELL_PX) * counts.width + Math.floor(x / CELL_PX);
  visitRowRuns(usable, (y, start, end) => {
    if (y < 2 || y >= height - 2) return;
    for (let x = Math.max(start, 2), last = Math.min(end, width - 2); x < last; x++) {
      const pixel = y * width + x;
      const minChange = overlay.data[pixel] ? MIN_FLOW_CHANGE : 1;
      if (hasLevelChange(data, pixel, 2, minChange) && hasLevelChange(data, pixel, 2 * width, minChange))
        (counts.data[getCellIndex(x, y)] as number)++;
    }
  });
  visitRowRuns(overlay, (y, start, end) => {
    const [first, last] = [Math.max(start, 2), Math.min(end, width - 2) - 1];
    if (y >= 2 && y < height - 2 && first <= last)
      overlayCells.data.fill(1, getCellIndex(first, y), getCellIndex(last, y) + 1);
  });
  textured.data = counts.data.map((count) => Number(count >= CELL_PX ** 2 / 3));
  const nearOverlay = dilateMask(overlayCells, 1);
  const block = [-1, 0, 1].flatMap((dy) => [-1, 0, 1].map((dx) => dy * counts.width + dx));
  return Array.from(findComponents(textured, true), listRunPixels)
    .map((cells) => ({
      cells,
      box: computePixelBox(grey, cells),
      thick: cells.some((cell) => block.every((step) => textured.data[cell + step])),
      besideOverlay: cells.reduce((sum, cell) => sum + getPixel(nearOverlay.data, cell), 0) > cells.length / 2,
    }))
    .sort((a, b) => b.cells.length - a.cells.length);
}

export const computeUnionBox = (patches: Patch[]): Box => [
  Math.min(...patches.map(({ box }) => box[0])),
  Math.min(...patches.map(({ box }) => box[1])),
  Math.max(...patches.map(({ box }) => box[2])),
  Math.max(...patches.map(({ box }) => box[3])),
];

/** Groups patches whose columns (`axis` 0) or rows (`axis` 1) overlap, in order along that axis. */
export function groupPatches(patches: Patch[], axis: 0 | 1): Patch[][] {
  const groups: Patch[][] = [];
  let end = -1;
  for (const patch of patches.toSorted((a, b) => a.box[axis] - b.box[axis])) {
    if (patch.box[axis] > end) groups.push([]);
    groups.at(-1)?.push(patch);
    end = Math.max(end, patch.box[axis + 2] as number);
  }
  return groups;
}
