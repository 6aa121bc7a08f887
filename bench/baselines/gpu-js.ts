// gpu.js parses a kernel's source text, so the kernels are strings: a bundler would rewrite functions.

/** Opens gpu.js with its WebGPU backend on `device`. */
export async function openGpuJs(device: GPUDevice) {
  const adapter = {
    limits: device.limits,
    features: device.features,
    info: device.adapterInfo,
    requestDevice: async () => device,
  };
  Object.defineProperty(globalThis, 'navigator', {
    value: { gpu: { requestAdapter: async () => adapter } },
    configurable: true,
  });
  const { GPU } = await import('gpu.js');
  return new GPU({ mode: 'webgpu' });
}

/** Raises gpu.js's default limit on a loop's iterations, which the kernels exceed. */
export const LOOP_SETTINGS = { loopMaxIterations: 1e6 };

/** A kernel or pipeline. gpu.js declares every output as one wide union, and omits the WebGPU backend's promises. */
export type GpuJsKernel<Output> = (...args: unknown[]) => Output;

/** The output of a 2D kernel that returns (re, im) pairs. */
export type ComplexRows = Float32Array[][];

export const flattenComplexRows = (rows: ComplexRows) =>
  Float32Array.from(rows.flatMap((row) => row.flatMap((pair) => [...pair])));
