/** The device rejected a command, ran out of memory or was lost. */
export class GpuError extends Error {
  override name = 'GpuError';
}

export class ShaderCompileError extends GpuError {
  override name = 'ShaderCompileError';
}

export class OutOfMemoryError extends GpuError {
  override name = 'OutOfMemoryError';
}

const SCOPES = [
  ['validation', 'the GPU rejected a command'],
  ['internal', 'the GPU driver failed'],
  // Innermost, so reported first: a failed allocation makes every later use of it invalid.
  ['out-of-memory', 'the GPU is out of memory'],
] as const;

/**
 * Runs synchronous WebGPU calls and throws the errors that WebGPU would only log. No scope stays open across an
 * `await`, so jobs that share a device never catch each other's errors.
 */
export async function runWithErrorScopes<Result>(device: GPUDevice, callback: () => Result): Promise<Result> {
  for (const [filter] of SCOPES) device.pushErrorScope(filter);
  let result: Result;
  let outcomes: Promise<GpuError | null>[];
  try {
    result = callback();
  } finally {
    outcomes = SCOPES.toReversed().map(async ([filter, cause]) => {
      const error = await device.popErrorScope();
      return error && new (filter === 'out-of-memory' ? OutOfMemoryError : GpuError)(`${cause}: ${error.message}`);
    });
  }
  const failure = (await Promise.all(outcomes)).find((outcome) => outcome !== null);
  if (failure) throw failure;
  return result;
}

/** Returns the error for a failed wait. A lost device reports no errors to error scopes; only its waits fail. */
export async function explainFailedWait(device: GPUDevice, cause: unknown): Promise<GpuError> {
  const timeout = new Promise<undefined>((resolve) => setTimeout(resolve, 100));
  const lost = await Promise.race([device.lost, timeout]);
  const message = lost ? `the GPU device was lost: ${lost.message}` : `the GPU returned no result: ${String(cause)}`;
  return new GpuError(message, { cause });
}

/** Calls `attempt` with the chunk size `size`, and halves it after each `OutOfMemoryError`, down to `minSize`. */
export async function retryWithSmallerChunks<Result>(
  size: number,
  minSize: number,
  attempt: (size: number) => Promise<Result>,
): Promise<Result> {
  try {
    return await attempt(size);
  } catch (error) {
    if (!(error instanceof OutOfMemoryError) || size / 2 < minSize) throw error;
    return retryWithSmallerChunks(Math.floor(size / 2), minSize, attempt);
  }
}
