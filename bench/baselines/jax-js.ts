// The networks in jax-js on WebGPU. A forward pass, and a whole training step, are each one compiled function.

import type * as JaxModule from '@jax-js/jax';
import type { Model } from '../../src/nn/model.ts';
import type { ConvLayer, Network } from '../../src/nn/network.ts';
import { exposeAdapter } from './adapter.ts';
import { convertTensors, type LayerOps, runLayers } from './layers.ts';
import type { StartInference, StartTraining } from './types.ts';

type Jax = typeof JaxModule;
type Tensor = JaxModule.Array;
type Tensors = Record<string, Tensor>;
type AdamState = { weights: Tensors; means: Tensors; squares: Tensors };

async function startJax(device: GPUDevice) {
  await exposeAdapter(device);
  const jax = await import('@jax-js/jax');
  if (!(await jax.init('webgpu')).includes('webgpu')) throw new Error('the WebGPU backend of jax-js did not start');
  jax.defaultDevice('webgpu');
  return jax;
}

const loadTensors = ({ numpy }: Jax, model: Model) =>
  convertTensors(model, (values, shape) => numpy.array(values, { shape }));

/** Like every jax-js operation, this consumes one reference to each of `tensors` and to `image`. */
function runForward({ numpy: np, lax, nn, tree }: Jax, network: Network, tensors: Tensors, image: Tensor) {
  const applyAffine = (x: Tensor, { gain, offset }: { gain: number; offset: number }) =>
    gain === 1 && offset === 0 ? x : x.mul(gain).add(offset);
  const createConvOp =
    (convolve: (x: Tensor, weights: Tensor, layer: ConvLayer) => Tensor) => (layer: ConvLayer, x: Tensor) => {
      const bias = tensors[`${layer.weights}.bias`].ref.reshape([-1, 1, 1]);
      const sum = convolve(x, tensors[`${layer.weights}.weight`].ref, layer).add(bias);
      if (layer.slope === 1) return sum;
      return layer.slope === 0 ? nn.relu(sum) : nn.leakyRelu(sum, layer.slope);
    };
  const splitInto2x2Blocks = (x: Tensor) => x.reshape([x.shape[0], x.shape[1], x.shape[2] / 2, 2, x.shape[3] / 2, 2]);
  // As a 1 x 1 convolution and a pixel shuffle, because `lax.convTranspose` does not match PyTorch at this size.
  function convolveTransposed2x2(x: Tensor, weights: Tensor) {
    const [[images, inputs, rows, columns], [, outputs]] = [x.shape, weights.shape];
    const pointwiseWeights = weights.reshape([inputs, 4 * outputs, 1, 1]).transpose([1, 0, 2, 3]);
    const blocks = lax.conv(x, pointwiseWeights, [1, 1], 'VALID').reshape([images, outputs, 2, 2, rows, columns]);
    return blocks.transpose([0, 1, 4, 2, 5, 3]).reshape([images, outputs, 2 * rows, 2 * columns]);
  }
  const ops: LayerOps<Tensor> = {
    pixelUnshuffle({ factor, ...levels }, x) {
      const [images, rows, columns] = [x.shape[0], x.shape[2] / factor, x.shape[3] / factor];
      const split = x.reshape([images, rows, factor, columns, factor]).transpose([0, 2, 4, 1, 3]);
      return applyAffine(split.reshape([images, factor ** 2, rows, columns]), levels);
    },
    pixelShuffle({ factor, ...levels }, x) {
      const [images, , rows, columns] = x.shape;
      const split = x.reshape([images, factor, factor, rows, columns]).transpose([0, 3, 1, 4, 2]);
      return applyAffine(split.reshape([images, 1, rows * factor, columns * factor]), levels);
    },
    conv: createConvOp((x, weights) => lax.conv(x, weights, [1, 1], 'SAME')),
    transposedConv: createConvOp((x, weights, { kernelSize }) =>
      kernelSize === 2
        ? convolveTransposed2x2(x, weights)
        : lax.convTranspose(x, weights, [2, 2], new Array(2).fill([1, 0]), {
            transposeKernel: true,
          }),
    ),
    maxPool: (_, x) => np.max(splitInto2x2Blocks(x), [3, 5]),
    averagePool: (_, x) => np.mean(splitInto2x2Blocks(x), [3, 5]),
    upsample: (_, x) => np.repeat(np.repeat(x, 2, 2), 2, 3),
    sigmoid: (_, x) => nn.sigmoid(x),
    add: (_, a, b) => a.add(b),
    concat: (_, a, b) => np.concatenate([a, b], 1),
  };
  const output = runLayers(network, ops, image, (value) => value.ref);
  tree.dispose(tensors);
  return output;
}

export const startInference: StartInference = async (device, model, { width, height, values }) => {
  const jax = await startJax(device);
  const tensors = loadTensors(jax, model);
  const compiled = jax.jit((weights: Tensors, image: Tensor) => runForward(jax, model.network, weights, image));
  return {
    run: () =>
      compiled(
        jax.tree.ref(tensors),
        jax.numpy.array(values, { shape: [1, 1, height, width] }),
      ).data() as Promise<Float32Array>,
  };
};

export const startTraining: StartTraining = async (
  device,
  model,
  { size, input, target },
  { learningRate, betas, epsilon },
) => {
  const jax = await startJax(device);
  const { numpy: np } = jax;
  const shape = [size.images, 1, size.height, size.width];
  const batch = [input, target].map((values) => np.array(values, { shape }));
  const computeLoss = (tensors: Tensors, x: Tensor, y: Tensor) =>
    np.square(runForward(jax, model.network, tensors, x).sub(y)).mean();
  const update = jax.jit(
    ({ weights, means, squares }: AdamState, [x, y]: Tensor[], rate: Tensor): [Tensor, AdamState] => {
      const [loss, gradients] = jax.valueAndGrad(computeLoss)(jax.tree.ref(weights), x, y);
      const next: AdamState = { weights: {}, means: {}, squares: {} };
      for (const [name, gradient] of Object.entries(gradients)) {
        next.means[name] = means[name].mul(betas[0]).add(gradient.ref.mul(1 - betas[0]));
        next.squares[name] = squares[name].mul(betas[1]).add(np.square(gradient).mul(1 - betas[1]));
        const direction = next.means[name].ref.div(np.sqrt(next.squares[name].ref).add(epsilon));
        next.weights[name] = weights[name].sub(direction.mul(rate.ref));
      }
      rate.dispose();
      return [loss, next];
    },
  );

  const createZeros = () => loadTensors(jax, { ...model, parameters: new Float32Array(model.parameters.length) });
  let state = { weights: loadTensors(jax, model), means: createZeros(), squares: createZeros() };
  let steps = 0;
  return async () => {
    steps++;
    const rate = (learningRate * Math.sqrt(1 - betas[1] ** steps)) / (1 - betas[0] ** steps);
    const [loss, next] = update(state, jax.tree.ref(batch), np.array(Float32Array.of(rate)));
    // jax-js evaluates lazily, so reading only the loss would skip the update.
    state = await jax.blockUntilReady(next);
    return (await loss.data())[0];
  };
};
