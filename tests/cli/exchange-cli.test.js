// `export` and `info MODEL`.
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { formatModelSummary, summariseModel } from '../../src/cli/model-info.ts';
import { createSampleData } from '../../src/jobs/training-data.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import {
  createModel,
  defineNetwork,
  encodeModel,
  exportOnnx,
  loadDefaultModel,
  readModel,
} from '../../src/node/index.ts';
import { computeSum } from '../../src/util/math.ts';
import { createWorkspace } from '../support/cli.js';
import { createExternalDataEditor, createUNetFile } from '../support/onnx.js';
import { encodeStateDict } from '../support/state-dict.js';

const NETWORK = defineNetwork('scale', (builder) => {
  builder.addOutput(builder.addConv(builder.addInput(), 1, { kernelSize: 1, weights: 'conv', activation: 'none' }));
});

test("export adds the despeckler's nodes only to a model that was trained to despeckle", async () => {
  const { path, run } = createWorkspace();
  const { description } = createSampleData(NETWORK, { training: [], validation: [] });
  const regressor = {
    ...createModel(NETWORK),
    recipes: [{ ...getDefaultRecipe('scale'), data: description }],
  };
  writeFileSync(path('regressor'), encodeModel(regressor));
  for (const [name, model, despeckler] of [
    ['default', await loadDefaultModel(), true],
    ['regressor', regressor, false],
  ]) {
    expect((await run(['export', name, '-o', `${name}.onnx`])).code).toBe(0);
    expect(readFileSync(path(`${name}.onnx`)).equals(await exportOnnx(model, { despeckler }))).toBe(true);
  }
});

test('export converts a state_dict to a model, which info finds under any name', async () => {
  const { path, run } = createWorkspace();
  const tensors = { 'conv.weight': [[1, 1, 1, 1], [3]], 'bn.running_mean': [[1], [1]], 'bn.running_var': [[1], [4]] };
  writeFileSync(path('weights.safetensors'), encodeStateDict(tensors, 'BF16'));
  writeFileSync(path('net.json'), JSON.stringify(NETWORK));
  await expect(readModel(path('weights.safetensors'))).rejects.toThrow(/not a Speckless model.*--network/);
  const flags = '--network net.json --batch-norm conv=bn --batch-norm-epsilon 0'.split(' ');
  expect((await run(['export', 'weights.safetensors', '-o', 'm.safetensors', ...flags])).code).toBe(0);
  expect([...(await readModel(path('m.safetensors'))).parameters]).toEqual([1.5, -0.5]);
  writeFileSync(path('model'), readFileSync(path('m.safetensors')));
  expect(JSON.parse((await run(['info', 'model', '--json'])).stdout)).toMatchObject({
    network: 'scale',
    parameterCount: 2,
  });
});

test('export writes the complete lines of a log as CSV', async () => {
  const { path, run } = createWorkspace();
  const lines = [
    '{"step":1,"loss":0.5,"learningRate":1e-7,"lossScale":1}',
    '{"step":2,"loss":null,"validationLoss":-0.25}',
  ];
  writeFileSync(path('m.safetensors.log.jsonl'), `${lines.join('\n')}\n{"step":3,"lo`);
  expect((await run(['export', 'm.safetensors', '-o', 'log.csv'])).code).toBe(0);
  expect(readFileSync(path('log.csv'), 'utf8')).toBe(
    'step,loss,validationLoss,learningRate,lossScale\r\n1,0.5,,1e-7,1\r\n2,,-0.25,,\r\n',
  );
});

test('readModel reads an ONNX file with the data file beside it, and names a file that is missing', async () => {
  const { path } = createWorkspace();
  let data;
  const editModel = createExternalDataEditor('net.data', (bytes) => {
    data = bytes;
  });
  writeFileSync(path('net.ONNX'), createUNetFile([2], { editModel }));
  await expect(readModel(path('net.ONNX'))).rejects.toThrow(/net.ONNX: .*net.data: no such file/);
  writeFileSync(path('net.data'), data);
  expect((await readModel(path('net.ONNX'))).parameters).toHaveLength(20 + 38 + 3);
});

test('info takes the name of the paper model', async () => {
  const { stdout } = await createWorkspace().run(['info', 'paper', '--json']);
  expect(JSON.parse(stdout).parameterCount).toBe(698_017);
});

test("info's layers add up to the network's totals, with shared weights counted once", () => {
  const summary = summariseModel({ ...createModel(NETWORKS.paper), recipes: [getDefaultRecipe('paper')] });
  for (const key of ['parameterCount', 'macsPerPixel'])
    expect(computeSum(summary.layers.map((layer) => layer[key]))).toBeCloseTo(summary[key], 6);
  const text = formatModelSummary('paper.safetensors', summary);
  expect(text).toMatch(/^in2_2 +conv +48 +1 +20,784 +20,736 +weights in2, slope 0$/m);
  expect(text).toMatch(/^Recipe 1: seed 1, .*steps 200000/m);
});
