import { expect, test } from 'vitest';
import { measureDenseListError } from '../support/acoustics.js';
import { fullDevice } from '../support/gpu.js';

test('ten million scatterers match the reference', async () => {
  expect(await measureDenseListError(fullDevice, 1e7)).toBeLessThan(0.03);
});
