// Generated scenes of known anatomy, and an in-memory directory for them.
import { applyGaussianBlur } from '../../src/eval/blur.ts';
import { computeMeanAndDeviation } from '../../src/eval/metrics.ts';
import { createStackBlob } from '../../src/index.ts';
import { createMemoryStore } from '../../src/jobs/memory-store.ts';
import { clamp } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';

/** A Gaussian random field with unit variance. `key` seeds it. */
export function createField(key, [width, height], horizontalSigmaPx, verticalSigmaPx = horizontalSigmaPx) {
  const random = new Random(...key);
  const noise = { width, height, values: new Float32Array(width * height).map(() => random.normal()) };
  const { values } = applyGaussianBlur(noise, horizontalSigmaPx, verticalSigmaPx);
  const { mean, deviation } = computeMeanAndDeviation(values);
  return values.map((value) => (value - mean) / deviation);
}

/**
 * An 8-bit log-compressed scan. `anatomy` and `speckle` are seeds; without `speckle` it is the mean of all instances.
 * `contrast` is the anatomy's deviation in grey levels, and `shiftPx` moves the anatomy down.
 */
export function createScan({
  anatomy = 0,
  speckle,
  size = [96, 80],
  contrast = 25,
  shiftPx = 0,
  sigmaPx = [1.5, 0.8],
}) {
  const [width, height] = size;
  const tissue = createField([anatomy], size, 10);
  const [real, imaginary] = [0, 1].map((part) => createField([anatomy, speckle ?? 0, part], size, ...sigmaPx));
  const data = Uint8Array.from(tissue, (_, pixel) => {
    // The mean of the logarithm of an exponential variable is minus Euler's constant.
    const logPower = speckle === undefined ? 0 : Math.log((real[pixel] ** 2 + imaginary[pixel] ** 2) / 2) + 0.5772;
    const sourcePixel = Math.max(pixel - shiftPx * width, pixel % width);
    return clamp(Math.round(130 + contrast * tissue[sourcePixel] + 16 * logPower), 0, 255);
  });
  return { width, height, channels: 1, data };
}

export const convertScan = (scan, Samples, gain) => ({
  ...scan,
  data: Samples.from(scan.data, (level) => gain * level),
});

/** A store whose directory `data` holds `files`, which maps each name to an image or an array of frames. */
export async function createSceneStore(files) {
  const store = createMemoryStore();
  for (const [name, contents] of Object.entries(files)) {
    const frames = [contents].flat();
    const { width, height, channels, data } = frames[0];
    const sampleType = data.constructor.name.replace('Array', '').toLowerCase();
    const info = { width, height, channels, sampleType, frames: frames.length };
    const format = name.endsWith('.png') ? 'png' : 'tiff';
    const writer = await createStackBlob(
      { ...info, spacingMm: null, inverted: false, regions: [], warnings: [] },
      { format, description: 'test' },
    );
    for (const frame of frames) await writer.append(frame.data);
    await writer.finish();
    await store.write(`data/${name}`, await writer.blob().bytes());
  }
  // The memory store lists every path under a directory, where a file system lists only its entries.
  const list = async (directory) => [...new Set((await store.list(directory)).map((path) => path.split('/')[0]))];
  return { ...store, list };
}
