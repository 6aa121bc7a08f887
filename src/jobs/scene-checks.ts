// Checks that a scene's images are repeats: one anatomy on one scale, each with independent speckle.

import { computeBrightness, getBitDepth, type Image } from '../data/image.ts';
import {
  compareAnatomy,
  compareLevels,
  computeDetail,
  computeSpeckleStrength,
  correlateSpeckle,
  type GreySamples,
} from '../eval/repeat-statistics.ts';
import { computeMean } from '../util/math.ts';

/** An image whose white level is the maximum of its sample type. `name` identifies it in errors. */
export interface NamedImage extends Image {
  name: string;
}

export interface NamedScene {
  instances: NamedImage[];
  reference?: NamedImage;
  interfaces?: Image;
}

/** Under the null hypothesis, this z-score is exceeded with a probability below 1e-4. */
const SIGNIFICANT_Z_SCORE = 4;
/**
 * Images are unrelated if `compareAnatomy` exceeds every limit of one row. The second row is for large images whose
 * speckle is far stronger than their anatomy, as in single OCT frames.
 */
const ANATOMY_LIMITS = [
  { anatomyFraction: 0.15, mismatch: 0.1, zScore: SIGNIFICANT_Z_SCORE },
  { anatomyFraction: 0.05, mismatch: 0.15, zScore: 10 },
];
/** Fine anatomy alone gives repeats a correlation of up to about 0.5. */
const MAX_SPECKLE_CORRELATION = 0.6;
/** Twice `SIGNIFICANT_Z_SCORE`, because `correlateSpeckle` overcounts the independent samples of coarse speckle. */
const MIN_CORRELATION_Z_SCORE = 2 * SIGNIFICANT_Z_SCORE;
/** In repeats, the first and last image differ as much as neighbours do. In a cine or volume they differ more. */
const MAX_DRIFT_RATIO = 1.3;
/** Mean grey levels may differ by this ratio, or by this fraction of the white level. */
const MAX_BRIGHTNESS_RATIO = 2;
const MAX_BRIGHTNESS_DIFFERENCE = 0.1;
/** An image with less than this fraction of another's speckle is an average. A mean of three has 0.58. */
const MAX_AVERAGE_STRENGTH = 0.7;
const MIN_DETAIL_SAMPLES = 256;

function analyseImage(image: NamedImage) {
  const grey: GreySamples = {
    ...image,
    samples: computeBrightness(image),
    whiteLevel: 2 ** getBitDepth(image.data) - 1,
  };
  const detail = computeDetail(grey);
  const speckleStrength = detail.length < MIN_DETAIL_SAMPLES ? 0 : computeSpeckleStrength(detail);
  return { ...grey, name: image.name, image, detail, speckleStrength };
}

type AnalysedImage = ReturnType<typeof analyseImage>;

export const haveEqualSamples = (first: Image['data'], second: Image['data']) =>
  first.length === second.length && first.every((sample, index) => sample === second[index]);

function checkSameAnatomy(first: AnalysedImage, second: AnalysedImage): void {
  if (haveEqualSamples(first.samples, second.samples))
    throw new Error(
      `${second.name}: the image is identical to ${first.name}; a scene's images must differ in their speckle`,
    );
  const { means } = compareLevels(first, second);
  const [darker, brighter] = [Math.min(...means), Math.max(...means)];
  if (brighter > Math.max(MAX_BRIGHTNESS_RATIO * darker, darker + MAX_BRIGHTNESS_DIFFERENCE)) {
    throw new Error(
      `${second.name}: the image is not a repeat of ${first.name}, as their mean grey levels are ${means[1].toFixed(2)} and ${means[0].toFixed(2)} of white`,
    );
  }
  const anatomy = compareAnatomy(first, second);
  const exceedsLimits = (limits: (typeof ANATOMY_LIMITS)[number]) =>
    anatomy &&
    anatomy.anatomyFraction > limits.anatomyFraction &&
    anatomy.mismatch > limits.mismatch &&
    anatomy.anatomyFraction > limits.zScore * anatomy.computeStandardError();
  if (ANATOMY_LIMITS.some(exceedsLimits)) {
    throw new Error(
      `${second.name}: the image is not a repeat of ${first.name}, as their anatomy differs or is misaligned; a scene's images must differ only in their speckle`,
    );
  }
}

function checkIndependentSpeckle(first: AnalysedImage, second: AnalysedImage): void {
  const { correlation, zScore } = correlateSpeckle(first.detail, second.detail);
  if (correlation > MAX_SPECKLE_CORRELATION && zScore > MIN_CORRELATION_Z_SCORE) {
    throw new Error(
      `${second.name}: the image has the same speckle as ${first.name} (correlation ${correlation.toFixed(2)}), as frames of a cine do; repeats need independent speckle`,
    );
  }
}

function checkNoDrift(instances: AnalysedImage[]): void {
  const [first, last] = [instances[0] as AnalysedImage, instances.at(-1) as AnalysedImage];
  const stepVariances = instances
    .slice(1)
    .map((instance, index) => compareLevels(instances[index] as AnalysedImage, instance).differenceVariance);
  const ratio = compareLevels(first, last).differenceVariance / computeMean(stepVariances);
  if (!(ratio > MAX_DRIFT_RATIO)) return;
  // A variance has sqrt(2) times the relative standard error of a correlation.
  const standardError = Math.SQRT2 * (compareAnatomy(first, last)?.computeStandardError() ?? Infinity);
  if (ratio > 1 + SIGNIFICANT_Z_SCORE * standardError) {
    throw new Error(
      `${last.name}: the image differs from ${first.name} ${ratio.toFixed(1)} times as much as neighbours do, so these are frames of a cine or volume, not repeats`,
    );
  }
}

/**
 * Throws unless the scene's images are repeats. An instance with far less speckle than the others, such as one from a
 * directory of clean images, is returned as the reference, so that it is never an input.
 */
export function resolveRepeats(scene: NamedScene): NamedScene {
  const candidates = scene.instances.map(analyseImage);
  const declaredReference = scene.reference ? [analyseImage(scene.reference)] : [];
  const noisiest = [...candidates, ...declaredReference].reduce((best, image) =>
    image.speckleStrength > best.speckleStrength ? image : best,
  );
  const isAverage = (image: AnalysedImage) => image.speckleStrength < MAX_AVERAGE_STRENGTH * noisiest.speckleStrength;
  const instances = candidates.filter((image) => !isAverage(image));
  const references = [...candidates.filter(isAverage), ...declaredReference];

  const [first, ...others] = [...instances, ...references] as [AnalysedImage, ...AnalysedImage[]];
  for (const other of others) checkSameAnatomy(first, other);
  const [reference, secondReference] = references;
  if (reference && secondReference) {
    throw new Error(
      `${reference.name}: the image has far less speckle than ${noisiest.name}, so it cannot be an input, and ${secondReference.name} is the reference already`,
    );
  }
  for (const [index, instance] of instances.slice(1).entries())
    checkIndependentSpeckle(instances[index] as AnalysedImage, instance);
  if (instances.length > 2) checkNoDrift(instances);
  return { ...scene, instances: instances.map(({ image }) => image), reference: reference?.image };
}
