// Removes the attributes that can display a name, other than the main pixel data. This is not de-identification: the
// patient attributes are retained.
import { hasBytesAt } from '../signatures.ts';
import { Dataset, type Element } from './dataset.ts';

/** Inclusive tag ranges. */
const REDACTED_RANGES: [number, number][] = [
  [0x00081030, 0x00081030], // study description
  [0x0008103e, 0x0008103e], // series description
  [0x00082111, 0x00082111], // derivation description
  [0x00209158, 0x00209158], // frame comments
  [0x00420000, 0x0042ffff], // encapsulated documents
  [0x00700001, 0x00700001], // graphic and text annotations
  [0x00880200, 0x00880912], // icons and topics
  [0x04000500, 0x04000561], // encrypted and original attributes
  [0x40000000, 0x4000ffff], // arbitrary text
  [0x50000000, 0x50ffffff], // curves
  [0x60000000, 0x60ffffff], // overlays
  [0x7f000000, 0x7fffffff], // the pixels of nested images
];
const FREE_TEXT_VRS = ['LT', 'ST', 'UT'];
/** The element number of the comments attribute in most groups. An implicit-VR file does not identify it as text. */
const COMMENTS_ELEMENT = 0x4000;
const [ITEM_START, PIXEL_DATA_START] = ['\xfe\xff\0\xe0', '\xe0\x7f\x10\0'];

/** In an implicit-VR file, a sequence with an unknown tag remains unparsed. Detects pixel data within its bytes. */
const isUnparsedImageSequence = (value: Element['value']) =>
  value instanceof Uint8Array &&
  hasBytesAt(value, 0, ITEM_START) &&
  value.some((byte, offset) => byte === 0xe0 && hasBytesAt(value, offset, PIXEL_DATA_START));

function isRedacted(tag: number, { vr, value }: Element): boolean {
  // Vendors store thumbnails, screenshots and annotations in private groups.
  const isPrivate = (tag >>> 16) % 2 === 1;
  const isFreeText = FREE_TEXT_VRS.includes(vr) || (tag & 0xffff) === COMMENTS_ELEMENT;
  const isListed = REDACTED_RANGES.some(([first, last]) => tag >= first && tag <= last);
  return isPrivate || isFreeText || isListed || isUnparsedImageSequence(value);
}

/** Returns a copy without overlays, nested images, annotations, free text or private attributes, at any depth. */
export function redactDataset(dataset: Dataset): Dataset {
  const redacted = new Dataset();
  for (const [tag, element] of dataset.elements) {
    const { vr, value } = element;
    if (!isRedacted(tag, element)) {
      redacted.elements.set(tag, { vr, value: Array.isArray(value) ? value.map(redactDataset) : value });
    }
  }
  return redacted;
}
