import { createDataView } from '../../util/bytes.ts';

const START_OF_SCAN = 0xda;
const FRAME_MARKERS = [0xc0, 0xc1, 0xc2, 0xc3, 0xc5, 0xc6, 0xc7, 0xc9, 0xca, 0xcb, 0xcd, 0xce, 0xcf, 0xf7];

/** Parses the segments of a JPEG or JPEG-LS stream, up to and including the first scan header. */
export function parseJpegSegments(stream: Uint8Array): { marker: number; data: Uint8Array }[] {
  const segments = [];
  for (let byteOffset = 2; byteOffset + 4 <= stream.length && stream[byteOffset] === 0xff;) {
    const marker = stream[byteOffset + 1] as number;
    const end = marker === 0xff ? byteOffset + 1 : byteOffset + 2 + createDataView(stream).getUint16(byteOffset + 2);
    if (end > stream.length) break;
    if (marker !== 0xff) segments.push({ marker, data: stream.subarray(byteOffset + 4, end) });
    if (marker === START_OF_SCAN) return segments;
    byteOffset = end;
  }
  throw new Error('the JPEG header is damaged or truncated');
}

export interface CodedSize {
  width: number;
  height: number;
  channels: number;
  bits: number;
}

export function findJpegFrameHeader(stream: Uint8Array): DataView {
  const [frame, duplicate] = parseJpegSegments(stream).filter(({ marker }) => FRAME_MARKERS.includes(marker));
  if (!frame || duplicate || frame.data.length < 9) throw new Error('the JPEG header is damaged');
  return createDataView(frame.data);
}

/** Returns the size in the frame header, which determines what a decoder allocates. */
export function parseJpegSize(stream: Uint8Array): CodedSize & { subsampled: boolean } {
  const view = findJpegFrameHeader(stream);
  const [bits, height, width, channels] = [view.getUint8(0), view.getUint16(1), view.getUint16(3), view.getUint8(5)];
  return { width, height, channels, bits, subsampled: view.getUint8(7) !== 0x11 };
}

/** Reads the SIZ segment of a JPEG 2000 codestream, which may be inside JP2 boxes. */
export function parseJpeg2000Size(stream: Uint8Array): CodedSize {
  const view = createDataView(stream);
  const start = stream.findIndex(
    (_, byteOffset) => byteOffset + 45 <= stream.length && view.getUint32(byteOffset) === 0xff4fff51,
  );
  if (start < 0) throw new Error('the JPEG 2000 header is damaged');
  const [right = 0, bottom = 0, left = 0, top = 0] = [8, 12, 16, 20].map((byteOffset) =>
    view.getUint32(start + byteOffset),
  );
  const [channels, bits] = [view.getUint16(start + 40), 1 + (view.getUint8(start + 42) & 0x7f)];
  return { width: right - left, height: bottom - top, channels, bits };
}
