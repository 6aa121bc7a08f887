import type * as z from 'zod/mini';
import { relu, sigmoid, softmax, tanh } from './layers/activation.ts';
import { features, pixelShuffle, pixelUnshuffle, values } from './layers/boundary.ts';
import type { LayerType } from './layers/layer-type.ts';
import { add, concat } from './layers/merging.ts';
import { averagePool, bilinearUpsample, maxPool, upsample } from './layers/resampling.ts';
import { conv, dense, transposedConv } from './layers/weighted.ts';

/** Every type of layer, by its `op`. */
export const LAYER_TYPES = {
  ...{ pixelUnshuffle, pixelShuffle, features, values },
  ...{ conv, transposedConv, dense },
  ...{ maxPool, averagePool, upsample, bilinearUpsample },
  ...{ relu, sigmoid, tanh, softmax },
  ...{ add, concat },
};

/** One layer of a network. `inputs` names earlier layers, and docs/formats.md lists the keys of each `op`. */
export type Layer = z.infer<(typeof LAYER_TYPES)[keyof typeof LAYER_TYPES]['schema']>;

export const getLayerType = ({ op }: Pick<Layer, 'op'>): LayerType<z.ZodMiniType<Layer>> => LAYER_TYPES[op];
