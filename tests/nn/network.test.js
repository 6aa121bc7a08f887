import { describe, expect, test } from 'vitest';
import { scratchImages } from '../../src/kernels/images.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { findFolds } from '../../src/nn/folds.ts';
import { buildGraph, listParameterTensors } from '../../src/nn/graph.ts';
import { describeForward, loadNetwork } from '../../src/nn/passes.ts';
import { fitsLimits } from '../../src/runtime/plan.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/network.js';
import {
  computeRelativeError,
  computeTensorError,
  createFixedPairSource,
  requireBackend,
  TARGETS,
} from '../support/gpu.js';
import {
  ALL_LAYERS_NETWORK,
  createRandomBatch,
  createRandomModel,
  FOLDING_NETWORK,
  PLAIN_RECIPE,
  runNetwork,
} from '../support/network.js';
import { runOnDevice } from '../support/toolkit.js';

const MSE = { ...PLAIN_RECIPE, validationBatches: 1 };
const INTERFACE = { ...MSE, interfaceWeight: 500 };
const LOSSES = [
  ['MSE', MSE],
  ['the interface loss', INTERFACE],
  ['the robust loss', { ...MSE, robustError: 0.3 }],
];
const listTensors = (network) => listParameterTensors(buildGraph(network));
const replaceLayer = (network, name, change) => ({
  ...network,
  layers: network.layers.map((layer) => (layer.name === name ? { ...layer, ...change } : layer)),
});

async function runOneStep({ device, path }, model, batch, recipe) {
  const trainer = await createTrainer(device, { model, recipe, source: createFixedPairSource(batch), kernels: path });
  const validationLoss = await trainer.validate();
  const { loss, skipped } = await trainer.run(1);
  const gradient = await trainer.readGradient();
  trainer.destroy();
  return { loss, validationLoss, skipped, gradient };
}

/** The loss's central difference along a unit direction within one tensor. */
function computeFiniteDifference(model, batch, recipe, { start }, direction) {
  const step = 1e-6;
  const [above, below] = [step, -step].map((distance) => {
    const parameters = Float64Array.from(model.parameters);
    for (const [index, part] of direction.entries()) parameters[start + index] += distance * part;
    return reference.computeLossAndGradient({ ...model, parameters }, batch, recipe).loss;
  });
  return (above - below) / (2 * step);
}

const computeDotProduct = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
function normaliseVector(values) {
  const norm = Math.sqrt(computeDotProduct(values, values));
  return Float64Array.from(values, (value) => value / norm);
}

describe.each(LOSSES)('with %s', (_name, recipe) => {
  const model = createRandomModel(ALL_LAYERS_NETWORK);
  const batch = createRandomBatch({ images: 2, width: 40, height: 24 });
  const expected = reference.computeLossAndGradient(model, batch, recipe);
  const expectedGradient = expected.gradient();

  test('the reference gradient matches finite differences', () => {
    const random = new Random(5);
    for (const tensor of listTensors(ALL_LAYERS_NETWORK)) {
      const direction = normaliseVector(Array.from({ length: tensor.end - tensor.start }, () => random.normal()));
      const slope = computeDotProduct(direction, expectedGradient.subarray(tensor.start, tensor.end));
      expect(
        computeRelativeError(slope, computeFiniteDifference(model, batch, recipe, tensor, direction)),
        tensor.name,
      ).toBeLessThan(1e-5);
    }
  });

  test.for(TARGETS)(
    '$name: loss and gradient match the float64 reference and finite differences',
    async (target, context) => {
      requireBackend(context, target.path);
      const { loss, validationLoss, skipped, gradient } = await runOneStep(target, model, batch, recipe);
      expect(skipped).toBe(0);
      expect(computeRelativeError(loss, expected.loss)).toBeLessThan(target.tolerance);
      expect(computeRelativeError(validationLoss, expected.loss)).toBeLessThan(target.tolerance);
      expect(computeTensorError(gradient, expectedGradient)).toBeLessThan(target.tolerance);
      for (const tensor of listTensors(ALL_LAYERS_NETWORK)) {
        const tensorGradient = gradient.subarray(tensor.start, tensor.end);
        const steepest = computeFiniteDifference(model, batch, recipe, tensor, normaliseVector(tensorGradient));
        expect(
          computeRelativeError(Math.sqrt(computeDotProduct(tensorGradient, tensorGradient)), steepest),
          tensor.name,
        ).toBeLessThan(target.tolerance);
      }
    },
  );
});

// neighbour-frames.test.js has the networks that see several frames.
describe.each([NETWORKS.compact, NETWORKS.wide, NETWORKS.paper])('the $name network', (network) => {
  const model = createRandomModel(network);
  const batch = createRandomBatch({ images: 1, width: 32, height: 32 });
  const image = { ...batch.size, values: batch.input };
  const expected = reference.runForward(model, image);
  const expectedGradient = expected.backward(reference.computeLoss(expected.output, batch, MSE).gradient);

  test.for(TARGETS)('$name: output and gradient match the float64 reference', async (target, context) => {
    requireBackend(context, target.path);
    const output = await runNetwork(target.device, target.path, model, image);
    expect(computeTensorError(output, expected.output.values)).toBeLessThan(target.tolerance);
    const { gradient } = await runOneStep(target, model, batch, MSE);
    expect(computeTensorError(gradient, expectedGradient)).toBeLessThan(target.tolerance);
  });
});

test('a backend that spreads another can change row padding and fusion, and return several dispatches', async () => {
  const { device, path: portable, tolerance } = TARGETS[1];
  const backend = {
    ...portable,
    name: 'derived',
    rowAlignmentPixels: 24,
    canAddUpsampledOnLoad: false,
    // The first dispatch of each pair computes wrong values, which the second overwrites.
    describeConv(convolution) {
      expect(convolution.coarse).toBeUndefined();
      const { bias } = convolution;
      const overwritten = bias ? portable.describeConv({ ...convolution, bias: { ...bias, slope: 0.5 } }) : [];
      return [...overwritten, ...portable.describeConv(convolution)];
    },
    describeWeightPartials(...parameters) {
      const partials = portable.describeWeightPartials(...parameters);
      const [dispatch] = partials.dispatches;
      return { ...partials, dispatches: [{ ...dispatch, workgroups: [1] }, dispatch] };
    },
  };
  const model = createRandomModel(NETWORKS.compact);
  const batch = createRandomBatch({ images: 1, width: 32, height: 32 });
  const image = { ...batch.size, values: batch.input };
  const { output, backward } = reference.runForward(model, image);
  expect(computeTensorError(await runNetwork(device, backend, model, image), output.values)).toBeLessThan(tolerance);
  const { gradient } = await runOneStep({ device, path: backend }, model, batch, MSE);
  const expectedGradient = backward(reference.computeLoss(output, batch, MSE).gradient);
  expect(computeTensorError(gradient, expectedGradient)).toBeLessThan(tolerance);
});

describe('folding a transposed convolution into the next', () => {
  const listFoldedLayers = (network) =>
    [...findFolds(buildGraph(network)).folds.keys()].map(({ layer }) => layer.weights);

  test('is done where it is exact and saves work', () => {
    expect(listFoldedLayers(NETWORKS.paper)).toEqual(['shared1', 'head1']);
    expect(listFoldedLayers(FOLDING_NETWORK)).toEqual(['folded']);
    expect(listFoldedLayers(replaceLayer(FOLDING_NETWORK, 'grown', { slope: 0.1 }))).toEqual([]);
    expect(listFoldedLayers(replaceLayer(FOLDING_NETWORK, 'coarse', { channels: 64 }))).toEqual([]);
  });

  test.for(TARGETS)(
    '$name: matches the reference of the separate layers, including border pixels',
    async (target, context) => {
      requireBackend(context, target.path);
      const model = createRandomModel(FOLDING_NETWORK);
      for (const size of [
        { images: 1, width: 2, height: 2 },
        { images: 2, width: 34, height: 6 },
        { images: 3, width: 10, height: 38 },
      ]) {
        const image = { ...size, values: createRandomBatch(size).input };
        const output = await runNetwork(target.device, target.path, model, image);
        expect(computeTensorError(output, reference.runForward(model, image).output.values)).toBeLessThan(
          target.tolerance,
        );
      }
    },
  );
});

test("the paper network processes a 512 x 832 frame untiled, within WebGPU's default limits", async () => {
  const [{ device, path }] = TARGETS;
  const createFrame = () => scratchImages({ images: 1, width: 512, height: 832 });
  const forward = await runOnDevice(device, ({ buffers }) =>
    describeForward(loadNetwork(buffers, path, createRandomModel(NETWORKS.paper)), createFrame(), createFrame()),
  );
  expect(fitsLimits(device.limits, forward)).toBe(true);
});

describe('an invalid network', () => {
  test.each([
    ['b', { inputs: ['head'] }, /layer b: the input head is not an earlier layer/],
    ['c', { channels: 32 }, /layer total: the inputs must have the same number of channels, not 16 and 32/],
    ['sum', { inputs: ['d', 'a'] }, /layer sum: the inputs must have the same scale, not 4 px and 2 px/],
    ['d', { weights: 'shared' }, /layer d: the shared weights shared have another shape/],
    ['head', { channels: 3 }, /layer result: factor 2 needs a multiple of 4 channels, not 3/],
    ['head', { inputs: ['copied'] }, /layer withImage: no later layer reads its output/],
  ])('is refused, naming the layer: %s %j', (name, change, message) => {
    expect(() => buildGraph(replaceLayer(ALL_LAYERS_NETWORK, name, change))).toThrow(message);
  });
});
