import { availableParallelism } from 'node:os';
import type { InferenceSession } from 'onnxruntime-node';
import { exportOnnx } from '../../src/index.ts';
import type { StartInference } from './types.ts';

const createStarter =
  (provider: InferenceSession.ExecutionProviderConfig): StartInference =>
  async (_device, model, { width, height, values }, onnxFile) => {
    const ort = await import('onnxruntime-node');
    const session = await ort.InferenceSession.create(onnxFile ?? (await exportOnnx(model)), {
      executionProviders: [provider],
      graphOptimizationLevel: 'all',
      intraOpNumThreads: provider === 'cpu' ? availableParallelism() : 1,
      freeDimensionOverrides: { images: 1, height, width },
    });
    const input = new ort.Tensor(values, [1, 1, height, width]);
    return {
      run: async () => (await session.run({ input })).output.data as Float32Array,
      release: () => session.release(),
    };
  };

export const startCpuInference = createStarter('cpu');
/** onnxruntime bundles a separate Dawn, which selects the most capable adapter. */
export const createWebGpuStarter = (preferredLayout: 'NHWC' | 'NCHW') =>
  createStarter({ name: 'webgpu', preferredLayout, validationMode: 'disabled' });
