import type { BatchSize } from '../kernels/images.ts';
import type { Tensor } from '../kernels/nn/interfaces.ts';
import { scratchTensor, sliceChannels } from '../kernels/nn/tensor.ts';
import type { GraphNode } from './graph.ts';
import type { LoweredNetwork } from './lowering.ts';

/**
 * Returns a function from each node to its scratch tensor for a batch of `size`. The tensor has the node's `channels`
 * for activations, and its `trainedChannels` for a gradient.
 */
export function allocateTensors(
  { backend, operations }: LoweredNetwork,
  size: BatchSize,
  channelCountKey: 'channels' | 'trainedChannels',
): (node: GraphNode) => Tensor {
  const slices = operations.flatMap((operation) => (operation.op === 'concat' ? operation.slices : []));
  const tensors = new Map<GraphNode, Tensor>();
  function createTensor(node: GraphNode): Tensor {
    const channels = node[channelCountKey];
    const slice = slices.find((candidate) => candidate.node === node && candidate.isInPlace);
    if (slice) return sliceChannels(getTensor(slice.concat), slice.firstChannel, channels);
    const [width, height] = [size.width / node.scalePx, size.height / node.scalePx];
    return scratchTensor(backend, { images: size.images, width, height, channels });
  }
  const getTensor = (node: GraphNode) => tensors.getOrInsertComputed(node, createTensor);
  return getTensor;
}
