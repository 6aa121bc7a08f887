import { describe, expect, test } from 'vitest';
import { BASELINE_NAMES, parseClassical } from '../../src/despeckle/methods.ts';
import { blockwiseNonLocalMeans, nonLocalMeans, srad } from '../../src/kernels.ts';
import { despeckleImage, readImage } from '../../src/node/index.ts';
import * as reference from '../reference/classical.js';
import { createWorkspace } from '../support/cli.js';
import { baselineDevice, computeMaxDifference, computeTensorError, openDeviceWithLimits } from '../support/gpu.js';
import { requireBaseline, startOpenCv } from '../support/required.js';
import { runOnDevice } from '../support/toolkit.js';

const REFERENCE_FILTERS = { ...reference };
const sample = await readImage('examples/sample.png');

/** Crops the sample at a vessel wall. By default it has 16 bits, so that rounding does not hide errors. */
function cropSample(width, height, scale = 257) {
  const getLevel = (_, index) =>
    scale * sample.data[(140 + Math.floor(index / width)) * sample.width + 110 + (index % width)];
  return {
    width,
    height,
    channels: 1,
    data: (scale === 1 ? Uint8Array : Uint16Array).from({ length: width * height }, getLevel),
  };
}

/** A small budget makes the non-local filters take their offsets in several batches. */
const limitedDevice = await openDeviceWithLimits({ maxStorageBufferBindingSize: 200_000 });

describe.each([
  [37, 21],
  [70, 9],
  [5, 9],
])('on %i x %i pixels', (width, height) => {
  test.each([
    { name: 'median' },
    { name: 'median', shape: 'square', windowPx: 5 },
    { name: 'median', shape: 'square' },
    { name: 'median', shape: 'square', windowPx: 11 },
    { name: 'median', shape: 'square', windowPx: 17 },
    { name: 'median', shape: 'square', windowPx: 33 },
    { name: 'bilateral' },
    { name: 'bilateral', windowPx: 7, sigmaPx: 1.5, rangeVariance: 0.003 },
    { name: 'srad', region: [1, 1, 4, 3] },
    { name: 'nlm', searchPx: 11, patchPx: 5, h: 0.15 },
    { name: 'nlm', searchPx: 5, patchPx: 21 },
    { name: 'obnlm', searchPx: 9, patchPx: 7, h: 2.5 },
    { name: 'obnlm', searchPx: 7, patchPx: 13 },
  ])('%j matches the float64 reference', async (method) => {
    const image = cropSample(width, height);
    const expected = REFERENCE_FILTERS[method.name](
      { width, height, values: Float64Array.from(image.data, (level) => level / 65535) },
      parseClassical(method),
    );
    for (const device of [baselineDevice, limitedDevice]) {
      const { data } = await despeckleImage(device, image, { method, whiteLevel: 65535 });
      expect(
        computeTensorError(
          Float64Array.from(data, (level) => level / 65535),
          expected,
        ),
      ).toBeLessThan(1e-4);
    }
  });
});

test.each([
  { name: 'nlm', launch: nonLocalMeans, stripRows: 1 },
  { name: 'nlm', launch: nonLocalMeans, stripRows: 8 },
  { name: 'obnlm', launch: blockwiseNonLocalMeans, stripRows: 1 },
])('$name matches the float64 reference with short and long segments, and stripRows $stripRows', async (testCase) => {
  const { name, launch, stripRows } = testCase;
  const settings = parseClassical({ name, searchPx: 7, patchPx: 5 });
  const { width, height, data } = cropSample(301, 19, 1);
  const image = { images: 1, width, height, values: Float64Array.from(data, (level) => Math.fround(level / 255)) };
  for (const stretch of [7, 1024]) {
    const filtered = await runOnDevice(baselineDevice, async (gpu) => {
      const output = gpu.images({ ...image, values: undefined });
      await gpu.run(launch(gpu.images(image), output, settings, { budgetBytes: 1 << 20, stretch, stripRows }));
      return gpu.readFloats(output.region);
    });
    expect(computeTensorError(filtered, REFERENCE_FILTERS[name](image, settings))).toBeLessThan(1e-4);
  }
});

test.each(BASELINE_NAMES)('%s returns a constant image and a single pixel unchanged', async (name) => {
  const method = name === 'median' ? { name, shape: 'square' } : name;
  for (const [width, height] of [
    [12, 9],
    [1, 1],
  ]) {
    const flat = { width, height, channels: 1, data: new Uint8Array(width * height).fill(90) };
    expect((await despeckleImage(baselineDevice, flat, { method })).data).toEqual(flat.data);
  }
});

test.each([{ name: 'median' }, { name: 'bilateral' }, { name: 'nlm', searchPx: 9, patchPx: 5 }])(
  'tiled $name equals untiled',
  async (method) => {
    const [untiled, tiled] = await Promise.all(
      [1e6, 2500].map((maxTilePixels) =>
        despeckleImage(baselineDevice, cropSample(101, 83, 1), { method, maxTilePixels }),
      ),
    );
    expect(computeMaxDifference(tiled.data, untiled.data)).toBeLessThanOrEqual(1);
  },
);

test('the square median and the bilateral filter match OpenCV.js', async (context) => {
  const { cv } = await startOpenCv(requireBaseline(context, '@techstark/opencv-js'));
  const image = cropSample(121, 93, 1);
  const [source, result] = [cv.matFromArray(93, 121, cv.CV_8UC1, image.data), new cv.Mat()];
  for (const windowPx of [5, 15]) {
    cv.medianBlur(source, result, windowPx);
    expect(
      (await despeckleImage(baselineDevice, image, { method: { name: 'median', shape: 'square', windowPx } })).data,
    ).toEqual(result.data.slice());
  }
  // OpenCV's window is round, so the two agree where the corners of ours carry no weight.
  cv.bilateralFilter(source, result, 21, 255 * Math.sqrt(0.05), 2, cv.BORDER_REPLICATE);
  const { data } = await despeckleImage(baselineDevice, image, { method: { name: 'bilateral', sigmaPx: 2 } });
  expect(computeMaxDifference(data, result.data)).toBeLessThanOrEqual(1);
});

test('the command forwards each setting, and rejects those of another method', async () => {
  const { path, run } = createWorkspace();
  const runDespeckle = (...args) =>
    run(['despeckle', `${process.cwd()}/examples/sample.png`, '-o', 'out.png', ...args]);
  expect(await runDespeckle('--method', 'median', '--h', '1')).toMatchObject({
    code: 2,
    stderr: 'speckless: --h is not a setting of the method median\n',
  });
  expect(await runDespeckle('--method', 'nlm', '--patch-px', '4')).toMatchObject({
    code: 2,
    stderr: 'speckless: --patch-px: must be odd\n',
  });
  expect(
    (await runDespeckle('--method', 'srad', '--iterations', '3', '--step', '0.5', '--region', '300,100,40,30')).code,
  ).toBe(0);
  const expected = await despeckleImage(baselineDevice, sample, {
    method: { name: 'srad', iterations: 3, step: 0.5, region: [300, 100, 40, 30] },
  });
  expect(computeMaxDifference((await readImage(path('out.png'))).data, expected.data)).toBe(0);
});

test.each([false, true])('SRAD matches the float64 reference with each tile size (software: %s)', (software) =>
  runOnDevice(baselineDevice, async (gpu) => {
    const { width, height, data } = cropSample(37, 21);
    const image = { images: 1, width, height, values: Float64Array.from(data, (level) => level / 65535) };
    const settings = { iterations: 20, step: 0.5, region: [1, 1, 9, 7] };
    const output = gpu.images({ ...image, values: undefined });
    await gpu.run(srad(gpu.images(image), output, { ...settings, software }));
    expect(computeTensorError(await gpu.readFloats(output.region), reference.srad(image, settings))).toBeLessThan(1e-4);
  }),
);
