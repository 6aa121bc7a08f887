// The metrics of `npm run score` that compare a frame in a stack with the same frame alone.
import { join } from 'node:path';
import type { Image } from '../src/data/image.ts';
import { renderUniform } from '../src/eval/test-phantoms.ts';
import { despeckleStack, type FrameSamples, type ImageOptions, readImage } from '../src/node/index.ts';
import { renderScenes } from '../src/sim/speckle/render.ts';
import { drawOctScene } from '../src/sim/speckle/scenes.ts';
import { createArray } from '../src/util/math.ts';
import { Random } from '../src/util/random.ts';
import { DATA_DIRECTORY } from '../tests/support/required.js';
import { computeMean, computeMeanSquaredError } from '../tests/support/scores.js';
import { createImageStack } from '../tests/support/screens.js';

const FRAME_COUNT = 5;
const MIDDLE_INDEX = FRAME_COUNT >> 1;

/** Returns the middle one of `images` as it is filtered in their stack, and alone. */
async function filterMiddleFrame(device: GPUDevice, images: Image[], options?: ImageOptions) {
  async function filterStack(frames: Image[]) {
    const outputs: FrameSamples[] = [];
    const writer = { append: async (frame: FrameSamples) => void outputs.push(frame), async finish() {} };
    await despeckleStack(device, createImageStack(frames), writer, options);
    return { data: outputs[frames.length >> 1] };
  }
  return { inStack: await filterStack(images), alone: await filterStack([images[MIDDLE_INDEX]]) };
}

/** The RMS difference, in grey levels, that unrelated neighbours make. */
export async function measureUnrelatedNeighbours(device: GPUDevice, options?: ImageOptions): Promise<number> {
  const paths = createArray(FRAME_COUNT, (index) => join(DATA_DIRECTORY, 'screens', `textured-${index}.png`));
  const { inStack, alone } = await filterMiddleFrame(device, await Promise.all(paths.map(readImage)), options);
  return Math.sqrt(computeMeanSquaredError(inStack, alone));
}

const LEAFLET = { sizePx: 192, sigmaPx: 1.5, gain: 1.5, stepPx: 10, lengthPx: 40, bloodGain: 0.4, wallPx: 48 };

/**
 * A thin leaflet moves through blood between still walls, so the stack has no cut. Returns its contrast in the
 * stack divided by its contrast alone, and the brightness that the stack adds where its neighbours had it, in grey levels.
 */
export async function measureMovingLeaflet(device: GPUDevice, options?: ImageOptions) {
  const { sizePx, sigmaPx, gain, stepPx, lengthPx, bloodGain, wallPx } = LEAFLET;
  const centre = sizePx / 2;
  const images = await Array.fromAsync(Array(FRAME_COUNT).keys(), async (frame): Promise<Image> => {
    const { image } = await renderUniform(device, frame, [sizePx, sizePx]);
    const leafletRow = centre + stepPx * (frame - MIDDLE_INDEX);
    const data = image.data.map((level, pixel) => {
      const [x, y] = [pixel % sizePx, Math.floor(pixel / sizePx)];
      const isWall = Math.min(x, y, sizePx - 1 - x, sizePx - 1 - y) < wallPx;
      const weight = Math.abs(x - centre) < lengthPx / 2 ? Math.exp(-0.5 * ((y - leafletRow) / sigmaPx) ** 2) : 0;
      return isWall ? level : Math.min(255, level * (bloodGain + (gain - bloodGain) * weight));
    });
    return { ...image, data };
  });
  const { inStack, alone } = await filterMiddleFrame(device, images, { ...options, mask: 'none' });
  const measureRows = ({ data }: typeof alone, ...offsets: number[]) =>
    computeMean(
      offsets.flatMap((offset) =>
        createArray(lengthPx / 2, (x) => data[(centre + offset) * sizePx + centre - lengthPx / 4 + x]),
      ),
    );
  const measureContrast = (result: typeof alone) =>
    measureRows(result, 0) - measureRows(result, -stepPx / 2, stepPx / 2);
  return {
    contrastRatio: measureContrast(inStack) / measureContrast(alone),
    ghostLevel: measureRows(inStack, -stepPx, stepPx) - measureRows(alone, -stepPx, stepPx),
  };
}

const OCT_VOLUMES = { count: 12, size: [256, 256], seed: 0x5c02e } as const;

/** The squared error of a simulated volume's middle slice divided by that of the slice alone, averaged over volumes. */
export async function measureOctVolumes(device: GPUDevice, options: ImageOptions): Promise<number> {
  const { count, size, seed } = OCT_VOLUMES;
  const [width, height] = size;
  const getSlice = (values: Float32Array, index: number) =>
    values.subarray(index * width * height, (index + 1) * width * height).map((grey) => 255 * grey);
  const ratios = await Array.fromAsync(Array(count).keys(), async (volume) => {
    const scene = drawOctScene(new Random(seed, volume), size, FRAME_COUNT);
    const { instance, mean } = await renderScenes(device, [scene], size, FRAME_COUNT);
    const images = createArray(FRAME_COUNT, (index) => {
      const data = new Uint8Array(Uint8ClampedArray.from(getSlice(instance, index)).buffer);
      return { width, height, channels: 1, data };
    });
    const { inStack, alone } = await filterMiddleFrame(device, images, {
      ...options,
      modality: 'oct',
      mask: 'none',
    });
    const reference = { data: getSlice(mean, MIDDLE_INDEX) };
    return computeMeanSquaredError(inStack, reference) / computeMeanSquaredError(alone, reference);
  });
  return computeMean(ratios);
}
