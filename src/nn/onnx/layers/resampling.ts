import type { GraphWriter } from '../graph-writer.ts';
import { checkSetting, type NodeReader, normalizeAxis } from '../node-reader.ts';
import type { Activation, ImageShape, Operation, Step } from '../steps.ts';
import type { LayerMapping } from './mapping.ts';

const POOL = { kernel_shape: [2, 2], strides: [2, 2] };

/** Returns the shape of `input` at half its height and width. */
export function halveShape({ shape: [images, channels, height, width] }: Step): ImageShape {
  if (height % 2 !== 0 || width % 2 !== 0) {
    throw new Error(
      `it halves ${height} x ${width} pixels; export with dynamic axes, or with a height and width that stay even`,
    );
  }
  return [images, channels, height / 2, width / 2];
}

export const doubleShape = ({ shape: [images, channels, height, width] }: Step): ImageShape => [
  images,
  channels,
  2 * height,
  2 * width,
];

function importPool(node: NodeReader, op: 'maxPool' | 'averagePool'): Activation {
  checkSetting('kernel_shape', node.readIntegers('kernel_shape') ?? [], POOL.kernel_shape);
  checkSetting('strides', node.readIntegers('strides') ?? [1, 1], POOL.strides);
  checkSetting('pads', node.readIntegers('pads'), [0, 0, 0, 0]);
  checkSetting('dilations', node.readIntegers('dilations'), [1, 1]);
  // On even sizes, no window crosses the border.
  node.ignoreAttributes('auto_pad', 'ceil_mode', 'count_include_pad', 'storage_order');
  const input = node.getStep(0);
  return node.createOutput(node.createStep({ op }, [input], halveShape(input)));
}

const HALF_PIXEL_MODES = ['half_pixel', 'pytorch_half_pixel', 'half_pixel_symmetric'];
const ROUNDING_MODES = ['round_prefer_floor', 'round_prefer_ceil'];

/** Returns the layer that equals the node at a scale of 2. */
function readUpsampling(node: NodeReader): Operation {
  const mode = node.readString('mode') ?? 'nearest';
  const coordinateMode = node.readString('coordinate_transformation_mode') ?? 'half_pixel';
  const nearestMode = node.readString('nearest_mode') ?? 'round_prefer_floor';
  checkSetting('mode', mode, 'nearest', 'linear');
  const coordinateModes = [...HALF_PIXEL_MODES, 'align_corners', ...(mode === 'nearest' ? ['asymmetric'] : [])];
  checkSetting(`for the mode ${mode}, coordinate_transformation_mode`, coordinateMode, ...coordinateModes);
  if (mode === 'linear') return { op: 'bilinearUpsample', alignCorners: coordinateMode === 'align_corners' };
  // These combinations map the output coordinate x to floor(x / 2).
  const nearestModes = coordinateMode === 'asymmetric' ? ['floor', 'round_prefer_floor'] : ROUNDING_MODES;
  checkSetting(`for ${coordinateMode} coordinates, nearest_mode`, nearestMode, ...nearestModes);
  return { op: 'upsample' };
}

/** Returns the ratio of the output's size to the input's, on each axis. */
function readScales(node: NodeReader, { shape }: Step): number[] {
  const axes = node.readIntegers('axes')?.map((axis) => normalizeAxis(axis, 4)) ?? [0, 1, 2, 3];
  const [scales, sizes] = [node.getValues(2), node.getValues(3)];
  return shape.map((size, axis) => {
    const index = axes.indexOf(axis);
    return index < 0 ? 1 : (scales?.[index] ?? (sizes?.[index] ?? Number.NaN) / size);
  });
}

function importResize(node: NodeReader): Activation {
  const [input, operation] = [node.getStep(0), readUpsampling(node)];
  checkSetting('antialias', node.readInteger('antialias'), 0);
  checkSetting('exclude_outside', node.readInteger('exclude_outside'), 0);
  checkSetting('keep_aspect_ratio_policy', node.readString('keep_aspect_ratio_policy'), 'stretch');
  // Only the modes that are refused use these.
  node.ignoreAttributes('cubic_coeff_a', 'extrapolation_value');
  const scales = readScales(node, input);
  if (scales.every((scale) => scale === 1)) return node.createOutput(input);
  checkSetting('the scales', scales, [1, 1, 2, 2]);
  return node.createOutput(node.createStep(operation, [input], doubleShape(input)));
}

const addResize = (writer: GraphWriter, input: string, attributes: Record<string, string>) =>
  writer.addNode('Resize', [input, '', writer.addFloats([4], [1, 1, 2, 2])], attributes);

export const MAX_POOL: LayerMapping<'maxPool'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('MaxPool', inputs, POOL),
  importers: { MaxPool: (node) => importPool(node, 'maxPool') },
};

export const AVERAGE_POOL: LayerMapping<'averagePool'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('AveragePool', inputs, POOL),
  importers: { AveragePool: (node) => importPool(node, 'averagePool') },
};

export const UPSAMPLE: LayerMapping<'upsample'> = {
  exportLayer: (writer, _, [input]) =>
    addResize(writer, input, { mode: 'nearest', nearest_mode: 'floor', coordinate_transformation_mode: 'asymmetric' }),
  importers: { Resize: importResize },
};

export const BILINEAR_UPSAMPLE: LayerMapping<'bilinearUpsample'> = {
  exportLayer: (writer, { alignCorners }, [input]) =>
    addResize(writer, input, {
      mode: 'linear',
      coordinate_transformation_mode: alignCorners ? 'align_corners' : 'half_pixel',
    }),
  importers: { Resize: importResize },
};
