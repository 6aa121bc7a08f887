import { checkArgument, checkDevice, createObjectRule } from './arguments.ts';
import { type BufferRegion, buildWithBuffers, OFFSET_ALIGNMENT_BYTES } from './buffers.ts';
import { Lifetime } from './lifetime.ts';
import type { Pass } from './passes.ts';
import { createPlans } from './plan.ts';
import type { Dispatch } from './shader.ts';
import { checkSpan } from './spans.ts';

/** Returns a range of the caller's storage buffer, by default all of it, for use as a kernel's binding. */
export function regionOf(buffer: GPUBuffer, offset = 0, size = buffer?.size - offset): BufferRegion {
  checkSpan('', { buffer, offset }, { usage: 'STORAGE', alignmentBytes: OFFSET_ALIGNMENT_BYTES, sizeBytes: size });
  if (!(size > 0 && size % 4 === 0)) throw new TypeError(`size must be a positive multiple of 4, not ${size}`);
  return { memory: buffer, offsetBytes: offset, sizeBytes: size };
}

/** Compiles `dispatches`, and creates their uniforms, scratch memory and bind groups. They run in order. */
export async function createPass(
  device: GPUDevice,
  dispatches: Dispatch | readonly (Dispatch | readonly Dispatch[])[],
): Promise<Pass> {
  checkDevice(device);
  const flattened = [dispatches].flat(2);
  for (const [index, dispatch] of flattened.entries()) {
    checkArgument(
      `dispatches[${index}]`,
      dispatch,
      createObjectRule("a launcher's result", 'source', 'params', 'workgroups'),
    );
  }
  return buildWithBuffers(device, async (buffers) => {
    const [plan] = await createPlans(buffers, [flattened]);
    const lifetime = new Lifetime(device, 'pass', buffers);
    const { encode } = lifetime.bind(() => ({ encode: (encoder: GPUCommandEncoder) => plan.encode(encoder) }));
    return { encode, ...lifetime.disposers };
  });
}
