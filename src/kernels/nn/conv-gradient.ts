// The gradient of a convolution's parameters, in two stages. WGSL has no float atomics, so the backend first writes
// partial sums over chunks of pixels, and sum_partials.wgsl then adds the chunks in a fixed order.
import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv, clamp, roundUp } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import type { GradientOperands, PartialSums, Tensor } from './interfaces.ts';
import { CHANNEL_ALIGNMENT, computeShape, getTensorOptions } from './tensor.ts';

const THREADS = 64;
const MAX_PARTIAL_BYTES = 32 << 20;
const MAX_CHUNK_COUNT = 1024;

/**
 * The partial sums, and the options, parameters and buffers of weight_gradient_common.wgsl. `countChunks` maps the
 * number of pixel tiles to the preferred number of chunks.
 */
export function describeGradientOperands(
  { windowOperand, pointwiseOperand }: GradientOperands,
  tile: { rows: number; columns: number },
  countChunks: (tileCount: number) => number,
) {
  const { width, height, images, channels, path } = pointwiseOperand;
  const shapes = { windowOperand: computeShape(windowOperand), pointwiseOperand: computeShape(pointwiseOperand) };
  const tiles = [ceilDiv(width, tile.columns), ceilDiv(height, tile.rows)] as const;
  const columnCount = roundUp(channels, CHANNEL_ALIGNMENT);
  const chunkBytes = 4 * 9 * shapes.windowOperand.channels * columnCount;
  const maxChunkCount = clamp(Math.floor(MAX_PARTIAL_BYTES / chunkBytes), 1, MAX_CHUNK_COUNT);
  const chunkCount = Math.min(countChunks(tiles[0] * tiles[1] * images), maxChunkCount);
  const region = scratch(chunkCount * chunkBytes);
  return {
    weights: { region, chunkCount, columnCount },
    options: { ...getTensorOptions(path), STRIDE: windowOperand.width / width, ROWS: tile.rows },
    params: { ...shapes, tiles, chunks: chunkCount, partialColumns: columnCount },
    buffers: { partials: region, windowOperand: windowOperand.region, pointwiseOperand: pointwiseOperand.region },
  };
}

function describeBiasPartials(gradient: Tensor): { dispatches: Dispatch[]; biases: PartialSums } {
  const source = computeShape(gradient);
  const chunkPixels = Math.max(gradient.path.software ? 2048 : 512, ceilDiv(source.blockPixels, MAX_CHUNK_COUNT));
  const chunkCount = ceilDiv(source.blockPixels, chunkPixels);
  const region = scratch(4 * chunkCount * source.channels);
  const dispatch = createDispatch(shaders.biasGradient, {
    options: { ...getTensorOptions(gradient.path), THREADS },
    params: { source, chunkPixels },
    buffers: { partials: region, source: gradient.region },
    workgroups: [ceilDiv(gradient.channels, 4), chunkCount],
  });
  return { dispatches: [dispatch], biases: { region, chunkCount, columnCount: source.channels } };
}

export interface GradientBuffers {
  /** f32, in the order of the master weights. */
  gradient: Region;
  /** One u32, set to 1 if any sum is not finite. */
  overflowed: Region;
  /** The `TrainState`, which holds the loss scale. */
  state: Region;
}

interface ConvGradientDescriptor {
  transposed: boolean;
  /** 1, 4 or 9, the default. */
  taps?: number;
  input: Tensor;
  outputGradient: Tensor;
  gradientBuffers: GradientBuffers;
  /** The index of the layer's first weight in `gradientBuffers.gradient`. */
  firstParameter: number;
  accumulate: boolean;
}

/** The gradient of one convolution's weights and biases. */
export function describeConvGradient(descriptor: ConvGradientDescriptor): Dispatch[] {
  const { transposed, taps = 9, input, outputGradient, gradientBuffers, firstParameter, accumulate } = descriptor;
  const [windowOperand, pointwiseOperand] = transposed ? [outputGradient, input] : [input, outputGradient];
  const backend = input.path;
  const weightStage = backend.describeWeightPartials(
    // To a backend, every gradient with a stride of 2 is that of a transposed convolution.
    { windowOperand, pointwiseOperand, transposed: windowOperand.width > pointwiseOperand.width },
    { weightGradient: shaders.weightGradient, weightGradientMatrix: shaders.weightGradientMatrix },
  );
  const biasStage = weightStage.biases
    ? { dispatches: [], biases: weightStage.biases }
    : describeBiasPartials(outputGradient);
  const [{ weights }, { biases }] = [weightStage, biasStage];
  // With SPLITS of 1 the shader has no barrier, which is slow on a CPU driver.
  const options = backend.software ? { COLUMNS: THREADS, SPLITS: 1 } : { COLUMNS: 32, SPLITS: 8 };
  const reduction = createDispatch(shaders.sumPartials, {
    options,
    params: {
      windowChannels: windowOperand.channels,
      pointwiseChannels: pointwiseOperand.channels,
      partialRows: computeShape(windowOperand).channels,
      partialColumns: weights.columnCount,
      weightChunks: weights.chunkCount,
      biases: outputGradient.channels,
      biasColumns: biases.columnCount,
      biasChunks: biases.chunkCount,
      firstParameter,
      accumulate: Number(accumulate),
      taps,
    },
    buffers: { ...gradientBuffers, weightPartials: weights.region, biasPartials: biases.region },
    workgroups: [ceilDiv(windowOperand.channels * pointwiseOperand.channels, options.COLUMNS), taps + 1],
  });
  return [...weightStage.dispatches, ...biasStage.dispatches, reduction];
}
