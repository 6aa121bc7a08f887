// Batches from the caller's own arrays, which src/train/samples.ts has validated.
import { type BatchSize, getImageBytes, type Images } from '../kernels/images.ts';
import { convertShapeToSize } from '../nn/batch-shapes.ts';
import type { NdArray } from '../nn/float-arrays.ts';
import { type Network, takesTable } from '../nn/network.ts';
import { type Buffers, writeRegion } from '../runtime/buffers.ts';
import { createArray } from '../util/math.ts';
import { Random } from '../util/random.ts';
import { PAIR_SET_KEYS, type PairSet, type PairSource } from './pairs.ts';
import { copyRows, type Sample, type SampleSets } from './samples.ts';

/** A batch on the GPU, and the host array from which `upload` fills it. */
function allocateBatch(buffers: Buffers, size: BatchSize) {
  const region = buffers.allocate(size.images * getImageBytes(size));
  const values = new Float32Array(region.sizeBytes / 4);
  return { images: { ...size, region }, values, upload: () => writeRegion(buffers.device, region, values) };
}

type Batch = ReturnType<typeof allocateBatch>;

/** Random square crops of random images. */
const createImageSource =
  (sets: SampleSets, network: Network): PairSource =>
  (buffers, { images: cropCount, width: cropPx }, seed) => {
    const hasInterfaces = Object.values(sets).every((samples) =>
      samples.every((sample) => sample.interfaces?.shape[0] === 1),
    );
    const keys = (['input', 'target', 'interfaces'] as const).slice(0, hasInterfaces ? 3 : 2);
    const batches = keys.map((key) => {
      const shape = [cropCount, sets.training[0][key]?.shape[0] as number, cropPx, cropPx];
      return { key, ...allocateBatch(buffers, convertShapeToSize(shape, key === 'input' ? network : undefined)) };
    });
    const [input, target, interfaces = target] = batches.map(({ images }) => images) as [Images, Images, Images?];
    return {
      input,
      target,
      interfaces,
      dispatches: [],
      select(set, batchIndex) {
        for (let crop = 0; crop < cropCount; crop++) {
          const random = new Random(seed, PAIR_SET_KEYS[set], batchIndex * cropCount + crop);
          const sample = sets[set][random.integer(0, sets[set].length - 1)] as Sample;
          const [, height = 0, width = 0] = sample.input.shape;
          const [top, left] = [random.integer(0, height - cropPx), random.integer(0, width - cropPx)];
          for (const { key, values } of batches) {
            const {
              shape: [channelCount = 0],
              data,
            } = sample[key] as NdArray;
            for (let row = 0; row < channelCount * cropPx; row++) {
              const start = (Math.floor(row / cropPx) * height + top + (row % cropPx)) * width + left;
              values.set(data.subarray(start, start + cropPx), (crop * channelCount * cropPx + row) * cropPx);
            }
          }
        }
        for (const { upload } of batches) upload();
      },
    };
  };

/** Random rows of a table that is larger than a batch. A smaller table is read in order, and repeated. */
const createTableSource =
  (sets: SampleSets): PairSource =>
  (buffers, { images: batchRowCount }, seed) => {
    const [input, target] = (['input', 'target'] as const).map((key) =>
      allocateBatch(buffers, convertShapeToSize(sets.training[0][key].shape.with(0, batchRowCount))),
    ) as [Batch, Batch];
    let uploadedFullSet: PairSet | undefined;
    return {
      input: input.images,
      target: target.images,
      interfaces: target.images,
      dispatches: [],
      select(set, batchIndex) {
        if (set === uploadedFullSet) return;
        const [table] = sets[set];
        const [rowCount = 0] = table.input.shape;
        uploadedFullSet = rowCount === batchRowCount ? set : undefined;
        const random = new Random(seed, PAIR_SET_KEYS[set], batchIndex);
        const rowIndices = createArray(batchRowCount, (index) =>
          rowCount > batchRowCount ? random.integer(0, rowCount - 1) : (batchIndex * batchRowCount + index) % rowCount,
        );
        copyRows(table.input, rowIndices, input.values);
        copyRows(table.target, rowIndices, target.values);
        input.upload();
        target.upload();
      },
    };
  };

export const createSampleSource = (network: Network, sets: SampleSets): PairSource =>
  takesTable(network) ? createTableSource(sets) : createImageSource(sets, network);
