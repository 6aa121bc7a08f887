/** A larger buffer is not retained: its job takes far longer than allocating it does. */
const MAX_RETAINED_BYTES = 32 << 20;
/** Enough for a frame and its four neighbours. */
const MAX_RETAINED_COUNT = 5;

/** Recycles array buffers, since a new one costs zeroing, page faults and garbage collection. */
export class BufferPool {
  readonly #freeBuffers: ArrayBuffer[] = [];

  /** Returns a buffer of at least `sizeBytes`, with arbitrary contents. */
  acquireBuffer(sizeBytes: number): ArrayBuffer {
    const buffer = this.#freeBuffers.pop();
    return buffer && buffer.byteLength >= sizeBytes ? buffer : new ArrayBuffer(sizeBytes);
  }

  releaseBuffer(buffer: ArrayBuffer): void {
    if (buffer.byteLength <= MAX_RETAINED_BYTES && this.#freeBuffers.length < MAX_RETAINED_COUNT)
      this.#freeBuffers.push(buffer);
  }
}
