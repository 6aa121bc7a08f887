// Sums and concatenations, and the per-channel arithmetic that is later folded into the neighbouring layers.

import { createArray } from '../../../util/math.ts';
import { createBatchNormMap, createUniformMap } from '../../imported-weights.ts';
import { type Constant, formatList } from '../constants.ts';
import { checkSetting, isConstant, type NodeImporter, type NodeReader, normalizeAxis } from '../node-reader.ts';
import type { Activation, ImageShape, Step } from '../steps.ts';
import type { LayerMapping } from './mapping.ts';

/** Returns the value of `constant` for each channel, when it is broadcast to `shape`. */
export function getChannelValues(constant: Constant, shape: number[]): number[] {
  const channelCount = shape[1] as number;
  const leadingAxisCount = shape.length - constant.shape.length;
  const isPerChannel = constant.shape.every(
    (size, axis) => size === 1 || (axis + leadingAxisCount === 1 && size === channelCount),
  );
  if (leadingAxisCount < 0 || !isPerChannel) {
    throw new Error(
      `a constant must have one value, or one for each of the ${channelCount} channels, not the shape ${formatList(constant.shape)}`,
    );
  }
  return createArray(channelCount, (channel) => constant.values[channel % constant.values.length] as number);
}

/** The gain and offset of an activation, given a channel's constant operand. */
type GetAffine = (constant: number) => [gain: number, offset: number];

interface BinaryForms {
  constantRight: GetAffine;
  constantLeft?: GetAffine;
  /** With two activations, the result is `left + rightGain * right`. */
  rightGain?: number;
}

function importSum(node: NodeReader, rightGain: number): Activation {
  const [left, right] = [node.getStep(0), node.getStep(1)];
  const [leftShape, rightShape] = [0, 1].map((index) => formatList(node.getInput(index).shape));
  if (leftShape !== rightShape) throw new Error(`the inputs must have one shape, not ${leftShape} and ${rightShape}`);
  const scaled = node.mapChannels(right, createUniformMap(right.shape[1], rightGain, 0));
  return node.createOutput(node.createStep({ op: 'add' }, [left, scaled]));
}

const createBinaryImporter =
  ({ constantRight, constantLeft, rightGain }: BinaryForms): NodeImporter =>
  (node) => {
    const constantIndex = isConstant(node.getInput(0)) ? 0 : 1;
    if (!isConstant(node.getInput(constantIndex)) && rightGain) return importSum(node, rightGain);
    const getAffine = constantIndex === 0 ? constantLeft : constantRight;
    if (!getAffine) throw new Error('the divisor must be a constant');
    const values = getChannelValues(node.getConstant(constantIndex), node.getInput(1 - constantIndex).shape);
    const map = values.map(getAffine).map(([gain, offset], source) => ({ source, gain, offset }));
    return node.createOutput(node.mapChannels(node.getStep(1 - constantIndex), map));
  };

function importBatchNorm(node: NodeReader): Activation {
  node.ignoreAttributes('momentum');
  // Before opset 14, training mode is marked only by the outputs that hold the updated statistics.
  if (node.readInteger('training_mode') || node.outputCount > 1)
    throw new Error('it was exported in training mode; call model.eval() before exporting');
  const input = node.getStep(0);
  const getValues = (index: number) => node.getConstant(index).values;
  const statistics = { scale: getValues(1), shift: getValues(2), mean: getValues(3), variance: getValues(4) };
  const map = createBatchNormMap(input.shape[1], statistics, node.readFloat('epsilon') ?? 1e-5);
  return node.createOutput(node.mapChannels(input, map));
}

export const CHANNEL_MAP_IMPORTERS: Record<string, NodeImporter> = {
  BatchNormalization: importBatchNorm,
  Mul: createBinaryImporter({ constantRight: (gain) => [gain, 0], constantLeft: (gain) => [gain, 0] }),
  Div: createBinaryImporter({ constantRight: (divisor) => [1 / divisor, 0] }),
  Neg(node) {
    const input = node.getStep(0);
    return node.createOutput(node.mapChannels(input, createUniformMap(input.shape[1], -1, 0)));
  },
};

export const ADD: LayerMapping<'add'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('Add', inputs),
  importers: {
    Add: createBinaryImporter({ constantRight: (term) => [1, term], constantLeft: (term) => [1, term], rightGain: 1 }),
    Sub: createBinaryImporter({
      constantRight: (term) => [1, -term],
      constantLeft: (term) => [-1, term],
      rightGain: -1,
    }),
  },
};

export const CONCAT: LayerMapping<'concat'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('Concat', inputs, { axis: 1n }),
  importers: {
    Concat(node) {
      checkSetting('axis', normalizeAxis(node.readInteger('axis') ?? Number.NaN, node.getInput(0).shape.length), 1);
      function concatenate(first: Step, second: Step): Step {
        if (first.shape.with(1, 0).join() !== second.shape.with(1, 0).join())
          throw new Error(
            `the shapes ${formatList(first.shape)} and ${formatList(second.shape)} cannot be concatenated`,
          );
        const shape = first.shape.with(1, first.shape[1] + second.shape[1]) as ImageShape;
        return node.createStep({ op: 'concat' }, [first, second], shape);
      }
      return node.createOutput(node.inputs.map((_, index) => node.getStep(index)).reduce(concatenate));
    },
  },
};
