// The vector backend's pooling, upsampling and additions.
import { createDispatch, type Dispatch } from '../../../runtime/shader.ts';
import { ceilDiv } from '../../../util/math.ts';
import * as shaders from '../../shaders.generated.ts';
import type { Resampling, Tensor } from '../interfaces.ts';
import { CHANNEL_ALIGNMENT, computeShape, getTensorOptions } from '../tensor.ts';

/** The column and row, each 0 or 1, within a block of 2 x 2 pixels. */
export type Phase = readonly [number, number];

const TILE_COLUMNS = 8;

/** resample_vector.wgsl writes whole blocks of channels, and has no derivative of tanh. */
export const fitsVectorResampling = ({ destination: { tensor, gate } }: Resampling) =>
  tensor.channels % CHANNEL_ALIGNMENT === 0 && gate?.slope !== 'tanh';

export function describeVectorResampling(
  laneCount: number,
  resampling: Omit<Resampling, 'mode'> & { mode: Resampling['mode'] | 'subsample'; phase?: Phase },
): Dispatch {
  const { mode, source, scale = 1, addend, unpooled, phase = [0, 0] } = resampling;
  const { tensor, gate, accumulate = false } = resampling.destination;
  const blockCount = ceilDiv(tensor.channels, CHANNEL_ALIGNMENT);
  return createDispatch(shaders.resampleVector, {
    options: {
      ...getTensorOptions(source.path),
      LANES: laneCount,
      MODE: mode,
      ADDEND: !!addend,
      GATED: !!gate,
      ACCUMULATE: accumulate,
    },
    params: {
      source: computeShape(source),
      destination: computeShape(tensor),
      phase,
      blockCount,
      scale,
      gateSlope: Number(gate?.slope ?? 1),
      zero: 0,
    },
    buffers: {
      destination: tensor.region,
      source: source.region,
      gate: gate?.activations.region,
      operand: (addend ?? unpooled)?.region,
    },
    workgroups: [
      ceilDiv(tensor.width, TILE_COLUMNS),
      Math.min(source.height, tensor.height),
      tensor.images * blockCount,
    ],
  });
}

/** Copies one pixel of each 2 x 2 block of `source` to `tensor`. */
export const describeSubsampling = (laneCount: number, source: Tensor, tensor: Tensor, phase: Phase) =>
  describeVectorResampling(laneCount, { mode: 'subsample', source, destination: { tensor }, phase });
