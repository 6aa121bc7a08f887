import type { FormatName, Stack, StackInfo } from '../../data/stack.ts';
import type { StackFileWriter } from '../../formats/images/writer.ts';
import type { Store } from '../store.ts';

/** The file operations that a despeckle job needs. Every error message starts with the file's path. */
export interface ImageFiles extends Store {
  /** Reads up to `length` bytes at `offset`. */
  readRange(path: string, offset: number, length: number): Promise<Uint8Array>;
  /** The data files that a detached header refers to. */
  listDataFiles(path: string): Promise<string[]>;
  /** The file appears only when it is finished. */
  create(
    path: string,
    source: Stack | StackInfo,
    options: { description: string; format?: FormatName; redact?: boolean },
  ): Promise<StackFileWriter>;
  /** The files that `callback` creates are no more readable than `inputs`. */
  runWithInputs<Result>(inputs: string[], callback: () => Result): Result;
  copy(from: string, to: string): Promise<void>;
  /** Atomic. Missing directories are created, no more readable than those that hold the first of `inputs`. */
  move(from: string, to: string, inputs: [string, ...string[]]): Promise<void>;
  removeDirectory(path: string): Promise<void>;
}
