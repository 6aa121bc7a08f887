import type { Acquisition } from '../data/acquisition.ts';
import { checkSurface, getSurfaceResource, type Surface } from '../kernels/surface.ts';
import { checkOptions, NOT_NULL, OBJECT, type OptionRules } from '../runtime/arguments.ts';
import { type Buffers, writeRegion } from '../runtime/buffers.ts';
import type { Destroyable } from '../runtime/lifetime.ts';
import type { AdjustablePass } from '../runtime/passes.ts';
import { createPlansSync } from '../runtime/plan.ts';
import { createCopyEncoder } from '../runtime/spans.ts';
import { countTransmitsPerChunk } from './channel-buffer.ts';
import { bindChannelSpan, type ChannelSpan } from './channel-span.ts';
import { describeDisplay, encodeWhiteEnvelope } from './display.ts';
import type { ImagingSettings } from './settings.ts';
import { describeSummation } from './summation.ts';

export interface GreyScale {
  /** The envelope value that maps to white. The default, 0, selects each frame's peak. */
  whiteEnvelope?: number;
}

export interface BeamformPassOptions extends GreyScale {
  input: ChannelSpan;
  /** Receives the B-mode image, which has the size of the view, over the format's full range. */
  output?: Surface;
  /** Receives `[column][row]` of (re, im) as f32, on the scan. The buffer needs the usage COPY_DST. */
  iq?: { buffer: GPUBuffer; offset?: number };
}

/** A beamforming pass whose input and output are on the GPU. */
export type BeamformPass = AdjustablePass<GreyScale>;

const GREY_SCALE_RULES: OptionRules<GreyScale> = { whiteEnvelope: NOT_NULL };
const PASS_RULES: OptionRules<BeamformPassOptions> = { ...GREY_SCALE_RULES, input: OBJECT, output: OBJECT, iq: OBJECT };

function checkOutputs({ view }: ImagingSettings, { input, output, iq }: BeamformPassOptions): void {
  if (!output && !iq) throw new TypeError('output or iq must be given');
  if (output) checkSurface('output', output, view, 'write');
  if (output && getSurfaceResource(output) === input.buffer)
    throw new TypeError('output must not share a buffer with input');
}

/** Plans a pass, and allocates its intermediate buffers from `buffers`. */
export function bindBeamformPass(
  buffers: Buffers,
  acquisition: Acquisition,
  settings: ImagingSettings,
  options: BeamformPassOptions,
): Omit<BeamformPass, keyof Destroyable> {
  checkOptions(options, PASS_RULES, ['input']);
  const { device } = buffers;
  const { input, output, iq, whiteEnvelope = 0 } = options;
  const chunks = bindChannelSpan(buffers, acquisition, 'input', input);
  checkOutputs(settings, options);
  const transmits = countTransmitsPerChunk(device.limits, acquisition, 1);
  const summation = describeSummation({ buffers, acquisition, frames: 1, transmits }, settings);
  const copyIq = iq && createCopyEncoder('iq.', iq, summation.iq);
  const display = output && describeDisplay(buffers, settings, summation.iq, 1, output);
  const [plan] = createPlansSync(buffers, [[...summation.describeBoundFrame(chunks), ...(display?.dispatches ?? [])]]);
  function update(greyScale: GreyScale): void {
    checkOptions(greyScale, GREY_SCALE_RULES);
    const white = greyScale.whiteEnvelope;
    if (display && white !== undefined) writeRegion(device, display.fixedWhite, encodeWhiteEnvelope(white));
  }
  update({ whiteEnvelope });

  return {
    update,
    encode(encoder) {
      if (display) encoder.clearBuffer(display.peaks.memory);
      plan.encode(encoder);
      copyIq?.(encoder);
    },
  };
}
