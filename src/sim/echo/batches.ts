import { type Cluster, OneWayDelay } from '../../kernels/shaders.generated.ts';
import type { BatchExtent } from '../../kernels/sim/echo.ts';
import { computeChunkSize } from '../../util/math.ts';
import type { SortedScatterers } from './cells.ts';
import type { EchoWindows } from './windows.ts';

/** The item counts that the batch buffers can hold. */
export interface BatchCapacity {
  clusters: number;
  scatterers: number;
  /** A row is the responses of all elements to one scatterer at one frequency. */
  responseRows: number;
  frequencies: number;
}

export interface Batch {
  clusters: Cluster[];
  /** Valid until the next batch is requested. */
  delays: Int32Array<ArrayBuffer>;
  scatterers: Float32Array<ArrayBuffer>;
  extent: BatchExtent;
  used: BatchCapacity;
}

/** The maximum term count that keeps f32 sums accurate. A larger cell is split into several clusters. */
export const MAX_CLUSTER_SCATTERERS = 4096;
/** A cluster's largest possible response is scaled to this, half of f16's range. */
const MAX_SCALED_RESPONSE = 2 ** 15;

/** Packs cells, in order, into batches that fit `capacity`. */
export function* packBatches(
  { cells, values, scattererStep }: SortedScatterers,
  windows: EchoWindows,
  capacity: BatchCapacity,
): Generator<Batch, undefined> {
  const delayValueCount = (windows.elementCount * OneWayDelay.sizeBytes) / 4;
  const cellDelays = new Int32Array(delayValueCount);
  const delays = new Int32Array(Math.min(capacity.clusters, values.length / 4 / scattererStep) * delayValueCount);
  let clusters: Cluster[] = [];
  // The batch's scatterers are a contiguous range of `values` from `start`, including cells beyond the receive range.
  let [start, responseRows, frequencyCount] = [0, 0, 0];

  function finishBatch(): Batch {
    const last = clusters.at(-1) as Cluster;
    const scatterers = last.firstScatterer + last.scatterers;
    const findMax = (key: Exclude<keyof BatchExtent, 'clusters'>) =>
      Math.max(...clusters.map((cluster) => cluster[key]));
    return {
      clusters,
      delays: delays.subarray(0, clusters.length * delayValueCount),
      scatterers: values.subarray(4 * start, 4 * (start + scatterers)),
      extent: {
        clusters: clusters.length,
        scatterers: findMax('scatterers'),
        frequencies: findMax('frequencies'),
        halfSamples: findMax('halfSamples'),
      },
      used: { clusters: clusters.length, scatterers, responseRows, frequencies: frequencyCount },
    };
  }

  for (const cell of cells) {
    const located = windows.locateBox(cell, cellDelays);
    if (!located) continue;
    const { halfSamples, frequencies, firstMhz, stepMhz, firstGain } = located.window;
    const responseScale = MAX_SCALED_RESPONSE / (located.maxResponse * Math.sqrt(cell.maxAmplitude));
    const maxSteps = Math.floor(Math.min(MAX_CLUSTER_SCATTERERS, capacity.responseRows / frequencies) / scattererStep);
    const clusterSize = scattererStep * computeChunkSize((cell.end - cell.start) / scattererStep, maxSteps);
    for (let first = cell.start; first < cell.end; first += clusterSize) {
      const scatterers = Math.min(clusterSize, cell.end - first);
      const isFull =
        clusters.length === capacity.clusters ||
        first + scatterers - start > capacity.scatterers ||
        responseRows + scatterers * frequencies > capacity.responseRows ||
        frequencyCount + frequencies > capacity.frequencies;
      if (isFull && clusters.length > 0) {
        yield finishBatch();
        [clusters, responseRows, frequencyCount] = [[], 0, 0];
      }
      if (clusters.length === 0) start = first;
      delays.set(cellDelays, clusters.length * delayValueCount);
      clusters.push({
        firstScatterer: first - start,
        scatterers,
        firstResponseRow: responseRows,
        firstFrequency: frequencyCount,
        frequencies,
        firstMhz,
        stepMhz,
        firstGain,
        halfSamples,
        responseScale,
      });
      responseRows += scatterers * frequencies;
      frequencyCount += frequencies;
    }
  }
  if (clusters.length > 0) yield finishBatch();
}
