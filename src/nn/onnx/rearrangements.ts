// Operators that only move elements. They are evaluated on constants, and become views of activations.

import { countElements } from '../../formats/arrays.ts';
import { clamp, createArray } from '../../util/math.ts';
import { createConstant, formatList } from './constants.ts';
import {
  checkSetting,
  isConstant,
  type NodeImporter,
  type NodeReader,
  normalizeAxis,
  type Value,
} from './node-reader.ts';
import { checkUnpadded, type ImageShape } from './steps.ts';
import { ravelIndex, unravelIndex } from './views.ts';

function reshapeValue<Type extends Value>(value: Type, shape: number[]): Type {
  if (!isConstant(value)) checkUnpadded(value);
  if (
    countElements(shape) !== countElements(value.shape) ||
    !shape.every((size) => Number.isInteger(size) && size >= 0)
  )
    throw new Error(`the shape ${formatList(value.shape)} cannot be reshaped to ${formatList(shape)}`);
  return { ...value, shape };
}

/** Returns a value of `shape`, whose element at each position is that of `value` at `getSourcePosition(position)`. */
function moveElements<Type extends Value>(
  value: Type,
  shape: number[],
  getSourcePosition: (position: number[]) => number[],
): Type {
  const mapIndex = (index: number) => ravelIndex(value.shape, getSourcePosition(unravelIndex(shape, index)));
  if (isConstant(value))
    return { ...value, ...createConstant(value.type, shape, (index) => value.values[mapIndex(index)] as number) };
  checkUnpadded(value);
  const { getSourceIndex = (index: number) => index } = value;
  return { ...value, shape, getSourceIndex: (index: number) => getSourceIndex(mapIndex(index)) };
}

export function transposeValue<Type extends Value>(value: Type, permutation: number[]): Type {
  const axes = value.shape.map((_, axis) => axis);
  if (permutation.toSorted((first, second) => first - second).join() !== axes.join())
    throw new Error(`perm must be a permutation of ${formatList(axes)}, not ${formatList(permutation)}`);
  return moveElements(
    value,
    permutation.map((axis) => value.shape[axis] as number),
    (position) => axes.map((axis) => position[permutation.indexOf(axis)] as number),
  );
}

/** Returns the shape to which NumPy's rules broadcast `shapes`. */
export function computeBroadcastShape(shapes: number[][]): number[] {
  const rank = Math.max(...shapes.map(({ length }) => length));
  return createArray(rank, (axis) => {
    const sizes = new Set(shapes.map((shape) => shape.at(axis - rank) ?? 1).filter((size) => size !== 1));
    if (sizes.size > 1) throw new Error(`the shapes ${shapes.map(formatList).join(' and ')} cannot be broadcast`);
    return [...sizes][0] ?? 1;
  });
}

export const broadcastValue = <Type extends Value>(value: Type, shape: number[]): Type =>
  moveElements(value, shape, (position) =>
    value.shape.map((size, axis) => (size === 1 ? 0 : (position.at(axis - value.shape.length) as number))),
  );

/** `axes` is an attribute before opset 13, and an input since. */
const readAxes = (node: NodeReader) => node.readIntegers('axes') ?? node.getValues(1);

function importSlice(node: NodeReader): Value {
  const value = node.getInput(0);
  const [starts = [], ends = [], steps] = [1, 2, 4].map((index) => node.getValues(index));
  const axes = node.getValues(3) ?? starts.map((_, axis) => axis);
  const ranges = value.shape.map((size, axis) => {
    const index = axes.findIndex((slicedAxis) => normalizeAxis(slicedAxis, value.shape.length) === axis);
    if (index < 0) return { start: 0, step: 1, size };
    const step = steps?.[index] ?? 1;
    const resolveBound = (bound = Number.NaN, min: number) =>
      clamp(bound < 0 ? bound + size : bound, min, step > 0 ? size : size - 1);
    const start = resolveBound(starts[index], 0);
    return { start, step, size: Math.max(Math.ceil((resolveBound(ends[index], step > 0 ? 0 : -1) - start) / step), 0) };
  });
  return moveElements(
    value,
    ranges.map(({ size }) => size),
    (position) => ranges.map(({ start, step }, axis) => start + step * (position[axis] as number)),
  );
}

function importGather(node: NodeReader): Value {
  const [value, indices] = [node.getInput(0), node.getConstant(1)];
  const axis = normalizeAxis(node.readInteger('axis') ?? 0, value.shape.length);
  const size = value.shape[axis] as number;
  if (!indices.values.every((index) => index >= -size && index < size))
    throw new Error(`the indices must be from ${-size} to ${size - 1}`);
  const gathered = moveElements(value, value.shape.with(axis, indices.values.length), (position) =>
    position.with(axis, ((indices.values[position[axis] as number] as number) + size) % size),
  );
  return reshapeValue(gathered, value.shape.toSpliced(axis, 1, ...indices.shape));
}

/** The operators below are defined by the ONNX specification as these reshapes and transposes. */
const BLOCK_OPERATORS: Record<string, NodeImporter> = {
  SpaceToDepth(node) {
    const [value, factor] = [node.getInput(0), node.readInteger('blocksize') ?? 0];
    const [images, channels, height, width] = value.shape as ImageShape;
    const blocks = reshapeValue(value, [images, channels, height / factor, factor, width / factor, factor]);
    const shape = [images, channels * factor ** 2, height / factor, width / factor];
    return reshapeValue(transposeValue(blocks, [0, 3, 5, 1, 2, 4]), shape);
  },
  DepthToSpace(node) {
    const [value, factor] = [node.getInput(0), node.readInteger('blocksize') ?? 0];
    const mode = node.readString('mode');
    checkSetting('mode', mode, 'DCR', 'CRD');
    const [images, inputChannels, height, width] = value.shape as ImageShape;
    const channels = inputChannels / factor ** 2;
    const blocks =
      mode === 'CRD'
        ? transposeValue(reshapeValue(value, [images, channels, factor, factor, height, width]), [0, 1, 4, 2, 5, 3])
        : transposeValue(reshapeValue(value, [images, factor, factor, channels, height, width]), [0, 3, 4, 1, 5, 2]);
    return reshapeValue(blocks, [images, channels, height * factor, width * factor]);
  },
};

export const REARRANGEMENTS: Record<string, NodeImporter> = {
  ...BLOCK_OPERATORS,
  Slice: importSlice,
  Gather: importGather,
  Reshape(node) {
    const [value, allowsZero] = [node.getInput(0), node.readInteger('allowzero')];
    const sizes = [...node.getConstant(1).values].map((size, axis) =>
      size === 0 && !allowsZero ? (value.shape[axis] as number) : size,
    );
    const inferredSize = countElements(value.shape) / -countElements(sizes);
    return reshapeValue(value, sizes.includes(-1) ? sizes.with(sizes.indexOf(-1), inferredSize) : sizes);
  },
  Flatten(node) {
    const [value, axis] = [node.getInput(0), node.readInteger('axis') ?? 1];
    return reshapeValue(value, [value.shape.slice(0, axis), value.shape.slice(axis)].map(countElements));
  },
  Squeeze(node) {
    const value = node.getInput(0);
    const axes = readAxes(node)?.map((axis) => normalizeAxis(axis, value.shape.length));
    return reshapeValue(
      value,
      value.shape.filter((size, axis) => (axes ? !axes.includes(axis) : size !== 1)),
    );
  },
  Unsqueeze(node) {
    const [value, axes = []] = [node.getInput(0), readAxes(node)];
    const rank = value.shape.length + axes.length;
    const [newAxes, sizes] = [axes.map((axis) => normalizeAxis(axis, rank)), value.shape.values()];
    return reshapeValue(
      value,
      createArray(rank, (axis) => (newAxes.includes(axis) ? 1 : (sizes.next().value as number))),
    );
  },
  Transpose(node) {
    const value = node.getInput(0);
    return transposeValue(value, node.readIntegers('perm') ?? value.shape.map((_, axis) => axis).reverse());
  },
  Expand(node) {
    const value = node.getInput(0);
    return broadcastValue(value, computeBroadcastShape([value.shape, [...node.getConstant(1).values]]));
  },
};
