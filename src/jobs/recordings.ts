// Simulates or beamforms multi-frame channel data into one array.
import type { Beamformer } from '../beamform/beamformer.ts';
import { type ChannelData, checkWritable, countTransmitValues, MAX_ARRAY_VALUES } from '../data/acquisition.ts';
import { moveScatterers, type ScattererList } from '../formats/scatterers.ts';
import type { Simulator } from '../sim/simulator.ts';
import { splitIntoChunks } from '../util/math.ts';

interface RecordingJob {
  frames: number;
  frameRateHz: number;
  seed: number;
  onProgress?(fraction: number): void;
}

/**
 * Simulates `frames` frames, with moving scatterers and independent noise. `values` is indexed
 * `[frame][transmit][channel][sample]`.
 */
export async function simulateRecording(
  simulator: Simulator,
  scattererList: ScattererList,
  { frames, frameRateHz, seed, onProgress }: RecordingJob,
): Promise<ChannelData & { values: Float32Array }> {
  const { acquisition } = simulator;
  checkWritable({ acquisition, frames });
  const frameLength = acquisition.transmits.length * countTransmitValues(acquisition);
  const values = new Float32Array(frames * frameLength);
  for (let frame = 0; frame < frames; frame++) {
    const runOptions = {
      seed,
      instance: frame,
      onProgress: (fraction: number) => onProgress?.((frame + fraction) / frames),
    };
    values.set(
      await simulator.channelData(moveScatterers(scattererList, frame / frameRateHz), runOptions),
      frame * frameLength,
    );
  }
  return {
    acquisition: frames > 1 ? { ...acquisition, frameRateHz } : acquisition,
    frames,
    values,
    readFrame: (frame) => values.subarray(frame * frameLength, (frame + 1) * frameLength),
  };
}

/** The approximate limit on channel data values that are held in host memory at once. */
const READ_AHEAD_VALUES = 2 ** 26;

/** Returns how many of `frames` frames to beamform in one batch. */
export const computeBatchFrameCount = ({ acquisition }: ChannelData, frames: number) =>
  Math.min(frames, Math.ceil(READ_AHEAD_VALUES / (acquisition.transmits.length * countTransmitValues(acquisition))));

/** Returns the concatenated IQ images of the frame indices in `frames`. */
export async function beamformRecording(
  beamformer: Beamformer,
  data: ChannelData,
  frames: number[],
): Promise<Float32Array> {
  const frameLength = 2 * beamformer.scan.rows * beamformer.scan.columns;
  if (frames.length * frameLength > MAX_ARRAY_VALUES)
    throw new Error(`${frames.length} IQ images of this size exceed the limit of 2 GiB; use --frame or a smaller view`);
  const values = new Float32Array(frames.length * frameLength);
  for (const { first, count } of splitIntoChunks(frames.length, computeBatchFrameCount(data, frames.length))) {
    const images = await beamformer.iq(frames.slice(first, first + count).map(data.readFrame));
    for (const [index, image] of images.entries()) values.set(image, (first + index) * frameLength);
  }
  return values;
}
