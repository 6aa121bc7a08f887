import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import CRC32 from 'crc-32';
import { describe, expect, test } from 'vitest';
import { NotAnImageError } from '../../src/data/stack.ts';
import { bytesSource, openStack } from '../../src/formats/formats.ts';
import { inlineCodecRunner } from '../../src/formats/images/codecs.ts';
import { createDataset, encodeDataset, encodeElementHeader } from '../../src/formats/images/dicom/dataset.ts';
import { parseDicom } from '../../src/formats/images/dicom/parse.ts';
import { encodeDirectory } from '../../src/formats/images/tiff/directory.ts';
import { createWorkspace } from '../support/cli.js';
import {
  concatFrames,
  createDicomFile,
  createTestStack,
  decodeStack,
  encodeStack,
  expectSurvivesDamage,
  PATIENT,
  readStack,
  viewAsBuffer,
  writeStack,
} from '../support/stacks.js';

const ZEROS = Buffer.alloc(2 ** 25);
const appendData = (text, data) => Buffer.concat([Buffer.from(text), data]);
const formatMetaImageHeader = (fields, dataFile = 'LOCAL') =>
  `NDims = 2\nElementType = MET_UCHAR\n${fields}\nElementDataFile = ${dataFile}\n`;
const formatNrrdHeader = (fields) => `NRRD0004\ntype: uint8\ndimension: 2\n${fields}\n\n`;

function createPng(width, height, ...chunks) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const parts = [['IHDR', header], ...chunks, ['IEND', Buffer.alloc(0)]].map(([type, data]) => {
    const chunk = Buffer.concat([Buffer.from(`....${type}`), data, Buffer.alloc(4)]);
    chunk.writeUInt32BE(data.length);
    chunk.writeInt32BE(CRC32.buf(chunk.subarray(4, -4)), chunk.length - 4);
    return chunk;
  });
  return Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), ...parts]);
}

/** Creates a single-page TIFF whose directory follows its strip. */
function createTiff(fields, strip, { loops = false } = {}) {
  const offset = 8 + strip.length;
  const all = {
    width: [4],
    height: [2],
    bitsPerSample: [8],
    stripOffsets: [8],
    stripByteCounts: Uint32Array.of(strip.length),
    ...fields,
  };
  return Buffer.concat([
    Buffer.from('II*\0'),
    viewAsBuffer(Uint32Array.of(offset)),
    strip,
    encodeDirectory(all, false, offset, loops ? offset : 0),
  ]);
}

const createEncapsulatedDicom = (syntax, values, ...fragments) =>
  createDicomFile(
    { ...values, PixelData: undefined },
    {
      syntax: `1.2.840.10008.1.2.${syntax}`,
      tail: [
        encodeElementHeader(0x7fe00010, 0xffffffff, 'OB'),
        ...[Buffer.alloc(0), ...fragments].flatMap((bytes) => [encodeElementHeader(0xfffee000, bytes.length), bytes]),
        encodeElementHeader(0xfffee0dd, 0),
      ],
    },
  );

async function createPatchedFile(format, patch) {
  const file = await encodeStack(createTestStack(), format);
  patch(file);
  return file;
}

const createHugeJpeg = () =>
  createPatchedFile('jpeg', (file) => file.writeUInt32BE(0x3e803e80, file.indexOf('ffc0', 0, 'hex') + 5));
const createDeflatedDicom = (body) =>
  Buffer.concat([createDicomFile({}, { syntax: '1.2.840.10008.1.2.1.99' }).subarray(0, 162), deflateRawSync(body)]);

describe('invalid files are rejected', () => {
  const OVERSIZED_MESSAGE = 'is larger than the header declares';
  test.each([
    ['a PNG bomb', () => createPng(4, 2, ['IDAT', deflateSync(ZEROS)]), OVERSIZED_MESSAGE],
    [
      'a bomb in a PNG profile',
      () => createPng(1, 1, ['iCCP', appendData('p\0\0', deflateSync(ZEROS))], ['IDAT', deflateSync(Buffer.alloc(2))]),
      OVERSIZED_MESSAGE,
    ],
    [
      'an empty PNG of 16,000²',
      () => createPng(16_000, 16_000, ['IDAT', deflateSync(Buffer.alloc(9))]),
      'fewer pixels',
    ],
    ['a TIFF bomb', () => createTiff({ compression: [8] }, deflateSync(ZEROS)), OVERSIZED_MESSAGE],
    [
      'an empty TIFF of 16,000²',
      () => createTiff({ width: [16_000], height: [16_000], compression: [5] }, Buffer.alloc(8)),
      'truncated',
    ],
    [
      'a TIFF with oversized tiles',
      () => createTiff({ tileWidth: [65_535], tileHeight: [65_535], compression: [8] }, Buffer.alloc(999)),
      'do not match',
    ],
    ['a TIFF whose pages loop', () => createTiff({}, Buffer.alloc(8), { loops: true }), 'list of pages is damaged'],
    [
      'a truncated ImageJ stack',
      () => createTiff({ description: 'ImageJ=1\nimages=900\n' }, Buffer.alloc(8)),
      'truncated',
    ],
    [
      'a NIfTI bomb',
      async () => gzipSync(Buffer.concat([await encodeStack(createTestStack(), 'nifti'), ZEROS])),
      OVERSIZED_MESSAGE,
    ],
    [
      'a gzipped NIfTI of 30,000 missing frames',
      async () =>
        gzipSync(
          await createPatchedFile('nifti', (file) => viewAsBuffer(Int16Array.of(3, 999, 999, 30_000)).copy(file, 40)),
        ),
      'truncated',
    ],
    [
      'a NRRD bomb',
      () => appendData(formatNrrdHeader('sizes: 4 2\nencoding: gzip'), gzipSync(ZEROS)),
      OVERSIZED_MESSAGE,
    ],
    [
      'a MetaImage bomb',
      () => appendData(formatMetaImageHeader('DimSize = 4 2\nCompressedData = True'), deflateSync(ZEROS)),
      OVERSIZED_MESSAGE,
    ],
    ['a MetaImage of width 10⁹', () => Buffer.from(formatMetaImageHeader('DimSize = 1000000000 2')), 'past the limit'],
    [
      'spacing with decimal commas',
      () => appendData(formatMetaImageHeader('DimSize = 4 2\nElementSpacing = 0,5 0,5'), Buffer.alloc(8)),
      'decimal points',
    ],
    [
      'text data out of its range',
      () => Buffer.from(`${formatNrrdHeader('sizes: 2 1\nencoding: ascii')}1 256`),
      'value 2 is not a number of type uint8',
    ],
    [
      'an npy of 10⁹ frames',
      () => createPatchedFile('npy', (file) => file.write('(1000000000, 7, 13), }', file.indexOf('('))),
      'the limit is 1 to',
    ],
    ['an empty JPEG of 16,000²', createHugeJpeg, 'too short'],
    [
      'a truncated JPEG',
      async () => (await encodeStack(createTestStack({ width: 99, height: 99 }), 'jpeg')).subarray(0, 3000),
      'JPEG data is damaged',
    ],
    ['a DICOM of 65,535²', () => createDicomFile({ Rows: 65_535, Columns: 65_535 }), 'past the limit'],
    [
      'a DICOM with missing frames',
      () => createDicomFile({ NumberOfFrames: 1000 }),
      'pixel data has 8 bytes, but the header requires 8000',
    ],
    [
      'a DICOM with undeclared frames',
      () => createDicomFile({ Rows: 1 }),
      'pixel data has 8 bytes, but the header requires 4',
    ],
    [
      'a DICOM that ends before its pixel data',
      () => createDicomFile({ PixelData: undefined }),
      'ends before the pixel data',
    ],
    ['a deflated DICOM bomb', () => createDeflatedDicom(ZEROS), 'header is damaged'],
    [
      'an empty RLE frame of 16,000²',
      () => createEncapsulatedDicom('5', { Rows: 16_000, Columns: 16_000 }, Buffer.alloc(66)),
      'truncated',
    ],
    [
      'a JPEG larger than its DICOM',
      async () => createEncapsulatedDicom('4.50', {}, await createHugeJpeg()),
      'is 16000 x 16000 x 1, but the header declares 4 x 2 x 1',
    ],
    [
      'a NRRD sequence with time first',
      () => Buffer.from('NRRD0004\ntype: uint8\ndimension: 3\nsizes: 3 4 2\nkinds: list domain domain\n\n'),
      'of kind list',
    ],
    ['MPEG-2', () => createEncapsulatedDicom('4.100', {}), /MPEG-2 video.* openStackFile.* ffmpeg/],
    ['H.264', () => createEncapsulatedDicom('4.102', {}), /H.264 video.* ffmpeg/],
    ['HEVC', () => createEncapsulatedDicom('4.107', {}), /HEVC video.* ffmpeg/],
  ])('%s', async (_, createFile, message) => {
    const error = await decodeStack(await createFile()).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error).not.toBeInstanceOf(NotAnImageError);
  });

  test('a decompression bomb is rejected after its first input chunk', async () => {
    const file = appendData(
      formatNrrdHeader('sizes: 4 2\nencoding: gzip'),
      Buffer.concat(Array(20).fill(gzipSync(ZEROS))),
    );
    let maxReadOffset = 0;
    const read = (offset, length) => {
      maxReadOffset = Math.max(maxReadOffset, offset + length);
      return bytesSource(file).read(offset, length);
    };
    await expect((await openStack({ size: file.length, read })).frames().next()).rejects.toThrow(OVERSIZED_MESSAGE);
    expect(maxReadOffset).toBeLessThan(2 ** 16);
  });
});

test('non-image files are distinguished from damaged images', async () => {
  const { path } = createWorkspace();
  const getReadError = (name, contents) => {
    writeFileSync(path(name), contents);
    return readStack(path(name)).catch((error) => error);
  };
  const report = createDicomFile({
    SOPClassUID: '1.2.840.10008.5.1.4.1.1.88.33',
    BitsAllocated: undefined,
    PixelData: undefined,
  });
  const others = {
    'notes.txt': 'BMI: 23\nNDims = 3',
    'report.dcm': report,
    'a.raw': Buffer.alloc(999, 8),
    'a.tar.gz': gzipSync('text'),
    empty: '',
  };
  const damaged = {
    'a.png': '',
    'a.DCM': 'text',
    'a.nii.gz': gzipSync('text'),
    IM1: createDicomFile().subarray(0, -3),
  };
  for (const [name, contents] of Object.entries({ ...others, ...damaged })) {
    const error = await getReadError(name, contents);
    expect([error instanceof NotAnImageError, error.message.startsWith(`${path(name)}: `)], name).toEqual([
      name in others,
      true,
    ]);
  }
});

describe('text headers', () => {
  const data = Buffer.from([0, 10, 13, 10, 1, 2, 3, 4]);
  const metaText = formatMetaImageHeader('DimSize = 4 2\nElementSpacing = 0.5 2\nCompressedData = False');
  const nrrdText = formatNrrdHeader('# comment\nsizes: 4 2\nspacings: 0.5 2\nnote:=sizes: 9 9\nencoding: raw');
  test.each([
    ['MetaImage with CRLF and a BOM', `\uFEFF${metaText.replaceAll('\n', '\r\n')}`],
    ['MetaImage in lower case, with tabs', metaText.toLowerCase().replaceAll(' ', '\t')],
    ['MetaImage with no spaces, after a comment', `Comment = x\n\n${metaText.replaceAll(' = ', '=')}`],
    ['NRRD with CRLF and a BOM', `\uFEFF${nrrdText.replaceAll('\n', '\r\n')}`],
    ['MetaImage with a HeaderSize of -1', metaText.replace('Compressed', 'HeaderSize = -1\nCompressed')],
    ['NRRD with a byte skip', `${nrrdText.replace('encoding', 'byte skip: 3\nencoding')}abc`],
    ['NRRD in upper case', nrrdText.toUpperCase()],
    ['NRRD in microns', formatNrrdHeader('sizes: 4 2\nspacings: 500 2000\nunits: "µm" "um"\nencoding: raw')],
  ])('%s', async (_, text) => {
    const stack = await decodeStack(appendData(text, data));
    for (const { info, frames } of [stack, await decodeStack(await encodeStack(stack, stack.format))]) {
      expect([info.width, info.height, info.spacingMm, concatFrames(frames)]).toEqual([4, 2, { x: 0.5, y: 2 }, data]);
    }
  });

  test('a NRRD in RAS is converted to LPS', async () => {
    const fields = 'sizes: 4 2\nencoding: raw\nspace: RAS\nspace directions: (1,0,0) (0, 0, 2)\nspace origin: (3,4,5)';
    const { placement } = (await decodeStack(appendData(formatNrrdHeader(fields), data))).info;
    expect([placement.origin, ...placement.steps.slice(0, 2)]).toEqual([
      [-3, -4, 5],
      [-1, 0, 0],
      [0, 0, 2],
    ]);
  });

  test('a gzip member may end at an input chunk boundary', async () => {
    const pixels = Buffer.from(createTestStack({ width: 256, height: 256 }).frames[0]);
    // Level 0 makes the size predictable, so that the first member ends exactly at an input chunk boundary.
    const split = 2 ** 15 - (gzipSync(pixels.subarray(0, 32_000), { level: 0 }).length - 32_000);
    const members = [pixels.subarray(0, split), pixels.subarray(split)].map((part) => gzipSync(part, { level: 0 }));
    expect(members[0]).toHaveLength(2 ** 15);
    expect(
      concatFrames(
        (await decodeStack(appendData(formatNrrdHeader('sizes: 256 256\nencoding: gz'), Buffer.concat(members))))
          .frames,
      ),
    ).toEqual(pixels);
  });

  test.each([
    ['a.mhd', (name) => formatMetaImageHeader('DimSize = 4 2', name)],
    ['a.nhdr', (name) => formatNrrdHeader(`sizes: 4 2\nencoding: raw\ndata file: ${name}`)],
  ])('%s reads only a regular data file of the declared size in the same directory', async (name, header) => {
    const { path } = createWorkspace();
    mkdirSync(path('in/deeper'), { recursive: true });
    for (const file of ['outside.raw', 'in/My data.raw', 'in/.hidden', 'in/deeper/a.raw'])
      writeFileSync(path(file), data);
    writeFileSync(path('in/long.raw'), Buffer.alloc(9));
    symlinkSync(path('outside.raw'), path('in/link.raw'));
    const readWithDataFile = (dataFile) => {
      writeFileSync(path(`in/${name}`), header(dataFile));
      return readStack(path(`in/${name}`));
    };
    for (const dataFile of ['../outside.raw', path('outside.raw'), 'deeper/a.raw', '..\\outside.raw', '.hidden']) {
      await expect(readWithDataFile(dataFile)).rejects.toThrow('must be a plain name');
    }
    for (const dataFile of ['link.raw', 'deeper', 'gone.raw'])
      await expect(readWithDataFile(dataFile)).rejects.toThrow('not beside it');
    await expect(readWithDataFile('long.raw')).rejects.toThrow('longer than the 8 bytes');
    const stack = await readWithDataFile('./My data.raw');
    expect(concatFrames(stack.frames)).toEqual(data);
    await expect(writeStack(path(`in/${name}`), stack)).rejects.toThrow('inputs are never replaced');
  });
});

describe('DICOM', () => {
  const deriveDataset = async (file, description = 'test') =>
    (await parseDicom(bytesSource(await encodeStack(await decodeStack(file), 'dicom', { description })))).dataset;

  test('compressed frames are yielded in order, with at most `concurrency` in flight', async () => {
    const greys = Array.from({ length: 60 }, (_, frame) => 4 * frame);
    const { info } = createTestStack({ width: 4, height: 2 });
    const jpegs = await Promise.all(
      greys.map((grey) => encodeStack({ info, frames: [new Uint8Array(8).fill(grey)] }, 'jpeg')),
    );
    let started = 0;
    const run = async (name, job) => {
      await setTimeout(3 - (started++ % 4));
      return inlineCodecRunner.run(name, job);
    };
    const stack = await openStack(bytesSource(createEncapsulatedDicom('4.50', { NumberOfFrames: 60 }, ...jpegs)), {
      codecs: { concurrency: 4, run },
    });
    const seen = [];
    for await (const frame of stack.frames()) {
      expect(started - seen.push(frame[0])).toBeLessThan(4);
      await setTimeout(2);
    }
    expect(seen).toEqual(greys);
  });

  test('a file with no preamble or meta information opens', async () => {
    const { dataset } = await parseDicom(bytesSource(createDicomFile()));
    const bare = encodeDataset(dataset.withValues({ PixelData: Uint8Array.of(8, 7, 6, 5, 4, 3, 2, 1) }), false);
    expect([...(await decodeStack(bare)).frames[0]]).toEqual([8, 7, 6, 5, 4, 3, 2, 1]);
  });

  test('12 signed bits are extended on reading, and clamped on writing', async () => {
    const PixelData = viewAsBuffer(Uint16Array.of(0xfff, 0x800, 0x7ff, 0xf001, 0, 0, 0, 0));
    const stack = await decodeStack(
      createDicomFile({ BitsAllocated: 16, BitsStored: 12, HighBit: 11, PixelRepresentation: 1, PixelData }),
    );
    expect([stack.info.declaredRange, [...stack.frames[0].subarray(0, 4)]]).toEqual([
      [-2048, 2047],
      [-1, -2048, 2047, 1],
    ]);
    stack.frames[0].set([3000, -3000]);
    expect([...(await decodeStack(await encodeStack(stack, 'dicom'))).frames[0].subarray(0, 2)]).toEqual([2047, -2048]);
  });

  test('derived UIDs are deterministic, depend on the description, and preserve series membership', async () => {
    const deriveUids = async (SOPInstanceUID, description) => {
      const dataset = await deriveDataset(createDicomFile({ SOPInstanceUID }), description);
      return ['SOPInstanceUID', 'SeriesInstanceUID', 'StudyInstanceUID'].map((keyword) => dataset.getText(keyword));
    };
    const [first, sibling, otherSettings] = [
      await deriveUids('1.2.3.4', 'a'),
      await deriveUids('1.2.3.5', 'a'),
      await deriveUids('1.2.3.4', 'b'),
    ];
    expect(first).toEqual([expect.stringMatching(/^2\.25\.\d{39}$/), expect.stringMatching(/^2\.25\./), '1.2']);
    expect(await deriveUids('1.2.3.4', 'a')).toEqual(first);
    expect(sibling.map((uid, index) => uid === first[index])).toEqual([false, true, true]);
    expect(otherSettings.map((uid, index) => uid === first[index])).toEqual([false, false, true]);
  });

  test('captures that differ only in their last pixel have different UIDs', async () => {
    const stack = createTestStack({ frames: 3 });
    const readUid = async () =>
      (await parseDicom(bytesSource(await encodeStack(stack, 'dicom')))).dataset.getText('SOPInstanceUID');
    const before = await readUid();
    stack.frames[2][90]++;
    expect(await readUid()).not.toBe(before);
  });

  test('the derivation history is appended to, and stale pixel attributes are removed', async () => {
    const icon = createDataset({ Rows: 1 });
    const stale = createDataset({});
    stale.elements
      .set(0x00280107, { vr: 'US', value: Uint8Array.of(8, 0) })
      .set(0x00880200, { vr: 'SQ', value: [icon] });
    const jpeg = await encodeStack(createTestStack({ width: 4, height: 2 }), 'jpeg');
    const file = createEncapsulatedDicom('4.50', { DerivationDescription: 'Cropped' }, jpeg);
    const pixelsOffset = file.indexOf('e07f1000', 0, 'hex');
    const dataset = await deriveDataset(
      Buffer.concat([file.subarray(0, pixelsOffset), encodeDataset(stale, true), file.subarray(pixelsOffset)]),
    );
    const keywords = [
      'ImageType',
      'DerivationDescription',
      'LossyImageCompression',
      'LossyImageCompressionMethod',
      'PatientName',
    ];
    expect(keywords.map((keyword) => dataset.getText(keyword))).toEqual([
      'DERIVED\\SECONDARY',
      'Cropped; test',
      '01',
      'ISO_10918_1',
      PATIENT,
    ]);
    expect([...stale.elements.keys()].filter((tag) => dataset.elements.has(tag))).toEqual([]);
    expect((await deriveDataset(jpeg)).getText('LossyImageCompression')).toBe('01');
    expect((await deriveDataset(createDicomFile())).has('LossyImageCompression')).toBe(false);
  });
});

test('an ImageJ stack that lists only its first page yields all frames', async () => {
  const data = Buffer.from(Array.from({ length: 24 }, (_, index) => index));
  expect(
    concatFrames((await decodeStack(createTiff({ description: 'ImageJ=1.54\nimages=3\n' }, data))).frames),
  ).toEqual(data);
});

test.each(['dicom', 'tiff', 'png', 'jpeg', 'nifti', 'nifti.gz', 'nrrd', 'metaimage', 'npy'])(
  'a corrupt %s file decodes to the declared size or throws a deliberate error',
  async (name) => {
    const [format, gzip] = name.split('.');
    const stack = createTestStack({
      channels: 3,
      frames: ['png', 'jpeg'].includes(format) ? 1 : 3,
      spacingMm: { x: 1, y: 2 },
    });
    await expectSurvivesDamage(
      await encodeStack(stack, format, { gzip: Boolean(gzip) }),
      format === 'jpeg' ? 100 : 400,
    );
  },
);

test.each([
  ['8-bit colours times 257', 257, 'uint8'],
  ['all 16 bits', 1001, 'uint16'],
  ['unscaled 8-bit colours', 1, 'uint16'],
])('a DICOM palette of %s loses nothing in a DICOM copy', async (_, step, sampleType) => {
  const palette = createDataset({ RedPaletteDescriptor: [9, 0, 16] });
  const levels = [0, 1, 2].map((channel) =>
    Uint16Array.from({ length: 9 }, (_, index) => step * (index + 20 * channel)),
  );
  for (const [channel, table] of levels.entries())
    palette.elements.set(0x00281201 + channel, { vr: 'OW', value: viewAsBuffer(table) });
  const pixels = createDataset({ PixelData: Uint8Array.of(1, 2, 3, 4, 5, 6, 7, 8) });
  const tail = [palette, pixels].map((dataset) => encodeDataset(dataset, true));
  const source = await decodeStack(
    createDicomFile({ PhotometricInterpretation: 'PALETTE COLOR', PixelData: undefined }, { tail }),
  );
  const copy = await decodeStack(await encodeStack(source, 'dicom'));
  expect([...source.frames[0].subarray(0, 3)]).toEqual([step, 21 * step, 41 * step]);
  expect(copy.info.sampleType).toBe(sampleType);
  expect(Array.from(copy.frames[0], (value) => value * (sampleType === 'uint8' ? 257 : 1))).toEqual([
    ...source.frames[0],
  ]);
});
