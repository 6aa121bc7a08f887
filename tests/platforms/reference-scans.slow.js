import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openStackFile } from '../../src/node/index.ts';
import { filterStack } from '../support/despeckling.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';

test('no scan among the reference images is rejected', async (context) => {
  requireData(context);
  const isScan = (name) =>
    /^(ultrasound|oct|screens|simulated).*\.(png|jpe?g|tif)$|^failing.[^/\\]*\.(png|jpg|dcm|npy|mha)$/.test(name) ||
    /^formats.*(made_|US|Ultrasonix|examples_|OBXX|JPGLossless|BigEnd|Mouse|Nwire)/.test(name);
  const names = readdirSync(DATA_DIRECTORY, { recursive: true }).filter(
    (name) => isScan(name) && !/reference|average/.test(name),
  );
  expect(names.length).toBeGreaterThan(100);
  const refusals = [];
  for (const name of names) {
    const file = await openStackFile(join(DATA_DIRECTORY, name));
    // With redact, a blend of 0 runs every host stage and no filter.
    const options = /BigEnd/.test(name) ? { method: 'median' } : { blend: 0, redact: true };
    const { notAScan } = await filterStack(file, options).finally(file.close);
    if (notAScan) refusals.push([name, notAScan]);
  }
  expect(refusals).toEqual([]);
});
