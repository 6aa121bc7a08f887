// Every command writes through `runWithOutputs`, which checks and locks its outputs before any work starts.

import { rmdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { onExit } from 'signal-exit';
import { isSharded, type Shard } from '../jobs/shard.ts';
import { decodeUtf8 } from '../util/bytes.ts';
import { addFileContext, createFileError } from './file-errors.ts';
import { getErrorCode, getFileId, getStats, listDirectory } from './file-system.ts';
import { readFileRange } from './files.ts';
import { addJobInputs, type JobScope, jobScope, type PendingOutput } from './job-scope.ts';
import { type Lock, tryAcquireLock } from './locks.ts';
import { checkOutput, checkWritableDirectory, createParentDirectories } from './output-paths.ts';
import { getHiddenPrefix, removeStaleTemporaryFiles } from './staged-file.ts';
import { getRealPath, toSystemPath } from './system-path.ts';

/** An output that the user did not name, such as the CSV beside a report. */
export interface SidecarFile {
  path: string;
  /**
   * Matches the start of every such file that Speckless writes. Any other file at `path` is refused, even with `force`.
   */
  signature: RegExp;
}

export interface JobFiles {
  /** The files and directories that the job reads. `inputStore` and `addJobInputs` register more as it runs. */
  inputs: (string | undefined)[];
  /** The output files that the user named. */
  outputs?: (string | undefined)[];
  sidecars?: SidecarFile[];
  /** An output directory, whose contents `openOutputDirectory` manages. */
  directory?: string;
  /** Different shards may share `directory`. Two runs of one shard, or a shard and an unsharded run, may not. */
  shard?: Shard;
  /** Allows existing outputs to be replaced. */
  force?: boolean;
  /** Renames each file to its final path as soon as it is complete. `directory` implies this. */
  resumable?: boolean;
}

/** An exiting process holds its lock during cleanup, so acquisition is attempted up to `maxAttempts` times. */
const LOCK_RETRY_POLICY = { maxAttempts: 6, retryDelayMs: 40 };
const SIGNATURE_BYTES = 4096;

/** The locks of one job, and the directories that were created to hold them. */
class OutputLocks {
  readonly #locks: Lock[] = [];
  readonly #createdDirectories: string[] = [];
  readonly #removeExitHandler = onExit(() => this[Symbol.dispose]());

  async acquire(output: string, lockFile: string, shared = false): Promise<Lock> {
    for (let attempt = 0; attempt < LOCK_RETRY_POLICY.maxAttempts; attempt++) {
      this.#createdDirectories.push(...(await createParentDirectories(lockFile)));
      try {
        const lock = tryAcquireLock(lockFile, shared);
        if (lock) {
          this.#locks.push(lock);
          return lock;
        }
      } catch (cause) {
        if (getErrorCode(cause) !== 'ENOENT') throw createFileError(output, cause);
      }
      await setTimeout(LOCK_RETRY_POLICY.retryDelayMs);
    }
    throw new Error(`${output}: another run is writing it; wait for that run to finish, or choose another output`);
  }

  [Symbol.dispose](): void {
    this.#removeExitHandler();
    for (const lock of this.#locks.splice(0).reverse()) lock.release();
    for (const directory of this.#createdDirectories.splice(0).reverse()) {
      try {
        rmdirSync(toSystemPath(directory));
      } catch {
        // The directory is not empty.
      }
    }
  }
}

/** Locks each of `paths`, and removes the temporary files that a killed run left for it. */
async function lockFiles(locks: OutputLocks, paths: string[]): Promise<void> {
  for (const path of paths) {
    const target = getRealPath(path) ?? path;
    const [directory, name] = [dirname(target), basename(target)];
    const { isStale } = await locks.acquire(path, join(directory, `${getHiddenPrefix(name)}.lock`));
    if (isStale) await addFileContext(path, removeStaleTemporaryFiles(directory, [name]));
  }
}

async function lockDirectory(locks: OutputLocks, directory: string, shard?: Shard): Promise<void> {
  await checkWritableDirectory(directory);
  await locks.acquire(directory, join(directory, '.speckless.lock'), isSharded(shard));
  if (isSharded(shard)) {
    await locks.acquire(directory, join(directory, `.speckless-${shard.index % shard.count}-of-${shard.count}.lock`));
    return;
  }
  // No shard is running, so any shard's lock file is from a killed run.
  for (const name of await listDirectory(directory)) {
    if (/^\.speckless-\d+-of-\d+\.lock$/.test(name)) tryAcquireLock(join(directory, name), false)?.release();
  }
}

async function checkOutputFiles(outputs: string[], sidecars: SidecarFile[], force?: boolean): Promise<void> {
  for (const { path, signature } of sidecars) {
    await checkOutput(path, { force: true });
    if (getStats(path) && !signature.test(decodeUtf8(await readFileRange(path, 0, SIGNATURE_BYTES)))) {
      throw new Error(`${path}: was not written by this command, so it is never replaced; choose another output name`);
    }
  }
  for (const path of [...outputs, ...sidecars.map((sidecar) => sidecar.path)]) await checkOutput(path, { force });
}

/**
 * Runs `callback` as the only writer of the job's outputs. No input is replaced or removed, and no output is more
 * readable than the inputs. Unless the job is resumable, its files are renamed to their final paths together after
 * `callback` resolves, so a failure leaves every existing file unchanged.
 */
export async function runWithOutputs<Result>(job: JobFiles, callback: () => Promise<Result>): Promise<Result> {
  const { sidecars = [], directory, shard, force, resumable = directory !== undefined } = job;
  const outputs = job.outputs?.filter((path) => path !== undefined) ?? [];
  const allOutputs = [...outputs, ...sidecars.map(({ path }) => path)];
  const pendingOutputs: PendingOutput[] = [];
  const scope: JobScope = { inputs: new Set(), inputIds: new Set(), existingOutputs: new Map() };
  if (!resumable) scope.pendingOutputs = pendingOutputs;
  for (const path of allOutputs) {
    const stats = getStats(path);
    if (stats?.isFile()) scope.existingOutputs.set(getFileId(stats), path);
  }
  using locks = new OutputLocks();
  try {
    return await jobScope.run(scope, async () => {
      addJobInputs(job.inputs.filter((path) => path !== undefined));
      await checkOutputFiles(outputs, sidecars, force);
      await lockFiles(locks, allOutputs);
      if (directory !== undefined) await lockDirectory(locks, directory, shard);
      // The previous lock holder may have finished an output meanwhile.
      await checkOutputFiles(outputs, sidecars, force);
      const result = await callback();
      for (const { path, publish } of pendingOutputs) await addFileContext(path, publish());
      pendingOutputs.length = 0;
      return result;
    });
  } finally {
    await Promise.allSettled(pendingOutputs.map(({ discard }) => discard()));
  }
}
