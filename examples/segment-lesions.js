// Trains a U-Net to segment lesions in simulated scans: node examples/segment-lesions.js [STEPS] [PHANTOMS]
import { createInference, createModel, createSimulator, defineNetwork, openDevice, trainModel } from 'speckless/node';
import setup from './small-probe.json' with { type: 'json' };

const network = defineNetwork('segmenter', (builder) => {
  function addLevel(input, [channels, ...coarserChannels]) {
    const skip = builder.addConv(input, channels);
    if (coarserChannels.length === 0) return builder.addConv(skip, channels);
    const upsampled = builder.addUpsample(addLevel(builder.addMaxPool(skip), coarserChannels), { mode: 'bilinear' });
    return builder.addConv(builder.addConcat(upsampled, skip), channels);
  }
  const features = addLevel(builder.addInput({ factor: 2, gain: 1 / 32, offset: -4.5 }), [16, 16, 32]);
  builder.addOutput(builder.addConv(features, 2 * 4, { activation: 'none' }), { factor: 2 }); // 2 classes of 2 x 2 px
});

const [steps = 1000, phantomCount = 200] = process.argv.slice(2).map(Number);
const [device, shape, samples] = [await openDevice(), [1, 96, 96], []];
using simulator = await createSimulator(device, setup);
for (let phantom = 1; phantom <= phantomCount; phantom++) {
  // Each phantom has one elliptical lesion, with radii of 1 to 3 mm, that is 6 to 14 dB darker or brighter.
  const [a, b, c, d, e] = [2, 3, 5, 7, 11].map((prime) => (phantom * Math.sqrt(prime)) % 1);
  const isInside = (x, z) => Math.hypot((x + 3 - 6 * a) / (1 + 2 * c), (z - 5 - 6 * b) / (1 + 2 * d)) < 1;
  const [points, gain] = [await simulator.phantom({ phantom }), (2 + 3 * e) ** (phantom % 2 ? 1 : -1)];
  for (let i = 0; i < points.length; i += 4) if (isInside(points[i], points[i + 2])) points[i + 3] *= gain;
  const { data } = (await simulator.bmode(points, { whiteAmplitude: 20 })).image;
  const labels = data.map((_, index) => isInside((index % 96) / 10 - 4.75, Math.floor(index / 96) / 10 + 3));
  samples.push({ input: { shape, data }, target: { shape, data: labels } });
}
const testSamples = samples.splice(0.8 * phantomCount);
const recipe = { steps, cropPx: 64, validationBatches: 4, loss: { name: 'softmaxCrossEntropy' } };
const { model } = await trainModel(device, { model: createModel(network), data: { samples }, recipe });
using inference = await createInference(device, { model, inputShape: [1, ...shape] });
let diceSum = 0;
for (const { input, target } of testSamples) {
  const logits = await inference.run(Float32Array.from(input.data));
  const votes = target.data.map((label, index) => label + (logits[96 * 96 + index] > logits[index]));
  diceSum += (2 * votes.filter((vote) => vote === 2).length) / votes.reduce((sum, vote) => sum + vote);
}
console.log(`Mean Dice score on ${testSamples.length} unseen phantoms: ${(diceSum / testSamples.length).toFixed(3)}`);
