import type { Container } from './arrays.ts';
import { isHdf5, openHdf5 } from './hdf5.ts';
import { isMat5, openMat5 } from './mat5.ts';

/** Opens an HDF5 file or a MATLAB workspace, detected from the contents. Returns undefined for any other format. */
export async function openContainer(file: Uint8Array): Promise<Container | undefined> {
  if (isMat5(file)) return openMat5(file);
  return isHdf5(file) ? openHdf5(file) : undefined;
}
