// Loads the tensors of a PyTorch `state_dict` into a network whose `weights` are named after the modules.

import { runWithErrorContext } from '../data/schema.ts';
import { decodeSafetensors } from '../formats/safetensors.ts';
import { checkArgument, checkOptions, createNumberRule, OBJECT, type OptionRules } from '../runtime/arguments.ts';
import { parseNetwork } from './graph.ts';
import { createBatchNormMap, createImportedModel, foldChannelMap } from './imported-weights.ts';
import { FILE_BYTES, type Model } from './model.ts';
import type { Network } from './network.ts';

export interface StateDictOptions {
  /**
   * For a layer's `weights`, the batch normalisation module that is applied directly to its output, before its
   * activation: `{ conv1: 'bn1' }`. By default, that is the next module of an `nn.Sequential`, if it is one.
   */
  batchNorms?: Record<string, string>;
  /** The `eps` of the batch normalisations, which the file does not store. By default PyTorch's, 1e-5. */
  batchNormEpsilon?: number;
}

const OPTION_RULES: OptionRules<StateDictOptions> = {
  batchNorms: {
    expected: 'an object whose values are strings',
    accepts: (value) =>
      OBJECT.accepts(value) && Object.values(value as object).every((name) => typeof name === 'string'),
  },
  batchNormEpsilon: createNumberRule(0, 1),
};
const MAX_LISTED_NAMES = 4;

const formatNames = (names: string[]) =>
  names.slice(0, MAX_LISTED_NAMES).join(', ') +
  (names.length > MAX_LISTED_NAMES ? ` and ${names.length - MAX_LISTED_NAMES} more` : '');

/**
 * Creates a model from a safetensors file of a PyTorch `state_dict`, in f32, f16 or bf16. A layer whose `weights` is
 * `enc.0` takes `enc.0.weight`, and `enc.0.bias` if there is one. Batch normalisations are folded into the weights.
 * Throws if a tensor is missing, has another shape, or is left over.
 */
export function importStateDict(network: Network, file: Uint8Array, options: StateDictOptions = {}): Model {
  const parsedNetwork = runWithErrorContext('network', () => parseNetwork(network));
  checkArgument('file', file, FILE_BYTES);
  checkOptions(options, OPTION_RULES);
  const batchNorms = new Map(Object.entries(options.batchNorms ?? {}));
  const { tensors } = decodeSafetensors(file);
  const unusedNames = new Set(tensors.keys().filter((name) => !name.endsWith('.num_batches_tracked')));

  function takeTensor(name: string, shape: number[], defaultValue?: number): Float32Array {
    const tensor = tensors.get(name);
    if (!tensor && defaultValue !== undefined) return new Float32Array(shape[0] as number).fill(defaultValue);
    if (!tensor)
      throw new Error(`the file has no tensor ${name}; it has ${formatNames([...tensors.keys()]) || 'none'}`);
    if (tensor.shape.join() !== shape.join())
      throw new Error(`${name} must have the shape ${shape.join(' x ')}, not ${tensor.shape.join(' x ')}`);
    unusedNames.delete(name);
    return tensor.values;
  }

  function findBatchNorm(name: string): string | undefined {
    const nextModule = name.replace(/(?<=^|\.)\d+$/, (index) => String(Number(index) + 1));
    return batchNorms.get(name) ?? (tensors.has(`${nextModule}.running_mean`) ? nextModule : undefined);
  }

  const model = createImportedModel(parsedNetwork, ({ name, shape, op, outputs }) => {
    const weights = takeTensor(`${name}.weight`, shape);
    const layer = {
      shape,
      isTransposed: op === 'transposedConv',
      weights,
      biases: takeTensor(`${name}.bias`, [outputs], 0),
    };
    const batchNorm = findBatchNorm(name);
    batchNorms.delete(name);
    if (batchNorm === undefined) return layer;
    const statistics = {
      scale: takeTensor(`${batchNorm}.weight`, [outputs], 1),
      shift: takeTensor(`${batchNorm}.bias`, [outputs], 0),
      mean: takeTensor(`${batchNorm}.running_mean`, [outputs]),
      variance: takeTensor(`${batchNorm}.running_var`, [outputs]),
    };
    return foldChannelMap(layer, createBatchNormMap(outputs, statistics, options.batchNormEpsilon ?? 1e-5));
  });

  if (batchNorms.size > 0)
    throw new Error(
      `no layer has the weights ${formatNames([...batchNorms.keys()])}, which a batch normalisation names`,
    );
  const unusedBatchNorms = [...unusedNames].flatMap((name) => /^(.*)\.running_mean$/.exec(name)?.[1] ?? []);
  if (unusedBatchNorms.length > 0) {
    throw new Error(
      `no layer is known to precede the batch normalisation ${formatNames(unusedBatchNorms)}; name it with batchNorms or --batch-norm`,
    );
  }
  if (unusedNames.size > 0) throw new Error(`no layer of the network uses ${formatNames([...unusedNames])}`);
  return model;
}
