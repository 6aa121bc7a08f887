import { describe, expect, test } from 'vitest';
import { createDespeckler, createInference, createModel, defineNetwork } from '../../src/index.ts';
import { createHalfSizeNetwork } from '../../src/nn/architectures.ts';
import { Buffers, readFloats } from '../../src/runtime/buffers.ts';
import { Random } from '../../src/util/random.ts';
import { runForward } from '../reference/network.js';
import { runDenseForward } from '../reference/oct.js';
import { computeTensorError, baselineDevice as device, openDeviceWithLimits } from '../support/gpu.js';
import { createRandomModel } from '../support/network.js';
import { drawRandomValues } from '../support/tensors.js';

const model = createRandomModel(
  defineNetwork('pointwise', (builder) => {
    const features = builder.addDense(builder.addInput({ channels: 3 }), 2, { activation: 'none' });
    builder.addOutput(features, { gain: 100 });
  }),
);
const inputShape = [40, 3, 2, 6];
const drawInput = (length, seed = 1) => Float32Array.from(drawRandomValues(new Random(seed), length));
const input = drawInput(1440);
const computeExpected = (values) => runForward(model, { images: 40, height: 2, width: 6, values }).output.values;

test('run returns planes without clamping, and concurrent calls may reuse their array', async () => {
  using inference = await createInference(device, { model, inputShape });
  expect(inference.outputShape).toEqual([40, 2, 2, 6]);
  const [reused, second] = [input.slice(), drawInput(1440, 2)];
  const pending = inference.run(reused);
  reused.set(second);
  const outputs = await Promise.all([pending, inference.run(reused)]);
  expect(computeTensorError(outputs[0], computeExpected(input))).toBeLessThan(1e-4);
  expect(computeTensorError(outputs[1], computeExpected(second))).toBeLessThan(1e-4);
  expect(Math.min(...outputs[0])).toBeLessThan(-1);
  await expect(inference.run(input.slice(1))).rejects.toThrow('must have 40 x 3 x 2 x 6 = 1440 values, not 1439');
  await expect(inference.run(input.with(2, Infinity))).rejects.toThrow('input[2] must be finite, not Infinity');
  inference.destroy();
  await expect(inference.run(input)).rejects.toThrow('this inference has been destroyed');
});

test("a pass runs between the caller's buffers, in the caller's encoder", async () => {
  using inference = await createInference(device, { model, inputShape });
  const buffers = new Buffers(device);
  const [source, destination] = [buffers.upload(input), buffers.allocate(4 * 960)];
  using pass = inference.bind({ input: source.memory, output: destination.memory });
  const encoder = device.createCommandEncoder();
  pass.encode(encoder);
  device.queue.submit([encoder.finish()]);
  expect(await readFloats(device, destination, buffers.allocateStaging(4 * 960))).toEqual(await inference.run(input));
  expect(() => inference.bind({ input: destination.memory, output: source.memory })).toThrow(
    'input: buffer must hold 5760 bytes, not 3840',
  );
  expect(() => inference.bind({ input: source.memory, output: source.memory })).toThrow('must be different buffers');
  buffers.destroy();
});

test('images and rows that exceed the binding limit are split, with the same results', async () => {
  const limitedDevice = await openDeviceWithLimits({ maxStorageBufferBindingSize: 120_000 });
  using images = await createInference(limitedDevice, { model, inputShape });
  expect(computeTensorError(await images.run(input), computeExpected(input))).toBeLessThan(1e-4);

  const tableModel = createRandomModel(
    defineNetwork('mlp', (builder) =>
      builder.addTableOutput(builder.addDense(builder.addTableInput(3), 2, { activation: 'none' })),
    ),
  );
  using rows = await createInference(limitedDevice, { model: tableModel, inputShape: [480, 3] });
  expect(computeTensorError(await rows.run(input), runDenseForward(tableModel, input).output)).toBeLessThan(1e-4);
  limitedDevice.destroy();
});

test('the despeckler refuses a model of several channels', () =>
  expect(createDespeckler(device, { width: 32, height: 32, model })).rejects.toThrow(
    'the layer pixels reads 3 channels, not 1',
  ));

describe('before any GPU work', () => {
  const unusedDevice = { createBuffer: () => expect.unreachable(), queue: {}, limits: device.limits };
  const cineModel = createModel(createHalfSizeNetwork('cine', { widths: [16, 16], frames: 5 }));

  test.for([
    [model, [1, 2, 8, 8], 'inputShape: the layer pixels reads 3 channels, not 2'],
    [model, [3, 8, 8], 'inputShape must be [images, channels, height, width], as positive integers, not [3, 8, 8]'],
    [model, [1e6, 3, 1e3, 1e3], "exceeds this device's limit"],
    [cineModel, [1, 5, 8, 10], 'inputShape: this network needs sides in multiples of 4, not 10 x 8'],
  ])('wrong shape %# is refused', ([wrongModel, shape, message]) =>
    expect(createInference(unusedDevice, { model: wrongModel, inputShape: shape })).rejects.toThrow(message),
  );

  test.for([
    [(builder, x) => builder.addConv(x, 0), /^layer conv_1: channels: .*>=1, not 0$/],
    [(builder, x) => builder.addConv(x, 4, { kernelSize: 5 }), /^layer conv_1: kernelSize: .*1\|2\|3, not 5$/],
    [
      (builder, x) => builder.addConv(x, 4, { kernelSize: 2 }),
      'layer conv_1: with a kernelSize of 2, stride must be 2, not 1',
    ],
    [(builder, x) => builder.addConv(x, 4, { dilation: 2, name: 'enc.0' }), /^layer enc.0: .*dilation/],
    [
      (builder, x) => builder.addConv(x, 4, { activation: 'gelu' }),
      'layer at index 1: activation must be one of relu, none, not "gelu"',
    ],
    [
      (builder, x) => builder.addLayer({ op: 'lstm', name: 'memory', inputs: [x] }),
      /^layer memory: op must be one of .*not "lstm"$/,
    ],
    [(builder, x) => builder.addConv(x, 4, { stride: 2 }), 'layer result: factor 1 needs a scale of 1 px, not 2 px'],
    [
      (builder, x) => builder.addConcat(x, builder.addMaxPool(x)),
      'layer concat_2: the inputs must have the same scale, not 1 px and 2 px',
    ],
    [(builder, x) => builder.addSigmoid(x), 'the network has no weights'],
  ])('malformed network %# is refused, naming the layer and the value', ([addLayers, message]) => {
    expect(() =>
      defineNetwork('wrong', (builder) => builder.addOutput(addLayers(builder, builder.addInput()))),
    ).toThrow(message);
  });
});
