import { allocateSamples, getBitDepth, type Image } from '../data/image.ts';

const GAP_PX = 8;

/** Concatenates images of equal size, channels and bit depth horizontally, with white gaps of `GAP_PX`. */
export function joinSideBySide(first: Image, ...others: Image[]): Image {
  const { height, channels } = first;
  const width = first.width + others.length * (GAP_PX + first.width);
  const data = allocateSamples(getBitDepth(first.data), width * height * channels).fill(0xffff);
  const rowLength = first.width * channels;
  for (const [index, image] of [first, ...others].entries()) {
    for (let row = 0; row < height; row++) {
      const start = (row * width + index * (GAP_PX + first.width)) * channels;
      data.set(image.data.subarray(row * rowLength, (row + 1) * rowLength), start);
    }
  }
  return { width, height, channels, data };
}
