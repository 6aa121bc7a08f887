// The image filters of `speckless/kernels`. Each validates its arguments and calls the internal launcher.
import { checkArgument, checkOptions, createIntegerRule, type Rule } from '../../runtime/arguments.ts';
import type { Dispatch } from '../../runtime/shader.ts';
import * as blurs from '../blur.ts';
import * as local from '../despeckle/local-filters.ts';
import * as nonLocal from '../despeckle/non-local.ts';
import type { Images } from '../images.ts';
import * as images from '../images.ts';
import * as surfaces from '../load-surface.ts';
import type { Surface } from '../surface.ts';
import { BATCH_SIZE_RULES, BOOLEAN, COUNT, checkImages, checkMembers, checkScale, POSITIVE } from './rules.ts';

const createOddIntegerRule = (max: number): Rule => ({
  expected: `an odd integer from 1 to ${max}`,
  accepts: (value) => createIntegerRule(1, max).accepts(value) && (value as number) % 2 === 1,
  errorType: RangeError,
});

function checkBatches(source: Images, destination: Images): void {
  checkImages('source', source);
  checkImages('destination', destination);
  checkScale('destination', destination, source);
}

function checkSingleImages(source: Images, destination: Images): void {
  checkBatches(source, destination);
  if (source.images !== 1) throw new RangeError(`source.images must be 1, not ${source.images}`);
}

function checkNonLocal(settings: nonLocal.NonLocalSettings, tuning: nonLocal.NonLocalTuning): void {
  checkMembers('settings', settings, {
    searchPx: createOddIntegerRule(1001),
    patchPx: createOddIntegerRule(1001),
    h: POSITIVE,
  });
  const rules = { budgetBytes: POSITIVE, stretch: COUNT, stripRows: createIntegerRule(1, 64) };
  checkOptions(tuning, rules, ['budgetBytes', 'stretch'], 'tuning');
}

/** f32 images whose memory `createPass` supplies. */
export function scratchImages(size: images.BatchSize): Images {
  checkMembers('size', size, BATCH_SIZE_RULES);
  return images.scratchImages(size);
}

/** A surface's brightness as f32, with its format's white at 1. The images lie one below another in the surface. */
export function loadSurface(source: Surface, destination: Images): Dispatch {
  checkImages('destination', destination);
  return surfaces.loadSurface(source, destination);
}

/** A window of over 81 pixels takes two dispatches, and quantises values from 0 to 1 to `whiteLevel` steps. */
export function median(
  source: Images,
  destination: Images,
  window: { ROWS: number; COLUMNS: number; ZERO_PADDED: boolean },
  whiteLevel: number,
): Dispatch | Dispatch[] {
  checkSingleImages(source, destination);
  checkMembers('window', window, {
    ROWS: createOddIntegerRule(255),
    COLUMNS: createOddIntegerRule(255),
    ZERO_PADDED: BOOLEAN,
  });
  checkArgument('whiteLevel', whiteLevel, POSITIVE);
  return local.median(source, destination, window, whiteLevel);
}

export function bilateral(
  source: Images,
  destination: Images,
  settings: { windowPx: number; sigmaPx: number; rangeVariance: number },
): Dispatch {
  checkSingleImages(source, destination);
  checkMembers('settings', settings, {
    windowPx: createOddIntegerRule(1001),
    sigmaPx: POSITIVE,
    rangeVariance: POSITIVE,
  });
  return local.bilateral(source, destination, settings);
}

/** `region` is (x, y, width, height) of pure speckle, inside the image. */
export function srad(
  source: Images,
  destination: Images,
  settings: { iterations: number; step: number; region: readonly [number, number, number, number]; software?: boolean },
): Dispatch[] {
  checkSingleImages(source, destination);
  const region: Rule = {
    expected: `[x, y, width, height] inside the image of ${source.width} x ${source.height}`,
    accepts(value) {
      if (!Array.isArray(value) || value.length !== 4 || !value.every(Number.isInteger)) return false;
      const [x, y, width, height] = value;
      return Math.min(x, y, width - 1, height - 1) >= 0 && x + width <= source.width && y + height <= source.height;
    },
    errorType: RangeError,
  };
  const rules = { iterations: createIntegerRule(1, 100_000), step: POSITIVE, region, software: BOOLEAN };
  checkOptions(settings, rules, ['iterations', 'step', 'region'], 'settings');
  return local.srad(source, destination, settings);
}

/** The default `tuning` suits a GPU. */
export function nonLocalMeans(
  source: Images,
  destination: Images,
  settings: nonLocal.NonLocalSettings,
  tuning: nonLocal.NonLocalTuning = nonLocal.GPU_NON_LOCAL_TUNING,
): Dispatch[] {
  checkSingleImages(source, destination);
  checkNonLocal(settings, tuning);
  return nonLocal.nonLocalMeans(source, destination, settings, tuning);
}

/** The default `tuning` suits a GPU. */
export function blockwiseNonLocalMeans(
  source: Images,
  destination: Images,
  settings: nonLocal.NonLocalSettings,
  tuning: nonLocal.NonLocalTuning = nonLocal.GPU_NON_LOCAL_TUNING,
): Dispatch[] {
  checkSingleImages(source, destination);
  checkNonLocal(settings, tuning);
  return nonLocal.blockwiseNonLocalMeans(source, destination, settings, tuning);
}

/** A separable Gaussian blur with reflecting edges, or its adjoint, which adds to the destination. */
export function blur(source: Images, destination: Images, gaussian: blurs.Gaussian, adjoint = false): Dispatch[] {
  checkBatches(source, destination);
  checkMembers('gaussian', gaussian, { radiusSigmas: POSITIVE });
  checkMembers('gaussian.sigmaPx', gaussian.sigmaPx, { axial: POSITIVE, lateral: POSITIVE });
  checkArgument('adjoint', adjoint, BOOLEAN);
  return blurs.blur(source, destination, gaussian, adjoint);
}

/** The mean of a square, with reflecting edges. */
export function boxBlur(source: Images, destination: Images, radiusPx: number): Dispatch[] {
  checkBatches(source, destination);
  checkArgument('radiusPx', radiusPx, createIntegerRule(0, Math.min(source.width, source.height) - 1));
  return blurs.boxBlur(source, destination, radiusPx);
}
