import { expect, test } from 'vitest';
import { describeConv } from '../../src/kernels/nn/conv.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/layers.js';
import { computeTensorError, requireBackend, TARGETS } from '../support/gpu.js';
import { downloadTensor, drawRandomTensor, drawRandomValues, uploadTensor, uploadWeights } from '../support/tensors.js';
import { runOnDevice } from '../support/toolkit.js';

const { device, path, tolerance } = TARGETS.find(({ name }) => name === 'vector');

test('a NaN that an earlier tensor left in the unused channels of a block does not reach the output', async (context) => {
  requireBackend(context, path);
  const random = new Random(1);
  const [inputs, outputs, size] = [8, 16, { images: 1, width: 5, height: 3 }];
  const input = drawRandomTensor(random, { ...size, channels: inputs });
  const layer = { weights: drawRandomValues(random, 9 * inputs * outputs), biases: Array(outputs).fill(0), slope: 1 };
  const block = drawRandomTensor(random, { ...size, channels: 16 });
  block.values.fill(Number.NaN).set(input.values);

  const actual = await runOnDevice(device, async (gpu) => {
    const source = { ...uploadTensor(gpu, path, block), channels: inputs };
    const tensor = uploadTensor(gpu, path, drawRandomTensor(random, { ...size, channels: outputs }));
    const getWeight = (output, channel, tap) => layer.weights[9 * (output * inputs + channel) + tap];
    const weights = uploadWeights(gpu, path, { mode: 'same', inputs, outputs }, getWeight);
    await gpu.run(describeConv({ mode: 'same', source, destination: { tensor }, weights }));
    return downloadTensor(gpu, tensor);
  });
  expect(computeTensorError(actual, reference.conv(input, layer).values)).toBeLessThan(tolerance);
});
