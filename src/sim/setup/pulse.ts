import { clamp, computeSum, convertDbToAmplitude, createArray, sinc } from '../../util/math.ts';
import type { Setup } from './schema.ts';

export type Complex = readonly [number, number];

/** The two-way waveform of a point's echo, centred on time zero. */
export interface Pulse {
  /** In amplitude x microseconds. It is zero outside the band. */
  spectrum(frequencyMHz: number): Complex;
  bandMHz: readonly [number, number];
  centerMHz: number;
  /** The width of the spectrum at -6 dB. */
  bandwidthPercent: number;
  /** Beyond this time from its centre, it is below -70 dB. */
  halfDurationUs: number;
}

type Spectrum = Pulse['spectrum'];

const GRID_POINTS = 512;
/**
 * The band's upper edge is tapered between the last frequencies that exceed these fractions of the peak, to limit
 * ringing.
 */
const TAPER_LEVELS = { from: 1e-2, to: 2e-3 };
/** The lower edge has a much lower threshold, because elements receive only low frequencies from far off their axis. */
const LOW_END_LEVEL = 1e-4;
const TAIL_LEVEL = convertDbToAmplitude(-70);
/** The magnitude ratio of DFT bin 1 to bin 0 is 0 for a constant, and at least 0.5 for a smooth unipolar pulse. */
const MAX_BASELINE_BIN_RATIO = 0.25;

const computeMagnitude = ([re, im]: Complex) => Math.hypot(re, im);

/** The spectrum of a cosine with a Gaussian envelope of peak 1, with its DC component subtracted. */
function createGaussianSpectrum({ centerMHz, bandwidthPercent }: { centerMHz: number; bandwidthPercent: number }) {
  const sigmaMHz = (centerMHz * bandwidthPercent) / 100 / Math.sqrt(8 * Math.LN2);
  const evaluateGaussian = (offsetMHz: number) => Math.exp(-0.5 * (offsetMHz / sigmaMHz) ** 2);
  const evaluateSpectrum = (f: number) =>
    (evaluateGaussian(f - centerMHz) +
      evaluateGaussian(f + centerMHz) -
      2 * evaluateGaussian(centerMHz) * evaluateGaussian(f)) /
    (2 * sigmaMHz * Math.sqrt(2 * Math.PI));
  return { evaluateSpectrum, topMHz: centerMHz + 5 * sigmaMHz };
}

/**
 * Returns the Fourier transform of impulses of `values`, `stepUs` apart from `firstUs`. The phasor advances by one
 * complex multiplication per impulse, which is several times faster than a sine and a cosine.
 */
const createFourierTransform =
  (values: readonly number[], firstUs: number, stepUs: number): Spectrum =>
  (frequencyMHz) => {
    const radiansPerUs = -2 * Math.PI * frequencyMHz;
    const [stepRe, stepIm] = [Math.cos(radiansPerUs * stepUs), Math.sin(radiansPerUs * stepUs)];
    let [phasorRe, phasorIm] = [Math.cos(radiansPerUs * firstUs), Math.sin(radiansPerUs * firstUs)];
    let [re, im] = [0, 0];
    for (let index = 0; index < values.length; index++) {
      const value = values[index] as number;
      re += value * phasorRe;
      im += value * phasorIm;
      const nextRe = phasorRe * stepRe - phasorIm * stepIm;
      phasorIm = phasorRe * stepIm + phasorIm * stepRe;
      phasorRe = nextRe;
    }
    return [re, im];
  };

const scaleComplex = ([re, im]: Complex, factor: number): Complex => [re * factor, im * factor];

/**
 * Subtracts a constant offset, which a digitiser adds and no transducer passes. An offset fills bin 0 of the record's
 * Fourier transform and leaves bin 1 empty, whereas a pulse's own low frequencies fill both.
 */
function removeBaseline(samples: readonly number[]): readonly number[] {
  const sum = computeSum(samples);
  const firstBin = createFourierTransform(samples, 0, 1)(1 / samples.length);
  if (computeMagnitude(firstBin) >= MAX_BASELINE_BIN_RATIO * Math.abs(sum)) return samples;
  return samples.map((value) => value - sum / samples.length);
}

/** `extentUs` is the time from a sampled pulse's centre to its farthest sample. */
function createRawSpectrum(pulse: Setup['pulse']): { spectrum: Spectrum; topMHz: number; extentUs?: number } {
  if (pulse.kind === 'sampled') {
    const { samplingMHz } = pulse;
    if (new Set(pulse.samples).size === 1)
      throw new Error(`pulse.samples: all samples are ${pulse.samples[0] || 'zero'}`);
    const samples = removeBaseline(pulse.samples);
    const energy = computeSum(samples.map((value) => value ** 2));
    if (!(energy > 0 && energy < Infinity))
      throw new Error(`pulse.samples: the energy is ${energy}; rescale the samples`);
    const centre = computeSum(samples.map((value, index) => index * value ** 2)) / energy;
    return {
      spectrum: createFourierTransform(
        samples.map((value) => value / samplingMHz),
        -centre / samplingMHz,
        1 / samplingMHz,
      ),
      topMHz: samplingMHz / 2,
      extentUs: Math.max(centre, samples.length - 1 - centre) / samplingMHz,
    };
  }
  const { evaluateSpectrum, topMHz } = createGaussianSpectrum(pulse);
  if (pulse.kind === 'gaussian') return { spectrum: (f) => [evaluateSpectrum(f), 0], topMHz };

  // A square wave, filtered by the transducer's response, which has a gain of 1 at `centerMHz`.
  const { cycles, centerMHz } = pulse;
  const halfPeriodUs = 0.5 / centerMHz;
  const square = createFourierTransform(
    createArray(2 * cycles, (half) => (half % 2 ? -1 : 1)),
    (0.5 - cycles) * halfPeriodUs,
    halfPeriodUs,
  );
  return {
    spectrum: (f) =>
      scaleComplex(
        square(f),
        (halfPeriodUs * sinc(f * halfPeriodUs) * evaluateSpectrum(f)) / evaluateSpectrum(centerMHz),
      ),
    topMHz,
  };
}

/** Returns a function that finds the first and last frequency at which `spectrum` exceeds `fraction` of its peak. */
function createBandFinder(spectrum: Spectrum, topMHz: number) {
  const stepMHz = topMHz / (8 * GRID_POINTS);
  const magnitudes = createArray(8 * GRID_POINTS + 1, (index) => computeMagnitude(spectrum(index * stepMHz)));
  const peak = Math.max(...magnitudes);
  return (fraction: number) => {
    const exceedsThreshold = (magnitude: number) => magnitude > fraction * peak;
    return [
      magnitudes.findIndex(exceedsThreshold) * stepMHz,
      magnitudes.findLastIndex(exceedsThreshold) * stepMHz,
    ] as const;
  };
}

function computeHalfDurationUs(spectrum: Spectrum, [lowMHz, highMHz]: readonly [number, number], extentUs = 0): number {
  const tickUs = 0.23 / (highMHz - lowMHz);
  // The search covers the full pulse, and the ringing that the band's edges add.
  const tickCount = Math.max(GRID_POINTS, Math.ceil(extentUs / tickUs) + GRID_POINTS / 2);
  // Half-integer multiples of the step are evenly spaced across DC, so the waveform is periodic.
  const stepMHz = (highMHz - lowMHz) / tickCount;
  const firstMHz = (Math.floor(lowMHz / stepMHz) + 0.5) * stepMHz;
  const values = createArray(tickCount + 1, (index) => spectrum(firstMHz + index * stepMHz));
  const [cosines, sines] = [0, 1].map((part) =>
    createFourierTransform(
      values.map((value) => value[part] as number),
      firstMHz,
      stepMHz,
    ),
  ) as [Spectrum, Spectrum];
  const computeLevel = (tick: number) => Math.abs(cosines(tick * tickUs)[0]) + Math.abs(sines(tick * tickUs)[1]);
  const peak = Math.max(
    ...createArray(GRID_POINTS, (index) => computeLevel(Math.floor((index * tickCount) / GRID_POINTS))),
  );
  let endTick = tickCount;
  while (endTick > 0 && computeLevel(endTick - 1) <= TAIL_LEVEL * peak) endTick--;
  return endTick * tickUs;
}

export function createPulse(spec: Setup['pulse']): Pulse {
  const raw = createRawSpectrum(spec);
  const findBand = createBandFinder(raw.spectrum, raw.topMHz);
  const [, taperStartMHz] = findBand(TAPER_LEVELS.from);
  const [, lastMHz] = findBand(TAPER_LEVELS.to);
  const [lowMHz] = findBand(LOW_END_LEVEL);
  const halfAmplitudeBand = findBand(0.5);
  // The taper has a minimum width, for spectra that end abruptly, as those of coarsely sampled pulses can.
  const highMHz = Math.max(lastMHz, taperStartMHz + 0.06 * (taperStartMHz - lowMHz));
  const computeTaper = (fraction: number) => Math.sin((Math.PI / 2) * clamp(fraction, 0, 1)) ** 2;
  const bottomMHz = Math.max(0, lowMHz - 0.06 * (highMHz - lowMHz));
  const spectrum: Spectrum = (f) =>
    scaleComplex(
      raw.spectrum(f),
      computeTaper((highMHz - f) / (highMHz - taperStartMHz)) *
        (bottomMHz > 0 ? computeTaper((f - bottomMHz) / (lowMHz - bottomMHz)) : 1),
    );

  const centerMHz = spec.kind === 'sampled' ? (halfAmplitudeBand[0] + halfAmplitudeBand[1]) / 2 : spec.centerMHz;
  const bandMHz = [bottomMHz, highMHz] as const;
  const bandwidthPercent = clamp((100 * (halfAmplitudeBand[1] - halfAmplitudeBand[0])) / centerMHz, 1, 200);
  return {
    spectrum,
    bandMHz,
    centerMHz,
    bandwidthPercent,
    halfDurationUs: computeHalfDurationUs(spectrum, bandMHz, raw.extentUs),
  };
}
