import { clamp, computeMean, computeSum } from '../util/math.ts';
import {
  type Acquisition,
  computeAngle,
  computeDirection,
  computeDistance,
  computeDot,
  computeElementPathMm,
  computePerpendicular,
  getSpeedMmPerUs,
  movePoint,
  type Point,
  type ProbeElement,
  subtractPoints,
  type Transmit,
  type Wave,
} from './acquisition.ts';
import { computeApertureCentre, describeFace, measureRangeMm } from './probe-face.ts';

export interface FittedWave {
  wave: Wave;
  /** The wave's time zero, on the clock of the delays. */
  zeroUs: number;
  /** The RMS difference between the delays and the wave's. */
  misfitUs: number;
  aperture: readonly [first: number, last: number];
}

interface ActiveElement extends ProbeElement {
  pathMm: number;
}

/** A wave whose source is further away than this is treated as a plane wave. */
const MAX_SOURCE_DISTANCE_MM = 10_000;
/** A curvature that reduces the misfit by less than this factor is attributed to rounded delays. */
const MIN_CURVATURE_GAIN = 2;
/** The largest RMS misfit of a recorded wave, in periods. Delays rounded to a quarter period give 0.07. */
const MAX_MISFIT_PERIODS = 0.2;
const MAX_STEERING_SINE = 0.9999;
/** A source that is nearer than this to an element is that element. */
const MAX_ELEMENT_SOURCE_MM = 0.05;

/**
 * Fits a wave by least squares. Relative to `centreElement`, a spherical wave of direction n and curvature k reaches
 * the element at offset D after a path d = n.D + k (|D|^2 - d^2) / 2. That is linear in k and in the lateral component
 * of n; the axial component is found by iteration.
 */
function solveWave(activeElements: ActiveElement[], centreElement: ActiveElement, isPlane: boolean): Wave {
  const side = computePerpendicular(centreElement.normal);
  const rows = activeElements.map(({ centre, pathMm }) => {
    const offset = subtractPoints(centre, centreElement.centre);
    const path = pathMm - centreElement.pathMm;
    return {
      lateral: computeDot(offset, side),
      axial: computeDot(offset, centreElement.normal),
      path,
      bend: (computeDot(offset, offset) - path ** 2) / 2,
    };
  });
  const sumRows = (term: (row: (typeof rows)[number]) => number) => computeSum(rows.map(term));
  const [aa, ab, bb] = [
    sumRows((row) => row.lateral ** 2),
    sumRows((row) => row.lateral * row.bend),
    sumRows((row) => row.bend ** 2),
  ];
  let [sine, cosine, curvature] = [0, 1, 0];
  for (let iteration = 0; iteration < 50; iteration++) {
    const ay = sumRows((row) => row.lateral * (row.path - cosine * row.axial));
    const by = sumRows((row) => row.bend * (row.path - cosine * row.axial));
    curvature = !isPlane && activeElements.length > 2 ? (aa * by - ab * ay) / (aa * bb - ab * ab) || 0 : 0;
    sine = clamp((ay - ab * curvature) / aa, -MAX_STEERING_SINE, MAX_STEERING_SINE);
    cosine = Math.sqrt(1 - sine ** 2);
  }
  const direction: Point = movePoint(movePoint([0, 0], side, sine), centreElement.normal, cosine);
  if (Math.abs(curvature) * MAX_SOURCE_DISTANCE_MM < 1) return { kind: 'plane', point: [0, 0], direction };
  return {
    kind: curvature > 0 ? 'diverging' : 'focused',
    point: movePoint(centreElement.centre, direction, -1 / curvature),
    direction,
  };
}

/** Fits a plane or spherical wave to `delaysUs`. Elements with a non-finite delay do not transmit. */
export function fitWave(elements: ProbeElement[], delaysUs: ArrayLike<number>, mmPerUs: number): FittedWave {
  const activeElements = elements
    .map((element, index) => ({ ...element, index, pathMm: (delaysUs[index] as number) * mmPerUs }))
    .filter(({ pathMm }) => Number.isFinite(pathMm));
  const centreElement = activeElements[activeElements.length >> 1];
  if (!centreElement) throw new Error('a transmit has no active element: none of its delays is finite');
  const aperture = [activeElements[0]?.index, activeElements.at(-1)?.index] as [number, number];
  function measureFit(wave: Wave): FittedWave {
    const zerosUs = activeElements.map(({ centre, pathMm }) => (pathMm - computeElementPathMm(wave, centre)) / mmPerUs);
    const zeroUs = computeMean(zerosUs);
    const misfitUs = Math.sqrt(computeMean(zerosUs.map((elementZeroUs) => (elementZeroUs - zeroUs) ** 2)));
    return { wave, zeroUs, misfitUs, aperture };
  }
  if (activeElements.length === 1)
    return measureFit({ kind: 'diverging', point: centreElement.centre, direction: centreElement.normal });

  const plane = measureFit(solveWave(activeElements, centreElement, true));
  const curved = measureFit(solveWave(activeElements, centreElement, false));
  if (plane.misfitUs <= MIN_CURVATURE_GAIN * curved.misfitUs || curved.wave.kind === 'plane') return plane;
  if (curved.wave.kind === 'diverging') return curved;
  const axis = subtractPoints(curved.wave.point, computeApertureCentre(elements, ...aperture));
  return { ...curved, wave: { ...curved.wave, direction: computeDirection(computeAngle(axis)) } };
}

/** The wave of a recorded transmit whose first sample is at `startUs` on the clock of its delays. */
export function fitRecordedTransmit(
  elements: ProbeElement[],
  delaysUs: ArrayLike<number>,
  startUs: number,
  { mmPerUs, centerMHz }: { mmPerUs: number; centerMHz: number },
) {
  const { wave, zeroUs, misfitUs, aperture } = fitWave(elements, delaysUs, mmPerUs);
  if (!(misfitUs * centerMHz <= MAX_MISFIT_PERIODS)) {
    throw new Error(
      `the transmit delays are ${misfitUs.toPrecision(2)} µs from the nearest plane, focused or diverging wave`,
    );
  }
  return { wave, startUs: startUs - zeroUs, aperture };
}

/**
 * Refracts a focused beam where its axis leaves the probe: Snell's law gives its direction, and Coddington's equation
 * its focal distance. Unlike a fit over each truncated aperture, this keeps a scan's foci evenly spaced. Returns
 * undefined if the beam no longer converges.
 */
function refractBeam(acquisition: Acquisition, transmit: Transmit, mmPerUs: number): Transmit | undefined {
  const { wave, startUs } = transmit;
  const [face, recordedSpeed] = [describeFace(acquisition.elements), getSpeedMmPerUs(acquisition)];
  const [rangeMm, ratio] = [measureRangeMm(face, wave.point, wave.direction), mmPerUs / recordedSpeed];
  const origin = movePoint(wave.point, wave.direction, -rangeMm);
  const normalRad = face.curvatureCentre ? computeAngle(subtractPoints(origin, face.curvatureCentre)) : 0;
  const steeringRad = computeAngle(wave.direction) - normalRad;
  const refractedRad = Math.asin(clamp(ratio * Math.sin(steeringRad), -MAX_STEERING_SINE, MAX_STEERING_SINE));
  const [cosine, refractedCosine] = [Math.cos(steeringRad), Math.cos(refractedRad)];
  const focalMm =
    refractedCosine ** 2 / ((ratio * cosine ** 2) / rangeMm + (ratio * cosine - refractedCosine) / face.radiusMm);
  if (!(focalMm > 0 && focalMm < MAX_SOURCE_DISTANCE_MM)) return undefined;
  const direction = computeDirection(normalRad + refractedRad);
  return {
    ...transmit,
    wave: { kind: 'focused', point: movePoint(origin, direction, focalMm), direction },
    startUs: startUs + rangeMm / recordedSpeed - focalMm / mmPerUs,
  };
}

/** Returns the acquisition with the waves that the same transmit delays produce at `soundSpeedMS`. */
export function changeSoundSpeed(acquisition: Acquisition, soundSpeedMS: number): Acquisition {
  if (soundSpeedMS === acquisition.soundSpeedMS) return acquisition;
  const { elements } = acquisition;
  const mmPerUs = getSpeedMmPerUs({ soundSpeedMS });
  function refitTransmit(transmit: Transmit): Transmit {
    const { wave, startUs, aperture: [first, last] = [0, elements.length - 1] } = transmit;
    const refracted = wave.kind === 'focused' && refractBeam(acquisition, transmit, mmPerUs);
    if (refracted) return refracted;
    const isSource = ({ centre }: ProbeElement) => computeDistance(centre, wave.point) < MAX_ELEMENT_SOURCE_MM;
    if (wave.kind === 'diverging' && elements.some(isSource)) return transmit;
    const delaysUs = elements.map(({ centre }, index) =>
      index >= first && index <= last ? computeElementPathMm(wave, centre) / getSpeedMmPerUs(acquisition) : Number.NaN,
    );
    const fitted = fitWave(elements, delaysUs, mmPerUs);
    return { ...transmit, wave: fitted.wave, startUs: startUs - fitted.zeroUs };
  }
  return { ...acquisition, soundSpeedMS, transmits: acquisition.transmits.map(refitTransmit) };
}
