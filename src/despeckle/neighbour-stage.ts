import type { GreyFrame } from '../data/grey-frames.ts';
import { isFloat } from '../data/image.ts';
import { copySamples } from '../data/samples.ts';
import type { FrameSamples, StackInfo } from '../data/stack.ts';
import { getExtraAxes } from '../formats/images/axes.ts';
import type { FrameMask } from '../mask/tracker.ts';
import { clamp } from '../util/math.ts';

export const NEIGHBOUR_MODES = ['both', 'past', 'none'] as const;
export type NeighbourMode = (typeof NEIGHBOUR_MODES)[number];

export interface MaskedFrame {
  input: GreyFrame;
  mask: FrameMask;
  /** Equal for consecutive frames with no cut between them. */
  sceneIndex: number;
}

export interface FrameWithNeighbours extends MaskedFrame {
  /** The grey samples of the earlier frames and then the later ones, in order. Empty if the filter takes one frame. */
  neighbours: FrameSamples[];
}

/**
 * Returns the number of consecutive frames that are adjacent in space or time: one volume of a series of volumes, for
 * example. It is 1 if consecutive frames are channels.
 */
export function countAdjacentFrames(info: StackInfo): number {
  const axis = getExtraAxes(info).find(({ size }) => size > 1);
  return axis && axis.kind !== 'channel' ? axis.size : 1;
}

/** Returns the samples of `neighbour`, with those of `frame` where the neighbour is masked out or not finite. */
function mergeNeighbour(frame: MaskedFrame, neighbour: MaskedFrame): FrameSamples {
  const [ownSamples, { samples }] = [frame.input.samples, neighbour.input];
  const flags = neighbour.mask.filtered.data;
  // The filter reads no frame where `frame` is masked out, so an equal mask requires no copy.
  if (flags === frame.mask.filtered.data && (neighbour === frame || !isFloat(samples))) return samples;
  const merged = copySamples(samples);
  for (let pixel = 0; pixel < merged.length; pixel++) {
    if (flags[pixel] === 0 || !Number.isFinite(merged[pixel])) merged[pixel] = ownSamples[pixel] as number;
  }
  return merged;
}

/**
 * The neighbour stage of pipeline.ts. Yields each frame with `radius` neighbours on each side, and buffers only those.
 * Beyond the end of the stack the last frame repeats, as in training. A neighbour across a cut is the frame itself. With
 * `past`, so is every later neighbour, and no frame is delayed.
 */
export async function* attachNeighbours(
  frames: AsyncIterable<MaskedFrame>,
  radius: number,
  mode: NeighbourMode,
): AsyncGenerator<FrameWithNeighbours> {
  const delay = mode === 'both' ? radius : 0;
  const offsets = Array.from({ length: 2 * radius + 1 }, (_, index) => index - radius).toSpliced(radius, 1);
  const buffered: MaskedFrame[] = [];
  let pendingCount = 0;
  function takeFrame(): FrameWithNeighbours {
    const index = buffered.length - pendingCount--;
    const frame = buffered[index] as MaskedFrame;
    const neighbours = offsets.map((offset) => {
      const neighbour = buffered[clamp(index + offset, 0, buffered.length - 1)] as MaskedFrame;
      return mergeNeighbour(frame, neighbour.sceneIndex === frame.sceneIndex ? neighbour : frame);
    });
    if (index === radius) buffered.shift();
    return { ...frame, neighbours };
  }
  for await (const frame of frames) {
    buffered.push(frame);
    if (++pendingCount > delay) yield takeFrame();
  }
  while (pendingCount > 0) yield takeFrame();
}
