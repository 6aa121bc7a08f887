// The matrix backend: convolution as products of f16 subgroup matrices with f32 sums, which run on tensor cores.
import { scratch } from '../../../runtime/buffers.ts';
import { type Capabilities, readCapabilities } from '../../../runtime/capabilities.ts';
import { GpuError } from '../../../runtime/errors.ts';
import { createDispatch } from '../../../runtime/shader.ts';
import { ceilDiv, listDivisors, roundUp } from '../../../util/math.ts';
import * as shaders from '../../shaders.generated.ts';
import { countTaps, describeConvOperands, isUpsamplingMode } from '../conv.ts';
import { describeGradientOperands } from '../conv-gradient.ts';
import type { BackendProvider, ConvBackend } from '../interfaces.ts';
import { hasWrongF16Results } from '../self-test.ts';

export interface MatrixBackend extends ConvBackend {
  name: 'matrix';
  /** The side of a subgroup matrix. */
  size: 8 | 16;
  /** Subgroups per workgroup. */
  subgroups: number;
  maxSubgroupSize: number;
  /** The maximum image rows, and matrices of output channels, that one subgroup accumulates. */
  rows: number;
  tiles: number;
  /** The value of `tiles` for each tap of a weight gradient. */
  gradientTiles: number;
  /** Convolutions use smaller tiles, and weight gradients more chunks, to dispatch at least this many workgroups. */
  minWorkgroups: number;
}

/** WebGPU's default limit. */
const MAX_WORKGROUP_THREADS = 256;

/** About two for each multiprocessor of the largest GPUs. */
const GPU_MIN_WORKGROUPS = 256;
const SOFTWARE_MIN_WORKGROUPS = 8;

/** A device's largest tile is the first of these that fits its registers. docs/tuning.md gives the evidence. */
const DEVICE_TILES = [
  { rows: 4, tiles: 4, gradientTiles: 2 },
  { rows: 4, tiles: 2, gradientTiles: 1 },
  { rows: 2, tiles: 2, gradientTiles: 1 },
];
const SMALLEST_TILE = { rows: 1, tiles: 1, gradientTiles: 1 };

/** Upper limits on the members of `MatrixBackend` that have these names, for one dispatch. */
type TileLimits = readonly [rows: number, tiles: number, subgroups: number];

const CONV_TILE_LIMITS: TileLimits[] = [
  [4, 4, 4],
  [4, 2, 4],
  [2, 2, 4],
  [2, 1, 4],
  [1, 1, 1],
];
const GRADIENT_TILE_LIMITS: TileLimits[] = [
  [4, 2, 4],
  [4, 1, 4],
  [2, 1, 2],
  [1, 1, 1],
];

export const isMatrixBackend = (backend: ConvBackend): backend is MatrixBackend => backend.name === 'matrix';

/** The options of shaders/include/subgroup_matrix.wgsl. */
export const getMatrixOptions = ({ size, subgroups, maxSubgroupSize }: MatrixBackend) => ({
  SIZE: size,
  SUBGROUPS: subgroups,
  MAX_SUBGROUP_SIZE: maxSubgroupSize,
});

/** The largest number of matrices, up to `tiles`, that divides the number needed for `channelCount` channels. */
const countTileMatrices = ({ size, tiles }: MatrixBackend, channelCount: number) =>
  listDivisors(ceilDiv(channelCount, size)).find((matrixCount) => matrixCount <= tiles) ?? 1;

/** Describes a tile for each of `candidates`, and returns the first with `minWorkgroups` workgroups, or the last. */
function chooseTile<Tile extends { workgroups: readonly [number, number, number] }>(
  backend: MatrixBackend,
  candidates: readonly TileLimits[],
  describeTile: (limitedBackend: MatrixBackend) => Tile,
): Tile {
  // A CPU driver takes seconds to compile each variant, so it gets only the first.
  const tiles = candidates.slice(0, backend.software ? 1 : undefined).map(([rows, tiles, subgroups]) =>
    describeTile({
      ...backend,
      rows: Math.min(backend.rows, rows),
      tiles: Math.min(backend.tiles, tiles),
      subgroups: Math.min(backend.subgroups, subgroups),
    }),
  );
  return tiles.find(({ workgroups: [x, y, z] }) => x * y * z >= backend.minWorkgroups) ?? (tiles.at(-1) as Tile);
}

export function createMatrixBackend(capabilities: Capabilities): MatrixBackend {
  const { name, matrixSize: size, minSubgroupSize, maxSubgroupSize, software } = capabilities;
  if (!size) throw new GpuError(`${name} has no f16 subgroup matrices; use the portable kernels`);
  // Register spilling costs far more than a tile that is too small, so 128 is used only where it was measured.
  const maxSumsPerThread = minSubgroupSize === 32 && maxSubgroupSize === 32 ? 128 : 64;
  // CPU drivers take minutes to compile anything but the smallest tile.
  const largestTile = DEVICE_TILES.find(
    ({ rows, tiles }) => !software && rows * tiles * size ** 2 <= maxSumsPerThread * minSubgroupSize,
  );
  return {
    name: 'matrix',
    bytesPerValue: 2,
    block: 16,
    channelStep: size,
    // Twice the width of a tile, for convolutions of stride 2.
    rowAlignmentPixels: 2 * size,
    threadRows: 1,
    software,
    // Matrices are loaded directly from storage, so nothing can be added to their elements first.
    canAddUpsampledOnLoad: false,
    size,
    maxSubgroupSize,
    subgroups: Math.min(software ? 2 : 4, MAX_WORKGROUP_THREADS / maxSubgroupSize),
    minWorkgroups: software ? SOFTWARE_MIN_WORKGROUPS : GPU_MIN_WORKGROUPS,
    ...(largestTile ?? SMALLEST_TILE),

    /** `[input / size][tap][output][input % size]`. */
    getWeightLayout(mode, inputCount, outputCount) {
      const [paddedOutputs, tapCount] = [roundUp(outputCount, size), countTaps(mode)];
      return {
        length: tapCount * roundUp(inputCount, size) * paddedOutputs,
        indexOf: (output, input, tap) =>
          ((Math.floor(input / size) * tapCount + tap) * paddedOutputs + output) * size + (input % size),
      };
    },

    describeConv(convolution) {
      const { options, params, buffers } = describeConvOperands(convolution);
      const [width, height] = params.sites;
      const { channels, images } = convolution.destination.tensor;
      // An upsampling mode has four sums per position, so both its rows and its matrices are halved.
      const candidates = CONV_TILE_LIMITS.slice(isUpsamplingMode(convolution.mode) ? 2 : 0);
      const { workgroups, ...tile } = chooseTile(this, candidates, (limited) => {
        const TILES = countTileMatrices(limited, channels);
        const columnGroups = ceilDiv(width, size) * ceilDiv(channels, TILES * size);
        const workgroups = [columnGroups, ceilDiv(height, limited.rows * limited.subgroups), images] as const;
        return { ...getMatrixOptions(limited), ROWS: limited.rows, TILES, workgroups };
      });
      return [createDispatch(shaders.convMatrix, { options: { ...options, ...tile }, params, buffers, workgroups })];
    },

    describeWeightPartials(operands, { weightGradientMatrix }) {
      const { windowOperand, pointwiseOperand, transposed } = operands;
      return chooseTile({ ...this, tiles: this.gradientTiles }, GRADIENT_TILE_LIMITS, (limited) => {
        const TILES = countTileMatrices(limited, pointwiseOperand.channels);
        const [x, y] = [ceilDiv(pointwiseOperand.channels, TILES * size), ceilDiv(windowOperand.channels, size)];
        const { weights, options, params, buffers } = describeGradientOperands(
          operands,
          { rows: limited.rows, columns: size },
          (tileCount) => Math.min(ceilDiv(limited.minWorkgroups, x * y), ceilDiv(tileCount, limited.subgroups)),
        );
        const { chunkCount, columnCount } = weights;
        const biases = transposed ? undefined : { ...weights, region: scratch(4 * chunkCount * columnCount) };
        const workgroups = [x, y, chunkCount] as const;
        const dispatch = createDispatch(weightGradientMatrix, {
          options: { ...options, ...getMatrixOptions(limited), TILES, BIASED: !transposed },
          params,
          buffers: { ...buffers, biasPartials: biases?.region },
          workgroups,
        });
        return { dispatches: [dispatch], weights, biases, workgroups };
      });
    },
  };
}

export const MATRIX_PROVIDER: BackendProvider<MatrixBackend> = {
  name: 'matrix',
  createBackend: createMatrixBackend,
  isPreferred: ({ matrixSize, software }) => !!matrixSize && !software,
  // Subgroup matrices are experimental, so the driver must compute one convolution correctly, on its largest tile.
  hasWrongResults(device) {
    const backend: MatrixBackend = { ...createMatrixBackend(readCapabilities(device)), minWorkgroups: 1 };
    return hasWrongF16Results(device, backend);
  },
};
