import { Buffers, readRegion } from '../../src/runtime/buffers.ts';
import { runWithErrorScopes } from '../../src/runtime/errors.ts';
import { createPlans } from '../../src/runtime/plan.ts';

/** Calls `callback` with upload, run and readback helpers for `device`, and frees their buffers afterwards. */
export async function runOnDevice(device, callback) {
  const buffers = new Buffers(device);
  const readBytes = (region) => readRegion(device, region, buffers.allocateStaging(region.sizeBytes));
  const floats = (values) => buffers.upload(Float32Array.from(values));
  try {
    return await callback({
      buffers,
      floats,
      readBytes,
      images: ({ images, width, height, values }) => ({
        images,
        width,
        height,
        region: values ? floats(values) : buffers.allocate(4 * images * width * height),
      }),
      readFloats: async (region) => new Float32Array(await readBytes(region)),
      async run(...dispatches) {
        const [plan] = await createPlans(buffers, [dispatches.flat()]);
        await runWithErrorScopes(device, () => plan.submit());
      },
    });
  } finally {
    buffers.destroy();
  }
}
