// The public functions that read and write images: formats, copies and argument validation.
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  blobSource,
  bytesSource,
  createStackBlob,
  createStackFile,
  openStack,
  openStackFile,
  readImage,
  writeImage,
} from '../../src/node/index.ts';
import { createWorkspace } from '../support/cli.js';
import { concatFrames, createTestStack, decodeStack, encodeStack, readStack } from '../support/stacks.js';

function createImage(fields) {
  const { info, frames } = createTestStack(fields);
  return { width: info.width, height: info.height, channels: info.channels, data: frames[0] };
}

describe('writeImage', () => {
  test.each([
    ['a.png', 'png', 'uint16'],
    ['a.TIF', 'tiff', 'float32'],
    ['a.dcm', 'dicom', 'int16'],
    ['a.nii.gz', 'nifti', 'float64'],
    ['a.nrrd', 'nrrd', 'int32'],
    ['a.mha', 'metaimage', 'int8'],
    ['a.npy', 'npy', 'uint32'],
    ['a.jpg', 'jpeg', 'uint8'],
  ])('writes %s as %s, with %s samples', async (name, format, sampleType) => {
    const file = createWorkspace().path(name);
    const image = createImage({ sampleType });
    await writeImage(file, image);
    const stack = await readStack(file);
    expect([stack.format, stack.info.sampleType]).toEqual([format, sampleType]);
    if (format !== 'jpeg') expect(stack.frames).toEqual([image.data]);
  });

  test('accepts a Uint8ClampedArray, which the caller may modify immediately', async () => {
    const file = createWorkspace().path('a.png');
    const image = createImage({ channels: 4 });
    const data = new Uint8ClampedArray(image.data);
    const written = writeImage(file, { ...image, data });
    data.fill(0);
    await written;
    expect(await readImage(file)).toEqual(image);
  });

  test.each([
    ['a.png', createImage({ sampleType: 'float32' }), 'a.png: PNG cannot hold 1 frame, 1 channel of float32; use .tif'],
    ['a.png', createImage({ sampleType: 'int16' }), 'a.png: PNG cannot hold 1 frame, 1 channel of int16; use .dcm'],
    ['a.webp', createImage(), 'a.webp: the extension names no format'],
    ['a.png', undefined, 'image must be an object, not undefined'],
    ['a.png', { ...createImage(), width: 12 }, 'image.data must be a typed array of 12 x 7 x 1 samples'],
    ['a.png', { ...createImage(), channels: undefined }, 'image.channels must be an integer from 1 to 4'],
  ])('rejects %s, case %#, and writes nothing', async (name, image, message) => {
    const { directory, path } = createWorkspace();
    await expect(writeImage(path(name), image)).rejects.toThrow(message);
    expect(readdirSync(directory)).toEqual([]);
  });
});

describe.each(['dicom', 'tiff', 'png', 'jpeg', 'nifti', 'nrrd', 'metaimage', 'npy'])('%s', (format) => {
  const stack = createTestStack({ frames: ['png', 'jpeg'].includes(format) ? 1 : 5 });

  test('accepts one Buffer that is reused for every frame', async () => {
    const file = createWorkspace().path('a');
    await using writer = await createStackFile(file, stack.info, { description: 'test', format });
    const buffer = Buffer.alloc(stack.frames[0].length);
    for (const frame of stack.frames) {
      buffer.set(frame);
      await writer.append(buffer);
    }
    buffer.fill(0);
    await writer.finish();
    expect(readFileSync(file)).toEqual(await encodeStack(stack, format));
  });

  test("yields frames that share no memory with each other or the caller's bytes", async () => {
    const bytes = await encodeStack(stack, format);
    const expected = concatFrames((await decodeStack(bytes)).frames);
    const opened = await openStack(bytesSource(bytes));
    bytes.fill(0);
    for await (const frame of opened.frames()) frame.fill(0);
    expect(concatFrames(await Array.fromAsync(opened.frames()))).toEqual(expected);
  });
});

test('a writer that is disposed of unfinished leaves no file', async () => {
  const { directory, path } = createWorkspace();
  const { info, frames } = createTestStack({ frames: 2 });
  {
    await using writer = await createStackFile(path('a.tif'), info, { description: '' });
    await writer.append(frames[0]);
    expect(readdirSync(directory)).toHaveLength(1);
  }
  expect(readdirSync(directory)).toEqual([]);
});

const { info } = createTestStack();
const options = { format: 'tiff', description: '' };

test.each([
  [() => openStackFile(), 'path must be a non-empty string, not undefined'],
  [() => readImage(7), 'path must be a non-empty string, not 7'],
  [() => openStack(new Uint8Array(9)), 'source must be a ByteSource'],
  [() => openStack(bytesSource(new Uint8Array(9)), { filename: 'a' }), 'unknown key filename'],
  [() => bytesSource(new ArrayBuffer(9)), 'bytes must be a Uint8Array, not an instance of ArrayBuffer'],
  [() => blobSource('a.png'), 'blob must be a Blob'],
  [(file) => createStackFile(file, info), 'options must be an object, not undefined'],
  [(file) => createStackFile(file, info, {}), 'description must be a string'],
  [(file) => createStackFile(file, info, { description: '', redacted: true }), 'unknown key redacted'],
  [(file) => createStackFile(file, Promise.resolve(info), options), 'source must be an object, not a Promise'],
  [() => createStackBlob(info, { ...options, format: 'tif' }), 'format must be one of dicom, tiff'],
  [() => createStackBlob(info, { ...options, gzip: true }), 'gzip is only for nifti'],
  [() => createStackBlob({ ...info, sampleType: 'u8' }, options), 'source.sampleType must be one of'],
  [() => createStackBlob({ info: { ...info, spacingMm: 0.2 } }, options), 'source.info.spacingMm must be'],
  [() => createStackBlob({ ...info, extraAxes: [{ size: 1, kind: 'z' }] }, options), 'source.extraAxes must be'],
])('the error names an invalid argument, case %#', async (call, message) => {
  await expect(Promise.try(call, createWorkspace().path('a.tif'))).rejects.toThrow(message);
});
