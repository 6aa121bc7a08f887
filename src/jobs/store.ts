import { runWithErrorContext } from '../data/schema.ts';
import type { StackFile } from '../data/stack.ts';

export interface FileStatus {
  kind: 'file' | 'directory' | 'other';
  /** Equal for all hard links and symbolic links to one file. */
  id: string;
  size: number;
  /** The name is a symbolic link. The other fields describe its target, if it has one. */
  isLink?: boolean;
  /** The current job reads it. */
  isInput?: boolean;
}

/** The storage of a resumable job: the file system, or memory. */
export interface Store {
  /** Undefined if there is no such file. */
  read(name: string): Promise<Uint8Array | undefined>;
  /** Undefined if nothing has that name. */
  describe(name: string): Promise<FileStatus | undefined>;
  /** The SHA-256 of a file's contents, in hexadecimal. */
  hash(name: string): Promise<string>;
  /** Opens an image file, whose frames are read lazily. Every error message starts with `name`. */
  open(name: string): Promise<StackFile & AsyncDisposable>;
  /** Atomic: a crash leaves either the old contents or the new. */
  write(name: string, contents: Uint8Array | string): Promise<void>;
  append(name: string, contents: Uint8Array | string): Promise<void>;
  remove(name: string): Promise<void>;
  /** Removes the temporary files that an interrupted `write` of `names` left in `directory`. */
  removeStaleTemporaryFiles?(directory: string, names: readonly string[]): Promise<void>;
  /** Lists the entries of `directory`. Returns an empty array if it does not exist. */
  list(directory: string): Promise<string[]>;
}

export const INPUT_REPLACEMENT_MESSAGE = 'is an input, and inputs are never replaced';
export const createInputError = (path: string) => new Error(`${path}: ${INPUT_REPLACEMENT_MESSAGE}`);

export const joinPath = (directory: string, name: string) =>
  directory ? `${directory.replace(/\/$/, '')}/${name}` : name;

/**
 * Reads and decodes the file `name`, or returns undefined if it does not exist. Every error message starts with `name`.
 */
export async function readDecoded<Contents>(store: Store, name: string, decode: (bytes: Uint8Array) => Contents) {
  const bytes = await store.read(name);
  return bytes && runWithErrorContext(name, () => decode(bytes));
}
