import type { GreyFrame } from '../data/grey-frames.ts';
import { isFloat, LUMA } from '../data/image.ts';
import { copySamples } from '../data/samples.ts';
import type { FrameSamples } from '../data/stack.ts';
import type { Tint } from '../mask/tint.ts';
import { clamp } from '../util/math.ts';

/**
 * Applies a brightness change to a frame's stored channels. Alpha is unchanged. Chroma is unchanged too, unless the
 * frame has a `tint`: then it follows the tint curve, as speckle would otherwise remain in the chroma.
 */
export function recolourFrame(
  { stored: samples, samples: before, range: [black, white] }: GreyFrame,
  after: FrameSamples,
  { channels, blend, tint }: { channels: number; blend: number; tint?: Tint },
): FrameSamples {
  if (channels === 1) return after;
  const result = copySamples(samples);
  const [low, high] = [Math.min(black, white), Math.max(black, white)];
  const isInteger = !isFloat(samples);
  function shiftSample(index: number, change: number): void {
    const sample = samples[index] as number;
    const value = clamp(sample + change, Math.min(low, sample), Math.max(high, sample));
    result[index] = isInteger ? Math.floor(value + 0.5) : value;
  }
  const samplesPerLevel = (white - black) / 255;
  const sampleCurve = (curve: Float32Array, sample: number) =>
    curve[clamp(Math.round((sample - black) / samplesPerLevel), 0, 255)] as number;
  function computeChromaChange(curve: Float32Array, index: number, from: number, to: number): number {
    const onCurve = sampleCurve(curve, from);
    const offCurve = (samples[index] as number) - from - samplesPerLevel * onCurve;
    return samplesPerLevel * (sampleCurve(curve, to) - onCurve) - blend * offCurve;
  }
  const isTinted = tint !== undefined && !tint.neutral;
  for (let pixel = 0, firstSample = 0; pixel < before.length; pixel++, firstSample += channels) {
    const from = before[pixel] as number;
    const to = after[pixel] as number;
    if (from === to || Number.isNaN(to)) continue;
    const red = isTinted ? computeChromaChange(tint.red, firstSample, from, to) : 0;
    const blue = isTinted ? computeChromaChange(tint.blue, firstSample + 2, from, to) : 0;
    shiftSample(firstSample, to - from + red);
    if (channels < 3) continue;
    shiftSample(firstSample + 1, to - from - (LUMA.red * red + LUMA.blue * blue) / LUMA.green);
    shiftSample(firstSample + 2, to - from + blue);
  }
  return result;
}
