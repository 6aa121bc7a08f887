// The vector backend: kernels in a form that lavapipe compiles to plain SIMD code. It shares the portable backend's tensors
// and weight layout, and leaves rare cases to it. docs/tuning.md explains the form.
import { type Capabilities, readCapabilities } from '../../../runtime/capabilities.ts';
import type { BackendProvider, ConvBackend } from '../interfaces.ts';
import { createPortableBackend } from './portable.ts';
import { describeVectorConv, describeWeightTransform, fitsVectorConv } from './vector-conv.ts';
import { describeVectorPartials, GRADIENT_TILE_COLUMNS } from './vector-gradient.ts';
import { describeVectorResampling, fitsVectorResampling } from './vector-resample.ts';

/** Passes of 16 inputs take 1 to 2 s longer to compile than those of 4, which a job of this many multiply-adds repays. */
const MIN_WIDE_MAC_COUNT = 6e10;

/** What `bound_index` of shaders/include/vector.wgsl can address. */
const MAX_BINDING_BYTES = 2 ** 30;

/** The device must also have no bounds checks, with which these shaders are several times slower than the portable ones. */
export function supportsVectorBackend(device: GPUDevice): boolean {
  const { software, minSubgroupSize, maxSubgroupSize } = readCapabilities(device);
  const hasFixedLanes = minSubgroupSize === maxSubgroupSize && [8, 16].includes(maxSubgroupSize);
  const fitsIndexMask = device.limits.maxStorageBufferBindingSize <= MAX_BINDING_BYTES;
  return software && device.features.has('subgroups') && hasFixedLanes && fitsIndexMask;
}

function createVectorBackend(capabilities: Capabilities, { hasWidePasses }: { hasWidePasses: boolean }): ConvBackend {
  const portable = createPortableBackend(capabilities);
  const tuning = { laneCount: capabilities.maxSubgroupSize, hasWidePasses };
  return {
    ...portable,
    rowAlignmentPixels: GRADIENT_TILE_COLUMNS,
    canAddUpsampledOnLoad: false,
    describeWeightTransform: (weights, allocate) => describeWeightTransform(portable, tuning, weights, allocate),
    describeConv: (convolution) =>
      fitsVectorConv(convolution)
        ? describeVectorConv(portable, tuning, convolution)
        : portable.describeConv(convolution),
    describeWeightPartials: (operands) => describeVectorPartials(tuning.laneCount, operands),
  };
}

/** For short jobs. It compiles only the smallest convolution shaders, and leaves resampling to the portable ones. */
export const NARROW_VECTOR_PROVIDER: BackendProvider<ConvBackend & { name: 'vector-narrow' }> = {
  name: 'vector-narrow',
  isPreferred: (_capabilities, macCount) => macCount > 0,
  createBackend: (capabilities) => ({
    ...createVectorBackend(capabilities, { hasWidePasses: false }),
    name: 'vector-narrow',
  }),
};

export const VECTOR_PROVIDER: BackendProvider<ConvBackend & { name: 'vector' }> = {
  name: 'vector',
  isPreferred: (_capabilities, macCount) => macCount >= MIN_WIDE_MAC_COUNT,
  createBackend: (capabilities) => ({
    ...createVectorBackend(capabilities, { hasWidePasses: true }),
    name: 'vector',
    describeResampling: (resampling) =>
      fitsVectorResampling(resampling) ? describeVectorResampling(capabilities.maxSubgroupSize, resampling) : undefined,
  }),
};
