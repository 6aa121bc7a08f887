// Generated inputs for the despeckler, and an in-memory run of it.
import { despeckleStack } from '../../src/index.ts';
import { Random } from '../../src/util/random.ts';
import { fullDevice } from './gpu.js';
import { createImageStack } from './screens.js';

export const FAST_METHOD = { method: { name: 'bilateral', windowPx: 5 } };

export const createImage = (width, height, getSample, Samples = Uint8Array) => ({
  ...{ width, height, channels: 1 },
  data: Samples.from({ length: width * height }, (_, index) => getSample(index % width, Math.floor(index / width))),
});

export const convertImage = (image, Samples, convertSample) => ({
  ...image,
  data: Samples.from(image.data, convertSample),
});

/** Returns a seeded generator of numbers in (0, 1). */
export function createUniform(seed) {
  const random = new Random(seed, 15);
  return () => random.integer(1, 65_535) / 65_536;
}

export async function filterStack(reader, options) {
  const output = [];
  const writer = { append: async (frame) => output.push(frame), finish: async () => {} };
  return { ...(await despeckleStack(fullDevice, reader, writer, options)), output };
}

export const filterImages = (images, options, info) =>
  filterStack(createImageStack(images, info), { ...FAST_METHOD, ...options });
