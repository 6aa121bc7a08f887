import type { Destroyable } from '../runtime/lifetime.ts';

/** A lazily read array in a file. */
export interface StoredArray {
  /** In C order (last axis fastest), so MATLAB's axes appear reversed. */
  shape: number[];
  complex: boolean;
  /** Reads the whole array, or the slice at `index` along the first axis. */
  read(index?: number): { real: ArrayLike<number>; imag?: ArrayLike<number> };
}

/** A file of named arrays, such as HDF5 or a MATLAB workspace. Paths are like `param/fs`. */
export interface Container extends Destroyable {
  /** Returns undefined unless `path` names a numeric array. */
  getArray(path: string): StoredArray | undefined;
  /** Lists the member names of a group or struct. The root's path is ''. */
  listChildren(path: string): string[];
  /**
   * Lists the paths of the entries of a MATLAB cell or struct array, such as `TX/0`, in MATLAB's linear order. Any
   * other node is its own single entry, and an absent node has none.
   */
  listEntries(path: string): string[];
  /** Returns undefined unless `path` names a string or a character array. */
  getText(path: string): string | undefined;
  getAttribute(path: string, name: string): string | undefined;
}

export const splitPath = (path: string) => path.split('/').filter(Boolean);

export const countElements = (shape: readonly number[]) => shape.reduce((product, size) => product * size, 1);

/** Returns a function that maps a flat index in C order to the same element's flat index in Fortran order. */
export function createFortranIndexer(shape: number[]): (index: number) => number {
  const reversed = shape.toReversed();
  return (index) => {
    let [remainder, result] = [index, 0];
    for (const size of reversed) {
      result = result * size + (remainder % size);
      remainder = Math.floor(remainder / size);
    }
    return result;
  };
}

export interface TypedNumbers extends ArrayLike<number> {
  subarray(start: number, end: number): TypedNumbers;
}

/** Wraps values that are already in memory as a `StoredArray`. */
export function createInMemoryArray(shape: number[], real: TypedNumbers, imag?: TypedNumbers): StoredArray {
  const length = countElements(shape.slice(1));
  const selectValues = (values: typeof real, index?: number) =>
    index === undefined ? values : values.subarray(index * length, (index + 1) * length);
  return {
    shape,
    complex: imag !== undefined,
    read: (index) => ({ real: selectValues(real, index), imag: imag && selectValues(imag, index) }),
  };
}

export function requireArray(file: Container, path: string): StoredArray {
  const array = file.getArray(path);
  if (!array) throw new Error(`the file has no numeric ${path}`);
  return array;
}

const MAX_LIST_VALUES = 2 ** 23;

/** Reads all values of an array with at most `MAX_LIST_VALUES` elements. */
export function readNumbers(file: Container, path: string): number[] {
  const array = requireArray(file, path);
  if (countElements(array.shape) > MAX_LIST_VALUES)
    throw new Error(
      `${path} has shape ${array.shape.join(' x ')}, which exceeds the limit of ${MAX_LIST_VALUES} values`,
    );
  return Array.from(array.read().real);
}

/**
 * Reads the first value of an array. Returns `fallback` if it is absent or empty, or throws if there is no fallback.
 */
export function readNumber(file: Container, path: string, fallback?: number): number {
  const value = fallback === undefined ? readNumbers(file, path)[0] : readOptionalNumber(file, path);
  if ((value ?? fallback) === undefined) throw new Error(`${path} is empty`);
  return (value ?? fallback) as number;
}

/** Like `readNumbers`, but returns an empty list if the array is absent. */
export const readOptionalNumbers = (file: Container, path: string) =>
  file.getArray(path) ? readNumbers(file, path) : [];

export const readOptionalNumber = (file: Container, path: string): number | undefined =>
  readOptionalNumbers(file, path)[0];

const MAX_TEXT_LENGTH = 4096;

/** Decodes the start of a MATLAB character array. */
export const decodeCharacterCodes = (codes: ArrayLike<number>) =>
  String.fromCharCode(...Array.prototype.slice.call(codes, 0, MAX_TEXT_LENGTH));

/** Converts to float32. Complex values become interleaved (real, imaginary) pairs. */
export function interleaveComplex({ real, imag }: ReturnType<StoredArray['read']>): Float32Array<ArrayBuffer> {
  const values = new Float32Array((imag ? 2 : 1) * real.length);
  if (!imag) values.set(real);
  for (let index = 0; imag && index < real.length; index++) {
    values[2 * index] = real[index] as number;
    values[2 * index + 1] = imag[index] as number;
  }
  return values;
}
