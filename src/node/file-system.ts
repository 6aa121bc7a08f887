// File system calls that behave alike on every platform, and accept names that are not UTF-8.
import { type BigIntStats, mkdirSync, statSync } from 'node:fs';
import { readdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fromSystemPath, toSystemPath } from './system-path.ts';

/** On Windows, a rename fails with these codes while a virus scanner or a viewer has the file open. */
const RENAME_RETRY_POLICY = { errorCodes: ['EPERM', 'EACCES', 'EBUSY'], maxAttempts: 12, initialDelayMs: 10 };

export const getErrorCode = (error: unknown) => (error as NodeJS.ErrnoException).code ?? '';

/** Follows links, and returns undefined on any error. Inode numbers can exceed 2^53, hence `bigint`. */
export function getStats(path: string): BigIntStats | undefined {
  try {
    return statSync(toSystemPath(path), { bigint: true, throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Returns an id that is equal for all hard links and symbolic links to one file. */
export const getFileId = ({ dev, ino }: BigIntStats) => `${dev}:${ino}`;

export const listDirectory = async (directory: string) =>
  (await readdir(toSystemPath(directory), 'buffer')).map(fromSystemPath);

/** Returns `path` or its deepest ancestor that exists. */
export function findExistingAncestor(path: string): string {
  return getStats(path) || path === dirname(path) ? path : findExistingAncestor(dirname(path));
}

/**
 * Creates `directory` and its missing ancestors, and returns those that it created, outermost first. It never calls
 * `mkdir` on an existing directory, which fails with EPERM for the root of a Windows drive.
 */
export function createDirectories(directory: string, mode: number): string[] {
  if (getStats(directory) || directory === dirname(directory)) return [];
  const createdAncestors = createDirectories(dirname(directory), mode);
  try {
    mkdirSync(toSystemPath(directory), mode);
  } catch (error) {
    if (getErrorCode(error) === 'EEXIST') return createdAncestors;
    throw error;
  }
  return [...createdAncestors, directory];
}

/** Retries on Windows with exponential backoff, for about 20 s in total. */
export async function renameFile(from: string, to: string): Promise<void> {
  const { errorCodes, maxAttempts, initialDelayMs } = RENAME_RETRY_POLICY;
  for (let attempt = 1; ; attempt++) {
    try {
      return await rename(toSystemPath(from), toSystemPath(to));
    } catch (error) {
      if (process.platform !== 'win32' || attempt === maxAttempts || !errorCodes.includes(getErrorCode(error)))
        throw error;
    }
    await setTimeout(initialDelayMs * 2 ** (attempt - 1));
  }
}
