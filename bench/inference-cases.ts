import { createDespeckler, createInference, importOnnx, loadDefaultModel, type Model } from '../src/index.ts';
import { choosePath } from '../src/kernels/nn/backend.ts';
import { NETWORKS } from '../src/nn/architectures.ts';
import { buildGraph } from '../src/nn/graph.ts';
import { createStillModel } from '../src/nn/still-model.ts';
import { roundUp } from '../src/util/math.ts';
import { createRandomModel, runNetwork } from '../tests/support/network.js';
import { createUNetFile } from '../tests/support/onnx.js';
import { wrapWithSleepingWait } from './baselines/adapter.ts';
import * as jaxJs from './baselines/jax-js.ts';
import * as onnxruntime from './baselines/onnxruntime.ts';
import * as tensorFlowJs from './baselines/tensorflow-js.ts';
import type { StartInference } from './baselines/types.ts';
import { assertWithin, createGpuTimer, createWallTimer } from './measure.ts';
import { createSampleScan } from './sample-scan.ts';
import {
  requireH100Time,
  requireLinearScaling,
  requirePixelThroughput,
  requireSpeedup,
  requireSpeedupOverRow,
} from './targets.ts';
import type { BaselineJob, BenchmarkCase, PrepareJob, Size, Timing } from './types.ts';

export type ModelName = 'default' | keyof typeof NETWORKS;

/** The bundled model for `default`, and otherwise the named network with random weights. */
export const loadNamedModel = async (name: ModelName): Promise<Model> =>
  name === 'default' ? loadDefaultModel() : createRandomModel(NETWORKS[name]);

export const CPU_BASELINES = { 'onnxruntime CPU': onnxruntime.startCpuInference };
const ALL_BASELINES = {
  ...CPU_BASELINES,
  'onnxruntime WebGPU (NHWC)': onnxruntime.createWebGpuStarter('NHWC'),
  'onnxruntime WebGPU (NCHW)': onnxruntime.createWebGpuStarter('NCHW'),
  'jax-js WebGPU': jaxJs.startInference,
  'TensorFlow.js WebGPU': tensorFlowJs.startInference,
};
export const WEBGPU_SPEEDUP_TARGET = requireSpeedup(/WebGPU/, 'the WebGPU peers');

/** Starts and checks a baseline. Its input is already padded and in f32, so its time excludes that conversion. */
export async function startInferenceBaseline(
  start: StartInference,
  device: GPUDevice,
  sourceModel: Model,
  size: Size,
  onnxFile?: Uint8Array,
): Promise<BaselineJob> {
  const model = createStillModel(sourceModel);
  const { haloPx, stridePx } = buildGraph(model.network);
  const [width, height] = size.map((side) => roundUp(side, stridePx));
  const values = Float32Array.from(createSampleScan(width, height).data, (level) => level / 255);
  const frame = { images: 1, width, height, values };
  const { run, release } = await start(device, model, frame, onnxFile);
  const actual = await wrapWithSleepingWait(device, run)();

  // The bare network cannot tile, so it runs on the top rows. Those within `haloPx` of the crop's edge are not compared.
  const rowCount = Math.min(height, roundUp(haloPx + 64, stridePx));
  const topRows = { ...frame, height: rowCount, values: values.subarray(0, rowCount * width) };
  const expected = await runNetwork(device, choosePath(device, 'portable'), model, topRows);
  const comparedCount = width * (rowCount === height ? rowCount : rowCount - haloPx);
  assertWithin(actual.subarray(0, comparedCount), expected.subarray(0, comparedCount), 1e-3);
  return {
    run: createWallTimer(start === onnxruntime.startCpuInference ? run : wrapWithSleepingWait(device, run)),
    release,
  };
}

const bindBaselines = (baselines: Record<string, StartInference>, ...args: [GPUDevice, Model, Size, Uint8Array?]) =>
  Object.fromEntries(
    Object.entries(baselines).map(([name, start]) => [name, () => startInferenceBaseline(start, ...args)]),
  );

interface InferenceOptions {
  timing?: Timing;
  baselines?: Record<string, StartInference>;
}

const prepareInference =
  (
    modelName: ModelName,
    width: number,
    height: number,
    { timing = 'wall', baselines = {} }: InferenceOptions = {},
  ): PrepareJob =>
  async ({ device, backend, timeCreation }) => {
    const [model, { data }] = [await loadNamedModel(modelName), createSampleScan(width, height)];
    const despeckler = await timeCreation(() => createDespeckler(device, { width, height, model, kernels: backend }));
    if (timing === 'GPU') await despeckler.run(data);
    const flops = 2 * buildGraph(model.network).macsPerPixel * width * height;
    return {
      timing,
      size: `${width} × ${height}`,
      flops,
      flopsByKernel: { conv: flops },
      getExtraResults: () => ({ pixels: width * height }),
      run: timing === 'GPU' ? createGpuTimer(despeckler.plans) : createWallTimer(() => despeckler.run(data)),
      baselines: bindBaselines(baselines, device, model, [width, height]),
    };
  };

/** onnxruntime runs the file itself, and the other baselines run the imported layers. */
const prepareImportedNetwork: PrepareJob = async ({ device, backend, timeCreation }) => {
  const [onnxFile, side] = [createUNetFile([16, 32, 64, 128]), 256];
  const model = await importOnnx(onnxFile);
  const inference = await timeCreation(() =>
    createInference(device, { model, inputShape: [1, 1, side, side], kernels: backend.name }),
  );
  const input = Float32Array.from(createSampleScan(side, side).data, (level) => level / 255);
  return {
    size: `${side} × ${side}`,
    flops: 2 * buildGraph(model.network).macsPerPixel * side ** 2,
    run: createWallTimer(() => inference.run(input)),
    baselines: bindBaselines(ALL_BASELINES, device, model, [side, side], onnxFile),
  };
};

export const INFERENCE_CASES: BenchmarkCase[] = [
  {
    name: 'default model',
    prepare: prepareInference('default', 502, 801, { baselines: ALL_BASELINES }),
    allBackends: true,
    targets: [
      WEBGPU_SPEEDUP_TARGET,
      requireSpeedupOverRow('paper network', 'onnxruntime CPU', "the paper network's peer"),
    ],
  },
  { name: 'default model, small', prepare: prepareInference('default', 250, 193, { baselines: CPU_BASELINES }) },
  { name: 'default model, round', prepare: prepareInference('default', 320, 800) },
  {
    name: 'default model, odd',
    prepare: prepareInference('default', 333, 777),
    targets: [requirePixelThroughput('default model, round')],
  },
  {
    name: 'default model, ten times round',
    prepare: prepareInference('default', 1280, 2000),
    targets: [requireLinearScaling('default model, round')],
  },
  { name: 'default model, large', prepare: prepareInference('default', 4001, 3003) },
  {
    name: 'default model, on the GPU',
    prepare: prepareInference('default', 512, 832, { timing: 'GPU' }),
    allBackends: true,
    targets: [requireH100Time(0.13)],
  },
  {
    name: 'paper network',
    prepare: prepareInference('paper', 502, 801, { baselines: CPU_BASELINES }),
    allBackends: true,
  },
  {
    name: 'paper network, on the GPU',
    prepare: prepareInference('paper', 512, 832, { timing: 'GPU' }),
    allBackends: true,
    targets: [requireH100Time(0.65)],
  },
  {
    name: 'paper network, small',
    prepare: prepareInference('paper', 192, 256, { baselines: ALL_BASELINES }),
    allBackends: true,
    longRunning: 'CPU',
    targets: [WEBGPU_SPEEDUP_TARGET],
  },
  {
    name: 'imported U-Net',
    prepare: prepareImportedNetwork,
    targets: [requireSpeedup(/onnxruntime CPU/, "onnxruntime's CPU provider", 1), WEBGPU_SPEEDUP_TARGET],
  },
];
