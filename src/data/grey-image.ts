import type { Image } from './image.ts';

/** Converts grey values in [0, 1] to an 8-bit image. */
export function quantizeGreyImage(grey: Float32Array, width: number, height: number): Image {
  const data = new Uint8Array(grey.length);
  for (let index = 0; index < data.length; index++) data[index] = 255 * (grey[index] as number) + 0.5;
  return { width, height, channels: 1, data };
}
