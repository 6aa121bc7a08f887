import type { GreyFrame } from '../data/grey-frames.ts';
import type { FrameSamples, StackInfo, StackWriter } from '../data/stack.ts';
import type { FrameMask } from '../mask/tracker.ts';
import { OrderedQueue, suppressUnhandledRejection } from '../util/ordered-queue.ts';
import { FRAMES_IN_FLIGHT } from './host-frames.ts';
import type { FrameSettings } from './stack-types.ts';

/**
 * The write stage of pipeline.ts. It appends each frame as soon as that frame and all earlier ones are ready, without
 * waiting for the next to be read, because the input may be a live stream.
 */
export class WriteStage {
  readonly #writer: StackWriter;
  readonly #info: StackInfo;
  readonly #settings: FrameSettings;
  readonly #writes = new OrderedQueue<void>();
  /** The number of frames enqueued so far. */
  frameCount = 0;

  constructor(writer: StackWriter, info: StackInfo, settings: FrameSettings) {
    this.#writer = writer;
    this.#info = info;
    this.#settings = settings;
  }

  /** Schedules the write of `pendingOutput`. Resolves when at most `FRAMES_IN_FLIGHT` frames are unwritten. */
  async enqueueFrame(input: GreyFrame, mask: FrameMask, pendingOutput: Promise<FrameSamples>): Promise<void> {
    const settings = this.#settings;
    const index = this.frameCount++;
    suppressUnhandledRejection(pendingOutput);
    const writeFrame = async () => {
      const output = await pendingOutput;
      settings.signal?.throwIfAborted();
      await this.#writer.append(output);
      await settings.onFrame?.({ index, input, output, mask });
      settings.onProgress?.(index + 1, this.#info.frames);
    };
    this.#writes.push(Promise.resolve(this.#writes.newest).then(writeFrame));
    await Promise.all(this.#writes.takeExcess(FRAMES_IN_FLIGHT));
  }

  /** Resolves when every enqueued frame is written, or rejects with the first error. */
  async waitUntilIdle(): Promise<void> {
    await this.#writes.newest;
  }
}
