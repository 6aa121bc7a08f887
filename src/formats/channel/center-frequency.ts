import { computeMean, computeSum, createArray } from '../../util/math.ts';

const MAX_LAG_COUNT = 256;
/** The approximate number of samples that the spectrum is estimated from. */
const MAX_ANALYSED_SAMPLES = 2 ** 18;
/** The quantile of the spectrum that is taken as the noise floor. Echoes can fill more than half of the band. */
const FLOOR_QUANTILE = 0.25;
/** The echoes' band ends where the power above the floor falls to this fraction of its peak. */
const BAND_EDGE_FRACTION = 0.25;
/** A peak must exceed the floor by this many standard deviations of the floor's estimate. */
const MIN_PEAK_SIGMAS = 8;

/** Returns the autocorrelation of evenly spread traces, each without its mean, and the number of samples used. */
function computeAutocorrelation(traces: Float32Array, sampleCount: number, lagCount: number) {
  const correlation = new Float64Array(lagCount);
  const stride = sampleCount * (Math.floor(traces.length / MAX_ANALYSED_SAMPLES) | 1);
  let analysedCount = 0;
  for (let start = 0; start < traces.length; start += stride) {
    const stored = traces.subarray(start, start + sampleCount);
    const mean = stored.reduce((sum, value) => sum + value, 0) / sampleCount;
    const trace = stored.map((value) => value - mean);
    for (let lag = 0; lag < lagCount; lag++) {
      let sum = 0;
      for (let index = lag; index < sampleCount; index++)
        sum += (trace[index] as number) * (trace[index - lag] as number);
      (correlation[lag] as number) += sum;
    }
    analysedCount += sampleCount;
  }
  return { correlation: [...correlation], analysedCount };
}

/**
 * Estimates the centre frequency of RF traces: the centroid of the strongest band of their Blackman-Tukey spectrum,
 * above its noise floor. The lobe at 0 Hz, which an offset or a drifting baseline causes, is excluded.
 */
export function estimateCenterMHz(traces: Float32Array, sampleCount: number, samplingMHz: number): number {
  const lagCount = Math.min(MAX_LAG_COUNT, Math.ceil(sampleCount / 4));
  const { correlation, analysedCount } = computeAutocorrelation(traces, sampleCount, lagCount);
  const windowed = correlation.map(
    (value, lag) => (lag ? 2 : 1) * value * Math.cos((Math.PI * lag) / (2 * lagCount)) ** 2,
  );
  // Bin k is at k / (4 lagCount) cycles per sample.
  const spectrum = createArray(2 * lagCount + 1, (bin) =>
    computeSum(windowed.map((value, lag) => value * Math.cos((Math.PI * bin * lag) / (2 * lagCount)))),
  );
  const floor = Math.max(spectrum.toSorted((a, b) => a - b)[Math.floor(FLOOR_QUANTILE * spectrum.length)] as number, 0);
  // Side lobes alternate in sign every two bins, so a mean over 5 bins falls steadily from the lobe at 0 Hz.
  const smoothed = spectrum.map((_, bin) => computeMean(spectrum.slice(Math.max(bin - 2, 0), bin + 3)) - floor);
  const firstBin = smoothed.findIndex((power, bin) => bin > 1 && power < (smoothed[bin + 1] as number));
  const excess = smoothed.map((power, bin) => (firstBin >= 0 && bin >= firstBin ? power : 0));
  const peak = Math.max(...excess);
  if (!(peak > MIN_PEAK_SIGMAS * floor * Math.sqrt(lagCount / analysedCount))) {
    throw new Error(
      'the file states no centre frequency, and its first frame has no echo to estimate one from; set centerMHz',
    );
  }
  const [peakBin, edgePower] = [excess.indexOf(peak), BAND_EDGE_FRACTION * peak];
  const start = excess.findLastIndex((power, bin) => bin < peakBin && power < edgePower) + 1;
  const end = excess.findIndex((power, bin) => bin > peakBin && power < edgePower);
  const band = excess.slice(start, end < 0 ? undefined : end);
  const centreBin = start + computeSum(band.map((power, offset) => power * offset)) / computeSum(band);
  return (centreBin * samplingMHz) / (4 * lagCount);
}
