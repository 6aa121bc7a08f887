// Validates the stacks, images and options that programs pass to the readers and writers.

import type { Image } from '../../data/image.ts';
import { type FrameSamples, SAMPLE_ARRAYS, type SampleType, type Stack, type StackInfo } from '../../data/stack.ts';
import {
  checkArgument,
  createEnumRule,
  createIntegerRule,
  createObjectRule,
  createTypeRule,
  OBJECT,
  type Rule,
} from '../../runtime/arguments.ts';
import { FORMAT_NAMES } from './format-registry.ts';
import { describeStack, keepIfPositive } from './samples.ts';

const SAMPLE_TYPES = Object.keys(SAMPLE_ARRAYS) as SampleType[];

export const PATH: Rule = {
  expected: 'a non-empty string',
  accepts: (value) => typeof value === 'string' && value !== '',
};

export const CODECS = createObjectRule('a codec runner', 'run', 'concurrency');

export const FILE_WRITE_RULES = {
  description: createTypeRule('string'),
  format: createEnumRule(FORMAT_NAMES),
  redact: createTypeRule('boolean'),
};

const isStep = (value: unknown) => typeof value === 'number' && keepIfPositive(value) !== null;
const isVector = (value: unknown) => Array.isArray(value) && value.length === 3 && value.every(Number.isFinite);

const createOptionalRule = <Key extends keyof StackInfo>(
  expected: string,
  accepts: (value: NonNullable<StackInfo[Key]>) => boolean,
): Rule => ({ expected, accepts: (value) => value == null || accepts(value as NonNullable<StackInfo[Key]>) });

const SIZE_RULES = {
  width: createIntegerRule(1, Infinity),
  height: createIntegerRule(1, Infinity),
  channels: createIntegerRule(1, 4),
};

const INFO_RULES = {
  ...SIZE_RULES,
  frames: createIntegerRule(1, Infinity),
  sampleType: createEnumRule(SAMPLE_TYPES),
  spacingMm: createOptionalRule<'spacingMm'>('null or positive { x, y }', ({ x, y }) => isStep(x) && isStep(y)),
  extraAxes: createOptionalRule<'extraAxes'>(
    "a list of { size, step, kind?, unit? }, with a positive or null step, kind 'space', 'time' or 'channel', and unit 's', 'ms' or 'us'",
    (axes) =>
      Array.isArray(axes) &&
      axes.every(
        (axis) =>
          Number.isInteger(axis?.size) &&
          (axis.step == null || isStep(axis.step)) &&
          [undefined, 'space', 'time', 'channel'].includes(axis.kind) &&
          [undefined, 's', 'ms', 'us'].includes(axis.unit),
      ),
  ),
  placement: createOptionalRule<'placement'>(
    'an origin and three steps, each of three finite numbers',
    ({ origin, steps }) => isVector(origin) && Array.isArray(steps) && steps.length === 3 && steps.every(isVector),
  ),
  rescale: createOptionalRule<'rescale'>('finite { slope, intercept }', ({ slope, intercept }) =>
    [slope, intercept].every(Number.isFinite),
  ),
};

function checkFields(name: string, value: unknown, rules: Record<string, Rule>): void {
  checkArgument(name, value, OBJECT);
  for (const [key, rule] of Object.entries(rules)) {
    checkArgument(`${name}.${key}`, (value as Record<string, unknown>)[key], rule);
  }
}

/** Returns a validated copy of the description of a writer's source. */
export function copySourceInfo(source: Stack | StackInfo): StackInfo {
  checkArgument('source', source, OBJECT);
  const [name, info] = 'info' in source ? ['source.info', source.info] : ['source', source];
  checkFields(name, info, INFO_RULES);
  const { spacingMm, extraAxes, placement, rescale, declaredRange, lossy } = info;
  return describeStack({
    ...info,
    ...structuredClone({ spacingMm, extraAxes, placement, rescale, declaredRange, lossy }),
  });
}

/** An image with samples of any type, including a canvas's `Uint8ClampedArray`. */
export type WritableImage = Omit<Image, 'data'> & { data: FrameSamples | Uint8ClampedArray };

/** Validates an image, and describes it as a stack of one frame. */
export function describeImage(image: WritableImage): StackInfo {
  checkFields('image', image, SIZE_RULES);
  const { width, height, channels, data } = image;
  const sampleType =
    data instanceof Uint8ClampedArray ? 'uint8' : SAMPLE_TYPES.find((type) => data instanceof SAMPLE_ARRAYS[type]);
  checkArgument('image.data', data, {
    expected: `a typed array of ${width} x ${height} x ${channels} samples`,
    accepts: () => sampleType !== undefined && data.length === width * height * channels,
  });
  return describeStack({ width, height, channels, sampleType: sampleType as SampleType });
}
