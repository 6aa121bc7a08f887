// The despeckler's public functions name an invalid argument, copy the arguments that they retain, and clean up when they reject.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createDespeckler, despeckleImage, despeckleStack, loadDefaultModel, readGreyFrames } from '../../src/index.ts';
import { createStackFile, readImage } from '../../src/node/index.ts';
import { createWorkspace } from '../support/cli.js';
import { convertImage, createImage, FAST_METHOD, filterImages, filterStack } from '../support/despeckling.js';
import { fullDevice as device } from '../support/gpu.js';
import { createImageStack } from '../support/screens.js';

const sample = await readImage('examples/sample.png');
const size = { width: 32, height: 24 };
const image = createImage(size.width, size.height, (x, y) => sample.data[(130 + y) * sample.width + x]);
const expected = (await despeckleImage(device, image, FAST_METHOD)).data;
const reader = createImageStack([image]);
const writer = { append() {}, finish() {} };

const CALLS = {
  createDespeckler: (device, options) => createDespeckler(device, { ...size, ...options }),
  despeckleImage: (device, options) => despeckleImage(device, image, options),
  despeckleStack: (device, options) => despeckleStack(device, reader, writer, options),
};

test.each(Object.keys(CALLS))('%s names an invalid device or option', async (name) => {
  await expect(CALLS[name](undefined)).rejects.toThrow('device must be a GPUDevice, not undefined');
  await expect(CALLS[name](Promise.resolve(device))).rejects.toThrow(/^device must be .* await it/);
  for (const [options, message] of [
    [{ blned: 0.5 }, 'options has the unknown key blned'],
    [{ blend: null }, 'blend must be from 0 to 1, not null'],
    [{ blend: '0.5' }, 'blend must be from 0 to 1, not "0.5"'],
    [{ model: 'oct' }, /^model must be a Model .* not "oct"/],
    [{ method: null }, 'method must be network or one of'],
    [{ method: { name: 'median', window: 3 } }, 'window'],
    [{ modality: 'OCT' }, 'modality must be ultrasound or oct'],
    [{ kernels: 'fast' }, 'kernels must be'],
    [{ range: [0] }, 'range must be [black, white]'],
    [{ maxTilePixels: Number.NaN }, 'maxTilePixels must be'],
  ]) {
    await expect(CALLS[name](device, options)).rejects.toThrow(message);
  }
});

test('missing and misplaced arguments are named', async () => {
  await expect(createDespeckler(device)).rejects.toThrow('options must be an object, not undefined');
  await expect(CALLS.createDespeckler(device, { mask: image.data })).rejects.toThrow('unknown key mask');
  await expect(despeckleImage(device)).rejects.toThrow(/^image must be/);
  await expect(despeckleImage(device, image, { redact: 'no' })).rejects.toThrow(/^redact must be a boolean/);
  await expect(despeckleStack(device, Promise.resolve(reader), writer)).rejects.toThrow(/^reader must be/);
  await expect(despeckleStack(device, reader)).rejects.toThrow(/^writer must be/);
  await expect(readGreyFrames(reader, { rang: [0, 1] }).next()).rejects.toThrow('unknown key rang');
  const despeckler = await createDespeckler(device, { ...size, ...FAST_METHOD });
  await expect(despeckler.run(image.data, { blend: null })).rejects.toThrow(/^blend must be/);
  await expect(despeckler.run(image.data, { maks: image.data })).rejects.toThrow('unknown key maks');
  expect(() => despeckler.bind()).toThrow('options must be an object');
  despeckler.destroy();
});

test("a canvas's Uint8ClampedArray gives a Uint8ClampedArray", async () => {
  const clamped = convertImage(image, Uint8ClampedArray, Number);
  const mask = clamped.data.map(() => 255);
  expect((await despeckleImage(device, clamped, { ...FAST_METHOD, mask })).data).toStrictEqual(
    Uint8ClampedArray.from(expected),
  );
  const despeckler = await createDespeckler(device, { ...size, ...FAST_METHOD });
  expect(await despeckler.run(clamped.data, { mask })).toStrictEqual(Uint8ClampedArray.from(expected));
  despeckler.destroy();
});

test('the caller may change its arrays as soon as the call has returned', async () => {
  const [data, mask, range, model] = [image.data.slice(), image.data.map(() => 1), [0, 255], await loadDefaultModel()];
  const pending = despeckleImage(device, { ...image, data }, { mask, range, model });
  for (const array of [data, mask, range, model.parameters]) array.fill(0);
  expect((await pending).data).toEqual((await despeckleImage(device, image)).data);
});

function createOneShotReader(images, info) {
  const stack = createImageStack(images, info);
  const frames = stack.frames();
  return { info: stack.info, frames: () => frames };
}

test('a uint16 reader that can be read only once gives every frame', async () => {
  const images = [3, 4].map((gain) => convertImage(image, Uint16Array, (level) => gain * level));
  expect(await filterStack(createOneShotReader(images), FAST_METHOD)).toEqual(await filterImages(images));
});

test('a one-shot reader that is too long to cache is rejected, unless range is set', async () => {
  const images = Array(65).fill(createImage(512, 512, (x, y) => (x * y) % 1000, Uint16Array));
  const runOnce = (options) =>
    despeckleStack(device, createOneShotReader(images), writer, { blend: 0, mask: 'none', ...options });
  await expect(runOnce()).rejects.toThrow(/^reader.frames\(\) yielded 0 of 65 frames .* range/);
  expect((await runOnce({ range: [0, 1023] })).frames).toBe(65);
});

test.each([
  ['a frame of the wrong size', [image, createImage(3, 3, () => 1)], {}],
  ['a wrong option', [image], { blend: 2 }],
  ['an aborted signal', [image], { signal: AbortSignal.abort() }],
])('despeckleStack leaves no temporary file after %s', async (_name, images, options) => {
  const { directory, path } = createWorkspace();
  const stack = createImageStack(images);
  const file = await createStackFile(path('out.npy'), stack.info, { description: 'test' });
  await expect(despeckleStack(device, stack, file, { ...FAST_METHOD, ...options })).rejects.toThrow();
  expect(readdirSync(directory)).toEqual([]);
});
