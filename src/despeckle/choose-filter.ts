import { MODALITIES, type Modality } from '../data/modality.ts';
import { BACKEND_CHOICES, type BackendChoice, buildWithBackend, type KernelPath } from '../kernels/nn/backend.ts';
import { loadDefaultModel } from '../nn/bundled-models.ts';
import { checkModel, type Model } from '../nn/model.ts';
import { createEnumRule, createObjectRule, type OptionRules } from '../runtime/arguments.ts';
import { createClassicalFilter, createNetworkFilter, type FilterFactory } from './filters.ts';
import { CLASSICAL_NAMES, type Method, parseClassical } from './methods.ts';

export interface FilterChoice {
  /** Selects the bundled model: `ultrasound`, the default, or `oct`. */
  modality?: Modality;
  /** `network`, the default, runs `model`. */
  method?: Method;
  model?: Model;
  kernels?: BackendChoice | KernelPath;
}

export const FILTER_RULES: OptionRules<FilterChoice> = {
  modality: { ...createEnumRule(MODALITIES), expected: MODALITIES.join(' or ') },
  method: {
    expected: `network or one of ${CLASSICAL_NAMES.join(', ')}`,
    accepts: (method) => method === 'network' || CLASSICAL_NAMES.includes(Object(method).name ?? method),
    errorType: RangeError,
  },
  model: createObjectRule(
    'a Model from decodeModel or loadDefaultModel (modality chooses a bundled one)',
    'network',
    'parameters',
  ),
  kernels: {
    expected: `${BACKEND_CHOICES.join(', ')} or a KernelPath`,
    accepts: (kernels) => BACKEND_CHOICES.includes(Object(kernels).name ?? kernels),
    errorType: RangeError,
  },
};

/** Validates the model and the method's settings, and copies them so that the caller may modify the originals. */
export function copyFilterChoice({ modality, method, model, kernels }: FilterChoice): FilterChoice {
  if (model) checkModel(model);
  return {
    modality,
    kernels,
    method: method === undefined || method === 'network' ? method : parseClassical(method),
    model: model && { ...model, network: structuredClone(model.network), parameters: model.parameters.slice() },
  };
}

/**
 * Calls `build` with a factory for the selected filter, for samples with `whiteLevel` grey steps. `build` is called
 * again if the first convolution backend fails.
 */
export async function buildWithFilter<Job>(
  device: GPUDevice,
  { modality, method = 'network', model, kernels = 'auto' }: FilterChoice,
  whiteLevel: number,
  build: (createFilter: FilterFactory) => Promise<Job>,
): Promise<Job> {
  if (method !== 'network') {
    const classical = parseClassical(method);
    if (classical.name !== 'guided' && classical.name !== 'lookup') {
      return build(() => createClassicalFilter(device, classical, whiteLevel));
    }
    // Imported lazily, so that apps that do not use the OCT filters do not load their kernels.
    return build(await (await import('./oct-filters.ts')).loadSigmaFilter(classical));
  }
  const selectedModel = model ?? (await loadDefaultModel(modality));
  const buildNetwork = (backend: KernelPath) =>
    build((buffers, usesNeighbours) => createNetworkFilter(buffers, backend, selectedModel, usesNeighbours));
  // The number of frames is unknown, so the job counts as a short one.
  return buildWithBackend(device, kernels, buildNetwork, 1);
}
