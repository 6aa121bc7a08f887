import { runWithErrorContext } from '../data/schema.ts';
import { getNetworkByName } from '../nn/architectures.ts';
import { checkBatchSizes } from '../nn/batch-shapes.ts';
import { buildGraph } from '../nn/graph.ts';
import { checkModel, createInitialModel, type Model } from '../nn/model.ts';
import { type Network, takesTable } from '../nn/network.ts';
import { createFineTuningRecipe, getDefaultRecipe, parseRecipe, type Recipe } from '../nn/recipe.ts';
import { getLoss, getLossType } from './losses.ts';

/** The initial model and the settings of a training run. */
export interface StartOptions {
  /**
   * A model from `createModel` to train from scratch, or a trained one to fine-tune. Without one, the recipe's `network`
   * starts from random weights.
   */
  model?: Model;
  /** Changes to the default recipe, such as `steps`, `network` or `modality`. */
  recipe?: Partial<Recipe>;
}

/** Validates `model`, and returns the network that the run trains. */
export function resolveNetwork({ model, recipe }: StartOptions): Network {
  if (model === undefined) return getNetworkByName(recipe?.network ?? 'compact');
  checkModel(model);
  return model.network;
}

/** `loss` is an alternative to `interfaceWeight` and `robustError`, so an override of either form replaces the other. */
function applyOverrides(defaults: Recipe, overrides: Partial<Recipe>): Recipe {
  const key = (['interfaceWeight', 'robustError'] as const).find((candidate) => overrides[candidate]);
  if (key && overrides.loss)
    throw new TypeError(`with recipe.loss, recipe.${key} must be absent, not ${overrides[key]}`);
  const { loss, ...otherDefaults } = defaults;
  return parseRecipe({
    ...(key ? otherDefaults : defaults),
    ...(overrides.loss && { interfaceWeight: 0 }),
    ...overrides,
  });
}

/** Throws unless the recipe suits the network. `isGrey` means that both images of each pair have one channel. */
function checkRecipeFits(network: Network, recipe: Recipe, isGrey: boolean): void {
  const [graph, loss, { cropPx }] = [buildGraph(network), getLoss(recipe), recipe];
  getLossType(loss).checkNetwork?.(loss, graph);
  const greyKey = (['speckleWeighting', 'inventionWeight'] as const).find((key) => recipe[key]);
  if (isGrey || greyKey) {
    if (takesTable(network))
      throw new TypeError('model filters no images, so it cannot be fine-tuned or trained on them');
    const size = { images: 1, width: graph.stridePx, height: graph.stridePx };
    runWithErrorContext(isGrey ? 'the training images are grey' : `recipe.${greyKey} needs grey images`, () =>
      checkBatchSizes(graph, size, size),
    );
  }
  if (cropPx % graph.stridePx !== 0)
    throw new RangeError(
      `this network needs sides in multiples of ${graph.stridePx}, so recipe.cropPx cannot be ${cropPx}`,
    );
}

/** `sampleDefaults` is given if the data are the caller's own arrays, instead of pairs of grey images. */
export function resolveStartOptions(
  options: StartOptions,
  sampleDefaults?: Partial<Recipe>,
): { model: Model; recipe: Recipe } {
  const { model, recipe: overrides = {} } = options;
  const network = resolveNetwork(options);
  const fromScratch = { ...getDefaultRecipe(network.name), ...sampleDefaults };
  const isUntrained = !model || (model.initialization && model.recipes.length === 0);
  const defaults = isUntrained
    ? { ...fromScratch, ...model?.initialization }
    : createFineTuningRecipe(fromScratch, model.recipes);
  const recipe = applyOverrides(defaults, { ...overrides, network: network.name });
  checkRecipeFits(network, recipe, !sampleDefaults);
  return { model: model ?? createInitialModel(network, recipe), recipe };
}
