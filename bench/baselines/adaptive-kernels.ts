// The adaptive beamformers as gpu.js kernels. It has no local arrays, so those that reuse samples take several passes.
import { createArray } from '../../src/util/math.ts';
import { type AdaptiveName, DIAGONAL_LOADING, KERNEL_STEP_MM, SUBARRAY_LENGTH } from './adaptive-loops.ts';
import type { SumConstants } from './delay-and-sum.ts';
import { type ComplexRows, type GpuJsKernel, LOOP_SETTINGS, openGpuJs } from './gpu-js.ts';

/** Declares a pixel's `x` from the first element, its `z`, and its aperture's `first` element and `count`. */
const declareAperture = (column: string, row: string) => `
  const x = this.constants.left + ${column} * this.constants.pixelMm - this.constants.firstX;
  const z = this.constants.top + ${row} * this.constants.pixelMm;
  const first = Math.max(Math.ceil((x - 0.5 * z) / this.constants.pitch), 0.0);
  const count = Math.min(Math.floor((x + 0.5 * z) / this.constants.pitch) + 1.0, this.constants.elementCount) - first;`;
const PIXEL_APERTURE = declareAperture('this.thread.x', 'this.thread.y');

/** Declares the delayed sample (`re`, `im`) of `element`. */
const DELAYED_SAMPLE = `
  const dx = x - this.constants.pitch * element;
  const position = (z + Math.sqrt(dx * dx + z * z)) * this.constants.samplesPerMm - this.constants.start;
  let re = 0.0;
  let im = 0.0;
  if (position >= 0.0 && position < this.constants.samples - 1.0) {
    const base = Math.floor(position);
    const index = 2.0 * (element * this.constants.samples + base);
    const a = data[index] + (position - base) * (data[index + 2] - data[index]);
    const b = data[index + 1] + (position - base) * (data[index + 3] - data[index + 1]);
    const cosine = Math.cos(this.constants.radiansPerSample * position);
    const sine = Math.sin(this.constants.radiansPerSample * position);
    re = a * cosine - b * sine;
    im = a * sine + b * cosine;
  }`;

/** A kernel that adds each of `terms` over the aperture into `sum0`, `sum1`..., and then runs `finish`. */
const createSumKernel = (declarations: string, terms: string[], finish: string) => `function (data) {
  ${PIXEL_APERTURE}
  ${terms.map((_, index) => `let sum${index} = 0.0;`).join(' ')}
  for (let offset = 0; offset < count; offset++) {
    const element = first + offset;
    ${DELAYED_SAMPLE}
    ${declarations}
    ${terms.map((term, index) => `sum${index} += ${term};`).join(' ')}
  }
  ${finish}
}`;

const formatWave = (wave: (radians: number) => number, eighths: number) =>
  `(${wave((Math.PI * eighths) / 8).toFixed(8)})`;
const sumHarmonic = (wave: (radians: number) => number) =>
  createArray(8, (k) => `(sum${2 * k} * sum${2 * k} - sum${2 * k + 1}) * ${formatWave(wave, -2 * k)}`).join(' + ');

const SUM_KERNELS: Partial<Record<AdaptiveName, string>> = {
  dmas: createSumKernel(
    createArray(8, (k) => `const rf${k} = re * ${formatWave(Math.cos, k)} - im * ${formatWave(Math.sin, k)};`).join(
      ' ',
    ),
    createArray(8, (k) => [`Math.sign(rf${k}) * Math.sqrt(Math.abs(rf${k}))`, `Math.abs(rf${k})`]).flat(),
    `const gain = 0.58904862 / (count - 1.0);
    return [gain * (${sumHarmonic(Math.cos)}), gain * (${sumHarmonic(Math.sin)})];`,
  ),
  bdmas: createSumKernel(
    'const gain = 1.0 / Math.sqrt(Math.sqrt(re * re + im * im) + 0.000001);',
    ['gain * re', 'gain * im', 'gain * gain * (re * re - im * im)', 'gain * gain * 2.0 * re * im'],
    'return [(sum0 * sum0 - sum1 * sum1 - sum2) / (count - 1.0), (2.0 * sum0 * sum1 - sum3) / (count - 1.0)];',
  ),
  gcf: createSumKernel(
    'const c = Math.cos(6.2831853 * element / count); const s = Math.sin(6.2831853 * element / count);',
    ['re', 'im', 're * re + im * im', 're * c', 'im * c', 're * s', 'im * s'],
    `const low = sum0 * sum0 + sum1 * sum1 + 2.0 * (sum3 * sum3 + sum4 * sum4 + sum5 * sum5 + sum6 * sum6);
    const factor = low / (count * sum2 + 0.000001);
    return [factor * sum0, factor * sum1];`,
  ),
};

// gpu.js passes only scalars between kernels, so real and imaginary parts alternate along x.
const DELAY_KERNEL = `function (data) {
  ${declareAperture('this.thread.y', 'this.thread.z')}
  const element = Math.floor(this.thread.x * 0.5);
  if (element < first - 1.0 || element > first + count) return 0.0;
  ${DELAYED_SAMPLE}
  return this.thread.x - 2.0 * element > 0.5 ? im : re;
}`;

const KERNEL_ROWS = ['above', 'this.thread.y', 'below'];
const declareKernelSamples = (name: string, element: string) =>
  createArray(
    6,
    (k) => `const ${name}${k} = delayed[${KERNEL_ROWS[k >> 1]}][this.thread.x][2 * (${element}) + ${k & 1}];`,
  ).join(' ');
const formatDot = (a: string, b: string) => createArray(6, (k) => `${a}${k} * ${b}${k}`).join(' + ');

const LAG_KERNEL = `function (delayed) {
  ${PIXEL_APERTURE}
  const above = Math.max(this.thread.y - this.constants.kernelRows, 0.0);
  const below = Math.min(this.thread.y + this.constants.kernelRows, this.constants.height - 1.0);
  const lagCount = Math.floor(count * 0.2 + 0.5);
  let total = 0.0;
  for (let offset = 0; offset < count; offset++) {
    const element = first + offset;
    ${declareKernelSamples('a', 'element')}
    const energy = ${formatDot('a', 'a')};
    for (let lag = 1; lag <= Math.min(lagCount, first + count - 1.0 - element); lag++) {
      ${declareKernelSamples('b', 'element + lag')}
      total += (${formatDot('a', 'b')}) / ((count - lag) * Math.sqrt(energy * (${formatDot('b', 'b')}) + 0.000000001));
    }
  }
  return [Math.max(total / lagCount, 0.0), 0.0];
}`;

/** Declares the entry (`i`, `j`) of the pixel's matrix, and its `part`: 0 for real, 1 for imaginary. */
const MATRIX_ENTRY = `
  const j = Math.floor(this.thread.x * 0.5);
  const part = this.thread.x - 2.0 * j;
  const i = 1.0 * this.thread.y;`;

/** The covariance, bordered by a row and a column of ones, and a column of the summed subarrays. */
const COVARIANCE_KERNEL = `function (delayed) {
  ${MATRIX_ENTRY}
  const row = Math.floor((this.thread.z + 0.5) / this.constants.width);
  const column = this.thread.z - row * this.constants.width;
  ${declareAperture('column', 'row')}
  const size = Math.min(Math.floor(count * 0.5), ${SUBARRAY_LENGTH}.0);
  if (i == ${SUBARRAY_LENGTH}.0) return j < size ? 1.0 - part : 0.0;
  if (j == ${SUBARRAY_LENGTH}.0) return i < size ? 1.0 - part : 0.0;
  if (i >= size || (j >= size && j < ${SUBARRAY_LENGTH}.0)) return i == j ? 1.0 - part : 0.0;
  let sum = 0.0;
  for (let offset = 0; offset <= count - size; offset++) {
    const l = first + offset;
    const value = delayed[row][column][2 * (l + i) + part];
    if (j > ${SUBARRAY_LENGTH}.0) sum += value * count / (count - size + 1.0);
    else sum += value * delayed[row][column][2 * (l + j)] + (1.0 - 2.0 * part) * delayed[row][column][2 * (l + i) + 1 - part] * delayed[row][column][2 * (l + j) + 1];
  }
  if (i == j && part == 0.0) {
    for (let m = 0; m < count; m++) {
      const re = delayed[row][column][2 * (first + m)];
      const im = delayed[row][column][2 * (first + m) + 1];
      sum += ${DIAGONAL_LOADING} * Math.min(Math.min(m + 1.0, size), count - m) * (re * re + im * im) / size;
    }
    sum += 0.000001;
  }
  return sum;
}`;

const ELIMINATION_KERNEL = `function (matrices, k) {
  ${MATRIX_ENTRY}
  if (i <= k || j <= k) return 0.0;
  const p = this.thread.z;
  const product = matrices[p][i][2 * k] * matrices[p][k][2 * j + part] + (2.0 * part - 1.0) * matrices[p][i][2 * k + 1] * matrices[p][k][2 * j + 1 - part];
  return matrices[p][i][this.thread.x] - product / matrices[p][k][2 * k];
}`;

const RATIO_KERNEL = `function (matrices) {
  const p = this.thread.y * this.constants.width + this.thread.x;
  const denominator = matrices[p][${SUBARRAY_LENGTH}][${2 * SUBARRAY_LENGTH}];
  return [matrices[p][${SUBARRAY_LENGTH}][${2 * SUBARRAY_LENGTH + 2}] / denominator, matrices[p][${SUBARRAY_LENGTH}][${2 * SUBARRAY_LENGTH + 3}] / denominator];
}`;

/** Returns a function that beamforms `frame`. */
export async function combineOnGpuJs(
  device: GPUDevice,
  method: AdaptiveName,
  sumConstants: SumConstants,
  frame: Float32Array,
) {
  const gpu = await openGpuJs(device);
  const { width, height, elementCount, pixelMm } = sumConstants;
  const constants = { ...sumConstants, kernelRows: Math.round(KERNEL_STEP_MM / pixelMm) };
  const createKernel = (source: string, pipelineOutput?: number[]) =>
    gpu.createKernel(source, {
      ...LOOP_SETTINGS,
      constants,
      output: pipelineOutput ?? [width, height],
      pipeline: pipelineOutput !== undefined,
    }) as unknown as GpuJsKernel<Promise<ComplexRows>>;
  if (SUM_KERNELS[method]) {
    const kernel = createKernel(SUM_KERNELS[method]);
    return () => kernel(frame);
  }
  const delay = createKernel(DELAY_KERNEL, [2 * elementCount, width, height]);
  if (method === 'slsc') {
    const sumLags = createKernel(LAG_KERNEL);
    return async () => sumLags(await delay(frame));
  }
  const matrixShape = [2 * SUBARRAY_LENGTH + 4, SUBARRAY_LENGTH + 1, width * height];
  const computeCovariance = createKernel(COVARIANCE_KERNEL, matrixShape);
  const eliminations = createArray(2, () => createKernel(ELIMINATION_KERNEL, matrixShape));
  const computeRatio = createKernel(RATIO_KERNEL);
  return async () => {
    let matrices = await computeCovariance(await delay(frame));
    for (let k = 0; k < SUBARRAY_LENGTH; k++) matrices = await eliminations[k % 2](matrices, k);
    return computeRatio(matrices);
  };
}
