// The forward and backward dispatches of a lowered network. Each type of layer describes its own; see layer-types.ts.
import type { Images } from '../kernels/images.ts';
import { describeConv } from '../kernels/nn/conv.ts';
import { describeConvGradient, type GradientBuffers } from '../kernels/nn/conv-gradient.ts';
import { describeDenseGradient } from '../kernels/nn/dense.ts';
import { correctFoldedBorder } from '../kernels/nn/fold.ts';
import type { ConvBackend, Destination, Tensor } from '../kernels/nn/interfaces.ts';
import { describeMaxPoolBackward } from '../kernels/nn/resample.ts';
import { isHalfPrecision } from '../kernels/nn/tensor.ts';
import type { Buffers, Region } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { checkBatchSizes } from './batch-shapes.ts';
import { buildGraph, type Graph, type GraphNode, getWeightSet, type WeightSet } from './graph.ts';
import { getLayerType } from './layer-types.ts';
import type { BackwardOperands, ForwardOperands } from './layers/layer-type.ts';
import { type LoweredNetwork, lowerGraph, type Operation } from './lowering.ts';
import type { Model } from './model.ts';
import { getActivation, type WeightedLayer } from './network.ts';
import { createPackedWeights, type PackedWeights } from './packed-weights.ts';
import { allocateTensors } from './tensor-allocation.ts';

/** A lowered network with its weights on one device. */
export interface LoadedNetwork extends LoweredNetwork {
  weights: PackedWeights;
}

/** Loads a model for inference. `weights.pack` must run once before any convolution. */
export function loadNetwork(buffers: Buffers, backend: ConvBackend, { network, parameters }: Model): LoadedNetwork {
  const lowered = lowerGraph(buildGraph(network), backend, 'inference');
  const master = new Float32Array(lowered.masterLength);
  master.set(parameters);
  return { ...lowered, weights: createPackedWeights(buffers, lowered, buffers.upload(master)) };
}

/** Loads a network for training. `weights.pack` must run after each update of `master`. */
export function loadTrainingNetwork(
  buffers: Buffers,
  backend: ConvBackend,
  graph: Graph,
  master: Region,
): LoadedNetwork {
  const lowered = lowerGraph(graph, backend, 'training');
  return { ...lowered, weights: createPackedWeights(buffers, lowered, master) };
}

interface ForwardContext extends LoadedNetwork {
  input: Images;
  output: Images;
  getActivations(node: GraphNode): Tensor;
}

/** The nodes whose tensors an operation reads. They differ from its layer's inputs after a fusion. */
function listSources(operation: Operation): GraphNode[] {
  if (operation.op === 'add') return [operation.source, operation.addend];
  if (operation.op === 'conv') return [operation.source, operation.upsampledAddend ?? []].flat();
  return operation.node.inputs;
}

function getOperands(operation: Operation, context: ForwardContext): ForwardOperands {
  const { graph, weights, input, output, getActivations } = context;
  return {
    sources: listSources(operation).map(getActivations) as ForwardOperands['sources'],
    destination: { tensor: getActivations(operation.node) },
    input,
    output,
    getWeights() {
      const weightSet = getWeightSet(graph, operation.node.layer as WeightedLayer);
      return {
        ...weightSet,
        master: weights.master,
        getForward: () => weights.getForward(weightSet),
        getBias: () => weights.getBias(weightSet),
        getBackward: (channelCount) => weights.getBackward(weightSet, channelCount),
      };
    },
  };
}

function describeOperation(operation: Operation, context: ForwardContext): Dispatch | Dispatch[] {
  const { layer } = operation.node;
  if (operation.op !== 'foldedConv') return getLayerType(layer).describeForward(layer, getOperands(operation, context));
  const { weights, getActivations } = context;
  const { fold, foldedSet, skipSet, skip, slope } = operation;
  const [source, destination] = [getActivations(operation.source), { tensor: getActivations(operation.node) }];
  const bias = { region: weights.getBias(foldedSet), slope };
  return [
    ...describeConv({ ...weights.getForward(foldedSet), source, destination }),
    ...correctFoldedBorder(fold, weights.master, source, destination.tensor),
    ...describeConv({ ...weights.getForward(skipSet), source: getActivations(skip), destination, bias, resumed: true }),
  ];
}

function prepareForward(network: LoadedNetwork, input: Images, output: Images) {
  const { graph, operations } = network;
  checkBatchSizes(graph, input, output);
  const size = operations[0]?.op === 'features' ? { images: 1, width: input.height, height: 1 } : input;
  const context = { ...network, input, output, getActivations: allocateTensors(network, size, 'channels') };
  return { size, context, dispatches: operations.flatMap((operation) => describeOperation(operation, context)) };
}

/**
 * The dispatches that compute `output` from `input`, whose sides must be multiples of the network's stride. A table is
 * one image, with a row for each sample. A bundle that calls only this omits the backward pass.
 */
export const describeForward = (network: LoadedNetwork, input: Images, output: Images): Dispatch[] =>
  prepareForward(network, input, output).dispatches;

export interface NetworkPass {
  forward: Dispatch[];
  /** Writes the parameter gradients. Those of `writtenWeightSets` are accumulated; other sets are added to it. */
  describeBackward(
    outputGradient: Images,
    gradientBuffers: GradientBuffers,
    writtenWeightSets: Set<WeightSet>,
  ): Dispatch[];
}

/** As `describeForward`, with the backward pass that reads the same activations. */
export function describeTrainingPass(network: LoadedNetwork, input: Images, output: Images): NetworkPass {
  const { size, context, dispatches } = prepareForward(network, input, output);
  return {
    forward: dispatches,
    describeBackward(outputGradient, gradientBuffers, writtenWeightSets) {
      const getGradient = allocateTensors(network, size, 'trainedChannels');
      const overflowed = isHalfPrecision(network.backend) ? gradientBuffers.overflowed : undefined;
      const writtenNodes = new Set<GraphNode>();
      function createDestination(node: GraphNode): Destination {
        const slope = getActivation(node.layer);
        const gate = slope === 1 ? undefined : { activations: context.getActivations(node), slope };
        const accumulate = writtenNodes.has(node);
        writtenNodes.add(node);
        return { tensor: getGradient(node), gate, accumulate, overflowed };
      }
      const getBackwardOperands = (operation: Operation): BackwardOperands => ({
        ...getOperands(operation, context),
        gradient: getGradient(operation.node),
        outputGradient,
        launchers: { describeConvGradient, describeDenseGradient, describeMaxPoolBackward },
        propagateGradient(sourceIndex, describeWrite) {
          const source = listSources(operation)[sourceIndex] as GraphNode;
          return source.trainedChannels === 0 ? [] : [describeWrite(createDestination(source))].flat();
        },
        recordParameterWrite() {
          const weightSet = getWeightSet(network.graph, operation.node.layer as WeightedLayer);
          const accumulate = writtenWeightSets.has(weightSet);
          writtenWeightSets.add(weightSet);
          return { gradientBuffers, accumulate };
        },
      });
      return network.operations.toReversed().flatMap((operation) => {
        const { layer, trainedChannels } = operation.node;
        return trainedChannels === 0 ? [] : getLayerType(layer).describeBackward(layer, getBackwardOperands(operation));
      });
    },
  };
}
