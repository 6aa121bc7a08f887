import {
  type Acquisition,
  computeAngle,
  computeDirection,
  computeDistance,
  computeLateralOffset,
  movePoint,
  type Point,
  subtractPoints,
  type Wave,
} from '../data/acquisition.ts';
import { describeFace } from '../data/probe-face.ts';
import type { BeamLayout } from '../data/scan-geometry.ts';
import { createArray } from '../util/math.ts';

/** Square pixels; `origin` is the centre of the top left one. */
export interface View {
  origin: Point;
  pixelMm: number;
  width: number;
  height: number;
}

export const computeViewCentre = ({ origin, pixelMm, width, height }: View): Point => [
  origin[0] + ((width - 1) * pixelMm) / 2,
  origin[1] + ((height - 1) * pixelMm) / 2,
];

/** The centre of the bottom right pixel. */
export const computeViewEnd = ({ origin, pixelMm, width, height }: View): Point =>
  movePoint(origin, [width - 1, height - 1], pixelMm);

export function isInView(view: View, point: Point, marginMm: number): boolean {
  const end = computeViewEnd(view);
  return ([0, 1] as const).every(
    (axis) => point[axis] >= view.origin[axis] - marginMm && point[axis] <= end[axis] + marginMm,
  );
}

export function describeView(view: View): string {
  const [left, top, right, bottom] = [...view.origin, ...computeViewEnd(view)].map((mm) => Number(mm.toFixed(1)));
  return `x from ${left} to ${right} mm, z from ${top} to ${bottom} mm`;
}

/** Evenly spaced columns of evenly spaced points, where beamforming happens. */
export interface Scan {
  /** Columns fan out from `anchor`, or run parallel to `direction`. */
  fan: boolean;
  anchor: Point;
  direction: Point;
  /** The first point's coordinates. These and `step` are (angle, radius) in a fan, else (x, distance) from `anchor`. */
  start: Point;
  step: Point;
  columns: number;
  rows: number;
}

export function computeColumn({ fan, anchor, direction, start, step }: Scan, index: number) {
  const lateral = start[0] + index * step[0];
  const [base, columnDirection] = fan
    ? [anchor, computeDirection(lateral)]
    : [movePoint(anchor, [1, 0], lateral), direction];
  return { origin: movePoint(base, columnDirection, start[1]), direction: columnDirection };
}

/** Whether `point` lies within one step of the scan's columns and rows. */
export function isInScan({ fan, anchor, direction, start, step, columns, rows }: Scan, point: Point): boolean {
  const offset = subtractPoints(point, anchor);
  const distanceMm = fan ? Math.hypot(...offset) : offset[1] / direction[1];
  const lateral = fan ? computeAngle(offset) : offset[0] - distanceMm * direction[0];
  const [column, row] = [(lateral - start[0]) / step[0], (distanceMm - start[1]) / step[1]];
  return column >= -1 && column <= columns && row >= -1 && row <= rows;
}

export const createPixelScan = ({ origin, pixelMm, width, height }: View): Scan => ({
  fan: false,
  anchor: [0, 0],
  direction: [0, 1],
  start: origin,
  step: [pixelMm, pixelMm],
  columns: width,
  rows: height,
});

/** Returns the lines of `beams`, from the probe's face to `depthMm`. */
export function createLineScan({ elements }: Acquisition, beams: BeamLayout, stepMm: number, depthMm: number): Scan {
  const {
    apex,
    direction,
    lines,
    lineCoordinates: [start, step],
  } = beams;
  // A phased array's apex lies on its face, between two elements.
  const isApexBehindFace = apex && describeFace(elements).depthMm - apex[1] > 1;
  return {
    fan: apex !== undefined,
    anchor: apex ?? [0, 0],
    direction,
    start: [start, isApexBehindFace ? Math.min(...elements.map(({ centre }) => computeDistance(centre, apex))) : 0],
    step: [step, stepMm],
    columns: lines.length,
    rows: Math.max(Math.ceil(depthMm / stepMm - 1e-6), 0) + 1,
  };
}

/** Returns both end points of every column. */
export const computeScanOutline = (scan: Scan): Point[] =>
  createArray(scan.columns, (index) => computeColumn(scan, index)).flatMap(({ origin, direction }) => [
    origin,
    movePoint(origin, direction, (scan.rows - 1) * scan.step[1]),
  ]);

/**
 * Returns the lateral distance from `beam` to the nearest other focused beam in `waves`: (mm at the focus, increase per
 * mm beyond it).
 */
export function computeBeamSpacing(waves: Wave[], beam: Wave): Point {
  if (beam.kind !== 'focused') return [0, 0];
  const computeGap = ({ point }: Wave) => Math.abs(computeLateralOffset(beam.point, beam.direction, point));
  const neighbours = waves.filter((wave) => wave.kind === 'focused' && computeGap(wave) > 1e-3);
  if (neighbours.length === 0) return [0, 0];
  const nearest = neighbours.reduce((best, wave) => (computeGap(wave) < computeGap(best) ? wave : best));
  return [computeGap(nearest), Math.abs(computeAngle(nearest.direction) - computeAngle(beam.direction))];
}
