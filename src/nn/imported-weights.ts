// The weights of an imported layer, and the per-channel arithmetic that is folded into them.

import { countElements } from '../formats/arrays.ts';
import { createArray } from '../util/math.ts';
import { buildGraph, type WeightSet } from './graph.ts';
import type { Model } from './model.ts';
import type { Network } from './network.ts';

export interface LayerWeights {
  /** As in PyTorch: the output channels are axis 0, or axis 1 if `isTransposed`. */
  shape: number[];
  isTransposed: boolean;
  weights: ArrayLike<number>;
  biases: ArrayLike<number>;
}

/** One entry for each output channel, whose value is `gain * input[source] + offset`. */
export type ChannelMap = { source: number; gain: number; offset: number }[];

export const createUniformMap = (channelCount: number, gain: number, offset: number): ChannelMap =>
  createArray(channelCount, (source) => ({ source, gain, offset }));

/** Returns the map that applies `first`, and then `second`. */
export const composeMaps = (first: ChannelMap, second: ChannelMap): ChannelMap =>
  second.map(({ source, gain, offset }) => {
    const inner = first[source] as ChannelMap[number];
    return { source: inner.source, gain: gain * inner.gain, offset: gain * inner.offset + offset };
  });

/** Batch normalisation at inference: `scale * (x - mean) / sqrt(variance + epsilon) + shift`. */
export function createBatchNormMap(
  channelCount: number,
  statistics: Record<'scale' | 'shift' | 'mean' | 'variance', ArrayLike<number>>,
  epsilon: number,
): ChannelMap {
  for (const [name, { length }] of Object.entries(statistics)) {
    if (length !== channelCount) throw new Error(`its ${name} must have ${channelCount} values, not ${length}`);
  }
  const { scale, shift, mean, variance } = statistics;
  return createArray(channelCount, (source) => {
    const gain = (scale[source] as number) / Math.sqrt((variance[source] as number) + epsilon);
    return { source, gain, offset: (shift[source] as number) - gain * (mean[source] as number) };
  });
}

/** Returns the weights of one layer that computes `map` of the output of `layer`, which must have no activation. */
export function foldChannelMap(layer: LayerWeights, map: ChannelMap): LayerWeights {
  const axis = layer.isTransposed ? 1 : 0;
  const shape = layer.shape.with(axis, map.length);
  const rowLength = countElements(shape.slice(axis + 1));
  const weights = new Float32Array(countElements(shape));
  for (let row = 0; row * rowLength < weights.length; row++) {
    const { source, gain } = map[row % map.length] as ChannelMap[number];
    const sourceRow = Math.floor(row / map.length) * layer.biases.length + source;
    for (let index = 0; index < rowLength; index++)
      weights[row * rowLength + index] = gain * (layer.weights[sourceRow * rowLength + index] as number);
  }
  const biases = map.map(({ source, gain, offset }) => gain * (layer.biases[source] as number) + offset);
  return { ...layer, shape, weights, biases };
}

/** Creates a model of `network`, with the values that `getWeights` returns for each of its weight sets. */
export function createImportedModel(network: Network, getWeights: (weightSet: WeightSet) => LayerWeights): Model {
  const graph = buildGraph(network);
  const parameters = new Float32Array(graph.parameterCount);
  for (const [name, weightSet] of graph.weightSets) {
    const { firstWeight, firstBias, outputs } = weightSet;
    const { weights, biases } = getWeights(weightSet);
    parameters.set(weights, firstWeight);
    parameters.set(biases, firstBias);
    if (!parameters.subarray(firstWeight, firstBias + outputs).every(Number.isFinite))
      throw new Error(`the weights ${name} hold values that are not finite`);
  }
  return { network, parameters, recipes: [] };
}
