// The annotation network classifies cells of 2 x 2 pixels. This module defines its input and its classes.
import type { Plane } from '../data/plane.ts';

export const CELL_PX = 2;
export const INPUT_CHANNEL_COUNT = CELL_PX ** 2;

/** The network's output channels. A cell is `text` or `mark` if one is in it, or within a pixel of it. */
export const CELL_CLASSES = { other: 0, text: 1, mark: 2 } as const;

/** A rectangle of cells. Its origin is in pixels. */
export interface CellWindow {
  leftPx: number;
  topPx: number;
  columnCount: number;
  rowCount: number;
}

/** Returns the brightest of red, green and blue in each pixel, in which text of any colour is light. */
export function computePeakLevels(samples: ArrayLike<number>, channels: number, samplesPerLevel = 1): Uint8Array {
  const levels = new Uint8ClampedArray(samples.length / channels);
  for (let pixel = 0, first = 0; pixel < levels.length; pixel++, first += channels) {
    const peak = Math.max(samples[first] as number, samples[first + 1] as number, samples[first + 2] as number);
    levels[pixel] = peak / samplesPerLevel;
  }
  return new Uint8Array(levels.buffer);
}

const reflectIndex = (index: number, length: number) => (index < length ? index : Math.max(2 * length - 1 - index, 0));

/**
 * Writes `window` to `destination` as one channel for each pixel of a cell. Beyond its right and bottom edges, the
 * plane is reflected.
 */
export function writeCellChannels<Channels extends Uint8Array | Float32Array>(
  { width, height, data }: Plane,
  { leftPx, topPx, columnCount, rowCount }: CellWindow,
  destination: Channels,
): Channels {
  for (let row = 0; row < INPUT_CHANNEL_COUNT * rowCount; row++) {
    const channel = Math.floor(row / rowCount);
    const rowStart = width * reflectIndex(topPx + CELL_PX * (row % rowCount) + Math.floor(channel / CELL_PX), height);
    let x = leftPx + (channel % CELL_PX);
    for (let index = row * columnCount, end = index + columnCount; index < end; index++, x += CELL_PX)
      destination[index] = data[rowStart + reflectIndex(x, width)] as number;
  }
  return destination;
}
