// Trains a residual network to remove white noise from beamformed I and Q: node examples/denoise-iq.js [STEPS]
import * as speckless from 'speckless/node';
import setup from './small-probe.json' with { type: 'json' };

const network = speckless.defineNetwork('denoiser', (builder) => {
  const iq = builder.addInput({ channels: 2 });
  const features = builder.addConv(builder.addConv(iq, 16), 16);
  builder.addOutput(builder.addSum(iq, builder.addConv(features, 2, { activation: 'none' })));
});

const [steps = 400] = process.argv.slice(2).map(Number);
const device = await speckless.openDevice();
using simulator = await speckless.createSimulator(device, setup);
using beamformer = await speckless.createBeamformer(device, simulator.acquisition, { ...setup.imaging, pixelMm: 0.05 });
const [shape, samples] = [[2, beamformer.view.height, beamformer.view.width], []];
const computeRms = (values) => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / values.length);
for (let phantom = 0; phantom < 3; phantom++) {
  const [pairs] = await beamformer.iq([await simulator.channelData(await simulator.phantom({ phantom }))]);
  const [rms, pixelCount] = [computeRms(pairs), pairs.length / 2];
  // The beamformer interleaves I and Q, and a network takes one plane after another.
  const clean = pairs.map((_, index) => pairs[2 * (index % pixelCount) + Math.floor(index / pixelCount)] / rms);
  const noisy = clean.map((value) => value + 2 * Math.random() - 1);
  samples.push({ input: { shape, data: noisy }, target: { shape, data: clean } });
}
const { input, target } = samples.pop();
const { model } = await speckless.trainModel(device, {
  model: speckless.createModel(network),
  data: { samples },
  recipe: { steps, warmupSteps: 10, cropPx: 32, learningRate: 0.01, loss: { name: 'mse' } },
});

using inference = await speckless.createInference(device, { model, inputShape: [1, ...shape] });
const formatSnr = (iq) => (-20 * Math.log10(computeRms(iq.map((value, i) => value - target.data[i])))).toFixed(1);
const denoised = await inference.run(input.data);
console.log(`SNR on an unseen phantom: ${formatSnr(denoised)} dB, from ${formatSnr(input.data)} dB`);
