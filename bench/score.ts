// Scores models on held-out images.
import { parseArgs } from 'node:util';
import { type ImageOptions, openDevice, readModel } from '../src/node/index.ts';
import { type Goal, type MeasureModality, measureOct, measureUltrasound } from './score-figures.ts';

const USAGE = `Usage: npm run -s score -- [--json] [--quick] [--device NAME] [[ultrasound] MODEL...] [oct [MODEL...]]

MODEL is a file or a bundled model's name. A modality with no MODEL scores its bundled model, and no arguments score both.
--quick uses 2 uniform images for each point spread instead of 20, and skips the stability checks and classical filters.`;

/** Despeckling options by method name. Undefined stands for the unfiltered input. */
type Methods = Record<string, ImageOptions | undefined>;

interface ModalityResults {
  /** By metric name. */
  goals: Record<string, Goal | undefined>;
  /** By method name, then by metric name. */
  scores: Record<string, Record<string, number>>;
}

const MODALITIES: Record<string, { measure: MeasureModality; bundledModel: string; baselines: Methods }> = {
  ultrasound: { measure: measureUltrasound, bundledModel: 'default', baselines: {} },
  oct: {
    measure: measureOct,
    bundledModel: 'oct',
    baselines: { input: undefined, guided: { method: 'guided' }, lookup: { method: 'lookup' } },
  },
};

/** Maps each requested modality to the model names that follow it. */
function groupModelsByModality(positionals: string[]) {
  const modelNames = new Map<string, string[]>();
  let modality = 'ultrasound';
  for (const word of positionals.length > 0 ? positionals : Object.keys(MODALITIES)) {
    const isModality = Object.hasOwn(MODALITIES, word);
    if (isModality) modality = word;
    modelNames.getOrInsert(modality, []).push(...(isModality ? [] : [word]));
  }
  return modelNames;
}

const meetsGoal = (value: number, { min = -Infinity, max = Infinity }: Goal) => value >= min && value <= max;

/** One row for each metric and one column for each method. An asterisk marks a missed goal. */
function formatTable(modality: string, { goals, scores }: ModalityResults) {
  const formatGoal = ({ min, max }: Goal = {}) => (min ? `≥ ${min}` : max ? `≤ ${max}` : '');
  const formatValue = (value: number, goal?: Goal) =>
    `${value.toPrecision(4)}${goal && !meetsGoal(value, goal) ? ' *' : ''}`;
  const columns = Object.values(scores);
  const rows = [
    [modality, 'goal (* missed)', ...Object.keys(scores)],
    ...Object.keys(columns[0]).map((name) => [
      name,
      formatGoal(goals[name]),
      ...columns.map((column) => formatValue(column[name], goals[name])),
    ]),
  ];
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows
    .map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths[column]))
          .join('  ')
          .trimEnd()}\n`,
    )
    .join('');
}

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    json: { type: 'boolean' },
    quick: { type: 'boolean' },
    device: { type: 'string' },
    help: { type: 'boolean' },
  },
});
if (flags.help) {
  console.log(USAGE);
  process.exit();
}

// Every model is read first, so that a wrong path fails before any scoring.
const methodsByModality = new Map<string, Methods>();
for (const [modality, modelNames] of groupModelsByModality(positionals)) {
  const { bundledModel, baselines } = MODALITIES[modality];
  const methods: Methods = modelNames.length > 0 || flags.quick ? {} : { ...baselines };
  for (const name of modelNames.length > 0 ? modelNames : [bundledModel])
    methods[name] = { model: await readModel(name) };
  methodsByModality.set(modality, methods);
}

const device = await openDevice({ device: flags.device });
const results: Record<string, ModalityResults> = {};
for (const [modality, methods] of methodsByModality) {
  const { goals, scores }: ModalityResults = { goals: {}, scores: {} };
  for (const [method, options] of Object.entries(methods)) {
    scores[method] = {};
    for await (const [name, value, goal] of MODALITIES[modality].measure(device, options, flags)) {
      scores[method][name] = value;
      goals[name] = goal;
    }
  }
  results[modality] = { goals, scores };
  if (!flags.json) console.log(formatTable(modality, results[modality]));
}
if (flags.json) console.log(JSON.stringify(results, null, 2));
