// One opened file and its state machine:
//
//   queued -> filtering -> idle <-> saving
//
// `filtering` and `saving` can end in `failed`. New settings lead to `queued`, or to `idle` if their result is cached.
// They abort `filtering`, but take effect only after `saving`.
import { createStackBlob, despeckleStack, type Method, type Modality, NotAScanError } from 'speckless';
import { getDevice } from './device.ts';
import { downloadBlob, selectOutputFormat } from './files.ts';
import {
  blendFrames,
  type DisplayScale,
  getDisplayScale,
  type StoredFrame,
  type StoredStack,
  storeFrame,
} from './frames.ts';
import { type Action, describeError, formatMs } from './status.ts';

export interface Settings {
  modality: Modality;
  method: Extract<Method, string>;
  mask: 'auto' | 'none';
}

/** The output for one `Settings`, at a blend of 1. It has fewer `frames` than the input until filtering ends. */
export interface Result {
  settings: Settings;
  frames: { readOutput: StoredFrame; scale: DisplayScale }[];
}

type ScanState =
  | { name: 'idle'; message?: string }
  | { name: 'queued' }
  | { name: 'filtering'; controller: AbortController }
  | { name: 'saving'; fileName: string; savedFrameCount: number }
  | { name: 'failed'; message: string; recovery: Action };

const NOT_A_SCAN_MESSAGES = {
  empty: 'no scan was found in it, so nothing was filtered.',
  labels: 'it is a label map or mask, not a scan, so nothing was filtered.',
  rf: 'it is signed RF, not a B-mode image, so nothing was filtered.',
};

const getCacheKey = ({ modality, method, mask }: Settings) => [modality, method, mask].join();

/** Dispatches `change` when `state` or `result` changes. */
export class Scan extends EventTarget {
  readonly name: string;
  readonly stack: StoredStack;
  /** The requested settings. While `saving`, they may differ from `result.settings`. */
  settings: Settings;
  result: Result;
  state: ScanState;
  readonly #completeResults = new Map<string, Result>();

  /** `outputFrames` is the complete result for `settings`, if that is precomputed. */
  constructor(name: string, stack: StoredStack, settings: Settings, outputFrames: Result['frames'] = []) {
    super();
    this.name = name;
    this.stack = stack;
    this.settings = settings;
    this.result = { settings, frames: outputFrames };
    this.state = { name: outputFrames.length > 0 ? 'idle' : 'queued' };
    if (outputFrames.length > 0) this.#completeResults.set(getCacheKey(settings), this.result);
  }

  #setState(state: ScanState): void {
    this.state = state;
    this.dispatchEvent(new Event('change'));
  }

  /** Enters `idle` with `message` if the result for `settings` is cached, and otherwise `queued`. */
  #applySettings(message?: string): void {
    const cachedResult = this.#completeResults.get(getCacheKey(this.settings));
    this.result = cachedResult ?? { settings: this.settings, frames: [] };
    this.#setState(cachedResult ? { name: 'idle', message } : { name: 'queued' });
  }

  #setFailure(error: unknown, run: () => void, label = 'Try again'): void {
    this.#setState({ name: 'failed', message: describeError(error), recovery: { label, run } });
  }

  updateSettings(changes: Partial<Settings>): void {
    this.settings = { ...this.settings, ...changes };
    this.abortFiltering();
    if (this.state.name !== 'saving') this.#applySettings();
  }

  abortFiltering(): void {
    if (this.state.name === 'filtering') this.state.controller.abort();
  }

  /** Computes `result`. The state must be `queued`. */
  async filterFrames(): Promise<void> {
    const { result } = this;
    const controller = new AbortController();
    const { signal } = controller;
    const startMs = performance.now();
    this.#setState({ name: 'filtering', controller });
    try {
      const discardingWriter = { async append() {}, async finish() {} };
      const { filtered, notAScan } = await despeckleStack(await getDevice(), this.stack, discardingWriter, {
        ...result.settings,
        signal,
        onFrame: ({ input, output }) => {
          result.frames.push({ readOutput: storeFrame(output), scale: getDisplayScale(input) });
          this.#setState(this.state);
        },
      });
      signal.throwIfAborted();
      if (notAScan || !filtered) throw new NotAScanError(notAScan ?? 'empty');
      this.#completeResults.set(getCacheKey(result.settings), result);
      this.#applySettings(`Despeckled in ${formatMs(performance.now() - startMs)}`);
    } catch (error) {
      // After an abort, the state belongs to the next job.
      if (signal.aborted) return;
      if (error instanceof NotAScanError) {
        result.frames = [];
        this.#setFailure(
          NOT_A_SCAN_MESSAGES[error.kind],
          () => this.updateSettings({ mask: 'none' }),
          'Filter it anyway',
        );
      } else this.#setFailure(error, () => this.#applySettings());
    }
  }

  /** Downloads `result`, blended with the input. It needs no GPU. The file's name gives the settings. */
  async saveFile(blendPercent: number): Promise<void> {
    const { stack, result } = this;
    const { modality, method, mask } = result.settings;
    const blend = blendPercent / 100;
    const { format, extension } = selectOutputFormat(stack);
    const nameParts = [this.name.replace(/\.[a-z]\w*(\.gz)?$/i, ''), 'despeckled', modality, method];
    const fileName = `${nameParts.join('-')}${blend < 1 ? `-blend${blendPercent}` : ''}.${extension}`;
    const description = `Despeckled by Speckless: modality ${modality}, method ${method}, blend ${blend}, mask ${mask}`;
    this.#setState({ name: 'saving', fileName, savedFrameCount: 0 });
    try {
      const writer = await createStackBlob(stack, { format, description });
      for (const [index, { readOutput }] of result.frames.entries()) {
        const input = await (stack.storedFrames[index] as StoredFrame)();
        await writer.append(blendFrames(input, await readOutput(), blend));
        this.#setState({ name: 'saving', fileName, savedFrameCount: index + 1 });
      }
      await writer.finish();
      downloadBlob(writer.blob(), fileName);
      this.#applySettings([`Saved ${fileName}`, ...writer.warnings].join('; '));
    } catch (error) {
      this.#setFailure(error, () => this.saveFile(blendPercent));
    }
  }
}
