import { roundUp } from '../util/math.ts';
import { planArena, type Slot } from './arena.ts';
import { type Buffers, OFFSET_ALIGNMENT_BYTES, type Region, Scratch } from './buffers.ts';
import { GpuError, runWithErrorScopes } from './errors.ts';
import { formatMemoryCapSuffix } from './memory-cap.ts';
import { getOrCreatePipeline, getOrCreatePipelineSync, type Pipeline } from './pipelines.ts';
import type { Dispatch, Grid } from './shader.ts';
import { estimateCost, groupIntoSubmissions } from './submissions.ts';

export interface Command {
  name: string;
  taps: number;
  pipeline: GPUComputePipeline;
  bindGroup: GPUBindGroup;
  /** The workgroup counts of the next replay. */
  getWorkgroups(): Grid;
}

/** Each call costs about 1 µs in Dawn, so consecutive commands that share a pipeline set it once. */
export function encodePass(
  encoder: GPUCommandEncoder,
  commands: readonly Command[],
  descriptor?: GPUComputePassDescriptor,
): void {
  const pass = encoder.beginComputePass(descriptor);
  let currentPipeline: GPUComputePipeline | undefined;
  for (const { pipeline, bindGroup, getWorkgroups } of commands) {
    const workgroups = getWorkgroups();
    if (workgroups[0] === 0) continue;
    if (pipeline !== currentPipeline) pass.setPipeline(pipeline);
    currentPipeline = pipeline;
    pass.setBindGroup(0, bindGroup);
    pass.dispatchWorkgroups(workgroups[0], workgroups[1] ?? 1, workgroups[2] ?? 1);
  }
  pass.end();
}

/** Dispatches whose pipelines, buffers and bind groups have been created. Replaying a plan allocates nothing. */
export class Plan {
  readonly device: GPUDevice;
  readonly commands: readonly Command[];
  readonly #submissions: Command[][];

  constructor(device: GPUDevice, commands: readonly Command[]) {
    this.device = device;
    this.commands = commands;
    this.#submissions = groupIntoSubmissions(commands);
  }

  encode(encoder: GPUCommandEncoder): void {
    encodePass(encoder, this.commands);
  }

  /** Submits the commands in groups of limited cost, to stay below the operating system's GPU timeout. */
  submit(): void {
    for (const commands of this.#submissions) {
      const encoder = this.device.createCommandEncoder();
      encodePass(encoder, commands);
      this.device.queue.submit([encoder.finish()]);
    }
  }
}

function findExceededLimit(limits: GPUSupportedLimits, { buffers, workgroups }: Dispatch): string | undefined {
  if (workgroups.some((count = 1) => count > limits.maxComputeWorkgroupsPerDimension)) return 'workgroup count';
  if (buffers.some(({ region }) => region.sizeBytes > limits.maxStorageBufferBindingSize)) return 'binding size';
  const isTooLarge = ({ memory }: Region) => memory instanceof Scratch && memory.sizeBytes > limits.maxBufferSize;
  return buffers.some(({ region }) => isTooLarge(region)) ? 'buffer size' : undefined;
}

/** Whether every dispatch is within `limits`. Planners split their work until this is true. */
export const fitsLimits = (limits: GPUSupportedLimits, dispatches: readonly Dispatch[]) =>
  dispatches.every((dispatch) => findExceededLimit(limits, dispatch) === undefined);

/** Devices that Speckless creates have no bounds checks, so sizes must be validated here. */
export function checkLimits(device: GPUDevice, dispatches: readonly Dispatch[]): void {
  for (const dispatch of dispatches) {
    const limit = findExceededLimit(device.limits, dispatch);
    if (limit)
      throw new GpuError(
        `the kernel ${dispatch.name} exceeds this device's ${limit} limit${formatMemoryCapSuffix(device)}`,
      );
  }
}

const createFirstImageView = (texture: GPUTexture) =>
  texture.createView({ dimension: '2d', mipLevelCount: 1, arrayLayerCount: 1 });

function bindCommands(buffers: Buffers, dispatches: readonly Dispatch[], pipelines: readonly Pipeline[]): Command[] {
  const { device } = buffers;
  const slotsByScratch = planArena(dispatches);
  const buffersBySlot = new Map<Slot | undefined, GPUBuffer>();
  for (const slot of new Set(slotsByScratch.values())) buffersBySlot.set(slot, buffers.allocate(slot.sizeBytes).memory);
  const resolveBinding = ({ memory, offsetBytes, sizeBytes }: Region): GPUBufferBinding => ({
    buffer: memory instanceof Scratch ? (buffersBySlot.get(slotsByScratch.get(memory)) as GPUBuffer) : memory,
    offset: offsetBytes,
    size: sizeBytes,
  });

  const largestParamsBytes = dispatches.reduce((maxBytes, { params }) => Math.max(maxBytes, params.length), 1);
  const paramsStrideBytes = roundUp(largestParamsBytes, OFFSET_ALIGNMENT_BYTES);
  const allParams = new Uint8Array(dispatches.length * paramsStrideBytes);
  for (const [index, { params }] of dispatches.entries()) allParams.set(params, index * paramsStrideBytes);
  const uniforms = buffers.upload(allParams, GPUBufferUsage.UNIFORM).memory;

  return dispatches.map((dispatch, index) => {
    const { pipeline, layout } = pipelines[index] as Pipeline;
    const bindGroup = device.createBindGroup({
      label: dispatch.name,
      layout,
      entries: [
        { binding: 0, resource: { buffer: uniforms, offset: index * paramsStrideBytes, size: paramsStrideBytes } },
        ...dispatch.buffers.map(({ index, region }) => ({ binding: index, resource: resolveBinding(region) })),
        ...(dispatch.textures ?? []).map(({ index, texture }) => ({
          binding: index,
          resource: createFirstImageView(texture),
        })),
      ],
    });
    return {
      name: dispatch.name,
      taps: estimateCost(dispatch),
      pipeline,
      bindGroup,
      getWorkgroups: dispatch.activeWorkgroups ?? (() => dispatch.workgroups),
    };
  });
}

type Plans<Lists> = { [Index in keyof Lists]: Plan };

const splitIntoPlans = <Lists extends readonly (readonly Dispatch[])[]>(
  device: GPUDevice,
  lists: Lists,
  commands: Command[],
) => lists.map((list) => new Plan(device, commands.splice(0, list.length))) as Plans<Lists>;

/** One plan for each list of dispatches. They share one arena, whose buffers belong to `buffers`. */
export async function createPlans<const Lists extends readonly (readonly Dispatch[])[]>(
  buffers: Buffers,
  lists: Lists,
): Promise<Plans<Lists>> {
  const { device } = buffers;
  const dispatches = lists.flat() as Dispatch[];
  checkLimits(device, dispatches);
  const pipelines = await Promise.all(dispatches.map((dispatch) => getOrCreatePipeline(device, dispatch)));
  return splitIntoPlans(
    device,
    lists,
    await runWithErrorScopes(device, () => bindCommands(buffers, dispatches, pipelines)),
  );
}

/** The synchronous form, for small shaders. Device errors go to the caller's error scope. */
export function createPlansSync<const Lists extends readonly (readonly Dispatch[])[]>(
  buffers: Buffers,
  lists: Lists,
): Plans<Lists> {
  const { device } = buffers;
  const dispatches = lists.flat() as Dispatch[];
  checkLimits(device, dispatches);
  const pipelines = dispatches.map((dispatch) => getOrCreatePipelineSync(device, dispatch));
  return splitIntoPlans(device, lists, bindCommands(buffers, dispatches, pipelines));
}
