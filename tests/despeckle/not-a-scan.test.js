// Label maps, signed RF and images without a scan are not changed; scans are never taken for them.
import { readdirSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { computeBrightness } from '../../src/data/image.ts';
import { createContentClassifier } from '../../src/despeckle/not-a-scan.ts';
import { NotAScanError } from '../../src/index.ts';
import { readImage } from '../../src/node/index.ts';
import { createArray } from '../../src/util/math.ts';
import { createWorkspace } from '../support/cli.js';
import { convertImage, createImage, createUniform, filterImages } from '../support/despeckling.js';
import { convertToGrey, createImageStack, encodeStack, makeScreen, roundTripJpeg } from '../support/screens.js';

const sample = await readImage('examples/sample.png');
const readSample = (x, y) => sample.data[(130 + y) * sample.width + x];
const scan = createImage(96, 96, readSample);
const uniform = createUniform(1);

/** A slice through a 3-D Voronoi diagram of `cellCount` cells, cut to a ball. */
function createAtlas(cellCount, { jitterPx = 0, sidePx = 96 } = {}) {
  const centres = createArray(cellCount, () => createArray(3, () => sidePx * uniform()));
  return (z) =>
    createImage(
      sidePx,
      sidePx,
      (x, y) => {
        const point = [x, y, z].map((position) => position + jitterPx * (2 * uniform() - 1));
        if (Math.hypot(...point.map((position) => position - sidePx / 2)) > 0.47 * sidePx) return 0;
        const distances = centres.map(([a, b, c]) => (a - point[0]) ** 2 + (b - point[1]) ** 2 + (c - point[2]) ** 2);
        return 1 + distances.indexOf(Math.min(...distances));
      },
      Int16Array,
    );
}

const disc = createImage(96, 96, (x, y) => (Math.hypot(x - 40, y - 50) + 4 * uniform() < 30 ? 255 : 0));
const classes = convertImage(createAtlas(40)(48), Uint8Array, (label) => label % 4);
const convertToRgb = (image, getColour) => ({
  ...image,
  channels: 3,
  data: Uint8Array.from([...image.data].flatMap(getColour)),
});

function createRf(Samples, periodPx, isTransposed = false) {
  const scatterers = createArray(128 * 160, () => uniform() - 0.5);
  const pulse = createArray(
    25,
    (lag) => Math.cos((2 * Math.PI * lag) / periodPx) * Math.exp(-(((lag - 12) / periodPx) ** 2)),
  );
  const getEcho = (line, time) =>
    pulse.reduce((sum, tap, lag) => sum + 900 * tap * scatterers[160 * line + time + lag], 0);
  return createImage(128, 128, (x, y) => (isTransposed ? getEcho(y, x) : getEcho(x, y)), Samples);
}

function classifyImages(images) {
  const classifyContent = createContentClassifier(images[0]);
  return images.map((image) => classifyContent(computeBrightness(image))).at(-1);
}

describe('a label map', () => {
  const sliceAtlas = createAtlas(100, { sidePx: 40 });
  test.each([
    ['classes 0 to 3', [classes]],
    ['0 and 1', [convertImage(disc, Uint8Array, Math.sign)]],
    ['ragged 0 and 255', [disc]],
    ['float32 classes', [convertImage(classes, Float32Array, Number)]],
    ['int32 identifiers', [convertImage(classes, Int32Array, (label) => 1e6 * label - 1)]],
    ['palette colours', [convertToRgb(classes, (label) => [128 * (label & 1), 64 * (label & 2), 0])]],
    ['per-pixel random classes', [createImage(48, 48, () => 6 * uniform())]],
    ['a ragged atlas', [createAtlas(300, { jitterPx: 1.5 })(48)]],
    ['an atlas volume', createArray(40, sliceAtlas)],
    ['a grid of 144 classes', [createImage(96, 96, (x, y) => 12 * (y >> 3) + (x >> 3))]],
    ['11 layer boundaries', [createImage(96, 96, (x, y) => ((y + (x >> 4)) % 9 ? 0 : (y + (x >> 4)) / 9))]],
  ])('of %s is returned unchanged', async (_name, images) => {
    const { output, filtered, notAScan } = await filterImages(images);
    expect([filtered, notAScan]).toEqual([false, 'labels']);
    expect(
      output.map((frame, index) => frame.every((value, pixel) => value === images[index].data[pixel])),
    ).not.toContain(false);
  });

  test('is recognised after JPEG compression', async () => {
    const jpeg = await roundTripJpeg(convertToRgb(disc, (level) => [level, level, level]));
    expect(new Set(jpeg.data).size).toBeGreaterThan(8);
    expect(classifyImages([jpeg])).toBe('labels');
  });

  const largeAtlas = createAtlas(12, { sidePx: 256 })(128);
  const getProbability = (x, y) =>
    1 / (1 + Math.exp((Math.hypot(x - 120, 1.5 * (y - 100)) - 60 + 8 * Math.sin(x / 15)) / 6));
  const probabilities = createImage(256, 200, getProbability, Float32Array);

  test.each([
    ['13 classes', convertImage(largeAtlas, Uint8Array, (label) => 19 * label)],
    ['3 dark classes', convertImage(largeAtlas, Uint8Array, (label) => 40 * (label % 3))],
    ['thin lines', createImage(96, 96, (x, y) => ((y + (x >> 2)) % 40 < 2 ? 255 : 0))],
    ['probabilities', convertImage(probabilities, Uint8Array, (probability) => 255 * probability)],
  ])('of %s is recognised after JPEG compression', async (_name, image) => {
    const jpeg = await roundTripJpeg(convertToRgb(image, (level) => [level, level, level]));
    expect(classifyImages([jpeg])).toBe('labels');
  });

  test('of smooth probabilities is recognised, as floats and as bytes', () => {
    const bytes = convertImage(probabilities, Uint8Array, (probability) => 255 * probability);
    expect([classifyImages([probabilities]), classifyImages([bytes])]).toEqual(['labels', 'labels']);
  });

  test('is unchanged under an explicit mask, filtered under the mask none, and rejected with redact', async () => {
    expect((await filterImages([classes], { mask: disc.data })).output).toEqual([classes.data]);
    const unmasked = await filterImages([disc], { mask: 'none', method: 'median' });
    expect([unmasked.notAScan, unmasked.output[0].some((value, pixel) => value !== disc.data[pixel])]).toEqual([
      undefined,
      true,
    ]);
    await expect(filterImages([classes], { redact: true })).rejects.toThrow(NotAScanError);
  });
});

test.each([
  ['light on dark', 0, 255],
  ['dark on light', 255, 0],
])('a page of antialiased text, %s, is unchanged, and is blanked by redact', async (_name, background, level) => {
  const strokes = createArray(400, () => uniform());
  const page = createImage(200, 160, (x, y) => {
    const coverage = y % 20 < 9 && y < 100 ? Math.max(0, 1 - Math.abs((x % 7) - 3 - strokes[(x + y) % 400] / 2)) : 0;
    return background + coverage * (level - background);
  });
  const { output, notAScan } = await filterImages([page]);
  expect([notAScan, output[0].every((value, pixel) => value === page.data[pixel])]).toEqual(['empty', true]);
  for (const mask of ['auto', 'none']) {
    expect(new Set((await filterImages([page], { mask, redact: true })).output[0])).toEqual(new Set([0]));
  }
});

test('a file whose header declares a segmentation is a label map', async () => {
  expect((await filterImages([scan], {}, { isSegmentation: true })).notAScan).toBe('labels');
});

test.each([
  [Int16Array, 4, false],
  [Float32Array, 8, true],
  [Float64Array, 2.5, false],
])('signed RF in an %o with a period of %d samples is rejected', async (...parameters) => {
  const rf = createRf(...parameters);
  await expect(filterImages([rf])).rejects.toMatchObject({ kind: 'rf' });
  expect((await filterImages([rf], { mask: 'none' })).filtered).toBe(true);
});

describe('a scan', () => {
  test.each([
    ['in decibels', [convertImage(scan, Float32Array, (level) => level / 4.25 - 60)]],
    ['centred on zero', [convertImage(scan, Float32Array, (level) => (level - 140) / 30)]],
    [
      'of point targets without speckle',
      [createImage(200, 150, (x, y) => 250 * Math.exp(-((((x % 100) - 50) / 12) ** 2) - (((y % 75) - 32) / 4) ** 2))],
    ],
    ['of 4 bits', [convertImage(scan, Uint8Array, (level) => 17 * (level >> 4))]],
    ['of low gain', [convertImage(scan, Uint8Array, (level) => level / 8)]],
    ['enlarged without interpolation', [createImage(400, 400, (x, y) => readSample(x >> 2, y >> 2))]],
    [
      'on a white page',
      [createImage(300, 300, (x, y) => (x > 120 || y > 120 ? 255 : x < y / 2 ? 0 : readSample(x, y)))],
    ],
    ['that is small on its screen', [convertToGrey(makeScreen({ width: 320, height: 240, depth: 0.3 }))]],
    ['after blank and title frames', [createImage(96, 96, () => 0), disc, scan]],
  ])('%s is a scan', (_name, images) => expect(classifyImages(images)).toBeUndefined());
});

test('the command rejects a file that is not a scan, names it and the cause, and writes nothing', async () => {
  const { directory, path, run } = createWorkspace();
  const files = {
    'labels.nii': [classes, 'nifti', 'the image is a label map'],
    'rf.npy': [createRf(Int16Array, 4), 'npy', 'the image is signed RF'],
    'text.png': [makeScreen({ width: 400, height: 300, gain: 0, calipers: false }), 'png', 'no scan was found'],
  };
  for (const [name, [image, format, cause]] of Object.entries(files)) {
    writeFileSync(path(name), await encodeStack(createImageStack([image]), format));
    const { code, stderr } = await run(['despeckle', name, '-o', 'out.npy', '--save-mask', 'mask.png']);
    expect([code, stderr.trim().split('\n').at(-1)]).toEqual([
      1,
      expect.stringMatching(`^speckless: ${name}: ${cause}.*--mask none`),
    ]);
  }
  expect(readdirSync(directory).sort()).toEqual(Object.keys(files));
  expect((await run(['despeckle', 'labels.nii', '-o', 'out.npy', '--mask', 'none', '--method', 'median'])).code).toBe(
    0,
  );
});
