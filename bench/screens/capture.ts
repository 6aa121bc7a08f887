// What happens to a screen between the scanner and a file: resizing, a frame grabber's noise, and lossy compression.
import { createCanvas, loadImage } from '@napi-rs/canvas';
import { computeBrightness } from '../../src/data/image.ts';
import { clamp } from '../../src/util/math.ts';
import type { Random } from '../../src/util/random.ts';
import { copyToCanvas, type LabelledScreen, readPixels, selectItem } from './layers.ts';

/** An output pixel gets the last label, in the order of compositing, among the source pixels that it covers. */
function resizeScreen(random: Random, screen: LabelledScreen, scale: number): LabelledScreen {
  const [width, height] = [Math.round(screen.width * scale), Math.round(screen.height * scale)];
  const context = createCanvas(width, height).getContext('2d');
  context.imageSmoothingEnabled = scale < 1 || random.bernoulli(0.9);
  context.imageSmoothingQuality = selectItem(random, ['low', 'high'] as const);
  context.drawImage(copyToCanvas(screen), 0, 0, width, height);
  const labels = new Uint8Array(width * height);
  for (const fraction of scale < 1 ? [0.25, 0.75] : [0.5]) {
    for (let y = 0; y < height; y++) {
      const rowStart = Math.floor(((y + fraction) * screen.height) / height) * screen.width;
      for (let x = 0, pixel = y * width; x < width; x++, pixel++) {
        const label = screen.labels[rowStart + Math.floor(((x + fraction) * screen.width) / width)];
        labels[pixel] = Math.max(labels[pixel], label);
      }
    }
  }
  return { width, height, channels: 4, data: readPixels(context), labels };
}

/** Lossy WebP is a key frame of the VP8 video codec, with its small transforms and deblocking filter. */
async function compressScreen(screen: LabelledScreen, format: 'jpeg' | 'webp', quality: number) {
  const canvas = copyToCanvas(screen);
  const context = canvas.getContext('2d');
  context.drawImage(await loadImage(canvas.encodeSync(format, quality)), 0, 0);
  return { ...screen, data: readPixels(context) };
}

export async function captureScreen(random: Random, source: LabelledScreen, scale: number): Promise<LabelledScreen> {
  const screen = scale === 1 ? source : resizeScreen(random, source, scale);
  const { data } = screen;
  if (random.bernoulli(0.2)) {
    for (const [pixel, level] of computeBrightness(screen).entries()) data.fill(level, 4 * pixel, 4 * pixel + 3);
  }
  if (random.bernoulli(0.05)) {
    const amplitude = random.uniform(1, 4);
    for (let first = 0; first < data.length; first += 4) {
      const noise = Math.round(random.uniform(-amplitude, amplitude));
      for (let index = first; index < first + 3; index++) data[index] = clamp(data[index] + noise, 0, 255);
    }
  }
  if (random.bernoulli(0.45)) return screen;
  return compressScreen(screen, random.bernoulli(0.65) ? 'jpeg' : 'webp', random.integer(60, 95));
}
