// Heidelberg .vol files, and images in MAT files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { NotAnImageError } from '../../src/data/stack.ts';
import { bytesSource, createStackBlob, openStack } from '../../src/formats/formats.ts';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { concatFrames, decodeStack, encodeStack, expectSurvivesDamage, viewAsBuffer } from '../support/stacks.js';
import { createStoredArray, encodeMat5, encodeMat73 } from '../support/writers.js';

describe('a Heidelberg file', () => {
  const B_SCANS = [0, 1].map((frame) => Float32Array.from({ length: 15 }, (_, index) => (frame + index) / 16));
  function createVolume(bScans = B_SCANS) {
    const header = Buffer.alloc(2048);
    header.write('HSF-OCT-103');
    for (const [offset, value] of Object.entries({ 12: 5, 16: 2, 20: 3, 48: 3, 52: 2, 96: 3, 100: 8 }))
      header.writeInt32LE(value, Number(offset));
    for (const [offset, value] of Object.entries({ 24: 0.012, 32: 0.12, 40: 0.004 }))
      header.writeDoubleLE(value, Number(offset));
    header.write('Secret', 140);
    const records = bScans.flatMap((samples, index) => [Buffer.from(`HSF-BS-${index}`), viewAsBuffer(samples)]);
    return Buffer.concat([header, Buffer.from('fundus'), ...records, Buffer.from('grid')]);
  }

  test('is an OCT volume, and an output differs from it only in its samples', async () => {
    const stack = await decodeStack(createVolume());
    expect(stack.info).toMatchObject({ width: 5, height: 3, modality: 'oct', spacingMm: { x: 0.012, y: 0.004 } });
    expect(stack.info.extraAxes).toEqual([{ size: 2, kind: 'space', step: 0.12 }]);
    expect(stack.frames).toEqual(B_SCANS);
    const frames = B_SCANS.toReversed();
    expect((await encodeStack({ ...stack, frames }, 'heidelberg')).equals(createVolume(frames))).toBe(true);
    expect((await encodeStack(stack, 'heidelberg', { redact: true })).toString('latin1')).not.toMatch(/Secret|fundus/);
    await expect(createStackBlob(stack.info, { format: 'heidelberg', description: '' })).rejects.toThrow(
      'only from another',
    );
  });

  test('survives damage', () => expectSurvivesDamage(createVolume(), 100));

  test('from a Spectralis has the samples that an independent reader finds', async (context) => {
    requireData(context);
    const [actual, expected] = await Promise.all(
      ['spectralis.vol', 'spectralis_floats.npy'].map((name) =>
        decodeStack(readFileSync(join(DATA_DIRECTORY, 'failing', name))),
      ),
    );
    const [invalidSample] = actual.info.padding;
    const differing = actual.frames[0].filter(
      (value, index) => value !== invalidSample && value !== expected.frames[0][index],
    );
    expect([actual.info.width, actual.info.height, differing.length]).toEqual([768, 496, 0]);
  });
});

describe.for([encodeMat5, encodeMat73])('a MAT file from %o', (encodeMat) => {
  const [ROWS, COLUMNS] = [17, 16];
  /** An element's value is 10000 * page + 100 * row + column. */
  const createMatrix = (pageCount) =>
    createStoredArray(
      [...(pageCount > 1 ? [pageCount] : []), COLUMNS, ROWS],
      Array.from(
        { length: ROWS * COLUMNS * pageCount },
        (_, index) =>
          10_000 * Math.floor(index / (ROWS * COLUMNS)) + 100 * (index % ROWS) + (Math.floor(index / ROWS) % COLUMNS),
      ),
    );
  const readMat = async (tree, variable) => {
    const stack = await openStack(bytesSource(await encodeMat(tree)), { variable });
    return {
      ...stack.info,
      samples: new Float64Array(new Uint8Array(concatFrames(await Array.fromAsync(stack.frames()))).buffer),
    };
  };

  test('gives its only image, with a third axis as frames, or as RGB if its size is 3', async () => {
    const volume = await readMat({ fs: 5, scan: { cube: createMatrix(4) } });
    expect(volume).toMatchObject({ width: COLUMNS, height: ROWS, frames: 4, channels: 1 });
    expect(volume.samples[3 * ROWS * COLUMNS + 2 * COLUMNS + 1]).toBe(30_201);
    const colour = await readMat({ rgb: createMatrix(3) });
    expect([colour.frames, colour.channels, colour.samples[3 * (2 * COLUMNS + 1) + 2]]).toEqual([1, 3, 20_201]);
  });

  test('needs the option variable if it has several images', async () => {
    const tree = { labels: createMatrix(1), scan: { cube: createMatrix(2) } };
    await expect(readMat(tree)).rejects.toThrow('--variable: labels (17 x 16), scan.cube (17 x 16 x 2)');
    expect((await readMat(tree, 'scan.cube')).frames).toBe(2);
    await expect(readMat(tree, 'cube')).rejects.toThrow('no real matrix named cube');
    await expect(readMat({ fs: 5 })).rejects.toThrow(NotAnImageError);
  });
});
