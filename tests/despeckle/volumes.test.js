// Volumes whose depth is not their rows, and their empty voxels.
import { describe, expect, test } from 'vitest';
import { AXIS_ORDERS } from '../../src/data/stack.ts';
import { bytesSource, openStack } from '../../src/formats/formats.ts';
import { Random } from '../../src/util/random.ts';
import { FIVE_FRAME_MODEL, measureMaxError } from '../support/cines.js';
import { createImage, FAST_METHOD, filterImages, filterStack } from '../support/despeckling.js';
import { createImageStack } from '../support/screens.js';
import { concatFrames, encodeStack } from '../support/stacks.js';

const SIZES = { lateral: 21, depth: 18, slice: 17 };
const random = new Random(5);
/** Speckle that darkens with depth, indexed by slice. Its first three columns are empty. */
const SLICES = Array.from({ length: SIZES.slice }, () =>
  createImage(SIZES.lateral, SIZES.depth, (x, y) => (x < 3 ? 0 : 190 - 7 * y + random.uniform(-40, 40))),
);

/** Returns the frames of a file that has the lateral, depth and slice axes of `slices` along its axes `axes`. */
function storeAlong(slices, axes) {
  const [width, height, frameCount] = Array.from('xyz', (name) => Object.values(SIZES)[axes.indexOf(name)]);
  return Array.from({ length: frameCount }, (_, z) =>
    createImage(width, height, (x, y) => {
      const [lateral, depth, slice] = Array.from(axes, (name) => ({ x, y, z })[name]);
      return (slices[slice].data ?? slices[slice])[depth * SIZES.lateral + lateral];
    }),
  );
}
const getSamples = (images) => concatFrames(images.map((image) => image.data ?? image));
const describeVoxels = (images, step) => ({
  spacingMm: { x: 0.5, y: 0.5 },
  extraAxes: [{ size: images.length, kind: 'space', step }],
});

describe('the option axes', () => {
  // This median's window is one column wide, so its result depends on the direction of depth.
  const options = { method: { name: 'median', windowPx: 5 } };

  test.for(AXIS_ORDERS.slice(1))('%s gives the result and mask of the volume in standard order', async (axes) => {
    const masks = SLICES.map((_, slice) => createImage(SIZES.lateral, SIZES.depth, (x, y) => x >= 3 && x + y > slice));
    const expected = await filterImages(SLICES, { ...options, mask: createImageStack(masks) });
    const [stored, storedMasks, results] = [storeAlong(SLICES, axes), storeAlong(masks, axes), []];
    const onFrame = (frame) => results.push(frame);
    const { output, frames } = await filterImages(stored, {
      ...options,
      axes,
      mask: createImageStack(storedMasks),
      onFrame,
    });
    expect(frames).toBe(stored.length);
    expect(measureMaxError(getSamples(output), getSamples(storeAlong(expected.output, axes)))).toBe(0);
    expect(measureMaxError(getSamples(results.map(({ mask }) => mask.filtered)), getSamples(storedMasks))).toBe(0);
    expect(measureMaxError(getSamples(results.map(({ input }) => input.stored)), getSamples(stored))).toBe(0);
  });

  test('refuses to reslice one frame', async () => {
    await expect(filterImages(SLICES.slice(0, 1), { axes: 'xzy' })).rejects.toThrow('axes xzy requires a volume');
  });
});

describe('without the option', () => {
  async function findAxes(images, info, format, editFile = (file) => file) {
    const file = await encodeStack(
      { info: createImageStack(images, info).info, frames: images.map(({ data }) => data) },
      format,
    );
    return (await filterStack(await openStack(bytesSource(editFile(file))), { ...FAST_METHOD, blend: 0 })).axes;
  }

  test('depth is detected only in a volume with cubic voxels', async () => {
    for (const axes of ['xyz', 'xzy', 'yxz']) {
      const images = storeAlong(SLICES, axes);
      expect(await findAxes(images, describeVoxels(images, 0.5), 'nrrd')).toBe(axes);
      expect(await findAxes(images, describeVoxels(images, 2), 'nrrd')).toBe('xyz');
    }
  });

  test('the axes come from a PLUS header, or from an npy shape with the slices last', async () => {
    const addOrientation = (file) => Buffer.concat([Buffer.from('UltrasoundImageOrientation = FM\n'), file]);
    expect(await findAxes(SLICES, {}, 'metaimage', addOrientation)).toBe('yxz');
    expect(await findAxes(storeAlong(SLICES, 'yzx'), {}, 'npy')).toBe('yzx');
  });
});

describe('a volume', () => {
  const mask = new Uint8Array(SIZES.lateral * SIZES.depth).fill(1);

  test('of ultrasound keeps its empty voxels', async () => {
    const countEmpty = (samples) => samples.filter((value) => value === 0).length;
    const options = { method: { name: 'bilateral', windowPx: 5, rangeVariance: 1 }, mask };
    const [volume, cine] = [
      await filterImages(SLICES, options, describeVoxels(SLICES, 2)),
      await filterImages(SLICES, options),
    ];
    expect(countEmpty(getSamples(volume.output))).toBe(countEmpty(getSamples(SLICES)));
    expect(countEmpty(getSamples(cine.output))).toBeLessThan(countEmpty(getSamples(SLICES)) / 2);
  });

  test('with cubic voxels gets the mean of the results in both planes that contain depth, which is then blended', async () => {
    const options = { method: 'network', model: FIVE_FRAME_MODEL, kernels: 'portable' };
    const declaredScan = { ...describeVoxels(SLICES, 2), modality: 'ultrasound' };
    const first = await filterImages(SLICES, { ...options, mask }, declaredScan);
    const second = await filterImages(SLICES, { ...options, mask, axes: 'zyx' }, declaredScan);
    const { output } = await filterImages(SLICES, { ...options, blend: 0.5 }, describeVoxels(SLICES, 0.5));
    const averageSamples = (a, b) => a.map((value, index) => Math.round((value + b[index]) / 2));
    const expected = averageSamples(
      averageSamples(getSamples(first.output), getSamples(second.output)),
      getSamples(SLICES),
    );
    expect(measureMaxError(getSamples(output), expected)).toBe(0);
  });
});
