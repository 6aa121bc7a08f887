import { constants } from 'node:fs';
import { access } from 'node:fs/promises';
import { dirname } from 'node:path';
import { createInputError } from '../jobs/store.ts';
import { addFileContext, createFileError } from './file-errors.ts';
import { createDirectories, findExistingAncestor, getFileId, getStats } from './file-system.ts';
import { getJobInputs, isJobInput } from './job-scope.ts';
import { computeModeMask } from './permissions.ts';
import { toSystemPath } from './system-path.ts';

/**
 * Creates the missing parent directories of `file`, no more readable than `inputs` and the current job's inputs.
 * Returns the directories that it created.
 */
export async function createParentDirectories(file: string, inputs: string[] = []): Promise<string[]> {
  const directory = dirname(file);
  if (getStats(directory)) return [];
  try {
    return createDirectories(directory, computeModeMask([...getJobInputs(), ...inputs], directory));
  } catch (cause) {
    throw createFileError(directory, cause);
  }
}

/** Throws if `file` is an input, is not a regular file, exists without `force`, or cannot be written. */
export async function checkOutput(file: string, { force = false, inputs = [] as string[] }): Promise<void> {
  const existing = getStats(file);
  if (existing) {
    const isSameFile = (input: string) => {
      const stats = getStats(input);
      return stats && getFileId(stats) === getFileId(existing);
    };
    if (isJobInput(existing) || inputs.some(isSameFile)) throw createInputError(file);
    if (!existing.isFile()) throw new Error(`${file}: is not a regular file; give a file name`);
    if (!force) throw new Error(`${file}: already exists; use --force to replace it`);
  }
  await checkWritableDirectory(dirname(file), file);
}

/** Throws unless `directory`, or its deepest existing ancestor, is a writable directory. Errors start with `output`. */
export async function checkWritableDirectory(directory: string, output = directory): Promise<void> {
  const existingAncestor = findExistingAncestor(directory);
  if (!getStats(existingAncestor)?.isDirectory()) throw new Error(`${output}: ${existingAncestor} is not a directory`);
  await addFileContext(output, access(toSystemPath(existingAncestor), constants.W_OK));
}
