import { runWithErrorContext } from '../data/schema.ts';
import { decodeSafetensors, encodeSafetensors, type TensorFile } from '../formats/safetensors.ts';
import { checkArgument, checkOptions, createObjectRule, NOT_NULL, type Rule } from '../runtime/arguments.ts';
import { Random } from '../util/random.ts';
import { checkFinite } from './float-arrays.ts';
import { buildGraph, listParameterTensors, parseNetwork } from './graph.ts';
import { type Network, parseLayers } from './network.ts';
import { type Initialization, parseInitialization, parseRecipe, type Recipe } from './recipe.ts';
import { findTiedParameterIndices } from './symmetry.ts';

const MODEL_FORMAT_VERSION = 1;
const FORMAT = 'speckless-model';

export interface Model {
  network: Network;
  /** Each weight set in order of first use: its weights, then its biases. */
  parameters: Float32Array<ArrayBuffer>;
  /** The training runs that made it, oldest first. */
  recipes: Recipe[];
  /** How `createModel` drew the weights. While `recipes` is empty, it selects the defaults for training from scratch. */
  initialization?: Initialization;
}

/**
 * Validates an in-memory model as strictly as `decodeModel` validates a file. Kernels index `parameters` without bounds
 * checks, so every public function that takes a model calls this. Errors start with `name`.
 */
export function checkModel(model: unknown, name = 'model'): asserts model is Model {
  checkArgument(
    name,
    model,
    createObjectRule('a Model, such as decodeModel or loadDefaultModel returns', 'network', 'parameters', 'recipes'),
  );
  const { network, parameters, recipes } = model as Model;
  const { parameterCount } = runWithErrorContext(`${name}.network`, () => buildGraph(parseLayers(network)));
  checkArgument(`${name}.parameters`, parameters, {
    expected: 'a Float32Array',
    accepts: (value) => value instanceof Float32Array,
  });
  if (parameters.length !== parameterCount) {
    throw new RangeError(
      `${name}.parameters has ${parameters.length} values, but the network ${network.name} needs ${parameterCount}`,
    );
  }
  checkFinite(`${name}.parameters`, parameters);
  checkArgument(`${name}.recipes`, recipes, { expected: 'an array', accepts: Array.isArray });
  for (const [index, recipe] of recipes.entries())
    runWithErrorContext(`${name}.recipes[${index}]`, () => parseRecipe(recipe));
}

/** An untrained model: normal weights and zero biases. */
export function createInitialModel(network: Network, { seed, initialVariance, symmetric }: Initialization): Model {
  const graph = buildGraph(network);
  const parameters = new Float32Array(graph.parameterCount);
  const random = new Random(seed);
  for (const { inputs, taps, firstWeight, firstBias } of graph.weightSets.values()) {
    const standardDeviation = Math.sqrt(initialVariance / (taps * inputs));
    for (let index = firstWeight; index < firstBias; index++) parameters[index] = random.normal(0, standardDeviation);
  }
  if (symmetric)
    for (const [index, tiedIndex] of findTiedParameterIndices(graph).entries())
      parameters[tiedIndex] = parameters[index] as number;
  return { network, parameters, recipes: [] };
}

/** An untrained model of `network`. By default `seed` is 1, and `initialVariance` is 2, which suits ReLU. */
export function createModel(network: Network, options: Partial<Initialization> = {}): Model {
  checkOptions(options, { seed: NOT_NULL, initialVariance: NOT_NULL, symmetric: NOT_NULL });
  const { seed = 1, initialVariance = 2, symmetric } = options;
  const initialization = parseInitialization({ seed, initialVariance, ...(symmetric !== undefined && { symmetric }) });
  return { ...createInitialModel(parseNetwork(network), initialization), initialization };
}

export function convertModelToTensors(model: Model): TensorFile {
  checkModel(model);
  const { network, parameters, recipes, initialization } = model;
  const tensors = listParameterTensors(buildGraph(network)).map(
    ({ name, shape, start, end }) => [name, { shape, values: parameters.subarray(start, end) }] as const,
  );
  // Parsing puts keys in the schema's order, so equal models give equal bytes.
  const metadata = {
    format: FORMAT,
    formatVersion: String(MODEL_FORMAT_VERSION),
    network: JSON.stringify(parseLayers(network)),
    recipes: JSON.stringify(recipes.map(parseRecipe)),
    ...(initialization &&
      recipes.length === 0 && { initialization: JSON.stringify(parseInitialization(initialization)) }),
  };
  return { metadata, tensors: new Map(tensors) };
}

export function convertTensorsToModel({ metadata, tensors }: TensorFile): Model {
  if (metadata.format !== FORMAT)
    throw new Error('not a Speckless model; for a state_dict, use "speckless export --network" or importStateDict');
  if (metadata.formatVersion !== String(MODEL_FORMAT_VERSION)) {
    throw new Error(
      `model format version ${metadata.formatVersion} needs a newer Speckless; this one reads version ${MODEL_FORMAT_VERSION}`,
    );
  }
  const network = runWithErrorContext('network', () => parseLayers(JSON.parse(metadata.network ?? '')));
  const recipes = runWithErrorContext('recipes', () => Array.from(JSON.parse(metadata.recipes ?? ''), parseRecipe));
  const graph = buildGraph(network);
  const parameters = new Float32Array(graph.parameterCount);
  for (const { name, shape, start } of listParameterTensors(graph)) {
    const stored = tensors.get(name);
    if (stored?.shape.join() !== shape.join())
      throw new Error(`the model has no tensor ${name} of shape ${shape.join(' x ')}`);
    if (!stored.values.every(Number.isFinite)) throw new Error(`${name} holds values that are not finite`);
    parameters.set(stored.values, start);
  }
  const { initialization: json } = metadata;
  const initialization = json && runWithErrorContext('initialization', () => parseInitialization(JSON.parse(json)));
  return { network, parameters, recipes, ...(initialization && { initialization }) };
}

export const encodeModel = (model: Model) => encodeSafetensors(convertModelToTensors(model));

export const FILE_BYTES: Rule = { expected: 'a Uint8Array', accepts: (value) => value instanceof Uint8Array };

export function decodeModel(file: Uint8Array): Model {
  checkArgument('file', file, FILE_BYTES);
  return convertTensorsToModel(decodeSafetensors(file));
}
