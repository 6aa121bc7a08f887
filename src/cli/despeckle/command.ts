import { type Command, InvalidArgumentError, Option } from 'commander';
import { INTENSITIES } from '../../data/levels.ts';
import { MODALITIES } from '../../data/modality.ts';
import { getErrorMessage } from '../../data/schema.ts';
import { AXIS_ORDERS } from '../../data/stack.ts';
import { CLASSICAL_NAMES, CLASSICAL_SCHEMAS, type Method, parseClassical } from '../../despeckle/methods.ts';
import { NEIGHBOUR_MODES } from '../../despeckle/neighbour-stage.ts';
import { getOutputFormat, WRITABLE_EXTENSIONS } from '../../formats/formats.ts';
import { PIXEL_FORMATS } from '../../formats/raw-frames.ts';
import {
  createChoiceOption,
  createExtensionParser,
  createForceOption,
  createKernelsOption,
  createNumberParser,
  defineCommand,
  parseFrameSize,
  parseSampleRange,
  parseShard,
} from '../options.ts';
import type { DespeckleOptions as Options } from './settings.ts';

const parseNonNegative = createNumberParser(0, 1e6);
const FILTER_SETTING_KEYS = new Set(Object.values(CLASSICAL_SCHEMAS).flatMap(({ shape }) => Object.keys(shape)));
const appendValue = (value: string, values: string[] = []) => [...values, value];
const formatFlag = (key: string) => `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** Combines `--method` with its setting flags. A flag that belongs to another method is a usage error. */
function resolveMethod(options: Options, command: Command): Method {
  const { method: name } = options;
  const filterSettings = Object.entries(options).filter(([key]) => FILTER_SETTING_KEYS.has(key));
  const unsupportedKey = filterSettings.find(
    ([key]) => name === 'network' || !(key in CLASSICAL_SCHEMAS[name].shape),
  )?.[0];
  if (unsupportedKey) command.error(`error: ${formatFlag(unsupportedKey)} is not a setting of the method ${name}`);
  if (name === 'network') return name;
  if (options.model !== undefined) command.error(`error: --model is not a setting of the method ${name}`);
  try {
    return parseClassical({ ...Object.fromEntries(filterSettings), name });
  } catch (error) {
    return command.error(`error: ${getErrorMessage(error).replace(/^\w+/, formatFlag)}`);
  }
}

function parseWritablePath(name: string): string {
  if (getOutputFormat(name)) return name;
  throw new InvalidArgumentError(`The name must end in one of ${WRITABLE_EXTENSIONS.join(', ')}.`);
}

export const despeckleCommand = defineCommand(
  'despeckle',
  'remove the speckle from scans, and preserve their text and colour',
  'despeckle cine.dcm -o clean.dcm --blend 0.8',
)
  .argument('<inputs...>', 'files or directories of images, cines, volumes and videos; or - for raw frames on stdin')
  .requiredOption('-o, --output <path>', 'a file, whose extension selects the format; a directory; or - for raw frames')
  .addOption(
    createChoiceOption(
      '--modality <name>',
      "the kind of scan (default: a DICOM header's, or else ultrasound)",
      MODALITIES,
    ),
  )
  .option('--model <name|file>', 'a bundled model, or a file from "train" (default: the modality\'s)')
  .addOption(
    createChoiceOption('--method <name>', 'the network, or a classical filter', [
      'network',
      ...CLASSICAL_NAMES,
    ]).default('network'),
  )
  .option('--blend <amount>', '1 is fully filtered, 0 is the input', createNumberParser(0, 1), 1)
  .option('--range <low,high>', 'the stored values of black and white (default: from the file)', parseSampleRange)
  .addOption(
    createChoiceOption(
      '--intensity <scale>',
      'a log-compressed image, or a linear envelope (default: detected)',
      INTENSITIES,
    ),
  )
  .addOption(
    createChoiceOption(
      '--neighbours <frames>',
      'the other frames that a multi-frame model reads (default: both; none on stdin)',
      NEIGHBOUR_MODES,
    ),
  )
  .addOption(
    createChoiceOption(
      '--axes <order>',
      'the stored axes that run across the scan, in depth, and between slices (default: from the file)',
      AXIS_ORDERS,
    ),
  )
  .option('--variable <name>', 'the array to read from a MAT file that has several images')
  .option(
    '--mask <path|none>',
    "filter where this image, or each input's in this directory, is not black; none filters everything (default: the scan)",
  )
  .option('--save-mask <path>', "also write the mask to this file, or each input's to this directory")
  .option('--redact', 'blank everything outside the scan, where names are often burned in')
  .option('--side-by-side <file>', 'also write a before/after image of the scan area', createExtensionParser('.png'))
  .option('--lossless', 'write video without loss, in larger files that fewer players open')
  .addOption(createKernelsOption('portable, unless the job is long'))
  .addOption(createForceOption())
  .optionsGroup('Directories:')
  .option(
    '--include <pattern>',
    "filter only the files that match, such as 'imagesTr' or '*.png'; may be repeated",
    appendValue,
  )
  .option('--exclude <pattern>', "do not filter the files that match, such as '*_gt.*'; may be repeated", appendValue)
  .addOption(
    new Option(
      '--copy-others',
      'copy excluded files and those that are not images, such as labels and tables',
    ).conflicts('redact'),
  )
  .option('--dry-run', 'print what would be done with each file, and write nothing')
  .option('--sequence', 'filter numbered images, such as frame_0001.png, as one cine or volume')
  .option('--frame-rate <per second>', 'of a sequence that is written to one file', createNumberParser(0.001, 1e6))
  .option('--format <extension>', "convert every file, as to png or nii.gz (default: each file's own)", (text) =>
    parseWritablePath(`.${text.toLowerCase().replace(/^\./, '')}`),
  )
  .option('--shard <I/N>', 'process one of N shards of the job', parseShard)
  .optionsGroup('Frames on stdin:')
  .addOption(
    new Option('--npy', 'read and write .npy arrays of any shape, each filtered as if alone').conflicts([
      'size',
      'pixelFormat',
      'saveMask',
      'sideBySide',
    ]),
  )
  .option('--size <WIDTHxHEIGHT>', 'the size of a frame', parseFrameSize)
  .addOption(
    createChoiceOption('--pixel-format <name>', 'as ffmpeg names it (default: gray)', Object.keys(PIXEL_FORMATS)),
  )
  .optionsGroup("Classical filters' settings, for grey in [0, 1]; the defaults are the paper's:")
  .option('--iterations <count>', 'srad: 200', parseNonNegative)
  .option('--step <size>', 'srad: 0.1', parseNonNegative)
  .option('--region <x,y,width,height>', 'srad: a rectangle of pure speckle, by default left of centre', (text) =>
    text.split(',').map(parseNonNegative),
  )
  .option('--window-px <size>', 'median: 15; bilateral: 21', parseNonNegative)
  .option('--shape <axial|square>', 'median: axial')
  .option('--sigma-px <size>', 'bilateral: 5', parseNonNegative)
  .option('--range-variance <size>', 'bilateral: 0.05', parseNonNegative)
  .option('--search-px <size>', 'nlm and obnlm: 101', parseNonNegative)
  .option('--patch-px <size>', 'nlm: 21; obnlm: 45', parseNonNegative)
  .option('--h <strength>', 'nlm: 0.075; obnlm: 1.05', parseNonNegative)
  .option('--sigma <grey levels>', 'guided and lookup: estimated for each frame', parseNonNegative)
  .action(async (inputs: string[], options: Options, command) => {
    const method = resolveMethod(options, command);
    await (await import('./action.ts')).runDespeckle(inputs, options, method, command);
  });
