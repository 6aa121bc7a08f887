import { getSampleRange } from '../../../data/levels.ts';
import type { FrameSamples, StackInfo } from '../../../data/stack.ts';
import { concatBytes, encodeUtf8, viewBytes } from '../../../util/bytes.ts';
import type { Encoding, WriteContext } from '../format.ts';
import { copySamples, getBytesPerSample, getFrameBytes, getNumericKind } from '../samples.ts';
import { createCapture } from './capture.ts';
import { createDataset, type Dataset, encodeDataset, encodeElementHeader } from './dataset.ts';
import { assignDerivedUids, computeSha256, createPixelAttributes, inheritAttributes } from './derive.ts';
import type { DicomHeader } from './header.ts';
import type { Palette } from './palette.ts';
import { redactDataset } from './redact.ts';
import {
  ATTRIBUTES,
  END_OF_SEQUENCE,
  EXPLICIT_LITTLE_ENDIAN,
  IMPLICIT_LITTLE_ENDIAN,
  ITEM,
  JPEG_LS_LOSSLESS,
  UNDEFINED_LENGTH,
} from './tags.ts';

const IMPLEMENTATION_UID = '2.25.9323967150085831572907615250984545247';
const MAX_NATIVE_BYTES = 2 ** 32 - 2;
const WIDE_COLOUR_WARNING = 'the palette requires 16-bit RGB, which some DICOM viewers reject in an ultrasound image';
const IDENTIFIED_WARNING = "redaction leaves the patient's attributes in DICOM output; other formats get none";

function encodeHeader(dataset: Dataset, transferSyntax: string): Uint8Array {
  const meta = createDataset({
    FileMetaInformationVersion: Uint8Array.of(0, 1),
    MediaStorageSOPClassUID: dataset.getText('SOPClassUID'),
    MediaStorageSOPInstanceUID: dataset.getText('SOPInstanceUID'),
    TransferSyntaxUID: transferSyntax,
    ImplementationClassUID: IMPLEMENTATION_UID,
    ImplementationVersionName: 'SPECKLESS',
  });
  return concatBytes([
    new Uint8Array(128),
    encodeUtf8('DICM'),
    encodeDataset(meta.withValues({ FileMetaInformationGroupLength: encodeDataset(meta, true).length }), true),
    encodeDataset(dataset, transferSyntax !== IMPLICIT_LITTLE_ENDIAN),
  ]);
}

/**
 * Returns a converter to 8-bit RGB, the only RGB that ultrasound objects allow. Scanners' 16-bit palettes contain 8-bit
 * colours multiplied by 256 or 257. Returns undefined for any other palette, whose colours would change.
 */
function createUint8Converter({ colours }: Palette) {
  const factor = [256, 257].find((divisor) => colours.every((value) => value % divisor === 0));
  if (!factor) return undefined;
  const scale = 1 / factor;
  return (frame: FrameSamples) => {
    const narrow = new Uint8ClampedArray(frame.length);
    for (let index = 0; index < frame.length; index++) narrow[index] = scale * (frame[index] as number);
    return new Uint8Array(narrow.buffer);
  };
}

/** Readers ignore the bits above BitsStored, so an unclamped out-of-range value would wrap around. */
function createClamper([low, high]: readonly [number, number]) {
  return (frame: FrameSamples) => {
    const clamped = copySamples(frame);
    for (let index = 0; index < frame.length; index++)
      clamped[index] = Math.min(high, Math.max(low, frame[index] as number));
    return clamped;
  };
}

/** Encodes uncompressed pixel data, or lossless JPEG-LS if that would exceed the 4 GiB limit of an element. */
export async function createEncoding(
  sourceInfo: StackInfo,
  { description, codecs, header, redact }: WriteContext,
): Promise<Encoding> {
  const source = header as DicomHeader | undefined;
  const widePalette = sourceInfo.sampleType === 'uint16' ? source?.palette : undefined;
  const convertToUint8 = widePalette && createUint8Converter(widePalette);
  const info: StackInfo = convertToUint8 ? { ...sourceInfo, sampleType: 'uint8' } : sourceInfo;
  const { width, height, channels, sampleType } = info;
  const bits = 8 * getBytesPerSample(sampleType);
  const isFloat = getNumericKind(sampleType) === 'float';
  const bitsStored = (isFloat || source?.palette ? undefined : source?.dataset.getNumber('BitsStored')) ?? bits;
  const convert =
    convertToUint8 ?? (bitsStored < bits ? createClamper(getSampleRange(sampleType, bitsStored)) : undefined);

  const pixelBytes = info.frames * getFrameBytes(info);
  const compresses = pixelBytes > MAX_NATIVE_BYTES;
  if (compresses && bits > 16)
    throw new Error(`DICOM cannot hold over 4 GiB of ${sampleType}; use .tif, .nrrd or .mha`);
  // An implicit-VR source does not declare its attributes' VRs, so its output is implicit too.
  const explicit = compresses || (source?.explicit ?? true);
  const transferSyntax = compresses ? JPEG_LS_LOSSLESS : explicit ? EXPLICIT_LITTLE_ENDIAN : IMPLICIT_LITTLE_ENDIAN;
  const [tag, wideVr] = ATTRIBUTES[isFloat ? (bits === 32 ? 'FloatPixelData' : 'DoubleFloatPixelData') : 'PixelData'];
  const pixelsStart = compresses
    ? concatBytes([encodeElementHeader(tag, UNDEFINED_LENGTH, 'OB'), encodeElementHeader(ITEM, 0)])
    : encodeElementHeader(tag, pixelBytes + (pixelBytes % 2), explicit ? (bits === 8 ? 'OB' : wideVr) : undefined);

  const { dataset: attributes, lostMetadata } = source
    ? { dataset: inheritAttributes(source), lostMetadata: [] }
    : createCapture(info);
  const dataset = (redact ? redactDataset(attributes) : attributes).withValues(createPixelAttributes(info, bitsStored));
  const isIdentified = dataset.getText('PatientName') || dataset.getText('PatientID');
  const encodeHead = async (contents: string) =>
    concatBytes([encodeHeader(await assignDerivedUids(dataset, description, contents), transferSyntax), pixelsStart]);
  // If the source has no UID, the new UIDs are derived from a hash of the attributes and pixels.
  const hashes = dataset.getText('SOPInstanceUID') ? undefined : [computeSha256(encodeDataset(dataset, true))];
  async function hashAndCompress(samples: FrameSamples): Promise<Uint8Array> {
    hashes?.push(computeSha256(viewBytes(samples)));
    await hashes?.at(-1);
    if (!compresses) return viewBytes(samples);
    const stream = await codecs.run('encodeJpegLs', { width, height, channels, sampleType, samples });
    const padding = new Uint8Array(stream.length % 2);
    return concatBytes([encodeElementHeader(ITEM, stream.length + padding.length), stream, padding]);
  }
  return {
    lostMetadata,
    warnings: [
      ...(widePalette && !convertToUint8 ? [WIDE_COLOUR_WARNING] : []),
      ...(redact && isIdentified ? [IDENTIFIED_WARNING] : []),
    ],
    head: await encodeHead(dataset.getText('SOPInstanceUID')),
    frame(frame) {
      const samples = convert?.(frame) ?? frame;
      return compresses || hashes ? hashAndCompress(copySamples(samples)) : viewBytes(samples);
    },
    tail: [compresses ? encodeElementHeader(END_OF_SEQUENCE, 0) : new Uint8Array(pixelBytes % 2)],
    finalHead: hashes && (async () => encodeHead(String(await computeSha256(concatBytes(await Promise.all(hashes)))))),
  };
}
