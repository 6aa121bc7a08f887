import {
  checkExtent,
  computeAngle,
  computeDirection,
  computeDistance,
  computeDot,
  createElementArray,
  getSpeedMmPerUs,
  movePoint,
  type Point,
  type ProbeElement,
  subtractPoints,
  type Wave,
} from '../../data/acquisition.ts';
import { type Container, readNumber, readNumbers, readOptionalNumbers, requireArray } from '../arrays.ts';
import { createCarrier, createFrameReader, createProbeElements, deriveRates } from './layout.ts';
import type { RecordingEntry, StoredRecording } from './recording.ts';
import {
  computeTimeZeroOffsetMm,
  ORIGIN,
  PHASED_ARRAY,
  PLANE,
  RECEIVE_APERTURES,
  SPHERICAL,
} from './uff-conventions.ts';

/** How many levels of plain groups, cells and arrays are searched for channel data. */
const MAX_NESTING = 3;

export function listUffRecordings(file: Container, parent = '', depth = 0): RecordingEntry[] {
  return file.listChildren(parent).flatMap((child) => {
    const [name, className] = [`${parent}${child}`, file.getAttribute(`${parent}${child}`, 'class')];
    const isArray = Number(file.getAttribute(name, 'array')) === 1;
    if (className === 'uff.channel_data' && !isArray) return { name, read: () => readUffFile(file, name) };
    // The variables of a MATLAB workspace hold no UFF objects, and can be very many.
    const isPlainGroup =
      className === undefined && depth === 0 && child !== '#refs#' && !file.getAttribute(name, 'MATLAB_class');
    const mayHoldData = isPlainGroup || className === 'cell' || className === 'uff.channel_data';
    return mayHoldData && depth < MAX_NESTING ? listUffRecordings(file, `${name}/`, depth + 1) : [];
  });
}

function readPoint(file: Container, path: string) {
  if (Math.abs(readNumber(file, `${path}/elevation`, 0)) > 1e-6)
    throw new Error(`${path} lies outside the image plane`);
  const [direction, distanceMm] = [
    computeDirection(readNumber(file, `${path}/azimuth`, 0)),
    1000 * readNumber(file, `${path}/distance`, 0),
  ];
  const point = movePoint(ORIGIN, direction, distanceMm);
  // Snap z to 0, so that rounding cannot move a source on a flat probe's surface behind that surface.
  return { direction, distanceMm, point: [point[0], Math.abs(point[1]) < 1e-4 ? 0 : point[1]] as Point };
}

function readWave(file: Container, path: string, elements: ProbeElement[]): Wave {
  const wavefront = readNumber(file, `${path}/wavefront`, SPHERICAL);
  if (wavefront !== PLANE && wavefront !== SPHERICAL)
    throw new Error(`${path} is photoacoustic, which is not supported`);
  const { direction, distanceMm, point } = readPoint(file, `${path}/source`);
  if (wavefront === PLANE || distanceMm === Infinity) return { kind: 'plane', point: ORIGIN, direction };

  const nearest = elements.reduce((nearestElement, element) =>
    computeDistance(element.centre, point) < computeDistance(nearestElement.centre, point) ? element : nearestElement,
  );
  if (computeDot(subtractPoints(point, nearest.centre), nearest.normal) < 0.05)
    return { kind: 'diverging', point, direction: nearest.normal };
  const origin = readPoint(file, `${path}/origin`).point;
  return { kind: 'focused', point, direction: computeDirection(computeAngle(subtractPoints(point, origin))) };
}

function readAperture(file: Container, wavePath: string, elementCount: number) {
  const weights = readOptionalNumbers(file, `${wavePath}/apodization/apodization_vector`);
  const aperture = [weights.findIndex(Boolean), weights.findLastIndex(Boolean)] as const;
  return weights.length === elementCount && aperture[0] >= 0 ? { aperture } : {};
}

function readTransmits(file: Container, root: string, elements: ProbeElement[], speed: number) {
  const numbered = file
    .listChildren(`${root}/sequence`)
    .filter((name) => /^sequence_\d+$/.test(name))
    .sort();
  const paths = numbered.length > 0 ? numbered.map((name) => `${root}/sequence/${name}`) : [`${root}/sequence`];
  // Older files have no beam origins. USTB fills those in below the foci, even in a sector scan, and some of its
  // converters give all beams the same one.
  const origins = paths.map((path) => readPoint(file, `${path}/origin`).point);
  const waves = paths.map((path) => readWave(file, path, elements));
  const hasBeamAxes =
    origins.some((origin) => computeDistance(origin, origins[0] as Point) > 1e-3) &&
    waves.some(({ direction }) => Math.abs(direction[0]) > 1e-4);
  const initialSeconds = readNumber(file, `${root}/initial_time`);
  const transmits = waves.map((wave, index) => ({
    wave,
    ...readAperture(file, paths[index] as string, elements.length),
    startUs:
      1e6 * (initialSeconds + readNumber(file, `${paths[index]}/delay`, 0)) - computeTimeZeroOffsetMm(wave) / speed,
  }));
  return { transmits, hasBeamAxes, firstSampleUs: 1e6 * initialSeconds };
}

/** Restricts each transmit's channels to its receive aperture (see `RECEIVE_APERTURES`). */
function selectReceiveApertures(full: StoredRecording, [channels = 0, ...firstReceivers]: number[]): StoredRecording {
  const { acquisition } = full;
  const transmits = full.transmits.map((transmit, index) => ({
    ...transmit,
    firstReceiver: firstReceivers[index] ?? Number.NaN,
  }));
  const traceLength = acquisition.samples * (acquisition.carrier ? 2 : 1);
  return {
    ...full,
    acquisition: { ...acquisition, channels },
    transmits,
    readFrame(frame) {
      const [stored, selected] = [full.readFrame(frame), new Float32Array(transmits.length * channels * traceLength)];
      for (const [index, { firstReceiver }] of transmits.entries()) {
        const start = (index * acquisition.channels + firstReceiver) * traceLength;
        selected.set(stored.subarray(start, start + channels * traceLength), index * channels * traceLength);
      }
      return selected;
    },
  };
}

function readProbe(file: Container, path: string) {
  // USTB computes the geometry of a linear or curvilinear array that does not store it.
  if (!file.getArray(`${path}/geometry`) && file.getArray(`${path}/pitch`)) {
    const count = readNumber(file, `${path}/N`);
    checkExtent({ channels: count });
    return {
      elements: createElementArray(
        count,
        1000 * readNumber(file, `${path}/pitch`),
        1000 * readNumber(file, `${path}/radius`, Infinity),
      ),
    };
  }
  const geometry = readNumbers(file, `${path}/geometry`);
  const count = geometry.length / 7;
  if (!Number.isInteger(count)) throw new Error(`${path}/geometry must have 7 values for each element`);
  checkExtent({ channels: count });
  return {
    elements: createProbeElements(count, (element, axis) => geometry[axis * count + element]).map(
      ({ centre }, element) => ({
        centre,
        normal: computeDirection(geometry[3 * count + element] ?? 0),
      }),
    ),
    elementSizeMm: { width: 1000 * (geometry[5 * count] ?? 0), height: 1000 * (geometry[6 * count] ?? 0) },
  };
}

function readUffFile(file: Container, root: string): StoredRecording {
  const data = requireArray(file, `${root}/data`);
  const { frames, inner, readFrame } = createFrameReader(data, 3);
  const [waveCount = 0, channels = 0, samples = 0] = inner;
  const probe = readProbe(file, `${root}/probe`);
  if (probe.elements.length !== channels)
    throw new Error(`the data has ${channels} channels, but the probe has ${probe.elements.length} elements`);
  const soundSpeedMS = readNumber(file, `${root}/sound_speed`);
  const sequence = readTransmits(file, root, probe.elements, getSpeedMmPerUs({ soundSpeedMS }));
  if (sequence.transmits.length !== waveCount)
    throw new Error(`the data has ${waveCount} waves, but the sequence describes ${sequence.transmits.length}`);

  const modulationHz = readNumber(file, `${root}/modulation_frequency`, 0);
  if (modulationHz !== 0 && !data.complex)
    throw new Error(`modulation_frequency is ${modulationHz} Hz, but the data is not complex`);
  const pulseHz = readNumber(file, `${root}/pulse/center_frequency`, 0);
  const full: StoredRecording = {
    ...sequence,
    frames,
    readFrame,
    acquisition: {
      ...probe,
      ...(file.getArray(PHASED_ARRAY) && { phased: readNumber(file, PHASED_ARRAY) === 1 }),
      channels,
      samples,
      samplingMHz: readNumber(file, `${root}/sampling_frequency`) / 1e6,
      soundSpeedMS,
      centerMHz: (pulseHz || modulationHz) / 1e6 || undefined,
      bandwidthPercent: 100 * readNumber(file, `${root}/pulse/fractional_bandwidth`, 0) || undefined,
      carrier: data.complex ? createCarrier(modulationHz, sequence.firstSampleUs / 1e6) : undefined,
      ...deriveRates(readNumber(file, `${root}/PRF`, 0), waveCount),
    },
    timeZero: "the wave passes (0, 0, 0), plus the wave's delay",
  };
  return file.getArray(RECEIVE_APERTURES) ? selectReceiveApertures(full, readNumbers(file, RECEIVE_APERTURES)) : full;
}
