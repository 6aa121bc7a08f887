import { MODALITIES, type Modality } from '../data/modality.ts';
import { decodeModel, type Model } from './model.ts';

/** Each file in `models` is built into a module of its own, loaded on first use. */
export const MODEL_IMPORTERS = {
  default: () => import('./models/default.generated.ts'),
  oct: () => import('./models/oct.generated.ts'),
  'oct-noise': () => import('./models/oct-noise.generated.ts'),
};

export const decodeModelModule = ({ base64 }: { base64: string }): Model => decodeModel(Uint8Array.fromBase64(base64));

export const loadBundledModel = async (name: keyof typeof MODEL_IMPORTERS) =>
  decodeModelModule(await MODEL_IMPORTERS[name]());

/** Loads the bundled despeckling model for `modality`. */
export function loadDefaultModel(modality: Modality = 'ultrasound'): Promise<Model> {
  if (!MODALITIES.includes(modality))
    throw new RangeError(`modality must be ${MODALITIES.join(' or ')}, not ${modality}`);
  return loadBundledModel(modality === 'oct' ? 'oct' : 'default');
}
