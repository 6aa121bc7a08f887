// Dawn polls in a busy loop, which takes a full core from a software driver. This module sleeps between the polls.
import { setImmediate } from 'node:timers/promises';
import type { Waiter } from '../runtime/wait.ts';
import { clamp } from '../util/math.ts';

/** A wait does not sleep during its first `SPIN_MS`. */
const SPIN_MS = 0.3;
/** A sleep lasts this fraction of the time since the latest wait began, which bounds the relative delay of its result. */
const SLEEP_FRACTION = 0.02;
/** A poll takes about 0.05 ms from the driver, so few are made before this fraction of a wait's expected duration. */
const EXPECTED_FRACTION = 0.85;
const SLEEP_RANGE_MS = [0.2, 2] as const;

const sleepCell = new Int32Array(new SharedArrayBuffer(4));
let [pendingCount, latestStartMs, isPolling] = [0, 0, false];
/** Of the last two waits that slept. Frames and training steps repeat, so the shorter one predicts the next. */
let durationsMs: [number, number] = [0, 0];

/** Sleeps once per turn of the event loop, however many waits are pending. */
async function sleepWhilePending(): Promise<void> {
  isPolling = true;
  for (await setImmediate(); pendingCount > 0; await setImmediate()) {
    const elapsedMs = performance.now() - latestStartMs;
    const remainingMs = EXPECTED_FRACTION * Math.min(...durationsMs) - elapsedMs;
    const sleepMs = clamp(Math.max(SLEEP_FRACTION * elapsedMs, remainingMs), ...SLEEP_RANGE_MS);
    if (elapsedMs > SPIN_MS) Atomics.wait(sleepCell, 0, 0, sleepMs);
  }
  isPolling = false;
}

export const pollUntilSettled: Waiter = async (pending) => {
  pendingCount++;
  latestStartMs = performance.now();
  if (!isPolling) void sleepWhilePending();
  try {
    return await pending;
  } finally {
    pendingCount--;
    const durationMs = performance.now() - latestStartMs;
    if (durationMs > SPIN_MS) durationsMs = [durationsMs[1], durationMs];
  }
};
