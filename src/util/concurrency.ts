import pMap from 'p-map';

/**
 * Maps `items` with at most `concurrency` calls of `mapItem` in flight. After a failure it starts no further call, and
 * rejects with the first error only when the running calls have settled, so that the caller can clean up safely.
 */
export async function mapConcurrently<Item, Result>(
  items: readonly Item[],
  concurrency: number,
  mapItem: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const errors: unknown[] = [];
  const tryMapItem = (item: Item) =>
    errors.length === 0 ? Promise.try(mapItem, item).catch((error) => void errors.push(error)) : undefined;
  const results = await pMap(items, tryMapItem, { concurrency });
  if (errors.length > 0) throw errors[0];
  return results as Result[];
}
