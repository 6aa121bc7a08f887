import { runWithErrorContext } from '../data/schema.ts';
import { MAX_COLUMNS } from '../kernels/nn/dense.ts';
import { checkArgument, createEnumRule, createIntegerRule, createTypeRule } from '../runtime/arguments.ts';
import { parseNetwork } from './graph.ts';
import type { Layer, Network } from './network.ts';

export interface LayerOptions {
  /** By default, the layer's weights or type, followed by its index. */
  name?: string;
}

/** Each value becomes `gain` x value + `offset`. The defaults are 1 and 0. */
export interface AffineOptions extends LayerOptions {
  gain?: number;
  offset?: number;
}

export interface ShuffleOptions extends AffineOptions {
  /** Each square of this many pixels is one pixel of the network, with more channels. 1 by default. */
  factor?: 1 | 2 | 4;
}

export interface WeightOptions extends LayerOptions {
  /** Names the tensors `WEIGHTS.weight` and `WEIGHTS.bias`. Layers that give the same name share them. */
  weights?: string;
}

export interface ConvOptions extends WeightOptions {
  /** `relu` by default. */
  activation?: 'relu' | 'none';
  /** Makes the activation LeakyReLU, with this slope below zero. */
  slope?: number;
}

/** Appends layers to a network. Each method returns the new layer's name, for use as a later layer's input. */
export class NetworkBuilder {
  readonly layers: Layer[] = [];

  /** Appends a layer as a network's JSON holds it. */
  addLayer(layer: Layer): string {
    this.layers.push(layer);
    return layer.name;
  }

  /** The first layer for images, of 1 channel by default. With `frames`, it reads consecutive grey frames instead. */
  addInput(options: ShuffleOptions & { channels?: number; frames?: 3 | 5 } = {}): string {
    return this.#addLayer('pixelUnshuffle', [], { name: 'pixels', factor: 1, gain: 1, offset: 0 }, options);
  }

  /** The last layer for images. The output has the channels of `input`, divided by `factor` squared. */
  addOutput(input: string, options: ShuffleOptions = {}): string {
    return this.#addLayer('pixelShuffle', [input], { name: 'result', factor: 1, gain: 1, offset: 0 }, options);
  }

  /** The first layer for a table. Each column becomes its gain x value + its offset. */
  addTableInput(columnCount: number, options: LayerOptions & { gains?: number[]; offsets?: number[] } = {}): string {
    checkArgument('columnCount', columnCount, createIntegerRule(1, MAX_COLUMNS));
    const { gains = Array(columnCount).fill(1) } = options;
    checkArgument('gains.length', gains.length, { ...createEnumRule([columnCount]), expected: `${columnCount}` });
    return this.#addLayer('features', [], { name: 'features', gains, offsets: Array(columnCount).fill(0) }, options);
  }

  /** The last layer for a table. */
  addTableOutput(input: string, options: AffineOptions = {}): string {
    return this.#addLayer('values', [input], { name: 'values', gain: 1, offset: 0 }, options);
  }

  /** A convolution with a bias, 3 x 3 by default. A `stride` of 2 halves the size; a `kernelSize` of 2 needs it. */
  addConv(
    input: string,
    channels: number,
    options: ConvOptions & { kernelSize?: 1 | 2 | 3; stride?: 1 | 2 } = {},
  ): string {
    return this.#addConv('conv', input, channels, options);
  }

  /** A transposed convolution with a bias, 3 x 3 by default, that doubles the size. */
  addTransposedConv(input: string, channels: number, options: ConvOptions & { kernelSize?: 2 | 3 } = {}): string {
    return this.#addConv('transposedConv', input, channels, options);
  }

  /** A fully connected layer with a bias, and by default ReLU. Each of `groups` reads only its part of the input. */
  addDense(
    input: string,
    channels: number,
    options: WeightOptions & { activation?: 'relu' | 'tanh' | 'none'; groups?: number } = {},
  ): string {
    return this.#addWeightedLayer('dense', input, { channels, groups: 1, activation: 'relu' }, options);
  }

  /** The maximum of each 2 x 2 block. */
  addMaxPool(input: string, options: LayerOptions = {}): string {
    return this.#addLayer('maxPool', [input], {}, options);
  }

  /** The mean of each 2 x 2 block. */
  addAveragePool(input: string, options: LayerOptions = {}): string {
    return this.#addLayer('averagePool', [input], {}, options);
  }

  /** Doubles the size by repeating each pixel or, in the mode `bilinear`, by interpolating as PyTorch does. */
  addUpsample(
    input: string,
    { mode = 'nearest', ...options }: LayerOptions & { mode?: 'nearest' | 'bilinear'; alignCorners?: boolean } = {},
  ): string {
    this.#checkChoice('mode', mode, ['nearest', 'bilinear']);
    return mode === 'nearest'
      ? this.#addLayer('upsample', [input], {}, options)
      : this.#addLayer('bilinearUpsample', [input], { alignCorners: false }, options);
  }

  /** ReLU or, with a `slope` below zero, LeakyReLU. */
  addRelu(input: string, options: LayerOptions & { slope?: number } = {}): string {
    return this.#addLayer('relu', [input], { slope: 0 }, options);
  }

  addSigmoid(input: string, options: LayerOptions = {}): string {
    return this.#addLayer('sigmoid', [input], {}, options);
  }

  addTanh(input: string, options: LayerOptions = {}): string {
    return this.#addLayer('tanh', [input], {}, options);
  }

  /** Over the channels. The loss `softmaxCrossEntropy` takes logits, so it needs no such layer. */
  addSoftmax(input: string, options: LayerOptions = {}): string {
    return this.#addLayer('softmax', [input], {}, options);
  }

  addSum(first: string, second: string, options: LayerOptions = {}): string {
    return this.#addLayer('add', [first, second], {}, options);
  }

  /** The channels of `first`, then those of `second`. It is fastest if `first` has a multiple of 16. */
  addConcat(first: string, second: string, options: LayerOptions = {}): string {
    return this.#addLayer('concat', [first, second], {}, options);
  }

  #checkChoice(key: string, value: unknown, choices: string[]): void {
    runWithErrorContext(`layer at index ${this.layers.length}`, () =>
      checkArgument(key, value, createEnumRule(choices)),
    );
  }

  /** `parseNetwork` validates the result, so an unknown option is an error there. */
  #addLayer(op: Layer['op'], inputs: string[], defaults: object, options: object): string {
    const definedOptions = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    return this.addLayer({ op, name: `${op}_${this.layers.length}`, inputs, ...defaults, ...definedOptions } as Layer);
  }

  #addWeightedLayer(op: Layer['op'], input: string, defaults: object, options: WeightOptions): string {
    const { name = `${options.weights ?? op}_${this.layers.length}` } = options;
    return this.#addLayer(op, [input], { name, weights: name, ...defaults }, options);
  }

  #addConv(op: Layer['op'], input: string, channels: number, { activation = 'relu', ...options }: ConvOptions): string {
    this.#checkChoice('activation', activation, options.slope === undefined ? ['relu', 'none'] : ['relu']);
    return this.#addWeightedLayer(op, input, { channels, slope: activation === 'relu' ? 0 : 1 }, options);
  }
}

/**
 * Calls `addLayers` with a builder, and returns the validated network. The result is plain data: as JSON, it is the file
 * that `speckless train --network` takes.
 */
export function defineNetwork(name: string, addLayers: (builder: NetworkBuilder) => unknown): Network {
  checkArgument('addLayers', addLayers, createTypeRule('function'));
  const builder = new NetworkBuilder();
  addLayers(builder);
  return parseNetwork({ name, layers: builder.layers });
}
