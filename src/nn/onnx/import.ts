import { fromBinary } from '@bufbuild/protobuf';
import { type GraphProto, type ModelProto, ModelProtoSchema, type NodeProto, type ValueInfoProto } from 'onnx-buf';
import { formatCount, runWithErrorContext } from '../../data/schema.ts';
import { buildGraph, MAX_STRIDE_PX } from '../graph.ts';
import type { Model } from '../model.ts';
import { assembleModel } from './assembly.ts';
import {
  decodeConstant,
  type ExternalFiles,
  formatList,
  getElementType,
  getExternalReference,
  isFloatType,
} from './constants.ts';
import { findDespecklerNetwork } from './despeckler-graph.ts';
import { fuseSteps } from './fusion.ts';
import { checkOperators, type SourceGraph, traceGraph } from './trace.ts';

/** Earlier opsets define Resize, Pad, Clip and Slice differently. */
const MIN_OPSET_VERSION = 11;

export type ReadExternalData = (location: string) => Uint8Array | Promise<Uint8Array>;

function decodeModelProto(file: Uint8Array) {
  const message = 'the file is truncated, or is not an ONNX model';
  let model: ModelProto;
  try {
    model = fromBinary(ModelProtoSchema, file);
  } catch (cause) {
    throw new Error(message, { cause });
  }
  // The opsets are stored after the graph, so a file that ends between two fields lacks them.
  const opset = model.opsetImport.find(({ domain }) => ['', 'ai.onnx'].includes(domain));
  if (!model.graph || !opset) throw new Error(message);
  if (opset.version < MIN_OPSET_VERSION)
    throw new Error(`opset ${opset.version} is not supported; export with opset_version=${MIN_OPSET_VERSION} or later`);
  return { model, graph: model.graph, opsetVersion: Number(opset.version) };
}

function getOnlyValue(kind: 'input' | 'output', values: ValueInfoProto[]): ValueInfoProto {
  const [value, ...otherValues] = values;
  if (value && otherValues.length === 0) return value;
  const names = formatList(values.map(({ name }) => name));
  throw new Error(`the graph must have one ${kind}, but it has ${formatCount(values.length, kind)}: ${names}`);
}

/** Returns the size of each axis of `input`, or for a dynamic axis its name, which may be empty. */
function readDimensions({ type }: ValueInfoProto): (number | string)[] {
  const tensorType = type?.value.case === 'tensorType' ? type.value.value : undefined;
  if (!isFloatType(getElementType(tensorType?.elemType ?? 0))) throw new Error('it must have a floating-point type');
  const dimensions = (tensorType?.shape?.dim ?? []).map(({ value }) => {
    if (value.case === 'dimValue' && value.value > 0) return Number(value.value);
    return value.case === 'dimParam' ? value.value : '';
  });
  if (![2, 4].includes(dimensions.length) || typeof dimensions[1] !== 'number') {
    throw new Error(
      `its shape must be [images, channels, height, width] or [rows, columns], with a fixed second axis, not ${formatList(dimensions)}`,
    );
  }
  return dimensions;
}

/** Returns the nodes that `output` depends on, and the names of the values that they read. */
function pruneNodes(nodes: NodeProto[], output: string) {
  const usedNames = new Set([output]);
  const usedNodes = nodes.toReversed().filter((node) => {
    if (!node.output.some((name) => name && usedNames.has(name))) return false;
    for (const name of node.input) usedNames.add(name);
    return true;
  });
  return { nodes: usedNodes.reverse(), usedNames };
}

async function readExternalFiles(graph: GraphProto, readExternalData?: ReadExternalData): Promise<ExternalFiles> {
  const tensors = [
    ...graph.initializer,
    ...graph.node.flatMap(({ attribute }) => attribute.flatMap(({ t }) => t ?? [])),
  ];
  const files: ExternalFiles = new Map();
  for (const location of new Set(tensors.flatMap((tensor) => getExternalReference(tensor)?.get('location') ?? []))) {
    if (/^([/\\]|[a-z]+:)/i.test(location) || location.split(/[/\\]/).includes('..'))
      throw new Error(`the external data file ${location} must be inside the model's directory`);
    if (!readExternalData) throw new Error(`the weights are in the file ${location}; pass readExternalData to read it`);
    files.set(location, await readExternalData(location));
  }
  return files;
}

/** Imports `graph` for an input whose dynamic axes have `dynamicSizes`. Axes with the same name get the same size. */
function importAtSize(
  name: string,
  graph: SourceGraph,
  dimensions: (number | string)[],
  dynamicSizes: number[],
): Model {
  const shape = dimensions.map((dimension, axis) =>
    typeof dimension === 'number'
      ? dimension
      : (dynamicSizes[dimension ? dimensions.lastIndexOf(dimension) : axis] as number),
  );
  return assembleModel(name, fuseSteps(traceGraph(graph, shape), graph.context.isTable));
}

export async function decodeOnnx(file: Uint8Array, readExternalData?: ReadExternalData): Promise<Model> {
  const { model: modelProto, graph, opsetVersion } = decodeModelProto(file);
  const initializerNames = new Set(graph.initializer.map(({ name }) => name));
  const input = getOnlyValue(
    'input',
    graph.input.filter(({ name }) => !initializerNames.has(name)),
  );
  const dimensions = runWithErrorContext(`input ${input.name}`, () => readDimensions(input));
  const output = getOnlyValue('output', graph.output).name;
  const network = findDespecklerNetwork(modelProto) ?? { nodes: graph.node, input: input.name, output };
  const { nodes, usedNames } = pruneNodes(network.nodes, network.output);
  checkOperators(nodes);

  const externalFiles = await readExternalFiles(graph, readExternalData);
  const constants = new Map(
    graph.initializer
      .filter(({ name }) => usedNames.has(name))
      .map((tensor) => [
        tensor.name,
        runWithErrorContext(`tensor ${tensor.name}`, () => decodeConstant(tensor, externalFiles)),
      ]),
  );
  const isTable = dimensions.slice(2).every((size) => size === 1);
  const source = { ...network, nodes, constants, context: { opsetVersion, isTable, externalFiles } };
  const model = importAtSize(graph.name, source, dimensions, [2, 0, 4 * MAX_STRIDE_PX, 6 * MAX_STRIDE_PX]);
  if (dimensions.every((size) => typeof size === 'number')) return model;

  // A second size, at odd multiples of the stride, exposes a graph that does more than the network does, such as
  // resizing to a fixed size or padding to a larger multiple.
  const { stridePx } = buildGraph(model.network);
  const sizes = [3, 0, 5 * stridePx, 3 * stridePx];
  return runWithErrorContext(`at a size of ${sizes[2]} x ${sizes[3]}`, () => {
    const { network: secondNetwork, parameters } = importAtSize(graph.name, source, dimensions, sizes);
    const isSameModel =
      JSON.stringify(secondNetwork) === JSON.stringify(model.network) &&
      parameters.every((value, index) => value === model.parameters[index]);
    if (!isSameModel) throw new Error("the graph's layers or weights depend on the size of its input");
    return model;
  });
}
