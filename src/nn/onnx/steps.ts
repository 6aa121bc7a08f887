// The importer's intermediate form. Each ONNX node becomes at most a few steps, which are then fused into layers.

import type { ChannelMap, LayerWeights } from '../imported-weights.ts';
import { MAX_CHANNELS } from '../layers/layer-type.ts';
import type { Layer } from '../network.ts';

type OmitNames<Type> = Type extends unknown ? Omit<Type, 'name' | 'inputs' | 'weights'> : never;

/** A layer's settings, or an operation that no layer has. `unshuffle` and `shuffle` are as in PyTorch. */
export type Operation =
  OmitNames<Layer> | { op: 'channelMap'; map: ChannelMap } | { op: 'unshuffle' | 'shuffle'; factor: 2 | 4 };

/** A table is an image of 1 x 1 pixels for each row. */
export type ImageShape = [images: number, channels: number, height: number, width: number];

export interface Step {
  /** The name of the node that it came from. */
  name: string;
  operation: Operation;
  inputs: Step[];
  /** The output's shape, for the input size that the graph is being traced with. */
  shape: ImageShape;
  parameters?: LayerWeights & { name: string };
}

/** A tensor that depends on the input's values: the output of `step`, possibly rearranged or padded. */
export interface Activation {
  step: Step;
  shape: number[];
  /** Maps a flat index to one in the step's output. If absent, the elements are in the same order. */
  getSourceIndex?: (index: number) => number;
  /** The zeros that a Pad node added at the top, left, bottom and right. The next convolution must absorb them. */
  padding?: { pads: number[]; nodeName: string };
}

export function checkUnpadded({ padding }: Pick<Activation, 'padding'>): void {
  if (padding)
    throw new Error(
      `the Pad node ${padding.nodeName} pads its input, which is supported only directly before a Conv node`,
    );
}

export function createStep(step: Step): Step {
  const channelCount = step.shape[1];
  if (!(channelCount >= 1 && channelCount <= MAX_CHANNELS))
    throw new RangeError(`the number of channels must be from 1 to ${MAX_CHANNELS}, not ${channelCount}`);
  return step;
}

/** Whether `map` keeps each of the `channelCount` input channels at its index. */
export const keepsChannelOrder = (map: ChannelMap, channelCount: number) =>
  map.length === channelCount && map.every(({ source }, index) => source === index);

/** Returns a step that applies `map` to `input`, or `input` itself if the map changes nothing. */
export function mapChannels(name: string, input: Step, map: ChannelMap): Step {
  if (keepsChannelOrder(map, input.shape[1]) && map.every(({ gain, offset }) => gain === 1 && offset === 0))
    return input;
  const shape = input.shape.with(1, map.length) as ImageShape;
  return createStep({ name, operation: { op: 'channelMap', map }, inputs: [input], shape });
}
