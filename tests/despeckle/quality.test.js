import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { despeckleImage, readImage, readModel } from '../../src/node/index.ts';
import { measureCystsKept, measureOutliers, measurePassThrough, scorePicmus } from '../support/fidelity-metrics.js';
import { fullDevice } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { computeErrorRatio, computeMean, scoreFaithfulness, scoreScreenStills } from '../support/scores.js';

const filterImage = (image) => despeckleImage(fullDevice, image);
const measureMeanGradient = ({ width, data }) =>
  computeMean(Array.from(data.subarray(width), (value, index) => Math.abs(value - data[index])));

test.for([
  ['focused7', 0.192],
  ['plane5', 0.148],
  ['plane10', 0.126],
])('on %s the default model beats the %f of NLM', async ([setup, nlm], context) => {
  requireData(context);
  expect(await computeErrorRatio(setup, filterImage)).toBeLessThan(nlm);
});

test("on focused7 the paper model's error ratio is under 0.26", async (context) => {
  requireData(context);
  const model = await readModel('paper');
  expect(await computeErrorRatio('focused7', (image) => despeckleImage(fullDevice, image, { model }))).toBeLessThan(
    0.26,
  );
});

test.for([
  ['uniform', 0.038],
  ['textured', 0.16],
])('on %s screens the error ratio is at most %f', async ([kind, maxRatio], context) => {
  requireData(context);
  expect((await scoreScreenStills(kind, filterImage)).errorRatio).toBeLessThanOrEqual(maxRatio);
});

test('the default model keeps cysts of 7 px in radius', async () => {
  expect(await measureCystsKept(fullDevice, filterImage, 7)).toBe(1);
});

test('coarse, edge-enhanced speckle is not taken for text, and is removed', async () => {
  const { localRelief } = await measureOutliers(fullDevice, filterImage, [9, 3], 1, { edgeEnhancement: true });
  expect(localRelief).toBeLessThan(0.12);
});

test("the default model preserves wire separation and width, and smooths a real phantom's background", async (context) => {
  requireData(context);
  expect((await scoreFaithfulness(filterImage)).wiresApart).toBeGreaterThanOrEqual(0.95);
  const { deviationKept, lateralGrowth, axialGrowth } = await scorePicmus(filterImage);
  expect(deviationKept).toBeLessThan(0.18);
  expect(Math.max(lateralGrowth, axialGrowth)).toBeLessThan(0.1);
});

test('the default model adds no structure to uniform speckle, and preserves a speckle-free image', async () => {
  expect((await measureOutliers(fullDevice, filterImage, [4.5, 1.5], 3)).worstStrayDb).toBeLessThan(3);
  const filterUnmasked = (image) => despeckleImage(fullDevice, image, { mask: 'none' });
  expect(Math.max(...Object.values(await measurePassThrough(fullDevice, filterUnmasked)))).toBeLessThan(2);
});

test('real scans are smoothed, and retain their size, depth and brightness', async (context) => {
  requireData(context);
  const directory = join(DATA_DIRECTORY, 'ultrasound', 'raw');
  const names = readdirSync(directory);
  expect(names.length).toBeGreaterThan(10);
  for (const name of names) {
    const scan = await readImage(join(directory, name));
    const clean = await filterImage(scan);
    expect([clean.width, clean.height, clean.data.constructor], name).toEqual([
      scan.width,
      scan.height,
      scan.data.constructor,
    ]);
    expect(Math.abs(computeMean(clean.data) - computeMean(scan.data)), name).toBeLessThan(2);
    expect(measureMeanGradient(clean), name).toBeLessThan(0.75 * measureMeanGradient(scan));
  }
});
