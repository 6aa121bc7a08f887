import { MAX_SCATTERERS } from '../kernels/sim/echo.ts';
import { checkArgument, checkOptions, createIntegerRule, NOT_NULL, OBJECT, type Rule } from '../runtime/arguments.ts';
import { readFloatsInto, runWithBuffers } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { checkSpan } from '../runtime/spans.ts';
import type { BufferPool } from '../util/buffer-pool.ts';

/** Scatterers in the caller's buffer, laid out as a WGSL `array<vec4f>`. */
export interface ScattererSpan {
  /** Needs the usage `COPY_SRC`. */
  buffer: GPUBuffer;
  /** In bytes; a multiple of 4. */
  offset?: number;
  /** The number of scatterers. By default, the rest of the buffer. */
  count?: number;
}

/** Four f32 values for each scatterer: x, y and z in millimetres, and an amplitude. */
export type Scatterers = Float32Array | GPUBuffer | ScattererSpan;

const SCATTERER_BYTES = 16;

const SCATTERERS: Rule = {
  expected: `a Float32Array of x, y, z and amplitude, or a GPUBuffer of them, for at most ${MAX_SCATTERERS}`,
  accepts: (value) =>
    value instanceof Float32Array
      ? value.length % 4 === 0 && value.length <= 4 * MAX_SCATTERERS
      : OBJECT.accepts(value) && !ArrayBuffer.isView(value) && ['buffer', 'usage'].some((key) => key in Object(value)),
};
const SPAN_RULES = { buffer: NOT_NULL, offset: NOT_NULL, count: createIntegerRule(0, MAX_SCATTERERS) };

/** Validates `span`, and returns the size of its scatterers in bytes. */
function measureSpan(span: ScattererSpan): number {
  checkOptions(span, SPAN_RULES, [], 'scatterers');
  const { buffer, offset = 0, count } = span;
  checkSpan('scatterers.', span, { usage: 'COPY_SRC', alignmentBytes: 4, sizeBytes: SCATTERER_BYTES * (count ?? 0) });
  const sizeBytes = count === undefined ? buffer.size - offset : SCATTERER_BYTES * count;
  if (sizeBytes % SCATTERER_BYTES !== 0 || sizeBytes > SCATTERER_BYTES * MAX_SCATTERERS) {
    throw new RangeError(
      `without scatterers.count, the buffer must hold ${SCATTERER_BYTES} bytes each for at most ${MAX_SCATTERERS} scatterers, not ${sizeBytes} bytes`,
    );
  }
  return sizeBytes;
}

/**
 * Validates `scatterers`, and copies them to the host, which sorts them. The copy is made or submitted synchronously,
 * so it sees the work that the caller has submitted, and the caller may overwrite the source as soon as this returns.
 */
export function copyScatterers(
  device: GPUDevice,
  scatterers: Scatterers,
  pool: BufferPool,
): Promise<Float32Array<ArrayBuffer>> {
  checkArgument('scatterers', scatterers, SCATTERERS);
  const acquireCopy = (sizeBytes: number) => new Float32Array(pool.acquireBuffer(sizeBytes), 0, sizeBytes / 4);
  if (scatterers instanceof Float32Array) {
    const copy = acquireCopy(scatterers.byteLength);
    copy.set(scatterers);
    return Promise.resolve(copy);
  }
  const span = 'buffer' in scatterers ? scatterers : { buffer: scatterers };
  const region = { memory: span.buffer, sizeBytes: measureSpan(span), offsetBytes: span.offset ?? 0 };
  return runWithBuffers(device, async (buffers) => {
    let staging!: GPUBuffer;
    const allocation = runWithErrorScopes(device, () => {
      staging = buffers.allocateStaging(region.sizeBytes);
    });
    const copy = acquireCopy(region.sizeBytes);
    // Awaiting `allocation` first would delay the copy.
    await Promise.all([allocation, staging && readFloatsInto(device, region, staging, copy)]);
    return copy;
  });
}
