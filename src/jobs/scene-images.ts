// Reads the images of a scene, and puts them on one grey scale.
import { displayOf } from '../data/grey-frames.ts';
import { computeBrightness, type Image } from '../data/image.ts';
import type { Modality } from '../data/modality.ts';
import { copySamples } from '../data/samples.ts';
import { findSharedScales, type StackScale } from '../data/scale.ts';
import type { FrameSamples } from '../data/stack.ts';
import type { NamedImage } from './scene-checks.ts';
import type { Store } from './store.ts';

/** An image with its stored sample values. `name` identifies it in errors. */
export interface StoredImage extends Omit<Image, 'data'> {
  data: FrameSamples;
  name: string;
  /** The lowest sample is white. */
  inverted?: boolean;
  /** The format allows a linear envelope, so the intensity scale is detected from the speckle statistics. */
  mayBeLinear?: boolean;
}

export async function countFrames(store: Store, path: string): Promise<number> {
  await using stack = await store.open(path);
  return stack.info.frames;
}

/** Reads all frames of `path`, or only the frame at `frameIndex`. */
export async function readStoredImages(store: Store, path: string, frameIndex?: number): Promise<StoredImage[]> {
  await using stack = await store.open(path);
  const { width, height, channels, inverted, frames: frameCount } = stack.info;
  const properties = { width, height, channels, inverted, mayBeLinear: stack.format !== 'png' && !inverted };
  const images: StoredImage[] = [];
  let index = 0;
  for await (const frame of stack.frames()) {
    const name = frameCount > 1 ? `${path}, frame ${index}` : path;
    if ((frameIndex ?? index) === index) images.push({ ...properties, name, data: copySamples(frame) });
    if (index++ === frameIndex) break;
  }
  return images;
}

/** At least this fraction of a real alpha channel is transparent or opaque; the rest is antialiased edges. */
const MIN_BINARY_ALPHA_FRACTION = 0.9;

/** The last of 2 or 4 channels is dropped as alpha, which would lose data such as the Q of I and Q. */
function checkAlphaChannel({ name, channels, data }: StoredImage): void {
  if (channels % 2 !== 0) return;
  let [maxAlpha, binaryCount] = [-Infinity, 0];
  for (let index = channels - 1; index < data.length; index += channels)
    maxAlpha = Math.max(maxAlpha, data[index] as number);
  for (let index = channels - 1; index < data.length; index += channels)
    binaryCount += Number(data[index] === 0 || data[index] === maxAlpha);
  if (binaryCount < (MIN_BINARY_ALPHA_FRACTION * data.length) / channels) {
    throw new Error(
      `${name}: the last of its ${channels} channels holds data, not alpha; convert it to one channel, such as the log-compressed magnitude of I and Q`,
    );
  }
}

const WHITE_16_BIT = 0xffff;

function applyScale(image: StoredImage, scale: StackScale): NamedImage {
  const { name, width, height, channels, data, inverted } = image;
  const isDisplayScale = scale.intensity === 'log' && scale.range[0] === 0 && !inverted;
  const white = scale.range[1];
  if (isDisplayScale && data instanceof Uint8Array)
    return { name, width, height, channels, data: data as Image['data'] };
  const grey = { name, width, height, channels: 1 };
  const samples = computeBrightness(image);
  if (isDisplayScale && samples instanceof Uint16Array) {
    const scaleLevel = (level: number) => Math.min(Math.round((level * WHITE_16_BIT) / white), WHITE_16_BIT);
    return { ...grey, data: (white === WHITE_16_BIT ? samples : samples.map(scaleLevel)) as Image['data'] };
  }
  const range = inverted ? ([white, scale.range[0]] as const) : scale.range;
  return { ...grey, data: displayOf({ ...scale, range, samples }, image).data as Image['data'] };
}

/**
 * Converts images that are compared or paired to 8 or 16 bits, with white at the type's maximum. Images of one sample
 * type share one range, which outliers do not affect.
 */
export function normaliseImages(images: readonly StoredImage[], modality?: Modality): NamedImage[] {
  for (const image of images) checkAlphaChannel(image);
  const intensity = images.some(({ mayBeLinear }) => mayBeLinear) ? undefined : 'log';
  const scales = findSharedScales(images, { intensity, modality });
  return images.map((image, index) => applyScale(image, scales[index] as StackScale));
}

/** Returns a mask that is 255 where `map` is above 0, and 0 elsewhere. */
export function binariseMap(map: StoredImage): Image {
  const levels = computeBrightness(map);
  const data = new Uint8Array(levels.length);
  for (let pixel = 0; pixel < data.length; pixel++) if ((levels[pixel] as number) > 0) data[pixel] = 255;
  return { width: map.width, height: map.height, channels: 1, data };
}
