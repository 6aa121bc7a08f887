// A POSIX file name is a byte string. A byte that is not valid UTF-8 is represented by the unpaired surrogate
// U+DC00 + byte, as in Python's "surrogateescape", so that every name fits a string and survives JSON.
import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync } from 'node:fs';

const SURROGATE_BASE = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;
const UTF8_SEQUENCE_LENGTHS = [1, 2, 3, 4];

/** Converts `path` to the argument that `node:fs` needs. */
export function toSystemPath(path: string): string | Buffer {
  if (process.platform === 'win32' || path.isWellFormed()) return path;
  const parts = path.split(ESCAPED_BYTE);
  return Buffer.concat(
    parts.map((part, index) => (index % 2 ? Buffer.of(part.charCodeAt(0) - SURROGATE_BASE) : Buffer.from(part))),
  );
}

/**
 * Returns a path by which a child process can open `path`, which is open as `descriptor`. A process's arguments must be
 * valid UTF-8, and of the supported systems only Linux has other names.
 */
export const toChildPath = (path: string, descriptor: number) =>
  process.platform === 'linux' && !path.isWellFormed() ? `/proc/${process.pid}/fd/${descriptor}` : path;

/** The inverse of `toSystemPath`, for a name that `node:fs` returned as a buffer. */
export function fromSystemPath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let path = '';
  for (let offset = 0; offset < bytes.length;) {
    const length = UTF8_SEQUENCE_LENGTHS.find((count) => isUtf8(bytes.subarray(offset, offset + count)));
    path += length
      ? bytes.toString('utf8', offset, offset + length)
      : String.fromCharCode(SURROGATE_BASE + bytes.readUint8(offset));
    offset += length ?? 1;
  }
  return path;
}

/** Returns the script's arguments. Node replaces invalid bytes in `process.argv`, but Linux keeps the originals. */
export function getArguments(): string[] {
  const decoded = process.argv.slice(2);
  if (process.platform !== 'linux' || !decoded.some((argument) => argument.includes('\uFFFD'))) return decoded;
  return fromSystemPath(readFileSync('/proc/self/cmdline'))
    .split('\0')
    .slice(-decoded.length - 1, -1);
}

/** Returns the absolute path with symbolic links resolved, or undefined if `path` cannot be resolved. */
export function getRealPath(path: string): string | undefined {
  try {
    return fromSystemPath(realpathSync.native(toSystemPath(path), 'buffer'));
  } catch {
    return undefined;
  }
}
