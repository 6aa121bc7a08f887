// The intensity scale: outliers, streams, envelopes and OCT.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { recogniseIntensity } from '../../src/data/intensity.ts';
import { findSharedScales } from '../../src/data/scale.ts';
import { readRawFrames } from '../../src/formats/raw-frames.ts';
import { openStackFile, readImage } from '../../src/node/index.ts';
import { Random } from '../../src/util/random.ts';
import {
  convertImage,
  createImage,
  createUniform,
  FAST_METHOD,
  filterImages,
  filterStack,
} from '../support/despeckling.js';
import { computeMaxDifference } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { computeMean } from '../support/scores.js';
import { convertToGrey, makeScreen, readAllFrames } from '../support/screens.js';
import { runTool, viewAsBuffer } from '../support/stacks.js';

const sample = await readImage('examples/sample.png');
const SIDE_PX = 96;
const scan = createImage(SIDE_PX, SIDE_PX, (x, y) => sample.data[(130 + y) * sample.width + x]);
const createTenBitScan = (Samples) => convertImage(scan, Samples, (level) => Math.round((1023 * level) / 255));
const unit = convertImage(scan, Float32Array, (level) => level / 255);
const uniform = createUniform(2);
const drawRayleigh = () => Math.sqrt(-2 * Math.log(uniform()));
const envelope = createImage(SIDE_PX, SIDE_PX, () => 20 * drawRayleigh(), Float32Array);

const replaceSamples = (image, getValue) =>
  convertImage(
    image,
    image.data.constructor,
    (value, index) => getValue(index % SIDE_PX, Math.floor(index / SIDE_PX)) ?? value,
  );
const setHotPixel = (value) => (x, y) => (x === 40 && y === 50 ? value : undefined);
const setPadding = (value) => (x) => (x < 8 ? value : undefined);

async function openDataFile(name, callback) {
  const file = await openStackFile(join(DATA_DIRECTORY, name));
  return callback(file).finally(file.close);
}

describe('outliers keep their values, and change nothing beyond the filter’s radius', () => {
  test.each([
    ['1024 in 10 bits', createTenBitScan(Uint16Array), setHotPixel(1024)],
    ['65535 in 10 bits', createTenBitScan(Uint16Array), setHotPixel(65_535)],
    ['1000 in 0 to 1', unit, setHotPixel(1000)],
    ['-3e38 in 0 to 1', unit, setHotPixel(-3e38)],
    [
      '36 different hot pixels',
      createTenBitScan(Uint16Array),
      (x, y) => (x % 16 === 5 && y % 16 === 7 ? 3000 + 7 * x * y : undefined),
    ],
    ['a hot pixel in decibels', convertImage(scan, Float32Array, (level) => level / 4.25 - 60), setHotPixel(500)],
    ['1e7 in an envelope', envelope, setHotPixel(1e7)],
    ['padding of -32768', createTenBitScan(Int16Array), setPadding(-32_768)],
    ['padding of -9999', unit, setPadding(-9999)],
    ['padding of 65535', createTenBitScan(Uint16Array), setPadding(65_535)],
    ['padding of -9999 in an envelope', envelope, setPadding(-9999)],
    ['padding over half the frame', createTenBitScan(Int16Array), (_, y) => (y >= 44 ? -2000 : undefined)],
    [
      'a hot pixel and padding',
      createTenBitScan(Int16Array),
      (x, y) => setPadding(-9999)(x) ?? setHotPixel(30_000)(x, y),
    ],
    ['declared padding of 1024', createTenBitScan(Uint16Array), setPadding(1024), { padding: [1024, 1024] }],
    [
      'declared padding in 8 bits',
      convertImage(scan, Uint8Array, (level) => Math.max(level, 2)),
      setPadding(1),
      { padding: [1, 1] },
    ],
  ])('%s', async (_name, image, getOutlier, info) => {
    const damaged = replaceSamples(image, getOutlier);
    const [expected, actual] = [await filterImages([image]), await filterImages([damaged], {}, info)];
    const isOutlier = (index) => damaged.data[index] !== image.data[index];
    const offsets = [-2, -1, 0, 1, 2].flatMap((dy) => [-2, -1, 0, 1, 2].map((dx) => dy * SIDE_PX + dx));
    const selectFar = (frame) => frame.filter((_, index) => !offsets.some((offset) => isOutlier(index + offset)));
    const greyLevel = (expected.range[1] - expected.range[0]) / 255;
    expect(actual.intensity).toBe(expected.intensity);
    expect(actual.output[0].filter((_, index) => isOutlier(index))).toEqual(
      damaged.data.filter((_, index) => isOutlier(index)),
    );
    expect(computeMaxDifference(selectFar(actual.output[0]), selectFar(expected.output[0]))).toBeLessThan(greyLevel);
    expect(computeMaxDifference(expected.output[0], image.data)).toBeGreaterThan(10 * greyLevel);
  });
});

test('a large 16-bit frame has the same scale as a small one', () => {
  for (const [Samples, padding] of [
    [Int16Array, -32_768],
    [Uint16Array, 65_535],
  ]) {
    const small = replaceSamples(createTenBitScan(Samples), setPadding(padding));
    const large = createImage(
      3 * SIDE_PX,
      3 * SIDE_PX,
      (x, y) => small.data[(y % SIDE_PX) * SIDE_PX + (x % SIDE_PX)],
      Samples,
    );
    expect(findSharedScales([large])).toEqual([{ range: [0, 1023], intensity: 'log', validRange: [0, 1023] }]);
  }
});

test('images of one sample type share a scale that ignores a hot pixel', () => {
  const dim = convertImage(scan, Uint16Array, (level) => level / 2);
  const scales = findSharedScales([dim, replaceSamples(createTenBitScan(Uint16Array), setHotPixel(60_000)), scan]);
  expect(scales.map(({ range }) => range)).toEqual([
    [0, 1023],
    [0, 1023],
    [0, 255],
  ]);
  expect(scales[1].validRange).toEqual([0, 1023]);
});

describe('a raw stream', () => {
  const filterStream = (images, pixelFormat) =>
    filterStack(
      readRawFrames(
        images.map(({ data }) => viewAsBuffer(data)),
        [SIDE_PX, SIDE_PX],
        pixelFormat,
      ),
      FAST_METHOD,
    );

  test.each([
    ['0 to 255', 'grayf32le', convertImage(scan, Float32Array, Number)],
    ['10 bits', 'gray16le', createTenBitScan(Uint16Array)],
    ['16 bits', 'gray10le', convertImage(scan, Uint16Array, (level) => 257 * level)],
    ['an envelope', 'grayf32le', envelope],
  ])('of %s in %s gives the same result as the file, after a blank frame', async (_name, pixelFormat, image) => {
    const blank = convertImage(image, image.data.constructor, () => 0);
    const [stream, file] = [await filterStream([blank, image], pixelFormat), await filterImages([image])];
    expect(stream.range).toEqual(file.range);
    expect(computeMaxDifference(stream.output[1], file.output[0])).toBe(0);
  });

  test('that fades in is never clipped, and its range does not narrow again', async () => {
    const frames = [1, 257, 1].map((gain) => convertImage(scan, Uint16Array, (level) => gain * level));
    const { range, output } = await filterStream(frames, 'gray16le');
    expect(range).toEqual([0, 65_535]);
    expect(computeMaxDifference(output[1], (await filterImages([frames[1]])).output[0])).toBe(0);
  });
});

describe('a linear envelope', () => {
  const drawCompounded = () => (drawRayleigh() + drawRayleigh() + drawRayleigh()) / 3;
  const convertToDb = (ratio) => 20 * Math.log10(ratio);

  test.each([
    ['Rayleigh speckle', envelope, { method: 'network' }],
    ['Rayleigh speckle, half blended', envelope, { blend: 0.5 }],
    [
      'compounded speckle',
      createImage(SIDE_PX, SIDE_PX, () => 900 * drawCompounded(), Uint16Array),
      { intensity: 'linear' },
    ],
  ])('of %s keeps its mean within 0.1 dB', async (_name, image, options) => {
    const { intensity, output } = await filterImages([image], options);
    expect(intensity).toBe('linear');
    expect(Math.abs(convertToDb(computeMean(output[0]) / computeMean(image.data)))).toBeLessThan(0.1);
  });

  test('keeps the mean of its speckle beside a point target 50 dB brighter', async () => {
    const addTarget = (value, index) =>
      value + 8000 * Math.exp(-(((index % SIDE_PX) - 48) ** 2 + (index / SIDE_PX - 80) ** 2) / 6);
    const image = convertImage(envelope, Float32Array, addTarget);
    const [output] = (await filterImages([image], { method: 'network' })).output;
    const measureSpeckle = (frame) => computeMean(frame.subarray(0, 50 * SIDE_PX));
    expect(Math.abs(convertToDb(measureSpeckle(output) / measureSpeckle(image.data)))).toBeLessThan(0.3);
  });
});

describe('a dark 8-bit screen is classified as log', () => {
  test.each([
    [Uint8Array, 1],
    [Uint16Array, 257],
    [Float32Array, 1 / 255],
  ])('in an %o', (Samples, step) => {
    const screen = convertToGrey(makeScreen({ width: 240, height: 180, gain: 1 }));
    const dark = convertImage(screen, Samples, (level) => step * Math.round(255 * (level / 255) ** 4));
    expect(recogniseIntensity(dark.data, dark)).toBe('log');
  });

  test('in each frame of an echocardiogram', (context) => {
    requireData(context);
    runTool(context, 'ffmpeg', ['-version']);
    const input = ['-v', 'error', '-i', join(DATA_DIRECTORY, 'failing/echo.mp4'), '-vf', 'crop=112:112:0:0'];
    const video = execFileSync('ffmpeg', [...input, '-pix_fmt', 'gray', '-f', 'rawvideo', '-'], { maxBuffer: 2 ** 24 });
    const size = { width: 112, height: 112 };
    const intensities = Array.from({ length: 211 }, (_, frame) =>
      recogniseIntensity(video.subarray(frame * 112 ** 2), size),
    );
    expect(new Set(intensities)).toEqual(new Set(['log']));
  });
});

describe('OCT', () => {
  test('in 8 bits is never an envelope, however dark its grey map', () => {
    const random = new Random(1);
    const image = createImage(128, 128, () => Math.min(255, 30 * -Math.log(random.uniform())));
    const recogniseAs = (modality) => recogniseIntensity(image.data, image, undefined, modality);
    expect([recogniseAs('ultrasound'), recogniseAs('oct')]).toEqual(['linear', 'log']);
  });

  test("takes its model from the header's modality, unless the option gives one", async () => {
    const filterWith = async (modality, info) =>
      (await filterImages([scan], { method: 'network', modality }, info)).output[0];
    const [oct, ultrasound] = [await filterWith('oct'), await filterWith(undefined)];
    expect(computeMaxDifference(oct, ultrasound)).toBeGreaterThan(5);
    expect(await filterWith(undefined, { modality: 'oct' })).toEqual(oct);
    expect(await filterWith('ultrasound', { modality: 'oct' })).toEqual(ultrasound);
  });

  test('is recognised in a DICOM file, and a region that encloses the image hides nothing', async (context) => {
    requireData(context);
    const filterFile = (name) => openDataFile(`failing/${name}`, (file) => filterStack(file, FAST_METHOD));
    expect(await filterFile('oct.dcm')).toMatchObject({ modality: 'oct', filtered: true });
    expect(await filterFile('enclosing_region.dcm')).toMatchObject({ modality: 'ultrasound', filtered: true });
  });

  test.for(['oct', undefined])(
    'intensities give the same result as their fourth root, with modality %s',
    async (modality, context) => {
      requireData(context);
      const image = await openDataFile('failing/spectralis_floats.npy', async (file) => ({
        ...file.info,
        data: (await readAllFrames(file))[0],
      }));
      const convertToLevel = (value) => 255 * value ** 0.25;
      const [actual] = (await filterImages([image], { modality })).output;
      const displayImage = convertImage(image, Uint8Array, (value) => Math.round(convertToLevel(value)));
      const [expected] = (await filterImages([displayImage], { modality })).output;
      expect(computeMean(actual.map((value, index) => Math.abs(convertToLevel(value) - expected[index])))).toBeLessThan(
        1,
      );
    },
  );
});
