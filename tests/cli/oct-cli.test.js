import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { ENSEMBLE_RECIPE } from '../../src/jobs/ensemble.ts';
import { findScenes, readScene } from '../../src/jobs/scenes.ts';
import { loadBundledModel } from '../../src/nn/bundled-models.ts';
import { fileStore } from '../../src/node/files.ts';
import { despeckleImage, readImage, readModel, writeImage } from '../../src/node/index.ts';
import { createStackFile } from '../../src/node/stack-files.ts';
import { alignImages } from '../../src/train/align.ts';
import { createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { createWorkspace } from '../support/cli.js';
import { computeRelativeError, fullDevice } from '../support/gpu.js';
import { requireData } from '../support/required.js';
import { computeMean, scoreDuke } from '../support/scores.js';

const [width, height] = [160, 128];

function createFrame(Samples, sigma, seed, getLevel = () => 0) {
  const random = new Random(seed, 5);
  const sampleLevel = (_, pixelIndex) =>
    getLevel(pixelIndex % width, Math.floor(pixelIndex / width)) + sigma * Math.hypot(random.normal(), random.normal());
  return Samples.from({ length: width * height }, (_, pixelIndex) => Math.round(sampleLevel(_, pixelIndex)));
}

async function writeStack(file, sampleType, frames) {
  const info = {
    width,
    height,
    frames: frames.length,
    channels: 1,
    sampleType,
    spacingMm: null,
    inverted: false,
    regions: [],
    warnings: [],
  };
  const writer = await createStackFile(file, info, { description: 'test' });
  for (const frame of frames) await writer.append(frame);
  await writer.finish();
}

/** Returns the grey level function of a bright curved layer with a shadow, shifted by (`dx`, `dy`). */
const createRetina = (dx, dy) => (x, y) =>
  Math.abs(y - dy - 60 - 12 * Math.sin((x - dx) / 25)) < 9 && Math.abs(x - dx - 90) > 5 ? 120 : 20;

test("noise gives each frame's sigma in the file's units, and writes its images", async () => {
  const { path, run } = createWorkspace();
  await writeStack(
    path('volume.tif'),
    'uint16',
    [200, 600].map((sigma) => createFrame(Uint16Array, sigma, sigma)),
  );
  const args = ['noise', 'volume.tif', '--json', '--noise-image', 'noise.tif', '--regions', 'regions.tif'];
  const { code, stdout } = await run(args);
  const { sigma, range: usedRange, frames, warnings } = JSON.parse(stdout);
  expect([code, usedRange, warnings]).toEqual([0, [0, 4095], []]);
  for (const [index, expectedSigma] of [200, 600].entries())
    expect(computeRelativeError(frames[index].sigma, expectedSigma)).toBeLessThan(0.03);
  expect(sigma).toBe(computeMean(frames.map((frame) => frame.sigma)));
  expect(frames[0].regions).toHaveLength(5);
  for (const file of ['noise.tif', 'regions.tif'])
    expect(JSON.parse((await run(['info', file, '--json'])).stdout).frames).toBe(2);
  expect((await run(args)).stderr).toMatch(/noise.tif: already exists/);
});

test('noise reports a constant image, an undersized image, and a sigma outside its range', async () => {
  const { path, run } = createWorkspace();
  await writeImage(path('flat.png'), { width, height, channels: 1, data: new Uint8Array(width * height).fill(90) });
  await writeImage(path('tiny.png'), { width: 9, height: 40, channels: 1, data: new Uint8Array(360) });
  await writeStack(path('quiet.tif'), 'uint16', [createFrame(Uint16Array, 50, 1, () => 50_000)]);
  expect(await run(['noise', 'flat.png'])).toMatchObject({
    code: 0,
    stdout: 'flat.png: sigma 0\n',
    stderr: expect.stringContaining('every tile is flat'),
  });
  expect(await run(['noise', 'tiny.png', '--regions', 'out.png'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('tiny.png: 9 x 40 pixels are too few'),
  });
  expect(existsSync(path('out.png'))).toBe(false);
  const { stdout, stderr } = await run(['noise', 'quiet.tif', '--json', '--range', '0,65535']);
  expect(stderr).toContain('outside the trained range of 257 to 20560');
  expect(computeRelativeError(JSON.parse(stdout).sigma, 50)).toBeLessThan(0.05);
});

test('repeated B-scans are aligned, and cropped to their intersection', () => {
  const shifts = [
    [0, 0],
    [7, -11],
    [-3, 2],
  ];
  const images = shifts.map(([dx, dy], seed) => ({
    width,
    height,
    channels: 1,
    data: createFrame(Uint8Array, 22, seed, createRetina(dx, dy)),
  }));
  const aligned = alignImages(images);
  expect(aligned.map((image) => [image.width, image.height])).toEqual(createArray(3, () => [width - 10, height - 13]));
  expect(aligned.map(({ data }) => data[0])).toEqual(
    shifts.map(([dx, dy], index) => images[index].data[(11 + dy) * width + 3 + dx]),
  );
});

test('train --data takes stacks of repeated B-scans, and keeps the modality', async () => {
  const { path, run } = createWorkspace();
  mkdirSync(path('scans'));
  for (const sceneNumber of [1, 2]) {
    await writeStack(
      path(`scans/scene-${sceneNumber}.tif`),
      'uint8',
      createArray(3, (frame) => createFrame(Uint8Array, 22, 9 * sceneNumber + frame, createRetina(0, 4 * frame))),
    );
  }
  const scenes = await findScenes(fileStore, path('scans'));
  expect(scenes.map(({ instances }) => instances)).toEqual([['scene-1.tif'], ['scene-2.tif']]);
  expect((await readScene(fileStore, path('scans'), scenes[0], true)).instances.map((image) => image.height)).toEqual([
    120, 120, 120,
  ]);
  writeFileSync(
    path('recipe.json'),
    JSON.stringify({ batchSize: 2, cropPx: 32, steps: 4, validationBatches: 1, speckleShare: 0.5 }),
  );
  expect(
    (await run(['train', '-o', 'mine.safetensors', '--model', 'oct', '--data', 'scans', '--recipe', 'recipe.json']))
      .code,
  ).toBe(0);
  expect((await readModel(path('mine.safetensors'))).recipes.at(-1)).toMatchObject({
    modality: 'oct',
    data: expect.stringMatching(/^2 scenes/),
  });
});

test('reproduce --paper oct retrains the bundled ensemble, and reports on it', async () => {
  const { path, run } = createWorkspace();
  const args = ['reproduce', '--paper', 'oct', '-o', 'run', '--scale', '0.01', '--json'];
  const { estimators } = JSON.parse((await run(args)).stdout);
  const [member, average, , closedForm] = estimators.map(({ mse }) => mse);
  expect(average).toBeLessThan(member);
  expect(Math.max(member, closedForm)).toBeLessThan(0.5);
  expect(readFileSync(path('run/report.html'), 'utf8')).toMatch(/33%[\s\S]*<svg[\s\S]*<svg/);
  expect((await readModel(path('run/ensemble.safetensors'))).recipes).toEqual(
    (await loadBundledModel('oct-noise')).recipes,
  );
  expect(JSON.parse(readFileSync('models/oct-noise.recipe.json', 'utf8'))).toEqual(ENSEMBLE_RECIPE);
  expect((await run([...args, '--seed', '2'])).stderr).toMatch(/other settings/);
});

test('despeckle --modality oct runs the OCT model, and both filters', async () => {
  const { path, run } = createWorkspace();
  const image = { width, height, channels: 1, data: createFrame(Uint8Array, 22, 1, createRetina(0, 0)) };
  await writeImage(path('scan.png'), image);
  for (const method of ['network', 'guided', 'lookup']) {
    expect(
      (await run(['despeckle', 'scan.png', '-o', `${method}.png`, '--modality', 'oct', '--method', method])).code,
    ).toBe(0);
    const model = method === 'network' ? await loadBundledModel('oct') : undefined;
    expect(await readImage(path(`${method}.png`))).toEqual(
      await despeckleImage(fullDevice, image, { modality: 'oct', method, model }),
    );
  }
  // The lookup filter is a tone curve: equal input levels give equal output levels.
  const { data } = await readImage(path('lookup.png'));
  expect(new Set(Array.from(data, (level, pixelIndex) => `${image.data[pixelIndex]} ${level}`)).size).toBe(
    new Set(image.data).size,
  );
  expect(data).not.toEqual(image.data);
});

test("on the Duke pairs the OCT model reaches 28 dB, and keeps more edge contrast than the tuned Gaussian's", async (context) => {
  requireData(context);
  const { psnrDb, axialEdges, lateralEdges } = await scoreDuke((image) =>
    despeckleImage(fullDevice, image, { modality: 'oct' }),
  );
  expect(psnrDb).toBeGreaterThan(28);
  expect(axialEdges).toBeGreaterThan(0.77);
  expect(lateralEdges).toBeGreaterThan(1.25 * 0.27);
});

test('a scene may be a detached header, and only headers are read to find scenes', async () => {
  const { directory, path } = createWorkspace();
  writeFileSync(path('eye.mhd'), 'NDims = 3\nDimSize = 2 1 2\nElementType = MET_UCHAR\nElementDataFile = eye.raw\n');
  writeFileSync(path('eye.raw'), Uint8Array.of(1, 2, 3, 4));
  const read = vi.fn(fileStore.read);
  const scenes = await findScenes({ ...fileStore, read }, directory);
  expect(read.mock.calls).toEqual([[`${directory}/manifest.json`]]);
  const { instances } = await readScene(fileStore, directory, scenes[0]);
  expect(instances.map(({ data }) => [...data])).toEqual([
    [1, 2],
    [3, 4],
  ]);
});
