// Images and stacks through the library API. The numbered tests cover faults that users of similar tools report.

import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { computeBrightness } from '../../src/data/image.ts';
import { encodePng } from '../../src/formats/images/png-codec.ts';
import { despeckleImage, despeckleStack, readGreyFrames } from '../../src/index.ts';
import { evaluateMethods } from '../../src/jobs/evaluate.ts';
import { createMemoryStore } from '../../src/jobs/memory-store.ts';
import { readImage } from '../../src/node/index.ts';
import { openStackFile } from '../../src/node/stack-files.ts';
import { Random } from '../../src/util/random.ts';
import { computeMaxDifference, fullDevice } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { createTrackedDevice } from '../support/resources.js';
import { computeMean } from '../support/scores.js';
import { createImageStack, KINDS, makeScreen, readAllFrames, TINTS } from '../support/screens.js';

const sample = await readImage('examples/sample.png');
const createImage = (width, height, getValue, Samples = Uint8Array) => ({
  ...{ width, height, channels: 1 },
  data: Samples.from({ length: width * height }, (_, index) => getValue(index % width, Math.floor(index / width))),
});
const cropTissue = (width, height, top = 130) =>
  createImage(width, height, (x, y) => sample.data[(top + y) * sample.width + x]);
const convertImage = (image, Samples, convert) => ({ ...image, data: Samples.from(image.data, convert) });
const filterImage = async (image, options) => (await despeckleImage(fullDevice, image, options)).data;

async function filterStack(stack, options) {
  const frames = [];
  const writer = { append: async (frame) => frames.push(frame), finish: async () => {} };
  return { ...(await despeckleStack(fullDevice, stack, writer, options)), output: frames };
}

async function openDataFile(name, callback) {
  const file = await openStackFile(join(DATA_DIRECTORY, name));
  return callback(file).finally(file.close);
}

/** Returns the mean absolute vertical difference over the pixels that `isSelected` accepts. */
function measureMeanGradient(samples, width, isSelected = () => true) {
  const steps = Array.from(samples.subarray(width), (value, pixel) => Math.abs(value - samples[pixel]));
  return computeMean(steps.filter((_, pixel) => isSelected(pixel) && isSelected(pixel + width)));
}

const scan = cropTissue(150, 131);
const clean = await filterImage(scan);

describe('reported elsewhere', () => {
  test('1, 2: tiles leave no grid or seam on a speckled ramp', async () => {
    const ramp = createImage(480, 64, (x, y) => (0.3 + x / 700) * sample.data[(200 + y) * sample.width + x]);
    const method = { name: 'nlm', searchPx: 7, patchPx: 3, h: 0.2 };
    const tiled = await filterImage(ramp, { method, maxTilePixels: 40 ** 2 });
    expect(computeMaxDifference(tiled, await filterImage(ramp, { method }))).toBeLessThanOrEqual(1);
  });

  test.each([
    [1, 1],
    [31, 33],
    [250, 193],
  ])('3, 6: %i x %i keeps its size and bit depth', async (width, height) => {
    const output = await filterImage(cropTissue(width, height));
    expect([output.length, output.constructor]).toEqual([width * height, Uint8Array]);
  });

  test.each([
    ['uint16', Uint16Array, 257],
    ['12 bits', Uint16Array, 4095 / 255],
    ['int16', Int16Array, 1023 / 255],
    ['uint32', Uint32Array, 257],
    ['float32 to 1', Float32Array, 1 / 255],
    ['float64 to 255', Float64Array, 1],
  ])("4: the scan as %s gives the same result, in the input's range", async (_name, Samples, gain) => {
    const isInteger = !Samples.name.startsWith('Float');
    const output = await filterImage(
      convertImage(scan, Samples, (level) => (isInteger ? Math.round(level * gain) : level * gain)),
    );
    expect(output).toBeInstanceOf(Samples);
    expect(
      computeMaxDifference(
        Float64Array.from(output, (value) => value / gain),
        clean,
      ),
    ).toBeLessThan(1);
  });

  test('5, 7: saturated, zero and constant images stay finite and in range', async () => {
    for (const getValue of [(x) => Number(x >= 30), () => 0, () => 0.4, () => -7e9]) {
      const image = createImage(60, 50, getValue, Float32Array);
      for (const mask of ['auto', 'none']) {
        const output = await filterImage(image, { mask });
        const span = Math.max(1, Math.abs(image.data[0]));
        expect(computeMaxDifference(output, image.data)).toBeLessThan(span / 2);
        if (span === 1) expect([Math.min(...output) >= 0, Math.max(...output) <= 1]).toEqual([true, true]);
      }
    }
  });

  test('8: NaN does not spread', async (context) => {
    requireData(context);
    await openDataFile('formats/npy/made_float32_fortran_nan.npy', async (file) => {
      const [[input], { output }] = [await readAllFrames(file), await filterStack(file)];
      const findNonFiniteIndices = (frame) =>
        Array.from(frame.keys()).filter((pixel) => !Number.isFinite(frame[pixel]));
      expect(findNonFiniteIndices(input)).toHaveLength(16);
      expect(findNonFiniteIndices(output[0])).toEqual(findNonFiniteIndices(input));
      const isNumber = (pixel) => Number.isFinite(input[pixel]);
      expect(measureMeanGradient(output[0], 250, isNumber)).toBeLessThan(
        0.75 * measureMeanGradient(input, 250, isNumber),
      );
    });
  });

  test('9: the mean is preserved, and a frame gives the same result alone or in a stack', async () => {
    const dim = convertImage(cropTissue(150, 131, 260), Uint8Array, (level) => level / 3);
    const { output } = await filterStack(createImageStack([dim, scan, dim, createImage(150, 131, () => 0)]));
    expect(computeMaxDifference(output[1], clean)).toBe(0);
    expect(computeMaxDifference(output[2], await filterImage(dim))).toBe(0);
    expect(computeMean(output[3])).toBe(0);
    expect(Math.abs(computeMean(clean) - computeMean(scan.data))).toBeLessThan(2);
  });

  test('10: a long stack is never read far ahead of a slow writer', async () => {
    const stack = createImageStack(Array(300).fill(cropTissue(16, 16)));
    let [read, written, maxReadAhead] = [0, 0, 0];
    async function* frames() {
      for await (const frame of stack.frames()) {
        maxReadAhead = Math.max(maxReadAhead, ++read - written);
        yield frame;
      }
    }
    const append = () => setTimeout(1).then(() => written++);
    await despeckleStack(fullDevice, { ...stack, frames }, { append, finish: async () => {} }, { method: 'median' });
    expect([written, maxReadAhead]).toEqual([300, 4]);
  });

  test('11: a 12-bit stack keeps its pages and its range', async (context) => {
    requireData(context);
    await openDataFile('formats/tiff/made_12bit_bigendian_stack.tif', async (file) => {
      const [input, { output, range }] = [await readAllFrames(file), await filterStack(file)];
      expect([output.length, range]).toEqual([3, [0, 4095]]);
      for (const [page, frame] of output.entries())
        expect(Math.abs(computeMean(frame) - computeMean(input[page]))).toBeLessThan(32);
    });
  });

  test('12: MONOCHROME1 gives the same result as MONOCHROME2', async (context) => {
    requireData(context);
    const [inverted] = (await openDataFile('formats/dicom/made_monochrome1.dcm', filterStack)).output;
    const [plain] = (await openDataFile('formats/dicom/made_jpegls.dcm', filterStack)).output;
    expect(
      computeMaxDifference(
        inverted.map((level) => 255 - level),
        plain,
      ),
    ).toBeLessThanOrEqual(1);
  });

  test('13, 14: a YBR cine keeps its colours and text, and its stale region is not its mask', async (context) => {
    requireData(context);
    await openDataFile('formats/dicom/examples_ybr_color.dcm', async (file) => {
      const [input, { output }] = [await readAllFrames(file), await filterStack(file, { method: 'median' })];
      expect(output).toHaveLength(30);
      for (const [index, frame] of output.entries()) {
        const changed = Array.from(frame.keys()).filter((pixel) => frame[pixel] !== input[index][pixel]);
        const [columns, rows] = [
          changed.map((pixel) => Math.floor(pixel / 3) % 320),
          changed.map((pixel) => Math.floor(pixel / 960)),
        ];
        // The region starts at row 31, the text and ticks at column 290, and the toolbar at row 226.
        expect([rows[0] < 31, columns.every((x) => x < 290), rows.at(-1) < 226], `frame ${index}`).toEqual([
          true,
          true,
          true,
        ]);
      }
    });
  });

  test('15: a linear envelope is recognised, and gives the same result as its logarithm, up to one gain', async () => {
    const envelope = convertImage(scan, Float32Array, (level) => 5e4 * 10 ** (3 * (level / 255 - 1)));
    const found = await filterStack(createImageStack([envelope]));
    expect(found.intensity).toBe('linear');
    const convertToLevels = (frame) => Float64Array.from(frame, (value) => 255 * (1 + Math.log10(value / 5e4) / 3));
    function subtractGain(frame) {
      const levels = convertToLevels(frame);
      const offset = computeMean(levels) - computeMean(clean);
      return levels.map((level) => level - offset);
    }
    expect(
      computeMean(subtractGain(found.output[0]).map((level, pixel) => Math.abs(level - clean[pixel]))),
    ).toBeLessThan(4);
    expect(computeMaxDifference(subtractGain(await filterImage(envelope, { range: [0, 5e4] })), clean)).toBeLessThan(1);
  });
});

describe('the scale of a stack', () => {
  async function findStackRange(Samples, extents, info, options) {
    const frames = extents.map(([low, high]) => createImage(8, 8, (x) => (x % 2 ? high : low), Samples));
    const scales = [];
    for await (const { range } of readGreyFrames(createImageStack(frames, info), options)) scales.push(range);
    expect(new Set(scales.map(String)).size).toBe(1);
    return scales[0];
  }

  // biome-ignore format: a table
  test.each([
    ['its brightest frame', Uint16Array, [[0, 200], [0, 3000]], {}, [0, 4095]],
    ['a header that fits', Uint16Array, [[0, 900]], { declaredRange: [0, 4095] }, [0, 4095]],
    ['data that exceed the declared range', Uint16Array, [[0, 9000]], { declaredRange: [0, 4095] }, [0, 16_383]],
    ['data far below the declared range', Uint16Array, [[0, 240]], { declaredRange: [0, 16_383] }, [0, 255]],
    ['signed data', Int16Array, [[-900, 0], [0, 700]], {}, [-900, 700]],
    ['a signed header', Int16Array, [[-900, 700]], { declaredRange: [-2048, 2047] }, [-2048, 2047]],
    ['an offset', Uint16Array, [[32_768, 33_000]], {}, [32_768, 33_000]],
    ['decibels', Float32Array, [[-60, 0], [-Infinity, Number.NaN]], {}, [-60, 0]],
    ['white at zero', Uint16Array, [[0, 900]], { inverted: true }, [1023, 0]],
    ["a stream's data", Uint16Array, [[0, 900], [0, 200]], { frames: Infinity }, [0, 1023]],
  ])('follows %s', async (_name, Samples, extents, info, expected) => {
    expect(await findStackRange(Samples, extents, info)).toEqual(expected);
    if (!info.inverted) expect(await findStackRange(Samples, extents, info, { range: [5, 50] })).toEqual([5, 50]);
  });

  test('is linear for plain Rayleigh speckle, but not for uniform noise', async () => {
    const random = new Random(3, 4);
    const drawUniform = () => random.integer(1, 65_535) / 65_536;
    const detectIntensity = async (pixel) =>
      (await readGreyFrames(createImageStack([createImage(96, 96, pixel)])).next()).value.intensity;
    expect(await detectIntensity(() => 60 * Math.sqrt(-Math.log(drawUniform())))).toBe('linear');
    expect(await detectIntensity(() => 256 * drawUniform())).toBe('log');
  });
});

describe('a screen', () => {
  test.each(['sepia', 'blue'])('tinted %s is filtered along its tint, and other pixels are unchanged', async (tint) => {
    const screen = makeScreen({ width: 480, height: 360, tint, flow: true });
    const output = await filterImage(screen);
    const isTissue = (pixel) => screen.kinds[pixel] === KINDS.tissue;
    expect(output.findIndex((value, pixel) => value !== screen.data[pixel] && !isTissue(Math.floor(pixel / 3)))).toBe(
      -1,
    );
    const extractChannel = (data, index) => data.filter((_, pixel) => pixel % 3 === index);
    const green = extractChannel(output, 1);
    for (const index of [0, 2]) {
      const [before, after] = [extractChannel(screen.data, index), extractChannel(output, index)];
      expect(measureMeanGradient(after, 480, isTissue)).toBeLessThan(0.6 * measureMeanGradient(before, 480, isTissue));
      const offTint = Array.from(after, (value, pixel) => Math.abs(value - TINTS[tint](green[pixel])[index]));
      expect(computeMean(offTint.filter((_, pixel) => isTissue(pixel)))).toBeLessThan(1);
    }
  });

  // Model-labelled boxes: left, top, right, bottom. In `text`, pixels of at least `annotationLevel` are annotations.
  // biome-ignore format: a table
  test.for([
    ['aloka_pelvis_dual.png', { tissue: [380, 220, 560, 330], annotationLevel: 190, text: [[240, 30, 340, 65], [550, 30, 639, 65]], unchanged: [[0, 0, 639, 23], [32, 40, 63, 103], [0, 420, 639, 479]] }],
    ['clarius_carotid_doppler.jpg', { tissue: [180, 540, 480, 600], annotationLevel: 200, text: [[0, 344, 75, 358], [0, 441, 75, 455], [500, 318, 543, 340], [500, 460, 543, 482]], unchanged: [[0, 0, 543, 170], [0, 630, 543, 799]] }],
    ['colour_doppler_small.png', { tissue: [165, 75, 190, 105], unchanged: [[0, 0, 30, 60]] }],
    ['ge_logiq700_power_doppler.png', { tissue: [100, 300, 540, 330], annotationLevel: 255, text: [[0, 0, 639, 479]], unchanged: [[0, 0, 639, 104], [9, 153, 16, 215], [0, 341, 639, 479]] }],
    ['philips_epiq_echo.png', { tissue: [280, 330, 420, 420], annotationLevel: 254, text: [[600, 300, 720, 450]], unchanged: [[0, 0, 1023, 118], [0, 0, 130, 767], [940, 0, 1023, 767], [0, 680, 1023, 767]] }],
    ['plus_bone_l14.png', { tissue: [300, 430, 640, 540], unchanged: [[0, 0, 175, 615], [644, 0, 819, 615]] }],
    ['sonosite_echo.png', { tissue: [140, 40, 200, 80], unchanged: [[0, 0, 45, 40], [290, 0, 319, 239], [0, 222, 319, 239]] }],
  ])('%s has its tissue filtered, and its text and colour untouched', async ([name, labels], context) => {
    requireData(context);
    const image = await readImage(join(DATA_DIRECTORY, 'ultrasound/clinical', name));
    const { width, channels, data } = image;
    const output = await filterImage(image);
    const [before, after] = [data, output].map((samples) => computeBrightness({ channels, data: samples }));
    const isInside = (pixel, [left, top, right, bottom]) =>
      pixel % width >= left && pixel % width <= right && pixel >= top * width && pixel < (bottom + 1) * width;
    const isColoured = (pixel) => {
      const colour = data.subarray(pixel * channels, (pixel + 1) * channels);
      return Math.max(...colour) - Math.min(...colour) > 48;
    };
    const isProtected = (pixel) =>
      isColoured(pixel) ||
      labels.unchanged.some((box) => isInside(pixel, box)) ||
      (before[pixel] >= labels.annotationLevel && labels.text.some((box) => isInside(pixel, box)));
    const corrupted = Array.from(before.keys()).filter((pixel) => before[pixel] !== after[pixel] && isProtected(pixel));
    expect(corrupted.slice(0, 8).map((pixel) => [pixel % width, Math.floor(pixel / width)])).toEqual([]);
    const isTissue = (pixel) => isInside(pixel, labels.tissue);
    expect(measureMeanGradient(after, width, isTissue)).toBeLessThan(0.85 * measureMeanGradient(before, width, isTissue));
  });
});

test('a stack reports progress, stops on a signal, and names an invalid mask', async () => {
  const stack = createImageStack(Array(20).fill(cropTissue(16, 16)));
  const [stop, progress] = [new AbortController(), []];
  const onProgress = (done, total) => progress.push(`${done}/${total}`) === 3 && stop.abort(new Error('enough'));
  await expect(filterStack(stack, { method: 'median', signal: stop.signal, onProgress })).rejects.toThrow('enough');
  expect(progress).toEqual(['1/20', '2/20', '3/20']);
  await expect(filterStack(stack, { mask: new Uint8Array(9) })).rejects.toThrow(/^mask must be .* 16 x 16/);
});

test('a reader may refill one Buffer with each frame, and gets it back unchanged', async () => {
  const frames = [0, 1, 2].map((frame) => makeScreen({ width: 160, height: 120, frame }));
  const stack = createImageStack(frames);
  const reused = Buffer.alloc(frames[0].data.length);
  async function* refillBuffer() {
    for (const { data } of frames) yield reused.fill(data);
  }
  const options = { method: 'median', mask: 'none' };
  const { output } = await filterStack({ ...stack, frames: refillBuffer }, options);
  const expected = (await filterStack(stack, options)).output;
  expect(output.map((frame, index) => Buffer.compare(frame, expected[index]))).toEqual([0, 0, 0]);
  expect(reused.equals(frames[2].data)).toBe(true);
});

test('a frame that fails leaves the writer idle, with the frames before it', async () => {
  const stack = createImageStack([cropTissue(16, 16), cropTissue(16, 16), cropTissue(16, 15)]);
  let appended = 0;
  const writer = { append: () => setTimeout(50).then(() => appended++), finish() {} };
  await expect(despeckleStack(fullDevice, stack, writer, { method: 'median' })).rejects.toThrow(/^frame must be/);
  expect(appended).toBe(2);
});

test('a stack that is stopped while its mask is read leaves no buffer behind', async () => {
  const { device, alive } = await createTrackedDevice();
  const [stack, stop] = [createImageStack([cropTissue(16, 16)]), new AbortController()];
  await despeckleImage(device, cropTissue(16, 16), { method: 'median' });
  async function* readSlowMask() {
    stop.abort(new Error('enough'));
    yield setTimeout(10, new Uint8Array(256).fill(1));
  }
  const options = { method: 'median', mask: { ...stack, frames: readSlowMask }, signal: stop.signal };
  await expect(despeckleStack(device, stack, { append() {}, finish() {} }, options)).rejects.toThrow('enough');
  await setTimeout(200);
  expect(alive.size).toBe(0);
});

test("an evaluation's figures show only the scan", async () => {
  const screen = makeScreen({ width: 400, height: 300, probe: 'linear' });
  const store = createMemoryStore();
  await store.write('./scan.png', encodePng(screen));
  const { figures } = await evaluateMethods(fullDevice, {
    store,
    directory: '.',
    evaluatedMethods: [{ name: 'median', method: 'median' }],
    regions: [{ file: 'scan.png', name: 'liver', x: 180, y: 80, width: 30, height: 30 }],
  });
  expect(figures[0].panels).toHaveLength(2);
  for (const { image } of figures[0].panels) {
    const shown = new Set(screen.kinds.filter((_, pixel) => image.values[pixel] > 0));
    expect([...shown].sort()).toEqual([KINDS.tissue, KINDS.marks]);
  }
});
