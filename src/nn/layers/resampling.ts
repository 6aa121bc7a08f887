// The layers that halve or double the width and height, without weights.
import * as z from 'zod/mini';
import { describeBilinear, pool, spread } from '../../kernels/nn/resample.ts';
import { defineLayerType, type LayerShape, UNARY_KEYS } from './layer-type.ts';

const inferPooledShape = (_: unknown, input: LayerShape) => ({ ...input, scalePx: 2 * input.scalePx });

const inferUpsampledShape = (input: LayerShape, addedRadiusPx: number) => ({
  ...input,
  scalePx: input.scalePx / 2,
  receptiveFieldRadiusPx: input.receptiveFieldRadiusPx + addedRadiusPx,
});

export const maxPool = defineLayerType({
  schema: z.strictObject({ op: z.literal('maxPool'), ...UNARY_KEYS }),
  networkKind: 'images',
  inferShape: inferPooledShape,
  describeForward: (_, { sources: [source], destination }) => pool(source, destination, 'maximum'),
  describeBackward: (_, { sources: [source], gradient, propagateGradient, launchers }) =>
    propagateGradient(0, (destination) => launchers.describeMaxPoolBackward(gradient, source, destination)),
});

export const averagePool = defineLayerType({
  schema: z.strictObject({ op: z.literal('averagePool'), ...UNARY_KEYS }),
  networkKind: 'images',
  inferShape: inferPooledShape,
  describeForward: (_, { sources: [source], destination }) => pool(source, destination, 1 / 4),
  describeBackward: (_, { gradient, propagateGradient }) =>
    propagateGradient(0, (destination) => spread(gradient, destination, { scale: 1 / 4 })),
});

/** Repeats each pixel. */
export const upsample = defineLayerType({
  schema: z.strictObject({ op: z.literal('upsample'), ...UNARY_KEYS }),
  networkKind: 'images',
  inferShape: (_, input) => inferUpsampledShape(input, input.scalePx / 2),
  describeForward: (_, { sources: [source], destination }) => spread(source, destination),
  describeBackward: (_, { gradient, propagateGradient }) =>
    propagateGradient(0, (destination) => pool(gradient, destination, 1)),
});

export const bilinearUpsample = defineLayerType({
  schema: z.strictObject({ op: z.literal('bilinearUpsample'), ...UNARY_KEYS, alignCorners: z.boolean() }),
  networkKind: 'images',
  // With alignCorners, every weight depends on the image's size, so the image cannot be tiled.
  inferShape: ({ alignCorners }, input) => inferUpsampledShape(input, alignCorners ? Infinity : input.scalePx),
  describeForward: (layer, { sources: [source], destination }) => describeBilinear(source, destination, layer),
  describeBackward: (layer, { gradient, propagateGradient }) =>
    propagateGradient(0, (destination) => describeBilinear(gradient, destination, layer)),
});
