import { runWithErrorContext } from '../data/schema.ts';
import { getLayerType } from './layer-types.ts';
import { assertCondition, type LayerShape, MAX_CHANNELS, type WeightSize } from './layers/layer-type.ts';
import { getFrameCount, type Layer, type Network, parseLayers, takesTable, type WeightedLayer } from './network.ts';

/** As f32, they fit WebGPU's default limit of 128 MiB for a binding. */
export const MAX_PARAMETERS = 32_000_000;
export const MAX_STRIDE_PX = 128;

/** A layer, its edges in the graph, and its inferred shape. */
export interface GraphNode extends LayerShape {
  layer: Layer;
  inputs: GraphNode[];
  consumers: GraphNode[];
}

/** The weights and biases of one or more layers, and their offsets in a model's flat array of parameters. */
export interface WeightSet extends WeightSize {
  name: string;
  op: WeightedLayer['op'];
  firstWeight: number;
  firstBias: number;
}

export interface Graph {
  nodes: GraphNode[];
  weightSets: Map<string, WeightSet>;
  parameterCount: number;
  /** The channels of an image or the columns of a table. Neighbouring frames are not counted. */
  inputChannels: number;
  outputChannels: number;
  /** Image sides must be multiples of this. */
  stridePx: number;
  /** An output pixel depends on no input further away than this. */
  haloPx: number;
  macsPerPixel: number;
}

function connectLayers(network: Network): GraphNode[] {
  const { layers } = network;
  const [first, last] = takesTable(network) ? ['features', 'values'] : ['pixelUnshuffle', 'pixelShuffle'];
  // A table's samples are stored as adjacent pixels, so it allows only the layers that read a single pixel.
  const networkKind = takesTable(network) ? 'table' : 'images';
  const nodes = new Map<string, GraphNode>();
  for (const [index, layer] of layers.entries()) {
    runWithErrorContext(`layer ${layer.name}`, () => {
      assertCondition(!nodes.has(layer.name), 'an earlier layer has the same name');
      assertCondition((layer.op === first) === (index === 0), `${first} must come first, and only there`);
      assertCondition((layer.op === last) === (index === layers.length - 1), `${last} must come last, and only there`);
      const layerType = getLayerType(layer);
      assertCondition(
        (layerType.networkKind ?? networkKind) === networkKind,
        `${layer.op} is not allowed in a network that starts with ${first}`,
      );
      const inputs = layer.inputs.map((name) => {
        const input = nodes.get(name);
        assertCondition(input, `the input ${name} is not an earlier layer`);
        return input;
      });
      const node: GraphNode = { ...layerType.inferShape(layer, ...inputs), layer, inputs, consumers: [] };
      assertCondition(
        node.scalePx >= 1 && node.scalePx <= MAX_STRIDE_PX,
        `the scale must be from 1 to ${MAX_STRIDE_PX} px, not ${node.scalePx}`,
      );
      assertCondition(node.channels <= MAX_CHANNELS, `channels must be at most ${MAX_CHANNELS}, not ${node.channels}`);
      for (const input of inputs) input.consumers.push(node);
      nodes.set(layer.name, node);
    });
  }
  return [...nodes.values()];
}

/** The first input of any layer but the first. */
export const getFirstInput = (node: GraphNode) => node.inputs[0] as GraphNode;

export const getWeightSet = (graph: Graph, layer: WeightedLayer) => graph.weightSets.get(layer.weights) as WeightSet;

/** Validates a network's layers, and derives its shapes, parameter offsets, stride and halo. */
export function buildGraph(network: Network): Graph {
  const nodes = connectLayers(network);
  const weightSets = new Map<string, WeightSet>();
  let parameterCount = 0;
  let macsPerPixel = 0;
  for (const node of nodes) {
    const { layer } = node;
    assertCondition(
      node.consumers.length > 0 || node === nodes.at(-1),
      `layer ${layer.name}: no later layer reads its output`,
    );
    if (!('weights' in layer)) continue;
    const input = getFirstInput(node);
    const size = getLayerType(layer).getWeightSize?.(layer, input.channels) as WeightSize;
    const weightCount = size.taps * size.inputs * size.outputs;
    macsPerPixel += weightCount / Math.max(input.scalePx, node.scalePx) ** 2;
    const offsets = { firstWeight: parameterCount, firstBias: parameterCount + weightCount };
    const weightSet = { name: layer.weights, op: layer.op, ...size, ...offsets };
    const shared = weightSets.getOrInsert(layer.weights, weightSet);
    if (shared === weightSet) parameterCount += weightCount + size.outputs;
    const [expected, actual] = [shared, weightSet].map(
      ({ op, shape, stride }) => `${op} ${shape.join(' x ')} of stride ${stride}`,
    );
    assertCondition(
      actual === expected,
      `layer ${layer.name}: the shared weights ${layer.weights} have another shape: ${expected}, not ${actual}`,
    );
  }
  // createStillModel sums that convolution's weights over the frames.
  const [stem, ...otherConsumers] = nodes[0]?.consumers ?? [];
  const stemWeights = stem?.layer.op === 'conv' && otherConsumers.length === 0 ? stem.layer.weights : undefined;
  const stemUseCount = network.layers.filter((layer) => 'weights' in layer && layer.weights === stemWeights).length;
  assertCondition(
    getFrameCount(network) === 1 || stemUseCount === 1,
    'a first layer with frames must feed only one convolution, with unshared weights',
  );
  assertCondition(parameterCount > 0, 'the network has no weights');
  assertCondition(
    parameterCount <= MAX_PARAMETERS,
    `${parameterCount} parameters exceed the limit of ${MAX_PARAMETERS}`,
  );
  const [first, last] = [nodes[0], nodes.at(-1)] as [GraphNode, GraphNode];
  return {
    nodes,
    weightSets,
    parameterCount,
    inputChannels: first.channels / first.scalePx ** 2 / getFrameCount(network),
    outputChannels: last.channels,
    stridePx: Math.max(...nodes.map((node) => node.scalePx)),
    haloPx: last.receptiveFieldRadiusPx,
    macsPerPixel,
  };
}

/** Validates a network, such as the contents of a JSON file, and returns a copy. An error names the wrong layer. */
export function parseNetwork(value: unknown): Network {
  const network = parseLayers(value);
  buildGraph(network);
  return network;
}

/** The named tensors that make up a flat array of parameters. */
export const listParameterTensors = (graph: Graph) =>
  [...graph.weightSets.values()].flatMap(({ name, shape, outputs, firstWeight, firstBias }) => [
    { name: `${name}.weight`, shape, start: firstWeight, end: firstBias },
    { name: `${name}.bias`, shape: [outputs], start: firstBias, end: firstBias + outputs },
  ]);
