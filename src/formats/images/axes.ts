// The kind, step, unit and order of a stack's extra axes: those after x and y, along which its frames are indexed.
import type { ExtraAxis, StackInfo } from '../../data/stack.ts';
import { roundStep } from './samples.ts';

const SECONDS_PER_UNIT = { s: 1, ms: 1e-3, us: 1e-6 };

const TIME_UNITS: [RegExp, NonNullable<ExtraAxis['unit']>, factor: number][] = [
  [/^(s|secs?|seconds?)$/i, 's', 1],
  [/^(ms|msecs?|milliseconds?)$/i, 'ms', 1],
  [/^((u|µ|μ|\\u00b5)s(ecs?)?|microseconds?)$/i, 'us', 1],
  [/^(ns|nsecs?|nanoseconds?)$/i, 'us', 1e-3],
  [/^(mins?|minutes?)$/i, 's', 60],
  [/^(h|hrs?|hours?)$/i, 's', 3600],
];

export const isTimeUnit = (unitName: string) => TIME_UNITS.some(([pattern]) => pattern.test(unitName));

export function createTimeAxis(size: number, step?: number | null, unitName = ''): ExtraAxis {
  const [, unit, factor = 1] = TIME_UNITS.find(([pattern]) => pattern.test(unitName)) ?? [];
  const rounded = roundStep(step && step * factor);
  return { size, kind: 'time', step: rounded, ...(rounded && unit && { unit }) };
}

export const createSpaceAxis = (size: number, stepMm?: number | null): ExtraAxis => ({
  size,
  kind: 'space',
  step: roundStep(stepMm),
});

/** The maximum relative deviation from the mean for intervals to count as uniform. */
const INTERVAL_TOLERANCE = 0.05;

export const computeIntervals = (coordinates: number[]) =>
  coordinates.slice(1).map((coordinate, index) => coordinate - (coordinates[index] as number));

/** Builds an axis from the mean of the intervals between its frames. */
export function createSampledAxis(intervals: number[], createAxis: (meanStep: number) => ExtraAxis): ExtraAxis {
  const mean = intervals.reduce((sum, interval) => sum + interval, 0) / intervals.length;
  const irregular = intervals.some((interval) => Math.abs(interval / mean - 1) > INTERVAL_TOLERANCE);
  const axis = createAxis(Math.abs(mean));
  return irregular && axis.step ? { ...axis, irregular } : axis;
}

/** Returns a time axis's step in `targetUnit`, or null if the step or its unit is unknown. */
export const getTimeStep = ({ step, unit }: ExtraAxis, targetUnit: keyof typeof SECONDS_PER_UNIT) =>
  step && unit ? roundStep((step * SECONDS_PER_UNIT[unit]) / SECONDS_PER_UNIT[targetUnit]) : null;

/** Returns a stack's extra axes. A sequence of frames with no declared axes has a single one. */
export function getExtraAxes({ extraAxes, frames }: StackInfo): ExtraAxis[] {
  if (extraAxes?.reduce((product, { size }) => product * size, 1) !== frames) {
    return frames > 1 ? [{ size: frames, step: null }] : [];
  }
  return extraAxes.map((axis, index) => (index === 0 && axis.step && !axis.kind ? { ...axis, kind: 'space' } : axis));
}

/** The positions after x and y at which NIfTI and ITK expect each kind of axis. */
export const STANDARD_POSITIONS = { space: 0, time: 1, channel: 2 };

/** Assigns the first axis of each kind its standard position, and every other axis the next free position. */
export function assignPositions(axes: ExtraAxis[]): number[] {
  const reserved = axes.map(({ kind }, index) =>
    kind && axes.findIndex((other) => other.kind === kind) === index ? STANDARD_POSITIONS[kind] : undefined,
  );
  let nextPosition = 0;
  return reserved.map((standard) => {
    while (standard === undefined && reserved.includes(nextPosition)) nextPosition++;
    const position = standard ?? nextPosition;
    nextPosition = Math.max(nextPosition, position + 1);
    return position;
  });
}

/**
 * Sorts the axes into standard order. `getSortedIndex` maps a frame index to its index in that order, and is undefined
 * if the frame order is unchanged.
 */
export function sortAxes(axes: ExtraAxis[]) {
  const positions = assignPositions(axes);
  const order = [...axes.keys()].sort((a, b) => (positions[a] as number) - (positions[b] as number));
  const getStride = (axisOrder: number[], axisIndex: number) =>
    axisOrder.slice(0, axisOrder.indexOf(axisIndex)).reduce((stride, index) => stride * (axes[index]?.size ?? 1), 1);
  const strides = axes.map(({ size }, index) => ({
    size,
    sourceStride: getStride([...axes.keys()], index),
    sortedStride: getStride(order, index),
  }));
  const getSortedIndex = (frameIndex: number) =>
    strides.reduce(
      (sum, { size, sourceStride, sortedStride }) =>
        sum + (Math.floor(frameIndex / sourceStride) % size) * sortedStride,
      0,
    );
  const movesFrames = strides.some(({ size, sourceStride, sortedStride }) => size > 1 && sourceStride !== sortedStride);
  return {
    axes: order.map((index) => axes[index] as ExtraAxis),
    getSortedIndex: movesFrames ? getSortedIndex : undefined,
  };
}

/** Describes each axis's kind and step, for warnings about lost metadata. */
export const describeAxes = (axes: ExtraAxis[]): string[] =>
  axes.flatMap(({ size, kind, step, unit }) => {
    if (size === 1) return [];
    if (kind === 'channel') return 'channel axis';
    if (kind === 'time') return step ? `frame time (${step}${unit ? ` ${unit}` : ', with no unit'})` : 'time axis';
    if (!step) return [];
    return kind === 'space' ? `slice step (${step} mm)` : `step of ${step} along its axis of size ${size}`;
  });
