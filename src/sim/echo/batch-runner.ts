import { Cluster, OneWayDelay } from '../../kernels/shaders.generated.ts';
import {
  accumulateTraces,
  type BatchExtent,
  computeElementResponses,
  type EchoKernels,
  type ElementModel,
  TILE_PAIRS,
  type TraceAxis,
  type TraceGroup,
} from '../../kernels/sim/echo.ts';
import { accumulateTracesOnVectors, computeVectorSpectraBytes } from '../../kernels/sim/echo-vector.ts';
import { type BufferRegion, type Buffers, writeRegion } from '../../runtime/buffers.ts';
import { runWithErrorScopes } from '../../runtime/errors.ts';
import { createPlans, type Plan } from '../../runtime/plan.ts';
import { encodeStructs } from '../../runtime/struct.ts';
import { type Batch, type BatchCapacity, MAX_CLUSTER_SCATTERERS } from './batches.ts';

/** The state that all batches of one setup share. */
export interface BatchContext {
  kernels: EchoKernels;
  model: ElementModel;
  axis: TraceAxis;
  gains: BufferRegion;
  groups: TraceGroup[];
  maxFrequencies: number;
  maxHalfSamples: number;
}

/** The buffers and the plan that add batches of up to `capacity` to the pair traces. */
export interface BatchRunner {
  capacity: BatchCapacity;
  plan: Plan;
  spectra: BufferRegion;
  /** The caller must capture WebGPU errors with error scopes. */
  submitBatch(batch: Batch): void;
}

export async function createBatchRunner(
  buffers: Buffers,
  { kernels, model, axis, gains, groups, maxFrequencies, maxHalfSamples }: BatchContext,
  capacity: BatchCapacity,
): Promise<BatchRunner> {
  const { device } = buffers;
  const maxTileCount = Math.max(...groups.map(({ tileCount }) => tileCount));
  const { laneCount } = kernels;
  const frequencies = Math.min(capacity.frequencies, maxFrequencies);
  const spectraBytes = laneCount
    ? computeVectorSpectraBytes(frequencies, maxTileCount)
    : 8 * capacity.frequencies * TILE_PAIRS * maxTileCount;
  const inputs = await runWithErrorScopes(device, () => ({
    clusters: buffers.allocate(capacity.clusters * Cluster.sizeBytes),
    delays: buffers.allocate(capacity.clusters * axis.elements * OneWayDelay.sizeBytes),
    clusterCount: buffers.allocate(4),
    scatterers: buffers.allocate(16 * capacity.scatterers),
    gains,
    responses: buffers.allocate(8 * capacity.responseRows * axis.elements),
    spectra: buffers.allocate(spectraBytes),
  }));
  const maxExtent = {
    clusters: capacity.clusters,
    scatterers: MAX_CLUSTER_SCATTERERS,
    frequencies,
    halfSamples: maxHalfSamples,
  };
  let extent: BatchExtent = maxExtent;
  const batch = { maxExtent, getCurrentExtent: () => extent, buffers: inputs };
  const [plan] = await createPlans(buffers, [
    [
      computeElementResponses(kernels, model, axis, batch),
      ...groups.flatMap((group) =>
        laneCount
          ? accumulateTracesOnVectors(laneCount, axis, batch, group)
          : accumulateTraces(kernels, axis, batch, group),
      ),
    ],
  ]);
  return {
    capacity,
    plan,
    spectra: inputs.spectra,
    submitBatch(next) {
      extent = next.extent;
      writeRegion(device, inputs.clusters, encodeStructs(Cluster, next.clusters));
      writeRegion(device, inputs.clusterCount, Uint32Array.of(extent.clusters));
      writeRegion(device, inputs.delays, next.delays);
      writeRegion(device, inputs.scatterers, next.scatterers);
      plan.submit();
    },
  };
}
