import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { SAMPLE_ARRAYS } from '../../src/data/stack.ts';
import { blobSource, createStackWriter, getOutputFormat, openStack } from '../../src/formats/formats.ts';
import { FORMAT_REGISTRY } from '../../src/formats/images/format-registry.ts';
import { readImage } from '../../src/node/files.ts';
import { createStackFile } from '../../src/node/stack-files.ts';
import { createWorkspace } from '../support/cli.js';
import { requireData } from '../support/required.js';
import {
  concatFrames,
  createDicomFile,
  createTestStack,
  decodeStack,
  encodeStack,
  getSamplePath,
  listSampleFiles,
  PATIENT,
  readStack,
  writeStack,
} from '../support/stacks.js';

const LOSSLESS = ['dicom', 'tiff', 'png', 'nifti', 'nrrd', 'metaimage', 'npy'];
const VOLUMES = ['nifti', 'nrrd', 'metaimage'];

const matchCloseTo = (value) => expect.closeTo(value, 5);

/** Computes statistics of the colour channels in the top left `columns` x `rows` pixels, ignoring NaN. */
function computeStatistics(frame, { width, channels }, columns, rows) {
  const sums = Array(channels < 3 ? 1 : 3).fill(0);
  let [count, min, max] = [0, Infinity, -Infinity];
  for (let pixel = 0; pixel < width * rows; pixel++) {
    for (let channel = 0; channel < sums.length && pixel % width < columns; channel++) {
      const value = frame[pixel * channels + channel];
      if (Number.isNaN(value)) continue;
      sums[channel] += value;
      count++;
      min = Math.min(min, value);
      max = Math.max(max, value);
    }
  }
  return { mean: sums.reduce((a, b) => a + b) / count, min, max, perChannel: sums.map((sum) => (3 * sum) / count) };
}

describe('the reference files', () => {
  test('decode to the same values as in independent readers', async (context) => {
    expect(listSampleFiles(context)).toHaveLength(47);
    for (const [name, expected] of listSampleFiles(context)) {
      const { info, frames } = await readStack(getSamplePath(name));
      const { width, height, channels, spacingMm, regionExceedsImage = false } = expected;
      expect(info, name).toMatchObject({
        ...{ width, height, channels, frames: expected.frames, sampleType: expected.dtype },
        spacingMm:
          spacingMm && !regionExceedsImage ? { x: matchCloseTo(spacingMm.x), y: matchCloseTo(spacingMm.y) } : null,
        warnings: regionExceedsImage ? [expect.stringContaining('does not fit')] : [],
      });
      expect(info.regions, name).toHaveLength(regionExceedsImage ? 0 : (expected.regions?.length ?? 0));
      expect(frames, name).toHaveLength(expected.frames);

      // One-bit grey is read as 0 and 255, so that it is still visible when written with 8 bits.
      const first = expected.bitDepth === 1 && channels === 1 ? frames[0].map((value) => value / 255) : frames[0];
      const { mean, min, max, perChannel } = computeStatistics(first, info, width, height);
      expect({ mean, min, max }, name).toEqual({
        mean: matchCloseTo(expected.mean),
        min: expected.min,
        max: expected.max,
      });
      const quarter = computeStatistics(first, info, Math.max(1, width >> 1), Math.max(1, height >> 1));
      expect(quarter.mean, name).toBeCloseTo(expected.meanTopLeftQuarter, 5);
      for (const [channel, value] of (expected.meanPerChannel ?? []).slice(0, 3).entries()) {
        expect(perChannel[channel], name).toBeCloseTo(value, 3);
      }
      if (expected.meanAllFrames) {
        const means = frames.map((frame) => computeStatistics(frame, info, width, height).mean);
        expect(means.reduce((a, b) => a + b) / frames.length, name).toBeCloseTo(expected.meanAllFrames, 3);
      }
    }
  });

  test('round-trip exactly through every lossless format that can store them', async (context) => {
    for (const [name, { photometric }] of listSampleFiles(context)) {
      const source = await readStack(getSamplePath(name));
      const { width, height, frames, channels, spacingMm } = source.info;
      for (const format of LOSSLESS.filter(
        (candidate) => candidate === source.format || FORMAT_REGISTRY[candidate].canStore(source.info),
      )) {
        let expectedFrames = source.frames;
        if (photometric === 'MONOCHROME1' && format !== 'dicom')
          expectedFrames = expectedFrames.map((frame) => frame.map((value) => 255 - value));
        if (photometric === 'PALETTE COLOR' && format === 'dicom') {
          // Nothing is lost: the low bytes are zero, or repeat the high ones.
          expect(expectedFrames.every((frame) => frame.every((value) => value % 256 === 0 || value % 257 === 0))).toBe(
            true,
          );
          expectedFrames = expectedFrames.map((frame) => new Uint8Array(frame.map((value) => value >> 8)));
        }
        const copy = await decodeStack(await encodeStack(source, format));
        expect(concatFrames(copy.frames).equals(concatFrames(expectedFrames)), `${name} as ${format}`).toBe(true);
        expect(copy.info, `${name} as ${format}`).toMatchObject({ width, height, frames, channels });
        expect(copy.info.spacingMm, `${name} as ${format}`).toEqual(format === 'npy' ? null : spacingMm);
      }
    }
  });

  test('MONOCHROME1 equals the equivalent MONOCHROME2 image in any other format', async (context) => {
    requireData(context);
    const [inverted, plain] = ['made_monochrome1', 'made_jpegls'].map((name) => getSamplePath(`dicom/${name}.dcm`));
    expect(await encodeStack(await readStack(inverted), 'png')).toEqual(
      await encodeStack(await readStack(plain), 'png'),
    );
    expect(await readImage(inverted)).toEqual(await readImage(plain));
    expect((await decodeStack(await encodeStack(await readStack(inverted), 'dicom'))).info.inverted).toBe(true);
  });

  test('a tracked sequence retains its transforms only in the source format', async (context) => {
    requireData(context);
    const source = await readStack(getSamplePath('volume/NwirePhantomFreehandCropped.igs.mha'));
    const field = 'Seq_Frame0019_ProbeToTrackerTransform = ';
    for (const format of VOLUMES)
      expect((await encodeStack(source, format)).includes(field)).toBe(format === 'metaimage');
  });

  test('info reports spacing and regions, and warns of a region that does not fit', async (context) => {
    requireData(context);
    const runInfo = (name) => createWorkspace().run(['info', '--json', getSamplePath(`dicom/${name}.dcm`)]);
    expect(JSON.parse((await runInfo('OBXXXX1A_rle_2frame')).stdout)).toMatchObject({
      ...{ format: 'dicom', width: 800, height: 600, frames: 2, channels: 3 },
      spacingMm: { x: matchCloseTo(0.262288), y: matchCloseTo(0.262288) },
      regions: [
        { box: [120, 60, 799, 518], kind: 'image' },
        { box: [176, 522, 743, 576], kind: 'other' },
      ],
    });
    const { code, stdout, stderr } = await runInfo('examples_ybr_color');
    expect([code, JSON.parse(stdout)]).toMatchObject([0, { frames: 30, spacingMm: null, regions: [] }]);
    expect(stderr).toMatch(/warning: .*examples_ybr_color.dcm: the ultrasound region .* does not fit/);
  });
});

describe('round trips', () => {
  const side = fc.integer({ min: 1, max: 19 });
  const step = fc.integer({ min: 1, max: 99_999 }).map((microns) => microns / 1000);
  const anyStack = fc.record({
    width: side,
    height: side,
    channels: fc.constantFrom(1, 1, 2, 3, 4),
    sampleType: fc.constantFrom('uint8', 'uint16', ...Object.keys(SAMPLE_ARRAYS)),
    spacingMm: fc.option(fc.record({ x: step, y: step })),
    extraAxes: fc.array(fc.record({ size: fc.integer({ min: 2, max: 4 }), step: fc.option(step) }), {
      maxLength: 3,
      size: 'max',
    }),
  });

  test.each([...LOSSLESS.map((format) => [format, false]), ['nifti', true]])('%s (gzip: %s)', async (format, gzip) => {
    const stacks = anyStack.map(createTestStack).filter(({ info }) => FORMAT_REGISTRY[format].canStore(info));
    const property = fc.asyncProperty(stacks, async (stack) => {
      const file = await encodeStack(stack, format, { gzip });
      const { info, frames } = await decodeStack(file);
      const { extraAxes, spacingMm, warnings, ...shape } = stack.info;
      expect(info).toMatchObject({ ...shape, spacingMm: format === 'npy' ? null : spacingMm });
      if (!['dicom', 'png'].includes(format))
        expect(info.extraAxes).toMatchObject(extraAxes.map(({ size }) => ({ size })));
      expect(concatFrames(frames)).toEqual(concatFrames(stack.frames));
      expect(await encodeStack(stack, format, { gzip })).toEqual(file);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('JPEG preserves the size with a mean error below 8, even for tiny or noisy images', async () => {
    const property = fc.asyncProperty(side, side, fc.constantFrom(1, 3), async (width, height, channels) => {
      const stack = createTestStack({ width, height, channels });
      const { info, frames } = await decodeStack(await encodeStack(stack, 'jpeg'));
      expect(info).toMatchObject({ width, height, channels });
      const error = frames[0].reduce((sum, value, index) => sum + Math.abs(value - stack.frames[0][index]), 0);
      expect(error / frames[0].length).toBeLessThan(8);
    });
    await fc.assert(property, {
      seed: 1,
      examples: [
        [1, 1, 1],
        [1, 1, 3],
        [1, 300, 3],
        [300, 200, 1],
      ],
    });
  });

  test('an oblique volume retains its placement and time axis between any two volume formats', async () => {
    const placement = {
      origin: [10, -20, 30],
      steps: [
        [0, 0.3, 0.4],
        [0, -1.6, 1.2],
        [-3, 0, 0],
      ],
    };
    const extraAxes = [
      { size: 3, step: 3 },
      { size: 2, step: 0.25 },
    ];
    const stack = createTestStack({ spacingMm: { x: 0.5, y: 2 }, placement, extraAxes });
    for (const [first, second] of VOLUMES.flatMap((a) => VOLUMES.map((b) => [a, b]))) {
      const { info } = await decodeStack(await encodeStack(await decodeStack(await encodeStack(stack, first)), second));
      expect(info, `${first} to ${second}`).toMatchObject({
        spacingMm: { x: 0.5, y: 2 },
        extraAxes,
        placement: { origin: placement.origin, steps: placement.steps.map((vector) => vector.map(matchCloseTo)) },
      });
    }
  });

  test('over 32,767 frames are written as NIfTI-2', async () => {
    const stack = createTestStack({ width: 1, height: 1, frames: 2 ** 15 });
    const file = await encodeStack(stack, 'nifti');
    expect(file.readInt32LE(0)).toBe(540);
    expect(concatFrames((await decodeStack(file)).frames)).toEqual(concatFrames(stack.frames));
  });

  test('a Blob opens, and its frames can be read by two concurrent iterators', async () => {
    const stack = createTestStack({ frames: 3 });
    const opened = await openStack(blobSource(new Blob([await encodeStack(stack, 'nifti', { gzip: true })])));
    const passes = [0, 1].map(() => opened.frames()[Symbol.asyncIterator]());
    for (const frame of stack.frames) for (const pass of passes) expect((await pass.next()).value).toEqual(frame);
  });
});

describe('writing', () => {
  test('the extension selects the format, ignoring case', () => {
    const names = ['a.DCM', 'a.b.Nii.GZ', 'a.mhd', 'a.bmp', 'a.gz', 'dcm'];
    expect(names.map(getOutputFormat)).toEqual(['dicom', 'nifti', 'metaimage', undefined, undefined, undefined]);
  });

  test.each([
    [
      'a.png',
      { frames: 3 },
      /a.png: PNG cannot hold 3 frames, 1 channel of uint8; use .dcm, .tif, .nii, .nrrd, .mha, .npy$/,
    ],
    ['a.jpg', { sampleType: 'uint16' }, /a.jpg: JPEG cannot hold 1 frame, 1 channel of uint16; use .dcm, .tif, .png/],
    ['a.dcm', { channels: 4 }, /a.dcm: DICOM cannot hold 1 frame, 4 channels/],
    ['a.xyz', {}, /a.xyz: the extension names no format; use .dcm/],
  ])('%s is rejected before any file or directory is created', async (name, fields, message) => {
    const { directory, path } = createWorkspace();
    await expect(writeStack(path(`new/${name}`), createTestStack(fields))).rejects.toThrow(message);
    expect(readdirSync(directory)).toEqual([]);
  });

  test('an unfinished write leaves no new file, and the existing file unchanged', async () => {
    const { directory, path } = createWorkspace();
    const { info, frames } = createTestStack({ frames: 2 });
    writeFileSync(path('a.tif'), 'old');
    for (const end of [
      (writer) => writer.abort(),
      (writer) => expect(writer.finish()).rejects.toThrow('a.tif: only 1 of 2 frames were appended'),
      (writer) => expect(writer.append(frames[1].subarray(1))).rejects.toThrow('a frame must be 13 x 7 x 1 uint8'),
    ]) {
      const writer = await createStackFile(path('a.tif'), info, { description: '' });
      await writer.append(frames[0]);
      await end(writer);
      expect([readdirSync(directory), readFileSync(path('a.tif'), 'utf8')]).toEqual([['a.tif'], 'old']);
    }
  });

  test('a replaced file retains mode 0600', async () => {
    const file = createWorkspace().path('a.dcm');
    writeFileSync(file, 'old');
    chmodSync(file, 0o600);
    await writeStack(file, createTestStack());
    expect(statSync(file).mode & 0o777).toBe(0o600);
  });

  test.each([...LOSSLESS, 'jpeg'])('%s: the caller may reuse a frame as soon as it is appended', async (format) => {
    const stack = createTestStack({ frames: ['png', 'jpeg'].includes(format) ? 1 : 5 });
    function* yieldReusedFrame() {
      const frame = new Uint8Array(stack.frames[0].length);
      for (const candidate of stack.frames) {
        frame.set(candidate);
        yield frame;
      }
      frame.fill(0);
    }
    const file = createWorkspace().path(`a${FORMAT_REGISTRY[format].extensions[0]}`);
    await writeStack(file, { info: stack.info, frames: yieldReusedFrame() });
    expect(readFileSync(file)).toEqual(await encodeStack(stack, format));
  });

  test('warns about metadata that the format cannot store', async () => {
    const stack = createTestStack({ spacingMm: { x: 1, y: 1 }, rescale: { slope: 2, intercept: -5 } });
    const getWriteWarnings = async (name) => (await writeStack(createWorkspace().path(name), stack)).warnings;
    expect(await getWriteWarnings('a.npy')).toEqual([expect.stringMatching(/pixel spacing, or rescale/)]);
    expect(await getWriteWarnings('a.nii')).toEqual([]);
    expect((await decodeStack(await encodeStack(stack, 'nifti'))).info.rescale).toEqual(stack.info.rescale);
  });

  test('a description cannot add a field to a header', async () => {
    const stack = createTestStack();
    for (const format of LOSSLESS) {
      const file = await encodeStack(stack, format, {
        description: 'modèle\n\nElementDataFile = x\r\nencoding: gzip\0',
      });
      expect((await decodeStack(file)).frames).toEqual(stack.frames);
    }
  });

  test('a TIFF of 4 GiB is a BigTIFF, with the correct offset for its last page', async () => {
    const { info, frames } = createTestStack({ width: 1024, height: 1024 });
    const [head, tail] = [[], []];
    let size = 0;
    const write = async (bytes) => {
      if (bytes.buffer !== frames[0].buffer) (size === 0 ? head : tail).push(bytes);
      size += bytes.length;
    };
    const writer = await createStackWriter({ write }, { ...info, frames: 4100 }, { format: 'tiff', description: '' });
    for (let frame = 0; frame < 4100; frame++) await writer.append(frames[0]);
    await writer.finish();
    const [start, end] = [concatFrames(head), concatFrames(tail)];
    const pixelOffsets = [];
    const read = async (offset, length) => {
      if (offset < start.length) return Buffer.concat([start.subarray(offset)], length);
      if (offset >= size - end.length) return end.subarray(offset - size + end.length).subarray(0, length);
      pixelOffsets.push(offset);
      return frames[0];
    };
    const opened = await openStack({ size, read });
    for await (const _ of opened.frames());
    expect([start[2], opened.info.frames, pixelOffsets.at(-1)]).toEqual([43, 4100, start.length + 4099 * 2 ** 20]);
  });
});

test("the patient's name is copied only to DICOM output", async () => {
  const { path, run } = createWorkspace();
  writeFileSync(path('in'), createDicomFile({ SeriesDescription: PATIENT, DerivationDescription: PATIENT }));
  const source = await readStack(path('in'));
  for (const format of [...LOSSLESS, 'jpeg'])
    expect((await encodeStack(source, format)).includes('Secret'), format).toBe(format === 'dicom');
  writeFileSync(path('bad'), createDicomFile({ PhotometricInterpretation: PATIENT }));
  const outcomes = await Promise.all([['in'], ['in', '--json'], ['bad']].map((args) => run(['info', ...args])));
  expect(outcomes.map(({ code }) => code)).toEqual([0, 0, 1]);
  expect(JSON.stringify([outcomes, source.info])).not.toMatch(/secret/i);
});

test('readImage opens any format, but only one frame of 8 or 16 bits', async () => {
  const { path } = createWorkspace();
  const stack = createTestStack({ sampleType: 'uint16' });
  await writeStack(path('one.nii.gz'), stack);
  expect(await readImage(path('one.nii.gz'))).toEqual({ width: 13, height: 7, channels: 1, data: stack.frames[0] });
  await writeStack(path('two.tif'), createTestStack({ frames: 2 }));
  await expect(readImage(path('two.tif'))).rejects.toThrow('two.tif: the file has 2 frames');
});
