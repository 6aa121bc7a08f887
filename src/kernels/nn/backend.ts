// The registry of convolution backends, and the choice among them.
import { readCapabilities } from '../../runtime/capabilities.ts';
import { GpuError, ShaderCompileError } from '../../runtime/errors.ts';
import { MATRIX_PROVIDER } from './backends/matrix.ts';
import { PORTABLE_PROVIDER } from './backends/portable.ts';
import type { BackendProvider, ConvBackend } from './interfaces.ts';

/** `auto` selects the last entry that is preferred for the device and the job. */
const PROVIDERS = [PORTABLE_PROVIDER, MATRIX_PROVIDER] as const;

/** Backends that `addBackend` offers on some devices only, so that browser bundles do not contain them. */
const OPTIONAL_NAMES = ['vector-narrow', 'vector'] as const;

export type BackendName = (typeof PROVIDERS)[number]['name'] | (typeof OPTIONAL_NAMES)[number];
export type BackendChoice = BackendName | 'auto';
export const BACKEND_NAMES: readonly BackendName[] = [...PROVIDERS.map(({ name }) => name), ...OPTIONAL_NAMES];
export const BACKEND_CHOICES: readonly BackendChoice[] = ['auto', ...BACKEND_NAMES];

/** How convolutions run on one device: in f32 anywhere, in f16 on subgroup matrices, or in f32 on a CPU's vectors. Other kernels are shared. */
export type KernelPath = ConvBackend & { name: BackendName };

type Provider = BackendProvider<KernelPath>;

const providersByDevice = new WeakMap<GPUDevice, Provider[]>();

export function addBackend(device: GPUDevice, provider: Provider): void {
  providersByDevice.getOrInsert(device, [...PROVIDERS]).push(provider);
}

/** The self-tests that were started on a device, and the backends that failed theirs. */
const selfTestsByDevice = new WeakMap<GPUDevice, { started: Map<Provider, Promise<void>>; failed: Set<Provider> }>();
const getSelfTests = (device: GPUDevice) =>
  selfTestsByDevice.getOrInsertComputed(device, () => ({ started: new Map(), failed: new Set() }));

function findProvider(device: GPUDevice, choice: BackendChoice, macCount: number): Provider {
  const capabilities = readCapabilities(device);
  const isSelected = (provider: Provider) =>
    choice === 'auto'
      ? provider.isPreferred(capabilities, macCount) && !getSelfTests(device).failed.has(provider)
      : provider.name === choice;
  const provider = (providersByDevice.get(device) ?? PROVIDERS).findLast(isSelected);
  if (provider) return provider;
  throw new GpuError(
    `the ${choice} kernels need lavapipe, from openDevice without boundsChecks; use the portable kernels`,
  );
}

/** `macCount` is an optional estimate of the multiply-adds of the whole job, which `auto` takes into account. */
export const choosePath = (device: GPUDevice, choice: BackendChoice = 'auto', macCount = 0): KernelPath =>
  findProvider(device, choice, macCount).createBackend(readCapabilities(device));

async function runSelfTest(device: GPUDevice, provider: Provider): Promise<void> {
  const { started, failed } = getSelfTests(device);
  try {
    if (await provider.hasWrongResults?.(device)) failed.add(provider);
  } catch (error) {
    // Other errors, such as running out of memory, are not the backend's fault, so the next job repeats the test.
    started.delete(provider);
    if (!(error instanceof ShaderCompileError)) throw error;
    failed.add(provider);
  }
}

/** Returns the backend that `auto` selects, once it has passed its self-test on this device. */
export async function resolveDefaultBackend(device: GPUDevice, macCount = 0): Promise<KernelPath> {
  const provider = findProvider(device, 'auto', macCount);
  const { started, failed } = getSelfTests(device);
  await started.getOrInsertComputed(provider, () => runSelfTest(device, provider));
  return failed.has(provider) ? resolveDefaultBackend(device, macCount) : choosePath(device, provider.name);
}

/** Builds a job on the chosen backend. `auto` falls back to the portable one if a shader does not compile. */
export async function buildWithBackend<Job>(
  device: GPUDevice,
  choice: BackendChoice | KernelPath,
  build: (backend: KernelPath) => Promise<Job>,
  macCount = 0,
): Promise<Job> {
  if (choice !== 'auto') return build(typeof choice === 'string' ? choosePath(device, choice) : choice);
  const backend = await resolveDefaultBackend(device, macCount);
  try {
    return await build(backend);
  } catch (error) {
    if (backend.name === PORTABLE_PROVIDER.name || !(error instanceof ShaderCompileError)) throw error;
    return build(choosePath(device, PORTABLE_PROVIDER.name));
  }
}
