import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createWorkspace } from '../support/cli.js';
import { createUffTree, planScanner } from '../support/scanners.js';
import { encodeHdf5 } from '../support/writers.js';

test('info describes each recording and marks an estimate, and beamform selects and overrides', async () => {
  const { path, run } = createWorkspace();
  const scanner = {
    kind: 'plane',
    elementCount: 24,
    pitchMm: 0.3,
    centerMHz: 5,
    count: 3,
    spanRad: 0.2,
    point: [0, 5],
  };
  const complete = createUffTree(planScanner(scanner));
  const { pulse, ...withoutPulse } = complete;
  writeFileSync(path('two.uff'), await encodeHdf5({ first: complete, second: withoutPulse }));

  const { stdout } = await run(['info', 'two.uff']);
  expect(stdout).toContain(
    'Probe:     linear, 24 elements, pitch 0.3 mm\nTransmits: 3 plane from -5.7° to 5.7°, PRF 6000 Hz',
  );
  expect(stdout).toMatch(
    /--recording 0: first\n.*centre 5 MHz,.*--recording 1: second\n.*centre [45]\.\d+ MHz \(estimated\)/s,
  );

  const flags = ['--recording', 'second', '--transmits', '1', '--first-sample-us', '4', '--center-mhz', '2.5'];
  const beamformed = await run(['beamform', 'two.uff', '-o', 'scan.png', '--json', ...flags]);
  expect(beamformed.stderr).not.toContain('estimated');
  expect(JSON.parse(beamformed.stdout)).toMatchObject({
    pixelMm: 0.21,
    origin: [expect.closeTo(-3.45), expect.closeTo(3.08)],
  });
});
