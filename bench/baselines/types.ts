import type { ClassicalMethod } from '../../src/despeckle/methods.ts';
import type { Model } from '../../src/nn/model.ts';
import type { Recipe } from '../../src/nn/recipe.ts';

export type FilterName = 'median' | 'bilateral' | 'srad' | 'nlm' | 'obnlm';
export type FilterSettings<Name extends FilterName = FilterName> = Extract<ClassicalMethod, { name: Name }>;

/** Prepares a framework to run `model` on `frame`, whose values are in [0, 1]. `onnxFile` is the model's source, if any. */
export type StartInference = (
  device: GPUDevice,
  model: Model,
  frame: { width: number; height: number; values: Float32Array<ArrayBuffer> },
  onnxFile?: Uint8Array,
) => Promise<{ run(): Promise<Float32Array>; release?(): Promise<void> }>;

export interface TrainingBatch {
  size: { images: number; width: number; height: number };
  input: Float32Array<ArrayBuffer>;
  target: Float32Array<ArrayBuffer>;
}

/** Returns a function that takes one Adam step on the mean squared error of `batch`, and returns the loss. */
export type StartTraining = (
  device: GPUDevice,
  model: Model,
  batch: TrainingBatch,
  recipe: Recipe,
) => Promise<() => Promise<number>>;
