import * as z from 'zod/mini';
import { MODALITIES } from '../data/modality.ts';
import { createIntegerSchema, validateSchema } from '../data/schema.ts';
import { MAX_CLASS_WEIGHTS } from '../kernels/nn/loss.ts';

const RECIPE_FORMAT_VERSION = 1;

const positive = z.number().check(z.gt(0));
const beta = z.number().check(z.gt(0), z.lt(1));
const sigmaPx = z.number().check(z.gte(0.1), z.lte(15));

export const MIN_CROP_PX = 8;

// src/train/losses.ts implements each of these.
const lossSchema = z.discriminatedUnion('name', [
  z.strictObject({ name: z.literal(['mse', 'l1']) }),
  z.strictObject({ name: z.literal('robust'), error: positive }),
  z.strictObject({ name: z.literal('interface'), weight: positive, robustError: z.optional(positive) }),
  z.strictObject({
    name: z.literal('softmaxCrossEntropy'),
    /** Multiplies the loss of each class. */
    classWeights: z.optional(z.array(z.number().check(z.gte(0))).check(z.maxLength(MAX_CLASS_WEIGHTS))),
    /** A target with this label adds nothing to the loss. */
    ignoreLabel: z.optional(createIntegerSchema(-65_535, 65_535)),
  }),
]);

/**
 * The function of a network's outputs and their targets that training minimises.
 * @useDeclaredType
 */
export type Loss = z.infer<typeof lossSchema>;

const INITIALIZATION_KEYS = {
  seed: createIntegerSchema(0, 2 ** 32 - 1),
  /** Initial weights are normally distributed, with this variance divided by the fan-in. */
  initialVariance: positive,
  /** Ties the weights so that a horizontal flip of the input flips the output. */
  symmetric: z.optional(z.boolean()),
};
const initializationSchema = z.strictObject(INITIALIZATION_KEYS);

/**
 * The settings that determine a model's initial weights.
 * @useDeclaredType
 */
export type Initialization = z.infer<typeof initializationSchema>;

export const parseInitialization = (value: unknown): Initialization => validateSchema(initializationSchema, value);

const recipeSchema = z.strictObject({
  formatVersion: z.literal(RECIPE_FORMAT_VERSION, `this release reads only version ${RECIPE_FORMAT_VERSION}`),
  network: z.string(),
  /** Set by the run: which images it trains on, unless they come from the fast speckle model. */
  data: z.optional(z.string()),
  /** With other data, this fraction of each batch still comes from the fast speckle model. */
  speckleShare: z.optional(z.number().check(z.gte(0), z.lt(1))),
  /** Ultrasound if absent. It decides what the fast speckle model draws. */
  modality: z.optional(z.enum(MODALITIES)),
  ...INITIALIZATION_KEYS,
  steps: createIntegerSchema(1, 10_000_000),
  /** Ends the run early, without changing the schedule of the steps before. */
  lastStep: z.optional(createIntegerSchema(1, 10_000_000)),
  batchSize: createIntegerSchema(1, 4096),
  cropPx: createIntegerSchema(MIN_CROP_PX, 512).check(z.multipleOf(MIN_CROP_PX)),
  /** Adam if absent. Muon makes the steps of wide convolutions orthogonal, and leaves the rest to Adam. */
  optimizer: z.optional(z.enum(['adam', 'muon'])),
  learningRate: positive,
  warmupSteps: createIntegerSchema(0, 10_000_000),
  /** The rate falls linearly to zero over this last part of the steps. */
  decayFraction: z.number().check(z.gte(0), z.lte(1)),
  betas: z.tuple([beta, beta]),
  epsilon: positive,
  /** If absent, `robustError` and `interfaceWeight` select the loss. */
  loss: z.optional(lossSchema),
  /** Errors much larger than this, in grey levels from 0 to 1, are penalised linearly. If absent, all are squared. */
  robustError: z.optional(positive),
  /** Each crop's loss is divided by its input's RMS error to this power, so that smooth scans count too. 0 if absent. */
  speckleWeighting: z.optional(z.number().check(z.gte(0), z.lte(2))),
  /** The weight of a term that penalises fine structure where the target has none. 0 if absent. */
  inventionWeight: z.optional(z.number().check(z.gte(0))),
  /** The paper's lambda. With 0 the loss is plain MSE. */
  interfaceWeight: z.number().check(z.gte(0)),
  psfSigmaPx: z.strictObject({ axial: sigmaPx, lateral: sigmaPx }),
  logEverySteps: createIntegerSchema(1, 100_000),
  /** Validation runs once per this many log lines, and at the end. */
  validateEveryLogs: createIntegerSchema(1, 100_000),
  validationBatches: createIntegerSchema(1, 1000),
});

/**
 * The settings that determine a training run, together with its initial weights and its source of pairs.
 * @useDeclaredType
 */
export type Recipe = z.infer<typeof recipeSchema>;

export const parseRecipe = (value: unknown): Recipe => validateSchema(recipeSchema, value);

const COMPACT: Recipe = {
  formatVersion: RECIPE_FORMAT_VERSION,
  network: 'compact',
  seed: 1,
  initialVariance: 0.7,
  steps: 10_000,
  batchSize: 8,
  cropPx: 128,
  optimizer: 'muon',
  learningRate: 3e-3,
  warmupSteps: 100,
  decayFraction: 0.9,
  betas: [0.9, 0.99],
  epsilon: 1e-8,
  interfaceWeight: 0,
  psfSigmaPx: { axial: 1, lateral: 7 },
  logEverySteps: 100,
  validateEveryLogs: 10,
  validationBatches: 16,
};

const PAPER: Recipe = {
  ...COMPACT,
  network: 'paper',
  initialVariance: 2,
  steps: 200_000,
  batchSize: 5,
  optimizer: 'adam',
  learningRate: 3e-5,
  warmupSteps: 0,
  decayFraction: 0,
  interfaceWeight: 500,
  logEverySteps: 200,
};

/** The paper's settings for its network, and the compact network's for any other. */
export const getDefaultRecipe = (network: string): Recipe => ({ ...(network === 'paper' ? PAPER : COMPACT), network });

/** A tenth of the steps and learning rate of `recipe`, with a seed that none of `previousRecipes` used. */
export function createFineTuningRecipe(recipe: Recipe, previousRecipes: Recipe[]): Recipe {
  const seed = (Math.max(0, ...previousRecipes.map((previousRecipe) => previousRecipe.seed)) + 1) % 2 ** 32;
  const { modality, symmetric, loss } = previousRecipes.at(-1) ?? {};
  return {
    ...recipe,
    ...(modality && { modality }),
    ...(symmetric && { symmetric }),
    ...(loss && { loss, interfaceWeight: 0 }),
    seed,
    steps: recipe.steps / 10,
    learningRate: recipe.learningRate / 10,
  };
}
