// Frame times, as exact multiples of a rational time base.
import type { ExtraAxis, StackInfo } from '../../data/stack.ts';
import {
  computeIntervals,
  createSampledAxis,
  createTimeAxis,
  getExtraAxes,
  getTimeStep,
} from '../../formats/images/axes.ts';

export type Ratio = readonly [numerator: number, denominator: number];

export interface Timing {
  /** The seconds per tick. */
  timeBase: Ratio;
  /** Each frame's start, from 0, followed by the end of the last frame. Absent if every frame lasts one tick. */
  ticks?: number[];
}

export const DEFAULT_FRAME_RATE = 25;

/** Parses `30000/1001` or `16:15`. Returns undefined unless both terms are positive. */
export function parseRatio(text = ''): Ratio | undefined {
  const [numerator = 0, denominator = 0] = text.split(/[/:]/).map(Number);
  return numerator > 0 && denominator > 0 ? [numerator, denominator] : undefined;
}

export const divideRatio = ([numerator, denominator]: Ratio) => numerator / denominator;

/** A container rounds timestamps to its time base, so those of a constant rate deviate from it by under one tick. */
const MAX_ROUNDING_TICKS = 0.9;

/**
 * Returns a constant rate if one of `rates` explains every timestamp, or if the timestamps are missing or do not
 * increase, as in an elementary stream.
 */
export function inferTiming(timestamps: number[], lastDuration: number, timeBase: Ratio, rates: Ratio[]): Timing {
  const starts = timestamps.map((timestamp) => timestamp - (timestamps[0] as number));
  const intervals = computeIntervals(starts);
  const matchesRate = (rate: Ratio) => {
    const frameTicks = 1 / (divideRatio(rate) * divideRatio(timeBase));
    const isRounded = (ticks: number, index: number) => Math.abs(ticks - index * frameTicks) < MAX_ROUNDING_TICKS;
    // A final frame that is held, as at the end of a GIF, makes the rate variable.
    return starts.every(isRounded) && !(lastDuration > 1.5 * frameTicks);
  };
  const rate = intervals.every((interval) => interval > 0)
    ? rates.find(matchesRate)
    : (rates[0] ?? [DEFAULT_FRAME_RATE, 1]);
  if (rate) return { timeBase: [rate[1], rate[0]] };
  return { timeBase, ticks: [...starts, (starts.at(-1) as number) + (lastDuration || intervals.at(-1) || 1)] };
}

export function describeTimeAxis({ timeBase, ticks = [0, 1] }: Timing, frameCount: number): ExtraAxis {
  const intervalsMs = computeIntervals(ticks).map((interval) => 1000 * interval * divideRatio(timeBase));
  return createSampledAxis(intervalsMs, (stepMs) => createTimeAxis(frameCount, stepMs, 'ms'));
}

/** Headers round the frame time, as to 33.33 ms for 30 frames per second. */
const RATE_TOLERANCE = 2e-4;

/** Returns the constant rate of a stack's time axis, or undefined if its frames do not run along a known one. */
export function findStackTiming(info: StackInfo): Timing | undefined {
  const [axis] = getExtraAxes(info).filter(({ size }) => size > 1);
  const seconds = axis?.kind === 'time' && getTimeStep(axis, 's');
  if (!seconds) return undefined;
  const candidates: Ratio[] = [
    [1, Math.round(1 / seconds)],
    [1001, 1000 * Math.round(1.001 / seconds)],
  ];
  const timeBase = candidates.find((candidate) => Math.abs(divideRatio(candidate) / seconds - 1) < RATE_TOLERANCE);
  return { timeBase: timeBase ?? [Math.max(1, Math.round(1e6 * seconds)), 1e6] };
}
