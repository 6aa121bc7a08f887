// Turns what a file stores into an `Acquisition`, by the same steps for every format.
import {
  type Acquisition,
  type ChannelData,
  checkAcquisition,
  countTransmitValues,
  getSpeedMmPerUs,
  type Transmit,
} from '../../data/acquisition.ts';
import { alignBeams } from '../../data/scan-geometry.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import { fitRecordedTransmit } from '../../data/wave-fit.ts';
import { estimateCenterMHz } from './center-frequency.ts';

/** Which part of a channel-data file to read, and values that replace the file's. */
export interface ChannelFileOptions {
  /** The name of a recording, or its index from 0. It is required if the file holds several. */
  recording?: string | number;
  /** The indices of the transmits to read, from 0. By default, all. */
  transmits?: readonly number[];
  /** The time of the first sample, from the file's own time zero. The pulse's time to peak and the lens still apply. */
  firstSampleUs?: number;
  /** The frequency to image at. */
  centerMHz?: number;
}

/** A value that the file omits, and that was estimated or given its tool's default. */
export type AssumedValue =
  'centerMHz' | 'soundSpeedMS' | 'pitchMm' | 'anglesDeg' | 'timeZero' | 'firstSampleUs' | 'peakDelayUs';

/** How a recording was interpreted. Times are those of the file's first transmit. */
export interface RecordingDescription {
  format: string;
  /** The recording's name in its file. */
  recording: string;
  /** The event that the file measures time from. */
  timeZero: string;
  firstSampleUs: number;
  /** The time from the start of the pulse to its peak, in formats that leave it to the reader. */
  peakDelayUs?: number;
  /** The two-way delay that the probe's lens adds. */
  lensDelayUs?: number;
  /** The pulse's frequency, if the image is formed at another, as in harmonic imaging. */
  transmitMHz?: number;
  assumed: AssumedValue[];
}

/** A wave, or each element's delay (NaN if it is off). `startUs` is the first sample's time on the same clock. */
export type StoredTransmit = { startUs: number; firstReceiver?: number } & (
  | Pick<Transmit, 'wave' | 'aperture'>
  | { delaysUs: number[]; weights?: number[] }
);

export interface StoredRecording
  extends Omit<ChannelData, 'acquisition'>,
    Omit<RecordingDescription, 'format' | 'recording' | 'assumed'> {
  acquisition: Omit<Acquisition, 'transmits' | 'centerMHz' | 'soundSpeedMS'> &
    Partial<Pick<Acquisition, 'centerMHz' | 'soundSpeedMS'>>;
  transmits: StoredTransmit[];
  /** Whether the directions of focused waves are the file's. If not, they are derived from all the foci. */
  hasBeamAxes?: boolean;
  assumed?: Partial<Record<AssumedValue, boolean>>;
  warnings?: string[];
}

export interface RecordingEntry {
  name: string;
  read(options: ChannelFileOptions & { fileName?: string }): StoredRecording;
}

export const DEFAULT_SOUND_SPEED_M_S = 1540;
export const FIRST_FIRING = 'the first element transmits';
export const CENTRE_CROSSING = 'the wave crosses the centre of the array';

/** Imaging at more than this multiple of the pulse's frequency is harmonic imaging. */
const MIN_HARMONIC_RATIO = 1.4;
/** The cutoff of the demodulation filter in harmonic imaging, as a fraction of the distance to the fundamental. */
const HARMONIC_CUTOFF_FRACTION = 0.4;

function selectTransmits(stored: StoredRecording, indices: readonly number[]): StoredRecording {
  const count = stored.transmits.length;
  const invalidIndex = indices.find((index) => index >= count);
  if (invalidIndex !== undefined)
    throw new RangeError(`there is no transmit ${invalidIndex}; transmit indices must be from 0 to ${count - 1}`);
  const length = countTransmitValues(stored.acquisition);
  return {
    ...stored,
    transmits: indices.map((index) => stored.transmits[index] as StoredTransmit),
    readFrame(frame) {
      const [values, selected] = [stored.readFrame(frame), new Float32Array(indices.length * length)];
      for (const [position, index] of indices.entries())
        selected.set(values.subarray(index * length, (index + 1) * length), position * length);
      return selected;
    },
  };
}

function fitTransmit(
  { elements }: StoredRecording['acquisition'],
  stored: StoredTransmit,
  medium: { mmPerUs: number; centerMHz: number },
): Transmit {
  const { startUs, firstReceiver = 0 } = stored;
  if ('wave' in stored) return { ...stored, firstReceiver };
  const { delaysUs, weights = [] } = stored;
  const activeWeights = weights.filter((_, element) => Number.isFinite(delaysUs[element]));
  if (activeWeights.some((weight) => weight > 0) && activeWeights.some((weight) => weight < 0))
    throw new Error('its elements have opposite polarities; encoded transmits are not supported');
  const activeDelaysUs = delaysUs.map((delayUs, element) => (weights[element] === 0 ? Number.NaN : delayUs));
  return { ...fitRecordedTransmit(elements, activeDelaysUs, startUs, medium), firstReceiver };
}

/** Applies `options`, fills in what the file omits, and fits the waves and the scan. */
export function completeRecording(complete: StoredRecording, options: ChannelFileOptions) {
  const stored = options.transmits ? selectTransmits(complete, options.transmits) : complete;
  const { frames, readFrame, timeZero, peakDelayUs, lensDelayUs, warnings = [] } = stored;
  const { elements, samples, samplingMHz, carrier, soundSpeedMS = DEFAULT_SOUND_SPEED_M_S } = stored.acquisition;
  const { firstSampleUs = stored.firstSampleUs } = options;
  if (frames < 1) throw new Error('the channel data has no frames');
  const statedMHz = options.centerMHz ?? stored.acquisition.centerMHz;
  // A wrong unit must be reported as such, before it makes an estimate or a fit fail.
  const placeholder: Transmit = {
    wave: { kind: 'plane', point: [0, 0], direction: [0, 1] },
    startUs: 0,
    firstReceiver: 0,
  };
  checkAcquisition({
    ...stored.acquisition,
    centerMHz: statedMHz ?? 1,
    soundSpeedMS,
    transmits: stored.transmits.map(() => placeholder),
  });
  const readRf = () => (carrier ? readFrame(0).filter((_, index) => index % 2 === 0) : readFrame(0));
  const centerMHz = statedMHz ?? estimateCenterMHz(readRf(), samples, samplingMHz);

  const transmitMHz = stored.transmitMHz ?? stored.acquisition.centerMHz ?? centerMHz;
  const isHarmonic = centerMHz > MIN_HARMONIC_RATIO * transmitMHz;
  const harmonicPercent = 200 * HARMONIC_CUTOFF_FRACTION * (1 - transmitMHz / centerMHz);
  const medium = { mmPerUs: getSpeedMmPerUs({ soundSpeedMS }), centerMHz: isHarmonic ? transmitMHz : centerMHz };
  const transmits = stored.transmits.map((transmit, index) =>
    runWithErrorContext(`transmit ${options.transmits?.[index] ?? index}`, () =>
      fitTransmit(
        stored.acquisition,
        { ...transmit, startUs: transmit.startUs + (firstSampleUs - stored.firstSampleUs) },
        medium,
      ),
    ),
  );
  const assumed: StoredRecording['assumed'] = {
    ...stored.assumed,
    centerMHz: statedMHz === undefined,
    soundSpeedMS: stored.acquisition.soundSpeedMS === undefined,
    ...(options.firstSampleUs !== undefined && { firstSampleUs: false }),
  };
  return {
    frames,
    readFrame,
    acquisition: {
      ...stored.acquisition,
      transmits: stored.hasBeamAxes ? transmits : alignBeams(elements, transmits, medium),
      centerMHz,
      soundSpeedMS,
      ...(isHarmonic && { bandwidthPercent: Math.min(harmonicPercent, stored.acquisition.bandwidthPercent ?? 200) }),
    },
    description: {
      timeZero,
      firstSampleUs,
      peakDelayUs,
      lensDelayUs,
      transmitMHz: isHarmonic ? transmitMHz : undefined,
      assumed: (Object.keys(assumed) as AssumedValue[]).filter((key) => assumed[key]),
    },
    warnings: assumed.centerMHz
      ? [
          ...warnings,
          `the file states no centre frequency, so ${centerMHz.toPrecision(3)} MHz was estimated from the echoes`,
        ]
      : warnings,
  };
}
