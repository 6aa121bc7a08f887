import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import type { Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';
import type { Destination, Tensor } from './interfaces.ts';
import { computeShape, describeDestination, describeElementwiseGrid, getTensorOptions } from './tensor.ts';

/** The maximum of each 2 x 2 block, or its sum times a scale. */
export function pool(source: Tensor, destination: Destination, scale: number | 'maximum'): Dispatch {
  const mode = scale === 'maximum' ? ({ mode: scale } as const) : ({ mode: 'sum', scale } as const);
  const backendDispatch = source.path.describeResampling?.({ ...mode, source, destination });
  if (backendDispatch) return backendDispatch;
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  return createDispatch(shaders.pool, {
    options: { ...options, ...grid.options, MAXIMUM: scale === 'maximum' },
    params: { ...params, source: computeShape(source), scale: scale === 'maximum' ? 1 : scale },
    buffers: { ...buffers, source: source.region },
    workgroups: grid.workgroups,
  });
}

export function describeMaxPoolBackward(pooledGradient: Tensor, unpooled: Tensor, destination: Destination): Dispatch {
  const backendDispatch = unpooled.path.describeResampling?.({
    mode: 'unpool',
    source: pooledGradient,
    destination,
    unpooled,
  });
  if (backendDispatch) return backendDispatch;
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(pooledGradient);
  return createDispatch(shaders.maxPoolBackward, {
    options: { ...options, ...grid.options },
    params: { ...params, source: computeShape(pooledGradient) },
    buffers: { ...buffers, source: pooledGradient.region, unpooled: unpooled.region },
    workgroups: grid.workgroups,
  });
}

/** Copies `source` to a destination of its own size, or repeats it into one twice as large. */
export function spread(source: Tensor, destination: Destination, extras: { scale?: number; addend?: Tensor } = {}) {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(source);
  const FACTOR = destination.tensor.width / source.width;
  const mode = FACTOR > 1 ? 'repeat' : 'copy';
  const backendDispatch = source.path.describeResampling?.({ ...extras, mode, source, destination });
  if (backendDispatch) return backendDispatch;
  return createDispatch(shaders.spread, {
    options: { ...options, ...grid.options, FACTOR, ADDEND: extras.addend !== undefined },
    params: { ...params, source: computeShape(source), scale: extras.scale ?? 1 },
    buffers: { ...buffers, source: source.region, addend: extras.addend?.region },
    workgroups: grid.workgroups,
  });
}

/** Bilinear upsampling by 2 or, if the destination is the smaller tensor, its backward pass. */
export function describeBilinear(
  source: Tensor,
  destination: Destination,
  { alignCorners }: { alignCorners: boolean },
) {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  const BACKWARD = source.width > destination.tensor.width;
  return createDispatch(shaders.bilinear, {
    options: { ...options, ...grid.options, BACKWARD },
    params: { ...params, source: computeShape(source), alignCorners: Number(alignCorners) },
    buffers: { ...buffers, source: source.region },
    workgroups: grid.workgroups,
  });
}

/** Copies each channel c of `source` to channel c + `shift`. The destination's channels below `shift` are unchanged. */
export function shiftChannels(source: Tensor, destination: Destination, shift: number): Dispatch {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  return createDispatch(shaders.shiftChannels, {
    options: { ...options, ...grid.options },
    params: { ...params, source: computeShape(source), sourceChannels: source.channels, shift },
    buffers: { ...buffers, source: source.region },
    workgroups: grid.workgroups,
  });
}

interface Affine {
  gain: number;
  offset: number;
}

export function pixelUnshuffle(
  images: Images,
  destination: Destination,
  { gain, offset, frames = 1 }: Affine & { frames?: number },
): Dispatch {
  const { options, params, buffers } = describeDestination(destination);
  const grid = describeElementwiseGrid(destination.tensor);
  const { frameCount = 1, planeCount = 1 } = images;
  return createDispatch(shaders.pixelUnshuffle, {
    options: {
      ...options,
      ...grid.options,
      FACTOR: images.width / destination.tensor.width,
      // Planes have the layout of frames.
      FRAMES: frames * planeCount,
      SOURCE_FRAMES: frameCount * planeCount,
    },
    params: { ...params, gain, offset },
    buffers: { ...buffers, images: images.region },
    workgroups: grid.workgroups,
  });
}

export function pixelShuffle(source: Tensor, images: Images, { gain, offset }: Affine): Dispatch {
  const grid = describeElementwiseGrid(source);
  return createDispatch(shaders.pixelShuffle, {
    options: {
      ...getTensorOptions(source.path),
      ...grid.options,
      FACTOR: images.width / source.width,
      PLANES: images.planeCount ?? 1,
    },
    params: { source: computeShape(source), gain, offset },
    buffers: { source: source.region, images: images.region },
    workgroups: grid.workgroups,
  });
}
