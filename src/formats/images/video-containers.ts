// The signatures and declared lengths of video containers. ffmpeg reads their contents.
import { type ByteSource, createDataView, decodeUtf8 } from '../../util/bytes.ts';
import { hasBytesAt } from './signatures.ts';

/** ISO base media files of these brands hold photographs or sound. */
const NON_VIDEO_BRANDS = /^(hei[cxms]|mif1|avif|crx |M4[ABP] )$/;
/** An early QuickTime file has no `ftyp` box, and starts with one of these. */
const QUICKTIME_BOXES = ['moov', 'mdat', 'wide', 'free', 'skip', 'pnot'];
const EBML_SIGNATURE = '\x1a\x45\xdf\xa3';
const MATROSKA_SEGMENT_ID = '\x18\x53\x80\x67';

export const isQuickTime = (head: Uint8Array) =>
  hasBytesAt(head, 4, 'ftypqt  ') ||
  ((head[0] as number) < 32 && QUICKTIME_BOXES.some((box) => hasBytesAt(head, 4, box)));

export const isMp4 = (head: Uint8Array) =>
  hasBytesAt(head, 4, 'ftyp') && !isQuickTime(head) && !NON_VIDEO_BRANDS.test(decodeUtf8(head.subarray(8, 12)));

export const isAvi = (head: Uint8Array) => hasBytesAt(head, 0, 'RIFF') && hasBytesAt(head, 8, 'AVI ');

export const isWebm = (head: Uint8Array) =>
  hasBytesAt(head, 0, EBML_SIGNATURE) && decodeUtf8(head.subarray(0, 64)).includes('webm');

export const isMatroska = (head: Uint8Array) => hasBytesAt(head, 0, EBML_SIGNATURE) && !isWebm(head);

export const isGif = (head: Uint8Array) => hasBytesAt(head, 0, 'GIF87a') || hasBytesAt(head, 0, 'GIF89a');

/** Returns the total length of the top-level chunk that starts with `head`, or undefined if it declares none. */
type ChunkMeasurer = (head: Uint8Array) => number | undefined;

function measureBox(head: Uint8Array): number | undefined {
  if (head.length < 16 || !/^\w{4}$/.test(decodeUtf8(head.subarray(4, 8)))) return undefined;
  const length = createDataView(head).getUint32(0);
  return length === 1 ? Number(createDataView(head).getBigUint64(8)) : length;
}

function measureRiffChunk(head: Uint8Array): number | undefined {
  if (head.length < 8 || !hasBytesAt(head, 0, 'RIFF')) return undefined;
  const length = createDataView(head).getUint32(4, true);
  return length === 2 ** 32 - 1 ? undefined : 8 + length;
}

/** The size's leading zeros give its byte count. If all its other bits are set, as in a live recording, it is unknown. */
function measureEbmlElement(head: Uint8Array): number | undefined {
  if (!hasBytesAt(head, 0, EBML_SIGNATURE) && !hasBytesAt(head, 0, MATROSKA_SEGMENT_ID)) return undefined;
  const byteCount = Math.clz32(head[4] ?? 0) - 23;
  const valueMask = (1n << BigInt(7 * byteCount)) - 1n;
  const size = head.subarray(4, 4 + byteCount).reduce((value, byte) => (value << 8n) | BigInt(byte), 0n) & valueMask;
  return size === valueMask ? undefined : 4 + byteCount + Number(size);
}

/** A fragmented MP4 has two top-level boxes for each fragment. */
const MAX_CHUNK_COUNT = 2 ** 21;
/** Some encoders pad a GIF after its trailer. */
const GIF_TAIL_BYTES = 64;

/** Tests whether a video ends before its container does. ffmpeg would decode the remaining part without an error. */
export async function isTruncatedVideo(source: ByteSource): Promise<boolean> {
  const signature = await source.read(0, 16);
  if (isGif(signature))
    return !decodeUtf8(await source.read(Math.max(0, source.size - GIF_TAIL_BYTES), GIF_TAIL_BYTES)).includes('\0;');
  let measureChunk: ChunkMeasurer = measureBox;
  if (isAvi(signature)) measureChunk = measureRiffChunk;
  if (hasBytesAt(signature, 0, EBML_SIGNATURE)) measureChunk = measureEbmlElement;
  let byteOffset = 0;
  for (let count = 0; byteOffset < source.size && count < MAX_CHUNK_COUNT; count++) {
    const length = measureChunk(await source.read(byteOffset, 16));
    if (!length) return false;
    byteOffset += length;
  }
  return byteOffset > source.size;
}
