import { buildGraph } from '../src/nn/graph.ts';
import { createInitialModel } from '../src/nn/model.ts';
import { getDefaultRecipe, type Recipe } from '../src/nn/recipe.ts';
import { createStillModel } from '../src/nn/still-model.ts';
import type { PairSource } from '../src/train/pairs.ts';
import { SPECKLE_SOURCES } from '../src/train/speckle-source.ts';
import { createTrainer, type TrainerOptions } from '../src/train/trainer.ts';
import { createRandomModel, PLAIN_RECIPE } from '../tests/support/network.js';
import { wrapWithSleepingWait } from './baselines/adapter.ts';
import * as jaxJs from './baselines/jax-js.ts';
import * as tensorFlowJs from './baselines/tensorflow-js.ts';
import type { StartTraining } from './baselines/types.ts';
import { loadNamedModel, type ModelName, WEBGPU_SPEEDUP_TARGET } from './inference-cases.ts';
import { assertWithin, createWallTimer } from './measure.ts';
import { createSampleScan } from './sample-scan.ts';
import { checkF16Loss, requireH100Time } from './targets.ts';
import type { BenchmarkCase, CaseContext, Measurement, PreparedJob, PrepareJob } from './types.ts';

const BASELINES = { 'jax-js WebGPU': jaxJs.startTraining, 'TensorFlow.js WebGPU': tensorFlowJs.startTraining };
/** The first loss checks the forward pass, and the second checks the gradient and the update. */
const CHECKED_STEP_COUNT = 2;

async function prepareStep(
  { device, backend, timeCreation }: CaseContext,
  options: TrainerOptions,
  repeatsPerRun: number,
): Promise<PreparedJob> {
  const { model, recipe } = options;
  const trainer = await timeCreation(() => createTrainer(device, { ...options, kernels: backend }));
  const timeSteps = createWallTimer(() => trainer.run(repeatsPerRun));
  const forwardFlops = 2 * buildGraph(model.network).macsPerPixel * recipe.batchSize * recipe.cropPx ** 2;
  return {
    size: `${recipe.batchSize} × ${recipe.cropPx}²`,
    flops: 3 * forwardFlops,
    flopsByKernel: { conv: 2 * forwardFlops, weight_gradient: forwardFlops },
    repeatsPerRun,
    run: async () => (await timeSteps()) / repeatsPerRun,
  };
}

/** A step of the `train` command: the network's default recipe, on newly generated images. */
const prepareRecipeStep =
  (modelName: ModelName, batchSize: number): PrepareJob =>
  async (context) => {
    const { network } = await loadNamedModel(modelName);
    const recipe = { ...getDefaultRecipe(network.name), batchSize };
    const options = { model: createInitialModel(network, recipe), recipe, source: SPECKLE_SOURCES.ultrasound };
    return prepareStep(context, options, context.isSoftware ? 1 : 50);
  };

async function collectLosses(runStep: () => Promise<number>): Promise<number[]> {
  const losses: number[] = [];
  while (losses.length < CHECKED_STEP_COUNT) losses.push(await runStep());
  return losses;
}

/** A step that the baselines also implement: Adam on the squared error of a fixed batch, with the loss read back. */
const preparePlainStep =
  (modelName: ModelName, batchSize: number): PrepareJob =>
  async (context) => {
    const { device } = context;
    const model = createRandomModel(createStillModel(await loadNamedModel(modelName)).network);
    const recipe = { ...(PLAIN_RECIPE as Recipe), batchSize, learningRate: 1e-4, warmupSteps: 0, decayFraction: 0 };
    const size = { images: batchSize, width: recipe.cropPx, height: recipe.cropPx };
    const input = Float32Array.from(createSampleScan(size.width, batchSize * size.height).data, (level) => level / 255);
    const batch = { size, input, target: input.map((grey) => 1 - grey) };
    const source: PairSource = (buffers) => {
      const [input, target] = [batch.input, batch.target].map((values) => ({
        ...size,
        region: buffers.upload(values),
      }));
      return { input, target, interfaces: target, dispatches: [], select() {} };
    };

    async function startBaseline(start: StartTraining) {
      const trainer = await createTrainer(device, { model, recipe, source, kernels: 'portable' });
      const expected = await collectLosses(async () => (await trainer.run(1)).loss);
      trainer.destroy();
      const runStep = wrapWithSleepingWait(device, await start(device, model, batch, recipe));
      assertWithin(
        await collectLosses(runStep),
        expected,
        Number((0.01 * Math.abs(expected[0] - expected[1])).toPrecision(2)),
      );
      return { run: createWallTimer(runStep) };
    }
    const baselines = Object.fromEntries(
      Object.entries(BASELINES).map(([name, start]) => [name, () => startBaseline(start)]),
    );
    return { ...(await prepareStep(context, { model, recipe, source }, 1)), baselines };
  };

/** Trains on both backends, from the same weights and images. Subgroup matrices are very slow on CPU drivers. */
const preparePrecisionComparison: PrepareJob = async ({ device, isSoftware }) => {
  const { network } = await loadNamedModel(isSoftware ? 'compact' : 'default');
  const overrides = isSoftware && { steps: 300, warmupSteps: 20, batchSize: 4, cropPx: 32, validationBatches: 32 };
  const recipe = { ...getDefaultRecipe(network.name), ...overrides };
  const options = { model: createInitialModel(network, recipe), recipe, source: SPECKLE_SOURCES.ultrasound };
  const losses: Measurement['losses'] = {};
  const trainOnBothBackends = async () => {
    for (const kernels of ['portable', 'matrix'] as const) {
      const trainer = await createTrainer(device, { ...options, kernels });
      losses.untrained ??= await trainer.validate();
      for (let step = 0; step < recipe.steps; step += recipe.logEverySteps) await trainer.run(recipe.logEverySteps);
      losses[kernels] = await trainer.validate();
      trainer.destroy();
    }
  };
  return {
    size: `${network.name} network, ${recipe.steps} steps of ${recipe.batchSize} × ${recipe.cropPx}²`,
    run: createWallTimer(trainOnBothBackends),
    getExtraResults: () => ({ losses }),
    skipProfile: true,
  };
};

export const TRAINING_CASES: BenchmarkCase[] = [
  { name: 'default training step', prepare: prepareRecipeStep('default', 8), allBackends: true },
  {
    name: 'default training step, plain Adam',
    prepare: preparePlainStep('default', 8),
    allBackends: true,
    targets: [WEBGPU_SPEEDUP_TARGET],
  },
  {
    name: 'paper training step',
    prepare: prepareRecipeStep('paper', 5),
    allBackends: true,
    targets: [requireH100Time(0.83)],
  },
  {
    name: 'paper training step, 32 crops',
    prepare: prepareRecipeStep('paper', 32),
    longRunning: 'CPU',
    targets: [requireH100Time(2.8)],
  },
  {
    name: 'paper training step, plain Adam',
    prepare: preparePlainStep('paper', 1),
    longRunning: 'CPU',
    targets: [WEBGPU_SPEEDUP_TARGET],
  },
  {
    name: 'training in f16 and in f32',
    prepare: preparePrecisionComparison,
    longRunning: true,
    targets: [checkF16Loss],
  },
];
