import type { ExtraAxis, Placement, StackInfo, Vector } from '../../data/stack.ts';
import { assignPositions, createSpaceAxis, getExtraAxes, STANDARD_POSITIONS } from './axes.ts';
import { roundStep } from './samples.ts';

export const computeVectorLength = (vector: number[]) => Math.hypot(...vector);

/** Adding 0 normalises -0 to 0. */
export const scaleVector = (vector: number[], factor: number) => vector.map((value) => value * factor + 0) as Vector;

export function computeUnitNormal([ax, ay, az]: Vector, [bx, by, bz]: Vector): Vector {
  const cross = [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx];
  return scaleVector(cross, 1 / computeVectorLength(cross));
}

/**
 * The axis signs that convert between RAS (right, anterior, superior) and LPS (left, posterior, superior) coordinates.
 */
export const RAS_SIGNS: Vector = [-1, -1, 1];

/**
 * Creates a placement from vectors of two or more dimensions. `signs` converts their axes to LPS. Returns undefined if
 * the geometry is degenerate.
 */
export function createPlacement(
  origin: number[],
  steps: (number[] | undefined)[],
  signs: Vector = [1, 1, 1],
): Placement | undefined {
  const convertToLps = (vector: number[] = []) => signs.map((sign, axis) => sign * (vector[axis] ?? 0) + 0) as Vector;
  const [x, y, z] = [convertToLps(steps[0]), convertToLps(steps[1]), convertToLps(steps[2])];
  const placement: Placement = {
    origin: convertToLps(origin),
    steps: [x, y, computeVectorLength(z) > 0 ? z : computeUnitNormal(x, y)],
  };
  return [...placement.origin, ...placement.steps.flat(), ...computeUnitNormal(x, y)].every(Number.isFinite)
    ? placement
    : undefined;
}

export interface DirectedAxis extends ExtraAxis {
  /** The placement's step, for the three spatial axes. */
  direction?: Vector;
}

/**
 * Returns x, y and the extra axes. A single slice with a placement gets a third spatial axis of size 1, unless it is a
 * still image in the plane z = 0.
 */
export function getAllAxes(info: StackInfo): DirectedAxis[] {
  const { width, height, spacingMm, placement } = info;
  const extraAxes = getExtraAxes(info);
  const planeAxes = [createSpaceAxis(width, spacingMm?.x), createSpaceAxis(height, spacingMm?.y)];
  if (!placement) return [...planeAxes, ...extraAxes];
  const sliceIndex = assignPositions(extraAxes).indexOf(STANDARD_POSITIONS.space);
  const leavesPlane = [placement.origin, ...placement.steps.slice(0, 2)].some(([, , z]) => z !== 0);
  if (sliceIndex < 0 && (leavesPlane || extraAxes.length > 0)) extraAxes.unshift(createSpaceAxis(1));
  const spatialIndices = [0, 1, 2 + Math.max(0, sliceIndex)];
  return [...planeAxes, ...extraAxes].map((axis, index) => {
    const direction = placement.steps[spatialIndices.indexOf(index)];
    return direction ? { ...createSpaceAxis(axis.size, computeVectorLength(direction)), direction } : axis;
  });
}

/** Warns if a format that requires a third step with the pixel spacing must write the default of 1. */
export function warnOfDefaultStep(info: StackInfo): string[] {
  const extraAxes = getExtraAxes(info);
  const slices = extraAxes[assignPositions(extraAxes).indexOf(STANDARD_POSITIONS.space)];
  const writtenStep = info.placement ? roundStep(computeVectorLength(info.placement.steps[2])) : 1;
  return info.spacingMm && slices && slices.size > 1 && !slices.step && writtenStep === 1
    ? ['the source states no step between its frames; other programs will read the default of 1 as 1 mm']
    : [];
}
