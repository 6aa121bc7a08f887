// One table of kernel cases. The tests compare each with its float64 reference, and the benchmark times them.
import { describeConv } from '../../src/kernels/nn/conv.ts';
import { describeConvGradient } from '../../src/kernels/nn/conv-gradient.ts';
import { describeMaxPoolBackward, pixelShuffle, pixelUnshuffle, pool, spread } from '../../src/kernels/nn/resample.ts';
import { TrainState } from '../../src/kernels/shaders.generated.ts';
import { encodeStructs } from '../../src/runtime/struct.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/layers.js';
import {
  downloadTensor,
  drawRandomTensor,
  drawRandomValues,
  uploadTensor,
  uploadValues,
  uploadWeights,
} from './tensors.js';

const ACTIVATION_SLOPE = 0.25;
const scaleSize = (size, factor, channels = size.channels) => ({
  ...size,
  channels,
  width: size.width * factor,
  height: size.height * factor,
});

/** A forward kernel overwrites its tensor. A backward one applies the activation derivative and accumulates. */
function createTensorCase({ gpu, path, random, backward }, size, describeKernel, computeReference) {
  const [previous, activations] = [drawRandomTensor(random, size), drawRandomTensor(random, size)];
  const tensor = uploadTensor(gpu, path, previous);
  const gate = backward ? { activations: uploadTensor(gpu, path, activations), slope: ACTIVATION_SLOPE } : undefined;
  return {
    dispatches: [describeKernel({ tensor, gate, accumulate: backward })].flat(),
    actual: () => downloadTensor(gpu, tensor),
    expected: () =>
      (backward
        ? reference.addTensors(
            previous,
            reference.applyActivationDerivative(computeReference(), activations, ACTIVATION_SLOPE),
          )
        : computeReference()
      ).values,
  };
}

function drawConvOperands({ random, size, outputs = size.channels, slope = 0.1 }, transposed) {
  const inputs = size.channels;
  const layer = {
    weights: drawRandomValues(random, 9 * inputs * outputs),
    biases: drawRandomValues(random, outputs),
    transposed,
    slope,
  };
  const getWeight = (output, input, tap) =>
    layer.weights[9 * (transposed ? input * outputs + output : output * inputs + input) + tap];
  const input = drawRandomTensor(random, size);
  const gradient = drawRandomTensor(random, scaleSize(size, transposed ? 2 : 1, outputs));
  const flops = 18 * inputs * outputs * size.images * size.width * size.height;
  return { inputs, outputs, layer, weightAt: getWeight, input, gradient, flops };
}

const createConvForwardCase =
  (transposed, describeLayer = describeConv) =>
  (context) => {
    const { gpu, path } = context;
    const {
      inputs,
      outputs,
      layer,
      weightAt: getWeight,
      input,
      gradient,
      flops,
    } = drawConvOperands(context, transposed);
    const mode = transposed ? 'up' : 'same';
    const weights = uploadWeights(gpu, path, { mode, inputs, outputs }, (o, i, tap) =>
      getWeight(o, i, transposed ? 8 - tap : tap),
    );
    const bias = { region: uploadValues(gpu, path, layer.biases), slope: layer.slope };
    const describeKernel = (destination) =>
      describeLayer({ mode, source: uploadTensor(gpu, path, input), destination, weights, bias });
    return {
      ...createTensorCase(context, gradient, describeKernel, () => reference.conv(input, layer)),
      flops,
      layer,
      input,
    };
  };

const createUpsampledSumCase = (context) => {
  const { gpu, path, random, size } = context;
  const coarse = drawRandomTensor(random, size);
  const describeKernel = (layer) => describeConv({ ...layer, coarse: uploadTensor(gpu, path, coarse) });
  const prepared = createConvForwardCase(false, describeKernel)({ ...context, size: scaleSize(size, 2) });
  const { input, layer } = prepared;
  return {
    ...prepared,
    expected: () => reference.conv(reference.addTensors(reference.upsample(coarse).output, input), layer).values,
  };
};

const createInputGradientCase = (transposed) => (context) => {
  const { gpu, path } = context;
  const { inputs, outputs, layer, weightAt: getWeight, input, gradient, flops } = drawConvOperands(context, transposed);
  const mode = transposed ? 'down' : 'same';
  const shape = { mode, inputs: outputs, outputs: inputs };
  const weights = uploadWeights(gpu, path, shape, (i, o, tap) => getWeight(o, i, transposed ? tap : 8 - tap));
  const describeKernel = (destination) =>
    describeConv({ mode, source: uploadTensor(gpu, path, gradient), destination, weights });
  return {
    ...createTensorCase(
      { ...context, backward: true },
      input,
      describeKernel,
      () => reference.computeConvGradients(input, gradient, layer).input,
    ),
    flops,
  };
};

const createWeightGradientCase = (transposed) => (context) => {
  const { gpu, path } = context;
  const { layer, input, gradient, flops } = drawConvOperands(context, transposed);
  const lossScale = 8;
  const gradientBuffers = {
    gradient: gpu.buffers.allocate(4 * (layer.weights.length + layer.biases.length)),
    overflowed: gpu.buffers.allocate(4),
    state: gpu.buffers.upload(encodeStructs(TrainState, [{ lossScale }])),
  };
  const tensors = { input: uploadTensor(gpu, path, input), outputGradient: uploadTensor(gpu, path, gradient) };
  return {
    flops,
    dispatches: describeConvGradient({
      transposed,
      ...tensors,
      gradientBuffers,
      firstParameter: 0,
      accumulate: false,
    }),
    actual: () => gpu.readFloats(gradientBuffers.gradient),
    expected() {
      const { weights, biases } = reference.computeConvGradients(input, gradient, layer);
      return [...weights, ...biases].map((value) => value / lossScale);
    },
  };
};

/** A layer with no weights, between a tensor of `size` and one twice as large. */
const createResamplingCase =
  ({ layer, shrinks, backward = false }, describeKernel) =>
  (context) => {
    const { gpu, path, random, size } = context;
    const [small, large] = [drawRandomTensor(random, size), drawRandomTensor(random, scaleSize(size, 2))];
    const [input, gradient] = shrinks ? [large, small] : [small, large];
    const upload = (tensor) => uploadTensor(gpu, path, tensor);
    return createTensorCase(
      { ...context, backward },
      backward ? input : gradient,
      (destination) => describeKernel(upload(backward ? gradient : input), destination, upload(input)),
      () => (backward ? layer(input).backward(gradient) : layer(input).output),
    );
  };

const createAdditionCase = (factor) => (context) => {
  const { gpu, path, random, size } = context;
  const [first, second] = [drawRandomTensor(random, size), drawRandomTensor(random, scaleSize(size, factor))];
  const describeKernel = (destination) =>
    spread(uploadTensor(gpu, path, first), destination, { addend: uploadTensor(gpu, path, second) });
  return createTensorCase(context, second, describeKernel, () =>
    reference.addTensors(factor === 2 ? reference.upsample(first).output : first, second),
  );
};

const AFFINE = { gain: 3, offset: -0.5 };

const createUnshuffleCase = (factor) => (context) => {
  const image = drawRandomTensor(context.random, scaleSize(context.size, factor, 1));
  const describeKernel = (destination) => pixelUnshuffle(context.gpu.images(image), destination, AFFINE);
  const computeReference = () =>
    reference.applyAffine(reference.pixelUnshuffle(image, factor).output, AFFINE.gain, AFFINE.offset);
  return createTensorCase(context, scaleSize(context.size, 1, factor ** 2), describeKernel, computeReference);
};

const createShuffleCase =
  (factor) =>
  ({ gpu, path, random, size }) => {
    const tensor = drawRandomTensor(random, scaleSize(size, 1, factor ** 2));
    const images = gpu.images(scaleSize(size, factor));
    return {
      dispatches: [pixelShuffle(uploadTensor(gpu, path, tensor), images, AFFINE)],
      actual: () => gpu.readFloats(images.region),
      expected: () =>
        reference.applyAffine(reference.pixelShuffle(tensor, factor).output, AFFINE.gain, AFFINE.offset).values,
    };
  };

export const CONV_CASES = {
  conv: createConvForwardCase(false),
  'conv input gradient': createInputGradientCase(false),
  'conv weight gradient': createWeightGradientCase(false),
  'transposed conv': createConvForwardCase(true),
  'transposed conv input gradient': createInputGradientCase(true),
  'transposed conv weight gradient': createWeightGradientCase(true),
};

export const PORTABLE_CASES = {
  'conv of an upsampled sum': createUpsampledSumCase,
};

export const OTHER_CASES = {
  'max pool': createResamplingCase({ layer: reference.maxPool, shrinks: true }, (source, destination) =>
    pool(source, destination, 'maximum'),
  ),
  'max pool gradient': createResamplingCase(
    { layer: reference.maxPool, shrinks: true, backward: true },
    (source, destination, input) => describeMaxPoolBackward(source, input, destination),
  ),
  'average pool': createResamplingCase({ layer: reference.averagePool, shrinks: true }, (source, destination) =>
    pool(source, destination, 0.25),
  ),
  'average pool gradient': createResamplingCase(
    { layer: reference.averagePool, shrinks: true, backward: true },
    (source, destination) => spread(source, destination, { scale: 0.25 }),
  ),
  upsample: createResamplingCase({ layer: reference.upsample }, (source, destination) => spread(source, destination)),
  'upsample gradient': createResamplingCase({ layer: reference.upsample, backward: true }, (source, destination) =>
    pool(source, destination, 1),
  ),
  add: createAdditionCase(1),
  'upsample and add': createAdditionCase(2),
  ...Object.fromEntries(
    [1, 2, 4].flatMap((n) => [
      [`pixel unshuffle by ${n}`, createUnshuffleCase(n)],
      [`pixel shuffle by ${n}`, createShuffleCase(n)],
    ]),
  ),
};

/** Returns a case's `dispatches`, and functions for its `actual` and `expected` values. */
export const prepareCase = (name, { seed = 1, ...context }) =>
  ({ ...CONV_CASES, ...PORTABLE_CASES, ...OTHER_CASES })[name]({ ...context, random: new Random(seed) });
