import type { Plan } from '../src/runtime/plan.ts';
import { measurePlanMs } from '../src/runtime/timing.ts';
import type { BaselineJob, TimedRun } from './types.ts';

const WARM_UP_MS = 500;
const BUDGET_MS = 700;
const MIN_RUNS = 3;
const MAX_RUNS = 200;
/** A job whose first run exceeds this is timed once: warm-up and repetition would change the result little. */
const SINGLE_RUN_THRESHOLD_MS = 5000;
/** Repetition stops after this duration, even with fewer than `MIN_RUNS` runs. */
const REPEAT_TIMEOUT_MS = 2500;

const computeMedian = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Returns a function that runs `task` and returns its wall time. */
export const createWallTimer =
  (task: () => unknown): TimedRun =>
  async () => {
    const startMs = performance.now();
    await task();
    return performance.now() - startMs;
  };

/** Returns a function that runs each of `plans` once and returns their total GPU time. */
export const createGpuTimer =
  (plans: readonly Plan[]): TimedRun =>
  async () => {
    let totalMs = 0;
    for (const plan of plans) totalMs += await measurePlanMs(plan);
    return totalMs;
  };

/** Multiplies a baseline's time by `factor`. `part` describes the subset of the work that `timedRun` does. */
export const extrapolateTime = (timedRun: TimedRun, factor: number, part: string): BaselineJob => ({
  run: async () => factor * (await timedRun()),
  part: factor === 1 ? undefined : part,
});

/**
 * Returns the first and the median duration of `timedRun`. A warm-up of `WARM_UP_MS` precedes the repetitions, because
 * shaders compile on first use and an idle GPU lowers its clock rate.
 */
export async function measureDurations(timedRun: TimedRun) {
  let startMs = performance.now();
  const getElapsedMs = () => performance.now() - startMs;
  const firstMs = await timedRun();
  if (getElapsedMs() > SINGLE_RUN_THRESHOLD_MS) return { firstMs, ms: firstMs };
  while (getElapsedMs() < WARM_UP_MS) await timedRun();

  const timesMs: number[] = [];
  startMs = performance.now();
  do timesMs.push(await timedRun());
  while (timesMs.length < MAX_RUNS && getElapsedMs() < (timesMs.length < MIN_RUNS ? REPEAT_TIMEOUT_MS : BUDGET_MS));
  return { firstMs, ms: computeMedian(timesMs) };
}

/** Throws unless each value of a baseline's `actual` output is within `tolerance` of `expected`, that of Speckless. */
export function assertWithin(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number): void {
  if (actual.length !== expected.length)
    throw new Error(`the baseline's output has ${actual.length} values, expected ${expected.length}`);
  let maxError = 0;
  for (let index = 0; index < expected.length; index++)
    maxError = Math.max(maxError, Math.abs(actual[index] - expected[index]));
  if (!(maxError <= tolerance))
    throw new Error(`the baseline's maximum error (${maxError.toPrecision(2)}) exceeds the tolerance (${tolerance})`);
}
