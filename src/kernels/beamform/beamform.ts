import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv, listDivisors } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';

const THREADS = 64;
/** Reads per iteration of the delay-and-sum loop: FRAMES x CHANNELS is at most this. */
const READS_PER_ITERATION = 8;
/** The elements that share one computation of a transmit's path and weight in `delay_elements.wgsl`. */
export const DELAYED_ELEMENTS = 4;
/** Lavapipe stops an invocation's loops after 65,535 iterations in total. */
export const MAX_LOOP_ITERATIONS = 32_768;

/** The values of `Wavefront.form`. */
export const WAVE_FORMS = { plane: 0, diverging: 1, focused: 2 };

/** `taps` holds an odd number of complex values, centred on each result's sample. */
export function filterTraces(
  options: { COMPLEX_SOURCE: boolean; INT16_SOURCE: boolean; COMPLEX_RESULT: boolean; STRIDE: number },
  params: Omit<ShaderParams<typeof shaders.filterTraces>, 'lead'>,
  buffers: Record<'source' | 'result' | 'taps', Region>,
): Dispatch {
  const lead = (buffers.taps.sizeBytes / 8 - 1) / 2;
  const RUN = lead === 0 ? 1 : 8;
  return createDispatch(shaders.filterTraces, {
    options: { ...options, RUN, THREADS },
    params: { ...params, lead },
    buffers,
    workgroups: [ceilDiv(params.resultSamples, RUN * THREADS), params.traces, params.frames],
  });
}

/** The options, parameters and buffers of shaders/beamform/include/delay.wgsl. */
export interface DelayModel {
  options: { COMPLEX: boolean; CUBIC: boolean };
  params: Omit<ShaderParams<typeof shaders.delayAndSum>, 'firstElement'>;
  buffers: Record<'channelData' | 'elements' | 'waves' | 'columns' | 'chunk', Region> & {
    /** @internal One `Beam` for each transmit, if focused beams form zones or leave their scan lines. */
    beams?: Region;
  };
}

export function delayAndSum({ options, params, buffers }: DelayModel, COHERENCE: boolean, sums: Region): Dispatch {
  const FRAMES = listDivisors(params.frames).find((frames) => frames <= READS_PER_ITERATION) ?? 1;
  return createDispatch(shaders.delayAndSum, {
    options: {
      ...options,
      BEAMS: buffers.beams !== undefined,
      FRAMES,
      CHANNELS: Math.floor(READS_PER_ITERATION / FRAMES),
      COHERENCE,
      TAPERED: params.pedestal !== 1,
      THREADS,
    },
    params: { ...params, firstElement: 0 },
    buffers: { ...buffers, sums },
    workgroups: [ceilDiv(params.rows, THREADS), params.columns, params.frames / FRAMES],
  });
}

/** Delays the points that are within `MARGIN_ROWS` rows of an element's acceptance cone. */
export const delayChannels = (
  { options, params, buffers }: DelayModel,
  elements: { first: number; count: number },
  delayed: Region,
  MARGIN_ROWS = 1,
) =>
  createDispatch(shaders.delayChannels, {
    options: { ...options, BEAMS: buffers.beams !== undefined, ELEMENTS: DELAYED_ELEMENTS, MARGIN_ROWS, THREADS },
    params: { ...params, firstElement: elements.first },
    buffers: { ...buffers, delayed },
    workgroups: [ceilDiv(params.rows, THREADS), params.columns, ceilDiv(elements.count, DELAYED_ELEMENTS)],
  });

/** Writes 8 bytes of `apertures` for each point. */
export const findApertures = (
  { options, params, buffers: { elements, waves, columns, beams } }: DelayModel,
  apertures: Region,
) =>
  createDispatch(shaders.findApertures, {
    options: { ...options, BEAMS: beams !== undefined, THREADS },
    params: { ...params, firstElement: 0 },
    buffers: { elements, waves, columns, beams, apertures },
    workgroups: [ceilDiv(params.rows, THREADS), params.columns],
  });

/** Adds `weight` times the envelope of `values` to `compound`, or replaces it if `imageIndex` is 0. */
export function compoundEnvelopes(
  params: { weight: number; imageIndex: number },
  buffers: Record<'compound' | 'values', Region>,
): Dispatch {
  const count = buffers.values.sizeBytes / 8;
  const options = { THREADS: 256 };
  return createDispatch(shaders.compoundEnvelopes, {
    options,
    params: { ...params, count },
    buffers,
    workgroups: [ceilDiv(count, options.THREADS)],
  });
}

export function finishSums(COHERENCE: boolean, buffers: Record<'sums' | 'values', Region>): Dispatch {
  const count = buffers.sums.sizeBytes / 16;
  const options = { COHERENCE, THREADS: 256 };
  return createDispatch(shaders.finishSums, {
    options,
    params: { count },
    buffers,
    workgroups: [ceilDiv(count, options.THREADS)],
  });
}
