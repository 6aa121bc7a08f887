import { type Region, scratch } from '../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../runtime/shader.ts';
import { countPixels, type Images } from './images.ts';
import * as shaders from './shaders.generated.ts';

const PARTIAL_COUNT = 16;

/** Fills `region` with partial (minimum, maximum) pairs of `values`, which merge_extrema.wgsl combines. */
export const findExtrema = (
  values: Images,
  region = scratch(8 * PARTIAL_COUNT),
): { dispatch: Dispatch; region: Region } => ({
  region,
  dispatch: createDispatch(shaders.extrema, {
    options: { THREADS: 128 },
    params: { count: countPixels(values) },
    buffers: { values: values.region, extrema: region },
    workgroups: [region.sizeBytes / 8],
  }),
});
