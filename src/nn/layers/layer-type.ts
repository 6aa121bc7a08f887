// The contract between a type of layer and the code that connects layers. src/nn/layer-types.ts lists the types.
import * as z from 'zod/mini';
import { createIntegerSchema } from '../../data/schema.ts';
import type { Images } from '../../kernels/images.ts';
import type { describeConvGradient, GradientBuffers } from '../../kernels/nn/conv-gradient.ts';
import type { describeDenseGradient } from '../../kernels/nn/dense.ts';
import type { ConvLaunch, Destination, Tensor } from '../../kernels/nn/interfaces.ts';
import type { describeMaxPoolBackward } from '../../kernels/nn/resample.ts';
import type { Region } from '../../runtime/buffers.ts';
import type { Dispatch } from '../../runtime/shader.ts';

export const MAX_CHANNELS = 1024;

/** Dots are allowed, as in the names of PyTorch's parameters. */
export const nameSchema = z.string().check(z.regex(/^\w[\w.]{0,127}$/));
export const channelsSchema = createIntegerSchema(1, MAX_CHANNELS);
/** An activation's slope below zero: 0 is ReLU, 1 is none, and between is LeakyReLU. */
export const slopeSchema = z.number().check(z.gte(0), z.lte(1));
export const UNARY_KEYS = { name: nameSchema, inputs: z.tuple([nameSchema]) };

export function assertCondition(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(message);
}

/** The shape of a layer's output, for images of any size. */
export interface LayerShape {
  channels: number;
  /** The side of one of the layer's pixels, in pixels of the input image. */
  scalePx: number;
  /** How many input pixels beyond one of the layer's pixels can affect its value. */
  receptiveFieldRadiusPx: number;
  /** How many leading channels depend on weights, and so need a gradient. */
  trainedChannels: number;
}

/** The size of a layer's weights. It also has one bias for each output. */
export interface WeightSize {
  /** The input channels of one output, and the weights per pair of input and output channels. */
  inputs: number;
  taps: number;
  outputs: number;
  stride: 1 | 2;
  /** As in PyTorch: `[outputs, inputs, k, k]`, `[inputs, outputs, k, k]` if transposed, or `[outputs, inputs]`. */
  shape: number[];
}

type PackedConv = Pick<ConvLaunch, 'mode' | 'weights'>;

/** A layer's parameters on the device. Only convolutions have packed weights. */
export interface LayerWeights extends WeightSize {
  master: Region;
  /** The index of the layer's first weight in `master`. Its biases follow its weights. */
  firstWeight: number;
  getForward(): PackedConv;
  getBias(): Region;
  getBackward(channelCount: number): PackedConv;
}

export interface ForwardOperands {
  /** The layer's inputs. After a fusion, one may be the input of an upsampling; see src/nn/lowering.ts. */
  sources: [Tensor, ...Tensor[]];
  destination: Destination;
  /** The network's input and output. */
  input: Images;
  output: Images;
  getWeights(): LayerWeights;
}

export interface BackwardOperands extends ForwardOperands {
  /** The gradient with respect to the layer's output before its fused activation. */
  gradient: Tensor;
  /** The gradient with respect to the network's output. */
  outputGradient: Images;
  /** Calls `describeWrite` to add this layer's contribution to the gradient of a source, if that needs a gradient. */
  propagateGradient(
    sourceIndex: number,
    describeWrite: (destination: Destination) => Dispatch | Dispatch[],
  ): Dispatch[];
  /** Records a write to the gradient of the layer's parameters, which must accumulate onto any earlier one. */
  recordParameterWrite(): { gradientBuffers: GradientBuffers; accumulate: boolean };
  /** These launchers are arguments instead of imports, so that a bundle for inference omits their shaders. */
  launchers: {
    describeConvGradient: typeof describeConvGradient;
    describeDenseGradient: typeof describeDenseGradient;
    describeMaxPoolBackward: typeof describeMaxPoolBackward;
  };
}

export interface LayerType<Schema extends z.ZodMiniType, Layer = z.infer<Schema>> {
  schema: Schema;
  /** The kind of network that may contain the layer. Both kinds may if it is absent. */
  networkKind?: 'images' | 'table';
  /** `inputs` has one shape for each of the layer's inputs. Throws if they do not fit the layer. */
  inferShape(layer: Layer, ...inputs: LayerShape[]): LayerShape;
  getWeightSize?(layer: Layer, inputChannels: number): WeightSize;
  /** The activation that is fused into the layer: its slope below zero, or tanh. Consumers apply its derivative. */
  getActivation?(layer: Layer): number | 'tanh';
  describeForward(layer: Layer, operands: ForwardOperands): Dispatch | Dispatch[];
  describeBackward(layer: Layer, operands: BackwardOperands): Dispatch[];
}

/** Infers the type of each method's `layer` from `schema`. */
export const defineLayerType = <Schema extends z.ZodMiniType>(layerType: LayerType<Schema>) => layerType;
