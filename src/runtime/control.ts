/** Cancellation and progress reporting for a long-running call. */
export interface RunControl {
  /** Once it aborts, the call rejects with its reason. */
  signal?: AbortSignal;
  /** Called with the completed fraction of the work, from 0 to 1. */
  onProgress?(fraction: number): void;
}
