export const ceilDiv = (value: number, divisor: number) => Math.ceil(value / divisor);

export const roundUp = (value: number, multiple: number) => ceilDiv(value, multiple) * multiple;

export const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

/** Lists the divisors of `value` in descending order. */
export const listDivisors = (value: number) =>
  Array.from({ length: value }, (_, index) => value - index).filter((divisor) => value % divisor === 0);

/** As `Array.from` with a length, which is about ten times slower. */
export function createArray<Item>(length: number, createItem: (index: number) => Item): Item[] {
  const items: Item[] = [];
  for (let index = 0; index + 1 <= length; index++) items.push(createItem(index));
  return items;
}

export const computeSum = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0);

export const computeMean = (values: readonly number[]) => computeSum(values) / values.length;

/** Converts decibels to an amplitude ratio. */
export const convertDbToAmplitude = (decibels: number) => 10 ** (decibels / 20);

export const sinc = (x: number) => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

/** Returns the chunk size that splits `itemCount` evenly into the fewest chunks of at most `maxChunkSize` items. */
export const computeChunkSize = (itemCount: number, maxChunkSize: number) =>
  ceilDiv(itemCount, ceilDiv(itemCount, maxChunkSize));

/** Splits `itemCount` items into consecutive chunks of at most `chunkSize`. */
export const splitIntoChunks = (itemCount: number, chunkSize: number) =>
  createArray(ceilDiv(itemCount, chunkSize), (index) => ({
    first: index * chunkSize,
    count: Math.min(chunkSize, itemCount - index * chunkSize),
  }));
