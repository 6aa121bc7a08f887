import { describe, expect, test } from 'vitest';
import { blur } from '../../src/kernels/blur.ts';
import { findExtrema } from '../../src/kernels/extrema.ts';
import { packWeights } from '../../src/kernels/nn/optimizer.ts';
import { applyOrthogonalSteps } from '../../src/kernels/nn/orthogonalise.ts';
import { TrainState, WeightMatrix } from '../../src/kernels/shaders.generated.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { buildGraph, listParameterTensors } from '../../src/nn/graph.ts';
import { createInitialModel } from '../../src/nn/model.ts';
import { SPECKLE_SOURCES } from '../../src/train/speckle-source.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { Random } from '../../src/util/random.ts';
import * as layers from '../reference/layers.js';
import * as reference from '../reference/network.js';
import {
  baselineDevice,
  computeRelativeError,
  computeTensorError,
  createFixedPairSource,
  openDeviceWithLimits,
  requireBackend,
  TARGETS,
} from '../support/gpu.js';
import {
  ALL_LAYERS_NETWORK,
  createRandomBatch,
  createRandomModel,
  PLAIN_RECIPE,
  runNetwork,
} from '../support/network.js';
import { drawRandomTensor, drawRandomValues } from '../support/tensors.js';
import { runOnDevice } from '../support/toolkit.js';

const model = createRandomModel(ALL_LAYERS_NETWORK);
const small = { ...PLAIN_RECIPE, batchSize: 2, cropPx: 32, validationBatches: 2 };

describe.each([
  [
    { images: 2, width: 15, height: 3 },
    { sigmaPx: { axial: 1, lateral: 7 }, radiusSigmas: 2 },
  ],
  [
    { images: 1, width: 71, height: 17 },
    { sigmaPx: { axial: 5, lateral: 5 }, radiusSigmas: 3 },
  ],
])('on images of %j', (size, gaussian) => {
  const [source, previous] = [1, 2].map((seed) => drawRandomTensor(new Random(seed), { ...size, channels: 1 }));

  test.each([false, true])('blur matches the float64 reference (adjoint: %s)', (adjoint) =>
    runOnDevice(baselineDevice, async (gpu) => {
      const destination = gpu.images(previous);
      await gpu.run(blur(gpu.images(source), destination, gaussian, adjoint));
      const { output, backward } = layers.blur(source, gaussian);
      const expected = adjoint ? layers.addTensors(previous, backward(source)) : output;
      expect(computeTensorError(await gpu.readFloats(destination.region), expected.values)).toBeLessThan(1e-4);
    }),
  );

  test('extrema finds the range', () =>
    runOnDevice(baselineDevice, async (gpu) => {
      const parts = gpu.buffers.allocate(8 * 3);
      await gpu.run(findExtrema(gpu.images(source), parts).dispatch);
      const found = await gpu.readFloats(parts);
      expect([Math.min(...found), Math.max(...found)]).toEqual([
        Math.min(...source.values),
        Math.max(...source.values),
      ]);
    }));
});

test('Adam matches the float64 reference during warm-up and decay, and intervalLoss resets every logEverySteps steps', async () => {
  const recipe = { ...small, steps: 8, warmupSteps: 2, decayFraction: 0.5, logEverySteps: 3 };
  const trainer = await createTrainer(baselineDevice, { model, recipe, source: SPECKLE_SOURCES.ultrasound });
  const expected = Float64Array.from(model.parameters);
  const update = reference.createAdam(expected, recipe);
  const states = [];
  for (const rateFraction of [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]) {
    states.push(await trainer.run(1));
    update(await trainer.readGradient(), rateFraction * recipe.learningRate);
  }
  const subtractInitial = (parameters) => parameters.map((value, index) => value - model.parameters[index]);
  expect(
    computeTensorError(subtractInitial((await trainer.readSnapshot()).parameters), subtractInitial(expected)),
  ).toBeLessThan(1e-4);
  expect(computeRelativeError(states[7].intervalLoss, states[6].loss + states[7].loss)).toBeLessThan(1e-6);
  trainer.destroy();
});

test('Muon matches the float64 reference on wide convolutions, and Adam on the other parameters', async () => {
  const recipe = { ...small, optimizer: 'muon', warmupSteps: 0, decayFraction: 0, learningRate: 0.01 };
  const start = createRandomModel(NETWORKS.compact);
  const trainer = await createTrainer(baselineDevice, {
    model: start,
    recipe,
    source: createFixedPairSource(createRandomBatch({ images: 2, width: 64, height: 64 })),
  });
  const [expected, byAdam] = [Float64Array.from(start.parameters), Float64Array.from(start.parameters)];
  const adam = reference.createAdam(byAdam, recipe);
  const tensors = listParameterTensors(buildGraph(NETWORKS.compact));
  const isWide = ({ name }) => /weight/.test(name) && !/stem|head/.test(name);
  let momentum = new Float64Array(expected.length);
  for (let step = 0; step < 2; step++) {
    await trainer.run(1);
    const gradient = await trainer.readGradient();
    adam(gradient, 0.01);
    momentum = momentum.map((value, index) => 0.9 * value + 0.1 * gradient[index]);
    const nesterovMomentum = momentum.map((value, index) => 0.9 * value + 0.1 * gradient[index]);
    for (const { shape, start, end } of tensors.filter(isWide)) {
      for (const [index, value] of reference
        .computeOrthogonalStep(nesterovMomentum.subarray(start, end), shape[0])
        .entries()) {
        expected[start + index] -= 0.01 * (value + 0.05 * expected[start + index]);
      }
    }
  }
  const { parameters } = await trainer.readSnapshot();
  trainer.destroy();
  for (const tensor of tensors) {
    const subtractInitial = (values) =>
      Float64Array.from(
        values.subarray(tensor.start, tensor.end),
        (value, index) => value - start.parameters[tensor.start + index],
      );
    // Five iterations amplify a small singular value of the step 480 times, and with it the f32 rounding error of the
    // Gram matrix.
    const tolerance = isWide(tensor) ? 1e-2 : 1e-4;
    expect(
      computeTensorError(subtractInitial(parameters), subtractInitial(isWide(tensor) ? expected : byAdam)),
      tensor.name,
    ).toBeLessThan(tolerance);
  }
});

test.for(TARGETS.slice(0, 2))('$name: matrices of different shapes get orthogonal steps', ({ device, path }) =>
  runOnDevice(device, async (gpu) => {
    const shapes = [
      { rows: 16, columns: 288, firstWeight: 3, firstSquare: 0 },
      { rows: 48, columns: 144, firstWeight: 4611, firstSquare: 256 },
    ];
    const steps = drawRandomValues(new Random(1), 4611 + 48 * 144);
    const weights = gpu.buffers.allocate(4 * steps.length);
    const regions = {
      weights,
      steps: gpu.floats(steps),
      matrices: gpu.buffers.uploadStructs(WeightMatrix, shapes),
      state: gpu.buffers.uploadStructs(TrainState, [{ learningRate: -1 }]),
    };
    await gpu.run(applyOrthogonalSteps(path, shapes, regions));
    const actual = await gpu.readFloats(weights);
    for (const { rows, columns, firstWeight } of shapes) {
      const selectMatrix = (values) => values.subarray(firstWeight, firstWeight + rows * columns);
      expect(
        computeTensorError(selectMatrix(actual), reference.computeOrthogonalStep(selectMatrix(steps), rows)),
      ).toBeLessThan(1e-4);
    }
  }),
);

test('a symmetric recipe keeps the network equivariant to horizontal flips', async () => {
  const recipe = { ...small, optimizer: 'muon', symmetric: true, warmupSteps: 0 };
  const start = createInitialModel(NETWORKS.compact, recipe);
  const trainer = await createTrainer(baselineDevice, { model: start, recipe, source: SPECKLE_SOURCES.ultrasound });
  await trainer.run(10);
  const trained = { ...start, parameters: (await trainer.readSnapshot()).parameters };
  trainer.destroy();
  const { size, input } = createRandomBatch({ images: 1, width: 48, height: 32 });
  const mirrorImage = (values) => values.map((_, index) => values[index + 47 - 2 * (index % 48)]);
  const runModel = (candidate, values) => runNetwork(baselineDevice, TARGETS[1].path, candidate, { ...size, values });
  expect(
    computeTensorError(mirrorImage(await runModel(trained, mirrorImage(input))), await runModel(trained, input)),
  ).toBeLessThan(1e-4);
  expect(computeTensorError(await runModel(trained, input), await runModel(start, input))).toBeGreaterThan(1e-2);
  expect(() => createInitialModel(NETWORKS.paper, recipe)).toThrow(/layer pixels has no mirror image/);
});

test('a batch that exceeds the binding limit is split, and gives the same loss and gradient', async () => {
  const batch = createRandomBatch({ images: 6, width: 32, height: 32 });
  const recipe = { ...small, batchSize: 6, interfaceWeight: 500 };
  const results = [];
  for (const device of [baselineDevice, await openDeviceWithLimits({ maxStorageBufferBindingSize: 200_000 })]) {
    const trainer = await createTrainer(device, { model, recipe, source: createFixedPairSource(batch) });
    const parts = trainer.stepPlan.commands.filter(({ name }) => name === 'loss').length;
    results.push({ parts, ...(await trainer.run(1)), gradient: await trainer.readGradient() });
    trainer.destroy();
  }
  const [unsplit, split] = results;
  expect([unsplit.parts, split.parts]).toEqual([1, 2]);
  expect(computeRelativeError(split.loss, unsplit.loss)).toBeLessThan(1e-5);
  expect(computeTensorError(split.gradient, unsplit.gradient)).toBeLessThan(1e-5);
});

test.for(TARGETS)(
  '$name: a resumed trainer equals an uninterrupted one, bit for bit',
  async ({ device, path }, context) => {
    requireBackend(context, path);
    const options = { model, recipe: small, source: SPECKLE_SOURCES.ultrasound, kernels: path };
    const uninterrupted = await createTrainer(device, options);
    await uninterrupted.run(2);
    const { parameters, ...resume } = await uninterrupted.readSnapshot();
    await uninterrupted.validate();
    await uninterrupted.run(3);

    const resumed = await createTrainer(device, { ...options, model: { ...model, parameters }, resume });
    await resumed.run(3);
    const snapshot = await resumed.readSnapshot();
    expect(snapshot).toEqual(await uninterrupted.readSnapshot());
    expect(snapshot.parameters).not.toEqual(parameters);
    for (const trainer of [uninterrupted, resumed]) trainer.destroy();
  },
);

describe('loss scaling', () => {
  const { device, path } = TARGETS.find(({ name }) => name === 'matrix');
  const createResumedTrainer = (progress) =>
    createTrainer(device, {
      model,
      recipe: small,
      source: SPECKLE_SOURCES.ultrasound,
      kernels: path,
      resume: {
        moments: new Float32Array(2 * model.parameters.length),
        progress: { step: 0, updates: 0, stepsAtScale: 0, intervalLoss: 0, ...progress },
      },
    });

  test('an overflow skips the update and halves the scale until steps succeed', async (context) => {
    requireBackend(context, path);
    const trainer = await createResumedTrainer({ lossScale: 2 ** 34 });
    expect(await trainer.run(1)).toMatchObject({ step: 1, updates: 0, skipped: 1, lossScale: 2 ** 33 });
    expect((await trainer.readSnapshot()).parameters).toEqual(model.parameters);
    expect((await trainer.run(12)).updates).toBeGreaterThan(0);
    expect((await trainer.readSnapshot()).parameters.every(Number.isFinite)).toBe(true);
    trainer.destroy();
  });

  test('the scale doubles after 500 steps without an overflow', async (context) => {
    requireBackend(context, path);
    const trainer = await createResumedTrainer({ lossScale: 1024, stepsAtScale: 498 });
    expect((await trainer.run(1)).lossScale).toBe(1024);
    expect((await trainer.run(1)).lossScale).toBe(2048);
    trainer.destroy();
  });
});

test('a kernel with one invocation for each parameter covers a model that needs two rows of workgroups', () =>
  runOnDevice(baselineDevice, async (gpu) => {
    const values = new Float32Array(2 ** 23 + 5);
    for (let index = 0; index < values.length; index++) values[index] = index + 1;
    const packed = gpu.buffers.allocate(values.byteLength);
    const dispatch = packWeights(TARGETS[0].path, { packed, master: gpu.buffers.upload(values) });
    expect(dispatch.workgroups[1]).toBe(2);
    await gpu.run(dispatch);
    expect(Buffer.from(await gpu.readBytes(packed)).equals(Buffer.from(values.buffer))).toBe(true);
  }));
