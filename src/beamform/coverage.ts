// Which region the channel data covers, and whether a requested view lies within it.
import {
  type Acquisition,
  computeAngle,
  computeDeparturePathMm,
  computeDirection,
  getSpeedMmPerUs,
  measurePitch,
  movePoint,
  type Point,
  type ProbeElement,
  type Transmit,
} from '../data/acquisition.ts';
import { describeFace, measureRangeMm } from '../data/probe-face.ts';
import type { BeamLayout } from '../data/scan-geometry.ts';
import { clamp } from '../util/math.ts';
import { computeViewEnd, type View } from './scan.ts';

const MIN_HALF_SECTOR_RAD = Math.PI / 4;
/** Phased arrays have a pitch near half a wavelength, to steer without grating lobes. Linear arrays have about one. */
const MAX_PHASED_PITCH_WAVELENGTHS = 0.7;

/** The first and last depth of the earliest record, and the last depth of the latest. */
function computeRecordedDepths(acquisition: Acquisition, transmits = acquisition.transmits) {
  const { samples, samplingMHz } = acquisition;
  const speed = getSpeedMmPerUs(acquisition);
  const startsMm = transmits.map(
    ({ wave, startUs }) => (startUs * speed - computeDeparturePathMm(acquisition, wave)) / 2,
  );
  const lengthMm = ((samples - 1) * speed) / (2 * samplingMHz);
  const firstMm = Math.min(...startsMm);
  return { nearMm: Math.max(firstMm, 0), farMm: firstMm + lengthMm, maxDepthMm: Math.max(...startsMm) + lengthMm };
}

const computeZoneDepths = (acquisition: Acquisition, { zones }: BeamLayout) =>
  zones.map(({ beams }) =>
    computeRecordedDepths(
      acquisition,
      beams.map((beam) => acquisition.transmits[beam] as Transmit),
    ),
  );

/** The depths that every transmit recorded. Focal zones may each record a part of them. */
export function computeImagedDepths(acquisition: Acquisition, beams: BeamLayout | undefined): Point {
  const depths = beams ? computeZoneDepths(acquisition, beams) : [computeRecordedDepths(acquisition)];
  return [Math.min(...depths.map(({ nearMm }) => nearMm)), Math.max(...depths.map(({ farMm }) => farMm))];
}

/** A distance that lies beyond any image. */
const UNBOUNDED_MM = 1e6;

/**
 * Returns, for each transmit, the interval of its axis that its focal zone covers, in mm beyond its focus. A beam's
 * depth of field grows with its range, so zones meet at the geometric mean of their ranges, if both recorded it.
 */
export function computeZoneIntervals(acquisition: Acquisition, layout: BeamLayout): Point[] {
  const [face, depths] = [describeFace(acquisition.elements), computeZoneDepths(acquisition, layout)];
  const boundariesMm = layout.zones.slice(1).map(({ rangeMm }, previous) => {
    const meanMm = Math.sqrt(rangeMm * (layout.zones[previous]?.rangeMm as number));
    return clamp(meanMm, depths[previous + 1]?.nearMm as number, depths[previous]?.farMm as number);
  });
  const intervals: Point[] = [];
  for (const [zone, { beams }] of layout.zones.entries()) {
    for (const beam of beams) {
      const { point, direction } = (acquisition.transmits[beam] as Transmit).wave;
      const focalMm = measureRangeMm(face, point, direction);
      intervals[beam] = [
        (boundariesMm[zone - 1] ?? -UNBOUNDED_MM) - focalMm,
        (boundariesMm[zone] ?? UNBOUNDED_MM) - focalMm,
      ];
    }
  }
  return intervals;
}

/** The largest angle between a transmit's axis and the depth axis. */
const computeMaxSteeringRad = ({ transmits }: Acquisition) =>
  Math.max(...transmits.map(({ wave }) => Math.abs(computeAngle(wave.direction))));

/**
 * Infers the probe kind for files that omit it: phased means a fine pitch, and waves that spread wider than the array.
 */
function resemblesPhasedArray(acquisition: Acquisition, depthMm: number): boolean {
  const { elements, transmits, centerMHz } = acquisition;
  const pitchMm = measurePitch(elements) ?? Infinity;
  const isDiverging = transmits.every(({ wave }) => wave.kind === 'diverging');
  const spreadMm = depthMm * Math.tan(isDiverging ? MIN_HALF_SECTOR_RAD : computeMaxSteeringRad(acquisition));
  const maxPitchMm = (MAX_PHASED_PITCH_WAVELENGTHS * getSpeedMmPerUs(acquisition)) / centerMHz;
  return pitchMm <= maxPitchMm && spreadMm > elements.length * pitchMm;
}

/** Whether a flat array images a sector much wider than itself. */
export function isSectorScan(acquisition: Acquisition, beams: BeamLayout | undefined, depthMm: number): boolean {
  const { transmits, elements, phased } = acquisition;
  if (elements.some(({ normal }) => Math.abs(computeAngle(normal)) > 0.01)) return false;
  if (beams && (beams.isRegular || (beams.isAligned && transmits.length > 2))) return beams.apex !== undefined;
  const faceMm = describeFace(elements).depthMm;
  if (transmits.every(({ wave }) => wave.kind === 'diverging' && wave.point[1] < faceMm - 0.1)) return true;
  return phased ?? resemblesPhasedArray(acquisition, depthMm);
}

/** Points that bound the imaged region between two depths. */
export function computeFieldOfView(acquisition: Acquisition, isSector: boolean, [nearMm, farMm]: Point): Point[] {
  const outline = acquisition.elements.flatMap(({ centre, normal }) =>
    [nearMm, farMm].map((depthMm) => movePoint(centre, normal, depthMm)),
  );
  if (!isSector) return outline;
  const halfSectorRad = Math.max(MIN_HALF_SECTOR_RAD, computeMaxSteeringRad(acquisition));
  return [...outline, ...[-1, 1].map((side) => movePoint([0, 0], computeDirection(side * halfSectorRad), farMm))];
}

/** Returns the points at `depthMm` along the edges of each plane wave, and along the axis of each focused beam. */
export function computeInsonifiedOutline({ elements, transmits }: Acquisition, depthMm: number): Point[] {
  const face = describeFace(elements);
  return transmits.flatMap(({ wave: { kind, point, direction }, aperture = [0, elements.length - 1] }) => {
    if (kind === 'focused') return [movePoint(point, direction, depthMm - measureRangeMm(face, point, direction))];
    if (kind === 'diverging') return [];
    return aperture.map((index) => movePoint((elements[index] as ProbeElement).centre, direction, depthMm));
  });
}

/** Throws if `view` starts beyond the end of the record, and returns a warning if it only ends there. */
export function checkViewDepth(acquisition: Acquisition, view: View): string[] {
  const maxDepthMm = describeFace(acquisition.elements).depthMm + computeRecordedDepths(acquisition).maxDepthMm;
  const [topMm, bottomMm] = [view.origin[1], computeViewEnd(view)[1]];
  const cause = `the record ends at a depth of ${maxDepthMm.toFixed(1)} mm`;
  if (topMm > maxDepthMm) throw new RangeError(`zMm: the view starts at ${topMm.toFixed(1)} mm, but ${cause}`);
  const toleranceMm = view.pixelMm + getSpeedMmPerUs(acquisition) / acquisition.centerMHz;
  if (bottomMm <= maxDepthMm + toleranceMm) return [];
  return [`the view ends at ${bottomMm.toFixed(1)} mm, but ${cause}; there is no data below that depth`];
}

/** Throws if every value of an image, or of IQ data, is zero. */
export function checkHasEchoes(values: Uint8Array | Uint16Array | Float32Array): void {
  if (values.every((value) => value === 0)) {
    throw new Error('the view contains no echo, so the result would be black; check xMm, zMm and the recorded depths');
  }
}
