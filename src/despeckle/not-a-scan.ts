// Detects image data that filtering would corrupt: label maps, signed RF and pages of text.

import type { FrameSize } from '../data/frame.ts';
import { isFloat } from '../data/image.ts';
import type { FrameSamples, StackInfo } from '../data/stack.ts';
import { isTextPage } from '../mask/text-page.ts';
import { computeSum } from '../util/math.ts';
import { isSpeckleFreeMap } from './speckle-detector.ts';

const MESSAGES = {
  labels: 'the image is a label map or mask, not a scan: its values form flat regions',
  rf: 'the image is signed RF, not a B-mode image: detect its envelope first',
  empty: 'no scan was found in the image',
};

export type NotAScanKind = keyof typeof MESSAGES;

/** The input is an image, but no scan. The mask `none` filters it regardless. */
export class NotAScanError extends Error {
  override name = 'NotAScanError';
  readonly kind: NotAScanKind;

  constructor(kind: NotAScanKind, overrideOption = "mask: 'none'") {
    super(`${MESSAGES[kind]}; ${overrideOption} filters it regardless`);
    this.kind = kind;
  }
}

const MAX_SAMPLED_PIXELS = 2 ** 15;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/**
 * Selects rows with about `maxPixelCount` pixels in total. Their spacing is aperiodic, so it cannot alias with an
 * enlargement.
 */
function selectRows({ width, height }: FrameSize, maxPixelCount: number): number[] {
  const rowCount = Math.min(height, Math.max(16, Math.ceil(maxPixelCount / width)));
  return Array.from({ length: rowCount }, (_, index) =>
    rowCount === height ? index : Math.floor(((index * GOLDEN_RATIO) % 1) * height),
  );
}

/** Three bits cannot represent speckle, so this many values are classes however ragged their regions are. */
const MAX_UNCONDITIONAL_CLASS_COUNT = 8;
/** A tiny scan also has few distinct values, but fewer pixels per value than this. */
const MIN_PIXELS_PER_CLASS = 16;
/** The fraction of a value's pixels whose 3 x 3 neighbourhood is constant. A band 3 px thick has a third. */
const MIN_INTERIOR_FRACTION = 0.15;
/** A map of lines or landmarks has no interiors. A sparse reconstruction resembles one, but has more values. */
const SPARSE_MAP = { maxClassCount: 64, minEnclosedFraction: 0.75 };
/**
 * The fraction of values that must be classes. It is lower after label frames, so that one slice cannot reverse the
 * result.
 */
const MIN_CLASS_FRACTION = { firstFrame: 0.5, laterFrames: 0.15 };
/** The first slices through an atlas hold slivers of a few classes, which are no evidence of a scan. */
const SLIVERS = { maxClassCount: 32, maxPixelCount: 1024 };
/** Speckle that was enlarged without interpolation is flat too, but four values meet at most of its block corners. */
const ENLARGED_SPECKLE = { minJunctionCount: 1000, minJunctionsPerValue: 4 };

interface ValueCounts {
  pixelCount: number;
  interiorCount: number;
  /** Pixels in a run with the same value on both sides, as lines and landmarks on a background are. */
  enclosedCount: number;
}

const createValueCounts = (): ValueCounts => ({ pixelCount: 0, interiorCount: 0, enclosedCount: 0 });

/** Adds the sampled rows to `countsByValue`, and estimates the number of 2 x 2 windows with four distinct values. */
function countValues(samples: FrameSamples, size: FrameSize, countsByValue: Map<number, ValueCounts>): number {
  const { width, height } = size;
  const rows = selectRows(size, MAX_SAMPLED_PIXELS);
  let junctionCount = 0;
  for (const y of rows) {
    const [upOffset, downOffset] = [y > 0 ? -width : 0, y < height - 1 ? width : 0];
    const rowEnd = (y + 1) * width;
    for (let runStart = y * width, runEnd = runStart; runStart < rowEnd; runStart = runEnd) {
      const value = samples[runStart] as number;
      let interiorCount = 0;
      let constantColumnCount = 0;
      do {
        const isConstant = samples[runEnd + upOffset] === value && samples[runEnd + downOffset] === value;
        constantColumnCount = isConstant ? constantColumnCount + 1 : 0;
        if (constantColumnCount >= 3) interiorCount++;
      } while (++runEnd < rowEnd && samples[runEnd] === value);
      const counts = countsByValue.getOrInsertComputed(value, createValueCounts);
      counts.pixelCount += runEnd - runStart;
      counts.interiorCount += interiorCount;
      if (samples[runStart - 1] === samples[runEnd]) counts.enclosedCount += runEnd - runStart;
      const next = samples[runEnd];
      const below = samples[runEnd - 1 + downOffset];
      const belowNext = samples[runEnd + downOffset];
      const hasNewValues = below !== value && below !== next && belowNext !== value && belowNext !== next;
      if (runEnd < rowEnd && hasNewValues && below !== belowNext) junctionCount++;
    }
  }
  return (junctionCount * height) / rows.length;
}

/** A 0/`white` mask after JPEG compression or resampling: solid black and white, with other values only along edges. */
function isSoftBinaryMask(countsByValue: Map<number, ValueCounts>, white: number): boolean {
  const totals = { black: 0, dark: 0, light: 0, whiteInterior: 0, other: 0 };
  for (const [value, { pixelCount, interiorCount }] of countsByValue) {
    const level = Math.round((255 * value) / white);
    totals[level >= 0 && level < 32 ? 'dark' : level >= 224 && level <= 255 ? 'light' : 'other'] += pixelCount;
    if (level === 0 || level === 1) totals.black += pixelCount;
    if (level === 254 || level === 255) totals.whiteInterior += interiorCount;
  }
  // Ringing leaves a small shape no constant interior. It stays in the JPEG blocks that the shape's edge crosses.
  const hasOnlyRinging = totals.other < totals.light / 8 && totals.dark - totals.black < 8 * totals.light;
  return (
    totals.other < Math.min(totals.light, totals.dark) / 2 &&
    (totals.whiteInterior > totals.light / 8 || hasOnlyRinging) &&
    totals.black > 0.7 * totals.dark
  );
}

/**
 * Returns a function that takes a stack's frames in order, and classifies all frames so far: undefined for a scan.
 * Distinct values have equal weight, so the large constant background of a screen does not dominate its speckle.
 */
function createLabelDetector(size: FrameSize): (samples: FrameSamples) => NotAScanKind | undefined {
  const countsByValue = new Map<number, ValueCounts>();
  let frameCount = 0;
  function isLabelMap(samples: FrameSamples): boolean {
    const isFirstFrame = frameCount++ === 0;
    const junctionCount = countValues(samples, size, countsByValue);
    const valueCount = countsByValue.size;
    const counts = [...countsByValue.values()];
    const pixelCounts = counts.map(({ pixelCount }) => pixelCount);
    if (valueCount <= MAX_UNCONDITIONAL_CLASS_COUNT)
      return computeSum(pixelCounts) >= MIN_PIXELS_PER_CLASS * valueCount;
    if (!isFirstFrame && valueCount <= SLIVERS.maxClassCount) {
      if (computeSum(pixelCounts) - Math.max(...pixelCounts) <= SLIVERS.maxPixelCount) return true;
    }
    if (isSoftBinaryMask(countsByValue, isFloat(samples) ? 1 : 255)) return true;
    const { minJunctionCount, minJunctionsPerValue } = ENLARGED_SPECKLE;
    if (junctionCount > Math.max(minJunctionCount, minJunctionsPerValue * valueCount)) return false;
    const classes = counts.filter(
      ({ pixelCount, interiorCount, enclosedCount }) =>
        interiorCount >= MIN_INTERIOR_FRACTION * pixelCount ||
        (valueCount <= SPARSE_MAP.maxClassCount && enclosedCount >= SPARSE_MAP.minEnclosedFraction * pixelCount),
    );
    return classes.length >= MIN_CLASS_FRACTION[isFirstFrame ? 'firstFrame' : 'laterFrames'] * valueCount;
  }
  return (samples) => (isLabelMap(samples) ? (countsByValue.size > 1 ? 'labels' : 'empty') : undefined);
}

const RF = {
  maxSampledPixels: 2 ** 13,
  minPairCount: 512,
  /** Half a carrier period, in samples. */
  maxLag: 32,
  /**
   * The correlation of the signs. It is about -0.35 for RF of 100% fractional bandwidth, and not negative for an image.
   */
  maxCorrelation: -0.2,
};

/** Whether the signs alternate with a carrier along either axis. Decibels and standardised images have no carrier. */
function isSignedRf(samples: FrameSamples, size: FrameSize): boolean {
  if (samples.constructor.name.startsWith('Uint')) return false;
  const { width, height } = size;
  const rows = selectRows(size, RF.maxSampledPixels);
  if (!rows.some((y) => samples.subarray(y * width, (y + 1) * width).some((sample) => sample < 0))) return false;
  function hasAnticorrelation(lagX: number, lagY: number): boolean {
    let [productSum, pairCount] = [0, 0];
    for (const y of rows.filter((row) => row + lagY < height)) {
      for (let index = y * width; index < (y + 1) * width - lagX; index++) {
        const product = Math.sign((samples[index] as number) * (samples[index + lagY * width + lagX] as number));
        if (!product) continue;
        productSum += product;
        pairCount++;
      }
    }
    return pairCount >= RF.minPairCount && productSum < RF.maxCorrelation * pairCount;
  }
  // Within a quarter of the axis, so that a bright half beside a dark half is no carrier.
  for (let lag = 1; lag <= RF.maxLag; lag++) {
    if ((4 * lag < height && hasAnticorrelation(0, lag)) || (4 * lag < width && hasAnticorrelation(lag, 0)))
      return true;
  }
  return false;
}

/**
 * Returns a function that takes a stack's frames in order, and classifies them until the first frame of a scan. It
 * needs no separate pass over the stack, and does no work after that frame.
 */
export function createContentClassifier(
  size: FrameSize & Pick<StackInfo, 'isSegmentation' | 'modality'>,
): (samples: FrameSamples) => NotAScanKind | undefined {
  const detectLabels = createLabelDetector(size);
  let isScan = false;
  let previousKind: NotAScanKind | undefined;
  return (samples) => {
    if (size.isSegmentation) return 'labels';
    if (isScan) return undefined;
    let kind = detectLabels(samples);
    if (!kind && isSignedRf(samples, size)) kind = 'rf';
    if (!kind && isTextPage(samples, size)) kind = 'empty';
    // A lack of speckle does not overrule a header that declares a scan.
    if (!kind && !size.modality && (isSpeckleFreeMap(samples, size) ?? previousKind === 'labels')) kind = 'labels';
    previousKind = kind;
    isScan = kind === undefined;
    return kind;
  };
}
