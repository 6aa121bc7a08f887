import { type Acquisition, countTransmitValues } from '../data/acquisition.ts';
import { TransmitChunk } from '../kernels/shaders.generated.ts';
import { checkOptions, NOT_NULL, type OptionRules } from '../runtime/arguments.ts';
import type { BufferRegion, Buffers } from '../runtime/buffers.ts';
import { checkSpan, createAlignedBinding } from '../runtime/spans.ts';
import { createArray, splitIntoChunks } from '../util/math.ts';
import { type BoundChunk, countTransmitsPerChunk } from './channel-buffer.ts';

const VALUE_BYTES = { float32: 4, int16: 2 };

/** One frame of channel data in the caller's buffer: `[transmit][channel][sample]`, with I and Q interleaved. */
export interface ChannelSpan {
  /** It needs the usage STORAGE. */
  buffer: GPUBuffer;
  /** In bytes, a multiple of the sample size; 0 by default. */
  offset?: number;
  /** `float32` by default. */
  format?: keyof typeof VALUE_BYTES;
}

const SPAN_RULES: OptionRules<ChannelSpan> = { buffer: NOT_NULL, offset: NOT_NULL, format: NOT_NULL };

/**
 * Splits each of `frameCount` consecutive frames at `span` into chunks that each fit one binding. Validation errors
 * start with `name`.
 */
export function bindChannelFrames(
  buffers: Buffers,
  acquisition: Acquisition,
  name: string,
  span: ChannelSpan,
  frameCount: number,
): BoundChunk[][] {
  const { buffer, offset = 0, format = 'float32' } = span ?? {};
  if (!Object.hasOwn(VALUE_BYTES, format))
    throw new TypeError(`${name}.format must be float32 or int16, not ${format}`);
  const sampleBytes = VALUE_BYTES[format] * (acquisition.carrier ? 2 : 1);
  const transmits = acquisition.transmits.length;
  const transmitBytes = VALUE_BYTES[format] * countTransmitValues(acquisition);
  const sizeBytes = frameCount * transmits * transmitBytes;
  checkSpan(`${name}.`, span, { usage: 'STORAGE', alignmentBytes: sampleBytes, sizeBytes });
  checkOptions(span, SPAN_RULES, [], name);

  const chunks = splitIntoChunks(transmits, countTransmitsPerChunk(buffers.device.limits, acquisition, 1));
  const chunkRegions = chunks.map((chunk) => buffers.uploadStructs(TransmitChunk, [chunk]));
  return createArray(frameCount, (frame) =>
    chunks.map(({ first, count }, index) => {
      const startBytes = offset + (frame * transmits + first) * transmitBytes;
      const { region, leadBytes } = createAlignedBinding(buffer, startBytes, count * transmitBytes);
      const chunk = chunkRegions[index] as BufferRegion;
      return { data: region, format, leadSamples: leadBytes / sampleBytes, transmits: count, chunk };
    }),
  );
}

/** Calls `bindChannelFrames` for one frame. */
export const bindChannelSpan = (buffers: Buffers, acquisition: Acquisition, name: string, span: ChannelSpan) =>
  bindChannelFrames(buffers, acquisition, name, span, 1).flat();
