import { expect } from 'vitest';
import { createMatrixBackend } from '../../src/kernels/nn/backends/matrix.ts';
import { createPortableBackend } from '../../src/kernels/nn/backends/portable.ts';
import {
  NARROW_VECTOR_PROVIDER,
  supportsVectorBackend,
  VECTOR_PROVIDER,
} from '../../src/kernels/nn/backends/vector.ts';
import { openDevice } from '../../src/node/device.ts';
import { readCapabilities } from '../../src/runtime/capabilities.ts';
import { requireOrSkip } from './required.js';

const choice = process.env.SPECKLESS_TEST_DEVICE;
/** `on` or `off` for every device; by default each device uses the setting below. */
const checks = { on: { boundsChecks: true }, off: { boundsChecks: false } }[process.env.SPECKLESS_TEST_BOUNDS_CHECKS];

/** No optional features, WebGPU's default limits and bounds checks: what any browser offers. */
export const baselineDevice = await openDevice({ device: choice, baseline: true, boundsChecks: true, ...checks });
/** As the command line opens it. */
export const fullDevice = await openDevice({ device: choice, ...checks });

const capabilities = readCapabilities(fullDevice);
const cpuLanes = capabilities.software ? capabilities.maxSubgroupSize : 8;

/** Every kernel configuration, whatever this adapter would choose for itself. */
export const TARGETS = [
  {
    name: 'portable, GPU tiles',
    device: baselineDevice,
    path: createPortableBackend({ software: false }),
    tolerance: 1e-4,
  },
  {
    name: 'portable, CPU tiles',
    device: baselineDevice,
    path: createPortableBackend({ software: true, maxSubgroupSize: cpuLanes }),
    tolerance: 1e-4,
  },
  {
    name: 'matrix',
    device: fullDevice,
    path: capabilities.matrixSize && createMatrixBackend(capabilities),
    tolerance: 1e-2,
  },
  ...[NARROW_VECTOR_PROVIDER, VECTOR_PROVIDER].map(({ name, createBackend }) => ({
    name,
    device: fullDevice,
    path: supportsVectorBackend(fullDevice) && createBackend(capabilities),
    tolerance: 1e-4,
  })),
];

export const requireBackend = (context, path) => requireOrSkip(context, path, 'an adapter that runs this backend');

/** max|difference| / max|reference|. NaN anywhere gives NaN, which fails every comparison. */
export function computeTensorError(actual, reference) {
  expect(actual.length).toBe(reference.length);
  let [difference, largest] = [0, 0];
  for (let index = 0; index < reference.length; index++) {
    difference = Math.max(difference, Math.abs(actual[index] - reference[index]));
    largest = Math.max(largest, Math.abs(reference[index]));
  }
  return difference / largest;
}

export const computeRelativeError = (actual, expected) => Math.abs(actual / expected - 1);

/** A pair source that gives the same batch every time. */
export const createFixedPairSource = (batch) => (buffers, size) => {
  const images = (values) => ({ ...size, ...batch.size, region: buffers.upload(Float32Array.from(values)) });
  return {
    input: images(batch.input),
    target: images(batch.target),
    interfaces: images(batch.interfaces),
    dispatches: [],
    select() {},
  };
};

/** Opens a separate device that reports lower limits than it has, so that small jobs must be split. */
export async function openDeviceWithLimits(limitOverrides) {
  const device = await openDevice({ device: choice, baseline: true, boundsChecks: true, ...checks });
  const limits = new Proxy(device.limits, { get: (deviceLimits, name) => limitOverrides[name] ?? deviceLimits[name] });
  return Object.defineProperty(device, 'limits', { value: limits });
}

export const computeMaxDifference = (a, b) =>
  a.reduce((maxDifference, value, index) => Math.max(maxDifference, Math.abs(value - b[index])), 0);
