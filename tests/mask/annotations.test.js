// The network that finds text and marks, and the tracking that decides when it runs.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { computeBrightness } from '../../src/data/image.ts';
import { AnnotationDetector } from '../../src/mask/detector.ts';
import { createTextTracker, findTextLines } from '../../src/mask/text.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { readImage } from '../../src/node/index.ts';
import { createImage } from '../support/despeckling.js';
import { computeMaxDifference, fullDevice } from '../support/gpu.js';
import { findMasks, measureFlaggedFraction, sharedDetector } from '../support/masks.js';
import { DATA_DIRECTORY, requireBaseline, requireData } from '../support/required.js';
import { convertToGrey, KINDS, makeScreen } from '../support/screens.js';

const cropImage = ({ width, data }, left, top, columnCount, rowCount) =>
  createImage(columnCount, rowCount, (x, y) => data[(top + y) * width + left + x]);

async function readGreyImage(name) {
  const image = await readImage(join(DATA_DIRECTORY, name));
  return { ...image, channels: 1, data: computeBrightness(image) };
}

/** Draws white lines of `[sizePx, left, baseline]` in a font that training never saw. `alpha` is their coverage. */
async function addText(context, image, lines) {
  const { createCanvas } = requireBaseline(context, '@napi-rs/canvas');
  const [{ family }] = (await import('../../bench/screens/fonts.ts')).FONTS.test;
  const canvas = Object.assign(createCanvas(image.width, image.height).getContext('2d'), { fillStyle: 'white' });
  for (const [sizePx, left, baseline] of lines)
    Object.assign(canvas, { font: `${sizePx}px ${family}` }).fillText('DOE, Jane 1970', left, baseline);
  const { data: rgba } = canvas.getImageData(0, 0, image.width, image.height);
  const alpha = image.data.map((_, pixel) => rgba[4 * pixel + 3]);
  return { ...image, alpha, data: image.data.map((level, pixel) => level + ((255 - level) * alpha[pixel]) / 255) };
}

describe('redaction', () => {
  const BACKGROUNDS = [
    'oct/duke/01_noisy.png',
    'screens/textured-0.png',
    'simulated/plane5-0.png',
    'failing/liver.png',
  ];

  test.for(BACKGROUNDS)('blanks white text of 10 to 32 px over %s, and nothing without it', async (name, context) => {
    requireData(context);
    const scan = await readGreyImage(name);
    const [left, top] = [(scan.width >> 1) - 60, (scan.height >> 1) - 70];
    const lines = [10, 12, 14, 16, 20].map((sizePx, index) => [sizePx, left, top + 34 * index]);
    const image = await addText(context, scan, [...lines, [32, left - 70, top + 180]]);
    const [[withText], [withoutText]] = [await findMasks([image]), await findMasks([scan])];
    expect(measureFlaggedFraction(await withText.shown(), (pixel) => image.alpha[pixel] >= 64)).toBeLessThan(0.001);
    expect(await withoutText.findTextBoxes()).toEqual([]);
  });

  test('finds no scan in a page of text', async (context) => {
    const lines = Array.from({ length: 14 }, (_, index) => [13, 10 + 110 * (index % 2), 20 + 14 * (index >> 1)]);
    const page = await addText(
      context,
      createImage(240, 130, () => 30),
      lines,
    );
    expect((await findMasks([page]))[0].filtered.data).not.toContain(1);
  });

  test('spares the interior of a frame that is taken for text', () => {
    const probabilities = createImage(100, 100, (x, y) => 255 * (Math.min(x, y, 99 - x, 99 - y) < 2));
    const boxes = findTextLines({ width: 200, height: 200 }, probabilities);
    const isBlanked = (x, y) =>
      boxes.some(([left, top, right, bottom]) => x >= left && x <= right && y >= top && y <= bottom);
    expect([isBlanked(0, 100), isBlanked(100, 199), isBlanked(100, 100)]).toEqual([true, true, false]);
  });

  test('holds a box while its line moves within it, and for 15 frames after', () => {
    const [trackText, frame] = [createTextTracker(), { width: 100, height: 100 }];
    const boxes = trackText(frame, [[10, 10, 50, 20]]);
    expect(trackText(frame, [[8, 12, 50, 22]])).toEqual(boxes);
    const later = Array.from({ length: 16 }, () => trackText(frame, []));
    expect(later).toEqual([...Array(15).fill(boxes), []]);
  });
});

describe('real marks and echoes', () => {
  test('the dots of a box are kept, and the tissue in it is filtered', async (context) => {
    requireData(context);
    const image = await readGreyImage('failing/thyroid_dotted_box.png');
    const [{ filtered }] = await findMasks([image]);
    const isOnTopEdge = (x, y) => x > 130 && x < 410 && Math.abs(y - 176) <= 1;
    const isDot = (pixel, x, y) => isOnTopEdge(x, y) && image.data[pixel] > 160;
    expect(
      image.data.filter((_, pixel) => isDot(pixel, pixel % image.width, Math.floor(pixel / image.width))).length,
    ).toBeGreaterThan(40);
    expect(measureFlaggedFraction(filtered, isDot)).toBe(0);
    expect(measureFlaggedFraction(filtered, (_, x, y) => x > 150 && x < 390 && y > 190 && y < 425)).toBe(1);
  });

  test("a heart's septum is filtered in every frame", async (context) => {
    requireData(context);
    const [width, height] = [224, 112];
    const path = join(DATA_DIRECTORY, 'failing/echo.mp4');
    const video = execFileSync('ffmpeg', ['-v', 'error', '-i', path, '-f', 'rawvideo', '-pix_fmt', 'rgb24', '-'], {
      maxBuffer: 2 ** 25,
    });
    const frameBytes = 3 * width * height;
    const frames = Array.from({ length: video.length / frameBytes }, (_, index) => ({
      ...{ width, height, channels: 3 },
      data: new Uint8Array(video.subarray(index * frameBytes, (index + 1) * frameBytes)),
    }));
    const isSeptum = (_, x, y) => x >= 46 && x < 62 && y >= 30 && y < 95;
    const fractions = (await findMasks(frames)).map(({ filtered }) => measureFlaggedFraction(filtered, isSeptum));
    expect([fractions.length, Math.min(...fractions)]).toEqual([211, 1]);
  });
});

describe('the detector', () => {
  const screen = convertToGrey(makeScreen({ width: 400, height: 300, probe: 'linear' }));

  test('gives the same result across the seam of two tiles as within one', async () => {
    // The frame repeats every 352 pixels, a multiple of the network's stride. Its tiles meet at 720.
    const frame = createImage(1411, 67, (x, y) => screen.data[(170 + y) * screen.width + ((x + 140) % 352)]);
    const { annotation } = await sharedDetector.estimateProbabilities(frame);
    const [inTile, atSeam] = [136, 312].map((left) => cropImage(annotation, left, 0, 96, annotation.height).data);
    expect(Math.max(...atSeam)).toBeGreaterThan(240);
    expect(computeMaxDifference(inTile, atSeam)).toBeLessThan(8);
  });

  test('rejects after it was destroyed, even while it compiles', async () => {
    const detector = new AnnotationDetector(fullDevice);
    const pending = detector.estimateProbabilities(screen);
    await Promise.resolve();
    detector.destroy();
    await expect(pending).rejects.toThrow('destroyed');
  });

  test('searches few frames of a cine, and still finds faint calipers that appear in it', async () => {
    let searchCount = 0;
    const countingDetector = {
      estimateProbabilities(levels) {
        searchCount++;
        return sharedDetector.estimateProbabilities(levels);
      },
    };
    const options = {
      width: 280,
      height: 210,
      depth: 0.85,
      probe: 'linear',
      gain: 0.3,
      annotationColour: [150, 150, 150],
      nameSeed: 0,
    };
    const screens = Array.from({ length: 30 }, (_, frame) => makeScreen({ ...options, frame, calipers: frame > 1 }));
    const masks = await findMasks(screens.map(convertToGrey), {}, countingDetector);
    expect(searchCount).toBeLessThanOrEqual(4);
    const { kinds } = screens.at(-1);
    expect(measureFlaggedFraction(masks.at(-1).filtered, (pixel) => kinds[pixel] === KINDS.name)).toBe(0);
  });

  test('has the weights of the committed recipes', () => {
    const recipes = ['mask-1', 'mask-2', 'mask-3'].map((stage) =>
      JSON.parse(readFileSync(`models/${stage}.recipe.json`, 'utf8')),
    );
    expect(decodeModel(readFileSync('models/mask.safetensors')).recipes).toMatchObject(recipes);
  });
});
