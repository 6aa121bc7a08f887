import { ADAPTER_ORDER, createDawn, listAdapters } from '../../src/node/dawn.ts';
import { waitForDevice } from '../../src/runtime/wait.ts';

/** Makes `navigator.gpu` return only the adapter of `device`, with the same Dawn toggles, so without bounds checks. */
export async function exposeAdapter({ adapterInfo }: GPUDevice): Promise<void> {
  for (const adapterName of await listAdapters()) {
    const gpu = createDawn({ adapterName });
    const info = (await gpu.requestAdapter(ADAPTER_ORDER))?.info;
    if (info?.device !== adapterInfo.device || info.description !== adapterInfo.description) continue;
    Object.defineProperty(globalThis, 'navigator', { value: { gpu, userAgent: 'Node.js' }, configurable: true });
    return;
  }
  throw new Error(`the adapter "${adapterInfo.description}" cannot be opened a second time`);
}

/** Makes `task` sleep while it waits for `device`, as Speckless does. Otherwise Dawn's polling occupies a core. */
export const wrapWithSleepingWait =
  <Result>(device: GPUDevice, task: () => Promise<Result>) =>
  () =>
    waitForDevice(device, task());
