// What a directory job decided for each file, as `--json` prints it.
import type { BatchResult } from './item.ts';
import type { Listing } from './listing.ts';
import type { Manifest } from './manifest.ts';

export interface FileDecision extends Partial<Omit<BatchResult, 'action'>> {
  input: string;
  action: BatchResult['action'] | 'kept' | 'skipped' | 'excluded' | 'earlierResult' | 'failed';
  output?: string;
  /** The mask that was read for this file, and the one that was written. */
  mask?: string;
  savedMask?: string;
}

export interface DespeckleDirectoryResult
  extends Pick<Listing, 'skipped' | 'excluded' | 'earlierResults' | 'failures'> {
  /** The number of results that this run wrote, including those in `copied`. */
  written: number;
  /** The number of results that an earlier run finished. */
  kept: number;
  /** Inputs in which nothing was filtered. */
  unfiltered: string[];
  /** Inputs that were copied byte for byte. */
  copied: string[];
  /** Inputs that are not scans, and were omitted because of `redact`. */
  omitted: string[];
  kernels: Manifest['kernels'];
  /** Every file, sorted by `input`. */
  files: FileDecision[];
}

/** Combines the decisions about a listing's items with those that the listing made. */
export function createReport(
  listing: Listing,
  itemDecisions: FileDecision[],
  kernels: Manifest['kernels'],
): DespeckleDirectoryResult {
  const describePaths = (paths: string[], action: FileDecision['action']) => paths.map((input) => ({ input, action }));
  const files: FileDecision[] = [
    ...itemDecisions,
    ...describePaths(listing.skipped, 'skipped'),
    ...describePaths(listing.excluded, 'excluded'),
    ...describePaths(listing.earlierResults, 'earlierResult'),
    ...listing.failures.map(({ input, error }) => ({ input, action: 'failed' as const, reason: error })),
  ].sort((a, b) => (a.input < b.input ? -1 : 1));
  const selectFiles = (...actions: FileDecision['action'][]) => files.filter(({ action }) => actions.includes(action));
  const listInputs = (...actions: FileDecision['action'][]) => selectFiles(...actions).map(({ input }) => input);
  return {
    written: selectFiles('filtered', 'unfiltered', 'copied').length,
    kept: selectFiles('kept').length,
    unfiltered: listInputs('unfiltered', 'copied', 'omitted'),
    copied: listInputs('copied'),
    omitted: listInputs('omitted'),
    skipped: listInputs('skipped'),
    excluded: listInputs('excluded'),
    earlierResults: listInputs('earlierResult'),
    failures: selectFiles('failed').map(({ input, reason = '' }) => ({ input, error: reason })),
    kernels,
    files,
  };
}
