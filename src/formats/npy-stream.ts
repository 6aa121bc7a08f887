// Splits a stream of concatenated .npy files, as repeated calls of `numpy.save` write to a pipe.
import { concatBytes, createDataView } from '../util/bytes.ts';
import { countElements } from './arrays.ts';
import { isNpy, MAX_NPY_HEADER_BYTES, parseNpyHeader } from './images/npy-codec.ts';
import { getBytesPerSample } from './images/samples.ts';

/** The signature, the version, and the header's length in any version. */
const PREAMBLE_BYTES = 12;
const MAX_ARRAY_BYTES = 2 ** 30;

/** Returns the length of the file that starts with `head`, or a lower bound if `head` is too short to tell. */
function measureFile(head: Uint8Array): number {
  if (head.length < PREAMBLE_BYTES) return PREAMBLE_BYTES;
  if (!isNpy(head)) throw new Error('the data is not in the .npy format; write each array with numpy.save');
  const view = createDataView(head);
  const headerBytes = head[6] === 1 ? 10 + view.getUint16(8, true) : 12 + view.getUint32(8, true);
  if (head.length < Math.min(headerBytes, MAX_NPY_HEADER_BYTES)) return Math.min(headerBytes, MAX_NPY_HEADER_BYTES);
  const { shape, storedType, complex, dataOffset } = parseNpyHeader(head);
  if (!storedType || complex) throw new Error('an array contains complex numbers, text or records');
  const byteCount = dataOffset + countElements(shape) * getBytesPerSample(storedType);
  if (byteCount > MAX_ARRAY_BYTES) throw new RangeError(`an array of ${byteCount} bytes exceeds the limit of 1 GiB`);
  return byteCount;
}

/** Yields each file as soon as its last byte has arrived. */
export async function* splitNpyFiles(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let [parts, bufferedBytes, requiredBytes] = [[] as Uint8Array[], 0, PREAMBLE_BYTES];
  for await (const chunk of chunks) {
    parts.push(chunk);
    bufferedBytes += chunk.length;
    while (bufferedBytes >= requiredBytes) {
      const bytes = concatBytes(parts);
      parts = [bytes];
      requiredBytes = measureFile(bytes);
      if (bufferedBytes < requiredBytes) break;
      yield bytes.subarray(0, requiredBytes);
      [parts, bufferedBytes, requiredBytes] = [
        [bytes.subarray(requiredBytes)],
        bufferedBytes - requiredBytes,
        PREAMBLE_BYTES,
      ];
    }
  }
  if (bufferedBytes > 0) throw new Error(`the stream ends ${bufferedBytes} bytes into an array`);
}
