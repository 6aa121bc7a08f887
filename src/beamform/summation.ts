import { type Acquisition, getSpeedMmPerUs } from '../data/acquisition.ts';
import { compoundEnvelopes, delayAndSum, filterTraces, finishSums } from '../kernels/beamform/beamform.ts';
import { TransmitChunk } from '../kernels/shaders.generated.ts';
import { type Region, scratch } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { createArray, splitIntoChunks } from '../util/math.ts';
import { type Combiner, createAdaptiveCombiner } from './adaptive.ts';
import { groupTransmitsByAngle } from './angle-groups.ts';
import type { BoundChunk, ChannelBuffer, Chunking } from './channel-buffer.ts';
import { createDelayStage } from './delay-model.ts';
import { computeCutoffMHz, designAnalyticTaps } from './demodulation.ts';
import { checkGrid, type ImagingSettings } from './settings.ts';

/**
 * The minimum rows per wavelength for summing RF. The two-way path gives an echo two periods per wavelength of depth.
 */
const RF_ROWS_PER_WAVELENGTH = 7;

/** Returns the scan on which sums are computed. In the RF domain it has `stride` rows per output row. */
export function createSummationScan({ scan, domain, ...settings }: ImagingSettings, centerMHz: number) {
  const wavelengthMm = getSpeedMmPerUs(settings) / centerMHz;
  const stride = domain === 'rf' ? Math.ceil((RF_ROWS_PER_WAVELENGTH * scan.step[1]) / wavelengthMm) : 1;
  const rows = (scan.rows - 1) * stride + 1;
  return { ...scan, rows, stride, step: [scan.step[0], scan.step[1] / stride] as const };
}

/**
 * Estimates the cost of summing one transmit, which contributes to one column of a line scan, or to all pixel columns.
 */
export function estimateSummationCost({ centerMHz, channels }: Acquisition, settings: ImagingSettings): number {
  const { columns, rows } = createSummationScan(settings, centerMHz);
  return (settings.grid === 'lines' ? 1 : columns) * rows * channels;
}

/** Delay-and-sum, which writes its image to `values`. It sums while it delays, so the whole scan is one tile. */
function createSumCombiner(
  { buffers, acquisition, frames }: Chunking,
  settings: ImagingSettings,
  values: Region,
): Combiner {
  const { centerMHz } = acquisition;
  const { columns, rows, stride, step } = createSummationScan(settings, centerMHz);
  const traces = frames * columns;
  const sums = buffers.allocate(16 * traces * rows);
  function describeRfFinish() {
    const rf = scratch(8 * traces * rows);
    const rateMHz = getSpeedMmPerUs(settings) / (2 * step[1]);
    const taps = designAnalyticTaps(
      rateMHz,
      centerMHz,
      computeCutoffMHz(rateMHz, centerMHz, settings.bandwidthPercent),
    );
    const demodulation = filterTraces(
      { COMPLEX_SOURCE: true, INT16_SOURCE: false, COMPLEX_RESULT: true, STRIDE: stride },
      { traces, frames: 1, leadSamples: 0, sourceSamples: rows, resultSamples: settings.scan.rows, mixingTurns: 0 },
      { source: rf, result: values, taps: buffers.upload(taps) },
    );
    return [finishSums(false, { sums, values: rf }), demodulation];
  }
  const finish =
    settings.domain === 'rf' ? describeRfFinish() : [finishSums(settings.coherenceFactor, { sums, values })];
  return {
    tiles: [{ first: 0, count: columns }],
    describeChunk: (model) => delayAndSum(model, settings.coherenceFactor, sums),
    describeFinish: () => finish,
  };
}

/** Dispatches that need one chunk of transmits to be on the GPU. */
interface Step {
  chunkIndex: number;
  dispatches: Dispatch[];
}

/**
 * Describes beamforming to `iq`. Each frequency band and group of transmits gives one image, whose tiles accumulate
 * their transmits chunk by chunk. If there are several images, `iq` is the mean of their envelopes.
 */
export function describeSummation(chunking: Chunking, settings: ImagingSettings) {
  const { buffers, acquisition, frames } = chunking;
  const summationScan = createSummationScan(settings, acquisition.centerMHz);
  checkGrid('an RF scan', summationScan.columns, summationScan.rows);
  const delayStage = createDelayStage(chunking, settings, summationScan);
  const chunks = splitIntoChunks(acquisition.transmits.length, chunking.transmits);
  const groups = groupTransmitsByAngle(settings);
  const images = createArray(settings.frequencyBands, (band) => groups.map((weights) => ({ band, weights }))).flat();
  const iq = buffers.allocate(8 * frames * settings.scan.columns * settings.scan.rows);
  const values = images.length > 1 ? buffers.allocate(iq.sizeBytes) : iq;
  // A delay kernel resets its sums on a chunk that starts at transmit 0. With this one, it does nothing else.
  const emptyChunk = buffers.uploadStructs(TransmitChunk, [{ first: 0, count: 0 }]);
  const createScanModel = () =>
    delayStage.createModel(emptyChunk, settings.transmitWeights, { first: 0, count: summationScan.columns });
  const combiner =
    settings.method === 'das'
      ? createSumCombiner(chunking, settings, values)
      : createAdaptiveCombiner(chunking, settings, values, createScanModel());
  const transmitCost = frames * estimateSummationCost(acquisition, settings);

  function describeSteps(getChunk: (index: number) => BoundChunk): Step[] {
    const steps: Step[] = [];
    let filteredBand: number | undefined;
    /** Returns the step's dispatches, after adding any upload and filter that the chunk and band need. */
    function selectInput(chunkIndex: number, band: number): Dispatch[] {
      const isUploaded = steps.at(-1)?.chunkIndex === chunkIndex;
      if (!isUploaded) steps.push({ chunkIndex, dispatches: [] });
      const { dispatches } = steps.at(-1) as Step;
      if (!isUploaded || band !== filteredBand) dispatches.push(delayStage.describeFilter(getChunk(chunkIndex), band));
      filteredBand = band;
      return dispatches;
    }

    for (const [imageIndex, { band, weights }] of images.entries()) {
      for (const tile of combiner.tiles) {
        const range = delayStage.findTransmitRange(tile);
        const describeChunk = (chunk: Region) => combiner.describeChunk(delayStage.createModel(chunk, weights, tile));
        const transmitCounts = chunks.map(
          ({ first, count }) =>
            weights.slice(Math.max(first, range.first), Math.min(first + count, range.end)).filter(Boolean).length,
        );
        const firstChunkIndex = Math.max(transmitCounts.findIndex(Boolean), 0);
        if (firstChunkIndex > 0) selectInput(firstChunkIndex, band).push(describeChunk(emptyChunk));
        for (const [chunkIndex, transmitCount] of transmitCounts.entries()) {
          if (transmitCount === 0 && chunkIndex !== firstChunkIndex) continue;
          const taps = (transmitCost * transmitCount * tile.count) / summationScan.columns;
          selectInput(chunkIndex, band).push({ ...describeChunk(getChunk(chunkIndex).chunk), taps });
        }
        steps.at(-1)?.dispatches.push(...combiner.describeFinish(tile));
      }
      if (images.length > 1)
        steps
          .at(-1)
          ?.dispatches.push(compoundEnvelopes({ weight: 1 / images.length, imageIndex }, { compound: iq, values }));
    }
    return steps;
  }

  return {
    iq,
    describeSteps,
    /** Returns all dispatches for a frame whose chunks are all on the GPU. */
    describeBoundFrame: (boundChunks: readonly BoundChunk[]) =>
      describeSteps((index) => boundChunks[index] as BoundChunk).flatMap(({ dispatches }) => dispatches),
  };
}

/** Beamforming from a channel buffer to `iq`, which is `[frame][column][row]` on the settings' scan. */
export async function createSummation(input: ChannelBuffer, settings: ImagingSettings) {
  const { iq, steps } = await runWithErrorScopes(input.buffers.device, () => {
    const { iq, describeSteps } = describeSummation(input, settings);
    return { iq, steps: describeSteps(() => input) };
  });
  const plans = await createPlans(
    input.buffers,
    steps.map(({ dispatches }) => dispatches),
  );
  const { chunks } = input;
  return {
    iq,
    plans,
    /** `fillChunk` writes a chunk of transmits to the channel buffer. It may be called repeatedly for one chunk. */
    async sumTransmits(fillChunk: (chunk: TransmitChunk) => void): Promise<void> {
      for (const [index, { chunkIndex }] of steps.entries())
        await input.processChunk(chunks[chunkIndex] as TransmitChunk, fillChunk, plans[index]);
    },
  };
}
