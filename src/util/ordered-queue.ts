/** Marks a promise that is awaited later as handled, so that an early rejection does not end the process. */
export function suppressUnhandledRejection<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

/** A FIFO queue of tasks that run concurrently, and whose results are consumed in the order of `push`. */
export class OrderedQueue<Result> {
  readonly #promises: Promise<Result>[] = [];

  /** The most recently pushed promise that is still queued. */
  get newest(): Promise<Result> | undefined {
    return this.#promises.at(-1);
  }

  push(promise: Promise<Result>): void {
    this.#promises.push(suppressUnhandledRejection(promise));
  }

  /** Dequeues the oldest promises until at most `maxLength` remain. Awaiting each one applies backpressure. */
  *takeExcess(maxLength: number): Generator<Promise<Result>> {
    while (this.#promises.length > maxLength) yield this.#promises.shift() as Promise<Result>;
  }
}

/** Yields the result of `mapItem` for each item in input order. At most `maxInFlight` results are unconsumed. */
export async function* mapInOrder<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  maxInFlight: number,
  mapItem: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const queue = new OrderedQueue<Result>();
  for await (const item of items) {
    queue.push(mapItem(item));
    yield* queue.takeExcess(maxInFlight - 1);
  }
  yield* queue.takeExcess(0);
}
