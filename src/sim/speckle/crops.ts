// Draws the source frames and window of one training crop. shaders/sim/speckle/speckle_crop.wgsl extracts it.
import type { FrameCrop } from '../../kernels/shaders.generated.ts';
import { clamp, createArray } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import type { Pair } from './components.ts';

/** A scene is this much wider and taller than its crops. */
export const POOL_MARGIN_PX = 16;

export interface CropRequest {
  size: Pair;
  frameCount: number;
  /** The pool index of the first scene of this crop's group, which holds `sceneCount` scenes. */
  firstScene: number;
  sceneIndex: number;
  sceneCount: number;
  /** The scene's `enlargement`. */
  enlargement: number;
  /** The frame that a still shows, so that the stills of one scene differ in their speckle. */
  stillFrame: number;
}

const [NEAREST, BILINEAR, CUBIC] = [0, 1, 2];

function drawWindow(random: Random, { size, enlargement }: CropRequest) {
  const drawOrigin = (sidePx: number) => random.uniform(0, sidePx + POOL_MARGIN_PX - 1 - (sidePx - 1) / enlargement);
  const [x, y] = size.map((sidePx) => (enlargement > 1 ? drawOrigin(sidePx) : Math.round(drawOrigin(sidePx)))) as [
    number,
    number,
  ];
  const [xSign, ySign] = [random.bernoulli(0.5) ? -1 : 1, random.bernoulli(0.06) ? -1 : 1];
  const kernel = random.uniform();
  return {
    origin: [
      x + (xSign < 0 ? (size[0] - 1) / enlargement : 0),
      y + (ySign < 0 ? (size[1] - 1) / enlargement : 0),
    ] as const,
    step: [xSign / enlargement, ySign / enlargement] as const,
    interpolation: enlargement === 1 || kernel < 0.08 ? NEAREST : kernel < 0.5 ? BILINEAR : CUBIC,
  };
}

/**
 * Returns one `FrameCrop` per frame: 50% of crops are stills, 39% are cines, and the rest are cines with unrelated
 * frames.
 */
export function drawCrop(random: Random, request: CropRequest): FrameCrop[] {
  const { size, frameCount, firstScene, sceneIndex, sceneCount, stillFrame } = request;
  const { origin, step, interpolation } = drawWindow(random, request);
  const createFrameCrop = (frame: number, scene = sceneIndex): FrameCrop => ({
    origin,
    step,
    interpolation,
    source: (firstScene + scene) * frameCount + frame,
    replacedDisc: [0, 0, 0],
  });
  const kind = random.uniform();
  if (frameCount === 1 || kind < 0.5) return createArray(frameCount, () => createFrameCrop(stillFrame));

  const middle = frameCount >> 1;
  // At either end of a cine, and in a live stream, missing frames repeat the nearest one.
  const firstFrame = random.bernoulli(0.15) ? random.integer(1, middle) : 0;
  const lastFrame = random.bernoulli(0.15) ? random.integer(middle, frameCount - 2) : frameCount - 1;
  const frames = createArray(frameCount, (frame) => createFrameCrop(clamp(frame, firstFrame, lastFrame)));
  if (random.bernoulli(0.5)) frames.reverse();
  if (kind < 0.89) return frames;

  // A scene cut on one side of the middle frame, or a stack of unrelated frames.
  const cutFrame = random.integer(0, frameCount - 2) + 0.5;
  const isStack = random.bernoulli(0.4);
  const isUnrelated = (frame: number) => frame !== middle && (isStack || frame < cutFrame !== middle < cutFrame);
  const usesOtherScene = random.bernoulli(0.4);
  const radiusPx = random.bernoulli(0.4) ? size[0] + size[1] : random.logUniform(8, 80);
  const replacedDisc = [random.uniform(0, size[0]), random.uniform(0, size[1]), radiusPx] as const;
  return frames.map((crop, frame) => {
    if (!isUnrelated(frame)) return crop;
    if (!usesOtherScene) return { ...crop, replacedDisc };
    return createFrameCrop(frame, (sceneIndex + 1 + (isStack ? frame : 0)) % sceneCount);
  });
}
