import {
  checkArgument,
  checkOptions,
  createEnumRule,
  createNumberRule,
  type OptionRules,
  type Rule,
} from '../runtime/arguments.ts';
import type { Range } from './frame.ts';
import type { SampleType } from './stack.ts';

export const INTENSITIES = ['log', 'linear'] as const;
export type Intensity = (typeof INTENSITIES)[number];

/** The mapping from a frame's samples to brightness. */
export interface Scale {
  /**
   * The sample values of black and white. Black may be the higher. Samples outside the range are clamped for filtering.
   */
  range: Range;
  /**
   * `log` is a log-compressed image, as scanners display. `linear` is an envelope, which is compressed, filtered and
   * expanded.
   */
  intensity: Intensity;
}

export interface LevelOptions extends Partial<Scale> {
  /** 1, the default, is fully filtered; 0 is the input. */
  blend?: number;
}

export type FrameLevels = Required<LevelOptions>;

/** Returns the range of a `bitCount`-bit integer with the signedness of `sampleType`, or [0, 1] for floats. */
export function getSampleRange(sampleType: SampleType, bitCount = Number(sampleType.replace(/\D/g, ''))): Range {
  if (sampleType.startsWith('float')) return [0, 1];
  const valueCount = 2 ** bitCount;
  return sampleType.startsWith('u') ? [0, valueCount - 1] : [-valueCount / 2, valueCount / 2 - 1];
}

/**
 * Returns the range that is filtered. A `linear` black of 0 or less has no logarithm, so it becomes 60 dB below white.
 */
export const getEffectiveRange = ({ range: [black, white], intensity }: Scale): Range =>
  intensity === 'linear' && black <= 0 ? [white / 1000, white] : [black, white];

export const RANGE_RULE: Rule = {
  expected: '[black, white], two different numbers',
  accepts: (range) =>
    Array.isArray(range) && range.length === 2 && range.every(Number.isFinite) && range[0] !== range[1],
  errorType: RangeError,
};

export const checkRange = (name: string, range: Range) => checkArgument(name, range, RANGE_RULE);

export const LEVEL_RULES: OptionRules<LevelOptions> = {
  range: RANGE_RULE,
  intensity: { ...createEnumRule(INTENSITIES), expected: 'log or linear' },
  blend: { ...createNumberRule(0, 1), expected: 'from 0 to 1' },
};

/** Returns `defaults` overridden by `options`, after validation. */
export function resolveLevels(defaults: FrameLevels, options: LevelOptions): FrameLevels {
  const { range = defaults.range, intensity = defaults.intensity, blend = defaults.blend } = options;
  checkOptions({ range, intensity, blend }, LEVEL_RULES);
  if (intensity === 'linear' && range[1] <= Math.max(range[0], 0)) {
    throw new RangeError(`range must rise to a positive white for a linear envelope, not ${range}`);
  }
  return { range: [...range], intensity, blend };
}
