// Training on the caller's own arrays, through the public API.
import { describe, expect, test } from 'vitest';
import { createInference, createModel, decodeModel, defineNetwork, encodeModel, trainModel } from '../../src/index.ts';
import { Buffers, readFloats } from '../../src/runtime/buffers.ts';
import { createSampleSource } from '../../src/train/sample-source.ts';
import { createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { baselineDevice as device } from '../support/gpu.js';

const CROSS_ENTROPY = { name: 'softmaxCrossEntropy' };
const SHORT = { steps: 60, warmupSteps: 0, learningRate: 0.03, validationBatches: 1 };

const defineImageNetwork = (addHead = (_builder, logits) => logits) =>
  defineNetwork('classifier', (builder) => {
    const hidden = builder.addDense(builder.addInput({ channels: 2 }), 6);
    builder.addOutput(addHead(builder, builder.addDense(hidden, 2, { activation: 'none' })));
  });
const imageModel = createModel(defineImageNetwork());
const tableModel = createModel(
  defineNetwork('mlp', (builder) => {
    const hidden = builder.addDense(builder.addTableInput(2), 6);
    builder.addTableOutput(builder.addDense(hidden, 2, { activation: 'none' }));
  }),
);

/** The label is 1 where the second channel exceeds the first. */
function createSample(seed, width = 19, height = 17) {
  const [random, pixelCount] = [new Random(seed), width * height];
  const data = Float32Array.from({ length: 2 * pixelCount }, () => random.normal());
  const labels = Uint8Array.from({ length: pixelCount }, (_, pixel) => data[pixelCount + pixel] > data[pixel]);
  return { input: { shape: [2, height, width], data }, target: { shape: [1, height, width], data: labels } };
}

function createTable(seed, rowCount) {
  const { data } = createSample(seed, rowCount, 1).input;
  const labels = Uint8Array.from({ length: rowCount }, (_, row) => data[2 * row + 1] > data[2 * row]);
  return { input: { shape: [rowCount, 2], data }, target: { shape: [rowCount, 1], data: labels } };
}

const samples = [createSample(1), createSample(2, 24, 30), createSample(3)];
const imageRun = { model: imageModel, data: { samples }, recipe: { ...SHORT, loss: CROSS_ENTROPY } };

test('a network learns to classify pixels, and its saved model keeps the loss for fine-tuning', async () => {
  const { model } = await trainModel(device, imageRun);
  expect(model.recipes).toMatchObject([{ cropPx: 16, initialVariance: 2, data: expect.stringMatching(/^3 samples/) }]);
  const { input, target } = createSample(4);
  using inference = await createInference(device, { model, inputShape: [1, ...input.shape] });
  const logits = await inference.run(input.data);
  const correct = target.data.filter((label, pixel) => label === Number(logits[19 * 17 + pixel] > logits[pixel]));
  expect(correct.length).toBeGreaterThan(0.95 * 19 * 17);

  const tuned = await trainModel(device, {
    model: decodeModel(encodeModel(model)),
    data: { samples },
    recipe: { steps: 1 },
  });
  expect(tuned.model.recipes[1]).toMatchObject({ loss: CROSS_ENTROPY, seed: 2, learningRate: 3e-3 / 10 });
});

test('an MLP learns to classify the rows of a table that is larger than a batch', async () => {
  const saved = decodeModel(encodeModel(tableModel));
  const recipe = { steps: 150, loss: CROSS_ENTROPY };
  const { model } = await trainModel(device, {
    model: saved,
    data: { samples: createTable(1, 500) },
    recipe: { ...recipe, ...SHORT },
  });
  expect(model.recipes).toMatchObject([{ batchSize: 256, seed: 1, initialVariance: 2 }]);
  const { input, target } = createTable(2, 101);
  using inference = await createInference(device, { model, inputShape: input.shape });
  const logits = await inference.run(input.data);
  expect(
    target.data.filter((label, row) => label === Number(logits[2 * row + 1] > logits[2 * row])).length,
  ).toBeGreaterThan(95);
});

test('a run that is stopped and resumed gives the same model, and refuses other samples', async () => {
  const controller = new AbortController();
  let resume;
  const onCheckpoint = (checkpoint) => {
    resume = checkpoint;
  };
  const stopped = trainModel(device, {
    ...imageRun,
    signal: controller.signal,
    onProgress: () => controller.abort(),
    onCheckpoint,
  });
  await expect(stopped).rejects.toThrow('aborted');
  const { model } = await trainModel(device, { resume, data: { samples } });
  expect(model).toEqual((await trainModel(device, imageRun)).model);
  await expect(trainModel(device, { resume, data: { samples: samples.toReversed() } })).rejects.toThrow(
    'give the same data',
  );
});

test('each crop takes the same pixels from every channel of the input and the target', async () => {
  const createRamp = (channels) => ({
    shape: [channels, 11, 13],
    data: Uint16Array.from({ length: channels * 143 }, (_, index) => index),
  });
  const training = [{ input: createRamp(2), target: createRamp(3) }];
  const buffers = new Buffers(device);
  const loader = createSampleSource(imageModel.network, { training, validation: training })(
    buffers,
    { images: 5, width: 8, height: 8 },
    1,
  );
  loader.select('training', 7);
  const readBatch = ({ region }) => readFloats(device, region, buffers.allocateStaging(region.sizeBytes));
  const [inputs, targets] = [await readBatch(loader.input), await readBatch(loader.target)];
  buffers.destroy();
  const corners = createArray(5, (crop) => inputs[128 * crop]);
  const listCrops = (channels) =>
    corners.flatMap((corner) =>
      createArray(64 * channels, (index) => corner + 143 * (index >> 6) + 13 * ((index >> 3) % 8) + (index % 8)),
    );
  expect([[...inputs], [...targets]]).toEqual([listCrops(2), listCrops(3)]);
  expect(new Set(corners).size).toBeGreaterThan(1);
});

describe('before any GPU work', () => {
  const unusedDevice = { createBuffer: () => expect.unreachable(), queue: {} };
  const [{ input, target }] = samples;
  const replaceSample = (changes) => ({ data: { samples: samples.with(2, { input, target, ...changes }) } });
  const replaceRecipe = (changes) => ({ recipe: { ...imageRun.recipe, ...changes } });

  test.for([
    [replaceSample({ input: target }), 'data.samples[2].input must have 2 channels for the layer pixels, not 1'],
    [replaceSample({ target: input }), 'data.samples[2].target must have 1 channel of labels, not 2'],
    [replaceSample({ target: samples[1].target }), 'target must have 19 x 17 pixels, as its input, not 24 x 30 pixels'],
    [replaceSample({ input: { ...input, shape: [17, 19] } }), 'input.shape must be [channels, height, width]'],
    [replaceSample({ input: { ...input, data: input.data.slice(1) } }), 'must have 2 x 17 x 19 values, not 645'],
    [replaceSample({ input: { ...input, data: [...input.data] } }), 'input.data must be a typed array'],
    [replaceSample({ input: { ...input, data: input.data.with(5, Number.NaN) } }), 'data[5] must be finite, not NaN'],
    [
      replaceSample({ target: { ...target, data: target.data.with(4, 255) } }),
      /data\[4\] must be a class from 0 to 1.*not 255/,
    ],
    [{ data: { samples: [samples[0]] } }, 'must hold at least 2 samples, not 1'],
    [{ data: undefined, recipe: {} }, 'the training images are grey: the layer pixels reads 2 channels, not 1'],
    [{ model: tableModel }, 'data.samples[0].input.shape must be [rows, columns]'],
    [
      { model: createModel(defineImageNetwork((builder, logits) => builder.addSoftmax(logits))) },
      'remove the layer softmax_3',
    ],
    [replaceRecipe({ loss: { name: 'l1' } }), 'target must have 2 channels for the layer result, not 1'],
    [replaceRecipe({ loss: { name: 'interface', weight: 1 } }), 'the loss interface needs images of 1 channel'],
    [replaceRecipe({ loss: { ...CROSS_ENTROPY, classWeights: [1] } }), 'classWeights must have 2 values, not 1'],
    [replaceRecipe({ robustError: 0.1 }), 'with recipe.loss, recipe.robustError must be absent, not 0.1'],
    [replaceRecipe({ speckleWeighting: 1 }), 'recipe.speckleWeighting needs grey images'],
    [replaceRecipe({ inventionWeight: 1 }), 'recipe.inventionWeight needs grey images'],
    [replaceRecipe({ cropPx: 24 }), 'data.samples[0]: crops of 24 px do not fit an image of 19 x 17'],
  ])('wrong run %# is refused', async ([changes, message]) => {
    await expect(trainModel(unusedDevice, { ...imageRun, ...changes })).rejects.toThrow(message);
  });
});
