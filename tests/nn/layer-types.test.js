// The layers and losses that the built-in networks do not use, against the float64 reference.
import { describe, expect, test } from 'vitest';
import { defineNetwork } from '../../src/index.ts';
import { buildGraph, listParameterTensors } from '../../src/nn/graph.ts';
import { lowerGraph } from '../../src/nn/lowering.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/network.js';
import { baselineDevice, computeRelativeError, computeTensorError, requireBackend, TARGETS } from '../support/gpu.js';
import { createRandomModel, PLAIN_RECIPE } from '../support/network.js';
import { drawRandomValues } from '../support/tensors.js';

// Slopes near 1 keep the error small where f16 rounding changes the sign of an activation.
const LEAKY = { slope: 0.9 };

/** No width is a multiple of 4, and the coarsest tensors have odd sides. */
const NETWORK = defineNetwork('varied', (builder) => {
  const image = builder.addInput({ channels: 3, factor: 2, gain: 2, offset: -0.5 });
  const skip = builder.addConv(image, 19, { kernelSize: 1, ...LEAKY });
  const strided = builder.addConv(skip, 7, { stride: 2, ...LEAKY });
  const blocks = builder.addConv(skip, 7, { kernelSize: 2, stride: 2, ...LEAKY });
  const shortcut = builder.addConv(skip, 7, { kernelSize: 1, stride: 2, ...LEAKY });
  const coarse = builder.addRelu(builder.addSum(builder.addSum(strided, blocks), shortcut), LEAKY);
  const branches = [
    builder.addTransposedConv(coarse, 5, { kernelSize: 2, ...LEAKY }),
    builder.addUpsample(builder.addSigmoid(coarse), { mode: 'bilinear' }),
    builder.addUpsample(builder.addTanh(coarse), { mode: 'bilinear', alignCorners: true }),
    image,
    builder.addSoftmax(skip),
  ];
  const joined = branches.reduce((first, second) => builder.addConcat(first, second));
  builder.addOutput(builder.addConv(joined, 12, LEAKY), { factor: 2, gain: 0.5 });
});

const createPointwiseNetwork = (channels) =>
  defineNetwork('pointwise', (builder) => {
    const hidden = builder.addDense(builder.addInput({ channels: 3 }), 6);
    builder.addOutput(builder.addDense(hidden, channels, { activation: 'none' }));
  });

function createCase(network, loss, size) {
  const [model, random, graph] = [createRandomModel(network), new Random(2), buildGraph(network)];
  const pixelCount = size.images * size.width * size.height;
  const hasLabels = loss.name === 'softmaxCrossEntropy';
  // Targets are far from the outputs, so that f16 rounding cannot change the sign of an error.
  const batch = {
    size,
    input: drawRandomValues(random, 3 * pixelCount),
    target: hasLabels
      ? Float64Array.from({ length: pixelCount }, () => random.integer(loss.ignoreLabel ?? 0, graph.outputChannels - 1))
      : drawRandomValues(random, graph.outputChannels * pixelCount).map((value) => value + 4 * Math.sign(value)),
    interfaces: Float64Array.from({ length: pixelCount }, () => Number(random.bernoulli(0.02))),
  };
  const recipe = { ...PLAIN_RECIPE, loss };
  const expected = reference.computeLossAndGradient(model, batch, recipe);
  const source = (buffers) => {
    const uploadImages = (values) => ({
      ...size,
      planeCount: values.length / pixelCount,
      region: buffers.upload(Float32Array.from(values)),
    });
    const [input, target, interfaces] = [batch.input, batch.target, batch.interfaces].map(uploadImages);
    return { input, target, interfaces, dispatches: [], select() {} };
  };
  const [tensors, expectedGradient] = [listParameterTensors(graph), expected.gradient()];
  return {
    checkReference() {
      for (const { name, start, end } of tensors) {
        const direction = drawRandomValues(random, end - start);
        const [above, below] = [1e-5, -1e-5].map((distance) => {
          const parameters = Float64Array.from(
            model.parameters,
            (value, index) => value + distance * (direction[index - start] ?? 0),
          );
          return reference.computeLossAndGradient({ network, parameters }, batch, recipe).loss;
        });
        const slope = direction.reduce((sum, value, index) => sum + value * expectedGradient[start + index], 0);
        expect(computeRelativeError(slope, (above - below) / 2e-5), name).toBeLessThan(1e-4);
      }
    },
    async checkBackend({ device, path, tolerance }) {
      using trainer = await createTrainer(device, { model, recipe, source, kernels: path });
      const { output } = reference.runForward(model, { ...size, values: batch.input });
      const { data } = (await trainer.readSample()).output;
      expect(computeTensorError(data, output.values.subarray(0, output.values.length / size.images))).toBeLessThan(
        tolerance,
      );
      const { loss: actualLoss, skipped } = await trainer.run(1);
      expect(skipped).toBe(0);
      expect(computeRelativeError(actualLoss, expected.loss)).toBeLessThan(tolerance);
      const gradient = await trainer.readGradient();
      for (const { name, start, end } of tensors) {
        const error = computeTensorError(gradient.subarray(start, end), expectedGradient.subarray(start, end));
        expect(error, name).toBeLessThan(tolerance);
      }
    },
  };
}

describe.each([{ name: 'softmaxCrossEntropy', classWeights: [0.5, 2, 1], ignoreLabel: -1 }, { name: 'l1' }])(
  'a network of every kernel size, stride, activation and interpolation, with the loss $name',
  (loss) => {
    const { checkReference, checkBackend } = createCase(NETWORK, loss, { images: 2, width: 20, height: 12 });

    test('has a reference gradient that matches finite differences', checkReference);

    test.for(TARGETS)('$name: the output, loss and each gradient match the reference', async (target, context) => {
      requireBackend(context, target.path);
      await checkBackend(target);
    });
  },
);

// A loss reads and writes plain f32 arrays, so it runs the same shader on every backend.
test.for([
  [{ name: 'mse' }, 2],
  [{ name: 'robust', error: 0.3 }, 2],
  [{ name: 'interface', weight: 50 }, 1],
  [{ name: 'softmaxCrossEntropy' }, 2],
])('the loss %j of %i channels matches the reference, on odd sizes', async ([loss, channels]) => {
  const { checkReference, checkBackend } = createCase(createPointwiseNetwork(channels), loss, {
    images: 2,
    width: 33,
    height: 17,
  });
  checkReference();
  await checkBackend({ ...TARGETS[1], device: baselineDevice });
});

test.for([
  [{}, {}, ['foldedConv', 'conv']],
  [{ kernelSize: 2 }, {}, ['conv', 'concat', 'conv', 'conv']],
  [{}, { kernelSize: 1 }, ['conv', 'concat', 'conv', 'conv']],
  [{}, { stride: 2 }, ['conv', 'concat', 'conv', 'conv']],
])('only 3 x 3 kernels at stride 1 are folded: case %#', ([transposedOptions, convOptions, expected]) => {
  const network = defineNetwork('decoder', (builder) => {
    const image = builder.addInput();
    const grown = builder.addTransposedConv(builder.addMaxPool(image), 16, {
      activation: 'none',
      ...transposedOptions,
    });
    const merged = builder.addConv(builder.addConcat(grown, image), 4, convOptions);
    builder.addOutput(builder.addConv(merged, 4), { factor: convOptions.stride });
  });
  const { operations } = lowerGraph(buildGraph(network), TARGETS[0].path, 'inference');
  expect(operations.slice(2, -1).map(({ op }) => op)).toEqual(expected);
});
