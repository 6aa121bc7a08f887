import type { Images } from '../kernels/images.ts';
import { loadSurface } from '../kernels/load-surface.ts';
import type { BackendChoice } from '../kernels/nn/backend.ts';
import { checkSurface, getSurfaceRange, type Surface } from '../kernels/surface.ts';
import type { Model } from '../nn/model.ts';
import { Lifetime } from '../runtime/lifetime.ts';
import { checkEncoder, type Pass } from '../runtime/passes.ts';
import { getInterfaceWeight } from './losses.ts';
import { createScratchPairs, type PairSource } from './pairs.ts';
import { resolveStartOptions, type StartOptions } from './start.ts';
import { createTrainer } from './trainer.ts';

/** Each surface holds a batch: the recipe's `batchSize` squares of `cropPx`, one below another, over its full range. */
export interface TrainingPassOptions extends StartOptions {
  input: Surface;
  /** The same anatomy with other speckle, or with none. */
  target: Surface;
  /** White on tissue interfaces, for a recipe with an `interfaceWeight`. */
  interfaces?: Surface;
  kernels?: BackendChoice;
}

/** `encode` records one step, on whatever the surfaces then hold. Steps after `recipe.steps` change no weight. */
export interface TrainingPass extends Pass {
  /** Waits for all submitted steps. `loss` is the last one's. It rejects if the run has diverged. */
  read(): Promise<{ model: Model; step: number; loss: number }>;
}

const createSurfaceSource =
  ({ input, target, interfaces }: TrainingPassOptions): PairSource =>
  (buffers, size) => {
    const pairs = createScratchPairs(size);
    if (!interfaces) pairs.interfaces.region = buffers.allocate(pairs.input.region.sizeBytes);
    const describeLoad = (name: string, surface: Surface, destination: Images) => {
      checkSurface(name, surface, { width: size.width, height: size.images * size.height }, 'read');
      if (getSurfaceRange(surface)[0] < 0) throw new TypeError(`${name} must not have a signed integer format`);
      return loadSurface(surface, destination);
    };
    const dispatches = [describeLoad('input', input, pairs.input), describeLoad('target', target, pairs.target)];
    if (interfaces) dispatches.push(describeLoad('interfaces', interfaces, pairs.interfaces));
    return { ...pairs, dispatches, select() {} };
  };

/** Plans a training step on pairs that are already on the GPU, for the caller's own encoder. */
export async function createTrainingPass(device: GPUDevice, options: TrainingPassOptions): Promise<TrainingPass> {
  const { model, recipe } = resolveStartOptions({
    ...options,
    recipe: { data: "an app's own batches", ...options.recipe },
  });
  if (getInterfaceWeight(recipe) > 0 && !options.interfaces) {
    throw new TypeError('interfaces must be given, or recipe.interfaceWeight be 0');
  }
  const trainer = await createTrainer(device, {
    model,
    recipe,
    source: createSurfaceSource(options),
    kernels: options.kernels,
  });
  const lifetime = new Lifetime(device, 'pass', trainer);
  return {
    encode(encoder) {
      lifetime.checkAlive();
      checkEncoder(encoder);
      trainer.stepPlan.encode(encoder);
    },
    read: () =>
      lifetime.runExclusiveCall(async () => {
        const { step, loss } = await trainer.run(0);
        const { parameters } = await trainer.readSnapshot();
        if (!Number.isFinite(loss) || !parameters.every(Number.isFinite)) {
          throw new Error(`training diverged by step ${step}; try a lower learning rate`);
        }
        return { model: { ...model, parameters, recipes: [...model.recipes, recipe] }, step, loss };
      }),
    ...lifetime.disposers,
  };
}
