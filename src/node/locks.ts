// Operating system file locks. They are released whenever their process exits, so no lock has to be broken.
import { closeSync, constants, fstatSync, openSync, rmSync } from 'node:fs';
import { constants as osConstants } from 'node:os';
import { tryLock, unlock } from 'fs-native-extensions';
import { getErrorCode, getStats } from './file-system.ts';
import { toSystemPath } from './system-path.ts';

export interface Lock {
  /** The lock file already existed. For an exclusive lock, this means that the previous holder was killed. */
  isStale: boolean;
  /** Releases the lock, and removes the lock file if no other process holds it. */
  release(): void;
}

/**
 * Some cluster file systems are mounted without lock support. On these errors a job runs unlocked instead of failing.
 * libuv has no name for ENOLCK.
 */
const UNSUPPORTED_LOCK_CODES = ['ENOSYS', 'ENOTSUP', `Unknown system error -${osConstants.errno.ENOLCK}`];

function lockDescriptor(descriptor: number, shared: boolean): boolean {
  try {
    return tryLock(descriptor, { shared });
  } catch (error) {
    if (UNSUPPORTED_LOCK_CODES.includes(getErrorCode(error))) return true;
    // Windows reports a contended lock as an error.
    if (getErrorCode(error) === 'EBUSY') return false;
    throw error;
  }
}

const isSameFile = (path: string, descriptor: number) =>
  getStats(path)?.ino === fstatSync(descriptor, { bigint: true }).ino;

/**
 * Locks the empty file at `path`, creating it if necessary. Returns undefined if another process holds a conflicting
 * lock.
 */
export function tryAcquireLock(path: string, shared: boolean): Lock | undefined {
  const isStale = getStats(path) !== undefined;
  const descriptor = openSync(toSystemPath(path), constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW);
  // The previous holder may have removed the file between `openSync` and the lock call.
  if (!(lockDescriptor(descriptor, shared) && isSameFile(path, descriptor))) return void closeSync(descriptor);
  return {
    isStale,
    release() {
      try {
        if (shared) unlock(descriptor);
        if (lockDescriptor(descriptor, false) && isSameFile(path, descriptor)) rmSync(toSystemPath(path));
      } catch {
        // The next run reuses a lock file that could not be removed.
      }
      closeSync(descriptor);
    },
  };
}
