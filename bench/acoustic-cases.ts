import { type Beamformer, createBeamformer, createSimulator, parseSetup } from '../src/index.ts';
import { planTransmits } from '../src/sim/setup/sequence.ts';
import { computeRmsError } from '../tests/support/acoustics.js';
import { wrapWithSleepingWait } from './baselines/adapter.ts';
import { createSumConstants, sumOnCpu, sumOnGpuJs } from './baselines/delay-and-sum.ts';
import { convertToChannelData, createEchoConstants, simulateOnCpu, simulateOnGpuJs } from './baselines/echo.ts';
import { createDiskFrames, DISK, DISK_IMAGING, drawScatterers, SHORT_ARRAY } from './inputs.ts';
import { createGpuTimer, createWallTimer, extrapolateTime } from './measure.ts';
import { requireCpuTime, requireH100Time, requireLinearScaling, requireSpeedup } from './targets.ts';
import type { Baselines, BenchmarkCase, PrepareJob, Timing } from './types.ts';

export function assertRmsError(actual: Float32Array, expected: Float32Array, maxError: number): void {
  const error = computeRmsError(actual, expected);
  if (!(error < maxError))
    throw new Error(`the baseline's RMS error (${(100 * error).toFixed(2)}%) must be below ${100 * maxError}%`);
}

function createBeamformingBaselines(
  device: GPUDevice,
  beamformer: Beamformer,
  frames: Float32Array<ArrayBuffer>[],
): Baselines {
  const constants = createSumConstants(DISK, beamformer.view);
  const lastIndex = frames.length - 1;
  const checkImages = async (images: Float32Array[]) =>
    assertRmsError(images[lastIndex], (await beamformer.iq(frames))[lastIndex], 0.01);
  return {
    async 'typed-array loop'() {
      await checkImages(sumOnCpu(constants, frames));
      return { run: createWallTimer(() => sumOnCpu(constants, frames)) };
    },
    async 'gpu.js'() {
      const { run, convertImages } = await sumOnGpuJs(device, constants, frames);
      await checkImages(convertImages(await wrapWithSleepingWait(device, run)()));
      return { run: createWallTimer(wrapWithSleepingWait(device, run)) };
    },
  };
}

/** At f/1, a pixel of the disk's grid sums about 70 elements. An interpolation and a complex product cost 14 FLOPs. */
const SUM_FLOPS_PER_PIXEL = 70 * 14;

const prepareBeamforming =
  (
    frameCount: number,
    { timing = 'wall', hasBaselines }: { timing?: Timing; hasBaselines?: boolean } = {},
  ): PrepareJob =>
  async ({ device, timeCreation }) => {
    const frames = createDiskFrames(frameCount);
    const beamformer = await timeCreation(() =>
      createBeamformer(device, DISK, { ...DISK_IMAGING, frames: frameCount }),
    );
    if (timing === 'GPU') await beamformer.iq(frames);
    const { width, height } = beamformer.view;
    return {
      timing,
      size: `${width} × ${height}, ${DISK.channels} elements`,
      run: timing === 'GPU' ? createGpuTimer(beamformer.plans) : createWallTimer(() => beamformer.iq(frames)),
      flopsByKernel: { delay_and_sum: SUM_FLOPS_PER_PIXEL * width * height * frameCount },
      baselines: hasBaselines ? createBeamformingBaselines(device, beamformer, frames) : {},
    };
  };

/** A baseline's time is proportional to the scatterer count, so it is timed on this many and extrapolated. */
const BASELINE_SCATTERER_COUNT = 1000;

const prepareSimulation =
  (scattererCount: number, hasBaselines: boolean): PrepareJob =>
  async ({ device, timeCreation }) => {
    const scatterers = drawScatterers(scattererCount);
    const simulator = await timeCreation(() => createSimulator(device, SHORT_ARRAY));
    const subset = scatterers.slice(0, 4 * BASELINE_SCATTERER_COUNT);
    const plan = planTransmits(parseSetup(SHORT_ARRAY));
    const constants = createEchoConstants(plan);
    async function startBaseline(computeSpectra: () => ArrayLike<number> | Promise<ArrayLike<number>>) {
      const channelData = convertToChannelData(await computeSpectra(), constants, plan);
      assertRmsError(channelData, await simulator.channelData(subset), 0.03);
      // The inverse transform is not timed, because its cost does not depend on the scatterer count.
      const factor = scattererCount / BASELINE_SCATTERER_COUNT;
      return extrapolateTime(createWallTimer(computeSpectra), factor, '1,000 scatterers');
    }
    const baselines: Baselines = {
      'typed-array loop': () => startBaseline(() => simulateOnCpu(constants, subset)),
      'gpu.js': async () =>
        startBaseline(wrapWithSleepingWait(device, await simulateOnGpuJs(device, constants, subset))),
    };
    return {
      size: '16 elements',
      run: createWallTimer(() => simulator.channelData(scatterers)),
      baselines: hasBaselines ? baselines : {},
    };
  };

/** From drawing the scatterers to the 8-bit image, for a phantom with an echoic background. */
const preparePaperImage: PrepareJob = async ({ device }) => {
  const simulator = await createSimulator(device, { preset: 'paper', phantom: { background: { anechoicChance: 0 } } });
  const { length } = await simulator.phantom();
  await simulator.bmode(Float32Array.of(0, 0, 30, 1));
  return {
    size: `${(length / 4).toLocaleString('en')} scatterers`,
    run: createWallTimer(async () => simulator.bmode(await simulator.phantom())),
  };
};

const formatEchoCaseName = (scattererCount: number) => `echoes of ${scattererCount.toLocaleString('en')} scatterers`;

function createEchoCase(scattererCount: number): BenchmarkCase {
  const hasBaselines = scattererCount === 1e3 || scattererCount === 1e5;
  return {
    name: formatEchoCaseName(scattererCount),
    prepare: prepareSimulation(scattererCount, hasBaselines),
    longRunning: scattererCount > 1e6 && 'CPU',
    targets: [
      ...(hasBaselines ? [requireSpeedup()] : []),
      ...(scattererCount > 1e3 ? [requireLinearScaling(formatEchoCaseName(scattererCount / 10))] : []),
    ],
  };
}

export const ACOUSTIC_CASES: BenchmarkCase[] = [
  {
    name: 'delay-and-sum, 1 frame',
    prepare: prepareBeamforming(1, { hasBaselines: true }),
    targets: [requireSpeedup()],
  },
  {
    name: 'delay-and-sum, 32 frames',
    prepare: prepareBeamforming(32, { hasBaselines: true }),
    targets: [requireSpeedup()],
  },
  {
    name: 'delay-and-sum, 320 frames',
    prepare: prepareBeamforming(320),
    targets: [requireLinearScaling('delay-and-sum, 32 frames')],
  },
  {
    name: 'delay-and-sum, 1 frame, on the GPU',
    prepare: prepareBeamforming(1, { timing: 'GPU' }),
    targets: [requireH100Time(0.03)],
  },
  {
    name: 'delay-and-sum, 32 frames, on the GPU',
    prepare: prepareBeamforming(32, { timing: 'GPU' }),
    targets: [requireH100Time(0.15)],
  },
  ...[1e3, 1e4, 1e5, 1e6, 1e7].map(createEchoCase),
  { name: 'paper image', prepare: preparePaperImage, targets: [requireCpuTime(20_000), requireH100Time(20)] },
];
