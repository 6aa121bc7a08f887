import { type BoundChunk, ChannelBuffer } from '../../beamform/channel-buffer.ts';
import { buildWithBackend, choosePath, type KernelPath } from '../../kernels/nn/backend.ts';
import { isMatrixBackend } from '../../kernels/nn/backends/matrix.ts';
import { PairTile, TransmitElement, TransmitEvent } from '../../kernels/shaders.generated.ts';
import {
  CLUSTER_STEP,
  type EchoTuning,
  synthesizeTransmits,
  TILE_ELEMENTS,
  TILE_PAIRS,
  type TraceAxis,
} from '../../kernels/sim/echo.ts';
import { computeVectorSpectraBytes, PASS_SCATTERERS } from '../../kernels/sim/echo-vector.ts';
import { type Buffers, getMaxBindingBytes, readRegion, sliceRegion, writeRegion } from '../../runtime/buffers.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import type { RunControl } from '../../runtime/control.ts';
import { retryWithSmallerChunks, runWithErrorScopes } from '../../runtime/errors.ts';
import { createPlans, type Plan } from '../../runtime/plan.ts';
import type { Dispatch } from '../../runtime/shader.ts';
import { clamp, convertDbToAmplitude, splitIntoChunks } from '../../util/math.ts';
import type { TransmitPlan } from '../setup/sequence.ts';
import { type BatchContext, type BatchRunner, createBatchRunner } from './batch-runner.ts';
import { type BatchCapacity, packBatches } from './batches.ts';
import { createCellSorter, type SortedScatterers } from './cells.ts';
import { createElementModel, createPhysics, padElements } from './element-model.ts';
import { listUsedTiles, planTraces } from './transmits.ts';
import { type EchoWindow, EchoWindows } from './windows.ts';

/**
 * Converts scatterers to channel data in two steps: it sums their echoes into one trace per element pair, and then
 * synthesizes each transmit from those traces. shaders/sim/include/cluster.wgsl defines the terms.
 */
export interface EchoEngine {
  output: ChannelBuffer;
  /** The work of the last batch of scatterers, and of one chunk of transmits; for profiling. */
  plans: readonly Plan[];
  /**
   * Replaces the pair traces with those of these (x, y, z, amplitude) values. `noiseKey` seeds the electronic noise.
   * It may modify `scatterers`.
   */
  loadScatterers(scatterers: Float32Array, noiseKey: readonly [number, number], control?: RunControl): Promise<void>;
  /** Submits the synthesis of the current chunk of `output`. */
  submitTransmits(): void;
  /** Returns the dispatches that synthesize one chunk of transmits into `destination`. */
  describeTransmits(destination: BoundChunk): Dispatch[];
}

const MAX_TRACE_BYTES = 4 * 2 ** 30;
const MAX_BATCH_CLUSTERS = 1024;
const MAX_BATCH_SCATTERERS = 2 ** 18;
/** The initial value of every `BatchCapacity` field; enough for a binding of one subgroup matrix. */
const INITIAL_CAPACITY = 16;
/** After an allocation fails, the batch size is halved, down to this minimum. */
const MIN_BATCH_BYTES = 1 << 20;
/** Approximately, for one scatterer and one pair: a complex product at each of 100 frequencies. */
const MACS_PER_ECHO = 400;
/** With fewer tiles, a pass of the vector backend has too little work to repay its dispatch. */
const MIN_VECTOR_TILES = 6;
/** The host waits for the GPU after this many batches, which bounds the queue and lets a run be stopped. */
const BATCHES_IN_FLIGHT = 16;

/** `receive.noiseDb` is relative to one element's far-field echo from a unit scatterer at half of `receive.depthMm`. */
function computeNoiseRms({ setup: { probe, receive } }: TransmitPlan): number {
  const echo = ((probe.widthMm * probe.heightMm) / (Math.PI * receive.depthMm)) ** 2;
  return receive.noiseDb === undefined ? 0 : echo * convertDbToAmplitude(receive.noiseDb);
}

/** Splits the tiles among as many buffers as the device's limits need. */
function allocateTraceGroups(buffers: Buffers, tiles: PairTile[], axis: TraceAxis, tilesPerGroup: number) {
  const blocks = axis.elements / TILE_ELEMENTS;
  return splitIntoChunks(tiles.length, tilesPerGroup).map(({ first, count }) => {
    const groupTiles = tiles.slice(first, first + count);
    const tileIndices = new Int32Array(blocks ** 2).fill(-1);
    for (const [index, { firstRow, firstColumn }] of groupTiles.entries())
      tileIndices[(firstRow * blocks + firstColumn) / TILE_ELEMENTS] = index;
    const traces = buffers.allocate(4 * count * TILE_PAIRS * axis.samples);
    return {
      tileCount: count,
      buffers: { tiles: buffers.uploadStructs(PairTile, groupTiles), tileIndices: buffers.upload(tileIndices), traces },
    };
  });
}

function countTilesPerGroup(limits: GPUSupportedLimits, axis: TraceAxis, maxFrequencies: number, tiles: number) {
  const tileBytes = 4 * TILE_PAIRS * axis.samples;
  if (tiles * tileBytes > MAX_TRACE_BYTES) {
    throw new RangeError(
      `this setup's ${tiles * TILE_PAIRS} element pairs of ${axis.samples} samples are past the limit of 4 GiB; use fewer receive.elements or less depth`,
    );
  }
  const spectrumBytes = computeVectorSpectraBytes(maxFrequencies, 1);
  return clamp(Math.floor(getMaxBindingBytes(limits) / Math.max(tileBytes, spectrumBytes)), 1, tiles);
}

const getScattererStep = ({ kernels }: BatchContext) =>
  kernels.matrixBackend?.size ?? (kernels.laneCount ? PASS_SCATTERERS : CLUSTER_STEP);

/** The largest batch whose responses and spectra each fit `budgetBytes`. It holds at least one cluster. */
function computeMaxCapacity(context: BatchContext, budgetBytes: number): BatchCapacity {
  const { kernels, axis, groups, maxFrequencies } = context;
  return {
    clusters: kernels.laneCount ? 1 : MAX_BATCH_CLUSTERS,
    scatterers: MAX_BATCH_SCATTERERS,
    responseRows: Math.max(Math.floor(budgetBytes / (8 * axis.elements)), getScattererStep(context) * maxFrequencies),
    frequencies: Math.max(Math.floor(budgetBytes / (8 * TILE_PAIRS * (groups[0]?.tileCount ?? 1))), maxFrequencies),
  };
}

const CAPACITY_KEYS = ['clusters', 'scatterers', 'responseRows', 'frequencies'] as const;
const mapCapacity = (getValue: (key: keyof BatchCapacity) => number) =>
  Object.fromEntries(CAPACITY_KEYS.map((key) => [key, getValue(key)])) as Record<keyof BatchCapacity, number>;

/** `downstreamCost` is the estimated cost of the caller's dispatches per transmit of the output. */
export async function createEchoEngine(
  buffers: Buffers,
  plan: TransmitPlan,
  tuning: EchoTuning,
  downstreamCost = 0,
): Promise<EchoEngine> {
  const { device } = buffers;
  const { acquisition } = plan;
  const { axis, oversampling, transmitElements, lists } = planTraces(plan);
  const tiles = listUsedTiles(plan);
  const windows = new EchoWindows(
    padElements(acquisition),
    createPhysics(plan),
    plan.pulse,
    axis,
    tiles.length * TILE_PAIRS,
  );
  const sortScatterers = createCellSorter(windows.rules);
  const { frequencies: maxFrequencies, halfSamples: maxHalfSamples } = windows.windows.at(-1) as EchoWindow;
  const tilesPerGroup = countTilesPerGroup(device.limits, axis, maxFrequencies, tiles.length);

  const synthesisCost = acquisition.channels * acquisition.samples * Math.max(...lists.map(({ count }) => count));

  const { model, groups, output, gains, transmitBuffers, staging } = await runWithErrorScopes(device, () => ({
    model: createElementModel(buffers, plan),
    groups: allocateTraceGroups(buffers, tiles, axis, tilesPerGroup),
    output: new ChannelBuffer(buffers, acquisition, 1, Math.max(synthesisCost, downstreamCost)),
    gains: buffers.upload(windows.gains),
    transmitBuffers: {
      transmits: buffers.uploadStructs(TransmitEvent, lists),
      transmitElements: buffers.uploadStructs(TransmitElement, transmitElements),
      noiseKey: buffers.allocate(8),
    },
    staging: buffers.allocateStaging(4),
  }));

  const synthesisParams = {
    ...acquisition,
    traceSamples: axis.samples,
    blocks: axis.elements / TILE_ELEMENTS,
    noiseRms: computeNoiseRms(plan),
  };
  const describeTransmits = ({ data: channelData, leadSamples, chunk, transmits }: BoundChunk) =>
    groups.map((group, index) =>
      synthesizeTransmits(
        { OVERSAMPLING: oversampling, FIRST: index === 0 },
        { ...synthesisParams, leadSamples },
        { ...group.buffers, ...transmitBuffers, channelData, chunk },
        transmits,
      ),
    );

  // The batch buffers start at INITIAL_CAPACITY, so that the kernels compile now, and grow on demand.
  const batchBuffers = buffers.createChild();
  const [synthesisPlan] = await createPlans(buffers, [describeTransmits(output)]);
  const backendChoice = tuning.kernels ?? 'portable';
  function createContext(backend: KernelPath): BatchContext {
    const matrixBackend = isMatrixBackend(backend) ? backend : undefined;
    const laneCount = backend.name === 'vector' ? readCapabilities(device).maxSubgroupSize : undefined;
    const kernels = { ...tuning, matrixBackend, laneCount };
    return { kernels, model, axis, gains, groups, maxFrequencies, maxHalfSamples };
  }
  const initial = await buildWithBackend(device, backendChoice, async (backend) => {
    const context = createContext(backend);
    const capacity = mapCapacity(() => INITIAL_CAPACITY);
    return { context, runner: await createBatchRunner(batchBuffers, context, capacity) };
  });
  let { context } = initial;
  let runner: BatchRunner | undefined = initial.runner;
  const plans = [runner.plan, synthesisPlan];
  // The vector backend streams the responses, so it gains more from splitting fewer cells than from fitting the cache.
  const getInitialBudgetBytes = () =>
    Math.min((context.kernels.laneCount ? 2 : 1) * tuning.batchBytes, getMaxBindingBytes(device.limits));
  let budgetBytes = getInitialBudgetBytes();

  /** The vector shaders repay their compilation only for many scatterers, so the backend is chosen for each list. */
  function selectContext(scattererCount: number): void {
    const macCount = MACS_PER_ECHO * scattererCount * tiles.length * TILE_PAIRS;
    const backend = choosePath(device, backendChoice, tiles.length < MIN_VECTOR_TILES ? 0 : macCount);
    const selected = backend.name === 'vector' ? createContext(backend) : initial.context;
    if (selected.kernels.laneCount === context.kernels.laneCount) return;
    [context, runner] = [selected, undefined];
    budgetBytes = getInitialBudgetBytes();
  }

  const findRunner = (used: BatchCapacity) =>
    CAPACITY_KEYS.every((key) => used[key] <= (runner?.capacity[key] ?? 0)) ? runner : undefined;

  async function growRunner(used: BatchCapacity, maxCapacity: BatchCapacity): Promise<BatchRunner> {
    const current = runner?.capacity;
    runner = undefined;
    batchBuffers.destroy();
    const capacity = mapCapacity((key) => clamp(2 * used[key], current?.[key] ?? 0, maxCapacity[key]));
    runner = await createBatchRunner(batchBuffers, context, capacity);
    plans[0] = runner.plan;
    return runner;
  }

  async function sumEchoes(sorted: SortedScatterers, { signal, onProgress }: RunControl): Promise<void> {
    await runWithErrorScopes(device, () => {
      const encoder = device.createCommandEncoder();
      for (const group of groups) encoder.clearBuffer(group.buffers.traces.memory);
      // The vector backend multiplies unused spectra by 0, so they must not keep an earlier list's overflow.
      if (runner && context.kernels.laneCount) encoder.clearBuffer(runner.spectra.memory);
      device.queue.submit([encoder.finish()]);
    });
    const maxCapacity = computeMaxCapacity(context, budgetBytes);
    const batches = packBatches(sorted, windows, maxCapacity);
    let [batchCount, summedCount] = [0, 0];
    let batch = batches.next().value;
    /** Submits batches until the next wait, or until one needs larger buffers. They share one set of error scopes. */
    function submitBatches({ submitBatch }: BatchRunner): void {
      while (batch) {
        submitBatch(batch);
        summedCount += batch.used.scatterers;
        batch = batches.next().value;
        if (++batchCount % BATCHES_IN_FLIGHT === 0 || (batch && !findRunner(batch.used))) return;
      }
    }
    while (batch) {
      signal?.throwIfAborted();
      const batchRunner = findRunner(batch.used) ?? (await growRunner(batch.used, maxCapacity));
      await runWithErrorScopes(device, () => submitBatches(batchRunner));
      if (batchCount % BATCHES_IN_FLIGHT > 0) continue;
      await readRegion(device, sliceRegion(transmitBuffers.noiseKey, 0, 4), staging);
      onProgress?.((4 * summedCount) / sorted.values.length);
    }
  }

  return {
    output,
    plans,
    describeTransmits,
    submitTransmits: () => synthesisPlan.submit(),
    async loadScatterers(scatterers, noiseKey, control = {}) {
      selectContext(scatterers.length / 4);
      const sorted = sortScatterers(scatterers, getScattererStep(context));
      await runWithErrorScopes(device, () => writeRegion(device, transmitBuffers.noiseKey, Uint32Array.from(noiseKey)));
      await retryWithSmallerChunks(budgetBytes, MIN_BATCH_BYTES, (sizeBytes) => {
        budgetBytes = sizeBytes;
        return sumEchoes(sorted, control);
      });
      control.signal?.throwIfAborted();
      control.onProgress?.(1);
    },
  };
}
