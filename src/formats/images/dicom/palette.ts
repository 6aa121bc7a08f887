import type { FrameSamples } from '../../../data/stack.ts';
import { decodeSamples, transposeSamples } from '../samples.ts';
import type { Dataset } from './dataset.ts';

const [DISCRETE, LINEAR, INDIRECT] = [0, 1, 2];
const createDamagedPaletteError = () => new Error('the palette is damaged');

/** Expands the discrete, linear and indirect segments of a segmented palette lookup table. */
function expandSegments(words: FrameSamples, entries: number): number[] {
  const table: number[] = [];
  const expandRange = (start: number, segments: number, allowsIndirect: boolean) => {
    for (
      let wordIndex = start, remainingCount = segments;
      remainingCount > 0 && wordIndex + 1 < words.length && table.length < entries;
      remainingCount--
    ) {
      const [kind, length = 0, first = 0, second = 0] = words.subarray(wordIndex, wordIndex + 4);
      const last = table.at(-1) ?? 0;
      if (length === 0 && !allowsIndirect) throw createDamagedPaletteError();
      if (kind === DISCRETE) {
        for (const value of words.subarray(wordIndex + 2, wordIndex + 2 + length)) table.push(value);
        wordIndex += 2 + length;
      } else if (kind === LINEAR) {
        for (let step = 1; step <= length; step++) table.push(Math.round(last + ((first - last) * step) / length));
        wordIndex += 3;
      } else if (kind === INDIRECT && allowsIndirect) {
        expandRange((first + 2 ** 16 * second) >>> 1, length, false);
        wordIndex += 4;
      } else throw createDamagedPaletteError();
    }
  };
  expandRange(0, Infinity, true);
  return table;
}

export interface Palette {
  /** RGB triples, with the bit depth of the file's entries. */
  colours: FrameSamples;
  firstIndex: number;
}

export function readPalette(dataset: Dataset, signed: boolean): Palette {
  const [count, first = 0, bits] = dataset.getNumbers('RedPaletteDescriptor');
  const entries = count || 2 ** 16;
  const planes = new Uint16Array(3 * entries);
  for (const channel of [0, 1, 2]) {
    const data = dataset.getBytes('RedPaletteData', channel);
    // 8-bit entries may be stored one per byte or one per 16-bit word.
    const table =
      data.length > 0
        ? decodeSamples(data, bits === 8 && data.length < 2 * entries ? 'uint8' : 'uint16')
        : expandSegments(decodeSamples(dataset.getBytes('SegmentedRedPaletteData', channel), 'uint16'), entries);
    if (table.length < entries) throw createDamagedPaletteError();
    planes.set(table.slice(0, entries), channel * entries);
  }
  const fitsUint8 = bits === 8 && planes.every((value) => value < 256);
  return {
    colours: transposeSamples(fitsUint8 ? Uint8Array.from(planes) : planes, 3),
    firstIndex: signed ? (first << 16) >> 16 : first,
  };
}
