// The parts of a convolution that are the same for every backend.
import type { Dispatch } from '../../runtime/shader.ts';
import type { ConvLaunch, ConvMode } from './interfaces.ts';
import { computeShape, describeDestination } from './tensor.ts';

export const countTaps = (mode: ConvMode) => (mode === 'folded' ? 25 : 9);

/** The index in the 3 x 3 window of a tap of a kernel with `tapCount` taps. A smaller kernel starts at the centre. */
export const getWindowTap = (tap: number, tapCount: number) => (tapCount < 9 ? 4 + tap + (tap >> 1) : tap);

/** Whether each input position yields 2 x 2 output pixels. */
export const isUpsamplingMode = (mode: ConvMode) => mode === 'up' || mode === 'folded';

/** The options, parameters and buffers of conv_common.wgsl. */
export function describeConvOperands({ mode, source, destination, weights, bias, coarse, resumed }: ConvLaunch) {
  const { width, height } = isUpsamplingMode(mode) ? source : destination.tensor;
  const { options, params, buffers } = describeDestination(destination);
  return {
    options: { ...options, MODE: mode, BIASED: !!bias, RESUMED: !!resumed },
    params: {
      ...params,
      source: computeShape(source),
      coarse: computeShape(coarse ?? source),
      sites: [width, height] as const,
      slope: bias?.slope ?? 1,
    },
    buffers: { ...buffers, source: source.region, coarse: coarse?.region, weights, bias: bias?.region },
  };
}

/** Describes a convolution on the backend of its source tensor. */
export function describeConv(convolution: ConvLaunch): Dispatch[] {
  const { mode, coarse, source } = convolution;
  if (coarse && !(source.path.canAddUpsampledOnLoad && mode === 'same')) {
    throw new TypeError(`coarse needs the portable path and the mode same, not ${source.path.name} and ${mode}`);
  }
  return source.path.describeConv(convolution);
}
