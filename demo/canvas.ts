import type { StackInfo } from 'speckless';

/** The metadata of a stack whose frames come from `readPixels`, apart from its size. */
export const CANVAS_INFO = {
  sampleType: 'uint8',
  spacingMm: null,
  inverted: false,
  regions: [],
  warnings: [],
} satisfies Partial<StackInfo>;

/** Returns the first `channelCount` channels of each pixel of a 2-D canvas. */
export function readPixels(canvas: HTMLCanvasElement | OffscreenCanvas, channelCount: number): Uint8Array<ArrayBuffer> {
  const { width, height } = canvas;
  const { data } = (canvas.getContext('2d') as CanvasRenderingContext2D).getImageData(0, 0, width, height);
  const samples = new Uint8Array(width * height * channelCount);
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let channel = 0; channel < channelCount; channel++)
      samples[pixel * channelCount + channel] = data[4 * pixel + channel] as number;
  }
  return samples;
}

/** Resizes `canvas` to a frame, and draws its display `levels`. Alpha is ignored. */
export function drawPixels(canvas: HTMLCanvasElement, levels: ArrayLike<number>, info: StackInfo): void {
  const { width, height, channels } = info;
  const imageData = new ImageData(width, height);
  const rgba = imageData.data.fill(255);
  const colourStride = channels > 2 ? 1 : 0;
  for (let pixel = 0; pixel < width * height; pixel++) {
    for (let colour = 0; colour < 3; colour++)
      rgba[4 * pixel + colour] = levels[pixel * channels + colour * colourStride] as number;
  }
  Object.assign(canvas, { width, height }).getContext('2d')?.putImageData(imageData, 0, 0);
}
