import { ceilDiv, createArray } from '../util/math.ts';
import { applyBoxBlur, applyGaussianBlur, computeRelief, RELIEF_WINDOW_PX } from './blur.ts';
import { addScaled, computeDotProduct, createLeastSquaresSolver } from './least-squares.ts';
import type { Grey } from './metrics.ts';
import { cropGrey } from './regions.ts';

/** Weighted sums of Gaussians with these sigmas on each axis approximate any Gaussian blur up to a sigma of 12 px. */
const BLUR_SIGMAS_PX = [0, 0.75, 1.5, 3, 6, 12];
const REFERENCE_BLUR_SIGMA_PX = 2;
const TILE_SIDE_PX = 16;
/** A tile with fewer scored pixels would be overfitted. */
const MIN_TILE_PIXELS = TILE_SIDE_PX ** 2 / 2;
/** Only a central window of at most this size is scored, which bounds time and memory. */
const MAX_WINDOW_SIDE_PX = 512;
const MAX_BLUR_FIT_PIXELS = 20_000;

function cropCentralWindow(image: Grey): Grey {
  const [width, height] = [Math.min(image.width, MAX_WINDOW_SIDE_PX), Math.min(image.height, MAX_WINDOW_SIDE_PX)];
  return cropGrey(image, { x: (image.width - width) >> 1, y: (image.height - height) >> 1, width, height });
}

function gatherPixels({ values }: Grey, pixelIndices: readonly number[]): Float64Array {
  const gathered = new Float64Array(pixelIndices.length);
  for (let index = 0; index < gathered.length; index++)
    gathered[index] = values[pixelIndices[index] as number] as number;
  return gathered;
}

/** Black areas of this size are outside the scan. Smaller ones are nulls of speckle. */
const MIN_BACKGROUND_SIDE_PX = 3;

/** For each tile, the indices of the pixels whose whole relief window lies inside the scan of `reference`. */
function listTilePixels(reference: Grey): number[][] {
  const { width, height, values } = reference;
  const backgroundCentres = applyBoxBlur(reference, MIN_BACKGROUND_SIDE_PX).values.map((grey) => Number(grey <= 0));
  const dilationPx = RELIEF_WINDOW_PX + MIN_BACKGROUND_SIDE_PX - 1;
  const background = applyBoxBlur({ width, height, values: backgroundCentres }, dilationPx);
  const columnCount = ceilDiv(width, TILE_SIDE_PX);
  const tiles = createArray(columnCount * ceilDiv(height, TILE_SIDE_PX), (): number[] => []);
  for (let pixel = 0; pixel < values.length; pixel++) {
    const [column, row] = [Math.floor((pixel % width) / TILE_SIDE_PX), Math.floor(pixel / width / TILE_SIDE_PX)];
    if (background.values[pixel] === 0) tiles[row * columnCount + column]?.push(pixel);
  }
  return tiles.filter((pixels) => pixels.length >= MIN_TILE_PIXELS);
}

/**
 * Returns a function that measures invention in a filter's `output` for `input`: the RMS of the output's local relief
 * that the fits below do not explain, divided by the RMS of the input's. It is NaN if no tile can be scored.
 *
 * 1. Over the whole image, least squares finds the blur of `input` that, with `reference`, best matches the output.
 *    That blur is residual speckle, which the filter did not add.
 * 2. In each tile, the output is fitted by that blur, `input`, `reference`, a blurred `reference` and `secondOutput`.
 *    The coefficients vary between tiles, so a filter that adapts its strength or erases detail is not counted.
 *
 * `secondOutput` is the filter's output for another speckle instance. It accounts for true structure where `reference`
 * is a mean of too few instances to show it.
 */
export function createInventionScorer(input: Grey, reference: Grey): (output: Grey, secondOutput?: Grey) => number {
  const computeWindowRelief = (image: Grey) => computeRelief(cropCentralWindow(image));
  const [inputRelief, referenceRelief] = [computeWindowRelief(input), computeWindowRelief(reference)];
  const referenceReliefs = [referenceRelief, applyGaussianBlur(referenceRelief, REFERENCE_BLUR_SIGMA_PX)];
  const inputBlurs = BLUR_SIGMAS_PX.flatMap((horizontalSigmaPx) => {
    const blurredRows = applyGaussianBlur(inputRelief, horizontalSigmaPx, 0);
    return BLUR_SIGMAS_PX.map((verticalSigmaPx) => applyGaussianBlur(blurredRows, 0, verticalSigmaPx));
  });
  const tiles = listTilePixels(cropCentralWindow(reference));
  const scoredPixels = tiles.flat();
  // An odd stride does not align with the tiles' columns.
  const stride = ceilDiv(scoredPixels.length, MAX_BLUR_FIT_PIXELS) | 1;
  const fitPixels = scoredPixels.filter((_, index) => index % stride === 0);
  const fitBlur = createLeastSquaresSolver(
    [...inputBlurs, ...referenceReliefs].map((image) => gatherPixels(image, fitPixels)),
  );
  const scoredInput = gatherPixels(inputRelief, scoredPixels);
  const inputEnergy = computeDotProduct(scoredInput, scoredInput);

  return (output, secondOutput) => {
    const outputRelief = computeWindowRelief(output);
    const { coefficients } = fitBlur(gatherPixels(outputRelief, fitPixels));
    const residualSpeckle = { ...inputRelief, values: new Float32Array(inputRelief.values.length) };
    for (const [index, { values }] of inputBlurs.entries())
      addScaled(residualSpeckle.values, values, coefficients[index] as number);

    const regressors = [inputRelief, residualSpeckle, ...referenceReliefs];
    if (secondOutput) regressors.push(computeWindowRelief(secondOutput));
    let inventedEnergy = 0;
    for (const pixels of tiles) {
      const fitTile = createLeastSquaresSolver(regressors.map((image) => gatherPixels(image, pixels)));
      inventedEnergy += fitTile(gatherPixels(outputRelief, pixels)).residualEnergy;
    }
    return Math.sqrt(inventedEnergy / inputEnergy);
  };
}
