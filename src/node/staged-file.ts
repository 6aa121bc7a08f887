import { createHash, randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { onExit } from 'signal-exit';
import type { ByteSink } from '../data/stack.ts';
import { INPUT_REPLACEMENT_MESSAGE } from '../jobs/store.ts';
import { getStats, listDirectory, renameFile } from './file-system.ts';
import { getJobInputs, isJobInput, jobScope } from './job-scope.ts';
import { computeModeMask, inheritPermissions } from './permissions.ts';
import { getRealPath, toChildPath, toSystemPath } from './system-path.ts';

/**
 * Returns the prefix of the lock file and temporary files for the file `name`. It is a fixed-length hash, because
 * `name` may already be at the length limit.
 */
export const getHiddenPrefix = (name: string) =>
  `.speckless-${createHash('sha256').update(toSystemPath(name)).digest('hex').slice(0, 16)}`;

/** Removes the temporary files that killed runs left for `names`. No other process may be writing those files. */
export async function removeStaleTemporaryFiles(directory: string, names: readonly string[]): Promise<void> {
  const temporaryNames = (await listDirectory(directory).catch(() => [])).filter((name) => name.endsWith('.partial'));
  const hiddenPrefixes = new Set(temporaryNames.length > 0 ? names.map(getHiddenPrefix) : []);
  for (const name of temporaryNames) {
    if (hiddenPrefixes.has(name.split('-', 2).join('-')))
      await rm(toSystemPath(join(directory, name)), { force: true });
  }
}

export interface StagedFile extends ByteSink, AsyncDisposable {
  /** The temporary file's path, for a child process that writes it. */
  childPath: string;
  /** Completes the file. Within `runWithOutputs` it is renamed when the job succeeds; otherwise immediately. */
  commit(): Promise<void>;
  /** Removes the temporary file, as disposal does. It does nothing after `commit`. */
  discard(): Promise<void>;
}

interface StageOptions {
  /** Flushes the file to disk before it is renamed. */
  durable?: boolean;
  /** The files that it is derived from, besides the current job's inputs. It is no more readable than they are. */
  inputs?: string[];
}

/** Creates a hidden temporary file in the directory of `path`. It is renamed to `path` only when it is complete. */
export async function stageFile(
  path: string,
  { durable = false, inputs = [] }: StageOptions = {},
): Promise<StagedFile> {
  const existing = getStats(path);
  if (isJobInput(existing)) throw new Error(INPUT_REPLACEMENT_MESSAGE);
  const pendingOutputs = jobScope.getStore()?.pendingOutputs;
  const allInputs = [...getJobInputs(), ...inputs];
  const target = (existing && getRealPath(path)) ?? path;
  const stagingPath = join(dirname(target), `${getHiddenPrefix(basename(target))}-${randomUUID()}.partial`);
  const mode = existing ? 0o600 : 0o666 & computeModeMask(allInputs, dirname(target));
  const handle = await open(toSystemPath(stagingPath), 'wx', mode);
  const removeExitHandler = onExit(() => rmSync(toSystemPath(stagingPath), { force: true }));
  async function writeBytes(position: number, bytes: Uint8Array) {
    for (let writtenBytes = 0; writtenBytes < bytes.length;) {
      writtenBytes += (await handle.write(bytes, writtenBytes, bytes.length - writtenBytes, position + writtenBytes))
        .bytesWritten;
    }
  }
  async function publish() {
    await renameFile(stagingPath, target);
    removeExitHandler();
  }
  async function discard() {
    // A full network file system may report its error only on `close`.
    await handle.close().catch(() => {});
    await rm(toSystemPath(stagingPath), { force: true });
    removeExitHandler();
  }
  let size = 0;
  let isCommitted = false;
  const discardUncommitted = async () => (isCommitted ? undefined : discard());
  return {
    childPath: toChildPath(stagingPath, handle.fd),
    write(bytes) {
      size += bytes.length;
      return writeBytes(size - bytes.length, bytes);
    },
    rewriteStart: (bytes) => writeBytes(0, bytes),
    async commit() {
      // `datasync` is slow, so it is used only if requested, or if a power failure could also lose the replaced file.
      if (existing || durable) await handle.datasync();
      await handle.close();
      if (existing) inheritPermissions(stagingPath, existing, allInputs);
      if (pendingOutputs) pendingOutputs.push({ path, publish, discard });
      else await publish();
      isCommitted = true;
    },
    discard: discardUncommitted,
    [Symbol.asyncDispose]: discardUncommitted,
  };
}
