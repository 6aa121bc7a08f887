import { MAX_ARRAY_VALUES } from '../data/acquisition.ts';
import { runWithErrorContext } from '../data/schema.ts';
import { createDisposers } from '../runtime/lifetime.ts';
import { createDataView, decodeUtf8 } from '../util/bytes.ts';
import { createArray } from '../util/math.ts';
import { memoize } from '../util/memoize.ts';
import {
  type Container,
  countElements,
  createInMemoryArray,
  decodeCharacterCodes,
  type StoredArray,
  splitPath,
  type TypedNumbers,
} from './arrays.ts';
import { inflateWithLimit, MAX_DEFLATE_RATIO } from './images/deflate.ts';
import { getBytesPerSample, type StoredType, viewStoredValues } from './images/samples.ts';

interface ByteRange {
  bytes: Uint8Array;
  littleEndian: boolean;
}

interface DataElement extends ByteRange {
  type: number;
}

const HEADER_BYTES = 128;
const [MATRIX, COMPRESSED] = [14, 15];
const UTF8 = 16;
const CLASS_NAMES: Record<number, string> = {
  1: 'cell',
  2: 'struct',
  4: 'char',
  6: 'double',
  7: 'single',
  8: 'int8',
  9: 'uint8',
  10: 'int16',
  11: 'uint16',
  12: 'int32',
  13: 'uint32',
  14: 'int64',
  15: 'uint64',
};
const [LOGICAL_FLAG, COMPLEX_FLAG] = [0x200, 0x800];
const MAX_VARIABLE_BYTES = 2 ** 31;
const MAX_AXES = 32;
/** MATLAB's names have at most 2048 characters. */
const MAX_MATRIX_HEAD_BYTES = 4096;
/** The maximum number of fields in a struct, or of variables in a file. */
const MAX_FIELDS = 2 ** 16;
/** The maximum number of values in a cell array, or in all entries of a struct array. */
const MAX_NESTED_VALUES = 2 ** 22;
const STORED_TYPES: Record<number, StoredType> = {
  1: 'int8',
  2: 'uint8',
  3: 'int16',
  4: 'uint16',
  5: 'int32',
  6: 'uint32',
  7: 'float32',
  9: 'float64',
  12: 'int64',
  13: 'uint64',
  // UTF-16 and UTF-32 text.
  17: 'uint16',
  18: 'uint32',
};

const decodeName = (bytes: Uint8Array) => decodeUtf8(bytes).replace(/\0.*/s, '');
const readWord = ({ bytes, littleEndian }: ByteRange, offset: number) =>
  createDataView(bytes).getUint32(offset, littleEndian);

/** Matches header version 1 in either byte order. Version 2 (MAT v7.3) is HDF5. */
export const isMat5 = (file: Uint8Array) =>
  ['\0\x01IM', '\x01\0MI'].includes(decodeUtf8(file.subarray(HEADER_BYTES - 4, HEADER_BYTES)));

function* parseElements(range: ByteRange, maxCount = MAX_FIELDS): Generator<DataElement> {
  const { bytes, littleEndian } = range;
  for (let byteOffset = 0, count = 0; byteOffset < bytes.length; count++) {
    if (count > maxCount) throw new Error(`the file exceeds the limit of ${maxCount} fields or variables`);
    if (byteOffset + 8 > bytes.length) throw new Error('a data element is truncated');
    // Up to 4 bytes are packed into the tag itself, with their length in the type's upper half.
    const packedLength = readWord(range, byteOffset) >>> 16;
    const type = readWord(range, byteOffset) & 0xffff;
    const [start, length] = packedLength
      ? [byteOffset + 4, packedLength]
      : [byteOffset + 8, readWord(range, byteOffset + 4)];
    if (start + length > bytes.length) throw new Error('a data element is truncated');
    yield { type, bytes: bytes.subarray(start, start + length), littleEndian };
    byteOffset = type === COMPRESSED ? start + length : byteOffset + 8 * Math.ceil((start - byteOffset + length) / 8);
  }
}

/** A matrix element. `head` is a prefix that contains at least its flags, dimensions and name. */
interface Matrix {
  head: ByteRange;
  load(): ByteRange;
}

const wrapMatrix = (element: ByteRange): Matrix => ({ head: element, load: () => element });

/**
 * Verifies a compressed variable's declared size and its checksum, the only way to detect corrupt samples. Only the
 * head is retained, so a variable that is unused or exceeds a limit is never allocated.
 */
function openCompressed({ bytes, littleEndian }: ByteRange): Matrix | undefined {
  const head = { bytes: new Uint8Array(MAX_MATRIX_HEAD_BYTES), littleEndian };
  const maxBytes = Math.min(MAX_VARIABLE_BYTES, MAX_DEFLATE_RATIO * bytes.length);
  const length = inflateWithLimit([bytes], maxBytes, (part, offset) => {
    if (offset < MAX_MATRIX_HEAD_BYTES) head.bytes.set(part.subarray(0, MAX_MATRIX_HEAD_BYTES - offset), offset);
    const declaredBytes = 8 + readWord(head, 4);
    if (declaredBytes > maxBytes || offset + part.length > Math.max(declaredBytes, 8))
      throw new Error(`a variable declares an invalid size of ${declaredBytes} bytes`);
  });
  if (length < 8 + readWord(head, 4)) throw new Error('a data element is truncated');
  if (readWord(head, 0) !== MATRIX) return undefined;
  return {
    head: { bytes: head.bytes.subarray(8, length), littleEndian },
    load() {
      const variable = new Uint8Array(length);
      inflateWithLimit([bytes], length, (part, offset) => variable.set(part, offset));
      return { bytes: variable.subarray(8), littleEndian };
    },
  };
}

/** MATLAB may store an array in any narrower type that represents its values exactly. */
function decodeValues(element: DataElement | undefined, length?: number): TypedNumbers {
  const type = element && STORED_TYPES[element.type];
  if (!type || element.bytes.length % getBytesPerSample(type) !== 0) throw new Error('an array has an unknown type');
  const stored: ArrayLike<number | bigint> = viewStoredValues(element.bytes, type, element.littleEndian);
  if (stored.length > MAX_ARRAY_VALUES) throw new Error(`an array exceeds the limit of ${MAX_ARRAY_VALUES} values`);
  if (stored.length !== (length ?? stored.length)) throw new Error('an array does not match its dimensions');
  return typeof stored[0] === 'bigint' ? Float64Array.from(stored, Number) : (stored as TypedNumbers);
}

/** A variable, field or entry. Its contents are parsed on first use, as a workspace holds much that is never read. */
interface MatNode {
  className: string;
  array?: StoredArray;
  readText?(): string;
  /** The fields of a 1 x 1 struct. */
  getFields?(): Map<string, MatNode | undefined>;
  /** The entries of a cell array, or of a struct array of any other size. */
  getEntries?(): (MatNode | undefined)[];
}

/** Returns the 1 x 1 struct for each entry of a struct array. */
function parseStructs([nameLength, names, ...values]: DataElement[], entryCount: number, path: string): MatNode[] {
  const width = nameLength ? readWord(nameLength, 0) : 0;
  const fieldCount = width && names ? Math.floor(names.bytes.length / width) : 0;
  if (!names || fieldCount === 0) return [];
  if (values.length !== entryCount * fieldCount) throw new Error('a struct does not match its dimensions');
  const fieldNames = createArray(fieldCount, (field) =>
    decodeName(names.bytes.subarray(field * width, (field + 1) * width)),
  );
  return createArray(entryCount, (entry) => {
    const parseField = (name: string, field: number) =>
      [name, parseNode(wrapMatrix(values[entry * fieldCount + field] as DataElement), `${path}/${name}`)] as const;
    return { className: 'struct', getFields: memoize(() => new Map(fieldNames.map(parseField))) };
  });
}

/** Returns undefined for an unset value, a sparse matrix, a function handle or an object. */
function parseNode(matrix: Matrix, path: string): MatNode | undefined {
  const [flagsElement, dimensions] = parseElements(matrix.head);
  const flags = flagsElement && flagsElement.bytes.length >= 4 ? readWord(flagsElement, 0) : 0;
  const className = CLASS_NAMES[flags & 0xff];
  if (!className) return undefined;
  if ((dimensions?.bytes.length ?? 0) > 4 * MAX_AXES) throw new Error(`an array has more than ${MAX_AXES} axes`);
  const shape = Array.from(decodeValues(dimensions)).reverse();
  const length = countElements(shape);
  const parseLazily = <Contents>(parse: (contents: DataElement[]) => Contents) =>
    memoize(() =>
      runWithErrorContext(`the MAT file is damaged at ${path}`, () =>
        parse([...parseElements(matrix.load(), length > 1 ? MAX_NESTED_VALUES : MAX_FIELDS)].slice(3)),
      ),
    );

  if (className === 'cell')
    return {
      className,
      getEntries: parseLazily((values) => values.map((value) => parseNode(wrapMatrix(value), path))),
    };
  if (className === 'struct') {
    const getEntries = parseLazily((contents) => parseStructs(contents, length, path));
    return length === 1
      ? { className, getFields: () => getEntries()[0]?.getFields?.() ?? new Map() }
      : { className, getEntries };
  }
  if (className === 'char') {
    const readText = parseLazily(([text]) =>
      text?.type === UTF8 ? decodeUtf8(text.bytes) : decodeCharacterCodes(length > 0 ? decodeValues(text) : []),
    );
    return { className, readText };
  }
  const complex = (flags & COMPLEX_FLAG) !== 0;
  const getArray = parseLazily(([real, imag]) =>
    createInMemoryArray(shape, decodeValues(real, length), complex ? decodeValues(imag, length) : undefined),
  );
  return {
    className: flags & LOGICAL_FLAG ? 'logical' : className,
    array: { shape, complex, read: (index) => getArray().read(index) },
  };
}

/** Opens a MAT file of version 5 to 7. */
export function openMat5(file: Uint8Array): Container {
  const variables = new Map<string, MatNode | undefined>();
  const littleEndian = decodeUtf8(file.subarray(HEADER_BYTES - 2, HEADER_BYTES)) === 'IM';
  runWithErrorContext('the MAT file is damaged', () => {
    for (const element of parseElements({ bytes: file.subarray(HEADER_BYTES), littleEndian })) {
      const matrix =
        element.type === COMPRESSED ? openCompressed(element) : element.type === MATRIX && wrapMatrix(element);
      const [, , nameElement] = matrix ? parseElements(matrix.head) : [];
      const name = nameElement && decodeName(nameElement.bytes);
      if (matrix && name) variables.set(name, parseNode(matrix, name));
    }
  });
  const root: MatNode = { className: 'struct', getFields: () => variables };
  const findNode = (path: string) =>
    splitPath(path).reduce<MatNode | undefined>(
      (node, segment) => node?.getFields?.().get(segment) ?? node?.getEntries?.()[Number(segment)],
      root,
    );
  return {
    getArray: (path) => findNode(path)?.array,
    listChildren: (path) => [...(findNode(path)?.getFields?.() ?? [])].filter(([, node]) => node).map(([name]) => name),
    listEntries(path) {
      const node = findNode(path);
      return node?.getEntries?.().map((_, index) => `${path}/${index}`) ?? (node ? [path] : []);
    },
    getText: (path) => findNode(path)?.readText?.(),
    getAttribute: (path, name) => (name === 'MATLAB_class' ? findNode(path)?.className : undefined),
    ...createDisposers(() => {}),
  };
}
