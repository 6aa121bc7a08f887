/**
 * Single kernels. A launcher describes dispatches without accessing a device; `createPass` compiles and binds them.
 * @module speckless/kernels
 */
import { checkFrameSize } from './data/image.ts';
import type { Images } from './kernels/images.ts';
import { checkArgument, OBJECT } from './runtime/arguments.ts';
import { regionOf } from './runtime/raw-pass.ts';

export { type DelayModel, WAVE_FORMS } from './kernels/beamform/beamform.ts';
export type { Gaussian } from './kernels/blur.ts';
export type { NonLocalSettings, NonLocalTuning } from './kernels/despeckle/non-local.ts';
export type { BatchSize, Images } from './kernels/images.ts';
export type { BackendChoice, BackendName, KernelPath } from './kernels/nn/backend.ts';
export type { ConvLaunch, ConvMode, Destination, TensorSize, WeightLayout } from './kernels/nn/interfaces.ts';
export * from './kernels/public/filters.ts';
export * from './kernels/public/imaging.ts';
export * from './kernels/public/layers.ts';
export * from './kernels/public/memory.ts';
export { Column, Element, TransmitChunk, Wavefront } from './kernels/shaders.generated.ts';
export type { BufferRegion, Region, Scratch } from './runtime/buffers.ts';
export type {} from './runtime/platform-types.ts';
export { createPass, regionOf } from './runtime/raw-pass.ts';
export type { Binding, Dispatch, Grid } from './runtime/shader.ts';
export type { Struct } from './runtime/struct.ts';

/** One f32 image in the caller's storage buffer, row after row with no padding. `offset` is a multiple of 256 bytes. */
export function imageIn(buffer: GPUBuffer, options: { width: number; height: number; offset?: number }): Images {
  checkArgument('options', options, OBJECT);
  const { width, height, offset = 0 } = options;
  checkFrameSize(width, height);
  return { images: 1, width, height, region: regionOf(buffer, offset, 4 * width * height) };
}
