import { checkFormatVersion } from '../../data/schema.ts';
import { BASELINE_NAMES } from '../../despeckle/methods.ts';
import { serializeEvaluation } from '../../eval/report/sections.ts';
import type { CodecRunner } from '../../formats/images/codecs.ts';
import { getNetworkByName } from '../../nn/architectures.ts';
import { createInitialModel, decodeModel } from '../../nn/model.ts';
import { parseRecipe, type Recipe } from '../../nn/recipe.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { parseSetup } from '../../sim/setup/parse.ts';
import { createSimulator } from '../../sim/simulator.ts';
import { decodeCheckpoint } from '../../train/checkpoint.ts';
import { simulateDataset } from '../dataset.ts';
import { evaluateMethods } from '../evaluate.ts';
import type { EvaluatedMethod } from '../method-runner.ts';
import { findChangedKeys, openOutputDirectory } from '../output-directory.ts';
import { findScenes, readScene, type SceneFiles } from '../scenes.ts';
import { readDecoded, type Store } from '../store.ts';
import { getCheckpointPath, readLossLog, runTrainingJob } from '../train.ts';
import { loadDirectoryData, measurePointSpread } from '../training-data.ts';
import type { ReproductionPlan } from './plan.ts';
import { NETWORK, renderReproductionPage, summariseComparison, WITHOUT_INTERFACE_TERM } from './report.ts';

export interface ReproductionJob {
  store: Store;
  codecs?: CodecRunner;
  directory: string;
  plan: ReproductionPlan;
  /** Also trains without the interface term. */
  ablation: boolean;
  signal?: AbortSignal;
  onProgress?(stage: string, fraction: number): void;
  onStageDone?(stage: string, seconds: number): void;
}

const RUN_FORMAT_VERSION = 1;

/**
 * Opens the output directory. Its manifest, run.json, records the plan and each stage's duration, summed over resumed
 * runs. A resumed run keeps its stored plan, even if this release would plan that scale differently.
 */
async function openStages(job: ReproductionJob) {
  const { onStageDone } = job;
  const identifyPlan = ({ scale, recipe: { seed } }: ReproductionPlan) => ({ scale, seed });
  const seconds: Record<string, number> = {};
  const { previous, saveManifest } = await openOutputDirectory(job, {
    manifestName: 'run.json',
    contentsLabel: 'a run',
    parseManifest(json) {
      if (!json.plan || !json.seconds) return undefined;
      checkFormatVersion(json, RUN_FORMAT_VERSION, 'run');
      const plan = json.plan as ReproductionPlan;
      return {
        plan: { ...plan, setup: parseSetup(plan.setup), recipe: parseRecipe(plan.recipe) },
        seconds: json.seconds,
      };
    },
    findChangedSettings: (stored) =>
      findChangedKeys(identifyPlan(stored.plan), identifyPlan(job.plan)).length > 0 ? ['another scale or seed'] : [],
    createManifest: (stored) => ({ formatVersion: RUN_FORMAT_VERSION, plan: stored?.plan ?? job.plan, seconds }),
  });
  Object.assign(seconds, previous?.seconds);
  await saveManifest();
  async function timeStage<Result>(stage: string, callback: () => Promise<Result>): Promise<Result> {
    const startMs = performance.now();
    const result = await callback().finally(() => {
      seconds[stage] = (seconds[stage] ?? 0) + (performance.now() - startMs) / 1000;
      return saveManifest();
    });
    onStageDone?.(stage, seconds[stage] as number);
    return result;
  }
  return { plan: previous?.plan ?? job.plan, seconds, timeStage };
}

/** Loads the model `file` if it exists. Otherwise trains it first, from its checkpoint if there is one. */
async function loadOrTrainModel(
  device: GPUDevice,
  job: ReproductionJob,
  name: string,
  file: string,
  baseRecipe: Recipe,
): Promise<EvaluatedMethod> {
  const { store, directory, signal } = job;
  const output = `${directory}/${file}`;
  if (!(await store.read(output))) {
    const { source, description } = await loadDirectoryData(store, `${directory}/training`, {
      validationDirectory: `${directory}/validation`,
    });
    const recipe = { ...baseRecipe, data: description };
    const checkpoint = await readDecoded(store, getCheckpointPath(output), decodeCheckpoint);
    const start = checkpoint
      ? { checkpoint }
      : { model: createInitialModel(getNetworkByName(recipe.network), recipe), recipe };
    await runTrainingJob(device, {
      store,
      output,
      start,
      source,
      signal,
      onProgress: ({ step, steps }) => job.onProgress?.(`train ${name}`, step / steps),
    });
    signal?.throwIfAborted();
  }
  return { name, model: await readDecoded(store, output, decodeModel), curve: await readLossLog(store, output) };
}

/** Simulates, trains, evaluates and reports. A rerun keeps every image and model that is finished. */
export async function runReproduction(device: GPUDevice, job: ReproductionJob) {
  const { store, codecs, directory, signal, onProgress } = job;
  const { plan, seconds, timeStage } = await openStages(job);

  {
    using simulator = await createSimulator(device, plan.setup);
    for (const [set, size] of Object.entries(plan.sets)) {
      const stage = `simulate the ${set} set`;
      const reportProgress = ({ done, total }: { done: number; total: number }) => onProgress?.(stage, done / total);
      await timeStage(stage, () =>
        simulateDataset(simulator, {
          ...size,
          store,
          codecs,
          signal,
          directory: `${directory}/${set}`,
          onProgress: reportProgress,
        }),
      );
    }
  }

  const recipe = {
    ...plan.recipe,
    psfSigmaPx: await timeStage('measure the point spread', () => measurePointSpread(device, plan.setup)),
  };
  const evaluatedMethods: EvaluatedMethod[] = BASELINE_NAMES.map((name) => ({ name, method: name }));
  evaluatedMethods.push(
    await timeStage(`train ${NETWORK}`, () => loadOrTrainModel(device, job, NETWORK, 'model.safetensors', recipe)),
  );
  if (job.ablation) {
    const trainPlainMse = () =>
      loadOrTrainModel(device, job, WITHOUT_INTERFACE_TERM, 'model-plain-mse.safetensors', {
        ...recipe,
        interfaceWeight: 0,
      });
    evaluatedMethods.push(await timeStage(`train ${WITHOUT_INTERFACE_TERM}`, trainPlainMse));
  }

  const testDirectory = `${directory}/test`;
  // Every run repeats the evaluation, so its duration is not accumulated.
  delete seconds.evaluate;
  const reportProgress = (done: number, total: number) => {
    signal?.throwIfAborted();
    onProgress?.('evaluate', done / total);
  };
  const evaluation = await timeStage('evaluate', () =>
    evaluateMethods(device, { store, directory: testDirectory, evaluatedMethods, onProgress: reportProgress }),
  );

  const firstScene = await readScene(store, testDirectory, (await findScenes(store, testDirectory))[0] as SceneFiles);
  const adapter = readCapabilities(device).name;
  const { json, csv } = serializeEvaluation(evaluation, { scale: plan.scale, adapter, stageSeconds: seconds });
  await store.write(`${directory}/report.json`, json);
  await store.write(`${directory}/report.csv`, csv);
  await store.write(
    `${directory}/report.html`,
    renderReproductionPage({ plan, recipe, adapter, stageSeconds: seconds, evaluation, firstScene }),
  );
  return { report: `${directory}/report.html`, verdict: summariseComparison(evaluation), stageSeconds: seconds };
}
