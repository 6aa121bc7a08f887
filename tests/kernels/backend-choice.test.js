import { expect, test } from 'vitest';
import { selectKernels } from '../../src/despeckle/stack.ts';
import { choosePath } from '../../src/kernels/nn/backend.ts';
import { openDevice } from '../../src/node/device.ts';
import { requireBackend, TARGETS } from '../support/gpu.js';

const FRAME_PIXELS = 502 * 801;
const { path: vectorBackend } = TARGETS.find(({ name }) => name === 'vector');
const device = process.env.SPECKLESS_TEST_DEVICE;

test('a CPU gets the vector backend for a long job, and its narrow form for a scan or a stream', async (context) => {
  requireBackend(context, vectorBackend);
  const uncheckedDevice = await openDevice({ device });
  const selectForFrames = (frameCount, choice = {}) =>
    selectKernels(uncheckedDevice, frameCount * FRAME_PIXELS, choice);
  expect([1, 10, 20, Infinity].map((count) => selectForFrames(count))).toEqual([
    'vector-narrow',
    'vector-narrow',
    'vector',
    'vector-narrow',
  ]);
  expect(selectForFrames(30, { modality: 'oct' })).toBe('vector-narrow');
  expect(selectForFrames(30, { method: 'median' })).toBe('vector-narrow');
});

test('a device with bounds checks never gets the vector backend, and refuses a request for it', async () => {
  const checkedDevice = await openDevice({ device, boundsChecks: true });
  expect(choosePath(checkedDevice, 'auto', Infinity).name).not.toBe('vector');
  expect(() => choosePath(checkedDevice, 'vector')).toThrow(/vector kernels need lavapipe.*without boundsChecks/);
});
