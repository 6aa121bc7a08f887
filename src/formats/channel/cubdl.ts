import { createElementArray, getSpeedMmPerUs, type ProbeElement } from '../../data/acquisition.ts';
import { computeMean, createArray } from '../../util/math.ts';
import {
  type Container,
  readNumber,
  readNumbers,
  readOptionalNumber,
  readOptionalNumbers,
  requireArray,
} from '../arrays.ts';
import { createFrameReader, createPlaneWave, createProbeElements, parseFrameShape } from './layout.ts';
import {
  CENTRE_CROSSING,
  DEFAULT_SOUND_SPEED_M_S,
  FIRST_FIRING,
  type RecordingEntry,
  type StoredRecording,
} from './recording.ts';

// Reads the plane-wave files of the Challenge on Ultrasound Beamforming with Deep Learning. Each of its sources has
// its own fields and time zero, which the challenge's loaders select by the prefix of the file's name.

interface SourceConventions {
  timeZero: typeof FIRST_FIRING | typeof CENTRE_CROSSING;
  /** The field with the time of the first sample. Without one, that time is 0. */
  startField?: string;
  /** For files that have no element positions. */
  pitchMm?: number;
  /** The delay of the echoes that the loader corrects, in periods. */
  delayPeriods?: number;
}

const SOURCES = {
  TSH: { timeZero: FIRST_FIRING, pitchMm: 0.3 },
  MYO: { timeZero: FIRST_FIRING, pitchMm: 0.3 },
  UFL: { timeZero: CENTRE_CROSSING, startField: 'channel_data_t0', pitchMm: 0.245 },
  EUT: { timeZero: FIRST_FIRING, delayPeriods: 10 },
  INS: { timeZero: FIRST_FIRING, startField: 'start_time' },
  OSL: { timeZero: CENTRE_CROSSING, startField: 'start_time' },
  JHU: { timeZero: CENTRE_CROSSING, startField: 'time_zero' },
} satisfies Record<string, SourceConventions>;
type Source = keyof typeof SOURCES;

/** The INS files' own angles are not used: their loader spaces them evenly up to this angle. */
const INS_MAX_ANGLE_RAD = (16 * Math.PI) / 180;
/** The TSH files have one row for each element, which holds all its transmits. */
const TSH_ELEMENT_COUNT = 128;

export const listCubdlRecordings = (file: Container): RecordingEntry[] =>
  file.getArray('channel_data')
    ? [{ name: 'channel_data', read: ({ fileName }) => readCubdlFile(file, fileName) }]
    : [];

/** `transmit_direction` holds (azimuth, elevation): along its first axis in OSL files, and along its last in others. */
function readDirections(file: Container) {
  const values = readOptionalNumbers(file, 'transmit_direction');
  const half = values.length / 2;
  const isAzimuthFirst = file.getArray('transmit_direction')?.shape[0] === 2 && !values.slice(half).some(Boolean);
  return { isAzimuthFirst, anglesRad: values.filter((_, index) => (isAzimuthFirst ? index < half : index % 2 === 0)) };
}

/** Identifies the source of a renamed file from its fields. */
function inferSource(file: Container): Source {
  const names = file.listChildren('');
  if (names.includes('channel_data_t0') || names.includes('channel_data_sampling_frequency')) return 'UFL';
  if (names.includes('time_zero')) return 'JHU';
  if (!names.includes('start_time') && !names.includes('transmit_direction')) return 'MYO';
  const { isAzimuthFirst, anglesRad } = readDirections(file);
  if (isAzimuthFirst) return 'OSL';
  return anglesRad.some(Boolean) ? 'EUT' : 'INS';
}

function readElements(file: Container, count: number, pitchMm: number | undefined): ProbeElement[] {
  if (pitchMm !== undefined) return createElementArray(count, pitchMm);
  const [positions, { shape }] = [readNumbers(file, 'element_positions'), requireArray(file, 'element_positions')];
  if (positions.length !== count && positions.length !== 3 * count)
    throw new Error(`element_positions has ${positions.length} values, but channel_data has ${count} elements`);
  const isElementFirst = positions.length > count && shape[0] === count && count !== 3;
  const getCoordinate = (element: number, axis: number) =>
    positions[isElementFirst ? 3 * element + axis : axis * count + element] ?? 0;
  const centre = computeMean(createArray(count, (element) => getCoordinate(element, 0)));
  return createProbeElements(count, (element, axis) => getCoordinate(element, axis) - (axis === 0 ? centre : 0));
}

/** Reads `[transmit, element, sample]`, or a matrix that holds `[element, transmit, sample]`. */
function readSamples(file: Container, transmitCount: number) {
  const data = requireArray(file, 'channel_data');
  if (data.complex) throw new Error('channel_data is complex, but CUBDL files hold RF');
  if (data.shape.length !== 2 || transmitCount < 2) return createFrameReader(data, 3);
  const [rowCount, columnCount] = data.shape as [number, number];
  const channels = rowCount === TSH_ELEMENT_COUNT * transmitCount ? TSH_ELEMENT_COUNT : rowCount;
  const samples = (rowCount * columnCount) / (channels * transmitCount);
  if (!Number.isInteger(samples))
    throw new Error(`channel_data is ${rowCount} x ${columnCount}, which does not hold ${transmitCount} transmits`);
  function readFrame() {
    const [stored, values] = [Float32Array.from(data.read().real), new Float32Array(rowCount * columnCount)];
    for (let trace = 0; trace < channels * transmitCount; trace++) {
      const target = (trace % transmitCount) * channels + Math.floor(trace / transmitCount);
      values.set(stored.subarray(trace * samples, (trace + 1) * samples), target * samples);
    }
    return values;
  }
  return { ...parseFrameShape([transmitCount, channels, samples], 3), readFrame };
}

function readCubdlFile(file: Container, fileName = ''): StoredRecording {
  const namedSource = /^(TSH|MYO|UFL|EUT|INS|OSL|JHU)\d{3}/.exec(fileName)?.[1] as Source | undefined;
  const source = namedSource ?? inferSource(file);
  const { timeZero, startField, pitchMm: defaultPitchMm, delayPeriods = 0 }: SourceConventions = SOURCES[source];
  const hasAngles = file.getArray('angles') !== undefined;
  if (!hasAngles && readOptionalNumbers(file, 'transmit_focus').some((metres) => metres > 0 && metres < 1))
    throw new Error('transmit_focus describes focused beams; only the plane-wave files of CUBDL are supported');

  const statedAngles = hasAngles ? readNumbers(file, 'angles') : readDirections(file).anglesRad;
  const { frames, inner, readFrame } = readSamples(file, statedAngles.length);
  const [transmitCount = 0, channels = 0, samples = 0] = inner;
  const assumesAngles = source === 'INS' && (namedSource !== undefined || !hasAngles) && transmitCount > 1;
  const anglesRad = assumesAngles
    ? createArray(transmitCount, (index) => INS_MAX_ANGLE_RAD * ((2 * index) / (transmitCount - 1) - 1))
    : statedAngles.map((angle) => (source === 'UFL' ? (angle * Math.PI) / 180 : angle));
  if (anglesRad.length !== transmitCount)
    throw new Error(`the file has ${anglesRad.length} angles, but channel_data has ${transmitCount} transmits`);
  if (anglesRad.some((angle) => !(Math.abs(angle) < Math.PI / 2)))
    throw new Error(
      `angles must be in radians, from -1.57 to 1.57, not ${anglesRad.find((angle) => !(Math.abs(angle) < Math.PI / 2))}`,
    );

  const statedPitch = readOptionalNumber(file, 'pitch');
  const hasPositions = file.getArray('element_positions') !== undefined;
  const pitchMm = hasPositions ? undefined : statedPitch ? 1000 * statedPitch : defaultPitchMm;
  const elements = readElements(file, channels, pitchMm);
  const startsSeconds = startField ? readNumbers(file, startField) : [0];
  if (startsSeconds.length !== 1 && startsSeconds.length !== transmitCount)
    throw new Error(
      `${startField} has ${startsSeconds.length} values, but channel_data has ${transmitCount} transmits`,
    );
  const [centerHz, soundSpeedMS] = [
    readOptionalNumber(file, 'modulation_frequency'),
    readOptionalNumber(file, 'sound_speed'),
  ];
  const delayUs = delayPeriods && (1e6 * delayPeriods) / readNumber(file, 'modulation_frequency');
  const halfWidthUs =
    Math.abs(elements[0]?.centre[0] ?? 0) / getSpeedMmPerUs({ soundSpeedMS: soundSpeedMS ?? DEFAULT_SOUND_SPEED_M_S });
  const assumesPitch = !hasPositions && !statedPitch;
  return {
    frames,
    readFrame,
    acquisition: {
      elements,
      channels,
      samples,
      samplingMHz:
        (readOptionalNumber(file, 'channel_data_sampling_frequency') ?? readNumber(file, 'sampling_frequency')) / 1e6,
      centerMHz: centerHz ? centerHz / 1e6 : undefined,
      soundSpeedMS,
    },
    transmits: anglesRad.map((angle, index) => ({
      wave: createPlaneWave(angle),
      startUs:
        1e6 * (startsSeconds[index] ?? (startsSeconds[0] as number)) -
        delayUs -
        (timeZero === FIRST_FIRING ? halfWidthUs * Math.abs(Math.sin(angle)) : 0),
    })),
    timeZero,
    firstSampleUs: 1e6 * (startsSeconds[0] as number),
    peakDelayUs: delayUs || undefined,
    assumed: {
      timeZero: true,
      firstSampleUs: !startField,
      peakDelayUs: delayUs > 0,
      pitchMm: assumesPitch,
      anglesDeg: assumesAngles,
    },
    warnings: [
      ...(assumesPitch
        ? [`the file has no element_positions, so the pitch of CUBDL's ${source} files, ${pitchMm} mm, is assumed`]
        : []),
      ...(assumesAngles ? ["the angles of CUBDL's INS files, -16° to 16°, are assumed"] : []),
    ],
  };
}
