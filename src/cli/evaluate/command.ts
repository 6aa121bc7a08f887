import { InvalidArgumentError } from 'commander';
import { MODALITIES } from '../../data/modality.ts';
import { CLASSICAL_NAMES } from '../../despeckle/methods.ts';
import {
  appendValue,
  createChoiceOption,
  createExtensionParser,
  createForceOption,
  createNumberParser,
  defineCommand,
} from '../options.ts';

function parseFilterNames(text: string) {
  const names =
    text === 'none'
      ? []
      : text.split(',').map((name) => CLASSICAL_NAMES.find((filterName) => filterName === name.trim().toLowerCase()));
  if (names.includes(undefined))
    throw new InvalidArgumentError(`The value must be "none", or a subset of ${CLASSICAL_NAMES.join(',')}.`);
  return [...new Set(names)];
}

export const evaluateCommand = defineCommand(
  'evaluate',
  'compare every method on a dataset, or on marked regions of scans',
  'evaluate scans --regions regions.csv -o report.html',
)
  .argument('<directory>', 'instances of scenes, or the scans that --regions names')
  .requiredOption(
    '-o, --output <file>',
    'the HTML report; .json and .csv files with the same base name are written too',
    createExtensionParser('.html'),
  )
  .option('--regions <file>', 'CSV or JSON with file, x, y, width, height, and optionally name and role')
  .option(
    '--model <name|file>',
    'a network to compare; repeat it for several (default: the bundled model)',
    appendValue,
  )
  .option(
    '--methods <list>',
    'the classical filters to compare, or "none" (default: the modality\'s)',
    parseFilterNames,
  )
  .addOption(createChoiceOption('--modality <name>', 'the kind of scan', MODALITIES).default('ultrasound'))
  .option('--no-phantoms', 'skip the faithfulness tests on the built-in ultrasound phantoms')
  .option(
    '--dynamic-range-db <range>',
    'the dynamic range of the scans, used to measure point widths',
    createNumberParser(1, 200),
    60,
  )
  .addOption(createForceOption())
  // Imported lazily, so that other commands do not load the plotting library.
  .action(async (directory, options) => (await import('./action.ts')).runEvaluate(directory, options));
