// Finding the mask, against filtering the same frames. Both use the backend that the command selects for the job.
import type { Plane } from '../src/data/plane.ts';
import { selectKernels } from '../src/despeckle/stack.ts';
import { createDespeckler } from '../src/index.ts';
import { AnnotationDetector } from '../src/mask/detector.ts';
import { createMaskTracker } from '../src/mask/tracker.ts';
import { createArray } from '../src/util/math.ts';
import { convertToGrey, makeScreen } from '../tests/support/screens.js';
import { createWallTimer } from './measure.ts';
import { computeRatio } from './targets.ts';
import type { BenchmarkCase, Size, Target } from './types.ts';

const FILTER_NAME = 'filtering';

const requireFilterFraction =
  (maxFraction: number): Target =>
  ({ ms, peers }) => {
    const fraction = computeRatio(ms, peers.find(({ name }) => name === FILTER_NAME)?.ms);
    const goal = `at most ${100 * maxFraction}% of filtering`;
    return fraction ? { goal, isMet: fraction <= maxFraction, actual: `${Math.round(100 * fraction)}%` } : { goal };
  };

const createMaskCase = (name: string, [width, height]: Size, frameCount: number, maxFraction: number) =>
  ({
    name: `mask, ${name}`,
    targets: [requireFilterFraction(maxFraction)],
    async prepare({ device }) {
      const frames: Plane[] = createArray(frameCount, (frame) =>
        convertToGrey(makeScreen({ width, height, frame, nameSeed: 0 })),
      );
      const kernels = selectKernels(device, width * height * frameCount, {});
      const detector = new AnnotationDetector(device, kernels);
      const masks: Uint8Array[] = [];
      const findMasks = async () => {
        const findMask = createMaskTracker(detector, {});
        for (const [index, frame] of frames.entries()) masks[index] = (await findMask(frame)).filtered.data;
      };
      async function startFilter() {
        const despeckler = await createDespeckler(device, { width, height, sampleType: 'uint8', kernels });
        const filterFrames = async () => {
          for (const [index, { data }] of frames.entries()) await despeckler.run(data, { mask: masks[index] });
        };
        return { run: createWallTimer(filterFrames), release: async () => despeckler.destroy() };
      }
      return {
        size: `${frameCount} × ${width} × ${height}`,
        run: createWallTimer(findMasks),
        skipProfile: true,
        baselines: { [FILTER_NAME]: startFilter },
      };
    },
  }) satisfies BenchmarkCase;

export const MASK_CASES: BenchmarkCase[] = [
  createMaskCase('still', [800, 600], 1, 0.25),
  createMaskCase('cine', [400, 300], 100, 0.1),
];
