import { type BufferRegion, type Buffers, readRegion, sliceRegion, writeRegion } from '../runtime/buffers.ts';

/** The number of most recent encodings that are tracked. */
const FLAG_COUNT = 64;

/**
 * Detects a pass that was encoded but has not been submitted, which WebGPU does not report. Encoding sets a flag through
 * the queue, and the recorded commands clear it.
 */
export class PendingPasses {
  readonly #device: GPUDevice;
  readonly #flags: BufferRegion;
  readonly #staging: GPUBuffer;
  #encodeCount = 0;

  constructor(buffers: Buffers) {
    this.#device = buffers.device;
    this.#flags = buffers.allocate(4 * FLAG_COUNT);
    this.#staging = buffers.allocateStaging(4 * FLAG_COUNT);
  }

  trackEncoder(encoder: GPUCommandEncoder): void {
    const flag = sliceRegion(this.#flags, 4 * (this.#encodeCount++ % FLAG_COUNT), 4);
    writeRegion(this.#device, flag, Uint32Array.of(1));
    encoder.clearBuffer(flag.memory, flag.offsetBytes, flag.sizeBytes);
  }

  /**
   * Throws if a pass that was tracked since the last call is unsubmitted. It throws once, since the encoder may be
   * discarded.
   */
  async checkSubmitted(): Promise<void> {
    if (this.#encodeCount === 0) return;
    this.#encodeCount = 0;
    const flags = new Uint32Array(await readRegion(this.#device, this.#flags, this.#staging));
    if (!flags.includes(1)) return;
    writeRegion(this.#device, this.#flags, new Uint32Array(FLAG_COUNT));
    throw new Error(
      "a pass of this simulator is encoded but not submitted, and new scatterers would replace that pass's; submit its encoder first, or use one simulator for each set of scatterers",
    );
  }
}
