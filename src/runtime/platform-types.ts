/// <reference lib="esnext.disposable" preserve="true" />

// The global interfaces that the published declarations name. They merge with those of the DOM library, @types/node or
// @webgpu/types where a consumer has them, and are opaque handles where it has not. A reference to @webgpu/types would
// instead conflict with the DOM library, which declares WebGPU too.
export {};

declare global {
  interface GPU {}
  interface GPUAdapter {}
  interface GPUAdapterInfo {}
  interface GPUBindGroup {}
  interface GPUBuffer {
    label: string;
  }
  interface GPUCommandEncoder {
    label: string;
  }
  interface GPUComputePassDescriptor {}
  interface GPUComputePassEncoder {}
  interface GPUComputePipeline {}
  interface GPUDevice {
    label: string;
  }
  interface GPUDeviceDescriptor {}
  interface GPURequestAdapterOptions {}
  interface GPUSupportedLimits {}
  interface GPUTexture {
    label: string;
  }
  interface AbortSignal {
    readonly aborted: boolean;
  }
  interface Blob {
    readonly size: number;
  }
  /** Named by zod's declarations. */
  interface URL {}
}
