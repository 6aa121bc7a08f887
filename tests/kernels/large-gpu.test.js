// Jobs planned for an H100, on Dawn's null backend: their memory, and whether their grids fill such a GPU.
import { expect, test } from 'vitest';
import { createDespeckler, createSimulator } from '../../src/core.ts';
import { DespecklerPool } from '../../src/despeckle/pool.ts';
import { buildWithBackend, choosePath } from '../../src/kernels/nn/backend.ts';
import { convMatrix, weightGradientMatrix } from '../../src/kernels/shaders.generated.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { buildGraph } from '../../src/nn/graph.ts';
import { loadTrainingNetwork } from '../../src/nn/passes.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import { Buffers, scratch } from '../../src/runtime/buffers.ts';
import { OutOfMemoryError, ShaderCompileError } from '../../src/runtime/errors.ts';
import { capMemory, countMemory } from '../../src/runtime/memory-cap.ts';
import { decodeStruct } from '../../src/runtime/struct.ts';
import { createScratchPairs } from '../../src/train/pairs.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { describeBatch } from '../../src/train/training-step.ts';
import { computeSum } from '../../src/util/math.ts';
import { createRandomModel } from '../support/network.js';
import { generatePaperScatterers, openNullDevice } from '../support/null-device.js';

const MIB = 2 ** 20;
const MIN_WORKGROUPS = 256;
const multiplyAll = (values) => values.reduce((product, value) => product * value, 1);

test.each(['nlm', 'obnlm'])('%s takes at most 256 MiB for a scan, and 1 GiB for scans of 12 sizes', async (method) => {
  const { device, memory } = await openNullDevice();
  (await createDespeckler(device, { width: 502, height: 801, method })).destroy();
  expect(memory.peakBytes).toBeLessThanOrEqual(256 * MIB);

  const pool = new DespecklerPool(device, { method });
  for (let index = 0; index < 12; index++) {
    const info = { width: 502 - index, height: 801 - index, sampleType: 'uint8' };
    await pool.useDespeckler(info, { range: [0, 255], intensity: 'log' }, async () => {});
  }
  expect(memory.peakBytes).toBeLessThanOrEqual(1024 * MIB);
  device.destroy();
});

test("a simulation's memory grows with the scatterer count, and destroy frees all of it", async () => {
  const { device, memory } = await openNullDevice();
  const simulator = await createSimulator(device, { preset: 'linear', probe: { elements: 24 } });
  await simulator.load(generatePaperScatterers(20));
  const fewBytes = memory.peakBytes;
  expect(fewBytes).toBeLessThan(32 * MIB);
  await simulator.load(generatePaperScatterers(20_000));
  expect(memory.peakBytes).toBeGreaterThan(2 * fewBytes);
  simulator.destroy();
  expect(memory.liveBytes).toBe(0);
  device.destroy();
});

test('a simulation that runs out of memory takes smaller batches', async () => {
  const { device } = await openNullDevice();
  capMemory(device, 1024 * MIB);
  const simulator = await createSimulator(device, 'paper');
  new Buffers(device).allocate(850 * MIB);
  await expect(simulator.load(generatePaperScatterers(20_000))).resolves.toBeUndefined();
  device.destroy();
});

test('a despeckler that runs out of memory takes smaller tiles', async () => {
  const { device, memory } = await openNullDevice();
  capMemory(device, 2 ** 40);
  const options = { width: 2048, height: 2048, model: createRandomModel(NETWORKS.paper) };
  (await createDespeckler(device, options)).destroy();
  const untiledBytes = memory.peakBytes;
  countMemory(device, 2 ** 40 - untiledBytes / 3);
  await createDespeckler(device, options);
  expect(memory.liveBytes).toBeLessThan(untiledBytes / 3);
  device.destroy();
});

test('a trainer that runs out of memory splits its batch, and frees the failed attempts', async () => {
  const { device, memory } = await openNullDevice();
  capMemory(device, 2 ** 40);
  const recipe = { ...getDefaultRecipe('compact'), batchSize: 16 };
  const source = (_, size) => ({ ...createScratchPairs(size), dispatches: [], select() {} });
  const options = { model: createRandomModel(NETWORKS.compact), recipe, source, kernels: 'portable' };
  const countLossDispatches = ({ stepPlan }) => stepPlan.commands.filter(({ name }) => name === 'loss').length;
  const unsplit = await createTrainer(device, options);
  const unsplitBytes = memory.liveBytes;
  unsplit.destroy();
  expect(countLossDispatches(unsplit)).toBe(1);

  countMemory(device, 2 ** 40 - 0.75 * unsplitBytes);
  const split = await createTrainer(device, options);
  expect(countLossDispatches(split)).toBe(2);
  await split.run(1);
  split.destroy();
  expect(memory.liveBytes).toBe(0);

  countMemory(device, 0.74 * unsplitBytes);
  await expect(createTrainer(device, options)).rejects.toThrow(OutOfMemoryError);
  expect(memory.liveBytes).toBe(0);
  device.destroy();
});

test('each stage of a paper image fills the GPU, and its pairs are summed on matrices', async () => {
  const { device } = await openNullDevice();
  const simulator = await createSimulator(device, 'paper');
  await simulator.load(generatePaperScatterers(90_000));
  const commands = simulator.plans.flatMap((plan) => plan.commands);
  expect(commands.map(({ name }) => name)).toContain('sum_pairs_matrix');
  for (const { name, getWorkgroups } of commands)
    expect(multiplyAll(getWorkgroups()), name).toBeGreaterThanOrEqual(MIN_WORKGROUPS);
  device.destroy();
});

test('matrix kernels are the default on hardware that has them, unless they do not compile', async () => {
  const { device } = await openNullDevice();
  const rejectMatrixBackend = async ({ name }) =>
    name === 'matrix' ? Promise.reject(new ShaderCompileError('no')) : name;
  expect(await buildWithBackend(device, 'auto', async ({ name }) => name)).toBe('matrix');
  expect(await buildWithBackend(device, 'auto', rejectMatrixBackend)).toBe('portable');
  await expect(buildWithBackend(device, 'matrix', rejectMatrixBackend)).rejects.toThrow(ShaderCompileError);
  device.destroy();
});

/** Multiply-adds for each tap. */
const PRODUCT_COUNTERS = {
  conv_matrix(bytes) {
    const { sites, source, destination } = decodeStruct(convMatrix.params, bytes);
    return multiplyAll([...sites, source.images, source.channels, destination.channels]);
  },
  weight_gradient_matrix(bytes) {
    const { pointwiseOperand: pointwise, windowOperand } = decodeStruct(weightGradientMatrix.params, bytes);
    return multiplyAll([
      pointwise.width,
      pointwise.height,
      pointwise.images,
      pointwise.channels,
      windowOperand.channels,
    ]);
  },
};

test.each([
  ['wide', 8],
  ['wide', 64],
  ['compact', 8],
  ['paper', 5],
  ['paper', 32],
])(
  'in a step of the %s network on %i crops, each dispatch with 2% of the arithmetic fills the GPU',
  async (name, images) => {
    const { device } = await openNullDevice();
    const [buffers, path, graph] = [new Buffers(device), choosePath(device), buildGraph(NETWORKS[name])];
    const region = scratch(4 * graph.parameterCount);
    const batchWork = {
      network: loadTrainingNetwork(buffers, path, graph, region),
      loader: { ...createScratchPairs({ images, width: 128, height: 128 }), dispatches: [] },
      recipe: getDefaultRecipe(name),
      chunkImageCount: images,
      gradientBuffers: { gradient: region, overflowed: region, state: region },
    };
    const dispatches = describeBatch(batchWork, region, true);
    const productCounts = dispatches.map(({ name, params }) => PRODUCT_COUNTERS[name]?.(params.buffer) ?? 0);
    const large = dispatches.filter((_, index) => productCounts[index] > 0.02 * computeSum(productCounts));
    expect(large.length).toBeGreaterThan(9);
    const narrow = large.filter(({ workgroups }) => multiplyAll(workgroups) < MIN_WORKGROUPS);
    expect(narrow.map(({ variantKey, workgroups }) => `${variantKey} ${workgroups}`)).toEqual([]);
    device.destroy();
  },
);
