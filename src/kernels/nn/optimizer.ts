import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import type { ConvBackend } from './interfaces.ts';
import { isHalfPrecision } from './tensor.ts';

const THREADS = 256;

/** The grid of shaders/nn/include/parameter_index.wgsl. One row of workgroups has at most 2^15 of them. */
function computeWorkgroups(count: number) {
  const rowCount = ceilDiv(count, THREADS << 15);
  return [ceilDiv(count, THREADS * rowCount), rowCount] as const;
}

export type Schedule = ShaderParams<typeof shaders.updateTrainState>;

export const updateTrainState = (
  schedule: Schedule,
  buffers: Record<'state' | 'overflowed' | 'lossPartials', Region>,
) => createDispatch(shaders.updateTrainState, { options: { THREADS: 64 }, params: schedule, buffers, workgroups: [1] });

export function applyAdam(
  { betas, epsilon }: { betas: readonly [number, number]; epsilon: number },
  buffers: Record<'weights' | 'moments' | 'gradient' | 'state', Region> & { steps?: Region; deferred?: Region },
): Dispatch {
  const count = buffers.weights.sizeBytes / 4;
  const params = { betas, epsilon, count };
  const options = { THREADS, DEFERRING: buffers.deferred !== undefined };
  return createDispatch(shaders.adam, { options, params, buffers, workgroups: computeWorkgroups(count) });
}

/**
 * Fills `packed` with the master weights at `masterIndices`. Without indices, it copies them in order and pads with
 * zeros.
 */
export function packWeights(
  backend: ConvBackend,
  buffers: Record<'packed' | 'master', Region> & { masterIndices?: Region },
): Dispatch {
  const count = buffers.packed.sizeBytes / backend.bytesPerValue;
  const options = { THREADS, HALF: isHalfPrecision(backend), PERMUTED: buffers.masterIndices !== undefined };
  return createDispatch(shaders.packWeights, {
    options,
    params: { count },
    buffers,
    workgroups: computeWorkgroups(count),
  });
}

export function symmetriseGradient(buffers: Record<'gradient' | 'tiedIndices', Region>): Dispatch {
  const count = buffers.tiedIndices.sizeBytes / 4;
  return createDispatch(shaders.symmetrise, {
    options: { THREADS },
    params: { count },
    buffers,
    workgroups: computeWorkgroups(count),
  });
}
