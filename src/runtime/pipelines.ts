import { ShaderCompileError } from './errors.ts';
import type { Dispatch } from './shader.ts';
import { waitForDevice } from './wait.ts';

export interface Pipeline {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

const caches = new WeakMap<GPUDevice, Map<string, Pipeline | Promise<Pipeline>>>();

const getPipelineCache = (device: GPUDevice) => caches.getOrInsertComputed(device, () => new Map());

/** The WGSL type of a texel's channels. */
export const getTexelType = (format: GPUTextureFormat) =>
  format.endsWith('uint') ? 'u32' : format.endsWith('sint') ? 'i32' : 'f32';

const SAMPLE_TYPES = { u32: 'uint', i32: 'sint', f32: 'unfilterable-float' } as const;

function describePipeline(device: GPUDevice, { name: label, source, buffers, textures = [] }: Dispatch) {
  const visibility = GPUShaderStage.COMPUTE;
  const module = device.createShaderModule({ label, code: source() });
  const layout = device.createBindGroupLayout({
    entries: [
      { binding: 0, visibility, buffer: { type: 'uniform' } },
      ...buffers.map(({ index, writable }) => ({
        binding: index,
        visibility,
        buffer: { type: writable ? 'storage' : 'read-only-storage' } as const,
      })),
      ...textures.map(({ index, writable, texture: { format } }) => ({
        binding: index,
        visibility,
        ...(writable
          ? { storageTexture: { format } }
          : { texture: { sampleType: SAMPLE_TYPES[getTexelType(format)] } }),
      })),
    ],
  });
  const descriptor = {
    label,
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module },
  };
  return { layout, descriptor };
}

async function compilePipeline(device: GPUDevice, dispatch: Dispatch): Promise<Pipeline> {
  device.pushErrorScope('validation');
  const { layout, descriptor } = describePipeline(device, dispatch);
  try {
    const validationError = await device.popErrorScope();
    if (validationError) throw validationError;
    const compiled = { pipeline: await waitForDevice(device, device.createComputePipelineAsync(descriptor)), layout };
    getPipelineCache(device).set(dispatch.variantKey, compiled);
    return compiled;
  } catch (cause) {
    const { messages } = await waitForDevice(device, descriptor.compute.module.getCompilationInfo());
    const diagnostic = [...messages].find(({ type }) => type === 'error');
    const location = diagnostic && dispatch.locateLine?.(diagnostic.lineNum);
    const reason = location ? `${location}: ${diagnostic.message}` : (cause as GPUError).message;
    throw new ShaderCompileError(`the shader ${dispatch.name} does not compile on this device: ${reason}`, { cause });
  }
}

/** Compiles each variant once per device. Sizes are uniforms, so all frame sizes share the same pipelines. */
export async function getOrCreatePipeline(device: GPUDevice, dispatch: Dispatch): Promise<Pipeline> {
  return getPipelineCache(device).getOrInsertComputed(dispatch.variantKey, () => compilePipeline(device, dispatch));
}

/** The synchronous form. A variant that is not yet compiled stalls the first submission that uses it. */
export function getOrCreatePipelineSync(device: GPUDevice, dispatch: Dispatch): Pipeline {
  const cached = getPipelineCache(device).get(dispatch.variantKey);
  if (cached && 'pipeline' in cached) return cached;
  const { layout, descriptor } = describePipeline(device, dispatch);
  const compiled = { pipeline: device.createComputePipeline(descriptor), layout };
  getPipelineCache(device).set(dispatch.variantKey, compiled);
  return compiled;
}
