import type { FrameSamples, StackInfo } from '../../data/stack.ts';
import { allocateSamplesLike, type FrameShape } from './samples.ts';

// TIFF and Exif orientation codes: 1 is the identity, 2 to 4 mirror the image, and 5 to 8 swap x and y.
const swapsAxes = (orientation: number) => orientation >= 5 && orientation <= 8;

export function applyOrientationToInfo(info: StackInfo, orientation: number): StackInfo {
  if (!swapsAxes(orientation)) return info;
  const { width, height, spacingMm } = info;
  return { ...info, width: height, height: width, spacingMm: spacingMm && { x: spacingMm.y, y: spacingMm.x } };
}

/** Mirrors and transposes a stored frame into its display orientation. */
export function applyOrientation(frame: FrameSamples, { width, height, channels }: FrameShape, orientation: number) {
  if (!(orientation >= 2 && orientation <= 8)) return frame;
  const [mirrorsX, mirrorsY] = [[2, 3, 7, 8].includes(orientation), [3, 4, 6, 7].includes(orientation)];
  const [xStride, yStride] = swapsAxes(orientation) ? [height, 1] : [1, width];
  const oriented = allocateSamplesLike(frame);
  for (let y = 0, sourceIndex = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const targetIndex =
        channels * (xStride * (mirrorsX ? width - 1 - x : x) + yStride * (mirrorsY ? height - 1 - y : y));
      for (let channel = 0; channel < channels; channel++)
        oriented[targetIndex + channel] = frame[sourceIndex++] as number;
    }
  }
  return oriented;
}
