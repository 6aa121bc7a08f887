import { choosePath } from '../kernels/nn/backend.ts';
import { applyAdam, symmetriseGradient } from '../kernels/nn/optimizer.ts';
import { applyOrthogonalSteps, MATRIX_ROWS } from '../kernels/nn/orthogonalise.ts';
import { WeightMatrix } from '../kernels/shaders.generated.ts';
import { type Graph, listParameterTensors } from '../nn/graph.ts';
import type { Recipe } from '../nn/recipe.ts';
import { findTiedParameterIndices } from '../nn/symmetry.ts';
import { type Buffers, type Region, scratch } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';

/** The weights that Muon updates: convolutions whose input and output channels are multiples of `MATRIX_ROWS`. */
function findWideMatrices(graph: Graph): WeightMatrix[] {
  let squareElementCount = 0;
  return listParameterTensors(graph).flatMap(({ shape: [rows = 0, channels = 0, ...taps], start, end }) => {
    if (taps.length === 0 || rows % MATRIX_ROWS !== 0 || channels % MATRIX_ROWS !== 0) return [];
    squareElementCount += rows * rows;
    return { rows, columns: (end - start) / rows, firstWeight: start, firstSquare: squareElementCount - rows * rows };
  });
}

/** The dispatches that update the master weights from one step's gradient. */
export function describeUpdate(
  buffers: Buffers,
  graph: Graph,
  recipe: Pick<Recipe, 'optimizer' | 'symmetric' | 'betas' | 'epsilon'>,
  regions: Record<'weights' | 'moments' | 'gradient' | 'state', Region>,
): Dispatch[] {
  const symmetryDispatches = recipe.symmetric
    ? [symmetriseGradient({ ...regions, tiedIndices: buffers.upload(findTiedParameterIndices(graph)) })]
    : [];
  const shapes = recipe.optimizer === 'muon' ? findWideMatrices(graph) : [];
  if (shapes.length === 0) return [...symmetryDispatches, applyAdam(recipe, regions)];
  const deferred = new Uint32Array(graph.parameterCount);
  for (const { rows, columns, firstWeight } of shapes) deferred.fill(1, firstWeight, firstWeight + rows * columns);
  const steps = scratch(regions.weights.sizeBytes);
  return [
    ...symmetryDispatches,
    applyAdam(recipe, { ...regions, steps, deferred: buffers.upload(deferred) }),
    ...applyOrthogonalSteps(choosePath(buffers.device), shapes, {
      ...regions,
      steps,
      matrices: buffers.uploadStructs(WeightMatrix, shapes),
    }),
  ];
}
