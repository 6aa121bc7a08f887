import { getImageBytes, type Images, sliceImages } from '../kernels/images.ts';
import { FrameCrop, SpeckleScene } from '../kernels/shaders.generated.ts';
import { extractCrops, MAX_LOOK_COUNT, renderSpeckle } from '../kernels/sim/speckle.ts';
import { getMaxBindingBytes, writeRegion } from '../runtime/buffers.ts';
import { createPlans, type Plan } from '../runtime/plan.ts';
import { encodeStructs } from '../runtime/struct.ts';
import { drawCrop, POOL_MARGIN_PX } from '../sim/speckle/crops.ts';
import { allocateRenderedScenes } from '../sim/speckle/render.ts';
import { type DrawnScene, drawOctScene, drawUltrasoundScene, type SceneDrawer } from '../sim/speckle/scenes.ts';
import { clamp, createArray, roundUp } from '../util/math.ts';
import { Random } from '../util/random.ts';
import { createScratchPairs, PAIR_SET_KEYS, type PairSet, type PairSource } from './pairs.ts';

// Scenes are rendered in groups, with one scene for each image of a batch. The pool has a slot for each of the latest
// groups, so that consecutive batches show different anatomy.
const MAX_SLOT_COUNT = 8;
/**
 * For each of the instances, means and interfaces; one slot is allocated regardless. The crops depend on the pool's size,
 * so this is under WebGPU's default binding limit, and only a memory cap lowers it.
 */
const MAX_POOL_BYTES = 120 << 20;
/** A scene gives this many crops for each slot of the pool, and at least one for each of five frames. */
const CROPS_PER_SLOT = 2;
const MIN_CROPS_PER_SCENE = 5;
/** The key that makes the crops' random stream independent of the scenes'. */
const CROP_KEY = 1;

/** A group depends only on its index, so a resumed run renders the same pool. */
const createSource =
  (drawScene: SceneDrawer): PairSource =>
  (buffers, size, seed, pairs = createScratchPairs(size, 2 * (size.neighbourCount ?? 0) + 1)) => {
    const { device } = buffers;
    const { images: sceneCount, width, height, frameCount = 1 } = pairs.input;
    // With sides in multiples of 8, each slot starts at an aligned offset.
    const poolSize = [roundUp(width + POOL_MARGIN_PX, 8), roundUp(height + POOL_MARGIN_PX, 8)] as const;
    const groupBytes = sceneCount * getImageBytes({ ...pairs.input, width: poolSize[0], height: poolSize[1] });
    const poolBytes = Math.min(MAX_POOL_BYTES, getMaxBindingBytes(device.limits));
    const slotCount = clamp(Math.floor(poolBytes / groupBytes), 1, MAX_SLOT_COUNT);
    const batchesPerGroup = Math.max(CROPS_PER_SLOT * slotCount, MIN_CROPS_PER_SCENE);
    const pool = allocateRenderedScenes(buffers, slotCount * sceneCount, poolSize, frameCount);
    const scenes = buffers.allocate(sceneCount * SpeckleScene.sizeBytes);
    const crops = buffers.allocate(sceneCount * frameCount * FrameCrop.sizeBytes);
    const slots: { key: string; drawnScenes: DrawnScene[] }[] = [];
    let renderPlans: Plan[] | undefined;

    /** Renders a group unless the pool has it. Validation takes the first slot, whose training group is then rendered again. */
    function loadGroup(set: PairSet, groupIndex: number) {
      const slotIndex = set === 'training' ? groupIndex % slotCount : 0;
      const key = `${set} ${groupIndex}`;
      let slot = slots[slotIndex];
      if (slot?.key !== key) {
        if (!renderPlans) throw new Error('prepare() must finish before select()');
        const drawnScenes = createArray(sceneCount, (index) =>
          drawScene(new Random(seed, PAIR_SET_KEYS[set], groupIndex * sceneCount + index), poolSize, frameCount),
        );
        writeRegion(device, scenes, encodeStructs(SpeckleScene, drawnScenes));
        renderPlans[slotIndex]?.submit();
        slot = slots[slotIndex] = { key, drawnScenes };
      }
      return { firstScene: slotIndex * sceneCount, drawnScenes: slot.drawnScenes };
    }

    /** Each image of a batch takes the pool's groups in turn. Each validation batch has a group of its own. */
    function selectGroup(set: PairSet, batchIndex: number, imageIndex: number): number {
      if (set !== 'training') return batchIndex;
      const latestGroup = Math.floor(batchIndex / batchesPerGroup);
      return latestGroup - ((batchIndex + imageIndex) % Math.min(slotCount, latestGroup + 1));
    }

    return {
      ...pairs,
      dispatches: [extractCrops(pool, crops, pairs)],
      async prepare() {
        const describeRendering = (slotIndex: number) => {
          const sliceSlot = (images: Images) => sliceImages(images, slotIndex * sceneCount, sceneCount);
          const [instance, mean, interfaces] = [
            sliceSlot(pool.instance),
            sliceSlot(pool.mean),
            sliceSlot(pool.interfaces),
          ];
          return renderSpeckle({ scenes, maxLookCount: MAX_LOOK_COUNT, instance, mean, interfaces }, device.limits);
        };
        renderPlans ??= await createPlans(buffers, createArray(slotCount, describeRendering));
      },
      select(set, batchIndex) {
        const random = new Random(seed, PAIR_SET_KEYS[set], batchIndex, CROP_KEY);
        const stillFrame = Math.floor(batchIndex / slotCount) % frameCount;
        const common = { size: [width, height] as const, frameCount, sceneCount, stillFrame };
        const drawnCrops = createArray(sceneCount, (sceneIndex) => {
          const { firstScene, drawnScenes } = loadGroup(set, selectGroup(set, batchIndex, sceneIndex));
          const { enlargement } = drawnScenes[sceneIndex] as DrawnScene;
          return drawCrop(random, { ...common, firstScene, sceneIndex, enlargement });
        });
        writeRegion(device, crops, encodeStructs(FrameCrop, drawnCrops.flat()));
      },
    };
  };

/** An unlimited stream of new images from the fast speckle model. Only each scene's parameters come from the host. */
export const SPECKLE_SOURCES = { ultrasound: createSource(drawUltrasoundScene), oct: createSource(drawOctScene) };
