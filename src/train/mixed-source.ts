import { type PairImages, sliceImages } from '../kernels/images.ts';
import { clamp } from '../util/math.ts';
import { createScratchPairs, type PairSource } from './pairs.ts';

/** Batches with `firstFraction` of their images, and at least one, from `first`, and the rest from `second`. */
export const createMixedSource =
  (first: PairSource, firstFraction: number, second: PairSource): PairSource =>
  (buffers, size, seed, pairs = createScratchPairs(size)) => {
    if (size.images < 2)
      throw new RangeError(`batchSize must be at least 2, to hold an image from each source, not ${size.images}`);
    const openLoader = (source: PairSource, start: number, images: number) => {
      const sliceBatch = (key: keyof PairImages) => sliceImages(pairs[key], start, images);
      return source(buffers, { ...size, images }, seed, {
        input: sliceBatch('input'),
        target: sliceBatch('target'),
        interfaces: sliceBatch('interfaces'),
      });
    };
    const firstCount = clamp(Math.round(firstFraction * size.images), 1, size.images - 1);
    const loaders = [openLoader(first, 0, firstCount), openLoader(second, firstCount, size.images - firstCount)];
    return {
      ...pairs,
      dispatches: loaders.flatMap(({ dispatches }) => dispatches),
      async prepare(set, batchIndex) {
        for (const loader of loaders) await loader.prepare?.(set, batchIndex);
      },
      select(set, batchIndex) {
        for (const loader of loaders) loader.select(set, batchIndex);
      },
    };
  };
