import type { FormatName, SampleType, StackInfo, VideoFormatName } from '../../data/stack.ts';
import { createDataView, decodeUtf8 } from '../../util/bytes.ts';
import type { Format, MetadataKey } from './format.ts';
import { hasBytesAt, isNpy, PAIR_EXTENSION } from './signatures.ts';
import { isAvi, isGif, isMatroska, isMp4, isQuickTime, isWebm } from './video-containers.ts';

interface FormatEntry {
  title: string;
  extensions: string[];
  /** Other formats have these extensions too, so a file with one and without the signature is not damaged. */
  sharesExtension?: boolean;
  /** Tests the file's first `HEAD_BYTES` bytes. */
  matchesSignature(head: Uint8Array): boolean;
  load(): Promise<Format>;
  /** Tests whether the format can store all of the stack's samples. Absent for a read-only format. */
  canStore?(info: StackInfo): boolean;
  supportedMetadata?: MetadataKey[];
  /** The format requires its extra axes in the order space, time, channel. */
  sortsAxes?: boolean;
}

export const HEAD_BYTES = 1024;

const hasSampleType = ({ sampleType }: StackInfo, ...types: SampleType[]) => types.includes(sampleType);

/** Legacy files have no preamble, and start with one of the first elements of group 2 or 8. */
function isDicom(head: Uint8Array): boolean {
  const [group, groupHigh, element = 0xff, elementHigh, length = 0] = head;
  const startsElement = (group === 2 || group === 8) && groupHigh === 0 && element <= 0x16 && elementHigh === 0;
  const hasValue =
    /^(UL|CS|UI|OB)$/.test(decodeUtf8(head.subarray(4, 6))) || (length > 0 && hasBytesAt(head, 5, '\0\0\0'));
  return hasBytesAt(head, 128, 'DICM') || (startsElement && hasValue && decodeUtf8(head).includes('1.2.840.10008'));
}

const isNifti = (head: Uint8Array) =>
  ['+', 'i'].some((kind) => hasBytesAt(head, 344, `n${kind}1\0`) || hasBytesAt(head, 4, `n${kind}2\0\r\n`));

/** Analyze 7.5 has no signature. Its header file starts with its own size, 348, and declares 1 to 7 axes. */
const isAnalyze = (head: Uint8Array) =>
  head.length >= 348 &&
  head.length < HEAD_BYTES &&
  [true, false].some((littleEndian) => {
    const rank = createDataView(head).getInt16(40, littleEndian);
    return createDataView(head).getInt32(0, littleEndian) === 348 && rank >= 1 && rank <= 7;
  });

const BMP_HEADER_SIZES = [12, 16, 40, 52, 56, 64, 108, 124];

const createVideoEntry = (
  title: string,
  extensions: string[],
  matchesSignature: FormatEntry['matchesSignature'],
): FormatEntry => ({
  ...{ title, extensions, matchesSignature },
  load: () => import('./video.ts'),
  // 16-bit grey often fills a small part of its range, which a player would show as black.
  canStore: (info) =>
    info.channels === 3 ? hasSampleType(info, 'uint8', 'uint16') : info.channels === 1 && hasSampleType(info, 'uint8'),
});

const VIDEO_FORMATS: Record<VideoFormatName, FormatEntry> = {
  mp4: createVideoEntry('MP4', ['.mp4', '.m4v'], isMp4),
  mov: createVideoEntry('QuickTime', ['.mov'], isQuickTime),
  avi: createVideoEntry('AVI', ['.avi'], isAvi),
  mkv: createVideoEntry('Matroska', ['.mkv'], isMatroska),
  webm: createVideoEntry('WebM', ['.webm'], isWebm),
  gif: createVideoEntry('GIF', ['.gif'], isGif),
};

export const isVideoFormat = (format?: FormatName): format is VideoFormatName =>
  format !== undefined && format in VIDEO_FORMATS;

/** The image formats, in detection order. DICOM is first because its preamble may contain a TIFF header. */
export const FORMAT_REGISTRY: Record<FormatName, FormatEntry> = {
  dicom: {
    title: 'DICOM',
    extensions: ['.dcm', '.dicom'],
    matchesSignature: isDicom,
    load: () => import('./dicom/index.ts'),
    // The limits of a Secondary Capture object. A DICOM source retains its SOP class.
    canStore: (info) =>
      info.channels === 1
        ? hasSampleType(info, 'uint8', 'uint16') || (info.frames === 1 && hasSampleType(info, 'int16'))
        : info.channels === 3 && hasSampleType(info, 'uint8'),
    supportedMetadata: ['spacingMm', 'placement'],
    sortsAxes: true,
  },
  tiff: {
    title: 'TIFF',
    extensions: ['.tif', '.tiff'],
    matchesSignature: (head) => ['II*\0', 'MM\0*', 'II+\0', 'MM\0+'].some((magic) => hasBytesAt(head, 0, magic)),
    load: () => import('./tiff/index.ts'),
    canStore: () => true,
    supportedMetadata: ['spacingMm'],
  },
  png: {
    title: 'PNG',
    extensions: ['.png'],
    matchesSignature: (head) => hasBytesAt(head, 0, '\x89PNG'),
    load: () => import('./png.ts'),
    canStore: (info) => info.frames === 1 && hasSampleType(info, 'uint8', 'uint16'),
    supportedMetadata: ['spacingMm'],
  },
  jpeg: {
    title: 'JPEG',
    extensions: ['.jpg', '.jpeg'],
    matchesSignature: (head) => hasBytesAt(head, 0, '\xff\xd8\xff'),
    load: () => import('./jpeg.ts'),
    canStore: (info) => info.frames === 1 && hasSampleType(info, 'uint8') && info.channels % 2 === 1,
  },
  bmp: {
    title: 'BMP',
    extensions: ['.bmp'],
    matchesSignature: (head) =>
      hasBytesAt(head, 0, 'BM') && BMP_HEADER_SIZES.includes(head[14] ?? 0) && hasBytesAt(head, 15, '\0\0\0'),
    load: () => import('./bmp.ts'),
  },
  nifti: {
    title: 'NIfTI',
    extensions: ['.nii', '.nii.gz'],
    matchesSignature: (head) => isNifti(head) || isAnalyze(head),
    load: () => import('./nifti.ts'),
    canStore: (info) => info.channels === 1 || (info.channels > 2 && hasSampleType(info, 'uint8')),
    supportedMetadata: ['spacingMm', 'placement', 'rescale'],
    sortsAxes: true,
  },
  nrrd: {
    title: 'NRRD',
    extensions: ['.nrrd', '.nhdr'],
    matchesSignature: (head) => /^NRRD000\d/.test(decodeUtf8(head)),
    load: () => import('./nrrd.ts'),
    canStore: () => true,
    supportedMetadata: ['spacingMm', 'placement'],
  },
  metaimage: {
    title: 'MetaImage',
    extensions: ['.mha', '.mhd'],
    matchesSignature: (head) => /^\s*(\w+[ \t]*=.*[\r\n]+)*(ObjectType|NDims)[ \t]*=/i.test(decodeUtf8(head)),
    load: () => import('./metaimage.ts'),
    canStore: () => true,
    supportedMetadata: ['spacingMm', 'placement'],
    sortsAxes: true,
  },
  npy: {
    title: 'npy',
    extensions: ['.npy'],
    matchesSignature: isNpy,
    load: () => import('./npy.ts'),
    canStore: () => true,
  },
  heidelberg: {
    title: 'Heidelberg',
    extensions: ['.vol'],
    sharesExtension: true,
    matchesSignature: (head) => hasBytesAt(head, 0, 'HSF-OCT-'),
    load: () => import('./heidelberg.ts'),
    // It is written only from a source of the same format.
    canStore: () => false,
  },
  matlab: {
    title: 'MATLAB',
    extensions: ['.mat'],
    sharesExtension: true,
    matchesSignature: (head) => /^MATLAB \d\.\d MAT-file/.test(decodeUtf8(head.subarray(0, 32))),
    load: () => import('./matlab.ts'),
  },
  ...VIDEO_FORMATS,
};

export const FORMAT_NAMES = Object.keys(FORMAT_REGISTRY) as FormatName[];

/** Removes the extension of any readable format. */
export function removeImageExtension(fileName: string): string {
  const extensions = FORMAT_NAMES.flatMap((name) => FORMAT_REGISTRY[name].extensions);
  const extension = extensions.find((suffix) => fileName.toLowerCase().endsWith(suffix));
  return extension ? fileName.slice(0, -extension.length) : fileName.replace(PAIR_EXTENSION, '');
}

/** Returns the format that the extension of `fileName` denotes, ignoring case. */
export const findFormatByExtension = (fileName: string) =>
  FORMAT_NAMES.find((name) =>
    FORMAT_REGISTRY[name].extensions.some((suffix) => fileName.toLowerCase().endsWith(suffix)),
  );

/** Returns the format that a file with this name is certain to have, unless it is damaged. */
export function findExpectedFormat(fileName: string): FormatName | undefined {
  const format = findFormatByExtension(fileName);
  return format && !FORMAT_REGISTRY[format].sharesExtension ? format : undefined;
}
