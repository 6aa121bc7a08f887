import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import { countPixels, type Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';

const THREADS = 32;
const LOOKUP_THREADS = 128;
const RUN = 8;
const PARTIAL_MEAN_COUNT = 128;

/** The paper's noise image of one frame. `level` is its `NoiseLevel`. */
export const computeLookupNoise = (
  input: Images,
  noise: Region,
  level: Region,
  partialMeans = scratch(4 * PARTIAL_MEAN_COUNT),
) =>
  createDispatch(shaders.lookupNoise, {
    options: { THREADS: LOOKUP_THREADS },
    params: { pixels: countPixels(input) },
    buffers: { noise, partialMeans, level, source: input.region },
    workgroups: [PARTIAL_MEAN_COUNT],
  });

export function applyLookupFilter(input: Images, output: Images, level: Region): Dispatch[] {
  const [noise, partialMeans] = [scratch(4 * countPixels(input)), scratch(4 * PARTIAL_MEAN_COUNT)];
  return [
    computeLookupNoise(input, noise, level, partialMeans),
    createDispatch(shaders.lookupSubtract, {
      options: { THREADS: LOOKUP_THREADS },
      params: { pixels: countPixels(input) },
      buffers: { noise, partialMeans, source: input.region, destination: output.region },
      workgroups: [PARTIAL_MEAN_COUNT],
    }),
  ];
}

/** Returns the guided filter's horizontal radius for `sigma`: that of the guide's blur, plus two blurs of 3 x 6 px. */
export const computeGuidedRadiusPx = (sigma: number) => Math.ceil(0.154 * sigma + 0.5) + 2 * 18;

export function applyGuidedFilter(input: Images, output: Images, level: Region): Dispatch[] {
  const { width, height } = input;
  const createScratchImage = (channels: number) => scratch(4 * channels * width * height);
  const [guide, coefficients] = [createScratchImage(1), createScratchImage(2)];
  const describeBlur = (STAGE: 'guide' | 'moments' | 'blend', source: Region, destination: Region) => {
    const intermediate = createScratchImage(STAGE === 'guide' ? 1 : 2);
    const common = { params: { size: [width, height] as const } };
    return [
      createDispatch(shaders.guidedBlur, {
        ...common,
        options: { STAGE, VERTICAL: false, RUN, THREADS },
        buffers: { level, source, destination: intermediate },
        workgroups: [ceilDiv(width, RUN * THREADS), height],
      }),
      createDispatch(shaders.guidedBlur, {
        ...common,
        options: { STAGE, VERTICAL: true, RUN, THREADS },
        buffers: { level, source: intermediate, destination, guide: STAGE === 'blend' ? guide : undefined },
        workgroups: [ceilDiv(width, THREADS), ceilDiv(height, RUN)],
      }),
    ];
  };
  return [
    ...describeBlur('guide', input.region, guide),
    ...describeBlur('moments', guide, coefficients),
    ...describeBlur('blend', coefficients, output.region),
  ];
}
