// The launchers of `speckless/kernels`, called as their documentation describes, and with wrong arguments.
import { describe, expect, test } from 'vitest';
import * as kernels from '../../src/kernels.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/layers.js';
import { baselineDevice, computeTensorError, requireBackend, TARGETS } from '../support/gpu.js';
import { downloadTensor, drawRandomTensor, drawRandomValues, uploadTensor } from '../support/tensors.js';
import { runOnDevice } from '../support/toolkit.js';

test.for(TARGETS)(
  '$name: conv takes f32 weights and an unpadded bias',
  async ({ device, path, tolerance }, context) => {
    requireBackend(context, path);
    const [random, inputs, outputs] = [new Random(1), 5, 6];
    const input = drawRandomTensor(random, { images: 1, width: 13, height: 7, channels: inputs });
    const layer = {
      weights: drawRandomValues(random, 9 * inputs * outputs),
      biases: drawRandomValues(random, outputs),
      slope: 0,
    };
    const weights = kernels.packConvWeights(path, 'same', { shape: [outputs, inputs, 3, 3], data: layer.weights });
    await runOnDevice(device, async (gpu) => {
      const tensor = uploadTensor(gpu, path, reference.createZeroTensor({ ...input, channels: outputs }));
      await gpu.run(
        kernels.conv({
          mode: 'same',
          source: uploadTensor(gpu, path, input),
          destination: { tensor },
          weights: gpu.floats(weights),
          bias: { region: gpu.floats(layer.biases), slope: 0 },
        }),
      );
      expect(computeTensorError(await downloadTensor(gpu, tensor), reference.conv(input, layer).values)).toBeLessThan(
        tolerance,
      );
    });
  },
);

test.for([
  ['same', 1],
  ['down', 2],
  ['down', 3],
  ['up', 2],
  ['up', 3],
])('packConvWeights takes the order of PyTorch in the mode and kernel size %j', async ([mode, kernelSize]) => {
  const [{ device, path, tolerance }, random] = [TARGETS[0], new Random(1)];
  const input = drawRandomTensor(random, { images: 1, width: 6, height: 10, channels: 5 });
  const data = drawRandomValues(random, 30 * kernelSize ** 2);
  const shape = [...(mode === 'up' ? [5, 6] : [6, 5]), kernelSize, kernelSize];
  const layer = { weights: data, biases: drawRandomValues(random, 6), kernelSize, transposed: mode === 'up' };
  const expected = reference.conv(input, { ...layer, stride: mode === 'down' ? 2 : 1 });
  await runOnDevice(device, async (gpu) => {
    const tensor = uploadTensor(gpu, path, reference.createZeroTensor(expected));
    const weights = gpu.floats(kernels.packConvWeights(path, mode, { shape, data }));
    const bias = { region: gpu.floats(layer.biases), slope: 1 };
    await gpu.run(
      kernels.conv({ mode, source: uploadTensor(gpu, path, input), destination: { tensor }, weights, bias }),
    );
    expect(computeTensorError(await downloadTensor(gpu, tensor), expected.values)).toBeLessThan(tolerance);
  });
});

const path = kernels.choosePath(baselineDevice);
const createImages = (side) => kernels.scratchImages({ images: 1, width: side, height: side });
const createTensor = (side) => kernels.scratchTensor(path, { images: 1, width: side, height: side, channels: 4 });
const images = [createImages(16), createImages(16)];
const createRegions = (...names) => Object.fromEntries(names.map((name) => [name, kernels.scratch(4104)]));
const [pair, affine, nonLocal] = [[2, 2], { gain: 1, offset: 0 }, { searchPx: 5, patchPx: 3, h: 0.1 }];
const convOptions = {
  mode: 'same',
  source: createTensor(8),
  destination: { tensor: createTensor(8) },
  ...createRegions('weights'),
};
const grid = { rows: 2, columns: 2 };
const delayParams = {
  ...grid,
  frames: 1,
  channels: 2,
  samples: 8,
  samplesPerMm: 1,
  carrier: pair,
  fNumber: 1,
  flat: 0,
  pedestal: 0,
};
const mapping = { size: pair, origin: pair, anchor: pair, direction: pair, start: pair, step: pair, grid: pair };

/** Valid arguments for each function, by parameter name. */
const VALID_CALLS = {
  bilateral: { source: images[0], destination: images[1], settings: { windowPx: 3, sigmaPx: 1, rangeVariance: 1 } },
  blockwiseNonLocalMeans: { source: images[0], destination: images[1], settings: nonLocal },
  blur: { source: images[0], destination: images[1], gaussian: { sigmaPx: { axial: 1, lateral: 1 }, radiusSigmas: 2 } },
  boxBlur: { source: images[0], destination: images[1], radiusPx: 1 },
  choosePath: { device: baselineDevice },
  conv: { options: convOptions },
  convWeightLayout: { path, mode: 'same', inputs: 1, outputs: 1 },
  delayAndSum: {
    model: {
      options: { COMPLEX: true, CUBIC: false },
      params: delayParams,
      buffers: createRegions('channelData', 'elements', 'waves', 'columns', 'chunk'),
    },
    COHERENCE: false,
    ...createRegions('sums'),
  },
  detectEnvelope: {
    params: { ...grid, gainLog2: pair },
    frames: 1,
    buffers: createRegions('iq', 'envelope', 'peakBits'),
  },
  encodeStructs: { struct: kernels.Element, values: [{ centre: pair, normal: pair }] },
  filterTraces: {
    options: { COMPLEX_SOURCE: false, INT16_SOURCE: true, COMPLEX_RESULT: true, STRIDE: 1 },
    params: { traces: 2, frames: 1, leadSamples: 0, sourceSamples: 8, resultSamples: 8, mixingTurns: 0 },
    buffers: createRegions('source', 'result', 'taps'),
  },
  finishSums: { COHERENCE: false, buffers: createRegions('sums', 'values') },
  median: {
    source: images[0],
    destination: images[1],
    window: { ROWS: 3, COLUMNS: 3, ZERO_PADDED: false },
    whiteLevel: 255,
  },
  nonLocalMeans: { source: images[0], destination: images[1], settings: nonLocal },
  packConvWeights: { path, mode: 'same', weights: { shape: [1, 1, 1, 1], data: [1] } },
  pixelShuffle: { source: createTensor(8), images: images[0], affine },
  pixelUnshuffle: { images: images[0], destination: { tensor: createTensor(8) }, affine },
  pool: { source: createTensor(8), destination: { tensor: createTensor(4) }, scale: 'maximum' },
  scanConvert: {
    FAN: false,
    params: { ...mapping, pixelMm: 1, ratio: 1000, floor: 0 },
    frames: 1,
    buffers: createRegions('envelope', 'peaks', 'fixedWhite'),
    output: { buffer: baselineDevice.createBuffer({ size: 16, usage: GPUBufferUsage.STORAGE }), format: 'float32' },
  },
  scratch: { sizeBytes: 4 },
  scratchImages: { size: { images: 1, width: 1, height: 1 } },
  scratchTensor: { path, size: { images: 1, width: 1, height: 1, channels: 1 } },
  spread: { source: createTensor(4), destination: { tensor: createTensor(8) } },
  srad: { source: images[0], destination: images[1], settings: { iterations: 1, step: 0.1, region: [0, 0, 4, 4] } },
};

describe.each(Object.entries(VALID_CALLS))('%s', (name, namedArguments) => {
  const callWith = (changes) => () => Reflect.get(kernels, name)(...Object.values({ ...namedArguments, ...changes }));

  test('accepts valid arguments, and names each one that is missing or of another type', () => {
    expect(callWith({})()).toBeTruthy();
    for (const parameter of Object.keys(namedArguments)) {
      for (const value of [undefined, null, 'text', Number.NaN]) {
        expect(callWith({ [parameter]: value })).toThrow(new RegExp(`^${parameter} must `));
      }
    }
  });
});

test.each([
  [() => kernels.conv({ ...convOptions, mode: 'valid' }), 'mode must be one of same, down, up, folded, not "valid"'],
  [() => kernels.conv({ ...convOptions, destination: createTensor(8) }), 'destination must be { tensor }'],
  [
    () => kernels.conv({ ...convOptions, mode: 'up' }),
    'destination.tensor must have the size 1 of 16 x 16, not 1 of 8 x 8',
  ],
  [() => kernels.conv({ ...convOptions, weights: kernels.scratch(288) }), 'weights must hold 576 bytes, not 288'],
  [() => kernels.conv({ ...convOptions, biases: {} }), 'options has the unknown key biases'],
  [() => kernels.pool(createTensor(8), createTensor(4), 1), 'destination must be { tensor }'],
  [
    () => kernels.boxBlur(createImages(8), createImages(9), 1),
    'destination must have the size 1 of 8 x 8, not 1 of 9 x 9',
  ],
  [() => kernels.nonLocalMeans(...images, { ...nonLocal, patchPx: 4 }), 'settings.patchPx must be an odd integer'],
  [() => kernels.nonLocalMeans(...images, nonLocal, { stretch: 8 }), 'tuning.budgetBytes must be a finite number'],
  [() => kernels.srad(...images, { iterations: 1, step: 1, region: [9, 9, 9, 9] }), 'settings.region must be'],
  [() => kernels.encodeStructs(kernels.Element, [{ centre: pair }]), 'values[0].normal must be an array of 2 values'],
  [() => kernels.loadSurface({}, createImages(1).region), 'destination must be f32 images'],
  [() => kernels.createPass(baselineDevice, [createImages(1)]), "dispatches[0] must be a launcher's result"],
  [() => kernels.createPass(Promise.resolve(baselineDevice), []), 'device must be a GPUDevice, not a Promise'],
])('a wrong argument is named: %#', (call, message) => expect(Promise.try(call)).rejects.toThrow(message));
