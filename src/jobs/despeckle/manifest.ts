// The manifest of a despeckled directory: the settings, and which input each result was made from.

import * as z from 'zod/mini';
import { checkFormatVersion, decodeJson, validateSchema } from '../../data/schema.ts';
import { BACKEND_NAMES } from '../../kernels/nn/backend.ts';
import { MANIFEST_NAME } from '../output-directory.ts';
import { joinPath, readDecoded, type Store } from '../store.ts';

/** The name where `MANIFEST_NAME` could clash with a dataset's own file. Hidden files are never inputs. */
export const HIDDEN_MANIFEST_NAME = '.speckless-manifest.json';

export const MANIFEST_HEADER = { format: 'speckless-despeckled', formatVersion: 1 };

const rowsSchema = z.array(z.tuple([z.string(), z.string()]));
const SCHEMA = z.object({
  kernels: z.enum(BACKEND_NAMES),
  settings: z.record(z.string(), z.unknown()),
  /** Each result's name, and its input's fingerprint. */
  files: rowsSchema,
  /** The names and hashes of the files that are copied if an input is not a scan, where `files` does not name them all. */
  copies: z.optional(rowsSchema),
});

export type Manifest = z.output<typeof SCHEMA>;

/** Returns undefined for JSON of any other kind. */
export function parseManifest(json: Record<string, unknown>): Manifest | undefined {
  if (json?.format !== MANIFEST_HEADER.format) return undefined;
  checkFormatVersion(json, MANIFEST_HEADER.formatVersion, 'manifest');
  return validateSchema(SCHEMA, json);
}

export function decodeManifest(bytes: Uint8Array): Manifest {
  const manifest = parseManifest(decodeJson(bytes));
  if (!manifest) throw new Error('the manifest was not written by despeckle');
  return manifest;
}

/** Returns the name of the manifest that `directory` has, of any version, or undefined if it has none of this kind. */
export async function findManifestName(store: Store, directory: string): Promise<string | undefined> {
  if (await store.describe(joinPath(directory, HIDDEN_MANIFEST_NAME))) return HIDDEN_MANIFEST_NAME;
  const json = await readDecoded(store, joinPath(directory, MANIFEST_NAME), decodeJson).catch(() => undefined);
  return json?.format === MANIFEST_HEADER.format ? MANIFEST_NAME : undefined;
}

/** Returns undefined unless `directory` has a valid manifest of this kind. */
export async function findManifest(store: Store, directory: string): Promise<Manifest | undefined> {
  const name = await findManifestName(store, directory);
  return name ? readDecoded(store, joinPath(directory, name), decodeManifest).catch(() => undefined) : undefined;
}
