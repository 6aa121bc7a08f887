// Non-local means (NLM) and its blockwise Bayesian variant (OBNLM). shaders/despeckle/include/offsets.wgsl states the
// formula, and defines offset group, slot, line and segment.

import { type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv, clamp, computeChunkSize, splitIntoChunks } from '../../util/math.ts';
import { boxBlur } from '../blur.ts';
import { findExtrema } from '../extrema.ts';
import { type Images, scratchImages } from '../images.ts';
import * as shaders from '../shaders.generated.ts';
import { remapImage } from './remap.ts';

export interface NonLocalSettings {
  searchPx: number;
  patchPx: number;
  h: number;
}

export interface NonLocalTuning {
  /** The memory budget for the search offsets that one dispatch processes. */
  budgetBytes: number;
  /**
   * The maximum number of sums per invocation. A lower value gives more invocations, but each must first sum a full
   * box.
   */
  stretch: number;
  /**
   * The NLM rows that share one row of stored column sums; 1 by default. More rows save stores but cost loads and
   * registers.
   */
  stripRows?: number;
}

export const GPU_NON_LOCAL_TUNING: NonLocalTuning = { budgetBytes: 168 << 20, stretch: 32 };

const THREADS = 32;
/** The number of offset groups that one invocation processes. */
const GROUPS_PER_SLOT = 4;
const SLOT_VALUE_BYTES = 16 * GROUPS_PER_SLOT;
/** The maximum number of slots per dispatch. It keeps memory proportional to the image size. */
const MAX_SLOTS = 6;
/** OBNLM's blocks are centred on every second pixel. */
const BLOCK_STRIDE = 2;

/** The geometry and scratch memory of a pass over all search offsets, shared by the stages of one filter. */
class OffsetSweep {
  readonly image: Images;
  readonly settings: NonLocalSettings;
  readonly tuning: NonLocalTuning;
  /** Patches are centred on every `stride`th pixel, and column sums are stored for every `rowStride`th row. */
  readonly stride: number;
  readonly rowStride: number;
  readonly centres: readonly [number, number];
  readonly marginPx: number;
  readonly offsetGroups: number;
  readonly slots: number;
  readonly #columnSums: Region;

  constructor(image: Images, settings: NonLocalSettings, tuning: NonLocalTuning, stride: number, rowStride = stride) {
    this.image = image;
    this.settings = settings;
    this.tuning = tuning;
    this.stride = stride;
    this.rowStride = rowStride;
    this.centres = [ceilDiv(image.width, stride), ceilDiv(image.height, rowStride)];
    this.offsetGroups = settings.searchPx * ceilDiv(settings.searchPx, 4);
    // The last offset group extends up to 3 rows below the search window, and the last strip below the image.
    this.marginPx = (settings.searchPx >> 1) + (settings.patchPx >> 1) + 3 + (rowStride - 1);
    const slotBytes = SLOT_VALUE_BYTES * this.centres[1] * (image.width + settings.patchPx - 1);
    const totalsBytes = 8 * image.width * image.height;
    this.slots = clamp(
      Math.floor(tuning.budgetBytes / Math.max(slotBytes, totalsBytes)),
      1,
      Math.min(ceilDiv(this.offsetGroups, GROUPS_PER_SLOT), MAX_SLOTS),
    );
    this.#columnSums = scratch(this.slots * slotBytes);
  }

  allocatePadded(): Images {
    return scratchImages({
      images: 1,
      width: this.image.width + 2 * this.marginPx,
      height: this.image.height + 2 * this.marginPx,
    });
  }

  /**
   * Returns the dispatches for all batches of offsets. `describeStages` returns those that follow a batch's column
   * sums.
   */
  describeBatches(
    padded: Images,
    describeStages: (describeLines: OffsetSweep['describeLines'], columnSums: Region) => Dispatch[],
  ): Dispatch[] {
    const { patchPx } = this.settings;
    return splitIntoChunks(this.offsetGroups, GROUPS_PER_SLOT * this.slots).flatMap((offsetGroups) => {
      const describeLines: OffsetSweep['describeLines'] = (lines, results, stride) =>
        this.describeLines(lines, results, stride, offsetGroups);
      const columns = createDispatch(shaders.patchColumns, {
        ...describeLines(this.image.width + patchPx - 1, this.centres[1], this.rowStride),
        options: { THREADS, VERTICAL: true, PEARSON: this.stride === BLOCK_STRIDE },
        buffers: { columnSums: this.#columnSums, padded: padded.region },
      });
      return [columns, ...describeStages(describeLines, this.#columnSums)];
    });
  }

  /** Returns the parameters and workgroup counts of running sums along `lines` lines, with `results` sums in each. */
  describeLines(lines: number, results: number, resultStride: number, offsetGroups = { first: 0, count: 0 }) {
    const { searchPx, patchPx, h } = this.settings;
    const segmentLength = computeChunkSize(results, this.tuning.stretch);
    const params = {
      lines,
      results,
      resultStride,
      segmentLength,
      stride: this.stride,
      centres: this.centres,
      margin: this.marginPx,
      size: [this.image.width, this.image.height] as const,
      patchRadius: patchPx >> 1,
      searchRadius: searchPx >> 1,
      firstGroup: offsetGroups.first,
      exponentScale: -Math.LOG2E / (patchPx * h) ** 2,
    };
    return {
      params,
      workgroups: [
        ceilDiv(lines, THREADS),
        ceilDiv(results, segmentLength),
        ceilDiv(offsetGroups.count, GROUPS_PER_SLOT),
      ] as const,
    };
  }
}

function mergeTotals(totals: Region, count: number, destination?: Images): Dispatch {
  const options = { THREADS: 256, WEIGHT_TOTALS: destination === undefined };
  const buffers = { totals, destination: destination?.region };
  return createDispatch(shaders.mergeTotals, {
    options,
    params: { count },
    buffers,
    workgroups: [ceilDiv(count, options.THREADS)],
  });
}

export function nonLocalMeans(
  source: Images,
  destination: Images,
  settings: NonLocalSettings,
  tuning: NonLocalTuning,
): Dispatch[] {
  const { width, height } = source;
  const { stripRows: ROWS = 1 } = tuning;
  const sweep = new OffsetSweep(source, settings, tuning, 1, ROWS);
  const padded = sweep.allocatePadded();
  const totals = scratch(8 * sweep.slots * width * height);
  const weightDispatches = sweep.describeBatches(padded, (describeLines, columnSums) => [
    createDispatch(shaders.weighStrips, {
      ...describeLines(sweep.centres[1], width, 1),
      options: { THREADS, ROWS },
      buffers: { totals, columnSums, padded: padded.region },
    }),
  ]);
  return [remapImage(source, padded), ...weightDispatches, mergeTotals(totals, width * height, destination)];
}

/** OBNLM. A block's weights are normalised by their sum, so it takes two sweeps over the offsets. */
export function blockwiseNonLocalMeans(
  source: Images,
  destination: Images,
  settings: NonLocalSettings,
  tuning: NonLocalTuning,
): Dispatch[] {
  const { width, height } = source;
  const sweep = new OffsetSweep(source, settings, tuning, BLOCK_STRIDE);
  const [columns, rows] = sweep.centres;
  const [padded, stretched, means] = [sweep.allocatePadded(), sweep.allocatePadded(), sweep.allocatePadded()];
  const range = findExtrema(source);
  const weightTotals = scratch(8 * sweep.slots * columns * rows);
  const normalizedWeights = scratch(SLOT_VALUE_BYTES * sweep.slots * columns * rows);
  const rowWeights = scratch(SLOT_VALUE_BYTES * sweep.slots * width * rows);
  const totals = scratch(8 * sweep.slots * width * height);
  const describeWeights = (
    SWEEP: 'total' | 'normalize',
    describeLines: OffsetSweep['describeLines'],
    columnSums: Region,
  ) =>
    createDispatch(shaders.patchWeights, {
      ...describeLines(rows, columns, BLOCK_STRIDE),
      options: { THREADS, VERTICAL: false, SWEEP },
      buffers: {
        totals: weightTotals,
        columnSums,
        padded: means.region,
        normalizedWeights: SWEEP === 'normalize' ? normalizedWeights : undefined,
      },
    });

  return [
    range.dispatch,
    remapImage(source, padded),
    remapImage(source, stretched, { MAP: 'pearson', range: range.region }),
    ...boxBlur(stretched, means, settings.patchPx >> 1),
    ...sweep.describeBatches(stretched, (describeLines, columnSums) => [
      describeWeights('total', describeLines, columnSums),
    ]),
    mergeTotals(weightTotals, columns * rows),
    ...sweep.describeBatches(stretched, (describeLines, columnSums) => [
      describeWeights('normalize', describeLines, columnSums),
      createDispatch(shaders.spreadWeights, {
        ...describeLines(rows, width, 1),
        options: { THREADS, VERTICAL: false },
        buffers: { normalizedWeights, rowWeights },
      }),
      createDispatch(shaders.spreadWeights, {
        ...describeLines(width, height, 1),
        options: { THREADS, VERTICAL: true },
        buffers: { normalizedWeights: rowWeights, totals, padded: padded.region },
      }),
    ]),
    mergeTotals(totals, width * height, destination),
  ];
}
