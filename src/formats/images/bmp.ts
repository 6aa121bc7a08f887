import { decode } from 'bmp-ts';
import { runWithErrorContext } from '../../data/schema.ts';
import type { ByteSource } from '../../util/bytes.ts';
import {
  concatBytes,
  createDataView,
  createTruncatedFileError,
  readAllBytes,
  readExactBytes,
} from '../../util/bytes.ts';
import { createSingleFrameReader, describeStack } from './samples.ts';

const FILE_HEADER_BYTES = 14;
const [CORE_HEADER_BYTES, INFO_HEADER_BYTES] = [12, 40];
const OS2_HEADER_SIZES = [CORE_HEADER_BYTES, 16, 64];
/** The size of the largest headers plus a palette of 256 entries. */
const MAX_HEAD_BYTES = FILE_HEADER_BYTES + 124 + 4 * 256;
const BIT_FIELDS = 3;

/** Converts an OS/2 file's headers and palette to the Windows layout, the only one that bmp-ts reads. */
function convertOs2Head(head: Uint8Array): Uint8Array {
  const view = createDataView(head);
  const headerBytes = view.getUint32(14, true);
  const isCore = headerBytes === CORE_HEADER_BYTES;
  const [paletteOffset, entryBytes] = [FILE_HEADER_BYTES + headerBytes, isCore ? 3 : 4];
  const windowsOffset = FILE_HEADER_BYTES + INFO_HEADER_BYTES;
  const converted = new Uint8Array(windowsOffset + 4 * 256);
  converted.set(head.subarray(0, Math.min(paletteOffset, windowsOffset)));
  const output = createDataView(converted);
  output.setUint32(10, converted.length, true);
  output.setUint32(14, INFO_HEADER_BYTES, true);
  if (isCore) {
    output.setUint32(18, view.getUint16(18, true), true);
    output.setUint32(22, view.getUint16(20, true), true);
    converted.set(head.subarray(22, 26), 26);
  } else if (output.getUint32(30, true) >= BIT_FIELDS)
    throw new Error("OS/2's Huffman and RLE24 BMPs are not supported");
  const entryCount = Math.min(256, Math.floor((view.getUint32(10, true) - paletteOffset) / entryBytes));
  for (let index = 0; index < entryCount; index++) {
    const entryOffset = paletteOffset + index * entryBytes;
    converted.set(head.subarray(entryOffset, entryOffset + 3), windowsOffset + 4 * index);
  }
  return converted;
}

/** The image is grey if its palette is grey, RGBA if the header has an alpha mask, and otherwise RGB. */
function parseStackInfo(head: Uint8Array) {
  const view = createDataView(head);
  const headerBytes = view.getUint32(14, true);
  const paletteOffset = FILE_HEADER_BYTES + headerBytes;
  if (head.length < paletteOffset) throw createTruncatedFileError();
  const [bits, compression, colours] = [view.getUint16(28, true), view.getUint32(30, true), view.getUint32(46, true)];
  if (compression > BIT_FIELDS || colours > 256) throw new Error('the BMP is damaged, or wraps another format');
  const palette = head.subarray(paletteOffset, paletteOffset + 4 * (colours || 2 ** bits));
  const isGrey = bits <= 8 && palette.every((value, index) => index % 4 === 3 || value === palette[index & ~3]);
  const hasAlpha = bits >= 16 && compression === BIT_FIELDS && headerBytes >= 56 && view.getUint32(66, true) !== 0;
  const [width, height] = [view.getInt32(18, true), Math.abs(view.getInt32(22, true))];
  return describeStack({ width, height, channels: isGrey ? 1 : hasAlpha ? 4 : 3, sampleType: 'uint8' });
}

export async function readStack(source: ByteSource) {
  // bmp-ts requires Node's `Buffer`.
  if (!globalThis.Buffer) throw new Error('BMP files cannot be read in a browser; save it as a PNG');
  const headBytes = Math.max(FILE_HEADER_BYTES + CORE_HEADER_BYTES, Math.min(source.size, MAX_HEAD_BYTES));
  const storedHead = await readExactBytes(source, 0, headBytes);
  const isOs2 = OS2_HEADER_SIZES.includes(createDataView(storedHead).getUint32(14, true));
  const head = isOs2 ? convertOs2Head(storedHead) : storedHead;
  const info = parseStackInfo(head);
  const { width, height, channels } = info;
  const stored = await readAllBytes(source);
  async function decodeFrame() {
    const file = isOs2 ? concatBytes([head, stored.subarray(createDataView(stored).getUint32(10, true))]) : stored;
    const { data } = runWithErrorContext('the BMP is damaged', () =>
      decode(Buffer.from(file.buffer, file.byteOffset, file.length), { toRGBA: true, maxResolutionInMP: Infinity }),
    );
    const frame = new Uint8Array(width * height * channels);
    for (let pixel = 0, targetIndex = 0; targetIndex < frame.length; pixel++) {
      for (let channel = 0; channel < channels; channel++) frame[targetIndex++] = data[4 * pixel + channel] as number;
    }
    return frame;
  }
  return { info, frames: createSingleFrameReader(decodeFrame) };
}
