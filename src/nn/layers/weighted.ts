// The layers that have weights and biases. Layers that name the same `weights` share them.
import * as z from 'zod/mini';
import { describeConv } from '../../kernels/nn/conv.ts';
import { describeDense } from '../../kernels/nn/dense.ts';
import {
  assertCondition,
  type BackwardOperands,
  channelsSchema,
  defineLayerType,
  type ForwardOperands,
  type LayerWeights,
  nameSchema,
  slopeSchema,
  UNARY_KEYS,
} from './layer-type.ts';

const WEIGHTED_KEYS = { ...UNARY_KEYS, channels: channelsSchema, weights: nameSchema };

/** Every kernel size runs on the backend's 3 x 3 kernels, with zeros in the other taps. */
const CONV_METHODS = {
  networkKind: 'images',
  getActivation: ({ slope }: { slope: number }) => slope,
  describeForward({ slope }: { slope: number }, { sources, destination, getWeights }: ForwardOperands) {
    const [[source, coarse], weights] = [sources, getWeights()];
    const bias = { region: weights.getBias(), slope };
    return describeConv({ ...weights.getForward(), source, coarse, destination, bias });
  },
  describeBackward({ op }: { op: string }, operands: BackwardOperands) {
    const { sources, gradient, propagateGradient } = operands;
    const { taps, firstWeight, getBackward } = operands.getWeights();
    return [
      ...operands.launchers.describeConvGradient({
        ...operands.recordParameterWrite(),
        transposed: op === 'transposedConv',
        taps,
        input: sources[0],
        outputGradient: gradient,
        firstParameter: firstWeight,
      }),
      ...propagateGradient(0, (destination) =>
        describeConv({ ...getBackward(destination.tensor.channels), source: gradient, destination }),
      ),
    ];
  },
} as const;

/** A kernel of size 3 has one pixel of zero padding, and the others have none. */
export const conv = defineLayerType({
  schema: z.strictObject({
    op: z.literal('conv'),
    ...WEIGHTED_KEYS,
    slope: slopeSchema,
    kernelSize: z.optional(z.literal([1, 2, 3])),
    stride: z.optional(z.literal([1, 2])),
  }),
  inferShape({ channels, kernelSize = 3, stride = 1 }, { scalePx, receptiveFieldRadiusPx }) {
    assertCondition(kernelSize !== 2 || stride === 2, `with a kernelSize of 2, stride must be 2, not ${stride}`);
    return {
      channels,
      scalePx: stride * scalePx,
      receptiveFieldRadiusPx: receptiveFieldRadiusPx + (kernelSize === 3 ? scalePx : 0),
      trainedChannels: channels,
    };
  },
  getWeightSize: ({ channels: outputs, kernelSize = 3, stride = 1 }, inputs) => ({
    inputs,
    taps: kernelSize ** 2,
    outputs,
    stride,
    shape: [outputs, inputs, kernelSize, kernelSize],
  }),
  ...CONV_METHODS,
});

/** Doubles the width and height. A kernel of size 3 has a padding and an output padding of 1. */
export const transposedConv = defineLayerType({
  schema: z.strictObject({
    op: z.literal('transposedConv'),
    ...WEIGHTED_KEYS,
    slope: slopeSchema,
    kernelSize: z.optional(z.literal([2, 3])),
  }),
  inferShape: ({ channels, kernelSize = 3 }, { scalePx, receptiveFieldRadiusPx }) => ({
    channels,
    scalePx: scalePx / 2,
    receptiveFieldRadiusPx: receptiveFieldRadiusPx + (kernelSize === 3 ? scalePx : scalePx / 2),
    trainedChannels: channels,
  }),
  getWeightSize: ({ channels: outputs, kernelSize = 3 }, inputs) => ({
    inputs,
    taps: kernelSize ** 2,
    outputs,
    stride: 2,
    shape: [inputs, outputs, kernelSize, kernelSize],
  }),
  ...CONV_METHODS,
});

const getDenseWeights = ({ master, inputs, outputs, firstWeight }: LayerWeights, groups: number) => ({
  weights: master,
  size: { groupInputs: inputs, groupOutputs: outputs / groups, outputs, firstWeight },
});

/** A matrix product over each pixel's channels. */
export const dense = defineLayerType({
  schema: z.strictObject({
    op: z.literal('dense'),
    ...WEIGHTED_KEYS,
    /** The number of groups. Each group has an equal fraction of the input and output channels. */
    groups: channelsSchema,
    activation: z.enum(['tanh', 'relu', 'none']),
  }),
  inferShape({ channels, groups }, input) {
    assertCondition(
      input.channels % groups === 0 && channels % groups === 0,
      `input channels (${input.channels}) and output channels (${channels}) must be divisible by groups (${groups})`,
    );
    return { ...input, channels, trainedChannels: channels };
  },
  getWeightSize({ channels: outputs, groups }, inputChannels) {
    const inputs = inputChannels / groups;
    return { inputs, taps: 1, outputs, stride: 1, shape: [outputs, inputs] };
  },
  getActivation: ({ activation }) => (activation === 'tanh' ? activation : Number(activation === 'none')),
  describeForward: ({ groups, activation }, { sources: [source], destination, getWeights }) =>
    describeDense(source, destination, getDenseWeights(getWeights(), groups), activation),
  describeBackward({ groups }, { sources: [source], gradient, launchers, ...operands }) {
    const weights = getDenseWeights(operands.getWeights(), groups);
    return [
      launchers.describeDenseGradient(source, gradient, { ...weights, ...operands.recordParameterWrite() }),
      ...operands.propagateGradient(0, (destination) => describeDense(gradient, destination, weights, 'backward')),
    ];
  },
});
