/** Runs asynchronous tasks one at a time, in call order. */
export class Mutex {
  #previousTask: Promise<unknown> = Promise.resolve();

  runExclusive<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.#previousTask.then(task);
    this.#previousTask = result.catch(() => {});
    return result;
  }
}
