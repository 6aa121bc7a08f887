// Independent programs read the files that Speckless writes, and write files for it to read.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createStackWriter } from '../../src/formats/formats.ts';
import { FORMAT_REGISTRY } from '../../src/formats/images/format-registry.ts';
import { createWorkspace } from '../support/cli.js';
import {
  concatFrames,
  createTestStack,
  expectSurvivesDamage,
  getSamplePath,
  listSampleFiles,
  readStack,
  runPython,
  runTool,
  writeStack,
} from '../support/stacks.js';

const hashFrames = (frames) => createHash('sha256').update(concatFrames(frames)).digest('hex');

const DIGESTS = `
def pixels(path):
    if path.endswith('.dcm'): return pydicom.dcmread(path).pixel_array
    if path.endswith('.tif'): return tifffile.imread(path)
    if path.endswith('.npy'): return numpy.load(path)
    if path.endswith('.jpg'): return numpy.asarray(Image.open(path))
    return nibabel.load(path).dataobj.get_unscaled().T
little = lambda array: array.astype(array.dtype.newbyteorder('<'), order='C')
print(json.dumps({path: hashlib.sha256(little(pixels(path)).tobytes()).hexdigest() for path in params}))`;

function listDicomErrors(context, file) {
  const { stderr } = runTool(context, 'dciodvfy', [file], { mayFail: true });
  return stderr.split('\n').filter((line) => line.includes('Error'));
}

describe('written files', () => {
  test('decode to the same pixels in pydicom, tifffile, nibabel, numpy and Pillow', async (context) => {
    const { path } = createWorkspace();
    const expectedHashes = {};
    for (const [index, [name]] of listSampleFiles(context).entries()) {
      const source = await readStack(getSamplePath(name));
      for (const format of ['dicom', 'tiff', 'nifti', 'npy', 'jpeg']) {
        if (format !== source.format && !FORMAT_REGISTRY[format].canStore(source.info)) continue;
        const file = path(index + FORMAT_REGISTRY[format].extensions.at(format === 'nifti' ? index % 2 : 0));
        await writeStack(file, source);
        expectedHashes[file] = hashFrames((await readStack(file)).frames);
      }
    }
    expect(Object.keys(expectedHashes).length).toBeGreaterThan(180);
    expect(runPython(context, DIGESTS, Object.keys(expectedHashes))).toEqual(expectedHashes);
  });

  test('cause no dcmdump warning, and no dciodvfy error that the source lacked', async (context) => {
    const { path } = createWorkspace();
    const checkDicomOutput = async (name, source, known = []) => {
      await writeStack(path('out.dcm'), source);
      expect(runTool(context, 'dcmdump', [path('out.dcm')]).stderr, name).toBe('');
      expect(
        listDicomErrors(context, path('out.dcm')).filter((error) => !known.includes(error)),
        name,
      ).toEqual([]);
    };
    for (const [name] of listSampleFiles(context).filter(([fileName]) => /^(dicom|jpeg)/.test(fileName))) {
      const known = name.endsWith('.dcm') ? listDicomErrors(context, getSamplePath(name)) : [];
      await checkDicomOutput(name, await readStack(getSamplePath(name)), known);
    }
    for (const fields of [{}, { channels: 3 }, { sampleType: 'uint16', spacingMm: { x: 0.1, y: 1 / 3 } }]) {
      for (const frames of [1, 3])
        await checkDicomOutput(JSON.stringify(fields), createTestStack({ ...fields, frames }));
    }
  });

  test('are derived DICOM objects whose other attributes are unchanged', async (context) => {
    const { path } = createWorkspace();
    const pairs = [];
    for (const [name] of listSampleFiles(context).filter(([fileName]) => fileName.startsWith('dicom'))) {
      pairs.push([getSamplePath(name), path(name)]);
      await writeStack(path(name), await readStack(getSamplePath(name)));
    }
    const script = `
changed = set()
for paths in params:
    old, new = map(pydicom.dcmread, paths)
    assert new.ImageType[0] == 'DERIVED' and new.DerivationDescription.endswith('test')
    assert new.SOPInstanceUID.is_valid and new.SOPInstanceUID == new.file_meta.MediaStorageSOPInstanceUID != old.SOPInstanceUID
    assert new.SeriesInstanceUID.is_valid and new.SeriesInstanceUID != old.get('SeriesInstanceUID')
    assert new.SourceImageSequence[0].ReferencedSOPInstanceUID == old.SOPInstanceUID
    changed |= {e.keyword or str(e.tag) for e in old if e.tag.element and e.tag.group < 0x7fe0 and (e.tag not in new or new[e.tag].value != e.value)}
print(json.dumps(sorted(changed)))`;
    const expected =
      /^(ImageType|S\w+InstanceUID|InstanceCreat|SeriesDescription|Derivation|SourceImage|Photometric|Planar|SamplesPer|Bits|HighBit|Window|IconImage)|Palette|ImagePixelValue$/;
    expect(runPython(context, script, pairs).filter((keyword) => !expected.test(keyword))).toEqual([]);
  });

  test('are lossless JPEG-LS when they would exceed 4 GiB', async (context) => {
    const { path } = createWorkspace();
    const { info, frames } = createTestStack({ width: 800, height: 600, channels: 3, frames: 2 });
    const quiet = frames.map((frame) => frame.map((value) => value % 64));
    const parts = [];
    const write = async (bytes) => void parts.push(bytes);
    const writer = await createStackWriter(
      { write },
      { ...info, frames: 3000 },
      { format: 'dicom', description: 'test' },
    );
    for (const frame of [...quiet, quiet[0]]) await writer.append(frame);
    // Encoding all 3000 frames would take minutes, so the file is terminated after two.
    const file = Buffer.concat([...parts.slice(0, 3), Buffer.from('feffdde000000000', 'hex')]);
    file.write('2   ', file.lastIndexOf('3000', parts[0].length));
    writeFileSync(path('packed.dcm'), file);
    runTool(context, 'dcmdjpls', [path('packed.dcm'), path('plain.dcm')]);
    expect(file.includes('1.2.840.10008.1.2.4.80')).toBe(true);
    expect(hashFrames((await readStack(path('plain.dcm'))).frames)).toBe(hashFrames(quiet));
  });

  test('have the expected affine in nibabel, from DICOM and from NIfTI converted through other formats', async (context) => {
    const { path } = createWorkspace();
    listSampleFiles(context);
    const makeOblique = `
affine = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, -1, 2) * [0.5, 2, -3], [7, 8, 9])
image = nibabel.Nifti1Image(numpy.zeros((4, 5, 6), 'u1'), None)
image.set_qform(affine, 1)
image.to_filename(params)`;
    runPython(context, makeOblique, path('0.nii'));
    const chain = ['0.nii', '1.nrrd', '2.mha', '3.nii'].map(path);
    for (const index of [0, 1, 2]) await writeStack(chain[index + 1], await readStack(chain[index]));
    await writeStack(path('ct.nii'), await readStack(getSamplePath('dicom/CT_small.dcm')));
    const affines = 'print(json.dumps([nibabel.load(path).affine[:3].ravel().tolist() for path in params]))';
    const [first, last, ct] = runPython(context, affines, [chain[0], chain[3], path('ct.nii')]);
    const matchCloseTo = (values) => values.map((value) => expect.closeTo(value, 4));
    expect(last).toEqual(matchCloseTo(first));
    expect(ct).toEqual(matchCloseTo([-0.661468, 0, 0, 158.135803, 0, -0.661468, 0, 179.035797, 0, 0, 5, -75.699997]));
  });
});

describe('files from other programs', () => {
  const KINDS = [{}, { channels: 3 }, { sampleType: 'uint16' }];

  /** Smooth enough for any codec, and with enough frames to reach the codec threads. */
  function createCine(fields) {
    const stack = createTestStack({ width: 45, height: 37, frames: 7, ...fields });
    const gain = stack.info.sampleType === 'uint16' ? 200 : 1;
    const { channels } = stack.info;
    const computeSmoothValue = (index, frame) =>
      100 + 40 * (index % channels) + 50 * Math.sin(Math.floor(index / channels / 45) / 5 + frame);
    return {
      ...stack,
      frames: stack.frames.map((noise, frame) =>
        noise.map((value, index) => gain * computeSmoothValue(index, frame) + (value % 7)),
      ),
    };
  }

  test.for([
    ['dcmconv', '+ti'],
    ['dcmconv', '+tb'],
    ['dcmconv', '+td'],
    ['dcmconv', '-F', '+ti', '-e'],
    ['dcmcrle'],
    ['dcmcjpeg', '+e1'],
    ['dcmcjpeg', '+e1', '+fs', '1', '-ot'],
    ['dcmcjpls', '+in'],
    ['dcmcjpls', '+il', '+fs', '1'],
    ['dcmcjpls', '+is'],
    ['tiffcp', '-B', '-r', '5'],
    ['tiffcp', '-8', '-c', 'lzw:2'],
    ['tiffcp', '-B', '-c', 'zip:2', '-t', '-w', '16', '-l', '32'],
    ['tiffcp', '-c', 'packbits', '-r', '8'],
  ])('lossless output of %s decodes exactly, case %#', async ([program, ...args], context) => {
    const { path } = createWorkspace();
    const [plain, packed] = ['plain', 'packed'].map((name) => path(name + (program === 'tiffcp' ? '.tif' : '.dcm')));
    for (const fields of KINDS) {
      const stack = createCine(fields);
      await writeStack(plain, stack);
      runTool(context, program, [...args, plain, packed]);
      expect(hashFrames((await readStack(packed)).frames), JSON.stringify(fields)).toBe(hashFrames(stack.frames));
      await expectSurvivesDamage(readFileSync(packed), 15);
    }
  });

  test.for([
    ['dcmcjpeg', '+eb', '+s2'],
    ['dcmcjpeg', '+eb', '+cr', '+s4'],
    ['dcmcjpeg', '+ee', '+s4'],
    ['tiffcp', '-c', 'jpeg:90', '-r', '16'],
    ['tiffcp', '-c', 'jpeg:r:90', '-r', '16'],
  ])('lossy output of %s has a mean error below 3, case %#', async ([program, ...args], context) => {
    const { path } = createWorkspace();
    const [plain, packed] = ['plain', 'packed'].map((name) => path(name + (program === 'tiffcp' ? '.tif' : '.dcm')));
    const stack = createCine({ channels: 3 });
    await writeStack(plain, stack);
    runTool(context, program, [...args, plain, packed]);
    const { info, frames } = await readStack(packed);
    const original = concatFrames(stack.frames);
    expect(
      concatFrames(frames).reduce((sum, value, index) => sum + Math.abs(value - original[index]), 0) / original.length,
    ).toBeLessThan(3);
    expect(info.lossy).toEqual({ method: 'ISO_10918_1' });
  });

  test('output of numpy, tifffile, nibabel and Pillow decodes exactly', async (context) => {
    const { directory, path } = createWorkspace();
    const script = `
import os
from PIL import ImageOps
os.chdir(params)
random = numpy.random.default_rng(1)
expected = {}
def record_hash(name, array):
    expected[name] = hashlib.sha256(numpy.ascontiguousarray(array).tobytes()).hexdigest()
    return name
volume = random.normal(size=(2, 5, 9, 11)).astype('f4')
colour = random.integers(0, 256, (2, 9, 11, 3), 'u1')
numpy.save(record_hash('fortran.npy', volume), numpy.asfortranarray(volume.astype('>f4')))
numpy.save(record_hash('colour.npy', colour), numpy.asfortranarray(colour))
numpy.save(record_hash('mask.npy', volume > 0), volume > 0)
nibabel.Nifti2Image(volume.T, numpy.eye(4)).to_filename(record_hash('two.nii.gz', volume))
tifffile.imwrite(record_hash('planar.tif', colour), colour.transpose(0, 3, 1, 2), photometric='rgb', planarconfig='separate')
tifffile.imwrite(record_hash('imagej.tif', volume), volume, imagej=True, resolution=(0.1, 0.05), metadata={'axes': 'TZYX', 'unit': 'um', 'spacing': 30})
tifffile.imwrite(record_hash('a.ome.tif', volume), volume, metadata={'axes': 'TZYX', 'PhysicalSizeX': 10, 'PhysicalSizeY': 20, 'PhysicalSizeZ': 30})
image = Image.fromarray(colour[0])
Image.fromarray(volume[0, 0]).save(record_hash('float.tif', volume[0, 0]), compression='tiff_lzw', tiffinfo={317: 3})
for extension in ['bmp', 'tif']:
    image.save(record_hash('rgb.' + extension, image))
    image.quantize(9).save(record_hash('palette.' + extension, image.quantize(9).convert('RGB')))
    image.convert('1').save(record_hash('bits.' + extension, image.convert('1').convert('L')))
for orientation in range(1, 9):
    exif = Image.Exif()
    exif[274] = orientation
    image.save(f'{orientation}.jpg', exif=exif)
    record_hash(f'{orientation}.jpg', ImageOps.exif_transpose(Image.open(f'{orientation}.jpg')))
print(json.dumps(expected))`;
    const expectedHashes = Object.entries(runPython(context, script, directory));
    expect(expectedHashes).toHaveLength(22);
    for (const [name, hash] of expectedHashes) {
      expect(hashFrames((await readStack(path(name))).frames), name).toBe(hash);
      await expectSurvivesDamage(readFileSync(path(name)), 30);
    }
    const calibration = {
      spacingMm: { x: 0.01, y: 0.02 },
      extraAxes: [{ size: 5, step: expect.closeTo(0.03) }, { size: 2 }],
    };
    for (const name of ['imagej.tif', 'a.ome.tif']) {
      await writeStack(path('copy.tif'), await readStack(path(name)));
      for (const file of [name, 'copy.tif'])
        expect((await readStack(path(file))).info, name).toMatchObject(calibration);
    }
  });

  test('an unsupported lossless JPEG predictor is rejected', async (context) => {
    const { path } = createWorkspace();
    await writeStack(path('plain.dcm'), createCine());
    runTool(context, 'dcmcjpeg', ['+el', '+sv', '7', path('plain.dcm'), path('packed.dcm')]);
    await expect(readStack(path('packed.dcm'))).rejects.toThrow(
      'packed.dcm: lossless JPEG is supported only with predictor 1',
    );
  });
});
