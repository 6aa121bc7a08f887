// The adaptive beamformers, incoherent compounding and Doppler, on the geometry of the rotating disk.
import { resolveDoppler } from '../src/beamform/doppler/settings.ts';
import { designInputFilter } from '../src/beamform/input-filter.ts';
import { METHOD_TITLES } from '../src/beamform/method-names.ts';
import type { View } from '../src/beamform/scan.ts';
import { resolveImaging } from '../src/beamform/settings.ts';
import { createBeamformer, createDoppler } from '../src/index.ts';
import { assertRmsError } from './acoustic-cases.ts';
import { wrapWithSleepingWait } from './baselines/adapter.ts';
import { combineOnGpuJs } from './baselines/adaptive-kernels.ts';
import { ADAPTIVE_NAMES, type AdaptiveName, combineOnCpu } from './baselines/adaptive-loops.ts';
import { createSumConstants, sumOnCpu, sumOnGpuJs } from './baselines/delay-and-sum.ts';
import { compoundOnCpu, estimateVelocityOnCpu, filterOnCpu } from './baselines/flow-loops.ts';
import { flattenComplexRows } from './baselines/gpu-js.ts';
import { createDiskFrames, DISK, DISK_IMAGING } from './inputs.ts';
import { createWallTimer, extrapolateTime } from './measure.ts';
import { requireSpeedup } from './targets.ts';
import type { BaselineJob, BenchmarkCase, PrepareJob } from './types.ts';

const { xMm, zMm, fNumber, window } = DISK_IMAGING;
const createImaging = (side: number) => ({ xMm, zMm, fNumber, window, pixelMm: 25 / (side - 1) });
const MAX_RMS_ERROR = 0.02;
/** gpu.js keeps a matrix for each pixel in memory, so minimum variance is timed on this grid and extrapolated. */
const MATRIX_GRID_SIDE = 32;
const COMPOUND_COUNT = 3;
const ENSEMBLE_FRAMES = 32;

function startLoop(compute: () => Float32Array, expected: Float32Array): BaselineJob {
  assertRmsError(compute(), expected, MAX_RMS_ERROR);
  return { run: createWallTimer(compute) };
}

/** Times only the delay-and-sum of `frames`, which is a lower bound on the whole job in gpu.js. */
async function startGpuJsSum(device: GPUDevice, view: View, frames: Float32Array[]): Promise<BaselineJob> {
  const { run } = await sumOnGpuJs(device, createSumConstants(DISK, view), frames);
  return { run: createWallTimer(wrapWithSleepingWait(device, run)), part: 'its delay-and-sum alone' };
}

const prepareMethod =
  (method: AdaptiveName, side: number): PrepareJob =>
  async ({ device, timeCreation }) => {
    const frames = createDiskFrames(1);
    const planBeamformer = (gridSide: number) => createBeamformer(device, DISK, { ...createImaging(gridSide), method });
    const { view, iq } = await timeCreation(() => planBeamformer(side));
    return {
      size: `${DISK.channels} elements`,
      run: createWallTimer(() => iq(frames)),
      baselines: {
        'typed-array loop': async () =>
          startLoop(() => combineOnCpu(method, createSumConstants(DISK, view), frames[0]), (await iq(frames))[0]),
        async 'gpu.js'() {
          const timedSide = method === 'mv' ? MATRIX_GRID_SIDE : side;
          using beamformer = await planBeamformer(timedSide);
          const kernel = await combineOnGpuJs(device, method, createSumConstants(DISK, beamformer.view), frames[0]);
          const run = wrapWithSleepingWait(device, kernel);
          assertRmsError(flattenComplexRows(await run()), (await beamformer.iq(frames))[0], MAX_RMS_ERROR);
          return extrapolateTime(createWallTimer(run), (side / timedSide) ** 2, `${timedSide} × ${timedSide} pixels`);
        },
      },
    };
  };

/** The baselines have only unsteered waves, which cost the same as steered ones. */
const prepareCompounding =
  (key: 'angleGroups' | 'frequencyBands', side: number): PrepareJob =>
  async ({ device, timeCreation }) => {
    const transmitFrames = createDiskFrames(key === 'angleGroups' ? COMPOUND_COUNT : 1);
    const acquisition = { ...DISK, transmits: transmitFrames.flatMap(() => DISK.transmits) };
    const frames = [Float32Array.from(transmitFrames.flatMap((frame) => [...frame]))];
    const options = { ...createImaging(side), [key]: COMPOUND_COUNT };
    const { view, iq } = await timeCreation(() => createBeamformer(device, acquisition, options));
    const constants = createSumConstants(DISK, view);
    const { tapsByBand } = designInputFilter(acquisition, resolveImaging(acquisition, options));
    const filterBands = () => tapsByBand.map((taps) => filterOnCpu(frames[0], DISK.samples, taps));
    // Bands share their delays, and angles do not.
    const sumImages = () =>
      key === 'angleGroups'
        ? transmitFrames.flatMap((frame) => sumOnCpu(constants, [frame]))
        : sumOnCpu(constants, filterBands());
    return {
      size: `${DISK.channels} elements`,
      run: createWallTimer(() => iq(frames)),
      baselines: {
        'typed-array loop': async () => startLoop(() => compoundOnCpu(sumImages()), (await iq(frames))[0]),
        'gpu.js': () => startGpuJsSum(device, view, createDiskFrames(COMPOUND_COUNT)),
      },
    };
  };

/** Two strong clutter components, and a weak one whose phase advances from frame to frame. */
function createEnsemble() {
  const [tissue, wall, bloodRe, bloodIm] = createDiskFrames(4);
  return Array.from({ length: ENSEMBLE_FRAMES }, (_, n) =>
    tissue.map((value, i) => {
      const blood =
        i % 2
          ? Math.sin(n) * bloodRe[i - 1] + Math.cos(n) * bloodIm[i - 1]
          : Math.cos(n) * bloodRe[i] - Math.sin(n) * bloodIm[i];
      return 30 * value + (n / 2) * wall[i] + blood;
    }),
  );
}

const prepareDoppler =
  (wallFilter: 'polynomial' | 'svd', side: number): PrepareJob =>
  async ({ device, timeCreation }) => {
    const frames = createEnsemble();
    const options = { ...createImaging(side), wallFilter, frames: ENSEMBLE_FRAMES, frameRateHz: 10_000 };
    const { view, run } = await timeCreation(() => createDoppler(device, DISK, options));
    const { averagingRadius, nyquistVelocityMS } = resolveDoppler(DISK, options);
    const estimateVelocity = () =>
      estimateVelocityOnCpu(
        sumOnCpu(createSumConstants(DISK, view), frames),
        side,
        averagingRadius,
        wallFilter === 'svd',
      );
    return {
      size: `${ENSEMBLE_FRAMES} frames, ${DISK.channels} elements`,
      run: createWallTimer(() => run(frames)),
      baselines: {
        // The loop omits the measurement of the mean frequency.
        async 'typed-array loop'() {
          using nominal = await createDoppler(device, DISK, { ...options, nominalFrequency: true });
          const { velocity } = await nominal.run(frames);
          return startLoop(
            estimateVelocity,
            velocity.map((value) => value / nyquistVelocityMS),
          );
        },
        'gpu.js': () => startGpuJsSum(device, view, frames),
      },
    };
  };

export const BEAMFORMER_CASES: BenchmarkCase[] = [126, 251].flatMap((side) =>
  Object.entries({
    ...Object.fromEntries(ADAPTIVE_NAMES.map((method) => [METHOD_TITLES[method], prepareMethod(method, side)])),
    [`${COMPOUND_COUNT} angle groups`]: prepareCompounding('angleGroups', side),
    [`${COMPOUND_COUNT} frequency bands`]: prepareCompounding('frequencyBands', side),
    'Doppler with a polynomial filter': prepareDoppler('polynomial', side),
    'Doppler with an SVD filter': prepareDoppler('svd', side),
  }).map(([name, prepare]) => ({ name: `beamform: ${name}, ${side} × ${side}`, prepare, targets: [requireSpeedup()] })),
);
