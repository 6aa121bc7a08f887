import { createArray } from '../../../util/math.ts';
import { type Constant, checkTensorSize, createVector, formatList } from '../constants.ts';
import { checkSetting, type NodeReader, normalizeAxis } from '../node-reader.ts';
import { transposeValue } from '../rearrangements.ts';
import type { Activation, ImageShape, Operation, Step } from '../steps.ts';
import { addRectifier } from './activations.ts';
import { getChannelValues } from './arithmetic.ts';
import type { LayerMapping } from './mapping.ts';
import { doubleShape, halveShape } from './resampling.ts';

const listOperands = (input: string, { weights }: { weights: string }) => [
  input,
  `${weights}.weight`,
  `${weights}.bias`,
];

/** The zeros on each side of the input. */
const getPadding = (kernelSize: number) => (kernelSize === 3 ? 1 : 0);

const createWindowAttributes = (kernelSize: number, stride: number) => ({
  kernel_shape: [kernelSize, kernelSize],
  pads: createArray(4, () => getPadding(kernelSize)),
  strides: [stride, stride],
});

/** Converts the weights of `groupCount` independent groups to those of one group, with zeros between the groups. */
function mergeGroups(weights: Constant, groupCount: number): Constant {
  if (groupCount === 1) return weights;
  const [rowCount, groupSize] = weights.shape as [number, number];
  if (!(groupCount > 1 && rowCount % groupCount === 0))
    throw new Error(`group must divide ${rowCount} channels, not ${groupCount}`);
  const shape = weights.shape.with(1, groupSize * groupCount);
  const values = new Float32Array(checkTensorSize(shape));
  const rowLength = weights.values.length / rowCount;
  for (let row = 0; row < rowCount; row++) {
    const group = Math.floor((row * groupCount) / rowCount);
    values.set(weights.values.subarray(row * rowLength, (row + 1) * rowLength), (row * groupCount + group) * rowLength);
  }
  return { ...weights, shape, values };
}

/** Returns the weights of a 2-D convolution with a square kernel, as one group. */
function readKernel(node: NodeReader, ...supportedSizes: number[]) {
  const weights = node.getConstant(1);
  const kernelShape = weights.shape.slice(2);
  checkSetting('the kernel', kernelShape, ...supportedSizes.map((size) => [size, size]));
  checkSetting('kernel_shape', node.readIntegers('kernel_shape'), kernelShape);
  checkSetting('dilations', node.readIntegers('dilations'), [1, 1]);
  return { weights: mergeGroups(weights, node.readInteger('group') ?? 1), kernelSize: kernelShape[0] as number };
}

/** Creates the step of a layer with weights. Its output has `shape`, with as many channels as the weights give. */
function createWeightedOutput(
  node: NodeReader,
  input: Step,
  { weights, biases }: { weights: Constant; biases?: ArrayLike<number> },
  createOperation: (channelCount: number) => Operation,
  shape = input.shape,
): Activation {
  const isTransposed = createOperation(1).op === 'transposedConv';
  const [outputCount, inputCount] = (isTransposed ? weights.shape.slice(0, 2).reverse() : weights.shape) as [
    number,
    number,
  ];
  checkSetting('the number of input channels', input.shape[1], inputCount);
  checkSetting('the number of biases', biases?.length, outputCount);
  const step = node.createStep(createOperation(outputCount), [input], shape.with(1, outputCount) as ImageShape);
  step.parameters = {
    name: /^(.+)\.weight$/.exec(weights.name ?? '')?.[1] ?? node.name,
    shape: weights.shape,
    isTransposed,
    weights: weights.values,
    biases: biases ?? new Float32Array(outputCount),
  };
  return node.createOutput(step);
}

const createDense = (channels: number): Operation => ({ op: 'dense', channels, groups: 1, activation: 'none' });

/** Returns the zeros that the node adds at the top, left, bottom and right of an input of `shape`. */
function readPads(node: NodeReader, shape: number[], kernelSize: number, stride: number): number[] {
  const [autoPad = 'NOTSET', pads = [0, 0, 0, 0]] = [node.readString('auto_pad'), node.readIntegers('pads')];
  checkSetting('auto_pad', autoPad, 'NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER');
  if (!autoPad.startsWith('SAME')) return pads;
  const totals = shape.slice(2).map((size) => Math.max(kernelSize - (size % stride || stride), 0));
  const roundings = autoPad === 'SAME_UPPER' ? [Math.floor, Math.ceil] : [Math.ceil, Math.floor];
  return roundings.flatMap((round) => totals.map((total) => round(total / 2)));
}

function importConv(node: NodeReader): Activation {
  const { padding, ...paddedInput } = node.getActivation(0);
  const input = padding ? paddedInput.step : node.getStep(0);
  const { weights, kernelSize } = readKernel(node, ...(node.context.isTable ? [1] : [1, 2, 3]));
  const strides = node.readIntegers('strides') ?? [1, 1];
  checkSetting('strides', strides, ...(kernelSize === 2 ? [] : [[1, 1]]), [2, 2]);
  const stride = strides[0] as 1 | 2;
  const shape = stride === 1 ? input.shape : halveShape(input);

  const pads = readPads(node, paddedInput.shape, kernelSize, stride).map(
    (pad, side) => pad + (padding?.pads[side] ?? 0),
  );
  // With a stride of 2, the last pad may be one less or more, since no window reads it.
  const isCentred = [0, 1].every((axis) => {
    const [before, after, size] = [pads[axis], pads[axis + 2], input.shape[axis + 2]] as [number, number, number];
    const outputSize = Math.floor((before + size + after - kernelSize) / stride) + 1;
    return before === getPadding(kernelSize) && outputSize === shape[axis + 2];
  });
  if (!isCentred)
    throw new Error(
      `a kernel of ${kernelSize} x ${kernelSize} needs pads of ${getPadding(kernelSize)}, not ${formatList(pads)}`,
    );

  const biases = node.getValues(2);
  if (node.context.isTable)
    return createWeightedOutput(
      node,
      input,
      { weights: { ...weights, shape: weights.shape.slice(0, 2) }, biases },
      createDense,
    );
  const settings = { ...(kernelSize !== 3 && { kernelSize: kernelSize as 1 | 2 }), ...(stride === 2 && { stride }) };
  return createWeightedOutput(
    node,
    input,
    { weights, biases },
    (channels) => ({ op: 'conv', channels, slope: 1, ...settings }),
    shape,
  );
}

/** The zeros stay pending, because only a convolution can add them. */
function importPad(node: NodeReader): Activation {
  const [value, mode] = [node.getActivation(0), node.readString('mode')];
  const rank = value.shape.length;
  const axes = node.getValues(3)?.map((axis) => normalizeAxis(axis, rank)) ?? value.shape.map((_, axis) => axis);
  const amounts = [...node.getConstant(1).values];
  if (amounts.every((amount) => amount === 0)) return value;
  checkSetting('mode', mode, 'constant');
  checkSetting('constant_value', node.getValues(2)?.[0], 0);
  const getAmount = (axis: number, end: number) =>
    axes.includes(axis) ? (amounts[end * axes.length + axes.indexOf(axis)] as number) : 0;
  const pads = [0, 1].flatMap((end) => [2, 3].map((axis) => getAmount(axis, end)));
  const padsOtherAxes = [0, 1].some((end) => getAmount(0, end) !== 0 || getAmount(1, end) !== 0);
  if (padsOtherAxes || !pads.every((pad) => pad >= 0))
    throw new Error(`the pads must only add rows and columns, not ${formatList(amounts)}`);
  const input = node.getStep(0);
  const shape = input.shape.map((size, axis) => size + getAmount(axis, 0) + getAmount(axis, 1));
  return { step: input, shape, padding: { pads, nodeName: node.name } };
}

function importTransposedConv(node: NodeReader): Activation {
  const input = node.getStep(0);
  const { weights, kernelSize } = readKernel(node, 2, 3);
  const padding = getPadding(kernelSize);
  checkSetting('auto_pad', node.readString('auto_pad'), 'NOTSET');
  checkSetting('strides', node.readIntegers('strides') ?? [1, 1], [2, 2]);
  const context = `for a kernel of ${kernelSize} x ${kernelSize},`;
  checkSetting(`${context} pads`, node.readIntegers('pads') ?? [0, 0, 0, 0], [padding, padding, padding, padding]);
  checkSetting(`${context} output_padding`, node.readIntegers('output_padding') ?? [0, 0], [padding, padding]);
  return createWeightedOutput(
    node,
    input,
    { weights, biases: node.getValues(2) },
    (channels) => ({ op: 'transposedConv', channels, slope: 1, ...(kernelSize === 2 && { kernelSize }) }),
    doubleShape(input),
  );
}

/** Imports `alpha * input * weights + beta * bias`. MatMul has none of Gemm's attributes, and so takes their defaults. */
function importMatrixProduct(node: NodeReader): Activation {
  const matrix = node.getConstant(1);
  checkSetting('the rank of the input', node.getInput(0).shape.length, 2);
  checkSetting('the rank of the weights', matrix.shape.length, 2);
  checkSetting('transA', node.readInteger('transA'), 0);
  const [alpha = 1, beta = 1] = [node.readFloat('alpha'), node.readFloat('beta')];
  const weights = node.readInteger('transB') ? matrix : transposeValue(matrix, [1, 0]);
  const bias = node.inputs[2] ? node.getConstant(2) : createVector('F32', [0]);
  const parameters = {
    weights: { ...weights, values: weights.values.map((weight) => alpha * weight) },
    biases: getChannelValues(bias, [1, weights.shape[0] as number]).map((value) => beta * value),
  };
  return createWeightedOutput(node, node.getStep(0), parameters, createDense);
}

export const CONV: LayerMapping<'conv'> = {
  exportLayer(writer, layer, [input]) {
    const attributes = createWindowAttributes(layer.kernelSize ?? 3, layer.stride ?? 1);
    return addRectifier(writer, writer.addNode('Conv', listOperands(input, layer), attributes), layer.slope);
  },
  importers: { Conv: importConv, Pad: importPad },
};

export const TRANSPOSED_CONV: LayerMapping<'transposedConv'> = {
  exportLayer(writer, layer, [input]) {
    const { kernelSize = 3, slope } = layer;
    const padding = getPadding(kernelSize);
    const attributes = { ...createWindowAttributes(kernelSize, 2), output_padding: [padding, padding] };
    return addRectifier(writer, writer.addNode('ConvTranspose', listOperands(input, layer), attributes), slope);
  },
  importers: { ConvTranspose: importTransposedConv },
};

/** It is exported as a 1 x 1 convolution, which has groups and also applies to images. */
export const DENSE: LayerMapping<'dense'> = {
  exportLayer(writer, layer, [input]) {
    const sum = writer.addNode('Conv', listOperands(input, layer), {
      kernel_shape: [1, 1],
      group: BigInt(layer.groups),
    });
    if (layer.activation === 'tanh') return writer.addNode('Tanh', [sum]);
    return addRectifier(writer, sum, layer.activation === 'relu' ? 0 : 1);
  },
  importers: { Gemm: importMatrixProduct, MatMul: importMatrixProduct },
};
