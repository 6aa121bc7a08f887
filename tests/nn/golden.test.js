import { describe, expect, test } from 'vitest';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { buildGraph, listParameterTensors } from '../../src/nn/graph.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import golden from '../fixtures/unet-golden.json';
import { computeRelativeError, computeTensorError, createFixedPairSource, TARGETS } from '../support/gpu.js';
import { runNetwork } from '../support/network.js';

const graph = buildGraph(NETWORKS.paper);
const size = { images: 2, width: 96, height: 64 };
const getPixelIndex = (image, row, column) => (image * size.height + row) * size.width + column;

/** The weights and batch that PyTorch was given, drawn from the same generator in the same order. */
function createGoldenInputs() {
  let state = 1;
  const drawUniform = () => {
    state = (Math.imul(1664525, state) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const parameters = new Float32Array(graph.parameterCount);
  for (const name of Object.keys(golden.layers)) {
    const { inputs, outputs, firstWeight, firstBias } = graph.weightSets.get(name);
    for (let i = firstWeight; i < firstBias; i++) parameters[i] = (2 * drawUniform() - 1) * Math.sqrt(6 / (9 * inputs));
    for (let i = 0; i < outputs; i++) parameters[firstBias + i] = 0.1 * (2 * drawUniform() - 1);
  }
  const [input, target] = [0, 1].map(() => Array.from({ length: getPixelIndex(2, 0, 0) }, drawUniform));
  const interfaces = input.map(() => 0);
  for (let column = 10; column <= 69; column++) interfaces[getPixelIndex(0, 20, column)] = 1;
  for (let row = 5; row <= 59; row++) interfaces[getPixelIndex(1, row, 3)] = 1;
  return { model: { network: NETWORKS.paper, parameters, recipes: [] }, batch: { size, input, target, interfaces } };
}

test('the paper network has the published parameters', () => {
  expect(graph.parameterCount).toBe(698_017);
  const shapes = Object.fromEntries(listParameterTensors(graph).map(({ name, shape }) => [name, shape]));
  for (const [name, layer] of Object.entries(golden.layers))
    expect(shapes[`${name}.weight`]).toEqual(layer.weightShape);
});

describe.each(TARGETS.filter(({ path }) => path?.bytesPerValue === 4))('against PyTorch: $name', ({ device, path }) => {
  const { model, batch } = createGoldenInputs();

  test('output', async () => {
    const output = await runNetwork(device, path, model, { ...size, values: batch.input });
    const lastColumn = Array.from({ length: size.height }, (_, row) => output[getPixelIndex(1, row, 95)]);
    expect(computeTensorError(output.subarray(0, size.width), golden.outputImage0Row0)).toBeLessThan(1e-4);
    expect(computeTensorError(lastColumn, golden.outputImage1Column95)).toBeLessThan(1e-4);
    expect(computeRelativeError(output.reduce((a, b) => a + b) / output.length, golden.outputMean)).toBeLessThan(1e-4);
  });

  test('loss, gradients and six steps of Adam', async () => {
    const recipe = getDefaultRecipe('paper');
    const trainer = await createTrainer(device, { model, recipe, source: createFixedPairSource(batch), kernels: path });
    const first = await trainer.run(1);
    expect(computeRelativeError(first.dataLoss, golden.dataTerm)).toBeLessThan(1e-4);
    expect(computeRelativeError(first.interfaceLoss, golden.interfaceTerm)).toBeLessThan(1e-4);

    const gradient = await trainer.readGradient();
    const computeNorm = (start, end) =>
      Math.sqrt(gradient.subarray(start, end).reduce((sum, value) => sum + value ** 2, 0));
    for (const [name, layer] of Object.entries(golden.layers)) {
      const { firstWeight, firstBias, outputs } = graph.weightSets.get(name);
      expect(computeRelativeError(computeNorm(firstWeight, firstBias), layer.weightGradientNorm), name).toBeLessThan(
        1e-3,
      );
      expect(
        computeRelativeError(computeNorm(firstBias, firstBias + outputs), layer.biasGradientNorm),
        name,
      ).toBeLessThan(1e-3);
      expect(
        computeTensorError(gradient.subarray(firstWeight, firstWeight + 9), layer.weightGradientFirst9),
        name,
      ).toBeLessThan(1e-3);
    }

    const losses = [first.loss];
    while (losses.length < 6) losses.push((await trainer.run(1)).loss);
    for (const [step, loss] of losses.entries())
      expect(computeRelativeError(loss, golden.lossAfterSteps0To5[step])).toBeLessThan(1e-3);
    trainer.destroy();
  });
});
