import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { createPyTorchRunner } from '../bench/baselines/pytorch.ts';
import { formatResultsTable } from '../bench/report.ts';
import { createWorkspace } from './support/cli.js';

const HOST = { adapter: 'cpu', software: true, kernels: 'portable' };
const createRow = (ms, overrides) => ({ ms, timing: 'wall', peers: [], ...overrides });
const findLine = (table, name) => table.split('\n').find((line) => line.startsWith(`| ${name} |`));

test('the results table includes faster baselines and failures, and checks each target', () => {
  const peers = [
    { name: 'onnxruntime CPU', ms: 5 },
    { name: 'jax-js WebGPU', ms: 30 },
  ];
  const rows = {
    'default model': createRow(10, { peers }),
    'default model, round': createRow(10, { pixels: 100 }),
    'default model, odd': createRow(14, { pixels: 105 }),
    'default model, ten times round': createRow(109),
    'paper image': createRow(15),
    bilateral: createRow(1, { peers: [peers[1], { name: 'gpu.js', error: 'out of memory' }] }),
    SRAD: { error: 'device lost', peers: [] },
  };
  const table = formatResultsTable({ host: HOST, rows });
  expect(findLine(table, 'default model')).toContain('| onnxruntime CPU | 5 | 0.5× | 2× the WebGPU peers: met (3×');
  expect(findLine(table, 'default model, odd')).toContain('**missed** (75%)');
  expect(findLine(table, 'default model, ten times round')).toContain('met (10.9×)');
  expect(findLine(table, 'paper image')).toContain('under 20 s: met; 20 ms on an H100: not judged');
  expect(findLine(table, 'bilateral')).toMatch(/gpu.js failed.*not judged/);
  expect(table).toMatch(/Failed: gpu.js, on bilateral: `out of memory`/);
  expect(table).toMatch(/Failed: SRAD: `device lost`/);
  const onH100 = formatResultsTable({ host: { ...HOST, adapter: 'nvidia-h100', software: false }, rows });
  expect(findLine(onH100, 'paper image')).toContain('| 20 ms on an H100: met |');
});

test("a PyTorch script's times are matched to rows, and its failure is reported", async () => {
  const { path } = createWorkspace();
  writeFileSync(path('peer.py'), 'print("training step, 5 crops: 1.670 ms")\nraise SystemExit("out of memory")\n');
  const measurePyTorch = createPyTorchRunner(path('peer.py'));
  expect(await measurePyTorch('paper training step')).toEqual([{ name: 'PyTorch CUDA', ms: 1.67 }]);
  expect(await measurePyTorch('paper training step, 32 crops')).toEqual([
    { name: 'PyTorch CUDA', error: 'out of memory' },
  ]);
  expect(await measurePyTorch('bilateral')).toEqual([]);
});

test('a row that times out is saved as failed, and a later run merges into the same results file', async () => {
  const results = createWorkspace().path('results.json');
  const runBench = (...args) => promisify(execFile)(process.execPath, ['bench/main.ts', '--results', results, ...args]);
  await expect(runBench('--only', '^OBNLM$', '--timeout', '0.1')).rejects.toThrow(/failed: OBNLM/);
  await runBench('--only', '^median, 15 × 1$', '--no-peers', '--profile');
  const { rows } = JSON.parse(readFileSync(results, 'utf8'));
  expect(rows.OBNLM.error).toBe('no result within 0.1 s');
  expect(rows['median, 15 × 1'].profile.dispatches.map(({ kernel }) => kernel).join()).toMatch(/median/);
});
