// Multi-frame models, and the cuts that separate a frame from its neighbours.
import { describe, expect, test } from 'vitest';
import { createCutDetector } from '../../src/despeckle/cuts.ts';
import { createCine, createCineFrame, FIVE_FRAME_MODEL, filterFiveFrames, measureMaxError } from '../support/cines.js';
import { convertImage, createImage, filterImages, filterStack } from '../support/despeckling.js';
import { createImageStack } from '../support/screens.js';

const OPTIONS = { method: 'network', model: FIVE_FRAME_MODEL, kernels: 'portable', mask: 'none' };
const SIZE = { width: 63, height: 47 };
const CINE = createCine(6, SIZE);
/** Rounding to uint8, and the error of f32. */
const MAX_ERROR = 0.501;

/** Each of `expectedInputs` lists the five indices of `images` that one output frame is computed from. */
function expectInputs(output, images, expectedInputs) {
  const errors = expectedInputs
    .split(' ')
    .map((indices, frame) =>
      measureMaxError(output[frame], filterFiveFrames(Array.from(indices, (index) => images[index]))),
    );
  expect(output).toHaveLength(errors.length);
  expect(Math.max(...errors)).toBeLessThan(MAX_ERROR);
}

describe('a five-frame model', () => {
  test.for([
    [{}, 'both', '00012 00123 01234 12345 23455 34555'],
    [{ maxTilePixels: 24 * 24 }, 'both', '00012 00123 01234 12345 23455 34555'],
    [{ neighbours: 'past' }, 'past', '00000 00111 01222 12333 23444 34555'],
    [{ neighbours: 'none' }, 'none', '00000 11111 22222 33333 44444 55555'],
  ])('matches the float64 reference with the options %j', async ([options, mode, expectedInputs]) => {
    const { output, neighbours } = await filterImages(CINE, { ...OPTIONS, ...options });
    expect(neighbours).toBe(mode);
    expectInputs(output, CINE, expectedInputs);
  });

  test('reads the frame itself in place of a neighbour across a cut, or in another volume', async () => {
    const images = [
      ...CINE.slice(0, 3),
      createCineFrame({ ...SIZE, scene: 1 }),
      ...createCine(2, { ...SIZE, scene: 2 }),
    ];
    expectInputs((await filterImages(images, OPTIONS)).output, images, '00012 00121 01222 33333 44455 54555');
    const extraAxes = [3, 2].map((size) => ({ size, step: null }));
    const { output } = await filterImages(CINE, OPTIONS, { extraAxes });
    expectInputs(output, CINE, '00012 00121 01222 33345 43455 34555');
  });

  test('reads neither the masked pixels nor the NaN of a neighbour, and gives float64 its own scale', async () => {
    const isHidden = (frame, pixel) => (pixel % SIZE.width) >> 3 === frame + 1 && pixel < 10 * SIZE.width;
    const masks = [0, 1, 2].map((frame) =>
      createImage(SIZE.width, SIZE.height, (x, y) => !isHidden(frame, y * SIZE.width + x)),
    );
    const filterWith = async (hiddenValue) => {
      const images = CINE.slice(0, 3).map((image, frame) =>
        convertImage(image, Float64Array, (value, pixel) =>
          isHidden(frame, pixel) ? hiddenValue : frame === 0 && pixel === 2000 ? Number.NaN : 1000 + value,
        ),
      );
      const options = { ...OPTIONS, mask: createImageStack(masks), range: [1000, 1255], intensity: 'log' };
      return (await filterImages(images, options)).output[1].map((value, pixel) =>
        isHidden(1, pixel) ? 0 : value - 1000,
      );
    };
    const [dark, bright] = [await filterWith(1000), await filterWith(1255)];
    expect(measureMaxError(dark, bright)).toBe(0);
    const merged = [0, 0, 1, 2, 2].map((frame) =>
      convertImage(CINE[frame], Uint8Array, (value, pixel) =>
        isHidden(frame, pixel) || (frame === 0 && pixel === 2000) ? CINE[1].data[pixel] : value,
      ),
    );
    // Near its own masked pixels, the frame is mirrored.
    const isNearHole = (pixel) => Math.abs((pixel % SIZE.width) - 20) < 9 && pixel < 15 * SIZE.width;
    expect(
      measureMaxError(
        dark,
        filterFiveFrames(merged).map((value, pixel) => (isNearHole(pixel) ? dark[pixel] : value)),
      ),
    ).toBeLessThan(1e-3);
  });

  test.for([
    [Infinity, undefined, 0],
    [Infinity, 'past', 0],
    [6, undefined, 2],
  ])('in a stack of %d frames with neighbours %s, waits for %d later frames', async ([frames, neighbours, delay]) => {
    const written = CINE.map(() => Promise.withResolvers());
    async function* readFrames() {
      for (const [index, { data }] of CINE.entries()) {
        yield data;
        await written[index - delay]?.promise;
      }
    }
    const reader = { info: { ...createImageStack(CINE).info, frames }, frames: readFrames };
    const result = await filterStack(reader, {
      ...OPTIONS,
      neighbours,
      onFrame: ({ index }) => written[index].resolve(),
    });
    expect([result.frames, result.neighbours]).toEqual([6, neighbours ?? (delay ? 'both' : 'none')]);
  });
});

describe('the cut detector', () => {
  const size = { width: 160, height: 128 };
  const fullMask = createImage(size.width, size.height, () => 1);
  function compareFrames(first, second) {
    const detectCut = createCutDetector();
    detectCut(createCineFrame({ ...size, ...first }));
    return detectCut(createCineFrame({ ...size, seed: 1, ...second }), fullMask);
  }

  test.for([0, 1, 2, 3])('separates motion and new speckle from another scene or depth: scene %d', (scene) => {
    expect(compareFrames({ scene }, { scene, shiftPx: 3 })).toBe('continuous');
    expect(compareFrames({ scene, contrast: 0 }, { scene, contrast: 0 })).toBe('continuous');
    expect(compareFrames({ scene }, { scene: scene + 10 })).toBe('cut');
    expect(compareFrames({ scene, contrast: 3 }, { scene: scene + 10, contrast: 3 })).toBe('cut');
    expect(compareFrames({ scene }, { scene, zoom: 1.15 })).toBe('cut');
  });

  test('gives each of a stream of unrelated images the mask that it has alone', async () => {
    const images = [100, 60]
      .map((scanWidth, scene) =>
        convertImage(createCineFrame({ ...size, scene }), Uint8Array, (value, pixel) =>
          pixel % size.width < 10 + scanWidth + 45 * scene && pixel % size.width >= 10 ? value : 0,
        ),
      )
      .reverse();
    const listMasks = async (stack) => {
      const masks = [];
      await filterImages(
        stack,
        { blend: 0, onFrame: ({ mask }) => masks.push(mask.filtered.data) },
        { frames: Infinity },
      );
      return masks;
    };
    const [[, inStream], [alone]] = [await listMasks(images), await listMasks(images.slice(1))];
    expect(alone.includes(1)).toBe(true);
    expect(measureMaxError(inStream, alone)).toBe(0);
  });
});
