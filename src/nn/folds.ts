import type { Fold } from '../kernels/shaders.generated.ts';
import { findInPlaceConcat } from './concat.ts';
import { type Graph, type GraphNode, getFirstInput, getWeightSet, MAX_PARAMETERS, type WeightSet } from './graph.ts';

/**
 * The layers conv(concat(transposedConv(source), skip)). With no activation between the two convolutions, they fold into
 * one transposed convolution of 5 x 5 taps: 25 products for four output pixels instead of 45.
 */
export interface FoldedLayers {
  source: GraphNode;
  skip: GraphNode;
  /** The transposed convolution and the concatenation, which need no tensors. */
  fusedNodes: GraphNode[];
  fold: Fold;
  /** The 5 x 5 weights, which are stored after the model's parameters. */
  foldedSet: WeightSet;
  /** The convolution's weights for the channels of `skip`. */
  skipSet: WeightSet;
}

/** At lower resolutions, folding saves less time than the two dispatches of `correctFoldedBorder` cost. */
const MAX_SCALE_PX = 2;

/** Returns the folds of an inference pass, keyed by their last layer, and the number of master weights including theirs. */
export function findFolds(graph: Graph): { folds: Map<GraphNode, FoldedLayers>; masterLength: number } {
  const folds = new Map<GraphNode, FoldedLayers>();
  let masterLength = graph.parameterCount;
  for (const node of graph.nodes) {
    // A convolution that writes into a concatenation might share a buffer with `source` or `skip`.
    if (node.layer.op !== 'conv' || node.scalePx > MAX_SCALE_PX || findInPlaceConcat(node)) continue;
    const concat = getFirstInput(node);
    if (concat.layer.op !== 'concat') continue;
    const [transposed, skip] = concat.inputs as [GraphNode, GraphNode];
    const fusedNodes = [transposed, concat];
    if (transposed.layer.op !== 'transposedConv' || transposed.layer.slope !== 1) continue;
    if (fusedNodes.some(({ consumers }) => consumers.length > 1)) continue;

    const [first, second] = [getWeightSet(graph, transposed.layer), getWeightSet(graph, node.layer)];
    if (first.taps !== 9 || second.taps !== 9 || second.stride !== 1) continue;
    const weightCount = 25 * first.inputs * second.outputs;
    const firstBias = masterLength + weightCount;
    // With few intermediate channels, the separate layers need fewer products.
    if (weightCount >= 9 * first.outputs * (first.inputs + 4 * second.outputs)) continue;
    // Each use of shared weights is folded separately, so the total needs a limit.
    if (firstBias > MAX_PARAMETERS) continue;
    const offsets = { firstWeight: masterLength, firstBias };
    masterLength = firstBias + second.outputs;
    folds.set(node, {
      source: getFirstInput(transposed),
      skip,
      fusedNodes,
      fold: {
        inputs: first.inputs,
        intermediateChannels: first.outputs,
        outputs: second.outputs,
        convInputs: second.inputs,
        transposedWeight: first.firstWeight,
        transposedBias: first.firstBias,
        convWeight: second.firstWeight,
        convBias: second.firstBias,
      },
      foldedSet: { ...second, ...offsets, name: `${node.layer.name} folded`, inputs: first.inputs, taps: 25 },
      skipSet: { ...second, name: `${node.layer.name} skip`, firstWeight: second.firstWeight + 9 * first.outputs },
    });
  }
  return { folds, masterLength };
}
