import { existsSync } from 'node:fs';
import { addBackend } from '../kernels/nn/backend.ts';
import { NARROW_VECTOR_PROVIDER, supportsVectorBackend, VECTOR_PROVIDER } from '../kernels/nn/backends/vector.ts';
import { checkOptions, createNumberRule, createTypeRule, type OptionRules } from '../runtime/arguments.ts';
import { preferredDeviceDescriptor, readCapabilities, setAdapterInfo } from '../runtime/capabilities.ts';
import { GpuError } from '../runtime/errors.ts';
import { capMemory } from '../runtime/memory-cap.ts';
import { setWaiter } from '../runtime/wait.ts';
import { isSwiftShader, listAdapters, requestDawnAdapter } from './dawn.ts';
import { pollUntilSettled } from './poll.ts';

export interface DeviceOptions {
  /** An index from `listAdapters`, part of a name, or `software`. By default, the most capable GPU. */
  device?: string;
  /** Keeps WebGPU's checks on buffer accesses, which our own kernels do not need. Turn on to run other shaders. */
  boundsChecks?: boolean;
  /** Requests no optional features or limits, like the least capable WebGPU device. */
  baseline?: boolean;
  /** Caps the total of Speckless's buffers. Jobs split their work to fit, or fail with an `OutOfMemoryError`. */
  maxMemoryBytes?: number;
}

const DEVICE_RULES: OptionRules<DeviceOptions> = {
  device: createTypeRule('string'),
  boundsChecks: createTypeRule('boolean'),
  baseline: createTypeRule('boolean'),
  maxMemoryBytes: createNumberRule(0, Infinity),
};

/** If the host has a GPU kernel driver, returns how to install the matching Vulkan driver. */
function getMissingDriverHint(): string | undefined {
  if (existsSync('/dev/nvidiactl')) {
    return "this host's NVIDIA GPU has no Vulkan driver: install the driver's graphics libraries (libnvidia-gl), or in a container set NVIDIA_DRIVER_CAPABILITIES=all";
  }
  return existsSync('/dev/kfd') ? "this host's AMD GPU has no Vulkan driver: install mesa-vulkan-drivers" : undefined;
}

/** Returns a hint if `device` is a software device only because the host's GPU has no Vulkan driver. */
export async function getUnusedGpuHint(device: GPUDevice): Promise<string | undefined> {
  const hint = readCapabilities(device).software ? getMissingDriverHint() : undefined;
  if (!hint) return undefined;
  const bestAdapter = await requestDawnAdapter();
  return bestAdapter?.info.isFallbackAdapter ? hint : undefined;
}

export const createNoAdapterError = () =>
  new GpuError(
    `no WebGPU adapter was found; ${getMissingDriverHint() ?? 'run "speckless setup" to install one for the CPU'}`,
  );

const SINGLE_GPU_HINT = 'expose only that GPU to this process, as docs/clusters.md shows';

/**
 * Throws if `adapters` has more NVIDIA GPUs than `cudaVisibleDevices` lists. Vulkan ignores that variable, so every
 * task on a node would select the first GPU, which may be allocated to another job.
 */
export function checkVisibleDevices(adapters: string[], cudaVisibleDevices: string): void {
  const gpuCount = adapters.filter((name) => /nvidia|tesla|quadro/i.test(name)).length;
  if (gpuCount <= Math.max(cudaVisibleDevices.split(',').length, 1)) return;
  throw new GpuError(
    `CUDA_VISIBLE_DEVICES is "${cudaVisibleDevices}", but Vulkan ignores it and sees ${gpuCount} NVIDIA GPUs; choose one with --device, or ${SINGLE_GPU_HINT}`,
  );
}

async function resolveAdapterName(choice: string): Promise<string> {
  const names = await listAdapters();
  if (names.length === 0) throw createNoAdapterError();
  const searchTerms = choice === 'software' ? ['llvmpipe', 'swiftshader', 'basic render'] : [choice.toLowerCase()];
  const matchesChoice = (name: string) => searchTerms.some((part) => name.toLowerCase().includes(part));
  const index = /^\d{1,2}$/.test(choice) ? Number(choice) : names.findIndex(matchesChoice);
  const name = names[index];
  if (!name) {
    throw new GpuError(
      `no adapter matches "${choice}"; there are ${names.map((adapterName, adapterIndex) => `${adapterIndex}: ${adapterName}`).join(', ')}`,
    );
  }
  // Dawn selects by name alone, and would silently return the first of several identical GPUs.
  if (names.findIndex((other) => other.includes(name)) !== index) {
    throw new GpuError(
      `adapter ${index} has the same name as an earlier one, and Dawn cannot tell them apart; ${SINGLE_GPU_HINT}`,
    );
  }
  return name;
}

/** Opens a device through Dawn, with the features that make our kernels fastest. */
export async function openDevice(options: DeviceOptions = {}): Promise<GPUDevice> {
  checkOptions(options, DEVICE_RULES);
  const { device: choice, boundsChecks, baseline, maxMemoryBytes } = options;
  const requestAdapter = async (requestedDevice?: string) =>
    requestDawnAdapter({
      adapterName: requestedDevice === undefined ? undefined : await resolveAdapterName(requestedDevice),
      boundsChecks,
    });
  const firstAdapter = await requestAdapter(choice);
  // Dawn ranks all software drivers equally, but SwiftShader is the slowest; `listAdapters` sorts it last.
  const adapter =
    choice === undefined && isSwiftShader(firstAdapter?.info.device ?? '') ? await requestAdapter('0') : firstAdapter;
  if (!adapter) throw createNoAdapterError();
  const device = await adapter.requestDevice(baseline ? {} : preferredDeviceDescriptor(adapter));
  setAdapterInfo(device, adapter.info);
  // Hardware adapters do not sleep: they need no CPU core, and on Windows a sleep lasts a 15.6 ms timer tick.
  if (adapter.info.isFallbackAdapter) setWaiter(device, pollUntilSettled);
  if (!boundsChecks && supportsVectorBackend(device))
    for (const provider of [NARROW_VECTOR_PROVIDER, VECTOR_PROVIDER]) addBackend(device, provider);
  if (maxMemoryBytes !== undefined) capMemory(device, maxMemoryBytes);
  return device;
}
