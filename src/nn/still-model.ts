import { buildGraph, type WeightSet } from './graph.ts';
import type { Model } from './model.ts';
import { getFrameCount, type Layer } from './network.ts';

/**
 * Returns a single-frame model whose output equals that of `model` on the frame repeated. The first convolution's
 * weights are summed over the frames, so a still image costs no extra arithmetic. A single-frame model is returned
 * unchanged.
 */
export function createStillModel(model: Model): Model {
  const frameCount = getFrameCount(model.network);
  if (frameCount === 1) return model;
  const graph = buildGraph(model.network);
  const { inputs, outputs, taps, firstWeight, firstBias } = graph.weightSets.values().next().value as WeightSet;
  const rowLength = (inputs * taps) / frameCount;
  const summed = new Float32Array(outputs * rowLength);
  for (const [index, weight] of model.parameters.subarray(firstWeight, firstBias).entries()) {
    const summedIndex = Math.floor(index / (inputs * taps)) * rowLength + (index % rowLength);
    summed[summedIndex] = (summed[summedIndex] as number) + weight;
  }
  const parameters = new Float32Array(summed.length + graph.parameterCount - firstBias);
  parameters.set(summed);
  parameters.set(model.parameters.subarray(firstBias), summed.length);
  const [{ frames: _, ...first }, ...others] = model.network.layers as [Layer & { frames?: number }, ...Layer[]];
  return { ...model, network: { ...model.network, layers: [first as Layer, ...others] }, parameters };
}
