// The contract between the network code and a convolution backend. A backend is an implementation of convolution for
// one class of device; public names call it a "kernel path". Each is one file in backends/, listed in backend.ts.
import type { Region } from '../../runtime/buffers.ts';
import type { Capabilities } from '../../runtime/capabilities.ts';
import type { Dispatch } from '../../runtime/shader.ts';
import type { BatchSize } from '../images.ts';
import type * as shaders from '../shaders.generated.ts';

export interface TensorSize extends BatchSize {
  channels: number;
}

/** Activations or their gradient, laid out as shaders/nn/include/tensor.wgsl describes. */
export interface Tensor extends TensorSize {
  /** The backend that determines the tensor's precision and padding. */
  path: ConvBackend;
  region: Region;
}

/** The tensor that a kernel writes, and the operations that are fused into that write. */
export interface Destination {
  tensor: Tensor;
  /** For a gradient: multiply by the derivative of the activation function that produced `activations`. */
  gate?: { activations: Tensor; slope: number | 'tanh' };
  /** Add to the tensor instead of overwriting it. */
  accumulate?: boolean;
  /** For an f16 gradient: one u32, which is set to 1 if a value is outside the range of f16. */
  overflowed?: Region;
}

/** shaders/nn/include/conv_common.wgsl defines the modes. */
export type ConvMode = 'same' | 'down' | 'up' | 'folded';

/** The weights of one convolution, laid out by `getWeightLayout`. */
export interface ConvWeights {
  mode: ConvMode;
  weights: Region;
  inputCount: number;
  outputCount: number;
  /** Under 9 if the kernel is 1 x 1 or 2 x 2, and the other taps are zero. */
  tapCount?: number;
}

/** Weights in a form that is private to a backend, and the dispatch that computes them. */
export interface TransformedWeights extends Pick<ConvWeights, 'tapCount'> {
  dispatch: Dispatch;
  region: Region;
}

export interface ConvLaunch {
  mode: ConvMode;
  source: Tensor;
  destination: Destination;
  /** Laid out by `convWeightLayout`. */
  weights: Region;
  /** @internal From `describeWeightTransform`, whose dispatch has run. Otherwise the backend transforms `weights` itself. */
  transformed?: TransformedWeights;
  /** Added before the activation, whose slope below zero is 0 for ReLU and 1 for none. */
  bias?: { region: Region; slope: number };
  /** On the portable path, in the mode `same`: a tensor of half the size, to upsample and add to `source` first. */
  coarse?: Tensor;
  /** The destination holds partial sums over other input channels, which are added before the bias. */
  resumed?: boolean;
}

/** destination = scale * resampled source + addend. */
export interface Resampling {
  /** `copy` keeps the size, `sum` and `maximum` pool 2 x 2 blocks, and `repeat` and `unpool` are their backward passes. */
  mode: 'copy' | 'sum' | 'maximum' | 'repeat' | 'unpool';
  source: Tensor;
  destination: Destination;
  scale?: number;
  addend?: Tensor;
  /** For `unpool`: the input of the forward pass. */
  unpooled?: Tensor;
}

/** The length of an array of packed weights, and the index of each weight in it. Taps are in row-major order. */
export interface WeightLayout {
  length: number;
  indexOf(output: number, input: number, tap: number): number;
}

/** The tensors that a weight gradient correlates; see shaders/nn/include/weight_gradient_common.wgsl. */
export interface GradientOperands {
  /** Read through the 3 x 3 window: the layer's input or, if `transposed`, its output gradient. */
  windowOperand: Tensor;
  /** Read at one pixel: the layer's output gradient or, if `transposed`, its input. */
  pointwiseOperand: Tensor;
  transposed: boolean;
}

/** Backends receive these as an argument instead of importing them, so that a bundle for inference omits them. */
export type GradientShaders = Pick<typeof shaders, 'weightGradient' | 'weightGradientMatrix'>;

/** f32 sums over chunks of pixels, as `[chunk][...][column]`. */
export interface PartialSums {
  region: Region;
  chunkCount: number;
  columnCount: number;
}

export interface WeightPartials {
  dispatches: Dispatch[];
  /** `[chunk][tap][window operand channel][pointwise operand channel]`. */
  weights: PartialSums;
  /** `[chunk][output channel]`, if `dispatches` also compute the bias gradient. */
  biases?: PartialSums;
}

/** Methods read their settings from `this`, so `{ ...backend, ...overrides }` is a backend too. */
export interface ConvBackend {
  name: string;
  /** Of tensors and packed weights: 2 for f16, 4 for f32. Sums are always f32. */
  bytesPerValue: 2 | 4;
  /** The number of channels that are stored contiguously for each pixel. */
  block: 4 | 16;
  /** Convolutions read channels in multiples of this. */
  channelStep: number;
  /** Rows are zero-padded to a multiple of this, so that tiles can overhang them without a bounds test. */
  rowAlignmentPixels: number;
  /** The rows of a tensor that one invocation of an element-wise kernel processes. */
  threadRows: number;
  /** The backend is tuned for a CPU driver. */
  software: boolean;
  /** Whether `describeConv` accepts `coarse`. */
  canAddUpsampledOnLoad: boolean;
  getWeightLayout(mode: ConvMode, inputCount: number, outputCount: number): WeightLayout;
  /** The forward pass and, with flipped weights, the input gradient. */
  describeConv(convolution: ConvLaunch): Dispatch[];
  /** Lets a caller transform weights once for many calls of `describeConv`, into a region from `allocate`. */
  describeWeightTransform?(weights: ConvWeights, allocate: (sizeBytes: number) => Region): TransformedWeights;
  /** Returns a faster dispatch than that of resample.ts, where the backend has one. */
  describeResampling?(resampling: Resampling): Dispatch | undefined;
  /** The first stage of the weight gradient. `describeConvGradient` sums its chunks. */
  describeWeightPartials(operands: GradientOperands, gradientShaders: GradientShaders): WeightPartials;
}

/** Creates a backend for a device, and determines when the choice `auto` selects it. */
export interface BackendProvider<Backend extends ConvBackend = ConvBackend> {
  name: Backend['name'];
  /** Throws a `GpuError` if the device cannot run the backend. */
  createBackend(capabilities: Capabilities): Backend;
  /** `macCount` estimates the multiply-adds of the whole job. It is 0 if the caller gave no estimate. */
  isPreferred(capabilities: Capabilities, macCount: number): boolean;
  /** A self-test, run once per device before `auto` selects the backend. */
  hasWrongResults?(device: GPUDevice): Promise<boolean>;
}
