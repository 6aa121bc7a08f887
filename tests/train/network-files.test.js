// `speckless train --network FILE.json`.
import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { enterWorkspace, runCommand } from '../support/commands.js';

const network = { ...NETWORKS.compact, name: 'mine' };
const encodeNetwork = (changes) =>
  JSON.stringify({ ...network, layers: network.layers.with(0, { ...network.layers[0], ...changes }) });
const RECIPE = JSON.stringify({ steps: 2, batchSize: 2, cropPx: 32, validationBatches: 1 });

test('trains from scratch, and a stopped run resumes to the same model', async () => {
  await enterWorkspace({ 'mine.json': encodeNetwork(), 'other.json': encodeNetwork({ gain: 3 }), recipe: RECIPE });
  const train = (flags, fault) => runCommand(`train --recipe recipe ${flags}`, fault);
  expect(await train('-o whole --network mine.json --seed 5')).toMatchObject({ finished: true, error: undefined });
  expect(decodeModel(readFileSync('whole'))).toMatchObject({
    network,
    recipes: [{ network: 'mine', seed: 5, initialVariance: 2, learningRate: 3e-3 }],
  });

  const stop = { operation: 'create', callIndex: 0, code: 'SIGINT' };
  expect(await train('-o parts --network mine.json --seed 5', stop)).toMatchObject({ finished: false });
  expect((await train('-o parts --network other.json --resume')).error).toContain('give the same --network');
  expect((await train('-o parts --network mine.json --resume --seed 6')).error).toContain('has seed 5, not 6');
  expect(await train('-o parts --resume')).toMatchObject({ finished: true });
  expect(readFileSync('parts').equals(readFileSync('whole'))).toBe(true);
});

test.for([
  [encodeNetwork({ factor: 3 }), /^wrong.json: layer pixels: factor: .*, not 3$/],
  [
    encodeNetwork({ channels: 2 }),
    'wrong.json: the training images are grey: the layer pixels reads 2 channels, not 1',
  ],
  [encodeNetwork().slice(0, 99), /^wrong.json: /],
])('wrong file %# is refused before a device is opened', async ([contents, message]) => {
  await enterWorkspace({ 'wrong.json': contents });
  const { error, callCounts } = await runCommand('train -o model --network wrong.json');
  expect(error).toMatch(message);
  expect([callCounts.device, existsSync('model')]).toEqual([undefined, false]);
});
