import type { Dataset, File, Group, Reference } from 'h5wasm';
import { MAX_ARRAY_VALUES } from '../data/acquisition.ts';
import { createDisposers } from '../runtime/lifetime.ts';
import { decodeUtf8 } from '../util/bytes.ts';
import { createArray } from '../util/math.ts';
import { memoize, memoizeAsync } from '../util/memoize.ts';
import { type Container, countElements, decodeCharacterCodes, type StoredArray, splitPath } from './arrays.ts';

const [INTEGER, FLOAT, STRING, COMPOUND, REFERENCE, ENUM] = [0, 1, 3, 6, 7, 8];
/** HDF5's own filters have smaller identifiers, and plugins larger ones. */
const FIRST_PLUGIN_FILTER = 256;
const [LZF_FILTER, BLOSC_FILTER] = [32_000, 32_001];
const MAX_REFERENCES = 2 ** 22;
/** MAT v7.3 files have a 512-byte MATLAB header before the HDF5 signature. */
const SIGNATURE_OFFSETS = [0, 512];

let openedFileCount = 0;

export const isHdf5 = (file: Uint8Array) =>
  SIGNATURE_OFFSETS.some((byteOffset) => decodeUtf8(file.subarray(byteOffset + 1, byteOffset + 4)) === 'HDF');

/** Imports h5wasm lazily because it is large. Returns an unused file name in its in-memory file system. */
async function loadHdf5Library() {
  const h5 = await import('h5wasm');
  const module = await h5.ready;
  module.activate_throwing_error_handler();
  return { h5, fs: module.FS, name: `${openedFileCount++}.h5` };
}

const installPlugins = memoizeAsync(async () => {
  const [module, { plugins }] = await Promise.all([
    (await import('h5wasm')).ready,
    import('./hdf5-plugins.generated.ts'),
  ]);
  module.FS.mkdir('/plugins');
  module.insert_plugin_search_path('/plugins', 0);
  for (const [name, base64] of plugins) module.FS.writeFile(`/plugins/${name}`, Uint8Array.fromBase64(base64));
});

/**
 * h5wasm's error messages contain the whole HDF5 error stack. Rethrows with only the last entry, which is the cause.
 */
function translateHdf5Errors<Result>(callback: () => Result): Result {
  try {
    return callback();
  } catch (cause) {
    const reason = [...String((cause as Error).message).matchAll(/#\d+: .*\(\): (.*)/g)].at(-1)?.[1];
    throw reason ? new Error(`the HDF5 data cannot be read: ${reason}`, { cause }) : cause;
  }
}

const convertToNumbers = (values: unknown): ArrayLike<number> => {
  if (typeof values !== 'object') return [Number(values)];
  const list = values as ArrayLike<number | bigint>;
  return typeof list[0] === 'number' ? (list as ArrayLike<number>) : Float64Array.from(list, Number);
};

const readAttribute = (node: Dataset | Group, key: string) => node.attrs[key]?.value;

function checkFilters({ path, filters }: Dataset): void {
  const filter = filters.find(({ id }) => id >= FIRST_PLUGIN_FILTER && id !== LZF_FILTER && id !== BLOSC_FILTER);
  if (filter)
    throw new Error(
      `${path} is compressed with HDF5 filter ${filter.id}; the supported ones are gzip, szip, Blosc and LZF`,
    );
}

function wrapDataset(dataset: Dataset): StoredArray | undefined {
  const { type, compound_type } = dataset.metadata;
  const complex = type === COMPOUND && compound_type?.members.length === 2;
  if (!complex && ![INTEGER, FLOAT, ENUM].includes(type)) return undefined;
  // MATLAB stores an empty array as the list of its dimensions.
  const shape = readAttribute(dataset, 'MATLAB_empty') ? [0] : (dataset.shape ?? [0]);
  return {
    shape,
    complex,
    read(index) {
      const length = countElements(index === undefined ? shape : shape.slice(1));
      if (length > MAX_ARRAY_VALUES) throw new Error(`${dataset.path} exceeds the limit of ${MAX_ARRAY_VALUES} values`);
      if (length === 0) return { real: [], imag: complex ? [] : undefined };
      const values = translateHdf5Errors(() => {
        checkFilters(dataset);
        return index === undefined ? dataset.value : dataset.slice([[index, index + 1]]);
      });
      if (!complex) return { real: convertToNumbers(values) };
      const extractPart = (partIndex: number) =>
        Float32Array.from(values as number[][], (pair) => Number(pair[partIndex]));
      return { real: extractPart(0), imag: extractPart(1) };
    },
  };
}

/** A dataset, a group, or an entry of a MATLAB struct array. */
interface Hdf5Node {
  entity?: Dataset | Group;
  listChildren(): string[];
  getChild(name: string): Hdf5Node | undefined;
  /** The length of a MATLAB cell or struct array. `getChild` then takes an index. */
  countEntries?(): number | undefined;
}

/**
 * Returns the root of a lazily opened tree. MAT v7.3 stores a cell array as a dataset of object references, and a
 * struct array as a group with one such dataset for each field.
 */
function createNodeTree(file: File, h5: typeof import('h5wasm')): Hdf5Node {
  // h5wasm's `dereference` searches the whole file on each call, and a workspace can hold 100,000 references.
  const getNamesByAddress = memoize(() => {
    const names = file.keys().includes('#refs#') ? (file.get('#refs#') as Group).keys() : [];
    const paths = names.map((name) => `/#refs#/${name}`);
    return new Map(paths.map((path) => [new h5.Group(file.file_id, path).create_reference().ref_data.join(), path]));
  });
  function resolveReference(reference: Reference) {
    const path = getNamesByAddress().get(reference.ref_data.join());
    return wrapEntity(path ? file.get(path) : file.dereference(reference));
  }

  function wrapReferences(entity: Dataset): Hdf5Node {
    const count = entity.metadata.total_size;
    if (count > MAX_REFERENCES) throw new Error(`${entity.path} exceeds the limit of ${MAX_REFERENCES} entries`);
    const getReferences = memoize(() => [entity.value].flat() as Reference[]);
    const entries = new Map<Reference, Hdf5Node | undefined>();
    return {
      entity,
      listChildren: () => [],
      countEntries: () => count,
      getChild(index) {
        const reference = getReferences()[Number(index)];
        return reference && entries.getOrInsertComputed(reference, resolveReference);
      },
    };
  }

  function wrapGroup(entity: Group): Hdf5Node {
    const getNames = memoize(() => new Set(entity.keys()));
    const members = new Map<string, Hdf5Node | undefined>();
    const listChildren = () => [...getNames()];
    const getMember = (name: string) =>
      getNames().has(name) ? members.getOrInsertComputed(name, () => wrapEntity(entity.get(name))) : undefined;
    function countEntries() {
      // A cell array in a 1 x 1 struct has a MATLAB class, but a field of a struct array has none.
      const field = getMember(getNames().values().next().value ?? '');
      const isField = field?.entity instanceof h5.Dataset && !readAttribute(field.entity, 'MATLAB_class');
      return isField ? field.countEntries?.() : undefined;
    }
    const getEntry = (index: string): Hdf5Node => ({
      listChildren,
      getChild: (name) => getMember(name)?.getChild(index),
    });
    return {
      entity,
      listChildren,
      countEntries,
      getChild: (name) => getMember(name) ?? (/^\d+$/.test(name) ? getEntry(name) : undefined),
    };
  }

  function wrapEntity(entity: unknown): Hdf5Node | undefined {
    if (entity instanceof h5.Group) return wrapGroup(entity);
    if (!(entity instanceof h5.Dataset)) return undefined;
    return entity.metadata.type === REFERENCE
      ? wrapReferences(entity)
      : { entity, listChildren: () => [], getChild: () => undefined };
  }
  return wrapGroup(file);
}

export async function openHdf5(bytes: Uint8Array): Promise<Container> {
  const { h5, fs, name } = await loadHdf5Library();
  await installPlugins();
  fs.writeFile(name, bytes, { canOwn: true } as object);
  let file: File;
  try {
    file = translateHdf5Errors(() => new h5.File(name, 'r'));
  } catch (error) {
    fs.unlink(name);
    throw error;
  }
  const root = createNodeTree(file, h5);
  const inspectNode = <Result>(path: string, inspect: (node?: Hdf5Node) => Result) =>
    translateHdf5Errors(() =>
      inspect(splitPath(path).reduce<Hdf5Node | undefined>((node, segment) => node?.getChild(segment), root)),
    );
  const wrapNode = (node?: Hdf5Node) => (node?.entity instanceof h5.Dataset ? wrapDataset(node.entity) : undefined);

  function getArray(node?: Hdf5Node): StoredArray | undefined {
    if (!(node?.entity instanceof h5.Group)) return wrapNode(node);
    // UFF and PICMUS store a complex array as a group with the datasets `real` and `imag`.
    const [real, imag] = [wrapNode(node.getChild('real')), wrapNode(node.getChild('imag'))];
    if (!real || real.shape.join() !== imag?.shape.join()) return undefined;
    return {
      shape: real.shape,
      complex: true,
      read: (index) => ({ real: real.read(index).real, imag: imag.read(index).real }),
    };
  }
  function getText(node?: Hdf5Node): string | undefined {
    if (!(node?.entity instanceof h5.Dataset)) return undefined;
    const { type } = node.entity.metadata;
    if (type === STRING) return String(node.entity.value);
    return type === INTEGER ? decodeCharacterCodes(wrapNode(node)?.read().real ?? []) : undefined;
  }
  return {
    getArray: (path) => inspectNode(path, getArray),
    listChildren: (path) => inspectNode(path, (node) => node?.listChildren() ?? []),
    listEntries: (path) =>
      inspectNode(path, (node) => {
        const count = node?.countEntries?.();
        return count === undefined ? (node ? [path] : []) : createArray(count, (index) => `${path}/${index}`);
      }),
    getText: (path) => inspectNode(path, getText),
    getAttribute(path, key) {
      const value = inspectNode(path, (node) => node?.entity && readAttribute(node.entity, key));
      return value === undefined ? undefined : String(value).replace(/\0.*/s, '');
    },
    ...createDisposers(() => {
      file.close();
      fs.unlink(name);
    }),
  };
}

/** Creates an HDF5 file, calls `build` to populate its root group, and returns the file's bytes. */
export async function createHdf5(build: (root: Group) => void): Promise<Uint8Array> {
  const { h5, fs, name } = await loadHdf5Library();
  // HDF5 timestamps each dataset, and h5wasm cannot disable that. Output must be deterministic, so `Date.now` is
  // replaced by a constant during this synchronous block.
  const { now } = Date;
  Date.now = () => 0;
  try {
    const file = new h5.File(name, 'w');
    build(file);
    file.close();
    return fs.readFile(name);
  } finally {
    Date.now = now;
    fs.unlink(name);
  }
}
