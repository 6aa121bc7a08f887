import { scratchBatch, sliceImages } from '../kernels/images.ts';
import type { GradientBuffers } from '../kernels/nn/conv-gradient.ts';
import { countLossPartials } from '../kernels/nn/loss.ts';
import { getOutputSize } from '../nn/batch-shapes.ts';
import type { WeightSet } from '../nn/graph.ts';
import { describeTrainingPass, type LoadedNetwork } from '../nn/passes.ts';
import type { Region } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { getLoss, getLossType, type LossRecipe } from './losses.ts';
import type { PairLoader } from './pairs.ts';

export interface BatchDescriptor {
  network: LoadedNetwork;
  loader: PairLoader;
  recipe: LossRecipe;
  /** The number of images in each forward and backward pass. It divides the batch size. */
  chunkImageCount: number;
  gradientBuffers: GradientBuffers;
}

export const computeLossPartialsBytes = ({ loader, chunkImageCount }: BatchDescriptor) =>
  8 * countLossPartials({ ...loader.target, images: chunkImageCount }) * (loader.target.images / chunkImageCount);

/** The dispatches that load the next batch, write its loss to `partials` and, if `backward`, compute the gradient. */
export function describeBatch(batchDescriptor: BatchDescriptor, partials: Region, backward: boolean): Dispatch[] {
  const { network, loader, recipe, chunkImageCount, gradientBuffers } = batchDescriptor;
  const loss = getLoss(recipe);
  const batchLoss = getLossType(loss).describeBatch(loss, loader, recipe);
  const dispatches = [...network.weights.pack, ...loader.dispatches, ...batchLoss.prepare];

  const [batchImageCount, { state }] = [loader.input.images, gradientBuffers];
  const writtenWeightSets = new Set<WeightSet>();
  for (let firstImage = 0; firstImage < batchImageCount; firstImage += chunkImageCount) {
    const input = sliceImages(loader.input, firstImage, chunkImageCount);
    const targets = sliceImages(loader.target, firstImage, chunkImageCount);
    const outputSize = getOutputSize(network.graph, input);
    const [outputs, gradient] = [scratchBatch(outputSize), scratchBatch(outputSize)];
    const pass = describeTrainingPass(network, input, outputs);
    dispatches.push(
      ...pass.forward,
      ...batchLoss.describeChunk(
        { outputs, targets, gradient, firstImage, batchImageCount, partials, state },
        backward,
      ),
      ...(backward ? pass.describeBackward(gradient, gradientBuffers, writtenWeightSets) : []),
    );
  }
  return dispatches;
}
