// A clinical scanner's processing between envelope detection and display.
import type { ScannerFilter, SpeckleProbe } from '../../kernels/shaders.generated.ts';
import { MAX_LOOK_COUNT } from '../../kernels/sim/speckle.ts';
import { clamp } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import { type Pair, SPECKLE_DB } from './components.ts';
import { IDENTITY_SCREEN } from './screen.ts';

/** Spatial or frequency compounding, or persistence. `pixelAspect` is a grid pixel's width over its height. */
export function drawLooks(random: Random, pixelAspect: number): Partial<SpeckleProbe> {
  const lookCount = random.integer(2, MAX_LOOK_COUNT);
  if (random.bernoulli(0.25)) return { lookCount, hasPersistence: 1 };
  return { lookCount, steering: random.bernoulli(0.5) ? random.uniform(0.05, 0.3) * pixelAspect : 0 };
}

/** The blur that edge enhancement subtracts is `ratio` times the point spread's `sigmaPx`, up to 6 pixels. */
const scaleSigma = (ratio: number, sigmaPx: number) => Math.min(ratio * sigmaPx, 6);

/** Smoothing, a speckle filter and edge enhancement, for a point spread of `sigma` grid pixels. */
export function drawScannerFilter(random: Random, sigma: Pair): ScannerFilter {
  const strength = random.bernoulli(0.15) ? 2 : 1;
  const drawFineSigma = (side: number) => strength * Math.min(random.uniform(0.3, 1) * Math.max(side, 1), 2);
  const fineSigma: Pair = random.bernoulli(0.7) ? [drawFineSigma(0.6 * sigma[0]), drawFineSigma(sigma[1])] : [0, 0];
  const coarseRatio = random.uniform(1, 3);
  const coarseSigma: Pair = [
    Math.hypot(fineSigma[0], random.bernoulli(0.45) ? scaleSigma(coarseRatio, sigma[0]) : 0),
    Math.hypot(fineSigma[1], scaleSigma(coarseRatio, sigma[1])),
  ];
  const streakScale = random.uniform(0.6, 1.4);
  return {
    isEnabled: 1,
    fineSigma,
    coarseSigma,
    enhancement: random.bernoulli(0.6) ? random.uniform(0, 1.3) : 0,
    streakWeight: random.bernoulli(0.4) ? random.uniform(0.3, 1) : 0,
    streakStep: [clamp(streakScale * sigma[0], 0.7, 5), clamp(streakScale * sigma[1], 0.7, 3)],
  };
}

/** Edge enhancement alone, which raises the speckle's contrast above that of any dynamic range. */
export const drawEdgeEnhancement = (random: Random, sigma: Pair): ScannerFilter => ({
  ...IDENTITY_SCREEN.scannerFilter,
  isEnabled: 1,
  coarseSigma: [
    random.bernoulli(0.3) ? scaleSigma(random.uniform(1, 3), sigma[0]) : 0,
    scaleSigma(random.uniform(1, 3), sigma[1]),
  ],
  enhancement: random.uniform(0.3, 1.3),
});

/** The approximate deviation of the speckle in grey from 0 to 1, after the looks and the linear part of `filter`. */
export function estimateSpeckleDeviation(probe: SpeckleProbe, sigma: Pair, filter: ScannerFilter): number {
  // The covariance of two Gaussian blurs of speckle whose autocorrelation is a Gaussian of the point spread's sigma.
  const computeCovariance = (first: Pair, second: Pair) =>
    (sigma[0] / Math.hypot(sigma[0], first[0], second[0])) * (sigma[1] / Math.hypot(sigma[1], first[1], second[1]));
  const { fineSigma: fine, coarseSigma: coarse, enhancement: gain } = filter;
  const varianceRatio =
    (1 + gain) ** 2 * computeCovariance(fine, fine) -
    2 * gain * (1 + gain) * computeCovariance(fine, coarse) +
    gain ** 2 * computeCovariance(coarse, coarse);
  return ((probe.speckle * SPECKLE_DB) / probe.rangeDb) * Math.sqrt(varianceRatio / probe.lookCount);
}
