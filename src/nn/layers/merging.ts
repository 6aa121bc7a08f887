// The layers that have two inputs.
import * as z from 'zod/mini';
import type { Destination, Tensor } from '../../kernels/nn/interfaces.ts';
import { pool, shiftChannels, spread } from '../../kernels/nn/resample.ts';
import { CHANNEL_ALIGNMENT, sliceChannels } from '../../kernels/nn/tensor.ts';
import { assertCondition, defineLayerType, type LayerShape, nameSchema } from './layer-type.ts';

const BINARY_KEYS = { name: nameSchema, inputs: z.tuple([nameSchema, nameSchema]) };

function inferCommonShape({ scalePx, receptiveFieldRadiusPx }: LayerShape, second: LayerShape) {
  assertCondition(
    second.scalePx === scalePx,
    `the inputs must have the same scale, not ${scalePx} px and ${second.scalePx} px`,
  );
  return { scalePx, receptiveFieldRadiusPx: Math.max(receptiveFieldRadiusPx, second.receptiveFieldRadiusPx) };
}

/** The first source is upsampled if it has half the size of the second. */
export const add = defineLayerType({
  schema: z.strictObject({ op: z.literal('add'), ...BINARY_KEYS }),
  inferShape(_, first, second) {
    const [shape, { channels }] = [inferCommonShape(first, second), first];
    assertCondition(
      second.channels === channels,
      `the inputs must have the same number of channels, not ${channels} and ${second.channels}`,
    );
    return { ...shape, channels, trainedChannels: Math.max(first.trainedChannels, second.trainedChannels) };
  },
  describeForward: (_, { sources: [source, addend], destination }) => spread(source, destination, { addend }),
  describeBackward: (_, { gradient, propagateGradient }) =>
    [0, 1].flatMap((sourceIndex) =>
      propagateGradient(sourceIndex, (destination) => {
        const { channels, width } = destination.tensor;
        const slice = sliceChannels(gradient, 0, channels);
        return width === gradient.width ? spread(slice, destination) : pool(slice, destination, 1);
      }),
    ),
});

/** A layer that wrote directly into its concatenation needs no copy; see src/nn/concat.ts. */
const copyTensor = (source: Tensor, destination: Destination) =>
  source.region.memory === destination.tensor.region.memory ? [] : [spread(source, destination)];

export const concat = defineLayerType({
  schema: z.strictObject({ op: z.literal('concat'), ...BINARY_KEYS }),
  inferShape: (_, first, second) => ({
    ...inferCommonShape(first, second),
    channels: first.channels + second.channels,
    trainedChannels: second.trainedChannels > 0 ? first.channels + second.trainedChannels : first.trainedChannels,
  }),
  describeForward: (_, { sources, destination: { tensor } }) =>
    sources.flatMap((source, sourceIndex) => {
      const firstChannel = sourceIndex * sources[0].channels;
      const shift = firstChannel % CHANNEL_ALIGNMENT;
      const destination = { tensor: sliceChannels(tensor, firstChannel - shift, shift + source.channels) };
      return shift ? shiftChannels(source, destination, shift) : copyTensor(source, destination);
    }),
  describeBackward: (_, { sources: [first], gradient, propagateGradient }) =>
    [0, first.channels].flatMap((firstChannel, sourceIndex) =>
      propagateGradient(sourceIndex, (destination) => {
        const shift = firstChannel % CHANNEL_ALIGNMENT;
        const slice = sliceChannels(gradient, firstChannel - shift, shift + destination.tensor.channels);
        return shift ? shiftChannels(slice, destination, -shift) : copyTensor(slice, destination);
      }),
    ),
});
