import { allocateSamples, computeBrightness, getBitDepth, type Image } from '../data/image.ts';
import { computeSum, createArray } from '../util/math.ts';

type Shift = readonly [x: number, y: number];

interface Level {
  width: number;
  height: number;
  values: Float32Array;
}

/** The approximate shorter side of the coarsest pyramid level. Shifts of up to a quarter of each side are found. */
const COARSEST_PX = 48;

function downsampleLevel({ width, height, values }: Level): Level {
  const half = { width: width >> 1, height: height >> 1 };
  const getValue = (index: number) => values[index] as number;
  const sums = new Float32Array(half.width * half.height).map((_, index) => {
    const topLeftIndex = 2 * (Math.floor(index / half.width) * width + (index % half.width));
    return (
      getValue(topLeftIndex) +
      getValue(topLeftIndex + 1) +
      getValue(topLeftIndex + width) +
      getValue(topLeftIndex + width + 1)
    );
  });
  return { ...half, values: sums };
}

/** Returns the levels from coarsest to finest. */
function buildPyramid(image: Image): Level[] {
  const levels: [Level, ...Level[]] = [{ ...image, values: Float32Array.from(computeBrightness(image)) }];
  while (Math.min(levels[0].width, levels[0].height) >= 2 * COARSEST_PX) levels.unshift(downsampleLevel(levels[0]));
  return levels;
}

/** The Pearson correlation of `fixed` at each pixel with `moving` at that pixel plus the shift, over their overlap. */
function computeCorrelation(
  { width, height, values: fixed }: Level,
  { values: moving }: Level,
  [dx, dy]: Shift,
): number {
  let [count, a, b, aa, bb, ab] = [0, 0, 0, 0, 0, 0];
  for (let y = Math.max(0, -dy); y < Math.min(height, height - dy); y++) {
    for (let index = y * width + Math.max(0, -dx); index < y * width + Math.min(width, width - dx); index++) {
      const first = fixed[index] as number;
      const second = moving[index + dy * width + dx] as number;
      count++;
      a += first;
      b += second;
      aa += first * first;
      bb += second * second;
      ab += first * second;
    }
  }
  return (count * ab - a * b) / Math.sqrt((count * aa - a * a) * (count * bb - b * b)) || 0;
}

function findBestShift(fixed: Level[], moving: Level[], isVerticalOnly = false): Shift {
  return fixed.reduce<Shift>(
    ([x, y], level, index) => {
      const listCandidateShifts = (centre: number, side: number) => {
        const radius = index === 0 ? Math.min(side >> 2, COARSEST_PX) : 2;
        return createArray(2 * radius + 1, (step) => 2 * centre + step - radius);
      };
      const scoreShift = (shift: Shift) => ({ shift, score: computeCorrelation(level, moving[index] as Level, shift) });
      const horizontalShifts = isVerticalOnly ? [0] : listCandidateShifts(x, level.width);
      const candidates = listCandidateShifts(y, level.height).flatMap((dy) =>
        horizontalShifts.map((dx) => scoreShift([dx, dy])),
      );
      return candidates.reduce(
        (best, candidate) => (candidate.score > best.score ? candidate : best),
        scoreShift([2 * x, 2 * y]),
      ).shift;
    },
    [0, 0],
  );
}

/** By chance alone, the best of thousands of shifts improves the error by up to about 4 standard errors. */
const SIGNIFICANT_Z_SCORE = 5;
/** Residual speckle is taken to be correlated over at most this distance. */
const MAX_CORRELATION_LAG_PX = 4;

function sumLagProducts(values: Float32Array, offset: number): number {
  let sum = 0;
  for (let index = offset; index < values.length; index++)
    sum += (values[index] as number) * (values[index - offset] as number);
  return sum;
}

/** The reduction in squared difference from the shift `worse` to `better`, in standard errors, over their overlap. */
function computeImprovementZScore(fixed: Level, { values: moving }: Level, worse: Shift, better: Shift): number {
  if (worse[0] === better[0] && worse[1] === better[1]) return 0;
  const [left, top] = [-Math.min(0, worse[0], better[0]), -Math.min(0, worse[1], better[1])];
  const width = fixed.width - left - Math.max(0, worse[0], better[0]);
  const height = fixed.height - top - Math.max(0, worse[1], better[1]);
  function computeResidual([dx, dy]: Shift): Float32Array {
    const differences = new Float32Array(width * height);
    let sum = 0;
    for (let y = 0, index = 0; y < height; y++) {
      for (let x = 0, pixel = (top + y) * fixed.width + left; x < width; x++, pixel++, index++) {
        differences[index] = (fixed.values[pixel] as number) - (moving[pixel + dy * fixed.width + dx] as number);
        sum += differences[index] as number;
      }
    }
    for (let index = 0; index < differences.length; index++) (differences[index] as number) -= sum / differences.length;
    return differences;
  }
  const residual = computeResidual(better);
  const energy = sumLagProducts(residual, 0);
  const improvement = sumLagProducts(computeResidual(worse), 0) - energy;
  if (energy === 0) return improvement > 0 ? Infinity : 0;

  const computeCorrelationLengthPx = (stride: number) =>
    1 +
    2 *
      computeSum(
        createArray(MAX_CORRELATION_LAG_PX, (lag) => (sumLagProducts(residual, (lag + 1) * stride) / energy) ** 2),
      );
  // If both shifts are equally good, each pixel's difference of squares has the variance E[residual^4].
  let variance = 0;
  for (const difference of residual) variance += (difference * difference) ** 2;
  return improvement / Math.sqrt(variance * computeCorrelationLengthPx(1) * computeCorrelationLengthPx(width));
}

/**
 * Returns the first of no shift, the best vertical shift and the best shift that is not significantly worse than the
 * best at any pyramid level. Horizontal tissue layers match equally at every horizontal shift, so speckle alone would
 * otherwise determine it.
 */
function findShift(fixed: Level[], moving: Level[]): Shift {
  const best = findBestShift(fixed, moving);
  const isAsGood = (shift: Shift) =>
    fixed.every((level, index) => {
      const scale = 2 ** (fixed.length - 1 - index);
      const scaleShift = ([x, y]: Shift): Shift => [Math.round(x / scale), Math.round(y / scale)];
      const zScore = computeImprovementZScore(level, moving[index] as Level, scaleShift(shift), scaleShift(best));
      return !(zScore > SIGNIFICANT_Z_SCORE);
    });
  if (isAsGood([0, 0])) return [0, 0];
  const vertical = findBestShift(fixed, moving, true);
  return isAsGood(vertical) ? vertical : best;
}

/**
 * Translates images of one size by integer offsets to match the first, and crops them to their intersection. An eye
 * moves between repeated B-scans, and a network trained on unaligned ones learns to blur. `attachedImages` are already
 * aligned with the first image, and are only cropped.
 */
export function alignImages(images: readonly Image[], attachedImages: readonly Image[] = []): Image[] {
  const [first, ...others] = images as [Image, ...Image[]];
  const fixed = buildPyramid(first);
  const zeroShift: Shift = [0, 0];
  const shifts = [
    zeroShift,
    ...others.map((image) => findShift(fixed, buildPyramid(image))),
    ...attachedImages.map(() => zeroShift),
  ];
  const listAxisShifts = (axis: 0 | 1) => shifts.map((shift) => shift[axis]);
  const [left, top] = [-Math.min(...listAxisShifts(0)), -Math.min(...listAxisShifts(1))];
  const [width, height] = [
    first.width - left - Math.max(...listAxisShifts(0)),
    first.height - top - Math.max(...listAxisShifts(1)),
  ];
  return [...images, ...attachedImages].map(({ channels, data }, index) => {
    const [dx, dy] = shifts[index] as Shift;
    const cropped = allocateSamples(getBitDepth(data), width * height * channels);
    for (let row = 0; row < height; row++) {
      const start = ((top + dy + row) * first.width + left + dx) * channels;
      cropped.set(data.subarray(start, start + width * channels), row * width * channels);
    }
    return { width, height, channels, data: cropped };
  });
}
