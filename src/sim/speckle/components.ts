import type { Mottle, Patch, SpecklePhantom } from '../../kernels/shaders.generated.ts';
import { createArray } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';

/** Lateral, then axial. */
export type Pair = readonly [number, number];

export const UNBOUNDED_PX = 4096;

/** An unbounded anechoic patch. shaders/sim/speckle/include/patch.wgsl explains the fields. */
export const DEFAULT_PATCH: Patch = {
  centre: [0, 0],
  axis: [1, 0],
  radii: [UNBOUNDED_PX, UNBOUNDED_PX],
  isRectangle: 1,
  edgeWidth: 1,
  wave: [0, 0, 0],
  underlyingGain: 0,
  addedAmplitude: 0,
  texture: 0,
  outlineAmplitude: 0,
  deformationWeight: 1,
  specularAmplitude: 0,
  gapDepth: 0,
};

/** The standard deviation of one look's speckle. */
export const SPECKLE_DB = 5.57;

/** A smooth random gain whose deviation is `gainDb`. The fields are explained in shaders/sim/speckle/include/scene.wgsl. */
export const createMottle = (
  cellSize: Pair,
  gainDb: number,
  { axis = [1, 0], ...shape }: Partial<Omit<Mottle, 'lattice' | 'gainDb'>> & { axis?: Pair } = {},
): Mottle => ({ lattice: { axis, cellSize }, gainDb, skew: 0, threshold: 0, sharpness: 0, patchiness: 0, ...shape });

export const createUnitVector = (radians: number): Pair => [Math.cos(radians), Math.sin(radians)];

export const drawUnitVector = (random: Random) => createUnitVector(random.uniform(-Math.PI, Math.PI));

export const drawWave = (random: Random, heightPx: number, lengthPx: number): Patch['wave'] => [
  random.uniform(0, heightPx),
  (2 * Math.PI) / lengthPx,
  random.uniform(-Math.PI, Math.PI),
];

/** A slow change of gain, with a deviation of up to `maxGainDb`. */
export const drawDrift = (random: Random, maxGainDb: number): Mottle =>
  createMottle([random.uniform(60, 240), random.uniform(60, 240)], random.uniform(0, maxGainDb), {
    axis: drawUnitVector(random),
  });

/** With `probability`, returns from 1 to `maxCount` results of `drawComponent`; otherwise none. */
export const drawComponents = <Component>(
  random: Random,
  probability: number,
  maxCount: number,
  drawComponent: () => Component,
): Component[] => createArray(random.bernoulli(probability) ? random.integer(1, maxCount) : 0, drawComponent);

/** Creates a phantom of uniform tissue, overridden by `components`. */
export function createPhantom(components: Partial<SpecklePhantom> = {}): SpecklePhantom {
  const { patches = [], bumps = [], wireRows = [], mottles = [] } = components;
  return {
    background: { ...DEFAULT_PATCH, addedAmplitude: 1 },
    bend: [0, 0],
    pixelAspect: 1,
    warpLattice: { axis: [1, 0], cellSize: [32, 32] },
    warpPx: 0,
    texture: createMottle([1, 1], 0),
    ...components,
    patches,
    bumps,
    wireRows,
    mottles,
    patchCount: patches.length,
    bumpCount: bumps.length,
    wireRowCount: wireRows.length,
    mottleCount: mottles.length,
  };
}
