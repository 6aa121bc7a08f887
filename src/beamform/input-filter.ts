import type { Acquisition } from '../data/acquisition.ts';
import { createArray } from '../util/math.ts';
import { computeCutoffMHz, designAnalyticTaps } from './demodulation.ts';
import type { ImagingSettings } from './settings.ts';

/** Decimation leaves at least this many IQ samples per period of the low-pass cutoff frequency. */
const SAMPLES_PER_CUTOFF_PERIOD = 10;
/** The bands of IQ data stay within this fraction of the sampling rate from the centre frequency. */
const MAX_IQ_HALF_BAND = 0.4;

/** Returns analytic filters for `bandCount` bands that overlap by half, and together span `centerMHz ± halfBandMHz`. */
function designBandTaps(samplingMHz: number, centerMHz: number, halfBandMHz: number, bandCount: number) {
  const cutoffMHz = (2 * halfBandMHz) / (bandCount + 1);
  return createArray(bandCount, (band) =>
    designAnalyticTaps(samplingMHz, centerMHz + (band - (bandCount - 1) / 2) * cutoffMHz, cutoffMHz),
  );
}

/**
 * Returns the filter that precedes the delay kernels, with the taps of each frequency band: a demodulator for RF, a
 * band-pass filter for IQ data, or the identity if the data only needs reordering.
 */
export function designInputFilter(
  { samplingMHz, centerMHz, carrier }: Acquisition,
  { domain, bandwidthPercent, frequencyBands }: ImagingSettings,
) {
  const identity = {
    tapsByBand: [Float32Array.of(1, 0)],
    stride: 1,
    mixingMHz: 0,
    carrier: carrier ?? { frequencyMHz: 0, startTurns: 0 },
  };
  if (carrier) {
    if (frequencyBands === 1) return identity;
    const halfBandMHz = Math.min((centerMHz * bandwidthPercent) / 200, MAX_IQ_HALF_BAND * samplingMHz);
    const tapsByBand = designBandTaps(samplingMHz, centerMHz - carrier.frequencyMHz, halfBandMHz, frequencyBands);
    // An analytic filter has a gain of 2, for the negative frequencies that it removes from RF.
    return { ...identity, tapsByBand: tapsByBand.map((taps) => taps.map((tap) => tap / 2)) };
  }
  if (domain === 'rf') {
    if (samplingMHz < 3 * centerMHz)
      throw new Error(
        `domain must be iq, not rf: sampling at ${samplingMHz} MHz gives under 3 samples per period of ${centerMHz} MHz`,
      );
    return identity;
  }
  const lowPassMHz = computeCutoffMHz(samplingMHz, centerMHz, bandwidthPercent);
  return {
    tapsByBand: designBandTaps(samplingMHz, centerMHz, lowPassMHz, frequencyBands),
    stride: Math.max(1, Math.floor(samplingMHz / (SAMPLES_PER_CUTOFF_PERIOD * lowPassMHz))),
    mixingMHz: centerMHz,
    carrier: { frequencyMHz: centerMHz, startTurns: 0 },
  };
}
