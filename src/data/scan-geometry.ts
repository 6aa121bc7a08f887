// Derives the geometry of a scan of focused beams: its lines (parallel, or a fan) and its focal zones.
//
// Transmit delays determine a beam's focus, but not the scan line that it belongs to: the axis through its aperture's
// centre leaves that line if the aperture is truncated at the array's end, or if the lines start at a virtual apex.
// `alignBeams` therefore fits whole families of lines to all the foci. `describeBeams` then reads the layout from the
// aligned beams, or from beams whose axes were stated.
import { clamp, computeMean, computeSum, createArray } from '../util/math.ts';
import {
  computeAngle,
  computeDirection,
  computeDistance,
  computeDot,
  computeElementPathMm,
  computeLateralOffset,
  measurePitch,
  movePoint,
  type Point,
  type ProbeElement,
  subtractPoints,
  type Transmit,
  type Wave,
} from './acquisition.ts';
import { computeApertureCentre, describeFace, type Face, measureRangeMm } from './probe-face.ts';

/** Lines that radiate from `apex`, or else are parallel to `direction`. */
export interface LineFamily {
  apex?: Point;
  direction: Point;
}

/** Foci belong to different zones if the ratio of their ranges exceeds this. */
const MIN_ZONE_RATIO = 1.15;
/** A cluster of foci with less than this fraction of the largest one's size holds outliers, and is not a zone. */
const MIN_ZONE_FRACTION = 1 / 3;
/** Beams are parallel if their angles differ by less than this. It exceeds the tilt of a half-element offset. */
const MAX_PARALLEL_SPREAD_RAD = 0.02;
/** The RMS path difference over the apertures, in wavelengths, below which two sets of beams are equivalent. */
const MAX_MISMATCH_WAVELENGTHS = 1 / 25;
const APERTURE_SAMPLE_COUNT = 8;
/** The tolerance on a focus's distance from its line, and on a line's distance from the apex. */
const LINE_TOLERANCE_MM = 0.05;

const computeMedian = (values: number[]) =>
  computeMean(values.toSorted((a, b) => a - b).slice((values.length - 1) >> 1, (values.length >> 1) + 1));
const computeSpread = (values: number[]) => Math.max(...values) - Math.min(...values);
const computeRms = (values: number[]) => Math.sqrt(computeMean(values.map((value) => value ** 2)));

/** Returns the coordinate of the line through `point`: its angle in a fan, else its x at z = 0. */
const computeLineCoordinate = ({ apex, direction }: LineFamily, point: Point) =>
  apex ? computeAngle(subtractPoints(point, apex)) : point[0] - (point[1] * direction[0]) / direction[1];

const createLine = ({ apex, direction }: LineFamily, coordinate: number) =>
  apex ? { origin: apex, direction: computeDirection(coordinate) } : { origin: [coordinate, 0] as Point, direction };

/** Returns each value's cluster index, in ascending order. `isGap` tests two adjacent values. */
function clusterValues(values: number[], isGap: (lower: number, upper: number) => boolean): number[] {
  const order = [...values.keys()].sort((a, b) => (values[a] as number) - (values[b] as number));
  const clusters = values.map(() => 0);
  for (const [rank, index] of order.entries()) {
    const previous = order[rank - 1];
    if (previous !== undefined)
      clusters[index] =
        (clusters[previous] as number) + Number(isGap(values[previous] as number, values[index] as number));
  }
  return clusters;
}

/** Groups beams by the range of their foci. Returns the zones from the nearest, each with its beams' indices. */
function findZones(rangesMm: number[]): { rangeMm: number; beams: number[] }[] {
  const clusters = clusterValues(rangesMm, (near, far) => far > MIN_ZONE_RATIO * near);
  const groups = [...Map.groupBy(rangesMm, (_, beam) => clusters[beam]).values()];
  const minSize = MIN_ZONE_FRACTION * Math.max(...groups.map(({ length }) => length));
  const zones = groups
    .filter(({ length }) => length >= minSize)
    .map((group) => ({ rangeMm: computeMedian(group), beams: [] as number[] }))
    .sort((a, b) => a.rangeMm - b.rangeMm);
  for (const [beam, rangeMm] of rangesMm.entries()) {
    const errors = zones.map((zone) => Math.abs(1 / zone.rangeMm - 1 / rangeMm));
    (zones[errors.indexOf(Math.min(...errors))] ?? zones[0])?.beams.push(beam);
  }
  return zones;
}

/** Fits `start + rank * step` to `coordinates` by least squares. Equal coordinates have equal ranks. */
function fitEvenSpacing(coordinates: number[]) {
  const ranks = clusterValues(coordinates, (lower, upper) => upper - lower > 1e-6);
  const meanRank = computeMean(ranks);
  const offsets = ranks.map((rank) => rank - meanRank);
  const step =
    computeSum(offsets.map((offset, index) => offset * (coordinates[index] as number))) /
    (computeSum(offsets.map((offset) => offset ** 2)) || 1);
  return { ranks, step, start: computeMean(coordinates) - meanRank * step };
}

/** Returns one set of evenly spaced line coordinates that all zones share. */
function spaceEvenly(zones: number[][]): number[][] {
  const fits = zones.map(fitEvenSpacing);
  const [start, step] = [computeMean(fits.map((fit) => fit.start)), computeMean(fits.map((fit) => fit.step))];
  return fits.map(({ ranks }) => ranks.map((rank) => start + rank * step));
}

interface Beam {
  wave: Wave;
  /** The focus. For a wave whose aperture is too small to show its curvature, a point on its axis. */
  focus: Point;
  apertureCentre: Point;
  apertureEnds: Point[];
  /** Evenly spread elements of the aperture, at which wavefronts are compared. */
  samplePoints: Point[];
}

interface ScanModel extends LineFamily {
  isEvenlySpaced: boolean;
  /** Whether a zone's foci are equidistant from the apex. By default, they are equidistant from the probe's face. */
  hasRangesFromApex?: boolean;
}

/** Moves each focus to its zone and line in `model`, and measures how much that changes the wavefronts. */
function fitScanModel(face: Face, beams: Beam[], model: ScanModel) {
  function measureRange(point: Point) {
    if (model.hasRangesFromApex) return computeDistance(point, model.apex as Point);
    return measureRangeMm(face, point, createLine(model, computeLineCoordinate(model, point)).direction);
  }
  // Rounded delays determine the axis from the aperture's centre well, but not the focus's position along it.
  function moveToRange({ focus, apertureCentre }: Beam, rangeMm: number) {
    const [axis, startMm] = [subtractPoints(focus, apertureCentre), measureRange(apertureCentre)];
    let scale = 1;
    for (let iteration = 0; iteration < 4; iteration++)
      scale *= (rangeMm - startMm) / (measureRange(movePoint(apertureCentre, axis, scale)) - startMm);
    return movePoint(apertureCentre, axis, scale);
  }
  const zones = findZones(beams.map(({ focus }) => measureRange(focus)));
  const fits: { wave: Wave; shiftMm: number; mismatchMm: number; crossing: Point }[] = [];
  const measured = zones.map((zone) =>
    zone.beams.map((index) => computeLineCoordinate(model, moveToRange(beams[index] as Beam, zone.rangeMm))),
  );
  const coordinates = model.isEvenlySpaced ? spaceEvenly(measured) : measured;
  for (const [zone, { rangeMm, beams: indices }] of zones.entries()) {
    for (const [position, coordinate] of (coordinates[zone] as number[]).entries()) {
      const index = indices[position] as number;
      const { wave: fittedWave, samplePoints } = beams[index] as Beam;
      const { origin, direction } = createLine(model, coordinate);
      const crossing = movePoint(origin, direction, -measureRangeMm(face, origin, direction));
      const point = movePoint(model.hasRangesFromApex ? origin : crossing, direction, rangeMm);
      const wave: Wave = { kind: 'focused', point, direction };
      const differencesMm = samplePoints.map(
        (centre) => computeElementPathMm(fittedWave, centre) - computeElementPathMm(wave, centre),
      );
      const shiftMm = computeMean(differencesMm);
      fits[index] = { wave, shiftMm, crossing, mismatchMm: computeRms(differencesMm.map((mm) => mm - shiftMm)) };
    }
  }
  return { fits, zoneCount: zones.length, mismatchMm: computeRms(fits.map(({ mismatchMm }) => mismatchMm)) };
}

/** Returns the argument in [low, high] that minimizes `computeCost`, by repeated refinement of a grid. */
function findMinimum(computeCost: (argument: number) => number, low: number, high: number): number {
  for (const stepCount of [16, 4, 4, 4, 4, 4, 4, 4, 4, 4]) {
    const step = (high - low) / stepCount;
    const costs = createArray(stepCount + 1, (index) => computeCost(low + index * step) || 0);
    const best = low + step * costs.indexOf(Math.min(...costs));
    [low, high] = [best - step, best + step];
  }
  return (low + high) / 2;
}

/** Lists the line families of a linear, convex or sector scan with these beams, the most usual first. */
function listLineFamilies(face: Face, beams: Beam[], pitchMm: number): LineFamily[] {
  if (face.curvatureCentre) return [{ apex: face.curvatureCentre, direction: [0, 1] }];
  const centresMm = beams.map(({ apertureCentre }) => apertureCentre[0]);
  const axes = beams.map(({ focus, apertureCentre }) => subtractPoints(focus, apertureCentre));
  const steeringRad = computeMedian(axes.map(computeAngle));
  const isUnsteered =
    Math.abs(steeringRad) < Math.max(MAX_PARALLEL_SPREAD_RAD, pitchMm / computeMedian(axes.map(([, z]) => z)));
  // A fixed aperture is no evidence of steering, as its axes also tilt in an unsteered scan of one side.
  const mayBeUnsteered = isUnsteered || computeSpread(centresMm) < pitchMm;
  return [
    ...(mayBeUnsteered ? [{ direction: [0, 1] as const }] : []),
    ...(isUnsteered ? [] : [{ direction: computeDirection(steeringRad) }]),
    { apex: [computeMean(centresMm), face.depthMm], direction: [0, 1] },
  ];
}

/** Returns the beams of `transmits` by index: the focused waves, and those at a scan's ends that only seem unfocused. */
function collectBeams(elements: ProbeElement[], transmits: Pick<Transmit, 'wave' | 'aperture'>[]): Map<number, Beam> {
  const candidates = transmits.map(({ wave, aperture: [first, last] = [0, elements.length - 1] }) => {
    const getCentre = (index: number) => (elements[Math.floor(index)] as ProbeElement).centre;
    const size = last - first + 1;
    return {
      wave,
      size,
      apertureCentre: computeApertureCentre(elements, first, last),
      apertureEnds: [getCentre(first), getCentre(last)],
      samplePoints: createArray(APERTURE_SAMPLE_COUNT, (sample) =>
        getCentre(first + (size * (sample + 0.5)) / APERTURE_SAMPLE_COUNT),
      ),
    };
  });
  const focused = candidates.filter(({ wave }) => wave.kind === 'focused');
  const fullSize = 2 * focused.length > candidates.length ? computeMedian(focused.map(({ size }) => size)) : 0;
  const focalMm = computeMedian(focused.map(({ wave, apertureCentre }) => computeDistance(wave.point, apertureCentre)));
  const beams = new Map<number, Beam>();
  for (const [index, { size, ...beam }] of candidates.entries()) {
    const { wave, apertureCentre } = beam;
    if (wave.kind === 'focused') beams.set(index, { ...beam, focus: wave.point });
    else if (size < fullSize) beams.set(index, { ...beam, focus: movePoint(apertureCentre, wave.direction, focalMm) });
  }
  return beams;
}

/**
 * Moves focused beams onto the lines and zones of the linear, convex or sector scan that reproduces their delays.
 * Returns them unchanged if there is none.
 */
export function alignBeams<Fitted extends Pick<Transmit, 'wave' | 'startUs' | 'aperture'>>(
  elements: ProbeElement[],
  transmits: Fitted[],
  { mmPerUs, centerMHz }: { mmPerUs: number; centerMHz: number },
): Fitted[] {
  const beamsByIndex = collectBeams(elements, transmits);
  const beams = [...beamsByIndex.values()];
  if (beams.length < 3) return transmits;
  const [face, pitchMm] = [describeFace(elements), measurePitch(elements) ?? 0];
  const toleranceMm = (MAX_MISMATCH_WAVELENGTHS * mmPerUs) / centerMHz;
  const crossesAperture = ({ crossing }: { crossing: Point }, index: number) => {
    const [first, last] = (beams[index] as Beam).apertureEnds as [Point, Point];
    return (
      Math.abs(crossing[0] - clamp(crossing[0], Math.min(first[0], last[0]), Math.max(first[0], last[0]))) <=
      2 * pitchMm
    );
  };
  /** A model replaces a more usual one only if it has fewer zones, or at most half the mismatch. */
  function selectFit(models: ScanModel[]) {
    const fits = models
      .map((model) => fitScanModel(face, beams, model))
      .filter((fit) => fit.mismatchMm < toleranceMm && fit.fits.every(crossesAperture));
    const minZoneCount = Math.min(...fits.map(({ zoneCount }) => zoneCount));
    const simplest = fits.filter(({ zoneCount }) => zoneCount === minZoneCount);
    const minMismatchMm = Math.min(...simplest.map(({ mismatchMm }) => mismatchMm));
    return simplest.find(({ mismatchMm }) => mismatchMm <= 2 * minMismatchMm + toleranceMm / 100);
  }
  function findVirtualApex(hasRangesFromApex: boolean): ScanModel {
    const centreMm = computeMean(beams.map(({ apertureCentre }) => apertureCentre[0]));
    const createModel = (logDistance: number): ScanModel => ({
      apex: [centreMm, face.depthMm - elements.length * pitchMm * Math.exp(logDistance)],
      direction: [0, 1],
      isEvenlySpaced: true,
      hasRangesFromApex,
    });
    const computeMismatch = (logDistance: number) => fitScanModel(face, beams, createModel(logDistance)).mismatchMm;
    return createModel(findMinimum(computeMismatch, Math.log(0.02), Math.log(10)));
  }

  const families = listLineFamilies(face, beams, pitchMm);
  const evenModels = families.map((family) => ({ ...family, isEvenlySpaced: true }));
  let fit = selectFit(evenModels);
  if (!face.curvatureCentre && !(fit && fit.mismatchMm < toleranceMm / 100))
    fit = selectFit([...evenModels, findVirtualApex(false), findVirtualApex(true)]);
  fit ??= selectFit(families.map((family) => ({ ...family, isEvenlySpaced: false })));
  const indices = [...beamsByIndex.keys()];
  const fitsByIndex = new Map(fit?.fits.map((beamFit, position) => [indices[position], beamFit]));
  return transmits.map((transmit, index) => {
    const { wave = transmit.wave, shiftMm = 0 } = fitsByIndex.get(index) ?? {};
    return { ...transmit, wave, startUs: transmit.startUs - shiftMm / mmPerUs };
  });
}

/** The layout of a sequence that has only focused beams. */
export interface BeamLayout extends LineFamily {
  /** Whether the beams' axes belong to the family. */
  isAligned: boolean;
  /** From the nearest. `rangeMm` is the distance from the probe's face to the foci, and `beams` are transmit indices. */
  zones: { rangeMm: number; beams: number[] }[];
  /** The transmit indices of each line. */
  lines: number[][];
  /** The coordinate of the first line, and the step to the next: angles in a fan, else x at z = 0. */
  lineCoordinates: Point;
  /** Whether there are several evenly spaced lines, each with every zone. */
  isRegular: boolean;
}

/** Returns the family of the two beams whose directions differ most. */
function findLineFamily(waves: Wave[]): LineFamily {
  const sorted = waves.toSorted((a, b) => computeAngle(a.direction) - computeAngle(b.direction));
  const [left, right] = [sorted[0], sorted.at(-1)] as [Wave, Wave];
  const spreadRad = computeAngle(right.direction) - computeAngle(left.direction);
  const { direction } = sorted[sorted.length >> 1] as Wave;
  if (spreadRad < MAX_PARALLEL_SPREAD_RAD) return { direction };
  const apexDistanceMm = computeLateralOffset(left.point, left.direction, right.point) / Math.sin(spreadRad);
  return { apex: movePoint(right.point, right.direction, -apexDistanceMm), direction };
}

/** Returns undefined unless every wave is focused. */
export function describeBeams(elements: ProbeElement[], waves: Wave[]): BeamLayout | undefined {
  if (waves.some(({ kind }) => kind !== 'focused')) return undefined;
  const [face, family] = [describeFace(elements), findLineFamily(waves)];
  const { apex } = family;
  const coordinates = waves.map(({ point }) => computeLineCoordinate(family, point));
  const rangesMm = waves.map(({ point, direction }) => measureRangeMm(face, point, direction));
  const spread = computeSpread(coordinates);
  let zones = findZones(rangesMm);
  // Foci at different ranges that lie side by side, and not on the same lines, form a single zone.
  if (zones.some(({ beams }) => computeSpread(beams.map((beam) => coordinates[beam] as number)) < 0.75 * spread - 1e-4))
    zones = [{ rangeMm: computeMedian(rangesMm), beams: [...waves.keys()] }];

  const sorted = coordinates.toSorted((a, b) => a - b);
  const maxGap = Math.max(...sorted.map((value, index) => value - (sorted[index - 1] ?? value)));
  const lineIndices = clusterValues(coordinates, (lower, upper) => upper - lower > Math.max(maxGap / 3, 1e-6));
  const lines = createArray(Math.max(...lineIndices) + 1, (): number[] => []);
  for (const [beam, line] of lineIndices.entries()) lines[line]?.push(beam);
  // Lines keep the order in which they were scanned.
  const isReversed = (coordinates[0] as number) > (coordinates.at(-1) as number);
  if (isReversed) lines.reverse();
  const start = (isReversed ? sorted.at(-1) : sorted[0]) as number;
  const step = ((isReversed ? -1 : 1) * spread) / (lines.length - 1 || 1);

  const isOnLine = (beams: number[], index: number) => {
    const { origin, direction } = createLine(family, start + index * step);
    const isNear = (beam: number) =>
      Math.abs(computeLateralOffset(origin, direction, (waves[beam] as Wave).point)) < LINE_TOLERANCE_MM;
    return beams.length === lines[0]?.length && beams.length >= zones.length && beams.every(isNear);
  };
  const startsAtApex = ({ point, direction }: Wave) =>
    !apex ||
    (computeDot(subtractPoints(point, apex), direction) > 0 &&
      Math.abs(computeLateralOffset(point, direction, apex)) < 10 * LINE_TOLERANCE_MM);
  return {
    ...family,
    isAligned: waves.every(startsAtApex),
    zones,
    lines,
    lineCoordinates: [start, step],
    isRegular: lines.length > 1 && lines.every(isOnLine),
  };
}
