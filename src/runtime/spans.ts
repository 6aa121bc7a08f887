// Byte ranges of the caller's buffers.

import { roundUp } from '../util/math.ts';
import { type BufferRegion, OFFSET_ALIGNMENT_BYTES } from './buffers.ts';

export interface BufferSpan {
  buffer: GPUBuffer;
  offset?: number;
}

interface SpanRequirements {
  usage: 'STORAGE' | 'COPY_SRC' | 'COPY_DST';
  alignmentBytes: number;
  sizeBytes: number;
}

/** Throws unless `span` meets the requirements. `prefix`, such as `output.`, precedes member names in the message. */
export function checkSpan(
  prefix: string,
  span: BufferSpan,
  { usage, alignmentBytes, sizeBytes }: SpanRequirements,
): void {
  const { buffer, offset = 0 } = span ?? {};
  if (!(buffer?.usage & GPUBufferUsage[usage])) {
    throw new TypeError(`${prefix}buffer must be a GPUBuffer with the usage ${usage}`);
  }
  if (!(offset >= 0 && offset % alignmentBytes === 0)) {
    throw new TypeError(`${prefix}offset must be a multiple of ${alignmentBytes}, not ${offset}`);
  }
  const requiredBytes = roundUp(offset + sizeBytes, 4);
  if (buffer.size < requiredBytes)
    throw new TypeError(`${prefix}buffer must hold ${requiredBytes} bytes, not ${buffer.size}`);
}

/** The smallest aligned binding that covers the byte range, which starts `alignmentOffsetBytes` into it. */
export function createAlignedBinding(memory: GPUBuffer, startBytes: number, sizeBytes: number) {
  const alignmentOffsetBytes = startBytes % OFFSET_ALIGNMENT_BYTES;
  const region: BufferRegion = {
    memory,
    offsetBytes: startBytes - alignmentOffsetBytes,
    sizeBytes: roundUp(alignmentOffsetBytes + sizeBytes, 4),
  };
  return { region, leadBytes: alignmentOffsetBytes };
}

/** Validates `span`, and returns a function that encodes a copy of the region into it. */
export function createCopyEncoder(prefix: string, span: BufferSpan, { memory, offsetBytes, sizeBytes }: BufferRegion) {
  checkSpan(prefix, span, { usage: 'COPY_DST', alignmentBytes: 4, sizeBytes });
  const { buffer, offset = 0 } = span;
  return (encoder: GPUCommandEncoder) => encoder.copyBufferToBuffer(memory, offsetBytes, buffer, offset, sizeBytes);
}
