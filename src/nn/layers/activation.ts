// Activation functions as separate layers. A convolution or a dense layer has its own, which costs no dispatch.
import * as z from 'zod/mini';
import { type Activation, describeActivation } from '../../kernels/nn/activation.ts';
import {
  type BackwardOperands,
  defineLayerType,
  type ForwardOperands,
  type LayerShape,
  slopeSchema,
  UNARY_KEYS,
} from './layer-type.ts';

const ACTIVATION_METHODS = {
  inferShape: (_: unknown, input: LayerShape) => input,
  describeForward: (layer: Activation, { sources: [source], destination }: ForwardOperands) =>
    describeActivation(source, destination, layer),
  describeBackward: (layer: Activation, { gradient, destination: { tensor }, propagateGradient }: BackwardOperands) =>
    propagateGradient(0, (destination) => describeActivation(gradient, destination, layer, tensor)),
};

export const relu = defineLayerType({
  schema: z.strictObject({ op: z.literal('relu'), ...UNARY_KEYS, slope: slopeSchema }),
  ...ACTIVATION_METHODS,
});

export const sigmoid = defineLayerType({
  schema: z.strictObject({ op: z.literal('sigmoid'), ...UNARY_KEYS }),
  ...ACTIVATION_METHODS,
});

export const tanh = defineLayerType({
  schema: z.strictObject({ op: z.literal('tanh'), ...UNARY_KEYS }),
  ...ACTIVATION_METHODS,
});

/** Over each pixel's channels. */
export const softmax = defineLayerType({
  schema: z.strictObject({ op: z.literal('softmax'), ...UNARY_KEYS }),
  ...ACTIVATION_METHODS,
  inferShape: (_, input) => ({ ...input, trainedChannels: input.trainedChannels && input.channels }),
});
