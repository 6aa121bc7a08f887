// A one-pass summary of a stack's samples, from which outliers are separated without a second pass.

import { computeSum } from '../util/math.ts';
import type { Range } from './frame.ts';
import type { FrameSamples } from './stack.ts';

/** The finite samples that share a sign, an exponent and the first four mantissa bits of their float64 value. */
export interface Bin {
  min: number;
  max: number;
  /**
   * The number of runs of equal consecutive samples. Padding therefore counts about once per row, whatever its width.
   */
  runCount: number;
}

const SELECTION_SIZE = 2 ** 15;
/** At most this fraction of the runs at each end can be outliers. */
const MAX_OUTLIER_FRACTION = 0.05;

const BIN_COUNT = 2 ** 16;

const floatView = new Float64Array(1);
/** A float64's last word is its bin's key. Like WebGPU, this assumes little-endian. */
const wordView = new Uint16Array(floatView.buffer);

/** Returns the run count of each value, indexed by the value plus `offset`. */
function countRunsByValue(samples: FrameSamples, offset: number): Uint32Array {
  const runCounts = new Uint32Array(BIN_COUNT);
  let previous = -1;
  for (let index = 0; index < samples.length; index++) {
    const key = (samples[index] as number) + offset;
    if (key !== previous) (runCounts[key] as number)++;
    previous = key;
  }
  return runCounts;
}

export const countRuns = (bins: Bin[]) => computeSum(bins.map(({ runCount }) => runCount));

export class SampleHistogram {
  readonly #runCounts = new Float64Array(BIN_COUNT);
  readonly #minima = new Float64Array(BIN_COUNT);
  readonly #maxima = new Float64Array(BIN_COUNT);
  readonly #usedKeys: number[] = [];
  readonly #selection: number[] = [];
  readonly #selectionStep: number;
  #nextSelectedIndex = 0;

  /** `sampleCount` is the total that `add` will receive. */
  constructor(sampleCount: number) {
    this.#selectionStep = Math.floor(sampleCount / SELECTION_SIZE) | 1;
  }

  /** Ignores samples that are not finite or lie within `padding`. */
  add(samples: FrameSamples, padding?: Range): void {
    const [paddingLow, paddingHigh] = padding ?? [Infinity, Infinity];
    if (samples.BYTES_PER_ELEMENT <= 2 && samples.length >= BIN_COUNT) {
      // Counting each 16-bit value first is faster than binning each sample.
      const offset = samples instanceof Uint16Array ? 0 : BIN_COUNT / 2;
      const runCounts = countRunsByValue(samples, offset);
      for (let index = 0; index < BIN_COUNT; index++) {
        const value = index - offset;
        if (runCounts[index] && (value < paddingLow || value > paddingHigh))
          this.#addRuns(value, runCounts[index] as number);
      }
    } else {
      for (let index = 0; index < samples.length; index++) {
        const sample = samples[index] as number;
        const isRunStart = index === 0 || sample !== samples[index - 1];
        if (isRunStart && (sample < paddingLow || sample > paddingHigh)) this.#addRuns(sample, 1);
      }
    }
    for (; this.#nextSelectedIndex < samples.length; this.#nextSelectedIndex += this.#selectionStep) {
      const sample = samples[this.#nextSelectedIndex] as number;
      if (sample < paddingLow || sample > paddingHigh) this.#selection.push(sample);
    }
    this.#nextSelectedIndex -= samples.length;
  }

  #addRuns(value: number, runCount: number): void {
    floatView[0] = value;
    const key = wordView[3] as number;
    const previousCount = this.#runCounts[key] as number;
    if (previousCount === 0) this.#usedKeys.push(key);
    if (previousCount === 0 || value < (this.#minima[key] as number)) this.#minima[key] = value;
    if (previousCount === 0 || value > (this.#maxima[key] as number)) this.#maxima[key] = value;
    this.#runCounts[key] = previousCount + runCount;
  }

  /** In ascending order. */
  listBins(): Bin[] {
    return this.#usedKeys
      .map((key) => ({ min: this.#minima[key], max: this.#maxima[key], runCount: this.#runCounts[key] }) as Bin)
      .filter(({ min }) => Number.isFinite(min))
      .sort((a, b) => a.min - b.min);
  }

  /**
   * Returns, in ascending order, the bins that are connected to the central ones by gaps of at most `maxGapRatio` times
   * their span. Echoes have a continuous distribution, so a sample beyond a larger gap is a hot pixel or padding.
   */
  findInlierBins(maxGapRatio: number): Bin[] {
    const bins = this.listBins();
    if (bins.length === 0) return bins;
    const maxOutlierCount = MAX_OUTLIER_FRACTION * countRuns(bins);
    const countTailBins = (ordered: Bin[]) => {
      let runCount = 0;
      return ordered.findIndex((bin) => {
        runCount += bin.runCount;
        return runCount > maxOutlierCount;
      });
    };
    let [first, last] = [countTailBins(bins), bins.length - 1 - countTailBins(bins.toReversed())];
    const getBin = (index: number) => bins[index] as Bin;
    while (first > 0 || last < bins.length - 1) {
      const maxGap = maxGapRatio * (getBin(last).max - getBin(first).min) || Infinity;
      if (first > 0 && getBin(first).min - getBin(first - 1).max <= maxGap) first--;
      else if (last < bins.length - 1 && getBin(last + 1).min - getBin(last).max <= maxGap) last++;
      else break;
    }
    return bins.slice(first, last + 1);
  }

  /** An evenly spaced selection of the samples within `[low, high]`, in ascending order. */
  selectSorted([low, high]: Range): Float64Array {
    return Float64Array.from(this.#selection.filter((sample) => sample >= low && sample <= high)).sort();
  }
}
