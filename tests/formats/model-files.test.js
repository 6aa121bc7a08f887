import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeSafetensors, encodeSafetensors } from '../../src/formats/safetensors.ts';
import { convertModelToTensors, decodeModel, encodeModel } from '../../src/nn/model.ts';
import { getDefaultRecipe, parseRecipe } from '../../src/nn/recipe.ts';
import { decodeCheckpoint, encodeCheckpoint } from '../../src/train/checkpoint.ts';
import { ALL_LAYERS_NETWORK, createRandomModel } from '../support/network.js';

import { expectNoSilentDamage } from '../support/stacks.js';

const model = { ...createRandomModel(ALL_LAYERS_NETWORK), recipes: [getDefaultRecipe('tangle')] };

describe('model files', () => {
  const encodeWithMetadata = (change) => {
    const { metadata, tensors } = convertModelToTensors(model);
    return encodeSafetensors({ metadata: { ...metadata, ...change }, tensors });
  };

  test('round-trip', () => expect(decodeModel(encodeModel(model))).toEqual(model));

  test('are never misread when damaged', () => expectNoSilentDamage(encodeModel(model), decodeModel));

  test('are rejected for a newer formatVersion, another format or non-finite weights', () => {
    expect(() => decodeModel(encodeWithMetadata({ formatVersion: '2' }))).toThrow(/version 2 needs a newer Speckless/);
    expect(() => decodeModel(encodeWithMetadata({ format: 'pt' }))).toThrow('not a Speckless model');
    const stored = decodeSafetensors(encodeModel(model));
    stored.tensors.get('a.weight').values[3] = Number.NaN;
    expect(() => decodeModel(encodeSafetensors(stored))).toThrow(/a.weight .* not finite/);
  });

  test('store tensors with the names and shapes that PyTorch uses', () => {
    const { tensors } = decodeSafetensors(encodeModel(model));
    expect([tensors.get('head.weight').shape, tensors.get('head.bias').shape]).toEqual([[4, 36, 3, 3], [4]]);
  });

  test.each([
    ['default', ['default', 'default-2', 'default-3']],
    ['oct', ['oct']],
    ['paper', ['paper', 'paper-2']],
  ])('the bundled model %s contains the committed recipes', (name, stages) => {
    const recipes = stages.map((stage) => parseRecipe(JSON.parse(readFileSync(`models/${stage}.recipe.json`, 'utf8'))));
    expect(decodeModel(readFileSync(`models/${name}.safetensors`)).recipes).toEqual(recipes);
  });
});

test('a checkpoint round-trips, and opens as a model too', () => {
  const moments = Float32Array.from({ length: 2 * model.parameters.length }, (_, index) => index / 7);
  const progress = { step: 9, updates: 8, lossScale: 512, stepsAtScale: 3, intervalLoss: Math.fround(0.1) };
  const checkpoint = { model, moments, progress, bestLoss: 0.01 };
  expect(decodeCheckpoint(encodeCheckpoint(checkpoint))).toEqual(checkpoint);
  expect(decodeModel(encodeCheckpoint(checkpoint))).toEqual(model);
  expect(() => decodeCheckpoint(encodeModel(model))).toThrow('not a training checkpoint');
});
