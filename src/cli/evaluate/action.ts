import type { Modality } from '../../data/modality.ts';
import { BASELINE_NAMES, type ClassicalName } from '../../despeckle/methods.ts';
import { type Evaluation, INPUT, summariseEvaluation } from '../../eval/evaluation.ts';
import { compareModels } from '../../eval/model-comparison.ts';
import { formatFixed, formatPercent, renderPage } from '../../eval/report/html.ts';
import {
  renderErrorSection,
  renderFaithfulnessSection,
  renderImageSection,
  renderInterfaceSection,
  renderLossSection,
  renderModelSection,
  renderRegionSection,
  serializeEvaluation,
} from '../../eval/report/sections.ts';
import { decodeRegions } from '../../formats/regions.ts';
import { evaluateMethods, REFERENCE } from '../../jobs/evaluate.ts';
import type { EvaluatedMethod } from '../../jobs/method-runner.ts';
import { findScenes } from '../../jobs/scenes.ts';
import { readLossLog } from '../../jobs/train.ts';
import { fileStore, inputStore, readDecodedFile, readModel } from '../../node/files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { openChosenDevice } from '../adapter.ts';
import type { CommonOptions } from '../options.ts';
import { ProgressLine, printResult } from '../output.ts';
import { createModelNames } from './model-names.ts';

interface Options extends CommonOptions {
  output: string;
  regions?: string;
  model?: string[];
  methods?: ClassicalName[];
  modality: Modality;
  phantoms: boolean;
  dynamicRangeDb: number;
  force?: boolean;
}

const DEFAULTS_BY_MODALITY: Record<Modality, { model: string; methods: ClassicalName[] }> = {
  ultrasound: { model: 'default', methods: BASELINE_NAMES },
  oct: { model: 'oct', methods: ['lookup', 'guided'] },
};

/** Patterns that match the start of the report's sidecar files. */
const SIGNATURES = { json: /^\{\s+"formatVersion": \d+,\s+"summary":/, csv: /^file,region,method\b/ };

async function evaluateDirectory(directory: string, options: Options) {
  const { modality, dynamicRangeDb } = options;
  const { model: models = [DEFAULTS_BY_MODALITY[modality].model], methods = DEFAULTS_BY_MODALITY[modality].methods } =
    options;
  const regions = options.regions === undefined ? undefined : await readDecodedFile(options.regions, decodeRegions);
  if (!regions) await findScenes(inputStore, directory);
  const evaluatedMethods: EvaluatedMethod[] = methods.map((name) => ({ name, method: name }));
  const modelNames = createModelNames(models, [INPUT, REFERENCE, ...methods]);
  for (const [index, file] of models.entries()) {
    const name = modelNames[index] as string;
    evaluatedMethods.push({ name, model: await readModel(file), curve: await readLossLog(inputStore, file) });
  }

  const progressLine = new ProgressLine();
  const onProgress = (done: number, total: number) => progressLine.show(`${done}/${total} images`);
  const phantoms = options.phantoms && modality === 'ultrasound';
  const job = {
    store: inputStore,
    directory,
    evaluatedMethods,
    regions,
    modality,
    phantoms,
    dynamicRangeDb,
    onProgress,
  };
  return evaluateMethods(await openChosenDevice(options), job).finally(() => progressLine.end());
}

async function writeReport(evaluation: Evaluation, paths: { html: string; json: string; csv: string }): Promise<void> {
  const sections = [
    renderErrorSection,
    renderModelSection,
    renderFaithfulnessSection,
    renderRegionSection,
    renderInterfaceSection,
    renderImageSection,
    renderLossSection,
  ].map((section) => section(evaluation));
  const data = serializeEvaluation(evaluation);
  await fileStore.write(paths.json, data.json);
  await fileStore.write(paths.csv, data.csv);
  await fileStore.write(paths.html, renderPage('Despeckling, compared', sections));
}

export async function runEvaluate(directory: string, options: Options): Promise<void> {
  const { output, force } = options;
  const [json, csv] = ['json', 'csv'].map((extension) => output.slice(0, -4) + extension) as [string, string];
  const job = {
    inputs: [directory, options.regions, ...(options.model ?? [])],
    outputs: [output],
    sidecars: [
      { path: json, signature: SIGNATURES.json },
      { path: csv, signature: SIGNATURES.csv },
    ],
    force,
  };
  const evaluation = await runWithOutputs(job, async () => {
    const result = await evaluateDirectory(directory, options);
    await writeReport(result, { html: output, json, csv });
    return result;
  });

  const summary = summariseEvaluation(evaluation);
  const errorLines = summary.map(({ method, mseRatio }) => `${method.padEnd(24)} MSE / input ${mseRatio.toFixed(3)}`);
  const { faithfulness, invention } = evaluation;
  const faithfulnessLines = faithfulness.map(
    ({ method, images, wiresApart, lesionContrast }) =>
      `${method.padEnd(24)} wires apart ${formatPercent(wiresApart)}, lesion contrast ${formatPercent(lesionContrast)}, on ${images}`,
  );
  const inventionLines = invention
    .filter(({ method }) => method !== INPUT)
    .map((row) => `${row.method.padEnd(24)} invention ${row.invention.toFixed(3)}, on ${row.images}`);
  const models = compareModels(evaluation);
  const modelLines = models.flatMap(({ method, againstFirst: gain }) =>
    gain
      ? `${method.padEnd(24)} PSNR gain over ${models[0]?.method} ${formatFixed(gain.psnrGainDb, 2)} dB, better on ${gain.betterImageCount} of ${gain.imageCount}`
      : [],
  );
  const text = [...errorLines, ...modelLines, ...faithfulnessLines, ...inventionLines, `Report: ${output}`].join('\n');
  printResult(options, { output, json, csv, summary, faithfulness, invention, models }, text);
}
