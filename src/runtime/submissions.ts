import { computeSum } from '../util/math.ts';
import type { Dispatch } from './shader.ts';

/**
 * Desktop operating systems reset the GPU if one submission runs for about 2 s. One unit of cost is one memory read
 * with up to 64 arithmetic operations, and this limit is about 1 s of work for a GPU of 250 GFLOP/s.
 */
export const MAX_SUBMISSION_COST = 2 ** 32;

/** A 3 x 3 convolution of 96 channels does 216 operations for each byte that it binds. */
const COST_PER_BYTE = 4;

export const estimateCost = ({ taps, buffers }: Dispatch) =>
  taps ?? COST_PER_BYTE * computeSum(buffers.map(({ region }) => region.sizeBytes));

/** Groups `items`, in order, into the fewest submissions. An item that exceeds the limit is submitted alone. */
export function groupIntoSubmissions<Item extends { taps: number }>(items: readonly Item[]): Item[][] {
  const submissions: Item[][] = [];
  let totalCost = Infinity;
  for (const item of items) {
    if (totalCost + item.taps > MAX_SUBMISSION_COST) {
      submissions.push([]);
      totalCost = 0;
    }
    submissions.at(-1)?.push(item);
    totalCost += item.taps;
  }
  return submissions;
}
