import { applyGuidedFilter, applyLookupFilter, computeGuidedRadiusPx } from '../kernels/oct/filters.ts';
import { NoiseLevel } from '../kernels/shaders.generated.ts';
import { loadBundledModel } from '../nn/bundled-models.ts';
import { loadEnsemble } from '../oct/estimate.ts';
import { scratch, writeRegion } from '../runtime/buffers.ts';
import type { FilterFactory } from './filters.ts';
import type { SigmaMethod } from './methods.ts';

/**
 * Loads a filter that depends on the noise's sigma. If `sigma` is undefined, it is estimated on the GPU for each frame.
 */
export async function loadSigmaFilter({ name, sigma }: SigmaMethod): Promise<FilterFactory> {
  const applyFilter = { guided: applyGuidedFilter, lookup: applyLookupFilter }[name];
  if (sigma !== undefined) {
    const haloPx = name === 'guided' ? computeGuidedRadiusPx(sigma) : Infinity;
    return (buffers) => {
      const level = buffers.allocate(NoiseLevel.sizeBytes);
      // Sigma is the first member, and the only one that the filters read.
      writeRegion(buffers.device, level, Float32Array.of(sigma));
      return { stridePx: 1, haloPx, prepare: [], describe: (input, output) => applyFilter(input, output, level) };
    };
  }
  const ensemble = await loadBundledModel('oct-noise');
  return (buffers) => {
    const estimateNoise = loadEnsemble(buffers, ensemble);
    return {
      stridePx: 1,
      haloPx: Infinity,
      prepare: [],
      describe(input, output) {
        const level = scratch(NoiseLevel.sizeBytes);
        return [...estimateNoise(input, level), ...applyFilter(input, output, level)];
      },
    };
  };
}
