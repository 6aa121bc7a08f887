// A child process that measures one row and then its baselines, and sends each result to its parent immediately.
import { getErrorMessage } from '../src/data/schema.ts';
import { choosePath } from '../src/kernels/nn/backend.ts';
import { openDevice } from '../src/node/device.ts';
import { readCapabilities } from '../src/runtime/capabilities.ts';
import { runOnDevice } from '../tests/support/toolkit.js';
import { CASES } from './cases.ts';
import { measureDurations } from './measure.ts';
import { getPeakMiB } from './peak-memory.ts';
import { createProfiler } from './profile.ts';
import type { BaselineJob, CaseContext, Measurement, PreparedJob, WorkerMessage, WorkerTask } from './types.ts';

const sendMessage = (message: WorkerMessage) =>
  new Promise<void>((resolve, reject) => process.send?.(message, (error) => (error ? reject(error) : resolve())));

const task: WorkerTask = JSON.parse(process.argv[2]);
const { caseName, backendName, temporaryDirectory, options, timeoutMs } = task;

const device = await openDevice({ device: options.device });
const profileJob = options.profile ? createProfiler(device) : undefined;
const cleanUps: (() => Promise<unknown>)[] = [];
let creationMs: number | undefined;

const createContext = (gpu: CaseContext['gpu']): CaseContext => ({
  gpu,
  device,
  temporaryDirectory,
  timeoutMs,
  backend: choosePath(device, backendName),
  isSoftware: readCapabilities(device).software,
  deviceChoice: options.device,
  onFinished: (cleanUp) => cleanUps.push(cleanUp),
  async timeCreation(createJob) {
    const startMs = performance.now();
    const job = await createJob();
    creationMs = performance.now() - startMs;
    return job;
  },
});

async function measureJob(job: PreparedJob): Promise<Measurement> {
  const { firstMs, ms } = await measureDurations(job.run);
  const { size, timing = 'wall', flops, bytes, repeatsPerRun = 1 } = job;
  return {
    size,
    timing,
    ms,
    flops,
    bytes,
    coldMs: creationMs && timing === 'wall' && repeatsPerRun === 1 ? creationMs + firstMs : undefined,
    peakMiB: getPeakMiB(),
    ...job.getExtraResults?.(),
    profile: await profileJob?.(job),
  };
}

async function measureBaseline(startBaseline: () => Promise<BaselineJob>) {
  try {
    const { run, part, release } = await startBaseline();
    const { ms } = await measureDurations(run);
    await release?.();
    return { ms, part };
  } catch (error) {
    return { error: getErrorMessage(error) };
  }
}

try {
  await runOnDevice(device, async (gpu: CaseContext['gpu']) => {
    const benchmarkCase = CASES.find(({ name }) => name === caseName);
    if (!benchmarkCase) throw new Error(`no benchmark case is named "${caseName}"`);
    const job = await benchmarkCase.prepare(createContext(gpu));
    const { baselines = {} } = job;
    const names = task.pendingBaselines ?? (options.peers ? Object.keys(baselines) : []);
    await sendMessage({
      measurement: task.pendingBaselines ? undefined : await measureJob(job),
      pendingBaselines: names,
    });
    for (const [index, name] of names.entries()) {
      const baseline = { name, ...(await measureBaseline(baselines[name])) };
      await sendMessage({ baseline, pendingBaselines: names.slice(index + 1) });
    }
  });
} catch (error) {
  await sendMessage({ error: getErrorMessage(error) });
}
for (const cleanUp of cleanUps) await cleanUp();
// Some baselines leave threads and timers running.
process.exit();
