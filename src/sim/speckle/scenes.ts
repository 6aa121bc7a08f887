// Draws complete scenes: a phantom, a probe and a screen. docs/training.md lists the ranges.
import type { SpeckleScene, SpeckleScreen } from '../../kernels/shaders.generated.ts';
import { clamp, convertDbToAmplitude } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import { createPhantom, createUnitVector, DEFAULT_PATCH, type Pair, SPECKLE_DB } from './components.ts';
import { drawGraphics } from './graphics.ts';
import { drawCoarseSpeckle } from './mottles.ts';
import { createProbe } from './probe.ts';
import { drawRetina } from './retina.ts';
import { drawEdgeEnhancement, drawLooks, drawScannerFilter, estimateSpeckleDeviation } from './scanner.ts';
import { computeExtent, drawCompression, drawMotion, drawView, IDENTITY_SCREEN } from './screen.ts';
import { drawTissue, IN_VIVO_STYLE, PHANTOM_STYLE } from './tissue.ts';

/** `enlargement` is the factor by which its crops are resized, after compression. */
export type DrawnScene = SpeckleScene & { enlargement: number };

export type SceneDrawer = (random: Random, size: Pair, frameCount?: number) => DrawnScene;

/**
 * The other scenes model research scans and simulations: mostly one look at uniform regions, with no scanner filter.
 */
const CLINICAL_PROBABILITY = 0.58;
/** The probability of a scene without speckle, which the network must leave unchanged. */
const CLEAN_PROBABILITY = 0.05;
const COARSE_PROBABILITY = 0.07;

/** The point spread as the screen shows it, before any enlargement. */
function drawScreenSigma(random: Random, enlargement: number): Pair {
  // A crop holds few grains of the coarsest speckle, so it needs more crops than a log-uniform size would give it.
  if (enlargement === 1 && random.bernoulli(COARSE_PROBABILITY)) return [random.uniform(6, 11), random.uniform(2, 3.6)];
  const axialPx = random.logUniform(0.45, Math.min(random.bernoulli(0.6) ? 3.3 : 1.8, 4.5 / enlargement));
  // Unconverted scans can have pixels much wider than they are tall.
  const ratio = random.bernoulli(0.9) ? random.logUniform(1, 5.5) : random.logUniform(0.35, 1);
  return [Math.min(axialPx * ratio, random.uniform(9, 11), 14 / enlargement), axialPx];
}

/** A sector or parallel beams, which are often further apart than the screen's pixels. */
function drawScanConversion(
  random: Random,
  size: Pair,
  screenSigma: Pair,
  isClinical: boolean,
): Partial<SpeckleScreen> {
  if (random.bernoulli(0.06)) {
    const zoom = random.uniform(0.6, 1);
    return { zoom: [zoom, zoom], smoothing: [1 / zoom - 1, 1 / zoom - 1] };
  }
  const isSector = random.bernoulli(isClinical ? 0.55 : 0.12);
  const beamPitchPx = random.bernoulli(isClinical ? 0.8 : 0.4)
    ? screenSigma[0] / random.logUniform(random.bernoulli(0.25) ? 0.4 : 0.65, 1.8)
    : 1;
  const samplePitchPx = random.bernoulli(0.25) ? screenSigma[1] / random.uniform(0.6, 1.5) : 1;
  return {
    beamSharpness: random.bernoulli(0.08) ? random.logUniform(1.5, 10) : 1,
    zoom: [clamp(beamPitchPx, 1, 10), Math.max(samplePitchPx, 1)],
    ...(isSector && {
      axis: createUnitVector(random.uniform(-1, 1) * (random.bernoulli(0.85) ? 0.8 : 1.5)),
      apexPx: Math.max(...size) * random.logUniform(0.95, 5),
    }),
  };
}

/** The edge of the view, and graphics. */
function drawOverlay(random: Random, size: Pair, isClinical: boolean): Partial<SpeckleScreen> {
  const graphics = random.bernoulli(isClinical ? 0.15 : 0.03) ? drawGraphics(random, size) : [];
  const view = drawView(random, size, random.bernoulli(0.85) ? 0 : random.uniform(0, 0.2));
  const isViewMirrored = Number(view.isRectangle && random.bernoulli(0.6));
  return { graphics, graphicCount: graphics.length, ...(random.bernoulli(0.15) && { view, isViewMirrored }) };
}

export const drawUltrasoundScene: SceneDrawer = (random, size, frameCount = 1) => {
  const isClean = random.bernoulli(CLEAN_PROBABILITY);
  const isClinical = !isClean && random.bernoulli(CLINICAL_PROBABILITY);
  const enlargement = random.bernoulli(isClinical ? 0.2 : 0.04) ? random.logUniform(1.1, 4) : 1;
  const screenSigma = isClean && random.bernoulli(0.4) ? ([0.4, 0.4] as const) : drawScreenSigma(random, enlargement);
  const screen: SpeckleScreen = {
    ...IDENTITY_SCREEN,
    ...(random.bernoulli(0.04) && { smoothing: [random.uniform(0.5, 2), random.uniform(0.5, 2)] }),
    ...drawScanConversion(random, size, screenSigma, isClinical),
    ...drawOverlay(random, size, isClinical),
    ...(!isClean && random.bernoulli(isClinical ? 0.55 : 0.06) && drawCompression(random)),
    motion: drawMotion(random),
  };
  const sigmaPx = [
    clamp(screenSigma[0] / screen.zoom[0], 0.4, 9),
    clamp(screenSigma[1] / screen.zoom[1], 0.4, 3),
  ] as const;
  const pixelAspect = screen.zoom[0] / screen.zoom[1];
  const isFiltered = isClinical && random.bernoulli(0.8);
  const hasLateGamma = isFiltered && random.bernoulli(0.5);
  const gamma = random.bernoulli(isClinical ? 0.7 : 0.2) ? random.logUniform(0.85, 2.2) : 1;
  const screenTissueGrey = isClinical
    ? random.uniform(0.1, random.bernoulli(0.7) ? 0.55 : 0.8)
    : random.uniform(0.2, 0.78);
  const probe = createProbe({
    sigmaPx,
    ...(!isClean && random.bernoulli(isClinical ? 0.55 : 0.1) && drawLooks(random, pixelAspect)),
    speckle: isClean ? 0 : random.bernoulli(isClinical ? 0.2 : 0.04) ? random.uniform(0.3, 0.9) : 1,
    frameCorrelation: random.bernoulli(0.6)
      ? Math.max(random.uniform(-0.15, 0.9), 0)
      : 1 - random.logUniform(0.01, 0.4),
    ...(random.bernoulli(0.45) && { lobes: { sincs: random.bernoulli(0.5) ? 1 : 2, count: random.uniform(0.7, 1.6) } }),
    // Sparse scatterers make the local power vary. A network trained without them preserves that variation as anatomy.
    scatterers: random.bernoulli(isClinical ? 0.5 : 0.15) ? Infinity : random.logUniform(1, 30),
    noiseFloor: convertDbToAmplitude(random.uniform(-48, -14)),
    whiteNoise: !isClean && random.bernoulli(0.2) ? convertDbToAmplitude(random.uniform(-40, -8)) : 0,
    tissueGrey: screenTissueGrey ** (1 / gamma),
    rangeDb: random.uniform(40, 80),
    gamma: hasLateGamma ? 1 : gamma,
    sCurve: isClinical && random.bernoulli(0.25) ? random.uniform(0, 1) : 0,
  });
  if (!isClinical && !isClean && probe.lookCount === 1 && random.bernoulli(0.06))
    probe.carrier = random.uniform(1, 2.5);
  if (!isClean && random.bernoulli(isClinical ? 0.35 : 0.04))
    probe.coarseSpeckle = drawCoarseSpeckle(random, sigmaPx, (probe.speckle * SPECKLE_DB) / Math.sqrt(probe.lookCount));
  if (isFiltered) screen.scannerFilter = drawScannerFilter(random, sigmaPx);
  else if (!isClean && random.bernoulli(0.3)) screen.scannerFilter = drawEdgeEnhancement(random, sigmaPx);
  if (hasLateGamma) {
    screen.gamma = gamma;
    screen.speckleDeviation = estimateSpeckleDeviation(probe, sigmaPx, screen.scannerFilter);
  }
  if (isClinical && random.bernoulli(0.15)) screen.grabberNoise = random.logUniform(0.004, 0.03);
  if (isClinical && random.bernoulli(0.1)) screen.levelStep = random.logUniform(2, 8);

  const isInVivo = random.bernoulli(isClinical ? 0.88 : 0.1);
  // In a scene without speckle, fine mottles would be indistinguishable from low-contrast speckle.
  const style = { ...(isInVivo ? IN_VIVO_STYLE : PHANTOM_STYLE), ...(isClean && { minCellPx: 14 }) };
  const extent = computeExtent(screen, size, frameCount);
  const phantom = drawTissue(random, extent, sigmaPx, pixelAspect, style);
  return { key: [random.bits(), random.bits()], extent, probe, screen, phantom, enlargement };
};

export const drawOctScene: SceneDrawer = (random, size, frameCount = 1) => {
  const screen: SpeckleScreen = {
    ...IDENTITY_SCREEN,
    ...(random.bernoulli(0.15) && { zoom: [random.logUniform(0.7, 2.5), random.logUniform(0.7, 2.5)] }),
    ...(random.bernoulli(0.12) && drawCompression(random)),
    motion: drawMotion(random),
    view: random.bernoulli(0.05) ? drawView(random, size, random.integer(0, 1)) : DEFAULT_PATCH,
  };
  const sigmaPx = [random.logUniform(0.3, 1.8), random.logUniform(0.4, 1.6)] as const;
  // From single frames to averages of 36, as scanners give them.
  const speckle = random.bernoulli(0.65) ? 1 : random.logUniform(1 / 6, 1);
  const [signalDb, correlatedNoiseFraction] = [random.uniform(12, 38), random.bernoulli(0.5) ? 0 : random.uniform()];
  const rangeDb = Math.max(signalDb * random.uniform(1.05, 2.2), random.uniform(28, 45));
  const noiseGrey = random.uniform(-0.05, Math.min(0.5, 1.1 - signalDb / rangeDb));
  const probe = createProbe({
    sigmaPx,
    speckle,
    frameCorrelation: random.bernoulli(0.6) ? 0 : random.uniform(0, 0.9),
    noiseFloor: convertDbToAmplitude(-signalDb) * Math.sqrt(correlatedNoiseFraction),
    whiteNoise: convertDbToAmplitude(-signalDb) * Math.sqrt(1 - correlatedNoiseFraction),
    tissueGrey: noiseGrey + signalDb / rangeDb,
    rangeDb,
    gamma: random.bernoulli(0.7) ? 1 : random.uniform(1, 2.5),
  });
  const extent = computeExtent(screen, size, frameCount);
  // Most of a B-scan is empty.
  const phantom = random.bernoulli(0.1) ? createPhantom({ background: DEFAULT_PATCH }) : drawRetina(random, extent);
  return { key: [random.bits(), random.bits()], extent, probe, screen, phantom, enlargement: 1 };
};
