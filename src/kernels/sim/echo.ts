import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type Grid, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import type { BackendChoice } from '../nn/backend.ts';
import { getMatrixOptions, type MatrixBackend } from '../nn/backends/matrix.ts';
import * as shaders from '../shaders.generated.ts';

/** 1 GiB of (x, y, z, amplitude). */
export const MAX_SCATTERERS = 2 ** 26;
/**
 * The elements per side of a pair tile. shaders/sim/include/cluster.wgsl defines pair, tile, trace, cluster and batch.
 */
export const TILE_ELEMENTS = 16;
export const TILE_PAIRS = TILE_ELEMENTS ** 2;
/** A cluster's scatterer count and frequency count are multiples of this. */
export const CLUSTER_STEP = 4;
/** The number of frequencies that one evaluation of the element response covers. */
export const FREQUENCY_RUN = 16;
export const DELAY_TAPS = 8;
/** Channel samples per invocation. Traces must cover the sample count rounded up to a multiple of this. */
export const SAMPLES_PER_THREAD = 8;

export interface EchoTuning {
  pairTile: { ROWS: number; COLUMNS: number; FREQUENCY_THREADS: number };
  deposit: { THREADS: number; TIMES: number; STAGED_FREQUENCIES?: number };
  /** Whether pairs are summed on subgroup matrices or on a CPU's vectors; `portable` by default. */
  kernels?: BackendChoice;
  /** The maximum size of one batch's element responses. It also bounds the duration of a submission. */
  batchBytes: number;
}

/**
 * CPU drivers are fastest with workgroups of one SIMD vector that share scalar loads, and batches that fit the cache.
 */
export const getEchoTuning = (software: boolean): EchoTuning =>
  software
    ? {
        pairTile: { ROWS: 16, COLUMNS: 2, FREQUENCY_THREADS: 1 },
        deposit: { THREADS: 8, TIMES: 8 },
        kernels: 'auto',
        batchBytes: 24 << 20,
      }
    : {
        pairTile: { ROWS: 8, COLUMNS: 4, FREQUENCY_THREADS: 8 },
        deposit: { THREADS: 64, TIMES: 2, STAGED_FREQUENCIES: 96 },
        kernels: 'auto',
        batchBytes: 256 << 20,
      };

/** A tuning, with its choice of kernels resolved for one device. */
export interface EchoKernels extends Pick<EchoTuning, 'pairTile' | 'deposit'> {
  matrixBackend?: MatrixBackend;
  /** The lanes of a vector, if stages 2 and 3 use the vector backend. */
  laneCount?: number;
}

/** The parameters and buffers of shaders/sim/include/element_response.wgsl. */
export interface ElementModel {
  physics: shaders.Physics;
  softBaffle: boolean;
  buffers: Record<'elements' | 'quadrature', Region>;
}

const getModelOptions = ({ physics, softBaffle }: ElementModel) => ({
  RUN: FREQUENCY_RUN,
  SOFT_BAFFLE: softBaffle,
  ATTENUATED: physics.attenuation > 0,
});

/** The number of clusters in a batch, and the maximum scatterer count, frequency count and half window among them. */
export interface BatchExtent {
  clusters: number;
  scatterers: number;
  frequencies: number;
  halfSamples: number;
}

export interface ClusterBatch {
  maxExtent: BatchExtent;
  getCurrentExtent(): BatchExtent;
  buffers: Record<'clusters' | 'delays' | 'clusterCount' | 'scatterers' | 'gains' | 'responses' | 'spectra', Region>;
}

export type TraceAxis = ShaderParams<typeof shaders.sumPairs>;

export function computeElementResponses(
  { matrixBackend, laneCount }: EchoKernels,
  model: ElementModel,
  { elements, sampleUs }: TraceAxis,
  batch: ClusterBatch,
): Dispatch {
  const THREADS = [TILE_ELEMENTS, CLUSTER_STEP] as const;
  const computeWorkgroups = ({ scatterers, clusters }: BatchExtent) =>
    [elements / THREADS[0], scatterers / THREADS[1], clusters] as const;
  const dispatch = createDispatch(shaders.computeElementResponses, {
    options: { ...getModelOptions(model), THREADS, SIZE: matrixBackend?.size ?? 0, PLANAR: !!laneCount },
    params: { physics: model.physics, elements, sampleUs },
    buffers: { ...model.buffers, ...batch.buffers },
    workgroups: computeWorkgroups(batch.maxExtent),
  });
  return { ...dispatch, activeWorkgroups: () => computeWorkgroups(batch.getCurrentExtent()) };
}

/** The pair tiles whose traces share one buffer. */
export interface TraceGroup {
  tileCount: number;
  buffers: Record<'tiles' | 'tileIndices' | 'traces', Region>;
}

/** Describes echo stages 2 and 3, which add a batch's echoes to one group's traces. */
export function accumulateTraces(
  { pairTile, deposit, matrixBackend }: EchoKernels,
  params: TraceAxis,
  batch: ClusterBatch,
  group: TraceGroup,
): Dispatch[] {
  const buffers = { ...batch.buffers, ...group.buffers };
  const computeWorkgroups = ({ frequencies, clusters }: BatchExtent): Grid =>
    matrixBackend
      ? [
          ceilDiv((group.tileCount * TILE_PAIRS) / matrixBackend.size ** 2, matrixBackend.subgroups),
          frequencies,
          clusters,
        ]
      : [group.tileCount, ceilDiv(frequencies, pairTile.FREQUENCY_THREADS), clusters];
  const sumArguments = { params, buffers, workgroups: computeWorkgroups(batch.maxExtent) };
  const sum = matrixBackend
    ? createDispatch(shaders.sumPairsMatrix, { ...sumArguments, options: getMatrixOptions(matrixBackend) })
    : createDispatch(shaders.sumPairs, { ...sumArguments, options: pairTile });
  const options = { STAGED_FREQUENCIES: 0, ...deposit };
  return [
    { ...sum, activeWorkgroups: () => computeWorkgroups(batch.getCurrentExtent()) },
    createDispatch(shaders.depositTraces, { options, params, buffers, workgroups: [TILE_PAIRS / 8, group.tileCount] }),
  ];
}

export function synthesizeTransmits(
  options: { OVERSAMPLING: number; FIRST: boolean },
  params: ShaderParams<typeof shaders.synthesizeTransmits>,
  buffers: Record<
    'channelData' | 'traces' | 'tileIndices' | 'transmits' | 'transmitElements' | 'chunk' | 'noiseKey',
    Region
  >,
  chunkTransmits: number,
): Dispatch {
  const THREADS = 64;
  const workgroups = [ceilDiv(params.samples, SAMPLES_PER_THREAD * THREADS), params.channels, chunkTransmits] as const;
  return createDispatch(shaders.synthesizeTransmits, { options: { ...options, THREADS }, params, buffers, workgroups });
}

export function computeBeamEnergy(
  model: ElementModel,
  params: Omit<ShaderParams<typeof shaders.beamEnergy>, 'physics'>,
  buffers: Record<'emitters' | 'energies' | 'field', Region>,
  columns: number,
): Dispatch {
  const THREADS = 64;
  return createDispatch(shaders.beamEnergy, {
    options: { ...getModelOptions(model), THREADS },
    params: { ...params, physics: model.physics },
    buffers: { ...model.buffers, ...buffers },
    workgroups: [ceilDiv(params.rows, THREADS), columns],
  });
}
