import type { Command } from 'commander';
import { checkHasEchoes } from '../../beamform/coverage.ts';
import { encodeViewPng } from '../../beamform/view-png.ts';
import type { Image } from '../../data/image.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import { encodeUff } from '../../formats/channel/uff-writer.ts';
import { encodeNpy } from '../../formats/images/npy-codec.ts';
import { simulateDataset } from '../../jobs/dataset.ts';
import { simulateRecording } from '../../jobs/recordings.ts';
import type { Shard } from '../../jobs/shard.ts';
import { readEchogenicityMap, readScatterers, readSetup } from '../../node/acoustic-files.ts';
import { codecPool } from '../../node/codec-pool.ts';
import { addFileContext } from '../../node/file-errors.ts';
import { fileStore } from '../../node/files.ts';
import { runWithOutputs } from '../../node/output-locks.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { plotBeam } from '../../sim/beam-plot.ts';
import type { Setup } from '../../sim/setup/schema.ts';
import { createSimulator } from '../../sim/simulator.ts';
import { checkRecordHasEchoes, listImageWarnings, simulateVisibleImage } from '../../sim/visibility.ts';
import { openChosenDevice } from '../adapter.ts';
import { type CommonOptions, getExtension } from '../options.ts';
import { formatDuration, logMessage, logWarning, ProgressLine, printResult } from '../output.ts';

interface Options extends CommonOptions {
  setup: string;
  output: string;
  scatterers?: string;
  picture?: string;
  seed: number;
  phantoms?: number;
  instances?: number;
  shard?: Shard;
  frames?: number;
  frameRateHz: number;
  beamPlot?: number | true;
  force?: boolean;
}

const FILE_EXTENSIONS = ['.png', '.uff', '.npy', '.json'];

async function writeDataset(setup: Setup, echogenicityMap: Image | undefined, options: Options): Promise<void> {
  const { output: directory, phantoms = 1, instances = 2, seed, shard } = options;
  const device = await openChosenDevice(options);
  logMessage(`Simulating on ${readCapabilities(device).name}.`);
  const progressLine = new ProgressLine();
  const simulator = await createSimulator(device, setup, { picture: echogenicityMap });
  for (const warning of runWithErrorContext(options.setup, () => listImageWarnings(simulator, true)))
    logWarning(options.setup, warning);
  const result = await simulateDataset(simulator, {
    store: fileStore,
    codecs: codecPool,
    directory,
    phantoms,
    instances,
    seed,
    shard,
    replace: options.force,
    picture: echogenicityMap,
    onProgress: ({ done, total, secondsLeft = 0 }) =>
      progressLine.show(`${done}/${total} images, ${formatDuration(secondsLeft)} left`),
  }).finally(() => progressLine.end());
  printResult(
    options,
    { output: directory, ...result },
    `${directory}: ${result.written} images written, ${result.kept} already there`,
  );
}

async function encodeEchoes(setup: Setup, echogenicityMap: Image | undefined, options: Options): Promise<Uint8Array> {
  const { seed, frames = 1, frameRateHz } = options;
  const inputScatterers = options.scatterers === undefined ? undefined : await readScatterers(options.scatterers);
  const simulator = await createSimulator(await openChosenDevice(options), setup, { picture: echogenicityMap });
  const sourceName = options.scatterers ?? options.picture ?? options.setup;
  const scattererList = inputScatterers ?? { scatterers: await simulator.phantom({ seed }) };
  const progressLine = new ProgressLine();
  const onProgress = (fraction: number) => progressLine.show(`${Math.round(100 * fraction)}% simulated`);
  try {
    if (getExtension(options.output) === '.png') {
      // A random phantom uses the fixed white level of datasets. Other scatterers have arbitrary amplitudes.
      const whiteAmplitude =
        inputScatterers || echogenicityMap || setup.phantom.inclusions.count === 0
          ? undefined
          : setup.phantom.whiteAmplitude;
      const warnings = runWithErrorContext(options.setup, () => listImageWarnings(simulator, !inputScatterers));
      const runOptions = { seed, instance: 0, onProgress, whiteAmplitude };
      const image = await addFileContext(
        sourceName,
        simulateVisibleImage(simulator, scattererList.scatterers, runOptions),
      );
      progressLine.end();
      for (const warning of warnings) logWarning(options.setup, warning);
      return encodeViewPng(image, simulator.view);
    }
    const recording = await simulateRecording(simulator, scattererList, { frames, frameRateHz, seed, onProgress });
    runWithErrorContext(sourceName, () => checkRecordHasEchoes(recording.values));
    if (getExtension(options.output) === '.uff') return await encodeUff(recording);
    const { transmits, channels, samples } = recording.acquisition;
    return encodeNpy(recording.values, [frames, transmits.length, channels, samples]);
  } finally {
    progressLine.end();
  }
}

async function encodeBeam(setup: Setup, options: Options): Promise<Uint8Array> {
  const { image, field, view } = await plotBeam(
    await openChosenDevice(options),
    setup,
    options.beamPlot === true ? undefined : options.beamPlot,
  );
  runWithErrorContext(options.setup, () => checkHasEchoes(field));
  return getExtension(options.output) === '.png'
    ? encodeViewPng(image, view)
    : encodeNpy(field, [image.height, image.width]);
}

function findUsageError({
  output,
  phantoms,
  instances,
  shard,
  scatterers,
  frames = 1,
  beamPlot,
}: Options): string | undefined {
  const extension = getExtension(output);
  const isDatasetRequested = (phantoms ?? instances ?? shard) !== undefined;
  if (beamPlot !== undefined && extension !== '.png' && extension !== '.npy')
    return '--beam-plot needs a .png or .npy output';
  if (frames > 1 && extension !== '.uff' && extension !== '.npy') return 'several frames need a .uff or .npy output';
  if (FILE_EXTENSIONS.includes(extension))
    return isDatasetRequested ? 'a dataset needs a directory as its output' : undefined;
  return scatterers || (extension && !isDatasetRequested)
    ? `the output must end in ${FILE_EXTENSIONS.join(', ')}`
    : undefined;
}

export async function runSimulate(options: Options, command: Command): Promise<void> {
  const { output, force } = options;
  const usageError = findUsageError(options);
  if (usageError) command.error(`error: ${usageError}`);
  const setup = await readSetup(options.setup);
  const echogenicityMap = options.picture === undefined ? undefined : await readEchogenicityMap(options.picture);
  const inputs = [options.setup, options.scatterers, options.picture];
  if (!FILE_EXTENSIONS.includes(getExtension(output))) {
    const job = { inputs, directory: output, shard: options.shard };
    return runWithOutputs(job, () => writeDataset(setup, echogenicityMap, options));
  }

  const encodeOutput = () => {
    if (getExtension(output) === '.json') return `${JSON.stringify(setup, null, 2)}\n`;
    return options.beamPlot === undefined ? encodeEchoes(setup, echogenicityMap, options) : encodeBeam(setup, options);
  };
  await runWithOutputs({ inputs, outputs: [output], force }, async () => fileStore.write(output, await encodeOutput()));
  printResult(options, { output }, `Wrote ${output}`);
}
