import { createInitialModel } from '../../src/nn/model.ts';
import { describeForward, loadNetwork } from '../../src/nn/passes.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import { Random } from '../../src/util/random.ts';
import { runOnDevice } from './toolkit.js';

/** Adam on the mean squared error, with no weights tied. */
export const PLAIN_RECIPE = {
  ...getDefaultRecipe('compact'),
  optimizer: 'adam',
};

/** The network's f32 output, with no padding, clamping or rounding. */
export const runNetwork = (device, path, model, input) =>
  runOnDevice(device, async (gpu) => {
    const network = loadNetwork(gpu.buffers, path, model);
    const output = gpu.images({ ...input, values: undefined });
    await gpu.run(network.weights.pack, describeForward(network, gpu.images(input), output));
    return gpu.readFloats(output.region);
  });

const createConvLayer = (name, input, channels, slope, overrides = {}) => ({
  op: 'conv',
  name,
  inputs: [input],
  channels,
  weights: name,
  slope,
  ...overrides,
});

/** A small network with every kind of image layer, and with fused, unfused, in-place and copied cases of each. */
export const ALL_LAYERS_NETWORK = {
  name: 'tangle',
  layers: [
    { op: 'pixelUnshuffle', name: 'pixels', inputs: [], factor: 2, gain: 2, offset: -1 },
    createConvLayer('a', 'pixels', 16, 0),
    createConvLayer('b', 'a', 16, 0.1, { weights: 'shared' }),
    { op: 'maxPool', name: 'peaks', inputs: ['b'] },
    createConvLayer('c', 'peaks', 16, 0, { weights: 'shared' }),
    { op: 'averagePool', name: 'means', inputs: ['c'] },
    createConvLayer('grown', 'means', 16, 1, { op: 'transposedConv' }),
    { op: 'concat', name: 'inPlace', inputs: ['grown', 'peaks'] },
    createConvLayer('d', 'inPlace', 16, 0.1),
    { op: 'upsample', name: 'fused', inputs: ['d'] },
    { op: 'add', name: 'sum', inputs: ['fused', 'a'] },
    { op: 'upsample', name: 'unfused', inputs: ['c'] },
    { op: 'add', name: 'total', inputs: ['sum', 'unfused'] },
    { op: 'concat', name: 'copied', inputs: ['total', 'b'] },
    { op: 'concat', name: 'withImage', inputs: ['copied', 'pixels'] },
    createConvLayer('head', 'withImage', 4, 0.1),
    { op: 'pixelShuffle', name: 'result', inputs: ['head'], factor: 2, gain: 0.25, offset: 0.4 },
  ],
};

/**
 * A network whose transposed convolution folds into the next layer, with channel counts that are not multiples of 4.
 */
export const FOLDING_NETWORK = {
  name: 'folding',
  layers: [
    { op: 'pixelUnshuffle', name: 'pixels', inputs: [], factor: 1, gain: 2, offset: -1 },
    createConvLayer('skip', 'pixels', 5, 0.1),
    { op: 'averagePool', name: 'means', inputs: ['skip'] },
    createConvLayer('coarse', 'means', 7, 0.1),
    createConvLayer('grown', 'coarse', 16, 1, { op: 'transposedConv' }),
    { op: 'concat', name: 'both', inputs: ['grown', 'skip'] },
    createConvLayer('folded', 'both', 19, 0.1),
    createConvLayer('head', 'folded', 1, 1),
    { op: 'pixelShuffle', name: 'result', inputs: ['head'], factor: 1, gain: 1, offset: 0 },
  ],
};

/** Also draws the biases, which are zero in an initial model. */
export function createRandomModel(network, seed = 1) {
  const model = createInitialModel(network, { seed, initialVariance: 1.5 });
  const random = new Random(seed, 99);
  return { ...model, parameters: model.parameters.map((value) => value || random.uniform(-0.1, 0.1)) };
}

export function createRandomBatch(size, seed = 1) {
  const random = new Random(seed);
  const drawValues = (value) =>
    Float64Array.from({ length: size.images * size.width * size.height }, () => Math.fround(value()));
  return {
    size,
    input: drawValues(() => random.uniform()),
    target: drawValues(() => random.uniform()),
    interfaces: drawValues(() => Number(random.bernoulli(0.01))),
  };
}
