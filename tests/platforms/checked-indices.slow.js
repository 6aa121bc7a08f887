// `openDevice` disables bounds checks, so every kernel's indices must be in range, with any adapter's tile sizes.
import { describe, expect, test } from 'vitest';
import { choosePath } from '../../src/kernels/nn/backend.ts';
import { spread } from '../../src/kernels/nn/resample.ts';
import { scratchTensor } from '../../src/kernels/nn/tensor.ts';
import { scratch } from '../../src/runtime/buffers.ts';
import { CONV_CASES, OTHER_CASES, PORTABLE_CASES, prepareCase } from '../support/cases.js';
import { openInstrumentedDevice } from '../support/instrumented-device.js';
import { runOnDevice } from '../support/toolkit.js';
import { SHADER_JOBS } from './shader-jobs.js';

describe.each([false, true])("with an H100's tiles: %s", async (emulateH100) => {
  const { device, takeFaults } = await openInstrumentedDevice({ emulateH100 });
  const path = choosePath(device, 'portable');
  const size = { images: 2, width: 13, height: 7, channels: 5 };

  test('a tensor that is too short is detected', async () => {
    const tensor = scratchTensor(path, size);
    await runOnDevice(device, (gpu) => gpu.run(spread({ ...tensor, region: scratch(64) }, { tensor })));
    expect(await takeFaults()).toEqual(['an index out of range']);
  });

  test.each(SHADER_JOBS)('$name stays in range', async ({ run }) => {
    await run(device, path);
    expect(await takeFaults()).toEqual([]);
  });

  test.each(Object.keys({ ...CONV_CASES, ...PORTABLE_CASES, ...OTHER_CASES }))('%s stays in range', async (name) => {
    await runOnDevice(device, (gpu) => gpu.run(prepareCase(name, { gpu, path, size, outputs: 19 }).dispatches));
    expect(await takeFaults()).toEqual([]);
  });
});
