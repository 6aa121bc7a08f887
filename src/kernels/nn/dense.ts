import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv, createArray } from '../../util/math.ts';
import type { Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';
import type { GradientBuffers } from './conv-gradient.ts';
import type { Destination, Tensor } from './interfaces.ts';
import { computeShape, describeDestination, describeElementwiseGrid, getTensorOptions } from './tensor.ts';

const THREADS = 32;

/** The maximum number of columns in a table of samples. */
export const MAX_COLUMNS = 64;

export interface DenseWeights {
  /** The master weights. */
  weights: Region;
  size: shaders.DenseSize;
}

/**
 * A dense layer with the activation `mode`. The mode `backward` computes the input gradient from the output gradient.
 */
export function describeDense(
  source: Tensor,
  destination: Destination,
  { weights, size }: DenseWeights,
  mode: 'tanh' | 'relu' | 'none' | 'backward',
): Dispatch {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  return createDispatch(shaders.dense, {
    options: { ...options, ...grid.options, MODE: mode },
    params: { ...params, source: computeShape(source), size },
    buffers: { ...buffers, source: source.region, weights },
    workgroups: grid.workgroups,
  });
}

export const describeDenseGradient = (
  input: Tensor,
  outputGradient: Tensor,
  {
    size,
    gradientBuffers,
    accumulate,
  }: { size: shaders.DenseSize; gradientBuffers: GradientBuffers; accumulate: boolean },
): Dispatch =>
  createDispatch(shaders.denseGradient, {
    options: { ...getTensorOptions(input.path), THREADS },
    params: { source: computeShape(input), size, accumulate: Number(accumulate) },
    buffers: { ...gradientBuffers, source: input.region, outputGradient: outputGradient.region },
    workgroups: [ceilDiv(size.groupInputs + 1, 4), size.outputs],
  });

export const groupIntoVec4s = (values: readonly number[]) =>
  createArray(ceilDiv(values.length, 4), (vec4Index) => {
    const [a = 0, b = 0, c = 0, d = 0] = values.slice(4 * vec4Index, 4 * vec4Index + 4);
    return [a, b, c, d] as const;
  });

/** `table` is one image, with a row for each sample. */
export function describeRowsToTensor(
  table: Images,
  destination: Destination,
  { gains, offsets }: Record<'gains' | 'offsets', readonly number[]>,
): Dispatch {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  return createDispatch(shaders.rowsToTensor, {
    options: { ...options, ...grid.options },
    params: { ...params, columns: table.width, gains: groupIntoVec4s(gains), offsets: groupIntoVec4s(offsets) },
    buffers: { ...buffers, rows: table.region },
    workgroups: grid.workgroups,
  });
}

export function describeTensorToRows(
  source: Tensor,
  table: Images,
  { gain, offset }: Record<'gain' | 'offset', number>,
) {
  const grid = describeElementwiseGrid(source);
  return createDispatch(shaders.tensorToRows, {
    options: { ...getTensorOptions(source.path), ...grid.options },
    params: { source: computeShape(source), columns: table.width, gain, offset },
    buffers: { source: source.region, rows: table.region },
    workgroups: grid.workgroups,
  });
}
