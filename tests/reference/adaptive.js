// Float64 references of the adaptive beamformers, in the direct form of their papers' formulas.
import { computePhasor, computeScanPoint, createTraceReaders, listReceivers, multiplyComplex } from './beamform.js';

export const conjugate = ([re, im]) => [re, -im];
export const scaleComplex = ([re, im], factor) => [re * factor, im * factor];
export const addComplex = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const sumComplex = (values) => values.reduce(addComplex, [0, 0]);
/** Returns a^H b. */
export const computeInnerProduct = (a, b) => sumComplex(a.map((value, i) => multiplyComplex(conjugate(value), b[i])));
const computeEnergy = (values) => computeInnerProduct(values, values)[0];
const listIndices = (count) => [...Array(count).keys()];

/** Matrone et al.: the sum of the signed square roots of all pairwise products of RF samples. */
export function sumPairProducts(rf) {
  let sum = 0;
  for (let i = 0; i < rf.length; i++)
    for (let j = i + 1; j < rf.length; j++) sum += Math.sign(rf[i] * rf[j]) * Math.sqrt(Math.abs(rf[i] * rf[j]));
  return sum;
}

/** The second harmonic of `sumPairProducts`, over one carrier period of 16 samples. */
function multiplyAndSum(samples) {
  const terms = listIndices(16).map((time) => {
    const rf = samples.map((sample) => multiplyComplex(sample, computePhasor(time / 16))[0]);
    return scaleComplex(computePhasor((-2 * time) / 16), sumPairProducts(rf) / 8);
  });
  return scaleComplex(sumComplex(terms), (1.5 * Math.PI) / Math.max(samples.length - 1, 1));
}

function multiplyBasebandPairs(samples) {
  const roots = samples.map((sample) => scaleComplex(sample, (Math.hypot(...sample) || 1) ** -0.5));
  const products = roots.flatMap((root, i) => roots.slice(i + 1).map((other) => multiplyComplex(root, other)));
  return scaleComplex(sumComplex(products), 2 / Math.max(samples.length - 1, 1));
}

/** Gauss-Jordan elimination, for a positive definite matrix. */
function solveSystem(matrix, vector) {
  let rows = matrix.map((row, i) => [...row, vector[i]]);
  for (const k of matrix.keys()) {
    const pivotRow = rows[k].map((value) => scaleComplex(value, 1 / rows[k][k][0]));
    const eliminate = (row) =>
      row.map((value, j) => addComplex(value, multiplyComplex(scaleComplex(row[k], -1), pivotRow[j])));
    rows = rows.map((row, i) => (i === k ? pivotRow : eliminate(row)));
  }
  return rows.map((row) => row.at(-1));
}

/** Synnevåg et al. */
function minimizeVariance(samples, { subarrayElements, diagonalLoading }) {
  const length = Math.max(Math.min(subarrayElements, Math.floor(samples.length / 2)), 1);
  const subarrays = listIndices(samples.length - length + 1).map((first) => samples.slice(first, first + length));
  const averageSubarrays = (compute) => scaleComplex(sumComplex(subarrays.map(compute)), 1 / subarrays.length);
  const covariance = listIndices(length).map((i) =>
    listIndices(length).map((j) => averageSubarrays((x) => multiplyComplex(x[i], conjugate(x[j])))),
  );
  const trace = covariance.reduce((sum, row, i) => sum + row[i][0], 0);
  for (const [i, row] of covariance.entries()) row[i] = [row[i][0] + (diagonalLoading * trace) / length, 0];
  const ones = covariance.map(() => [1, 0]);
  const solution = solveSystem(covariance, ones);
  const weights = solution.map((value) => scaleComplex(value, 1 / computeInnerProduct(ones, solution)[0]));
  return scaleComplex(
    averageSubarrays((x) => computeInnerProduct(weights, x)),
    samples.length,
  );
}

/** Li and Li. */
function weightByCoherence(samples, { coherenceBins }) {
  const count = samples.length;
  const spectrum = samples.map((_, k) =>
    sumComplex(samples.map((sample, i) => multiplyComplex(sample, computePhasor((-i * k) / count)))),
  );
  const lowBins = spectrum.filter((_, k) => Math.min(k, count - k) <= coherenceBins);
  return scaleComplex(spectrum[0], computeEnergy(lowBins) / computeEnergy(spectrum));
}

/** Lediju et al. `kernels` holds each element's samples in the axial kernel. */
function sumShortLags(kernels, { lagPercent }) {
  const lagCount = Math.max(Math.round((kernels.length * lagPercent) / 100), 1);
  let total = 0;
  for (let lag = 1; lag <= lagCount; lag++) {
    for (let i = 0; i + lag < kernels.length; i++) {
      const norms = Math.sqrt(computeEnergy(kernels[i]) * computeEnergy(kernels[i + lag]));
      if (norms > 0) total += computeInnerProduct(kernels[i], kernels[i + lag])[0] / norms / (kernels.length - lag);
    }
  }
  return [Math.max(total / lagCount, 0), 0];
}

/** Returns a function that gives a point's delayed, compounded samples by element, and those in its aperture. */
export function createDelayReference(acquisition, settings, frame) {
  const readers = createTraceReaders(acquisition, settings, frame);
  return (column, row) => {
    const [samples, aperture] = [[], new Set()];
    const point = computeScanPoint(settings.scan, column, row);
    for (const transmit of settings.grid === 'lines' ? [column] : acquisition.transmits.keys()) {
      for (const { channel, cone, timeUs } of listReceivers(acquisition, settings, transmit, point)) {
        const element = acquisition.transmits[transmit].firstReceiver + channel;
        const sample = readers[transmit * acquisition.channels + channel](timeUs);
        samples[element] = addComplex(
          samples[element] ?? [0, 0],
          scaleComplex(sample, settings.transmitWeights[transmit]),
        );
        if (cone <= 1) aperture.add(element);
      }
    }
    return { samples, aperture: [...aperture].sort((a, b) => a - b) };
  };
}

const COMBINERS = { dmas: multiplyAndSum, bdmas: multiplyBasebandPairs, mv: minimizeVariance, gcf: weightByCoherence };

/** Returns a function that gives the image of a method, as `[row][column]` of (re, im). */
export function createAdaptiveReference(acquisition, settings, frame) {
  const { rows, columns, step } = settings.scan;
  const delayPoint = createDelayReference(acquisition, settings, frame);
  const points = listIndices(rows * columns).map((index) => delayPoint(index % columns, Math.floor(index / columns)));
  const kernelStep = Math.round(settings.soundSpeedMS / 1000 / acquisition.centerMHz / 3 / step[1]);
  function combinePoint(method, { samples, aperture }, index) {
    const apertureSamples = aperture.map((element) => samples[element]);
    if (method !== 'slsc')
      return computeEnergy(apertureSamples) > 0 ? COMBINERS[method](apertureSamples, settings) : [0, 0];
    const kernelPoints = [-kernelStep, 0, kernelStep].map((offset) => {
      const row = Math.min(Math.max(Math.floor(index / columns) + offset, 0), rows - 1);
      return points[row * columns + (index % columns)];
    });
    return sumShortLags(
      aperture.map((element) => kernelPoints.map((point) => point.samples[element])),
      settings,
    );
  }
  return (method) => points.flatMap((point, index) => combinePoint(method, point, index));
}
