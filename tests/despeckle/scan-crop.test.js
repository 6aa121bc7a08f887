import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createCropFinder, extractCrop, pasteCrop } from '../../src/despeckle/scan-crop.ts';
import { createCine, FIVE_FRAME_MODEL, filterFiveFrames, measureMaxError } from '../support/cines.js';
import { createImage, filterImages } from '../support/despeckling.js';

const createBoxMask = ({ width, height }, [left, top, right, bottom]) =>
  createImage(width, height, (x, y) => Number(x >= left && x <= right && y >= top && y <= bottom));

test('a crop holds every flag of its mask, and pasting it back changes only its own pixels', async () => {
  const [side, fraction] = [fc.integer({ min: 1, max: 150 }), fc.double({ min: 0, max: 0.999, noNaN: true })];
  const property = fc.property(
    side,
    side,
    fc.tuple(fraction, fraction, fraction, fraction),
    (width, height, corners) => {
      const [[left, right], [top, bottom]] = [width, height].map((length, axis) =>
        [corners[axis], corners[axis + 2]].map((value) => Math.floor(value * length)).sort((a, b) => a - b),
      );
      const mask = createBoxMask({ width, height }, [left, top, right, bottom]);
      const crop = createCropFinder(32)(mask);
      if (!crop) return;
      expect(crop.width * crop.height).toBeLessThan(32 * Math.ceil(width / 32) * 32 * Math.ceil(height / 32));
      expect(measureMaxError(pasteCrop(crop, crop.mask, new Uint8Array(width * height)), mask.data)).toBe(0);
      const frame = new Float32Array(width * height).map((_, pixel) => pixel);
      expect(measureMaxError(pasteCrop(crop, extractCrop(crop, frame), frame), frame)).toBe(0);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a cine is filtered in its scan's rectangle, on the pooling grid of the whole frame", async () => {
  const size = { width: 139, height: 101 };
  const [cine, mask] = [createCine(5, size), createBoxMask(size, [70, 0, 138, 40])];
  expect(createCropFinder(2)(mask)).toMatchObject({ left: 31, top: -1, width: 128, height: 64 });
  const { output } = await filterImages(cine, {
    method: 'network',
    model: FIVE_FRAME_MODEL,
    kernels: 'portable',
    mask: mask.data,
  });
  const interior = createBoxMask(size, [78, 8, 130, 32]).data;
  const selectPixels = (values, flags, flag) => values.filter((_, pixel) => flags[pixel] === flag);
  expect(
    measureMaxError(selectPixels(output[2], interior, 1), selectPixels(filterFiveFrames(cine), interior, 1)),
  ).toBeLessThan(0.501);
  expect(measureMaxError(selectPixels(output[2], mask.data, 0), selectPixels(cine[2].data, mask.data, 0))).toBe(0);
});
