import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { measureCaseError } from '../support/case-error.js';
import { CONV_CASES, OTHER_CASES, PORTABLE_CASES } from '../support/cases.js';
import { requireBackend, TARGETS } from '../support/gpu.js';

const sizes = fc.record({
  images: fc.integer({ min: 1, max: 3 }),
  width: fc.integer({ min: 1, max: 70 }),
  height: fc.integer({ min: 1, max: 21 }),
});
const EDGE_SIZES = [
  [{ images: 1, width: 1, height: 1 }],
  [{ images: 2, width: 32, height: 16 }],
  [{ images: 3, width: 67, height: 23 }],
];

const CONV_CHANNEL_PAIRS = [
  [1, 19],
  [21, 3],
  [32, 16],
];

describe.each([
  ...Object.keys(CONV_CASES).map((name) => [name, CONV_CHANNEL_PAIRS]),
  ...Object.keys(OTHER_CASES).map((name) => [name, [[3], [32]]]),
])('%s matches the float64 reference', (name, channelPairs) => {
  const referenceCache = new Map();
  afterAll(() => referenceCache.clear());

  test.for(TARGETS)('$name', async (target, context) => {
    requireBackend(context, target.path);
    await fc.assert(
      fc.asyncProperty(sizes, async (size) => {
        for (const [channels, outputs] of channelPairs) {
          const error = await measureCaseError(name, target, { size: { ...size, channels }, outputs }, referenceCache);
          expect(error).toBeLessThan(target.tolerance);
        }
      }),
      { seed: 1, numRuns: 7, examples: EDGE_SIZES },
    );
  });
});

describe.each(TARGETS.filter(({ path }) => path?.canAddUpsampledOnLoad))('$name, for inference', (target) => {
  test.each(Object.keys(PORTABLE_CASES))('%s matches the float64 reference', async (name) => {
    for (const [size, outputs] of [
      [{ images: 1, width: 1, height: 1, channels: 3 }, 19],
      [{ images: 2, width: 16, height: 8, channels: 21 }, 3],
      [{ images: 2, width: 11, height: 7, channels: 97 }, 67],
    ]) {
      expect(await measureCaseError(name, target, { size, outputs })).toBeLessThan(target.tolerance);
    }
  });
});
