// The sizes of a network's input and output. On the GPU, a table is one image with a row for each sample.
import { formatCount } from '../data/schema.ts';
import type { BatchSize } from '../kernels/images.ts';
import type { Graph } from './graph.ts';
import { getFrameCount, type Network } from './network.ts';

const readsTable = ({ nodes }: Graph) => nodes[0]?.layer.op === 'features';

export const getOutputSize = (graph: Graph, { images, width, height }: BatchSize): BatchSize =>
  readsTable(graph)
    ? { images, width: graph.outputChannels, height }
    : { images, width, height, planeCount: graph.outputChannels };

/** Kernels have no bounds checks, so every pass checks its input and, if it is given, its output. */
export function checkBatchSizes(graph: Graph, input: BatchSize, output?: BatchSize): void {
  const { nodes, stridePx, inputChannels, outputChannels } = graph;
  const [key, noun] = readsTable(graph) ? (['width', 'column'] as const) : (['planeCount', 'channel'] as const);
  for (const [size, node, verb, expected] of [
    [input, nodes[0], 'reads', inputChannels],
    [output, nodes.at(-1), 'writes', outputChannels],
  ] as const) {
    const actual = size ? (size[key] ?? 1) : expected;
    if (actual !== expected)
      throw new RangeError(`the layer ${node?.layer.name} ${verb} ${formatCount(expected, noun)}, not ${actual}`);
  }
  if (input.width % stridePx !== 0 || input.height % stridePx !== 0)
    throw new RangeError(`this network needs sides in multiples of ${stridePx}, not ${input.width} x ${input.height}`);
}

/**
 * Converts the shape `[images, channels, height, width]` or `[rows, columns]`. If `network` reads neighbouring frames,
 * that many channels are its frames.
 */
export function convertShapeToSize(shape: readonly number[], network?: Network): BatchSize {
  const [count = 0, channels = 0, height = 0, width = 0] = shape;
  if (shape.length === 2) return { images: 1, width: channels, height: count };
  const key = network && getFrameCount(network) === channels ? 'frameCount' : 'planeCount';
  return { images: count, width, height, [key]: channels };
}
