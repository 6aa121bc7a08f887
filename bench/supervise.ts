// Runs each row in a worker process, which isolates crashes, timeouts and peak memory.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { RowResult, WorkerMessage, WorkerTask } from './types.ts';

type RowTask = Omit<WorkerTask, 'temporaryDirectory'>;

/** Resolves to a description of the worker's exit. The worker is killed if it sends no message for `timeoutMs`. */
async function runWorker(task: RowTask, onMessage: (message: WorkerMessage) => void): Promise<string> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'speckless-'));
  const workerTask: WorkerTask = { ...task, temporaryDirectory: directory.path };
  const worker = fork(new URL('worker.ts', import.meta.url), [JSON.stringify(workerTask)], {
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const timer = setTimeout(() => worker.kill('SIGKILL'), task.timeoutMs);
  worker.on('message', (message: WorkerMessage) => {
    timer.refresh();
    onMessage(message);
  });
  const [[code, signal], stderr] = await Promise.all([once(worker, 'close'), text(worker.stderr as Readable)]);
  clearTimeout(timer);
  if (worker.killed) return `no result within ${task.timeoutMs / 1000} s`;
  const lastError = stderr.split('\n').findLast((line) => /error/i.test(line));
  return [`the worker exited with ${signal ?? `code ${code}`}`, lastError].filter(Boolean).join(': ');
}

/** Measures a row and its baselines. If a baseline crashes the worker, a new worker measures the remaining ones. */
export async function measureRow(task: RowTask): Promise<RowResult> {
  const result: RowResult = { peers: [] };
  let { pendingBaselines } = task;
  do {
    let error: string | undefined;
    const exitDescription = await runWorker({ ...task, pendingBaselines }, (message) => {
      Object.assign(result, message.measurement);
      if (message.baseline) result.peers.push(message.baseline);
      pendingBaselines = message.pendingBaselines ?? pendingBaselines;
      error = message.error;
    });
    if (!pendingBaselines) return { ...result, error: error ?? exitDescription };
    const failedName = pendingBaselines.shift();
    if (failedName) result.peers.push({ name: failedName, error: error ?? exitDescription });
  } while (pendingBaselines.length > 0);
  return result;
}
