import type { Command } from 'commander';
import { ENSEMBLE_RECIPE, trainEnsemble } from '../../jobs/ensemble.ts';
import { findChangedKeys } from '../../jobs/output-directory.ts';
import { getCheckpointPath, getLogPath, type TrainingProgress } from '../../jobs/train.ts';
import { loadDirectoryData } from '../../jobs/training-data.ts';
import { createEventFileWriter } from '../../jobs/training-events.ts';
import { readEarlierRun, resolveTrainingStart } from '../../jobs/training-run.ts';
import { type DataChoice, DEFAULT_PHANTOMS, describeData, trainOnData } from '../../jobs/training-sources.ts';
import { type BackendChoice, choosePath } from '../../kernels/nn/backend.ts';
import { parseNetwork } from '../../nn/graph.ts';
import { createModel, encodeModel, type Model } from '../../nn/model.ts';
import { getDefaultRecipe, parseRecipe, type Recipe } from '../../nn/recipe.ts';
import { readSetup } from '../../node/acoustic-files.ts';
import { fileStore, inputStore, readJson, readModel } from '../../node/files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { checkOutput, checkWritableDirectory } from '../../node/output-paths.ts';
import { ENSEMBLE_NAME } from '../../oct/ensemble.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { getCurrentRecipe } from '../../train/checkpoint.ts';
import { estimateTrainingMacCount } from '../../train/trainer.ts';
import { openChosenDevice } from '../adapter.ts';
import { type CommonOptions, getExtension } from '../options.ts';
import { formatDuration, logMessage, logWarning, ProgressLine, printResult } from '../output.ts';
import { createStopSignal, type StoppedError } from '../signals.ts';

interface Options
  extends CommonOptions,
    Partial<
      Pick<Recipe, 'network' | 'modality' | 'steps' | 'seed' | 'batchSize' | 'learningRate' | 'interfaceWeight'>
    > {
  output: string;
  data?: string;
  setup?: string[];
  phantoms?: number;
  force?: boolean;
  model?: string;
  recipe?: string;
  resume?: boolean;
  tensorboard?: string;
  kernels?: BackendChoice;
  checkpointSeconds: number;
}

/** Returns the recipe keys that the user set. Flags override the `--recipe` file. */
async function readRecipeOverrides({
  recipe: file,
  network,
  modality,
  steps,
  seed,
  batchSize,
  learningRate,
  interfaceWeight,
}: Options): Promise<Partial<Recipe>> {
  const parsePartialRecipe = (value: unknown) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value))
      throw new Error('a recipe must be a JSON object');
    parseRecipe({ ...getDefaultRecipe('compact'), ...value });
    return value;
  };
  const flags = Object.entries({ network, modality, steps, seed, batchSize, learningRate, interfaceWeight }).filter(
    ([, value]) => value !== undefined,
  );
  return { ...(file ? await readJson(file, parsePartialRecipe) : {}), ...Object.fromEntries(flags) };
}

const getNetworkFile = ({ network = '' }: Options) => (getExtension(network) === '.json' ? network : undefined);

/** Returns the model of `--model`, or draws one for `--network FILE` with `settings`. */
async function readInitialModel(options: Options, { seed, initialVariance, symmetric }: Partial<Recipe>) {
  const networkFile = getNetworkFile(options);
  if (networkFile) return createModel(await readJson(networkFile, parseNetwork), { seed, initialVariance, symmetric });
  return options.model ? readModel(options.model) : undefined;
}

/** Reads and validates `--data` or `--setup`. It needs no device, so invalid data fails early. */
async function chooseData(
  { data, setup, phantoms = DEFAULT_PHANTOMS, force }: Options,
  recipeOverrides: Partial<Recipe>,
  model?: Model,
): Promise<DataChoice> {
  const modality = recipeOverrides.modality ?? model?.recipes.at(-1)?.modality;
  if (data !== undefined) return loadDirectoryData(inputStore, data, { align: modality === 'oct' });
  if (!setup) return undefined;
  return {
    setups: await Promise.all(setup.map(readSetup)),
    phantoms,
    replace: force,
    measuresPointSpread: !recipeOverrides.psfSigmaPx,
  };
}

function formatProgress({ step, steps, loss, validationLoss, secondsLeft }: TrainingProgress): string {
  const validation = validationLoss === undefined ? '' : `, validation ${validationLoss.toPrecision(4)}`;
  return `step ${step}/${steps}, loss ${loss.toPrecision(4)}${validation}, ${formatDuration(secondsLeft)} left`;
}

/** Trains the OCT noise ensemble. That takes seconds, so no checkpoint or log is written. */
async function runEnsembleTraining(options: Options, recipeOverrides: Partial<Recipe>): Promise<void> {
  const { output, force } = options;
  const { outputModel } = await readEarlierRun({ ...options, store: fileStore });
  const recipe = { ...ENSEMBLE_RECIPE, ...recipeOverrides };
  // With `--resume`, a requeued job may replace an output that has the same recipe.
  const isRepeat = findChangedKeys(outputModel?.recipes[0] ?? {}, recipe).length === 0;
  await checkOutput(output, { force: force || isRepeat });
  const device = await openChosenDevice(options);
  const { ensemble, testErrors } = await trainEnsemble(device, recipe);
  const testRmse = Math.sqrt(testErrors.mean);
  await fileStore.write(output, encodeModel(ensemble));
  printResult(
    options,
    { output, testRmse },
    `Model: ${output} (sigma's RMS error is ${testRmse.toFixed(2)} grey levels)`,
  );
}

async function runNetworkTraining(options: Options, recipeOverrides: Partial<Recipe>): Promise<void> {
  const { output, kernels, resume, force } = options;
  const earlierRun = await readEarlierRun({ store: fileStore, output, resume });
  const model = await readInitialModel(options, earlierRun.checkpoint?.model.recipes.at(-1) ?? recipeOverrides);
  const data = await chooseData(
    options,
    recipeOverrides,
    earlierRun.checkpoint?.model ?? model ?? (force ? undefined : earlierRun.outputModel),
  );
  const recipe = { ...recipeOverrides, data: describeData(data) };
  const modelName = options.model ?? getNetworkFile(options);
  const request = { model, modelName, recipe, hasRecipeFile: options.recipe !== undefined, force };
  const start = await resolveTrainingStart({ ...request, store: fileStore, output }, earlierRun);
  if ('result' in start) return printResult(options, { ...start.result, output }, `Already finished: ${output}`);

  const signal = createStopSignal();
  const device = await openChosenDevice(options);
  const resumeText = 'checkpoint' in start ? `, from step ${start.checkpoint.progress.step}` : '';
  const run =
    'checkpoint' in start ? { model: start.checkpoint.model, recipe: getCurrentRecipe(start.checkpoint) } : start;
  const backend = choosePath(device, kernels, estimateTrainingMacCount(run));
  logMessage(`Training on ${readCapabilities(device).name} with the ${backend.name} kernels${resumeText}.`);
  const progressLine = new ProgressLine();
  const result = await trainOnData(device, data, {
    store: fileStore,
    output,
    start,
    kernels,
    checkpointEverySeconds: options.checkpointSeconds,
    signal,
    onTensorBoardEvents:
      options.tensorboard === undefined ? undefined : createEventFileWriter(fileStore, options.tensorboard),
    onProgress: (progress) => progressLine.show(formatProgress(progress)),
  }).finally(() => progressLine.end());

  if (result.finished) {
    const { initialLoss, validationLoss = Number.NaN } = result;
    const lossText = `${validationLoss.toPrecision(4)}${initialLoss === undefined ? '' : `, from ${initialLoss.toPrecision(4)}`}`;
    if (validationLoss > (initialLoss ?? Infinity)) logWarning(output, 'the validation loss did not improve');
    printResult(options, { ...result, output }, `Model: ${output} (validation loss ${lossText})`);
    return;
  }
  const checkpoint = getCheckpointPath(output);
  printResult(
    options,
    { ...result, checkpoint },
    `Stopped at step ${result.step} and saved ${checkpoint}; continue with --resume.`,
  );
  process.exitCode = (signal.reason as StoppedError).exitCode;
}

export async function runTraining(options: Options, command: Command): Promise<void> {
  const { output, data, setup, model } = options;
  if (options.phantoms && !setup) command.error('error: --phantoms needs --setup');
  const recipeOverrides = await readRecipeOverrides(options);
  const isEnsemble = recipeOverrides.network === ENSEMBLE_NAME;
  if (isEnsemble && (data ?? setup ?? model))
    command.error(
      'error: the ensemble trains from scratch, on generated images, so it takes no --data, --setup or --model',
    );
  if (isEnsemble && options.tensorboard)
    command.error('error: the ensemble writes no log, so it takes no --tensorboard');
  if (options.tensorboard !== undefined) await checkWritableDirectory(options.tensorboard);
  const sidecars = [
    { path: getCheckpointPath(output), signature: /"speckless-model"/ },
    { path: getLogPath(output), signature: /^(\{"step":|$)/ },
  ];
  const job = {
    inputs: [model, getNetworkFile(options), options.recipe, data, ...(setup ?? [])],
    outputs: [output],
    sidecars: isEnsemble ? [] : sidecars,
    // Which files may be replaced depends on whether the run resumes, which is decided while the lock is held.
    force: true,
    resumable: true,
  };
  await runWithOutputs(job, () => (isEnsemble ? runEnsembleTraining : runNetworkTraining)(options, recipeOverrides));
}
