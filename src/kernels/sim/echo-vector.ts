// Echo stages 2 and 3 in the form of the vector backend, which docs/tuning.md explains. Its shaders have no loops, so a
// batch is one cluster, and each dispatch is one pass over a fixed number of its scatterers or frequencies.
import { scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type Grid, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv, createArray, roundUp } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import { type BatchExtent, type ClusterBatch, TILE_PAIRS, type TraceAxis, type TraceGroup } from './echo.ts';

export const PASS_SCATTERERS = 32;
const PASS_FREQUENCIES = 96;
/** The samples at each end of a trace that deposit_traces_vector.wgsl may overwrite: two vectors of 16 lanes. */
export const TRACE_MARGIN_SAMPLES = 32;

/** The size of the spectra at one frequency. The extra cache line spreads the frequencies of a pair over the cache's sets. */
const computeFrequencyBytes = (tileCount: number) => 8 * TILE_PAIRS * tileCount + 64;

/** The size of the spectra of one cluster, whose frequencies are padded to whole passes. */
export const computeVectorSpectraBytes = (frequencyCount: number, tileCount: number) =>
  roundUp(frequencyCount, PASS_FREQUENCIES) * computeFrequencyBytes(tileCount);

/** As `accumulateTraces`. The spectra's padding must be finite. */
export function accumulateTracesOnVectors(
  laneCount: number,
  axis: TraceAxis,
  batch: ClusterBatch,
  group: TraceGroup,
): Dispatch[] {
  const { maxExtent, getCurrentExtent } = batch;
  const frequencyCapacity = roundUp(maxExtent.frequencies, PASS_FREQUENCIES);
  const timesPerWorkgroup = 2 * laneCount;
  const countTimeChunks = ({ halfSamples }: BatchExtent) => ceilDiv(halfSamples, timesPerWorkgroup);
  const phasors = scratch(8 * frequencyCapacity * timesPerWorkgroup * countTimeChunks(maxExtent));
  const params = { ...axis, frequencyCapacity, passIndex: 0, zero: 0 };
  const buffers = { ...batch.buffers, ...group.buffers, phasors };

  /** One dispatch for each pass that the largest cluster needs. Those past the current cluster's end have no workgroups. */
  const describePasses = (
    shader: typeof shaders.sumPairsVector | typeof shaders.depositTracesVector,
    axisName: 'scatterers' | 'frequencies',
    passLength: number,
    computeWorkgroups: (extent: BatchExtent) => Grid,
  ) =>
    createArray(ceilDiv(maxExtent[axisName], passLength), (passIndex) => ({
      ...createDispatch<
        { LANES: number; PASS_LENGTH: number; FREQUENCY_STRIDE: number },
        ShaderParams<typeof shader>,
        keyof typeof buffers
      >(shader, {
        options: {
          LANES: laneCount,
          PASS_LENGTH: passLength,
          FREQUENCY_STRIDE: computeFrequencyBytes(group.tileCount) / 16,
        },
        params: { ...params, passIndex },
        buffers,
        workgroups: computeWorkgroups(maxExtent),
      }),
      // A pass takes milliseconds, whatever the sizes of its buffers, so a batch is one submission.
      taps: 0,
      activeWorkgroups(): Grid {
        const extent = getCurrentExtent();
        return passIndex * passLength < extent[axisName] ? computeWorkgroups(extent) : [0];
      },
    }));

  const computeTableGrid = (extent: BatchExtent): Grid => [
    countTimeChunks(extent),
    roundUp(extent.frequencies, PASS_FREQUENCIES),
  ];
  const tabulation = createDispatch(shaders.tabulatePhasors, {
    options: { TIMES: timesPerWorkgroup },
    params,
    buffers,
    workgroups: computeTableGrid(maxExtent),
  });
  return [
    ...describePasses(shaders.sumPairsVector, 'scatterers', PASS_SCATTERERS, ({ frequencies }) => [
      TILE_PAIRS / (8 * laneCount),
      group.tileCount,
      frequencies,
    ]),
    { ...tabulation, activeWorkgroups: () => computeTableGrid(getCurrentExtent()) },
    ...describePasses(shaders.depositTracesVector, 'frequencies', PASS_FREQUENCIES, (extent) => [
      countTimeChunks(extent),
      TILE_PAIRS / 4,
      group.tileCount,
    ]),
  ];
}
