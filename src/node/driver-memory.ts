// conda-forge's lavapipe keeps all device memory in an unlinked file in XDG_RUNTIME_DIR, or else in /tmp. On a disk, the
// kernel then writes every buffer back, scans included, and each write-back makes the next store to a page fault.
import { accessSync, constants, statfsSync } from 'node:fs';
import { totalmem } from 'node:os';

const SHARED_MEMORY_DIRECTORY = '/dev/shm';
/** A store to a full file system raises SIGBUS, and a container's /dev/shm has only 64 MiB by default. */
const MIN_FREE_MEMORY_FRACTION = 0.25;

function hasLargeSharedMemory(): boolean {
  try {
    accessSync(SHARED_MEMORY_DIRECTORY, constants.W_OK);
    const { bavail, bsize } = statfsSync(SHARED_MEMORY_DIRECTORY);
    return bavail * bsize >= MIN_FREE_MEMORY_FRACTION * totalmem();
  } catch {
    return false;
  }
}

/** Calls `loadDrivers` so that a driver that it loads synchronously keeps its memory in RAM. */
export function runWithMemoryInRam<Result>(loadDrivers: () => Result): Result {
  if (!hasLargeSharedMemory()) return loadDrivers();
  const original = process.env.XDG_RUNTIME_DIR;
  process.env.XDG_RUNTIME_DIR = SHARED_MEMORY_DIRECTORY;
  try {
    return loadDrivers();
  } finally {
    if (original === undefined) delete process.env.XDG_RUNTIME_DIR;
    else process.env.XDG_RUNTIME_DIR = original;
  }
}
