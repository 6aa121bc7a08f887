// The vector backend's convolutions. Every mode is made of 3 x 3 convolutions of stride 1, one for each phase.
import { type Region, scratch } from '../../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../../runtime/shader.ts';
import { ceilDiv, createArray, roundUp } from '../../../util/math.ts';
import * as shaders from '../../shaders.generated.ts';
import { isUpsamplingMode } from '../conv.ts';
import type { ConvLaunch, ConvMode, ConvWeights, Tensor, TransformedWeights } from '../interfaces.ts';
import { CHANNEL_ALIGNMENT, computeShape, getTensorOptions, scratchTensor } from '../tensor.ts';
import { countTileOutputs, type PortableBackend } from './portable.ts';
import { describeSubsampling, type Phase } from './vector-resample.ts';

const TILE = { rows: 2, columns: 4 };
const WINOGRAD_POINT_COUNT = (TILE.rows + 2) * (TILE.columns + 2);
/** The inputs of a narrow pass, and the most outputs of a narrow layer. */
const NARROW_CHANNELS = 4;
const ALL_BITS = 0xffffffff;

/** The taps that each phase takes; see transform_weights.wgsl, and conv_common.wgsl for the modes. */
const TAPS_BY_MODE = {
  same: { tapCount: 3, tapStride: 1, firstTap: 0, phaseStep: 0 },
  down: { tapCount: 3, tapStride: 2, firstTap: -1, phaseStep: 1 },
  up: { tapCount: 3, tapStride: 2, firstTap: -1, phaseStep: -1 },
  folded: { tapCount: 5, tapStride: 2, firstTap: 0, phaseStep: -1 },
};

const listPhases = (mode: ConvMode) => createArray(mode === 'same' ? 1 : 4, (index): Phase => [index & 1, index >> 1]);

export interface VectorTuning {
  laneCount: number;
  /** Whether a whole block of inputs is one pass. Its shader is faster than that of 4 inputs, but compiles more slowly. */
  hasWidePasses: boolean;
}

/** Inputs that do not fill a block get narrow passes, so that no pass reads an unwritten channel. */
const countWideInputs = ({ hasWidePasses }: VectorTuning, inputCount: number) =>
  hasWidePasses ? inputCount - (inputCount % CHANNEL_ALIGNMENT) : 0;

function listPasses(tuning: VectorTuning, inputCount: number): { firstInput: number; inputCount: number }[] {
  const passes = [];
  for (let firstInput = 0; firstInput < inputCount; firstInput += passes.at(-1)?.inputCount ?? 0) {
    const isWide = firstInput < countWideInputs(tuning, inputCount);
    passes.push({ firstInput, inputCount: isWide ? CHANNEL_ALIGNMENT : NARROW_CHANNELS });
  }
  return passes;
}

/** The dimensions of transformed weights. */
function computeLayout({ mode, inputCount, outputCount, tapCount = 9 }: Omit<ConvWeights, 'weights'>) {
  // Each phase of a 2 x 2 kernel with a stride of 2 has one tap.
  const isPointwise = tapCount === 1 || (tapCount === 4 && mode !== 'same');
  const pointCount = isPointwise ? 1 : WINOGRAD_POINT_COUNT;
  const blockOutputs = outputCount > NARROW_CHANNELS ? CHANNEL_ALIGNMENT : NARROW_CHANNELS;
  return {
    isPointwise,
    pointCount,
    blockOutputs,
    blockCount: ceilDiv(outputCount, CHANNEL_ALIGNMENT),
    paddedInputs: roundUp(inputCount, NARROW_CHANNELS),
    vec4sPerInput: (pointCount * blockOutputs) / 4,
  };
}

export function describeWeightTransform(
  backend: PortableBackend,
  tuning: VectorTuning,
  convWeights: ConvWeights,
  allocate: (sizeBytes: number) => Region,
): TransformedWeights {
  const { mode, weights, outputCount } = convWeights;
  const { pointCount, blockOutputs, blockCount, paddedInputs, vec4sPerInput } = computeLayout(convWeights);
  const phaseCount = listPhases(mode).length;
  const region = allocate(16 * phaseCount * blockCount * paddedInputs * vec4sPerInput);
  const groupSize = countTileOutputs(backend, mode, outputCount);
  const dispatch = createDispatch(shaders.transformWeights, {
    options: { LANES: tuning.laneCount },
    params: {
      inputCount: paddedInputs,
      wideInputCount: countWideInputs(tuning, paddedInputs),
      outputCount,
      groupSize,
      blockOutputs,
      pointCount,
      ...TAPS_BY_MODE[mode],
    },
    buffers: { transformed: region, weights },
    workgroups: [blockCount, paddedInputs, phaseCount],
  });
  return { dispatch, region, tapCount: convWeights.tapCount };
}

/** conv_vector.wgsl has one addend and one gate, so it serves a forward pass or a backward one, but not a mixture. */
export function fitsVectorConv({ bias, resumed, destination: { gate, accumulate } }: ConvLaunch): boolean {
  const isMixed = (gate || accumulate) && (bias || resumed);
  const hasLeakySlope = !bias || (bias.slope >= 0 && bias.slope <= 1);
  return gate?.slope !== 'tanh' && !isMixed && hasLeakySlope;
}

export function describeVectorConv(
  backend: PortableBackend,
  tuning: VectorTuning,
  convolution: ConvLaunch,
): Dispatch[] {
  const { mode, source, weights, bias, resumed } = convolution;
  const { tensor, gate, accumulate } = convolution.destination;
  const size = { mode, inputCount: source.channels, outputCount: tensor.channels };
  const transformed =
    convolution.transformed ?? describeWeightTransform(backend, tuning, { ...size, weights }, scratch);
  const layout = computeLayout({ ...size, tapCount: transformed.tapCount });
  const { blockCount, paddedInputs, vec4sPerInput } = layout;
  const passes = listPasses(tuning, paddedInputs);
  const isUpsampling = isUpsamplingMode(mode);
  const phases = listPhases(mode);

  function describePhase(input: Tensor, phase: Phase, phaseIndex: number): Dispatch[] {
    const rowTileCount = ceilDiv(input.height, TILE.rows);
    return passes.map(({ firstInput, inputCount }, passIndex) => {
      // The phases of an upsampling mode write different pixels, and those of `down` add to the same ones.
      const isFirst = passIndex === 0 && (isUpsampling || phaseIndex === 0);
      const isLast = passIndex === passes.length - 1 && (isUpsampling || phaseIndex === phases.length - 1);
      // An accumulated gradient must not be gated, so then each pass gates its own terms.
      const passGate = isLast || accumulate ? gate : undefined;
      const passBias = isLast ? bias : undefined;
      const slope = Number((passGate ?? passBias)?.slope ?? 1);
      return createDispatch(shaders.convVector, {
        options: {
          ...getTensorOptions(backend),
          LANES: tuning.laneCount,
          INPUTS: inputCount,
          OUTPUTS: layout.blockOutputs,
          GATED: !!passGate,
          POINTWISE: layout.isPointwise,
        },
        params: {
          source: computeShape(input),
          destination: computeShape(tensor),
          firstInput,
          firstWeight: (phaseIndex * blockCount * paddedInputs + firstInput) * vec4sPerInput,
          weightStride: paddedInputs * vec4sPerInput,
          rowTileCount,
          phase: isUpsampling ? phase : [0, 0],
          outputStride: isUpsampling ? 2 : 1,
          resumedMask: !isFirst || resumed || accumulate ? ALL_BITS : 0,
          biasVec4Count: passBias ? ceilDiv(tensor.channels, 4) : 0,
          slope,
          resumedSlope: accumulate ? 1 : slope,
          zero: 0,
        },
        buffers: {
          destination: tensor.region,
          source: input.region,
          weights: transformed.region,
          ...(passGate ? { gate: passGate.activations.region } : { bias: passBias?.region ?? transformed.region }),
        },
        workgroups: [ceilDiv(input.width, TILE.columns), blockCount, rowTileCount * tensor.images],
      });
    });
  }

  return [
    ...(convolution.transformed ? [] : [transformed.dispatch]),
    ...phases.flatMap((phase, phaseIndex) => {
      if (mode !== 'down') return describePhase(source, phase, phaseIndex);
      const subsampled = scratchTensor(source.path, { ...tensor, channels: source.channels });
      return [
        describeSubsampling(tuning.laneCount, source, subsampled, phase),
        ...describePhase(subsampled, phase, phaseIndex),
      ];
    }),
  ];
}
