// The adaptive beamformers as tight typed-array loops, with their default options.
import type { SumConstants } from './delay-and-sum.ts';

export const SUBARRAY_LENGTH = 32;
export const DIAGONAL_LOADING = 0.1;
/** The coherence kernel's rows are this far apart: a third of the disk's wavelength. */
export const KERNEL_STEP_MM = 0.296 / 3;

/** One column's delayed samples, as `[row][element]` of (re, im), and the range of a point's aperture in them. */
interface Aperture {
  samples: Float32Array;
  start: number;
  count: number;
  /** The offsets from the point's samples to those of its coherence kernel's other rows. */
  above: number;
  below: number;
}
type Combine = (aperture: Aperture, result: Float32Array, index: number) => void;

const [COSINES, SINES] = [Math.cos, Math.sin].map((wave) =>
  Float64Array.from({ length: 8 }, (_, phase) => wave((Math.PI * phase) / 8)),
);

const multiplyAndSum: Combine = ({ samples, start, count }, result, index) => {
  for (let phase = 0; phase < 8; phase++) {
    const cosine = COSINES[phase];
    const sine = SINES[phase];
    let roots = 0;
    let magnitudes = 0;
    for (let i = start; i < start + 2 * count; i += 2) {
      const rf = samples[i] * cosine - samples[i + 1] * sine;
      const magnitude = Math.abs(rf);
      // A division is faster than an unpredictable branch on the sign.
      roots += rf / Math.sqrt(magnitude + 1e-30);
      magnitudes += magnitude;
    }
    const product = ((roots * roots - magnitudes) * 3 * Math.PI) / (16 * (count - 1));
    result[index] += product * (cosine * cosine - sine * sine);
    result[index + 1] -= product * 2 * sine * cosine;
  }
};

const multiplyBaseband: Combine = ({ samples, start, count }, result, index) => {
  let [rootsRe, rootsIm, squaresRe, squaresIm] = [0, 0, 0, 0];
  for (let i = start; i < start + 2 * count; i += 2) {
    const gain = 1 / Math.sqrt(Math.sqrt(samples[i] * samples[i] + samples[i + 1] * samples[i + 1] + 1e-60));
    const re = gain * samples[i];
    const im = gain * samples[i + 1];
    rootsRe += re;
    rootsIm += im;
    squaresRe += re * re - im * im;
    squaresIm += 2 * re * im;
  }
  result[index] = (rootsRe * rootsRe - rootsIm * rootsIm - squaresRe) / (count - 1);
  result[index + 1] = (2 * rootsRe * rootsIm - squaresIm) / (count - 1);
};

const ROW_STRIDE = 2 * SUBARRAY_LENGTH;
/** The covariance's lower triangle, then the conjugates of the steering vector and of the summed subarrays. */
const MATRIX = new Float64Array((SUBARRAY_LENGTH + 2) * ROW_STRIDE);

/** Each diagonal of the covariance is computed by recurrence. Factoring the two extra rows substitutes them forward. */
const minimizeVariance: Combine = ({ samples, start, count }, result, index) => {
  const length = Math.min(SUBARRAY_LENGTH, count >> 1);
  const subarrayCount = count - length + 1;
  let trace = 0;
  for (let lag = 0; lag < length; lag++) {
    let [re, im, sumRe, sumIm] = [0, 0, 0, 0];
    for (let l = 0; l < subarrayCount + length - lag - 1; l++) {
      const p = start + 2 * (l + lag);
      const q = start + 2 * l;
      re += samples[p] * samples[q] + samples[p + 1] * samples[q + 1];
      im += samples[p + 1] * samples[q] - samples[p] * samples[q + 1];
      const column = l + 1 - subarrayCount;
      if (column <= 0) {
        sumRe += samples[p];
        sumIm += samples[p + 1];
        if (column < 0) continue;
      }
      MATRIX[(column + lag) * ROW_STRIDE + 2 * column] = re;
      MATRIX[(column + lag) * ROW_STRIDE + 2 * column + 1] = im;
      if (lag === 0) trace += re;
      const oldQ = start + 2 * column;
      const oldP = oldQ + 2 * lag;
      re -= samples[oldP] * samples[oldQ] + samples[oldP + 1] * samples[oldQ + 1];
      im -= samples[oldP + 1] * samples[oldQ] - samples[oldP] * samples[oldQ + 1];
    }
    MATRIX[length * ROW_STRIDE + 2 * lag] = 1;
    MATRIX[length * ROW_STRIDE + 2 * lag + 1] = 0;
    MATRIX[(length + 1) * ROW_STRIDE + 2 * lag] = sumRe;
    MATRIX[(length + 1) * ROW_STRIDE + 2 * lag + 1] = -sumIm;
  }
  let [numeratorRe, numeratorIm, denominator] = [0, 0, 0];
  for (let column = 0; column < length; column++) {
    const q = column * ROW_STRIDE;
    let inversePivot = 0;
    for (let row = column; row < length + 2; row++) {
      const p = row * ROW_STRIDE;
      let re = MATRIX[p + 2 * column];
      let im = MATRIX[p + 2 * column + 1];
      for (let k = 0; k < 2 * column; k += 2) {
        re -= MATRIX[p + k] * MATRIX[q + k] + MATRIX[p + k + 1] * MATRIX[q + k + 1];
        im -= MATRIX[p + k + 1] * MATRIX[q + k] - MATRIX[p + k] * MATRIX[q + k + 1];
      }
      if (row === column) inversePivot = 1 / Math.sqrt(re + (DIAGONAL_LOADING * trace) / length + 1e-30);
      MATRIX[p + 2 * column] = re * inversePivot;
      MATRIX[p + 2 * column + 1] = im * inversePivot;
    }
    const u = length * ROW_STRIDE + 2 * column;
    const v = u + ROW_STRIDE;
    numeratorRe += MATRIX[u] * MATRIX[v] + MATRIX[u + 1] * MATRIX[v + 1];
    numeratorIm += MATRIX[u + 1] * MATRIX[v] - MATRIX[u] * MATRIX[v + 1];
    denominator += MATRIX[u] ** 2 + MATRIX[u + 1] ** 2;
  }
  result[index] = (count * numeratorRe) / (subarrayCount * denominator);
  result[index + 1] = (count * numeratorIm) / (subarrayCount * denominator);
};

const weightByCoherence: Combine = ({ samples, start, count }, result, index) => {
  const [stepRe, stepIm] = [Math.cos((2 * Math.PI) / count), Math.sin((2 * Math.PI) / count)];
  let [cosine, sine, sumRe, sumIm, energy, cosineRe, cosineIm, sineRe, sineIm] = [1, 0, 0, 0, 1e-30, 0, 0, 0, 0];
  for (let i = start; i < start + 2 * count; i += 2) {
    const re = samples[i];
    const im = samples[i + 1];
    sumRe += re;
    sumIm += im;
    energy += re * re + im * im;
    cosineRe += re * cosine;
    cosineIm += im * cosine;
    sineRe += re * sine;
    sineIm += im * sine;
    const nextCosine = cosine * stepRe - sine * stepIm;
    sine = sine * stepRe + cosine * stepIm;
    cosine = nextCosine;
  }
  const lowEnergy = sumRe ** 2 + sumIm ** 2 + 2 * (cosineRe ** 2 + cosineIm ** 2 + sineRe ** 2 + sineIm ** 2);
  result[index] = (sumRe * lowEnergy) / (count * energy);
  result[index + 1] = (sumIm * lowEnergy) / (count * energy);
};

const UNIT_VECTORS = new Float64Array(6 * 1024);

const sumShortLags: Combine = ({ samples, start, count, above, below }, result, index) => {
  for (let element = 0; element < count; element++) {
    let energy = 1e-60;
    for (let part = 0; part < 6; part++) {
      const value = samples[start + 2 * element + (part & 1) + (part < 2 ? above : part < 4 ? 0 : below)];
      UNIT_VECTORS[6 * element + part] = value;
      energy += value * value;
    }
    const gain = 1 / Math.sqrt(energy);
    for (let part = 0; part < 6; part++) UNIT_VECTORS[6 * element + part] *= gain;
  }
  const lagCount = Math.round(count / 5);
  let total = 0;
  for (let lag = 1; lag <= lagCount; lag++) {
    let [sumRe, sumIm] = [0, 0];
    for (let i = 0; i < 6 * (count - lag); i += 2) {
      sumRe += UNIT_VECTORS[i] * UNIT_VECTORS[i + 6 * lag];
      sumIm += UNIT_VECTORS[i + 1] * UNIT_VECTORS[i + 1 + 6 * lag];
    }
    total += (sumRe + sumIm) / (count - lag);
  }
  result[index] = Math.max(total / lagCount, 0);
};

const COMBINERS = {
  dmas: multiplyAndSum,
  bdmas: multiplyBaseband,
  mv: minimizeVariance,
  gcf: weightByCoherence,
  slsc: sumShortLags,
};

export type AdaptiveName = keyof typeof COMBINERS;
export const ADAPTIVE_NAMES = Object.keys(COMBINERS) as AdaptiveName[];

/** Delays one column at a time, for the elements that a point or its coherence kernel needs. */
export function combineOnCpu(method: AdaptiveName, constants: SumConstants, frame: Float32Array) {
  const { elementCount, firstX, pitch, samplesPerMm, radiansPerSample, left, top, pixelMm, width, height } = constants;
  const { samples: sampleCount, start: startSamples } = constants;
  const result = new Float32Array(2 * width * height);
  const samples = new Float32Array(2 * height * elementCount);
  const kernelRows = method === 'slsc' ? Math.round(KERNEL_STEP_MM / pixelMm) : 0;
  for (let column = 0; column < width; column++) {
    const x = left + column * pixelMm - firstX;
    const findFirst = (row: number) => Math.max(Math.ceil((x - (top + row * pixelMm) / 2) / pitch), 0);
    const findEnd = (row: number) => Math.min(Math.floor((x + (top + row * pixelMm) / 2) / pitch) + 1, elementCount);
    samples.fill(0);
    for (let row = 0; row < height; row++) {
      const z = top + row * pixelMm;
      for (let element = findFirst(row + kernelRows), end = findEnd(row + kernelRows); element < end; element++) {
        const position = (z + Math.sqrt((x - element * pitch) ** 2 + z * z)) * samplesPerMm - startSamples;
        if (position < 0 || position >= sampleCount - 1) continue;
        const fraction = position - Math.floor(position);
        const i = 2 * (element * sampleCount + Math.floor(position));
        const re = frame[i] + fraction * (frame[i + 2] - frame[i]);
        const im = frame[i + 1] + fraction * (frame[i + 3] - frame[i + 1]);
        const cosine = Math.cos(radiansPerSample * position);
        const sine = Math.sin(radiansPerSample * position);
        samples[2 * (row * elementCount + element)] = re * cosine - im * sine;
        samples[2 * (row * elementCount + element) + 1] = re * sine + im * cosine;
      }
    }
    for (let row = 0; row < height; row++) {
      const aperture = {
        samples,
        start: 2 * (row * elementCount + findFirst(row)),
        count: findEnd(row) - findFirst(row),
        above: -2 * elementCount * Math.min(kernelRows, row),
        below: 2 * elementCount * Math.min(kernelRows, height - 1 - row),
      };
      COMBINERS[method](aperture, result, 2 * (row * width + column));
    }
  }
  return result;
}
