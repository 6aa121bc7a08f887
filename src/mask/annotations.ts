// Decides which of the network's detections are annotations. The thresholds favour tissue: a bright echo is filtered.
import { createPlane, type Plane } from '../data/plane.ts';
import { markBars } from './bars.ts';
import { CELL_PX } from './cells.ts';
import type { CellProbabilities } from './detector.ts';
import { findComponents, listRunPixels } from './flood.ts';
import { type Box, expandBox, fillBox, flagLevels, getPixel, listBoxPixels, visitRowRuns } from './plane.ts';

/** A connected component of cells: a glyph or word, a dot, a caliper or a line. */
export interface Annotation {
  cells: number[];
  /** The log-odds of its cells in excess of `PROBABILITY.certain`, summed. */
  evidence: number;
  /** Whether text is more probable than a mark, on average over its cells. */
  isText: boolean;
}

/** Out of 255. A component consists of cells that are at least `possible`, and a tenth of them are `probable`. */
const PROBABILITY = { possible: 0.25 * 255, probable: 0.7 * 255, certain: 0.95 * 255 };
/** The summed evidence that echoes alone do not reach. */
export const MIN_CERTAIN_EVIDENCE = 30;
/**
 * A frame with a side under `maxSidePx` was reduced, so its strokes end within `strokeRadiusPx` on both sides. Its
 * specks are as sharp as dots, so each component needs `minEvidence`.
 */
const THUMBNAIL = { maxSidePx: 200, strokeRadiusPx: 2, minEvidence: MIN_CERTAIN_EVIDENCE / 3 };
/** The difference between adjacent pixels that compression or a ramp causes within a symbol or a grey bar. */
const MAX_SMOOTH_STEP = 6;
const MIN_BORDER_CELL_COUNT = 24;

const computeLogOdds = (probability: number) => Math.log((probability + 0.5) / (255.5 - probability));

export const sumEvidence = (annotations: Annotation[]) => annotations.reduce((sum, { evidence }) => sum + evidence, 0);

/** Converts a box of cells to the pixels of `frame` that it covers, plus `marginPx`. */
export const convertCellBox = (frame: Omit<Plane, 'data'>, [left, top, right, bottom]: Box, marginPx: number) =>
  expandBox(frame, [CELL_PX * left, CELL_PX * top, CELL_PX * (right + 1) - 1, CELL_PX * (bottom + 1) - 1], marginPx);

export function getCellBox(frame: Omit<Plane, 'data'>, cell: number, marginPx = 0): Box {
  const columnCount = Math.ceil(frame.width / CELL_PX);
  const [x, y] = [cell % columnCount, Math.floor(cell / columnCount)];
  return convertCellBox(frame, [x, y, x, y], marginPx);
}

/** Returns the pixels of `cells` that reach the level which `getMinLevel` derives from the highest among them. */
export function listBrightPixels(levels: Plane, cells: number[], getMinLevel: (peakLevel: number) => number): number[] {
  const pixels = cells.flatMap((cell) => listBoxPixels(levels, getCellBox(levels, cell)));
  const minLevel = getMinLevel(pixels.reduce((peak, pixel) => Math.max(peak, getPixel(levels.data, pixel)), 0));
  return pixels.filter((pixel) => getPixel(levels.data, pixel) >= minLevel);
}

/**
 * Whether over a third of the bright pixels of `cells` are in neither a stroke nor a smooth fill. The network does not know the
 * frame's size, so in a thumbnail it may take a heart wall for a bar or for a huge glyph.
 */
function isThickEcho(levels: Plane, cells: number[]): boolean {
  const { width, data } = levels;
  const { strokeRadiusPx: radiusPx } = THUMBNAIL;
  const pixels = listBrightPixels(levels, cells, (peakLevel) => 0.6 * peakLevel);
  const echoPixels = pixels.filter((pixel) => {
    const level = getPixel(data, pixel);
    const measureDrop = (offset: number) => level - (data[pixel + offset] ?? 0);
    const isStroke = (step: number) =>
      Math.min(measureDrop(radiusPx * step), measureDrop(-radiusPx * step)) >= 0.5 * level;
    const isSmooth = (step: number) =>
      Math.min(Math.abs(measureDrop(step)), Math.abs(measureDrop(-step))) <= MAX_SMOOTH_STEP;
    return !isStroke(1) && !isStroke(width) && !(isSmooth(1) && isSmooth(width));
  });
  return echoPixels.length > pixels.length / 3;
}

/** Whether `cells` of `grid` run along its edge, as the white border of a cropped figure or a registered B-scan does. */
function isBorder({ width, height }: Plane, cells: number[]): boolean {
  const isOnEdge = (cell: number) => (cell + 1) % width < 2 || cell < width || cell >= width * (height - 1);
  return cells.filter(isOnEdge).length >= MIN_BORDER_CELL_COUNT;
}

function findBars(levels: Plane, grid: Plane): Annotation[] {
  const [pixels, cells] = [createPlane(levels), createPlane(grid)];
  markBars(levels, pixels);
  visitRowRuns(pixels, (y, start, end) => {
    const [left, row, right] = [start, y, end - 1].map((position) => Math.floor(position / CELL_PX)) as Box;
    fillBox(cells, [left, row, right, row], 1);
  });
  return Array.from(findComponents(cells), (runs) => ({ cells: listRunPixels(runs), evidence: 0, isText: false }));
}

/** Returns the probable annotations of the frame `levels`, given the network's output for it. */
export function findAnnotations(levels: Plane, { annotation: probabilities, text }: CellProbabilities): Annotation[] {
  const minLogOdds = computeLogOdds(PROBABILITY.certain);
  const addEvidence = (sum: number, cell: number) =>
    sum + Math.max(computeLogOdds(getPixel(probabilities.data, cell)) - minLogOdds, 0);
  const addTextExcess = (sum: number, cell: number) =>
    sum + 2 * getPixel(text.data, cell) - getPixel(probabilities.data, cell);
  const isProbable = (cell: number) => getPixel(probabilities.data, cell) >= PROBABILITY.probable;
  const isThumbnail = Math.min(levels.width, levels.height) < THUMBNAIL.maxSidePx;
  const annotations = Array.from(findComponents(flagLevels(probabilities, PROBABILITY.possible), true), listRunPixels)
    .map((cells) => ({ cells, evidence: cells.reduce(addEvidence, 0), isText: cells.reduce(addTextExcess, 0) > 0 }))
    .filter(({ cells, isText }) => isText || !isBorder(probabilities, cells))
    .filter(({ cells }) => cells.filter(isProbable).length >= cells.length / 10)
    .filter(
      ({ cells, evidence }) => !isThumbnail || (evidence >= THUMBNAIL.minEvidence && !isThickEcho(levels, cells)),
    );
  // A smooth scan has ramps too, so only a screen is searched for bars.
  return sumEvidence(annotations) >= MIN_CERTAIN_EVIDENCE
    ? [...annotations, ...findBars(levels, probabilities)]
    : annotations;
}

/** Flags the pixels of `frame` that are within `marginPx` of the cells of `annotations`. */
export function rasteriseAnnotations(frame: Omit<Plane, 'data'>, annotations: Annotation[], marginPx: number): Plane {
  const flags = createPlane(frame);
  for (const { cells } of annotations) for (const cell of cells) fillBox(flags, getCellBox(frame, cell, marginPx), 1);
  return flags;
}
