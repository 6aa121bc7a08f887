// @unoptimized-shaders: only GPUs run these tiles in production, and lavapipe takes twice as long to optimize them.
import { describe, expect, test } from 'vitest';
import { scratchImages } from '../../src/kernels/images.ts';
import { createMatrixBackend } from '../../src/kernels/nn/backends/matrix.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { describeForward, loadNetwork } from '../../src/nn/passes.ts';
import { measureCaseError } from '../support/case-error.js';
import { CONV_CASES, prepareCase } from '../support/cases.js';
import { fullDevice, requireBackend, TARGETS } from '../support/gpu.js';
import { createRandomModel } from '../support/network.js';
import { runOnDevice } from '../support/toolkit.js';

describe('matrix tiles for hardware', () => {
  const { path: deviceBackend, tolerance } = TARGETS.find(({ name }) => name === 'matrix');
  const size = { images: 2, width: 19, height: 11, channels: 32 };
  const paperModel = createRandomModel(NETWORKS.paper);

  test.for(Object.keys(CONV_CASES))(
    '%s matches the reference with several rows and matrices per subgroup',
    async (name, context) => {
      requireBackend(context, deviceBackend);
      const path = { ...deviceBackend, rows: 2, tiles: 2, gradientTiles: 2, subgroups: 2, minWorkgroups: 1 };
      expect(await measureCaseError(name, { device: fullDevice, path }, { size, outputs: 32 })).toBeLessThan(tolerance);
    },
  );

  test.for(['conv', 'conv weight gradient'])(
    '%s matches the reference when subgroups are smaller than their maximum',
    async (name, context) => {
      requireBackend(context, deviceBackend);
      const path = { ...deviceBackend, subgroups: 2, maxSubgroupSize: 2 * deviceBackend.maxSubgroupSize };
      expect(await measureCaseError(name, { device: fullDevice, path }, { size })).toBeLessThan(tolerance);
    },
  );

  describe.each([
    { matrixSize: 16, subgroupSizes: [32, 32], tile: { rows: 4, tiles: 4, subgroups: 4 } },
    { matrixSize: 16, subgroupSizes: [32, 64], tile: { rows: 4, tiles: 2, subgroups: 4 } },
    { matrixSize: 16, subgroupSizes: [16, 32], tile: { rows: 2, tiles: 2, subgroups: 4 } },
    { matrixSize: 16, subgroupSizes: [8, 32], tile: { rows: 1, tiles: 1, subgroups: 4 } },
    { matrixSize: 16, subgroupSizes: [64, 128], tile: { rows: 4, tiles: 4, subgroups: 2 } },
    { matrixSize: 8, subgroupSizes: [32, 32], tile: { rows: 4, tiles: 4, subgroups: 4 } },
    { matrixSize: 8, subgroupSizes: [8, 32], tile: { rows: 4, tiles: 2, subgroups: 4 } },
  ])('matrices of $matrixSize, and subgroups of $subgroupSizes', ({ matrixSize, subgroupSizes, tile }) => {
    const [minSubgroupSize, maxSubgroupSize] = subgroupSizes;
    const path = {
      ...createMatrixBackend({ software: false, matrixSize, minSubgroupSize, maxSubgroupSize }),
      minWorkgroups: 1,
    };

    test('get the documented tile, whose shaders are valid WGSL', async (context) => {
      expect(path).toMatchObject(tile);
      requireBackend(context, deviceBackend);
      const dispatches = await runOnDevice(fullDevice, (gpu) => {
        const createFrame = () => scratchImages({ images: 1, width: 32, height: 32 });
        const forward = describeForward(loadNetwork(gpu.buffers, path, paperModel), createFrame(), createFrame());
        const cases = Object.keys(CONV_CASES).map((name) => prepareCase(name, { gpu, path, size, outputs: 64 }));
        // The paper network ends in a folded layer's four dispatches, two convolutions and the shuffle.
        return [...cases.map(({ dispatches }) => dispatches[0]), ...forward.slice(-7, -3)];
      });
      expect(dispatches.at(-2).name).toBe('correct_border');
      for (const dispatch of dispatches) {
        const { messages } = await fullDevice.createShaderModule({ code: dispatch.source() }).getCompilationInfo();
        expect(
          [...messages].map(({ message }) => message),
          dispatch.name,
        ).toEqual([]);
      }
    });
  });
});
