import { getErrorMessage } from '../data/schema.ts';
import { blobSource, openStack } from '../formats/formats.ts';
import type { Store } from './store.ts';

/** Safari lacks this symbol before version 27.3. Compiled `await using` statements then look up the registered one. */
const ASYNC_DISPOSE: typeof Symbol.asyncDispose = Symbol.asyncDispose ?? Symbol.for('Symbol.asyncDispose');

/** Creates a `Store` that keeps its files in memory. */
export function createMemoryStore(): Store {
  // Parts are joined only when read, so that appending to a long log stays cheap.
  const files = new Map<string, (Uint8Array | string)[]>();
  const createBlob = (name: string) => new Blob(files.get(name) as BlobPart[] | undefined);
  return {
    read: async (name) => (files.has(name) ? new Uint8Array(await createBlob(name).arrayBuffer()) : undefined),
    describe: async (name) => (files.has(name) ? { kind: 'file', id: name, size: createBlob(name).size } : undefined),
    hash: async (name) =>
      new Uint8Array(await crypto.subtle.digest('SHA-256', await createBlob(name).arrayBuffer())).toHex(),
    async open(name) {
      const stack = await openStack(blobSource(createBlob(name)), { fileName: name }).catch((cause) =>
        Promise.reject(new Error(`${name}: ${getErrorMessage(cause)}`, { cause })),
      );
      const close = async () => {};
      return { ...stack, paths: [name], close, [ASYNC_DISPOSE]: close };
    },
    write: async (name, contents) => void files.set(name, [contents]),
    append: async (name, contents) => void files.getOrInsert(name, []).push(contents),
    remove: async (name) => void files.delete(name),
    list: async (directory) =>
      [...files.keys()]
        .filter((name) => name.startsWith(`${directory}/`))
        .map((name) => name.slice(directory.length + 1)),
  };
}
