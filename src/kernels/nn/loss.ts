import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import { type BatchSize, countPixels, type Images } from '../images.ts';
import * as shaders from '../shaders.generated.ts';
import { groupIntoVec4s } from './dense.ts';

const THREADS = 128;

export const MAX_CLASS_WEIGHTS = 64;

const countValues = (size: BatchSize) => countPixels(size) * (size.planeCount ?? 1);

/** The number of (data loss, interface loss) pairs of f32 that a loss writes for targets of `size`. */
export const countLossPartials = (size: BatchSize) => ceilDiv(countValues(size), 8 * THREADS);

/** Writes one f32 for each crop to `cropWeights`: the inverse of its input's RMS error, to the power `exponent`. */
export const computeCropWeights = (inputs: Images, targets: Images, exponent: number, cropWeights: Region): Dispatch =>
  createDispatch(shaders.computeCropWeights, {
    options: { THREADS },
    params: { imagePixels: inputs.width * inputs.height, frameCount: inputs.frameCount ?? 1, exponent },
    buffers: { cropWeights, inputs: inputs.region, targets: targets.region },
    workgroups: [inputs.images],
  });

/** One chunk of a batch, which starts at its image `firstImage`. */
export interface LossOperands {
  outputs: Images;
  targets: Images;
  gradient: Images;
  firstImage: number;
  batchImageCount: number;
  /** For the whole batch. */
  partials: Region;
  state: Region;
}

function describeLossOperands({ outputs, targets, gradient, firstImage, batchImageCount, ...regions }: LossOperands) {
  const partialCount = countLossPartials(targets);
  return {
    params: {
      pixels: countValues(targets),
      batchPixels: countValues({ ...targets, images: batchImageCount }),
      firstPartial: (firstImage / targets.images) * partialCount,
    },
    buffers: { ...regions, gradient: gradient.region, outputs: outputs.region, targets: targets.region },
    workgroups: [partialCount] as const,
  };
}

export interface ErrorLossSettings {
  isAbsolute?: boolean;
  robustError?: number;
  /** From `computeCropWeights`, for the whole batch. */
  cropWeights?: Region;
  interfaces?: { weight: number; blurred: Images; weightMap: Images; weightMapExtrema: Region };
}

/** A loss of the differences between outputs and targets, and its gradient. */
export function describeErrorLoss(operands: LossOperands, settings: ErrorLossSettings): Dispatch {
  const { isAbsolute = false, robustError = Infinity, cropWeights, interfaces } = settings;
  const { params, buffers, workgroups } = describeLossOperands(operands);
  return createDispatch(shaders.loss, {
    options: { THREADS, INTERFACES: !!interfaces, CROP_WEIGHTS: !!cropWeights, ABSOLUTE: isAbsolute },
    params: {
      ...params,
      interfaceWeight: interfaces?.weight ?? 0,
      robustness: robustError ** -2,
      imagePixels: params.pixels / operands.targets.images,
      firstImage: operands.firstImage,
    },
    buffers: {
      ...buffers,
      blurred: interfaces?.blurred.region,
      interfaceWeightMap: interfaces?.weightMap.region,
      extrema: interfaces?.weightMapExtrema,
      cropWeights,
    },
    workgroups,
  });
}

/** The first detects specks and hairlines, and the second the spots that coarse speckle leaves. */
const INVENTION_SCALES = [
  { stridePx: 1, tolerance: 0.025 },
  { stridePx: 3, tolerance: 0.05 },
];

/** Adds the invention term of grey images to the partial sums and the gradient that `describeErrorLoss` wrote. */
export function describeInventionLoss(operands: LossOperands, weight: number): Dispatch[] {
  const { params, buffers, workgroups } = describeLossOperands(operands);
  const excess = scratch(4 * params.pixels);
  return INVENTION_SCALES.flatMap((scale) => {
    const describePass = (BACKWARD: boolean, source: Region, destination: Region) =>
      createDispatch(shaders.inventionLoss, {
        options: { THREADS, BACKWARD },
        params: {
          ...params,
          ...scale,
          weight: weight / scale.stridePx ** 2,
          size: [operands.targets.width, operands.targets.height],
        },
        buffers: { ...buffers, source, destination },
        workgroups,
      });
    return [describePass(false, buffers.outputs, excess), describePass(true, excess, buffers.gradient)];
  });
}

/** The softmax cross-entropy and its gradient. Each pixel or row of `targets` holds one label. */
export function describeCrossEntropy(
  operands: LossOperands,
  {
    classWeights = Array(MAX_CLASS_WEIGHTS).fill(1),
    ignoreLabel = -1,
  }: { classWeights?: number[]; ignoreLabel?: number },
): Dispatch {
  const { params, buffers, workgroups } = describeLossOperands(operands);
  const { outputs } = operands;
  return createDispatch(shaders.crossEntropy, {
    options: { THREADS },
    params: {
      ...params,
      classCount: countValues(outputs) / params.pixels,
      planePixels: outputs.planeCount ? outputs.width * outputs.height : 1,
      ignoreLabel,
      classWeights: groupIntoVec4s(classWeights),
    },
    buffers,
    workgroups,
  });
}
