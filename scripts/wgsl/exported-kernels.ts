// The kernels exported as plain WGSL. Each is the variant that its launcher selects, so the two cannot diverge.

import { type DelayModel, delayAndSum, filterTraces, finishSums } from '../../src/kernels/beamform/beamform.ts';
import { detectEnvelope, scanConvert } from '../../src/kernels/beamform/display.ts';
import { blur } from '../../src/kernels/blur.ts';
import { bilateral, median, srad } from '../../src/kernels/despeckle/local-filters.ts';
import { scratchImages } from '../../src/kernels/images.ts';
import { createPortableBackend } from '../../src/kernels/nn/backends/portable.ts';
import { describeConv } from '../../src/kernels/nn/conv.ts';
import { pixelShuffle, pixelUnshuffle, pool, spread } from '../../src/kernels/nn/resample.ts';
import { scratchTensor } from '../../src/kernels/nn/tensor.ts';
import type { Surface } from '../../src/kernels/surface.ts';
import { scratch } from '../../src/runtime/buffers.ts';
import type { Dispatch } from '../../src/runtime/shader.ts';

export interface ExportedKernel {
  name: string;
  /** Instructions for callers, in addition to the shader's comments. */
  usage: string;
  /** Workgroup counts, as expressions of `Params` members. A test compares them with the launcher's counts. */
  workgroups: readonly [string, string, string];
  example: Dispatch;
}

// The sides are prime, so that a workgroup count with wrong rounding or a wrong divisor is detected.
const [width, height] = [1031, 1009];
const region = scratch(8);
const image = scratchImages({ images: 1, width, height });
const IMAGE_USAGE = '`source` and `destination` are f32 images of `size`, row after row.';
const formatRowWorkgroups = (size: string) => [`ceil(${size}[0] / 64)`, `${size}[1]`, '1'] as const;
const EIGHT_ROW_WORKGROUPS = ['ceil(size[0] / 64)', 'ceil(size[1] / 8)', '1'] as const;

const sradStages = srad(image, image, { iterations: 1, step: 0.1, region: [0, 0, 9, 9] });
const findSradStage = (name: string) => sradStages.find((dispatch) => dispatch.name === name) as Dispatch;

const FILTERS: ExportedKernel[] = [
  {
    name: 'bilateral',
    usage: `${IMAGE_USAGE} \`spatial\` is -log2(e) / (2 sigma²) in pixels, and \`tonal\` the same in grey.`,
    workgroups: EIGHT_ROW_WORKGROUPS,
    example: bilateral(image, image, { windowPx: 21, sigmaPx: 5, rangeVariance: 0.05 }),
  },
  ...[3, 5, 7].map((side) => ({
    name: `median_${side}x${side}`,
    usage: IMAGE_USAGE,
    workgroups: side <= 5 ? EIGHT_ROW_WORKGROUPS : formatRowWorkgroups('size'),
    example: median(image, image, { ROWS: side, COLUMNS: side, ZERO_PADDED: false }, 255) as Dispatch,
  })),
  {
    name: 'blur',
    usage: `${IMAGE_USAGE} Run it once for each axis. A larger z count takes more images.`,
    workgroups: formatRowWorkgroups('size'),
    example: blur(image, image, { sigmaPx: { axial: 1, lateral: 1 }, radiusSigmas: 3 })[0] as Dispatch,
  },
  {
    name: 'srad_moments',
    usage: '`source` is a positive f32 image of `size`, such as exp(grey). `moments` holds 16 items.',
    workgroups: ['16', '1', '1'],
    example: findSradStage('srad_moments'),
  },
  {
    name: 'srad_step',
    usage: `${IMAGE_USAGE} Run srad_moments on \`source\` before each step, and swap the images after it.`,
    workgroups: EIGHT_ROW_WORKGROUPS,
    example: findSradStage('srad_step'),
  },
];

const createTraceFilterKernel = (
  name: string,
  usage: string,
  COMPLEX_SOURCE: boolean,
  INT16_SOURCE: boolean,
): ExportedKernel => ({
  name,
  usage: `${usage} \`taps\` holds 2 × \`lead\` + 1 complex values. \`result\` is the \`channel_data\` of delay_and_sum.`,
  workgroups: ['ceil(result_samples / 512)', 'traces', 'frames'],
  example: filterTraces(
    { COMPLEX_SOURCE, INT16_SOURCE, COMPLEX_RESULT: true, STRIDE: 1 },
    { traces: 37, frames: 3, leadSamples: 0, sourceSamples: 2051, resultSamples: 2051, mixingTurns: 0 },
    { source: region, result: region, taps: scratch(24) },
  ),
});
const grid = { rows: height, columns: width };
const delays: DelayModel = {
  options: { COMPLEX: true, CUBIC: false },
  params: {
    ...grid,
    frames: 11,
    channels: 1,
    samples: 1,
    samplesPerMm: 1,
    carrier: [0, 0],
    fNumber: 1,
    flat: 0,
    pedestal: 0,
  },
  buffers: { channelData: region, elements: region, waves: region, columns: region, chunk: region },
};
const pair = [1, 1] as const;
const mapping = { origin: pair, anchor: pair, direction: pair, start: pair, step: pair, grid: pair };
const texture = { texture: { format: 'rgba8unorm' } } as Surface;

const IMAGING: ExportedKernel[] = [
  createTraceFilterKernel('demodulate_rf', '`source` is f32 RF.', false, false),
  createTraceFilterKernel('demodulate_rf_int16', '`source` is int16 RF.', false, true),
  createTraceFilterKernel(
    'filter_iq',
    '`source` is f32 IQ. For one frame, delay_and_sum can also read IQ as it is.',
    true,
    false,
  ),
  {
    name: 'delay_and_sum',
    usage: 'It takes IQ, and interpolates linearly. Lengths are in millimetres, and points are (x, z).',
    workgroups: ['ceil(rows / 64)', 'columns', 'frames'],
    example: delayAndSum(delays, false, region),
  },
  {
    name: 'finish_sums',
    usage: '`count` is frames × columns × rows. `values` is the `iq` of detect_envelope.',
    workgroups: ['ceil(count / 256)', '1', '1'],
    example: finishSums(false, { sums: scratch(16 * width * height), values: region }),
  },
  {
    name: 'detect_envelope',
    usage: 'Data is [frame][column][row]. Clear `peak_bits` first. A larger y count takes more frames.',
    workgroups: ['columns', '1', '1'],
    example: detectEnvelope({ ...grid, gainLog2: pair }, 1, { iq: region, envelope: region, peakBits: region }),
  },
  ...[false, true].map((fan) => ({
    name: fan ? 'scan_convert_fan' : 'scan_convert',
    usage: '`peaks` is the `peak_bits` of detect_envelope. Set `range` to (0, 1); `destination_rows` is not read.',
    workgroups: formatRowWorkgroups('size'),
    example: scanConvert(
      fan,
      { ...mapping, size: [width, height], pixelMm: 1, ratio: 1000, floor: 0 },
      1,
      { envelope: region, peaks: region, fixedWhite: region },
      texture,
    ),
  })),
];

const path = createPortableBackend({ software: false, maxSubgroupSize: 32 });
const createTensor = (scale: number, channels: number) =>
  scratchTensor(path, { images: 3, width: scale * width, height: scale * height, channels });
const doubled = scratchImages(createTensor(2, 1));
const affine = { gain: 1, offset: 0 };
const formatVec4Workgroups = (shape: string) =>
  [`ceil(${shape}.width / 64)`, `${shape}.height`, `${shape}.images * ${shape}.channels / 4`] as const;
const TENSOR_USAGE = 'Tensors are laid out as the page on kernels describes.';

const NETWORK: ExportedKernel[] = [
  {
    name: 'conv_3x3',
    usage: `${TENSOR_USAGE} \`sites\` is the width and height. Weights are [output / 8][input][tap][output % 8], padded with zeros.`,
    workgroups: [
      'ceil(destination.channels / 8)',
      'ceil(sites[0] * ceil(sites[1] / 4) * destination.images / 64)',
      '1',
    ],
    example: describeConv({
      mode: 'same',
      source: createTensor(1, 20),
      destination: { tensor: createTensor(1, 20) },
      weights: region,
      bias: { region, slope: 0 },
    })[0] as Dispatch,
  },
  {
    name: 'average_pool',
    usage: `${TENSOR_USAGE} Set \`scale\` to 0.25.`,
    workgroups: formatVec4Workgroups('destination'),
    example: pool(createTensor(2, 20), { tensor: createTensor(1, 20) }, 0.25),
  },
  {
    name: 'upsample_add',
    usage: `${TENSOR_USAGE} Set \`scale\` to 1. \`addend\` has the destination's shape.`,
    workgroups: formatVec4Workgroups('source'),
    example: spread(createTensor(1, 20), { tensor: createTensor(2, 20) }, { addend: createTensor(2, 20) }),
  },
  {
    name: 'pixel_unshuffle',
    usage: `${TENSOR_USAGE} Each 2 × 2 block of an f32 image becomes four channels.`,
    workgroups: formatVec4Workgroups('destination'),
    example: pixelUnshuffle(doubled, { tensor: createTensor(1, 4) }, affine),
  },
  {
    name: 'pixel_shuffle',
    usage: `${TENSOR_USAGE} Four channels become a 2 × 2 block of an f32 image.`,
    workgroups: formatVec4Workgroups('source'),
    example: pixelShuffle(createTensor(1, 4), doubled, affine),
  },
];

export const EXPORTED_KERNELS = [...FILTERS, ...IMAGING, ...NETWORK];
