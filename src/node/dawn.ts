import { constants } from 'node:os';
import { delimiter } from 'node:path';
import { loadDawn } from './dawn-loader.ts';
import { runWithMemoryInRam } from './driver-memory.ts';
import { listInstalledDrivers } from './software-driver.ts';

// Retains every instance: the process crashes if one is garbage-collected while an object created from it is alive.
const instances: GPU[] = [];

/** glibc's `dlopen` flag that prevents unloading. Node does not export it. */
const RTLD_NODELETE = 0x1000;

/** Loads `library` permanently, so that Dawn's later `dlopen` by name resolves to it. Returns whether it loaded. */
function preloadLibrary(library: string): boolean {
  try {
    process.dlopen({ exports: {} }, library, constants.dlopen.RTLD_NOW | RTLD_NODELETE);
    return true;
  } catch (error) {
    // Node throws this after a successful load, because the library is not an addon.
    return /did not self-register/.test(String(error));
  }
}

/** Adds the drivers that `setup` installed to the system's drivers. VK_DRIVER_FILES overrides both. */
function exposeInstalledDrivers(): void {
  const drivers = listInstalledDrivers();
  if (drivers.length === 0) return;
  const manifests = [process.env.VK_ADD_DRIVER_FILES, ...drivers.map((driver) => driver.manifest)];
  process.env.VK_ADD_DRIVER_FILES = manifests.filter(Boolean).join(delimiter);
  // Preloads our Vulkan loader, because system loaders before 1.3.207 ignore VK_ADD_DRIVER_FILES.
  drivers.some((driver) => preloadLibrary(driver.loader));
}

interface DawnOptions {
  /** Only adapters whose name contains this string are offered. */
  adapterName?: string;
  boundsChecks?: boolean;
}

export function createDawn({ adapterName, boundsChecks }: DawnOptions = {}): GPU {
  const { create, globals } = loadDawn();
  if (instances.length === 0) {
    Object.assign(globalThis, globals);
    exposeInstalledDrivers();
  }
  // Subgroup matrices need `allow_unsafe_apis`, and f16 is disabled on NVIDIA by default.
  const toggles = ['allow_unsafe_apis', 'vulkan_enable_f16_on_nvidia', ...(boundsChecks ? [] : ['disable_robustness'])];
  const gpu = create([
    `enable-dawn-features=${toggles.join(',')}`,
    'disable-dawn-features=timestamp_quantization',
    ...(adapterName ? [`adapter=${adapterName}`] : []),
  ]);
  instances.push(gpu);
  return gpu;
}

/** Ranks hardware adapters before software adapters. */
export const ADAPTER_ORDER: GPURequestAdapterOptions = { powerPreference: 'high-performance' };

/** Requests the most capable adapter of a new Dawn instance. */
export const requestDawnAdapter = (options?: DawnOptions) =>
  runWithMemoryInRam(() => createDawn(options).requestAdapter(ADAPTER_ORDER));

export const isSwiftShader = (name: string) => /swiftshader/i.test(name);

/** Dawn lists its adapters only in the error for a name that matches none. The slowest driver is put last. */
export async function listAdapters(): Promise<string[]> {
  const listing = await requestDawnAdapter({ adapterName: '(none)' }).then(() => '', String);
  return Array.from(listing.matchAll(/name: '(.+)'$/gm), ([, name]) => name as string).sort(
    (a, b) => Number(isSwiftShader(a)) - Number(isSwiftShader(b)),
  );
}
