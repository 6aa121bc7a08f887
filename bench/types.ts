// A case describes a benchmark, and prepares a job to time. A row is a case on one convolution backend.
// A baseline is another implementation of the same job. Saved results and command-line flags call it a "peer".
import type { KernelPath } from '../src/kernels/nn/backend.ts';
import type { Buffers, Region } from '../src/runtime/buffers.ts';

export type BackendName = KernelPath['name'];
export type Size = [width: number, height: number];

/** Runs a job once, and returns its duration in milliseconds. */
export type TimedRun = () => Promise<number>;

/** `wall` is from array to array, `GPU` is between timestamp queries, and `cold` includes starting a process. */
export type Timing = 'wall' | 'GPU' | 'cold';

export interface CaseContext {
  device: GPUDevice;
  gpu: { buffers: Buffers; readBytes(region: Region): Promise<ArrayBuffer> };
  backend: KernelPath;
  isSoftware: boolean;
  /** The value of `--device`. */
  deviceChoice: string | undefined;
  /** Deleted when the worker exits. */
  temporaryDirectory: string;
  timeoutMs: number;
  onFinished(cleanUp: () => Promise<unknown>): void;
  /** Times `createJob`. That duration plus the first run's is the row's cold time. */
  timeCreation<Job>(createJob: () => Promise<Job>): Promise<Job>;
}

export interface BaselineJob {
  run: TimedRun;
  /** Describes the subset of the work that was timed, if the time is extrapolated. */
  part?: string;
  release?(): Promise<void>;
}

/** By name. Each function throws unless the baseline's output matches that of Speckless. */
export type Baselines = Record<string, () => Promise<BaselineJob>>;

export interface PreparedJob {
  run: TimedRun;
  size?: string;
  timing?: Timing;
  /** Floating-point operations, and bytes transferred, in one run. */
  flops?: number;
  bytes?: number;
  /** Floating-point operations of the kernels whose names start with each key. */
  flopsByKernel?: Record<string, number>;
  /** `run` repeats the work this many times, and returns the mean duration. */
  repeatsPerRun?: number;
  /** Set if another process makes the dispatches, or if the job is too long to run twice. */
  skipProfile?: boolean;
  /** Called after the last run. Its fields override the measured ones. */
  getExtraResults?(): Partial<Measurement>;
  baselines?: Baselines;
}

export type PrepareJob = (context: CaseContext) => Promise<PreparedJob>;

export interface BenchmarkCase {
  name: string;
  prepare: PrepareJob;
  targets?: Target[];
  /** Adds a row for the portable backend on adapters whose default is the matrix backend. */
  allBackends?: boolean;
  /** Set if it takes minutes, on any adapter or only on a `CPU`. It then runs only if `--only` selects it. */
  longRunning?: boolean | 'CPU';
}

export interface Row extends BenchmarkCase {
  label: string;
  backendName: BackendName;
}

export interface DispatchProfile {
  kernel: string;
  grid: (number | undefined)[];
  /** The total size of the bound buffer regions. */
  bytes: number;
  ms: number;
}

export interface Profile {
  kernels: { kernel: string; count: number; ms: number; bytes: number; flops?: number }[];
  dispatches: DispatchProfile[];
}

export interface Measurement extends Pick<PreparedJob, 'size' | 'flops' | 'bytes'> {
  timing: Timing;
  ms: number;
  coldMs?: number;
  peakMiB?: number;
  pixels?: number;
  /** Validation losses before training, and after training on each backend. */
  losses?: Partial<Record<BackendName | 'untrained', number>>;
  profile?: Profile;
}

/** Has either `ms` or `error`. */
export interface BaselineResult {
  name: string;
  ms?: number;
  part?: string;
  error?: string;
}

/** Has either a measurement or `error`. */
export interface RowResult extends Partial<Measurement> {
  peers: BaselineResult[];
  error?: string;
  tookSeconds?: number;
}

export interface Host {
  adapter: string;
  software: boolean;
  kernels: BackendName;
  driver: string;
  cpu: string | undefined;
  cores: number;
  node: string;
}

/** The contents of the results file. `rows` is keyed by label. */
export interface Results {
  formatVersion: number;
  host: Host;
  rows: Record<string, RowResult>;
}

/** `isMet` is undefined if the goal could not be evaluated. */
export interface TargetResult {
  goal: string;
  isMet?: boolean;
  actual?: string;
}

/** Checks a row's result against a goal. Returns undefined if the goal does not apply to the adapter. */
export type Target = (result: RowResult, results: Results) => TargetResult | undefined;

export interface WorkerTask {
  caseName: string;
  backendName: BackendName;
  options: { device?: string; profile?: boolean; peers: boolean };
  timeoutMs: number;
  temporaryDirectory: string;
  /** Set after a baseline crashed an earlier worker. The row itself is then not measured again. */
  pendingBaselines?: string[];
}

export interface WorkerMessage {
  measurement?: Measurement;
  baseline?: BaselineResult;
  pendingBaselines?: string[];
  error?: string;
}
