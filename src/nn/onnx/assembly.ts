import { parseNetwork } from '../graph.ts';
import { createImportedModel, type LayerWeights } from '../imported-weights.ts';
import type { Model } from '../model.ts';
import type { Step } from './steps.ts';

/** Leaves room for the suffix that makes a name unique. */
const MAX_NAME_LENGTH = 120;

/** Converts a name such as `/encoder/conv1/Conv` to one that a network accepts. */
const sanitizeName = (name: string) =>
  name
    .replace(/[^\w.]+/g, '_')
    .slice(-MAX_NAME_LENGTH)
    .replace(/^[_.]+/, '') || 'unnamed';

/** Returns the first of `name`, `name_2`, `name_3` and so on for which `isAvailable` is true. */
function findAvailableName(name: string, isAvailable: (candidate: string) => boolean): string {
  let candidate = name;
  for (let number = 2; !isAvailable(candidate); number++) candidate = `${name}_${number}`;
  return candidate;
}

const hasEqualValues = (first: ArrayLike<number>, second: ArrayLike<number>) =>
  first === second || Array.prototype.every.call(first, (value, index) => value === second[index]);

/** Layers that share weights must also have one stride. */
type SharedWeights = LayerWeights & { stride?: number };

const hasEqualWeights = (first: SharedWeights, second: SharedWeights) =>
  first.isTransposed === second.isTransposed &&
  first.stride === second.stride &&
  first.shape.join() === second.shape.join() &&
  hasEqualValues(first.biases, second.biases) &&
  hasEqualValues(first.weights, second.weights);

/** Creates the model whose layers are `steps`. Layers share weights if they came from one tensor and are still equal. */
export function assembleModel(name: string, steps: Step[]): Model {
  const [layerNames, usedNames] = [new Map<Step, string>(), new Set<string>()];
  const weightSets = new Map<string, SharedWeights>();
  const layers = steps.map((step) => {
    const { operation, inputs } = step;
    const parameters = step.parameters && {
      ...step.parameters,
      stride: operation.op === 'conv' ? operation.stride : 1,
    };
    const layerName = findAvailableName(sanitizeName(step.name), (candidate) => !usedNames.has(candidate));
    usedNames.add(layerName);
    layerNames.set(step, layerName);
    const weights =
      parameters &&
      findAvailableName(sanitizeName(parameters.name), (candidate) =>
        hasEqualWeights(weightSets.getOrInsert(candidate, parameters), parameters),
      );
    return {
      ...operation,
      name: layerName,
      inputs: inputs.map((input) => layerNames.get(input)),
      ...(weights && { weights }),
    };
  });

  const network = parseNetwork({ name: sanitizeName(name), layers });
  return createImportedModel(network, (weightSet) => weightSets.get(weightSet.name) as LayerWeights);
}
