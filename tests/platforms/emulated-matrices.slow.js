// The 16 x 16 matrix shaders with NVIDIA's tiles, which no CPU driver runs, by emulation and with checked indices.
import { afterEach, expect, test } from 'vitest';
import { choosePath } from '../../src/kernels/nn/backend.ts';
import { getEchoTuning } from '../../src/kernels/sim/echo.ts';
import * as reference from '../reference/network.js';
import { overrideSetup, SMALL_SETUP, simulateFrame } from '../support/acoustics.js';
import { CONV_CASES, prepareCase } from '../support/cases.js';
import { baselineDevice, computeTensorError } from '../support/gpu.js';
import { openInstrumentedDevice } from '../support/instrumented-device.js';
import { createRandomBatch, createRandomModel, FOLDING_NETWORK, runNetwork } from '../support/network.js';
import { runOnDevice } from '../support/toolkit.js';

const { device, takeFaults } = await openInstrumentedDevice({ emulateH100: true });
const smallTilePath = choosePath(device);
const largeTilePath = { ...smallTilePath, minWorkgroups: 1 };
const F16_TOLERANCE = 1e-2;

afterEach(async () => expect(await takeFaults()).toEqual([]));

const CASES = Object.keys(CONV_CASES).flatMap((name) => [
  { name, tile: 'largest', path: largeTilePath, channels: 21, outputs: 64 },
  { name, tile: 'smallest', path: smallTilePath, channels: 48, outputs: 4 },
]);

test.for(CASES)('$name matches the reference with the $tile tile', ({ name, path, channels, outputs }) =>
  runOnDevice(device, async (gpu) => {
    const size = { images: 2, width: 19, height: 18, channels };
    const { dispatches, actual, expected } = prepareCase(name, { gpu, path, size, outputs });
    await gpu.run(dispatches);
    expect(computeTensorError(await actual(), expected())).toBeLessThan(F16_TOLERANCE);
  }),
);

test('a folded convolution matches the reference', async () => {
  const model = createRandomModel(FOLDING_NETWORK);
  const { size, input } = createRandomBatch({ images: 2, width: 34, height: 6 });
  const image = { ...size, values: input };
  const output = await runNetwork(device, largeTilePath, model, image);
  expect(computeTensorError(output, reference.runForward(model, image).output.values)).toBeLessThan(F16_TOLERANCE);
});

test('echoes match those of the f32 kernels', async () => {
  const setup = overrideSetup(SMALL_SETUP, { probe: { elements: 37 } });
  const scatterers = Array.from({ length: 40 }, (_, index) => [
    Math.sin(index),
    1,
    9 + Math.cos(3 * index),
    20 - index,
  ]);
  const { frame } = await simulateFrame(device, setup, scatterers);
  const expected = await simulateFrame(baselineDevice, setup, scatterers, { tuning: getEchoTuning(true) });
  expect(computeTensorError(frame, expected.frame)).toBeLessThan(1e-5);
});
