import type { Scale } from '../data/levels.ts';
import type { Modality } from '../data/modality.ts';
import type { StackInfo } from '../data/stack.ts';
import { AnnotationDetector } from '../mask/detector.ts';
import { loadDefaultModel } from '../nn/bundled-models.ts';
import type { Model } from '../nn/model.ts';
import type { FilterChoice } from './choose-filter.ts';
import { buildDespeckler, countGreySteps, type DespecklerOptions, type MultiFrameDespeckler } from './despeckler.ts';

export type PoolOptions = FilterChoice & Pick<DespecklerOptions, 'maxTilePixels'>;

/** Limits on the idle despecklers, in total frame pixels and in number. The least recently used are evicted first. */
const MAX_IDLE = { pixels: 2 * 2048 ** 2, count: 8 };

/**
 * The non-local filters use about 500 bytes per pixel and are quick to plan, so only one idle despeckler is retained.
 */
const NON_LOCAL_METHODS: unknown[] = ['nlm', 'obnlm'];

interface Entry {
  despeckler: Promise<MultiFrameDespeckler>;
  pixels: number;
  userCount: number;
}

/** A cache of despecklers with one method, shared between stacks of the same size, sample type and modality. */
export class DespecklerPool {
  readonly device: GPUDevice;
  readonly options: PoolOptions;
  readonly annotationDetector: AnnotationDetector;
  readonly #models = new Map<Modality, Promise<Model>>();
  readonly #entries = new Map<string, Entry>();

  constructor(device: GPUDevice, options: PoolOptions) {
    this.device = device;
    this.options = options;
    this.annotationDetector = new AnnotationDetector(
      device,
      typeof options.kernels === 'object' ? options.kernels.name : options.kernels,
    );
  }

  resolveModality(info: StackInfo): Modality {
    return this.options.modality ?? info.modality ?? 'ultrasound';
  }

  /** Returns the model that filters this kind of frame, or undefined for a classical method. */
  async loadModel(info: StackInfo): Promise<Model | undefined> {
    const { method = 'network', model } = this.options;
    if (method !== 'network') return undefined;
    return model ?? this.#models.getOrInsertComputed(this.resolveModality(info), loadDefaultModel);
  }

  /** Calls `callback` with a despeckler for this kind of frame, which is not evicted until the call settles. */
  async useDespeckler<Result>(
    info: StackInfo,
    { range, intensity, usesNeighbours }: Scale & { usesNeighbours: boolean },
    callback: (despeckler: MultiFrameDespeckler) => Promise<Result>,
  ): Promise<Result> {
    const { width, height, sampleType } = info;
    const modality = this.resolveModality(info);
    const key = [
      modality,
      usesNeighbours,
      width,
      height,
      sampleType,
      countGreySteps(sampleType, { range, intensity }),
    ].join();
    const entry = this.#entries.getOrInsertComputed(key, () => ({
      despeckler: this.loadModel(info).then((model) =>
        buildDespeckler(
          this.device,
          { ...this.options, model, modality, width, height, sampleType, range, intensity },
          usesNeighbours,
        ),
      ),
      pixels: width * height,
      userCount: 0,
    }));
    // A Map iterates in insertion order, so reinserting leaves the least recently used entry first.
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    entry.userCount++;
    this.#evictIdleEntries();
    try {
      return await callback(await entry.despeckler);
    } catch (error) {
      // Do not cache a failure: it may be an out-of-memory error that does not recur.
      if (entry.userCount === 1) this.#evictEntry(key);
      throw error;
    } finally {
      entry.userCount--;
    }
  }

  #evictIdleEntries(): void {
    const { method } = this.options;
    const maxCount = NON_LOCAL_METHODS.includes(typeof method === 'object' ? method.name : method) ? 1 : MAX_IDLE.count;
    let [pixels, count] = [0, 0];
    for (const [key, entry] of [...this.#entries].reverse()) {
      if (entry.userCount > 0) continue;
      pixels += entry.pixels;
      if (pixels > MAX_IDLE.pixels || ++count > maxCount) this.#evictEntry(key);
    }
  }

  #evictEntry(key: string): void {
    this.#entries.get(key)?.despeckler.then(
      (despeckler) => despeckler.destroy(),
      () => {},
    );
    this.#entries.delete(key);
  }

  destroy(): void {
    for (const key of this.#entries.keys()) this.#evictEntry(key);
    this.annotationDetector.destroy();
  }
}
