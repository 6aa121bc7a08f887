/** Calls `createValue` on first use and caches its result. */
export function memoize<Value>(createValue: () => Value): () => Value {
  let cached: Value | undefined;
  return () => {
    cached ??= createValue();
    return cached;
  };
}

/** Caches the promise of `createValue`, to defer allocation and compilation until they are needed. */
export const memoizeAsync: <Value>(createValue: () => Promise<Value>) => () => Promise<Value> = memoize;
