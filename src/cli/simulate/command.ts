import { Option } from 'commander';
import { PRESET_NAMES } from '../../sim/setup/presets.ts';
import { createForceOption, createNumberParser, createSeedOption, defineCommand, parseShard } from '../options.ts';

const createCountParser = (maxCount: number) => createNumberParser(1, maxCount, 'integer');
const DATASET_OPTIONS = ['phantoms', 'instances', 'shard'];

export const simulateCommand = defineCommand(
  'simulate',
  'simulate echoes: one image, channel data, or a dataset',
  'simulate --setup paper -o data --phantoms 10 --instances 2',
)
  .option('--setup <name|file>', `a JSON file, or one of ${PRESET_NAMES.join(', ')}`, 'paper')
  .requiredOption(
    '-o, --output <path>',
    'a B-mode .png, channel data as .uff or .npy, the full setup as .json, or a directory for a dataset',
  )
  .addOption(
    new Option('--scatterers <file>', "CSV, .npy or .mat, instead of the setup's phantom").conflicts([
      ...DATASET_OPTIONS,
      'picture',
    ]),
  )
  .option('--picture <file>', "a PNG of echogenicity, instead of the phantom's random inclusions")
  .addOption(createSeedOption('determines the phantoms and the noise').default(1))
  .option('--phantoms <count>', 'geometries in a dataset (default: 1)', createCountParser(1e6))
  .option('--instances <count>', 'speckle instances of each (default: 2)', createCountParser(1e4))
  .option('--shard <I/N>', 'simulate every Nth phantom; I may count from 0 or from 1', parseShard)
  .addOption(
    new Option('--frames <count>', 'frames of channel data, between which scatterers move')
      .argParser(createCountParser(1e5))
      .conflicts(DATASET_OPTIONS),
  )
  .option('--frame-rate-hz <rate>', 'frames per second', createNumberParser(1e-3, 1e6), 1000)
  .addOption(
    new Option('--beam-plot [transmit]', "a transmit's field instead, as .png or .npy (default: the middle one)")
      .argParser(createNumberParser(0, 1e6, 'integer'))
      .conflicts([...DATASET_OPTIONS, 'scatterers', 'picture', 'frames']),
  )
  .addOption(createForceOption())
  // Imported lazily, so that other commands do not load the simulator and its file readers.
  .action(async (options, command) => (await import('./action.ts')).runSimulate(options, command));
