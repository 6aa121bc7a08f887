// Fine-tunes the bundled model for a custom probe, and applies it to a held-out phantom:
// node examples/train-probe.js [STEPS] [PHANTOMS]
import { writeFile } from 'node:fs/promises';
import {
  createSimulator,
  despeckleImage,
  encodeModel,
  loadDefaultModel,
  openDevice,
  trainModel,
  writeImage,
} from 'speckless/node';

const [steps = 200, phantoms = 30] = process.argv.slice(2).map(Number);

const setup = {
  probe: { kind: 'linear', elements: 32, pitchMm: 0.2, widthMm: 0.18, heightMm: 2 },
  pulse: { kind: 'gaussian', centerMHz: 8, bandwidthPercent: 60 },
  sequence: { kind: 'plane', anglesDeg: [-8, 0, 8] },
  receive: { samplingMHz: 32, depthMm: 9 },
  imaging: { xMm: [-3, 3], zMm: [2, 8], pixelMm: 0.05 },
  phantom: {
    xMm: [-3.5, 3.5],
    yMm: [-0.5, 0.5],
    zMm: [1.5, 8.5],
    background: { anechoicChance: 0, densityPerMm3: 60 },
    inclusions: { count: 5, extentMm: [1, 3], densityPerMm3: 60 },
  },
};

const device = await openDevice();
const { model, validationLoss } = await trainModel(device, {
  model: await loadDefaultModel(),
  data: { setup, phantoms },
  recipe: { steps, cropPx: 96, batchSize: 4, validationBatches: 2 },
  onProgress: ({ step, loss }) => console.error(`step ${step} of ${steps}, loss ${loss.toFixed(5)}`),
});

const simulator = await createSimulator(device, setup);
const { image } = await simulator.bmode(await simulator.phantom({ seed: 7 }));
simulator.destroy();

await writeImage('out/probe-before.png', image);
await writeImage('out/probe-after.png', await despeckleImage(device, image, { model, mask: 'none' }));
await writeFile('out/probe.safetensors', encodeModel(model));
console.log(`Wrote out/probe.safetensors (validation loss ${validationLoss.toFixed(5)}), and two pictures beside it`);
