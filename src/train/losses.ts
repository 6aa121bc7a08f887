// Each type of loss is one object. src/nn/recipe.ts has the schema of their settings.
import { blur } from '../kernels/blur.ts';
import { findExtrema } from '../kernels/extrema.ts';
import { type PairImages, scratchImages, sliceImages } from '../kernels/images.ts';
import {
  computeCropWeights,
  describeCrossEntropy,
  describeErrorLoss,
  describeInventionLoss,
  type ErrorLossSettings,
  type LossOperands,
} from '../kernels/nn/loss.ts';
import type { Graph } from '../nn/graph.ts';
import type { Loss, Recipe } from '../nn/recipe.ts';
import { scratch } from '../runtime/buffers.ts';
import type { Dispatch } from '../runtime/shader.ts';

export type LossRecipe = Pick<
  Recipe,
  'loss' | 'interfaceWeight' | 'robustError' | 'speckleWeighting' | 'inventionWeight' | 'psfSigmaPx'
>;

interface BatchLoss {
  /** Runs once for each batch, after it is loaded. */
  prepare: Dispatch[];
  /** Writes one chunk's partial sums and, if `backward`, its complete gradient. */
  describeChunk(operands: LossOperands, backward: boolean): Dispatch[];
}

interface LossType<Settings> {
  /** Throws unless the loss suits the network. */
  checkNetwork?(settings: Settings, graph: Graph): void;
  /** If this is present, each target is one label instead of a value for each output channel. */
  isValidLabel?(settings: Settings, label: number, classCount: number): boolean;
  describeBatch(settings: Settings, batch: PairImages, recipe: LossRecipe): BatchLoss;
}

/** The paper's blur of the interface map. */
const INTERFACE_MAP_BLUR = { sigmaPx: { axial: 5, lateral: 5 }, radiusSigmas: 3 };

function describeErrorBatch(settings: ErrorLossSettings, { input, target }: PairImages, recipe: LossRecipe) {
  const { speckleWeighting = 0, inventionWeight = 0 } = recipe;
  const cropWeights = speckleWeighting > 0 ? scratch(4 * input.images) : undefined;
  const describeTerms = (operands: LossOperands, interfaces?: ErrorLossSettings['interfaces']) => [
    describeErrorLoss(operands, { ...settings, cropWeights, interfaces }),
    ...(inventionWeight > 0 ? describeInventionLoss(operands, inventionWeight) : []),
  ];
  return {
    prepare: cropWeights ? [computeCropWeights(input, target, speckleWeighting, cropWeights)] : [],
    describeChunk: (operands: LossOperands) => describeTerms(operands),
    describeTerms,
  };
}

const LOSS_TYPES: { [Name in Loss['name']]: LossType<Loss & { name: Name }> } = {
  mse: { describeBatch: (_, batch, recipe) => describeErrorBatch({}, batch, recipe) },

  l1: { describeBatch: (_, batch, recipe) => describeErrorBatch({ isAbsolute: true }, batch, recipe) },

  robust: { describeBatch: ({ error }, batch, recipe) => describeErrorBatch({ robustError: error }, batch, recipe) },

  interface: {
    checkNetwork(_, { nodes, outputChannels }) {
      if (outputChannels !== 1 || nodes[0]?.layer.op === 'features')
        throw new RangeError(
          `the loss interface needs images of 1 channel, which ${nodes.at(-1)?.layer.name} does not write`,
        );
    },
    describeBatch({ weight, robustError }, batch, recipe) {
      const psf = { sigmaPx: recipe.psfSigmaPx, radiusSigmas: 2 };
      const batchWeightMap = scratchImages(batch.input);
      const { dispatch: extremaDispatch, region: weightMapExtrema } = findExtrema(batchWeightMap);
      const { prepare, describeTerms } = describeErrorBatch({ robustError }, batch, recipe);
      return {
        prepare: [...blur(batch.interfaces, batchWeightMap, INTERFACE_MAP_BLUR), extremaDispatch, ...prepare],
        describeChunk(operands, backward) {
          const { outputs, gradient, firstImage } = operands;
          const [blurred, weightMap] = [
            scratchImages(outputs),
            sliceImages(batchWeightMap, firstImage, outputs.images),
          ];
          const interfaces = { weight, blurred, weightMap, weightMapExtrema };
          return [
            ...blur(outputs, blurred, psf),
            ...describeTerms(operands, interfaces),
            ...(backward ? blur(blurred, gradient, psf, true) : []),
          ];
        },
      };
    },
  },

  softmaxCrossEntropy: {
    checkNetwork({ classWeights }, { nodes, outputChannels }) {
      const { layer, inputs: [previous] = [] } = nodes.at(-1) ?? {};
      if (outputChannels < 2)
        throw new RangeError(`the loss softmaxCrossEntropy needs at least 2 classes, but ${layer?.name} writes 1`);
      if (previous?.layer.op === 'softmax')
        throw new TypeError(`the loss softmaxCrossEntropy takes logits, so remove the layer ${previous.layer.name}`);
      if (classWeights && classWeights.length !== outputChannels)
        throw new RangeError(`loss.classWeights must have ${outputChannels} values, not ${classWeights.length}`);
    },
    isValidLabel: ({ ignoreLabel }, label, classCount) =>
      label === ignoreLabel || (Number.isInteger(label) && label >= 0 && label < classCount),
    describeBatch: (settings) => ({
      prepare: [],
      describeChunk: (operands) => [describeCrossEntropy(operands, settings)],
    }),
  },
};

/** Without `recipe.loss`, the keys `interfaceWeight` and `robustError` select the loss. */
export function getLoss({ loss, interfaceWeight, robustError }: LossRecipe): Loss {
  if (loss) return loss;
  if (interfaceWeight > 0) return { name: 'interface', weight: interfaceWeight, robustError };
  return robustError ? { name: 'robust', error: robustError } : { name: 'mse' };
}

export const getLossType = ({ name }: Loss) => LOSS_TYPES[name] as LossType<Loss>;

/** The factor of the second term of each partial sum. */
export function getInterfaceWeight(recipe: LossRecipe): number {
  const loss = getLoss(recipe);
  return loss.name === 'interface' ? loss.weight : 0;
}
