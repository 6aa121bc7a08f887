// The classical filters as gpu.js kernels. The host pads each image beforehand, untimed, so no kernel tests bounds.
import type { PipelineFunction } from 'gpu.js';
import type { Image } from '../../src/data/image.ts';
import { createArray } from '../../src/util/math.ts';
import { clampPosition, computeExponential, padImage, type Rectangle } from './filter-loops.ts';
import { type GpuJsKernel, LOOP_SETTINGS, openGpuJs } from './gpu-js.ts';
import { reflectPosition } from './non-local-loops.ts';
import type { FilterSettings } from './types.ts';

const joinRows = (rows: Float32Array[]) => Float32Array.from(rows.flatMap((row) => [...row]));

/** A kernel called directly returns rows of pixels. Within a pipeline, it returns a handle for other kernels. */
type Filter = GpuJsKernel<Promise<Float32Array[]>>;

/** In a kernel's source, `$name` stands for `constants.name`. */
async function openCompiler(device: GPUDevice, constants: Record<string, number>) {
  const gpu = await openGpuJs(device);
  return {
    createKernel: (source: string, output: number[]) =>
      gpu.createKernel(source.replaceAll('$', 'this.constants.'), {
        constants,
        output,
        ...LOOP_SETTINGS,
      }) as unknown as Filter,
    createPipeline: (trace: (input: unknown) => unknown) => gpu.createPipeline(trace as PipelineFunction) as Filter,
  };
}

/** gpu.js has no local arrays to sort, so this finds the median's eight bits by binary search on the rank. */
const MEDIAN = `function (values) {
  let level = 0.0;
  let bit = 128.0;
  for (let iteration = 0; iteration < 8; iteration++) {
    let below = 0.0;
    for (let row = 0; row < $windowHeight; row++) {
      for (let column = 0; column < $windowWidth; column++) {
        below += values[(this.thread.y + row) * $pitch + this.thread.x + $left + column] < level + bit ? 1.0 : 0.0;
      }
    }
    if (below <= $half) level += bit;
    bit *= 0.5;
  }
  return level;
}`;

async function createMedian(
  device: GPUDevice,
  image: Image,
  { windowPx: windowHeight, shape }: FilterSettings<'median'>,
) {
  const [radius, windowWidth] = [windowHeight >> 1, shape === 'square' ? windowHeight : 1];
  const { values, pitch } = padImage(image, radius, clampPosition, Float32Array);
  if (windowWidth === 1) values.fill(0, 0, radius * pitch).fill(0, (image.height + radius) * pitch);
  const constants = {
    windowHeight,
    windowWidth,
    pitch,
    left: radius - (windowWidth >> 1),
    half: (windowHeight * windowWidth) >> 1,
  };
  const filter = (await openCompiler(device, constants)).createKernel(MEDIAN, [image.width, image.height]);
  return { run: () => filter(values), convertToLevels: joinRows };
}

const BILATERAL = `function (values) {
  const centre = values[(this.thread.y + $radius) * $pitch + this.thread.x + $radius];
  let sum = 0.0;
  let total = 0.0;
  for (let row = 0; row < $side; row++) {
    for (let column = 0; column < $side; column++) {
      const value = values[(this.thread.y + row) * $pitch + this.thread.x + column];
      const squaredDistance = (row - $radius) * (row - $radius) + (column - $radius) * (column - $radius);
      const weight = Math.exp($spatialGain * squaredDistance + $rangeGain * (value - centre) * (value - centre));
      sum += weight * value;
      total += weight;
    }
  }
  return sum / total;
}`;

async function createBilateral(
  device: GPUDevice,
  image: Image,
  { windowPx: side, sigmaPx, rangeVariance }: FilterSettings<'bilateral'>,
) {
  const { values, pitch } = padImage(image, side >> 1, clampPosition, Float32Array);
  const factors = { spatialGain: -0.5 / sigmaPx ** 2, rangeGain: -0.5 / (rangeVariance * 255 ** 2) };
  const { createKernel } = await openCompiler(device, { side, radius: side >> 1, pitch, ...factors });
  const filter = createKernel(BILATERAL, [image.width, image.height]);
  return { run: () => filter(values), convertToLevels: joinRows };
}

/** The sum and the sum of squares of each of the region's columns. Subtracting 1.5 limits f32 cancellation. */
const SRAD_COLUMNS = `function (values) {
  let sum = 0.0;
  for (let row = 0; row < $windowHeight; row++) {
    const value = values[$top + row][$left + this.thread.x] - 1.5;
    sum += this.thread.y === 0 ? value : value * value;
  }
  return sum / $windowHeight;
}`;
const SRAD_SCALE = `function (columns) {
  let mean = 0.0;
  let square = 0.0;
  for (let column = 0; column < $windowWidth; column++) {
    mean += columns[0][column] / $windowWidth;
    square += columns[1][column] / $windowWidth;
  }
  return (square - mean * mean) / ((mean + 1.5) * (mean + 1.5));
}`;
const NEIGHBOURS = `
  const x = this.thread.x;
  const y = this.thread.y;
  const below = Math.min(y + 1, $lastRow);
  const right = Math.min(x + 1, $lastColumn);
  const centre = values[y][x];
  const north = values[Math.max(y - 1, 0)][x] - centre;
  const south = values[below][x] - centre;
  const west = values[y][Math.max(x - 1, 0)] - centre;
  const east = values[y][right] - centre;`;
const SRAD_COEFFICIENTS = `function (values, scale) {${NEIGHBOURS}
  const q0 = scale[0];
  const quarterLaplacian = 0.25 * (north + south + west + east);
  const variation = 0.5 * (north * north + south * south + west * west + east * east) - quarterLaplacian * quarterLaplacian;
  const level = (centre + quarterLaplacian) * (centre + quarterLaplacian);
  return Math.min(q0 * (1.0 + q0) * level / (q0 * q0 * level + variation), 1.0);
}`;
const SRAD_STEP = `function (values, c) {${NEIGHBOURS}
  return centre + $rate * (c[y][x] * (north + west) + c[below][x] * south + c[y][right] * east);
}`;

async function createSrad(device: GPUDevice, image: Image, { iterations, step, region }: FilterSettings<'srad'>) {
  const [left, top, windowWidth, windowHeight] = region as Rectangle;
  const { width, height } = image;
  const constants = {
    left,
    top,
    windowWidth,
    windowHeight,
    lastRow: height - 1,
    lastColumn: width - 1,
    rate: step / 4,
  };
  const { createKernel, createPipeline } = await openCompiler(device, constants);
  const [columns, scale] = [createKernel(SRAD_COLUMNS, [windowWidth, 2]), createKernel(SRAD_SCALE, [1])];
  const [coefficients, diffuse] = [SRAD_COEFFICIENTS, SRAD_STEP].map((text) => createKernel(text, [width, height]));
  const filter = createPipeline((start) =>
    createArray(iterations, Number).reduce(
      (values) => diffuse(values, coefficients(values, scale(columns(values)))),
      start,
    ),
  );
  const { values, restore } = computeExponential(image);
  const rows = createArray(height, (y) => values.subarray(y * width, (y + 1) * width));
  return { run: () => filter(rows), convertToLevels: (result: Float32Array[]) => restore(joinRows(result)) };
}

// A thread has one output, which rules out running sums, so patches are summed horizontally and then vertically.
const NLM_ROWS = `function (values, shift) {
  const first = (this.thread.y + $searchRadius) * $pitch + this.thread.x + $searchRadius;
  let sum = 0.0;
  for (let column = 0; column < $side; column++) {
    const difference = values[first + column] - values[first + column + shift];
    sum += difference * difference;
  }
  return sum;
}`;
const NLM_WEIGHTS = `function (rows) {
  let sum = 0.0;
  for (let row = 0; row < $side; row++) sum += rows[this.thread.y + row][this.thread.x];
  return Math.exp($gain * sum);
}`;
const NLM_INITIALISE = `function (values) {
  return this.thread.z === 0 ? values[(this.thread.y + $pad) * $pitch + this.thread.x + $pad] : 1.0;
}`;
const NLM_ADD = `function (sums, weights, values, shift) {
  const value = this.thread.z === 0 ? values[(this.thread.y + $pad) * $pitch + this.thread.x + $pad + shift] : 1.0;
  return sums[this.thread.z][this.thread.y][this.thread.x] + weights[this.thread.y][this.thread.x] * value;
}`;
const NLM_DIVIDE = `function (sums) {
  return sums[0][this.thread.y][this.thread.x] / sums[1][this.thread.y][this.thread.x];
}`;

async function createNlm(device: GPUDevice, image: Image, { searchPx, patchPx: side, h }: FilterSettings<'nlm'>) {
  const { width, height } = image;
  const searchRadius = searchPx >> 1;
  const pad = searchRadius + (side >> 1);
  const { values: paddedValues, pitch } = padImage(image, pad, reflectPosition, Float32Array);
  const { createKernel, createPipeline } = await openCompiler(device, {
    searchRadius,
    pad,
    pitch,
    side,
    gain: -1 / (255 * side * h) ** 2,
  });
  const rows = createKernel(NLM_ROWS, [width, height + side - 1]);
  const [weights, divide] = [NLM_WEIGHTS, NLM_DIVIDE].map((text) => createKernel(text, [width, height]));
  const [initialiseSums, add] = [NLM_INITIALISE, NLM_ADD].map((text) => createKernel(text, [width, height, 2]));
  const shifts = createArray(
    searchPx ** 2,
    (index) => (Math.floor(index / searchPx) - searchRadius) * pitch + (index % searchPx) - searchRadius,
  );
  const filter = createPipeline((values) =>
    divide(
      shifts
        .filter(Boolean)
        .reduce((sums, shift) => add(sums, weights(rows(values, shift)), values, shift), initialiseSums(values)),
    ),
  );
  return { run: () => filter(paddedValues), convertToLevels: joinRows };
}

/** Only `run` is timed. `convertToLevels` converts its result to grey levels. */
export function createGpuJsFilter(
  device: GPUDevice,
  image: Image,
  method: FilterSettings<'median' | 'bilateral' | 'srad' | 'nlm'>,
) {
  switch (method.name) {
    case 'median':
      return createMedian(device, image, method);
    case 'bilateral':
      return createBilateral(device, image, method);
    case 'srad':
      return createSrad(device, image, method);
    case 'nlm':
      return createNlm(device, image, method);
  }
}
