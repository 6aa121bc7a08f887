// A float64 reference of the wall filters and the autocorrelation estimator, from beamformed frames.
import { addComplex, computeInnerProduct, conjugate, scaleComplex, sumComplex } from './adaptive.js';
import { multiplyComplex } from './beamform.js';

/** Subtracts the components of `vector` along the orthonormal `basis`. */
const removeComponents = (vector, basis) =>
  basis.reduce((residual, direction) => {
    const coefficient = scaleComplex(computeInnerProduct(direction, residual), -1);
    return residual.map((value, i) => addComplex(value, multiplyComplex(coefficient, direction[i])));
  }, vector);

function orthonormalize(vector, basis) {
  const residual = removeComponents(vector, basis);
  const norm = Math.sqrt(computeInnerProduct(residual, residual)[0]);
  return residual.map((value) => scaleComplex(value, 1 / norm));
}

/** Monomials by Gram-Schmidt, or the covariance's leading eigenvectors by power iteration with deflation. */
function findClutterBasis(signals, { wallFilter, clutterRank }) {
  const frames = [...signals[0].keys()];
  const covarianceColumns = frames.map((j) =>
    frames.map((i) => sumComplex(signals.map((x) => multiplyComplex(x[i], conjugate(x[j]))))),
  );
  const basis = [];
  for (let degree = 0; degree < clutterRank; degree++) {
    let vector = orthonormalize(
      frames.map((frame) => [frame ** degree, 0]),
      basis,
    );
    for (let iteration = 0; wallFilter === 'svd' && iteration < 200; iteration++) {
      vector = orthonormalize(
        covarianceColumns.map((column) => computeInnerProduct(column, vector)),
        basis,
      );
    }
    basis.push(vector);
  }
  return basis;
}

/** Averages each pixel's list of values with a Hann window of `radius` pixels. */
function averagePixels(pixels, width, radius) {
  const computeWeight = (offset) =>
    Math.abs(offset) > radius ? 0 : Math.cos((Math.PI * offset) / (2 * radius + 2)) ** 2;
  return pixels.map((_, pixel) => {
    const sums = pixels[0].map(() => 0);
    let totalWeight = 0;
    for (const [other, values] of pixels.entries()) {
      const weight =
        computeWeight((other % width) - (pixel % width)) *
        computeWeight(Math.floor(other / width) - Math.floor(pixel / width));
      totalWeight += weight;
      for (const [part, value] of values.entries()) sums[part] += weight * value;
    }
    return sums.map((sum) => sum / totalWeight);
  });
}

/** Returns each pixel's mean frequency over the centre frequency. `advancedImage` is a quarter period later. */
export function estimateFrequencyRatios(image, advancedImage, width, radius) {
  const products = Array.from({ length: image.length / 2 }, (_, pixel) =>
    multiplyComplex(advancedImage.subarray(2 * pixel), conjugate(image.subarray(2 * pixel))),
  );
  return averagePixels(products, width, radius).map(([re, im]) => Math.atan2(im, re) / (Math.PI / 2));
}

/** `images` holds each frame's `[row][column]` of (re, im). The velocity is for the centre frequency. */
export function estimateFlow(images, width, { radius, nyquistVelocityMS, ...filterOptions }) {
  const signals = Array.from({ length: images[0].length / 2 }, (_, pixel) =>
    images.map((image) => [image[2 * pixel], image[2 * pixel + 1]]),
  );
  const basis = findClutterBasis(signals, filterOptions);
  const correlations = signals.map((signal) => {
    const y = removeComponents(signal, basis);
    const lagOne = scaleComplex(computeInnerProduct(y.slice(0, -1), y.slice(1)), 1 / (y.length - 1));
    return [...lagOne, computeInnerProduct(y, y)[0] / y.length];
  });
  const averages = averagePixels(correlations, width, radius);
  return {
    velocity: averages.map(([re, im]) => (nyquistVelocityMS * Math.atan2(im, re)) / Math.PI),
    powerDb: averages.map(([, , power]) => 10 * Math.log10(power)),
    coherence: averages.map(([re, im, power]) => Math.min(Math.hypot(re, im) / power, 1)),
  };
}
