// Turns the importer's steps into layers: merges each step with its input where one layer can compute both, and
// expresses what remains of the operations that no layer has as convolutions.

import { runWithErrorContext } from '../../data/schema.ts';
import { createArray } from '../../util/math.ts';
import { type ChannelMap, composeMaps, foldChannelMap } from '../imported-weights.ts';
import { checkTensorSize } from './constants.ts';
import { keepsChannelOrder, type Operation, type Step } from './steps.ts';

type Merged = Pick<Step, 'operation' | 'parameters'> | undefined;

/** Returns the single gain and offset that `map` applies to all of `channelCount` channels, if there is one. */
function findUniformAffine(map: ChannelMap, channelCount: number) {
  const [{ gain, offset }] = map as [ChannelMap[number]];
  const isUniform = map.every((entry) => entry.gain === gain && entry.offset === offset);
  return isUniform && keepsChannelOrder(map, channelCount) ? { gain, offset } : undefined;
}

function mergeIntoInput({ operation: input, shape }: Step, next: Operation): Merged {
  if (input.op === 'pixelUnshuffle' && next.op === 'unshuffle' && input.factor === 1)
    return { operation: { ...input, factor: next.factor } };
  if (next.op !== 'channelMap' || !keepsChannelOrder(next.map, shape[1])) return undefined;
  if (input.op === 'features') {
    const gains = next.map.map(({ gain }, index) => gain * (input.gains[index] as number));
    const offsets = next.map.map(({ gain, offset }, index) => gain * (input.offsets[index] as number) + offset);
    return { operation: { ...input, gains, offsets } };
  }
  const affine = findUniformAffine(next.map, shape[1]);
  if (input.op !== 'pixelUnshuffle' || !affine) return undefined;
  return {
    operation: { ...input, gain: affine.gain * input.gain, offset: affine.gain * input.offset + affine.offset },
  };
}

function mergeIntoOutput({ operation: previous, inputs }: Step, output: Operation): Merged {
  if (output.op === 'pixelShuffle' && previous.op === 'shuffle' && output.factor === 1)
    return { operation: { ...output, factor: previous.factor } };
  if ((output.op !== 'pixelShuffle' && output.op !== 'values') || previous.op !== 'channelMap') return undefined;
  const affine = findUniformAffine(previous.map, (inputs[0] as Step).shape[1]);
  if (!affine) return undefined;
  return {
    operation: { ...output, gain: output.gain * affine.gain, offset: output.gain * affine.offset + output.offset },
  };
}

function mergeIntoWeights({ operation: layer, parameters }: Step, next: Operation): Merged {
  const isLinearConv = (layer.op === 'conv' || layer.op === 'transposedConv') && layer.slope === 1;
  const isLinearDense = layer.op === 'dense' && layer.activation === 'none';
  if (!parameters || !(isLinearConv || isLinearDense)) return undefined;
  if (next.op === 'channelMap') {
    return {
      operation: { ...layer, channels: next.map.length },
      parameters: { ...parameters, ...foldChannelMap(parameters, next.map) },
    };
  }
  if (isLinearConv && next.op === 'relu') return { operation: { ...layer, slope: next.slope }, parameters };
  if (isLinearDense && (next.op === 'tanh' || (next.op === 'relu' && next.slope === 0)))
    return { operation: { ...layer, activation: next.op }, parameters };
  return undefined;
}

function mergeSteps(previous: Step, next: Operation): Merged {
  if (previous.operation.op === 'channelMap' && next.op === 'channelMap')
    return { operation: { op: 'channelMap', map: composeMaps(previous.operation.map, next.map) } };
  return mergeIntoInput(previous, next) ?? mergeIntoWeights(previous, next) ?? mergeIntoOutput(previous, next);
}

/** Lists the steps that `output` depends on, each after its inputs. */
function listSteps(output: Step): Step[] {
  const [steps, pendingSteps] = [new Set<Step>(), [output]];
  for (let step = pendingSteps.at(-1); step; step = pendingSteps.at(-1)) {
    const unlistedInput = step.inputs.find((input) => !steps.has(input));
    if (unlistedInput) pendingSteps.push(unlistedInput);
    else steps.add(pendingSteps.pop() as Step);
  }
  return [...steps];
}

/** Merges each step with its input, in place, while that input has no other consumer. */
function mergeChains(output: Step): void {
  const steps = listSteps(output);
  const uses = Map.groupBy(
    steps.flatMap(({ inputs }) => inputs),
    (input) => input,
  );
  for (const step of steps) {
    for (let [previous] = step.inputs; previous && uses.get(previous)?.length === 1; [previous] = step.inputs) {
      const merged = mergeSteps(previous, step.operation);
      if (!merged) break;
      Object.assign(step, merged, { inputs: previous.inputs, name: step === output ? step.name : previous.name });
    }
  }
}

/** Replaces, in place, an operation that no layer has by a convolution whose rows each have one nonzero weight. */
function lowerToConvolution(step: Step, isTable: boolean): void {
  const { name, operation, shape } = step;
  if (operation.op !== 'channelMap' && operation.op !== 'shuffle' && operation.op !== 'unshuffle') return;
  const [inputCount, channels] = [(step.inputs[0] as Step).shape[1], shape[1]];
  if (operation.op !== 'channelMap' && operation.factor !== 2)
    throw new Error(`a pixel ${operation.op} by ${operation.factor} is supported only at the ends of the network`);

  const isTransposed = operation.op === 'shuffle';
  const kernelShape = operation.op === 'channelMap' ? (isTable ? [] : [1, 1]) : [2, 2];
  const weightShape = [...(isTransposed ? [inputCount, channels] : [channels, inputCount]), ...kernelShape];
  const weights = new Float32Array(checkTensorSize(weightShape));
  const rowCount = weightShape[0] as number;
  // The weights of both shuffles are an identity matrix, in PyTorch's layouts.
  const rows =
    operation.op === 'channelMap' ? operation.map : createArray(rowCount, (source) => ({ source, gain: 1, offset: 0 }));
  for (const [row, { source, gain }] of rows.entries()) weights[(row * weights.length) / rowCount + source] = gain;
  const biases = createArray(channels, (channel) => rows[channel]?.offset ?? 0);
  step.parameters = { name, shape: weightShape, isTransposed, weights, biases };
  const operations = {
    channelMap: isTable
      ? { op: 'dense', channels, groups: 1, activation: 'none' }
      : { op: 'conv', channels, slope: 1, kernelSize: 1 },
    unshuffle: { op: 'conv', channels, slope: 1, kernelSize: 2, stride: 2 },
    shuffle: { op: 'transposedConv', channels, slope: 1, kernelSize: 2 },
  } satisfies Record<string, Operation>;
  step.operation = operations[operation.op];
}

/** Returns the steps up to `output`, in order. Each has the operation of a layer. */
export function fuseSteps(output: Step, isTable: boolean): Step[] {
  mergeChains(output);
  for (const step of listSteps(output))
    runWithErrorContext(`node ${step.name}`, () => lowerToConvolution(step, isTable));
  mergeChains(output);
  return listSteps(output);
}
