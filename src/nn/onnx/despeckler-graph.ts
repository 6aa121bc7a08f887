// The nodes that make a network give the despeckler's result on a frame of any size.

import type { ModelProto, NodeProto } from 'onnx-buf';
import type { GraphWriter } from './graph-writer.ts';

export const PRODUCER_NAME = 'speckless';
/** No layer's name has a hyphen. */
const SCOPE = 'despeckler-frame';
const [NETWORK_INPUT, NETWORK_OUTPUT] = ['network_input', 'network_output'];

const clampToUnitRange = (writer: GraphWriter, value: string, outputName?: string) =>
  writer.addNode('Clip', [value, writer.addFloats([], [0]), writer.addFloats([], [1])], {}, outputName);

/**
 * Pads `axis` of `value` to a multiple of `stridePx`, as `computeAxisTiling` and mirror.wgsl do. The Pad operator cannot:
 * it has no mirror that repeats the edge pixel. `frameIndices` are the positions of the frame in the padded axis.
 */
function padAxis(writer: GraphWriter, value: string, axis: number, stridePx: number) {
  const compute = (opType: string, ...operands: (string | number)[]) =>
    writer.addNode(
      opType,
      operands.map((operand) => (typeof operand === 'number' ? writer.addIntegers(operand) : operand)),
    );
  const length = compute('Gather', compute('Shape', value), axis);
  const padding = compute('Mod', compute('Neg', length), stridePx);
  const leadingPadding = compute('Div', compute('Add', padding, 1), 2);
  const positions = compute('Sub', compute('Range', 0, compute('Add', length, padding), 1), leadingPadding);
  const period = compute('Mul', length, 2);
  const phases = compute('Mod', positions, period);
  const mirroredIndices = compute('Min', phases, compute('Sub', compute('Sub', period, 1), phases));
  return {
    padded: writer.addNode('Gather', [value, mirroredIndices], { axis: BigInt(axis) }),
    frameIndices: compute('Range', leadingPadding, compute('Add', leadingPadding, length), 1),
  };
}

/** Clamps and pads `input`, calls `addNetwork` on the result, and crops and clamps the value that it returns. */
export function addDespecklerNodes(
  writer: GraphWriter,
  input: string,
  stridePx: number,
  addNetwork: (input: string) => string,
  outputName: string,
): void {
  writer.scope = SCOPE;
  const rows = padAxis(writer, input, 2, stridePx);
  const columns = padAxis(writer, rows.padded, 3, stridePx);
  const result = addNetwork(clampToUnitRange(writer, columns.padded, NETWORK_INPUT));
  writer.addNode('Identity', [result], {}, NETWORK_OUTPUT);
  writer.scope = SCOPE;
  const croppedRows = writer.addNode('Gather', [NETWORK_OUTPUT, rows.frameIndices], { axis: 2n });
  clampToUnitRange(writer, writer.addNode('Gather', [croppedRows, columns.frameIndices], { axis: 3n }), outputName);
}

/**
 * If `model` is a despeckler that Speckless exported, returns the nodes of its network, and the names of that network's
 * input and output. Speckless pads and clamps around any model that it despeckles with.
 */
export function findDespecklerNetwork({ producerName, graph }: ModelProto) {
  const isFrameNode = ({ name }: NodeProto) => name.startsWith(`${SCOPE}/`);
  const [firstIndex, lastIndex] = [NETWORK_INPUT, NETWORK_OUTPUT].map((name) =>
    graph?.node.findIndex(({ output }) => output[0] === name),
  ) as [number, number];
  if (producerName !== PRODUCER_NAME || !graph || firstIndex < 0 || lastIndex < firstIndex) return undefined;
  // A graph that was extended with other nodes is imported as any other.
  if (!graph.node.toSpliced(firstIndex + 1, lastIndex - firstIndex).every(isFrameNode)) return undefined;
  return { nodes: graph.node.slice(firstIndex + 1, lastIndex + 1), input: NETWORK_INPUT, output: NETWORK_OUTPUT };
}
