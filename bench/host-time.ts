// Measures the main thread's CPU time for three jobs that are planned for an H100 on Dawn's null backend, which
// validates and encodes commands and runs none. Usage: node bench/host-time.ts [PATTERN]
import { createSimulator, despeckleStack, loadDefaultModel } from '../src/index.ts';
import { createInitialModel } from '../src/nn/model.ts';
import { getDefaultRecipe } from '../src/nn/recipe.ts';
import { SPECKLE_SOURCES } from '../src/train/speckle-source.ts';
import { createTrainer } from '../src/train/trainer.ts';
import { createArray } from '../src/util/math.ts';
import { Random } from '../src/util/random.ts';
import { generatePaperScatterers, openNullDevice } from '../tests/support/null-device.js';
import { createSampleScan } from './sample-scan.ts';

/** The first round is a warm-up, and the result is the median of the others. */
const ROUND_COUNT = 8;

/** Calls `finishRound` at the end of each of `ROUND_COUNT` rounds, with the number of items in the round. */
type Job = (device: GPUDevice, finishRound: (itemCount: number) => void) => Promise<unknown>;

/** Makes every readback return decreasing f32 values. As the mask network's logits, they indicate no annotation. */
function fillStagingBuffers(device: GPUDevice): void {
  const createBuffer = device.createBuffer.bind(device);
  device.createBuffer = (descriptor) => {
    const buffer = createBuffer(descriptor);
    if (buffer.usage & GPUBufferUsage.MAP_READ)
      device.queue.writeBuffer(
        buffer,
        0,
        new Float32Array(buffer.size / 4).map((_, index) => -index),
      );
    return buffer;
  };
}

const JOBS: Record<string, Job> = {
  async 'paper image'(device, finishRound) {
    const imageCount = 12;
    const simulator = await createSimulator(device, {
      preset: 'paper',
      phantom: { background: { anechoicChance: 0 } },
    });
    const scatterers = generatePaperScatterers(90_000);
    for (let round = 0; round < ROUND_COUNT; round++) {
      for (let image = 0; image < imageCount; image++) {
        // The null backend's readback has arbitrary values, so the image is of `scatterers` instead.
        await simulator.phantom();
        await simulator.bmode(scatterers);
      }
      finishRound(imageCount);
    }
  },

  async 'training step'(device, finishRound) {
    const [runCount, stepsPerRun] = [6, 50];
    const { network } = await loadDefaultModel();
    const recipe = { ...getDefaultRecipe(network.name), batchSize: 8 };
    const model = createInitialModel(network, recipe);
    const trainer = await createTrainer(device, {
      model,
      recipe,
      source: SPECKLE_SOURCES.ultrasound,
      kernels: 'matrix',
    });
    for (let round = 0; round < ROUND_COUNT; round++) {
      for (let run = 0; run < runCount; run++) await trainer.run(stepsPerRun);
      finishRound(runCount * stepsPerRun);
    }
  },

  'streamed 480 × 400 frame'(device, finishRound) {
    const frameCount = 120;
    fillStagingBuffers(device);
    const { data, ...shape } = createSampleScan(480, 400);
    const random = new Random(1);
    const addNoise = (level: number) => (level > 16 && level < 200 ? level + random.integer(-8, 8) : level);
    const noisyFrames = createArray(4, () => data.map(addNoise));
    const metadata = { spacingMm: null, inverted: false, regions: [], warnings: [] };
    async function* frames() {
      for (let round = 0; round < ROUND_COUNT; round++) {
        for (let frame = 0; frame < frameCount; frame++) yield noisyFrames[frame % noisyFrames.length];
        finishRound(frameCount);
      }
    }
    const reader = { info: { ...shape, ...metadata, sampleType: 'uint8' as const, frames: Infinity }, frames };
    return despeckleStack(device, reader, { async append() {}, async finish() {} });
  },
};

const pattern = new RegExp(process.argv[2] ?? '');
for (const [name, runJob] of Object.entries(JOBS).filter(([name]) => pattern.test(name))) {
  const { device } = await openNullDevice();
  const timesMs: number[] = [];
  let start = process.threadCpuUsage();
  await runJob(device, (itemCount) => {
    const { user, system } = process.threadCpuUsage(start);
    timesMs.push((user + system) / 1000 / itemCount);
    start = process.threadCpuUsage();
  });
  const sortedMs = timesMs.slice(1).sort((a, b) => a - b);
  console.log(`${name}: ${sortedMs[sortedMs.length >> 1].toPrecision(3)} ms (minimum ${sortedMs[0].toPrecision(3)})`);
  device.destroy();
}
