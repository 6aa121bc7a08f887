import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { runTrainingJob } from '../../src/jobs/train.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import { fileStore } from '../../src/node/files.ts';
import { writeRegion } from '../../src/runtime/buffers.ts';
import { decodeCheckpoint } from '../../src/train/checkpoint.ts';
import { createWorkspace } from '../support/cli.js';
import { baselineDevice, createFixedPairSource } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomBatch, createRandomModel } from '../support/network.js';

const SMALL = {
  steps: 160,
  batchSize: 2,
  cropPx: 32,
  warmupSteps: 10,
  logEverySteps: 7,
  validateEveryLogs: 4,
  validationBatches: 4,
};

function createTrainingWorkspace() {
  const commandWorkspace = createWorkspace();
  writeFileSync(commandWorkspace.path('recipe.json'), JSON.stringify(SMALL));
  const readLog = (name) => readFileSync(commandWorkspace.path(`${name}.log.jsonl`), 'utf8');
  return {
    ...commandWorkspace,
    readLog,
    args: (name, ...extraFlags) => ['train', '-o', name, '--recipe', 'recipe.json', ...extraFlags],
  };
}

test('a run stopped by Ctrl-C, SIGTERM and SIGKILL ends with the bytes of an uninterrupted run', async () => {
  const { path, run, start, args, readLog } = createTrainingWorkspace();
  const uninterrupted = await run(args('whole'));
  expect(uninterrupted.code).toBe(0);
  expect(uninterrupted.stderr).toMatch(/Training on .+\nstep \d+\/160, loss [\d.]+, .+ left/);
  const validations = readLog('whole')
    .trim()
    .split('\n')
    .map(JSON.parse)
    .filter((entry) => entry.validationLoss);
  expect(validations.at(-1).step).toBe(SMALL.steps);
  expect(validations.at(-1).validationLoss).toBeLessThan(validations[0].validationLoss);

  let savedStep = 0;
  for (const [signal, code] of [
    ['SIGINT', 130],
    ['SIGTERM', 143],
    ['SIGKILL', null],
  ]) {
    const { child, result } = start(args('broken', '--resume'));
    await vi.waitUntil(
      () => existsSync(path('broken.log.jsonl')) && readLog('broken').split('\n').length > savedStep / 7 + 3,
      { timeout: 60_000, interval: 2 },
    );
    child.kill(signal);
    expect((await result).code).toBe(code);
    const { step } = decodeCheckpoint(readFileSync(path('broken.checkpoint'))).progress;
    expect(step > savedStep).toBe(signal !== 'SIGKILL');
    expect(existsSync(path('broken'))).toBe(false);
    savedStep = step;
  }
  expect((await run(args('broken'))).stderr).toMatch(/broken.checkpoint: an unfinished run exists/);
  expect((await run(args('broken', '--resume', '--seed', '5'))).stderr).toMatch(/this run has seed 1, not 5/);

  expect((await run(['train', '-o', 'broken', '--resume'])).code).toBe(0);
  expect(readFileSync(path('broken')).equals(readFileSync(path('whole')))).toBe(true);
  expect(readLog('broken')).toBe(readLog('whole'));
  expect(existsSync(path('broken.checkpoint'))).toBe(false);
});

test('--model fine-tunes, on a seed that the model has not seen', async () => {
  const { path, run, args, readLog } = createTrainingWorkspace();
  await run(args('fresh', '--steps', '2'));
  await run(args('tuned', '--steps', '2', '--model', 'default'));
  const seeds = decodeModel(readFileSync(path('tuned'))).recipes.map(({ seed }) => seed);
  expect(seeds.slice(0, -1)).not.toContain(seeds.at(-1));
  expect(JSON.parse(readLog('tuned')).validationLoss).toBeLessThan(JSON.parse(readLog('fresh')).validationLoss / 2);
});

test.each([
  ['{"steps": -1}', /recipe.json: steps: Too small/],
  ['{"stpes": 5}', /recipe.json: Unrecognized key: "stpes"/],
  ['{"formatVersion": 2}', /recipe.json: formatVersion: this release reads only version 1/],
  ['{"cropPx": 40}', /multiples of 16/],
  ['{"steps": ', /recipe.json: .*JSON/],
])('an invalid recipe is reported: %s', async (contents, message) => {
  const { path, run, args } = createTrainingWorkspace();
  writeFileSync(path('recipe.json'), contents);
  expect(await run(args('model'))).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  expect(existsSync(path('model.log.jsonl'))).toBe(false);
});

describe('a diverged run', () => {
  test('stops with a message and no model', async () => {
    const { path, run, args } = createTrainingWorkspace();
    const { code, stderr } = await run(args('model', '--learning-rate', '100'));
    expect(code).toBe(1);
    expect(stderr).toMatch(/speckless: training diverged by step \d+: .+ try a lower learning rate\n$/);
    expect(existsSync(path('model'))).toBe(false);
  });

  test('keeps its last good checkpoint', async () => {
    const output = createWorkspace().path('model');
    const batch = createRandomBatch({ images: 2, width: 32, height: 32 });
    const createPairsWithNan = (buffers, size) => {
      const loader = createFixedPairSource(batch)(buffers, size);
      const select = (set, index) => {
        if (set === 'training' && index === 7)
          writeRegion(baselineDevice, loader.target.region, Float32Array.of(Number.NaN));
      };
      return { ...loader, select };
    };
    const start = { model: createRandomModel(ALL_LAYERS_NETWORK), recipe: { ...getDefaultRecipe('tangle'), ...SMALL } };
    const job = { store: fileStore, output, start, source: createPairsWithNan, checkpointEverySeconds: 0 };
    await expect(runTrainingJob(baselineDevice, job)).rejects.toThrow(
      /diverged .+ NaN. The last good checkpoint, from step 7, is/,
    );
    expect(decodeCheckpoint(readFileSync(`${output}.checkpoint`)).progress.step).toBe(7);
  });
});

test('lastStep ends a run early, on the learning rate schedule of the full run', async () => {
  const { path, run, args, readLog } = createTrainingWorkspace();
  writeFileSync(
    path('recipe.json'),
    JSON.stringify({ ...SMALL, steps: 20, lastStep: 15, warmupSteps: 0, decayFraction: 1 }),
  );
  expect((await run(args('short', '--learning-rate', '0.001'))).code).toBe(0);
  expect(JSON.parse(readLog('short').trim().split('\n').at(-1))).toMatchObject({
    step: 15,
    learningRate: expect.closeTo(0.0003, 7),
  });
});
