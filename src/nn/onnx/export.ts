import { create, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { buildGraph, listParameterTensors } from '../graph.ts';
import type { Model } from '../model.ts';
import { type Layer, type Network, takesTable } from '../network.ts';
import { createStillModel } from '../still-model.ts';
import { addDespecklerNodes, PRODUCER_NAME } from './despeckler-graph.ts';
import { createValueInfo, GraphWriter } from './graph-writer.ts';
import { LAYER_MAPPINGS } from './layers/index.ts';
import type { LayerMapping } from './layers/mapping.ts';

const OPSET_VERSION = 17n;
const IR_VERSION = 8n;

/** Adds the nodes of every layer, and returns the name of the last one's result. */
function addLayers(writer: GraphWriter, { layers }: Network, input: string): string {
  const values = new Map<string, string>();
  let value = input;
  for (const layer of layers) {
    const [firstInput = input, ...otherInputs] = layer.inputs.map((name) => values.get(name) as string);
    writer.scope = layer.name;
    value = (LAYER_MAPPINGS[layer.op] as LayerMapping<Layer['op']>).exportLayer(writer, layer, [
      firstInput,
      ...otherInputs,
    ]);
    values.set(layer.name, value);
  }
  return value;
}

/** See `exportOnnx`. */
export function encodeOnnx(source: Model, isDespeckler = false): Uint8Array {
  const { network, parameters } = createStillModel(source);
  const graph = buildGraph(network);
  const { stridePx, inputChannels, outputChannels } = graph;
  if (isDespeckler && (takesTable(network) || inputChannels !== 1 || outputChannels !== 1))
    throw new Error(`a despeckler maps a grey image to a grey image, and the network ${network.name} does not`);

  const writer = new GraphWriter();
  for (const { name, shape, start, end } of listParameterTensors(graph)) {
    // A dense layer is a 1 x 1 convolution.
    writer.addFloats(shape.length === 2 ? [...shape, 1, 1] : shape, parameters.subarray(start, end), name);
  }
  const addNetwork = (input: string) => addLayers(writer, network, input);
  if (isDespeckler) addDespecklerNodes(writer, 'input', stridePx, addNetwork, 'output');
  else writer.addNode('Identity', [addNetwork('input')], {}, 'output');

  const getShape = (channelCount: number) =>
    takesTable(network) ? ['samples', channelCount, 1, 1] : ['images', channelCount, 'height', 'width'];
  const model = create(ModelProtoSchema, {
    irVersion: IR_VERSION,
    opsetImport: [{ domain: '', version: OPSET_VERSION }],
    producerName: PRODUCER_NAME,
    graph: {
      name: network.name,
      node: writer.node,
      initializer: writer.initializer,
      input: [createValueInfo('input', getShape(inputChannels))],
      output: [createValueInfo('output', getShape(outputChannels))],
    },
  });
  if (isDespeckler) model.docString = 'Grey levels in [0, 1], at any height and width.';
  else if (stridePx > 1) model.docString = `Height and width must be multiples of ${stridePx}.`;
  return toBinary(ModelProtoSchema, model);
}
