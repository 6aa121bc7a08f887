import { buildGraph, listParameterTensors } from '../../src/nn/graph.ts';
import type { Model } from '../../src/nn/model.ts';
import type { Layer, Network } from '../../src/nn/network.ts';

/** Applies `convert` to each of a model's weight and bias tensors, in PyTorch's layout, and returns them by name. */
export const convertTensors = <Tensor>(
  { network, parameters }: Model,
  convert: (values: Float32Array<ArrayBuffer>, shape: number[]) => Tensor,
): Record<string, Tensor> =>
  Object.fromEntries(
    listParameterTensors(buildGraph(network)).map(({ name, shape, start, end }) => [
      name,
      convert(parameters.slice(start, end), shape),
    ]),
  );

/** A framework's implementation of each kind of layer in the built-in image networks. */
export type LayerOps<Tensor> = {
  [Op in Exclude<Layer['op'], 'features' | 'dense' | 'values' | 'bilinearUpsample' | 'relu' | 'tanh' | 'softmax'>]: (
    layer: Layer & { op: Op },
    ...inputs: Tensor[]
  ) => Tensor;
};

/**
 * Runs `network` on `image` with a framework's `ops`. `retain` is for frameworks that count references: it is applied
 * to every use of a layer's output except the last.
 */
export function runLayers<Tensor>(
  network: Network,
  ops: LayerOps<Tensor>,
  image: Tensor,
  retain = (value: Tensor) => value,
): Tensor {
  const outputs: Record<string, { value: Tensor; remainingUses: number }> = {};
  let value = image;
  for (const { layer, consumers } of buildGraph(network).nodes) {
    const inputs = layer.inputs.map((name) => {
      const output = outputs[name];
      return --output.remainingUses > 0 ? retain(output.value) : output.value;
    });
    const runLayer = ops[layer.op as keyof typeof ops] as (layer: Layer, ...inputs: Tensor[]) => Tensor;
    value = runLayer(layer, ...(inputs.length > 0 ? inputs : [image]));
    outputs[layer.name] = { value, remainingUses: consumers.length };
  }
  return value;
}
