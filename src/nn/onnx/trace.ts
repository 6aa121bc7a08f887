// Runs a graph on an input of one shape. Constants and shapes are evaluated, and every other node becomes steps.

import type { NodeProto } from 'onnx-buf';
import { runWithErrorContext } from '../../data/schema.ts';
import { createArray } from '../../util/math.ts';
import { CONSTANT_OPERATORS } from './constant-folding.ts';
import { type Constant, createConstant, createVector, formatList, getElementType, isFloatType } from './constants.ts';
import { CHANNEL_MAP_IMPORTERS } from './layers/arithmetic.ts';
import { LAYER_MAPPINGS } from './layers/index.ts';
import { type GraphContext, isConstant, type NodeImporter, NodeReader, type Value } from './node-reader.ts';
import { REARRANGEMENTS } from './rearrangements.ts';
import { createStep, type ImageShape, type Operation, type Step } from './steps.ts';
import { resolveView } from './views.ts';

/** The part of a graph that its output depends on. */
export interface SourceGraph {
  nodes: NodeProto[];
  constants: Map<string, Constant>;
  input: string;
  output: string;
  context: GraphContext;
}

/** Activations are computed in the precision of the backend, whichever floating-point type the graph gives them. */
function castValue(value: Value, type: Constant['type']): Value {
  if (isConstant(value))
    return { ...value, ...createConstant(type, value.shape, (index) => value.values[index] as number) };
  if (!isFloatType(type)) throw new Error(`only a cast to a floating-point type is supported, not to ${type}`);
  return value;
}

/** The operators that apply to constants and to activations alike. */
const GENERIC_OPERATORS: Record<string, NodeImporter> = {
  ...REARRANGEMENTS,
  Identity: (node) => node.getInput(0),
  Dropout(node) {
    node.ignoreAttributes('ratio', 'seed');
    if (node.getValues(2)?.[0]) throw new Error('it was exported in training mode; call model.eval() before exporting');
    return node.getInput(0);
  },
  Shape: (node) =>
    createVector('I64', node.getInput(0).shape.slice(node.readInteger('start'), node.readInteger('end'))),
  Cast: (node) => castValue(node.getInput(0), getElementType(node.readInteger('to') ?? 0)),
  CastLike(node) {
    const example = node.getInput(1);
    return castValue(node.getInput(0), isConstant(example) ? example.type : 'F32');
  },
};

const ACTIVATION_OPERATORS: Record<string, NodeImporter> = Object.assign(
  {},
  CHANNEL_MAP_IMPORTERS,
  ...Object.values(LAYER_MAPPINGS).map(({ importers }) => importers),
);

const getOperatorName = ({ domain, opType }: NodeProto) =>
  ['', 'ai.onnx'].includes(domain) ? opType : `${domain}.${opType}`;
const getNodeName = ({ name, output }: NodeProto) => name || (output[0] as string);

const findImporter = (operator: string, ...tables: Record<string, NodeImporter>[]) =>
  tables.find((table) => Object.hasOwn(table, operator))?.[operator];

/** Throws if any node has an operator that is never supported. The message lists them all, to save repeated exports. */
export function checkOperators(nodes: NodeProto[]): void {
  const unsupportedNodes = nodes.filter(
    (node) => !findImporter(getOperatorName(node), GENERIC_OPERATORS, ACTIVATION_OPERATORS, CONSTANT_OPERATORS),
  );
  const [operator, ...otherOperators] = new Set(unsupportedNodes.map(getOperatorName));
  if (operator === undefined) return;
  const others = otherOperators.length > 0 ? `; nor are ${otherOperators.join(', ')}, in later nodes` : '';
  throw new Error(
    `node ${getNodeName(unsupportedNodes[0] as NodeProto)}: the operator ${operator} is not supported${others}`,
  );
}

function importNode(node: NodeProto, values: Map<string, Value>, context: GraphContext): Value {
  const inputs = node.input.map((name) => {
    if (name && !values.has(name)) throw new Error(`its input ${name} is not the first output of an earlier node`);
    return values.get(name);
  });
  const isFoldable = inputs.every((value) => !value || isConstant(value));
  const importer = findImporter(node.opType, GENERIC_OPERATORS, isFoldable ? CONSTANT_OPERATORS : ACTIVATION_OPERATORS);
  if (!importer) throw new Error(`this operator is not supported on ${isFoldable ? 'constants' : 'activations'}`);
  const reader = new NodeReader(getNodeName(node), node, inputs, context);
  const value = importer(reader);
  reader.checkAllAttributesRead();
  return value;
}

function createInputStep(shape: ImageShape, isTable: boolean): Step {
  const channels = shape[1];
  const step = createStep({
    name: 'input',
    operation: { op: 'pixelUnshuffle', factor: 1, gain: 1, offset: 0, ...(channels > 1 && { channels }) },
    inputs: [],
    shape,
  });
  if (isTable)
    step.operation = { op: 'features', gains: createArray(channels, () => 1), offsets: createArray(channels, () => 0) };
  return step;
}

function createOutputStep(value: Value | undefined, inputShape: ImageShape, isTable: boolean): Step {
  if (!value || isConstant(value)) throw new Error('it is not computed from the input');
  // A final Squeeze or Reshape leaves the values in the same order.
  const step = value.getSourceIndex || value.padding ? resolveView('output', value) : value.step;
  const [inputSize, outputSize] = [inputShape, step.shape].map((shape) => formatList(shape.slice(2)));
  if (outputSize !== inputSize)
    throw new Error(`its height and width must equal the input's, ${inputSize}, not ${outputSize}`);
  const operation: Operation = isTable
    ? { op: 'values', gain: 1, offset: 0 }
    : { op: 'pixelShuffle', factor: 1, gain: 1, offset: 0 };
  return { name: 'output', operation, inputs: [step], shape: step.shape };
}

/** Returns the last step of the network that `graph` computes on an input of `inputShape`, of rank 2 or 4. */
export function traceGraph({ nodes, constants, input, output, context }: SourceGraph, inputShape: number[]): Step {
  const imageShape = [...inputShape, 1, 1].slice(0, 4) as ImageShape;
  const step = runWithErrorContext(`input ${input}`, () => createInputStep(imageShape, context.isTable));
  const values = new Map<string, Value>([...constants, [input, { step, shape: inputShape }]]);
  for (const node of nodes) {
    const value = runWithErrorContext(`node ${getNodeName(node)} (${node.opType})`, () =>
      importNode(node, values, context),
    );
    values.set(node.output[0] as string, value);
  }
  return runWithErrorContext(`output ${output}`, () =>
    createOutputStep(values.get(output), imageShape, context.isTable),
  );
}
