import CRC32 from 'crc-32';
import type { LossCurve } from '../eval/evaluation.ts';
import type { BackendChoice } from '../kernels/nn/backend.ts';
import type { TrainState } from '../kernels/shaders.generated.ts';
import { encodeModel, type Model } from '../nn/model.ts';
import type { Recipe } from '../nn/recipe.ts';
import { type Checkpoint, encodeCheckpoint, getCurrentRecipe } from '../train/checkpoint.ts';
import type { PairSource } from '../train/pairs.ts';
import { createTrainer, type Trainer } from '../train/trainer.ts';
import { decodeUtf8, viewBytes } from '../util/bytes.ts';
import { clamp } from '../util/math.ts';
import type { Store } from './store.ts';
import type { LogEvents, WriteEvents } from './training-events.ts';

export interface TrainingProgress {
  step: number;
  steps: number;
  /** The mean since the last line of the log. */
  loss: number;
  validationLoss: number | undefined;
  secondsLeft: number;
}

export interface TrainingJob {
  store: Store;
  /** The model's path in `store`. The checkpoint and log paths append a suffix to it. */
  output: string;
  start: { model: Model; recipe: Recipe } | { checkpoint: Checkpoint };
  source: PairSource;
  /** A loss near zero fluctuates by large factors, so the run has then diverged only if it exceeds the initial loss too. */
  canReachZeroLoss?: boolean;
  kernels?: BackendChoice;
  checkpointEverySeconds?: number;
  /** Aborting saves a checkpoint and returns, unfinished. */
  signal?: AbortSignal;
  onProgress?(progress: TrainingProgress): void;
  onTensorBoardEvents?: WriteEvents;
}

export type TrainingResult = Omit<TrainingProgress, 'secondsLeft'> & {
  finished: boolean;
  /** The validation loss before the first step, if it is known. */
  initialLoss?: number;
};

export const getCheckpointPath = (output: string) => `${output}.checkpoint`;
export const getLogPath = (output: string) => `${output}.log.jsonl`;

export const getLastStep = ({ steps, lastStep = steps }: Recipe) => Math.min(steps, lastStep);
export const computeParameterChecksum = ({ parameters }: Model) => CRC32.buf(viewBytes(parameters)) >>> 0;

/**
 * A run fails if its final validation loss exceeds this multiple of the initial one. Smaller rises are optimiser noise.
 */
const MAX_FINAL_LOSS_RATIO = 1.05;
/** A run has diverged if a loss exceeds this multiple of the best validation loss. */
const DIVERGED_RATIO = 100;
/** The target duration of the steps that are queued between readbacks. It bounds the latency of an abort. */
const READBACK_INTERVAL_SECONDS = 0.5;

/** Returns the complete lines of the loss log of the model `output`, or an empty array if it has no log. */
export async function readLossLog(store: Store, output: string): Promise<LossCurve['points']> {
  const lines =
    decodeUtf8((await store.read(getLogPath(output))) ?? new Uint8Array()).match(/^\{"step":\d+,.*\}\n/gm) ?? [];
  return lines.map((line) => JSON.parse(line));
}

const encodeLogLine = (entry: object) => `${JSON.stringify(entry)}\n`;

class TrainingRun {
  readonly job: TrainingJob;
  readonly trainer: Trainer;
  readonly model: Model;
  readonly recipe: Recipe;
  #step: number;
  #savedStep: number | undefined;
  #bestLoss: number;
  #loss = Number.NaN;
  #validationLoss: number | undefined;
  #initialLoss: number | undefined;
  readonly #initialChecksum: number | undefined;
  /** Buffers the log while an earlier run's files exist. They are not replaced until this run has saved its weights. */
  #deferredLog: string[] | undefined;
  #logEvents: LogEvents | undefined;

  constructor(job: TrainingJob, trainer: Trainer, model: Model, recipe: Recipe, checkpoint: Checkpoint | undefined) {
    this.job = job;
    this.trainer = trainer;
    this.model = model;
    this.recipe = recipe;
    this.#savedStep = checkpoint?.progress.step;
    this.#step = this.#savedStep ?? 0;
    this.#bestLoss = checkpoint?.bestLoss ?? Number.POSITIVE_INFINITY;
    this.#initialLoss = checkpoint?.initialLoss;
    this.#initialChecksum = checkpoint ? checkpoint.initialChecksum : computeParameterChecksum(model);
  }

  async run(): Promise<TrainingResult> {
    const { signal, onProgress, checkpointEverySeconds = 60 } = this.job;
    const [steps, { logEverySteps }] = [this.#getLastStep(), this.recipe];
    if (this.#step === 0) {
      this.#initialLoss = this.#checkLoss('the starting loss', await this.trainer.validate());
      this.#bestLoss = this.#initialLoss;
    }
    await this.#openLog();
    await this.#openEventLog();

    let savedAtMs = performance.now();
    let stepSeconds: number | undefined;
    while (this.#step < steps && !signal?.aborted) {
      const stepsUntilLog = Math.min(logEverySteps - (this.#step % logEverySteps), steps - this.#step);
      const stepsPerReadback = clamp(
        Math.floor(READBACK_INTERVAL_SECONDS / (stepSeconds ?? READBACK_INTERVAL_SECONDS)),
        1,
        stepsUntilLog,
      );
      const startMs = performance.now();
      // A source that simulates on demand throws `signal.reason` on abort, before any of these steps has run.
      const state = await this.trainer
        .run(stepsPerReadback)
        .catch((error) => (error === signal?.reason ? undefined : Promise.reject(error)));
      if (!state) break;
      const latestSeconds = (performance.now() - startMs) / 1000 / stepsPerReadback;
      // A moving average that is capped near the latest value, so that the first step's compile time is soon discarded.
      stepSeconds = Math.min(latestSeconds * 1.2, 0.9 * (stepSeconds ?? latestSeconds) + 0.1 * latestSeconds);

      this.#applyState(state);
      if (stepsPerReadback === stepsUntilLog) await this.#logInterval(state);
      if (this.#step < steps && performance.now() - savedAtMs >= 1000 * checkpointEverySeconds) {
        await this.#saveCheckpoint();
        savedAtMs = performance.now();
      }
      onProgress?.({ ...this.#getSummary(), secondsLeft: (steps - this.#step) * stepSeconds });
    }

    const finished = this.#step >= steps;
    await (finished ? this.#saveModel() : this.#saveCheckpoint());
    return { ...this.#getSummary(), initialLoss: this.#initialLoss, finished };
  }

  /**
   * A resumed run drops the lines after its checkpoint and any partial line, so its log equals an uninterrupted run's.
   */
  async #openLog(): Promise<void> {
    const { store, output } = this.job;
    const entries = this.#savedStep === undefined ? [] : await readLossLog(store, output);
    this.#deferredLog = entries.filter(({ step }) => step <= this.#step).map(encodeLogLine);
    const hasEarlierRun = (await store.describe(output)) ?? (await store.describe(getCheckpointPath(output)));
    if (this.#savedStep !== undefined || !hasEarlierRun) await this.#flushLog();
  }

  async #openEventLog(): Promise<void> {
    const { onTensorBoardEvents } = this.job;
    if (!onTensorBoardEvents) return;
    // Imported lazily, so that other runs do not load the protobuf and PNG encoders.
    const { openEventLog } = await import('./training-events.ts');
    this.#logEvents = await openEventLog(onTensorBoardEvents, this.trainer, this.#step);
    if (this.#step === 0) await this.#logEvents({ step: 0, validationLoss: this.#initialLoss });
  }

  async #flushLog(): Promise<void> {
    if (this.#deferredLog) await this.job.store.write(getLogPath(this.job.output), this.#deferredLog.join(''));
    this.#deferredLog = undefined;
  }

  #getLastStep(): number {
    return getLastStep(this.recipe);
  }

  #getSummary() {
    return { step: this.#step, steps: this.#getLastStep(), loss: this.#loss, validationLoss: this.#validationLoss };
  }

  #createDivergenceError(cause: string): Error {
    const checkpointText =
      this.#savedStep === undefined
        ? 'No checkpoint had been saved'
        : `The last good checkpoint, from step ${this.#savedStep}, is ${getCheckpointPath(this.job.output)}`;
    return new Error(`training diverged by step ${this.#step}: ${cause}. ${checkpointText}; try a lower learning rate`);
  }

  #checkLoss(label: string, loss: number): number {
    const maxLoss = Math.max(DIVERGED_RATIO * this.#bestLoss, (this.job.canReachZeroLoss && this.#initialLoss) || 0);
    if (Number.isFinite(loss) && loss <= maxLoss) return loss;
    throw this.#createDivergenceError(`${label} is ${loss.toPrecision(3)}`);
  }

  #applyState(state: TrainState): void {
    this.#step = state.step;
    this.#loss = state.intervalLoss / (((state.step - 1) % this.recipe.logEverySteps) + 1);
    if (!Number.isFinite(this.#loss)) throw this.#createDivergenceError(`the loss is ${this.#loss}`);
    if (state.lossScale < 1) throw this.#createDivergenceError('the gradients overflow');
  }

  async #logInterval({ step, learningRate, lossScale }: TrainState): Promise<void> {
    const [steps, { logEverySteps, validateEveryLogs }] = [this.#getLastStep(), this.recipe];
    const isValidationDue = step === steps || step % (logEverySteps * validateEveryLogs) === 0;
    const validationLoss = isValidationDue ? await this.trainer.validate() : undefined;
    const entry = { step, loss: this.#loss, validationLoss, learningRate, lossScale };
    if (this.#deferredLog) this.#deferredLog.push(encodeLogLine(entry));
    else await this.job.store.append(getLogPath(this.job.output), encodeLogLine(entry));
    await this.#logEvents?.(entry);
    // Early steps may overshoot and recover, so the first interval is only required to be finite.
    if (step > logEverySteps) this.#checkLoss('the loss', this.#loss);
    if (validationLoss === undefined) return;
    this.#validationLoss = this.#checkLoss('the validation loss', validationLoss);
    this.#bestLoss = Math.min(this.#bestLoss, validationLoss);
  }

  async #saveCheckpoint(): Promise<void> {
    // A step's training loss is measured before its update, so only a validation pass checks the current weights.
    this.#checkLoss('the validation loss', await this.trainer.validate());
    const { parameters, ...optimiser } = await this.trainer.readSnapshot();
    const checkpoint = {
      ...optimiser,
      model: { ...this.model, parameters },
      bestLoss: this.#bestLoss,
      initialLoss: this.#initialLoss,
      initialChecksum: this.#initialChecksum,
    };
    await this.job.store.write(getCheckpointPath(this.job.output), encodeCheckpoint(checkpoint));
    await this.#flushLog();
    this.#savedStep = this.#step;
  }

  async #saveModel(): Promise<void> {
    const { store, output } = this.job;
    const [initialLoss = Infinity, finalLoss = 0] = [this.#initialLoss, this.#validationLoss];
    if (finalLoss > MAX_FINAL_LOSS_RATIO * initialLoss) {
      throw new Error(
        `${output}: not written, because training made the model worse: the validation loss rose from ` +
          `${initialLoss.toPrecision(4)} to ${finalLoss.toPrecision(4)}; try a lower learning rate or more steps`,
      );
    }
    const { parameters } = await this.trainer.readSnapshot();
    await store.write(output, encodeModel({ ...this.model, parameters }));
    await this.#flushLog();
    await store.remove(getCheckpointPath(output));
  }
}

/**
 * Trains to the recipe's last step, with a log and checkpoints. Throws if the run diverges or the validation loss
 * rises.
 */
export async function runTrainingJob(device: GPUDevice, job: TrainingJob): Promise<TrainingResult> {
  const { start, source, kernels } = job;
  const { checkpoint, model, recipe } =
    'checkpoint' in start
      ? { ...start, model: start.checkpoint.model, recipe: getCurrentRecipe(start.checkpoint) }
      : {
          checkpoint: undefined,
          model: { ...start.model, recipes: [...start.model.recipes, start.recipe] },
          recipe: start.recipe,
        };
  using trainer = await createTrainer(device, { model, recipe, source, kernels, resume: checkpoint });
  return await new TrainingRun(job, trainer, model, recipe, checkpoint).run();
}
