import { getDefaultRecipe, type Recipe } from '../../nn/recipe.ts';
import { parseSetup } from '../../sim/setup/parse.ts';
import type { Setup } from '../../sim/setup/schema.ts';

export type SetName = 'training' | 'validation' | 'test';

/** A fraction of the paper's phantoms and steps, or a named size. */
export type ReproductionScale = number | 'medium';

/** The setup, dataset sizes and recipe of a reproduction at one scale. */
export interface ReproductionPlan {
  scale: ReproductionScale;
  /** Whether a smaller probe and network replace the paper's. */
  reduced: boolean;
  setup: Setup;
  sets: Record<SetName, { phantoms: number; instances: number; seed: number }>;
  recipe: Recipe;
}

/** The scale at which a run finishes within 20 minutes on two CPU cores. */
export const TWO_CORE_SCALE = 0.05;
const MAX_REDUCED_SCALE = 0.1;

/**
 * The paper gives neither its phantom's thickness nor the level that is white. These values bring the input's and the
 * baselines' errors near its table. The 8 mm that the beam reaches hold 25 inclusions, as if its 100 were spread over 32 mm.
 */
const FULL_SETUP = { preset: 'paper', phantom: { inclusions: { count: 25 }, whiteAmplitude: 24 } };

/** The paper's setup at half the width and two thirds of the depth, with the same density of inclusions. */
const REDUCED_SETUP = {
  ...FULL_SETUP,
  probe: { elements: 64 },
  receive: { depthMm: 40 },
  imaging: { xMm: [-9.3, 9.3], zMm: [0, 39.975] },
  phantom: { ...FULL_SETUP.phantom, xMm: [-11.5, 11.5], zMm: [0, 42], inclusions: { count: 9 } },
};

/** The paper's probe, network and loss, with fewer images and an optimiser that needs far fewer steps. */
const MEDIUM = {
  sizes: { training: [800, 2], validation: [10, 2], test: [30, 10] },
  recipe: { steps: 12_000, optimizer: 'muon', learningRate: 5e-4, warmupSteps: 100, decayFraction: 0.9 },
} as const;

function planFraction(scale: number, reduced: boolean, paperRecipe: Recipe) {
  const scaleCount = (count: number) => Math.max(1, Math.round(scale * count));
  const reducedRecipe = {
    ...getDefaultRecipe('compact'),
    optimizer: paperRecipe.optimizer,
    learningRate: 2e-3,
    decayFraction: 2 / 3,
    interfaceWeight: paperRecipe.interfaceWeight,
    logEverySteps: 50,
    validateEveryLogs: 5,
  };
  return {
    sizes: {
      training: [scaleCount(1000), 2],
      validation: [scaleCount(100), reduced ? 2 : 10],
      test: [scaleCount(100), 10],
    },
    recipe: { ...(reduced && reducedRecipe), steps: scaleCount(reduced ? 50_000 : paperRecipe.steps) },
  } as const;
}

export function planReproduction(scale: ReproductionScale, seed: number): ReproductionPlan {
  const reduced = scale !== 'medium' && scale <= MAX_REDUCED_SCALE;
  const paperRecipe = getDefaultRecipe('paper');
  const { sizes, recipe } = scale === 'medium' ? MEDIUM : planFraction(scale, reduced, paperRecipe);
  const planSet = ([phantoms, instances]: readonly [number, number], setIndex: number) => ({
    phantoms,
    instances,
    seed: (3 * seed + setIndex) % 2 ** 32,
  });
  return {
    scale,
    reduced,
    setup: parseSetup(reduced ? REDUCED_SETUP : FULL_SETUP),
    sets: {
      training: planSet(sizes.training, 0),
      validation: planSet(sizes.validation, 1),
      test: planSet(sizes.test, 2),
    },
    recipe: { ...paperRecipe, ...recipe, seed },
  };
}
