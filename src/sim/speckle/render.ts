import { getImageBytes } from '../../kernels/images.ts';
import { SpeckleScene } from '../../kernels/shaders.generated.ts';
import { renderSpeckle } from '../../kernels/sim/speckle.ts';
import { type Buffers, readFloats, runWithBuffers } from '../../runtime/buffers.ts';
import { runWithErrorScopes } from '../../runtime/errors.ts';
import { createPlans } from '../../runtime/plan.ts';
import type { Pair } from './components.ts';

/** Buffers for every frame of `images` scenes. */
export function allocateRenderedScenes(buffers: Buffers, images: number, [width, height]: Pair, frameCount: number) {
  const size = { images, width, height, frameCount };
  const allocateImages = () => ({ ...size, region: buffers.allocate(images * getImageBytes(size)) });
  return { instance: allocateImages(), mean: allocateImages(), interfaces: allocateImages() };
}

/** Renders the frames of each scene, stacked vertically, with grey in [0, 1]. */
export const renderScenes = (device: GPUDevice, sceneList: readonly SpeckleScene[], size: Pair, frameCount = 1) =>
  runWithBuffers(device, async (buffers) => {
    const rendered = await runWithErrorScopes(device, () =>
      allocateRenderedScenes(buffers, sceneList.length, size, frameCount),
    );
    const scenes = buffers.uploadStructs(SpeckleScene, sceneList);
    const maxLookCount = Math.max(...sceneList.map(({ probe }) => probe.lookCount));
    const [plan] = await createPlans(buffers, [renderSpeckle({ scenes, maxLookCount, ...rendered }, device.limits)]);
    await runWithErrorScopes(device, () => plan.submit());
    const staging = buffers.allocateStaging(rendered.instance.region.sizeBytes);
    return {
      instance: await readFloats(device, rendered.instance.region, staging),
      mean: await readFloats(device, rendered.mean.region, staging),
      interfaces: await readFloats(device, rendered.interfaces.region, staging),
    };
  });
