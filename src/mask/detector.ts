// Runs the annotation network, a small U-Net that finds burned-in text and marks. bench/train-mask.ts trains it.
import { createPlane, type Plane } from '../data/plane.ts';
import { type BackendChoice, choosePath } from '../kernels/nn/backend.ts';
import { decodeModelModule } from '../nn/bundled-models.ts';
import { createInference, type Inference } from '../nn/inference.ts';
import type { Model } from '../nn/model.ts';
import { ceilDiv, clamp, computeChunkSize, roundUp, splitIntoChunks } from '../util/math.ts';
import { memoizeAsync } from '../util/memoize.ts';
import { Mutex } from '../util/mutex.ts';
import { CELL_CLASSES, CELL_PX, INPUT_CHANNEL_COUNT, writeCellChannels } from './cells.ts';
import { mergeEnlargedPlane, reducePlane } from './plane.ts';

/** For each cell of a frame, the probability, from 0 to 255, that it is an annotation of any class, and that it is text. */
export interface CellProbabilities {
  annotation: Plane;
  text: Plane;
}

/** In cells: the network's stride, the largest side of a tile, and the context that it gets beyond its interior. */
const TILE = { stride: 8, maxSide: 640, halo: 24 };
/** A frame with at least twice this side may be an enlarged screen, whose strokes are thick and blurred, so a reduced copy is searched too. */
const MIN_REDUCED_SIDE_PX = 400;
const MAX_CACHED_SHAPE_COUNT = 4;
/** A class whose logit is this far below that of `other` has a probability of under 2%, which is stored as 0. */
const NEGLIGIBLE_LOGIT = -4;

/** Splits `cellCount` cells into equal windows of `side` cells. Each window has a `start`, and outputs `[first, end)`. */
function planWindows(cellCount: number) {
  const paddedCount = roundUp(cellCount, TILE.stride);
  const interior = roundUp(computeChunkSize(paddedCount, TILE.maxSide), TILE.stride);
  const side = Math.min(interior + 2 * TILE.halo, paddedCount);
  const windows = splitIntoChunks(cellCount, interior).map(({ first, count }) => ({
    first,
    end: first + count,
    start: clamp(first - TILE.halo, 0, paddedCount - side),
  }));
  return { side, windows };
}

/** Converts the logits of `count` consecutive cells, from `source`, to probabilities, from `destination`. */
function storeProbabilities(
  logits: Float32Array,
  source: number,
  { annotation, text }: CellProbabilities,
  destination: number,
  count: number,
): void {
  const planeLength = logits.length / Object.keys(CELL_CLASSES).length;
  for (let offset = 0; offset < count; offset++) {
    const otherLogit = logits[source + offset + CELL_CLASSES.other * planeLength] as number;
    const textLogit = (logits[source + offset + CELL_CLASSES.text * planeLength] as number) - otherLogit;
    const markLogit = (logits[source + offset + CELL_CLASSES.mark * planeLength] as number) - otherLogit;
    if (textLogit < NEGLIGIBLE_LOGIT && markLogit < NEGLIGIBLE_LOGIT) continue;
    const maxLogit = Math.max(0, textLogit, markLogit);
    const textOdds = Math.exp(textLogit - maxLogit);
    const annotationOdds = textOdds + Math.exp(markLogit - maxLogit);
    const scale = 255 / (annotationOdds + Math.exp(-maxLogit));
    annotation.data[destination + offset] = scale * annotationOdds + 0.5;
    text.data[destination + offset] = scale * textOdds + 0.5;
  }
}

/** The network's multiply-adds, approximately. */
const MACS_PER_PIXEL = 1400;

/** The backend for a job of `pixelCount` pixels that runs no other network. */
export function selectMaskKernels(device: GPUDevice, pixelCount: number): BackendChoice {
  const { name } = choosePath(device, 'auto', pixelCount * MACS_PER_PIXEL);
  return name === 'matrix' ? 'portable' : name;
}

const loadMaskModel = memoizeAsync(async () => decodeModelModule(await import('../nn/models/mask.generated.ts')));

/** Owns the GPU resources that finding annotations needs. One detector serves any number of stacks. */
export class AnnotationDetector {
  readonly #device: GPUDevice;
  readonly #kernels: BackendChoice;
  readonly #mutex = new Mutex();
  /** By input shape, the oldest first. */
  readonly #inferences = new Map<string, Inference>();
  readonly #model?: Model;
  #isDestroyed = false;

  /** `kernels` is the despeckler's backend. Its compiled shaders are reused, unless they compute in f16. */
  constructor(device: GPUDevice, kernels: BackendChoice = 'portable', model?: Model) {
    this.#device = device;
    this.#kernels = kernels === 'auto' || kernels === 'matrix' ? 'portable' : kernels;
    this.#model = model;
  }

  /** `levels` is grey, or the result of `computePeakLevels`. */
  estimateProbabilities(levels: Plane): Promise<CellProbabilities> {
    return this.#mutex.runExclusive(async () => {
      const probabilities = await this.#runNetwork(levels);
      const factor = Math.floor(Math.min(levels.width, levels.height) / MIN_REDUCED_SIDE_PX);
      if (factor < 2) return probabilities;
      const reduced = await this.#runNetwork(reducePlane(levels, factor));
      for (const key of ['annotation', 'text'] as const) mergeEnlargedPlane(probabilities[key], reduced[key], factor);
      return probabilities;
    });
  }

  async #runNetwork(levels: Plane): Promise<CellProbabilities> {
    const grid = { width: ceilDiv(levels.width, CELL_PX), height: ceilDiv(levels.height, CELL_PX) };
    const probabilities = { annotation: createPlane(grid), text: createPlane(grid) };
    const { side: columnCount, windows: columns } = planWindows(grid.width);
    const { side: rowCount, windows: rows } = planWindows(grid.height);
    const inference = await this.#getOrCreateInference([1, INPUT_CHANNEL_COUNT, rowCount, columnCount]);
    const input = new Float32Array(INPUT_CHANNEL_COUNT * rowCount * columnCount);
    for (const row of rows) {
      for (const { start, first, end } of columns) {
        const window = { leftPx: CELL_PX * start, topPx: CELL_PX * row.start, columnCount, rowCount };
        const logits = await inference.run(writeCellChannels(levels, window, input));
        for (let y = row.first; y < row.end; y++) {
          const source = (y - row.start) * columnCount + first - start;
          storeProbabilities(logits, source, probabilities, y * grid.width + first, end - first);
        }
      }
    }
    return probabilities;
  }

  async #getOrCreateInference(inputShape: number[]): Promise<Inference> {
    const key = inputShape.join();
    if (!this.#inferences.has(key) && !this.#isDestroyed) {
      this.#evictInferences(MAX_CACHED_SHAPE_COUNT - 1);
      const options = { model: this.#model ?? (await loadMaskModel()), inputShape, kernels: this.#kernels };
      this.#inferences.set(key, await createInference(this.#device, options));
    }
    if (!this.#isDestroyed) return this.#inferences.get(key) as Inference;
    // `destroy` may have been called while the shaders compiled.
    this.#evictInferences(0);
    throw new Error('this annotation detector has been destroyed');
  }

  #evictInferences(retainedCount: number): void {
    for (const [key, inference] of this.#inferences) {
      if (this.#inferences.size <= retainedCount) return;
      inference.destroy();
      this.#inferences.delete(key);
    }
  }

  destroy(): void {
    this.#isDestroyed = true;
    this.#evictInferences(0);
  }
}
