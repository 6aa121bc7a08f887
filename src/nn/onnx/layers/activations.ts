import { countElements } from '../../../formats/arrays.ts';
import { createUniformMap } from '../../imported-weights.ts';
import type { GraphWriter } from '../graph-writer.ts';
import { checkSetting, type NodeReader, normalizeAxis } from '../node-reader.ts';
import type { Activation, Operation, Step } from '../steps.ts';
import type { LayerMapping } from './mapping.ts';

/** Clip is computed by subtracting from its bounds, which costs an f32 result precision in proportion to them. */
const MAX_CLIP_BOUND = 256;
/** Exporters write the largest f32 for an absent bound. */
const UNBOUNDED = 3e38;

/** Adds the activation whose slope below zero is `slope`. */
export function addRectifier(writer: GraphWriter, value: string, slope: number): string {
  if (slope === 1) return value;
  return slope === 0 ? writer.addNode('Relu', [value]) : writer.addNode('LeakyRelu', [value], { alpha: slope });
}

const importPointwise = (node: NodeReader, operation: Operation) =>
  node.createOutput(node.createStep(operation, [node.getStep(0)]));

function importRectifier(node: NodeReader, slope: number): Activation {
  if (!(slope >= 0 && slope <= 1)) throw new Error(`the slope must be from 0 to 1, not ${slope}`);
  return slope === 1 ? node.getActivation(0) : importPointwise(node, { op: 'relu', slope });
}

/** max(x, bound) = bound + relu(x - bound), and min(x, bound) = bound - relu(bound - x). */
function importClip(node: NodeReader): Activation {
  function applyBound(input: Step, sign: 1 | -1, bound = -sign * UNBOUNDED): Step {
    if (sign * bound <= -UNBOUNDED) return input;
    if (!(Math.abs(bound) <= MAX_CLIP_BOUND))
      throw new Error(`the bounds must be from ${-MAX_CLIP_BOUND} to ${MAX_CLIP_BOUND}, not ${bound}`);
    const excess = node.mapChannels(input, createUniformMap(input.shape[1], sign, -sign * bound));
    const rectified = node.createStep({ op: 'relu', slope: 0 }, [excess]);
    return node.mapChannels(rectified, createUniformMap(input.shape[1], sign, bound));
  }
  return node.createOutput(
    applyBound(applyBound(node.getStep(0), 1, node.getValues(1)?.[0]), -1, node.getValues(2)?.[0]),
  );
}

function importSoftmax(node: NodeReader): Activation {
  const input = node.getActivation(0);
  // Before opset 13, Softmax normalises over `axis` and all later axes together.
  const isFlattened = node.context.opsetVersion < 13;
  const axis = normalizeAxis(node.readInteger('axis') ?? (isFlattened ? 1 : -1), input.shape.length);
  const { step, shape, getSourceIndex } = input;
  const [, channelCount, height, width] = step.shape;
  // For those opsets, PyTorch transposes the channels to the last axis, and back afterwards.
  const hasChannelsLast =
    getSourceIndex &&
    shape.join() === [step.shape[0], width, height, channelCount].join() &&
    Array.from({ length: channelCount }).every((_, channel) => getSourceIndex(channel) === channel * height * width);
  if (hasChannelsLast && axis === 3) return { ...input, step: node.createStep({ op: 'softmax' }, [step]) };
  checkSetting('axis', axis, 1);
  if (isFlattened && countElements(shape.slice(2)) > 1)
    throw new Error(
      'before opset 13, axis 1 normalises over the whole image; only a softmax over channels is supported',
    );
  return importPointwise(node, { op: 'softmax' });
}

export const RELU: LayerMapping<'relu'> = {
  exportLayer: (writer, { slope }, [input]) => addRectifier(writer, input, slope),
  importers: {
    Relu: (node) => importRectifier(node, 0),
    LeakyRelu: (node) => importRectifier(node, node.readFloat('alpha') ?? 0.01),
    PRelu(node) {
      const slopes = new Set(node.getConstant(1).values);
      if (slopes.size !== 1) throw new Error(`all channels must have one slope, not ${slopes.size} different ones`);
      return importRectifier(node, [...slopes][0] as number);
    },
    Clip: importClip,
  },
};

export const SIGMOID: LayerMapping<'sigmoid'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('Sigmoid', inputs),
  importers: { Sigmoid: (node) => importPointwise(node, { op: 'sigmoid' }) },
};

export const TANH: LayerMapping<'tanh'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('Tanh', inputs),
  importers: { Tanh: (node) => importPointwise(node, { op: 'tanh' }) },
};

export const SOFTMAX: LayerMapping<'softmax'> = {
  exportLayer: (writer, _, inputs) => writer.addNode('Softmax', inputs, { axis: 1n }),
  importers: { Softmax: importSoftmax },
};
