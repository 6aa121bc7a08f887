// Finds the scan area: the convex hull of a screen's speckle, minus the background components that enter the hull with
// a clean edge (defined in background.ts). Dark, saturated and annotated pixels inside the hull belong to the scan.

import { createPlane, type Plane, visitRuns } from '../data/plane.ts';
import type { Background } from './background.ts';
import { fillRuns, floodRuns } from './flood.ts';
import { CELL_PX, computePixelBox, createCellGrid, findPatches, groupPatches, type Patch } from './patches.ts';
import {
  type Box,
  computeBoundingBox,
  copyPlane,
  createFullPlane,
  dilateMask,
  expandBox,
  fillBox,
  subtractMask,
} from './plane.ts';
import { findTraces } from './traces.ts';

/** The minimum size of a patch that is a separate scan, as a fraction of the largest patch. */
const MIN_SCAN_FRACTION = 1 / 20;
/** Smaller patches within this many cells of a scan are part of it: echoes beyond an anechoic gap. */
const GAP_CELLS = 4;
const SLIVER_PX = 7;
const MIN_ENCLOSED_EDGE_COUNT = 32;

/**
 * Returns the convex hull's smallest column in each row, by the monotone chain algorithm. `columns` has the smallest
 * column of the points in each row, or Infinity for an empty row.
 */
function computeHullSide(columns: Float64Array): Float64Array {
  const vertices: number[] = [];
  const getColumn = (row: number) => columns[row] as number;
  const interpolateColumn = (from: number, to: number, row: number) =>
    getColumn(from) + ((getColumn(to) - getColumn(from)) * (row - from)) / (to - from);
  for (let row = 0; row < columns.length; row++) {
    if (getColumn(row) === Infinity) continue;
    for (let last = vertices.at(-1) as number; vertices.length > 1; last = vertices.at(-1) as number) {
      if (getColumn(last) < interpolateColumn(vertices.at(-2) as number, row, last)) break;
      vertices.pop();
    }
    vertices.push(row);
  }
  const side = columns.slice();
  for (let index = 1; index < vertices.length; index++) {
    const [from, to] = [vertices[index - 1] as number, vertices[index] as number];
    for (let row = from + 1; row < to; row++) side[row] = Math.ceil(interpolateColumn(from, to, row) - 1e-9);
  }
  return side;
}

/** Sets `area` to 1 in the convex hull of the `usable` pixels that lie in the cells flagged by `cells`. */
function fillConvexHull(area: Plane, usable: Plane, cells: Plane): void {
  const { width, height } = area;
  const [leftGaps, rightGaps] = [new Float64Array(height).fill(Infinity), new Float64Array(height).fill(Infinity)];
  for (let y = 0; y < height; y++) {
    const row = usable.data.subarray(y * width, (y + 1) * width);
    const isFlagged = (x: number) => cells.data[Math.floor(y / CELL_PX) * cells.width + Math.floor(x / CELL_PX)];
    let left = row.indexOf(1);
    while (left >= 0 && !isFlagged(left)) left = row.indexOf(1, left - (left % CELL_PX) + CELL_PX);
    if (left < 0) continue;
    let right = row.lastIndexOf(1);
    while (!isFlagged(right)) right = row.lastIndexOf(1, right - (right % CELL_PX) - 1);
    leftGaps[y] = left;
    rightGaps[y] = width - 1 - right;
  }
  const [lefts, rights] = [computeHullSide(leftGaps), computeHullSide(rightGaps)];
  for (const [y, left] of lefts.entries()) {
    if (left < Infinity) area.data.fill(1, y * width + left, (y + 1) * width - (rights[y] as number));
  }
}

function containsZero({ width, data }: Plane, [left, top, right, bottom]: Box): boolean {
  for (let y = top; y <= bottom; y++) {
    for (let pixel = y * width + left; pixel <= y * width + right; pixel++) if (!data[pixel]) return true;
  }
  return false;
}

/**
 * Removes from `area` the background components that have a clean edge, such as the one under a curved probe. A
 * component with a ragged edge is a lumen (an anechoic vessel or cavity), and is retained.
 */
function clearBackgroundComponents(area: Plane, { labels: background, edges, ragged: raggedEdges }: Background): void {
  const backgroundLabels = createPlane(area);
  visitRuns(area, (start, end) => backgroundLabels.data.set(background.data.subarray(start, end), start));
  const cleanEdges = edges.map(({ pixel }) => pixel);
  const [CLEAN, RAGGED] = [1, 2];
  const [kinds, visited] = [createPlane(area).data, createPlane(area).data];
  for (const pixel of raggedEdges) kinds[pixel] = RAGGED;
  for (const pixel of cleanEdges) kinds[pixel] = CLEAN;
  // A retained lumen may be connected to a thin strip of background along a clean edge of the hull. The background
  // within `SLIVER_PX` of such an edge is removed separately.
  const slivers = cleanEdges
    .map((edge) => expandBox(area, computeBoundingBox(area.width, [edge]), SLIVER_PX))
    .filter((box) => containsZero(area, box));
  for (const edge of cleanEdges) {
    const label = backgroundLabels.data[edge] as number;
    if (label === 0 || visited[edge]) continue;
    const component = floodRuns(backgroundLabels, visited, edge, { low: label, high: label });
    let [clean, ragged] = [0, 0];
    for (const [start, end] of component) {
      for (let pixel = start; pixel < end; pixel++) {
        if (kinds[pixel] === CLEAN) clean++;
        if (kinds[pixel] === RAGGED) ragged++;
      }
    }
    // An enclosed component with few clean edge pixels is the bottom of a lumen beside a straight wall.
    const touchesOutside = component.some(([start, end]) =>
      [start - 1, end, start - area.width, start + area.width].some((index) => !area.data[index]),
    );
    if (3 * clean > ragged && (touchesOutside || clean >= MIN_ENCLOSED_EDGE_COUNT)) fillRuns(area.data, component, 0);
  }
  for (const [left, top, right, bottom] of slivers) {
    for (let y = top; y <= bottom; y++) {
      for (let pixel = y * area.width + left; pixel <= y * area.width + right; pixel++) {
        if (background.data[pixel]) area.data[pixel] = 0;
      }
    }
  }
}

function rasterisePatches(grey: Plane, patches: Patch[]): Plane {
  const grid = createCellGrid(grey);
  for (const { cells } of patches) for (const cell of cells) grid.data[cell] = 1;
  return grid;
}

export interface ScanAreaInputs {
  background: Background;
  /** All annotations, grey or coloured, dilated by their margin. Undefined if there are none. */
  overlay?: Plane;
  /** The text and grey marks of `overlay`. The rest may be colour flow, which connects the speckle on either side. */
  annotations?: Plane;
  /** The pixels that the header's regions exclude from the scan. */
  excluded: Plane;
  mayHaveTraces: boolean;
}

const getCentreIndex = ({ width }: Plane, [left, top, right, bottom]: Box) =>
  ((top + bottom) >> 1) * width + ((left + right) >> 1);

/** Finds the scan area of a frame without annotations: everything that is not background, however faint. */
function findUnannotatedArea(grey: Plane, usable: Plane, { background, excluded }: ScanAreaInputs): Plane {
  const [area, allCells] = [createPlane(grey), createFullPlane(createCellGrid(grey))];
  if (findPatches(grey, usable, area).length > 0) fillConvexHull(area, usable, allCells);
  clearBackgroundComponents(area, background);
  return subtractMask(area, excluded);
}

export function findScanArea(grey: Plane, inputs: ScanAreaInputs): Plane {
  const { background, overlay, annotations, mayHaveTraces } = inputs;
  const excluded = copyPlane(inputs.excluded);
  const usable = createFullPlane(grey);
  for (const unusable of [excluded, background.flags, annotations]) if (unusable) subtractMask(usable, unusable);
  if (!overlay) return findUnannotatedArea(grey, usable, inputs);

  const patches = findPatches(grey, usable, overlay);
  subtractMask(usable, overlay);
  const thick = patches.filter((patch) => patch.thick);
  const large = thick.filter(({ cells }) => cells.length >= MIN_SCAN_FRACTION * (thick[0] as Patch).cells.length);
  const traces = mayHaveTraces ? findTraces(grey, usable, overlay, large) : [];
  for (const trace of traces) {
    fillBox(excluded, expandBox(grey, trace.box, CELL_PX), 1);
    fillBox(usable, expandBox(grey, trace.box, CELL_PX), 0);
  }
  const scans = large.filter((patch) => !traces.includes(patch));
  const hull = createPlane(grey);
  // Each scan of a side-by-side display has a separate hull.
  for (const group of groupPatches(scans, 0)) {
    const near = dilateMask(rasterisePatches(grey, group), GAP_CELLS).data;
    const echoes = patches.filter(
      (patch) => !large.includes(patch) && !patch.besideOverlay && patch.cells.some((cell) => near[cell]),
    );
    fillConvexHull(hull, usable, dilateMask(rasterisePatches(grey, [...group, ...echoes]), 1));
  }
  clearBackgroundComponents(hull, background);
  subtractMask(hull, excluded);

  // Retain only what is connected to a scan. Text inside a removed component would otherwise remain as islands.
  const area = createPlane(grey);
  for (const cell of scans.flatMap(({ cells }) => cells)) {
    const pixel = getCentreIndex(grey, computePixelBox(grey, [cell]));
    if (usable.data[pixel]) floodRuns(hull, area.data, pixel, { low: 1, high: 1 });
  }
  return area;
}
