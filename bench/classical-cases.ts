import { createRequire } from 'node:module';
import type { Image } from '../src/data/image.ts';
import { type ClassicalMethod, parseClassical } from '../src/despeckle/methods.ts';
import { createDespeckler, despeckleImage, type Method } from '../src/index.ts';
import { startOpenCv } from '../tests/support/required.js';
import { wrapWithSleepingWait } from './baselines/adapter.ts';
import { createGpuJsFilter } from './baselines/filter-kernels.ts';
import { filterBilateral, filterMedian, filterSrad } from './baselines/filter-loops.ts';
import { filterNlm, filterObnlm } from './baselines/non-local-loops.ts';
import type { FilterName, FilterSettings } from './baselines/types.ts';
import { assertWithin, createWallTimer, extrapolateTime } from './measure.ts';
import { createSampleScan } from './sample-scan.ts';
import { requireH100Time, requireSpeedup } from './targets.ts';
import type { Baselines, BenchmarkCase, CaseContext, PrepareJob, Target, TimedRun } from './types.ts';

const [WIDTH, HEIGHT] = [502, 801];

function filterOnCpu(image: Image, method: FilterSettings): ArrayLike<number> {
  switch (method.name) {
    case 'median':
      return filterMedian(image, method);
    case 'bilateral':
      return filterBilateral(image, method);
    case 'srad':
      return filterSrad(image, method);
    case 'nlm':
      return filterNlm(image, method);
    case 'obnlm':
      return filterObnlm(image, method);
  }
}

/** A non-local baseline's time is proportional to its search offsets, so it is timed on a window of this width. */
const REDUCED_SEARCH_PX = { loop: 15, gpuJsOnCpu: 5, gpuJs: 31 };

/** Returns `method` with any search window reduced to `searchPx`, and a function that extrapolates its time. */
function reduceSearch<Filter extends FilterSettings>(method: Filter, searchPx: number) {
  if (!('searchPx' in method)) return [method, (run: TimedRun) => ({ run })] as const;
  const factor = ((method.searchPx as number) ** 2 - 1) / (searchPx ** 2 - 1);
  return [{ ...method, searchPx }, (run: TimedRun) => extrapolateTime(run, factor, `a search of ${searchPx}`)] as const;
}

function createBaselines({ device, isSoftware }: CaseContext, image: Image, method: FilterSettings): Baselines {
  const checkOutput = async (levels: ArrayLike<number>, settings: FilterSettings) =>
    assertWithin(levels, (await despeckleImage(device, image, { method: settings })).data, 1);
  const baselines: Baselines = {
    async 'typed-array loop'() {
      const [reduced, extrapolate] = reduceSearch(method, REDUCED_SEARCH_PX.loop);
      const runFilter = () => filterOnCpu(image, reduced);
      await checkOutput(runFilter(), reduced);
      return extrapolate(createWallTimer(runFilter));
    },
  };
  if (method.name !== 'obnlm') {
    baselines['gpu.js'] = async () => {
      const [reduced, extrapolate] = reduceSearch(method, REDUCED_SEARCH_PX[isSoftware ? 'gpuJsOnCpu' : 'gpuJs']);
      const { run, convertToLevels } = await createGpuJsFilter(device, image, reduced);
      await checkOutput(convertToLevels(await wrapWithSleepingWait(device, run)()), reduced);
      return extrapolate(createWallTimer(wrapWithSleepingWait(device, run)));
    };
  }
  if ((method.name === 'median' && method.shape === 'square') || method.name === 'bilateral') {
    baselines['OpenCV.js'] = async () => {
      const { cv } = await startOpenCv(createRequire(import.meta.url)('@techstark/opencv-js'));
      const [source, result] = [cv.matFromArray(HEIGHT, WIDTH, cv.CV_8UC1, image.data), new cv.Mat()];
      function runFilter(settings: FilterSettings<'median' | 'bilateral'>): void {
        if (settings.name === 'median') cv.medianBlur(source, result, settings.windowPx);
        else {
          const { windowPx, rangeVariance, sigmaPx } = settings;
          cv.bilateralFilter(source, result, windowPx, 255 * Math.sqrt(rangeVariance), sigmaPx, cv.BORDER_REPLICATE);
        }
      }
      // OpenCV's bilateral window is circular, so the outputs match only if `sigmaPx` gives the corners no weight.
      const comparable = method.name === 'bilateral' ? { ...method, sigmaPx: 2 } : method;
      runFilter(comparable);
      await checkOutput(result.data.slice(), comparable);
      return { run: createWallTimer(() => runFilter(method)) };
    };
  }
  return baselines;
}

/** The minimum FLOPs of the method's formula, by kernel name. */
function countFlops(method: ClassicalMethod): Record<string, number> {
  if (method.name === 'bilateral') return { bilateral: 7 * method.windowPx ** 2 * WIDTH * HEIGHT };
  return method.name === 'srad' ? { srad: 32 * method.iterations * WIDTH * HEIGHT } : {};
}

type Settings = Extract<Method, { name: FilterName }>;

const prepareFilter =
  (settings: Settings, { hasBaselines = false } = {}): PrepareJob =>
  async (context) => {
    const [image, method] = [createSampleScan(WIDTH, HEIGHT), parseClassical(settings) as FilterSettings];
    const despeckler = await context.timeCreation(() =>
      createDespeckler(context.device, { width: WIDTH, height: HEIGHT, method }),
    );
    return {
      size: `${WIDTH} × ${HEIGHT}`,
      run: createWallTimer(() => despeckler.run(image.data)),
      flopsByKernel: countFlops(method),
      baselines: hasBaselines ? createBaselines(context, image, method) : {},
    };
  };

const createComparedCase = (name: string, settings: Settings, ...targets: Target[]): BenchmarkCase => ({
  name,
  prepare: prepareFilter(settings, { hasBaselines: true }),
  targets: [requireSpeedup(), ...targets],
});

export const CLASSICAL_CASES: BenchmarkCase[] = [
  createComparedCase('SRAD', { name: 'srad', region: [153, 336, 156, 163] }),
  createComparedCase('median, 15 × 1', { name: 'median' }),
  createComparedCase('median, 15 × 15', { name: 'median', shape: 'square' }),
  createComparedCase('bilateral', { name: 'bilateral' }),
  createComparedCase('NLM', { name: 'nlm' }, requireH100Time(20)),
  createComparedCase('OBNLM', { name: 'obnlm' }, requireH100Time(20)),
  ...(['nlm', 'obnlm'] as const).flatMap((name) =>
    [5, 45].map((patchPx) => ({
      name: `${name.toUpperCase()}, search 21, patch ${patchPx}`,
      prepare: prepareFilter({ name, searchPx: 21, patchPx }),
    })),
  ),
];
