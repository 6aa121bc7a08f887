import { computeSum, createArray, sinc } from '../util/math.ts';
import { evaluateWindow } from './windows.ts';

/** The filter's radius, in periods of its cutoff frequency. A longer filter would ring around bright points. */
const RADIUS_PERIODS = 2;
const MAX_RADIUS_SAMPLES = 4096;

/**
 * Returns the low-pass filter's -6 dB frequency: half the bandwidth, or less if the negative-frequency alias would
 * pass.
 */
export function computeCutoffMHz(samplingMHz: number, centerMHz: number, bandwidthPercent: number): number {
  const aliasMHz = Math.abs(2 * centerMHz - samplingMHz * Math.round((2 * centerMHz) / samplingMHz));
  if (aliasMHz < 0.05 * centerMHz) {
    throw new Error(
      `sampling at ${samplingMHz.toPrecision(3)} MHz folds a ${centerMHz.toPrecision(3)} MHz echo onto itself`,
    );
  }
  return Math.min((centerMHz * bandwidthPercent) / 200, 0.4 * aliasMHz);
}

/**
 * Returns interleaved complex taps that convert real RF to its band-limited analytic signal: a windowed-sinc low-pass
 * filter, shifted to `centerMHz`.
 */
export function designAnalyticTaps(
  samplingMHz: number,
  centerMHz: number,
  lowPassMHz: number,
): Float32Array<ArrayBuffer> {
  const radius = Math.min(Math.ceil((RADIUS_PERIODS * samplingMHz) / lowPassMHz), MAX_RADIUS_SAMPLES);
  const lowPass = createArray(2 * radius - 1, (tap) => {
    const offset = tap + 1 - radius;
    return sinc((2 * lowPassMHz * offset) / samplingMHz) * evaluateWindow('hann', offset / radius);
  });
  const gain = 2 / computeSum(lowPass);
  return Float32Array.from(
    lowPass.flatMap((weight, tap) => {
      const angle = (2 * Math.PI * centerMHz * (radius - 1 - tap)) / samplingMHz;
      return [gain * weight * Math.cos(angle), gain * weight * Math.sin(angle)];
    }),
  );
}
