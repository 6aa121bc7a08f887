import { open } from 'node:fs/promises';
import type { Container } from '../formats/arrays.ts';
import { openContainer } from '../formats/containers.ts';
import { isHdf5 } from '../formats/hdf5.ts';
import { MAX_NPY_HEADER_BYTES } from '../formats/images/npy-codec.ts';
import { isMat5 } from '../formats/mat5.ts';
import { getStats } from './file-system.ts';
import { readDecodedFile } from './files.ts';
import { toSystemPath } from './system-path.ts';

/** Returns the start of a regular file. A pipe can be read only once, and `readDecodedFile` reports open errors. */
export async function readFileHead(file: string): Promise<Uint8Array> {
  await using handle = getStats(file)?.isFile() ? await open(toSystemPath(file)).catch(() => undefined) : undefined;
  if (!handle) return new Uint8Array();
  const { buffer, bytesRead } = await handle.read(new Uint8Array(MAX_NPY_HEADER_BYTES));
  return buffer.subarray(0, bytesRead);
}

/** Opens an HDF5 file or a MATLAB workspace. Returns undefined for any other file, after reading only its start. */
export async function openContainerFile(file: string): Promise<Container | undefined> {
  const head = await readFileHead(file);
  return isMat5(head) || isHdf5(head) ? readDecodedFile(file, openContainer) : undefined;
}
