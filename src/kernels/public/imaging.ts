// The beamforming stages of `speckless/kernels`. Each validates its arguments and calls the internal launcher.
import { checkArgument, createIntegerRule, OBJECT } from '../../runtime/arguments.ts';
import type { Region } from '../../runtime/buffers.ts';
import type { Dispatch, ShaderParams } from '../../runtime/shader.ts';
import * as beamform from '../beamform/beamform.ts';
import * as display from '../beamform/display.ts';
import * as shaders from '../shaders.generated.ts';
import { checkSurface, type Surface } from '../surface.ts';
import { BOOLEAN, COUNT, checkMembers, checkRegion, checkRegions, checkStruct } from './rules.ts';

/**
 * The members of the `Params` of `filter_traces.wgsl`; docs/kernels-wgsl.md explains each.
 * @interface
 */
export type FilterTracesParams = Omit<ShaderParams<typeof shaders.filterTraces>, 'lead'>;

/**
 * The `params` of a `DelayModel`: the members of the `Params` of `delay_and_sum.wgsl`.
 * @interface
 */
export type DelayParams = beamform.DelayModel['params'];

/**
 * The members of the `Params` of `detect_envelope.wgsl`.
 * @interface
 */
export type DetectEnvelopeParams = ShaderParams<typeof shaders.detectEnvelope>;

/**
 * The members of the `Params` of `scan_convert.wgsl`.
 * @interface
 */
export type ScanConvertParams = Omit<ShaderParams<typeof shaders.scanConvert>, 'range' | 'destinationRows'>;

/** `taps` holds an odd number of complex values, centred on each result's sample. */
export function filterTraces(
  options: { COMPLEX_SOURCE: boolean; INT16_SOURCE: boolean; COMPLEX_RESULT: boolean; STRIDE: number },
  params: FilterTracesParams,
  buffers: Record<'source' | 'result' | 'taps', Region>,
): Dispatch {
  const formatRules = { COMPLEX_SOURCE: BOOLEAN, INT16_SOURCE: BOOLEAN, COMPLEX_RESULT: BOOLEAN };
  checkMembers('options', options, { ...formatRules, STRIDE: createIntegerRule(1, 1024) });
  checkStruct('params', params, shaders.filterTraces.params.layout, ['lead']);
  const traceCount = params.traces * params.frames;
  const sourceSampleBytes = (options.COMPLEX_SOURCE ? 2 : 1) * (options.INT16_SOURCE ? 2 : 4);
  checkRegions('buffers', buffers, {
    source: sourceSampleBytes * (params.leadSamples + traceCount * params.sourceSamples),
    result: (options.COMPLEX_RESULT ? 8 : 4) * traceCount * params.resultSamples,
    taps: 8,
  });
  if (buffers.taps.sizeBytes % 16 !== 8) {
    throw new RangeError(`buffers.taps must hold an odd number of complex values, not ${buffers.taps.sizeBytes / 8}`);
  }
  return beamform.filterTraces(options, params, buffers);
}

/** `sums` holds 16 bytes for each pixel of each frame. */
export function delayAndSum(model: beamform.DelayModel, COHERENCE: boolean, sums: Region): Dispatch {
  checkArgument('model', model, OBJECT);
  const { options, params, buffers } = model;
  checkMembers('model.options', options, { COMPLEX: BOOLEAN, CUBIC: BOOLEAN });
  checkStruct('model.params', params, shaders.delayAndSum.params.layout, ['firstElement']);
  checkRegions('model.buffers', buffers, {
    channelData: (options.COMPLEX ? 8 : 4) * params.channels * params.samples * params.frames,
    elements: shaders.Element.sizeBytes * params.channels,
    waves: shaders.Wavefront.sizeBytes,
    columns: shaders.Column.sizeBytes * params.columns,
    chunk: shaders.TransmitChunk.sizeBytes,
  });
  checkArgument('COHERENCE', COHERENCE, BOOLEAN);
  checkRegion('sums', sums, 16 * params.frames * params.columns * params.rows);
  return beamform.delayAndSum(model, COHERENCE, sums);
}

/** Turns each of the `sums` of `delayAndSum` into one complex value. */
export function finishSums(COHERENCE: boolean, buffers: Record<'sums' | 'values', Region>): Dispatch {
  checkArgument('COHERENCE', COHERENCE, BOOLEAN);
  checkRegions('buffers', buffers, { sums: 16, values: buffers?.sums?.sizeBytes / 2 });
  return beamform.finishSums(COHERENCE, buffers);
}

/** `peakBits` must be zero beforehand. */
export function detectEnvelope(
  params: DetectEnvelopeParams,
  frames: number,
  buffers: Record<'iq' | 'envelope' | 'peakBits', Region>,
): Dispatch {
  checkStruct('params', params, shaders.detectEnvelope.params.layout);
  checkArgument('frames', frames, COUNT);
  const valueCount = frames * params.columns * params.rows;
  checkRegions('buffers', buffers, { iq: 8 * valueCount, envelope: 4 * valueCount, peakBits: 4 * frames });
  return display.detectEnvelope(params, frames, buffers);
}

/** The frames go one below another into `output`, over its format's full range. */
export function scanConvert(
  FAN: boolean,
  params: ScanConvertParams,
  frames: number,
  buffers: Record<'envelope' | 'peaks' | 'fixedWhite', Region>,
  output: Surface,
): Dispatch {
  checkArgument('FAN', FAN, BOOLEAN);
  checkStruct('params', params, shaders.scanConvert.params.layout, ['range', 'destinationRows']);
  checkArgument('frames', frames, COUNT);
  const envelope = 4 * frames * params.grid[0] * params.grid[1];
  checkRegions('buffers', buffers, { envelope, peaks: 4 * frames, fixedWhite: 4 });
  checkSurface('output', output, { width: params.size[0], height: frames * params.size[1] }, 'write');
  return display.scanConvert(FAN, params, frames, buffers, output);
}
