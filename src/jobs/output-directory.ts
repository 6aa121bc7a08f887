// Manages a job's output directory. A job removes only files that it wrote, and only after their replacements exist.
//
// The manifest is written just before the first result, and a result is renamed only when it is complete. So an
// existing file that the manifest lists is finished. The exceptions are an earlier run's results that await their
// replacement: the manifest's `outdated` key lists those with their hashes, which a replacement no longer matches.
//
// When a run ends, the `hashes` key records each result's hash. A file that no longer matches was edited or replaced by
// the user, and is never overwritten or removed.

import * as z from 'zod/mini';
import { decodeJson, runWithErrorContext, validateSchema } from '../data/schema.ts';
import { decodeUtf8 } from '../util/bytes.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { isSharded, type Shard } from './shard.ts';
import { createInputError, type FileStatus, joinPath, type Store } from './store.ts';

export const MANIFEST_NAME = 'manifest.json';
const FILE_CONCURRENCY = 16;

export interface DirectoryJob {
  store: Store;
  directory: string;
  shard?: Shard;
  /** Replaces earlier results that have other settings or inputs, instead of refusing them. */
  replace?: boolean;
}

/** An `unverified` result may be out of date, so it is recomputed even without `replace`. */
export type ResultState = 'finished' | 'inputChanged' | 'unverified';

/** Describes the files that one kind of job stores in its directory. Names are relative to that directory. */
export interface DirectoryLayout<Manifest> {
  manifestName?: string;
  /** For messages, such as "a dataset". */
  contentsLabel: string;
  /** Returns undefined for JSON that is not this kind of manifest. */
  parseManifest(json: Record<string, unknown>): Manifest | undefined;
  findChangedSettings(previous: Manifest): string[];
  /** This run's manifest. It must not list `excludedNames`. */
  createManifest(previous: Manifest | undefined, excludedNames: ReadonlySet<string>): object;
  /**
   * If absent, the job owns the entire directory: it must be empty initially, and changed settings are always refused.
   */
  results?: {
    /** Includes every existing name that this run may write or that `previous` lists. */
    listNames(previous: Manifest | undefined): string[] | Promise<string[]>;
    /** The names whose role is `required`, for all shards. */
    listRequiredNames(): Iterable<string>;
    /**
     * An unrelated file at a `required` name is an error. At an `optional` name it is an error only if the job writes
     * that name.
     */
    getRole(name: string): 'required' | 'optional' | undefined;
    /** For messages: what the result `name` is computed from. The default is "this input". */
    describeInput?(name: string): string | undefined;
    /** Undefined if `previous` does not list the file. */
    getState(name: string, previous: Manifest): ResultState | undefined | Promise<ResultState | undefined>;
    /** Whether earlier results that this run does not recompute are removed when it finishes, instead of refused. */
    removesObsolete?: boolean;
  };
}

const sortKeys = (_: string, value: unknown) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(compareFirstElements)) : value;

export const compareFirstElements = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

/** Returns the keys whose values differ as JSON. */
export function findChangedKeys(previous: object, current: object): string[] {
  const encodeValue = (record: object, key: string) => JSON.stringify(Reflect.get(record, key), sortKeys);
  return Object.keys({ ...previous, ...current }).filter(
    (key) => encodeValue(previous, key) !== encodeValue(current, key),
  );
}

const createForeignFileError = (path: string) =>
  new Error(
    `${path}: already exists and was not written by this job, so it is never replaced; move it, or use another directory`,
  );

const hashRowsSchema = z.optional(z.array(z.tuple([z.string(), z.string()])));
const HASHES_SCHEMA = z.object({ outdated: hashRowsSchema, hashes: hashRowsSchema });

/** Indented JSON, with each pair of strings on one line. */
const encodeManifest = (manifest: object) =>
  `${JSON.stringify(manifest, null, 2).replace(/\[\n +(".*"),\n +(".*")\n +\]/g, '[$1, $2]')}\n`;

async function readStoredManifest<Manifest>(store: Store, path: string, layout: DirectoryLayout<Manifest>) {
  const bytes = await store.read(path);
  if (!bytes) return undefined;
  const json = await Promise.try(decodeJson, bytes).catch(() => undefined);
  const manifest = json ? runWithErrorContext(path, () => layout.parseManifest(json)) : undefined;
  if (!manifest) throw createForeignFileError(path);
  const { outdated, hashes } = runWithErrorContext(path, () => validateSchema(HASHES_SCHEMA, json));
  return { manifest, outdated: new Map(outdated), hashes: hashes && new Map(hashes), text: decodeUtf8(bytes) };
}

/** Classifies existing files as finished, outdated or foreign (not written by this job), or throws. Writes nothing. */
async function inspectDirectory<Manifest>(job: DirectoryJob, layout: DirectoryLayout<Manifest>, manifestPath: string) {
  const { store, directory } = job;
  const { results } = layout;
  const initial = await readStoredManifest(store, manifestPath, layout);
  const names = [...new Set(await results?.listNames(initial?.manifest))];
  const statuses = await mapConcurrently(names, FILE_CONCURRENCY, (name) => store.describe(joinPath(directory, name)));
  // Read again: a shard that started meanwhile wrote its manifest before any result.
  const stored = await readStoredManifest(store, manifestPath, layout);
  const changedSettings = stored ? layout.findChangedSettings(stored.manifest) : [];
  const isChanged = changedSettings.length > 0;
  const settingsMessage = `${directory}: the directory contains ${layout.contentsLabel} with other settings (${changedSettings.join(', ')}); use another directory`;
  if (!results && isChanged) throw new Error(settingsMessage);
  // Hidden files do not count: the job's own lock is one.
  if (!results && !stored && (await store.list(directory)).some((name) => !name.startsWith('.')))
    throw new Error(`${directory}: the directory is not empty, and contains no earlier run; use another directory`);

  const [finished, foreign, outdated] = [new Set<string>(), new Set<string>(), new Map<string, string>()];
  const namesNeedingReplace = new Set<string>();
  async function inspectFile(name: string, { kind, isInput, isLink }: FileStatus): Promise<void> {
    const path = joinPath(directory, name);
    const role = results?.getRole(name);
    const outdatedHash = kind === 'file' ? stored?.outdated.get(name) : undefined;
    const wasOutdated = outdatedHash !== undefined && outdatedHash === (await store.hash(path));
    const state = wasOutdated ? 'unverified' : stored && (await results?.getState(name, stored.manifest));
    if (kind === 'file' && !isInput && !isChanged && state === 'finished') return void finished.add(name);
    if (!state || kind !== 'file' || isInput || isLink) {
      if (role !== 'required') return void foreign.add(name);
      if (isInput) throw createInputError(path);
      throw kind === 'file' ? createForeignFileError(path) : new Error(`${path}: is not a regular file`);
    }
    const hash = wasOutdated ? outdatedHash : await store.hash(path);
    if (hash !== (stored?.hashes?.get(name) ?? hash)) {
      if (role !== 'required') return void foreign.add(name);
      throw new Error(
        `${path}: was modified after this job wrote it, so it is never replaced; move it, or use another directory`,
      );
    }
    if (!role && isChanged && !results?.removesObsolete) throw new Error(settingsMessage);
    if (isChanged || state === 'inputChanged') namesNeedingReplace.add(name);
    outdated.set(name, hash);
  }
  await mapConcurrently([...names.entries()], FILE_CONCURRENCY, async ([index, name]) => {
    if (statuses[index]) await inspectFile(name, statuses[index]);
  });

  const blockedName = names.find((name) => namesNeedingReplace.has(name));
  if (blockedName !== undefined && !job.replace) {
    throw new Error(
      isChanged
        ? `${settingsMessage}, or --force to replace the earlier results`
        : `${joinPath(directory, blockedName)}: already exists, and was not made from ${results?.describeInput?.(blockedName) ?? 'this input'}; use --force to replace it`,
    );
  }
  if (blockedName !== undefined && isSharded(job.shard))
    throw new Error(
      `${directory}: shards cannot replace earlier results; run without --shard, or use another directory`,
    );
  return { stored, finished, foreign, outdated };
}

/**
 * Opens `job.directory` to start or resume a job, or throws if that is unsafe. Nothing changes until the first
 * `publish`.
 */
export async function openOutputDirectory<Manifest>(job: DirectoryJob, layout: DirectoryLayout<Manifest>) {
  const { store, directory } = job;
  const manifestPath = joinPath(directory, layout.manifestName ?? MANIFEST_NAME);
  const { stored, finished, foreign, outdated } = await inspectDirectory(job, layout, manifestPath);
  const previous = stored?.manifest;
  const hashes = new Map([...(stored?.hashes ?? [])].filter(([name]) => finished.has(name)));
  let lastText = stored?.text;
  let verifiedText = lastText;
  let firstSave: Promise<void> | undefined;

  /**
   * Throws if a run with other settings has overwritten the manifest. Without file locks, two runs may both find the
   * directory empty; the last writer wins.
   */
  async function verifyOwnership(): Promise<void> {
    const bytes = await store.read(manifestPath);
    const text = bytes && decodeUtf8(bytes);
    if (text === undefined || text === lastText || text === verifiedText) return;
    const current = await readStoredManifest(store, manifestPath, layout).catch(() => undefined);
    if (!current || layout.findChangedSettings(current.manifest).length > 0)
      throw new DirectoryConflictError(`${directory}: a run with other settings has overwritten the manifest`);
    verifiedText = text;
  }

  async function saveManifest(excludedNames: ReadonlySet<string> = foreign): Promise<void> {
    await verifyOwnership();
    const outdatedRows = outdated.size > 0 ? [...outdated].sort(compareFirstElements) : undefined;
    const hashRows = layout.results && [...hashes].sort(compareFirstElements);
    const text = encodeManifest({
      ...layout.createManifest(previous, excludedNames),
      outdated: outdatedRows,
      hashes: hashRows,
    });
    if (text !== lastText) await store.write(manifestPath, text);
    lastText = text;
  }

  function saveManifestOnce(): Promise<void> {
    firstSave ??= saveManifest().then(verifyOwnership);
    return firstSave;
  }

  async function recordHash(name: string): Promise<void> {
    // The user may already have moved the file.
    const hash = await store.hash(joinPath(directory, name)).catch(() => undefined);
    if (hash !== undefined) hashes.set(name, hash);
  }

  /**
   * Records the hashes that a killed run or other shards did not. Shards cannot merge their writes to the manifest, so
   * only one that finds every result finished records any; if several do, they write the same bytes.
   */
  async function recordMissingHashes(): Promise<void> {
    const names = Array.from(layout.results?.listRequiredNames() ?? []).filter((name) => !hashes.has(name));
    if (!isSharded(job.shard)) {
      await mapConcurrently(
        names.filter((name) => finished.has(name)),
        FILE_CONCURRENCY,
        recordHash,
      );
      return;
    }
    if (outdated.size > 0) return;
    for (const name of names) if (!finished.has(name) && !(await store.describe(joinPath(directory, name)))) return;
    await mapConcurrently(names, FILE_CONCURRENCY, recordHash);
  }

  /** Removes an earlier run's result that has been superseded under another name. Any other file is left. */
  async function removeOutdated(name: string): Promise<void> {
    if (!outdated.has(name)) return;
    await saveManifestOnce();
    await store.remove(joinPath(directory, name));
    outdated.delete(name);
  }

  return {
    previous,
    isFinished: (name: string) => finished.has(name),
    verifyOwnership,
    saveManifest: () => saveManifest(),
    removeOutdated,
    /** Calls `write`, which must create or replace the file at its `path` atomically. */
    async publish(name: string, write: (path: string) => Promise<void>): Promise<void> {
      if (foreign.has(name)) throw createForeignFileError(joinPath(directory, name));
      await saveManifestOnce();
      await write(joinPath(directory, name));
      finished.add(name);
      outdated.delete(name);
      if (!isSharded(job.shard) && layout.results?.getRole(name) === 'required') await recordHash(name);
    },
    /** Updates the manifest. `unfinishedNames` are the results that this run failed to write. */
    async close(unfinishedNames: string[] = []): Promise<void> {
      if (layout.results?.removesObsolete && unfinishedNames.length === 0) {
        for (const name of outdated.keys()) if (!layout.results.getRole(name)) await removeOutdated(name);
      }
      // A run that failed before its first result leaves the directory exactly as it was.
      if (!firstSave && unfinishedNames.length > 0) return;
      const hashCount = hashes.size;
      // A finished directory of release 0.1.0, which has no `hashes` key, is not modified either.
      if (firstSave || stored?.hashes) await recordMissingHashes();
      if (!firstSave && !stored?.outdated.size && hashes.size === hashCount) return;
      // Missing results are unlisted, so that a user's later file of that name is not mistaken for a result. Shards
      // must write identical lists, so they unlist nothing.
      const absentNames = Array.from(isSharded(job.shard) ? [] : (layout.results?.listRequiredNames() ?? [])).filter(
        (name) => !finished.has(name) && !outdated.has(name),
      );
      await saveManifest(foreign.union(new Set(absentNames)));
    },
  };
}

export type OutputDirectory<Manifest> = Awaited<ReturnType<typeof openOutputDirectory<Manifest>>>;

export class DirectoryConflictError extends Error {}
