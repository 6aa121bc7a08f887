// Numbered images, such as frame_0001.png, as the frames of one cine or volume.
import type { StackInfo, StackReader } from '../../data/stack.ts';
import { createTimeAxis } from '../../formats/images/axes.ts';
import { removeImageExtension } from '../../formats/images/format-registry.ts';
import { describeStack } from '../../formats/images/samples.ts';
import { describeSamples } from '../../formats/images/writer.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { Store } from '../store.ts';

export const HEADER_CONCURRENCY = 8;

/** Returns `path` with `#` for the last number in its file name, or undefined if that has none. */
export function getSequencePattern(path: string): string | undefined {
  const stem = removeImageExtension(path);
  const pattern = stem.replace(/\d+(?=[^\d\\/]*$)/, '#');
  return pattern === stem ? undefined : pattern + path.slice(stem.length).toLowerCase();
}

const NATURAL_ORDER = new Intl.Collator('en', { numeric: true });

/** Sorts `frame_9` before `frame_10`. */
export const sortByNumber = <File extends { path: string }>(files: File[]) =>
  files.toSorted((a, b) => NATURAL_ORDER.compare(a.path, b.path));

/** Returns a key that is equal for files whose stored values are comparable. */
export const getLayoutKey = ({ width, height, channels, sampleType, declaredRange, inverted, rescale }: StackInfo) =>
  JSON.stringify([width, height, channels, sampleType, declaredRange, inverted, rescale]);

const describeLayout = (info: StackInfo) => `${info.width} x ${info.height}, ${describeSamples(info)}`;

/** Opens files of one frame each as a stack. Only one is open at a time while the frames are read. */
export async function openSequence(
  store: Store,
  paths: string[],
  frameRate?: number,
): Promise<StackReader & { paths: string[] } & AsyncDisposable> {
  const headers = await mapConcurrently(paths, HEADER_CONCURRENCY, async (path) => {
    await using file = await store.open(path);
    return { path, info: file.info, paths: file.paths };
  });
  const first = headers[0] as (typeof headers)[number];
  for (const { path, info } of headers) {
    if (info.frames > 1) throw new Error(`${path}: has ${info.frames} frames, but each file of a sequence must have 1`);
    if (getLayoutKey(info) !== getLayoutKey(first.info)) {
      const isSameLayout = describeLayout(info) === describeLayout(first.info);
      const difference = isSameLayout
        ? 'another range or rescale'
        : `${describeLayout(info)}, unlike ${describeLayout(first.info)}`;
      throw new Error(`${path}: cannot be in a sequence with ${first.path}: it has ${difference}`);
    }
  }
  const frames = paths.length;
  return {
    info: describeStack({
      ...{ ...first.info, frames, placement: undefined },
      extraAxes: [frameRate ? createTimeAxis(frames, 1000 / frameRate, 'ms') : { size: frames, step: null }],
    }),
    paths: headers.flatMap((header) => header.paths),
    async *frames() {
      for (const path of paths) {
        await using file = await store.open(path);
        yield* file.frames();
      }
    },
    [Symbol.asyncDispose]: async () => {},
  };
}
