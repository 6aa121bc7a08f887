import { OutOfMemoryError } from './errors.ts';

/** The cap divided by the largest binding size, because a job allocates several buffers of that size. */
const BINDINGS_IN_CAP = 8;

const budgets = new WeakMap<GPUDevice, { capBytes: number; usedBytes: number }>();

const formatMebibytes = (bytes: number) => `${Math.ceil(bytes / 2 ** 20)} MiB`;

/**
 * Limits the total size of Speckless's buffers on `device` to `capBytes`. `device.limits` is overridden with a lower
 * binding size, so that planners split their work; WebGPU itself grants no limit below its default.
 */
export function capMemory(device: GPUDevice, capBytes: number): void {
  if (!(capBytes >= 2 ** 20)) throw new RangeError(`maxMemoryBytes must be at least 1 MiB, not ${capBytes}`);
  budgets.set(device, { capBytes, usedBytes: 0 });
  const { limits: deviceLimits } = device;
  const bindingBytes = Math.min(
    4 * Math.floor(capBytes / BINDINGS_IN_CAP / 4),
    deviceLimits.maxStorageBufferBindingSize,
  );
  const get = (_: unknown, name: string) =>
    name === 'maxStorageBufferBindingSize' ? bindingBytes : Reflect.get(deviceLimits, name);
  Object.defineProperty(device, 'limits', { value: new Proxy(deviceLimits, { get }) });
}

/** Records an allocation, or a release if `sizeBytes` is negative. Throws if the total would exceed the cap. */
export function countMemory(device: GPUDevice, sizeBytes: number): void {
  const budget = budgets.get(device);
  if (!budget) return;
  const { capBytes, usedBytes } = budget;
  if (usedBytes + sizeBytes > capBytes) {
    throw new OutOfMemoryError(
      `this job needs at least ${formatMebibytes(usedBytes + sizeBytes)} of GPU memory, and the cap is ${formatMebibytes(capBytes)}`,
    );
  }
  budget.usedBytes += sizeBytes;
}

/** The suffix for an error message about a device limit that the cap may have lowered. */
export function formatMemoryCapSuffix(device: GPUDevice): string {
  const budget = budgets.get(device);
  return budget ? `, under a cap of ${formatMebibytes(budget.capBytes)} on GPU memory` : '';
}
