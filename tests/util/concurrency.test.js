import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { mapConcurrently } from '../../src/util/concurrency.ts';
import { mapInOrder } from '../../src/util/ordered-queue.ts';

const DELAYS_MS = [9, 1, 5, 0, 7, 2, 3];

test.each([
  ['mapConcurrently', mapConcurrently],
  ['mapInOrder', (...args) => Array.fromAsync(mapInOrder(...args))],
])('%s returns results in input order, and runs up to the limit of calls concurrently', async (_, mapItems) => {
  let [runningCount, maxRunningCount] = [0, 0];
  const results = await mapItems(DELAYS_MS, 3, async (delayMs) => {
    maxRunningCount = Math.max(maxRunningCount, ++runningCount);
    await setTimeout(delayMs);
    runningCount--;
    return delayMs;
  });
  expect([results, maxRunningCount]).toEqual([DELAYS_MS, 3]);
});

test('after a failure, mapConcurrently starts no further call and waits for the running ones', async () => {
  const finishedItems = [];
  const mapping = mapConcurrently([0, 1, 2, 3], 2, async (item) => {
    await setTimeout(item === 0 ? 20 : 1);
    finishedItems.push(item);
    throw new Error(`item ${item}`);
  });
  await expect(mapping).rejects.toThrow('item 1');
  expect(finishedItems).toEqual([1, 0]);
});

test('mapInOrder yields the results that precede an early failure, then rejects', async () => {
  const results = mapInOrder([0, 1], 2, (item) =>
    item === 0 ? setTimeout(5, 0) : Promise.reject(new Error('item 1')),
  );
  expect((await results.next()).value).toBe(0);
  await expect(results.next()).rejects.toThrow('item 1');
});
