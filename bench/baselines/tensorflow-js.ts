// The networks in TensorFlow.js on WebGPU: channels last, with each bias and activation fused into its convolution.

import { createRequire, registerHooks } from 'node:module';
import type * as TfModule from '@tensorflow/tfjs-core';
import type { Model } from '../../src/nn/model.ts';
import type { Network } from '../../src/nn/network.ts';
import { exposeAdapter } from './adapter.ts';
import { convertTensors, type LayerOps, runLayers } from './layers.ts';
import type { StartInference, StartTraining } from './types.ts';

const require = createRequire(import.meta.url);

type Tf = typeof TfModule;
type Tensor = TfModule.Tensor4D;

async function startTensorFlow(device: GPUDevice) {
  await exposeAdapter(device);
  const tf: Tf = require('@tensorflow/tfjs-core');
  require('@tensorflow/tfjs-backend-webgpu');
  tf.enableProdMode();
  if (!(await tf.setBackend('webgpu'))) throw new Error('the WebGPU backend of TensorFlow.js did not start');
  return tf;
}

/** The gradients are published only as ES modules whose relative imports lack extensions, which Node requires. */
function registerGradients(): void {
  const hooks = registerHooks({
    resolve: (specifier, context, nextResolve) =>
      nextResolve(specifier.startsWith('.') && !specifier.endsWith('.js') ? `${specifier}.js` : specifier, context),
  });
  require('@tensorflow/tfjs-core/dist/register_all_gradients.js');
  hooks.deregister();
}

/** Moves PyTorch's two channel axes after the taps, in reverse order, for ordinary and transposed filters alike. */
const loadTensors = (tf: Tf, model: Model) =>
  convertTensors(model, (values, shape) =>
    tf.variable(shape.length === 4 ? tf.transpose(tf.tensor(values, shape), [2, 3, 1, 0]) : tf.tensor(values, shape)),
  );

function runForward(tf: Tf, network: Network, tensors: Record<string, TfModule.Tensor>, image: Tensor) {
  const applyAffine = (x: Tensor, { gain, offset }: { gain: number; offset: number }): Tensor =>
    gain === 1 && offset === 0 ? x : tf.add(tf.mul(x, gain), offset);
  const applyActivation = (x: Tensor, slope: number) => (slope === 1 ? x : tf.leakyRelu(x, slope));
  // `tf.depthToSpace` has no gradient.
  const swapMiddleAxes = (x: Tensor, splitShape: Tensor['shape'], outputShape: Tensor['shape']) =>
    tf.reshape(tf.transpose(tf.reshape(x, splitShape), [0, 2, 1, 3]), outputShape) as Tensor;
  const ops: LayerOps<Tensor> = {
    pixelUnshuffle({ factor, ...levels }, x) {
      const [images, rows, columns] = [x.shape[0], x.shape[1] / factor, x.shape[2] / factor];
      return applyAffine(
        swapMiddleAxes(x, [images * rows, factor, columns, factor], [images, rows, columns, factor ** 2]),
        levels,
      );
    },
    pixelShuffle({ factor, ...levels }, x) {
      const [images, rows, columns] = x.shape;
      const outputShape: Tensor['shape'] = [images, rows * factor, columns * factor, 1];
      return applyAffine(swapMiddleAxes(x, [images * rows, columns, factor, factor], outputShape), levels);
    },
    conv({ weights, slope }, x) {
      const [filter, bias] = [tensors[`${weights}.weight`] as Tensor, tensors[`${weights}.bias`]];
      const sum = tf.fused.conv2d({ x, filter, bias, strides: 1, pad: 'same', activation: slope ? 'linear' : 'relu' });
      return slope ? applyActivation(sum, slope) : sum;
    },
    transposedConv({ weights, slope, channels, kernelSize }, x) {
      const [images, rows, columns] = x.shape;
      const sum = tf.conv2dTranspose(
        x,
        tensors[`${weights}.weight`] as Tensor,
        [images, 2 * rows, 2 * columns, channels],
        2,
        kernelSize === 2 ? 'valid' : 1,
      );
      return applyActivation(tf.add(sum, tensors[`${weights}.bias`]), slope);
    },
    maxPool: (_, x) => tf.maxPool(x, 2, 2, 'valid'),
    averagePool: (_, x) => tf.avgPool(x, 2, 2, 'valid'),
    upsample: (_, x) => tf.image.resizeNearestNeighbor(x, [2 * x.shape[1], 2 * x.shape[2]]),
    sigmoid: (_, x) => tf.sigmoid(x),
    add: (_, a, b) => tf.add(a, b),
    concat: (_, a, b) => tf.concat([a, b], 3),
  };
  return runLayers(network, ops, image);
}

async function readAndDispose(tensor: TfModule.Tensor) {
  const values = await tensor.data<'float32'>();
  tensor.dispose();
  return values;
}

export const startInference: StartInference = async (device, model, { width, height, values }) => {
  const tf = await startTensorFlow(device);
  const tensors = loadTensors(tf, model);
  const computeOutput = () => runForward(tf, model.network, tensors, tf.tensor4d(values, [1, height, width, 1]));
  return { run: () => readAndDispose(tf.tidy(computeOutput)) };
};

export const startTraining: StartTraining = async (
  device,
  model,
  { size, input, target },
  { learningRate, betas, epsilon },
) => {
  const tf = await startTensorFlow(device);
  registerGradients();
  const tensors = loadTensors(tf, model);
  const [x, y] = [input, target].map((values) => tf.tensor4d(values, [size.images, size.height, size.width, 1]));
  const adam = tf.train.adam(learningRate, ...betas, epsilon);
  const computeLoss = () =>
    tf.mean<TfModule.Scalar>(tf.squaredDifference(runForward(tf, model.network, tensors, x), y));
  return async () => (await readAndDispose(adam.minimize(computeLoss, true) as TfModule.Scalar))[0];
};
