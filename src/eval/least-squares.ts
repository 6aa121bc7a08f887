type Vector = Float32Array | Float64Array;

export function computeDotProduct(first: Vector, second: Vector): number {
  let sum = 0;
  for (let index = 0; index < first.length; index++) sum += (first[index] as number) * (second[index] as number);
  return sum;
}

/** Adds `factor` x `source` to `destination`, in place. */
export function addScaled(destination: Vector, source: Vector, factor: number): void {
  for (let index = 0; index < destination.length; index++)
    (destination[index] as number) += factor * (source[index] as number);
}

/** A column is dropped as linearly dependent if orthogonalisation leaves less than this fraction of its energy. */
const MIN_INDEPENDENT_ENERGY = 1e-9;

/**
 * Factorises `columns` by modified Gram-Schmidt, and returns a function that fits them to a target by least squares.
 * That function returns one coefficient for each column, and the residual's sum of squares.
 */
export function createLeastSquaresSolver(columns: readonly Vector[]) {
  /** Orthogonal vectors, each with the coefficients that form it from `columns`. */
  const basis: { vector: Float64Array; energy: number; coefficients: Float64Array }[] = [];

  function solve(target: Vector) {
    const residual = Float64Array.from(target);
    const coefficients = new Float64Array(columns.length);
    for (const direction of basis) {
      const projection = computeDotProduct(residual, direction.vector) / direction.energy;
      addScaled(residual, direction.vector, -projection);
      addScaled(coefficients, direction.coefficients, projection);
    }
    return { coefficients, residual, residualEnergy: computeDotProduct(residual, residual) };
  }

  for (const [columnIndex, column] of columns.entries()) {
    const { coefficients, residual, residualEnergy } = solve(column);
    if (residualEnergy <= MIN_INDEPENDENT_ENERGY * computeDotProduct(column, column)) continue;
    basis.push({
      vector: residual,
      energy: residualEnergy,
      coefficients: coefficients.map((coefficient, index) => (index === columnIndex ? 1 : -coefficient)),
    });
  }
  return solve;
}
