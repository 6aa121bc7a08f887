// Parses and encodes npy headers, and in-memory arrays such as channel data. npy.ts reads images frame by frame.

import {
  concatBytes,
  createDataView,
  createTruncatedFileError,
  decodeUtf8,
  encodeUtf8,
  viewBytes,
} from '../../util/bytes.ts';
import { countElements, createFortranIndexer, type StoredArray } from '../arrays.ts';
import { getBytesPerSample, getNumericKind, getStoredType, type StoredType, viewStoredValues } from './samples.ts';
import { isNpy } from './signatures.ts';

export { isNpy };

/** The maximum number of leading bytes that `parseNpyHeader` reads. */
export const MAX_NPY_HEADER_BYTES = 2 ** 16;

const KINDS = { u: 'uint', b: 'uint', i: 'int', f: 'float', c: 'float' } as const;

export interface NpyHeader {
  shape: number[];
  /** For complex values, the type of each part. Booleans are uint8. Undefined for text, dates, objects and records. */
  storedType?: StoredType;
  complex: boolean;
  fortranOrder: boolean;
  littleEndian: boolean;
  dataOffset: number;
}

export function parseNpyHeader(head: Uint8Array): NpyHeader {
  if (!isNpy(head)) throw new Error('not an npy file');
  if (head.length < 12) throw createTruncatedFileError();
  const view = createDataView(head);
  const [textOffset, textBytes] = head[6] === 1 ? [10, view.getUint16(8, true)] : [12, view.getUint32(8, true)];
  const dataOffset = textOffset + textBytes;
  if (head.length < Math.min(dataOffset, MAX_NPY_HEADER_BYTES)) throw createTruncatedFileError();
  const text = decodeUtf8(head.subarray(textOffset, Math.min(dataOffset, MAX_NPY_HEADER_BYTES))).replaceAll('"', "'");
  // Python 2 wrote an L after each size.
  const sizes = /'shape'\s*:\s*\(([\d\s,L]*)\)/.exec(text)?.[1];
  if (sizes === undefined || !text.includes("'descr'")) throw new Error('the npy header is damaged');
  const [, order, kind, size] = /'descr'\s*:\s*'([<>|=]?)([ubifc])(\d+)'/.exec(text) ?? [];
  const complex = kind === 'c';
  return {
    shape: sizes.match(/\d+/g)?.map(Number) ?? [],
    storedType: kind ? getStoredType(KINDS[kind as keyof typeof KINDS], (complex ? 4 : 8) * Number(size)) : undefined,
    complex,
    fortranOrder: /'fortran_order'\s*:\s*True/.test(text),
    littleEndian: order !== '>',
    dataOffset,
  };
}

/** Encodes the header for little-endian values in C order. */
export function encodeNpyHeader(shape: number[], type: StoredType, complex = false): Uint8Array {
  const size = getBytesPerSample(type);
  const descriptor = complex ? `<c${2 * size}` : `${size === 1 ? '|' : '<'}${getNumericKind(type)[0]}${size}`;
  const sizes = shape.join(', ') + (shape.length === 1 ? ',' : '');
  const fields = `{'descr': '${descriptor}', 'fortran_order': False, 'shape': (${sizes}), }`;
  // The data starts on a multiple of 64 bytes.
  const text = `${fields.padEnd(64 * Math.ceil((fields.length + 11) / 64) - 11)}\n`;
  return concatBytes([
    Uint8Array.of(0x93),
    encodeUtf8('NUMPY\x01\0'),
    viewBytes(Uint16Array.of(text.length)),
    encodeUtf8(text),
  ]);
}

/** Parses only the header. `read` converts the requested values from `file` to float32. */
export function decodeNpy(file: Uint8Array): StoredArray {
  const { shape, storedType, complex, fortranOrder, littleEndian, dataOffset } = parseNpyHeader(file);
  if (!storedType) throw new Error('the array contains text, objects or records, not numbers');
  const partCount = complex ? 2 : 1;
  const valueCount = (file.length - dataOffset) / (partCount * getBytesPerSample(storedType));
  if (valueCount !== countElements(shape)) {
    throw new Error(`the array has ${valueCount} values, but its shape requires ${countElements(shape)}`);
  }
  const getStoredIndex = fortranOrder ? createFortranIndexer(shape) : (index: number) => index;
  let stored: ArrayLike<number | bigint> | undefined;
  function readPart(partIndex: number, start: number, length: number): Float32Array {
    stored ??= viewStoredValues(file.subarray(dataOffset), storedType as StoredType, littleEndian);
    const values = new Float32Array(length);
    for (let index = 0; index < length; index++) {
      values[index] = Number(stored[partCount * getStoredIndex(start + index) + partIndex]);
    }
    return values;
  }
  return {
    shape,
    complex,
    read(index) {
      const length = index === undefined ? valueCount : countElements(shape.slice(1));
      const start = (index ?? 0) * length;
      return { real: readPart(0, start, length), imag: complex ? readPart(1, start, length) : undefined };
    },
  };
}

/** Encodes float32 values. If `complex` is set, they are interleaved (real, imaginary) pairs, stored as complex64. */
export const encodeNpy = (values: Float32Array, shape: number[], complex = false) =>
  concatBytes([encodeNpyHeader(shape, 'float32', complex), viewBytes(values)]);
