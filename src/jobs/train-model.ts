// The library's equivalent of the train command. It uses an in-memory store.

import type { Image } from '../data/image.ts';
import { BACKEND_CHOICES, type BackendChoice } from '../kernels/nn/backend.ts';
import { decodeModel, FILE_BYTES, type Model } from '../nn/model.ts';
import type { Recipe } from '../nn/recipe.ts';
import {
  ABORT_SIGNAL,
  checkArgument,
  checkDevice,
  checkOptions,
  createEnumRule,
  createIntegerRule,
  createObjectRule,
  createTypeRule,
  NOT_NULL,
  OBJECT,
  type OptionRules,
  type Rule,
} from '../runtime/arguments.ts';
import { parseSetup, type SetupSource } from '../sim/setup/parse.ts';
import { decodeCheckpoint, getCurrentRecipe } from '../train/checkpoint.ts';
import { getSampleDefaults, parseSamples, resolveSampleSets, type SampleData } from '../train/samples.ts';
import { resolveNetwork, resolveStartOptions, type StartOptions } from '../train/start.ts';
import { createMemoryStore } from './memory-store.ts';
import type { NamedScene } from './scene-checks.ts';
import type { StoredImage } from './scene-images.ts';
import { prepareScene, type Scene } from './scenes.ts';
import { getCheckpointPath, type TrainingJob, type TrainingProgress } from './train.ts';
import { createSampleData, createSceneData } from './training-data.ts';
import { type DataChoice, DEFAULT_PHANTOMS, describeData, trainOnData } from './training-sources.ts';

export interface TrainOptions extends StartOptions {
  /**
   * A setup, whose phantoms are simulated during training, the caller's own scenes, or arrays of inputs and targets.
   * Without `validation`, a tenth of at least two is held out. By default, the fast speckle model generates new images
   * for every step.
   */
  data?: { setup: SetupSource; phantoms?: number } | { scenes: Scene[]; validation?: Scene[] } | SampleData;
  /** A checkpoint to continue from, instead of `model` and `recipe`. `data` must be the same as in that run. */
  resume?: Uint8Array;
  kernels?: BackendChoice;
  /** Once it aborts, `onCheckpoint` is called and the run rejects with its reason. */
  signal?: AbortSignal;
  onProgress?(progress: TrainingProgress): void;
  /** Called every minute, and on stopping, with a file that `resume` takes. */
  onCheckpoint?(checkpoint: Uint8Array): void | Promise<void>;
  /** Called with consecutive parts of a TensorBoard event file: the losses, the learning rate and sample images. */
  onTensorBoardEvents?(bytes: Uint8Array): void | Promise<void>;
}

export interface TrainedModel {
  model: Model;
  /** The mean over the last steps. */
  loss: number;
  validationLoss: number;
}

const OUTPUT = 'model';

const OPTION_RULES: OptionRules<TrainOptions> = {
  model: NOT_NULL,
  recipe: OBJECT,
  data: OBJECT,
  resume: FILE_BYTES,
  kernels: createEnumRule(BACKEND_CHOICES),
  signal: ABORT_SIGNAL,
  onProgress: createTypeRule('function'),
  onCheckpoint: createTypeRule('function'),
  onTensorBoardEvents: createTypeRule('function'),
};
const ARRAY: Rule = { expected: 'an array', accepts: Array.isArray };

function prepareInputScene(name: string, scene: Scene): NamedScene {
  checkOptions(scene, { instances: ARRAY, reference: OBJECT, interfaces: OBJECT }, ['instances'], name);
  const { instances, reference, interfaces } = scene;
  if (instances.length < (reference ? 1 : 2))
    throw new TypeError(`${name} needs two instances, or one and a reference`);
  const { width, height } = instances[0] ?? {};
  function copyImage(image: Image, key: string): StoredImage {
    checkArgument(`${name}.${key}`, image, createObjectRule('an image', 'width', 'height', 'channels', 'data'));
    const { channels, data } = image;
    checkArgument(`${name}.${key}.channels`, channels, createIntegerRule(1, 4));
    const hasIntegerSamples = [Uint8Array, Uint8ClampedArray, Uint16Array].some((type) => data instanceof type);
    if (
      !hasIntegerSamples ||
      image.width !== width ||
      image.height !== height ||
      data.length !== width * height * channels
    )
      throw new TypeError(`${name} must hold images of 8 or 16 bits that are all ${width} x ${height}; ${key} is not`);
    const copy = data instanceof Uint16Array ? new Uint16Array(data) : new Uint8Array(data);
    return { name: `${name}.${key}`, width, height, channels, data: copy };
  }
  return prepareScene({
    instances: instances.map((image, index) => copyImage(image, `instances[${index}]`)),
    reference: reference && copyImage(reference, 'reference'),
    interfaces: interfaces && copyImage(interfaces, 'interfaces'),
  });
}

function prepareInputScenes(name: string, scenes: Scene[]): NamedScene[] {
  if (scenes.length === 0) throw new TypeError(`${name} must hold a scene`);
  return scenes.map((scene, index) => prepareInputScene(`${name}[${index}]`, scene));
}

function resolveSpeckleData(data: Exclude<TrainOptions['data'], SampleData>, recipe?: Partial<Recipe>): DataChoice {
  if (!data) return undefined;
  if ('setup' in data) {
    checkOptions(data, { setup: NOT_NULL, phantoms: createIntegerRule(2, Infinity) }, [], 'data');
    const { setup, phantoms = DEFAULT_PHANTOMS } = data;
    return { setups: [parseSetup(setup)], phantoms, measuresPointSpread: !recipe?.psfSigmaPx };
  }
  checkOptions(data, { scenes: ARRAY, validation: ARRAY }, ['scenes'], 'data');
  return createSceneData(
    prepareInputScenes('data.scenes', data.scenes),
    data.validation && prepareInputScenes('data.validation', data.validation),
  );
}

/** Validates the model, the recipe and the data against each other. It needs no device. */
function resolveRun(options: TrainOptions): { start: TrainingJob['start']; data: DataChoice } {
  const { data, resume } = options;
  const resumed = resume && { checkpoint: decodeCheckpoint(resume) };
  if (!(data && 'samples' in data))
    return { data: resolveSpeckleData(data, options.recipe), start: resumed ?? resolveStartOptions(options) };
  checkOptions(data, { samples: NOT_NULL, validation: NOT_NULL }, [], 'data');
  const network = resumed?.checkpoint.model.network ?? resolveNetwork(options);
  const samples = parseSamples(network, data);
  const start = resumed ?? resolveStartOptions(options, getSampleDefaults(network, samples));
  const recipe = 'checkpoint' in start ? getCurrentRecipe(start.checkpoint) : start.recipe;
  return { start, data: createSampleData(network, resolveSampleSets(network, recipe, samples)) };
}

/** Trains or fine-tunes a network on the caller's device. It rejects if the run diverges. */
export async function trainModel(device: GPUDevice, options: TrainOptions = {}): Promise<TrainedModel> {
  checkDevice(device);
  checkOptions(options, OPTION_RULES);
  const { kernels, signal, onProgress, onCheckpoint, onTensorBoardEvents } = options;
  signal?.throwIfAborted();
  const { start, data } = resolveRun(options);
  const description = describeData(data);
  const recipe =
    'checkpoint' in start ? getCurrentRecipe(start.checkpoint) : Object.assign(start.recipe, { data: description });
  if (recipe.data !== description) {
    throw new Error(`resume is a run on ${recipe.data ?? 'the fast speckle model'}; give the same data as before`);
  }

  const memoryStore = createMemoryStore();
  const store = {
    ...memoryStore,
    async write(name: string, contents: Uint8Array) {
      await (name === getCheckpointPath(OUTPUT) ? onCheckpoint?.(contents) : memoryStore.write(name, contents));
    },
  };
  const job = { store, output: OUTPUT, start, kernels, signal, onProgress, onTensorBoardEvents };
  const { finished, loss, validationLoss } = await trainOnData(device, data, job);
  if (!finished) throw signal?.reason;
  return {
    model: decodeModel((await store.read(OUTPUT)) as Uint8Array),
    loss,
    validationLoss: validationLoss as number,
  };
}
