// Networks whose first layer sees several frames, and the loss weights of their crops.
import { expect, test } from 'vitest';
import { createHalfSizeNetwork } from '../../src/nn/architectures.ts';
import { buildGraph } from '../../src/nn/graph.ts';
import { decodeModel, encodeModel } from '../../src/nn/model.ts';
import { createStillModel } from '../../src/nn/still-model.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { computeSum, createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/network.js';
import { computeRelativeError, computeTensorError, requireBackend, TARGETS } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel, PLAIN_RECIPE, runNetwork } from '../support/network.js';

const model = createRandomModel(createHalfSizeNetwork('cine', { widths: [16], frames: 5 }));
const size = { images: 3, width: 32, height: 32 };
const imagePixels = size.width * size.height;
const random = new Random(5);

test('the still model gives what the five-frame model gives for one frame repeated', async () => {
  const still = {
    images: 2,
    width: 14,
    height: 6,
    values: createArray(2 * 14 * 6, () => Math.fround(random.uniform())),
  };
  const repeated = [0, 1].flatMap((image) =>
    createArray(5, () => still.values.slice(84 * image, 84 * (image + 1))).flat(),
  );
  const expected = reference.runForward(model, { ...still, values: repeated }).output.values;
  const stillModel = decodeModel(encodeModel(createStillModel(model)));
  expect(buildGraph(stillModel.network).nodes[0].channels).toBe(4);
  for (const candidate of [model, stillModel]) {
    expect(
      computeTensorError(await runNetwork(TARGETS[1].device, TARGETS[1].path, candidate, still), expected),
    ).toBeLessThan(1e-4);
  }
});

test('a first layer with frames is refused unless it feeds one convolution', () => {
  const [first, ...others] = ALL_LAYERS_NETWORK.layers;
  expect(() => buildGraph({ ...ALL_LAYERS_NETWORK, layers: [{ ...first, frames: 3 }, ...others] })).toThrow(
    /only one convolution/,
  );
});

test.for(TARGETS)(
  '$name: the weighted loss of five frames, and its gradient, match the reference',
  async (target, context) => {
    requireBackend(context, target.path);
    const targets = createArray(size.images * imagePixels, () => Math.fround(random.uniform(0.3, 0.7)));
    // The crops' errors differ tenfold, and so do their weights.
    const inputs = createArray(5 * targets.length, (index) => {
      const image = Math.floor(index / (5 * imagePixels));
      return Math.fround(
        targets[image * imagePixels + (index % imagePixels)] + random.normal(0, [0.01, 0.05, 0.2][image]),
      );
    });
    const cropWeights = createArray(size.images, (image) => {
      const squares = createArray(
        imagePixels,
        (pixel) => (inputs[(5 * image + 2) * imagePixels + pixel] - targets[image * imagePixels + pixel]) ** 2,
      );
      return (0.08 / Math.sqrt(computeSum(squares) / imagePixels + 0.025 ** 2)) ** 1.5;
    });
    const { output, backward } = reference.runForward(model, { ...size, values: inputs });
    const getWeight = (index) => cropWeights[Math.floor(index / imagePixels)] / targets.length;
    const expectedLoss = computeSum(
      targets.map((value, index) => getWeight(index) * (output.values[index] - value) ** 2),
    );
    const outputGradient = output.values.map((value, index) => 2 * getWeight(index) * (value - targets[index]));

    const source = (buffers) => {
      const uploadImages = (values, frameCount) => ({
        ...size,
        frameCount,
        region: buffers.upload(Float32Array.from(values)),
      });
      const targetImages = uploadImages(targets, 1);
      return {
        input: uploadImages(inputs, 5),
        target: targetImages,
        interfaces: targetImages,
        dispatches: [],
        select() {},
      };
    };
    const recipe = { ...PLAIN_RECIPE, batchSize: size.images, cropPx: size.width, speckleWeighting: 1.5 };
    const trainer = await createTrainer(target.device, { model, recipe, source, kernels: target.path });
    const { loss } = await trainer.run(1);
    const gradient = await trainer.readGradient();
    trainer.destroy();
    expect(computeRelativeError(loss, expectedLoss)).toBeLessThan(target.tolerance);
    expect(computeTensorError(gradient, backward({ ...output, values: outputGradient }))).toBeLessThan(
      target.tolerance,
    );
  },
);
