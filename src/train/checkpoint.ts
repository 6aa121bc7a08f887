import * as z from 'zod/mini';
import { runWithErrorContext, validateSchema } from '../data/schema.ts';
import { decodeSafetensors, encodeSafetensors } from '../formats/safetensors.ts';
import { convertModelToTensors, convertTensorsToModel, type Model } from '../nn/model.ts';
import type { Recipe } from '../nn/recipe.ts';
import type { Snapshot } from './trainer.ts';

/** A run in progress. Its file is also a model file, with the optimiser's state added. */
export interface Checkpoint extends Omit<Snapshot, 'parameters'> {
  /** The model's last recipe is that of the current run. */
  model: Model;
  /** The lowest validation loss so far, which is the baseline for detecting divergence. */
  bestLoss: number;
  /** The validation loss before the first step. Absent in checkpoints of release 0.1.0. */
  initialLoss?: number;
  /** The CRC-32 of the parameters before the first step. Absent in checkpoints of release 0.1.0. */
  initialChecksum?: number;
}

const count = z.int().check(z.gte(0));
const progressSchema = z.object({
  bestLoss: z.number(),
  initialLoss: z.optional(z.number()),
  initialChecksum: z.optional(count),
  progress: z.object({
    step: count,
    updates: count,
    lossScale: z.number().check(z.gte(1)),
    stepsAtScale: count,
    intervalLoss: z.number(),
  }),
});

const MOMENTS = 'adam.moments';

export const getCurrentRecipe = ({ model }: Checkpoint) => model.recipes.at(-1) as Recipe;

export function encodeCheckpoint({ model, moments, ...trainingState }: Checkpoint): Uint8Array {
  const { metadata, tensors } = convertModelToTensors(model);
  tensors.set(MOMENTS, { shape: [model.parameters.length, 2], values: moments });
  const training = JSON.stringify(validateSchema(progressSchema, trainingState));
  return encodeSafetensors({ metadata: { ...metadata, training }, tensors });
}

export function decodeCheckpoint(file: Uint8Array): Checkpoint {
  const stored = decodeSafetensors(file);
  const model = convertTensorsToModel(stored);
  const moments = stored.tensors.get(MOMENTS)?.values;
  if (moments?.length !== 2 * model.parameters.length || model.recipes.length === 0) {
    throw new Error('the file is a model, not a training checkpoint');
  }
  const training = runWithErrorContext('training', () =>
    validateSchema(progressSchema, JSON.parse(stored.metadata.training ?? '')),
  );
  return { model, moments, ...training };
}
