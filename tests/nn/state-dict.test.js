import { expect, test } from 'vitest';
import { defineNetwork, importStateDict } from '../../src/index.ts';
import { encodeStateDict } from '../support/state-dict.js';

const NETWORK = defineNetwork('tiny', (builder) => {
  const features = builder.addConv(builder.addInput(), 2, { kernelSize: 1, stride: 2, weights: 'down.9' });
  builder.addOutput(builder.addTransposedConv(features, 2, { kernelSize: 2, weights: 'up' }));
});
const createBatchNorm = (name) => ({
  [`${name}.weight`]: [[2], [4, -3]],
  [`${name}.bias`]: [[2], [1, 0.5]],
  [`${name}.running_mean`]: [[2], [0.25, 2]],
  [`${name}.running_var`]: [[2], [3.5, 8.5]],
  [`${name}.num_batches_tracked`]: [[], [100], 'I64'],
});
// Every value is exact in f16 and bf16. With an epsilon of 0.5, each batch normalisation has the gains 2 and -1.
const TENSORS = {
  'down.9.weight': [
    [2, 1, 1, 1],
    [0.5, -1.5],
  ],
  ...createBatchNorm('down.10'),
  'up.weight': [[2, 2, 2, 2], Array.from({ length: 16 }, (_, index) => index + 1)],
  'up.bias': [[2], [1, 3]],
  ...createBatchNorm('up_norm'),
};
const OPTIONS = { batchNorms: { up: 'up_norm' }, batchNormEpsilon: 0.5 };

test.each(['F32', 'F16', 'BF16'])('a state_dict of %s is loaded with its batch normalisations folded', (type) => {
  const { network, parameters, recipes } = importStateDict(NETWORK, encodeStateDict(TENSORS, type), OPTIONS);
  expect({ network, recipes }).toEqual({ network: NETWORK, recipes: [] });
  const upWeights = [2, 4, 6, 8, -5, -6, -7, -8, 18, 20, 22, 24, -13, -14, -15, -16];
  expect([...parameters]).toEqual([1, 1.5, 0.5, 2.5, ...upWeights, 2.5, -0.5]);
});

test.each([
  ['the file has no tensor up.weight; it has down.9.weight, ', { 'up.weight': undefined }, OPTIONS],
  [
    'up.bias must have the shape 2, not 1 x 2',
    {
      'up.bias': [
        [1, 2],
        [0, 0],
      ],
    },
    OPTIONS,
  ],
  ['no layer of the network uses head.weight', { 'head.weight': [[1], [0]] }, OPTIONS],
  ['the weights up hold values that are not finite', { 'up_norm.running_var': [[2], [-1, 1]] }, OPTIONS],
  ['no layer is known to precede the batch normalisation up_norm', {}, {}],
  ['no layer has the weights upp', {}, { batchNorms: { upp: 'up_norm' } }],
])('%s', (message, changes, options) => {
  const tensors = Object.entries({ ...TENSORS, ...changes }).filter(([, tensor]) => tensor);
  expect(() => importStateDict(NETWORK, encodeStateDict(Object.fromEntries(tensors)), options)).toThrow(message);
});

test('a truncated state_dict is refused', () => {
  expect(() => importStateDict(NETWORK, encodeStateDict(TENSORS).subarray(0, -1), OPTIONS)).toThrow('truncated');
});
