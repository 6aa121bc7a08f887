import { type Images, scratchImages } from '../kernels/images.ts';
import { choosePath } from '../kernels/nn/backend.ts';
import { computeNoiseFeatures, countTiles, FEATURE_COUNT, selectSigma, TILE_PX } from '../kernels/oct/features.ts';
import { checkModel, type Model } from '../nn/model.ts';
import { describeForward, loadNetwork } from '../nn/passes.ts';
import { type Buffers, type Region, scratch } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { extractMembers, MEMBER_COUNT, TRAINED_SIGMAS } from './ensemble.ts';

const SELECTED_FRACTION = 0.25;
/**
 * On the uncorrelated Rayleigh noise of its training set, the ensemble is within this ratio of the closed form. On
 * correlated speckle its error reaches 25%, while the closed form remains valid.
 */
const MAX_SIGMA_RATIO = 1.04;

/**
 * Describes the dispatches that write one `NoiseLevel` per frame. `selected` receives one u32 per tile: 1 if it was
 * used.
 */
export type NoiseStages = (frames: Images, levels: Region, selected?: Region) => Dispatch[];

export function loadEnsemble(buffers: Buffers, ensemble: Model): NoiseStages {
  checkModel(ensemble, 'ensemble');
  const backend = choosePath(buffers.device, 'portable');
  const [members, combiner] = [
    loadNetwork(buffers, backend, extractMembers(ensemble)),
    loadNetwork(buffers, backend, ensemble),
  ];
  return (frames, levels, selected = scratch(4 * countTiles(frames))) => {
    if (countTiles(frames) === 0) {
      throw new RangeError(
        `${frames.width} x ${frames.height} pixels are too few to estimate the noise, which needs ${TILE_PX} x ${TILE_PX}`,
      );
    }
    const createScratchTable = (width: number) => scratchImages({ images: 1, width, height: frames.images });
    const [features, memberSigmas, combined] = [
      createScratchTable(FEATURE_COUNT),
      createScratchTable(MEMBER_COUNT),
      createScratchTable(1),
    ];
    return [
      ...computeNoiseFeatures({ frames, selectedFraction: SELECTED_FRACTION, selected, averages: features.region }),
      ...describeForward(members, features, memberSigmas),
      ...describeForward(combiner, features, combined),
      selectSigma(
        { trainedRange: TRAINED_SIGMAS, maxRatio: MAX_SIGMA_RATIO, frames: frames.images },
        { levels, features: features.region, members: memberSigmas.region, combined: combined.region },
      ),
    ];
  };
}
