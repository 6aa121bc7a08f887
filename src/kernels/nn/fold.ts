// The kernels that fold a transposed convolution into the next convolution; see src/nn/folds.ts.
import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import type { Tensor } from './interfaces.ts';
import { computeShape, describeDestination } from './tensor.ts';

const THREADS = 32;

/** Writes the folded weights and biases into `master`, starting at `firstWeight` and `firstBias`. */
export const foldWeights = (
  fold: shaders.Fold,
  { firstWeight, firstBias }: Record<'firstWeight' | 'firstBias', number>,
  master: Region,
) =>
  createDispatch(shaders.foldWeights, {
    options: { THREADS },
    params: { fold, firstWeight, firstBias },
    buffers: { master },
    workgroups: [ceilDiv(fold.inputs, THREADS), fold.outputs],
  });

/** Corrects the border pixels of `sums`, which a convolution in the mode `folded` computed from `source`. */
export function correctFoldedBorder(fold: shaders.Fold, master: Region, source: Tensor, sums: Tensor): Dispatch[] {
  const { width, height, images } = sums;
  const borderValues = scratch(4 * images * fold.intermediateChannels * 2 * (width + 2 + height));
  const { options, params, buffers } = describeDestination({ tensor: sums, accumulate: true });
  const describeStage = (channels: number) => ({
    options: { ...options, THREADS },
    params: { ...params, source: computeShape(source), fold },
    workgroups: [ceilDiv(Math.max(width + 2, height), THREADS), 4, images * ceilDiv(channels, 4)] as const,
  });
  return [
    createDispatch(shaders.computeBorderValues, {
      ...describeStage(fold.intermediateChannels),
      buffers: { borderValues, master, source: source.region },
    }),
    createDispatch(shaders.correctBorder, {
      ...describeStage(fold.outputs),
      buffers: { ...buffers, borderValues, master },
    }),
  ];
}
