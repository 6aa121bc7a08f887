import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import * as shaders from '../shaders.generated.ts';
import type { Destination, Tensor } from './interfaces.ts';
import { describeDestination, describeElementwiseGrid } from './tensor.ts';

export interface Activation {
  op: 'relu' | 'sigmoid' | 'tanh' | 'softmax';
  /** The slope of `relu` below zero. */
  slope?: number;
}

/** Applies an activation function. With its saved `outputs`, computes its input's gradient from theirs, `source`. */
export function describeActivation(
  source: Tensor,
  destination: Destination,
  { op, slope = 0 }: Activation,
  outputs?: Tensor,
): Dispatch {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  return createDispatch(shaders.activation, {
    options: { ...options, ...grid.options, FUNCTION: op, BACKWARD: !!outputs },
    params: { ...params, channels: source.channels, slope },
    buffers: { ...buffers, source: source.region, outputs: outputs?.region },
    workgroups: grid.workgroups,
  });
}
