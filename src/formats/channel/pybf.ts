import { checkExtent, createElementArray } from '../../data/acquisition.ts';
import { type Container, readNumber, readNumbers, requireArray } from '../arrays.ts';
import { createPlaneWaveTransmits, deriveRates } from './layout.ts';
import { CENTRE_CROSSING, type RecordingEntry, type StoredRecording } from './recording.ts';

// Reads the pybf toolbox's plane-wave files. They omit the sound speed; the toolbox assumes 1540 m/s.

const FRAMES_PATH = 'data/rf_data';

export const listPybfRecordings = (file: Container): RecordingEntry[] =>
  file.listChildren(FRAMES_PATH).includes('frame_1') ? [{ name: 'rf_data', read: () => readPybfFile(file) }] : [];

function readPybfFile(file: Container): StoredRecording {
  const mode = file.listChildren('data/tx_mode').find((name) => name.startsWith('PW_'));
  if (!mode) throw new Error('data/tx_mode has no PW_ entry; only plane-wave pybf files are supported');
  const angles = readNumbers(file, `data/tx_mode/${mode}`);
  const [channels = 0, samples = 0] = requireArray(file, `${FRAMES_PATH}/frame_1/shot_1`).shape;
  const frames = file.listChildren(FRAMES_PATH).length;
  checkExtent({ frames, transmits: angles.length, channels, samples });
  const startSeconds = -readNumber(file, 'data/correction_time_shift', 0);
  return {
    frames,
    readFrame(frame) {
      const values = new Float32Array(angles.length * channels * samples);
      for (const transmitIndex of angles.keys()) {
        const { real } = requireArray(file, `${FRAMES_PATH}/frame_${frame + 1}/shot_${transmitIndex + 1}`).read();
        if (real.length !== channels * samples)
          throw new Error(
            `frame_${frame + 1}/shot_${transmitIndex + 1} has ${real.length} samples, but the first has ${channels * samples}`,
          );
        values.set(real, transmitIndex * real.length);
      }
      return values;
    },
    acquisition: {
      elements: createElementArray(channels, 1000 * readNumber(file, 'trans_params/x_pitch')),
      channels,
      samples,
      samplingMHz: readNumber(file, 'data/f_sampling') / 1e6,
      centerMHz: readNumber(file, 'trans_params/f_central') / 1e6,
      bandwidthPercent: 100 * readNumber(file, 'trans_params/bandwidth', 0) || undefined,
      ...deriveRates(Number.NaN, angles.length, readNumber(file, 'data/fps', 0)),
    },
    transmits: createPlaneWaveTransmits(angles, startSeconds),
    timeZero: CENTRE_CROSSING,
    firstSampleUs: 1e6 * startSeconds,
  };
}
