import { type GreyFrame, viewDisplayLevels } from '../data/grey-frames.ts';
import type { Plane } from '../data/plane.ts';
import type { StackInfo } from '../data/stack.ts';
import type { FrameMask } from '../mask/tracker.ts';
import { createCutDetector } from './cuts.ts';
import type { MaskStage } from './mask-stage.ts';
import { countAdjacentFrames, type MaskedFrame } from './neighbour-stage.ts';

/** Removes the pixels whose sample is 0 from `mask`. */
function excludeEmptyVoxels(mask: FrameMask, { samples }: GreyFrame): FrameMask {
  if (!samples.includes(0)) return mask;
  const data = mask.filtered.data.slice();
  for (let pixel = 0; pixel < data.length; pixel++) if (samples[pixel] === 0) data[pixel] = 0;
  return { ...mask, filtered: { ...mask.filtered, data } };
}

/** Yields each frame with its mask and scene. After a cut to another layout, the mask does not depend on the earlier frames. */
export async function* maskFrames(
  frames: AsyncIterable<GreyFrame>,
  info: StackInfo,
  maskStage: MaskStage,
  hasEmptyVoxels: boolean,
): AsyncGenerator<MaskedFrame> {
  const detectCut = createCutDetector();
  const adjacentCount = countAdjacentFrames(info);
  let previousMask: Plane | undefined;
  let [frameIndex, sceneIndex] = [0, 0];
  for await (const input of frames) {
    const transition = info.frames > 1 ? detectCut(viewDisplayLevels(input, info), previousMask) : 'cut';
    if (transition === 'newLayout') maskStage.resetTracking();
    if (transition !== 'continuous' || frameIndex % adjacentCount === 0) sceneIndex++;
    frameIndex++;
    const scanMask = await maskStage.findMask(input);
    previousMask = scanMask.filtered;
    yield { input, mask: hasEmptyVoxels ? excludeEmptyVoxels(scanMask, input) : scanMask, sceneIndex };
  }
}
