// In-memory models and options, as training, noise estimation and encoding receive them.
import { expect, test } from 'vitest';
import {
  createNoiseEstimator,
  decodeModel,
  despeckleImage,
  encodeModel,
  estimateStackNoise,
  trainModel,
} from '../../src/index.ts';
import { baselineDevice as device } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel } from '../support/network.js';
import { createScan } from '../support/scenes.js';

const model = createRandomModel(ALL_LAYERS_NETWORK);
const image = createScan({ speckle: 0 });
const size = { width: 64, height: 64 };
const reader = { info: { ...size, channels: 1, sampleType: 'uint8', frames: 1 }, frames: () => expect.unreachable() };

test.each([
  [
    'too few parameters',
    { parameters: model.parameters.slice(1) },
    /^model.parameters has \d+ values, but the network \w+ needs \d+/,
  ],
  ['a NaN parameter', { parameters: model.parameters.with(3, Number.NaN) }, 'model.parameters[3] must be finite'],
  ['parameters in a plain array', { parameters: [...model.parameters] }, 'model.parameters must be a Float32Array'],
  ['a hyphen in its name', { network: { ...model.network, name: 'my-net' } }, /^model.network: name: /],
  ['a wrong recipe', { recipes: [{}] }, /^model.recipes\[0\]: /],
])('a model with %s is refused before it is run, trained or encoded', async (_, changes, message) => {
  const wrong = { ...model, ...changes };
  expect(() => encodeModel(wrong)).toThrow(message);
  await expect(trainModel(device, { model: wrong, onProgress: () => expect.unreachable() })).rejects.toThrow(message);
  await expect(despeckleImage(device, image, { model: wrong })).rejects.toThrow(message);
});

test.each([
  [() => trainModel(), 'device must be a GPUDevice'],
  [() => trainModel(device, { steps: 5 }), 'options has the unknown key steps'],
  [() => trainModel(device, { model: 'default' }), 'model must be a Model'],
  [() => trainModel(device, { resume: 'file' }), 'resume must be a Uint8Array'],
  [() => trainModel(device, { kernels: 'fast' }), 'kernels must be'],
  [() => trainModel(device, { data: { scenes: [{ instance: [] }] } }), 'data.scenes[0] has the unknown key instance'],
  [
    () => trainModel(device, { data: { scenes: [{ instances: [image, null] }] } }),
    'data.scenes[0].instances[1] must be an image',
  ],
  [() => estimateStackNoise(device, reader, { mask: 'none' }), 'options has the unknown key mask'],
  [() => estimateStackNoise(device, 'scan.png'), 'reader must be a stack'],
  [() => createNoiseEstimator(device), 'options must be an object'],
  [() => createNoiseEstimator(device, { ...size, ensemble: 'oct-noise' }), 'ensemble must be a Model'],
  [async () => decodeModel('model.safetensors'), 'file must be a Uint8Array'],
])('wrong argument %# is named', async (call, message) => {
  await expect(call()).rejects.toThrow(message);
});
