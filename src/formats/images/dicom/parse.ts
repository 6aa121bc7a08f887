import type { ByteSource } from '../../../util/bytes.ts';
import {
  createBufferedSource,
  createDataView,
  createTruncatedFileError,
  decodeUtf8,
  readExactBytes,
  sliceSource,
} from '../../../util/bytes.ts';
import { createInflatingSource } from '../deflate.ts';
import { swapBytes } from '../samples.ts';
import { hasBytesAt } from '../signatures.ts';
import { Dataset } from './dataset.ts';
import {
  BIG_ENDIAN,
  DEFLATED,
  END_OF_ITEM,
  END_OF_SEQUENCE,
  getTag,
  ITEM,
  KNOWN_VRS,
  LONG_VRS,
  UNDEFINED_LENGTH,
} from './tags.ts';

const MAX_HEADER_BYTES = 2 ** 27;
const MAX_ELEMENTS = 2 ** 20;
const MAX_NESTING = 32;
const PIXEL_TAGS = [getTag('PixelData'), getTag('FloatPixelData'), getTag('DoubleFloatPixelData')];
const WORD_BYTES: [RegExp, number][] = [
  [/US|SS|OW|AT/, 2],
  [/UL|SL|FL|OF|OL/, 4],
  [/FD|OD|UV|SV|OV/, 8],
];

interface Syntax {
  explicit: boolean;
  littleEndian: boolean;
}

const IMPLICIT: Syntax = { explicit: false, littleEndian: true };
const isVr = (text: string) => /^[A-Z]{2}$/.test(text);
const createDamagedHeaderError = () => new Error('the DICOM header is damaged');

export interface ElementHeader {
  tag: number;
  vr: string;
  length: number;
  /** The byte offset of the element's value. */
  offset: number;
}

class Parser {
  public position: number;
  #remainingElementCount = MAX_ELEMENTS;
  readonly #source: ByteSource;

  constructor(source: ByteSource, position: number) {
    this.position = position;
    this.#source = createBufferedSource(source);
  }

  peekBytes(length: number): Promise<Uint8Array> {
    return this.#source.read(this.position, length);
  }

  #readBytes(length: number): Promise<Uint8Array> {
    if (this.position + length > this.#source.size) throw createTruncatedFileError();
    this.position += length;
    if (this.position > MAX_HEADER_BYTES) throw new RangeError('the header exceeds the limit of 128 MiB');
    return readExactBytes(this.#source, this.position - length, length);
  }

  async readHeader({ explicit, littleEndian }: Syntax): Promise<ElementHeader> {
    if (this.#remainingElementCount-- === 0)
      throw new RangeError(`the header exceeds the limit of ${MAX_ELEMENTS} elements`);
    const bytes = await this.#readBytes(8);
    const view = createDataView(bytes);
    const tag = 2 ** 16 * view.getUint16(0, littleEndian) + view.getUint16(2, littleEndian);
    const hasVr = explicit && tag < ITEM;
    const vr = hasVr ? decodeUtf8(bytes.subarray(4, 6)) : 'UN';
    if (tag === 0 || !isVr(vr)) throw createDamagedHeaderError();
    let length = hasVr ? view.getUint16(6, littleEndian) : view.getUint32(4, littleEndian);
    if (hasVr && LONG_VRS.includes(vr)) length = createDataView(await this.#readBytes(4)).getUint32(0, littleEndian);
    return { tag, vr, length, offset: this.position };
  }

  /** Calls `visit` for each header within a value, which ends at its length or at a delimiter. */
  async #visitNestedHeaders(
    length: number,
    delimiter: number,
    syntax: Syntax,
    visit: (header: ElementHeader) => Promise<unknown>,
  ) {
    const end = length === UNDEFINED_LENGTH ? Infinity : this.position + length;
    while (this.position < end) {
      const header = await this.readHeader(syntax);
      if (header.tag === delimiter) return;
      await visit(header);
    }
    if (this.position > end) throw createDamagedHeaderError();
  }

  async readElement(
    { elements }: Dataset,
    { tag, vr, length }: ElementHeader,
    syntax: Syntax,
    depth = 0,
  ): Promise<void> {
    if (depth > MAX_NESTING || tag >= ITEM) throw createDamagedHeaderError();
    const knownVr = vr === 'UN' ? (KNOWN_VRS.get(tag) ?? vr) : vr;
    if (knownVr !== 'SQ' && length !== UNDEFINED_LENGTH) {
      const bytes = await this.#readBytes(length);
      const [, wordBytes = 1] = (!syntax.littleEndian && WORD_BYTES.find(([vrs]) => vrs.test(vr))) || [];
      const isGroupLength = tag % 2 ** 16 === 0;
      if (!isGroupLength)
        elements.set(tag, { vr: knownVr, value: wordBytes > 1 ? swapBytes(bytes, wordBytes) : bytes });
      return;
    }
    const itemSyntax = vr === 'UN' ? IMPLICIT : syntax;
    const items: Dataset[] = [];
    await this.#visitNestedHeaders(length, END_OF_SEQUENCE, itemSyntax, async (item) => {
      if (item.tag !== ITEM) throw createDamagedHeaderError();
      // Skip the fragments of a compressed icon.
      if (PIXEL_TAGS.includes(tag)) return this.#readBytes(item.length);
      const dataset = new Dataset();
      items.push(dataset);
      return this.#visitNestedHeaders(item.length, END_OF_ITEM, itemSyntax, (header) =>
        this.readElement(dataset, header, itemSyntax, depth + 1),
      );
    });
    // The items of a sequence with VR UN remain in implicit encoding, unless `KNOWN_VRS` identifies it as SQ.
    if (!PIXEL_TAGS.includes(tag)) elements.set(tag, { vr: knownVr === 'SQ' ? 'SQ' : 'UN', value: items });
  }
}

export interface ParsedDicom extends Syntax {
  meta: Dataset;
  /** All elements before the pixel data. */
  dataset: Dataset;
  pixels?: ElementHeader;
  /** Opens the (decompressed) bytes after the file meta information. `pixels.offset` is relative to them. */
  openDatasetSource(): ByteSource;
}

/** Parses up to the pixel data. The preamble and file meta information are optional. */
export async function parseDicom(source: ByteSource): Promise<ParsedDicom> {
  const metaParser = new Parser(source, hasBytesAt(await source.read(0, 132), 128, 'DICM') ? 132 : 0);
  const meta = new Dataset();
  const metaSyntax = { explicit: true, littleEndian: true };
  while (hasBytesAt(await metaParser.peekBytes(2), 0, '\x02\0'))
    await metaParser.readElement(meta, await metaParser.readHeader(metaSyntax), metaSyntax);

  const transferSyntax = meta.getText('TransferSyntaxUID');
  const datasetSource = sliceSource(source, metaParser.position);
  const openDatasetSource = () =>
    transferSyntax === DEFLATED ? createInflatingSource(datasetSource, { raw: true }) : datasetSource;
  const parser = new Parser(openDatasetSource(), 0);
  const syntax = {
    explicit: isVr(decodeUtf8((await parser.peekBytes(6)).subarray(4))),
    littleEndian: transferSyntax !== BIG_ENDIAN,
  };
  const parsed = { ...syntax, meta, dataset: new Dataset(), openDatasetSource };
  while ((await parser.peekBytes(1)).length > 0) {
    const header = await parser.readHeader(syntax);
    if (PIXEL_TAGS.includes(header.tag)) return { ...parsed, pixels: header };
    await parser.readElement(parsed.dataset, header, syntax);
  }
  return parsed;
}
