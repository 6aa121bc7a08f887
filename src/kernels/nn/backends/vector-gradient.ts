// The vector backend's partial sums of weight and bias gradients.
import { scratch } from '../../../runtime/buffers.ts';
import { createDispatch } from '../../../runtime/shader.ts';
import { ceilDiv, roundUp, splitIntoChunks } from '../../../util/math.ts';
import * as shaders from '../../shaders.generated.ts';
import { describeGradientOperands } from '../conv-gradient.ts';
import type { GradientOperands, Tensor, WeightPartials } from '../interfaces.ts';
import { CHANNEL_ALIGNMENT, computeShape, getTensorOptions } from '../tensor.ts';

/** The tile's width in the window operand. Rows are padded to a multiple of it. */
export const GRADIENT_TILE_COLUMNS = 16;
const TILE_ROWS = 8;
/** Each dispatch adds to all the partial sums, so they should stay in a core's L2 cache. */
const MAX_PARTIAL_BYTES = 512 << 10;
const BIAS_CHUNK_PIXELS = 128;

function describeBiasPartials(laneCount: number, gradient: Tensor) {
  const source = computeShape(gradient);
  const chunkCount = ceilDiv(source.blockPixels, BIAS_CHUNK_PIXELS);
  const columnCount = roundUp(gradient.channels, CHANNEL_ALIGNMENT);
  const region = scratch(4 * chunkCount * columnCount);
  const dispatch = createDispatch(shaders.biasGradientVector, {
    options: { ...getTensorOptions(gradient.path), LANES: laneCount, CHUNK_PIXELS: BIAS_CHUNK_PIXELS },
    params: { source, zero: 0 },
    buffers: { partials: region, source: gradient.region },
    workgroups: [chunkCount, columnCount / CHANNEL_ALIGNMENT],
  });
  return { dispatch, biases: { region, chunkCount, columnCount } };
}

export function describeVectorPartials(laneCount: number, operands: GradientOperands): WeightPartials {
  const { windowOperand, pointwiseOperand, transposed } = operands;
  const windowChannels = computeShape(windowOperand).channels;
  const chunkBytes = 4 * 9 * windowChannels * roundUp(pointwiseOperand.channels, CHANNEL_ALIGNMENT);
  const tile = { rows: TILE_ROWS, columns: GRADIENT_TILE_COLUMNS / (transposed ? 2 : 1) };
  const { weights, options, params, buffers } = describeGradientOperands(operands, tile, (tileCount) =>
    Math.min(tileCount, ceilDiv(MAX_PARTIAL_BYTES, chunkBytes)),
  );
  const tileCount = params.tiles[0] * params.tiles[1] * pointwiseOperand.images;
  const dispatches = splitIntoChunks(tileCount, weights.chunkCount).map(({ first, count }) =>
    createDispatch(shaders.weightGradientVector, {
      options: { ...options, LANES: laneCount, COLUMNS: tile.columns },
      params: { ...params, firstTile: first, zero: 0 },
      buffers,
      workgroups: [(3 * windowChannels) / 4, ceilDiv(pointwiseOperand.channels, laneCount), count],
    }),
  );
  // With a stride of 2, either operand may be the output's gradient, so the caller sums that.
  if (transposed) return { dispatches, weights };
  const { dispatch, biases } = describeBiasPartials(laneCount, pointwiseOperand);
  return { dispatches: [...dispatches, dispatch], weights, biases };
}
