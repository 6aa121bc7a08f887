import { type BackendChoice, buildWithBackend, type KernelPath } from '../kernels/nn/backend.ts';
import { updateTrainState } from '../kernels/nn/optimizer.ts';
import { isHalfPrecision } from '../kernels/nn/tensor.ts';
import { TrainState } from '../kernels/shaders.generated.ts';
import { buildGraph } from '../nn/graph.ts';
import type { Model } from '../nn/model.ts';
import { getFrameCount, takesTable } from '../nn/network.ts';
import { loadTrainingNetwork } from '../nn/passes.ts';
import type { Recipe } from '../nn/recipe.ts';
import {
  type BufferRegion,
  type Buffers,
  buildWithBuffers,
  readFloats,
  readRegion,
  runWithBuffers,
  scratch,
} from '../runtime/buffers.ts';
import { retryWithSmallerChunks, runWithErrorScopes } from '../runtime/errors.ts';
import { createDisposers, type Destroyable } from '../runtime/lifetime.ts';
import { createPlans, fitsLimits, type Plan } from '../runtime/plan.ts';
import { decodeStruct } from '../runtime/struct.ts';
import { listDivisors } from '../util/math.ts';
import { getInterfaceWeight } from './losses.ts';
import { describeUpdate } from './optimizer.ts';
import type { PairSource } from './pairs.ts';
import { type Preview, readPreview } from './preview.ts';
import { type BatchDescriptor, computeLossPartialsBytes, describeBatch } from './training-step.ts';

/** The state from which a run resumes with bit-identical results. */
export interface Snapshot {
  parameters: Float32Array<ArrayBuffer>;
  moments: Float32Array<ArrayBuffer>;
  progress: Pick<TrainState, 'step' | 'updates' | 'lossScale' | 'stepsAtScale' | 'intervalLoss'>;
}

export interface TrainerOptions {
  model: Model;
  recipe: Recipe;
  source: PairSource;
  resume?: Omit<Snapshot, 'parameters'>;
  kernels?: BackendChoice | KernelPath;
}

export interface Trainer extends Destroyable {
  path: KernelPath;
  /** One step, for timing and profiling. */
  stepPlan: Plan;
  /** Queues this many steps, and waits only for the last. */
  run(steps: number): Promise<TrainState>;
  /** The recipe's loss on a fixed set of pairs that training never sees. */
  validate(): Promise<number>;
  readSnapshot(): Promise<Snapshot>;
  /** The first validation image with the current weights, or `undefined` for a table. It does not affect the run. */
  readSample(): Promise<Preview | undefined>;
  /** The last step's gradient, in the order of the model's parameters. */
  readGradient(): Promise<Float32Array>;
}

const F16_LOSS_SCALE = { initial: 2 ** 16, max: 2 ** 24 };
const F32_LOSS_SCALE = { initial: 1, max: 1 };
const SCALE_GROWTH_STEPS = 500;

function allocateTrainingState(
  buffers: Buffers,
  backend: KernelPath,
  { model, recipe, source, resume }: TrainerOptions,
) {
  const graph = buildGraph(model.network);
  const scale = isHalfPrecision(backend) ? F16_LOSS_SCALE : F32_LOSS_SCALE;
  const initialProgress = { step: 0, updates: 0, lossScale: scale.initial, stepsAtScale: 0, intervalLoss: 0 };
  const state: TrainState = {
    ...(resume?.progress ?? initialProgress),
    loss: 0,
    dataLoss: 0,
    interfaceLoss: 0,
    learningRate: 0,
    skipped: 0,
  };
  const master = buffers.upload(model.parameters);
  const neighbourCount = getFrameCount(model.network) >> 1;
  const size = { images: recipe.batchSize, width: recipe.cropPx, height: recipe.cropPx, neighbourCount };
  return {
    master,
    maxLossScale: scale.max,
    moments: resume ? buffers.upload(resume.moments) : buffers.allocate(2 * master.sizeBytes),
    gradientBuffers: {
      gradient: buffers.allocate(master.sizeBytes),
      overflowed: buffers.allocate(4),
      state: buffers.uploadStructs(TrainState, [state]),
    },
    network: loadTrainingNetwork(buffers, backend, graph, master),
    loader: source(buffers, size, recipe.seed),
  };
}

/** Splits the batch into the fewest equal chunks, of at most `maxChunkImageCount`, that fit the device's limits. */
function splitBatch(
  limits: GPUSupportedLimits,
  fullBatch: Omit<BatchDescriptor, 'chunkImageCount'>,
  maxChunkImageCount: number,
): BatchDescriptor {
  const fitsDevice = (chunkImageCount: number) =>
    chunkImageCount <= maxChunkImageCount &&
    fitsLimits(limits, describeBatch({ ...fullBatch, chunkImageCount }, scratch(8), true));
  return { ...fullBatch, chunkImageCount: listDivisors(fullBatch.loader.input.images).find(fitsDevice) ?? 1 };
}

async function buildTrainer(
  buffers: Buffers,
  backend: KernelPath,
  options: TrainerOptions,
  maxChunkImageCount: number,
): Promise<Trainer> {
  const { device } = buffers;
  const { recipe } = options;
  const { master, moments, gradientBuffers, network, loader, maxLossScale } = await runWithErrorScopes(device, () =>
    allocateTrainingState(buffers, backend, options),
  );
  const batch = splitBatch(device.limits, { network, loader, recipe, gradientBuffers }, maxChunkImageCount);
  const [lossPartials, staging] = await runWithErrorScopes(
    device,
    () =>
      [
        buffers.allocate(computeLossPartialsBytes(batch)),
        buffers.allocateStaging(Math.max(moments.sizeBytes, computeLossPartialsBytes(batch))),
      ] as const,
  );
  const schedule = {
    peakLearningRate: recipe.learningRate,
    steps: recipe.steps,
    warmupSteps: recipe.warmupSteps,
    decaySteps: Math.round(recipe.steps * recipe.decayFraction),
    intervalSteps: recipe.logEverySteps,
    interfaceWeight: getInterfaceWeight(recipe),
    maxLossScale,
    scaleGrowthSteps: SCALE_GROWTH_STEPS,
  };
  const update = await runWithErrorScopes(device, () => [
    updateTrainState(schedule, { ...gradientBuffers, lossPartials }),
    ...describeUpdate(buffers, network.graph, recipe, { ...gradientBuffers, weights: master, moments }),
  ]);
  const [stepPlan, validationPlan] = await createPlans(buffers, [
    [...describeBatch(batch, lossPartials, true), ...update],
    describeBatch(batch, lossPartials, false),
  ]);

  const readRegionFloats = (region: BufferRegion) => readFloats(device, region, staging);
  const readState = async () => decodeStruct(TrainState, await readRegion(device, gradientBuffers.state, staging));
  let nextBatch = options.resume?.progress.step ?? 0;
  return {
    path: backend,
    stepPlan,
    async run(steps) {
      await loader.prepare?.('training', nextBatch + steps - 1);
      await runWithErrorScopes(device, () => {
        for (let step = 0; step < steps; step++) {
          loader.select('training', nextBatch++);
          stepPlan.submit();
        }
      });
      return readState();
    },
    async validate() {
      await loader.prepare?.('validation', recipe.validationBatches - 1);
      let total = 0;
      for (let batch = 0; batch < recipe.validationBatches; batch++) {
        await runWithErrorScopes(device, () => {
          loader.select('validation', batch);
          validationPlan.submit();
        });
        const terms = await readRegionFloats(lossPartials);
        total += terms.reduce((sum, term, index) => sum + term * (index % 2 ? schedule.interfaceWeight : 1), 0);
      }
      return total / recipe.validationBatches;
    },
    readSnapshot: async () => ({
      parameters: await readRegionFloats(master),
      moments: await readRegionFloats(moments),
      progress: await readState(),
    }),
    readSample: async () =>
      takesTable(options.model.network)
        ? undefined
        : runWithBuffers(device, (previewBuffers) => readPreview(previewBuffers, network, loader)),
    readGradient: () => readRegionFloats(gradientBuffers.gradient),
    ...createDisposers(() => buffers.destroy()),
  };
}

/** The multiply-adds of a whole run, finished steps included, so that a resumed run selects the same backend. */
export const estimateTrainingMacCount = ({ model, recipe }: Pick<TrainerOptions, 'model' | 'recipe'>) =>
  2 * buildGraph(model.network).macsPerPixel * recipe.steps * recipe.batchSize * recipe.cropPx ** 2;

/** Plans a complete training step, from loading pairs to the optimiser, as one replayable list of dispatches. */
export function createTrainer(device: GPUDevice, options: TrainerOptions): Promise<Trainer> {
  const { kernels = 'auto' } = options;
  return buildWithBackend(
    device,
    // A table has no convolutions, so another backend would only lower its precision.
    kernels === 'auto' && takesTable(options.model.network) ? 'portable' : kernels,
    (backend) =>
      retryWithSmallerChunks(options.recipe.batchSize, 1, (maxChunkImageCount) =>
        buildWithBuffers(device, (buffers) => buildTrainer(buffers, backend, options, maxChunkImageCount)),
      ),
    estimateTrainingMacCount(options),
  );
}
