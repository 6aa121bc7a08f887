// What a directory job filters, copies, skips and reuses.
// biome-ignore assist/source/organizeImports: the mocks in commands.js must be registered before any source module loads.
import { enterWorkspace, readTree, runCommand, writeFiles } from '../support/commands.js';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { encode as encodeAnyPng } from 'fast-png';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodePng } from '../../src/formats/images/png-codec.ts';
import { fromSystemPath, toSystemPath } from '../../src/node/system-path.ts';
import { Random } from '../../src/util/random.ts';
import { createDicomFile } from '../support/stacks.js';

const [MAIN, FIXTURES] = [resolve('dist/cli/main.js'), resolve('tests/fixtures/version-1')];
const SIZE = { width: 48, height: 40 };
const despeckle = (flags, fault) => runCommand(`despeckle --method median ${flags}`, fault);

function createSpeckle(seed, length = SIZE.width * SIZE.height) {
  const random = new Random(seed);
  return Uint8Array.from({ length }, () => 60 + 120 * random.uniform());
}
const createScan = (seed) => encodePng({ ...SIZE, channels: 1, data: createSpeckle(seed) });
const LABELS = Uint8Array.from({ length: SIZE.width * SIZE.height }, (_, index) => (index % SIZE.width) >> 4);

function createNpy(descriptor, shape, samples) {
  const header = `{'descr': '${descriptor}', 'fortran_order': False, 'shape': (${shape.join(', ')}), }`.padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\0\x76\0${header}\n`, 'latin1'), Buffer.from(samples.buffer)]);
}
const createMetaImageHeader = (dataName) =>
  `ObjectType = Image\nNDims = 2\nDimSize = 48 40\nElementType = MET_UCHAR\nElementDataFile = ${dataName}\n`;
const createNrrdHeader = (dataName) =>
  `NRRD0004\ntype: uchar\ndimension: 2\nsizes: 48 40\nencoding: raw\ndata file: ${dataName}\n`;

function createNiftiPairHeader() {
  const header = Buffer.alloc(348);
  header.writeInt32LE(header.length);
  // dim[0] to dim[2], datatype and bitpix, by byte offset.
  for (const [offset, value] of Object.entries({ 40: 2, 42: 48, 44: 40, 70: 2, 72: 8 }))
    header.writeInt16LE(value, Number(offset));
  header.write('ni1', 344);
  return header;
}

const PALETTE = [
  [0, 0, 0],
  [128, 0, 0],
  [0, 128, 0],
];
const NON_SCANS = {
  'grey.png': encodePng({ ...SIZE, channels: 1, data: LABELS }),
  'palette.png': encodeAnyPng({ ...SIZE, channels: 1, data: LABELS, palette: PALETTE }),
  'one-bit.png': encodeAnyPng({
    ...SIZE,
    channels: 1,
    depth: 1,
    data: Uint8Array.from({ length: 240 }, (_, index) => (index % 6 < 3 ? 0 : 255)),
  }),
  'int64.npy': createNpy('<i8', [40, 48], BigInt64Array.from(LABELS, BigInt)),
  'float32.npy': createNpy('<f4', [40, 48], Float32Array.from(LABELS)),
  'detached.mhd': createMetaImageHeader('detached.raw'),
  'detached.raw': LABELS,
};

function enterDataset() {
  const labelFiles = Object.entries(NON_SCANS).map(([name, contents]) => [`in/labels/${name}`, contents]);
  return enterWorkspace({
    ...Object.fromEntries(labelFiles),
    'in/images/a.png': createScan(1),
    'in/notes.txt': 'text',
  });
}

describe('files that are not scans', () => {
  test.each(['', ' --format png'])('are copied byte for byte, with a message%s', async (flags) => {
    await enterDataset();
    const result = await despeckle(`in -o out${flags}`);
    expect(result).toMatchObject({ error: undefined, written: 7, skipped: ['in/notes.txt'] });
    expect(result.text).toMatch(/^Despeckled 1 file .*\nNot scans, and copied unchanged: 6 files/);
    expect(result.messages).toContainEqual(expect.stringMatching(/^in\/labels\/grey.png: copied unchanged: .*label/));
    expect(readTree('out/labels')).toEqual(readTree('in/labels'));
    expect(readTree('out/images')).not.toEqual(readTree('in/images'));
    expect(await despeckle(`in -o out${flags}`)).toMatchObject({ written: 0, kept: 7 });

    await writeFiles({ 'in/labels/detached.raw': LABELS.toReversed() });
    expect(await despeckle(`in -o out${flags} --force`)).toMatchObject({ error: undefined, written: 1, kept: 6 });
    expect(readTree('out/labels')).toEqual(readTree('in/labels'));
  });

  test("are omitted with --redact, which also removes an earlier run's copies", async () => {
    await enterDataset();
    await despeckle('in -o out');
    const { omitted, error } = await despeckle('in -o out --redact --force');
    expect([error, omitted.length]).toEqual([undefined, 6]);
    expect(Object.keys(readTree('out')).sort()).toEqual(['images/a.png', 'manifest.json']);
  });

  test("do not reserve an omitted result's name, so --force keeps a user's file there", async () => {
    await enterDataset();
    await despeckle('in -o out --redact');
    await writeFiles({ 'out/labels/grey.png': 'mine' });
    expect((await despeckle('in -o out --force')).error).toMatch(/^out\/labels\/grey.png: .*not written by this job/);
  });

  test("never replace a user's file", async () => {
    await enterDataset();
    await writeFiles({ 'out/labels/int64.npy': 'mine' });
    const { failures } = await despeckle('in -o out --format png --force');
    expect(failures).toMatchObject([{ error: expect.stringContaining('out/labels/int64.npy: already exists') }]);
    expect(readFileSync('out/labels/int64.npy', 'utf8')).toBe('mine');
  });
});

test('earlier results in the input tree are skipped, unless they are its only images', async () => {
  await enterWorkspace({ 'in/a.png': createScan(1) });
  await despeckle('in -o in/clean');
  await writeFiles({ 'in/clean/new.png': createScan(2) });
  expect(await despeckle('in -o in/clean2')).toMatchObject({ written: 2, earlierResults: ['in/clean/a.png'] });
  expect(await despeckle('in/clean2 -o twice')).toMatchObject({ written: 2, earlierResults: [] });
});

describe('a finished result', () => {
  const createCine = () => createNpy('|u1', [8, 224, 224], createSpeckle(1, 8 * 224 ** 2));
  /** In frame 2, which lies between the three samples that release 0.1.0 took. */
  const changeFrame = (cine) => cine.with(2.5 * 224 ** 2, 0);

  test.each([
    ['a frame', { 'in/a.npy': createCine() }, { 'in/a.npy': changeFrame(createCine()) }],
    [
      'a MetaImage data file',
      { 'in/a.mhd': createMetaImageHeader('a.raw'), 'in/a.raw': createSpeckle(1) },
      { 'in/a.raw': createSpeckle(2) },
    ],
    [
      'a NRRD data file',
      { 'in/a.nhdr': createNrrdHeader('a.raw'), 'in/a.raw': createSpeckle(1) },
      { 'in/a.raw': createSpeckle(2) },
    ],
    [
      'a NIfTI data file',
      { 'in/a.hdr': createNiftiPairHeader(), 'in/a.img': createSpeckle(1) },
      { 'in/a.img': createSpeckle(2) },
    ],
  ])('is not reused after %s has changed', async (_name, files, changedFiles) => {
    await enterWorkspace(files);
    expect(await despeckle('in -o out --mask none')).toMatchObject({ written: 1, skipped: [] });
    const rerun = await despeckle('in -o out --mask none');
    expect([rerun.kept, rerun.callCounts]).toEqual([1, {}]);
    await writeFiles(changedFiles);
    expect((await despeckle('in -o out --mask none')).error).toMatch(/^out\/a\.\w+: .*not made from this input/);
    expect(await despeckle('in -o out --mask none --force')).toMatchObject({ written: 1, kept: 0 });
  });

  describe('of a DICOM slice', () => {
    const createSlice = (seed, gain, SeriesInstanceUID = '1.2.3') =>
      createDicomFile({
        ...{
          SeriesInstanceUID,
          Columns: SIZE.width,
          Rows: SIZE.height,
          BitsAllocated: 16,
          BitsStored: 16,
          HighBit: 15,
        },
        PixelData: new Uint8Array(Uint16Array.from(createSpeckle(seed), (level) => gain * level).buffer),
      });
    const enterSeries = () =>
      enterWorkspace({
        ...Object.fromEntries([1, 2, 3].map((seed) => [`in/${seed}.dcm`, createSlice(seed, 2)])),
        'in/other.dcm': createSlice(4, 2, '1.2.4'),
      });
    const filterSlices = (flags) => runCommand(`despeckle in --method bilateral --window-px 5 --mask none ${flags}`);

    test.each([
      ['changed', () => writeFiles({ 'in/3.dcm': createSlice(3, 64) }), 3],
      ['added', () => writeFiles({ 'in/4.dcm': createSlice(4, 64) }), 4],
      ['removed', () => rmSync('in/3.dcm'), 2],
    ])('is not reused after another slice of its series is %s', async (_name, changeSeries, sliceCount) => {
      await enterSeries();
      await filterSlices('-o out');
      expect(await filterSlices('-o out')).toMatchObject({ written: 0, kept: 4 });
      await changeSeries();
      expect((await filterSlices('-o out')).error).toMatch(/^out\/1.dcm: .*the other slices of its series/);
      expect(await filterSlices('-o out --force')).toMatchObject({ written: sliceCount, kept: 1 });
      await filterSlices('-o expected');
      expect(readFileSync('out/1.dcm')).toEqual(readFileSync('expected/1.dcm'));
    });

    test('is reused after another slice changes if --range is explicit', async () => {
      await enterSeries();
      await filterSlices('-o out --range 0,511');
      await writeFiles({ 'in/3.dcm': createSlice(3, 1) });
      expect(await filterSlices('-o out --range 0,511 --force')).toMatchObject({ written: 1, kept: 3 });
    });
  });

  test('with other settings is still replaced after a --force run has failed half way', async () => {
    await enterWorkspace(Object.fromEntries([1, 2, 3].map((seed) => [`in/${seed}.png`, createScan(seed)])));
    await despeckle('in -o out');
    await despeckle('in -o expected --blend 0.5');
    // Three results are staged, and the manifest and one result are published.
    await despeckle('in -o out --blend 0.5 --force', { operation: 'rename', callIndex: 5, code: 'EIO' });
    const { kept, written } = await despeckle('in -o out --blend 0.5');
    expect([kept + written, written > 0]).toEqual([3, true]);
    expect(readTree('out')).toEqual(readTree('expected'));
  });

  test('of release 0.1.0 is kept if its fingerprint covers the whole input, and otherwise recomputed', async () => {
    const cine = createCine();
    await enterWorkspace({ 'in/cine.npy': cine, 'in/new.png': createScan(1), 'out/cine.npy': 'stale' });
    cpSync(`${FIXTURES}/dataset/0000-0.png`, 'in/0000-0.png');
    cpSync(`${FIXTURES}/despeckled`, 'out', { recursive: true });
    const step = (cine.length - 2 ** 16) >> 1;
    const checksum = [0, step, 2 * step].reduce(
      (sum, offset) => crc32(cine.subarray(offset, offset + 2 ** 16), sum),
      0,
    );
    const manifest = JSON.parse(readFileSync('out/manifest.json'));
    manifest.files.push(['cine.npy', `${cine.length}:${checksum.toString(16)}`]);
    await writeFiles({ 'out/manifest.json': JSON.stringify(manifest), 'out/.speckless-1f.partial/new.png': 'half' });
    const flags = 'in -o out --mask none --modality ultrasound';
    expect(await despeckle(flags)).toMatchObject({ error: undefined, kept: 1, written: 2 });
    expect(readdirSync('out')).toEqual(['0000-0.png', 'cine.npy', 'manifest.json', 'new.png']);
    expect(await despeckle(flags)).toMatchObject({ kept: 3 });
  });
});

describe.runIf(process.platform === 'linux')('a name that is not UTF-8', () => {
  const toLatin1 = (path) => Buffer.from(path, 'latin1');

  test('converts to a string and back', async () => {
    const names = fc.oneof(
      fc.uint8Array().map(Buffer.from),
      fc.string({ unit: 'binary' }).map((text) => Buffer.concat([Buffer.from(text), Buffer.of(0xe9)])),
    );
    await fc.assert(fc.property(names, (bytes) => Buffer.from(toSystemPath(fromSystemPath(bytes))).equals(bytes)));
  });

  test('is kept by a directory job, and opens from the command line', async () => {
    await enterWorkspace();
    mkdirSync(toLatin1('in/\xfcber'), { recursive: true });
    for (const name of ['caf\xe8.png', 'caf\xe9.png']) writeFileSync(toLatin1(`in/\xfcber/${name}`), createScan(1));
    expect(await despeckle('in -o out')).toMatchObject({ error: undefined, written: 2 });
    expect(readdirSync(toLatin1('out/\xfcber'), 'latin1')).toEqual(['caf\xe8.png', 'caf\xe9.png']);
    const script = '"$@" despeckle in/*/*.png -o flat/ --method median --json';
    const { stdout } = spawnSync('sh', ['-c', script, 'sh', process.execPath, MAIN]);
    expect(JSON.parse(stdout)).toMatchObject({ written: 2, failures: [] });
  });
});
