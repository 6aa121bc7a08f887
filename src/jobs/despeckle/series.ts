// A DICOM series with one slice per file is a volume. Its slices share one intensity scale, as the frames of a file do:
// with separate scales, the same tissue would be filtered differently from one slice to the next.
import { readGreyFrames, type ScaleOptions } from '../../data/grey-frames.ts';
import type { Modality } from '../../data/modality.ts';
import type { StackInfo } from '../../data/stack.ts';
import type { FrameSettings } from '../../despeckle/stack.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { ImageFiles } from './files.ts';
import type { Item } from './listing.ts';
import { getLayoutKey, getSequencePattern, HEADER_CONCURRENCY, sortByNumber } from './sequence.ts';

/** Two or more files in one directory that share an intensity scale. */
export interface Series {
  slices: Item[];
  /** The SHA-256 of all slices' hashes, in order. A slice's result is out of date if this changes. */
  hash: string;
  /** The slices are numbered images, which are filtered together as one stack. */
  isSequence: boolean;
}

const getDirectoryName = ({ path }: Item) => path.replace(/[^\\/]*$/, '');

/** Returns a key that is equal for slices whose stored values are comparable, or undefined if `path` is not a slice. */
async function readSeriesKey(files: ImageFiles, path: string, isSequence: boolean): Promise<string | undefined> {
  await using stack = await files.open(path);
  const { frames, channels, sampleType } = stack.info;
  if (frames > 1 || (!isSequence && (!stack.series || channels > 1 || sampleType === 'uint8'))) return undefined;
  return `${stack.series} ${getLayoutKey(stack.info)}`;
}

async function hashSlices(slices: Item[]): Promise<string> {
  const hashes = slices.flatMap(({ parts, mask }) => [
    ...parts.map(({ hash }) => hash),
    ...(mask?.hash ? [mask.hash] : []),
  ]);
  return new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(hashes.join(' ')))).toHex();
}

/**
 * Maps each slice in `items` to its series. With `findsSequences`, numbered images form series too. An invalid file is
 * skipped here, and reported when it is processed.
 */
export async function findSeries(
  files: ImageFiles,
  items: Item[],
  { range, signal }: FrameSettings,
  findsSequences = false,
) {
  const seriesByItem = new Map<Item, Series>();
  async function addSeries(candidateGroups: Iterable<Item[]>, isSequence: boolean): Promise<void> {
    for (const siblings of candidateGroups) {
      if (siblings.length < 2) continue;
      const keys = await mapConcurrently(siblings, HEADER_CONCURRENCY, ({ path }) => {
        signal?.throwIfAborted();
        return readSeriesKey(files, path, isSequence).catch(() => undefined);
      });
      for (const [key, slices] of Map.groupBy(siblings, (_, index) => keys[index])) {
        if (key === undefined || slices.length < 2) continue;
        const series = { slices, hash: await hashSlices(slices), isSequence };
        for (const slice of slices) seriesByItem.set(slice, series);
      }
    }
  }
  const numbered = findsSequences
    ? items.filter(({ sourceFormat, path }) => sourceFormat && getSequencePattern(path))
    : [];
  await addSeries(Map.groupBy(sortByNumber(numbered), ({ path }) => getSequencePattern(path)).values(), true);
  // With an explicit range, no slice depends on another.
  const dicomItems = range ? [] : items.filter((item) => item.sourceFormat === 'dicom' && !seriesByItem.has(item));
  await addSeries(Map.groupBy(dicomItems, getDirectoryName).values(), false);
  return seriesByItem;
}

async function readSlice(files: ImageFiles, { path }: Item) {
  await using stack = await files.open(path);
  for await (const frame of stack.frames()) return frame;
}

/** Returns a function that computes each series' scale once. Its `info` describes any one slice. */
export function createSeriesScaleResolver(
  files: ImageFiles,
  seriesByItem: Map<Item, Series>,
  { intensity, signal }: FrameSettings,
  modality?: Modality,
) {
  async function computeScale({ slices }: Series, info: StackInfo): Promise<ScaleOptions> {
    // The intensity scale is detected from the first frame, and the ends of a volume are often empty.
    const middleIndex = slices.length >> 1;
    const orderedSlices = [slices[middleIndex] as Item, ...slices.toSpliced(middleIndex, 1)];
    async function* readFrames() {
      for (const slice of orderedSlices) {
        signal?.throwIfAborted();
        const frame = await readSlice(files, slice).catch(() => undefined);
        if (frame) yield frame;
      }
    }
    const volume = { info: { ...info, frames: slices.length }, frames: readFrames };
    for await (const { samples, stored, ...scale } of readGreyFrames(volume, { intensity, modality, signal }))
      return { ...scale, range: [Math.min(...scale.range), Math.max(...scale.range)] };
    return {};
  }

  const scales = new Map<Series, Promise<ScaleOptions>>();
  return async (item: Item, info: StackInfo): Promise<ScaleOptions> => {
    const series = seriesByItem.get(item);
    return series ? scales.getOrInsertComputed(series, () => computeScale(series, info)) : {};
  };
}
