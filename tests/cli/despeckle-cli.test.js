// The despeckle command on stacks, directories and pipes.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { despeckleImage, readImage } from '../../src/node/index.ts';
import { openStackFile } from '../../src/node/stack-files.ts';
import { createWorkspace } from '../support/cli.js';
import { computeMaxDifference, fullDevice } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { convertToGrey, createImageStack, encodeStack, KINDS, makeScreen, readAllFrames } from '../support/screens.js';
import { createDicomFile } from '../support/stacks.js';

const MEDIAN_FLAGS = ['--method', 'median'];
const sample = await readImage('examples/sample.png');
const createTissue = (index, width = 40, height = 30) => ({
  ...{ width, height, channels: 1 },
  data: sample.data.slice(60_000 + 1000 * index, 60_000 + 1000 * index + width * height),
});
const encodeImages = (format, ...images) => encodeStack(createImageStack(images), format);

/** Creates a workspace with the files in `contents`. */
async function createWorkspaceWithFiles(contents) {
  const commandWorkspace = createWorkspace();
  for (const [name, bytes] of Object.entries(contents)) {
    mkdirSync(dirname(commandWorkspace.path(name)), { recursive: true });
    writeFileSync(commandWorkspace.path(name), await bytes);
  }
  const despeckle = async (...args) => {
    const { code, stdout, stderr } = await commandWorkspace.run(['despeckle', ...args, '--json']);
    return { code, stderr, ...(stdout && JSON.parse(stdout)) };
  };
  return { ...commandWorkspace, despeckle };
}

/** Returns every entry under `directory`, hidden ones included, by relative path. */
const readTree = (directory) =>
  Object.fromEntries(
    readdirSync(directory, { recursive: true })
      .sort()
      .map((name) => [
        name.replaceAll('\\', '/'),
        statSync(join(directory, name)).isFile() && readFileSync(join(directory, name), 'base64'),
      ]),
  );

async function readStack(path) {
  const file = await openStackFile(path);
  return { ...file, frames: await readAllFrames(file).finally(file.close) };
}

test('--blend 0 returns the pixels of every lossless file exactly', async (context) => {
  requireData(context);
  const { path, despeckle } = await createWorkspaceWithFiles({});
  const directory = join(DATA_DIRECTORY, 'formats');
  const names = Object.keys(JSON.parse(readFileSync(join(directory, 'expected.json'), 'utf8')).files);
  expect(await despeckle(directory, '-o', 'out', '--blend', '0', ...MEDIAN_FLAGS)).toMatchObject({
    code: 0,
    written: names.length,
  });
  for (const name of names.filter((fileName) => !fileName.startsWith('jpeg/'))) {
    const [before, after] = [
      await readStack(join(directory, name)),
      await readStack(path(`out/${name.replace('.bmp', '.png')}`)),
    ];
    if (name.startsWith('dicom/') && before.info.channels === 3 && before.info.sampleType === 'uint16') {
      // An ultrasound object's RGB has 8 bits, which is all that a scanner's 16-bit palette holds.
      const colours = Array.from(before.frames.at(-1), (value) => value / 256.5);
      expect(computeMaxDifference(after.frames.at(-1), colours), name).toBeLessThan(1);
      continue;
    }
    const concatFrames = ({ frames }) => Buffer.concat(frames.map((frame) => Buffer.from(frame.slice().buffer)));
    expect(concatFrames(after).equals(concatFrames(before)), name).toBe(true);
    const getLayout = ({ info: { width, height, channels, sampleType, inverted } }) => [
      width,
      height,
      channels,
      sampleType,
      inverted,
    ];
    expect(getLayout(after), name).toEqual(getLayout(before));
  }
});

describe('one file', () => {
  const screens = [0, 2].map((frame) => convertToGrey(makeScreen({ width: 400, height: 300, probe: 'convex', frame })));

  test('--redact blanks text, --side-by-side always does, and a saved mask reproduces the result', async () => {
    const { path, despeckle } = await createWorkspaceWithFiles({ 'in.tif': encodeImages('tiff', ...screens) });
    const extras = ['--save-mask', 'mask.tif', '--side-by-side', 'both.png'];
    expect(await despeckle('in.tif', '-o', 'a.tif', ...MEDIAN_FLAGS, ...extras)).toMatchObject({
      code: 0,
      frames: 2,
      filtered: true,
    });
    await despeckle('in.tif', '-o', 'b.tif', ...MEDIAN_FLAGS, '--mask', 'mask.tif', '--save-mask', 'any.png');
    await despeckle('in.tif', '-o', 'c.tif', ...MEDIAN_FLAGS, '--redact');
    const [plain, masked, redacted, masks] = await Promise.all(
      ['a', 'b', 'c', 'mask'].map((name) => readStack(path(`${name}.tif`))),
    );
    const [sideBySideImage, union] = [await readImage(path('both.png')), await readImage(path('any.png'))];
    expect(
      computeMaxDifference(
        union.data,
        masks.frames[0].map((level, sampleIndex) => level | masks.frames[1][sampleIndex]),
      ),
    ).toBe(0);

    const findMaxLevel = (samples, kinds, selectedKinds) =>
      samples.reduce(
        (maxLevel, level, sampleIndex) =>
          selectedKinds.includes(kinds[sampleIndex]) ? Math.max(maxLevel, level) : maxLevel,
        0,
      );
    const hidden = [KINDS.background, KINDS.text, KINDS.name];
    for (const [index, { kinds, data }] of screens.entries()) {
      expect(computeMaxDifference(masked.frames[index], plain.frames[index])).toBe(0);
      expect(computeMaxDifference(plain.frames[index], data)).toBeGreaterThan(10);
      expect([
        findMaxLevel(plain.frames[index], kinds, hidden),
        findMaxLevel(redacted.frames[index], kinds, hidden),
      ]).toEqual([255, 0]);
      expect(findMaxLevel(redacted.frames[index], kinds, [KINDS.marks])).toBe(255);
    }
    const after = sideBySideImage.data.filter(
      (_, sampleIndex) => sampleIndex % sideBySideImage.width >= sideBySideImage.width - 400,
    );
    expect(computeMaxDifference(after, redacted.frames[1])).toBe(0);
    expect(
      findMaxLevel(
        sideBySideImage.data.filter((_, sampleIndex) => sampleIndex % sideBySideImage.width < 400),
        screens[1].kinds,
        hidden,
      ),
    ).toBe(0);
  });

  test('never drops frames, and refuses a file without a scan', async () => {
    const { directory, despeckle } = await createWorkspaceWithFiles({
      'cine.tif': encodeImages('tiff', createTissue(0), createTissue(1)),
      'text.png': encodeImages('png', makeScreen({ depth: 0, calipers: false })),
    });
    expect(await despeckle('cine.tif', '-o', 'out.png')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/cannot hold 2 frames/),
    });
    expect(readdirSync(directory)).toEqual(['cine.tif', 'text.png']);
    expect(await despeckle('text.png', '-o', 'out.png', ...MEDIAN_FLAGS)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('text.png: no scan was found'),
    });
  });
});

describe('a directory', () => {
  const createScans = (count) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, index) => [
        `in/${index % 3}/${index}.png`,
        encodeImages('png', createTissue(index)),
      ]),
    );

  test('preserves its tree, continues after an invalid file, and is completed by a rerun', async () => {
    const rgb = Array.from(createTissue(0).data).flatMap((level) => [level, level, level]);
    const bmp = Buffer.concat([Buffer.alloc(54), Buffer.from(rgb)]);
    bmp.write('BM');
    for (const [sampleIndex, value] of [
      [2, bmp.length],
      [10, 54],
      [14, 40],
      [18, 40],
      [22, 30],
      [26, 1 + (24 << 16)],
    ])
      bmp.writeUInt32LE(value, sampleIndex);
    const png = await encodeImages('png', createTissue(0));
    const { path, despeckle } = await createWorkspaceWithFiles({
      ...{
        'in/a.png': png,
        'in/a.bmp': bmp,
        'in/b.BMP': bmp,
        'in/deep/cine': encodeImages('dicom', createTissue(1), createTissue(2)),
      },
      ...{ 'in/deep/bad.png': png.subarray(0, 200), 'in/notes.txt': 'notes', 'in/._a.png': 'fork' },
    });
    symlinkSync(path('in'), path('in/deep/loop'), 'junction');
    const run = () => despeckle('in', '-o', 'in/out', ...MEDIAN_FLAGS);
    expect(await run()).toMatchObject({
      ...{ code: 1, written: 4, kept: 0, skipped: ['in/notes.txt'] },
      failures: [{ input: 'in/deep/bad.png', error: 'in/deep/bad.png: the PNG is truncated' }],
      stderr: expect.stringMatching(/Failed: in\/deep\/bad.png: .*\nspeckless: 1 file failed/),
    });
    writeFileSync(path('in/deep/bad.png'), png);
    expect(await run()).toMatchObject({ code: 0, written: 1, kept: 4, failures: [] });
    const names = ['a.bmp.png', 'a.png', 'b.png', 'deep', 'deep/bad.png', 'deep/cine', 'manifest.json'];
    expect(Object.keys(readTree(path('in/out')))).toEqual(names);
    expect(await readStack(path('in/out/deep/cine'))).toMatchObject({ format: 'dicom', info: { frames: 2 } });
    const expected = await despeckleImage(fullDevice, createTissue(0), { method: 'median' });
    expect((await readImage(path('in/out/a.png'))).data).toEqual(expected.data);
  });

  test('gives the slices of a DICOM series one range, in any shard', async () => {
    const slices = [1, 16, 4].map((gain, index) => ({
      ...createTissue(index),
      data: Uint16Array.from(createTissue(index).data, (level) => gain * level),
    }));
    const encodeSlice = ({ width, height, data }, SeriesInstanceUID) =>
      createDicomFile({
        SeriesInstanceUID,
        Columns: width,
        Rows: height,
        BitsAllocated: 16,
        BitsStored: 16,
        HighBit: 15,
        PixelData: new Uint8Array(data.buffer),
      });
    const { path, despeckle } = await createWorkspaceWithFiles({
      ...Object.fromEntries(slices.map((image, index) => [`in/${index}.dcm`, encodeSlice(image, '1.2.3')])),
      'in/other.dcm': encodeSlice(slices[0], '1.2.4'),
      'in/cut.dcm': encodeSlice(slices[1], '1.2.3').subarray(0, -9),
      'volume.tif': encodeImages('tiff', ...slices),
    });
    const settings = ['--method', 'bilateral', '--window-px', '5', '--mask', 'none'];
    await despeckle('volume.tif', '-o', 'clean.tif', ...settings);
    const shards = await Promise.all(
      ['1/2', '2/2'].map((shard) => despeckle('in', '-o', 'out', '--shard', shard, ...settings)),
    );
    expect(shards.flatMap(({ failures }) => failures)).toMatchObject([{ input: 'in/cut.dcm' }]);
    const { frames } = await readStack(path('clean.tif'));
    const readResult = async (name) => (await readStack(path(`out/${name}.dcm`))).frames[0];
    for (const index of slices.keys()) expect(await readResult(index)).toEqual(frames[index]);
    expect(computeMaxDifference(await readResult('other'), frames[0])).toBeGreaterThan(3);
  });

  test('never mixes settings or inputs, or replaces a file that it did not write', async () => {
    const { path, despeckle } = await createWorkspaceWithFiles({
      ...createScans(2),
      'other/0/0.png': encodeImages('png', createTissue(5)),
    });
    await despeckle('in', '-o', 'out', ...MEDIAN_FLAGS);
    const before = readTree(path('out'));
    for (const [args, message] of [
      [['in', '-o', 'out', '--blend', '0.5'], /other settings \(blend\).*--force/],
      [['other', '-o', 'out', '--blend', '0.5', '--force'], /other settings \(blend\); use another directory\n/],
      [['other', '-o', 'out'], /out\/0\/0.png: already exists, and was not made from this input/],
      [['in/0/0.png', 'other/0/0.png', '-o', 'out'], /would both become 0.png/],
      [['out', '-o', 'out', '--force'], /inputs are never replaced/],
      [['out/0/0.png', '-o', 'out/0', '--force'], /inputs are never replaced/],
    ]) {
      expect(await despeckle(...args, ...MEDIAN_FLAGS)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(message),
      });
    }
    expect(readTree(path('out'))).toEqual(before);
    expect(await despeckle('in', '-o', 'out', ...MEDIAN_FLAGS, '--blend', '0', '--force')).toMatchObject({
      code: 0,
      written: 2,
    });
    expect((await readImage(path('out/1/1.png'))).data).toEqual(createTissue(1).data);

    writeFileSync(path('out/manifest.json'), '{ "format": "speckless-despeckled", "formatVersion": 2 }');
    expect((await despeckle('in', '-o', 'out', ...MEDIAN_FLAGS)).stderr).toMatch(
      /format version 2 needs a newer Speckless/,
    );
  });

  test('gives identical bytes when sharded, killed and resumed, or uninterrupted', async () => {
    const { path, start, despeckle } = await createWorkspaceWithFiles(createScans(60));
    await despeckle('in', '-o', 'whole', ...MEDIAN_FLAGS);
    const shards = await Promise.all(
      ['1/2', '2/2'].map((shard) => despeckle('in', '-o', 'sharded', ...MEDIAN_FLAGS, '--shard', shard)),
    );
    expect(shards.map(({ written }) => written)).toEqual([30, 30]);
    expect(readTree(path('sharded'))).toEqual(readTree(path('whole')));

    const listNames = (directory) => (existsSync(path(directory)) ? readdirSync(path(directory)) : []);
    for (const finished of [0, 3, 8]) {
      const { child, result } = start(['despeckle', 'in', '-o', 'killed', ...MEDIAN_FLAGS]);
      const isWriting = () =>
        listNames('killed/0').length >= finished && listNames('killed').some((name) => name.endsWith('.partial'));
      while (child.exitCode === null && !isWriting()) await setTimeout(1);
      child.kill('SIGKILL');
      await result;
    }
    const { code, written } = await despeckle('in', '-o', 'killed', ...MEDIAN_FLAGS);
    expect([code, written > 0, written < 60]).toEqual([0, true, true]);
    expect(readTree(path('killed'))).toEqual(readTree(path('whole')));
  });
});

describe('a pipe', () => {
  function startPipe(...args) {
    const child = spawn(process.execPath, [
      'dist/cli/main.js',
      'despeckle',
      '-',
      '-o',
      '-',
      '--size',
      '40x30',
      ...MEDIAN_FLAGS,
      ...args,
    ]);
    return { child, ended: Promise.all([once(child, 'close'), text(child.stderr)]) };
  }

  test('writes each output frame before the next input frame arrives', async () => {
    const { child, ended } = startPipe();
    for (const frame of [createTissue(0), createTissue(1)]) {
      child.stdin.write(frame.data);
      const [outputFrame] = await once(child.stdout, 'data');
      expect(new Uint8Array(outputFrame)).toEqual((await despeckleImage(fullDevice, frame, { method: 'median' })).data);
    }
    child.stdin.end();
    expect((await ended)[0][0]).toBe(0);
  });

  test('writes all complete frames, and fails on a truncated frame', async () => {
    const { child, ended } = startPipe('--pixel-format', 'gray12le', '--blend', '0');
    const samples = Uint16Array.from(createTissue(0, 40, 70).data, (level) => 16 * level);
    child.stdin.end(new Uint8Array(samples.buffer));
    expect((await buffer(child.stdout)).equals(Buffer.from(samples.buffer, 0, 4800))).toBe(true);
    expect(await ended).toEqual([
      [1, null],
      expect.stringMatching(/stdin: the stream ends 800 bytes into frame 3, of 2400 bytes/),
    ]);
  });
});
