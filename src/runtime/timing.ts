import { readRegion, runWithBuffers } from './buffers.ts';
import { GpuError, runWithErrorScopes } from './errors.ts';
import { encodePass, type Plan } from './plan.ts';

/** The GPU time of one run of a plan. */
export async function measurePlanMs(plan: Plan): Promise<number> {
  const { device } = plan;
  if (!device.features.has('timestamp-query')) throw new GpuError('GPU timing needs the timestamp-query feature');
  const querySet = device.createQuerySet({ type: 'timestamp', count: 2 });
  return runWithBuffers(device, async (buffers) => {
    const resolved = buffers.allocate(16, GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC);
    await runWithErrorScopes(device, () => {
      const encoder = device.createCommandEncoder();
      const timestampWrites = { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
      encodePass(encoder, plan.commands, { timestampWrites });
      encoder.resolveQuerySet(querySet, 0, 2, resolved.memory, 0);
      device.queue.submit([encoder.finish()]);
    });
    const [startNs = 0n, endNs = 0n] = new BigUint64Array(
      await readRegion(device, resolved, buffers.allocateStaging(16)),
    );
    return Number(endNs - startNs) / 1e6;
  }).finally(() => querySet.destroy());
}
