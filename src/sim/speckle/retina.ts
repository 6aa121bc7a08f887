import type { Bump, Patch, SpecklePhantom } from '../../kernels/shaders.generated.ts';
import { convertDbToAmplitude } from '../../util/math.ts';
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
  UNBOUNDED_PX,
} from './components.ts';
import { drawOctaves } from './mottles.ts';

/**
 * From the vitreous inwards: [name, typical fraction of the retina's thickness, dB relative to the pigment epithelium].
 */
const LAYERS = [
  ['nerveFibres', 0.08, -2],
  ['ganglionCells', 0.1, -12],
  ['innerPlexiform', 0.12, -8],
  ['innerNuclear', 0.11, -16],
  ['outerPlexiform', 0.09, -10],
  ['outerNuclear', 0.24, -19],
  ['limitingMembrane', 0.015, -9],
  ['myoidZone', 0.055, -17],
  ['ellipsoidZone', 0.03, 0],
  ['outerSegments', 0.05, -11],
  ['coneTips', 0.035, -2],
  ['gap', 0.015, -7],
  ['pigmentEpithelium', 0.06, 0],
  ['drusen', 0.01, -9],
  ['bruchsMembrane', 0.012, -3],
  ['choroid', 0.7, -9],
] as const;

type LayerName = (typeof LAYERS)[number][0];

/** Draws the components of a retinal B-scan, of which the image shows a random region. */
class RetinaDrawer {
  readonly random: Random;
  readonly size: Pair;
  readonly thicknessPx: number;
  /** The lateral length that corresponds to `thicknessPx`; lateral and axial sampling densities differ. */
  readonly #widthPx: number;
  readonly #tops = {} as Record<LayerName | 'sclera', number>;
  readonly layers: Patch[];

  constructor(random: Random, size: Pair) {
    this.random = random;
    this.size = size;
    this.thicknessPx = random.logUniform(50, 220);
    this.#widthPx = this.thicknessPx * random.logUniform(0.5, 2);
    const contrast = random.uniform(0.6, 1.2);
    // 20% of scans have widely varying layer brightness, so that the network does not assume a healthy retina.
    const deviationDb = random.bernoulli(0.2) ? 6 : 2;
    let top = size[1] / 2 - this.thicknessPx * random.uniform(-0.4, 1.9);
    const drawLayer = ([name, thicknessFraction, decibels]: (typeof LAYERS)[number]) => {
      const depthPx =
        this.thicknessPx * thicknessFraction * random.logUniform(0.6, 1.6) ** (name === 'nerveFibres' ? 2.5 : 1);
      const isInnerLayer = thicknessFraction > 0.07 && name !== 'choroid';
      this.#tops[name] = top;
      top += depthPx;
      return this.#createHalfPlane(this.#tops[name], {
        addedAmplitude: convertDbToAmplitude(Math.min(contrast * decibels + random.normal(0, deviationDb), 4)),
        axis: createUnitVector(isInnerLayer ? random.normal(0, 0.025) : 0),
        wave: drawWave(
          random,
          isInnerLayer ? 0.015 * this.thicknessPx : 0.3,
          this.#widthPx * random.logUniform(0.4, 4),
        ),
        edgeWidth: isInnerLayer && name !== 'nerveFibres' ? random.uniform(1, 0.05 * this.thicknessPx) : 1,
        texture: name === 'choroid' ? random.uniform(0.5, 1) : random.uniform(0, 0.3),
        deformationWeight: name === 'bruchsMembrane' || name === 'choroid' ? 0 : 1,
      });
    };
    this.layers = LAYERS.map(drawLayer);
    this.#tops.sclera = top;
  }

  /** Creates a patch that covers all depths below `top`. Later layers are drawn over earlier ones. */
  #createHalfPlane(top: number, overrides: Partial<Patch>): Patch {
    return {
      ...DEFAULT_PATCH,
      centre: [this.size[0] / 2, top + UNBOUNDED_PX / 8],
      radii: [UNBOUNDED_PX, UNBOUNDED_PX / 8],
      ...overrides,
    };
  }

  #drawPosition(upper: LayerName, lower: LayerName | 'sclera'): Pair {
    const { random } = this;
    return [this.size[0] * random.uniform(-0.1, 1.1), random.uniform(this.#tops[upper], this.#tops[lower])];
  }

  #drawEllipse(centre: Pair, minRadius: number, maxRadius: number, overrides: Partial<Patch>): Patch {
    const { random } = this;
    const radius = random.logUniform(minRadius, maxRadius);
    const radii = [radius * this.#widthPx * random.logUniform(0.6, 1.6), radius * this.thicknessPx] as const;
    return {
      ...DEFAULT_PATCH,
      centre,
      radii,
      isRectangle: 0,
      axis: createUnitVector(random.normal(0, 0.2)),
      ...overrides,
    };
  }

  /** Attenuation through the choroid, as five steps whose soft edges overlap into a smooth decay. */
  drawAttenuation(): Patch[] {
    const stepPx = (this.#tops.sclera - this.#tops.choroid) * this.random.uniform(0.25, 0.6);
    const underlyingGain = convertDbToAmplitude(this.random.uniform(-9, -5));
    return [1, 2, 3, 4, 5].map((step) =>
      this.#createHalfPlane(this.#tops.choroid + step * stepPx, {
        underlyingGain: step < 5 ? underlyingGain : 0,
        edgeWidth: 2 * stepPx,
        deformationWeight: 0,
      }),
    );
  }

  drawChoroidalVessel = () =>
    this.#drawEllipse(this.#drawPosition('choroid', 'sclera'), 0.04, 0.16, {
      underlyingGain: convertDbToAmplitude(this.random.uniform(-14, -4)),
      edgeWidth: 3,
      deformationWeight: 0,
    });

  drawFluidCyst = () =>
    this.#drawEllipse(this.#drawPosition('innerPlexiform', 'coneTips'), 0.025, 0.25, {
      addedAmplitude: convertDbToAmplitude(this.random.uniform(-45, -22)),
      outlineAmplitude: this.random.bernoulli(0.6) ? convertDbToAmplitude(this.random.uniform(-14, -7)) : 0,
      axis: drawUnitVector(this.random),
    });

  drawBrightFocus = () =>
    this.#drawEllipse(this.#drawPosition('ganglionCells', 'sclera'), 0.012, 0.04, {
      addedAmplitude: convertDbToAmplitude(this.random.uniform(-5, 4)),
    });

  drawShadowedVessel(): Patch[] {
    const { random } = this;
    const vessel = this.#drawEllipse(this.#drawPosition('nerveFibres', 'innerPlexiform'), 0.02, 0.09, {
      addedAmplitude: convertDbToAmplitude(random.uniform(-7, 1)),
    });
    const [[x, y], [halfWidthPx]] = [vessel.centre, vessel.radii];
    const shade = {
      underlyingGain: convertDbToAmplitude(random.uniform(-16, -4)),
      edgeWidth: random.uniform(1, 4),
      deformationWeight: 0,
    };
    return [{ ...DEFAULT_PATCH, ...shade, centre: [x, y + UNBOUNDED_PX], radii: [halfWidthPx, UNBOUNDED_PX] }, vessel];
  }

  /** The posterior vitreous boundary, or a membrane that is detached from the retina. */
  drawMembrane(): Patch {
    const { random } = this;
    return {
      ...DEFAULT_PATCH,
      centre: [this.size[0] / 2, this.#tops.nerveFibres - this.thicknessPx * random.logUniform(0.04, 0.6)],
      axis: createUnitVector(random.normal(0, 0.1)),
      radii: [random.logUniform(40, 400), random.uniform(0.5, 1.5)],
      wave: drawWave(random, 6, random.logUniform(100, 500)),
      underlyingGain: 1,
      addedAmplitude: convertDbToAmplitude(random.uniform(-18, -4)),
      deformationWeight: 0,
    };
  }

  #drawBump(layer: LayerName, radii: Pair, liftFraction: number): Bump {
    const [radiusX, radiusY] = [radii[0] * this.#widthPx, radii[1] * this.thicknessPx];
    const lift = liftFraction * radiusY;
    return {
      centre: [this.size[0] * this.random.uniform(-0.2, 1.2), this.#tops[layer] - lift],
      radii: [radiusX, radiusY],
      shift: [0, lift],
    };
  }

  /** The foveal pit, or a swelling. */
  drawPit = () => this.#drawBump('nerveFibres', [this.random.uniform(0.4, 1.2), 0.38], this.random.uniform(-1.1, 0.7));

  drawDruse() {
    const size = this.random.logUniform(0.06, 0.35);
    return this.#drawBump('drusen', [size * this.random.uniform(0.7, 2), size], this.random.uniform(0.4, 1.1));
  }
}

export function drawRetina(random: Random, size: Pair): SpecklePhantom {
  const drawer = new RetinaDrawer(random, size);
  const cellPx = drawer.thicknessPx * random.logUniform(0.03, 0.11);
  return createPhantom({
    background: DEFAULT_PATCH,
    bend: [random.normal(0, random.bernoulli(0.8) ? 0.12 : 0.4), random.normal(0, 6e-4)],
    patches: [
      ...drawer.layers,
      ...drawComponents(random, 0.7, 10, drawer.drawChoroidalVessel),
      ...drawComponents(random, 0.25, 6, drawer.drawFluidCyst),
      ...drawComponents(random, 0.3, 6, drawer.drawBrightFocus),
      ...drawer.drawAttenuation(),
      ...drawComponents(random, 0.45, 3, () => drawer.drawShadowedVessel()).flat(),
      ...drawComponents(random, 0.1, 1, () => drawer.drawMembrane()),
    ],
    bumps: [
      ...drawComponents(random, 0.35, 1, drawer.drawPit),
      ...drawComponents(random, 0.3, 4, () => drawer.drawDruse()),
    ],
    mottles: [
      drawDrift(random, 1.7),
      ...(random.bernoulli(0.3)
        ? drawOctaves(random, [1, 1], 0, 4).map((mottle) => ({ ...mottle, gainDb: mottle.gainDb / 2 }))
        : []),
    ],
    warpLattice: { axis: [1, 0], cellSize: [random.logUniform(12, 60), 60] },
    warpPx: random.bernoulli(0.5) ? random.uniform(0, 1.5) : 0,
    texture: createMottle([cellPx * random.uniform(1, 2.5), cellPx], random.uniform(0.9, 4.3)),
  });
}
