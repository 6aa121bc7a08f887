// What training and evaluation check in their data before they start.
import { describe, expect, test } from 'vitest';
import { trainModel } from '../../src/index.ts';
import { findScenes, readScene } from '../../src/jobs/scenes.ts';
import { loadDirectoryData } from '../../src/jobs/training-data.ts';
import { trainOnData } from '../../src/jobs/training-sources.ts';
import { fileStore } from '../../src/node/files.ts';
import { alignImages } from '../../src/train/align.ts';
import { resolveStartOptions } from '../../src/train/start.ts';
import { createArray } from '../../src/util/math.ts';
import { baselineDevice } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel } from '../support/network.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { convertScan, createField, createScan, createSceneStore } from '../support/scenes.js';

const model = createRandomModel(ALL_LAYERS_NETWORK);
const recipe = { steps: 1, batchSize: 2, cropPx: 64, validationBatches: 1 };
const createPair = (anatomy, options) => [0, 1].map((speckle) => createScan({ anatomy, speckle, ...options }));
const namePairs = (pairs) =>
  Object.fromEntries(pairs.flatMap((pair, scene) => pair.map((image, index) => [`s${scene}-${index}.png`, image])));

async function readFirstScene(files) {
  const store = await createSceneStore(files);
  return readScene(store, 'data', (await findScenes(store, 'data'))[0]);
}

describe('repeats', () => {
  const [first, second] = createPair(0);
  const blend = (weight) => ({
    ...first,
    data: first.data.map((level, pixel) => (1 - weight) * level + weight * second.data[pixel]),
  });

  test.each([
    ['textured tissue', {}],
    ['uniform speckle', { contrast: 0 }],
    ['coarse uniform speckle', { contrast: 0, sigmaPx: [9, 3], size: [160, 128] }],
    ['speckle that is long vertically', { contrast: 0, sigmaPx: [3, 9], size: [160, 128] }],
    ['small images', { size: [32, 32] }],
  ])('of %s are accepted, and none is classified as a reference', async (_, options) => {
    for (let anatomy = 0; anatomy < 3; anatomy++) {
      const frames = createArray(4, (speckle) => createScan({ anatomy, speckle, ...options }));
      const scene = await readFirstScene({ 'scan.tif': frames });
      expect([scene.instances.length, scene.reference]).toEqual([4, undefined]);
    }
  });

  test.each([
    [
      'unrelated cases',
      { 'case_001.png': first, 'case_002.png': createScan({ anatomy: 1, speckle: 0 }) },
      'data/case_002.png: the image is not a repeat of data/case_001.png, as their anatomy differs',
    ],
    [
      'unrelated cases whose speckle is stronger than their anatomy',
      Object.fromEntries(
        [1, 2].map((anatomy) => [
          `case_${anatomy}.png`,
          createScan({ anatomy, speckle: 0, contrast: 7, size: [256, 256], sigmaPx: [0, 0] }),
        ]),
      ),
      'data/case_2.png: the image is not a repeat of data/case_1.png, as their anatomy differs',
    ],
    [
      "another scan's reference",
      { 'a.png': first, 'a.reference.png': createScan({ anatomy: 1 }) },
      'data/a.reference.png: the image is not a repeat of data/a.png',
    ],
    [
      'identical images',
      { 'a-0.png': first, 'a-1.png': first },
      'data/a-1.png: the image is identical to data/a-0.png',
    ],
    [
      'images of different gain',
      { 'a-0.png': first, 'a-1.png': convertScan(second, Uint8Array, 0.3) },
      /a-1.png: the image is not a repeat of data\/a-0.png, as their mean grey levels are 0.15 and 0.51/,
    ],
    [
      'a cine whose speckle persists',
      { 'cine.tif': [first, blend(0.2)] },
      'data/cine.tif, frame 1: the image has the same speckle as data/cine.tif, frame 0',
    ],
    [
      'a cine whose tissue moves',
      { 'cine.tif': createArray(9, (frame) => createScan({ speckle: frame, shiftPx: frame, contrast: 40 })) },
      /cine.tif, frame \d: .*(cine or volume|misaligned)/,
    ],
    [
      'a reference that is noisier than its input',
      { 'a.png': createScan({}), 'a.reference.png': first },
      'data/a.png: the image has far less speckle than data/a.reference.png, so it cannot be an input',
    ],
  ])('are distinguished from %s', async (_, files, message) => {
    await expect(readFirstScene(files)).rejects.toThrow(message);
  });

  test.each([
    ['clean/a.png', 'noisy/a.png'],
    ['target/a.png', 'input/a.png'],
    ['a-0.png', 'a-1.png'],
  ])('the clean image %s is the reference, and %s the input', async (cleanName, noisyName) => {
    const scene = await readFirstScene({ [cleanName]: createScan({}), [noisyName]: first });
    expect(scene).toMatchObject({
      instances: [{ name: `data/${noisyName}` }],
      reference: { name: `data/${cleanName}` },
    });
  });

  test('real and simulated pairs are accepted, and simulated cines are refused', async (context) => {
    requireData(context);
    for (const pair of ['01', '09', '12', '16', '17']) {
      const files = { instances: [`${pair}_average.png`, `${pair}_noisy.png`] };
      const { instances } = await readScene(fileStore, `${DATA_DIRECTORY}/oct/duke`, files);
      expect(instances.map(({ name }) => name)).toEqual([expect.stringMatching(/noisy/)]);
    }
    for (const directory of ['simulated', 'screens'].map((name) => `${DATA_DIRECTORY}/${name}`)) {
      for (const files of await findScenes(fileStore, directory)) {
        const scene = readScene(fileStore, directory, files);
        if (files.instances[0].startsWith('cine')) await expect(scene).rejects.toThrow(/cine or volume|misaligned/);
        else expect((await scene).instances).toHaveLength(1);
      }
    }
  });
});

describe('one scale', () => {
  const pairs = [createPair(0), createPair(1)];
  const computeLoss = async (convert) => {
    const scenes = pairs.map(([first, second]) => ({ instances: [first, convert(second)] }));
    return (await trainModel(baselineDevice, { model, recipe, data: { scenes } })).validationLoss;
  };

  test('a pair of one 8-bit and one 16-bit image has the loss of an 8-bit pair', async () => {
    const expectedLoss = await computeLoss((image) => image);
    for (const gain of [257, 4095 / 255])
      expect((await computeLoss((image) => convertScan(image, Uint16Array, gain))) / expectedLoss).toBeCloseTo(1, 2);
  });

  test.each([
    ['uint16', Uint16Array, 4, 60_000],
    ['float32', Float32Array, 1 / 255, 1000],
  ])('one bright %s pixel changes no other pixel of its pair', async (_, Samples, gain, brightValue) => {
    const [first, second] = pairs[0].map((image) => convertScan(image, Samples, gain));
    const readSamples = async (image) =>
      (await readFirstScene({ 'a-0.tif': first, 'a-1.tif': image })).instances.map(({ data }) => data.with(500, 0));
    expect(await readSamples({ ...second, data: second.data.with(500, brightValue) })).toEqual(
      await readSamples(second),
    );
  });

  test('a second channel is accepted as alpha only if it is one', async () => {
    const addChannel = (image, getValue) => ({
      ...image,
      channels: 2,
      data: Uint8Array.from([...image.data].flatMap((level, pixel) => [level, getValue(pixel)])),
    });
    const trainWith = (getValue) => {
      const scenes = pairs.map((pair) => ({ instances: pair.map((image) => addChannel(image, getValue)) }));
      return trainModel(baselineDevice, { model, recipe, data: { scenes } });
    };
    await expect(trainWith((pixel) => pairs[0][1].data[pixel])).rejects.toThrow(
      'data.scenes[0].instances[0]: the last of its 2 channels holds data, not alpha',
    );
    expect((await trainWith((pixel) => (pixel < 999 ? 0 : 255))).validationLoss).toBe(
      await computeLoss((image) => image),
    );
  });
});

describe('training', () => {
  test.each([
    ['one scene', [createPair(0)], 'data/s0-0.png: the image belongs to the only scene'],
    [
      'a held-out copy of a training scene',
      [createPair(0), createPair(1), createPair(0)],
      'data/s2-0.png: the image is held out for validation, but is identical to data/s0-0.png',
    ],
  ])('refuses %s', async (_, pairs, message) => {
    await expect(loadDirectoryData(await createSceneStore(namePairs(pairs)), 'data')).rejects.toThrow(message);
  });

  test('names an image smaller than a crop, and writes nothing', async () => {
    const store = await createSceneStore(
      namePairs(createArray(12, (scene) => createPair(scene, { size: [scene === 5 ? 60 : 64, 64] }))),
    );
    const job = { store, output: 'out/model', start: resolveStartOptions({ model, recipe }) };
    await expect(trainOnData(baselineDevice, await loadDirectoryData(store, 'data'), job)).rejects.toThrow(
      'data/s5-0.png: crops of 64 px do not fit an image of 60 x 64',
    );
    expect(await store.list('out')).toEqual([]);
  });

  test('refuses 4096 crops of 512 x 512 before it allocates', async () => {
    const device = { limits: baselineDevice.limits, queue: {}, createBuffer: () => expect.unreachable() };
    await expect(trainModel(device, { recipe: { batchSize: 4096, cropPx: 512 } })).rejects.toThrow(
      /^batchSize 4096 exceeds this device's limit of \d+ crops of 512 x 512/,
    );
  });
});

describe('alignment of horizontal layers', () => {
  const [width, height] = [160, 128];
  const createLayers = (seed, shiftPx, sigmaPx) => {
    const [real, imaginary] = [0, 1].map((part) => createField([seed, part], [width, height], sigmaPx));
    const getLayerGrey = (y) => (y > 40 && y < 55 ? 110 : y > 70 && y < 76 ? 150 : 20);
    const data = Uint8Array.from(real, (value, pixel) =>
      Math.min(255, getLayerGrey(Math.floor(pixel / width) - shiftPx) + 22 * Math.hypot(value, imaginary[pixel])),
    );
    return { width, height, channels: 1, data };
  };

  test.each([0, 1.5])('crops only by the vertical movement, with speckle of sigma %f px', (sigmaPx) => {
    for (const shiftPx of [0, 2, -9]) {
      const frames = createArray(4, (frame) =>
        createLayers(100 + 10 * shiftPx + frame, frame === 2 ? shiftPx : 0, sigmaPx),
      );
      expect(alignImages(frames)[0]).toMatchObject({ width, height: height - Math.abs(shiftPx) });
    }
  });
});
