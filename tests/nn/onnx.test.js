// The ONNX export, and its import back. tests/nn/onnx-import.test.js has the graphs of other exporters.
import { expect, test } from 'vitest';
import { createDespeckler, defineNetwork, exportOnnx, importOnnx, loadDefaultModel } from '../../src/index.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { buildGraph } from '../../src/nn/graph.ts';
import { LAYER_TYPES } from '../../src/nn/layer-types.ts';
import { createStillModel } from '../../src/nn/still-model.ts';
import { runForward } from '../reference/network.js';
import { computeMaxDifference, computeTensorError, TARGETS } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomBatch, createRandomModel, runNetwork } from '../support/network.js';
import { createRandomValues, runOnnx } from '../support/onnx.js';
import { requireBaseline } from '../support/required.js';

const [{ device, path }] = TARGETS;
/** A multi-frame model is exported as a still one. */
const defaultModel = createStillModel(await loadDefaultModel());
const models = [defaultModel, createRandomModel(NETWORKS.paper), createRandomModel(ALL_LAYERS_NETWORK)];

const MULTICHANNEL_NETWORK = defineNetwork('multichannel', (builder) => {
  const input = builder.addInput({ channels: 3, factor: 2, gain: 2, offset: -0.5 });
  const strided = [1, 2, 3].map((kernelSize) => builder.addConv(input, 5, { kernelSize, stride: 2, slope: 0.25 }));
  const upsampled = [
    builder.addUpsample(builder.addSigmoid(strided[0]), { mode: 'bilinear' }),
    builder.addUpsample(builder.addTanh(strided[1]), { mode: 'bilinear', alignCorners: true }),
    builder.addTransposedConv(builder.addSoftmax(strided[2]), 5, { kernelSize: 2 }),
  ];
  const sum = builder.addRelu(builder.addSum(upsampled[0], upsampled[1]), { slope: 0.5 });
  builder.addOutput(builder.addDense(builder.addConcat(sum, upsampled[2]), 8), { factor: 2, gain: 3 });
});
const TABLE_NETWORK = defineNetwork('table', (builder) => {
  const input = builder.addTableInput(2, { gains: [2, 3], offsets: [1, -1] });
  const hidden = builder.addDense(builder.addDense(input, 6), 4, { activation: 'tanh', groups: 2 });
  builder.addTableOutput(hidden, { gain: 2, offset: 1 });
});

test('the networks of these tests have every type of layer', () => {
  const layers = [ALL_LAYERS_NETWORK, MULTICHANNEL_NETWORK, TABLE_NETWORK].flatMap((network) => network.layers);
  expect(new Set(layers.map(({ op }) => op))).toEqual(new Set(Object.keys(LAYER_TYPES)));
});

test.for(models)('the exported $network.name network gives the same output in onnxruntime', async (model, context) => {
  const ort = requireBaseline(context, 'onnxruntime-node');
  const { size, input } = createRandomBatch({ images: 2, width: 96, height: 64 });
  const output = await runOnnx(ort, await exportOnnx(model), Float32Array.from(input), [2, 1, 64, 96]);
  expect(output.dims).toEqual([2, 1, 64, 96]);
  expect(
    computeTensorError(output.data, await runNetwork(device, path, model, { ...size, values: input })),
  ).toBeLessThan(1e-4);
});

test.for(models)('the exported $network.name network is imported with the same layers and weights', async (model) => {
  const describeLayers = ({ network }) =>
    network.layers.map(({ op, channels, weights, factor }) => [op, channels, weights, factor].join()).sort();
  const imported = await importOnnx(await exportOnnx(model, { despeckler: model === defaultModel }));
  expect(describeLayers(imported)).toEqual(describeLayers(model));
  const [graph, importedGraph] = [model, imported].map(({ network }) => buildGraph(network));
  for (const [name, { firstWeight, firstBias, outputs }] of graph.weightSets) {
    const expected = model.parameters.subarray(firstWeight, firstBias + outputs);
    expect(
      computeMaxDifference(expected, imported.parameters.subarray(importedGraph.weightSets.get(name).firstWeight)),
    ).toBe(0);
  }
});

test('a network of several channels matches the reference in onnxruntime, and after it is imported', async (context) => {
  const [model, shape] = [createRandomModel(MULTICHANNEL_NETWORK), [2, 3, 12, 20]];
  const input = { images: 2, height: 12, width: 20, values: createRandomValues(shape) };
  const [file, expected] = [await exportOnnx(model), runForward(model, input).output.values];
  const output = await runOnnx(requireBaseline(context, 'onnxruntime-node'), file, input.values, shape);
  expect(output.dims).toEqual([2, 2, 12, 20]);
  expect(computeTensorError(output.data, expected)).toBeLessThan(1e-5);
  const imported = await importOnnx(file);
  expect(imported.network.layers).toHaveLength(MULTICHANNEL_NETWORK.layers.length);
  expect(computeTensorError(runForward(imported, input).output.values, expected)).toBeLessThan(1e-5);
  await expect(exportOnnx(model, { despeckler: true })).rejects.toThrow('the network multichannel does not');
});

test('a network for tables gives the same output after it is exported and imported', async (context) => {
  const [ort, shape] = [requireBaseline(context, 'onnxruntime-node'), [9, 2, 1, 1]];
  const file = await exportOnnx(createRandomModel(TABLE_NETWORK));
  const imported = await importOnnx(file);
  expect(imported.network.layers.map(({ op }) => op)).toEqual(TABLE_NETWORK.layers.map(({ op }) => op));
  const runFile = async (bytes) => (await runOnnx(ort, bytes, createRandomValues(shape), shape)).data;
  expect(computeTensorError(await runFile(await exportOnnx(imported)), await runFile(file))).toBeLessThan(1e-5);
});

test.for([
  [37, 50],
  [3, 1],
  [32, 32],
])("the despeckler's graph gives the despeckler's result at %i x %i", async ([width, height], context) => {
  const ort = requireBaseline(context, 'onnxruntime-node');
  // The gain takes the output beyond [0, 1], as the input is.
  const layers = ALL_LAYERS_NETWORK.layers.with(-1, { ...ALL_LAYERS_NETWORK.layers.at(-1), gain: 2, offset: -0.1 });
  const model = createRandomModel({ name: 'unbounded', layers });
  const frame = createRandomValues([height, width], 1, -0.2, 1.2);
  using despeckler = await createDespeckler(device, { width, height, model, sampleType: 'float32', kernels: path });
  const output = await runOnnx(ort, await exportOnnx(model, { despeckler: true }), frame, [1, 1, height, width]);
  expect(output.dims).toEqual([1, 1, height, width]);
  expect(computeMaxDifference(output.data, await despeckler.run(frame))).toBeLessThan(1e-4);
  if (width > 3) expect([Math.min(...output.data), Math.max(...output.data)]).toEqual([0, 1]);
});
