import type { Region } from '../../runtime/buffers.ts';
import { createDispatch } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import type { Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';

const THREADS = 64;

/** Copies `source` to `destination` with an equal, mirrored margin on each side. `map.range` is from `findExtrema`. */
export const remapImage = (
  source: Images,
  destination: Images,
  map?: { MAP: 'exponential' | 'logarithm' | 'pearson'; range: Region },
) =>
  createDispatch(shaders.remap, {
    options: { MAP: map?.MAP ?? 'none', THREADS },
    params: { size: [source.width, source.height], margin: (destination.width - source.width) / 2 },
    buffers: { source: source.region, destination: destination.region, extrema: map?.range },
    workgroups: [ceilDiv(destination.width, THREADS), destination.height],
  });
