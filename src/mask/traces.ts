// Detects traces: spectral Doppler and M-mode panes. They are textured, but their horizontal axis is time and
// clinicians measure them as displayed, so they must not be filtered.

import type { Plane } from '../data/plane.ts';
import { CELL_PX, computeUnionBox, groupPatches, type Patch } from './patches.ts';
import { type Box, expandBox } from './plane.ts';

/** Speckle decorrelates within this horizontal distance. In M-mode, stationary tissue forms longer streaks. */
const STREAK_PX = 32;

/**
 * Measures the texture in a box. `streakiness` is the sign correlation of the vertical second difference between pixels
 * `STREAK_PX` apart. `gradientRatio` is the mean horizontal gradient over the mean vertical one.
 */
function measureTexture({ width, height, data }: Plane, usable: Plane, [left, top, right, bottom]: Box) {
  const { data: isUsable } = usable;
  const computeSecondDifference = (pixel: number) =>
    2 * (data[pixel] as number) - (data[pixel - 2 * width] as number) - (data[pixel + 2 * width] as number);
  const isClear = (pixel: number) => isUsable[pixel] && isUsable[pixel - 2 * width] && isUsable[pixel + 2 * width];
  let [agreement, pairs, horizontalSum, verticalSum] = [0, 1, 0, 1];
  for (let y = Math.max(top, 2); y <= Math.min(bottom, height - 3); y++) {
    for (let x = left, pixel = y * width + left; x < right; x += 3, pixel += 3) {
      if (!isClear(pixel) || !isUsable[pixel + 1]) continue;
      horizontalSum += Math.abs((data[pixel + 1] as number) - (data[pixel] as number));
      verticalSum += Math.abs((data[pixel + width] as number) - (data[pixel] as number));
      if (x + STREAK_PX > right || !isClear(pixel + STREAK_PX)) continue;
      // Only signs are correlated, so that one bright horizontal interface does not dominate the speckle.
      agreement += Math.sign(computeSecondDifference(pixel)) * Math.sign(computeSecondDifference(pixel + STREAK_PX));
      pairs++;
    }
  }
  return { streakiness: agreement / pairs, gradientRatio: horizontalSum / verticalSum };
}

/** Whether `overlay` has a horizontal line over 85% of the width of `box`, as a spectrum's baseline is. */
function hasBaseline(overlay: Plane, box: Box): boolean {
  const [left, top, right, bottom] = expandBox(overlay, box, 8);
  for (let y = top; y <= bottom; y++) {
    const row = overlay.data.subarray(y * overlay.width + left, y * overlay.width + right + 1);
    if (row.reduce((sum, flag) => sum + flag, 0) > 0.85 * row.length) return true;
  }
  return false;
}

/** Returns the `patches` that are traces. */
export function findTraces(grey: Plane, usable: Plane, overlay: Plane, patches: Patch[]): Patch[] {
  const getBoxWidth = (box: Box) => box[2] - box[0];
  const mModes = patches.filter(({ box }) => measureTexture(grey, usable, box).streakiness > 0.25);
  const bands = groupPatches(
    patches.filter((patch) => !mModes.includes(patch)),
    1,
  );
  const others = bands.filter((band, index) => {
    const box = computeUnionBox(band);
    const isStrip = getBoxWidth(box) > grey.width / 2 && getBoxWidth(box) > 1.5 * (box[3] - box[1]);
    if (!isStrip) return false;
    const { streakiness, gradientRatio } = measureTexture(grey, usable, box);
    const underImage = index > 0 && getBoxWidth(box) > 1.2 * getBoxWidth(computeUnionBox(bands[0] as Patch[]));
    // The beam width exceeds the pulse length, so B-mode speckle is elongated horizontally; a spectrum, vertically.
    if (!underImage) return gradientRatio > 1.1 && hasBaseline(overlay, box);
    // The far field of a sector is also wider than the band above it, but it is not rectangular.
    const cells = band.reduce((sum, patch) => sum + patch.cells.length, 0);
    const isRectangle = cells * CELL_PX ** 2 > 0.9 * getBoxWidth(box) * (box[3] - box[1]);
    return isRectangle || gradientRatio > 1 || streakiness > 0.1 || hasBaseline(overlay, box);
  });
  return [...mModes, ...others.flat()];
}
