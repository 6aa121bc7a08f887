// Incoherent compounding and Doppler as typed-array loops, after the delay-and-sum loop.
import { createArray } from '../../src/util/math.ts';

/** Returns the mean envelope of complex `images`, as (mean, 0). */
export function compoundOnCpu(images: Float32Array[]): Float32Array {
  const result = new Float32Array(images[0].length);
  for (const image of images)
    for (let i = 0; i < image.length; i += 2) result[i] += Math.sqrt(image[i] ** 2 + image[i + 1] ** 2) / images.length;
  return result;
}

/** Filters each trace of `sampleCount` complex samples with centred complex `taps`. */
export function filterOnCpu(frame: Float32Array, sampleCount: number, taps: Float32Array): Float32Array {
  const result = new Float32Array(frame.length);
  const lead = taps.length / 2 - 1;
  for (let start = 0; start < frame.length; start += 2 * sampleCount) {
    for (let n = 0; n < 2 * sampleCount; n += 2) {
      let [re, im] = [0, 0];
      for (let k = Math.max(lead - n, 0), end = Math.min(taps.length, 2 * sampleCount + lead - n); k < end; k += 2) {
        const i = start + n + k - lead;
        re += taps[k] * frame[i] - taps[k + 1] * frame[i + 1];
        im += taps[k] * frame[i + 1] + taps[k + 1] * frame[i];
      }
      result[start + n] = re;
      result[start + n + 1] = im;
    }
  }
  return result;
}

/** Returns a^H b, for interleaved complex vectors. */
function computeInnerProduct(a: Float32Array, b: Float32Array): [number, number] {
  let [re, im] = [0, 0];
  for (let i = 0; i < a.length; i += 2) {
    re += a[i] * b[i] + a[i + 1] * b[i + 1];
    im += a[i] * b[i + 1] - a[i + 1] * b[i];
  }
  return [re, im];
}

/** Adds (re + i im) times `source` to `destination`. */
function addScaled(destination: Float32Array, source: Float32Array, re: number, im: number): void {
  for (let i = 0; i < source.length; i += 2) {
    destination[i] += re * source[i] - im * source[i + 1];
    destination[i + 1] += re * source[i + 1] + im * source[i];
  }
}

/** Returns two orthonormal clutter vectors: polynomials, or singular vectors by power iteration from them. */
function findClutterBasis(images: Float32Array[], isSvd: boolean): Float32Array[] {
  const covariance = images.map(() => new Float32Array(2 * images.length));
  for (let j = 0; isSvd && j < images.length; j++) {
    for (let i = j; i < images.length; i++) {
      const [re, im] = computeInnerProduct(images[j], images[i]);
      covariance[j].set([re, im], 2 * i);
      covariance[i].set([re, -im], 2 * j);
    }
  }
  const basis: Float32Array[] = [];
  for (const degree of [0, 1]) {
    let vector = Float32Array.from(images.flatMap((_, frame) => [frame ** degree, 0]));
    for (let iteration = 0; iteration < (isSvd ? 20 : 1); iteration++) {
      if (isSvd) vector = Float32Array.from(covariance.flatMap((column) => computeInnerProduct(column, vector)));
      for (const earlier of basis) {
        const [re, im] = computeInnerProduct(earlier, vector);
        addScaled(vector, earlier, -re, -im);
      }
      const norm = Math.hypot(...vector);
      vector = vector.map((value) => value / norm);
    }
    basis.push(vector);
  }
  return basis;
}

/** Sums each line of `[line][point]` of (re, im, power) with a Hann window, and transposes the result. */
function sumLines(source: Float32Array, linePoints: number, radius: number): Float32Array {
  const result = new Float32Array(source.length);
  const lines = source.length / 3 / linePoints;
  const weights = createArray(2 * radius + 1, (tap) => Math.cos((Math.PI * (tap - radius)) / (2 * radius + 2)) ** 2);
  for (let line = 0; line < lines; line++) {
    for (let point = 0; point < linePoints; point++) {
      for (let other = Math.max(point - radius, 0); other < Math.min(point + radius + 1, linePoints); other++) {
        for (let part = 0; part < 3; part++)
          result[3 * (point * lines + line) + part] +=
            weights[other - point + radius] * source[3 * (line * linePoints + other) + part];
      }
    }
  }
  return result;
}

/** Filters `images` in place with a clutter rank of 2, and returns each pixel's velocity over the Nyquist velocity. */
export function estimateVelocityOnCpu(images: Float32Array[], width: number, radius: number, isSvd: boolean) {
  for (const vector of findClutterBasis(images, isSvd)) {
    const coefficients = new Float32Array(images[0].length);
    for (const [n, image] of images.entries()) addScaled(coefficients, image, vector[2 * n], -vector[2 * n + 1]);
    for (const [n, image] of images.entries()) addScaled(image, coefficients, -vector[2 * n], -vector[2 * n + 1]);
  }
  const pixelCount = images[0].length / 2;
  const sums = new Float32Array(3 * pixelCount);
  for (let n = 1; n < images.length; n++) {
    const [a, b] = [images[n - 1], images[n]];
    for (let pixel = 0, i = 0; pixel < pixelCount; pixel++, i += 2) {
      sums[3 * pixel] += a[i] * b[i] + a[i + 1] * b[i + 1];
      sums[3 * pixel + 1] += a[i] * b[i + 1] - a[i + 1] * b[i];
      sums[3 * pixel + 2] += b[i] ** 2 + b[i + 1] ** 2;
    }
  }
  const averages = sumLines(sumLines(sums, width, radius), pixelCount / width, radius);
  return new Float32Array(pixelCount).map(
    (_, pixel) => Math.atan2(averages[3 * pixel + 1], averages[3 * pixel]) / Math.PI,
  );
}
