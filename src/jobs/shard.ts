/** One of several processes that split a job. Indices may run from 0 or from 1: shard N of N is shard 0. */
export interface Shard {
  index: number;
  count: number;
}

export const isSharded = (shard?: Shard): shard is Shard => shard !== undefined && shard.count > 1;

export const isInShard = (item: number, { index, count }: Shard = { index: 0, count: 1 }) =>
  item % count === index % count;
