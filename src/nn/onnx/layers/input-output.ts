import { createArray } from '../../../util/math.ts';
import type { GraphWriter } from '../graph-writer.ts';
import type { LayerMapping } from './mapping.ts';

function addAffine(writer: GraphWriter, value: string, { gain, offset }: { gain: number; offset: number }): string {
  const scaled = gain === 1 ? value : writer.addNode('Mul', [value, writer.addFloats([], [gain])]);
  return offset === 0 ? scaled : writer.addNode('Add', [scaled, writer.addFloats([], [offset])]);
}

export const PIXEL_UNSHUFFLE: LayerMapping<'pixelUnshuffle'> = {
  exportLayer(writer, layer, [input]) {
    const { factor, channels = 1 } = layer;
    if (factor === 1) return addAffine(writer, input, layer);
    const blocks = writer.addNode('SpaceToDepth', [input], { blocksize: BigInt(factor) });
    if (channels === 1) return addAffine(writer, blocks, layer);
    // SpaceToDepth orders its output by position in the block and then by channel; the layer does the reverse.
    const blockSize = factor ** 2;
    const order = createArray(
      channels * blockSize,
      (index) => (index % blockSize) * channels + Math.floor(index / blockSize),
    );
    return addAffine(writer, writer.addNode('Gather', [blocks, writer.addIntegers(order)], { axis: 1n }), layer);
  },
};

export const PIXEL_SHUFFLE: LayerMapping<'pixelShuffle'> = {
  exportLayer(writer, layer, [input]) {
    const attributes = { blocksize: BigInt(layer.factor), mode: 'CRD' };
    return addAffine(writer, layer.factor === 1 ? input : writer.addNode('DepthToSpace', [input], attributes), layer);
  },
};

export const FEATURES: LayerMapping<'features'> = {
  exportLayer(writer, { gains, offsets }, [input]) {
    const addColumnValues = (values: number[]) => writer.addFloats([values.length, 1, 1], values);
    return writer.addNode('Add', [writer.addNode('Mul', [input, addColumnValues(gains)]), addColumnValues(offsets)]);
  },
};

export const VALUES: LayerMapping<'values'> = {
  exportLayer: (writer, layer, [input]) => addAffine(writer, input, layer),
};
