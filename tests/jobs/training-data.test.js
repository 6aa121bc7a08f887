import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { parseSetup } from '../../src/index.ts';
import { planReproduction } from '../../src/jobs/reproduce/plan.ts';
import { runReproduction } from '../../src/jobs/reproduce/run.ts';
import { loadDirectoryData, measurePointSpread } from '../../src/jobs/training-data.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { fileStore } from '../../src/node/files.ts';
import { writeImage } from '../../src/node/index.ts';
import { createMixedSource } from '../../src/train/mixed-source.ts';
import { SPECKLE_SOURCES } from '../../src/train/speckle-source.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { createWorkspace } from '../support/cli.js';
import { baselineDevice, fullDevice } from '../support/gpu.js';
import { runOnDevice } from '../support/toolkit.js';

const TINY_SETUP = overrideSetup(SMALL_SETUP, {
  probe: { elements: 16, pitchMm: 0.38 },
  sequence: { kind: 'focused', focusMm: 8, transmitElements: 12 },
  receive: { depthMm: 11 },
  imaging: { xMm: [-3, 3], zMm: [3, 10], pixelMm: 0.1 },
  phantom: { yMm: [-0.5, 0.5], inclusions: { count: 8, interfaceChance: 1 } },
});
const TINY_RECIPE = { batchSize: 2, cropPx: 32, logEverySteps: 5, validateEveryLogs: 2, validationBatches: 2 };

/** Each pixel value encodes its scene, instance, row and column. */
const createCodedImage = (scene, instance) => ({
  width: 40,
  height: 36,
  channels: 1,
  data: Uint16Array.from({ length: 40 * 36 }, (_, index) => 30_000 + 8000 * scene + 2000 * [0, 1, 3][instance] + index),
});

test.each([
  ['numbered files', (scene, instance) => `Scan ${scene}_${instance}.PNG`],
  ['subdirectories', (scene, instance) => `${['first', 'second', 'third'][instance]}/scan${scene}.png`],
])(
  'pairs from %s are matching crops of an instance and of the mean of the others, and validation scenes are held out',
  async (_name, getFileName) => {
    const { directory, path } = createWorkspace();
    for (const scene of [0, 1, 2])
      for (const instance of [0, 1, 2])
        await writeImage(path(getFileName(scene, instance)), createCodedImage(scene, instance));
    const { source } = await loadDirectoryData(fileStore, directory);
    await runOnDevice(baselineDevice, async (gpu) => {
      const size = { images: 12, width: 32, height: 32 };
      const destination = { input: gpu.images(size), target: gpu.images(size), interfaces: gpu.images(size) };
      const loader = source(gpu.buffers, size, 1, destination);
      const outputs = [destination.input.region, destination.target.region];
      for (const [set, expectedScenes] of [
        ['training', [0, 1]],
        ['validation', [2]],
      ]) {
        loader.select(set, 3);
        await gpu.run(loader.dispatches);
        const [input, target] = (await Promise.all(outputs.map(gpu.readFloats))).map((values) =>
          Array.from(values, (value) => Math.round(65535 * value) - 30_000),
        );
        const getSceneIndex = (code) => Math.floor(code / 8000);
        expect([...new Set(input.map(getSceneIndex))].sort()).toEqual(expectedScenes);
        expect(
          input.every(
            (code, pixelIndex) =>
              target[pixelIndex] - code === [4000, 1000, Number.NaN, -5000][Math.floor((code % 8000) / 2000)],
          ),
        ).toBe(true);
        expect(
          input.every(
            (code, pixelIndex) =>
              code - input[pixelIndex & ~1023] === 40 * ((pixelIndex >> 5) % 32) + (pixelIndex % 32),
          ),
        ).toBe(true);
      }
    });
  },
);

test('several setups and the speckle model share a batch, with nine instances for a robust loss', async () => {
  const { path, run } = createWorkspace();
  writeFileSync(path('a.json'), JSON.stringify(TINY_SETUP));
  writeFileSync(
    path('b.json'),
    JSON.stringify(overrideSetup(TINY_SETUP, { sequence: { ...TINY_SETUP.sequence, focusMm: 6 } })),
  );
  writeFileSync(
    path('r.json'),
    JSON.stringify({ ...TINY_RECIPE, batchSize: 4, steps: 2, speckleShare: 0.5, robustError: 0.03 }),
  );
  const { code, stderr } = await run(
    'train -o m --recipe r.json --setup a.json --setup b.json --phantoms 2'.split(' '),
  );
  expect(code, stderr).toBe(0);
  for (const directory of ['m.data', 'm.data-2']) expect(readdirSync(path(directory))).toContain('0001-8.png');
});

test('a mixed batch concatenates the batches of its sources', () =>
  runOnDevice(baselineDevice, async (gpu) => {
    const { ultrasound, oct } = SPECKLE_SOURCES;
    async function readInputs(source, images) {
      const size = { images, width: 32, height: 32 };
      const destination = { input: gpu.images(size), target: gpu.images(size), interfaces: gpu.images(size) };
      const loader = source(gpu.buffers, size, 4, destination);
      await loader.prepare('training', 2);
      loader.select('training', 2);
      await gpu.run(loader.dispatches);
      return [...(await gpu.readFloats(destination.input.region))];
    }
    expect(await readInputs(createMixedSource(oct, 0.4, ultrasound), 5)).toEqual([
      ...(await readInputs(oct, 2)),
      ...(await readInputs(ultrasound, 3)),
    ]);
  }));

test("the measured point spread is half the widths that the probe's aperture and pulse predict", async () => {
  const setup = parseSetup(
    overrideSetup(TINY_SETUP, { probe: { heightMm: 1 }, imaging: { bandwidthPercent: 150, pixelMm: 0.02 } }),
  );
  const { axial, lateral } = await measurePointSpread(fullDevice, setup);
  // A Gaussian pulse's -6 dB length in depth is 0.441 c / bandwidth; the beam is about a wavelength wide at f/1.
  expect(Math.abs((2 * axial * 0.02) / ((0.441 * 1.54) / 3) - 1)).toBeLessThan(0.15);
  expect(lateral).toBeGreaterThan(axial);
});

test('--setup simulates as it trains, resumes to the same bytes, and leaves a dataset that --data reads', async () => {
  const { path, run, start } = createWorkspace();
  writeFileSync(path('probe.json'), JSON.stringify(TINY_SETUP));
  writeFileSync(path('recipe.json'), JSON.stringify({ ...TINY_RECIPE, steps: 72, interfaceWeight: 5 }));
  const args = (name) => [
    'train',
    '-o',
    name,
    '--recipe',
    'recipe.json',
    '--setup',
    'probe.json',
    '--phantoms',
    '6',
    '--resume',
  ];
  expect((await run(args('whole'))).code).toBe(0);
  const [recipe] = decodeModel(readFileSync(path('whole'))).recipes;
  expect(recipe.psfSigmaPx).toEqual(await measurePointSpread(fullDevice, parseSetup(TINY_SETUP)));

  const { child, result } = start(args('broken'));
  await vi.waitUntil(() => existsSync(path('broken.data/0002-0.png')), { timeout: 60_000, interval: 2 });
  child.kill('SIGTERM');
  expect((await result).code).toBe(143);
  expect(readdirSync(path('broken.data')).length).toBeLessThan(readdirSync(path('whole.data')).length);
  expect((await run(['train', '-o', 'broken', '--resume'])).stderr).toMatch(
    /this run trains on 6 simulated phantoms.*give the same --data or --setup/,
  );
  expect((await run(['train', '-o', 'other', '--data', 'broken.data'])).stderr).toMatch(/the dataset lacks/);
  expect((await run(args('broken'))).code).toBe(0);
  expect(readFileSync(path('broken')).equals(readFileSync(path('whole')))).toBe(true);

  expect(
    (
      await run([
        'train',
        '-o',
        'tuned',
        '--recipe',
        'recipe.json',
        '--steps',
        '3',
        '--data',
        'whole.data',
        '--model',
        'whole',
      ])
    ).code,
  ).toBe(0);
  expect(decodeModel(readFileSync(path('tuned'))).recipes.at(-1).data).toMatch(/^6 scenes/);
  expect((await run(['train', '-o', 'large', '--data', 'whole.data'])).stderr).toMatch(
    /crops of 128 px do not fit an image of 61 x 71/,
  );
});

test("the full plan is the paper's: 4000 images and 200,000 steps with the interface loss", () => {
  const { sets, recipe, setup } = planReproduction(1, 1);
  expect(Object.values(sets).reduce((sum, { phantoms, instances }) => sum + phantoms * instances, 0)).toBe(4000);
  expect(new Set(Object.values(sets).map(({ seed }) => seed)).size).toBe(3);
  expect(recipe).toMatchObject({
    network: 'paper',
    steps: 200_000,
    batchSize: 5,
    learningRate: 3e-5,
    interfaceWeight: 500,
  });
  expect({ ...setup, phantom: undefined }).toEqual({ ...parseSetup('paper'), phantom: undefined });
  expect(setup.phantom).toMatchObject({ inclusions: { count: 25 }, whiteAmplitude: 24 });
});

test("the medium plan has the paper's setup, network and loss, and fewer images", () => {
  const { sets, recipe, setup } = planReproduction('medium', 1);
  expect(sets).toMatchObject({ training: { phantoms: 800, instances: 2 }, test: { phantoms: 30, instances: 10 } });
  expect(recipe).toMatchObject({ network: 'paper', optimizer: 'muon', interfaceWeight: 500 });
  expect(setup).toEqual(planReproduction(1, 1).setup);
});

test("the bundled paper model's setup is that of the full plan", () => {
  expect(parseSetup(JSON.parse(readFileSync('models/paper.setup.json', 'utf8')))).toEqual(planReproduction(1, 1).setup);
});

test('a reproduction resumes after an abort, times each stage, and refuses another plan', async () => {
  const directory = createWorkspace().path('run');
  const defaultPlan = planReproduction(0.002, 1);
  const plan = {
    ...defaultPlan,
    setup: parseSetup(TINY_SETUP),
    recipe: { ...defaultPlan.recipe, ...TINY_RECIPE, steps: 20 },
  };
  const job = { store: fileStore, directory, plan, ablation: true };
  const stop = new AbortController();
  const onProgress = (stage) => stage === 'train network' && stop.abort();
  await expect(runReproduction(fullDevice, { ...job, signal: stop.signal, onProgress })).rejects.toThrow(/aborted/);
  expect(existsSync(`${directory}/model.safetensors.checkpoint`)).toBe(true);

  // The stored plan prevails over a later release's plan for the same scale and seed.
  const { verdict, stageSeconds } = await runReproduction(fullDevice, { ...job, plan: defaultPlan });
  expect(Object.keys(stageSeconds)).toHaveLength(7);
  const { summary } = JSON.parse(readFileSync(`${directory}/report.json`, 'utf8'));
  expect(summary.map(({ method }) => method)).toEqual([
    'input',
    'srad',
    'median',
    'bilateral',
    'nlm',
    'obnlm',
    'network',
    'network, plain MSE',
  ]);
  expect(verdict).toContain(`${summary[6].mseRatio.toFixed(3)} of the input's; the paper's was 0.204. It is beaten by`);
  expect(readFileSync(`${directory}/report.html`, 'utf8')).toMatch(
    /Beside the paper.*departs.*interface map.*Blending/s,
  );
  await expect(runReproduction(fullDevice, { ...job, plan: { ...plan, scale: 0.5 } })).rejects.toThrow(
    /another scale or seed/,
  );
});

test('the reproduce command starts in a new directory, whose lock file does not count as content', async () => {
  const { path, start } = createWorkspace();
  const { child, result } = start(['reproduce', '-o', 'run', '--scale', '0.001']);
  await vi
    .waitFor(() => expect(existsSync(path('run/run.json'))).toBe(true), { timeout: 60_000 })
    .finally(() => child.kill('SIGKILL'));
  await result;
});
