import { getMaxBindingBytes, type Region, scratch } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch } from '../../runtime/shader.ts';
import { ceilDiv, splitIntoChunks } from '../../util/math.ts';
import type { Images, PairImages } from '../images.ts';
import * as shaders from '../shaders.generated.ts';

const THREADS = 32;
/** Scenes are rendered in chunks whose fields fit this, or the device's limit if that is lower. */
const MAX_FIELD_BYTES = 256 << 20;

/** The maximum [lateral, axial] radius of a scene's point spread function. */
export const MAX_RADIUS_PX = [27, 9] as const;
/** The maximum ratio of a side of the beam grid to that side of the image. */
export const MAX_EXTENT_RATIO = 2;
export const MAX_LOOK_COUNT = 3;

/** Every frame of every scene: one speckle instance, the mean of all its instances, and its interfaces. */
export type RenderedScenes = Record<'instance' | 'mean' | 'interfaces', Images>;

interface SpeckleArguments extends RenderedScenes {
  /** One `SpeckleScene` per image. */
  scenes: Region;
  maxLookCount: number;
}

export function renderSpeckle(
  { scenes, maxLookCount, instance, mean, interfaces }: SpeckleArguments,
  limits: GPUSupportedLimits,
): Dispatch[] {
  const { width, height, frameCount = 1 } = instance;
  const [columns, rows] = [MAX_EXTENT_RATIO * width, MAX_EXTENT_RATIO * height];
  const fieldRows = rows + 2 * MAX_RADIUS_PX[1];
  const slotLength = (columns + 2 * MAX_RADIUS_PX[0]) * fieldRows;
  const fieldBytes = Math.min(MAX_FIELD_BYTES, getMaxBindingBytes(limits));
  // A field has a plane for each look of each frame and one of means, and the blurs have two vec2f for each frame.
  const fieldPlaneCount = frameCount * maxLookCount + 1;
  const chunkSize = Math.max(Math.floor(fieldBytes / (8 * slotLength * Math.max(fieldPlaneCount, 2 * frameCount))), 1);
  return splitIntoChunks(instance.images, chunkSize).flatMap(({ first, count }) => {
    const chunkFrameCount = count * frameCount;
    const createScratch = (pixelBytes: number) => scratch(pixelBytes * slotLength * chunkFrameCount);
    const createField = () => scratch(8 * slotLength * fieldPlaneCount * count);
    const [field, spread] = [createField(), createField()];
    const [beams, interfaceMask, lateralSums, blurred] = [8, 4, 16, 16].map(createScratch);
    const params = { size: [width, height] as const, slotLength, firstScene: first, frameCount, maxLookCount };
    const beamArguments = { options: { THREADS }, params, workgroups: [1, rows, chunkFrameCount] as const };
    const fieldArguments = { ...beamArguments, options: { THREADS, FRAMES: frameCount } };
    const outputs = { instance: instance.region, mean: mean.region, interfaces: interfaces.region };
    return [
      createDispatch(shaders.speckleScatter, {
        ...fieldArguments,
        buffers: { scenes, field, interfaceMask },
        workgroups: [1, fieldRows, chunkFrameCount],
      }),
      createDispatch(shaders.speckleSpread, { ...fieldArguments, buffers: { scenes, field, spread } }),
      createDispatch(shaders.speckleDetect, { ...fieldArguments, buffers: { scenes, spread, beams } }),
      createDispatch(shaders.speckleBlur, {
        ...beamArguments,
        options: { THREADS, AXIS: 'x' },
        buffers: { scenes, beams, blurred: lateralSums },
      }),
      createDispatch(shaders.speckleBlur, {
        ...beamArguments,
        options: { THREADS, AXIS: 'y' },
        buffers: { scenes, lateralSums, blurred },
      }),
      createDispatch(shaders.speckleEnhance, { ...beamArguments, buffers: { scenes, blurred, beams } }),
      createDispatch(shaders.speckleScreen, {
        ...beamArguments,
        buffers: { scenes, beams, interfaceMask, ...outputs },
        workgroups: [1, height, chunkFrameCount],
      }),
      createDispatch(shaders.speckleJpeg, {
        ...beamArguments,
        buffers: { scenes, instance: instance.region },
        workgroups: [ceilDiv(width + 7, 8 * THREADS), ceilDiv(height + 7, 8), chunkFrameCount],
      }),
    ];
  });
}

/** Fills `pairs` from `pool`. `crops` holds one `FrameCrop` for each frame of each input. */
export function extractCrops(pool: RenderedScenes, crops: Region, { input, target, interfaces }: PairImages): Dispatch {
  const { images, width, height, frameCount = 1 } = input;
  return createDispatch(shaders.speckleCrop, {
    options: { THREADS },
    params: { size: [width, height], poolSize: [pool.instance.width, pool.instance.height], frameCount },
    buffers: {
      crops,
      poolInstances: pool.instance.region,
      poolMeans: pool.mean.region,
      poolInterfaces: pool.interfaces.region,
      inputs: input.region,
      targets: target.region,
      interfaces: interfaces.region,
    },
    workgroups: [ceilDiv(width, THREADS), height, images * frameCount],
  });
}
