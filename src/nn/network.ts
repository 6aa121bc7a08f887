import * as z from 'zod/mini';
import { getErrorMessage, runWithErrorContext, validateSchema } from '../data/schema.ts';
import { checkArgument, createEnumRule } from '../runtime/arguments.ts';
import { getLayerType, LAYER_TYPES, type Layer } from './layer-types.ts';
import { nameSchema } from './layers/layer-type.ts';

export type { Layer };

const MAX_LAYERS = 256;

/** A network is data: its forward and backward passes, memory plan, halo and ONNX export all follow from this. */
export interface Network {
  name: string;
  /** Each layer comes after its inputs. */
  layers: Layer[];
}

export type WeightedLayer = Extract<Layer, { weights: string }>;
export type ConvLayer = Extract<Layer, { op: 'conv' | 'transposedConv' }>;

const networkSchema = z.strictObject({
  name: nameSchema,
  layers: z.array(z.unknown()).check(z.minLength(2), z.maxLength(MAX_LAYERS)),
});

function parseLayer(value: unknown, index: number): Layer {
  const layer = Object(value);
  return runWithErrorContext(`layer ${layer.name ?? `at index ${index}`}`, () => {
    checkArgument('op', layer.op, createEnumRule(Object.keys(LAYER_TYPES)));
    try {
      return validateSchema(getLayerType(layer).schema, layer);
    } catch (error) {
      // The message starts with the key, and does not give its value.
      const message = getErrorMessage(error);
      const invalidValue = JSON.stringify(layer[message.split(/[.:]/)[0] as string]);
      throw new Error(invalidValue ? `${message}, not ${invalidValue.slice(0, 80)}` : message);
    }
  });
}

/** Validates each layer on its own, and returns a copy with its keys in the schema's order. */
export function parseLayers(value: unknown): Network {
  const { name, layers } = validateSchema(networkSchema, value);
  return { name, layers: layers.map(parseLayer) };
}

/** The activation that is fused into a layer: its slope below zero, of which 1 is none, or tanh. */
export const getActivation = (layer: Layer) => getLayerType(layer).getActivation?.(layer) ?? 1;

/** The number of consecutive frames that the first layer reads. */
export const getFrameCount = ({ layers: [first] }: Network) => (first?.op === 'pixelUnshuffle' && first.frames) || 1;

/** Whether the network's input is a table of samples instead of images. */
export const takesTable = ({ layers }: Network) => layers[0]?.op === 'features';
