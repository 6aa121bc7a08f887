import { scratch, sliceRegion } from '../../runtime/buffers.ts';
import { ceilDiv, roundUp } from '../../util/math.ts';
import type { Shape } from '../shaders.generated.ts';
import type { ConvBackend, Destination, Tensor, TensorSize } from './interfaces.ts';

/** Channels are allocated in multiples of this, and a slice of channels must start at one. */
export const CHANNEL_ALIGNMENT = 16;

/** The strides of a tensor, including its zero padding and its one-pixel zero border. */
export function computeShape({ path: backend, width, height, images, channels }: Omit<Tensor, 'region'>): Shape {
  const rowPixels = roundUp(width, backend.rowAlignmentPixels) + 2;
  // 8 is twice the tallest tile of any backend.
  const imagePixels = rowPixels * (roundUp(height, 8) + 2);
  const blockPixels = roundUp(images * imagePixels, 8);
  const paddedChannels = roundUp(channels, backend.channelStep);
  return { width, height, images, channels: paddedChannels, rowPixels, imagePixels, blockPixels };
}

const computeSizeBytes = (tensor: Omit<Tensor, 'region'>, channels: number) =>
  computeShape(tensor).blockPixels * roundUp(channels, CHANNEL_ALIGNMENT) * tensor.path.bytesPerValue;

export function scratchTensor(backend: ConvBackend, { images, width, height, channels }: TensorSize): Tensor {
  const tensor = { path: backend, images, width, height, channels };
  // Tensors of one kind have their zero borders at the same offsets, whatever their channel counts.
  const kind = `${backend.name} ${backend.block} ${images}x${width}x${height}`;
  return { ...tensor, region: scratch(computeSizeBytes(tensor, channels), kind) };
}

export const sliceChannels = (tensor: Tensor, firstChannel: number, channels: number): Tensor => ({
  ...tensor,
  channels,
  region: sliceRegion(tensor.region, computeSizeBytes(tensor, firstChannel), computeSizeBytes(tensor, channels)),
});

export const isHalfPrecision = (backend: ConvBackend) => backend.bytesPerValue === 2;

/** The options of tensor.wgsl. */
export const getTensorOptions = (backend: ConvBackend) => ({ HALF: isHalfPrecision(backend), BLOCK: backend.block });

const getActivationKind = (activation: Destination['gate']): 'none' | 'slope' | 'tanh' =>
  !activation ? 'none' : activation.slope === 'tanh' ? 'tanh' : 'slope';

/** The options, parameters and buffers of destination.wgsl. */
export const describeDestination = ({ tensor, gate: activation, accumulate = false, overflowed }: Destination) => ({
  options: {
    ...getTensorOptions(tensor.path),
    GATE: getActivationKind(activation),
    ACCUMULATE: accumulate,
    FLAGS_OVERFLOW: overflowed !== undefined,
  },
  params: {
    destination: computeShape(tensor),
    gateSlope: typeof activation?.slope === 'number' ? activation.slope : 1,
  },
  buffers: { destination: tensor.region, savedActivations: activation?.activations.region, overflowed },
});

/** The options and workgroup counts of elementwise.wgsl, for a stage that iterates over `tensor`. */
export function describeElementwiseGrid(tensor: Tensor) {
  const vec4Count = computeShape(tensor).channels / 4;
  const vec4sPerBlock = tensor.path.block / 4;
  const VEC4_THREADS = vec4Count % vec4sPerBlock === 0 ? vec4sPerBlock : 1;
  const options = { ROW_THREADS: 64, THREAD_ROWS: tensor.path.threadRows, VEC4_THREADS };
  const workgroups = [
    ceilDiv(tensor.width * VEC4_THREADS, options.ROW_THREADS),
    ceilDiv(tensor.height, options.THREAD_ROWS),
    (tensor.images * vec4Count) / VEC4_THREADS,
  ] as const;
  return { options, workgroups };
}
