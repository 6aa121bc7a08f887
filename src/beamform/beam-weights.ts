// How focused beams are blended when they do not simply follow one scan line each.
//
// A beam travels from its aperture's centre through its focus. That axis leaves the scan line if the aperture is
// truncated or the line starts at a virtual apex. Weighting each point by its distance from the lines would then favour
// the beams on one side of a scatterer, and displace it; so the weights and the delays follow the axes.
import {
  type Acquisition,
  computeAngle,
  computeDirection,
  computeDot,
  computeLateralOffset,
  movePoint,
  type Point,
  type ProbeElement,
  subtractPoints,
  type Transmit,
} from '../data/acquisition.ts';
import { computeApertureCentre } from '../data/probe-face.ts';
import type { BeamLayout } from '../data/scan-geometry.ts';
import type { Beam } from '../kernels/shaders.generated.ts';
import { computeZoneIntervals } from './coverage.ts';
import { computeColumn, type Scan } from './scan.ts';

/** The cosine of the half angle of the narrowest cone in which a focused wave is spherical, as in delay.wgsl. */
const FOCAL_CONE = 0.97;
/** Beams whose axes are within this angle of their lines are treated as following them. */
const MAX_IGNORED_TILT_RAD = 0.02;
/** Foci that are nearer than this, laterally, belong to repetitions of one beam. */
const MIN_GAP_MM = 1e-3;

function describeAxis(elements: ProbeElement[], { wave: { point, direction }, aperture }: Transmit) {
  if (!aperture) return { point, axis: direction, cone: FOCAL_CONE };
  const computeRayAngle = (origin: Point) => computeAngle(subtractPoints(point, origin));
  const axisRad = computeRayAngle(computeApertureCentre(elements, ...aperture));
  const cosines = aperture.map((index) =>
    Math.cos(computeRayAngle((elements[index] as ProbeElement).centre) - axisRad),
  );
  return { point, axis: computeDirection(axisRad), cone: Math.max(Math.min(FOCAL_CONE, ...cosines), 0.1) };
}

type Axis = ReturnType<typeof describeAxis>;

/** Returns the distance to the nearest axis on `side` (-1 or 1) of `beam`, as in `Beam.left`. */
function computeSideGap(beam: Axis, others: Axis[], side: number): Point {
  let [nearest, gapMm]: [Axis | undefined, number] = [undefined, Infinity];
  for (const other of others) {
    const offsetMm = side * computeLateralOffset(beam.point, beam.axis, other.point);
    if (offsetMm > MIN_GAP_MM && offsetMm < gapMm) [nearest, gapMm] = [other, offsetMm];
  }
  if (!nearest) return [0, 0];
  const slope = side * Math.tan(computeAngle(nearest.axis) - computeAngle(beam.axis));
  return [
    Math.max(gapMm - slope * computeDot(subtractPoints(nearest.point, beam.point), beam.axis), MIN_GAP_MM),
    slope,
  ];
}

/** Returns the `beams` of delay.wgsl, or undefined for a single zone of beams that follow their lines. */
export function createBeamTable(acquisition: Acquisition, layout: BeamLayout): Beam[] | undefined {
  const { elements, transmits } = acquisition;
  const axes = transmits.map((transmit) => describeAxis(elements, transmit));
  const followsLine = ({ wave }: Transmit, index: number) =>
    computeDot(wave.direction, (axes[index] as Axis).axis) > Math.cos(MAX_IGNORED_TILT_RAD);
  const isContiguous = (line: number[]) => Math.max(...line) - Math.min(...line) < line.length;
  if (layout.zones.length === 1 && transmits.every(followsLine) && layout.lines.every(isContiguous)) return undefined;
  const [intervals, table] = [computeZoneIntervals(acquisition, layout), [] as Beam[]];
  for (const { beams } of layout.zones) {
    const zoneAxes = beams.map((index) => axes[index] as Axis);
    for (const index of beams) {
      const beam = axes[index] as Axis;
      const [left, right] = [computeSideGap(beam, zoneAxes, -1), computeSideGap(beam, zoneAxes, 1)];
      table[index] = { axis: beam.axis, cone: beam.cone, left, right, zone: intervals[index] as Point };
    }
  }
  return table;
}

/** Lists the transmits that may have a nonzero weight in one column of `scan`. */
export function listColumnTransmits({ transmits }: Acquisition, table: Beam[], scan: Scan, column: number): number[] {
  const { origin, direction } = computeColumn(scan, column);
  const ends = [origin, movePoint(origin, direction, (scan.rows - 1) * scan.step[1])];
  return [...transmits.keys()].filter((index) => {
    const [{ point }, { axis, left, right }] = [(transmits[index] as Transmit).wave, table[index] as Beam];
    // Offsets and gaps are linear along a column, so its ends decide.
    const isBeyond = ([gapMm, slope]: Point, side: number) =>
      gapMm > 0 &&
      ends.every(
        (end) =>
          side * computeLateralOffset(point, axis, end) >= gapMm + slope * computeDot(subtractPoints(end, point), axis),
      );
    return !isBeyond(left, -1) && !isBeyond(right, 1);
  });
}
