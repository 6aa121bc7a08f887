// Validation and copying of sample arrays, and their conversion to the formats that shaders read.

import { checkArgument, createEnumRule } from '../runtime/arguments.ts';
import { clamp } from '../util/math.ts';
import type { FrameSize } from './frame.ts';
import { type FrameLevels, getEffectiveRange, getSampleRange } from './levels.ts';
import { type FrameSamples, SAMPLE_ARRAYS, type SampleType } from './stack.ts';

const SAMPLE_TYPES = Object.keys(SAMPLE_ARRAYS) as SampleType[];

export const SAMPLE_TYPE_RULE = createEnumRule(SAMPLE_TYPES);

export const checkSampleType = (sampleType: SampleType) => checkArgument('sampleType', sampleType, SAMPLE_TYPE_RULE);

/** Returns undefined unless `samples` is a supported typed array. A canvas's `Uint8ClampedArray` counts as `uint8`. */
export const getSampleType = (samples: unknown): SampleType | undefined =>
  samples instanceof Uint8ClampedArray ? 'uint8' : SAMPLE_TYPES.find((type) => samples instanceof SAMPLE_ARRAYS[type]);

export function checkSamples(
  name: string,
  samples: unknown,
  sampleType: SampleType,
  { width, height }: FrameSize,
  channels = 1,
): void {
  if (getSampleType(samples) !== sampleType || (samples as FrameSamples).length !== width * height * channels) {
    const shape = [width, height, ...(channels > 1 ? [channels] : [])].join(' x ');
    throw new TypeError(`${name} must be a ${SAMPLE_ARRAYS[sampleType].name} of ${shape} samples`);
  }
}

/**
 * Returns a copy as a plain typed array, also for a `Uint8ClampedArray` or a Node `Buffer`, whose `slice` does not
 * copy.
 */
export const copySamples = (samples: FrameSamples): FrameSamples =>
  getSampleType(samples) === 'uint8' ? new Uint8Array(samples) : samples.slice();

/** Returns `result`, viewed as a `Uint8ClampedArray` if `input` is one. */
export const matchClamping = (input: unknown, result: FrameSamples) =>
  input instanceof Uint8ClampedArray ? new Uint8ClampedArray(result.buffer, result.byteOffset, result.length) : result;

/**
 * Converts float64 or 32-bit integer samples, which f32 cannot represent exactly, to f32 with white at 1.
 * `widenSamples` converts back only the samples that changed, so the others are preserved bit for bit.
 */
export function narrowSamples(frame: FrameSamples, sampleType: SampleType, levels: FrameLevels) {
  const [black, white] = getEffectiveRange(levels);
  const origin = levels.intensity === 'linear' ? 0 : black;
  const span = white - origin;
  const original = frame.slice();
  const samples = new Float32Array(frame.length);
  for (let index = 0; index < samples.length; index++) samples[index] = ((original[index] as number) - origin) / span;

  const [lowest, highest] = getSampleRange(sampleType);
  function widenSamples(filtered: FrameSamples): FrameSamples {
    for (let index = 0; index < samples.length; index++) {
      const value = filtered[index] as number;
      if (value === samples[index] || Number.isNaN(value)) continue;
      const sample = origin + value * span;
      original[index] = sampleType === 'float64' ? sample : clamp(Math.round(sample), lowest, highest);
    }
    return original;
  }
  return { samples, levels: { ...levels, range: [(black - origin) / span, 1] as const }, widen: widenSamples };
}
