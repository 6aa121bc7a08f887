import { describe, expect, test } from 'vitest';
import { createDespeckler, decodeModel, encodeModel, exportOnnx } from '../../src/index.ts';
import { computeRayleighFeatures, fitTable, predictTable } from '../../src/jobs/ensemble.ts';
import { computeNoiseFeatures, countTiles, generateRayleighImages } from '../../src/kernels/oct/features.ts';
import { applyGuidedFilter, applyLookupFilter } from '../../src/kernels/oct/filters.ts';
import { RayleighImage } from '../../src/kernels/shaders.generated.ts';
import { loadBundledModel } from '../../src/nn/bundled-models.ts';
import { buildGraph } from '../../src/nn/graph.ts';
import { createMembersNetwork, extractMembers } from '../../src/oct/ensemble.ts';
import { createNoiseEstimator } from '../../src/oct/noise-estimator.ts';
import { createSampleSource } from '../../src/train/sample-source.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/oct.js';
import {
  computeMaxDifference,
  computeRelativeError,
  computeTensorError,
  baselineDevice as device,
  requireBackend,
  TARGETS,
} from '../support/gpu.js';
import { createRandomModel, PLAIN_RECIPE } from '../support/network.js';
import { requireBaseline } from '../support/required.js';
import { createField } from '../support/scenes.js';
import { computeMean } from '../support/scores.js';
import { runOnDevice } from '../support/toolkit.js';

/** Unrounded Rayleigh noise added to `getBaseLevel(x, y)`, from a random stream that training never uses. */
function createNoisyImage(width, height, sigma, seed = 1, getBaseLevel = () => 0) {
  const random = new Random(seed, 77);
  const getLevel = (_, pixelIndex) =>
    getBaseLevel(pixelIndex % width, Math.floor(pixelIndex / width)) +
    sigma * Math.hypot(random.normal(), random.normal());
  return { width, height, data: Float64Array.from({ length: width * height }, getLevel) };
}
const quantizeImage = (image) => ({ ...image, data: Uint8Array.from(Uint8ClampedArray.from(image.data)) });
const getLayeredLevel = (x, y) => (x < 40 && y < 70 ? -1000 : 60 * Math.max(0, Math.sin(x / 37 + y / 21)));

const computeFeatures = (images, selectedFraction) =>
  runOnDevice(device, async (gpu) => {
    const values = images.flatMap(({ data }) => Array.from(data, (level) => level / 255));
    const frames = gpu.images({ ...images[0], images: images.length, values });
    const [selected, averages] = [
      gpu.buffers.allocate(4 * countTiles(frames)),
      gpu.buffers.allocate(64 * images.length),
    ];
    await gpu.run(computeNoiseFeatures({ frames, selectedFraction, selected, averages }));
    return { selected: new Uint32Array(await gpu.readBytes(selected)), features: await gpu.readFloats(averages) };
  });

async function estimateNoise({ width, height, data }, options, runOptions) {
  using estimator = await createNoiseEstimator(device, { width, height, ...options });
  return await estimator.run(data, runOptions);
}

describe('features', () => {
  test('the generator matches the reference', () =>
    runOnDevice(device, async (gpu) => {
      const drawn = [
        { key: [1, 2], sigma: 3, base: 17.2 },
        { key: [3, 4], sigma: 78, base: 0 },
      ];
      const images = gpu.images({ images: 2, width: 41, height: 33 });
      await gpu.run(generateRayleighImages(gpu.buffers.uploadStructs(RayleighImage, drawn), images));
      const levels = Array.from(await gpu.readFloats(images.region), (grey) => 255 * grey);
      expect(
        computeMaxDifference(
          levels,
          drawn.flatMap((image) => reference.generateRayleighImage(image, 41 * 33)),
        ),
      ).toBeLessThan(0.51);
      expect(computeMaxDifference(levels, levels.map(Math.round))).toBeLessThan(1e-4);
    }));

  test.each([
    [201, 167, 0.25],
    [33, 63, 0.25],
    [97, 71, 1],
  ])('of %i x %i frames and the selected tiles match the reference', async (width, height, selectedFraction) => {
    const getBackground = width > 40 ? getLayeredLevel : undefined;
    const images = [
      quantizeImage(createNoisyImage(width, height, 2, 1, getBackground)),
      quantizeImage(createNoisyImage(width, height, 45, 2, getBackground)),
      createNoisyImage(width, height, 9, 3),
    ];
    const { selected, features } = await computeFeatures(images, selectedFraction);
    const tiles = selected.length / images.length;
    for (const [index, image] of images.entries()) {
      const expected = reference.computeNoiseFeatures(image, selectedFraction);
      expect(createArray(tiles, (tile) => tile).filter((tile) => selected[index * tiles + tile])).toEqual(
        expected.selected,
      );
      expect(computeTensorError(features.subarray(16 * index, 16 * index + 16), expected.features)).toBeLessThan(1e-4);
    }
  });

  test('of unrounded noise with sigma 1 match the known values', async () => {
    const { features } = await computeFeatures([createNoisyImage(1024, 1024, 1)], 1);
    const known = [1.253, 0.654, 3.24, 1.177, 0, 0.65, 3.5, 0, 0, 0.65, 3.5, 0, 0, 0.586, 3.59, 0];
    for (const [index, value] of known.entries()) {
      // Three times the sampling error of 1024 tiles, and the figures' own rounding.
      expect(Math.abs(features[index] - value), `feature ${index}`).toBeLessThan(index % 4 === 2 ? 0.06 : 0.005);
    }
  });

  test('of an image do not depend on the other images in its batch', async () => {
    const drawn = createArray(270, (index) => ({ key: [index, 0], sigma: 1 + index / 4, base: 0 }));
    const all = await computeRayleighFeatures(device, drawn, 128);
    expect(all.values.slice(-16)).toEqual((await computeRayleighFeatures(device, drawn.slice(-1), 128)).values);
  });
});

describe('dense layers', () => {
  const createDenseLayer = (name, input, channels, groups, activation) => ({
    op: 'dense',
    name,
    inputs: [input],
    channels,
    weights: name,
    groups,
    activation,
  });
  const odd = {
    name: 'odd',
    layers: [
      { op: 'features', name: 'in', inputs: [], gains: [1, -2, 0.5, 3, 1], offsets: [0, 1, -1, 0.2, 0] },
      createDenseLayer('a', 'in', 21, 1, 'tanh'),
      createDenseLayer('b', 'a', 9, 3, 'tanh'),
      createDenseLayer('c', 'b', 6, 1, 'none'),
      createDenseLayer('d', 'c', 2, 2, 'tanh'),
      { op: 'values', name: 'out', inputs: ['d'], gain: 1.5, offset: 0.25 },
    ],
  };
  const members = createMembersNetwork(new Array(16).fill([0, 1]));
  const createTable = (columns, seed) => {
    const random = new Random(seed);
    return { columns, values: Float32Array.from({ length: 77 * columns }, () => random.uniform()) };
  };

  describe.each([
    [odd, 5, 2],
    [members, 16, 3],
  ])('network %#', (network, columns, outputs) => {
    const [model, inputs, targets] = [createRandomModel(network), createTable(columns, 1), createTable(outputs, 2)];
    const computeLoss = (parameters) =>
      reference.computeDenseLoss({ network, parameters }, inputs.values, targets.values);
    const differences = Array.from(model.parameters, (_, perturbedIndex) => {
      const computePerturbedLoss = (step) =>
        computeLoss(
          Float64Array.from(model.parameters, (value, index) => value + (index === perturbedIndex ? step : 0)),
        ).loss;
      return (computePerturbedLoss(1e-5) - computePerturbedLoss(-1e-5)) / 2e-5;
    });

    test("the reference's gradient matches finite differences", () => {
      expect(computeTensorError(computeLoss(model.parameters).gradient(), differences)).toBeLessThan(1e-6);
    });

    test.for(TARGETS)(
      '$name: every gradient matches finite differences',
      async ({ device, path, tolerance }, context) => {
        requireBackend(context, path);
        const [input, target] = [inputs, targets].map((table) => ({ shape: [77, table.columns], data: table.values }));
        const trainer = await createTrainer(device, {
          model,
          recipe: { ...PLAIN_RECIPE, batchSize: 77 },
          source: createSampleSource(network, { training: [{ input, target }] }),
          kernels: path,
          // Errors of tens of grey levels need no loss scale.
          resume: {
            moments: new Float32Array(2 * differences.length),
            progress: { step: 0, updates: 0, lossScale: 1, stepsAtScale: 0, intervalLoss: 0 },
          },
        });
        const { loss } = await trainer.run(1);
        expect(computeRelativeError(loss, computeLoss(model.parameters).loss)).toBeLessThan(tolerance);
        expect(computeTensorError(await trainer.readGradient(), differences)).toBeLessThan(tolerance);
        trainer.destroy();
      },
    );

    test('an encoded and decoded model matches the reference and onnxruntime', async (context) => {
      const { values } = await predictTable(device, decodeModel(encodeModel(model)), inputs);
      expect(computeTensorError(values, reference.runDenseForward(model, inputs.values).output)).toBeLessThan(1e-4);
      const ort = requireBaseline(context, 'onnxruntime-node');
      const session = await ort.InferenceSession.create(await exportOnnx(model));
      const { output } = await session.run({ input: new ort.Tensor(inputs.values, [77, columns, 1, 1]) });
      expect(computeTensorError(output.data, values)).toBeLessThan(1e-4);
    });
  });

  test("a member learns nothing from another member's targets", async () => {
    const [inputs, targets] = [createTable(16, 1), createTable(3, 2)];
    const changed = { ...targets, values: targets.values.map((value, index) => (index % 3 === 2 ? 50 : value)) };
    const predictions = [];
    for (const trainingTargets of [targets, changed]) {
      const model = await fitTable(device, members, { ...PLAIN_RECIPE, steps: 30 }, inputs, trainingTargets);
      predictions.push([...(await predictTable(device, model, inputs)).values.slice(0, 3)]);
    }
    expect(predictions[1].slice(0, 2)).toEqual(predictions[0].slice(0, 2));
    expect(predictions[1][2]).not.toEqual(predictions[0][2]);
  });

  test('a layer that would mix samples, or unequal groups, are rejected', () => {
    const replaceLayer = (index, layer) => ({ ...odd, layers: odd.layers.with(index, layer) });
    const conv = { op: 'conv', name: 'a', inputs: ['in'], channels: 21, weights: 'a', slope: 0 };
    expect(() => buildGraph(replaceLayer(1, conv))).toThrow(
      'layer a: conv is not allowed in a network that starts with features',
    );
    expect(() => buildGraph(replaceLayer(2, createDenseLayer('b', 'a', 9, 2, 'none')))).toThrow(
      /layer b: input channels .* must be divisible by groups/,
    );
  });
});

describe('the bundled ensemble', () => {
  test('is within 2% on average on unseen images with sigma from 5 to 70, by either combiner', async () => {
    using estimator = await createNoiseEstimator(device, { width: 256, height: 256 });
    const errors = [];
    for (let sigma = 5; sigma <= 70; sigma++) {
      const result = await estimator.run(
        quantizeImage(createNoisyImage(256, 256, sigma, sigma, () => (sigma % 2) * Math.max(0, 200 - 4 * sigma))).data,
      );
      expect([result.doubt, result.sigma, result.regions.length]).toEqual([undefined, result.mean, 16]);
      errors.push([computeRelativeError(result.sigma, sigma), computeRelativeError(result.combiner, sigma)]);
    }
    for (const which of [0, 1]) expect(computeMean(errors.map((row) => row[which]))).toBeLessThan(0.02);
  });

  test('is within 6% on spatially correlated speckle', async () => {
    const [width, height] = [256, 256];
    using estimator = await createNoiseEstimator(device, { width, height });
    for (const sigmasPx of [
      [0.7, 0],
      [0.7, 0.7],
      [1, 1],
      [1.5, 0.5],
      [1.5, 1.5],
      [0.5, 2],
    ]) {
      const [real, imaginary] = [0, 1].map((part) => createField([part], [width, height], ...sigmasPx));
      const frame = Uint8Array.from(real, (value, pixel) => Math.round(20 * Math.hypot(value, imaginary[pixel])));
      expect(computeRelativeError((await estimator.run(frame)).sigma, 20), String(sigmasPx)).toBeLessThan(0.06);
    }
  });

  test('matches the reference, including the noise image', async () => {
    const image = quantizeImage(createNoisyImage(131, 99, 22, 1, getLayeredLevel));
    const result = await estimateNoise(image, {}, { noiseImage: true });
    const { features, selected } = reference.computeNoiseFeatures(image, 0.25);
    const ensemble = await loadBundledModel('oct-noise');
    expect(
      computeTensorError(result.members, reference.runDenseForward(extractMembers(ensemble), features).output),
    ).toBeLessThan(1e-4);
    expect(computeTensorError([result.combiner], reference.runDenseForward(ensemble, features).output)).toBeLessThan(
      1e-4,
    );
    expect(result.regions.map(({ x, y }) => (y / 32) * 4 + x / 32)).toEqual(selected);
    expect(
      computeMaxDifference(
        result.noise.map((grey) => 255 * grey),
        reference.computeLookupNoise(image, result.sigma),
      ),
    ).toBeLessThan(0.011);
  });

  test.each([
    ['uint16', Uint16Array, [0, 4080]],
    ['int16', Int16Array, [-1020, 1020]],
    ['float32', Float32Array, [0, 0.5]],
    ['float64', Float64Array, [1e9, 1e9 + 51]],
  ])('reports sigma of %s frames in sample units', async (sampleType, Samples, [black, white]) => {
    const image = quantizeImage(createNoisyImage(99, 67, 30));
    const data = Samples.from(image.data, (level) => black + (level * (white - black)) / 255);
    const { sigma } = await estimateNoise({ ...image, data }, { sampleType, range: [black, white] });
    expect(computeRelativeError(sigma, ((await estimateNoise(image)).sigma * (white - black)) / 255)).toBeLessThan(
      1e-4,
    );
  });

  test('reports a sigma outside the trained range, and does not clamp it', async () => {
    const faint = createNoisyImage(128, 128, 0.2, 1, () => 100);
    const low = await estimateNoise(
      { ...faint, data: Float32Array.from(faint.data) },
      { sampleType: 'float32', range: [0, 255] },
    );
    expect(low.doubt).toBe('outside the trained range');
    expect(computeRelativeError(low.sigma, 0.2)).toBeLessThan(0.05);
    const high = await estimateNoise(quantizeImage(createNoisyImage(128, 128, 100)));
    expect(high.doubt).toBe('outside the trained range');
    expect(high.sigma).toBeGreaterThan(88);
  });

  test('gives 0 for a constant image, tolerates NaN, and rejects an image smaller than a tile', async () => {
    expect(await estimateNoise({ width: 64, height: 40, data: new Uint8Array(2560).fill(9) })).toMatchObject({
      sigma: 0,
      regions: [],
    });
    const withNaNs = Float32Array.from(createNoisyImage(128, 128, 20).data, (level, pixelIndex) =>
      pixelIndex % 301 ? level / 255 : Number.NaN,
    );
    expect(
      computeRelativeError(
        (await estimateNoise({ width: 128, height: 128, data: withNaNs }, { sampleType: 'float32' })).sigma,
        20 / 255,
      ),
    ).toBeLessThan(0.05);
    await expect(estimateNoise(quantizeImage(createNoisyImage(31, 200, 9)))).rejects.toThrow(
      '31 x 200 pixels are too few to estimate the noise',
    );
  });

  test("records into the caller's encoder, until it is destroyed", () =>
    runOnDevice(device, async (gpu) => {
      const { data } = quantizeImage(createNoisyImage(64, 64, 12));
      const estimator = await createNoiseEstimator(device, { width: 64, height: 64 });
      const [input, output] = [{ buffer: gpu.buffers.upload(data).memory, format: 'uint8' }, gpu.buffers.allocate(40)];
      const createBinder = (offset) => () => estimator.bind({ input, output: { buffer: output.memory, offset } });
      expect(createBinder(12)).toThrow('output.buffer must hold 44 bytes, not 40');
      expect(createBinder(-4)).toThrow('output.offset must be a multiple of 4, not -4');
      const pass = estimator.bind({ input, output: { buffer: output.memory, offset: 8 } });
      const encoder = device.createCommandEncoder();
      pass.encode(encoder);
      device.queue.submit([encoder.finish()]);
      expect((await gpu.readFloats(output))[2]).toBeCloseTo((await estimator.run(data)).sigma, 5);
      estimator.destroy();
      expect(() => pass.encode(device.createCommandEncoder())).toThrow('destroyed');
    }));

  test('copies each frame at the call, even a Node Buffer, and names an invalid sampleType', async () => {
    const size = { width: 64, height: 64 };
    using estimator = await createNoiseEstimator(device, size);
    const reused = Buffer.from(quantizeImage(createNoisyImage(64, 64, 12)).data);
    const pending = estimator.run(reused);
    reused.fill(0);
    expect(computeRelativeError((await pending).sigma, 12)).toBeLessThan(0.1);
    await expect(createNoiseEstimator(device, { ...size, sampleType: 'uint12' })).rejects.toThrow(/^sampleType must/);
  });

  test('is rejected as a despeckling model, and a despeckling model is rejected as an ensemble', async () => {
    const size = { width: 64, height: 64 };
    await expect(createDespeckler(device, { ...size, model: await loadBundledModel('oct-noise') })).rejects.toThrow(
      'cannot filter images',
    );
    await expect(createNoiseEstimator(device, { ...size, ensemble: await loadBundledModel('oct') })).rejects.toThrow(
      'not a noise ensemble',
    );
  });
});

describe.each([
  ['guided', applyGuidedFilter, reference.applyGuidedFilter],
  ['lookup', applyLookupFilter, reference.applyLookupFilter],
])('%s', (name, kernel, expected) => {
  test.each([
    [277, 45, 40],
    [5, 3, 70],
    [33, 61, 3],
  ])('matches the reference at %i x %i with sigma %i', (width, height, sigma) =>
    runOnDevice(device, async (gpu) => {
      const image = quantizeImage(createNoisyImage(width, height, sigma, 1, (x, y) => 80 * ((x + y) % 50 > 25)));
      const [input, output] = [Array.from(image.data, (level) => level / 255), undefined].map((values) =>
        gpu.images({ ...image, images: 1, values }),
      );
      await gpu.run(kernel(input, output, gpu.floats([sigma, 0, 0, 0, 0, 0, 0, 0])));
      const levels = (await gpu.readFloats(output.region)).map((grey) => 255 * grey);
      expect(computeTensorError(levels, expected(image, sigma))).toBeLessThan(1e-4);
    }),
  );

  const despeckleImage = async ({ width, height, data }, options) => {
    const despeckler = await createDespeckler(device, { width, height, ...options });
    return despeckler.run(data).finally(despeckler.destroy);
  };

  test('changes nothing for a sigma whose square underflows', async () => {
    const flat = { width: 9, height: 7, data: new Float32Array(63).fill(0.5) };
    const result = await despeckleImage(flat, { method: { name, sigma: 1e-25 }, sampleType: 'float32' });
    expect(computeMaxDifference(result, flat.data)).toBeLessThan(1e-6);
  });

  test('estimates sigma per frame, and does not change a constant frame', async () => {
    const image = quantizeImage(createNoisyImage(150, 101, 25, 1, getLayeredLevel));
    const { sigma } = await estimateNoise(image);
    expect(await despeckleImage(image, { method: name })).toEqual(
      await despeckleImage(image, { method: { name, sigma }, maxTilePixels: 100 ** 2 }),
    );
    const flat = { ...image, data: image.data.map(() => 77) };
    expect(await despeckleImage(flat, { method: name })).toEqual(flat.data);
  });
});
