import { listAdapters } from '../node/dawn.ts';
import { loadDawn } from '../node/dawn-loader.ts';
import { checkVisibleDevices, createNoAdapterError, getUnusedGpuHint, openDevice } from '../node/device.ts';
import { hasAdapter, isAdapterLikely, suppressDawnWarnings } from '../node/quiet-dawn.ts';
import type { CommonOptions } from './options.ts';
import { logMessage } from './output.ts';

/**
 * Opens the device that `--device` selects. `allowsAnyGpu` skips the CUDA_VISIBLE_DEVICES check, for commands that
 * submit no GPU work.
 */
export async function openChosenDevice(
  { device: choice, gpuMemoryMib }: CommonOptions,
  { allowsAnyGpu = false } = {},
): Promise<GPUDevice> {
  loadDawn();
  if (!isAdapterLikely() && !hasAdapter()) throw createNoAdapterError();
  const { device, driverHint } = await suppressDawnWarnings(async () => {
    const cudaVisibleDevices = process.env.CUDA_VISIBLE_DEVICES;
    if (cudaVisibleDevices && !allowsAnyGpu && choice === undefined)
      checkVisibleDevices(await listAdapters(), cudaVisibleDevices);
    const device = await openDevice({ device: choice, maxMemoryBytes: gpuMemoryMib && gpuMemoryMib * 2 ** 20 });
    return { device, driverHint: await getUnusedGpuHint(device) };
  });
  if (driverHint) logMessage(`Running on the CPU, because ${driverHint}.`);
  return device;
}
