import { type BatchSize, type PairImages, scratchBatch, scratchImages } from '../kernels/images.ts';
import type { Buffers } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';

export type PairSet = 'training' | 'validation';

/** Keys that give the two sets independent random streams. */
export const PAIR_SET_KEYS: Record<PairSet, number> = { training: 1, validation: 2 };

/** Inputs get `frameCount` frames. A source that has no neighbouring frames leaves it at 1. */
export const createScratchPairs = (size: BatchSize, frameCount = 1): PairImages => ({
  input: scratchBatch({ ...size, frameCount }),
  target: scratchImages(size),
  interfaces: scratchImages(size),
});

/** A data loader: produces batches of image pairs on the GPU for the trainer. */
export interface PairLoader extends PairImages {
  /** Fills `input`, `target` and `interfaces` with the selected batch. */
  dispatches: Dispatch[];
  /** Does the asynchronous work that batches up to `batchIndex` need. */
  prepare?(set: PairSet, batchIndex: number): Promise<void>;
  /** Chooses the next batch. The same arguments must always give the same images. */
  select(set: PairSet, batchIndex: number): void;
}

/**
 * Creates a loader, whose buffers belong to `buffers`. It fills `destination` if given. Otherwise it allocates the
 * images, and its inputs have either one frame or `neighbourCount` more on each side, which the network can use.
 */
export type PairSource = (
  buffers: Buffers,
  size: BatchSize & { neighbourCount?: number },
  seed: number,
  destination?: PairImages,
) => PairLoader;
