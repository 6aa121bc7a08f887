import { Mutex } from '../util/mutex.ts';
import { Buffers } from './buffers.ts';
import { GpuError } from './errors.ts';
import { checkEncoder, type Pass } from './passes.ts';

/** An object that holds GPU memory. `using` calls `destroy` at the end of the block. */
export interface Destroyable extends Disposable {
  destroy(): void;
}

/** Safari has no `Symbol.dispose` before version 27.3. Compiled `using` statements then look up this registered symbol. */
const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for('Symbol.dispose');

/** The two methods of a `Destroyable`, to spread into an object. */
export const createDisposers = (destroy: () => void): Destroyable => ({ destroy, [DISPOSE]: destroy });

type PassMethods = Pick<Pass, 'encode'> & { update?(settings: never): void };

/** The lifetime of a job. `destroy` frees the job's memory and passes, and makes later calls throw. */
export class Lifetime {
  readonly device: GPUDevice;
  readonly jobName: string;
  readonly memory: Pick<Buffers, 'destroy'>;
  /** Spread this into the job's public object. */
  readonly disposers = createDisposers(() => this.destroy());
  readonly #mutex = new Mutex();
  readonly #passBuffers = new Set<Buffers>();
  #destroyed = false;

  constructor(device: GPUDevice, jobName: string, memory: Pick<Buffers, 'destroy'>) {
    this.device = device;
    this.jobName = jobName;
    this.memory = memory;
  }

  checkAlive(): void {
    if (this.#destroyed) throw new Error(`this ${this.jobName} has been destroyed`);
  }

  /** Runs a call that may overlap with others. If `destroy` interrupts it, it rejects and frees what it allocated. */
  async runCall<Result>(callback: () => Promise<Result>): Promise<Result> {
    this.checkAlive();
    try {
      return await callback();
    } catch (error) {
      if (error instanceof GpuError) this.checkAlive();
      throw error;
    } finally {
      // The call may have allocated buffers lazily, after `destroy`.
      if (this.#destroyed) this.memory.destroy();
    }
  }

  /** As `runCall`, for a call that needs exclusive access to the job's buffers. */
  runExclusiveCall<Result>(callback: () => Promise<Result>): Promise<Result> {
    return this.#mutex.runExclusive(() => this.runCall(callback));
  }

  /** Creates a pass with a separate set of buffers, which is freed with the pass or with the job. */
  bind<PassMembers extends PassMethods>(build: (buffers: Buffers) => PassMembers): PassMembers & Pass {
    this.checkAlive();
    const buffers = new Buffers(this.device);
    const destroy = () => {
      this.#passBuffers.delete(buffers);
      buffers.destroy();
    };
    const checkPassAlive = () => {
      this.checkAlive();
      if (!this.#passBuffers.has(buffers)) throw new Error('this pass has been destroyed');
    };
    try {
      const members = build(buffers);
      this.#passBuffers.add(buffers);
      const encode = (encoder: GPUCommandEncoder) => {
        checkPassAlive();
        checkEncoder(encoder);
        members.encode(encoder);
      };
      const update = (settings: never) => {
        checkPassAlive();
        members.update?.(settings);
      };
      return { ...members, ...(members.update && { update }), encode, ...createDisposers(destroy) };
    } catch (error) {
      destroy();
      throw error;
    }
  }

  destroy(): void {
    this.#destroyed = true;
    for (const buffers of [...this.#passBuffers, this.memory]) buffers.destroy();
    this.#passBuffers.clear();
  }
}
