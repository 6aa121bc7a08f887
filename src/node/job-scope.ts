// Tracks the job that the current asynchronous call belongs to. Every write checks this scope, so no writer can replace
// an input or bypass the permission limits.

import { AsyncLocalStorage } from 'node:async_hooks';
import type { BigIntStats } from 'node:fs';
import { createInputError } from '../jobs/store.ts';
import { getFileId, getStats } from './file-system.ts';

/** A complete temporary file that has not yet been renamed to `path`. */
export interface PendingOutput {
  path: string;
  publish(): Promise<void>;
  discard(): Promise<void>;
}

export interface JobScope {
  /** The files that outputs are derived from. They limit the outputs' permissions. */
  inputs: Set<string>;
  /** The ids of all files that the job reads. None is ever replaced or removed. */
  inputIds: Set<string>;
  /** The declared output files that already exist, by id. */
  existingOutputs: Map<string, string>;
  /** If present, completed files are queued here and published when the job succeeds. */
  pendingOutputs?: PendingOutput[];
}

export const jobScope = new AsyncLocalStorage<JobScope>();

export const getJobInputs = (): Iterable<string> => jobScope.getStore()?.inputs ?? [];

export const isJobInput = (stats: BigIntStats | undefined) =>
  stats !== undefined && (jobScope.getStore()?.inputIds.has(getFileId(stats)) ?? false);

/** Registers files that the current job reads. Throws if one of them is a declared output. */
export function addJobInputs(paths: Iterable<string>): void {
  const scope = jobScope.getStore();
  if (!scope) return;
  for (const path of paths) {
    const stats = getStats(path);
    if (!stats) continue;
    const output = scope.existingOutputs.get(getFileId(stats));
    if (output !== undefined) throw createInputError(output);
    scope.inputs.add(path);
    scope.inputIds.add(getFileId(stats));
  }
}

/** Runs a part of the current job whose outputs are derived from `inputs` alone. */
export function runWithInputs<Result>(inputs: string[], callback: () => Result): Result {
  const parent = jobScope.getStore() ?? { inputIds: new Set(), existingOutputs: new Map() };
  return jobScope.run({ ...parent, inputs: new Set(inputs) }, callback);
}
