// Builds the pair source of a training run, for both the command and the library.

import { takesTable } from '../nn/network.ts';
import type { Recipe } from '../nn/recipe.ts';
import { getMaxBindingBytes } from '../runtime/buffers.ts';
import type { Setup } from '../sim/setup/schema.ts';
import { createSimulator, type Simulator } from '../sim/simulator.ts';
import { getCurrentRecipe } from '../train/checkpoint.ts';
import { getLoss } from '../train/losses.ts';
import { createMixedSource } from '../train/mixed-source.ts';
import type { PairSource } from '../train/pairs.ts';
import { SPECKLE_SOURCES } from '../train/speckle-source.ts';
import { runTrainingJob, type TrainingJob, type TrainingResult } from './train.ts';
import { createSimulatedSource, describeSetupData, measurePointSpread, type TrainingData } from './training-data.ts';

/** Setups whose phantoms are simulated during training. Each supplies an equal fraction of every batch. */
interface SimulatedSetups {
  setups: Setup[];
  phantoms: number;
  /** Replaces datasets with other settings in the `OUTPUT.data*` directories, instead of refusing them. */
  replace?: boolean;
  /** Whether a new run replaces the recipe's `psfSigmaPx` with the measured point spread of the first setup. */
  measuresPointSpread: boolean;
}

/** `undefined` selects the fast speckle model alone. */
export type DataChoice = TrainingData | SimulatedSetups | undefined;

export const DEFAULT_PHANTOMS = 200;

/** Returns the value of the recipe's `data` key. */
export const describeData = (data: DataChoice) =>
  data && 'setups' in data
    ? data.setups.map((setup) => describeSetupData(setup, data.phantoms)).join('; ')
    : data?.description;

/**
 * Mixes `dataSource` with the fraction `speckleShare` of the fast speckle model. Without `dataSource`, returns that
 * model.
 */
function mixWithFastModel(
  dataSource: PairSource | undefined,
  { modality = 'ultrasound', speckleShare }: Recipe,
): PairSource {
  const fastSource = SPECKLE_SOURCES[modality];
  return dataSource && speckleShare
    ? createMixedSource(dataSource, 1 - speckleShare, fastSource)
    : (dataSource ?? fastSource);
}

type Job = Omit<TrainingJob, 'source'>;

function createSetupsSource(
  simulators: Simulator[],
  { phantoms, replace }: SimulatedSetups,
  { store, output, signal }: Job,
  recipe: Recipe,
): PairSource {
  const [{ seed, steps }, loss] = [recipe, getLoss(recipe)];
  const isRobust = loss.name === 'interface' ? !!loss.robustError : loss.name !== 'mse';
  const sources = simulators.map((simulator, index) =>
    createSimulatedSource(simulator, {
      ...{ store, phantoms, replace, signal, steps },
      directory: `${output}.data${index > 0 ? `-${index + 1}` : ''}`,
      // A robust loss estimates the median of its targets, which approaches their mean only if each averages several
      // instances.
      instances: isRobust ? 9 : 2,
      // Offset from the run's seed, because `simulate` has the same default seed and its images must not be trained on.
      seed: (seed + 2 ** 31) % 2 ** 32,
    }),
  );
  return sources.reduce((mixedSources, source, index) => createMixedSource(source, 1 / (index + 1), mixedSources));
}

/**
 * A source binds a full batch as one f32 buffer. The limit is checked first, as planning an oversized batch takes
 * seconds and gigabytes.
 */
function checkBatchFits({ limits }: GPUDevice, { batchSize, cropPx }: Recipe): void {
  const maxBatchSize = Math.floor(getMaxBindingBytes(limits) / (4 * cropPx ** 2));
  if (batchSize > maxBatchSize) {
    throw new RangeError(
      `batchSize ${batchSize} exceeds this device's limit of ${maxBatchSize} crops of ${cropPx} x ${cropPx}; lower batchSize or cropPx`,
    );
  }
}

export async function trainOnData(device: GPUDevice, data: DataChoice, job: Job): Promise<TrainingResult> {
  let { start } = job;
  const recipe = 'recipe' in start ? start.recipe : getCurrentRecipe(start.checkpoint);
  if (!takesTable(('model' in start ? start : start.checkpoint).model.network)) checkBatchFits(device, recipe);
  if (!(data && 'setups' in data))
    return runTrainingJob(device, {
      ...job,
      source: mixWithFastModel(data?.source, recipe),
      canReachZeroLoss: data?.canReachZeroLoss,
    });

  if ('recipe' in start && data.measuresPointSpread) {
    start = { ...start, recipe: { ...recipe, psfSigmaPx: await measurePointSpread(device, data.setups[0] as Setup) } };
  }
  const simulators: Simulator[] = [];
  try {
    for (const setup of data.setups) simulators.push(await createSimulator(device, setup));
    const source = mixWithFastModel(createSetupsSource(simulators, data, job, recipe), recipe);
    return await runTrainingJob(device, { ...job, start, source });
  } finally {
    for (const simulator of simulators) simulator.destroy();
  }
}
