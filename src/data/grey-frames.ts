// The read and scale stages. A stack has one intensity scale, so a frame's result does not depend on its own
// brightness.

import {
  ABORT_SIGNAL,
  checkArgument,
  checkOptions,
  createEnumRule,
  createObjectRule,
  createTypeRule,
  type OptionRules,
} from '../runtime/arguments.ts';
import type { FrameSize, Range } from './frame.ts';
import { SampleHistogram } from './histogram.ts';
import { computeBrightness } from './image.ts';
import { recogniseIntensity } from './intensity.ts';
import { getEffectiveRange, getSampleRange, LEVEL_RULES, RANGE_RULE } from './levels.ts';
import { MODALITIES, type Modality } from './modality.ts';
import type { Plane } from './plane.ts';
import { checkSamples, checkSampleType, copySamples } from './samples.ts';
import { chooseScales, createFixedScales, type ScalesByIntensity, type StackScale } from './scale.ts';
import { formatCount } from './schema.ts';
import type { FrameSamples, StackInfo, StackReader } from './stack.ts';

/** Each omitted option is estimated from the stack. A range is in stored values, the lower first. */
export type ScaleOptions = Partial<StackScale>;

export const SCALE_RULES: OptionRules<ScaleOptions> = {
  range: RANGE_RULE,
  intensity: LEVEL_RULES.intensity,
  validRange: { ...RANGE_RULE, expected: '[low, high], two different numbers' },
  fourthRoot: createTypeRule('boolean'),
};

export interface GreyFrameOptions extends ScaleOptions {
  /** By default the header's. Linear OCT intensities are compressed by their fourth root. */
  modality?: Modality;
  signal?: AbortSignal;
}

export interface GreyFrame extends StackScale {
  /** One sample per pixel, of the stack's sample type: the grey channel, or the luma. */
  samples: FrameSamples;
  /** The frame as it was read, with all its channels. */
  stored: FrameSamples;
}

export function checkReader(reader: StackReader): void {
  checkArgument('reader', reader, createObjectRule('a stack, with info and frames()', 'info', 'frames'));
  checkSampleType(reader.info.sampleType);
}

/** A stack of up to this size is read only once. */
const MAX_CACHED_BYTES = 2 ** 25;

async function* readFrames(reader: StackReader, signal?: AbortSignal, isSecondPass = false) {
  const { info } = reader;
  let frameCount = 0;
  for await (const frame of reader.frames()) {
    signal?.throwIfAborted();
    checkSamples('frame', frame, info.sampleType, info, info.channels);
    frameCount++;
    // A reader may refill its array while this frame is still being filtered.
    const stored = copySamples(frame);
    yield { stored, samples: computeBrightness({ channels: info.channels, data: stored }) };
  }
  if (isSecondPass && frameCount < info.frames) {
    throw new Error(
      `reader.frames() yielded ${frameCount} of ${formatCount(info.frames, 'frame')} when called again; a reader that cannot restart needs the option range`,
    );
  }
}

/**
 * The first pass, which computes the candidate scales from a histogram. It also returns the frames for the second pass.
 */
async function scanStackStatistics(reader: StackReader, { modality, signal }: GreyFrameOptions) {
  const { info } = reader;
  const histogram = new SampleHistogram(info.width * info.height * info.frames);
  const cachedFrames: Pick<GreyFrame, 'samples' | 'stored'>[] = [];
  let isCached = true;
  for await (const frame of readFrames(reader, signal)) {
    histogram.add(frame.samples, info.padding);
    isCached = frame.stored.byteLength * info.frames <= MAX_CACHED_BYTES || info.frames === 1;
    if (isCached) cachedFrames.push(frame);
  }
  const frames = isCached ? cachedFrames : readFrames(reader, signal, true);
  return { scales: chooseScales(info, histogram, modality), frames };
}

const uniteRanges = (a: Range, b: Range): Range => [Math.min(a[0], b[0]), Math.max(a[1], b[1])];

/** A stream has no first pass. Its first non-constant frame sets the range, and later frames can only widen it. */
function createStreamScaler(info: StackInfo, modality?: Modality) {
  let current = info.declaredRange && createFixedScales(info.declaredRange, modality);
  function widenScale(previous: StackScale, next: StackScale): StackScale {
    const [black] = previous.range;
    const white = Math.max(previous.range[1], next.range[1]);
    // An envelope's black is retained while it is within 80 dB of white, because per-frame estimates fluctuate.
    const isDecibels = previous.intensity === 'linear' && black > 0;
    const range: Range = isDecibels ? [Math.max(black, white / 1e4), white] : uniteRanges(previous.range, next.range);
    return { ...previous, range, validRange: next.validRange && uniteRanges(next.validRange, range) };
  }
  return (samples: FrameSamples): ScalesByIntensity => {
    const histogram = new SampleHistogram(samples.length);
    histogram.add(samples, info.padding);
    const next = chooseScales(info, histogram, modality);
    if (samples.every((sample) => sample === samples[0])) return current ?? next;
    current = current
      ? { log: widenScale(current.log, next.log), linear: widenScale(current.linear, next.linear) }
      : next;
    return current;
  };
}

/**
 * Yields a stack's frames as grey samples with their intensity scale. A first pass estimates the scale, unless the
 * samples are `uint8` or `range` is set. In a stream (`frames` is Infinity), the range widens whenever a frame exceeds
 * it.
 */
export async function* readGreyFrames(reader: StackReader, options: GreyFrameOptions = {}): AsyncGenerator<GreyFrame> {
  checkReader(reader);
  checkOptions(options, { ...SCALE_RULES, modality: createEnumRule(MODALITIES), signal: ABORT_SIGNAL });
  const { info } = reader;
  const { signal, modality = info.modality } = options;
  const { range, intensity, validRange, fourthRoot } = structuredClone({ ...options, signal: undefined });
  const needsStatistics = !range && info.sampleType !== 'uint8';
  const updateScales = needsStatistics && info.frames === Infinity ? createStreamScaler(info, modality) : undefined;
  const { scales: stackScales, frames } =
    needsStatistics && !updateScales
      ? await scanStackStatistics(reader, { modality, signal })
      : {
          scales: createFixedScales(range ?? getSampleRange(info.sampleType), modality),
          frames: readFrames(reader, signal),
        };
  const isDisplayImage = info.inverted || info.channels > 2 || (range && range[1] <= Math.max(range[0], 0));
  let recognised = intensity ?? (isDisplayImage ? 'log' : undefined);
  for await (const frame of frames) {
    const scales = updateScales?.(frame.samples) ?? stackScales;
    recognised ??= recogniseIntensity(frame.samples, info, (validRange ?? scales.linear.validRange)?.[1], modality);
    const scale = { ...scales[recognised ?? 'log'], ...(validRange && { validRange }) };
    const [black, white] = scale.range;
    if (scale.intensity === 'linear' && fourthRoot !== undefined) scale.fourthRoot = fourthRoot;
    yield { ...frame, ...scale, range: info.inverted && scale.intensity === 'log' ? [white, black] : [black, white] };
  }
}

/** Converts a frame to 8-bit display levels. NaN becomes black. */
export function displayOf(frame: StackScale & Pick<GreyFrame, 'samples'>, size: FrameSize): Plane {
  checkArgument('frame', frame, createObjectRule('a frame from readGreyFrames', 'samples', 'range'));
  checkArgument('info', size, createObjectRule("a stack's info", 'width', 'height'));
  const display = viewDisplayLevels(frame, size);
  return display.data.buffer === frame.samples.buffer ? { ...display, data: new Uint8Array(display.data) } : display;
}

/** As `displayOf`, but the result may share the frame's samples, so it must not be modified. */
export function viewDisplayLevels(frame: StackScale & Pick<GreyFrame, 'samples'>, { width, height }: FrameSize): Plane {
  const { samples, intensity } = frame;
  const [black, white] = getEffectiveRange(frame);
  if (samples instanceof Uint8Array && black === 0 && white === 255) return { width, height, data: samples };
  const levels = new Uint8ClampedArray(samples.length);
  if (frame.fourthRoot) {
    for (let index = 0; index < levels.length; index++)
      levels[index] = 255 * Math.sqrt(Math.sqrt((samples[index] as number) / white));
  } else if (intensity === 'linear') {
    const gain = 255 / Math.log(white / black);
    for (let index = 0; index < levels.length; index++)
      levels[index] = gain * Math.log((samples[index] as number) / black);
  } else {
    const gain = 255 / (white - black);
    for (let index = 0; index < levels.length; index++) levels[index] = gain * ((samples[index] as number) - black);
  }
  return { width, height, data: new Uint8Array(levels.buffer) };
}
