// Evaluation of edge cases: clean and noisy directories, cines, small regions, and text.
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { summariseEvaluation } from '../../src/eval/evaluation.ts';
import { estimateGcnr } from '../../src/eval/gcnr.ts';
import { convertToGrey } from '../../src/eval/metrics.ts';
import { cropGrey } from '../../src/eval/regions.ts';
import { renderFaithfulnessSection, serializeEvaluation } from '../../src/eval/report/sections.ts';
import { decodeRegions } from '../../src/formats/regions.ts';
import { evaluateMethods } from '../../src/jobs/evaluate.ts';
import { computeMean, createArray } from '../../src/util/math.ts';
import { fullDevice } from '../support/gpu.js';
import { convertScan, createField, createScan, createSceneStore } from '../support/scenes.js';

const evaluatedMethods = [{ name: 'median', method: 'median' }];
const evaluateFiles = async (files, options) =>
  evaluateMethods(fullDevice, {
    store: await createSceneStore(files),
    directory: 'data',
    evaluatedMethods,
    ...options,
  });
const parseCsv = (evaluation) =>
  Papa.parse(serializeEvaluation(evaluation).csv, { header: true, skipEmptyLines: true }).data;
const [noisy, repeat, clean] = [0, 1, undefined].map((speckle) => createScan({ speckle }));

test('the directories clean and noisy score as an image and its reference do, with invention in every output', async () => {
  const evaluation = await evaluateFiles({ 'clean/a.png': clean, 'noisy/a.png': noisy });
  const expected = await evaluateFiles({ 'a.png': noisy, 'a.reference.png': clean });
  expect(evaluation.images).toEqual(expected.images.map((row) => ({ ...row, file: 'noisy/a.png' })));
  expect(summariseEvaluation(evaluation)[1].mseRatio).toBeLessThan(0.5);

  const [input, median] = evaluation.invention;
  expect(input).toEqual({ images: 'scenes', method: 'input', invention: expect.closeTo(0, 5) });
  expect(median.invention).toBeGreaterThan(0.02);
  expect(JSON.parse(serializeEvaluation(evaluation).json).invention).toEqual(evaluation.invention);
  expect(parseCsv(evaluation).at(-1)).toMatchObject({ region: 'scenes', invention: String(median.invention) });
  expect(renderFaithfulnessSection(evaluation).markup).toContain(
    `<td>median</td><td>${median.invention.toFixed(3)}</td>`,
  );
});

test('one bright pixel in one image of a pair does not change the error ratio', async () => {
  const [first, second] = [noisy, repeat].map((image) => convertScan(image, Uint16Array, 4));
  const computeRatio = async (image) =>
    summariseEvaluation(await evaluateFiles({ 'a-0.png': first, 'a-1.png': image }))[1].mseRatio;
  expect(await computeRatio({ ...second, data: second.data.with(3000, 60_000) })).toBeCloseTo(
    await computeRatio(second),
    2,
  );
});

test('an invalid scene is rejected before any scene is filtered', async () => {
  const files = { 'a-0.png': noisy, 'a-1.png': repeat, 'b-0.png': noisy, 'b-1.png': noisy };
  await expect(evaluateFiles(files, { onProgress: () => expect.unreachable() })).rejects.toThrow(
    'data/b-1.png: the image is identical to data/b-0.png',
  );
});

test('6 x 6 images have an SSIM, and no score is NaN in the CSV', async () => {
  const [first, second] = [0, 1].map((speckle) => createScan({ speckle, size: [6, 6] }));
  const evaluation = await evaluateFiles({ 'a-0.png': first, 'a-1.png': second });
  const [a, b] = [first, second].map((image) => [...convertToGrey(image).values]);
  const computeCovariance = (x, y) =>
    (36 / 35) * (computeMean(x.map((value, index) => value * y[index])) - computeMean(x) * computeMean(y));
  const expectedSsim =
    ((2 * computeMean(a) * computeMean(b) + 1e-4) * (2 * computeCovariance(a, b) + 9e-4)) /
    ((computeMean(a) ** 2 + computeMean(b) ** 2 + 1e-4) * (computeCovariance(a, a) + computeCovariance(b, b) + 9e-4));
  expect(evaluation.images[0].ssim).toBeCloseTo(expectedSsim, 6);
  expect(serializeEvaluation(evaluation).csv).not.toMatch(/NaN|Infinity/);
});

test('regions of a cine need a frame, and each is scored in that frame', async () => {
  const files = { 'cine.tif': [noisy, repeat, clean], 'still.png': clean };
  const evaluateRows = (...rows) =>
    evaluateFiles(files, { regions: decodeRegions(Buffer.from(['file,frame,x,y,width,height', ...rows].join('\n'))) });
  for (const frame of ['', 3]) {
    await expect(evaluateRows(`cine.tif,${frame},0,0,20,20`)).rejects.toThrow(
      'data/cine.tif: the file has 3 frames, so its regions need a "frame" from 0 to 2',
    );
  }
  const { regions } = await evaluateRows('cine.tif,0,0,0,20,20', 'cine.tif,2,0,0,20,20', 'still.png,,0,0,20,20');
  const [firstFrame, lastFrame, still] = regions.filter(({ method }) => method === 'input');
  expect(lastFrame).toEqual({ ...still, file: 'cine.tif, frame 2' });
  expect(firstFrame.deviation).toBeGreaterThan(still.deviation);
});

test.each([
  [12, 0.08],
  [30, 0.04],
])('gCNR of two %i px regions of the same speckle averages under %f', (sidePx, maxMean) => {
  const image = convertToGrey(createScan({ speckle: 0, contrast: 0, size: [20 * sidePx, 4 * sidePx] }));
  const cropRegion = (index, row) =>
    cropGrey(image, {
      x: (index % 20) * sidePx,
      y: (row + Math.floor(index / 20)) * sidePx,
      width: sidePx,
      height: sidePx,
    });
  expect(
    computeMean(createArray(40, (index) => estimateGcnr(cropRegion(index, 0), cropRegion(index, 2)))),
  ).toBeLessThan(maxMean);
});

test.each([
  // For normal distributions the overlap is 2 Phi(-d / 2). With deviations 1 and 2 the densities cross at +-1.3596.
  ['means one deviation apart', 1, 1, 0.3829],
  ['equal means and unequal deviations', 0, 2, 0.3227],
  ['no overlap', 20, 1, 1],
])('gCNR of normal distributions with %s equals the closed form', (_, mean, deviation, expected) => {
  const [background, target] = [1, 2].map((seed) => ({
    width: 151,
    height: 149,
    values: createField([seed], [151, 149], 0),
  }));
  const values = target.values.map((value) => mean + deviation * value);
  expect(Math.abs(estimateGcnr({ ...target, values }, background) - expected)).toBeLessThan(0.015);
});

test.each(['a.reference.png', 'a-1.png'])('text that only %s has is blanked in every panel', async (name) => {
  const size = [256, 160];
  const isReference = name.includes('reference');
  const [input, other] = [0, isReference ? undefined : 1].map((speckle) =>
    convertScan(createScan({ speckle, size, contrast: 8 }), Uint8Array, 0.4),
  );
  // A line of letters H, 14 px tall, with strokes of 2 px.
  const textPixels = [...other.data.keys()].filter((pixel) => {
    const [x, y] = [(pixel % size[0]) - 60, Math.floor(pixel / size[0]) - 70];
    const isStroke = x % 13 < 2 || (x % 13 < 10 && (x % 13 >= 8 || y === 6 || y === 7));
    return x >= 0 && x < 104 && y >= 0 && y < 14 && isStroke;
  });
  for (const pixel of textPixels) other.data[pixel] = 255;
  const { figures } = await evaluateFiles({ [isReference ? 'a.png' : 'a-0.png']: input, [name]: other });
  for (const { image } of figures[0].panels) {
    expect(textPixels.filter((pixel) => image.values[pixel] > 0)).toEqual([]);
    expect(image.values[130 * size[0] + 128]).toBeGreaterThan(0);
  }
});
