import { computeBrightness } from '../../src/data/image.ts';
import { AnnotationDetector } from '../../src/mask/detector.ts';
import { describeColours } from '../../src/mask/tint.ts';
import { createMaskTracker } from '../../src/mask/tracker.ts';
import { fullDevice } from './gpu.js';

export const sharedDetector = new AnnotationDetector(fullDevice);

/** Returns the mask of each 8-bit image, as frames of one stack. */
export async function findMasks(images, hints = {}, detector = sharedDetector) {
  const findNextMask = createMaskTracker(detector, hints);
  const masks = [];
  for (const image of images) {
    const grey = { width: image.width, height: image.height, data: computeBrightness(image) };
    masks.push(await findNextMask(grey, describeColours(image.data, image.channels, grey, [0, 255])));
  }
  return masks;
}

/** Returns the fraction of the pixels accepted by `isSelected` that the plane flags. */
export function measureFlaggedFraction({ width, data }, isSelected) {
  let [flaggedCount, selectedCount] = [0, 0];
  for (let pixel = 0; pixel < data.length; pixel++) {
    if (!isSelected(pixel, pixel % width, Math.floor(pixel / width))) continue;
    flaggedCount += data[pixel];
    selectedCount++;
  }
  return selectedCount && flaggedCount / selectedCount;
}
