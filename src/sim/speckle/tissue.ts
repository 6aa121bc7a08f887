import type { Bump, Mottle, Patch, SpecklePhantom, WireRow } from '../../kernels/shaders.generated.ts';
import { convertDbToAmplitude, createArray } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import {
  createMottle,
  createPhantom,
  createUnitVector,
  DEFAULT_PATCH,
  drawComponents,
  drawDrift,
  drawUnitVector,
  drawWave,
  type Pair,
  SPECKLE_DB,
  UNBOUNDED_PX,
} from './components.ts';
import { drawFascicles, drawIrregularRegion, drawOctaves, drawStrata } from './mottles.ts';

/** In coarser speckle, a network sees too few points of a faint row to tell them from bright grains. */
const MAX_FAINT_WIRE_SIGMA_PX = 6;

/**
 * Draws the components of one soft-tissue phantom. Densities are chosen for crops of about 128 pixels. No component has
 * both high contrast and the size of a speckle grain: a network trained on those produces false positives in speckle.
 */
class TissueDrawer {
  readonly random: Random;
  readonly size: Pair;
  readonly sigma: Pair;
  /** The tilt that layers and fibres share. */
  readonly tilt: number;
  /** The probability that an organ's or a layer's edge is gradual. */
  readonly softEdgeProbability: number;

  constructor(random: Random, size: Pair, sigma: Pair, softEdgeProbability: number) {
    this.softEdgeProbability = softEdgeProbability;
    this.random = random;
    this.size = size;
    this.sigma = sigma;
    this.tilt = random.normal(0, 0.2);
  }

  /** Returns the number of independent speckle samples in an ellipse of these radii. */
  countSpeckleCells([long, short]: Pair): number {
    return (long * short) / (2 * this.sigma[0] * this.sigma[1]);
  }

  drawPosition(overhang = 0.15): Pair {
    const drawCoordinate = (side: number) => side * this.random.uniform(-overhang, 1 + overhang);
    return [drawCoordinate(this.size[0]), drawCoordinate(this.size[1])];
  }

  drawEchogenicity(
    anechoicProbability: number,
    outlineProbability: number,
  ): Pick<Patch, 'addedAmplitude' | 'outlineAmplitude' | 'texture'> {
    const { random } = this;
    return {
      addedAmplitude: random.bernoulli(anechoicProbability) ? 0 : convertDbToAmplitude(random.normal(0, 8)),
      outlineAmplitude: random.bernoulli(outlineProbability) ? convertDbToAmplitude(random.uniform(6, 26)) : 0,
      texture: Number(random.bernoulli(0.5)),
    };
  }

  drawLayer(): Patch {
    const { random } = this;
    return {
      ...DEFAULT_PATCH,
      ...this.drawEchogenicity(0.12, 0.3),
      centre: this.drawPosition(),
      axis: createUnitVector(this.tilt + random.normal(0, 0.07)),
      radii: [UNBOUNDED_PX, random.logUniform(1, 70)],
      edgeWidth: random.bernoulli(this.softEdgeProbability) ? random.logUniform(2, 20) : 1,
      wave: drawWave(random, 12, random.logUniform(90, 700)),
    };
  }

  /** An organ, cyst or nodule. */
  drawInclusion(): Patch {
    const { random } = this;
    const flatness = random.uniform(0.35, 1);
    const radius = Math.max(random.logUniform(5, 70), Math.sqrt(8 / this.countSpeckleCells([1, flatness])));
    const radii = [radius, radius * flatness] as const;
    const isSmall = this.countSpeckleCells(radii) < 30;
    return {
      ...DEFAULT_PATCH,
      ...this.drawEchogenicity(0.3, 0.3),
      ...(isSmall && {
        addedAmplitude: convertDbToAmplitude(random.uniform(12, 24) * (random.bernoulli(0.4) ? 0.8 : -1.5)),
      }),
      centre: this.drawPosition(0.25),
      axis: drawUnitVector(random),
      radii,
      isRectangle: Number(random.bernoulli(0.2)),
      edgeWidth: random.bernoulli(this.softEdgeProbability) ? random.uniform(1, 1.5 * radius) : 1,
      wave: drawWave(random, random.bernoulli(0.3) ? radius / 5 : 0, radius * random.uniform(1.2, 4)),
    };
  }

  /** A fascia or a capsule: a thin bright layer with gaps, which may be a specular reflector. */
  drawFascia(): Patch {
    const { random, sigma } = this;
    const halfThicknessPx = random.logUniform(0.6, 4);
    const isSpecular = random.bernoulli(0.3);
    return {
      ...DEFAULT_PATCH,
      centre: this.drawPosition(),
      axis: createUnitVector(this.tilt + random.normal(0, 0.15)),
      radii: [UNBOUNDED_PX, isSpecular ? 0.01 : halfThicknessPx],
      edgeWidth: 1 + halfThicknessPx * random.uniform(0, 2),
      wave: drawWave(random, 10, random.logUniform(90, 700)),
      underlyingGain: convertDbToAmplitude(random.uniform(5, 20)),
      // The lateral point spread sums about 2.5 sigma pixels of the outline.
      specularAmplitude: isSpecular ? convertDbToAmplitude(random.uniform(4, 20)) / (2.5 * Math.max(sigma[0], 1)) : 0,
      gapDepth: random.bernoulli(0.75) ? 1 : 0,
    };
  }

  /** An anechoic cyst, or a small vessel in cross-section, of 2.5 to 14 speckle cells. */
  drawSmallCyst(): Patch {
    const { random } = this;
    const flatness = random.uniform(0.65, 1);
    const radius = Math.max(Math.sqrt(random.logUniform(2.5, 14) / this.countSpeckleCells([1, flatness])), 2.5);
    const radii = [radius, radius * flatness] as const;
    return {
      ...DEFAULT_PATCH,
      centre: this.drawPosition(0),
      radii,
      isRectangle: 0,
      underlyingGain: convertDbToAmplitude(random.uniform(-45, -20)),
    };
  }

  /** A vessel in transverse or longitudinal section: a bright adventitia, a dark media, a thin intima and the lumen. */
  drawVessel(): Patch[] {
    const { random } = this;
    const [lumenPx, wallPx] = [random.logUniform(4, 45), this.sigma[1] * random.uniform(2, 5)];
    const lengthPx = lumenPx * (random.bernoulli(0.4) ? 20 : random.uniform(1, 1.8));
    const [centre, axis] = [this.drawPosition(), createUnitVector(this.tilt + random.normal(0, 0.15))];
    const createRing = (marginPx: number, overrides: Partial<Patch>): Patch => ({
      ...DEFAULT_PATCH,
      centre,
      axis,
      isRectangle: 0,
      radii: [lengthPx + marginPx, lumenPx + marginPx],
      ...overrides,
    });
    return [
      createRing(2.5 * wallPx, { addedAmplitude: convertDbToAmplitude(random.uniform(3, 16)), edgeWidth: wallPx }),
      createRing(wallPx, { addedAmplitude: convertDbToAmplitude(random.uniform(-20, 0)) }),
      createRing(0, {
        addedAmplitude: convertDbToAmplitude(random.uniform(-45, -18)),
        outlineAmplitude: convertDbToAmplitude(random.uniform(-3, 12)),
      }),
    ];
  }

  /**
   * A lesion within 9 dB of its surroundings. A network trained without these reduces the contrast of faint lesions.
   */
  drawFaintLesion(): Patch {
    const { random } = this;
    const radius = random.uniform(10, 42);
    const radii = [radius, radius * random.uniform(0.7, 1)] as const;
    const decibels = random.uniform(2.5, 9);
    const isDetectable = decibels * Math.sqrt(this.countSpeckleCells(radii)) > 5 * SPECKLE_DB;
    return {
      ...DEFAULT_PATCH,
      centre: this.drawPosition(0),
      axis: drawUnitVector(random),
      radii,
      isRectangle: 0,
      underlyingGain: convertDbToAmplitude(
        (isDetectable ? decibels : Math.min(decibels, 3.5)) * (random.bernoulli(0.5) ? 1 : -1),
      ),
    };
  }

  /** A thin bright streak, as in muscle. */
  drawFibre(): Patch {
    const { random } = this;
    return {
      ...DEFAULT_PATCH,
      centre: this.drawPosition(),
      axis: createUnitVector(this.tilt + random.normal(0, 0.15)),
      radii: [this.sigma[0] * random.logUniform(10, 50), this.sigma[1] * random.logUniform(0.7, 2.5)],
      isRectangle: 0,
      wave: drawWave(random, 3, random.logUniform(50, 300)),
      underlyingGain: convertDbToAmplitude(random.uniform(9, 20)),
    };
  }

  /** A shadow or enhancement that runs down from a point. */
  drawShadow([x, top] = this.drawPosition(), halfWidthPx = this.random.logUniform(6, 50), maxGainDb = 8): Patch {
    const { random } = this;
    return {
      ...DEFAULT_PATCH,
      centre: [x, top + 2 * this.size[1]],
      radii: [halfWidthPx, 2 * this.size[1]],
      edgeWidth: random.uniform(3, 5 + halfWidthPx),
      underlyingGain: convertDbToAmplitude(random.uniform(-25, maxGainDb)),
      deformationWeight: 0,
    };
  }

  drawCalcification(): Patch[] {
    const { random } = this;
    const [centre, radius] = [this.drawPosition(0), random.logUniform(2, 14)];
    const addedAmplitude = convertDbToAmplitude(random.uniform(14, 28));
    const stone: Patch = {
      ...DEFAULT_PATCH,
      centre,
      radii: [radius, random.uniform(1, 3)],
      isRectangle: 0,
      addedAmplitude,
      deformationWeight: 0,
    };
    return [this.drawShadow(centre, radius, -5), stone];
  }

  /** Repetitions of a strong reflector's echo, with decreasing amplitude. */
  drawReverberation(): Patch[] {
    const { random } = this;
    const [[x, y], periodPx] = [this.drawPosition(), this.sigma[1] * random.logUniform(6, 30)];
    const [firstDb, lossDb, halfWidthPx] = [random.uniform(8, 24), random.uniform(2, 7), random.logUniform(10, 150)];
    return createArray(random.integer(2, 5), (echo) => ({
      ...DEFAULT_PATCH,
      centre: [x, y + echo * periodPx],
      radii: [halfWidthPx, 1],
      underlyingGain: 1,
      addedAmplitude: convertDbToAmplitude(firstDb - echo * lossDb),
      deformationWeight: 0,
    }));
  }

  /** Diffuse off-axis echoes, which fill in cysts and vessels. */
  drawClutter(): Patch {
    const { random } = this;
    const radius = random.uniform(30, 120);
    const addedAmplitude = convertDbToAmplitude(random.uniform(-26, -6));
    return {
      ...DEFAULT_PATCH,
      centre: this.drawPosition(),
      radii: [2 * radius, radius],
      isRectangle: 0,
      edgeWidth: radius,
      underlyingGain: 1,
      addedAmplitude,
    };
  }

  /** A row of point targets. A network trained without these merges adjacent points into a line. */
  drawWireRow(count: number): WireRow {
    const { random } = this;
    const [x, y] = random.bernoulli(0.75) ? createUnitVector(random.normal(0, 0.06)) : drawUnitVector(random);
    const spacing = Math.max(4, Math.hypot(x * this.sigma[0], y * this.sigma[1]) * random.logUniform(3, 11));
    const [centreX, centreY] = this.drawPosition(0);
    const halfLength = (spacing * (count - 1)) / 2;
    // Most rows are faint, because those are the ones that resemble a fascia. A faint isolated point resembles speckle.
    const isIsolated = count < 4 || this.sigma[0] > MAX_FAINT_WIRE_SIGMA_PX;
    const [minDb, maxDb] = isIsolated ? [16, 38] : random.bernoulli(0.75) ? [10, 20] : [20, 38];
    return {
      first: [centreX - x * halfLength, centreY - y * halfLength],
      spacing: [x * spacing, y * spacing],
      count,
      amplitude: convertDbToAmplitude(random.uniform(minDb, maxDb)),
    };
  }

  drawBump(): Bump {
    const { random } = this;
    const radiusPx = random.logUniform(8, 45);
    const [[x, y], shiftPx] = [drawUnitVector(random), radiusPx * random.uniform(0.2, 0.7)];
    return { centre: this.drawPosition(), radii: [radiusPx, radiusPx], shift: [x * shiftPx, y * shiftPx] };
  }

  /**
   * Fibres or lobules. They are coarser and stronger than speckle; otherwise the network would add them to uniform
   * tissue.
   */
  drawTexture(): Mottle {
    const { random, sigma } = this;
    const [lengthRatio, widthRatio] = random.bernoulli(0.7)
      ? [random.logUniform(8, 30), random.logUniform(2.5, 7)]
      : [random.logUniform(4, 10), random.logUniform(5, 14)];
    const cellSize = [0.8 * Math.max(sigma[0], 1) * lengthRatio, 0.8 * Math.max(sigma[1], 0.7) * widthRatio] as const;
    return createMottle(cellSize, random.uniform(3.4, 6.9), { axis: createUnitVector(this.tilt) });
  }
}

/** The probabilities and counts that distinguish a phantom's uniform regions and sharp shapes from in vivo tissue. */
export interface TissueStyle {
  uniformScenes: number;
  denseScenes: number;
  /** In the other scenes, this scales the probabilities of layers, inclusions and artefacts. */
  sparseDensity: number;
  /** Smooth variation at several scales. */
  mottling: number;
  softEdges: number;
  /** Warped outlines, irregular regions and fasciae. */
  irregularity: number;
  wires: number;
  maxLesionCount: number;
  /** No variation is finer than this. */
  minCellPx?: number;
}

export const PHANTOM_STYLE: TissueStyle = {
  uniformScenes: 0.1,
  denseScenes: 0.4,
  sparseDensity: 0.04,
  mottling: 0.07,
  softEdges: 0.12,
  irregularity: 0.15,
  wires: 0.85,
  maxLesionCount: 12,
};
export const IN_VIVO_STYLE: TissueStyle = {
  uniformScenes: 0.2,
  denseScenes: 0.5,
  sparseDensity: 0.25,
  mottling: 0.8,
  softEdges: 0.55,
  irregularity: 0.7,
  wires: 0.15,
  maxLesionCount: 2,
};

/** Random soft tissue on a grid of `extent`, for a point spread of `gridSigma`, in pixels of `pixelAspect` : 1. */
export function drawTissue(
  random: Random,
  extent: Pair,
  gridSigma: Pair,
  pixelAspect: number,
  style: TissueStyle,
): SpecklePhantom {
  // Uniform scenes train the network not to create structure from speckle.
  if (random.bernoulli(style.uniformScenes))
    return createPhantom({ mottles: drawComponents(random, 0.4, 1, () => drawDrift(random, 2.5)) });
  const sigma = [gridSigma[0] * pixelAspect, gridSigma[1]] as const;
  const drawer = new TissueDrawer(random, [extent[0] * pixelAspect, extent[1]], sigma, style.softEdges);
  // Most of a scan is sparse, so that a faint lesion or a wire can be the only feature.
  const density = random.bernoulli(style.denseScenes) ? 1 : style.sparseDensity;
  const textureKind = style.minCellPx ? 1 : random.uniform() / (0.5 + density / 2);
  const muscleProbability = 0.28 * style.irregularity;
  const warpCellPx = random.logUniform(12, 45);
  const drawWireRow = (count: number): WireRow => {
    const { first, spacing, ...row } = drawer.drawWireRow(count);
    const lateralSpacing = spacing[0] / pixelAspect;
    // The shader evaluates only the nearest wire at each grid pixel, so wires must be at least three pixels apart.
    const spacingScale = Math.max(1, 3 / Math.hypot(lateralSpacing, spacing[1]));
    return {
      ...row,
      first: [first[0] / pixelAspect, first[1]],
      spacing: [lateralSpacing * spacingScale, spacing[1] * spacingScale],
    };
  };
  return createPhantom({
    pixelAspect,
    bend: [0, random.bernoulli(0.4 * style.irregularity) ? random.normal(0, 0.002) : 0],
    background: {
      ...DEFAULT_PATCH,
      addedAmplitude: Number(!random.bernoulli(0.12 * density)),
      texture: Number(random.bernoulli(0.75)),
    },
    patches: [
      ...drawComponents(random, 0.6 * density, 6, () => drawer.drawLayer()),
      ...drawComponents(random, 0.2 * density, 8, () => drawer.drawFibre()),
      ...drawComponents(random, 0.7 * density, random.bernoulli(0.4 + 0.5 * style.irregularity) ? 4 : 16, () =>
        drawer.drawInclusion(),
      ),
      ...drawComponents(random, style.irregularity * density, 5, () => drawer.drawFascia()),
      ...drawComponents(random, 0.15 * density, 2, () => drawer.drawVessel()).flat(),
      ...drawComponents(random, 0.85 - 0.8 * style.mottling, style.maxLesionCount, () => drawer.drawFaintLesion()),
      ...drawComponents(random, 0.22, 3, () => drawer.drawSmallCyst()),
      ...drawComponents(random, 0.08 * density, 2, () => drawer.drawCalcification()).flat(),
      ...drawComponents(random, 0.2 * density, 2, () => drawer.drawShadow()),
      ...drawComponents(random, 0.06 * density, 1, () => drawer.drawReverberation()).flat(),
      ...drawComponents(random, 0.15 * density, 1, () => drawer.drawClutter()),
    ],
    bumps: drawComponents(random, 0.5 * density, 8, () => drawer.drawBump()),
    warpLattice: { axis: drawUnitVector(random), cellSize: [warpCellPx, warpCellPx] },
    warpPx: random.bernoulli(style.irregularity)
      ? warpCellPx * random.uniform(0, 0.16) * (textureKind < muscleProbability ? 0.3 : 1)
      : 0,
    wireRows: [
      ...drawComponents(random, style.wires, 4, () => drawWireRow(random.integer(2, 14))),
      ...drawComponents(random, 0.2, 5, () => drawWireRow(1)),
    ],
    mottles: [
      drawDrift(random, random.bernoulli(style.mottling) ? 6 : random.bernoulli(0.5) ? 0.9 : 2.6),
      ...(random.bernoulli(style.mottling) ? drawOctaves(random, sigma, drawer.tilt, style.minCellPx) : []),
      ...drawComponents(random, 0.5 * style.irregularity * (0.5 + density / 2), 2, () =>
        drawIrregularRegion(random, sigma, drawer.tilt),
      ),
    ],
    ...(textureKind < muscleProbability + 0.06 + 0.22 * style.irregularity && {
      texture:
        textureKind < muscleProbability
          ? drawFascicles(random, sigma, drawer.tilt)
          : random.bernoulli(style.irregularity)
            ? drawStrata(random, sigma, drawer.tilt)
            : drawer.drawTexture(),
    }),
  });
}
