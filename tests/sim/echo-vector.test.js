import { expect, test } from 'vitest';
import { createSimulator } from '../../src/index.ts';
import { getEchoTuning } from '../../src/kernels/sim/echo.ts';
import { Random } from '../../src/util/random.ts';
import { flattenScatterers, overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { computeTensorError, fullDevice, requireBackend, TARGETS } from '../support/gpu.js';

function drawScatterers(count, sideMm) {
  const random = new Random(count);
  const drawOffset = () => random.uniform(-sideMm / 2, sideMm / 2);
  return Array.from({ length: count }, () => [drawOffset(), drawOffset(), 14 + drawOffset(), random.normal()]);
}

// echo.test.js compares the portable kernels with the Rayleigh integral.
test('the vector kernels give the echoes of the portable ones, in every pass and at both ends of a trace', async (context) => {
  requireBackend(context, TARGETS.find(({ name }) => name === 'vector').path);
  const setup = overrideSetup(SMALL_SETUP, { probe: { elements: 19 } });
  const [portable, vector] = await Promise.all(
    ['portable', 'vector'].map((kernels) =>
      createSimulator(fullDevice, setup, { tuning: { ...getEchoTuning(true), kernels } }),
    ),
  );
  expect(vector.plans[0].commands.map(({ name }) => name)).toContain('sum_pairs_vector');
  // Infinite spectra must not reach the next list's padding.
  await vector.load(flattenScatterers(drawScatterers(150, 10).map(([x, y, z]) => [x, y, z, 3e38])));

  const { depthMm } = vector.setup.receive;
  const lists = {
    'one scatterer': [[1, 0, 23, 1]],
    'several passes of scatterers': drawScatterers(150, 0.3),
    'several passes of frequencies': drawScatterers(150, 10),
    'the start of the trace': [[0, 0, 0, 1]],
    'the end of the trace': [-0.5, 0, 0.5, 30].map((offsetMm) => [0, 0, depthMm + offsetMm, 1]),
  };
  for (const [name, list] of Object.entries(lists)) {
    const scatterers = flattenScatterers(list);
    const error = computeTensorError(await vector.channelData(scatterers), await portable.channelData(scatterers));
    expect(error, name).toBeLessThan(1e-4);
  }
  for (const simulator of [portable, vector]) simulator.destroy();
});
