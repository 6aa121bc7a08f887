// The beamformers that combine a point's delayed samples non-linearly, after compounding its transmits.
import { getSpeedMmPerUs } from '../data/acquisition.ts';
import {
  type ApertureTile,
  delayAndReduce,
  minimumVariance,
  type RunningSums,
  reduceDelayed,
  shortLagCoherence,
} from '../kernels/beamform/adaptive.ts';
import {
  DELAYED_ELEMENTS,
  type DelayModel,
  delayChannels,
  findApertures,
  MAX_LOOP_ITERATIONS,
} from '../kernels/beamform/beamform.ts';
import type { Region } from '../runtime/buffers.ts';
import { createPlansSync } from '../runtime/plan.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { clamp, computeChunkSize, splitIntoChunks } from '../util/math.ts';
import { type Chunking, getChunkBudgetBytes } from './channel-buffer.ts';
import type { Tile } from './delay-model.ts';
import type { ImagingSettings } from './settings.ts';

/** A beamforming method. It forms its image one tile at a time. */
export interface Combiner {
  tiles: Tile[];
  /** Accumulates one chunk of transmits for the model's tile. */
  describeChunk(model: DelayModel): Dispatch;
  /** Writes the tile's part of the image, after its last chunk. */
  describeFinish(tile: Tile): Dispatch[];
}

/** The size of a tile's delayed data, if tiling costs no repeated uploads. */
const TILE_BYTES = 32 << 20;

/** Returns the options of a method that needs only one pass over an aperture. */
function getRunningSums({ method, coherenceBins }: ImagingSettings): RunningSums | undefined {
  if (method === 'gcf') return { METHOD: method, BINS: coherenceBins };
  return method === 'dmas' || method === 'bdmas' ? { METHOD: method, BINS: 0 } : undefined;
}

/**
 * Combines each point's aperture into `values`. `scanModel` covers the whole scan and all transmits. The apertures
 * depend only on its geometry, so their dispatch is submitted here, once.
 */
export function createAdaptiveCombiner(
  chunking: Chunking,
  settings: ImagingSettings,
  values: Region,
  scanModel: DelayModel,
): Combiner {
  const { buffers, acquisition } = chunking;
  const { scan, diagonalLoading, lagPercent } = settings;
  const apertures = buffers.allocate(8 * scan.columns * scan.rows);
  createPlansSync(buffers, [[findApertures(scanModel, apertures)]])[0].submit();
  const runningSums = getRunningSums(settings);
  const isOneChunk = chunking.transmits >= acquisition.transmits.length;
  const elementCount = acquisition.elements.length;
  const fusedIterations = (elementCount / DELAYED_ELEMENTS) * acquisition.transmits.length;
  if (runningSums && isOneChunk && fusedIterations <= MAX_LOOP_ITERATIONS) {
    return {
      tiles: [{ first: 0, count: scan.columns }],
      describeChunk: (model) => delayAndReduce(model, runningSums, { values, apertures }),
      describeFinish: () => [],
    };
  }

  const columnBytes = 8 * elementCount * scan.rows;
  const budgetBytes = Math.min(getChunkBudgetBytes(buffers.device.limits), isOneChunk ? TILE_BYTES : Infinity);
  const tileColumns = computeChunkSize(scan.columns, Math.max(Math.floor(budgetBytes / columnBytes), 1));
  const delayed = buffers.allocate(tileColumns * columnBytes);
  // Three samples at this spacing form a coherence kernel of one wavelength.
  const kernelStepMm = getSpeedMmPerUs(settings) / acquisition.centerMHz / 3;
  const kernelStepRows = settings.method === 'slsc' ? Math.round(kernelStepMm / scan.step[1]) : 0;
  function combineTile(tile: ApertureTile): Dispatch {
    if (runningSums) return reduceDelayed(tile, runningSums);
    if (settings.method === 'slsc') return shortLagCoherence(tile);
    return minimumVariance(tile, clamp(elementCount >> 1, 1, settings.subarrayElements));
  }
  return {
    tiles: splitIntoChunks(scan.columns, tileColumns),
    describeChunk: (model) =>
      delayChannels(model, { first: 0, count: elementCount }, delayed, Math.max(kernelStepRows, 1)),
    describeFinish: ({ first: firstColumn, count: columns }) => [
      combineTile({
        params: { rows: scan.rows, columns, firstColumn, diagonalLoading, lagPercent, kernelStepRows },
        buffers: { values, delayed, apertures },
      }),
    ],
  };
}
