import type { Image } from '../data/image.ts';
import { encodePng } from '../formats/images/png-codec.ts';
import type { View } from './scan.ts';

export const addViewSpacing = (image: Image, { pixelMm }: View) => ({
  ...image,
  spacingMm: { x: pixelMm, y: pixelMm },
});

/** A PNG of an image of `view`, with its pixel spacing. */
export const encodeViewPng = (image: Image, view: View) => encodePng(addViewSpacing(image, view));
