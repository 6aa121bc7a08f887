// The network layers of `speckless/kernels`. Each validates its arguments and calls the internal launcher.
import { checkArgument, checkDevice, checkOptions, createEnumRule, NOT_NULL, OBJECT } from '../../runtime/arguments.ts';
import { type Region, scratch } from '../../runtime/buffers.ts';
import type { Dispatch } from '../../runtime/shader.ts';
import { roundUp } from '../../util/math.ts';
import type { Images } from '../images.ts';
import * as backends from '../nn/backend.ts';
import { describeConv, getWindowTap } from '../nn/conv.ts';
import type { ConvLaunch, ConvMode, Destination, TensorSize } from '../nn/interfaces.ts';
import { packWeights } from '../nn/optimizer.ts';
import * as resample from '../nn/resample.ts';
import * as tensors from '../nn/tensor.ts';
import {
  BATCH_SIZE_RULES,
  BOOLEAN,
  COUNT,
  checkChannels,
  checkDestination,
  checkImages,
  checkMatchingTensor,
  checkMembers,
  checkRegion,
  checkScale,
  checkTensor,
  FINITE,
  KERNEL_PATH,
} from './rules.ts';

/** Activations or their gradient, laid out as shaders/nn/include/tensor.wgsl describes. */
export interface Tensor extends TensorSize {
  path: backends.KernelPath;
  region: Region;
}

/** The ratio of the destination's width and height to the source's. */
const SCALES: Record<ConvMode, number> = { same: 1, down: 1 / 2, up: 2, folded: 2 };
const CONV_MODE = createEnumRule(Object.keys(SCALES));

/** Returns the convolution backend for `device`. `auto` selects subgroup matrices on a GPU that supports them. */
export function choosePath(device: GPUDevice, choice: backends.BackendChoice = 'auto'): backends.KernelPath {
  checkDevice(device);
  checkArgument('choice', choice, createEnumRule(backends.BACKEND_CHOICES));
  return backends.choosePath(device, choice);
}

/** A tensor whose memory `createPass` supplies. */
export function scratchTensor(path: backends.KernelPath, size: TensorSize): Tensor {
  checkArgument('path', path, KERNEL_PATH);
  checkMembers('size', size, { ...BATCH_SIZE_RULES, channels: COUNT });
  return { ...tensors.scratchTensor(path, size), path };
}

/**
 * The index of each weight in the `Float32Array` of `length` that `conv` reads. Taps are in row-major order, and unused
 * elements must be zero.
 */
export function convWeightLayout(path: backends.KernelPath, mode: ConvMode, inputs: number, outputs: number) {
  checkArgument('path', path, KERNEL_PATH);
  checkArgument('mode', mode, CONV_MODE);
  checkArgument('inputs', inputs, COUNT);
  checkArgument('outputs', outputs, COUNT);
  return path.getWeightLayout(mode, inputs, outputs);
}

/**
 * Converts weights from PyTorch's order to the array that `conv` reads on `path`. `shape` is `[outputs, inputs, k, k]`,
 * or `[inputs, outputs, k, k]` in the mode `up`. A kernel size k of 3 has a padding of 1; 1 and 2 have none.
 */
export function packConvWeights(
  path: backends.KernelPath,
  mode: 'same' | 'down' | 'up',
  weights: { shape: readonly number[]; data: ArrayLike<number> },
): Float32Array<ArrayBuffer> {
  checkArgument('mode', mode, createEnumRule(['same', 'down', 'up']));
  const isShape = (value: unknown) =>
    Array.isArray(value) && value.length === 4 && value.every(COUNT.accepts) && value[2] === value[3] && value[2] <= 3;
  checkMembers('weights', weights, {
    shape: { expected: 'two channel counts, and twice a kernel size from 1 to 3', accepts: isShape },
    data: { expected: 'an array', accepts: (value) => Object(value).length > 0 },
  });
  const { shape, data } = weights;
  const [rowCount, columnCount, kernelSize] = shape as [number, number, number];
  const tapCount = kernelSize ** 2;
  if (data.length !== rowCount * columnCount * tapCount)
    throw new RangeError(`weights.data must have ${shape.join(' x ')} values, not ${data.length}`);
  const { length, indexOf } =
    mode === 'up'
      ? convWeightLayout(path, mode, rowCount, columnCount)
      : convWeightLayout(path, mode, columnCount, rowCount);
  const packed = new Float32Array(length);
  for (let index = 0; index < data.length; index++) {
    const [pair, tap] = [Math.floor(index / tapCount), getWindowTap(index % tapCount, tapCount)];
    const [row, column] = [Math.floor(pair / columnCount), pair % columnCount];
    // A transposed convolution swaps the channel axes, and rotates the taps by 180 degrees.
    packed[mode === 'up' ? indexOf(column, row, 8 - tap) : indexOf(row, column, tap)] = data[index] as number;
  }
  return packed;
}

/**
 * A 3 x 3 convolution with zero padding. `weights` and `bias.region` hold f32 on every path. It returns several
 * dispatches where they must first be converted to f16 or padded.
 */
export function conv(options: ConvLaunch): Dispatch | Dispatch[] {
  const operandRules = { source: NOT_NULL, destination: NOT_NULL, weights: NOT_NULL, coarse: NOT_NULL };
  checkOptions(options, { mode: CONV_MODE, ...operandRules, bias: OBJECT, resumed: BOOLEAN }, ['mode']);
  const { mode, source, destination, bias, coarse } = options;
  checkTensor('source', source);
  checkDestination(destination, source);
  checkScale('destination.tensor', destination.tensor, source, [SCALES[mode]]);
  if (coarse) checkMatchingTensor('coarse', coarse, { ...source, width: source.width / 2, height: source.height / 2 });
  const { path } = source;
  const outputs = destination.tensor.channels;
  const weightCount = path.getWeightLayout(mode, source.channels, outputs).length;
  checkRegion('weights', options.weights, 4 * weightCount);
  if (bias) {
    checkRegion('bias.region', bias.region, 4 * outputs);
    checkArgument('bias.slope', bias.slope, FINITE);
  }

  const conversions: Dispatch[] = [];
  function convertValues(master: Region, count: number): Region {
    const sizeBytes = count * path.bytesPerValue;
    if (sizeBytes === 4 * count && master.sizeBytes >= sizeBytes) return master;
    const packed = scratch(sizeBytes);
    conversions.push(packWeights(path, { packed, master }));
    return packed;
  }
  const dispatches = describeConv({
    ...options,
    weights: convertValues(options.weights, weightCount),
    bias: bias && { ...bias, region: convertValues(bias.region, roundUp(outputs, path.channelStep)) },
  });
  dispatches.unshift(...conversions);
  return dispatches.length > 1 ? dispatches : (dispatches[0] as Dispatch);
}

function checkResampling(source: Tensor, destination: Destination, scales: readonly number[]): void {
  checkTensor('source', source);
  checkDestination(destination, source);
  checkScale('destination.tensor', destination.tensor, source, scales);
  checkChannels('destination.tensor', destination.tensor, source.channels);
}

/** The maximum of each 2 x 2 block, or its sum times a scale. */
export function pool(source: Tensor, destination: Destination, scale: number | 'maximum'): Dispatch {
  checkResampling(source, destination, [1 / 2]);
  if (scale !== 'maximum') checkArgument('scale', scale, { ...FINITE, expected: 'a finite number or "maximum"' });
  return resample.pool(source, destination, scale);
}

/** Copies `source` to a destination of its own size, or repeats it into one twice as large. */
export function spread(
  source: Tensor,
  destination: Destination,
  extras: { scale?: number; addend?: Tensor } = {},
): Dispatch {
  checkResampling(source, destination, [1, 2]);
  checkOptions(extras, { scale: FINITE, addend: NOT_NULL }, [], 'extras');
  if (extras.addend) checkMatchingTensor('extras.addend', extras.addend, destination.tensor);
  return resample.spread(source, destination, extras);
}

function checkShuffle(tensorName: string, tensor: Destination['tensor'], images: Images, affine: unknown): void {
  checkImages('images', images);
  checkChannels(tensorName, tensor, checkScale('images', images, tensor, [1, 2, 4, 8]) ** 2);
  checkMembers('affine', affine, { gain: FINITE, offset: FINITE });
}

/** Each square block of the images becomes the channels of one pixel, as `gain` x value + `offset`. */
export function pixelUnshuffle(
  images: Images,
  destination: Destination,
  affine: { gain: number; offset: number },
): Dispatch {
  checkDestination(destination);
  checkShuffle('destination.tensor', destination.tensor, images, affine);
  return resample.pixelUnshuffle(images, destination, affine);
}

/** The channels of each pixel become a square block of the images, as `gain` x value + `offset`. */
export function pixelShuffle(source: Tensor, images: Images, affine: { gain: number; offset: number }): Dispatch {
  checkTensor('source', source);
  checkShuffle('source', source, images, affine);
  return resample.pixelShuffle(source, images, affine);
}
