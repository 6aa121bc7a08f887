// Dawn's null backend validates and encodes commands, and runs none. Here it reports an H100's limits and matrices.
import { create, globals } from 'webgpu';
import { preferredDeviceDescriptor, setAdapterInfo } from '../../src/runtime/capabilities.ts';
import { Random } from '../../src/util/random.ts';

export const H100_INFO = {
  device: 'NVIDIA H100, on the null backend',
  isFallbackAdapter: false,
  subgroupMinSize: 32,
  subgroupMaxSize: 32,
  subgroupMatrixConfigs: [{ componentType: 'f16', resultComponentType: 'f32', M: 16, N: 16, K: 16 }],
};
const H100_LIMITS = { maxStorageBufferBindingSize: 2 ** 31 - 4, maxBufferSize: 2 ** 32 };
/** The backend holds 512 MiB in all, so a larger buffer than this gets a small substitute. */
const MAX_BACKED_BYTES = 16 << 20;
const SUBSTITUTE_BYTES = 1 << 20;

Object.assign(globalThis, globals);
// The process crashes if an instance is collected before its devices.
const instance = create(['backend=null', 'enable-dawn-features=allow_unsafe_apis,disable_robustness']);
globalThis[Symbol.for('speckless.nullInstance')] = instance;

/** `memory` counts the bytes of live buffers, at their requested sizes. Readbacks return arbitrary bytes. */
export async function openNullDevice(info = H100_INFO) {
  const adapter = await instance.requestAdapter();
  const device = await adapter.requestDevice(preferredDeviceDescriptor(adapter));
  setAdapterInfo(device, info);
  const limits = new Proxy(device.limits, { get: (real, name) => H100_LIMITS[name] ?? real[name] });
  Object.defineProperty(device, 'limits', { value: limits, configurable: true });

  // Dawn requires a matrix shader's workgroup width to be a multiple of the backend's own maximum subgroup size.
  const createShaderModule = device.createShaderModule.bind(device);
  const matrixWorkgroup = `@workgroup_size(${adapter.info.subgroupMaxSize})`;
  device.createShaderModule = ({ label, code }) =>
    createShaderModule({
      label,
      code: code.includes('subgroup_matrix') ? code.replace(/@workgroup_size\(.*?\)/, matrixWorkgroup) : code,
    });

  const memory = { liveBytes: 0, peakBytes: 0 };
  const substitutes = new WeakSet();
  const [createBuffer, createBindGroup] = [device.createBuffer.bind(device), device.createBindGroup.bind(device)];
  device.createBuffer = ({ size, usage }) => {
    const isSubstitute = size > MAX_BACKED_BYTES;
    const buffer = createBuffer({ size: isSubstitute ? SUBSTITUTE_BYTES : size, usage });
    if (isSubstitute) substitutes.add(Object.defineProperty(buffer, 'size', { value: size }));
    memory.liveBytes += size;
    memory.peakBytes = Math.max(memory.peakBytes, memory.liveBytes);
    const destroy = buffer.destroy.bind(buffer);
    buffer.destroy = () => {
      memory.liveBytes -= size;
      destroy();
    };
    return buffer;
  };
  device.createBindGroup = (descriptor) =>
    createBindGroup({
      ...descriptor,
      entries: descriptor.entries.map((entry) =>
        substitutes.has(entry.resource.buffer) ? { ...entry, resource: { buffer: entry.resource.buffer } } : entry,
      ),
    });
  return { device, memory };
}

/** Scatterers that fill the paper's phantom. */
export function generatePaperScatterers(count) {
  const random = new Random(1);
  const drawers = [
    () => random.uniform(-20, 20),
    () => random.uniform(-2, 2),
    () => random.uniform(0, 60),
    () => random.normal(),
  ];
  return Float32Array.from({ length: 4 * count }, (_, index) => drawers[index % 4]());
}
