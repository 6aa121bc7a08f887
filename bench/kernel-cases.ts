// The adapter's peak throughput, and single kernels. The kernels come from the table of cases that the tests check.
import { readFileSync } from 'node:fs';
import { createPlans } from '../src/runtime/plan.ts';
import type { Dispatch } from '../src/runtime/shader.ts';
import { prepareCase } from '../tests/support/cases.js';
import { createGpuTimer } from './measure.ts';
import type { BenchmarkCase, CaseContext, PreparedJob, PrepareJob } from './types.ts';

export const PEAK_ROW_NAMES = { arithmetic: 'peak f32 arithmetic', memory: 'peak copy' };

const prepareDispatches = async (
  { gpu }: CaseContext,
  dispatches: Dispatch[],
  details: Partial<PreparedJob>,
): Promise<PreparedJob> => ({
  timing: 'GPU',
  run: createGpuTimer(await createPlans(gpu.buffers, [dispatches])),
  ...details,
});

/** A dispatch of `NAME.wgsl` in this directory. Only the last buffer is writable. */
const createPlainDispatch = (
  { gpu }: CaseContext,
  name: string,
  sizesBytes: number[],
  workgroupCount: number,
): Dispatch => ({
  name,
  variantKey: name,
  source: () => readFileSync(new URL(`${name}.wgsl`, import.meta.url), 'utf8'),
  params: new Uint8Array(0),
  buffers: sizesBytes.map((sizeBytes, bufferIndex) => ({
    name: `buffer_${bufferIndex}`,
    index: bufferIndex + 1,
    writable: bufferIndex === sizesBytes.length - 1,
    region: gpu.buffers.allocate(sizeBytes),
  })),
  workgroups: [workgroupCount],
});

const prepareArithmeticPeak: PrepareJob = (context) => {
  const threadCount = context.isSoftware ? 2 ** 15 : 2 ** 21;
  const dispatch = createPlainDispatch(context, 'peak', [16 * threadCount], threadCount / 64);
  return prepareDispatches(context, [dispatch], { flops: 2 * threadCount * 1024 * 8 * 16 });
};

const prepareMemoryPeak: PrepareJob = (context) => {
  const sizeBytes = Math.min(context.device.limits.maxStorageBufferBindingSize, 2 ** 29);
  const dispatch = createPlainDispatch(
    context,
    'copy',
    [sizeBytes, sizeBytes],
    Math.floor(sizeBytes / (256 * 16 * 16)),
  );
  return prepareDispatches(context, [dispatch], { size: `${sizeBytes / 2 ** 20} MiB`, bytes: 2 * sizeBytes });
};

function createKernelCase(name: string, channels: number, outputs: number): BenchmarkCase {
  const prepare: PrepareJob = (context) => {
    // A software adapter gets a quarter of the pixels of the paper's frame.
    const divisor = (context.isSoftware ? 2 : 1) * (name.startsWith('transposed') ? 2 : 1);
    const size = { images: 1, width: 512 / divisor, height: 832 / divisor, channels };
    const { dispatches, flops } = prepareCase(name, { gpu: context.gpu, path: context.backend, size, outputs });
    const flopsByKernel = { [name.endsWith('weight gradient') ? 'weight_gradient' : 'conv']: flops };
    return prepareDispatches(context, dispatches, { flops, flopsByKernel, size: `${size.width} × ${size.height}` });
  };
  return { name: `${name}, ${channels} → ${outputs}`, prepare, allBackends: true };
}

export const PEAK_CASES: BenchmarkCase[] = [
  { name: PEAK_ROW_NAMES.arithmetic, prepare: prepareArithmeticPeak },
  { name: PEAK_ROW_NAMES.memory, prepare: prepareMemoryPeak },
];

export const KERNEL_CASES: BenchmarkCase[] = [
  createKernelCase('conv', 16, 16),
  createKernelCase('conv', 32, 32),
  createKernelCase('conv', 96, 64),
  createKernelCase('conv input gradient', 32, 32),
  createKernelCase('conv weight gradient', 32, 32),
  createKernelCase('transposed conv', 48, 48),
  { ...createKernelCase('transposed conv input gradient', 48, 48), longRunning: 'CPU' },
  { ...createKernelCase('transposed conv weight gradient', 48, 48), longRunning: 'CPU' },
];
