import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv, computeSum, createArray } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import type { ConvBackend } from './interfaces.ts';

/** A matrix's rows and columns must be multiples of this. */
export const MATRIX_ROWS = 16;

/**
 * The matrices are small, so a GPU is bound by latency: each invocation computes one value, with many loads in flight.
 */
const GPU_TILE = { ROWS: 1, COLUMNS: 1, TERMS: MATRIX_ROWS, THREADS: [8, 8] } as const;
const CPU_TILE = { ROWS: MATRIX_ROWS, COLUMNS: 4, TERMS: 1, THREADS: [16, 1] } as const;

/** Keller Jordan's Newton-Schulz polynomial. Five iterations map singular values to between about 0.7 and 1.2. */
const POLYNOMIAL = [2.0315, -4.775, 3.4445] as const;
const ITERATION_COUNT = 5;
/** The RMS step of a weight at a learning rate of 1, chosen to match Adam's approximately. */
const STEP_RMS = 0.2;

/**
 * Muon's update: subtracts each matrix's step D from its weights, after making the singular values of D about equal.
 * The iterations run on the small Gram matrix D D^T and accumulate one factor, so only two products involve D.
 */
export function applyOrthogonalSteps(
  backend: ConvBackend,
  shapes: readonly shaders.WeightMatrix[],
  { weights, steps, matrices, state }: Record<'weights' | 'steps' | 'matrices' | 'state', Region>,
): Dispatch[] {
  const tile = backend.software ? CPU_TILE : GPU_TILE;
  const findMaxSize = (key: 'rows' | 'columns') => Math.max(...shapes.map((shape) => shape[key]));
  const allocateSquares = () => scratch(4 * computeSum(shapes.map(({ rows }) => rows * rows)));
  const dispatches: Dispatch[] = [];
  function multiplyMatrices(
    MODE: 'gram' | 'square' | 'apply',
    left: Region,
    right: Region,
    coefficients: readonly [number, number, number] = [1, 0, 0],
  ) {
    const result = MODE === 'apply' ? weights : allocateSquares();
    const width = findMaxSize(MODE === 'apply' ? 'columns' : 'rows');
    dispatches.push(
      createDispatch(shaders.matrixProduct, {
        options: { MODE, ...tile },
        params: { coefficients },
        buffers: { result, left, right, matrices, state },
        workgroups: [
          ceilDiv(width, tile.COLUMNS * tile.THREADS[0]),
          findMaxSize('rows') / (tile.ROWS * tile.THREADS[1]),
          shapes.length,
        ],
      }),
    );
    return result;
  }

  const unscaledGram = multiplyMatrices('gram', steps, steps);
  let [gram, factor] = [allocateSquares(), allocateSquares()];
  dispatches.push(
    createDispatch(shaders.normaliseGram, {
      options: { THREADS: 64, ROW_MULTIPLE: MATRIX_ROWS },
      params: { minTrace: 1e-30 },
      buffers: { gram: unscaledGram, normalised: gram, factor, matrices },
      workgroups: [findMaxSize('rows'), shapes.length],
    }),
  );
  for (const isLast of createArray(ITERATION_COUNT, (iteration) => iteration === ITERATION_COUNT - 1)) {
    const polynomial = multiplyMatrices('square', gram, gram, POLYNOMIAL);
    factor = multiplyMatrices('square', polynomial, factor);
    if (!isLast) gram = multiplyMatrices('square', multiplyMatrices('square', polynomial, gram), polynomial);
  }
  multiplyMatrices('apply', factor, steps, [STEP_RMS, 0, 0]);
  return dispatches;
}
