// The items of encapsulated pixel data.
import { type ByteSource, createDataView, createTruncatedFileError } from '../../../util/bytes.ts';
import { MAX_FRAMES } from '../samples.ts';
import { hasBytesAt } from '../signatures.ts';

export interface Fragment {
  offset: number;
  length: number;
  /** The fragment starts with the signature of a JPEG, JPEG-LS or JPEG 2000 codestream. */
  startsFrame: boolean;
}

const FRAME_SIGNATURES = ['\xff\xd8\xff', '\xff\x4f\xff\x51', '\0\0\0\x0c'];

/** Lists the non-empty fragments that follow the offset table at the byte offset `start`. */
export async function listFragments(datasetSource: ByteSource, start: number): Promise<Fragment[]> {
  const fragments: Fragment[] = [];
  for (let itemOffset = start; itemOffset < datasetSource.size;) {
    const head = await datasetSource.read(itemOffset, 12);
    if (hasBytesAt(head, 0, '\xfe\xff\xdd\xe0')) break;
    if (head.length < 8 || !hasBytesAt(head, 0, '\xfe\xff\0\xe0') || fragments.length > MAX_FRAMES) {
      throw new Error('the list of compressed frames is damaged');
    }
    const length = createDataView(head).getUint32(4, true);
    if (itemOffset + 8 + length > datasetSource.size) throw createTruncatedFileError();
    const startsFrame = FRAME_SIGNATURES.some((magic) => hasBytesAt(head, 8, magic));
    if (itemOffset > start && length > 0) fragments.push({ offset: itemOffset + 8, length, startsFrame });
    itemOffset += 8 + length;
  }
  return fragments;
}
