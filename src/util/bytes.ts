export const createDataView = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const viewBytes = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export const decodeUtf8 = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

export const encodeUtf8 = (text: string) => new TextEncoder().encode(text);

export const sumByteLengths = (parts: readonly Uint8Array[]) => parts.reduce((sum, part) => sum + part.length, 0);

export function concatBytes(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const result = new Uint8Array(sumByteLengths(parts));
  let byteOffset = 0;
  for (const part of parts) {
    result.set(part, byteOffset);
    byteOffset += part.length;
  }
  return result;
}

export const createTruncatedFileError = () => new Error('the file is truncated');

/** Reads exactly `length` bytes, or throws a truncated-file error. A source returns a short read only at its end. */
export async function readExactBytes(source: ByteSource, offset: number, length: number): Promise<Uint8Array> {
  if (!(offset >= 0 && length >= 0 && offset + length <= source.size)) throw createTruncatedFileError();
  const bytes = await source.read(offset, length);
  if (bytes.length < length) throw createTruncatedFileError();
  return bytes;
}

const MAX_IN_MEMORY_FILE_BYTES = 2 ** 30;

/** Reads an entire file into memory, for the single-image formats. */
export function readAllBytes(source: ByteSource): Promise<Uint8Array> {
  if (source.size > MAX_IN_MEMORY_FILE_BYTES)
    throw new RangeError(`the file (${source.size} bytes) exceeds the limit of 1 GiB for this format`);
  return readExactBytes(source, 0, source.size);
}

/**
 * Serves small reads from a buffer of `windowBytes`, to reduce the reads of `source` while parsing a header. It seeks
 * backwards in `source` only if the caller does.
 */
export function createBufferedSource(source: ByteSource, windowBytes = 2 ** 16): ByteSource {
  let start = 0;
  let window: Uint8Array = new Uint8Array();
  return {
    size: source.size,
    async read(offset, length) {
      if (offset < start || offset + length > start + window.length) {
        const overlap = offset < start ? new Uint8Array() : window.subarray(offset - start);
        const newBytes = await source.read(offset + overlap.length, Math.max(length - overlap.length, windowBytes));
        [start, window] = [offset, overlap.length > 0 ? concatBytes([overlap, newBytes]) : newBytes];
      }
      return window.subarray(offset - start, offset - start + length);
    },
  };
}

/** Returns a view of `source` from byte offset `start` to its end. */
export const sliceSource = (source: ByteSource, start: number): ByteSource => ({
  size: Math.max(0, source.size - start),
  read: (offset, length) => source.read(start + offset, length),
});

export const createMemorySource = (bytes: Uint8Array): ByteSource => ({
  size: bytes.length,
  read: async (offset, length) => new Uint8Array(bytes.subarray(offset, offset + length)),
});

/** Random access to the bytes of a file, a `Blob` or an array in memory. */
export interface ByteSource {
  size: number;
  /** Returns new bytes, which the caller then owns. */
  read(offset: number, length: number): Promise<Uint8Array>;
}
