// The mask alone, without a filter.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { computeBrightness } from '../../src/data/image.ts';
import { readImage } from '../../src/node/index.ts';
import { findMasks, measureFlaggedFraction } from '../support/masks.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { convertToGrey, KINDS, makeScreen, roundTripJpeg } from '../support/screens.js';

const findMask = async (image, hints) => (await findMasks([image], hints))[0];

const measureFractionsByKind = (plane, { kinds }) =>
  Object.fromEntries(
    Object.entries(KINDS).map(([name, kind]) => [
      name,
      measureFlaggedFraction(plane, (index) => kinds[index] === kind),
    ]),
  );
const NOTHING_ELSE = { background: 0, text: 0, marks: 0, flow: 0, trace: 0, name: 0 };

describe('a synthetic screen', () => {
  const SCREENS = [
    {},
    { probe: 'convex', smooth: false, strokePx: 1, background: 20, flow: true },
    { probe: 'linear', tint: 'sepia', flow: true },
    { probe: 'convex', tint: 'blue', annotationColour: [255, 255, 0], flow: true },
    { probe: 'linear', pane: 'spectral' },
    { pane: 'm-mode' },
    { probe: 'convex', annotationColour: [190, 190, 190], gain: 0.55, strokePx: 2 },
    { width: 1025, height: 767, strokePx: 2.5 },
  ];

  test.each(SCREENS)('%j has its tissue filtered, and nothing else', async (options) => {
    const screen = makeScreen(options);
    const { tissue, ...others } = measureFractionsByKind((await findMask(screen)).filtered, screen);
    expect(others).toEqual(NOTHING_ELSE);
    expect(tissue).toBeGreaterThan(0.92);

    const lossy = measureFractionsByKind((await findMask(await roundTripJpeg(screen))).filtered, screen);
    expect(lossy).toMatchObject({ text: 0, flow: 0, trace: 0 });
    expect(lossy.tissue).toBeGreaterThan(0.92);
    expect(lossy.background).toBeLessThan(0.005);
    expect(Math.max(lossy.marks, lossy.name)).toBeLessThan(0.1);
  });

  test('that was enlarged threefold keeps its blurred text', async () => {
    const small = convertToGrey(makeScreen({ width: 540, height: 410 }));
    const [width, height] = [3 * small.width, 3 * small.height];
    const readEnlarged = (data, x, y) => data[Math.floor(y / 3) * small.width + Math.floor(x / 3)] ?? 0;
    const [data, kinds] = [new Uint8Array(width * height), new Uint8Array(width * height)];
    for (let pixel = 0; pixel < data.length; pixel++) {
      const [x, y] = [pixel % width, Math.floor(pixel / width)];
      let sum = 0;
      for (let tap = 0; tap < 9; tap++) sum += readEnlarged(small.data, x + (tap % 3) - 1, y + Math.floor(tap / 3) - 1);
      [data[pixel], kinds[pixel]] = [sum / 9, readEnlarged(small.kinds, x, y)];
    }
    const fractions = measureFractionsByKind((await findMask({ width, height, channels: 1, data })).filtered, {
      kinds,
    });
    expect(fractions.text).toBe(0);
    expect(Math.max(fractions.marks, fractions.name)).toBeLessThan(0.05);
    expect(fractions.tissue).toBeGreaterThan(0.92);
  });

  test('shows its scan, flow and calipers, but no text', async () => {
    const screen = makeScreen({ probe: 'convex', flow: true });
    const { tissue, ...others } = measureFractionsByKind(await (await findMask(screen)).shown(), screen);
    expect(others).toEqual({ ...NOTHING_ELSE, marks: 1, flow: 1 });
    expect(tissue).toBeGreaterThan(0.95);
  });

  test('without a scan has nothing filtered', async () => {
    expect((await findMask(makeScreen({ depth: 0, calipers: false }))).filtered.data).not.toContain(1);
  });

  test("is limited by its header's regions, and refined by its pixels", async () => {
    const screen = makeScreen({ probe: 'linear' });
    const regions = [
      { kind: 'image', box: [0, 0, 639, 399] },
      { kind: 'other', box: [0, 0, 249, 479] },
    ];
    const { filtered } = await findMask(screen, { regions });
    const isAllowed = (x, y) => x >= 250 && y < 400;
    expect(
      measureFlaggedFraction(filtered, (index, x, y) => !isAllowed(x, y) || screen.kinds[index] !== KINDS.tissue),
    ).toBe(0);
    expect(
      measureFlaggedFraction(filtered, (index, x, y) => isAllowed(x, y) && screen.kinds[index] === KINDS.tissue),
    ).toBeGreaterThan(0.95);
  });
});

describe('a cine', () => {
  const createCine = (getOptions) =>
    Array.from({ length: 6 }, (_, frame) => makeScreen({ frame, ...getOptions(frame) }));
  async function expectCorrectMasks(screens, images = screens) {
    const masks = await findMasks(images);
    for (const [index, { filtered }] of masks.entries()) {
      const { tissue, ...others } = measureFractionsByKind(filtered, screens[index]);
      expect(others, `frame ${index}`).toEqual(NOTHING_ELSE);
      expect(tissue, `frame ${index}`).toBeGreaterThan(0.92);
    }
    return masks;
  }

  test('keeps moving flow and changing text in each frame', async () => {
    await expectCorrectMasks(createCine(() => ({ flow: true })));
  });

  test('does not flicker, even over a live spectrum', async () => {
    const screens = createCine(() => ({ probe: 'convex', pane: 'spectral', calipers: false }));
    const [, second, ...later] = await expectCorrectMasks(screens, screens.map(convertToGrey));
    for (const { filtered } of later) expect(Buffer.compare(filtered.data, second.filtered.data)).toBe(0);
  });

  test('follows calipers that appear and disappear, and a change of depth', async () => {
    const screens = createCine((frame) => ({ calipers: frame % 3 === 1, depth: frame < 3 ? 1 : 0.7 }));
    const masks = await expectCorrectMasks(screens, screens.map(convertToGrey));
    expect(measureFractionsByKind(masks[2].filtered, screens[1]).marks).toBe(1);
  });

  test('may start with blank frames', async () => {
    const screen = makeScreen();
    const [blank, next] = await findMasks([{ ...screen, data: new Uint8Array(screen.data.length) }, screen]);
    expect(blank.filtered.data).not.toContain(1);
    expect(measureFractionsByKind(next.filtered, screen).tissue).toBeGreaterThan(0.95);
  });
});

describe('real images', () => {
  async function* readImages(directory) {
    const names = readdirSync(join(DATA_DIRECTORY, directory)).filter((name) => /\.(png|jpe?g)$/.test(name));
    expect(names.length).toBeGreaterThan(3);
    for (const name of names) yield [name, await readImage(join(DATA_DIRECTORY, directory, name))];
  }

  test.for(['simulated', 'ultrasound/raw', 'oct/duke'])('in %s are filtered entirely', async (directory, context) => {
    requireData(context);
    for await (const [name, image] of readImages(directory)) {
      const { filtered } = await findMask(image, { modality: directory.startsWith('oct') ? 'oct' : 'ultrasound' });
      // Sectors are surrounded by background. The curvilinear one also has a constant-level dotted line along its far
      // edge.
      const minFraction = name === 'plus_bk_curvilinear.png' ? 0.97 : /^plus|sector/.test(name) ? 0.999 : 1;
      expect(
        measureFlaggedFraction(filtered, (index) => minFraction === 1 || image.data[index] > 4),
        name,
      ).toBeGreaterThanOrEqual(minFraction);
    }
  });

  test('of OCT retain their white background, and have the vitreous filtered', async (context) => {
    requireData(context);
    for await (const [name, image] of readImages('oct/kermany')) {
      const { filtered } = await findMask(image, { modality: 'oct' });
      const grey = computeBrightness(image);
      expect(
        measureFlaggedFraction(filtered, (index, _, y) => grey[index] > 240 && (y < 40 || y > 400)),
        name,
      ).toBeLessThan(0.02);
      expect(
        measureFlaggedFraction(filtered, (index) => grey[index] < 200),
        name,
      ).toBeGreaterThan(0.999);
    }
  });
});
