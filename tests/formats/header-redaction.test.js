import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createStackFile } from '../../src/node/stack-files.ts';
import { createWorkspace } from '../support/cli.js';
import { readStack, runPython, runTool } from '../support/stacks.js';

const WRITE_SOURCES = `
import os
from pydicom.dataset import Dataset, FileMetaDataset
os.chdir(params)
NAME = 'Secret'
pixels = numpy.arange(2 * 6 * 8, dtype='u1').reshape(2, 6, 8)
def create_dataset(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset
for name, is_implicit in [('explicit.dcm', False), ('implicit.dcm', True)]:
    icon = create_dataset(Rows=2, Columns=3, BitsAllocated=8, PixelData=NAME.encode())
    dataset = create_dataset(SOPClassUID='1.2.840.10008.5.1.4.1.1.3.1', SOPInstanceUID='1.2.3', PatientID='17', NumberOfFrames=2,
        Rows=6, Columns=8, SamplesPerPixel=1, PhotometricInterpretation='MONOCHROME2', BitsAllocated=8, BitsStored=8, HighBit=7,
        PixelRepresentation=0, PixelSpacing=[2, 3], FrameTime=40, PixelData=pixels.tobytes(),
        ImageComments=NAME, PatientComments=NAME, SeriesDescription=NAME, DerivationDescription=NAME, EncapsulatedDocument=NAME.encode(),
        ReferencedImageSequence=[create_dataset(IconImageSequence=[icon])],
        GraphicAnnotationSequence=[create_dataset(TextObjectSequence=[create_dataset(UnformattedTextValue=NAME)])])
    for tag in [0x60003000, 0x601e3000, 0x50003000]: dataset.add_new(tag, 'OW', NAME.encode())
    dataset.add_new(0x60000022, 'LO', NAME)
    dataset.private_block(0x29, 'VENDOR', create=True).add_new(0x10, 'OB', NAME.encode())
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = '1.2.840.10008.1.2' + ('' if is_implicit else '.1')
    dataset.is_little_endian, dataset.is_implicit_VR = True, is_implicit
    dataset.save_as(name, write_like_original=False)

for name, kind in [('one.nii', nibabel.Nifti1Image), ('two.nii', nibabel.Nifti2Image), ('pair.hdr', nibabel.Nifti1Pair), ('analyze.hdr', nibabel.AnalyzeImage)]:
    image = kind(pixels.T, numpy.diag([3, 2, 4, 1]))
    for field in image.header:
        if image.header[field].dtype.kind == 'S' and image.header[field].itemsize >= len(NAME) and field != 'magic': image.header[field] = NAME
    if kind is not nibabel.AnalyzeImage: image.header.extensions.append(nibabel.nifti1.Nifti1Extension('comment', NAME.encode()))
    image.to_filename(name)

tifffile.imwrite('imagej.tif', pixels, imagej=True, resolution=(0.5, 0.25), metadata=dict(axes='TYX', unit='mm', finterval=0.04, patient=NAME, vunit=NAME, Info=NAME))
tifffile.imwrite('a.ome.tif', pixels, metadata=dict(axes='ZYX', Name=NAME, Description=NAME, PhysicalSizeZ=700))
def write_text_header(name, *lines):
    open(name, 'wb').write('\\n'.join([*lines, '']).encode() + pixels.tobytes())
TRANSFORM = 'Seq_Frame0000_ProbeToTrackerTransform'
write_text_header('a.nrrd', 'NRRD0004', f'# {NAME}', f'content: {NAME}', 'type: uint8', 'dimension: 3', 'sizes: 8 6 2', 'encoding: raw', 'spacings: 500 2 40',
    'units: "um" "mm" "ms"', f'labels: "x" "y" "{NAME}"', f'sample units: {NAME}', f'patient:={NAME}', f'type:={NAME}', f'Seq_Frame0000_Status:={NAME}', TRANSFORM + ':=1 -2e-3', '')
write_text_header('a.mha', 'ObjectType = Image', 'NDims = 3', f'Comment = {NAME}', f'Name = {NAME}', f'0010|0010 = {NAME}', f'PatientName = {NAME}', 'DimSize = 8 6 2',
    'ElementSpacing = 1 2 3', 'Offset = 4 5 6', TRANSFORM + ' = 1 -2e-3', 'ElementType = MET_UCHAR', 'ElementDataFile = LOCAL')`;

const READ_RESULTS = `
readers = dict(dcm=lambda path: pydicom.dcmread(path).pixel_array, tif=tifffile.imread, nii=lambda path: nibabel.load(path).get_fdata().T)
print(json.dumps([float(readers[path[-3:]](path).sum()) for path in params]))`;

test('redaction removes free text and embedded images from every header, and preserves the geometry', async (context) => {
  const { directory, path } = createWorkspace();
  runPython(context, WRITE_SOURCES, directory);
  const names = [
    'explicit.dcm',
    'implicit.dcm',
    'one.nii',
    'two.nii',
    'pair.hdr',
    'analyze.hdr',
    'imagej.tif',
    'a.ome.tif',
  ];
  const getOutput = (name) => path(`redacted-${name.replace('.hdr', '.nii')}`);
  for (const name of [...names, 'a.nrrd', 'a.mha']) {
    const source = await readStack(path(name));
    for (const redact of [false, true]) {
      await using writer = await createStackFile(getOutput(name), source, { description: 'test', redact });
      for (const frame of source.frames) await writer.append(frame);
      await writer.finish();
      // OME's XML is never copied.
      expect(readFileSync(getOutput(name)).includes('Secret'), name).toBe(!redact && name !== 'a.ome.tif');
      expect(await readStack(getOutput(name)), name).toMatchObject({ info: source.info, frames: source.frames });
      expect(writer.warnings, name).toEqual(
        redact && name.endsWith('.dcm') ? [expect.stringContaining("leaves the patient's attributes")] : [],
      );
    }
  }
  expect(runPython(context, READ_RESULTS, names.map(getOutput))).toEqual(names.map(() => (96 * 95) / 2));
  runTool(context, 'teem-unu', ['minmax', getOutput('a.nrrd')]);
  for (const name of ['a.nrrd', 'a.mha'])
    expect(readFileSync(getOutput(name), 'latin1')).toMatch(/Transform.{2,3}1 -2e-3/);
});
