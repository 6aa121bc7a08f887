// A screen is drawn as one transparent canvas for each class of pixel, so that compositing also yields the labels.
import { type Canvas, createCanvas, type SKRSContext2D } from '@napi-rs/canvas';
import type { FrameSize } from '../../src/data/frame.ts';
import type { Random } from '../../src/util/random.ts';

/** In the order of compositing. A `panel` is the flat box behind a label, or a banner. */
export const CLASSES = { background: 0, scan: 1, trace: 2, flow: 3, panel: 4, mark: 5, text: 6 } as const;
export type PixelClass = keyof typeof CLASSES;

/** RGBA samples, and one value of `CLASSES` for each pixel. */
export interface LabelledScreen extends FrameSize {
  channels: 4;
  data: Uint8Array<ArrayBuffer>;
  labels: Uint8Array;
}

export interface Rectangle extends FrameSize {
  left: number;
  top: number;
}

/** A pixel gets the label of the last layer that covers at least this much of it, out of 255. */
const MIN_LABEL_ALPHA = 64;
/** Without antialiasing, a pixel is drawn if this much of it is covered. Under half, so that thin strokes survive. */
const MIN_ALIASED_ALPHA = 100;

export const selectItem = <Item>(random: Random, items: ArrayLike<Item>) => items[random.integer(0, items.length - 1)];

export const formatGrey = (level: number) => `rgb(${Array(3).fill(Math.round(level))})`;

export function copyToCanvas({ width, height, data }: FrameSize & { data: ArrayLike<number> }): Canvas {
  const canvas = createCanvas(width, height);
  const context = canvas.getContext('2d');
  const image = context.createImageData(width, height);
  image.data.set(data);
  context.putImageData(image, 0, 0);
  return canvas;
}

export function readPixels(context: SKRSContext2D): Uint8Array<ArrayBuffer> {
  const { data } = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  return new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.length);
}

export class Layers {
  readonly size: FrameSize;
  readonly #contexts = new Map<PixelClass, SKRSContext2D>();

  constructor(size: FrameSize) {
    this.size = size;
  }

  getContext(pixelClass: PixelClass): SKRSContext2D {
    const { width, height } = this.size;
    return this.#contexts.getOrInsertComputed(pixelClass, () => createCanvas(width, height).getContext('2d'));
  }

  composite(isAntialiased: boolean): LabelledScreen {
    const { width, height } = this.size;
    const data = new Uint8Array(4 * width * height).fill(255);
    const labels = new Uint8Array(width * height);
    for (const [pixelClass, label] of Object.entries(CLASSES)) {
      const context = this.#contexts.get(pixelClass as PixelClass);
      const layer = context ? readPixels(context) : new Uint8Array();
      for (let first = 0; first < layer.length; first += 4) {
        const alpha = isAntialiased ? layer[first + 3] : layer[first + 3] >= MIN_ALIASED_ALPHA ? 255 : 0;
        if (alpha === 0) continue;
        for (let index = first; index < first + 3; index++)
          data[index] = (alpha * layer[index] + (255 - alpha) * data[index] + 127) / 255;
        if (alpha >= MIN_LABEL_ALPHA) labels[first >> 2] = label;
      }
    }
    return { width, height, channels: 4, data, labels };
  }
}
