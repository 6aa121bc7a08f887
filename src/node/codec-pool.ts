import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import type { Tinypool } from 'tinypool';
import { type CodecRunner, inlineCodecRunner } from '../formats/images/codecs.ts';

const THREAD_COUNT = Math.min(8, Math.max(2, availableParallelism() - 1));
/** This many codec jobs run on the main thread first, so that a single image does not pay for starting workers. */
const MAIN_THREAD_JOB_COUNT = 4;
const IDLE_TIMEOUT_MS = 5000;

let jobCount = 0;
let pool: Promise<Tinypool> | undefined;

async function startPool(): Promise<Tinypool> {
  const { Tinypool } = await import('tinypool');
  const filename = createRequire(import.meta.url).resolve('#codec-worker');
  return new Tinypool({
    filename,
    minThreads: 0,
    maxThreads: THREAD_COUNT,
    idleTimeout: IDLE_TIMEOUT_MS,
    execArgv: [],
  });
}

/** The process-wide worker pool. Idle workers do not prevent the process from exiting. */
export const codecPool: CodecRunner = {
  concurrency: 2 * THREAD_COUNT,
  async run(name, job) {
    if (jobCount++ < MAIN_THREAD_JOB_COUNT) return inlineCodecRunner.run(name, job);
    pool ??= startPool();
    return (await pool).run([name, job]);
  },
};
