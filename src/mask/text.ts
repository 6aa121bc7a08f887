// Decides which of the network's detections redaction blanks. The thresholds favour privacy: uncertain text is blanked.
import { createPlane, type Plane } from '../data/plane.ts';
import { convertCellBox } from './annotations.ts';
import { findComponents, listRunPixels } from './flood.ts';
import { type Box, computeBoundingBox, expandBox, fillBox, flagLevels, getPixel, visitRowRuns } from './plane.ts';

/** Out of 255. A line consists of cells that are at least `possible`, and needs some that are `certain`. */
const PROBABILITY = { possible: 0.12 * 255, certain: 0.95 * 255 };
/** Less than one glyph of the smallest legible text has. */
const MIN_CERTAIN_CELL_COUNT = 4;
/** Glyphs up to twice this many cells apart in a row belong to one line. */
const JOIN_RADIUS_CELLS = 4;
/** A sparser component, such as text that is joined to a frame, is blanked row by row, to spare the tissue in its box. */
const MIN_BOX_COVERAGE = 0.4;
const PADDING_PX = 2;
/** The number of searches for which a box stays blanked after its text was last found. */
const HOLD_SEARCH_COUNT = 15;

/** Returns a box of pixels for each line of text in `frame`, given each cell's probability of being text. */
export function findTextLines(frame: Omit<Plane, 'data'>, probabilities: Plane): Box[] {
  const joined = createPlane(probabilities);
  visitRowRuns(flagLevels(probabilities, PROBABILITY.possible), (y, start, end) => {
    const [left, , right] = expandBox(joined, [start, y, end - 1, y], JOIN_RADIUS_CELLS);
    fillBox(joined, [left, y, right, y], 1);
  });
  const boxes = findComponents(joined, true).flatMap((runs) => {
    const cells = listRunPixels(runs);
    const certainCells = cells.filter((cell) => getPixel(probabilities.data, cell) >= PROBABILITY.certain);
    if (certainCells.length < MIN_CERTAIN_CELL_COUNT) return [];
    const box = computeBoundingBox(joined.width, cells);
    if (cells.length >= MIN_BOX_COVERAGE * (box[2] - box[0] + 1) * (box[3] - box[1] + 1)) return [box];
    return runs.map(([start, end]) => computeBoundingBox(joined.width, [start, end - 1]));
  });
  return Array.from(boxes, (box) => convertCellBox(frame, box, 0));
}

const containsBox = (outer: Box, inner: Box) =>
  outer[0] <= inner[0] && outer[1] <= inner[1] && outer[2] >= inner[2] && outer[3] >= inner[3];

/**
 * Returns a function that takes the text lines of successive frames, and returns the padded boxes to blank. A box is
 * reused while it contains a line, so that it does not flicker, and is held for a while, in case the line was missed.
 */
export function createTextTracker(): (frame: Omit<Plane, 'data'>, lines: Box[]) => Box[] {
  let tracked: { box: Box; age: number }[] = [];
  return (frame, lines) => {
    tracked = tracked.filter((entry) => ++entry.age <= HOLD_SEARCH_COUNT);
    for (const line of lines) {
      const entry = tracked.find(({ box }) => containsBox(box, line));
      if (entry) entry.age = 0;
      else tracked.push({ box: expandBox(frame, line, PADDING_PX), age: 0 });
    }
    return tracked.map(({ box }) => box);
  };
}
