import type { ReproductionScale } from '../jobs/reproduce/plan.ts';
import { codecPool } from '../node/codec-pool.ts';
import { fileStore } from '../node/files.ts';
import { runWithOutputs } from '../node/output-locks.ts';
import { readCapabilities } from '../runtime/capabilities.ts';
import { openChosenDevice } from './adapter.ts';
import {
  type CommonOptions,
  createChoiceOption,
  createNumberParser,
  createSeedOption,
  defineCommand,
} from './options.ts';
import { formatDuration, logMessage, ProgressLine, printResult } from './output.ts';
import { createStopSignal } from './signals.ts';

interface Options extends CommonOptions {
  output: string;
  paper: 'speckle2speckle' | 'oct';
  scale?: ReproductionScale | true;
  seed: number;
  ablation?: boolean;
}

// The jobs are imported lazily, so that other commands do not load the simulator and the plotting library.

async function reproduceSpeckle2Speckle(options: Options): Promise<void> {
  const { planReproduction, TWO_CORE_SCALE } = await import('../jobs/reproduce/plan.ts');
  const { runReproduction } = await import('../jobs/reproduce/run.ts');
  const plan = planReproduction(options.scale === true ? TWO_CORE_SCALE : (options.scale ?? 1), options.seed);
  const device = await openChosenDevice(options);
  const { name, software } = readCapabilities(device);
  const duration = plan.scale === 'medium' ? 'hours' : 'days';
  logMessage(
    `Reproducing on ${name}.${software && !plan.reduced ? ` On a CPU this takes ${duration}; --scale gives a short version.` : ''}`,
  );

  const progressLine = new ProgressLine();
  const result = await runReproduction(device, {
    store: fileStore,
    codecs: codecPool,
    directory: options.output,
    plan,
    ablation: options.ablation ?? (plan.reduced || plan.scale === 'medium'),
    signal: createStopSignal(),
    onProgress: (stage, fraction) => progressLine.show(`${stage}: ${Math.floor(100 * fraction)}%`),
    onStageDone(stage, seconds) {
      progressLine.end();
      logMessage(`${stage}: ${formatDuration(seconds)}`);
    },
  }).finally(() => progressLine.end());
  printResult(options, result, `${result.verdict}\nReport: ${result.report}`);
}

async function reproduceOctPaper(options: Options): Promise<void> {
  const { OCT_RUN_COUNT, reproduceOct } = await import('../jobs/reproduce/oct.ts');
  const runCount = Math.ceil(
    OCT_RUN_COUNT * (typeof options.scale === 'number' ? options.scale : options.scale ? 1 / 3 : 1),
  );
  const device = await openChosenDevice(options);
  logMessage(`Training the ensemble ${runCount} times on ${readCapabilities(device).name}.`);
  const progressLine = new ProgressLine();
  const result = await reproduceOct(device, {
    store: fileStore,
    directory: options.output,
    runs: runCount,
    seed: options.seed,
    signal: createStopSignal(),
    onProgress: (fraction) => progressLine.show(`runs: ${Math.floor(100 * fraction)}%`),
  }).finally(() => progressLine.end());
  printResult(options, result, `${result.verdict}\nReport: ${result.report}`);
}

export const reproduceCommand = defineCommand(
  'reproduce',
  'reproduce a paper: simulate, train, evaluate and report',
  'reproduce -o run --scale',
)
  .requiredOption('-o, --output <directory>', 'the output directory; rerun to resume an interrupted run')
  .addOption(
    createChoiceOption('--paper <name>', 'the paper to reproduce', ['speckle2speckle', 'oct']).default(
      'speckle2speckle',
    ),
  )
  .option(
    '--scale [fraction|medium]',
    "scale the run down; with no value, to minutes on two CPU cores; medium keeps the paper's probe and network",
    (text) => (text.toLowerCase() === 'medium' ? 'medium' : createNumberParser(1e-4, 1)(text)),
  )
  .option('--ablation', 'speckle2speckle: also train without the interface term (always at medium, and at 0.1 or less)')
  .addOption(createSeedOption('determines every image and the initial weights').default(1))
  .action(async (options: Options, command) => {
    if (options.paper === 'oct' && options.ablation) command.error('error: --ablation does not apply to --paper oct');
    if (options.paper === 'oct' && options.scale === 'medium')
      command.error('error: --scale medium does not apply to --paper oct');
    const reproducePaper = options.paper === 'oct' ? reproduceOctPaper : reproduceSpeckle2Speckle;
    await runWithOutputs({ inputs: [], directory: options.output }, () => reproducePaper(options));
  });
