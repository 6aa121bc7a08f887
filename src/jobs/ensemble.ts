import type { EnsembleRun } from '../eval/report/ensemble.ts';
import { scratchImages } from '../kernels/images.ts';
import { computeNoiseFeatures, countTiles, FEATURE_COUNT, generateRayleighImages } from '../kernels/oct/features.ts';
import { RayleighImage } from '../kernels/shaders.generated.ts';
import { createInference } from '../nn/inference.ts';
import { createModel, type Model } from '../nn/model.ts';
import type { Network } from '../nn/network.ts';
import { getDefaultRecipe, type Recipe } from '../nn/recipe.ts';
import {
  createCombinerNetwork,
  createMembersNetwork,
  ENSEMBLE_NAME,
  extractMembers,
  joinEnsemble,
  MEMBER_COUNT,
  TRAINED_SIGMAS,
} from '../oct/ensemble.ts';
import { readFloats, runWithBuffers, scratch, sliceRegion } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import { drawRayleighImage } from '../sim/rayleigh.ts';
import { computeMean, createArray, splitIntoChunks } from '../util/math.ts';
import { Random } from '../util/random.ts';
import { trainModel } from './train-model.ts';

/** A row for each sample. */
export interface Table {
  columns: number;
  values: Float32Array<ArrayBuffer>;
}

/** The batch is the full training set. Each image has sixteen tiles. */
export const ENSEMBLE_RECIPE: Recipe = {
  ...getDefaultRecipe(ENSEMBLE_NAME),
  optimizer: 'adam',
  initialVariance: 1,
  steps: 3000,
  batchSize: 1400,
  cropPx: 128,
  learningRate: 0.01,
  warmupSteps: 0,
  decayFraction: 0,
  betas: [0.9, 0.999],
};

/** The size of the validation set and of the test set, relative to the training set: a 70/15/15 split. */
const HOLDOUT_RATIO = 15 / 70;
/** Images are generated and measured in chunks of about this many pixels. */
const CHUNK_PIXELS = 2 ** 22;

/** Renders square Rayleigh `images`, and returns one row per image: its features, averaged over all tiles. */
export const computeRayleighFeatures = (
  device: GPUDevice,
  images: readonly RayleighImage[],
  sidePx: number,
): Promise<Table> =>
  runWithBuffers(device, async (buffers) => {
    const rowBytes = 4 * FEATURE_COUNT;
    const { table, dispatches } = await runWithErrorScopes(device, () => {
      const table = buffers.allocate(rowBytes * images.length);
      // Chunks start at multiples of four rows, which aligns their binding offsets.
      const dispatches = splitIntoChunks(images.length, 4 * Math.ceil(CHUNK_PIXELS / 4 / sidePx ** 2)).flatMap(
        ({ first, count }) => {
          const frames = scratchImages({ images: count, width: sidePx, height: sidePx });
          const averages = sliceRegion(table, first * rowBytes, count * rowBytes);
          return [
            generateRayleighImages(buffers.uploadStructs(RayleighImage, images.slice(first, first + count)), frames),
            ...computeNoiseFeatures({
              frames,
              selectedFraction: 1,
              selected: scratch(4 * countTiles(frames)),
              averages,
            }),
          ];
        },
      );
      return { table, dispatches };
    });
    const [plan] = await createPlans(buffers, [dispatches]);
    await runWithErrorScopes(device, () => plan.submit());
    return {
      columns: FEATURE_COUNT,
      values: await readFloats(device, table, buffers.allocateStaging(table.sizeBytes)),
    };
  });

export interface Samples {
  features: Table;
  sigmas: number[];
}

export async function drawSamples(device: GPUDevice, { seed, batchSize, cropPx }: Recipe) {
  const drawSet = async (setIndex: number, count: number): Promise<Samples> => {
    const images = createArray(Math.ceil(count), (index) =>
      drawRayleighImage(new Random(seed, setIndex, index), TRAINED_SIGMAS),
    );
    return {
      features: await computeRayleighFeatures(device, images, cropPx),
      sigmas: images.map(({ sigma }) => sigma),
    };
  };
  return {
    training: await drawSet(1, batchSize),
    validation: await drawSet(2, HOLDOUT_RATIO * batchSize),
    test: await drawSet(3, HOLDOUT_RATIO * batchSize),
  };
}

const getColumn = ({ columns, values }: Table, column: number) =>
  createArray(values.length / columns, (row) => values[row * columns + column] as number);

const createTargets = ({ sigmas }: Samples, columns: number): Table => ({
  columns,
  values: Float32Array.from(sigmas.flatMap((sigma) => new Array(columns).fill(sigma))),
});

const convertToArray = ({ columns, values }: Table) => ({ shape: [values.length / columns, columns], data: values });

/** Trains `network` from scratch. Every batch is the whole table, so no row is held out. */
export async function fitTable(
  device: GPUDevice,
  network: Network,
  baseRecipe: Recipe,
  inputs: Table,
  targets: Table,
): Promise<Model> {
  const table = { input: convertToArray(inputs), target: convertToArray(targets) };
  const recipe = {
    ...baseRecipe,
    network: network.name,
    batchSize: inputs.values.length / inputs.columns,
    interfaceWeight: 0,
  };
  const { model } = await trainModel(device, {
    model: createModel(network, { seed: recipe.seed, initialVariance: recipe.initialVariance }),
    data: { samples: table, validation: table },
    recipe: { ...recipe, validationBatches: 1 },
  });
  // The table follows from the recipe, so the model records the recipe alone.
  return { ...model, recipes: [recipe] };
}

export async function predictTable(device: GPUDevice, model: Model, inputs: Table): Promise<Table> {
  using inference = await createInference(device, { model, inputShape: convertToArray(inputs).shape });
  return { columns: inference.outputShape[1] as number, values: await inference.run(inputs.values) };
}

/** Trains the members on `training`, then the combiner on the members' predictions for `validation`. */
export async function fitEnsemble(
  device: GPUDevice,
  recipe: Recipe,
  { training, validation }: Record<'training' | 'validation', Samples>,
): Promise<Model> {
  const ranges = createArray(FEATURE_COUNT, (column) => {
    const values = getColumn(training.features, column);
    return [Math.min(...values), Math.max(...values)] as const;
  });
  const members = await fitTable(
    device,
    createMembersNetwork(ranges),
    recipe,
    training.features,
    createTargets(training, MEMBER_COUNT),
  );
  const memberPredictions = await predictTable(device, members, validation.features);
  return joinEnsemble(
    members,
    await fitTable(device, createCombinerNetwork(), recipe, memberPredictions, createTargets(validation, 1)),
  );
}

/** Returns each estimator's sigma for each sample. */
async function computeEstimates(device: GPUDevice, ensemble: Model, { features }: Samples) {
  const memberPredictions = await predictTable(device, extractMembers(ensemble), features);
  const members = createArray(MEMBER_COUNT, (member) => getColumn(memberPredictions, member));
  const deviations = getColumn(features, 1);
  return {
    members,
    mean: deviations.map((_, row) => computeMean(members.map((sigmas) => sigmas[row] as number))),
    combiner: getColumn(await predictTable(device, ensemble, features), 0),
    closedForm: deviations.map((deviation) => deviation / Math.sqrt(2 - Math.PI / 2)),
  };
}

/** Returns each estimator's mean squared error on `test`. */
export async function testEnsemble(device: GPUDevice, ensemble: Model, test: Samples): Promise<EnsembleRun> {
  const { members, mean, combiner, closedForm } = await computeEstimates(device, ensemble, test);
  const computeMse = (estimates: number[]) =>
    computeMean(estimates.map((estimate, row) => (estimate - (test.sigmas[row] as number)) ** 2));
  return {
    members: members.map(computeMse),
    mean: computeMse(mean),
    combiner: computeMse(combiner),
    closedForm: computeMse(closedForm),
  };
}

/** Generates images and trains an ensemble. Returns it with its errors on the test set. */
export async function trainEnsemble(device: GPUDevice, recipe: Recipe) {
  const { test, ...fitSamples } = await drawSamples(device, recipe);
  const ensemble = await fitEnsemble(device, recipe, fitSamples);
  return { ensemble, testErrors: await testEnsemble(device, ensemble, test) };
}
