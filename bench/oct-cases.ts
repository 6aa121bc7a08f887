// OCT rows. Their CPU baselines are the tests' float64 references, which are untuned loops over typed arrays.

import { quantizeGreyImage } from '../src/data/grey-image.ts';
import { createDespeckler, createNoiseEstimator, loadDefaultModel } from '../src/index.ts';
import { drawSamples, ENSEMBLE_RECIPE, fitEnsemble, fitTable } from '../src/jobs/ensemble.ts';
import { createInitialModel } from '../src/nn/model.ts';
import { createMembersNetwork } from '../src/oct/ensemble.ts';
import { renderScenes } from '../src/sim/speckle/render.ts';
import { drawOctScene } from '../src/sim/speckle/scenes.ts';
import { clamp, createArray } from '../src/util/math.ts';
import { Random } from '../src/util/random.ts';
import { createAdam } from '../tests/reference/network.js';
import * as reference from '../tests/reference/oct.js';
import { CPU_BASELINES, startInferenceBaseline } from './inference-cases.ts';
import { assertWithin, createWallTimer, extrapolateTime } from './measure.ts';
import type { Baselines, BenchmarkCase, PrepareJob, Size } from './types.ts';

const SIZE = { width: 512, height: 496 };
const SELECTED_TILE_FRACTION = 0.25;
/** The name of the reference implementation in saved results. */
const REFERENCE_NAME = 'float64 twin';

export async function renderBScan(device: GPUDevice) {
  const size: Size = [SIZE.width, SIZE.height];
  const { instance } = await renderScenes(device, [drawOctScene(new Random(3), size)], size);
  return quantizeGreyImage(instance, ...size);
}

const prepareNoiseEstimate: PrepareJob = async ({ device, timeCreation }) => {
  const scan = await renderBScan(device);
  const estimator = await timeCreation(() => createNoiseEstimator(device, SIZE));
  async function startReference() {
    const deviation = reference.computeNoiseFeatures(scan, SELECTED_TILE_FRACTION).features[1];
    assertWithin([deviation / Math.sqrt(2 - Math.PI / 2)], [(await estimator.run(scan.data)).closedForm], 0.01);
    return { run: createWallTimer(() => reference.computeNoiseFeatures(scan, SELECTED_TILE_FRACTION)) };
  }
  return {
    size: `${SIZE.width} × ${SIZE.height}`,
    run: createWallTimer(() => estimator.run(scan.data)),
    baselines: { [REFERENCE_NAME]: startReference },
  };
};

const REFERENCE_STEP_COUNT = 20;

/** Trains the members and then the combiner, from features to weights. The reference trains only the members. */
const prepareEnsembleTraining: PrepareJob = async ({ device }) => {
  const samples = await drawSamples(device, ENSEMBLE_RECIPE);
  const { features, sigmas } = samples.training;
  const targets = { columns: 3, values: Float32Array.from(sigmas.flatMap((sigma) => [sigma, sigma, sigma])) };
  const network = createMembersNetwork(new Array(features.columns).fill([0, 255]));
  const computeLoss = (parameters: ArrayLike<number>) =>
    reference.computeDenseLoss({ network, parameters }, features.values, targets.values);
  function trainReference() {
    const parameters = Float64Array.from(createInitialModel(network, ENSEMBLE_RECIPE).parameters);
    const updateParameters = createAdam(parameters, ENSEMBLE_RECIPE);
    for (let step = 0; step < REFERENCE_STEP_COUNT; step++)
      updateParameters(computeLoss(parameters).gradient(), ENSEMBLE_RECIPE.learningRate);
    return parameters;
  }
  async function startReference() {
    const expected = await fitTable(
      device,
      network,
      { ...ENSEMBLE_RECIPE, steps: REFERENCE_STEP_COUNT },
      features,
      targets,
    );
    assertWithin([computeLoss(trainReference()).loss / computeLoss(expected.parameters).loss], [1], 0.01);
    const factor = ENSEMBLE_RECIPE.steps / REFERENCE_STEP_COUNT;
    return extrapolateTime(createWallTimer(trainReference), factor, `${REFERENCE_STEP_COUNT} steps`);
  }
  return {
    size: `${ENSEMBLE_RECIPE.steps} steps of ${sigmas.length}`,
    run: createWallTimer(() => fitEnsemble(device, ENSEMBLE_RECIPE, samples)),
    baselines: { [REFERENCE_NAME]: startReference },
  };
};

/** Filters every frame of a volume, from one GPU buffer to another. */
const prepareVolume =
  (method: 'network' | 'guided'): PrepareJob =>
  async ({ gpu, device, backend, isSoftware }) => {
    const [scan, frameCount] = [await renderBScan(device), isSoftware ? 16 : 128];
    const despeckler = await createDespeckler(device, { ...SIZE, modality: 'oct', method, kernels: backend });
    const [input, output] = createArray(
      2,
      () => gpu.buffers.allocate(frameCount * scan.data.length).memory as GPUBuffer,
    );
    const passes = createArray(frameCount, (frame) => {
      const offset = frame * scan.data.length;
      device.queue.writeBuffer(input, offset, scan.data);
      return despeckler.bind({
        input: { buffer: input, format: 'uint8', offset },
        output: { buffer: output, format: 'uint8', offset },
      });
    });
    const run = createWallTimer(() => {
      const encoder = device.createCommandEncoder();
      for (const pass of passes) pass.encode(encoder);
      device.queue.submit([encoder.finish()]);
      return gpu.readBytes({ memory: output, offsetBytes: 0, sizeBytes: 4 });
    });

    async function startReference() {
      const { sigma } = await (await createNoiseEstimator(device, SIZE)).run(scan.data);
      const levels = reference.applyGuidedFilter(scan, sigma).map((level: number) => clamp(level, 0, 255));
      assertWithin(levels, await despeckler.run(scan.data), 1);
      return extrapolateTime(
        createWallTimer(() => reference.applyGuidedFilter(scan, sigma)),
        frameCount,
        'one frame',
      );
    }
    const [[baselineName, start]] = Object.entries(CPU_BASELINES);
    async function startNetworkBaseline() {
      const frameJob = await startInferenceBaseline(start, device, await loadDefaultModel('oct'), [
        SIZE.width,
        SIZE.height,
      ]);
      return extrapolateTime(frameJob.run, frameCount, 'one frame');
    }
    const baselines: Baselines =
      method === 'guided' ? { [REFERENCE_NAME]: startReference } : { [baselineName]: startNetworkBaseline };
    return { size: `${frameCount} × ${SIZE.width} × ${SIZE.height}`, run, baselines };
  };

export const OCT_CASES: BenchmarkCase[] = [
  { name: 'OCT noise estimate', prepare: prepareNoiseEstimate },
  { name: 'OCT ensemble training', prepare: prepareEnsembleTraining },
  { name: 'OCT volume, network', prepare: prepareVolume('network'), allBackends: true },
  { name: 'OCT volume, guided', prepare: prepareVolume('guided') },
];
