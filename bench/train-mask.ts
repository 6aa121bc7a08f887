// Trains the network that finds text and marks, on generated screens.
import { readFile, writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { createModel, encodeModel, trainModel } from '../src/index.ts';
import { parseRecipe } from '../src/nn/recipe.ts';
import { openDevice, readModel } from '../src/node/index.ts';
import { MASK_NETWORK } from './screens/network.ts';
import { generateSamples, SCREENS_PER_TISSUE } from './screens/samples.ts';
import { renderTissues } from './screens/tissue.ts';

const USAGE = 'Usage: node bench/train-mask.ts RECIPE.json OUTPUT.safetensors [--from MODEL] [--screens COUNT]';
/** The recipe's seed selects only the initial weights and the crops. */
const SCREEN_SEED = 1;
const VALIDATION_SAMPLE_COUNT = 256;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { from: { type: 'string' }, screens: { type: 'string', default: '1280' } },
});
const [recipePath, outputPath] = positionals;
const screenCount = Number(values.screens);
if (positionals.length !== 2 || !Number.isInteger(screenCount) || screenCount < 64) throw new Error(USAGE);

const recipe = parseRecipe(JSON.parse(await readFile(recipePath, 'utf8')));
const { seed, initialVariance } = recipe;
const device = await openDevice();
const tissues = await renderTissues(device, SCREEN_SEED, Math.ceil(screenCount / SCREENS_PER_TISSUE));
const samples = await generateSamples(tissues, SCREEN_SEED);
const { model, validationLoss } = await trainModel(device, {
  model: values.from ? await readModel(values.from) : createModel(MASK_NETWORK, { seed, initialVariance }),
  recipe,
  data: { samples: samples.slice(VALIDATION_SAMPLE_COUNT), validation: samples.slice(0, VALIDATION_SAMPLE_COUNT) },
  onProgress: ({ step, loss }) => console.error(`step ${step} of ${recipe.steps}: loss ${loss.toFixed(4)}`),
});
await writeFile(outputPath, encodeModel(model));
console.log(`validation loss ${validationLoss.toFixed(4)}`);
device.destroy();
