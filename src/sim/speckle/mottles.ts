// Mottles: smooth random variations of echogenicity. A network trained only on sharp shapes adds false edges to these.
import type { Mottle } from '../../kernels/shaders.generated.ts';
import { clamp } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import { createMottle, createUnitVector, type Pair } from './components.ts';

/** Cell sizes, in units of the speckle's, and the probability of each. The finest is near the speckle's own size. */
const OCTAVES = [
  [2.2, 0.3],
  [4.4, 0.75],
  [9, 0.85],
  [18, 0.85],
  [36, 0.7],
] as const;

/** The sigma of a mottle's autocorrelation, in cells. */
const CELL_SIGMA = 0.7;

/** Random gain at up to five scales, none of them under `minCellPx`, stretched along the angle `tilt`. */
export function drawOctaves(random: Random, sigma: Pair, tilt: number, minCellPx = 0): Mottle[] {
  const unitPx = (clamp(Math.sqrt(sigma[0] * sigma[1]), 1.3, 4) / 1.5) * random.logUniform(0.8, 1.4);
  const aspect = random.bernoulli(0.35) ? random.logUniform(1.5, 10) : random.logUniform(0.8, 1.8);
  const strengthDb = random.logUniform(1, 5);
  // Coarse variation is often the stronger.
  const slope = random.uniform(0, 0.35);
  return OCTAVES.filter(([scale, probability]) => random.bernoulli(probability) && scale * unitPx >= minCellPx).map(
    ([scale]) =>
      createMottle(
        [scale * unitPx * aspect, scale * unitPx],
        strengthDb * random.uniform(0.3, 1) * (scale / 7) ** slope,
        {
          axis: createUnitVector(tilt),
          patchiness: Number(random.bernoulli(0.25)),
        },
      ),
  );
}

/** An irregular organ, or a tree of vessels: where a random field passes a threshold. */
export function drawIrregularRegion(random: Random, sigma: Pair, tilt: number): Mottle {
  const cellPx = Math.max(random.logUniform(9, 45), 4 * Math.sqrt(sigma[0] * sigma[1]));
  const gainDb = random.bernoulli(0.5) ? random.uniform(-35, -12) : random.normal(0, 7);
  const edgePx = random.bernoulli(0.5) ? 1.5 : random.logUniform(2, 14);
  return createMottle([cellPx * random.logUniform(0.7, 3), cellPx], gainDb, {
    axis: createUnitVector(tilt + random.normal(0, 0.3)),
    threshold: random.uniform(0.5, 1.9),
    sharpness: cellPx / edgePx,
  });
}

/** The fascicles of a muscle: long, thin and parallel, and often oblique to the beams. */
export function drawFascicles(random: Random, sigma: Pair, tilt: number): Mottle {
  const angle = random.bernoulli(0.75) ? random.uniform(0.1, 0.6) * (random.bernoulli(0.5) ? 1 : -1) : tilt;
  const spacingPx = Math.max(sigma[1], 0.8) * random.logUniform(1.6, 6);
  const lengthPx = Math.max(sigma[0] * random.logUniform(6, 30), 5 * spacingPx);
  return createMottle([lengthPx, spacingPx], random.uniform(2.2, 5.5), {
    axis: createUnitVector(angle),
    skew: random.uniform(0, 0.3),
    patchiness: Number(random.bernoulli(0.3)),
  });
}

/** Fat, fasciae and muscle in a body wall: strong, uneven layers that follow the skin. */
export function drawStrata(random: Random, sigma: Pair, tilt: number): Mottle {
  const spacingPx = Math.max(sigma[1], 0.8) * random.logUniform(2, 9);
  const lengthPx = Math.max(sigma[0] * random.logUniform(5, 25), 4 * spacingPx);
  return createMottle([lengthPx, spacingPx], random.uniform(4, 8), {
    axis: createUnitVector(tilt),
    skew: random.uniform(0, 0.25),
  });
}

/**
 * Speckle that is coarser than a point spread of `sigma`, beside fine speckle that deviates by `fineSpeckleDb`: grains, and
 * streaks across the beams. A network trained on one size of speckle at a time draws these as fibres and small cysts.
 */
export function drawCoarseSpeckle(random: Random, sigma: Pair, fineSpeckleDb: number): Mottle[] {
  const drawLayer = (lateralRatio: number, axialRatio: number) =>
    createMottle(
      [(lateralRatio * Math.max(sigma[0], 0.7)) / CELL_SIGMA, (axialRatio * Math.max(sigma[1], 0.7)) / CELL_SIGMA],
      fineSpeckleDb * random.uniform(0.2, 0.6),
      { skew: random.uniform(-0.15, 0.25), patchiness: Number(random.bernoulli(0.6)) },
    );
  const grainRatio = random.uniform(1, 2.2);
  const grains = drawLayer(grainRatio * random.uniform(1, 1.6), grainRatio);
  const streaks = drawLayer(random.logUniform(2, 6), random.uniform(0.8, 1.8));
  const kind = random.uniform();
  return kind < 0.35 ? [grains] : kind < 0.7 ? [streaks] : [grains, streaks];
}
