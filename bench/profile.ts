// Times every dispatch on a device, by encoding each in a separate compute pass with timestamp queries.
import { readRegion, runWithBuffers } from '../src/runtime/buffers.ts';
import { computeSum } from '../src/util/math.ts';
import type { DispatchProfile, PreparedJob, Profile, TimedRun } from './types.ts';

/** WebGPU's limit on the size of a query set. */
const MAX_QUERY_COUNT = 4096;

const readTimestampsNs = (device: GPUDevice, querySet: GPUQuerySet) =>
  runWithBuffers(device, async (buffers) => {
    const resolved = buffers.allocate(8 * MAX_QUERY_COUNT, GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC);
    const encoder = device.createCommandEncoder();
    encoder.resolveQuerySet(querySet, 0, MAX_QUERY_COUNT, resolved.memory as GPUBuffer, 0);
    device.queue.submit([encoder.finish()]);
    return new BigUint64Array(await readRegion(device, resolved, buffers.allocateStaging(resolved.sizeBytes)));
  });

/** Returns the dispatches that `run` encodes, in order, each with its GPU time. */
async function timeDispatches(
  device: GPUDevice,
  run: TimedRun,
  boundBytes: WeakMap<GPUBindGroup, number>,
): Promise<DispatchProfile[]> {
  const dispatches: Omit<DispatchProfile, 'ms'>[] = [];
  const querySets: GPUQuerySet[] = [];
  function allocateTimestamps(): GPUComputePassTimestampWrites {
    const index = (2 * dispatches.length) % MAX_QUERY_COUNT;
    if (index === 0) querySets.push(device.createQuerySet({ type: 'timestamp', count: MAX_QUERY_COUNT }));
    return {
      querySet: querySets[querySets.length - 1],
      beginningOfPassWriteIndex: index,
      endOfPassWriteIndex: index + 1,
    };
  }
  const createEncoder = device.createCommandEncoder;
  device.createCommandEncoder = (descriptor) => {
    const encoder = createEncoder.call(device, descriptor);
    const beginPass = encoder.beginComputePass.bind(encoder);
    let pipeline: GPUComputePipeline;
    let bindGroup: GPUBindGroup;
    // Implements only the methods that a plan calls.
    const passProxy = {
      setPipeline(nextPipeline: GPUComputePipeline) {
        pipeline = nextPipeline;
      },
      setBindGroup(_index: number, nextBindGroup: GPUBindGroup) {
        bindGroup = nextBindGroup;
      },
      dispatchWorkgroups(...grid: [x: number, y?: number, z?: number]) {
        const pass = beginPass({ timestampWrites: allocateTimestamps() });
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup);
        pass.dispatchWorkgroups(...grid);
        pass.end();
        dispatches.push({ kernel: bindGroup.label, grid, bytes: boundBytes.get(bindGroup) ?? 0 });
      },
      end() {},
    };
    encoder.beginComputePass = () => passProxy as GPUComputePassEncoder;
    return encoder;
  };
  await run();
  device.createCommandEncoder = createEncoder;

  const timestampsNs: bigint[] = [];
  for (const querySet of querySets) timestampsNs.push(...(await readTimestampsNs(device, querySet)));
  return dispatches.map((dispatch, index) => ({
    ...dispatch,
    ms: Number(timestampsNs[2 * index + 1] - timestampsNs[2 * index]) / 1e6,
  }));
}

/** Totals for each kernel, slowest first. Kernels that match the same key of `flopsByKernel` are merged. */
function sumByKernel(dispatches: DispatchProfile[], { flopsByKernel = {}, repeatsPerRun = 1 }: PreparedJob) {
  const prefixes = Object.keys(flopsByKernel);
  const groups = Map.groupBy(
    dispatches,
    ({ kernel }) => prefixes.find((prefix) => kernel.startsWith(prefix)) ?? kernel,
  );
  return Array.from(groups, ([key, group]) => ({
    kernel: [...new Set(group.map(({ kernel }) => kernel))].join(' + '),
    count: group.length / repeatsPerRun,
    ms: computeSum(group.map(({ ms }) => ms)) / repeatsPerRun,
    bytes: computeSum(group.map(({ bytes }) => bytes)) / repeatsPerRun,
    flops: flopsByKernel[key],
  })).sort((a, b) => b.ms - a.ms);
}

/** Returns a function that profiles one run of a job. Call this before any bind group is created on `device`. */
export function createProfiler(device: GPUDevice) {
  const boundBytes = new WeakMap<GPUBindGroup, number>();
  const createBindGroup = device.createBindGroup.bind(device);
  device.createBindGroup = (descriptor: GPUBindGroupDescriptor) => {
    const bindGroup = createBindGroup(descriptor);
    const sizesBytes = Array.from(descriptor.entries, ({ resource }) =>
      'buffer' in resource ? (resource.size ?? 0) : 0,
    );
    boundBytes.set(bindGroup, computeSum(sizesBytes));
    return bindGroup;
  };
  return async (job: PreparedJob): Promise<Profile | undefined> => {
    if (job.skipProfile) return undefined;
    const dispatches = await timeDispatches(device, job.run, boundBytes);
    return {
      kernels: sumByKernel(dispatches, job),
      dispatches: dispatches.slice(0, dispatches.length / (job.repeatsPerRun ?? 1)),
    };
  };
}
