// Usage: node bench/ensemble-gain.ts [RUN_COUNT]
// Measures how far the OCT ensemble's error is below one member's, by training set size and training steps.
import { type EnsembleRun, summariseRuns } from '../src/eval/report/ensemble.ts';
import { formatPercent } from '../src/eval/report/html.ts';
import { drawSamples, ENSEMBLE_RECIPE, fitEnsemble, testEnsemble } from '../src/jobs/ensemble.ts';
import { openDevice } from '../src/node/index.ts';

const IMAGE_COUNTS = [20, 140, 1400];
const STEP_COUNTS = [30, 300, 3000];
const runCount = Number(process.argv[2] ?? 10);

const device = await openDevice();
const runsByCondition = new Map<string, EnsembleRun[]>();
for (let seed = 1; seed <= runCount; seed++) {
  // Every condition has the same 300 test images, since a small set's own 15% would be too few.
  const { test } = await drawSamples(device, { ...ENSEMBLE_RECIPE, seed });
  for (const batchSize of IMAGE_COUNTS) {
    const samples = await drawSamples(device, { ...ENSEMBLE_RECIPE, seed, batchSize });
    for (const steps of STEP_COUNTS) {
      const ensemble = await fitEnsemble(device, { ...ENSEMBLE_RECIPE, seed, batchSize, steps }, samples);
      runsByCondition.getOrInsert(`${batchSize} | ${steps}`, []).push(await testEnsemble(device, ensemble, test));
    }
  }
}

console.log(
  "| Training images | Steps | One member's MSE | The mean of three is lower by | From run to run | The combiner is lower by |",
);
console.log('|---|---|---|---|---|---|');
for (const [condition, runs] of runsByCondition) {
  const [member, mean, combiner] = summariseRuns(runs).estimators;
  const range = `${formatPercent(mean.least)} to ${formatPercent(mean.most)}`;
  const cells = [member.mse.toPrecision(3), formatPercent(mean.reduction), range, formatPercent(combiner.reduction)];
  console.log(`| ${condition} | ${cells.join(' | ')} |`);
}
