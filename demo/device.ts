import { preferredDeviceDescriptor } from 'speckless';

/** The browser provides no WebGPU adapter, so a retry cannot succeed. */
export class NoWebGpuError extends Error {}

/** Dispatches `lost` when the device is lost. */
export const deviceEvents = new EventTarget();

export const lostDevices = new WeakSet<GPUDevice>();

let pendingDevice: Promise<GPUDevice> | undefined;

async function requestDevice(): Promise<GPUDevice> {
  if (!navigator.gpu) throw new NoWebGpuError('this browser does not offer WebGPU on this page');
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new NoWebGpuError('this browser has WebGPU, but found no graphics adapter that it can use');
  const device = await adapter.requestDevice(preferredDeviceDescriptor(adapter));
  device.lost.then(() => {
    lostDevices.add(device);
    pendingDevice = undefined;
    deviceEvents.dispatchEvent(new Event('lost'));
  });
  return device;
}

/** Returns the shared device. After a failed request or a device loss, it requests a new one. */
export function getDevice(): Promise<GPUDevice> {
  pendingDevice ??= requestDevice().catch((error) => {
    pendingDevice = undefined;
    throw error;
  });
  return pendingDevice;
}
