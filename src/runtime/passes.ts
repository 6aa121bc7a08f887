/** A job's GPU commands, which read and write the caller's buffers or textures. */
export interface Pass extends Disposable {
  /** Records the work. It creates nothing, submits nothing and reads nothing back. */
  encode(encoder: GPUCommandEncoder): void;
  /** Frees the pass's buffers, as `using` does. The caller's buffers and textures are not affected. */
  destroy(): void;
}

/** A pass with settings. */
export interface AdjustablePass<Settings> extends Pass {
  /** Changes the settings of all later submissions. */
  update(settings: Settings): void;
}

export function checkEncoder(encoder: GPUCommandEncoder): void {
  if (typeof encoder?.beginComputePass !== 'function') throw new TypeError('encoder must be a GPUCommandEncoder');
}
