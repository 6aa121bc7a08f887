import { scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import { findExtrema } from '../extrema.ts';
import { type Images, scratchImages } from '../images.ts';
import * as shaders from '../shaders.generated.ts';
import { remapImage } from './remap.ts';

const THREADS = 64;
/** The number of consecutive pixels of a column that one invocation computes. */
const RUN = 8;
const MAX_SORTED_TAPS = 81;
/** The size of a block: the 32 pixels that share one word of a bit plane. */
const [BLOCK_COLUMNS, BLOCK_ROWS] = [16, 2];
const PARTIAL_SUM_COUNT = 16;

const getImageSize = ({ width, height }: Images) => [width, height] as const;

/** Returns the index pairs that Batcher's odd-even merge sort compares, for `length` values. */
function buildSortingNetwork(length: number): [number, number][] {
  const pairs: [number, number][] = [];
  for (let run = 1; run < length; run *= 2) {
    for (let gap = run; gap >= 1; gap /= 2) {
      for (let start = gap % run; start + gap < length; start += 2 * gap) {
        for (let low = start; low < Math.min(start + gap, length - gap); low++) {
          if (Math.floor(low / (2 * run)) === Math.floor((low + gap) / (2 * run))) pairs.push([low, low + gap]);
        }
      }
    }
  }
  return pairs;
}

/** The median filter. A window of over 81 pixels takes two dispatches, and quantises [0, 1] to `whiteLevel` steps. */
export function median(
  source: Images,
  destination: Images,
  window: { ROWS: number; COLUMNS: number; ZERO_PADDED: boolean },
  whiteLevel: number,
): Dispatch | Dispatch[] {
  const { ROWS, COLUMNS } = window;
  const { width, height } = source;
  if (ROWS * COLUMNS <= MAX_SORTED_TAPS) {
    // The sorting network is unrolled for each pixel of a run, so only small windows use runs.
    const run = ROWS * COLUMNS <= 25 ? RUN : 1;
    return createDispatch(shaders.median, {
      options: { ...window, RUN: run, THREADS, NETWORK: buildSortingNetwork(ROWS * COLUMNS) },
      params: { size: getImageSize(source) },
      buffers: { source: source.region, destination: destination.region },
      workgroups: [ceilDiv(width, THREADS), ceilDiv(height, run)],
    });
  }
  // Each pixel of a run holds a bit mask of its window in registers, so large windows use shorter runs.
  const run = ROWS * COLUMNS <= 256 ? RUN : BLOCK_ROWS;
  const [workgroupsX, workgroupsY] = [ceilDiv(width, BLOCK_COLUMNS), ceilDiv(height, run)];
  const blocks = [
    workgroupsX + ceilDiv(COLUMNS, BLOCK_COLUMNS),
    ceilDiv(workgroupsY * run + ROWS - 1, BLOCK_ROWS),
  ] as const;
  const planeCount = 32 - Math.clz32(Math.round(whiteLevel));
  const planes = scratch(4 * planeCount * blocks[0] * blocks[1]);
  const params = { size: getImageSize(source), blocks, planeCount, whiteLevel };
  return [
    createDispatch(shaders.sliceBits, {
      options: { ...window, THREADS },
      params,
      buffers: { source: source.region, planes },
      workgroups: [ceilDiv(blocks[0], THREADS), blocks[1]],
    }),
    createDispatch(shaders.selectMedian, {
      options: { ROWS, COLUMNS, RUN: run },
      params,
      buffers: { planes, destination: destination.region },
      workgroups: [workgroupsX, workgroupsY],
    }),
  ];
}

export const bilateral = (
  source: Images,
  destination: Images,
  settings: { windowPx: number; sigmaPx: number; rangeVariance: number },
) =>
  createDispatch(shaders.bilateral, {
    options: { RUN, THREADS },
    params: {
      size: getImageSize(source),
      radius: settings.windowPx >> 1,
      spatial: -Math.LOG2E / (2 * settings.sigmaPx ** 2),
      tonal: -Math.LOG2E / (2 * settings.rangeVariance),
    },
    buffers: { source: source.region, destination: destination.region },
    workgroups: [ceilDiv(source.width, THREADS), ceilDiv(source.height, RUN)],
  });

/** `region` is (x, y, width, height) of pure speckle, inside the image. */
export function srad(
  source: Images,
  destination: Images,
  settings: { iterations: number; step: number; region: readonly [number, number, number, number]; software?: boolean },
) {
  const size = getImageSize(source);
  const [x, y, width, height] = settings.region;
  // A software driver executes each load as a gather, so it uses a larger tile, which shares more loads.
  const [ROWS, COLUMNS] = settings.software ? [16, 4] : [RUN, 1];
  const range = findExtrema(source);
  const moments = scratch(16 * PARTIAL_SUM_COUNT);
  let current = scratchImages(source);
  const dispatches = [range.dispatch, remapImage(source, current, { MAP: 'exponential', range: range.region })];
  for (let iteration = 0; iteration < settings.iterations; iteration++) {
    const next = scratchImages(source);
    const buffers = { source: current.region, destination: next.region, moments };
    dispatches.push(
      createDispatch(shaders.sradMoments, {
        options: { THREADS },
        params: { size, corner: [x, y], extent: [width, height] },
        buffers,
        workgroups: [PARTIAL_SUM_COUNT],
      }),
      createDispatch(shaders.sradStep, {
        options: { ROWS, COLUMNS, THREADS },
        params: { size, step: settings.step },
        buffers,
        workgroups: [ceilDiv(source.width, COLUMNS * THREADS), ceilDiv(source.height, ROWS)],
      }),
    );
    current = next;
  }
  return [...dispatches, remapImage(current, destination, { MAP: 'logarithm', range: range.region })];
}
