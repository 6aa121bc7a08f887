// The portable backend: direct convolution in f32, which needs no optional feature.
import type { Capabilities } from '../../../runtime/capabilities.ts';
import { createDispatch } from '../../../runtime/shader.ts';
import { ceilDiv, roundUp } from '../../../util/math.ts';
import * as shaders from '../../shaders.generated.ts';
import { countTaps, describeConvOperands } from '../conv.ts';
import { describeGradientOperands } from '../conv-gradient.ts';
import type { BackendProvider, ConvBackend, ConvMode } from '../interfaces.ts';
import { CHANNEL_ALIGNMENT } from '../tensor.ts';

interface PortableTuning extends Pick<ConvBackend, 'block' | 'threadRows' | 'software'> {
  /** The positions and output channels that one invocation accumulates in registers. Rows and columns are 1, 2 or 4. */
  convTiles: Record<ConvMode, { rows: number; columns: number; outputs: number }>;
  /** The input channels that a convolution loads per iteration. */
  channelsPerIteration: 1 | 4;
  /** The pixels that a weight gradient loads per iteration. */
  gradientTile: { rows: number; columns: number };
  /** The pixels that one partial sum of a weight gradient covers. */
  chunkPixels: number;
  /** The SIMD width of a CPU driver. */
  simdLaneCount?: number;
}

export interface PortableBackend extends ConvBackend, Omit<PortableTuning, keyof ConvBackend> {}

const THREADS = 64;

const GPU_TUNING: PortableTuning = {
  block: 4,
  threadRows: 1,
  software: false,
  chunkPixels: 128,
  channelsPerIteration: 4,
  convTiles: {
    same: { rows: 4, columns: 1, outputs: 8 },
    down: { rows: 2, columns: 1, outputs: 16 },
    up: { rows: 2, columns: 1, outputs: 8 },
    folded: { rows: 2, columns: 1, outputs: 8 },
  },
  gradientTile: { rows: 1, columns: 4 },
};

// A CPU driver compiles each per-invocation load to a gather. Tiles are therefore wide, a pixel's channels fill a cache
// line, and the loop body reads one channel per iteration so that it fits in the instruction cache.
const CPU_TUNING: PortableTuning = {
  block: 16,
  threadRows: 8,
  software: true,
  chunkPixels: 4096,
  channelsPerIteration: 1,
  convTiles: {
    same: { rows: 4, columns: 4, outputs: 8 },
    down: { rows: 2, columns: 2, outputs: 16 },
    up: { rows: 2, columns: 4, outputs: 8 },
    folded: { rows: 4, columns: 4, outputs: 4 },
  },
  gradientTile: { rows: 2, columns: 4 },
};

/** The output channels of one invocation's tile. Layers with few outputs get a narrower tile. */
export const countTileOutputs = ({ convTiles }: PortableBackend, mode: ConvMode, outputCount: number) =>
  Math.min(convTiles[mode].outputs, 2 ** Math.ceil(Math.log2(Math.max(outputCount, 4))));

/** On a CPU driver a workgroup is one SIMD vector, whose lanes share a window operand vec4 and load it as scalars. */
function chooseGradientWorkgroup({ simdLaneCount }: PortableBackend, pointwiseChannelCount: number) {
  if (!simdLaneCount) return { WIDTH: 4, THREADS: [4, 4, 4] as const };
  const WIDTH = pointwiseChannelCount > simdLaneCount ? CHANNEL_ALIGNMENT / simdLaneCount : 1;
  return { WIDTH, THREADS: [simdLaneCount, 1, 1] as const };
}

export const createPortableBackend = ({
  software,
  maxSubgroupSize,
}: Pick<Capabilities, 'software' | 'maxSubgroupSize'>): PortableBackend & { name: 'portable' } => ({
  name: 'portable',
  ...(software ? { ...CPU_TUNING, simdLaneCount: Math.min(maxSubgroupSize, 16) } : GPU_TUNING),
  bytesPerValue: 4,
  channelStep: 4,
  // Twice the widest tile, for convolutions of stride 2.
  rowAlignmentPixels: 8,
  canAddUpsampledOnLoad: true,

  /** `[output / tileOutputs][input][tap][output % tileOutputs]`. */
  getWeightLayout(mode, inputCount, outputCount) {
    const tileOutputs = countTileOutputs(this, mode, outputCount);
    const [paddedInputs, tapCount] = [roundUp(inputCount, this.channelStep), countTaps(mode)];
    return {
      length: tapCount * paddedInputs * roundUp(outputCount, tileOutputs),
      indexOf: (output, input, tap) =>
        ((Math.floor(output / tileOutputs) * paddedInputs + input) * tapCount + tap) * tileOutputs +
        (output % tileOutputs),
    };
  },

  describeConv(convolution) {
    const { options, params, buffers } = describeConvOperands(convolution);
    const { mode, coarse, destination } = convolution;
    const { channels, images } = destination.tensor;
    const { rows: ROWS, columns: COLUMNS } = this.convTiles[mode];
    const OUTPUTS = countTileOutputs(this, mode, channels);
    const tileCount = ceilDiv(params.sites[0], COLUMNS) * ceilDiv(params.sites[1], ROWS) * images;
    return [
      createDispatch(shaders.conv, {
        options: { ...options, ROWS, COLUMNS, OUTPUTS, STEP: this.channelsPerIteration, THREADS, COARSE: !!coarse },
        params,
        buffers,
        workgroups: [ceilDiv(channels, OUTPUTS), ceilDiv(tileCount, THREADS)],
      }),
    ];
  },

  describeWeightPartials(operands, { weightGradient }) {
    const { windowOperand, pointwiseOperand } = operands;
    const tile = this.gradientTile;
    const { weights, options, params, buffers } = describeGradientOperands(operands, tile, (tileCount) =>
      ceilDiv(tileCount * tile.rows * tile.columns, this.chunkPixels),
    );
    const workgroup = chooseGradientWorkgroup(this, pointwiseOperand.channels);
    const [x, y, z] = workgroup.THREADS;
    const dispatch = createDispatch(weightGradient, {
      options: { ...options, ...workgroup, COLUMNS: tile.columns },
      params,
      buffers,
      workgroups: [
        ceilDiv(pointwiseOperand.channels, x * workgroup.WIDTH),
        ceilDiv(windowOperand.channels, 4 * y),
        ceilDiv(weights.chunkCount, z),
      ],
    });
    return { dispatches: [dispatch], weights };
  },
});

export const PORTABLE_PROVIDER: BackendProvider<ConvBackend & { name: 'portable' }> = {
  name: 'portable',
  createBackend: createPortableBackend,
  isPreferred: () => true,
};
