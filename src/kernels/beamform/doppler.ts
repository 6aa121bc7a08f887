import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv, computeSum, splitIntoChunks } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import { MAX_LOOP_ITERATIONS } from './beamform.ts';

const THREADS = 256;
const LINE_THREADS = 64;
/** `select_eigenvectors` has one invocation for each frame. */
export const MAX_SVD_FRAMES = THREADS;
/** The Jacobi method converges quadratically. A converged pair of columns costs only its dot products. */
const JACOBI_SWEEPS = 16;

/** A range of an ensemble's points that fits one binding. */
export interface Segment {
  first: number;
  count: number;
  /** `[frame][point]` of (re, im). */
  ensemble: Region;
}

export interface Ensemble {
  frames: number;
  segments: readonly Segment[];
  /** One f32, which must be zero before `findEnsemblePeak`. */
  peak: Region;
}

export const findEnsemblePeak = ({ frames, segments, peak }: Ensemble): Dispatch[] =>
  segments.map(({ count: points, ensemble }) =>
    createDispatch(shaders.findEnsemblePeak, {
      options: { THREADS },
      params: { points, frames },
      buffers: { ensemble, peakBits: peak },
      workgroups: [ceilDiv(points, THREADS)],
    }),
  );

/** Writes the `frames` x `frames` slow-time covariance. */
function computeCovariance({ frames, segments, peak }: Ensemble, covariance: Region): Dispatch[] {
  const options = { COLUMNS: 8, THREADS: 32 };
  // The partial sums then take at most about 1/32 of the ensemble's memory.
  const blockPoints = Math.max(32 * frames, 512);
  const blockCounts = segments.map(({ count }) => ceilDiv(count, blockPoints));
  const partialSums = scratch(covariance.sizeBytes * computeSum(blockCounts));
  return [
    ...segments.map(({ count: points, ensemble }, index) => ({
      ...createDispatch(shaders.correlateFrames, {
        options,
        params: { points, frames, blockPoints, firstBlock: computeSum(blockCounts.slice(0, index)) },
        buffers: { ensemble, peak, partialSums },
        workgroups: [ceilDiv(frames, options.THREADS), ceilDiv(frames, options.COLUMNS), blockCounts[index]],
      }),
      taps: (points * frames ** 2) / options.COLUMNS,
    })),
    createDispatch(shaders.sumCovariance, {
      options: { THREADS },
      params: { entries: frames ** 2, blocks: computeSum(blockCounts) },
      buffers: { covariance, partialSums },
      workgroups: [ceilDiv(frames ** 2, THREADS)],
    }),
  ];
}

/** Writes the ensemble's `rank` leading slow-time singular vectors to `basis`, as `[vector][frame]`. */
export function findSingularVectors(ensemble: Ensemble, rank: number, basis: Region): Dispatch[] {
  const { frames } = ensemble;
  const covariance = scratch(8 * frames ** 2);
  const roundCount = JACOBI_SWEEPS * ((frames - 1) | 1);
  return [
    ...computeCovariance(ensemble, covariance),
    ...splitIntoChunks(roundCount, Math.floor(MAX_LOOP_ITERATIONS / (2 * frames))).map(({ first, count }) =>
      createDispatch(shaders.rotateColumns, {
        options: { THREADS: MAX_SVD_FRAMES / 2 },
        params: { frames, firstRound: first, rounds: count },
        buffers: { covariance },
        workgroups: [1],
      }),
    ),
    createDispatch(shaders.selectEigenvectors, {
      options: { THREADS: MAX_SVD_FRAMES },
      params: { frames, rank },
      buffers: { basis, covariance },
      workgroups: [1],
    }),
  ];
}

/** Removes `RANK` clutter vectors, and writes 16 bytes of both correlations for each point. */
export const autocorrelate = (
  { frames, segments, peak }: Ensemble,
  RANK: number,
  buffers: Record<'basis' | 'advancedFrame' | 'correlations' | 'carrierCorrelations', Region>,
): Dispatch[] =>
  segments.map(({ first: firstPoint, count: points, ensemble }) =>
    createDispatch(shaders.autocorrelate, {
      options: { RANK, THREADS },
      params: { points, frames, firstPoint },
      buffers: { ...buffers, ensemble, peak },
      workgroups: [ceilDiv(points, THREADS)],
    }),
  );

export const averageCorrelations = (
  params: ShaderParams<typeof shaders.averageCorrelations>,
  buffers: Record<'source' | 'result', Region>,
): Dispatch =>
  createDispatch(shaders.averageCorrelations, {
    options: { THREADS: LINE_THREADS },
    params,
    buffers,
    workgroups: [ceilDiv(params.linePoints, LINE_THREADS), params.lines],
  });

export const estimateFlow = (
  params: ShaderParams<typeof shaders.estimateFlow>,
  buffers: Record<'velocity' | 'powerDb' | 'coherence' | 'correlations' | 'carrierCorrelations' | 'peak', Region>,
): Dispatch =>
  createDispatch(shaders.estimateFlow, {
    options: { THREADS: LINE_THREADS },
    params,
    buffers,
    workgroups: [ceilDiv(params.rows, LINE_THREADS), params.columns],
  });
