import { type Container, readNumber, readNumbers, requireArray } from '../arrays.ts';
import {
  createCarrier,
  createFrameReader,
  createPlaneWaveTransmits,
  createProbeElements,
  deriveRates,
} from './layout.ts';
import { CENTRE_CROSSING, type RecordingEntry, type StoredRecording } from './recording.ts';

// Reads the PICMUS challenge's plane-wave files. Time zero is when a wave crosses the array's centre.

export const listPicmusRecordings = (file: Container): RecordingEntry[] =>
  file
    .listChildren('US')
    .filter((name) => name.startsWith('US_DATASET'))
    .map((name) => ({ name, read: () => readPicmusFile(file, `US/${name}`) }));

function readPicmusFile(file: Container, root: string): StoredRecording {
  const modulationHz = readNumber(file, `${root}/modulation_frequency`, 0);
  // RF files also store an imaginary part, which is all zero.
  const { frames, inner, readFrame } = createFrameReader(
    requireArray(file, modulationHz ? `${root}/data` : `${root}/data/real`),
    3,
  );
  const [waveCount, channels = 0, samples = 0] = inner;
  const [angles, geometry] = [readNumbers(file, `${root}/angles`), readNumbers(file, `${root}/probe_geometry`)];
  if (angles.length !== waveCount || geometry.length !== 3 * channels)
    throw new Error(
      `angles (${angles.length} values) or probe_geometry (${geometry.length} values) does not match the data (${waveCount} waves, ${channels} channels)`,
    );
  const startSeconds = readNumber(file, `${root}/initial_time`, 0);
  return {
    frames,
    readFrame,
    acquisition: {
      elements: createProbeElements(channels, (element, axis) => geometry[axis * channels + element]),
      channels,
      samples,
      samplingMHz: readNumber(file, `${root}/sampling_frequency`) / 1e6,
      centerMHz: modulationHz / 1e6 || undefined,
      soundSpeedMS: readNumber(file, `${root}/sound_speed`),
      carrier: modulationHz ? createCarrier(modulationHz, startSeconds) : undefined,
      ...deriveRates(readNumber(file, `${root}/PRF`, 0), waveCount),
    },
    transmits: createPlaneWaveTransmits(angles, startSeconds),
    timeZero: CENTRE_CROSSING,
    firstSampleUs: 1e6 * startSeconds,
    assumed: { firstSampleUs: !file.getArray(`${root}/initial_time`) },
  };
}
