import { readImage } from '../src/node/index.ts';

const sample = await readImage('examples/sample.png');

/** The 8-bit sample scan, tiled to `width` x `height`. */
export function createSampleScan(width: number, height: number) {
  const data = new Uint8Array(width * height).map(
    (_, index) =>
      sample.data[(Math.floor(index / width) % sample.height) * sample.width + ((index % width) % sample.width)],
  );
  return { width, height, channels: 1, data };
}
