import { SAMPLE_ARRAYS, type SampleType } from '../../../data/stack.ts';
import { concatBytes, decodeUtf8, encodeUtf8, viewBytes } from '../../../util/bytes.ts';
import { decodeSamples } from '../samples.ts';
import {
  ATTRIBUTES,
  END_OF_ITEM,
  END_OF_SEQUENCE,
  getTag,
  ITEM,
  type Keyword,
  LONG_VRS,
  UNDEFINED_LENGTH,
} from './tags.ts';

export interface Element {
  vr: string;
  /** Little-endian bytes, or a sequence's items. Text stays in the file's own character set. */
  value: Uint8Array | Dataset[];
}

/** Attribute values by keyword. A number is equivalent to a one-element list. */
export type Values = Partial<Record<Keyword, string | number | number[] | Uint8Array | Dataset[]>>;

const BINARY_TYPES: Record<string, SampleType> = {
  US: 'uint16',
  AT: 'uint16',
  UL: 'uint32',
  FL: 'float32',
  FD: 'float64',
};

function encodeNumbers(vr: string, numbers: number[]): Uint8Array {
  const type = BINARY_TYPES[vr];
  // A decimal string has at most 16 characters.
  return type
    ? viewBytes(new SAMPLE_ARRAYS[type](numbers))
    : encodeUtf8(numbers.map((value) => Number(value.toPrecision(8))).join('\\'));
}

export class Dataset {
  readonly elements: Map<number, Element>;

  constructor(elements = new Map<number, Element>()) {
    this.elements = elements;
  }

  has(keyword: Keyword): boolean {
    return this.elements.has(getTag(keyword));
  }

  /**
   * Returns an empty array if the attribute is absent. `tagOffset` is 1 or 2 for the green or blue equivalent of a red
   * palette attribute.
   */
  getBytes(keyword: Keyword, tagOffset = 0): Uint8Array {
    const value = this.elements.get(getTag(keyword) + tagOffset)?.value;
    return value instanceof Uint8Array ? value : new Uint8Array();
  }

  getText(keyword: Keyword): string {
    return decodeUtf8(this.getBytes(keyword)).replaceAll('\0', '').trim();
  }

  getNumbers(keyword: Keyword): number[] {
    const type = BINARY_TYPES[ATTRIBUTES[keyword][1]];
    if (type) return Array.from(decodeSamples(this.getBytes(keyword), type));
    return this.getText(keyword) ? this.getText(keyword).split('\\').map(Number) : [];
  }

  getNumber(keyword: Keyword): number | undefined {
    return this.getNumbers(keyword)[0];
  }

  getItems(keyword: Keyword): Dataset[] {
    const value = this.elements.get(getTag(keyword))?.value;
    return Array.isArray(value) ? value : [];
  }

  /** Returns a copy with `values` set. Undefined values leave their attributes unchanged. */
  withValues(values: Values): Dataset {
    const elements = new Map(this.elements);
    for (const [keyword, input] of Object.entries(values).filter(([, value]) => value !== undefined)) {
      const [tag, vr] = ATTRIBUTES[keyword as Keyword];
      if (typeof input === 'string') elements.set(tag, { vr, value: encodeUtf8(input) });
      else if (input instanceof Uint8Array || vr === 'SQ') elements.set(tag, { vr, value: input as Element['value'] });
      else elements.set(tag, { vr, value: encodeNumbers(vr, [input].flat() as number[]) });
    }
    return new Dataset(elements);
  }

  /** Returns a copy without the tags in the inclusive `ranges`. */
  withoutTagRanges(...ranges: [number, number][]): Dataset {
    return new Dataset(
      new Map(
        [...this.elements].filter(([tag]) => !ranges.some(([firstTag, lastTag]) => tag >= firstTag && tag <= lastTag)),
      ),
    );
  }
}

/**
 * Reads a frame's attribute from its per-frame functional groups, the shared groups or the top level, in that order.
 * Returns an empty array if it is absent.
 */
export function getFrameNumbers(dataset: Dataset, group: Keyword, keyword: Keyword, frameIndex = 0): number[] {
  const groups = [
    dataset.getItems('PerFrameFunctionalGroupsSequence')[frameIndex],
    dataset.getItems('SharedFunctionalGroupsSequence')[0],
  ];
  const candidates = [...groups.map((groupItem) => groupItem?.getItems(group)[0]), dataset];
  return candidates.find((candidate) => candidate?.has(keyword))?.getNumbers(keyword) ?? [];
}

export const createDataset = (values: Values) => new Dataset().withValues(values);

/** Omit `vr`, the value representation, for an element of an implicit-VR file or for an item. */
export function encodeElementHeader(tag: number, length: number, vr?: string): Uint8Array {
  const start = viewBytes(Uint16Array.of(tag >>> 16, tag));
  if (vr && !LONG_VRS.includes(vr) && length < 2 ** 16)
    return concatBytes([start, encodeUtf8(vr), viewBytes(Uint16Array.of(length))]);
  const type = vr ? `${LONG_VRS.includes(vr) ? vr : 'UN'}\0\0` : '';
  return concatBytes([start, encodeUtf8(type), viewBytes(Uint32Array.of(length))]);
}

/** Encodes the elements as little-endian, in ascending tag order. */
export function encodeDataset({ elements }: Dataset, explicit: boolean): Uint8Array {
  const sorted = [...elements].sort(([a], [b]) => a - b);
  const parts = sorted.flatMap(([tag, { vr, value }]) => {
    const encodeHeader = (length: number) => encodeElementHeader(tag, length, explicit ? vr : undefined);
    if (value instanceof Uint8Array) {
      const padding = value.length % 2 === 0 ? '' : ['UI', 'OB', 'UN'].includes(vr) ? '\0' : ' ';
      return [encodeHeader(value.length + padding.length), value, encodeUtf8(padding)];
    }
    const items = value.flatMap((item) => [
      encodeElementHeader(ITEM, UNDEFINED_LENGTH),
      encodeDataset(item, explicit && vr === 'SQ'),
      encodeElementHeader(END_OF_ITEM, 0),
    ]);
    return [encodeHeader(UNDEFINED_LENGTH), concatBytes(items), encodeElementHeader(END_OF_SEQUENCE, 0)];
  });
  return concatBytes(parts);
}
