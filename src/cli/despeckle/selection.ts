// The files that a command's paths and its --include and --exclude patterns select.
import { basename, posix, resolve } from 'node:path';
import { formatCount } from '../../data/schema.ts';
import type { ImageFiles } from '../../jobs/despeckle/files.ts';
import { type ListingOptions, listDirectoryJob } from '../../jobs/despeckle/listing.ts';
import { getSequencePattern, openSequence, sortByNumber } from '../../jobs/despeckle/sequence.ts';
import type { DespeckleOptions } from './settings.ts';

const MAX_LISTED_PATTERNS = 4;

/**
 * As in .gitignore, a pattern without a slash matches at any depth, and a directory's pattern matches its contents.
 * Letter case is ignored.
 */
function matchesPattern(name: string, pattern: string): boolean {
  const glob = pattern.toLowerCase().replaceAll('\\', '/').replace(/\/+$/, '');
  const anchored = glob.includes('/') ? glob.replace(/^\.?\//, '') : `**/${glob}`;
  return [anchored, `${anchored}/**`].some((candidate) => posix.matchesGlob(name.toLowerCase(), candidate));
}

export async function listInputs(
  files: ImageFiles,
  paths: string[],
  { include = [], exclude = [] }: DespeckleOptions,
  options: ListingOptions = {},
) {
  const isSingleDirectory = paths.length === 1 && (await files.describe(paths[0] as string))?.kind === 'directory';
  const inputs = paths.map((path) => ({ path, name: isSingleDirectory ? '' : basename(resolve(path)) }));
  function isSelected(name: string): boolean {
    const matchesAny = (patterns: string[]) => patterns.some((pattern) => matchesPattern(name, pattern));
    return (include.length === 0 || matchesAny(include)) && !matchesAny(exclude);
  }
  const listing = await listDirectoryJob(files, inputs, { ...options, isSelected });
  if (listing.items.some(({ sourceFormat }) => sourceFormat)) return listing;
  const selection = include.length + exclude.length > 0 ? ' that --include and --exclude select' : '';
  throw new Error(listing.failures[0]?.error ?? `${paths[0]}: the directory contains no images${selection}`);
}

/** Opens the files that `paths` name, and the one numbered sequence in its directories, as one stack. */
export async function openNumberedImages(files: ImageFiles, paths: string[], options: DespeckleOptions) {
  const { items, failures } = await listInputs(files, paths, options);
  if (failures[0]) throw new Error(failures[0].error);
  const numbered = items.filter(({ path, isExplicit }) => isExplicit || getSequencePattern(path));
  const patterns = [
    ...new Set(numbered.flatMap(({ path, isExplicit }) => (isExplicit ? [] : [getSequencePattern(path)]))),
  ];
  if (numbered.length === 0) throw new Error(`${paths[0]}: no image has a number in its name`);
  if (patterns.length > 1) {
    const examples = patterns.slice(0, MAX_LISTED_PATTERNS).join(', ');
    throw new Error(
      `${paths[0]}: contains ${patterns.length} sequences, such as ${examples}; choose one with --include`,
    );
  }
  const stack = await openSequence(
    files,
    sortByNumber(numbered).map(({ path }) => path),
    options.frameRate,
  );
  if (numbered.length < items.length)
    stack.info.warnings.push(
      `the sequence omits ${formatCount(items.length - numbered.length, 'image')} with no number`,
    );
  return stack;
}
