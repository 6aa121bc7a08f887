import { extname } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Shard } from '../jobs/shard.ts';
import { BACKEND_NAMES } from '../kernels/nn/backend.ts';

export interface CommonOptions {
  device?: string;
  gpuMemoryMib?: number;
  json?: boolean;
}

/** Creates a command with the common options, and with `example` at the end of its help. */
export const defineCommand = (name: string, description: string, example: string) =>
  new Command(name)
    .description(description)
    .option('--device <index|name|software>', 'the adapter to use; "info" lists them (default: the best GPU)')
    .addOption(
      new Option('--gpu-memory-mib <size>', 'a limit on GPU memory, for a shared server')
        .argParser(createNumberParser(16, 2 ** 20, 'integer'))
        .env('SPECKLESS_GPU_MEMORY_MIB'),
    )
    .option('--json', 'print the result as JSON')
    .addHelpText('after', `\nExample:\n  speckless ${example}`);

export const createChoiceOption = (flags: string, description: string, choices: readonly string[]) =>
  new Option(flags, description).choices(choices);

/** The parser of an option that may be repeated. */
export const appendValue = (value: string, previousValues: string[] = []) => [...previousValues, value];

export const createForceOption = () => new Option('--force', 'replace an existing output');

export const createKernelsOption = (description: string) =>
  createChoiceOption(
    '--kernels <path>',
    `portable f32, f16 subgroup matrices, or a CPU's f32 vectors (default: ${description})`,
    BACKEND_NAMES,
  );

export function createNumberParser(min: number, max: number, kind: 'number' | 'integer' = 'number') {
  return (text: string) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= min && value <= max && (kind === 'number' || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(
      `The value must be ${kind === 'integer' ? 'an integer' : 'a number'} from ${min} to ${max}.`,
    );
  };
}

export const getExtension = (file: string) => extname(file).toLowerCase();

export const createExtensionParser =
  (...extensions: string[]) =>
  (file: string) => {
    if (extensions.includes(getExtension(file))) return file;
    throw new InvalidArgumentError(`The name must end in ${extensions.join(' or ')}.`);
  };

export const createSeedOption = (description: string) =>
  new Option('--seed <number>', description).argParser(createNumberParser(0, 2 ** 32 - 1, 'integer'));

export function parseNumberPair(text: string): [number, number] {
  const [from = Number.NaN, to = Number.NaN, ...extraValues] = text
    .split(',')
    .map((part) => (part.trim() === '' ? Number.NaN : Number(part)));
  if (extraValues.length === 0 && from <= to) return [from, to];
  throw new InvalidArgumentError('The value must be two numbers, the smaller first, such as -10,10.');
}

export function parseSampleRange(text: string) {
  const range = parseNumberPair(text);
  if (range[0] < range[1] && range.every(Number.isFinite)) return range;
  throw new InvalidArgumentError('The value must be two different numbers, such as 0,4095.');
}

export function parseFrameSize(text: string): [number, number] {
  const [, width = 0, height = 0] = (/^(\d+)\s*[x×,]\s*(\d+)$/i.exec(text.trim()) ?? []).map(Number);
  if (width > 0 && height > 0) return [width, height];
  throw new InvalidArgumentError('The value must be WIDTHxHEIGHT, such as 800x600.');
}

export function parseShard(text: string): Shard {
  const [, index = Number.NaN, count = 0] = (/^(\d+)\/(\d+)$/.exec(text) ?? []).map(Number);
  if (count > 0 && index <= count) return { index, count };
  throw new InvalidArgumentError('The value must be I/N, such as 2/8.');
}
