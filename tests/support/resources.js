import { Buffers, readRegion } from '../../src/runtime/buffers.ts';
import { runWithErrorScopes } from '../../src/runtime/errors.ts';
import { roundUp } from '../../src/util/math.ts';
import { openDeviceWithLimits } from './gpu.js';

const KINDS = ['Buffer', 'Texture', 'BindGroup', 'ShaderModule', 'ComputePipeline', 'ComputePipelineAsync'];

/**
 * Creates a device without optional features that records the resources created on it (`created`) and not yet destroyed
 * (`alive`).
 */
export async function createTrackedDevice(limits = {}) {
  const device = await openDeviceWithLimits(limits);
  const [created, alive] = [[], new Set()];
  let isTracking = true;
  for (const kind of KINDS) {
    const create = device[`create${kind}`].bind(device);
    function value(descriptor) {
      const resource = create(descriptor);
      if (!isTracking) return resource;
      created.push(kind);
      if (!resource.destroy) return resource;
      alive.add(resource);
      const destroy = resource.destroy.bind(resource);
      return Object.defineProperty(resource, 'destroy', { value: () => alive.delete(resource) && destroy() });
    }
    Object.defineProperty(device, `create${kind}`, { value });
  }
  /** Wraps `createResource` so that the test's resources are not recorded. */
  const wrapUntracked =
    (createResource) =>
    (...args) => {
      isTracking = false;
      try {
        return createResource(...args);
      } finally {
        isTracking = true;
      }
    };
  const buffers = new Buffers(device);
  const allocate = wrapUntracked((sizeBytes, usage) => buffers.allocate(sizeBytes, usage).memory);
  const submit = (...passes) =>
    runWithErrorScopes(device, () => {
      const encoder = device.createCommandEncoder();
      for (const pass of passes) pass.encode(encoder);
      device.queue.submit([encoder.finish()]);
    });
  const read = (memory) =>
    readRegion(
      device,
      { memory, offsetBytes: 0, sizeBytes: memory.size },
      allocate(memory.size, GPUBufferUsage.MAP_READ),
    );
  return {
    device,
    created,
    alive,
    allocate,
    submit,
    read,
    /** Creates a buffer filled with 0xab, with `values` at the byte `offset`. */
    createFilledBuffer(values, offset = 0) {
      const bytes = new Uint8Array(roundUp(offset + values.byteLength + 8, 4)).fill(0xab);
      bytes.set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength), offset);
      return wrapUntracked(() => buffers.upload(bytes).memory)();
    },
    texture: wrapUntracked(({ width, height }) => {
      const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC } = GPUTextureUsage;
      const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC;
      return device.createTexture({ size: [width, height], format: 'rgba8unorm', usage });
    }),
    /** The red channel of an `rgba8unorm` texture. */
    async readRed(texture) {
      const { width, height } = texture;
      const bytesPerRow = roundUp(4 * width, 256);
      const buffer = allocate(bytesPerRow * height);
      await submit({
        encode: (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow }, [width, height]),
      });
      const bytes = new Uint8Array(await read(buffer));
      return new Uint8Array(width * height).map(
        (_, index) => bytes[Math.floor(index / width) * bytesPerRow + 4 * (index % width)],
      );
    },
  };
}
