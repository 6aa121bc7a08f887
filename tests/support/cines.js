// Generated cines, and a small five-frame model with its float64 reference.
import { Random } from '../../src/util/random.ts';
import { createImage } from './despeckling.js';

/** Returns a frame of speckle over the smooth anatomy `scene`, which is moved by `shiftPx` and enlarged by `zoom`. */
export function createCineFrame({
  scene = 0,
  seed = 0,
  width = 64,
  height = 48,
  shiftPx = 0,
  zoom = 1,
  contrast = 14,
}) {
  const [anatomy, speckle] = [new Random(scene, 1), new Random(scene, seed, 2)];
  const waves = Array.from({ length: 8 }, () => [
    anatomy.uniform(-0.3, 0.3),
    anatomy.uniform(-0.3, 0.3),
    anatomy.uniform(0, 7),
  ]);
  return createImage(width, height, (x, y) => {
    const level = waves.reduce((sum, [u, v, phase]) => sum + Math.sin((u * (x - shiftPx) + v * y) / zoom + phase), 0);
    return Math.max(1, Math.min(255, 125 + contrast * level + speckle.uniform(-30, 30)));
  });
}

export const createCine = (frameCount, fields) =>
  Array.from({ length: frameCount }, (_, seed) => createCineFrame({ seed, shiftPx: seed, ...fields }));

const [FRAME_COUNT, BLOCK_PIXELS, TAP_COUNT] = [5, 4, 9];
const weightRandom = new Random(3);

/** One linear convolution over blocks of 2 x 2 pixels. Every weight differs, so that no frames can be exchanged. */
export const FIVE_FRAME_MODEL = {
  network: {
    name: 'linear',
    layers: [
      { op: 'pixelUnshuffle', name: 'pixels', inputs: [], factor: 2, gain: 1, offset: 0, frames: FRAME_COUNT },
      { op: 'conv', name: 'mix', inputs: ['pixels'], channels: BLOCK_PIXELS, weights: 'mix', slope: 1 },
      { op: 'pixelShuffle', name: 'result', inputs: ['mix'], factor: 2, gain: 1, offset: 0 },
    ],
  },
  parameters: Float32Array.from({ length: BLOCK_PIXELS * (FRAME_COUNT * BLOCK_PIXELS * TAP_COUNT + 1) }, () =>
    weightRandom.uniform(-0.05, 0.06),
  ),
  recipes: [],
};

/** Evaluates `FIVE_FRAME_MODEL` on five images from 0 to 255. Odd sizes are padded at the top and left, by reflection. */
export function filterFiveFrames(images) {
  const [{ width, height }, { parameters }] = [images[0], FIVE_FRAME_MODEL];
  const [left, top] = [width % 2, height % 2];
  const readPadded = ({ data }, x, y) =>
    x < 0 || y < 0 || x >= width + left || y >= height + top
      ? 0
      : data[Math.max(y - top, 0) * width + Math.max(x - left, 0)];
  return new Float64Array(width * height).map((_, pixel) => {
    const [x, y] = [(pixel % width) + left, Math.floor(pixel / width) + top];
    const output = 2 * (y % 2) + (x % 2);
    let sum = 255 * parameters.at(output - BLOCK_PIXELS);
    let weightIndex = output * FRAME_COUNT * BLOCK_PIXELS * TAP_COUNT;
    for (const image of images) {
      for (let input = 0; input < BLOCK_PIXELS; input++) {
        for (let tap = 0; tap < TAP_COUNT; tap++) {
          const [blockX, blockY] = [(x >> 1) + (tap % 3) - 1, (y >> 1) + Math.floor(tap / 3) - 1];
          sum += parameters[weightIndex++] * readPadded(image, 2 * blockX + (input % 2), 2 * blockY + (input >> 1));
        }
      }
    }
    return Math.max(0, Math.min(255, sum));
  });
}

export const measureMaxError = (actual, expected) =>
  expected.reduce((max, value, index) => Math.max(max, Math.abs(value - actual[index])), 0);
