// Axes retain their kind, step and unit between formats. Independent programs write the sources and read the results.
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createDataset } from '../../src/formats/images/dicom/dataset.ts';
import { createWorkspace } from '../support/cli.js';
import {
  concatFrames,
  createDicomFile,
  createTestStack,
  decodeStack,
  encodeStack,
  readStack,
  runPython,
  runTool,
  writeStack,
} from '../support/stacks.js';

const FRAME_TIME_MS = 12.5;
const SPACING_MM = [0.25, 0.4];
const SLICE_STEP_MM = 1.5;
const ORIGIN_MM = [-7, 11, 23];
/** The unit vectors of x, y and the slice axis, in LPS. */
const DIRECTIONS = [
  [0, 0.6, 0.8],
  [0, -0.8, 0.6],
  [1, 0, 0],
];

const WRITE_SOURCES = `
import os
from pydicom.dataset import Dataset, FileMetaDataset
directory, frame_ms, (dx, dy), dz, origin, directions = params
os.chdir(directory)
pixels = numpy.arange(5 * 6 * 7, dtype='u1').reshape(5, 6, 7)
steps = numpy.array(directions) * [[dx], [dy], [dz]]
join = lambda values, separator=' ': separator.join(map(str, values))

def write_dicom(name, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.is_little_endian, dataset.is_implicit_VR = True, True
    dataset.update(dict(SOPClassUID='1.2.840.10008.5.1.4.1.1.3.1', SOPInstanceUID='1.2.3', NumberOfFrames=5, Rows=6, Columns=7,
        SamplesPerPixel=1, PhotometricInterpretation='MONOCHROME2', BitsAllocated=8, BitsStored=8, HighBit=7,
        PixelRepresentation=0, PixelSpacing=[dy, dx], PixelData=pixels.tobytes(), **attributes))
    dataset.save_as(name, write_like_original=False)
write_dicom('cine.dcm', FrameTime=frame_ms, FrameIncrementPointer=0x181063)
write_dicom('volume.dcm', SpacingBetweenSlices=dz, ImagePositionPatient=origin, ImageOrientationPatient=directions[0] + directions[1])

cine = nibabel.Nifti1Image(pixels[:, None].T, None)
cine.header.set_zooms((dx, dy, 1, frame_ms / 1000))
volume = nibabel.Nifti1Image(pixels.T, numpy.diag([-1, -1, 1, 1]) @ nibabel.affines.from_matvec(steps.T, origin))
for name, image in [('cine.nii', cine), ('volume.nii', volume)]:
    image.header.set_xyzt_units('mm', 'sec')
    image.to_filename(name)

for name, metadata in [('cine', dict(axes='TYX', finterval=frame_ms, tunit='ms')), ('volume', dict(axes='ZYX', spacing=dz))]:
    tifffile.imwrite(name + '.tif', pixels, imagej=True, resolution=(1 / dx, 1 / dy), metadata=dict(unit='mm', **metadata))
for name, metadata in [('cine', dict(axes='TYX', TimeIncrement=frame_ms, TimeIncrementUnit='ms')), ('volume', dict(axes='ZYX', PhysicalSizeZ=1000 * dz))]:
    tifffile.imwrite(name + '.ome.tif', pixels, metadata=dict(PhysicalSizeX=1000 * dx, PhysicalSizeY=1000 * dy, **metadata))

def write_text_header(name, *lines):
    open(name, 'wb').write((join(lines, '\\n') + '\\n').encode() + pixels.tobytes())
nrrd = ['NRRD0004', 'type: uchar', 'dimension: 3', 'sizes: 7 6 5', 'encoding: raw']
write_text_header('cine.nrrd', *nrrd, 'kinds: space space time', f'spacings: {dx} {dy} {frame_ms}', 'units: "mm" "mm" "msec"', '')
write_text_header('volume.nrrd', *nrrd, 'space: LPS', 'space directions: ' + join(f'({join(step, ",")})' for step in steps), f'space origin: ({join(origin, ",")})', '')
meta = ['NDims = 3', 'DimSize = 7 6 5', 'ElementType = MET_UCHAR']
timestamps = [f'Seq_Frame{index:04}_Timestamp = {9 + index * frame_ms / 1000}' for index in range(5)]
write_text_header('cine.mha', *meta, f'ElementSpacing = {dx} {dy} 1', *timestamps, 'ElementDataFile = LOCAL')
write_text_header('volume.mha', *meta, f'ElementSpacing = {dx} {dy} {dz}', f'Offset = {join(origin)}', f'TransformMatrix = {join(sum(directions, []))}', 'ElementDataFile = LOCAL')
for name in ['cine', 'volume']: numpy.save(name + '.npy', pixels)`;

/** Each reader returns the pixels, and the spacing, slice step, frame time, origin and directions that it finds. */
const READ_RESULTS = `
import re, subprocess
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOImage import vtkMetaImageReader
MS_PER_UNIT = {'s': 1000, 'sec': 1000, 'ms': 1, 'msec': 1}
def describe_placement(origin, steps):
    lengths = numpy.linalg.norm(steps, axis=1)
    return dict(origin=origin, directions=steps / lengths[:, None], spacing=lengths[:2], sliceStep=lengths[2])

def read_dicom(path):
    dataset = pydicom.dcmread(path)
    found = dict(spacing=dataset.get('PixelSpacing', [])[::-1], frameTime=dataset.get('FrameTime'), sliceStep=dataset.get('SpacingBetweenSlices'))
    if 'PerFrameFunctionalGroupsSequence' in dataset:
        positions = numpy.array([item.PlanePositionSequence[0].ImagePositionPatient for item in dataset.PerFrameFunctionalGroupsSequence], float)
        cosines = dataset.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient
        found.update(origin=positions[0], directions=[cosines[:3], cosines[3:], (positions[4] - positions[0]) / 4 / found['sliceStep']])
    elif 'ImagePositionPatient' in dataset:
        x, y = numpy.reshape(dataset.ImageOrientationPatient, (2, 3))
        found.update(origin=dataset.ImagePositionPatient, directions=[x, y, numpy.cross(x, y)])
    return dataset.pixel_array, found

def read_tiff(path):
    file = tifffile.TiffFile(path)
    axes, found = file.series[0].axes, {}
    if file.is_ome:
        metadata = tifffile.xml2dict(file.ome_metadata)['OME']['Image']['Pixels']
        found['spacing'] = [metadata['PhysicalSize' + axis] / 1000 for axis in 'XY']
        if axes == 'ZYX': found['sliceStep'] = metadata['PhysicalSizeZ'] / 1000
        if axes == 'TYX': found['frameTime'] = metadata['TimeIncrement'] * MS_PER_UNIT[metadata.get('TimeIncrementUnit', 's')]
    elif file.is_imagej:
        metadata = file.imagej_metadata
        unit_mm = {'mm': 1, 'cm': 10}[metadata['unit']]
        found['spacing'] = [unit_mm / value for value in file.pages[0].resolution]
        if axes == 'ZYX': found['sliceStep'] = metadata['spacing'] * unit_mm
        if axes == 'TYX': found['frameTime'] = metadata['finterval'] * MS_PER_UNIT[metadata.get('tunit', 's')]
    return file.asarray(), found

def read_nifti(path):
    image = nibabel.load(path)
    (space_unit, time_unit), zooms, found = image.header.get_xyzt_units(), image.header.get_zooms(), {}
    if space_unit == 'mm': found.update(spacing=zooms[:2], sliceStep=zooms[2] if image.shape[2] > 1 else None)
    if len(zooms) == 4: found['frameTime'] = zooms[3] * MS_PER_UNIT[time_unit]
    if image.header['sform_code']:
        affine = numpy.diag([-1, -1, 1]) @ image.affine[:3]
        found.update(describe_placement(affine[:, 3], affine[:, :3].T))
    return numpy.asarray(image.dataobj).T, found

def read_nrrd(path):
    header, data = subprocess.check_output(['teem-unu', 'save', '-i', path, '-f', 'nrrd', '-e', 'ascii'], text=True).split('\\n\\n')
    fields, found = dict(re.findall(r'^([a-z ]+): (.*)$', header, re.M)), {}
    parse_vectors = lambda name: numpy.array([text.split(',') for text in re.findall(r'\\((.*?)\\)', fields[name])], float)
    if 'space' in fields:
        assert fields['space'] == 'left-posterior-superior', header
        found = describe_placement(parse_vectors('space origin')[0], parse_vectors('space directions'))
    elif 'spacings' in fields:
        # Teem validates the units, but prints them only beside labels.
        fields['units'] = re.search(r'^units: (.*)$', open(path, encoding='latin1').read(), re.M)[1]
        steps, units = [float(word) for word in fields['spacings'].split()], re.findall(r'"(.*?)"', fields['units'])
        assert units[:2] == ['mm', 'mm'], header
        found['spacing'] = steps[:2]
        if fields['kinds'].endswith('time'): found['frameTime'] = steps[-1] * MS_PER_UNIT[units[-1]]
        elif units[2] == 'mm': found['sliceStep'] = steps[2]
    return numpy.array(data.split(), 'u1'), found

def read_metaimage(path):
    fields = dict(re.findall(r'^(\\w+) = (.*)$', open(path, encoding='latin1').read(), re.M))
    if fields['NDims'] == '4':
        # VTK reads at most three axes.
        pixels, steps = numpy.fromfile(path, 'u1')[-210:], [float(word) for word in fields['ElementSpacing'].split()]
    else:
        reader = vtkMetaImageReader()
        reader.SetFileName(path)
        reader.Update()
        pixels, steps = vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars()), reader.GetOutput().GetSpacing()
    found = dict(spacing=steps[:2]) if 'ElementSpacing' in fields else {}
    if 'Seq_Frame0001_Timestamp' in fields:
        found['frameTime'] = 1000 * (float(fields['Seq_Frame0001_Timestamp']) - float(fields['Seq_Frame0000_Timestamp']))
    elif fields.get('Kinds', '').endswith('time'): found['frameTime'] = steps[-1] * MS_PER_UNIT[fields['AxisUnits'].split()[-1]]
    elif found: found['sliceStep'] = steps[2]
    if 'Offset' in fields:
        found.update(origin=reader.GetOutput().GetOrigin(), directions=numpy.array(fields['TransformMatrix'].split(), float).reshape(3, 3))
    return pixels, found

READERS = dict(dcm=read_dicom, tif=read_tiff, nii=read_nifti, nrrd=read_nrrd, mha=read_metaimage, npy=lambda path: (numpy.load(path), {}))
results = {}
for path in params:
    pixels, found = READERS[path.rsplit('.', 1)[1]](path)
    assert pixels.ravel().tolist() == list(range(210)), path
    results[path] = {key: (numpy.array(value, float).round(5) + 0).tolist() for key, value in found.items() if value is not None and numpy.size(value)}
print(json.dumps(results))`;

/** The calibration fields that each format can store. */
const CAPABILITIES = {
  dcm: ['spacing', 'step', 'placement'],
  tif: ['spacing', 'step'],
  'ome.tif': ['spacing', 'step'],
  nii: ['spacing', 'step', 'placement'],
  nrrd: ['spacing', 'step', 'placement'],
  mha: ['spacing', 'step', 'placement'],
  npy: [],
};

const CALIBRATIONS = {
  cine: {
    spacing: { values: { spacing: SPACING_MM }, name: 'pixel spacing' },
    step: { values: { frameTime: FRAME_TIME_MS }, name: 'frame time' },
  },
  volume: {
    spacing: { values: { spacing: SPACING_MM }, name: 'pixel spacing' },
    step: { values: { sliceStep: SLICE_STEP_MM }, name: 'slice step' },
    placement: { values: { origin: ORIGIN_MM, directions: DIRECTIONS }, name: 'position in space' },
  },
};

const getLongAxes = ({ extraAxes }) => extraAxes.filter(({ size }) => size > 1);

test('a calibrated cine and volume convert between every pair of formats, with a warning for any lost metadata', async (context) => {
  const { directory, path } = createWorkspace();
  runTool(context, 'teem-unu', ['about']);
  runPython(context, WRITE_SOURCES, [directory, FRAME_TIME_MS, SPACING_MM, SLICE_STEP_MM, ORIGIN_MM, DIRECTIONS]);
  const expected = {};
  for (const [subject, calibration] of Object.entries(CALIBRATIONS)) {
    for (const [from, sourceKeys] of Object.entries(CAPABILITIES)) {
      const source = await readStack(path(`${subject}.${from}`));
      const presentKeys = sourceKeys.filter((key) => calibration[key]);
      for (const [to, targetKeys] of Object.entries(CAPABILITIES).filter(([name]) => name !== 'ome.tif')) {
        const output = path(`${subject}-from-${from.replace('.', '-')}.${to}`);
        const { warnings } = await writeStack(output, source);
        const retained = presentKeys.filter((key) => targetKeys.includes(key));
        expected[output] = Object.assign({}, ...retained.map((key) => calibration[key].values));
        const isNonStandard = (key) => subject === 'cine' && key === 'step' && to === 'mha' && from !== 'mha';
        const namedKeys = Object.keys(calibration).filter((key) => warnings.join().includes(calibration[key].name));
        expect(namedKeys, output).toEqual(presentKeys.filter((key) => !retained.includes(key) || isNonStandard(key)));
        if (namedKeys.length === 0) expect(warnings, output).toEqual([]);
        if (!retained.includes('step')) continue;
        const [{ kind, step, unit }] = getLongAxes((await readStack(output)).info);
        expect([kind, unit === 's' ? 1000 * step : step], output).toEqual(
          subject === 'cine' ? ['time', FRAME_TIME_MS] : ['space', SLICE_STEP_MM],
        );
      }
    }
  }
  expect(Object.keys(expected)).toHaveLength(84);
  expect(runPython(context, READ_RESULTS, Object.keys(expected))).toEqual(expected);
});

const createPositionAttributes = (depthsMm) => ({
  PerFrameFunctionalGroupsSequence: depthsMm.map((depthMm) =>
    createDataset({ PlanePositionSequence: [createDataset({ ImagePositionPatient: [1, 2, depthMm] })] }),
  ),
});

describe('axes', () => {
  const SPACE = { size: 3, kind: 'space', step: 0.75 };
  const TIME = { size: 4, kind: 'time', step: 0.04, unit: 's' };
  const CHANNEL = { size: 2, kind: 'channel', step: null };
  const spacingMm = { x: 0.25, y: 0.5 };
  const placement = {
    origin: [1, 2, 3],
    steps: [
      [0.25, 0, 0],
      [0, 0.5, 0],
      [0, 0, 0.75],
    ],
  };

  /** Returns each frame's first sample, keyed by its coordinates along the axes. */
  function indexFrames({ info, frames }) {
    const entries = frames.map((frame, frameIndex) => {
      let remainder = frameIndex;
      const coordinates = getLongAxes(info).map(({ size, kind }) => {
        const coordinate = `${kind} ${remainder % size}`;
        remainder = Math.floor(remainder / size);
        return coordinate;
      });
      return [coordinates.sort().join(), frame[0]];
    });
    return Object.fromEntries(entries);
  }

  test.each([
    [[SPACE, TIME]],
    [[TIME, SPACE]],
    [[CHANNEL, SPACE]],
    [[SPACE, CHANNEL]],
    [[CHANNEL, TIME]],
    [[CHANNEL, SPACE, TIME]],
    [[TIME, CHANNEL, SPACE]],
  ])('retain their kind and step in any axis order, case %#', async (extraAxes) => {
    const sortByKind = (axes) => axes.toSorted((a, b) => a.kind.localeCompare(b.kind));
    for (const fields of [{}, { placement }, { channels: 3 }]) {
      const stack = createTestStack({ spacingMm, extraAxes, ...fields });
      for (const [index, frame] of stack.frames.entries()) frame[0] = index;
      for (const format of ['tiff', 'nifti', 'nrrd', 'metaimage']) {
        const copy = await decodeStack(await encodeStack(stack, format));
        const label = `${format} with ${Object.keys(fields)}`;
        expect(sortByKind(getLongAxes(copy.info)), label).toEqual(sortByKind(extraAxes));
        expect(indexFrames(copy), label).toEqual(indexFrames(stack));
        if (fields.placement && format !== 'tiff') expect(copy.info.placement, label).toEqual(placement);
      }
    }
  });

  test('OME channels remain channels for tifffile and nibabel, and teem reads a time series with a placement', async (context) => {
    const { directory, path } = createWorkspace();
    const prelude = `
import os
os.chdir(params)
czyx = numpy.arange(2 * 3 * 5 * 6, dtype='u1').reshape(2, 3, 5, 6)
arrays = {'CZYX': czyx, 'ZCYX': czyx.swapaxes(0, 1)}
for axes, array in arrays.items():`;
    runPython(
      context,
      `${prelude} tifffile.imwrite(axes + '.ome.tif', array, metadata=dict(axes=axes, PhysicalSizeZ=700))`,
      directory,
    );
    for (const axes of ['CZYX', 'ZCYX']) {
      const source = await readStack(path(`${axes}.ome.tif`));
      for (const extension of ['tif', 'nii'])
        expect((await writeStack(path(`${axes}.${extension}`), source)).warnings).toEqual([]);
    }
    const check = `${prelude}
    series, image = tifffile.TiffFile(axes + '.tif').series[0], nibabel.load(axes + '.nii')
    assert series.axes == axes and numpy.array_equal(series.asarray(), array)
    assert 'PhysicalSizeZ="700"' in series.parent.ome_metadata
    assert numpy.array_equal(image.get_fdata().T, czyx[:, None])
print(json.dumps(float(image.header.get_zooms()[2])))`;
    expect(runPython(context, check, directory)).toBeCloseTo(0.7);
    await writeStack(path('series.nrrd'), createTestStack({ spacingMm, placement, extraAxes: [SPACE, TIME] }));
    const { stdout } = runTool(context, 'teem-unu', ['save', '-i', path('series.nrrd'), '-f', 'nrrd', '-e', 'ascii']);
    expect(stdout).toMatch(/posterior-superior-time\n.*\(0,0,0,0\.04\d*\)\n.*space units: "mm" "mm" "mm" "s"/s);
  });

  test('a DICOM capture with a placement passes dciodvfy, and a series of volumes retains its slice axis', async (context) => {
    const { path } = createWorkspace();
    for (const extraAxes of [[], [SPACE], [TIME], [SPACE, TIME]]) {
      for (const fields of [{}, { placement }, { placement, channels: 3 }]) {
        const { warnings } = await writeStack(path('a.dcm'), createTestStack({ spacingMm, extraAxes, ...fields }));
        const { stderr } = runTool(context, 'dciodvfy', [path('a.dcm')], { mayFail: true });
        expect(stderr.match(/.*Error.*/g), JSON.stringify([extraAxes, fields])).toBeNull();
        expect(warnings).toEqual(extraAxes.length > 1 ? [expect.stringContaining('frame time (0.04 s)')] : []);
      }
    }
    const { info } = await readStack(path('a.dcm'));
    expect(info.extraAxes).toEqual([SPACE, { size: 4, step: null }]);
  });

  test('a frame time with no unit remains a time step, and no unit is assumed', async () => {
    const { path } = createWorkspace();
    const header =
      'NRRD0004\ntype: uint8\ndimension: 3\nsizes: 5 1 2\nencoding: raw\nspacings: 1 2 40\nkinds: space space time\n\n';
    const source = await decodeStack(Buffer.concat([Buffer.from(header), Buffer.alloc(10)]));
    const axis = { size: 2, kind: 'time', step: 40 };
    for (const [name, expectedAxis] of [
      ['a.nii', axis],
      ['a.mha', axis],
      ['a.tif', { ...axis, step: null }],
      ['a.dcm', { size: 2, step: null }],
    ]) {
      const { warnings } = await writeStack(path(name), source);
      expect(getLongAxes((await readStack(path(name))).info), name).toEqual([expectedAxis]);
      expect(warnings, name).toEqual(
        name === 'a.nii' ? [] : [expect.stringContaining('frame time (40, with no unit)')],
      );
    }
  });

  test('warns if the format requires a step that the source lacks', async () => {
    const { path } = createWorkspace();
    for (const name of ['a.nii', 'a.mha', 'a.nrrd', 'a.tif']) {
      const { warnings } = await writeStack(path(name), createTestStack({ spacingMm, frames: 3 }));
      expect(warnings, name).toEqual(/nii|mha/.test(name) ? [expect.stringContaining('no step between')] : []);
    }
  });

  test.each([
    ['a frame time vector', { FrameTimeVector: [0, 39, 40, 41] }, [{ size: 4, kind: 'time', step: 40, unit: 'ms' }]],
    ['a cine rate', { CineRate: 25, SliceThickness: 2 }, [{ size: 4, kind: 'time', step: 40, unit: 'ms' }]],
    [
      'both a slice step and a frame time',
      { FrameTime: 9, SpacingBetweenSlices: 2 },
      [{ size: 4, kind: 'space', step: 2 }],
    ],
    [
      'each slice repeated',
      createPositionAttributes([0, 0, 3, 3]),
      [
        { size: 2, step: null },
        { size: 2, kind: 'space', step: 3 },
      ],
    ],
    [
      'enhanced volumes in time',
      {
        PerFrameFunctionalGroupsSequence: [0, 1, 2, 3].map((index) =>
          createDataset({
            PlanePositionVolumeSequence: [createDataset({ ImagePositionVolume: [0, 0, 0.5 * (index % 2)] })],
            TemporalPositionSequence: [createDataset({ TemporalPositionTimeOffset: 0.1 * (index >> 1) })],
          }),
        ),
      },
      [
        { size: 2, kind: 'space', step: 0.5 },
        { size: 2, kind: 'time', step: 0.1, unit: 's' },
      ],
    ],
  ])('DICOM with %s', async (_, attributes, extraAxes) => {
    const { info } = await decodeStack(createDicomFile({ Rows: 1, Columns: 2, NumberOfFrames: 4, ...attributes }));
    expect(info.extraAxes).toEqual(extraAxes);
  });

  test.for([
    [{ width: 40, height: 50, channels: 3 }, /\(50, 40, 3\) is read as one RGB image; if it contains 3 slices/],
    [{ width: 8, height: 40, frames: 50 }, undefined, 'yzx'],
    [{ width: 48, height: 64, frames: 64 }, undefined, 'yzx'],
    [{ width: 40, height: 50, frames: 3 }],
    [{ width: 40, height: 50, frames: 60 }],
    [{ width: 40, height: 50, frames: 2, channels: 3 }],
  ])(
    'an npy file of %j has its slices last, or gets a warning, as its shape implies',
    async ([fields, message, axes]) => {
      const { info } = await decodeStack(await encodeStack(createTestStack(fields), 'npy'));
      expect(info.warnings).toEqual(message ? [expect.stringMatching(message)] : []);
      expect(info.axes).toBe(axes);
    },
  );

  test.each([
    [{ FrameTimeVector: [0, 30, 40, 50] }, 40],
    [createPositionAttributes([5, 6, 7, 11]), 2],
  ])('uneven intervals give their mean, and a warning in any other format, case %#', async (attributes, step) => {
    const { path } = createWorkspace();
    const source = await decodeStack(createDicomFile({ Rows: 1, Columns: 2, NumberOfFrames: 4, ...attributes }));
    expect(source.info.extraAxes).toMatchObject([{ size: 4, step, irregular: true }]);
    expect((await writeStack(path('a.dcm'), source)).warnings).toEqual([]);
    expect((await writeStack(path('a.nrrd'), source)).warnings).toEqual([expect.stringContaining('uneven intervals')]);
  });

  test('warns if TIFF metadata does not match the page count', async () => {
    const { path } = createWorkspace();
    const stack = createTestStack({ frames: 3 });
    await writeStack(path('a.tif'), stack);
    writeFileSync(path('a.tif'), readFileSync(path('a.tif'), 'latin1').replace('[3,', '[9,'), 'latin1');
    const { info, frames } = await readStack(path('a.tif'));
    expect([info.warnings, concatFrames(frames)]).toEqual([
      [expect.stringMatching(/9 frames, but the file has 3/)],
      concatFrames(stack.frames),
    ]);
  });
});
