// Identifies the results in a despeckled directory, and checks whether their inputs are unchanged.
import CRC32 from 'crc-32';
import { compareFirstElements, type DirectoryLayout, findChangedKeys, type ResultState } from '../output-directory.ts';
import { joinPath } from '../store.ts';
import type { ImageFiles } from './files.ts';
import type { Item } from './listing.ts';
import { MANIFEST_HEADER, type Manifest, parseManifest } from './manifest.ts';
import type { Series } from './series.ts';

type Settings = Pick<Manifest, 'kernels' | 'settings'>;

const SAMPLED_FINGERPRINT = /^\d+:[\da-f]+$/;
const SAMPLE_BYTES = 1 << 16;

/** Release 0.1.0 recorded the size and a CRC-32 of three samples, which cover only a small input completely. */
async function compareSampledFingerprint(files: ImageFiles, item: Item, fingerprint: string): Promise<ResultState> {
  const { path, size, parts } = item;
  const step = Math.max(SAMPLE_BYTES, Math.floor((size - SAMPLE_BYTES) / 2));
  let checksum = 0;
  for (const offset of [0, step, 2 * step])
    checksum = CRC32.buf(await files.readRange(path, offset, SAMPLE_BYTES), checksum);
  if (fingerprint !== `${size}:${(checksum >>> 0).toString(16)}`) return 'inputChanged';
  return size <= 3 * SAMPLE_BYTES && parts.length === 1 ? 'finished' : 'unverified';
}

/** With `maskNames`, it is the layout of the directory that holds the results' masks. */
export function createResultLayout(
  files: ImageFiles,
  directory: string,
  items: Item[],
  seriesByItem: Map<Item, Series>,
  { kernels, settings }: Settings,
  maskNames?: Map<Item, string>,
): DirectoryLayout<Manifest> {
  const itemsByOutput = new Map(
    maskNames ? Array.from(maskNames, ([item, name]) => [name, item]) : items.map((item) => [item.output, item]),
  );
  const copies = new Map(
    items
      .filter(({ parts, output }) => !maskNames && parts.some(({ name }) => name !== output))
      .flatMap((item) => item.parts.map(({ name, hash }) => [name, { item, hash }] as const)),
  );
  const rowIndexes = new Map<Manifest['copies'], Map<string, string>>();
  const findRow = (rows: Manifest['copies'], name: string) =>
    rowIndexes.getOrInsertComputed(rows, () => new Map(rows)).get(name);

  /** Lists the hashes of everything that the result of `item` is computed from. */
  function getFingerprint(item: Item): string {
    const series = seriesByItem.get(item);
    return [
      ...item.parts.map(({ hash }) => hash),
      ...(series ? [`series:${series.hash}`] : []),
      ...(item.mask ? [`mask:${item.mask.hash}`] : []),
      ...(item.sourceFormat ? [] : ['copy']),
    ].join(' ');
  }

  async function isRecordedCopy(name: string, previous: Manifest): Promise<boolean> {
    const hash = findRow(previous.copies, name);
    return hash !== undefined && hash === (await files.hash(joinPath(directory, name)).catch(() => undefined));
  }

  async function getCopyState(name: string, previous: Manifest): Promise<ResultState | undefined> {
    if (!(await isRecordedCopy(name, previous))) return undefined;
    const copy = copies.get(name);
    if (!copy) return 'finished';
    const { output } = copy.item;
    // The input was filtered, so this duplicate of it is the user's.
    if ((await files.describe(joinPath(directory, output))) && !(await isRecordedCopy(output, previous)))
      return undefined;
    return copy.hash === findRow(previous.copies, name) ? 'finished' : 'inputChanged';
  }

  function findChangedSettings(previous: Manifest): string[] {
    const keys = findChangedKeys({ ...previous.settings, kernels: previous.kernels }, { ...settings, kernels });
    // Release 0.1.0 had no such setting: it never read a header's modality.
    const isFirstRelease = previous.files.some(([, fingerprint]) => SAMPLED_FINGERPRINT.test(fingerprint));
    return keys.filter((key) => !(isFirstRelease && key === 'ignoresHeaderModality'));
  }

  return {
    contentsLabel: 'results',
    parseManifest,
    findChangedSettings,
    createManifest(previous, excludedNames) {
      const retained = previous && findChangedSettings(previous).length === 0 ? previous : undefined;
      const mergeRows = (oldRows: Manifest['files'] = [], newRows: Manifest['files']) =>
        [...new Map([...oldRows, ...newRows])].filter(([name]) => !excludedNames.has(name)).sort(compareFirstElements);
      const fileRows = Array.from(itemsByOutput, ([name, item]): [string, string] => [name, getFingerprint(item)]);
      const copyRows = mergeRows(
        retained?.copies,
        Array.from(copies, ([name, { hash }]) => [name, hash]),
      );
      return {
        ...MANIFEST_HEADER,
        kernels,
        settings,
        files: mergeRows(retained?.files, fileRows),
        copies: copyRows.length > 0 ? copyRows : undefined,
      };
    },
    results: {
      listNames: (previous) => [
        ...itemsByOutput.keys(),
        ...copies.keys(),
        ...[...(previous?.files ?? []), ...(previous?.copies ?? [])].map(([name]) => name),
      ],
      listRequiredNames: () => itemsByOutput.keys(),
      getRole: (name) => (itemsByOutput.has(name) ? 'required' : copies.has(name) ? 'optional' : undefined),
      describeInput: (name) =>
        seriesByItem.has(itemsByOutput.get(name) as Item) ? 'this input and the other slices of its series' : undefined,
      async getState(name, previous) {
        const [item, fingerprint] = [itemsByOutput.get(name), findRow(previous.files, name)];
        if (fingerprint === undefined) {
          const state = await getCopyState(name, previous);
          return state && item ? 'unverified' : state;
        }
        if (!item) return 'finished';
        if (SAMPLED_FINGERPRINT.test(fingerprint)) {
          const state = await compareSampledFingerprint(files, item, fingerprint);
          return state === 'finished' && seriesByItem.has(item) ? 'unverified' : state;
        }
        return fingerprint === getFingerprint(item) ? 'finished' : 'inputChanged';
      },
    },
  };
}
