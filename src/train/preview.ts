import { getImageBytes, type Images, sliceImages } from '../kernels/images.ts';
import { choosePath } from '../kernels/nn/backend.ts';
import { packWeights } from '../kernels/nn/optimizer.ts';
import { getOutputSize } from '../nn/batch-shapes.ts';
import { describeForward, type LoadedNetwork } from '../nn/passes.ts';
import { type BufferRegion, type Buffers, readFloats, sliceRegion } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import type { PairLoader } from './pairs.ts';

/** Each array has the shape `[channels, height, width]`. An input of several frames is reduced to the middle one. */
export type Preview = Record<'input' | 'output' | 'target', { shape: number[]; data: Float32Array }>;

type Copy = Images & { region: BufferRegion };

/** Runs the network on the first image of the first validation batch. Its memory belongs to `buffers`. */
export async function readPreview(buffers: Buffers, network: LoadedNetwork, loader: PairLoader): Promise<Preview> {
  const { device } = buffers;
  const [input, target] = [sliceImages(loader.input, 0, 1), sliceImages(loader.target, 0, 1)];
  const sizes = [input, getOutputSize(network.graph, input), target];
  const copies = await runWithErrorScopes(device, () =>
    sizes.map((size) => ({ ...size, region: buffers.allocate(getImageBytes(size)) })),
  );
  const [inputCopy, output, targetCopy] = copies as [Copy, Copy, Copy];
  // A loader's images may be scratch memory. On an f32 backend, packWeights is a plain copy.
  const describeCopy = (source: Images, copy: Images) =>
    packWeights(choosePath(device, 'portable'), { master: source.region, packed: copy.region });
  const [plan] = await createPlans(buffers, [
    [
      ...network.weights.pack,
      ...loader.dispatches,
      describeCopy(input, inputCopy),
      describeCopy(target, targetCopy),
      ...describeForward(network, inputCopy, output),
    ],
  ]);
  await loader.prepare?.('validation', 0);
  await runWithErrorScopes(device, () => {
    loader.select('validation', 0);
    plan.submit();
  });
  async function readArray({ width, height, planeCount = 1, frameCount = 1, region }: Copy) {
    const frameBytes = region.sizeBytes / frameCount;
    const frame = sliceRegion(region, (frameCount >> 1) * frameBytes, frameBytes);
    return {
      shape: [planeCount, height, width],
      data: await readFloats(device, frame, buffers.allocateStaging(frameBytes)),
    };
  }
  return { input: await readArray(inputCopy), output: await readArray(output), target: await readArray(targetCopy) };
}
