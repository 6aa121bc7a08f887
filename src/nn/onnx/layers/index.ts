import type { Layer } from '../../network.ts';
import { RELU, SIGMOID, SOFTMAX, TANH } from './activations.ts';
import { ADD, CONCAT } from './arithmetic.ts';
import { FEATURES, PIXEL_SHUFFLE, PIXEL_UNSHUFFLE, VALUES } from './input-output.ts';
import type { LayerMapping } from './mapping.ts';
import { AVERAGE_POOL, BILINEAR_UPSAMPLE, MAX_POOL, UPSAMPLE } from './resampling.ts';
import { CONV, DENSE, TRANSPOSED_CONV } from './weighted.ts';

/** A layer type without an entry does not compile. */
export const LAYER_MAPPINGS: { [Op in Layer['op']]: LayerMapping<Op> } = {
  pixelUnshuffle: PIXEL_UNSHUFFLE,
  pixelShuffle: PIXEL_SHUFFLE,
  features: FEATURES,
  values: VALUES,
  conv: CONV,
  transposedConv: TRANSPOSED_CONV,
  dense: DENSE,
  maxPool: MAX_POOL,
  averagePool: AVERAGE_POOL,
  upsample: UPSAMPLE,
  bilinearUpsample: BILINEAR_UPSAMPLE,
  relu: RELU,
  sigmoid: SIGMOID,
  tanh: TANH,
  softmax: SOFTMAX,
  add: ADD,
  concat: CONCAT,
};
