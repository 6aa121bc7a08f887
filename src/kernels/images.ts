import { type Region, scratch, sliceRegion } from '../runtime/buffers.ts';

export interface BatchSize {
  images: number;
  width: number;
  height: number;
  /** Each image is this many consecutive frames, of which the middle one is to be filtered. By default 1. */
  frameCount?: number;
  /** Each image has this many channels, one plane after another. Only whole networks take more than the default, 1. */
  planeCount?: number;
}

/** f32 images, row after row with no padding. */
export interface Images extends BatchSize {
  region: Region;
}

export const countPixels = ({ images, width, height }: BatchSize) => images * width * height;

export const getImageBytes = ({ width, height, frameCount = 1, planeCount = 1 }: BatchSize) =>
  4 * width * height * frameCount * planeCount;

/** Allocates every frame and plane of `size`. */
export const scratchBatch = (size: BatchSize): Images => ({
  ...size,
  region: scratch(size.images * getImageBytes(size)),
});

/** Allocates one frame and plane for each image, regardless of `frameCount` and `planeCount`. */
export const scratchImages = ({ images, width, height }: BatchSize): Images => ({
  images,
  width,
  height,
  region: scratch(4 * images * width * height),
});

/**
 * A range of a batch's images. Unless `firstImage` is 0, each must have a multiple of 64 pixels, to align the binding.
 */
export function sliceImages(batch: Images, firstImage: number, images: number): Images {
  const imageBytes = getImageBytes(batch);
  return { ...batch, images, region: sliceRegion(batch.region, firstImage * imageBytes, images * imageBytes) };
}

export interface PairImages {
  /** A speckle instance of each scene, and another instance or the mean of others, in [0, 1]. */
  input: Images;
  target: Images;
  /** 1 on tissue interfaces, else 0. */
  interfaces: Images;
}
