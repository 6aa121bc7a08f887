import type { StackInfo } from '../../../data/stack.ts';
import { concatBytes, createDataView, encodeUtf8 } from '../../../util/bytes.ts';
import { getBytesPerSample, getNumericKind } from '../samples.ts';
import { createDataset, Dataset, type Values } from './dataset.ts';
import type { DicomHeader } from './header.ts';
import { SECONDARY_CAPTURE } from './tags.ts';

export const computeSha256 = async (bytes: Uint8Array) =>
  new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as BufferSource));

/** Derives a fixed-length UID from the hash of `parts`, in the form `2.25.` followed by a version 8 UUID. */
async function deriveUid(...parts: string[]): Promise<string> {
  const hash = createDataView(await computeSha256(encodeUtf8(JSON.stringify(parts))));
  const high = (hash.getBigUint64(0) & ~0xf000n) | 0x8000n | (1n << 63n);
  const low = (hash.getBigUint64(8) >> 2n) | (1n << 63n);
  return `2.25.${(high << 64n) | low}`;
}

const createCodeSequence = (CodeValue: string, CodeMeaning: string) => [
  createDataset({ CodeValue, CodingSchemeDesignator: 'DCM', CodeMeaning }),
];

/** Attributes that describe the source instance or its pixel data, and are invalid in a derived object. */
const STALE_TAG_RANGES: [number, number][] = [
  [0x00000000, 0x0007ffff], // commands and file meta information
  [0x00080012, 0x00080014], // instance creation
  [0x00083002, 0x00083002], // available transfer syntax
  [0x00280106, 0x00280111], // smallest and largest values
  [0x00603000, 0x00603000], // histograms
  [0x00880200, 0x00880200], // icon
  [0x4ffe0001, 0x4ffe0001], // signature parameters
  [0x7fe00000, 0xffffffff], // offset tables
];
const PALETTE_TAG_RANGES: [number, number][] = [
  [0x00280120, 0x00280121], // padding value
  [0x00281050, 0x00281224], // window, rescale and the palette itself
];
/** A capture with no body part, anatomic region or laterality must have an empty Laterality attribute. */
const LATERALITY_TAGS = [0x00180015, 0x00082218, 0x00200060, 0x00200062];
const REGION_PIXEL_COMPONENTS: [number, number] = [0x00186044, 0x00186060];

const markImageTypeDerived = (type: string) => ['DERIVED', ...type.split('\\').slice(1)].join('\\');

/** Marks FrameType as DERIVED at any depth. An enhanced object repeats ImageType there for its frames. */
function markFramesDerived(dataset: Dataset): Dataset {
  const elements = new Map(dataset.elements);
  for (const [tag, { vr, value }] of elements) {
    if (Array.isArray(value)) elements.set(tag, { vr, value: value.map(markFramesDerived) });
  }
  return new Dataset(elements).withValues(
    dataset.has('FrameType') ? { FrameType: markImageTypeDerived(dataset.getText('FrameType')) } : {},
  );
}

/**
 * Adds a prefix and suffix to existing text, as bytes because that text is in the file's character set. Returns
 * `fallback` if the existing text is empty or the result exceeds `maxBytes`.
 */
function wrapOldText(parts: [string, Uint8Array, string], maxBytes: number, fallback: string): Uint8Array {
  const [prefix, padded, suffix] = parts;
  const oldText = padded.subarray(0, 1 + padded.findLastIndex((byte) => byte !== 0x20 && byte !== 0));
  const combined = concatBytes([encodeUtf8(prefix), oldText, encodeUtf8(suffix)]);
  return oldText.length > 0 && combined.length <= maxBytes ? combined : encodeUtf8(fallback.slice(0, maxBytes));
}

function getLossyCompressionAttributes({ dataset, loss }: DicomHeader): Values {
  if (!loss || dataset.getText('LossyImageCompression') === '01') return {};
  const LossyImageCompressionRatio = Number(loss.ratio.toPrecision(3));
  return { LossyImageCompression: '01', LossyImageCompressionMethod: loss.method, LossyImageCompressionRatio };
}

/** Returns the source's attributes without the stale ones, plus a reference to the source instance. */
export function inheritAttributes(header: DicomHeader): Dataset {
  const { dataset: source, palette } = header;
  let dataset = markFramesDerived(source.withoutTagRanges(...STALE_TAG_RANGES, ...(palette ? PALETTE_TAG_RANGES : [])));
  if (palette && source.has('SequenceOfUltrasoundRegions')) {
    const regions = source
      .getItems('SequenceOfUltrasoundRegions')
      .map((item) => item.withoutTagRanges(REGION_PIXEL_COMPONENTS));
    dataset = dataset.withValues({ SequenceOfUltrasoundRegions: regions });
  }
  const [, role = 'SECONDARY', ...otherValues] = source.getText('ImageType').split('\\');
  // ImageType must remain PRIMARY in enhanced objects and in some other modalities.
  const isPlainUltrasound = source.getText('Modality') === 'US' && !source.has('SharedFunctionalGroupsSequence');
  const SOPClassUID = source.getText('SOPClassUID') || SECONDARY_CAPTURE;
  const reference = createDataset({
    ReferencedSOPClassUID: SOPClassUID,
    ReferencedSOPInstanceUID: source.getText('SOPInstanceUID'),
    PurposeOfReferenceCodeSequence: createCodeSequence('121322', 'Source image for image processing operation'),
  });
  return dataset.withValues({
    SOPClassUID,
    ImageType: ['DERIVED', isPlainUltrasound ? 'SECONDARY' : role, ...otherValues].join('\\'),
    SourceImageSequence: source.getText('SOPInstanceUID') ? [reference] : undefined,
    Laterality:
      SOPClassUID === SECONDARY_CAPTURE && !LATERALITY_TAGS.some((tag) => source.elements.has(tag)) ? '' : undefined,
    ...getLossyCompressionAttributes(header),
  });
}

export function createPixelAttributes(
  { width, height, channels, sampleType, inverted }: StackInfo,
  bitsStored: number,
): Values {
  const kind = getNumericKind(sampleType);
  return {
    ...{ Columns: width, Rows: height, SamplesPerPixel: channels, BitsAllocated: 8 * getBytesPerSample(sampleType) },
    PhotometricInterpretation: channels === 3 ? 'RGB' : inverted ? 'MONOCHROME1' : 'MONOCHROME2',
    PlanarConfiguration: channels === 3 ? 0 : undefined,
    ...(kind !== 'float' && {
      BitsStored: bitsStored,
      HighBit: bitsStored - 1,
      PixelRepresentation: Number(kind === 'int'),
    }),
  };
}

/**
 * Assigns new instance and series UIDs. They are derived from the source UIDs and `description`, so reruns are
 * deterministic and the files of a series share one series UID. `contents` replaces a missing source UID.
 */
export async function assignDerivedUids(dataset: Dataset, description: string, contents: string): Promise<Dataset> {
  const deriveReplacementUid = (keyword: 'SOPInstanceUID' | 'SeriesInstanceUID' | 'ConcatenationUID') =>
    deriveUid(keyword, dataset.getText(keyword) || contents, description);
  const needsFrameOfReference =
    !dataset.has('SOPInstanceUID') && dataset.has('FrameOfReferenceUID') && !dataset.getText('FrameOfReferenceUID');
  return dataset.withValues({
    SOPInstanceUID: await deriveReplacementUid('SOPInstanceUID'),
    SeriesInstanceUID: await deriveReplacementUid('SeriesInstanceUID'),
    ConcatenationUID: dataset.has('ConcatenationUID') ? await deriveReplacementUid('ConcatenationUID') : undefined,
    FrameOfReferenceUID: needsFrameOfReference ? await deriveUid('FrameOfReferenceUID', contents) : undefined,
    StudyInstanceUID: dataset.getText('StudyInstanceUID') || (await deriveUid('StudyInstanceUID', contents)),
    SeriesDescription: wrapOldText(['Despeckled: ', dataset.getBytes('SeriesDescription'), ''], 64, 'Despeckled'),
    DerivationDescription: wrapOldText(
      ['', dataset.getBytes('DerivationDescription'), `; ${description}`],
      1024,
      description,
    ),
    DerivationCodeSequence: [
      ...dataset.getItems('DerivationCodeSequence'),
      ...createCodeSequence('113087', 'Smoothing'),
    ],
  });
}
