import { allocateSamples, computeBrightness, getBitDepth, type Image, type Samples } from '../data/image.ts';
import { formatCount } from '../data/schema.ts';
import type { BatchSize } from '../kernels/images.ts';
import { loadSurface } from '../kernels/load-surface.ts';
import { writeRegion } from '../runtime/buffers.ts';
import { createArray } from '../util/math.ts';
import { Random } from '../util/random.ts';
import { createScratchPairs, PAIR_SET_KEYS, type PairSet, type PairSource } from './pairs.ts';

/** Grey images of one anatomy, all at one bit depth and using its whole range. */
export interface TrainingScene {
  width: number;
  height: number;
  instances: Samples[];
  /** A precomputed average. If present, it is the target. */
  reference?: Samples;
  interfaces?: Samples;
}

/** Scenes on the host. More may become available as training goes on. */
export interface ScenePool {
  bitDepth: 8 | 16;
  /** The size of every scene's images, known before any is generated. `name` identifies the scene in errors. */
  sizes: readonly { name: string; width: number; height: number }[];
  /** The scenes that a batch may use. This must depend on the arguments alone. */
  getScenes(set: PairSet, batchIndex: number): readonly TrainingScene[];
  /** Loads or generates the scenes that `getScenes` needs for batches up to `batchIndex`. */
  prepare?(set: PairSet, batchIndex: number): Promise<void>;
}

/** Each image must have white at the maximum of its own bit depth. */
export function createTrainingScene(
  { instances, reference, interfaces }: { instances: Image[]; reference?: Image; interfaces?: Image },
  bitDepth: 8 | 16,
): TrainingScene {
  const convertImage = (image: Image) => {
    const samples = computeBrightness(image);
    if (getBitDepth(samples) === bitDepth) return samples;
    const gain = (2 ** bitDepth - 1) / (2 ** getBitDepth(samples) - 1);
    return allocateSamples(bitDepth, samples.length).map((_, index) => Math.round(gain * (samples[index] as number)));
  };
  return {
    width: instances[0]?.width ?? 0,
    height: instances[0]?.height ?? 0,
    instances: instances.map(convertImage),
    reference: reference && convertImage(reference),
    interfaces: interfaces && convertImage(interfaces),
  };
}

/** Averaging more instances than this barely reduces the target's variance. */
const MAX_AVERAGED_COUNT = 8;

/** Draws the source images of the input, the target and the interface map. Each of the three lists is averaged. */
function drawSources({ instances, reference, interfaces }: TrainingScene, random: Random): Samples[][] {
  const count = instances.length;
  const first = random.integer(0, count - 1);
  const skipped = random.integer(0, count - 2);
  const others = createArray(
    Math.min(count - 1, MAX_AVERAGED_COUNT),
    (other) => (first + 1 + ((skipped + other) % (count - 1))) % count,
  );
  const selectInstances = (indices: number[]) => indices.map((index) => instances[index] as Samples);
  return [selectInstances([first]), reference ? [reference] : selectInstances(others), interfaces ? [interfaces] : []];
}

/** Fills `row` with the mean of the sources from `start` on, or with zeros if there is none. */
function averageRow(row: Samples, sources: Samples[], start: number): void {
  if (sources.length < 2) {
    row.set(sources[0]?.subarray(start, start + row.length) ?? row.fill(0));
    return;
  }
  for (let column = 0; column < row.length; column++) {
    let sum = 0;
    for (const source of sources) sum += source[start + column] as number;
    row[column] = Math.round(sum / sources.length);
  }
}

function checkCropFits(sizes: ScenePool['sizes'], crop: BatchSize): void {
  const tooSmall = sizes.filter(({ width, height }) => width < crop.width || height < crop.height);
  const [first] = tooSmall;
  if (!first) return;
  const others = tooSmall.length > 1 ? `, nor ${formatCount(tooSmall.length - 1, 'other scene')}` : '';
  throw new RangeError(
    `${first.name}: crops of ${crop.width} px do not fit an image of ${first.width} x ${first.height}${others}; lower the recipe's cropPx`,
  );
}

/**
 * Random crops of one instance of a random scene, and of the mean of its other instances. They are uploaded as
 * integers.
 */
export const createCropSource =
  (pool: ScenePool): PairSource =>
  (buffers, size, seed, pairs = createScratchPairs(size)) => {
    const { width, height, images } = size;
    const { bitDepth } = pool;
    checkCropFits(pool.sizes, size);
    const uploads = [pairs.input, pairs.target, pairs.interfaces].map((batch) => {
      const crops = allocateSamples(bitDepth, width * height * images);
      return { crops, band: buffers.allocate(crops.byteLength), batch };
    });

    return {
      ...pairs,
      dispatches: uploads.map(({ band: uploadRegion, batch }) =>
        loadSurface({ buffer: uploadRegion.memory, format: `uint${bitDepth}` }, batch),
      ),
      prepare: pool.prepare,
      select(set, batchIndex) {
        const scenes = pool.getScenes(set, batchIndex);
        for (let image = 0; image < images; image++) {
          const random = new Random(seed, PAIR_SET_KEYS[set], batchIndex * images + image);
          const scene = scenes[random.integer(0, scenes.length - 1)] as TrainingScene;
          const sources = drawSources(scene, random);
          const topLeftIndex =
            random.integer(0, scene.height - height) * scene.width + random.integer(0, scene.width - width);
          for (const [index, { crops }] of uploads.entries()) {
            for (let row = 0; row < height; row++) {
              const start = (image * height + row) * width;
              averageRow(
                crops.subarray(start, start + width),
                sources[index] as Samples[],
                topLeftIndex + row * scene.width,
              );
            }
          }
        }
        for (const { band: uploadRegion, crops } of uploads) writeRegion(buffers.device, uploadRegion, crops);
      },
    };
  };
