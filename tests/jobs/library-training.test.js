// Training and noise estimation as an app calls them: with no files, on a device with no optional features.
import { afterEach, expect, test } from 'vitest';
import { createNoiseEstimator, createTrainingPass, encodeModel, trainModel } from '../../src/index.ts';
import { Random } from '../../src/util/random.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { ALL_LAYERS_NETWORK, createRandomModel } from '../support/network.js';
import { createTrackedDevice } from '../support/resources.js';

const gpu = await createTrackedDevice();
const { device } = gpu;
const model = createRandomModel(ALL_LAYERS_NETWORK);
const recipe = { steps: 6, batchSize: 2, cropPx: 32, warmupSteps: 0, logEverySteps: 2, validationBatches: 1 };
const random = new Random(2);
const createNoisyImage = (level, width = 32, height = 32) => ({
  ...{ width, height, channels: 1 },
  data: Uint8Array.from({ length: width * height }, () => level + random.integer(-30, 30)),
});
// The last is held out.
const scenes = [160, 180, 170].map((level) => ({ instances: [createNoisyImage(level), createNoisyImage(level)] }));

afterEach(() => expect(gpu.alive.size).toBe(0));

test('the fast speckle model trains with progress, and a stopped run resumes to the same bytes', async () => {
  const steps = [];
  const uninterrupted = await trainModel(device, { model, recipe, onProgress: ({ step }) => steps.push(step) });
  expect(steps.at(-1)).toBe(6);
  expect(uninterrupted.model.parameters).not.toEqual(model.parameters);

  const controller = new AbortController();
  let resume;
  const stopped = trainModel(device, {
    model,
    recipe,
    signal: controller.signal,
    onProgress: () => controller.abort(new Error('enough')),
    onCheckpoint(bytes) {
      resume = bytes;
    },
  });
  await expect(stopped).rejects.toThrow('enough');
  await expect(trainModel(device, { resume, data: { scenes } })).rejects.toThrow('give the same data as before');
  const resumed = await trainModel(device, { resume });
  expect(Buffer.from(encodeModel(resumed.model)).equals(encodeModel(uninterrupted.model))).toBe(true);
});

test("training on the caller's scenes lowers the loss, and errors name invalid scenes", async () => {
  const [short, long] = [
    await trainModel(device, { model, recipe: { ...recipe, steps: 1, learningRate: 1e-9 }, data: { scenes } }),
    await trainModel(device, { model, recipe: { ...recipe, steps: 40, learningRate: 3e-3 }, data: { scenes } }),
  ];
  expect(long.validationLoss).toBeLessThan(short.validationLoss / 2);
  expect(long.model.recipes.at(-1).data).toMatch(/^3 scenes, checksum/);
  for (const [options, message] of [
    [{ data: { scenes: [] } }, 'data.scenes must hold a scene'],
    [{ data: { scenes: [{ instances: [createNoisyImage(50)] }] } }, 'data.scenes[0] needs two instances'],
    [
      { data: { scenes, validation: [{ instances: [createNoisyImage(50), createNoisyImage(50, 40)] }] } },
      'data.validation[0] must hold',
    ],
    [{ data: { setup: 'linear', phantoms: 1 } }, 'data.phantoms must be'],
    [{ recipe: { steps: 0 } }, 'steps:'],
  ]) {
    await expect(trainModel(device, options)).rejects.toThrow(message);
  }
});

test('a setup is simulated during training', async () => {
  const setup = overrideSetup(SMALL_SETUP, {
    receive: { depthMm: 8 },
    imaging: { xMm: [-2, 2], zMm: [3, 7], pixelMm: 0.1 },
    phantom: { xMm: [-2, 2], yMm: [-1, 1], zMm: [3, 7], inclusions: { count: 2 } },
  });
  const trained = await trainModel(device, { model, recipe, data: { setup, phantoms: 2 } });
  const { data, psfSigmaPx } = trained.model.recipes.at(-1);
  expect(data).toMatch(/^2 simulated phantoms/);
  expect(psfSigmaPx).not.toEqual({ axial: 1, lateral: 7 });
  expect(trained.model.parameters).not.toEqual(model.parameters);
});

test("a training pass on the caller's buffers allocates no resources, and matches trainModel", async () => {
  const [instance, reference] = [createNoisyImage(100), createNoisyImage(100)];
  const uploadBatch = ({ data }) => ({
    buffer: gpu.createFilledBuffer(Uint8Array.of(...data, ...data), 7),
    offset: 7,
    format: 'uint8',
  });
  const surfaces = { input: uploadBatch(instance), target: uploadBatch(reference) };
  const pass = await createTrainingPass(device, { model, recipe, ...surfaces });
  gpu.created.length = 0;
  await gpu.submit(...Array(6).fill(pass));
  const result = await pass.read();
  expect(gpu.created).toEqual([]);
  const data = {
    scenes: [{ instances: [instance], reference }],
    validation: [{ instances: [createNoisyImage(100), createNoisyImage(100)] }],
  };
  const trained = await trainModel(device, { model, recipe, data });
  expect(result).toMatchObject({ step: 6, model: { parameters: trained.model.parameters } });

  pass.destroy();
  expect(() => pass.encode(device.createCommandEncoder())).toThrow('this pass has been destroyed');
  const small = { buffer: gpu.allocate(8), format: 'uint8' };
  await expect(createTrainingPass(device, { model, recipe, ...surfaces, target: small })).rejects.toThrow(
    'target.buffer must hold 2048 bytes',
  );
});

test('a noise pass allocates no resources, and matches NoiseEstimator.run', async () => {
  const { width, height, data } = createNoisyImage(60, 96, 96);
  const estimator = await createNoiseEstimator(device, { width, height });
  const output = { buffer: gpu.allocate(64), offset: 4 };
  const pass = estimator.bind({ input: { buffer: gpu.createFilledBuffer(data), format: 'uint8' }, output });
  gpu.created.length = 0;
  await gpu.submit(pass);
  expect(gpu.created).toEqual([]);
  const [, sigma] = new Float32Array(await gpu.read(output.buffer));
  expect(sigma).toBeGreaterThan(5);
  expect(sigma).toBeCloseTo((await estimator.run(data)).sigma, 3);
  estimator.destroy();
});
