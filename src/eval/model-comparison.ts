import { buildGraph } from '../nn/graph.ts';
import type { Model } from '../nn/model.ts';
import { createStillModel } from '../nn/still-model.ts';
import type { Evaluation } from './evaluation.ts';
import { computeMeanAndDeviation } from './metrics.ts';

/** The size and cost of a model as it filters one frame. */
export function measureModel(model: Model) {
  const { parameterCount, macsPerPixel } = buildGraph(createStillModel(model).network);
  return { network: model.network.name, parameterCount, macsPerPixel };
}

/**
 * Compares each model after the first with the first, image by image. Pairing removes the variation between images,
 * which is usually far larger than the difference between two models.
 */
export function compareModels({ models, images }: Pick<Evaluation, 'models' | 'images'>) {
  const rowsByMethod = Map.groupBy(images, ({ method }) => method);
  const baselineRows = rowsByMethod.get(models[0]?.method ?? '');
  return models.map((model, modelIndex) => {
    if (!baselineRows || modelIndex === 0) return { ...model, againstFirst: undefined };
    const gainsDb = baselineRows
      .map(({ psnrDb }, index) => (rowsByMethod.get(model.method)?.[index]?.psnrDb ?? Number.NaN) - psnrDb)
      .filter(Number.isFinite);
    const { mean, deviation } = computeMeanAndDeviation(gainsDb);
    const againstFirst = {
      imageCount: gainsDb.length,
      betterImageCount: gainsDb.filter((gainDb) => gainDb > 0).length,
      psnrGainDb: mean,
      // `deviation` divides by the image count, so this is the sample deviation over the count's square root.
      psnrGainStandardErrorDb: deviation / Math.sqrt(gainsDb.length - 1),
    };
    return { ...model, againstFirst };
  });
}
