// Lowers a graph of layers to a list of fused operations. Every fusion is decided here; passes.ts only describes them.
//   Fused upsampling        add(upsample(a), b) is one operation.
//   Sum on load             conv(add(upsample(a), b)) is one operation, for inference on a backend that supports it.
//   In-place concatenation  A layer writes directly into its channels of a concatenation (concat.ts).
//   Fold                    conv(concat(transposedConv(a), b)) is one operation, for inference (folds.ts).
import type { ConvBackend } from '../kernels/nn/interfaces.ts';
import { findInPlaceConcat, getChannelOffset } from './concat.ts';
import { type FoldedLayers, findFolds } from './folds.ts';
import { type Graph, type GraphNode, getFirstInput, getWeightSet, type WeightSet } from './graph.ts';
import type { Layer } from './network.ts';

export type Purpose = 'inference' | 'training';

/** The channels of `concat`, from `firstChannel` on, that hold `node`. If `isInPlace`, `node` has no other tensor. */
export interface ConcatSlice {
  concat: GraphNode;
  node: GraphNode;
  firstChannel: number;
  isInPlace: boolean;
}

/** Computes `node`. A layer that no fusion affects is its own operation, and reads `source`, its first input. */
export type Operation = { node: GraphNode; source: GraphNode } & (
  | Exclude<Layer, { op: 'conv' | 'transposedConv' | 'add' | 'concat' }>
  | { op: 'conv'; weightSet: WeightSet; slope: number; upsampledAddend?: GraphNode }
  | ({ op: 'foldedConv'; slope: number } & FoldedLayers)
  // `source` is upsampled if it has half the size of `addend`.
  | { op: 'add'; addend: GraphNode }
  | { op: 'concat'; slices: ConcatSlice[] }
);

export interface LoweredNetwork {
  graph: Graph;
  backend: ConvBackend;
  purpose: Purpose;
  /** In forward order. */
  operations: Operation[];
  /** The number of master weights: the model's parameters, then the folded weights. */
  masterLength: number;
}

function getOnlyConsumer({ consumers }: GraphNode, op: Layer['op']): GraphNode | undefined {
  return consumers.length === 1 && consumers[0]?.layer.op === op ? consumers[0] : undefined;
}

const isFusedUpsample = (node: GraphNode) =>
  node.layer.op === 'upsample' && getOnlyConsumer(node, 'add')?.inputs[0] === node;

/** Whether `node` is add(upsample(a), b), and its only consumer is a convolution that can add a and b as it loads them. */
function canSumOnLoad(node: GraphNode): boolean {
  const conv = getOnlyConsumer(node, 'conv');
  if (conv?.scalePx !== node.scalePx) return false;
  // A convolution that writes into a concatenation might share a buffer with a or b.
  return node.layer.op === 'add' && isFusedUpsample(getFirstInput(node)) && !findInPlaceConcat(conv);
}

/** The two terms of an addition. A fused upsampling is replaced by its input. */
function getTerms(add: GraphNode) {
  const [first, addend] = add.inputs as [GraphNode, GraphNode];
  return { source: isFusedUpsample(first) ? getFirstInput(first) : first, addend };
}

export function lowerGraph(graph: Graph, backend: ConvBackend, purpose: Purpose): LoweredNetwork {
  // The backward pass needs the input of every convolution, so training stores them all.
  const isInference = purpose === 'inference';
  const { folds, masterLength } = isInference
    ? findFolds(graph)
    : { folds: new Map<GraphNode, FoldedLayers>(), masterLength: graph.parameterCount };
  const sumsOnLoad = isInference && backend.canAddUpsampledOnLoad ? graph.nodes.filter(canSumOnLoad) : [];
  const fusedNodes = new Set([
    ...graph.nodes.filter(isFusedUpsample),
    ...sumsOnLoad,
    ...folds.values().flatMap((fold) => fold.fusedNodes),
  ]);

  function lowerNode(node: GraphNode): Operation {
    const { layer } = node;
    const source = getFirstInput(node);
    switch (layer.op) {
      case 'conv':
      case 'transposedConv': {
        const fold = folds.get(node);
        if (fold) return { op: 'foldedConv', node, slope: layer.slope, ...fold };
        const conv = { op: 'conv', node, weightSet: getWeightSet(graph, layer), slope: layer.slope } as const;
        if (!sumsOnLoad.includes(source)) return { ...conv, source };
        const terms = getTerms(source);
        return { ...conv, source: terms.addend, upsampledAddend: terms.source };
      }
      case 'add':
        return { op: 'add', node, ...getTerms(node) };
      case 'concat': {
        const slices = node.inputs.map((input, inputIndex) => ({
          concat: node,
          node: input,
          firstChannel: getChannelOffset(node, inputIndex),
          isInPlace: findInPlaceConcat(input) === node,
        }));
        return { op: 'concat', node, source, slices };
      }
      default:
        return { ...layer, node, source };
    }
  }

  const operations = graph.nodes.filter((node) => !fusedNodes.has(node)).map(lowerNode);
  return { graph, backend, purpose, operations, masterLength };
}
