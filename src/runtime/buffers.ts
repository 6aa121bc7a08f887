import { roundUp } from '../util/math.ts';
import { explainFailedWait, runWithErrorScopes } from './errors.ts';
import { countMemory } from './memory-cap.ts';
import { encodeStructs, type Struct } from './struct.ts';
import { waitForDevice } from './wait.ts';

/** Virtual memory, which a plan's arena maps to a GPU buffer. Its contents last for one run of the plan. */
export class Scratch {
  readonly sizeBytes: number;
  /** Only scratch of the same kind shares a buffer, so bytes that no kernel writes for that kind stay zero. */
  readonly kind: string;

  constructor(sizeBytes: number, kind: string) {
    this.sizeBytes = sizeBytes;
    this.kind = kind;
  }
}

export interface Region<Memory = GPUBuffer | Scratch> {
  memory: Memory;
  offsetBytes: number;
  sizeBytes: number;
}

export type BufferRegion = Region<GPUBuffer>;

/** The alignment of binding offsets that every device accepts. */
export const OFFSET_ALIGNMENT_BYTES = 256;

export const scratch = (sizeBytes: number, kind = 'any'): Region => ({
  memory: new Scratch(sizeBytes, kind),
  offsetBytes: 0,
  sizeBytes,
});

export const sliceRegion = <Memory>(
  region: Region<Memory>,
  offsetBytes: number,
  sizeBytes: number,
): Region<Memory> => ({
  memory: region.memory,
  offsetBytes: region.offsetBytes + offsetBytes,
  sizeBytes,
});

/** Owns the buffers of one job, so that one call frees them all. */
export class Buffers {
  readonly device: GPUDevice;
  readonly #buffers: GPUBuffer[] = [];
  readonly #children: Buffers[] = [];

  constructor(device: GPUDevice) {
    this.device = device;
  }

  /** A zeroed storage buffer, or one with the given usage. */
  allocate(sizeBytes: number, usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC): BufferRegion {
    const size = roundUp(sizeBytes, 4);
    countMemory(this.device, size);
    const memory = this.device.createBuffer({ size, usage: usage | GPUBufferUsage.COPY_DST });
    this.#buffers.push(memory);
    return { memory, offsetBytes: 0, sizeBytes: memory.size };
  }

  upload(data: ArrayBufferView<ArrayBuffer>, usage?: number): BufferRegion {
    const region = this.allocate(data.byteLength, usage);
    writeRegion(this.device, region, data);
    return region;
  }

  /** Uploads `values` as a WGSL array of `struct`. */
  uploadStructs<Value>(struct: Struct<Value>, values: readonly NoInfer<Value>[]): BufferRegion {
    return this.upload(encodeStructs(struct, values));
  }

  /** Allocates a mappable staging buffer for `readRegion`. */
  allocateStaging(sizeBytes: number): GPUBuffer {
    return this.allocate(sizeBytes, GPUBufferUsage.MAP_READ).memory;
  }

  /** Creates a set of buffers that can be destroyed and reused independently, and is also destroyed with this one. */
  createChild(): Buffers {
    const child = new Buffers(this.device);
    this.#children.push(child);
    return child;
  }

  destroy(): void {
    for (const child of this.#children) child.destroy();
    for (const buffer of this.#buffers.splice(0)) {
      countMemory(this.device, -buffer.size);
      buffer.destroy();
    }
  }
}

/** Calls `build` with a new set of buffers, and frees them if it throws. */
export async function buildWithBuffers<Job>(
  device: GPUDevice,
  build: (buffers: Buffers) => Promise<Job>,
): Promise<Job> {
  const buffers = new Buffers(device);
  try {
    return await build(buffers);
  } catch (error) {
    buffers.destroy();
    throw error;
  }
}

/** Calls `callback` with a new set of buffers, and frees them when it settles. */
export function runWithBuffers<Result>(
  device: GPUDevice,
  callback: (buffers: Buffers) => Promise<Result>,
): Promise<Result> {
  const buffers = new Buffers(device);
  return callback(buffers).finally(() => buffers.destroy());
}

export function writeRegion(device: GPUDevice, region: BufferRegion, data: ArrayBufferView<ArrayBuffer>): void {
  device.queue.writeBuffer(region.memory, region.offsetBytes, data);
}

/** Waits for all submitted work, then calls `consume` with the region's bytes, which are valid only during the call. */
async function consumeRegion<Result>(
  device: GPUDevice,
  region: BufferRegion,
  staging: GPUBuffer,
  consume: (bytes: ArrayBuffer) => Result,
): Promise<Result> {
  await runWithErrorScopes(device, () => {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(region.memory, region.offsetBytes, staging, 0, region.sizeBytes);
    device.queue.submit([encoder.finish()]);
  });
  try {
    await waitForDevice(device, staging.mapAsync(GPUMapMode.READ, 0, region.sizeBytes));
  } catch (cause) {
    throw await explainFailedWait(device, cause);
  }
  try {
    return consume(staging.getMappedRange(0, region.sizeBytes));
  } finally {
    staging.unmap();
  }
}

/** Waits for all submitted work, then returns a copy of the region. */
export const readRegion = (device: GPUDevice, region: BufferRegion, staging: GPUBuffer): Promise<ArrayBuffer> =>
  consumeRegion(device, region, staging, (bytes) => bytes.slice(0));

/** As `readFloats`, into the start of `destination`. */
export const readFloatsInto = (
  device: GPUDevice,
  region: BufferRegion,
  staging: GPUBuffer,
  destination: Float32Array,
) => consumeRegion(device, region, staging, (bytes) => destination.set(new Float32Array(bytes)));

export const readFloats = async (device: GPUDevice, region: BufferRegion, staging: GPUBuffer) =>
  new Float32Array(await readRegion(device, region, staging));

/** The size of the largest buffer that can also be bound in full. */
export const getMaxBindingBytes = (limits: GPUSupportedLimits) =>
  Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
