// A scan often covers half of a scanner's screen. A cine plans its filter once for the scan's rectangle, and skips the rest.
import type { FrameSize } from '../data/frame.ts';
import type { Plane } from '../data/plane.ts';
import { copySamples } from '../data/samples.ts';
import type { FrameSamples } from '../data/stack.ts';
import { computeBoundingBox, visitRowRuns } from '../mask/plane.ts';
import { clamp, roundUp } from '../util/math.ts';
import { computeAxisTiling } from './tiling.ts';

/** A crop is made of whole cells of at least this side, so that a small change of the mask needs no new plan. */
const MIN_CELL_PX = 32;
/** At least this much mirrored tissue surrounds the scan. */
const MIN_MARGIN_PX = 8;

/** It may extend beyond its frame. */
interface Rectangle extends FrameSize {
  left: number;
  top: number;
  frameSize: FrameSize;
}

export interface ScanCrop extends Rectangle {
  croppedFrames: WeakMap<FrameSamples, FrameSamples>;
  /** It is 0 beyond the frame. */
  mask: Uint8Array;
}

/**
 * Returns the start and length of the grid cells that cover `first` to `last`, or of the axis if that is no longer. The
 * grid starts where the whole frame's window does, so each pixel keeps its phase in the network's pooling.
 */
function coverInterval(first: number, last: number, lengthPx: number, stridePx: number): [number, number] {
  const { windowPx, spans } = computeAxisTiling(lengthPx, 1, { stridePx, haloPx: 0 });
  const [origin, cellPx] = [spans[0]?.origin ?? 0, roundUp(MIN_CELL_PX, stridePx)];
  const locateCell = (position: number) => Math.floor(clamp(position - origin, 0, windowPx - 1) / cellPx);
  const [firstCell, lastCell] = [locateCell(first - MIN_MARGIN_PX), locateCell(last + MIN_MARGIN_PX)];
  const cropPx = cellPx * (lastCell - firstCell + 1);
  return cropPx < windowPx ? [origin + cellPx * firstCell, cropPx] : [0, lengthPx];
}

/** Calls `copyRow` with the frame's and the crop's index of the first pixel of each row that they share. */
function visitSharedRows(
  { left, top, width, height, frameSize }: Rectangle,
  copyRow: (frameIndex: number, cropIndex: number, length: number) => void,
): void {
  const [start, end] = [Math.max(left, 0), Math.min(left + width, frameSize.width)];
  for (let y = Math.max(top, 0); y < Math.min(top + height, frameSize.height); y++)
    copyRow(y * frameSize.width + start, (y - top) * width + start - left, end - start);
}

function copyRectangle<Samples extends FrameSamples | Uint8Array>(crop: Rectangle, frame: Samples): Samples {
  const cropped = new (frame.constructor as new (length: number) => Samples)(crop.width * crop.height);
  visitSharedRows(crop, (from, to, length) => cropped.set(frame.subarray(from, from + length), to));
  return cropped;
}

/** `frame` must not change afterwards. It is copied once, however many frames have it as a neighbour. */
export const extractCrop = (crop: ScanCrop, frame: FrameSamples) =>
  crop.croppedFrames.getOrInsertComputed(frame, () => copyRectangle(crop, frame));

/** Returns a copy of `frame` with `cropped` in its rectangle. */
export function pasteCrop(crop: ScanCrop, cropped: FrameSamples, frame: FrameSamples): FrameSamples {
  const pasted = copySamples(frame);
  visitSharedRows(crop, (to, from, length) => pasted.set(cropped.subarray(from, from + length), to));
  return pasted;
}

/** Returns the crop that contains every flag of `mask`, which must have one, or undefined if that is the whole frame. */
function findScanCrop(mask: Plane, stridePx: number): ScanCrop | undefined {
  const runEnds: number[] = [];
  visitRowRuns(mask, (y, start, end) => runEnds.push(y * mask.width + start, y * mask.width + end - 1));
  const [minX, minY, maxX, maxY] = computeBoundingBox(mask.width, runEnds);
  const [[left, width], [top, height]] = [
    coverInterval(minX, maxX, mask.width, stridePx),
    coverInterval(minY, maxY, mask.height, stridePx),
  ];
  if (width === mask.width && height === mask.height) return undefined;
  const rectangle = { left, top, width, height, frameSize: { width: mask.width, height: mask.height } };
  return { ...rectangle, mask: copyRectangle(rectangle, mask.data), croppedFrames: new WeakMap() };
}

/** Returns `findScanCrop` for a network of `stridePx`. Frames share their masks, so each is searched once. */
export function createCropFinder(stridePx: number) {
  const cropsByMask = new WeakMap<Uint8Array, ScanCrop | undefined>();
  return (mask: Plane) => cropsByMask.getOrInsertComputed(mask.data, () => findScanCrop(mask, stridePx));
}
