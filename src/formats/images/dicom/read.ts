import { getSampleRange } from '../../../data/levels.ts';
import { type FrameSamples, NotAnImageError, type StackInfo } from '../../../data/stack.ts';
import { type ByteSource, concatBytes, readExactBytes } from '../../../util/bytes.ts';
import { computeSum } from '../../../util/math.ts';
import { mapInOrder } from '../../../util/ordered-queue.ts';
import { computeMaxFramesInFlight } from '../codecs.ts';
import type { ReadContext } from '../format.ts';
import {
  createRawFrameReader,
  describeStack,
  getBytesPerSample,
  getFrameBytes,
  getNumericKind,
  MAX_FRAME_BYTES,
  requireSampleType,
  swapBytes,
} from '../samples.ts';
import { readCalibration } from './calibration.ts';
import type { Dataset } from './dataset.ts';
import { type Fragment, listFragments } from './fragments.ts';
import type { DicomHeader } from './header.ts';
import { readPalette } from './palette.ts';
import { type ElementHeader, type ParsedDicom, parseDicom } from './parse.ts';
import { type Codec, finishNativeFrame, type PixelLayout } from './pixels.ts';
import { getTag, UNDEFINED_LENGTH } from './tags.ts';
import { findVideoCodec, openEmbeddedVideo } from './video.ts';

/** Keyed by the transfer syntax UID's suffix after `1.2.840.10008.1.2.`. Syntaxes with a `method` may be lossy. */
const COMPRESSED_SYNTAXES: Record<string, { codec: Codec; method?: string }> = {
  '5': { codec: 'rle' },
  '4.50': { codec: 'jpeg', method: 'ISO_10918_1' },
  '4.51': { codec: 'jpeg', method: 'ISO_10918_1' },
  '4.57': { codec: 'losslessJpeg' },
  '4.70': { codec: 'losslessJpeg' },
  '4.80': { codec: 'jpegLs' },
  '4.81': { codec: 'jpegLs', method: 'ISO_14495_1' },
  '4.90': { codec: 'jpeg2000' },
  '4.91': { codec: 'jpeg2000', method: 'ISO_15444_1' },
};

/** The SOP classes of CT, ultrasound, MR, secondary capture and ophthalmic tomography. */
const IMAGE_CLASSES = /^1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|3\.1|4|6\.[12]|7(\.\d)?|77\.1\.5\.4)$/;
const CHANNELS = new Map([
  ...['MONOCHROME1', 'MONOCHROME2', 'PALETTE COLOR'].map((name) => [name, 1] as const),
  ...['RGB', 'YBR_FULL', 'YBR_FULL_422', 'YBR_RCT', 'YBR_ICT'].map((name) => [name, 3] as const),
]);

function getCompression(meta: Dataset) {
  const [, suffix = ''] = /^1\.2\.840\.10008\.1\.2\.([\d.]{1,10})$/.exec(meta.getText('TransferSyntaxUID')) ?? [];
  const compression = COMPRESSED_SYNTAXES[suffix];
  if (compression) return compression;
  throw new Error(
    `transfer syntax ${suffix && `1.2.840.10008.1.2.${suffix} `}is not supported; decompress it first, with gdcmconv --raw`,
  );
}

function readLayout(dataset: Dataset, pixels: ElementHeader): PixelLayout {
  const isFloat = pixels.tag !== getTag('PixelData');
  const signed = dataset.getNumber('PixelRepresentation') === 1;
  const bits = dataset.getNumber('BitsAllocated') ?? 0;
  const sampleType = requireSampleType(isFloat ? 'float' : signed ? 'int' : 'uint', bits);
  const channels = dataset.getNumber('SamplesPerPixel') ?? 1;
  const photometric = dataset.getText('PhotometricInterpretation').toUpperCase();
  if (CHANNELS.get(photometric) !== channels || (photometric.startsWith('YBR_FULL') && sampleType !== 'uint8')) {
    throw new Error(
      `PhotometricInterpretation is not supported with ${channels} x ${sampleType} samples; use monochrome, palette, RGB or full-range YBR`,
    );
  }
  const bitsStored = (isFloat ? bits : dataset.getNumber('BitsStored')) ?? bits;
  const highBit = Math.max(bitsStored - 1, (isFloat ? 0 : dataset.getNumber('HighBit')) ?? 0);
  if (bitsStored < 1 || highBit >= bits)
    throw new Error(`BitsStored (${bitsStored}) and HighBit (${highBit}) do not fit in BitsAllocated (${bits})`);
  return {
    ...{ channels, sampleType, photometric, bitsStored, highBit },
    width: dataset.getNumber('Columns') ?? 0,
    height: dataset.getNumber('Rows') ?? 0,
    planar: dataset.getNumber('PlanarConfiguration') === 1,
    palette: photometric === 'PALETTE COLOR' ? readPalette(dataset, signed) : undefined,
  };
}

const MODALITIES = new Map<string, StackInfo['modality']>([
  ...['US', 'IVUS'].map((code) => [code, 'ultrasound'] as const),
  ...['OPT', 'OCT', 'IVOCT'].map((code) => [code, 'oct'] as const),
]);
/** The SOP classes of ophthalmic tomography and intravascular OCT. */
const OCT_CLASSES = /^1\.2\.840\.10008\.5\.1\.4\.1\.1\.(77\.1\.5\.4|14\.[12])$/;

const readModality = (dataset: Dataset) =>
  OCT_CLASSES.test(dataset.getText('SOPClassUID')) ? 'oct' : MODALITIES.get(dataset.getText('Modality').toUpperCase());

/** The padding attributes are signed if the samples are signed, regardless of their VR. */
function readPadding(dataset: Dataset, { sampleType, channels, palette }: PixelLayout): StackInfo['padding'] {
  const prefix = sampleType === 'float32' ? 'Float' : sampleType === 'float64' ? 'DoubleFloat' : '';
  const value = dataset.getNumber(`${prefix}PixelPaddingValue`);
  if (value === undefined || Number.isNaN(value) || channels > 1 || palette) return undefined;
  const limits = [value, dataset.getNumber(`${prefix}PixelPaddingRangeLimit`) ?? value].map((limit) =>
    getNumericKind(sampleType) === 'int' ? (limit << 16) >> 16 : limit,
  );
  return [Math.min(...limits), Math.max(...limits)];
}

function parseStackInfo(dataset: Dataset, layout: PixelLayout): StackInfo {
  const { width, height, channels, sampleType, palette, bitsStored } = layout;
  const info = describeStack({
    ...{
      width,
      height,
      frames: dataset.getNumber('NumberOfFrames') ?? 1,
      inverted: layout.photometric === 'MONOCHROME1',
    },
    ...(palette
      ? { channels: 3, sampleType: requireSampleType('uint', 8 * palette.colours.BYTES_PER_ELEMENT) }
      : { channels, sampleType }),
    ...(!palette &&
      getNumericKind(sampleType) !== 'float' && { declaredRange: [...getSampleRange(sampleType, bitsStored)] }),
  });
  return {
    ...info,
    ...readCalibration(dataset, info),
    padding: readPadding(dataset, layout),
    modality: readModality(dataset),
    ...(dataset.getText('Modality') === 'SEG' && { isSegmentation: true }),
  };
}

function createNativeFrameReader(
  { openDatasetSource, littleEndian }: ParsedDicom,
  pixels: ElementHeader,
  layout: PixelLayout,
  frames: number,
) {
  if (/YBR_.CT/.test(layout.photometric))
    throw new Error(`PhotometricInterpretation ${layout.photometric} requires JPEG 2000 pixel data`);
  const isSubsampled = layout.photometric === 'YBR_FULL_422' && pixels.length < frames * getFrameBytes(layout);
  const shape = { ...layout, frames, channels: isSubsampled ? 2 : layout.channels };
  const excessBytes = pixels.length - frames * getFrameBytes(shape);
  if (
    excessBytes < 0 ||
    (excessBytes > 1 && excessBytes >= getFrameBytes(shape)) ||
    (isSubsampled && layout.width % 2 === 1)
  ) {
    throw new Error(
      `the pixel data has ${pixels.length} bytes, but the header requires ${frames * getFrameBytes(shape)}`,
    );
  }
  // A big-endian file with VR OW stores 8-bit samples in 16-bit words, which swaps each pair.
  const swapsPairs = !littleEndian && pixels.vr === 'OW' && getBytesPerSample(layout.sampleType) === 1;
  const openPixelData = () => (swapsPairs ? createByteSwappedSource(openDatasetSource()) : openDatasetSource());
  const stored = createRawFrameReader(shape, { open: openPixelData, offset: pixels.offset, littleEndian });
  return async function* (): AsyncGenerator<FrameSamples> {
    for await (const words of stored()) yield finishNativeFrame(words, layout);
  };
}

const createByteSwappedSource = (source: ByteSource): ByteSource => ({
  size: source.size,
  async read(offset, length) {
    const alignmentBytes = offset % 2;
    const words = await source.read(offset - alignmentBytes, 2 * Math.ceil((alignmentBytes + length) / 2));
    return swapBytes(words, 2).subarray(alignmentBytes, alignmentBytes + length);
  },
});

/**
 * Groups the fragments by frame. Offset tables are often empty or incorrect, so frame boundaries are detected from the
 * codestream signatures.
 */
function groupFragments(fragments: Fragment[], frames: number): Fragment[][] {
  const groups: Fragment[][] = [];
  for (const fragment of fragments) {
    if (fragment.length > MAX_FRAME_BYTES)
      throw new RangeError(`a compressed frame of ${fragment.length} bytes exceeds the limit of 1 GiB`);
    if (groups.length === 0 || fragments.length <= frames || fragment.startsFrame) groups.push([]);
    groups.at(-1)?.push(fragment);
  }
  if (groups.length !== frames)
    throw new Error(`the pixel data has ${groups.length} compressed frames, but NumberOfFrames is ${frames}`);
  return groups;
}

const getSeriesUid = (dataset: Dataset) => dataset.getText('SeriesInstanceUID') || undefined;

function describeLoss(method: string, info: StackInfo, fragments: Fragment[]): DicomHeader['loss'] {
  return { method, ratio: (info.frames * getFrameBytes(info)) / computeSum(fragments.map(({ length }) => length)) };
}

/** Returns undefined unless the transfer syntax is a video's. */
async function readVideoStack(parsed: ParsedDicom, pixels: ElementHeader, { openVideo }: ReadContext) {
  const codec = findVideoCodec(parsed.meta.getText('TransferSyntaxUID'));
  if (!codec) return undefined;
  if (!openVideo)
    throw new Error(
      `the pixel data is ${codec.name} video, which only openStackFile of speckless/node reads, with ffmpeg`,
    );
  const source = parsed.openDatasetSource();
  const fragments = await listFragments(source, pixels.offset);
  const { video, decodedDataset: dataset } = await openEmbeddedVideo(openVideo, parsed.dataset, source, fragments);
  const declared = parseStackInfo(dataset, readLayout(dataset, pixels));
  const info: StackInfo = {
    ...video.info,
    ...declared,
    extraAxes: declared.extraAxes?.[0]?.step ? declared.extraAxes : video.info.extraAxes,
    warnings: [...video.info.warnings, ...declared.warnings],
    lossy: { method: codec.method },
  };
  const header: DicomHeader = { dataset, explicit: parsed.explicit, loss: describeLoss(codec.method, info, fragments) };
  return { info, series: getSeriesUid(dataset), header: () => header, frames: video.frames };
}

export async function readStack(source: ByteSource, context: ReadContext) {
  const { codecs } = context;
  const parsed = await parseDicom(source);
  const { meta, dataset, pixels, explicit } = parsed;
  if (!pixels) {
    const sopClass = dataset.getText('SOPClassUID') || meta.getText('MediaStorageSOPClassUID');
    if (!sopClass || IMAGE_CLASSES.test(sopClass) || dataset.has('BitsAllocated'))
      throw new Error('the file ends before the pixel data');
    throw new NotAnImageError('a DICOM file with no image, such as a report or a directory');
  }
  if (dataset.getText('Modality') === 'SEG' && dataset.getNumber('BitsAllocated') === 1) {
    throw new NotAnImageError('a binary DICOM segmentation, not an image');
  }
  const videoStack = await readVideoStack(parsed, pixels, context);
  if (videoStack) return videoStack;
  const compression = pixels.length === UNDEFINED_LENGTH ? getCompression(meta) : undefined;
  const layout = readLayout(dataset, pixels);
  const info = parseStackInfo(dataset, layout);
  const header: DicomHeader = { dataset, explicit, palette: layout.palette };
  const lossyFlag = dataset.getText('LossyImageCompression');
  if (lossyFlag === '01') info.lossy = {};
  const commonFields = { info, series: getSeriesUid(dataset), header: () => header };
  if (!compression) return { ...commonFields, frames: createNativeFrameReader(parsed, pixels, layout, info.frames) };

  const { codec, method } = compression;
  const datasetSource = parsed.openDatasetSource();
  const frameFragments = groupFragments(await listFragments(datasetSource, pixels.offset), info.frames);
  // JPEG-LS and JPEG 2000 may be lossless under either of their syntaxes.
  if (method && (codec === 'jpeg' || lossyFlag !== '00')) {
    header.loss = describeLoss(method, { ...info, ...layout }, frameFragments.flat());
    info.lossy = { method };
  }
  const decodeFragments = async (fragments: Fragment[]) => {
    const parts = await Promise.all(
      fragments.map(({ offset, length }) => readExactBytes(datasetSource, offset, length)),
    );
    return codecs.run('decodeDicomFrame', { codec, layout, stream: concatBytes(parts) });
  };
  return {
    ...commonFields,
    frames: () => mapInOrder(frameFragments, computeMaxFramesInFlight(codecs, getFrameBytes(info)), decodeFragments),
  };
}
