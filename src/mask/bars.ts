// Detects grey-scale bars by their ramp. The network misses a bar's dark end, which has no contrast with the scan.

import type { Plane } from '../data/plane.ts';

const BAR = { halfWidthPx: 2, lengthPx: 32, rise: 64 };

/** A column or a row of the frame. */
interface ScanLine {
  data: Uint8Array;
  origin: number;
  length: number;
  /** The index offsets to the next pixel on the line, and to the adjacent line. */
  axialStep: number;
  lateralStep: number;
}

const getLineLevel = ({ data, origin, axialStep }: ScanLine, position: number) =>
  data[origin + position * axialStep] as number;

function isLaterallyConstant({ data, origin, axialStep, lateralStep }: ScanLine, position: number): boolean {
  const pixel = origin + position * axialStep;
  const level = data[pixel] as number;
  const lateralOffset = BAR.halfWidthPx * lateralStep;
  return (
    Math.abs((data[pixel - lateralOffset] as number) - level) <= 1 &&
    Math.abs((data[pixel + lateralOffset] as number) - level) <= 1
  );
}

/**
 * Returns the last position of the ramp through `position`, in the direction `step`. `slope` is 1 if the level
 * increases along `scanLine`, and -1 if it decreases.
 */
function findRampEnd(scanLine: ScanLine, position: number, step: number, slope: number): number {
  let end = position;
  for (let findNext = end + step; findNext >= 0 && findNext < scanLine.length; findNext += step) {
    const change = slope * step * (getLineLevel(scanLine, findNext) - getLineLevel(scanLine, end));
    if (change < -1 || change > 16 || !isLaterallyConstant(scanLine, findNext)) break;
    end = findNext;
  }
  return end;
}

/** Whether the level rises in each third of `[first, last]`, as in a bar but not at the bottom of a cyst. */
function isBar(scanLine: ScanLine, first: number, last: number, slope: number): boolean {
  const getSignedLevel = (thirds: number) =>
    slope * getLineLevel(scanLine, first + Math.round((thirds * (last - first)) / 3));
  const isRising = (third: number) => getSignedLevel(third) - getSignedLevel(third - 1) >= BAR.rise / 6;
  return [1, 2, 3].every(isRising) && getSignedLevel(3) - getSignedLevel(0) >= BAR.rise;
}

function markScanLineBars(scanLine: ScanLine, annotations: Uint8Array): void {
  const { origin, length, axialStep, lateralStep } = scanLine;
  // The end of the last ramp of each slope. Positions before it are skipped, as they would find the same ramp.
  const ends = { falling: -1, rising: -1 };
  for (let position = 0; position < length; position += BAR.lengthPx / 2) {
    const change = getLineLevel(scanLine, Math.min(position + 8, length - 1)) - getLineLevel(scanLine, position);
    if (change === 0 || !isLaterallyConstant(scanLine, position) || annotations[origin + position * axialStep])
      continue;
    const slope = change > 0 ? 1 : -1;
    const kind = change > 0 ? 'rising' : 'falling';
    if (position <= ends[kind]) continue;
    const first = findRampEnd(scanLine, position, -1, slope);
    const last = findRampEnd(scanLine, position, 1, slope);
    ends[kind] = last;
    if (last - first < BAR.lengthPx || !isBar(scanLine, first, last, slope)) continue;
    for (let barPosition = first; barPosition <= last; barPosition++) {
      for (let side = -BAR.halfWidthPx; side <= BAR.halfWidthPx; side++)
        annotations[origin + barPosition * axialStep + side * lateralStep] = 1;
    }
  }
}

/** Adds to `annotations` the grey-scale bars: long ramps whose level is constant over their width. */
export function markBars({ width, height, data }: Plane, annotations: Plane): void {
  for (const [axialStep, lateralStep, lineCount, length] of [
    [width, 1, width, height],
    [1, width, height, width],
  ] as const) {
    for (let scanLine = BAR.halfWidthPx; scanLine < lineCount - BAR.halfWidthPx; scanLine += BAR.halfWidthPx) {
      markScanLineBars({ data, origin: scanLine * lateralStep, length, axialStep, lateralStep }, annotations.data);
    }
  }
}
