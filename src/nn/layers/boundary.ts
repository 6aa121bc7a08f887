// The first and last layers of a network. They convert between plain f32 arrays and tensors, as gain * value + offset.
import * as z from 'zod/mini';
import { describeRowsToTensor, describeTensorToRows, MAX_COLUMNS } from '../../kernels/nn/dense.ts';
import * as resample from '../../kernels/nn/resample.ts';
import { assertCondition, channelsSchema, defineLayerType, nameSchema, UNARY_KEYS } from './layer-type.ts';

const AFFINE_KEYS = { gain: z.number(), offset: z.number() };
const SHUFFLE_KEYS = { name: nameSchema, factor: z.literal([1, 2, 4]), ...AFFINE_KEYS };
const columnsSchema = z.array(z.number()).check(z.minLength(1), z.maxLength(MAX_COLUMNS));
const UNTRAINED = { receptiveFieldRadiusPx: 0, trainedChannels: 0 };

/** Each square of `factor` pixels of each input channel becomes channels of one pixel. */
export const pixelUnshuffle = defineLayerType({
  schema: z.strictObject({
    op: z.literal('pixelUnshuffle'),
    inputs: z.tuple([]),
    ...SHUFFLE_KEYS,
    /** The layer reads this many consecutive grey frames, and the middle one is filtered. */
    frames: z.optional(z.literal([3, 5])),
    channels: z.optional(channelsSchema),
  }),
  networkKind: 'images',
  inferShape({ factor, frames = 1, channels = 1 }) {
    assertCondition(frames === 1 || channels === 1, `with frames, channels must be 1, not ${channels}`);
    return { channels: frames * channels * factor ** 2, scalePx: factor, ...UNTRAINED };
  },
  describeForward: (layer, { input, destination }) => resample.pixelUnshuffle(input, destination, layer),
  describeBackward: () => [],
});

/** The inverse of `pixelUnshuffle`. */
export const pixelShuffle = defineLayerType({
  schema: z.strictObject({ op: z.literal('pixelShuffle'), inputs: UNARY_KEYS.inputs, ...SHUFFLE_KEYS }),
  networkKind: 'images',
  inferShape({ factor }, { channels, scalePx, receptiveFieldRadiusPx, trainedChannels }) {
    const blockPixels = factor ** 2;
    assertCondition(scalePx === factor, `factor ${factor} needs a scale of ${factor} px, not ${scalePx} px`);
    assertCondition(
      channels % blockPixels === 0,
      `factor ${factor} needs a multiple of ${blockPixels} channels, not ${channels}`,
    );
    return {
      channels: channels / blockPixels,
      scalePx: 1,
      receptiveFieldRadiusPx: receptiveFieldRadiusPx + scalePx - 1,
      trainedChannels: Math.ceil(trainedChannels / blockPixels),
    };
  },
  describeForward: (layer, { sources: [source], output }) => resample.pixelShuffle(source, output, layer),
  describeBackward: ({ gain }, { outputGradient, propagateGradient }) =>
    propagateGradient(0, (destination) => resample.pixelUnshuffle(outputGradient, destination, { gain, offset: 0 })),
});

/** Each row of a table becomes a pixel, and each column a channel. */
export const features = defineLayerType({
  schema: z.strictObject({
    op: z.literal('features'),
    name: nameSchema,
    inputs: z.tuple([]),
    gains: columnsSchema,
    offsets: columnsSchema,
  }),
  networkKind: 'table',
  inferShape({ gains, offsets }) {
    assertCondition(
      gains.length === offsets.length,
      `offsets must have as many values as gains (${gains.length}), not ${offsets.length}`,
    );
    return { channels: gains.length, scalePx: 1, ...UNTRAINED };
  },
  describeForward: (layer, { input, destination }) => describeRowsToTensor(input, destination, layer),
  describeBackward: () => [],
});

/** The inverse of `features`. */
export const values = defineLayerType({
  schema: z.strictObject({ op: z.literal('values'), ...UNARY_KEYS, ...AFFINE_KEYS }),
  networkKind: 'table',
  inferShape(_, input) {
    assertCondition(input.channels <= MAX_COLUMNS, `channels must be at most ${MAX_COLUMNS}, not ${input.channels}`);
    return input;
  },
  describeForward: (layer, { sources: [source], output }) => describeTensorToRows(source, output, layer),
  describeBackward: ({ gain }, { outputGradient, propagateGradient }) =>
    propagateGradient(0, (destination) =>
      describeRowsToTensor(outputGradient, destination, { gains: Array(outputGradient.width).fill(gain), offsets: [] }),
    ),
});
