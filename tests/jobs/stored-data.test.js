// The files in fixtures/version-1 were written by the first release. Never regenerate them: they must keep opening.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeSafetensors, encodeSafetensors } from '../../src/formats/safetensors.ts';
import { findScenes, readScene } from '../../src/jobs/scenes.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { fileStore, readModel } from '../../src/node/files.ts';
import { readImage, readSetup } from '../../src/node/index.ts';
import { decodeCheckpoint } from '../../src/train/checkpoint.ts';
import { createWorkspace } from '../support/cli.js';
import { readFixture } from '../support/parsers.js';

function createFixtureWorkspace() {
  const commandWorkspace = createWorkspace();
  cpSync('tests/fixtures/version-1', commandWorkspace.directory, { recursive: true });
  const expectSuccess = async (...args) => {
    const { code, stdout, stderr } = await commandWorkspace.run([...args, '--json']);
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  return { ...commandWorkspace, expectSuccess };
}

test('the fixture model computes input[x] / 2 + input[x + 2] / 4 + 0.1', async () => {
  const { path, expectSuccess } = createFixtureWorkspace();
  await expectSuccess(
    'despeckle',
    'dataset/0000-0.png',
    '-o',
    'out.png',
    '--model',
    'model.safetensors',
    '--mask',
    'none',
  );
  const [before, after] = await Promise.all(['dataset/0000-0.png', 'out.png'].map((name) => readImage(path(name))));
  const inner = [...before.data.keys()].filter((pixelIndex) => pixelIndex % before.width < before.width - 2);
  const errors = inner.map((pixelIndex) =>
    Math.abs(after.data[pixelIndex] - (before.data[pixelIndex] / 2 + before.data[pixelIndex + 2] / 4 + 25.5)),
  );
  expect(Math.max(...errors)).toBeLessThan(0.51);
});

test('a checkpoint resumes to the end of its recipe', async () => {
  const { path, expectSuccess } = createFixtureWorkspace();
  expect(decodeCheckpoint(readFixture('checkpoint.safetensors')).progress.step).toBe(100);
  cpSync(path('checkpoint.safetensors'), path('resumed.checkpoint'));
  expect(await expectSuccess('train', '-o', 'resumed', '--resume')).toMatchObject({ step: 120, finished: true });
  expect((await readModel(path('resumed'))).network).toEqual(decodeModel(readFixture('model.safetensors')).network);
});

test('a setup opens, its dataset is read, and reruns find their directories finished', async () => {
  const { path, expectSuccess } = createFixtureWorkspace();
  expect(await readSetup(path('setup.json'))).toMatchObject(JSON.parse(readFixture('setup.json')));
  const scenes = await findScenes(fileStore, path('dataset'));
  expect(scenes).toHaveLength(2);
  expect((await readScene(fileStore, path('dataset'), scenes[1])).instances).toMatchObject(
    Array(2).fill({ width: 41, height: 41 }),
  );
  expect(await expectSuccess('simulate', '--setup', 'setup.json', '-o', 'dataset', '--phantoms', '2')).toMatchObject({
    kept: 4,
  });
  const filtering = ['dataset/0000-0.png', '-o', 'despeckled', '--method', 'median', '--mask', 'none'];
  expect(await expectSuccess('despeckle', ...filtering)).toMatchObject({ kept: 1 });
});

test.each([
  ['model.safetensors', ['export', 'model.safetensors', '-o', 'out.onnx'], 'model format version 2 needs a newer'],
  [
    'checkpoint.safetensors',
    ['train', '-o', 'out', '--model', 'checkpoint.safetensors'],
    'model format version 2 needs a newer',
  ],
  [
    'setup.json',
    ['simulate', '--setup', 'setup.json', '-o', 'out.png'],
    'formatVersion: this release reads only version 1',
  ],
  ['dataset/manifest.json', ['train', '-o', 'out', '--data', 'dataset'], 'dataset format version 2 needs a newer'],
  ['despeckled/manifest.json', ['despeckle', 'dataset', '-o', 'despeckled'], 'manifest format version 2 needs a newer'],
])('a newer %s is refused by name', async (name, args, message) => {
  const { path, run } = createFixtureWorkspace();
  const file = readFileSync(path(name));
  const stored = name.endsWith('.json') ? undefined : decodeSafetensors(file);
  const newer = stored
    ? encodeSafetensors({ ...stored, metadata: { ...stored.metadata, formatVersion: '2' } })
    : JSON.stringify({ ...JSON.parse(file), formatVersion: 2, somethingNew: true });
  writeFileSync(path(name), newer);
  expect(await run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining(`${name}: ${message}`) });
});
