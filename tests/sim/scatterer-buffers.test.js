import { afterAll, expect, test } from 'vitest';
import { createSimulator } from '../../src/index.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { createTrackedDevice } from '../support/resources.js';

const gpu = await createTrackedDevice();
const simulator = await createSimulator(
  gpu.device,
  overrideSetup(SMALL_SETUP, { sequence: { kind: 'plane', anglesDeg: [0] }, receive: { depthMm: 8 } }),
);
afterAll(simulator.destroy);
const SCATTERERS = Float32Array.of(0, 0, 5, 1, -1, 0.2, 6, -0.5, 2, 0, 4, 2);

test('scatterers in a buffer give the same channel data as an array, and are copied at the time of the call', async () => {
  const expected = [await simulator.channelData(SCATTERERS), await simulator.channelData(SCATTERERS.subarray(4, 8))];
  expect(expected[0]).not.toEqual(expected[1]);
  const buffer = gpu.allocate(SCATTERERS.byteLength);
  const aliveCount = gpu.alive.size;
  gpu.device.queue.writeBuffer(buffer, 0, SCATTERERS);
  const calls = [simulator.channelData(buffer), simulator.channelData({ buffer, offset: 16, count: 1 })];
  gpu.device.queue.writeBuffer(buffer, 0, new Float32Array(SCATTERERS.length));
  expect(await Promise.all(calls)).toEqual(expected);
  expect(await simulator.channelData({ buffer, count: 0 })).toEqual(await simulator.channelData(new Float32Array()));
  expect(gpu.alive.size).toBe(aliveCount);
});

test('an invalid buffer is refused with its cause, and the simulator stays usable', async () => {
  const destroyed = gpu.allocate(16);
  destroyed.destroy();
  for (const [scatterers, message] of [
    [gpu.allocate(16, GPUBufferUsage.STORAGE), /scatterers.buffer must be a GPUBuffer with the usage COPY_SRC/],
    [gpu.allocate(20), /16 bytes each .* not 20 bytes/],
    [{ buffer: gpu.allocate(32), count: 3 }, /scatterers.buffer must hold 48 bytes, not 32/],
    [{ buffer: gpu.allocate(32), offset: 2 }, /scatterers.offset must be a multiple of 4, not 2/],
    [{ buffer: gpu.allocate(32), length: 1 }, /unknown key length/],
    [new Float64Array(4), /must be a Float32Array .* not an instance of Float64Array/],
    [destroyed, /the GPU rejected a command/],
  ]) {
    await expect(simulator.load(scatterers)).rejects.toThrow(message);
  }
  const notFinite = { buffer: gpu.createFilledBuffer(Float32Array.of(0, 0, Number.NaN, 1)), count: 1 };
  await expect(simulator.load(notFinite)).rejects.toThrow('scatterer 0: z is NaN');
  await simulator.load(SCATTERERS);
});
