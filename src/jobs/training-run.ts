// Decides whether a training command starts a run, resumes one, or finds it finished.

import { runWithErrorContext } from '../data/schema.ts';
import { NETWORKS } from '../nn/architectures.ts';
import { createModel, decodeModel, type Model } from '../nn/model.ts';
import type { Recipe } from '../nn/recipe.ts';
import { decodeCheckpoint } from '../train/checkpoint.ts';
import { resolveStartOptions, type StartOptions } from '../train/start.ts';
import { findChangedKeys } from './output-directory.ts';
import { readDecoded, type Store } from './store.ts';
import {
  computeParameterChecksum,
  getCheckpointPath,
  getLastStep,
  readLossLog,
  type TrainingJob,
  type TrainingResult,
} from './train.ts';

export interface TrainingRequest extends StartOptions {
  store: Store;
  output: string;
  /** Names `model` in messages. */
  modelName?: string;
  /** `recipe` includes a recipe file, so the settings that it omits are the defaults, not an earlier run's. */
  hasRecipeFile?: boolean;
  force?: boolean;
}

/** The values that absent optional recipe keys imply. */
const IMPLICIT_SETTINGS = { modality: 'ultrasound', optimizer: 'adam', symmetric: false, speckleShare: 0 };

/** A resumed run inherits these keys even with a recipe file, because flags set them or the run measures them. */
const FLAG_KEYS = [
  'network',
  'modality',
  'steps',
  'seed',
  'batchSize',
  'learningRate',
  'interfaceWeight',
  'psfSigmaPx',
];

/** Returns the first way in which `request` contradicts the run that produced `trained`. */
function findMismatch(
  trained: Model,
  { model, modelName = 'model', recipe = {}, hasRecipeFile }: Omit<TrainingRequest, 'store' | 'output'>,
  initialChecksum?: number,
): string | undefined {
  const saved = trained.recipes.at(-1);
  if (!saved) return 'this model has no recipe';
  if (saved.data !== recipe.data)
    return `this run trains on ${saved.data ?? 'the fast speckle model'}; give the same --data or --setup as before`;
  const earlierRecipes = trained.recipes.slice(0, -1);
  const startingModel = { network: trained.network, recipes: earlierRecipes };
  if (
    model &&
    (findChangedKeys(startingModel, { network: model.network, recipes: model.recipes }).length > 0 ||
      (initialChecksum !== undefined && initialChecksum !== computeParameterChecksum(model)))
  ) {
    return `this run did not start from ${modelName}; give the same ${model.initialization ? '--network' : '--model'} as before, or none`;
  }
  const actual: Record<string, unknown> = { ...IMPLICIT_SETTINGS, ...saved };
  let defaults = actual;
  if (hasRecipeFile) {
    const flagSettings = Object.fromEntries(FLAG_KEYS.map((key) => [key, actual[key]]));
    const createUntrained = () => (Object.hasOwn(NETWORKS, saved.network) ? undefined : createModel(trained.network));
    const base = model ?? (earlierRecipes.length > 0 ? { ...trained, recipes: earlierRecipes } : createUntrained());
    defaults = {
      ...IMPLICIT_SETTINGS,
      ...resolveStartOptions({ model: base, recipe: flagSettings as Partial<Recipe> }).recipe,
    };
  }
  // A fine-tuned model keeps its network, whatever the recipe says.
  const requested: Record<string, unknown> = { ...defaults, ...recipe, ...(model && { network: saved.network }) };
  const [key] = findChangedKeys(actual, requested);
  const formatValue = (value: unknown) => JSON.stringify(value) ?? 'unset';
  return (
    key &&
    `this run has ${key} ${formatValue(actual[key])}, not ${formatValue(requested[key])}; to continue with other settings, pass it to --model`
  );
}

/** Reads what `--resume` would continue. `outputModel` is undefined if the output is absent or is not a model. */
export async function readEarlierRun({ store, output, resume }: { store: Store; output: string; resume?: boolean }) {
  if (!resume) return {};
  return {
    checkpoint: await readDecoded(store, getCheckpointPath(output), decodeCheckpoint),
    outputModel: await readDecoded(store, output, decodeModel).catch(() => undefined),
  };
}

/** Returns where the run starts, or its result if it has already finished. Writes nothing. */
export async function resolveTrainingStart(
  request: TrainingRequest,
  { checkpoint, outputModel }: Awaited<ReturnType<typeof readEarlierRun>>,
): Promise<TrainingJob['start'] | { result: TrainingResult }> {
  const { store, output, model, modelName, recipe, force } = request;
  const mustKeepOutput = !force && (await store.describe(output)) !== undefined;
  if (checkpoint) {
    // Release 0.1.0, whose checkpoints have no checksum, had other defaults.
    const hasRecipeFile = request.hasRecipeFile && checkpoint.initialChecksum !== undefined;
    const mismatch = findMismatch(checkpoint.model, { ...request, hasRecipeFile }, checkpoint.initialChecksum);
    if (mismatch) throw new Error(`${getCheckpointPath(output)}: ${mismatch}`);
    // A run that is killed just after it saves its model leaves its checkpoint too.
    const isOwnOutput = outputModel && findChangedKeys(outputModel.recipes, checkpoint.model.recipes).length === 0;
    if (mustKeepOutput && !isOwnOutput)
      throw new Error(`${output}: already exists, and is not this run's result; add --force to replace it`);
    return { checkpoint };
  }
  const mismatch = outputModel && findMismatch(outputModel, request);
  if (outputModel && !mismatch) {
    const steps = getLastStep(outputModel.recipes.at(-1) as Recipe);
    const { step, loss = Number.NaN, validationLoss } = (await readLossLog(store, output)).at(-1) ?? {};
    if (step === steps) return { result: { step, steps, loss, validationLoss, finished: true } };
  }
  if (!force && (await store.describe(getCheckpointPath(output)))) {
    throw new Error(
      `${getCheckpointPath(output)}: an unfinished run exists; use --resume to continue, or --force to start again`,
    );
  }
  if (mustKeepOutput) {
    const cause = mismatch ? `, from another run (${mismatch.replace(/;[^;]*$/, '')})` : '';
    throw new Error(`${output}: already exists${cause}; use --force to replace it`);
  }
  const createStart = () => resolveStartOptions({ model, recipe });
  return modelName ? runWithErrorContext(modelName, createStart) : createStart();
}
