import type { Targets } from '../formats/targets.ts';
import { computeMean, computeSum, createArray } from '../util/math.ts';
import { computeRelief } from './blur.ts';
import { computeDotProduct } from './least-squares.ts';
import { computeMeanAndDeviation, type Grey } from './metrics.ts';

type Point = readonly [number, number];

/** Metrics of structure that pixel-wise errors do not reveal. Each is NaN if no image had the targets it needs. */
export interface Faithfulness {
  /** The fraction of adjacent wire pairs whose intensity dip is at least half of the reference's. */
  wiresApart: number;
  /** Contrasts, as fractions of the reference's. */
  lesionContrast: number;
  layerContrast: number;
  /** The mean distance of edges from the reference's, over segments of `EDGE_SEGMENT_PX`. */
  edgeErrorPx: number;
  /** In uniform speckle: the maximum deviation from the mean, and the fraction of pixels past `OUTLIER_THRESHOLD_DB`. */
  worstStrayDb: number;
  strayShare: number;
  /** In uniform speckle: the RMS of the image minus its 15 x 15 mean, output over input. */
  localRelief: number;
}

export const OUTLIER_THRESHOLD_DB = 3;
const EDGE_SEGMENT_PX = 16;

/** Returns the pixel's value in an array, which is empty if (`x`, `y`) is outside the image. */
function samplePixel({ width, height, values }: Grey, x: number, y: number): number[] {
  return x >= 0 && x < width && y >= 0 && y < height ? [values[y * width + x] as number] : [];
}

function computeRingMean(image: Grey, [x, y]: Point, innerPx: number, outerPx: number): number {
  const listCoordinates = (centre: number) =>
    createArray(2 * Math.ceil(outerPx) + 2, (index) => Math.floor(centre - outerPx) + index);
  const isInside = (distance: number) => distance >= innerPx && distance <= outerPx;
  const columns = listCoordinates(x);
  return computeMean(
    listCoordinates(y).flatMap((row) =>
      columns.flatMap((column) => (isInside(Math.hypot(column - x, row - y)) ? samplePixel(image, column, row) : [])),
    ),
  );
}

/** The mean grey at `first` and `second`, minus the grey at their midpoint. */
function computeDip(image: Grey, first: Point, second: Point): number {
  const computeSpotMean = (centre: Point) => computeRingMean(image, centre, 0, 1.5);
  return (
    (computeSpotMean(first) + computeSpotMean(second)) / 2 -
    computeSpotMean([(first[0] + second[0]) / 2, (first[1] + second[1]) / 2])
  );
}

const computeLesionContrast = (image: Grey, { centrePx, radiusPx, contrastDb }: Targets['lesions'][number]) =>
  Math.sign(contrastDb) *
  (computeRingMean(image, centrePx, 0, 0.7 * radiusPx) -
    computeRingMean(image, centrePx, 1.3 * radiusPx, 1.8 * radiusPx));

/** The mean of each row from `yPx - radiusPx` to `yPx + radiusPx`, over `leftPx` to `rightPx`. `upright` swaps axes. */
function computeProfile(
  image: Grey,
  { leftPx, rightPx, yPx, upright }: Omit<Targets['edges'][number], 'clearPx'>,
  radiusPx: number,
) {
  const positions = createArray(Math.max(Math.round(rightPx - leftPx), 1), (index) => Math.round(leftPx) + index);
  return createArray(2 * radiusPx + 1, (index) => {
    const offset = Math.round(yPx) - radiusPx + index;
    return computeMean(
      positions.flatMap((position) =>
        upright ? samplePixel(image, offset, position) : samplePixel(image, position, offset),
      ),
    );
  });
}

function computeLayerContrast(image: Grey, layer: Targets['layers'][number]): number {
  const clearancePx = Math.round(layer.clearPx);
  const profile = computeProfile(image, { ...layer, upright: false }, 2 * clearancePx);
  return (
    (profile[2 * clearancePx] as number) -
    computeMean([...profile.slice(0, clearancePx), ...profile.slice(-clearancePx)])
  );
}

/** The position at which `profile` crosses the mean of the two ends of `reference`: the length before that level. */
function locateEdge(profile: number[], reference: number[]): number {
  const [first = 0, last = 0] = [reference[0], reference.at(-1)];
  const normalised = profile.map((grey) => (grey - first) / (last - first) - 0.5);
  // If two consecutive rows have opposite signs, the zero crossing between them is interpolated linearly.
  const computeFractionBelow = (from: number, to: number) =>
    from < 0 === to < 0 ? Number(from < 0) : -Math.min(from, to) / Math.abs(to - from);
  return computeSum(
    normalised.slice(1).map((value, index) => computeFractionBelow(normalised[index] as number, value)),
  );
}

function computeReliefRms(image: Grey): number {
  const { values } = computeRelief(image);
  return Math.sqrt(computeDotProduct(values, values) / values.length);
}

/** Accumulates one method's faithfulness over any number of images. */
export class FaithfulnessAccumulator {
  readonly #resolvedWirePairs: number[] = [];
  readonly #lesions = { output: 0, reference: 0 };
  readonly #layers = { output: 0, reference: 0 };
  readonly #edgeErrorsPx: number[] = [];
  readonly #outliers: { maxDeviationDb: number; fraction: number }[] = [];
  readonly #reliefRatios: number[] = [];

  addTargets(output: Grey, reference: Grey, { wireRows, lesions, layers, edges }: Targets): void {
    for (const row of wireRows) {
      for (const [index, wire] of row.slice(1).entries()) {
        const computeWireDip = (image: Grey) => computeDip(image, row[index] as Point, wire);
        this.#resolvedWirePairs.push(Number(computeWireDip(output) >= computeWireDip(reference) / 2));
      }
    }
    for (const lesion of lesions) {
      this.#lesions.output += computeLesionContrast(output, lesion);
      this.#lesions.reference += computeLesionContrast(reference, lesion);
    }
    for (const layer of layers) {
      const referenceContrast = computeLayerContrast(reference, layer);
      this.#layers.output += Math.sign(referenceContrast) * computeLayerContrast(output, layer);
      this.#layers.reference += Math.abs(referenceContrast);
    }
    for (const edge of edges) {
      const radiusPx = Math.round(edge.clearPx);
      const referenceProfile = computeProfile(reference, edge, radiusPx);
      for (let leftPx = edge.leftPx; leftPx + EDGE_SEGMENT_PX <= edge.rightPx; leftPx += EDGE_SEGMENT_PX) {
        const segmentProfile = computeProfile(output, { ...edge, leftPx, rightPx: leftPx + EDGE_SEGMENT_PX }, radiusPx);
        this.#edgeErrorsPx.push(
          Math.abs(locateEdge(segmentProfile, referenceProfile) - locateEdge(referenceProfile, referenceProfile)),
        );
      }
    }
  }

  /** Adds the `output` for an `input` of uniform speckle, whose grey spans `rangeDb`. */
  addUniform(output: Grey, input: Grey, rangeDb: number): void {
    this.#reliefRatios.push(computeReliefRms(output) / computeReliefRms(input));
    const { values } = output;
    const { mean } = computeMeanAndDeviation(values);
    const deviationsDb = values.map((grey) => Math.abs(grey - mean) * rangeDb);
    this.#outliers.push({
      maxDeviationDb: deviationsDb.reduce((max, deviationDb) => Math.max(max, deviationDb)),
      fraction: deviationsDb.filter((deviationDb) => deviationDb > OUTLIER_THRESHOLD_DB).length / values.length,
    });
  }

  getResult(): Faithfulness {
    return {
      wiresApart: computeMean(this.#resolvedWirePairs),
      lesionContrast: this.#lesions.output / this.#lesions.reference,
      layerContrast: this.#layers.output / this.#layers.reference,
      edgeErrorPx: computeMean(this.#edgeErrorsPx),
      worstStrayDb:
        this.#outliers.length > 0
          ? Math.max(...this.#outliers.map(({ maxDeviationDb }) => maxDeviationDb))
          : Number.NaN,
      strayShare: computeMean(this.#outliers.map(({ fraction }) => fraction)),
      localRelief: computeMean(this.#reliefRatios),
    };
  }
}
