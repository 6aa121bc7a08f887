import { expect, test } from 'vitest';
import { runProgram } from '../support/snippets.js';

test('the lesion segmenter reaches a Dice score of 0.85 on unseen phantoms', { timeout: 600_000 }, async () => {
  const output = await runProgram('.', process.execPath, ['examples/segment-lesions.js']);
  expect(Number(/on 40 unseen phantoms: ([\d.]+)/.exec(output)?.[1])).toBeGreaterThanOrEqual(0.85);
});
