import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Method } from '../../despeckle/methods.ts';
import { getOutputFormat, WRITABLE_EXTENSIONS } from '../../formats/formats.ts';
import { imageFiles } from '../../node/image-files.ts';
import { runArrayStream } from './arrays.ts';
import { runDirectoryJob } from './directory.ts';
import { runFileJob, STDIO_PATH } from './file.ts';
import { type DespeckleOptions, readSettings } from './settings.ts';

const isDirectory = async (path: string) =>
  path !== STDIO_PATH && (await imageFiles.describe(path))?.kind === 'directory';

function findDirectoryUsageError(inputs: string[], options: DespeckleOptions): string | undefined {
  if ([...inputs, options.output].includes(STDIO_PATH))
    return 'raw frames need one input and one output, not a directory';
  const { output, saveMask, mask } = options;
  if (options.sideBySide) return '--side-by-side needs a single input and output file';
  if (options.frameRate) return '--frame-rate needs --sequence and an output file';
  if (saveMask === undefined) return undefined;
  if (getOutputFormat(saveMask)) return `${saveMask} is a file name, but here --save-mask needs a directory`;
  if ([output, mask].some((path) => path !== undefined && resolve(path) === resolve(saveMask)))
    return '--save-mask needs a directory of its own';
}

function findFileUsageError(input: string, options: DespeckleOptions): string | undefined {
  const { output, saveMask, sideBySide } = options;
  const outputs = [output, saveMask, sideBySide].filter((path) => path !== undefined);
  if (new Set(outputs.map((path) => resolve(path))).size < outputs.length) {
    return '--save-mask and --side-by-side each need a separate file';
  }
  if (saveMask !== undefined && !getOutputFormat(saveMask))
    return `--save-mask must end in one of ${WRITABLE_EXTENSIONS.join(', ')}`;
  if (options.format ?? options.shard) return '--format and --shard need an output directory';
  if (options.copyOthers ?? options.dryRun) return '--copy-others and --dry-run need an output directory';
  if (!options.sequence && (options.include ?? options.exclude))
    return '--include and --exclude need an input directory';
  if (!options.sequence && options.frameRate) return '--frame-rate needs --sequence';
  if (input === STDIO_PATH && options.sequence) return '--sequence needs files, not stdin';
  if (input === STDIO_PATH && !options.size && !options.npy)
    return 'raw frames on stdin need --size, such as --size 800x600';
  if (input === STDIO_PATH && output !== STDIO_PATH) return 'raw frames on stdin go to stdout; use -o -';
  if (output === STDIO_PATH && options.json) return '--json cannot share stdout with raw frames';
  if (output === STDIO_PATH && process.stdout.isTTY)
    return 'raw frames cannot be written to a terminal; pipe them to a program';
  if (output !== STDIO_PATH && !getOutputFormat(output)) {
    return `the output must end in one of ${WRITABLE_EXTENSIONS.join(', ')}, or in / for a directory`;
  }
}

export async function runDespeckle(inputs: string[], options: DespeckleOptions, method: Method, command: Command) {
  const [firstInput = '', ...otherInputs] = inputs;
  const { output } = options;
  const isOutputDirectory = /[\\/]$/.test(output) || (await isDirectory(output));
  const joinsSequence = options.sequence && (output === STDIO_PATH || getOutputFormat(output) !== undefined);
  const hasSeveralInputs = otherInputs.length > 0 || (await isDirectory(firstInput));
  const isDirectoryJob = isOutputDirectory || (hasSeveralInputs && !joinsSequence);
  const rejectUsage = (usageError: string | undefined) => usageError && command.error(`error: ${usageError}`);
  if (isDirectoryJob && !isOutputDirectory && getOutputFormat(output)) {
    rejectUsage(
      `${output} is a file name, but an input directory or several inputs need an output directory, or --sequence`,
    );
  }
  if (firstInput !== STDIO_PATH && (options.size ?? options.pixelFormat))
    rejectUsage('--size and --pixel-format describe raw frames on stdin');
  if (firstInput !== STDIO_PATH && options.npy) rejectUsage('--npy describes arrays on stdin; use - as the input');
  if (!isDirectoryJob && options.mask !== undefined && options.mask !== 'none' && (await isDirectory(options.mask)))
    rejectUsage('a directory of masks needs an output directory');
  rejectUsage(isDirectoryJob ? findDirectoryUsageError(inputs, options) : findFileUsageError(firstInput, options));

  await using settings = await readSettings(options, method);
  if (options.npy) await runArrayStream(options, settings);
  else await (isDirectoryJob ? runDirectoryJob : runFileJob)(inputs, options, settings);
}
