import CRC32 from 'crc-32';
import { convertIndexedToRgb, type DecodedPng, decode, encode, hasPngSignature } from 'fast-png';
import { getBitDepth, type Image, type Samples } from '../../data/image.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import type { StackInfo } from '../../data/stack.ts';
import { concatBytes, createDataView, decodeUtf8, encodeUtf8 } from '../../util/bytes.ts';
import { inflateWithLimit } from './deflate.ts';
import { createSpacing, describeStack } from './samples.ts';

const SAMPLES_BY_COLOUR_TYPE = [1, 0, 3, 1, 2, 0, 4];
const INDEXED_COLOUR = 3;
const MAX_PROFILE_BYTES = 2 ** 24;
// The sCAL chunk stores the physical pixel size. The more common pHYs chunk is only a print resolution.
const METRES = '\x01';
const END_OF_HEADER = 33;

/** Parses the chunks before IEND. */
function parsePngChunks(file: Uint8Array): { type: string; data: Uint8Array }[] {
  if (!hasPngSignature(file)) throw new Error('not a PNG image');
  const view = createDataView(file);
  const chunks = [];
  for (
    let byteOffset = 8;
    byteOffset + 12 <= file.length && byteOffset + 12 + view.getUint32(byteOffset) <= file.length;
  ) {
    const type = decodeUtf8(file.subarray(byteOffset + 4, byteOffset + 8));
    const data = file.subarray(byteOffset + 8, byteOffset + 8 + view.getUint32(byteOffset));
    if (type === 'IEND') return chunks;
    chunks.push({ type, data });
    byteOffset += 12 + data.length;
  }
  throw new Error('the PNG is truncated');
}

function parseScale(chunk: Uint8Array = new Uint8Array()): StackInfo['spacingMm'] {
  const scale = decodeUtf8(chunk);
  const [x, y] = scale
    .slice(1)
    .split('\0')
    .map((metres) => 1000 * Number(metres));
  return scale.startsWith(METRES) ? createSpacing(x, y) : null;
}

/** Describes the decoded image and checks it against the limits, without inflating anything. */
export function parsePngHeader(file: Uint8Array) {
  const chunks = parsePngChunks(file);
  const getChunkData = (chunkType: string) => chunks.filter(({ type }) => type === chunkType).map(({ data }) => data);
  if (getChunkData('acTL').length > 0)
    throw new Error('animated PNGs are not supported; save each frame as its own PNG');
  const [header, duplicate] = getChunkData('IHDR');
  if (header?.length !== 13 || duplicate)
    throw new Error('the PNG is damaged: expected exactly one IHDR chunk of 13 bytes');
  const [depth = 0, colourType = 0, , , interlaced] = header.subarray(8);
  if (depth < 8 && interlaced) {
    throw new Error('interlaced PNGs of under 8 bits are not supported; save it without interlacing');
  }
  const info = describeStack({
    width: createDataView(header).getUint32(0),
    height: createDataView(header).getUint32(4),
    channels:
      colourType === INDEXED_COLOUR ? 3 + getChunkData('tRNS').length : (SAMPLES_BY_COLOUR_TYPE[colourType] ?? 0),
    sampleType: depth === 16 ? 'uint16' : 'uint8',
    spacingMm: parseScale(getChunkData('sCAL')[0]),
  });
  return { info, depth, colourType, dataOf: getChunkData };
}

/** fast-png does not limit its decompressed output, so the sizes are validated first. */
function checkInflatedSizes({
  info: { width, height },
  depth,
  colourType,
  dataOf: getChunkData,
}: ReturnType<typeof parsePngHeader>) {
  const pixelBytes = height * Math.ceil((width * depth * (SAMPLES_BY_COLOUR_TYPE[colourType] ?? 0)) / 8);
  runWithErrorContext('the PNG is damaged', () => {
    // Each row has a filter byte, and interlacing makes nearly twice as many rows.
    if (inflateWithLimit(getChunkData('IDAT'), pixelBytes + 2 * height + 8) < pixelBytes + height) {
      throw new Error('the data has fewer pixels than the header declares');
    }
    const profiles = getChunkData('iCCP').map((chunk) => chunk.subarray(chunk.indexOf(0) + 2));
    for (const profile of profiles) inflateWithLimit([profile], MAX_PROFILE_BYTES / profiles.length);
  });
}

/** A true-colour image may also have a suggested display palette, which is ignored. */
function expandSamples(png: DecodedPng, isIndexed: boolean): Samples {
  const { depth } = png;
  if (!isIndexed && depth >= 8) return png.data as Samples;
  const createGreyPalette = () => Array.from({ length: 2 ** depth }, (_, level) => [(255 * level) / (2 ** depth - 1)]);
  return convertIndexedToRgb(isIndexed ? png : { ...png, palette: createGreyPalette() }) as Samples;
}

/** Palettes become RGB or RGBA, and grey of under 8 bits becomes 8-bit. */
export function decodePng(file: Uint8Array): Image {
  const header = parsePngHeader(file);
  checkInflatedSizes(header);
  const { width, height, channels } = header.info;
  const data = runWithErrorContext('the PNG is damaged', () =>
    expandSamples(decode(file, { checkCrc: true }), header.colourType === INDEXED_COLOUR),
  );
  return { width, height, channels, data };
}

/** `spacingMm`, the pixel size, is written to an sCAL chunk. */
export function encodePng({
  width,
  height,
  channels,
  data,
  spacingMm,
}: Image & Partial<Pick<StackInfo, 'spacingMm'>>): Uint8Array {
  const file = encode({ width, height, channels, data, depth: getBitDepth(data) });
  if (!spacingMm) return file;
  const chunk = encodeUtf8(`....sCAL${METRES}${spacingMm.x / 1000}\0${spacingMm.y / 1000}....`);
  createDataView(chunk).setUint32(0, chunk.length - 12);
  createDataView(chunk).setInt32(chunk.length - 4, CRC32.buf(chunk.subarray(4, -4)));
  return concatBytes([file.subarray(0, END_OF_HEADER), chunk, file.subarray(END_OF_HEADER)]);
}
