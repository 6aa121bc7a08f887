// Detects report pages and title screens. With no speckle to set its thresholds, the mask would classify their text as
// speckle.
import type { FrameSize } from '../data/frame.ts';

const CELL_PX = 16;
/** The minimum level range of a text cell. Some pair of adjacent pixels must differ by half of the cell's range. */
const MIN_TEXT_CONTRAST = 64;
/** Compression leaves the background within this fraction of the text's contrast. */
const BACKGROUND_TOLERANCE = 1 / 12;
const MIN_TEXT_CELL_COUNT = 8;
/** The maximum ratio of textured cells to text cells. A few cells contain only the faint edge of a glyph. */
const MAX_TEXTURED_RATIO = 0.15;

/** The maximum fraction of all cells that are textured. Exceeding it ends the search early in a scan. */
const MAX_TEXTURED_FRACTION = 0.03;

const levels = new Uint8Array(CELL_PX ** 2);

/** A text cell has steep edges, and half its pixels at its two extremes. Speckle has few there. */
function classifyCell(samples: Uint8Array, start: number, width: number): 'flat' | 'text' | 'textured' {
  for (let row = 0; row < CELL_PX; row++) {
    levels.set(samples.subarray(start + row * width, start + row * width + CELL_PX), row * CELL_PX);
  }
  let [min, max, maxStep, changeCountX, changeCountY] = [255, 0, 0, 0, 0];
  for (let index = 0; index < levels.length; index++) {
    const level = levels[index] as number;
    const stepX = index % CELL_PX > 0 ? Math.abs(level - (levels[index - 1] as number)) : 0;
    const stepY = index >= CELL_PX ? Math.abs(level - (levels[index - CELL_PX] as number)) : 0;
    min = Math.min(min, level);
    max = Math.max(max, level);
    maxStep = Math.max(maxStep, stepX, stepY);
    if (stepX > 0) changeCountX++;
    if (stepY > 0) changeCountY++;
  }
  const contrast = max - min;
  if (contrast >= MIN_TEXT_CONTRAST && maxStep >= contrast / 2) {
    const tolerance = BACKGROUND_TOLERANCE * contrast;
    const extremes = levels.filter((level) => level <= min + tolerance || level >= max - tolerance);
    if (extremes.length >= levels.length / 2) return 'text';
  }
  return Math.min(changeCountX, changeCountY) < CELL_PX / 2 ? 'flat' : 'textured';
}

/** Whether an 8-bit frame holds only text and line graphics on a flat background. */
export function isTextPage(samples: ArrayLike<number>, { width, height }: FrameSize): boolean {
  if (!(samples instanceof Uint8Array)) return false;
  const [columnCount, rowCount] = [Math.floor(width / CELL_PX), Math.floor(height / CELL_PX)];
  const counts = { flat: 0, text: 0, textured: 0 };
  for (let row = 0; row < rowCount; row++) {
    for (let column = 0; column < columnCount; column++) {
      counts[classifyCell(samples, CELL_PX * (row * width + column), width)]++;
    }
    if (counts.textured > MAX_TEXTURED_FRACTION * rowCount * columnCount) return false;
  }
  return (
    counts.text >= MIN_TEXT_CELL_COUNT &&
    counts.flat >= counts.text / 4 &&
    counts.textured <= MAX_TEXTURED_RATIO * counts.text
  );
}
