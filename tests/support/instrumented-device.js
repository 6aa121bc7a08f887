import { requestDawnAdapter } from '../../src/node/dawn.ts';
import { readRegion } from '../../src/runtime/buffers.ts';
import { preferredDeviceDescriptor, setAdapterInfo } from '../../src/runtime/capabilities.ts';
import { H100_INFO } from './null-device.js';
import { addIndexChecks, emulateMatrices, FAULT_BINDING, FAULTS } from './shader-rewriting.js';

/**
 * A device that checks every array index. With `emulateH100` it reports an H100, so that jobs use that GPU's tile sizes,
 * and runs their 16 x 16 matrices as plain WGSL. `takeFaults` returns the faults recorded since its last call.
 */
export async function openInstrumentedDevice({ emulateH100 }) {
  const adapter = await requestDawnAdapter();
  const descriptor = preferredDeviceDescriptor(adapter);
  descriptor.requiredLimits.maxStorageBuffersPerShaderStage = adapter.limits.maxStorageBuffersPerShaderStage;
  const device = await adapter.requestDevice(descriptor);
  setAdapterInfo(device, emulateH100 ? H100_INFO : adapter.info);

  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const flags = device.createBuffer({ size: 4, usage: STORAGE | COPY_SRC | COPY_DST });
  const staging = device.createBuffer({ size: 4, usage: MAP_READ | COPY_DST });
  function rewriteDescriptors(method, rewrite) {
    const create = device[method].bind(device);
    device[method] = (original) => create({ ...original, ...rewrite(original) });
  }
  const appendEntry =
    (entry) =>
    ({ entries }) => ({ entries: [...entries, { binding: FAULT_BINDING, ...entry }] });
  rewriteDescriptors('createShaderModule', ({ code }) => ({ code: addIndexChecks(emulateMatrices(code)) }));
  rewriteDescriptors(
    'createBindGroupLayout',
    appendEntry({ visibility: GPUShaderStage.COMPUTE, buffer: { type: 'storage' } }),
  );
  rewriteDescriptors('createBindGroup', appendEntry({ resource: { buffer: flags } }));

  async function takeFaults() {
    const [bits] = new Uint32Array(await readRegion(device, { memory: flags, offsetBytes: 0, sizeBytes: 4 }, staging));
    device.queue.writeBuffer(flags, 0, Uint32Array.of(0));
    return Object.keys(FAULTS).filter((name) => bits & FAULTS[name]);
  }
  return { device, takeFaults };
}
