// The cases of `info --check`: one small job per kernel family. Inputs come from fixed seeds, and no case depends on
// the bundled despeckling models.

import { createBeamformer } from '../../beamform/beamformer.ts';
import { createDespeckler, type DespecklerOptions } from '../../despeckle/despeckler.ts';
import type { Method } from '../../despeckle/methods.ts';
import type { BackendName, KernelPath } from '../../kernels/nn/backend.ts';
import { getEchoTuning } from '../../kernels/sim/echo.ts';
import { createInitialModel } from '../../nn/model.ts';
import type { Layer } from '../../nn/network.ts';
import { getDefaultRecipe } from '../../nn/recipe.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import type { SetupSource } from '../../sim/setup/parse.ts';
import { createSimulator } from '../../sim/simulator.ts';
import { renderScenes } from '../../sim/speckle/render.ts';
import { drawUltrasoundScene } from '../../sim/speckle/scenes.ts';
import type { PairSource } from '../../train/pairs.ts';
import { createTrainer } from '../../train/trainer.ts';
import { Random } from '../../util/random.ts';

export interface CheckCase {
  name: string;
  /** The maximum relative RMS error, for each convolution backend that the case runs on. */
  tolerances: Partial<Record<BackendName, number>>;
  run(device: GPUDevice, path: KernelPath): Promise<ArrayLike<number>>;
}

/** WGSL allows errors in `exp`, `sin` and division that far exceed f32 rounding error. */
const F32 = { portable: 2e-3 };
const ALL_BACKENDS = { ...F32, matrix: 3e-2, 'vector-narrow': F32.portable, vector: F32.portable };
const [WIDTH, HEIGHT] = [48, 40];

/** Generates stripes with multiplicative noise, in (0, 1). */
function generateImage(seed: number, height = HEIGHT): Float32Array<ArrayBuffer> {
  const random = new Random(seed);
  return Float32Array.from(
    { length: WIDTH * height },
    (_, index) => (0.5 + 0.2 * Math.sin(index / 7)) * random.uniform(0.6, 1.4),
  );
}

/** Runs `callback` on a job, and then frees the job. */
async function useJob<Job extends Disposable, Result>(pending: Promise<Job>, callback: (job: Job) => Promise<Result>) {
  using job = await pending;
  return await callback(job);
}

/** Returns output minus input, so that a filter that only copies its input fails. */
async function runFilter(device: GPUDevice, options: Partial<DespecklerOptions>) {
  const input = generateImage(1);
  const despeckler = createDespeckler(device, { width: WIDTH, height: HEIGHT, sampleType: 'float32', ...options });
  const output = await useJob(despeckler, ({ run }) => run(input));
  return output.map((value, index) => value - (input[index] as number));
}

const describeFilterCase = (name: string, method: Method): CheckCase => ({
  name,
  tolerances: F32,
  run: (device) => runFilter(device, { method }),
});

const describeConv = (
  name: string,
  input: string,
  channels: number,
  slope = 0.1,
  op: 'conv' | 'transposedConv' = 'conv',
): Layer => ({ op, name, inputs: [input], channels, weights: name, slope });

const LAYERS: Layer[] = [
  { op: 'pixelUnshuffle', name: 'pixels', inputs: [], factor: 2, gain: 4, offset: -2 },
  describeConv('stem', 'pixels', 32),
  { op: 'averagePool', name: 'pooled', inputs: ['stem'] },
  describeConv('bottom', 'pooled', 32),
  describeConv('transposed', 'bottom', 32, 1, 'transposedConv'),
  { op: 'concat', name: 'joined', inputs: ['transposed', 'stem'] },
  describeConv('merged', 'joined', 32),
  { op: 'upsample', name: 'upsampled', inputs: ['bottom'] },
  { op: 'add', name: 'sum', inputs: ['upsampled', 'merged'] },
  describeConv('head', 'sum', 4, 1),
  { op: 'pixelShuffle', name: 'result', inputs: ['head'], factor: 2, gain: 0.1, offset: 0.5 },
];
const createModel = () => createInitialModel({ name: 'check', layers: LAYERS }, { seed: 1, initialVariance: 1 });

const createFixedPairs: PairSource = (buffers) => {
  const uploadImages = (seed: number) => ({
    images: 2,
    width: WIDTH,
    height: HEIGHT,
    region: buffers.upload(generateImage(seed, 2 * HEIGHT)),
  });
  return { input: uploadImages(1), target: uploadImages(2), interfaces: uploadImages(3), dispatches: [], select() {} };
};

/**
 * Returns each weight's update from one step of Muon and Adam. With this `epsilon`, Adam's update is linear in the
 * gradient.
 */
async function runTrainingStep(device: GPUDevice, path: KernelPath) {
  const model = createModel();
  const recipe = {
    ...getDefaultRecipe('paper'),
    optimizer: 'muon',
    epsilon: 0.1,
    learningRate: 0.1,
    warmupSteps: 0,
    interfaceWeight: 1,
  } as const;
  const trainer = createTrainer(device, { model, recipe, source: createFixedPairs, kernels: path });
  const { parameters } = await useJob(trainer, async ({ run, readSnapshot: snapshot }) => run(1).then(snapshot));
  return parameters.map((value, index) => value - (model.parameters[index] as number));
}

const SETUP: SetupSource = {
  probe: { kind: 'linear', elements: 19, pitchMm: 0.3, widthMm: 0.27, heightMm: 4 },
  pulse: { kind: 'gaussian', centerMHz: 5, bandwidthPercent: 60 },
  sequence: { kind: 'plane', anglesDeg: [0] },
  receive: { samplingMHz: 40, depthMm: 12 },
};

function generateScatterers(): Float32Array {
  const random = new Random(1);
  return Float32Array.from({ length: 4 * 50 }, (_, index) => random.uniform(-2, 2) + (index % 4 === 2 ? 8 : 0));
}

const openSimulator = (device: GPUDevice, path: KernelPath) =>
  createSimulator(device, SETUP, {
    tuning: { ...getEchoTuning(readCapabilities(device).software), kernels: path.name },
  });

async function runBeamformer(device: GPUDevice, path: KernelPath) {
  const { acquisition, frame } = await useJob(openSimulator(device, path), async ({ acquisition, channelData }) => ({
    acquisition,
    frame: await channelData(generateScatterers()),
  }));
  const beamformer = createBeamformer(device, acquisition, { xMm: [-2, 2], zMm: [6, 10], pixelMm: 0.1 });
  const [bmode] = await useJob(beamformer, ({ bmode }) => bmode([frame]));
  return bmode?.image.data ?? [];
}

export const CHECK_CASES: CheckCase[] = [
  {
    name: 'network',
    tolerances: ALL_BACKENDS,
    run: (device, kernels) => runFilter(device, { model: createModel(), kernels }),
  },
  // Muon amplifies the small singular values of an update, and their rounding errors with them.
  { name: 'training', tolerances: { portable: 2e-2, matrix: 2e-1, vector: 2e-2 }, run: runTrainingStep },
  describeFilterCase('median', { name: 'median', shape: 'square', windowPx: 5 }),
  describeFilterCase('large median', { name: 'median', shape: 'square', windowPx: 11 }),
  describeFilterCase('bilateral', { name: 'bilateral', windowPx: 7 }),
  describeFilterCase('srad', { name: 'srad', iterations: 5 }),
  describeFilterCase('nlm', { name: 'nlm', searchPx: 7, patchPx: 5, h: 0.2 }),
  describeFilterCase('obnlm', { name: 'obnlm', searchPx: 7, patchPx: 5 }),
  // These filters round to 8 bits or index a table, so a few pixels differ by a full quantisation step.
  { ...describeFilterCase('guided, with noise estimation', 'guided'), tolerances: { portable: 2e-2 } },
  { ...describeFilterCase('lookup', { name: 'lookup', sigma: 20 }), tolerances: { portable: 2e-2 } },
  {
    name: 'speckle',
    tolerances: { portable: 2e-2 },
    async run(device) {
      const size = [WIDTH, HEIGHT] as const;
      return (await renderScenes(device, [drawUltrasoundScene(new Random(1), size, 1)], size)).instance;
    },
  },
  {
    name: 'echoes',
    tolerances: { ...F32, matrix: F32.portable, vector: F32.portable },
    run: (device, path) => useJob(openSimulator(device, path), ({ channelData }) => channelData(generateScatterers())),
  },
  { name: 'beamforming', tolerances: { portable: 1e-2 }, run: runBeamformer },
];
