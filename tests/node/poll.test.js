import { setImmediate, setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { pollUntilSettled } from '../../src/node/poll.ts';

test('concurrent waits share one sleep per turn, which grows to 2 ms and ends with the last wait', async () => {
  const sleep = vi.spyOn(Atomics, 'wait');
  onTestFinished(() => sleep.mockRestore());
  const [first, second] = [Promise.withResolvers(), Promise.withResolvers()];
  const outcomes = Promise.allSettled([first, second].map(({ promise }) => pollUntilSettled(promise)));
  async function listSleepsMs(turnCount) {
    await setImmediate();
    sleep.mockClear();
    for (let turn = 0; turn < turnCount; turn++) await setImmediate();
    return sleep.mock.calls.map((args) => args[3]);
  }

  await setTimeout(110);
  expect(await listSleepsMs(3)).toEqual([2, 2, 2]);
  first.reject('failure');
  expect(await listSleepsMs(2)).toEqual([2, 2]);
  second.resolve('result');
  expect(await outcomes).toMatchObject([{ reason: 'failure' }, { value: 'result' }]);
  expect(await listSleepsMs(2)).toEqual([]);
});

test('a wait sleeps for longer before the time at which both of the last two ended', async () => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  const sleep = vi.spyOn(Atomics, 'wait').mockImplementation(() => 'timed-out');
  onTestFinished(() => [clock, sleep].map((spy) => spy.mockRestore()));
  /** Returns the sleep that a wait of `durationMs` takes 1 ms after its start. */
  async function readFirstSleepMs(durationMs) {
    const { promise, resolve } = Promise.withResolvers();
    const pending = pollUntilSettled(promise);
    nowMs += 1;
    for (let turn = 0; turn < 2; turn++) await setImmediate();
    const sleepMs = sleep.mock.lastCall[3];
    nowMs += durationMs - 1;
    resolve();
    await pending;
    return sleepMs;
  }

  const sleepsMs = [];
  for (const durationMs of [1, 1, 10, 10, 10, 1, 10]) sleepsMs.push(await readFirstSleepMs(durationMs));
  expect(sleepsMs.slice(2)).toEqual([0.2, 0.2, 2, 2, 0.2]);
});
