import { constants } from 'node:os';

/**
 * Returns a signal that aborts on SIGINT or SIGTERM. The handlers stay installed, because npm forwards a duplicate of
 * the terminal's SIGINT.
 */
export function createStopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => controller.abort(new StoppedError(128 + constants.signals[name])));
  }
  return controller.signal;
}

export class StoppedError extends Error {
  readonly exitCode: number;

  constructor(exitCode: number) {
    super('stopped; completed outputs are kept');
    this.exitCode = exitCode;
  }
}
