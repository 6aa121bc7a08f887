import { computeFourthRoots, expandFourthRoots, restoreMean } from '../data/envelope.ts';
import type { Scale } from '../data/levels.ts';
import type { Plane } from '../data/plane.ts';
import { copySamples, getSampleType } from '../data/samples.ts';
import type { FrameSamples, StackInfo } from '../data/stack.ts';
import { hasAnyFlag } from '../mask/plane.ts';
import type { FrameWithNeighbours } from './neighbour-stage.ts';
import type { DespecklerPool } from './pool.ts';
import { extractCrop, pasteCrop, type ScanCrop } from './scan-crop.ts';

/** Frames share their masks, and searching a full one takes longer than submitting the frame. */
const isFullByMask = new WeakMap<Uint8Array, boolean>();
const isFullMask = (flags: Uint8Array) => isFullByMask.getOrInsertComputed(flags, () => !flags.includes(0));

interface FilterSettings {
  blend: number;
  /** Returns the rectangle to filter. By default it is the whole frame. */
  findCrop?(mask: Plane): ScanCrop | undefined;
  signal?: AbortSignal;
}

/** The filter stage of pipeline.ts. Returns the frame's grey samples, despeckled where its mask is not 0. */
export async function filterFrame(
  pool: DespecklerPool,
  info: StackInfo,
  { input, mask: { filtered: mask }, neighbours }: FrameWithNeighbours,
  { blend, findCrop, signal }: FilterSettings,
): Promise<FrameSamples> {
  // Once `signal` has aborted, `pool` may have been destroyed.
  signal?.throwIfAborted();
  if (blend === 0 || !hasAnyFlag(mask)) return copySamples(input.samples);
  const crop = findCrop?.(mask);
  const { width, height } = crop ?? info;
  const flags = crop?.mask ?? mask.data;
  const cropFrame = (samples: FrameSamples) => (crop ? extractCrop(crop, samples) : samples);
  async function filterSamples(samples: FrameSamples, others: FrameSamples[], { range, intensity }: Scale, blend = 1) {
    const filtered = await pool.useDespeckler(
      { ...info, width, height, sampleType: getSampleType(samples) ?? info.sampleType },
      { range, intensity, usesNeighbours: others.length > 0 },
      (despeckler) =>
        despeckler.runWithNeighbours(cropFrame(samples), others.map(cropFrame), {
          range,
          intensity,
          blend,
          mask: isFullMask(flags) ? undefined : flags,
        }),
    );
    return crop ? pasteCrop(crop, filtered, samples) : filtered;
  }
  if (!(input.intensity === 'linear' && input.fourthRoot))
    return filterSamples(input.samples, neighbours, input, blend);
  const [, white] = input.range;
  const compress = (samples: FrameSamples) => computeFourthRoots(samples, white);
  const roots = await filterSamples(compress(input.samples), neighbours.map(compress), {
    range: [0, 1],
    intensity: 'log',
  });
  return restoreMean(input.samples, expandFourthRoots(roots, white), mask.data, { range: input.range, blend });
}
