import { Inflate } from 'pako';
import type { ByteSink } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { concatBytes, createBufferedSource, createTruncatedFileError } from '../../util/bytes.ts';
import { isGzip } from './signatures.ts';

/** The maximum compression ratio of the deflate format. */
export const MAX_DEFLATE_RATIO = 1032;
/** At `MAX_DEFLATE_RATIO`, one input chunk inflates to at most 4.1 MiB. */
const INPUT_CHUNK_BYTES = 2 ** 12;

const createOversizedDataError = () => new Error('the decompressed data is larger than the header declares');

/** Creates an incremental decoder for a zlib, gzip or raw deflate stream. pako verifies the zlib or gzip checksum. */
function createInflater(onData: (bytes: Uint8Array) => void, raw = false) {
  const stream = new Inflate({ raw });
  stream.onData = onData;
  return {
    hasEnded: () => stream.ended,
    push(chunk: Uint8Array) {
      if (!stream.push(chunk)) throw new Error(`the compressed data is damaged (${stream.msg})`);
    },
  };
}

/** Inflates `chunks` to `onData`, and returns the output length. Throws as soon as the output exceeds `maxBytes`. */
export function inflateWithLimit(
  chunks: Uint8Array[],
  maxBytes: number,
  onData?: (bytes: Uint8Array, offset: number) => void,
): number {
  let length = 0;
  const stream = createInflater((bytes) => {
    if (length + bytes.length > maxBytes) throw createOversizedDataError();
    onData?.(bytes, length);
    length += bytes.length;
  });
  for (const chunk of chunks) if (chunk.length > 0) stream.push(chunk);
  if (!stream.hasEnded()) throw new Error('the compressed data is truncated');
  return length;
}

/**
 * Wraps a compressed source as its decompressed bytes. Reads must not seek backwards, and `size` is only an upper
 * bound.
 */
export function createInflatingSource(source: ByteSource, { raw = false } = {}): ByteSource {
  const input = createBufferedSource(source, 8 * INPUT_CHUNK_BYTES);
  const outputChunks: Uint8Array[] = [];
  const startStream = () => createInflater((bytes) => outputChunks.push(bytes), raw);
  let stream = startStream();
  let [consumedBytes, position] = [0, 0];
  return {
    size: MAX_DEFLATE_RATIO * source.size,
    async read(offset, length) {
      const parts = [];
      while (position < offset + length) {
        const [next] = outputChunks;
        if (next) {
          const usedBytes = Math.min(next.length, offset + length - position);
          if (position + usedBytes > offset) parts.push(next.subarray(Math.max(0, offset - position), usedBytes));
          if (usedBytes < next.length) outputChunks[0] = next.subarray(usedBytes);
          else outputChunks.shift();
          position += usedBytes;
        } else {
          const chunk = await input.read(consumedBytes, INPUT_CHUNK_BYTES);
          if (stream.hasEnded()) {
            // A gzip file may consist of several concatenated members.
            if (!isGzip(chunk)) break;
            stream = startStream();
          }
          if (chunk.length === 0) throw createTruncatedFileError();
          consumedBytes += chunk.length;
          stream.push(chunk);
        }
      }
      return concatBytes(parts);
    },
  };
}

/** Verifies the checksum, and throws if the decompressed data continues after offset `end`. */
export async function checkInflatedEnd(inflated: ByteSource, end: number): Promise<void> {
  if ((await inflated.read(end, 1)).length > 0) throw createOversizedDataError();
}

/** Wraps `sink` with gzip compression. `CompressionStream` uses the platform's threads. */
export function createGzipSink(sink: ByteSink): Pick<ByteSink, 'write'> & { close(): Promise<void> } {
  const { readable, writable } = new CompressionStream('gzip');
  const drained = readable.pipeTo(new WritableStream({ write: (bytes) => sink.write(bytes) }));
  const writer = writable.getWriter();
  // A sink error also rejects the writer's promises, but only `drained` carries the original error.
  const rejectWithSinkError = (error: unknown) => drained.then(() => Promise.reject(error));
  drained.catch(() => {});
  return {
    write: (bytes) => writer.write(new Uint8Array(bytes)).catch(rejectWithSinkError),
    close: () => writer.close().then(() => drained, rejectWithSinkError),
  };
}
