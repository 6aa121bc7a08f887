import type { ByteSource } from '../../../util/bytes.ts';
import {
  concatBytes,
  createDataView,
  decodeUtf8,
  encodeUtf8,
  readExactBytes,
  sumByteLengths,
  viewBytes,
} from '../../../util/bytes.ts';
import { decodeSamples } from '../samples.ts';

/** In ascending order, as a directory requires. */
const TAGS = {
  subfileType: 254,
  width: 256,
  height: 257,
  bitsPerSample: 258,
  compression: 259,
  photometric: 262,
  fillOrder: 266,
  description: 270,
  stripOffsets: 273,
  orientation: 274,
  samplesPerPixel: 277,
  rowsPerStrip: 278,
  stripByteCounts: 279,
  xResolution: 282,
  yResolution: 283,
  planarConfiguration: 284,
  resolutionUnit: 296,
  software: 305,
  predictor: 317,
  colourMap: 320,
  tileWidth: 322,
  tileHeight: 323,
  tileOffsets: 324,
  tileByteCounts: 325,
  extraSamples: 338,
  sampleFormat: 339,
  jpegTables: 347,
  oldJpegOffset: 513,
  oldJpegByteCount: 514,
  lumaWeights: 529,
  chromaSubsampling: 530,
  referenceCodes: 532,
  imageDepth: 32997,
  tileDepth: 32998,
  /** A MetaMorph STK tag with one value per plane. */
  stkPlanes: 33629,
};

export type Tag = keyof typeof TAGS;

const [BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, LONG8] = [1, 2, 3, 4, 5, 7, 16];
const VALUE_BYTES = { [BYTE]: 1, [ASCII]: 1, [SHORT]: 2, [LONG]: 4, [RATIONAL]: 8, [UNDEFINED]: 1, [LONG8]: 8 };
const MAX_FIELD_BYTES = 2 ** 24;

/** An image file directory: one page's fields, read on demand. An absent field reads as empty. */
export interface Directory {
  littleEndian: boolean;
  readBytes(tag: Tag): Promise<Uint8Array>;
  readNumbers(tag: Tag): Promise<number[]>;
  readNumber(tag: Tag, fallback: number): Promise<number>;
  readText(tag: Tag): Promise<string>;
}

/** Yields the directories of a TIFF, a BigTIFF or an Exif block. */
export async function* readDirectories(source: ByteSource): AsyncGenerator<Directory, undefined> {
  const head = await readExactBytes(source, 0, 8);
  const littleEndian = decodeUtf8(head.subarray(0, 2)) === 'II';
  const isBigTiff = createDataView(head).getUint16(2, littleEndian) === 43;
  const [wordBytes, countBytes, entryBytes] = isBigTiff ? [8, 8, 20] : [4, 2, 12];
  const decodeUnsigned = (bytes: Uint8Array, byteOffset: number, size: number) => {
    let value = 0;
    for (let byte = 0; byte < size; byte++)
      value = 256 * value + (bytes[byteOffset + (littleEndian ? size - 1 - byte : byte)] as number);
    return value;
  };
  const readUnsigned = async (offset: number, size: number) =>
    decodeUnsigned(await readExactBytes(source, offset, size), 0, size);

  const visitedOffsets = new Set<number>();
  // Directories do not overlap, so their total size cannot exceed the file size.
  let remainingBytes = source.size;
  for (let offset = await readUnsigned(wordBytes, wordBytes); offset !== 0;) {
    const tableBytes = entryBytes * (await readUnsigned(offset, countBytes));
    remainingBytes -= tableBytes;
    if (visitedOffsets.has(offset) || remainingBytes < 0 || tableBytes > MAX_FIELD_BYTES)
      throw new Error('the list of pages is damaged');
    visitedOffsets.add(offset);
    const table = await readExactBytes(source, offset + countBytes, tableBytes + wordBytes);
    const entries = new Map<number, number>();
    for (let byteOffset = 0; byteOffset < tableBytes; byteOffset += entryBytes)
      entries.set(decodeUnsigned(table, byteOffset, 2), byteOffset);

    const readField = async (tag: Tag) => {
      const byteOffset = entries.get(TAGS[tag]);
      if (byteOffset === undefined) return { type: BYTE, data: new Uint8Array() };
      const type = decodeUnsigned(table, byteOffset + 2, 2);
      const length = (VALUE_BYTES[type] ?? 0) * decodeUnsigned(table, byteOffset + 4, wordBytes);
      if (length > MAX_FIELD_BYTES) throw new Error(`the ${tag} field (${length} bytes) exceeds the limit of 16 MiB`);
      const valueOffset = byteOffset + 4 + wordBytes;
      if (length <= wordBytes) return { type, data: table.subarray(valueOffset, valueOffset + length) };
      return { type, data: await readExactBytes(source, decodeUnsigned(table, valueOffset, wordBytes), length) };
    };
    const readNumbers = async (tag: Tag) => {
      const { type, data } = await readField(tag);
      if (type === RATIONAL) {
        const words = decodeSamples(data, 'uint32', littleEndian);
        return Array.from(
          { length: words.length / 2 },
          (_, index) => (words[2 * index] as number) / (words[2 * index + 1] as number),
        );
      }
      const size = VALUE_BYTES[type] ?? 1;
      return Array.from({ length: data.length / size }, (_, index) => decodeUnsigned(data, index * size, size));
    };
    const readBytes = async (tag: Tag) => (await readField(tag)).data;
    yield {
      littleEndian,
      readBytes,
      readNumbers,
      readNumber: async (tag, fallback) => (await readNumbers(tag))[0] ?? fallback,
      readText: async (tag) => decodeUtf8(await readBytes(tag)).split('\0', 1)[0] as string,
    };
    offset = decodeUnsigned(table, tableBytes, wordBytes);
  }
}

/** A `number[]` is written as SHORT, and a typed array as LONG or LONG8. */
export type Fields = Partial<Record<Tag, string | number[] | Uint32Array | BigUint64Array | { ratio: number }>>;

export const encodeWord = (isBigTiff: boolean, value: number) =>
  isBigTiff ? BigUint64Array.of(BigInt(value)) : Uint32Array.of(value);

function encodeValue(value: NonNullable<Fields[Tag]>): [type: number, data: Uint8Array] {
  if (typeof value === 'string') return [ASCII, encodeUtf8(`${value}\0`)];
  if (Array.isArray(value)) return [SHORT, viewBytes(Uint16Array.from(value))];
  if (!('ratio' in value)) return [value instanceof Uint32Array ? LONG : LONG8, viewBytes(value)];
  const denominator = 10 ** Math.min(9, Math.max(0, Math.floor(9.6 - Math.log10(value.ratio))));
  return [RATIONAL, viewBytes(Uint32Array.of(Math.round(value.ratio * denominator), denominator))];
}

/** Encodes a little-endian directory for file position `offset`, followed by the values too large to store inline. */
export function encodeDirectory(fields: Fields, isBigTiff: boolean, offset: number, nextOffset: number): Uint8Array {
  const tags = (Object.keys(TAGS) as Tag[]).filter((tag) => fields[tag] !== undefined);
  const wordBytes = isBigTiff ? 8 : 4;
  const count = viewBytes(isBigTiff ? encodeWord(isBigTiff, tags.length) : Uint16Array.of(tags.length));
  const valuesOffset = offset + count.length + tags.length * (4 + 2 * wordBytes) + wordBytes;
  const values: Uint8Array[] = [];
  const entries = tags.flatMap((tag) => {
    const [type, data] = encodeValue(fields[tag] as NonNullable<Fields[Tag]>);
    const slot = new Uint8Array(wordBytes);
    slot.set(data.length <= wordBytes ? data : viewBytes(encodeWord(isBigTiff, valuesOffset + sumByteLengths(values))));
    if (data.length > wordBytes) values.push(data, new Uint8Array(data.length % 2));
    return [
      viewBytes(Uint16Array.of(TAGS[tag], type)),
      viewBytes(encodeWord(isBigTiff, data.length / (VALUE_BYTES[type] as number))),
      slot,
    ];
  });
  return concatBytes([count, ...entries, viewBytes(encodeWord(isBigTiff, nextOffset)), ...values]);
}
