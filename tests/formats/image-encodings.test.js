// Less common encodings and layouts, written by independent programs.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NotAnImageError } from '../../src/data/stack.ts';
import { bytesSource, getReplacementExtension, openStack } from '../../src/formats/formats.ts';
import { createDataset } from '../../src/formats/images/dicom/dataset.ts';
import { decodeNpy } from '../../src/formats/images/npy-codec.ts';
import { listDataFiles, readSingleFrame } from '../../src/node/stack-files.ts';
import { createWorkspace } from '../support/cli.js';
import {
  createDicomFile,
  createTestStack,
  encodeStack,
  expectSurvivesDamage,
  readStack,
  runPython,
  writeStack,
} from '../support/stacks.js';

const WRITE_FILES = `
import io, os, struct, subprocess
os.chdir(params)
random = numpy.random.default_rng(1)
expected = {}
def expect(name, array, frames=1, tolerance=0):
    expected[name] = dict(values=numpy.asarray(array, float).ravel().tolist(), frames=frames, tolerance=tolerance)
    return name
volume = random.integers(0, 256, (5, 19, 21), 'u1')
colour = random.integers(0, 256, (5, 19, 21, 3), 'u1')
signed = volume.astype('i8') * 1000 - 9000

tifffile.imwrite(expect('truncated.tif', volume, 5), volume, truncate=True)
tifffile.imwrite(expect('truncated-colour.tif', colour, 5), colour, truncate=True)
tifffile.imwrite(expect('volumetric.tif', volume, 5), volume, volumetric=True, rowsperstrip=4)
for depth in [1, 2, 16]:
    tifffile.imwrite(expect(f'tiles-{depth}.tif', volume, 5), volume, volumetric=True, tile=(depth, 16, 16), compression='zlib' if depth == 2 else None)
tifffile.imwrite(expect('volumetric-planar.tif', colour, 5), colour.transpose(3, 0, 1, 2), volumetric=True, tile=(2, 16, 16), photometric='rgb', planarconfig='separate')
tifffile.imwrite(expect('int64.tif', signed, 5), signed, byteorder='>')
tifffile.imwrite(expect('float16.tif', volume / 8, 5), (volume / 8).astype('f2'))
tifffile.imwrite('plain.tif', volume[0])
subprocess.check_call(['tiffcp', '-f', 'lsb2msb', '-c', 'lzw', 'plain.tif', expect('reversed.tif', volume[0])])

ycbcr = Image.fromarray(colour[0]).convert('YCbCr')
for compression in ['raw', 'tiff_lzw']:
    ycbcr.save(expect(f'ycbcr-{compression}.tif', ycbcr.convert('RGB'), tolerance=1), compression=compression)

def write_tiff(name, strip, extra_tags):
    tags = {256: [21], 257: [19], 258: [8], 259: [1], 262: [1], 273: [8], 277: [1], 278: [19], 279: [len(strip)], **extra_tags}
    strip += bytes(len(strip) % 2)
    entries = b''.join(struct.pack('<HHI2H', tag, 3, len(values), *(values + [0])[:2]) for tag, values in sorted(tags.items()))
    open(name, 'wb').write(b'II*\\0' + struct.pack('<I', 8 + len(strip)) + strip + struct.pack('<H', len(tags)) + entries + bytes(4))
    return name
for bits in [10, 12, 14]:
    values = random.integers(0, 2 ** bits, (19, 21))
    rows = (values[:, :, None] >> numpy.arange(bits)[::-1] & 1).reshape(19, -1)
    write_tiff(expect(f'packed-{bits}.tif', values), numpy.packbits(rows, axis=1).tobytes(), {258: [bits]})
assert numpy.asarray(Image.open('packed-12.tif')).ravel().tolist() == expected['packed-12.tif']['values']
for x, y in [(2, 2), (2, 1), (4, 2)]:
    units = random.integers(60, 200, -(-21 // x) * -(-19 // y) * (x * y + 2), 'u1')
    name = write_tiff(f'ycbcr-{x}x{y}.tif', units.tobytes(), {262: [6], 277: [3], 530: [x, y]})
    subprocess.check_call(['tiff2rgba', '-n', '-c', 'none', name, 'rgb.tif'])
    expect(name, tifffile.imread('rgb.tif'), tolerance=1)
jpeg = io.BytesIO()
Image.fromarray(colour[0]).save(jpeg, 'JPEG')
write_tiff(expect('old-jpeg.tif', Image.open(jpeg)), jpeg.getvalue(), {259: [6], 262: [6], 277: [3]})

for name, array in [('int64', signed), ('uint64', volume.astype('>u8')), ('float16', (volume / 8).astype('f2'))]:
    numpy.save(expect(name + '.npy', array, 5), array)
numpy.save(expect('fortran-int64.npy', signed, 5), numpy.asfortranarray(signed))
nibabel.Nifti1Image(signed.T, numpy.eye(4), dtype='i8').to_filename(expect('int64.nii', signed, 5))
for name, text in [('int64.nrrd', 'NRRD0004\\ntype: long long\\ndimension: 3\\nsizes: 21 19 5\\nendian: little\\nencoding: raw\\n\\n'),
        ('int64.mha', 'NDims = 3\\nDimSize = 21 19 5\\nElementType = MET_LONG_LONG\\nElementDataFile = LOCAL\\n')]:
    open(expect(name, signed, 5), 'wb').write(text.encode() + signed.tobytes())

affine = numpy.diag([0.5, 2, 3, 1])
nibabel.Nifti1Pair(volume.T, affine).to_filename(expect('pair.hdr', volume, 5))
nibabel.Nifti2Pair(volume.T, affine).to_filename(expect('two.img', volume, 5))
nibabel.Nifti1Pair(volume.T, affine).to_filename(expect('zipped.img.gz', volume, 5))
nibabel.AnalyzeImage(volume.T, affine).to_filename(expect('ANALYZE.IMG', volume, 5))
nibabel.AnalyzeImage(volume.T.astype('i2'), affine, nibabel.AnalyzeHeader(endianness='>'), dtype='>i2').to_filename(expect('big.hdr', volume, 5))

def write_os2_bmp(name, rows, bits, palette=b'', header_bytes=12):
    header = struct.pack('<IHHHH' if header_bytes == 12 else '<IIIHH', header_bytes, 21, 19, 1, bits).ljust(header_bytes, b'\\0')
    pixels = b''.join(row.tobytes().ljust(-(-row.nbytes // 4) * 4, b'\\0') for row in rows[::-1])
    open(name, 'wb').write(struct.pack('<2s8xI', b'BM', 14 + len(header + palette)) + header + palette + pixels)
    return name
write_os2_bmp(expect('os2.bmp', colour[0]), colour[0, :, :, ::-1], 24)
for name in [write_os2_bmp('os2-palette.bmp', volume[0], 8, random.bytes(768)), write_os2_bmp('os2-v2.bmp', volume[0], 8, random.bytes(1024), 64)]:
    expect(name, Image.open(name).convert('RGB'))
write_os2_bmp(expect('os2-grey.bmp', volume[0]), volume[0], 8, numpy.arange(256, dtype='u1').repeat(3).tobytes())
print(json.dumps(expected))`;

const READ_TYPES = `
def load(path):
    return numpy.load(path) if path.endswith('.npy') else numpy.asarray(nibabel.load(path).dataobj)
for source, copy in params: assert numpy.array_equal(load(source), load(copy)), copy
print(json.dumps([load(copy).dtype.name for _, copy in params]))`;

test('less common encodings decode to the values that their writers stored', async (context) => {
  const { directory, path } = createWorkspace();
  const expected = Object.entries(runPython(context, WRITE_FILES, directory));
  expect(expected).toHaveLength(35);
  for (const [name, { values, frames: frameCount, tolerance }] of expected) {
    const { info, frames } = await readStack(path(name));
    const actual = frames.flatMap((frame) => [...frame]);
    const maxError = values.reduce((max, value, index) => Math.max(max, Math.abs(value - actual[index])), 0);
    expect([info.frames, actual.length, info.warnings], name).toEqual([frameCount, values.length, []]);
    expect(maxError, name).toBeLessThanOrEqual(tolerance);
    if (/tif$|bmp$/.test(name)) await expectSurvivesDamage(readFileSync(path(name)), 12);
  }
  expect((await readStack(path('packed-12.tif'))).info.declaredRange).toEqual([0, 4095]);

  // A result has its source's stored type, and a pair becomes one file.
  const names = [
    'int64.npy',
    'uint64.npy',
    'float16.npy',
    'int64.nii',
    'pair.hdr',
    'two.img',
    'ANALYZE.IMG',
    'big.hdr',
  ];
  const pairs = [];
  for (const name of [...names, 'int64.nrrd', 'int64.mha']) {
    const source = await readStack(path(name));
    const copy = path(`copy-${name}${getReplacementExtension(name, source.format) ?? ''}`);
    await writeStack(copy, source);
    expect(await readStack(copy), name).toMatchObject({ info: source.info, frames: source.frames });
    if (names.includes(name)) pairs.push([path(name), copy]);
  }
  const types = ['int64', 'uint64', 'float16', 'int64', 'uint8', 'uint8', 'uint8', 'int16'];
  expect(runPython(context, READ_TYPES, pairs)).toEqual(types);
  expect((await readStack(path('big.hdr'))).info).toMatchObject({
    spacingMm: { x: 0.5, y: 2 },
    extraAxes: [{ step: 3 }],
  });
  expect(await listDataFiles(path('pair.hdr'))).toEqual([path('pair.img')]);
  rmSync(path('pair.img'));
  await expect(readStack(path('pair.hdr'))).rejects.toThrow('pair.hdr: pair.img is not in the same directory');
  rmSync(path('two.hdr'));
  await expect(readStack(path('two.img'))).rejects.toThrow(NotAnImageError);
});

test('npy arrays of any byte order, width and axis order are read', (context) => {
  const { directory, path } = createWorkspace();
  const script = `
values = numpy.arange(24).reshape(2, 3, 4) - 5
for index, dtype in enumerate(['>i2', '>f4', '>f8', '<f2', '>i8', '>c8', '<c16']):
    array = (values * (1 + 2j) if 'c' in dtype else values).astype(dtype)
    numpy.save(f'{params}/{index}.npy', numpy.asfortranarray(array) if index % 2 else array)`;
  runPython(context, script, directory);
  const values = Array.from({ length: 12 }, (_, index) => index + 7);
  expect(readdirSync(directory)).toHaveLength(7);
  for (const name of readdirSync(directory)) {
    const array = decodeNpy(readFileSync(path(name)));
    const { real, imag } = array.read(1);
    expect([array.shape, [...real]], name).toEqual([[2, 3, 4], values]);
    expect(imag && [...imag], name).toEqual(name >= '5' ? values.map((value) => 2 * value) : undefined);
  }
});

test('an int64 value outside the int32 range is rejected', async () => {
  const { path } = createWorkspace();
  const header = 'NRRD0004\ntype: int64\ndimension: 2\nsizes: 1 1\nendian: little\nencoding: raw\n\n';
  writeFileSync(path('a.nrrd'), Buffer.concat([Buffer.from(header), Buffer.from(BigInt64Array.of(2n ** 31n).buffer)]));
  await expect(readStack(path('a.nrrd'))).rejects.toThrow('a.nrrd: the int64 value 2147483648 exceeds the limit');
});

test.each([
  ['png', 'exceeds the limit of 1 GiB', (file) => Buffer.from('00002ee000002ee01006', 'hex').copy(file, 16)],
  ['jpeg', 'is past the limit', (file) => file.writeUInt32BE(0x50005000, file.indexOf('ffc0', 0, 'hex') + 5)],
  ['nifti', 'is past the limit', (file) => Buffer.from(Int16Array.of(2, 20_000, 20_000).buffer).copy(file, 40)],
  ['tiff', 'is past the limit', (file) => file.writeUInt32LE(70_000, 18)],
])('a %s header that exceeds the limits is rejected before decoding', async (format, message, patch) => {
  const file = await encodeStack(createTestStack(), format);
  patch(file);
  const codecs = { concurrency: 1, run: () => Promise.reject(new Error('decoded')) };
  await expect(openStack(bytesSource(file), { codecs })).rejects.toThrow(message);
});

test('checkHeader runs before decoding', async () => {
  const { path } = createWorkspace();
  const file = await encodeStack(createTestStack(), 'png');
  // Without the check, this damage would be reported first.
  writeFileSync(path('a.png'), file.fill(0, 45, 60));
  const checkHeader = ({ width }) => expect.unreachable(`width ${width}`);
  await expect(readSingleFrame(path('a.png'), checkHeader)).rejects.toThrow(/a.png: .*width 13/);
  await expect(readSingleFrame(path('a.png'))).rejects.toThrow('a.png: the PNG is damaged');
});

test.each([
  [{ PixelPaddingValue: 255 }, { padding: [255, 255], modality: 'ultrasound' }],
  [
    {
      ...{ Columns: 2, BitsAllocated: 16, BitsStored: 16, HighBit: 15, PixelRepresentation: 1 },
      PixelPaddingValue: -2000,
      PixelPaddingRangeLimit: -3000,
    },
    { padding: [-3000, -2000] },
  ],
  [{ Modality: 'OPT' }, { modality: 'oct', padding: undefined }],
  [{ Modality: 'OT', SOPClassUID: '1.2.840.10008.5.1.4.1.1.14.1' }, { modality: 'oct' }],
  [{ Modality: 'SEG' }, { modality: undefined, isSegmentation: true }],
])('DICOM with %j gives %j', async (attributes, expected) => {
  expect((await openStack(bytesSource(createDicomFile(attributes)))).info).toMatchObject(expected);
});

test.each([
  ['an unspecified region', [0, 0, [0, 0, 3, 1]], []],
  ['graphics around the scan', [0, 12, [0, 0, 3, 1]], []],
  ['a grey bar beside the scan', [0, 13, [0, 0, 0, 1]], ['other']],
  ['a spectral pane', [3, 3, [0, 0, 3, 1]], ['other']],
])('DICOM regions: %s', async (_, region, kinds) => {
  const items = [region, [1, 1, [1, 0, 2, 1]]].map(([RegionSpatialFormat, RegionDataType, box]) =>
    createDataset({
      ...{ RegionSpatialFormat, RegionDataType, RegionLocationMinX0: box[0], RegionLocationMinY0: box[1] },
      ...{ RegionLocationMaxX1: box[2], RegionLocationMaxY1: box[3] },
    }),
  );
  const { info } = await openStack(bytesSource(createDicomFile({ SequenceOfUltrasoundRegions: items })));
  expect(info.regions.map(({ kind }) => kind)).toEqual([...kinds, 'image']);
});
