// Evaluates the nodes whose inputs are all constants. Exporters use them to compute sizes, pads and weights.

import { countElements } from '../../formats/arrays.ts';
import type { ElementType } from '../../formats/tensor-values.ts';
import { computeSum, createArray } from '../../util/math.ts';
import { type Constant, createConstant, createVector, formatList } from './constants.ts';
import { type NodeImporter, type NodeReader, normalizeAxis } from './node-reader.ts';
import { broadcastValue, computeBroadcastShape } from './rearrangements.ts';

const getOperands = (node: NodeReader, minCount = 1) =>
  createArray(Math.max(node.inputs.length, minCount), (index) => node.getConstant(index));

/** The result has `resultType`, or else that of the last operand. An integer type truncates it, as Div requires. */
function evaluateElementwise(operands: Constant[], compute: (...values: number[]) => number, resultType?: ElementType) {
  const shape = computeBroadcastShape(operands.map((operand) => operand.shape));
  const expanded = operands.map((operand) =>
    operand.shape.join() === shape.join() ? operand : broadcastValue(operand, shape),
  );
  return createConstant(resultType ?? (operands.at(-1) as Constant).type, shape, (index) =>
    compute(...expanded.map(({ values }) => values[index] as number)),
  );
}

const createEvaluator =
  (compute: (...values: number[]) => number, resultType?: ElementType): NodeImporter =>
  (node) =>
    evaluateElementwise(getOperands(node, compute.length), compute, resultType);

function evaluateConcat(node: NodeReader): Constant {
  const [{ type, shape }, parts] = [node.getConstant(0), getOperands(node)];
  const axis = normalizeAxis(node.readInteger('axis') ?? Number.NaN, shape.length);
  if (parts.some((part) => part.shape.toSpliced(axis, 1).join() !== shape.toSpliced(axis, 1).join()))
    throw new Error(`the shapes ${parts.map((part) => formatList(part.shape)).join(', ')} cannot be concatenated`);
  function* listValues() {
    for (let row = 0; row < countElements(shape.slice(0, axis)); row++) {
      for (const part of parts) {
        const rowLength = countElements(part.shape.slice(axis));
        yield* part.values.subarray(row * rowLength, (row + 1) * rowLength);
      }
    }
  }
  const [values, size] = [listValues(), computeSum(parts.map((part) => part.shape[axis] as number))];
  return createConstant(type, shape.with(axis, size), () => values.next().value as number);
}

function evaluateConstant(node: NodeReader): Constant {
  const createScalar = (type: ElementType, value?: number) =>
    value === undefined ? undefined : createConstant(type, [], () => value);
  const [integers, floats] = [node.readIntegers('value_ints'), node.readFloats('value_floats')];
  const constant =
    node.readTensor('value') ??
    createScalar('I64', node.readInteger('value_int')) ??
    createScalar('F32', node.readFloat('value_float')) ??
    (integers ? createVector('I64', integers) : floats && createVector('F32', floats));
  if (!constant) throw new Error('the value must be a dense tensor of numbers');
  return constant;
}

export const CONSTANT_OPERATORS: Record<string, NodeImporter> = {
  Constant: evaluateConstant,
  ConstantOfShape(node) {
    const { type, values } = node.readTensor('value') ?? createVector('F32', [0]);
    return createConstant(type, [...node.getConstant(0).values], () => values[0] as number);
  },
  Concat: evaluateConcat,
  Add: createEvaluator((left, right) => left + right),
  Sub: createEvaluator((left, right) => left - right),
  Mul: createEvaluator((left, right) => left * right),
  Div: createEvaluator((left, right) => left / right),
  Mod(node) {
    // Without `fmod`, the remainder has the sign of the divisor.
    const hasDividendSign = node.readInteger('fmod');
    return evaluateElementwise(getOperands(node, 2), (left, right) =>
      hasDividendSign ? left % right : ((left % right) + right) % right,
    );
  },
  Neg: createEvaluator((value) => -value),
  Floor: createEvaluator(Math.floor),
  Ceil: createEvaluator(Math.ceil),
  Sqrt: createEvaluator(Math.sqrt),
  Min: createEvaluator((first, ...others) => Math.min(first, ...others)),
  Max: createEvaluator((first, ...others) => Math.max(first, ...others)),
  Equal: createEvaluator((left, right) => Number(left === right), 'BOOL'),
  Where: createEvaluator((condition, left, right) => (condition ? left : right)),
};
