// Small jobs that together run every shader of the portable backend. naga.slow.js fails if one is missing.
import { createDoppler } from '../../src/beamform/doppler/doppler.ts';
import { METHOD_NAMES } from '../../src/beamform/method-names.ts';
import { createBeamformer, createDespeckler, createSimulator, defineNetwork, plotBeam } from '../../src/core.ts';
import { CHECK_CASES } from '../../src/jobs/self-check/cases.ts';
import { scratchBatch } from '../../src/kernels/images.ts';
import { loadSurface } from '../../src/kernels/load-surface.ts';
import { generateRayleighImages } from '../../src/kernels/oct/features.ts';
import { RayleighImage } from '../../src/kernels/shaders.generated.ts';
import { createScratchPairs } from '../../src/train/pairs.ts';
import { SPECKLE_SOURCES } from '../../src/train/speckle-source.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { createAcquisition, createNoiseFrames, createPixelWindow, SMALL_SETUP } from '../support/acoustics.js';
import { createRandomModel, PLAIN_RECIPE } from '../support/network.js';
import { runOnDevice } from '../support/toolkit.js';

const ACQUISITION = createAcquisition({ sequence: { kind: 'plane', anglesDeg: [-5, 0, 5] } });
/** Its transmits need two chunks, so one-pass beamformers read stored samples. */
const LONG_ACQUISITION = { ...ACQUISITION, samples: 8, transmits: Array(3200).fill(ACQUISITION.transmits[1]) };
const { grid, ...VIEW } = createPixelWindow([0, 6], 0.9, 0.1);
const SIZE = { images: 2, width: 13, height: 7 };

const describeBeamformingJob = (options, acquisition = ACQUISITION) => ({
  name: `beamforming with ${JSON.stringify(options)}`,
  async run(device) {
    using beamformer = await createBeamformer(device, acquisition, { ...VIEW, grid, ...options });
    await beamformer.bmode(createNoiseFrames(acquisition, 1));
  },
});

const describeDopplerJob = (wallFilter) => ({
  name: `Doppler with the ${wallFilter} filter`,
  async run(device) {
    using doppler = await createDoppler(device, ACQUISITION, { ...VIEW, frames: 7, frameRateHz: 1000, wallFilter });
    await doppler.run(createNoiseFrames(ACQUISITION, 7));
  },
});

const describeTrainingJob = (network, recipeOverrides, source) => ({
  name: `training the ${network.name} network`,
  async run(device, kernels) {
    const recipe = { ...PLAIN_RECIPE, batchSize: 2, cropPx: 20, ...recipeOverrides };
    using trainer = await createTrainer(device, { model: createRandomModel(network), recipe, source, kernels });
    await trainer.run(1);
  },
});

/** No width is a multiple of 4, and the coarsest tensors have odd sides. */
const SEGMENTING_NETWORK = defineNetwork('segmenting', (builder) => {
  const skip = builder.addDense(builder.addInput({ factor: 2 }), 7);
  const coarse = builder.addSigmoid(builder.addMaxPool(skip));
  const joined = builder.addConcat(builder.addUpsample(coarse, { mode: 'bilinear' }), builder.addSoftmax(skip));
  builder.addOutput(builder.addDense(joined, 12), { factor: 2 });
});

const CINE_NETWORK = defineNetwork('cine', (builder) =>
  builder.addOutput(builder.addConv(builder.addInput({ frames: 3 }), 1)),
);
const SYMMETRIC_NETWORK = defineNetwork('symmetric', (builder) =>
  builder.addOutput(builder.addConv(builder.addInput({ factor: 2 }), 4), { factor: 2 }),
);

const createZeroPairs = (_, size) => ({ ...createScratchPairs(size), dispatches: [], select() {} });

export const SHADER_JOBS = [
  ...CHECK_CASES,
  ...METHOD_NAMES.map((method) => describeBeamformingJob({ method })),
  ...['dmas', 'gcf'].map((method) => describeBeamformingJob({ method, xMm: [0, 0], zMm: [0, 0.4] }, LONG_ACQUISITION)),
  describeBeamformingJob({ angleGroups: 3, frequencyBands: 2 }),
  ...['polynomial', 'svd'].map(describeDopplerJob),
  describeTrainingJob(SEGMENTING_NETWORK, { loss: { name: 'softmaxCrossEntropy' } }, createZeroPairs),
  describeTrainingJob(SYMMETRIC_NETWORK, { symmetric: true }, createZeroPairs),
  describeTrainingJob(CINE_NETWORK, { speckleWeighting: 1, inventionWeight: 1 }, SPECKLE_SOURCES.ultrasound),
  {
    name: 'a phantom and a beam plot',
    async run(device) {
      const setup = { ...SMALL_SETUP, imaging: VIEW };
      using simulator = await createSimulator(device, setup);
      await simulator.phantom();
      await simulator.interfaces();
      await plotBeam(device, setup);
    },
  },
  {
    name: 'a bound pass on a linear envelope',
    run: (device) =>
      runOnDevice(device, async ({ images }) => {
        const { width, height } = SIZE;
        const createSurface = () => ({ buffer: images(SIZE).region.memory, format: 'float32' });
        const options = { width, height, sampleType: 'float32', method: 'median', intensity: 'linear', range: [1, 99] };
        using despeckler = await createDespeckler(device, options);
        const encoder = device.createCommandEncoder();
        despeckler.bind({ input: createSurface(), output: createSurface() }).encode(encoder);
        device.queue.submit([encoder.finish()]);
      }),
  },
  {
    name: 'Rayleigh images, loaded as a surface',
    run: (device) =>
      runOnDevice(device, (gpu) => {
        const images = gpu.images(SIZE);
        const imageParams = gpu.buffers.allocate(SIZE.images * RayleighImage.sizeBytes);
        const surface = { buffer: images.region.memory, format: 'float32' };
        return gpu.run(generateRayleighImages(imageParams, images), loadSurface(surface, scratchBatch(SIZE)));
      }),
  },
];
