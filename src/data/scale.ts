// Chooses black, white and the intensity scale from a histogram, so that outliers affect none of them.

import { clamp, computeSum } from '../util/math.ts';
import type { FrameSize, Range } from './frame.ts';
import { type Bin, countRuns, SampleHistogram } from './histogram.ts';
import { computeBrightness, WHITE_LEVELS } from './image.ts';
import { recogniseIntensity } from './intensity.ts';
import { getSampleRange, type Intensity, type Scale } from './levels.ts';
import type { Modality } from './modality.ts';
import { getSampleType } from './samples.ts';
import type { FrameSamples, SampleType, StackInfo } from './stack.ts';

/** The intensity scale of a stack. */
export interface StackScale extends Scale {
  /** Samples outside `[low, high]` are outliers: they keep their values, and do not affect their neighbours. */
  validRange?: Range;
  /** The `linear` samples are compressed by their fourth root, as OCT intensities are, and not to decibels. */
  fourthRoot?: boolean;
}

/** One candidate scale for each intensity, of which one is selected once the intensity is known. */
export type ScalesByIntensity = Record<Intensity, StackScale>;

type SampleInfo = Pick<StackInfo, 'sampleType' | 'declaredRange'>;

/**
 * The gap that separates outliers, relative to the span of the inliers. It is larger for an envelope's sparse peaks.
 */
const MAX_GAP_RATIO = { log: 0.5, linear: 2 };
/** This fraction of the runs, or one, may lie beyond a conventional range. */
const MAX_EXCESS_FRACTION = 1 / 4096;
/** An envelope spans from 60 to 80 dB. */
const ENVELOPE_RATIO = { min: 1e3, max: 1e4 };

const getExtent = (bins: Bin[]): Range => [bins[0]?.min ?? Infinity, bins.at(-1)?.max ?? -Infinity];

const getQuantile = (sorted: Float64Array, fraction: number) => sorted[Math.floor(fraction * sorted.length)] as number;

/**
 * Selects the first conventional range that contains the inliers and is under 16 times their span, or else their
 * extent.
 */
function chooseLogScale({ sampleType, declaredRange }: SampleInfo, histogram: SampleHistogram): StackScale {
  const bins = histogram.findInlierBins(MAX_GAP_RATIO.log);
  const fullRange = getSampleRange(sampleType);
  const isInteger = !sampleType.startsWith('float');
  const candidates: Range[] = [
    // A header that only repeats the word size carries no information.
    ...(declaredRange && declaredRange[1] !== fullRange[1] ? [declaredRange] : []),
    ...(isInteger ? [] : [fullRange]),
    ...WHITE_LEVELS.map((white) => [0, white] as const),
  ];
  const runCount = countRuns(bins);
  const maxExcessCount = runCount < 256 ? 0 : Math.ceil(MAX_EXCESS_FRACTION * runCount);
  for (const range of candidates) {
    const [black, white] = range;
    const tolerance = isInteger ? 0 : 1e-6 * (white - black);
    const validRange = [black - tolerance, white + tolerance] as const;
    const covered = bins.filter(({ min, max }) => min >= validRange[0] && max <= validRange[1]);
    const [lowest, highest] = getExtent(covered);
    const isFilled = highest - lowest > (white - black) / 16 || highest === lowest || (isInteger && white === 255);
    if (isFilled && runCount - countRuns(covered) <= maxExcessCount) return { range, intensity: 'log', validRange };
  }
  const validRange = getExtent(bins);
  const [lowest, highest] = validRange;
  if (lowest > highest) return { range: fullRange, intensity: 'log' };
  if (lowest === highest) return { range: [lowest - Math.abs(lowest), lowest + Math.abs(lowest)], intensity: 'log' };
  // In decibels, the deepest few nulls lie far below the rest.
  const black = getQuantile(histogram.selectSorted(validRange), 0.001);
  return { range: [lowest < 0 && black < highest ? black : lowest, highest], intensity: 'log', validRange };
}

/**
 * Selects a dynamic range that keeps speckle above black. Data that 80 dB would clip are treated as squared amplitudes.
 */
function chooseEnvelopeScale(histogram: SampleHistogram, modality?: Modality): StackScale {
  const [, white] = getExtent(histogram.findInlierBins(MAX_GAP_RATIO.linear));
  const positive = histogram.selectSorted([Number.MIN_VALUE, white]);
  if (positive.length === 0) return { range: [0, Math.max(white, 1)], intensity: 'linear' };
  const scale = { intensity: 'linear', validRange: [0, white] } as const;
  const minBlack = white / ENVELOPE_RATIO.max;
  if (modality === 'oct' || getQuantile(positive, 0.2) < minBlack) {
    return { ...scale, range: [0, white], fourthRoot: true };
  }
  return { ...scale, range: [clamp(getQuantile(positive, 0.02), minBlack, white / ENVELOPE_RATIO.min), white] };
}

export function chooseScales(info: SampleInfo, histogram: SampleHistogram, modality?: Modality): ScalesByIntensity {
  const [lowest, highest] = getExtent(histogram.listBins());
  // Without outliers there is no `validRange`, and no frame is searched for them.
  const omitUnusedValidRange = ({ validRange, ...scale }: StackScale): StackScale =>
    validRange && (lowest < validRange[0] || highest > validRange[1]) ? { ...scale, validRange } : scale;
  return {
    log: omitUnusedValidRange(chooseLogScale(info, histogram)),
    linear: omitUnusedValidRange(chooseEnvelopeScale(histogram, modality)),
  };
}

export const createFixedScales = (range: Range, modality?: Modality): ScalesByIntensity => ({
  log: { range, intensity: 'log' },
  linear: { range, intensity: 'linear', ...(modality === 'oct' && { fourthRoot: true }) },
});

type ScaledImage = FrameSize & { channels: number; data: FrameSamples };

/** Returns one scale for each of `images`, for comparison or pairing. Images of the same sample type share a scale. */
export function findSharedScales(
  images: readonly ScaledImage[],
  { intensity, modality }: { intensity?: Intensity; modality?: Modality } = {},
): StackScale[] {
  function findScale(sampleType: SampleType, group: ScaledImage[]): StackScale {
    const greyImages = group.map((image) => ({ image, samples: computeBrightness(image) }));
    let scales = createFixedScales(getSampleRange(sampleType), modality);
    if (sampleType !== 'uint8') {
      const histogram = new SampleHistogram(computeSum(greyImages.map(({ samples }) => samples.length)));
      for (const { samples } of greyImages) histogram.add(samples);
      scales = chooseScales({ sampleType }, histogram, modality);
    }
    let recognised = intensity;
    for (const { image, samples } of greyImages) {
      recognised ??=
        image.channels > 2 ? 'log' : recogniseIntensity(samples, image, scales.linear.validRange?.[1], modality);
    }
    return scales[recognised ?? 'log'];
  }
  const groups = Map.groupBy(images, ({ data }) => getSampleType(data) as SampleType);
  const scalesByType = new Map([...groups].map(([sampleType, group]) => [sampleType, findScale(sampleType, group)]));
  return images.map(({ data }) => ({ ...(scalesByType.get(getSampleType(data) as SampleType) as StackScale) }));
}
