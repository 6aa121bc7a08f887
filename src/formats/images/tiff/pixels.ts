import { type FrameSamples, SAMPLE_ARRAYS } from '../../../data/stack.ts';
import { concatBytes, createTruncatedFileError, viewBytes } from '../../../util/bytes.ts';
import { inflateWithLimit, MAX_DEFLATE_RATIO } from '../deflate.ts';
import { decodeJpeg } from '../jpeg-codecs.ts';
import { parseJpegSize } from '../jpeg-markers.ts';
import { MAX_PACKBITS_RATIO, unpackBits } from '../packbits.ts';
import {
  applyPalette,
  decodeSamples,
  getBytesPerSample,
  getNumericKind,
  getSampleType,
  type StoredShape,
  transposeSamples,
} from '../samples.ts';
import { hasBytesAt } from '../signatures.ts';
import { convertYCbCrToRgb, type YCbCrEncoding } from '../ycbcr.ts';
import { decodeLzw, MAX_LZW_RATIO } from './lzw.ts';

/** A page's storage layout. Its blocks (strips or tiles) are ordered by column, row, slice and plane, fastest first. */
export interface PageLayout extends StoredShape {
  bits: number;
  littleEndian: boolean;
  /** Each byte of the stored data has its lowest bit first. */
  hasReversedBits: boolean;
  compression: number;
  predictor: number;
  planes: number;
  blockWidth: number;
  blockHeight: number;
  /** The number of slices of a volumetric page in each block. */
  blockDepth: number;
  /** RGB triples. If present, `channels` is 1. */
  palette?: FrameSamples;
  jpeg?: { tables: Uint8Array; isRgb: boolean };
  /** Present for YCbCr data that is not JPEG-compressed. */
  ycbcr?: YCbCrEncoding;
  /** The horizontal and vertical chroma subsampling factors. */
  subsampling: [number, number];
}

export const [UNCOMPRESSED, OLD_JPEG, JPEG] = [1, 6, 7];
const [HORIZONTAL_PREDICTOR, FLOAT_PREDICTOR] = [2, 3];

interface Compression {
  maxRatio: number;
  /** `length` is the decompressed size of a full block. The last strip may contain only `requiredBytes`. */
  decode(
    block: Uint8Array,
    sizes: { length: number; requiredBytes: number },
    layout: PageLayout,
  ): Uint8Array | Promise<Uint8Array>;
}

const DEFLATE: Compression = {
  maxRatio: MAX_DEFLATE_RATIO,
  decode(block, { length }) {
    const bytes = new Uint8Array(length);
    return bytes.subarray(
      0,
      inflateWithLimit([block], length, (chunk, offset) => bytes.set(chunk, offset)),
    );
  },
};

/** The shared JPEG tables are a separate stream with start and end markers, and are merged with each block. */
async function decodeJpegBlock(
  block: Uint8Array,
  _: unknown,
  { jpeg, blockWidth, blockHeight, channels, planes }: PageLayout,
) {
  const stream = jpeg?.tables.length ? concatBytes([jpeg.tables.subarray(0, -2), block.subarray(2)]) : block;
  const height = Math.min(blockHeight, parseJpegSize(stream).height);
  return viewBytes(
    await decodeJpeg({ stream, width: blockWidth, height, channels: channels / planes, isRgb: jpeg?.isRgb }),
  );
}

export const COMPRESSIONS: Record<number, Compression> = {
  [UNCOMPRESSED]: { maxRatio: 1, decode: (block) => block },
  5: { maxRatio: MAX_LZW_RATIO, decode: (block, { requiredBytes }) => decodeLzw(block, requiredBytes) },
  [OLD_JPEG]: {
    maxRatio: 2048,
    decode(block, sizes, layout) {
      if (hasBytesAt(block, 0, '\xff\xd8')) return decodeJpegBlock(block, sizes, layout);
      throw new Error('old-style JPEG is supported only as one complete stream; convert it with tiffcp -c lzw');
    },
  },
  [JPEG]: { maxRatio: 2048, decode: decodeJpegBlock },
  8: DEFLATE,
  32773: { maxRatio: MAX_PACKBITS_RATIO, decode: (block, { requiredBytes }) => unpackBits(block, requiredBytes) },
  32946: DEFLATE,
};

const getBlockRowBytes = ({ blockWidth, channels, planes, bits }: PageLayout) =>
  Math.ceil((blockWidth * (channels / planes) * bits) / 8);

const isSubsampled = ({ subsampling: [x, y] }: PageLayout) => x * y > 1;

/** The decompressed size of the first `rowCount` rows of a block. */
export function getBlockBytes(layout: PageLayout, rowCount: number): number {
  if (!isSubsampled(layout)) return rowCount * getBlockRowBytes(layout);
  const [x, y] = layout.subsampling;
  return Math.ceil(layout.blockWidth / x) * Math.ceil(rowCount / y) * (x * y + 2);
}

function undoDifferencing(values: FrameSamples, rowLength: number, stride: number): void {
  for (let start = 0; start < values.length; start += rowLength) {
    for (let position = start + stride; position < start + rowLength; position++)
      values[position] = (values[position] as number) + (values[position - stride] as number);
  }
}

/**
 * Unpacks samples whose bit depth is not a multiple of 8. Grey of fewer than 8 bits is scaled to the range 0 to 255.
 */
function unpackSamples(bytes: Uint8Array, layout: PageLayout, rowLength: number): FrameSamples {
  const { bits, palette, sampleType } = layout;
  const rowBytes = getBlockRowBytes(layout);
  const samples = new SAMPLE_ARRAYS[getSampleType(sampleType)]((bytes.length / rowBytes) * rowLength);
  const gain = bits < 8 && !palette ? 255 / (2 ** bits - 1) : 1;
  const isSigned = bits > 8 && getNumericKind(sampleType) === 'int';
  for (let rowOffset = 0, index = 0; rowOffset < bytes.length; rowOffset += rowBytes) {
    for (let bit = 0; bit < rowLength * bits; bit += bits) {
      const offset = rowOffset + (bit >> 3);
      const window =
        ((bytes[offset] as number) << 24) | ((bytes[offset + 1] ?? 0) << 16) | ((bytes[offset + 2] ?? 0) << 8);
      const aligned = window << (bit & 7);
      samples[index++] = isSigned ? aligned >> (32 - bits) : Math.round(gain * (aligned >>> (32 - bits)));
    }
  }
  return samples;
}

/** Each data unit contains the luma of its pixels in row-major order, then one Cb and one Cr. */
function upsampleChroma(units: Uint8Array, { blockWidth, subsampling: [unitWidth, unitHeight] }: PageLayout) {
  const lumaCount = unitWidth * unitHeight;
  const unitRowBytes = Math.ceil(blockWidth / unitWidth) * (lumaCount + 2);
  const samples = new Uint8Array(3 * blockWidth * unitHeight * (units.length / unitRowBytes));
  for (let y = 0, index = 0; index < samples.length; y++) {
    for (let x = 0; x < blockWidth; x++) {
      const unitOffset = Math.floor(y / unitHeight) * unitRowBytes + Math.floor(x / unitWidth) * (lumaCount + 2);
      samples[index++] = units[unitOffset + (y % unitHeight) * unitWidth + (x % unitWidth)] as number;
      samples[index++] = units[unitOffset + lumaCount] as number;
      samples[index++] = units[unitOffset + lumaCount + 1] as number;
    }
  }
  return samples;
}

const REVERSED_BYTES = Uint8Array.from({ length: 256 }, (_, byte) =>
  [0, 1, 2, 3, 4, 5, 6, 7].reduce((reversed, bit) => (reversed << 1) | ((byte >> bit) & 1), 0),
);

function decodeBlockSamples(bytes: Uint8Array, layout: PageLayout): FrameSamples {
  const { sampleType, littleEndian, predictor, bits } = layout;
  const stride = layout.channels / layout.planes;
  const rowLength = layout.blockWidth * stride;
  if (isSubsampled(layout)) return upsampleChroma(bytes, layout);
  if (bits % 8 !== 0) return unpackSamples(bytes, layout, rowLength);
  if (predictor === FLOAT_PREDICTOR) {
    // Each row holds differences between bytes, with all the most significant bytes first.
    const rowBytes = getBlockRowBytes(layout);
    const planes = decodeSamples(bytes, 'uint8');
    undoDifferencing(planes, rowBytes, stride);
    for (let position = 0; position < bytes.length; position += rowBytes) {
      bytes.set(
        transposeSamples(planes.subarray(position, position + rowBytes), getBytesPerSample(sampleType)),
        position,
      );
    }
    return decodeSamples(bytes, sampleType, false);
  }
  const samples = decodeSamples(bytes, sampleType, littleEndian);
  if (predictor === HORIZONTAL_PREDICTOR) undoDifferencing(samples, rowLength, stride);
  return samples;
}

/** The blocks that hold `sliceCount` consecutive frames. There is one frame unless the page is volumetric. */
export interface PageJob {
  layout: PageLayout;
  blocks: Uint8Array[];
  sliceCount: number;
}

/** Returns the decoded frames, concatenated. */
export async function decodePage({ layout, blocks, sliceCount }: PageJob): Promise<FrameSamples> {
  const { width, height, channels, planes, blockWidth, blockHeight, blockDepth, palette, ycbcr } = layout;
  const { decode } = COMPRESSIONS[layout.compression] as Compression;
  const sampleType = getSampleType(layout.sampleType);
  const pixelBytes = (channels / planes) * getBytesPerSample(sampleType);
  const [blockColumnCount, blockRowCount] = [Math.ceil(width / blockWidth), Math.ceil(height / blockHeight)];
  const pageBytes = planes * sliceCount * height * width * pixelBytes;
  const isOneStrip = blocks.length === 1 && blockWidth === width && sliceCount === 1;
  const page = isOneStrip ? undefined : new Uint8Array(pageBytes);
  let bytes: Uint8Array = new Uint8Array();
  for (const [index, stored] of blocks.entries()) {
    const [left, top] = [
      blockWidth * (index % blockColumnCount),
      blockHeight * (Math.floor(index / blockColumnCount) % blockRowCount),
    ];
    const rows = Math.min(blockHeight, height - top);
    const requiredBytes = getBlockBytes(layout, (sliceCount - 1) * blockHeight + rows);
    const block = layout.hasReversedBits ? stored.map((byte) => REVERSED_BYTES[byte] as number) : stored;
    const decoded = await decode(
      block,
      { length: getBlockBytes(layout, blockDepth * blockHeight), requiredBytes },
      layout,
    );
    if (decoded.length < requiredBytes) throw createTruncatedFileError();
    bytes = viewBytes(decodeBlockSamples(decoded.subarray(0, requiredBytes), layout));
    const usedBytes = Math.min(blockWidth, width - left) * pixelBytes;
    for (let slice = 0; page && slice < sliceCount; slice++) {
      const firstRow = height * (sliceCount * Math.floor(index / (blockColumnCount * blockRowCount)) + slice) + top;
      for (let row = 0; row < rows; row++) {
        const sourceOffset = (slice * blockHeight + row) * blockWidth * pixelBytes;
        page.set(
          bytes.subarray(sourceOffset, sourceOffset + usedBytes),
          ((firstRow + row) * width + left) * pixelBytes,
        );
      }
    }
  }
  const samples = transposeSamples(decodeSamples(page ?? bytes.subarray(0, pageBytes), sampleType), planes);
  if (ycbcr) return convertYCbCrToRgb(samples, ycbcr);
  return palette ? applyPalette(samples, palette) : samples;
}
