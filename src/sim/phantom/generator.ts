import type { View } from '../../beamform/scan.ts';
import { checkGrid } from '../../beamform/settings.ts';
import { quantizeGreyImage } from '../../data/grey-image.ts';
import type { Image } from '../../data/image.ts';
import { Primitive, ScattererRange } from '../../kernels/shaders.generated.ts';
import { drawScatterers, markInterfaces } from '../../kernels/sim/phantom.ts';
import { type Buffers, readFloats, readFloatsInto, sliceRegion, writeRegion } from '../../runtime/buffers.ts';
import { runWithErrorScopes } from '../../runtime/errors.ts';
import { createPlans } from '../../runtime/plan.ts';
import { encodeStructs } from '../../runtime/struct.ts';
import { splitIntoChunks } from '../../util/math.ts';
import { memoizeAsync } from '../../util/memoize.ts';
import { Random } from '../../util/random.ts';
import type { Setup } from '../setup/schema.ts';
import type { EchogenicityMap } from './echogenicity.ts';
import { drawPrimitives } from './geometry.ts';

/**
 * Identifies one geometry of a seed's unbounded sequence, and one of its speckle instances. Each defaults to the first.
 */
export interface PhantomId {
  seed?: number;
  phantom?: number;
  instance?: number;
}

const PURPOSE = { geometry: 11, scatterers: 12, noise: 13 };
const SCATTERERS_PER_DISPATCH = 2 ** 18;

export function deriveRandomKey(purpose: 'scatterers' | 'noise', { seed = 1, phantom = 0, instance = 0 }: PhantomId) {
  const random = new Random(seed, PURPOSE[purpose], phantom, instance);
  return [random.bits(), random.bits()] as const;
}

/** Draws a setup's phantoms: geometry on the host, and scatterers and interface maps on the GPU. */
export async function createPhantomGenerator(
  buffers: Buffers,
  setup: Setup,
  view: View,
  echogenicity?: EchogenicityMap,
) {
  const { device } = buffers;
  const getPrimitives = ({ seed = 1, phantom = 0 }: PhantomId) =>
    drawPrimitives(setup, view, new Random(seed, PURPOSE.geometry, phantom), echogenicity !== undefined);
  const gpu = await runWithErrorScopes(device, () => ({
    primitives: buffers.allocate(
      (1 + (echogenicity ? 0 : setup.phantom.inclusions.count) + setup.phantom.cysts.length) * Primitive.sizeBytes,
    ),
    scattererRange: buffers.allocate(ScattererRange.sizeBytes),
    scatterers: buffers.allocate(16 * SCATTERERS_PER_DISPATCH),
    echogenicity: buffers.upload(echogenicity?.amplitudes ?? Float32Array.of(1)),
  }));
  const staging = await runWithErrorScopes(device, () => buffers.allocateStaging(gpu.scatterers.sizeBytes));
  const [drawPlan] = await createPlans(buffers, [
    [drawScatterers([echogenicity?.width ?? 1, echogenicity?.height ?? 1], gpu)],
  ]);
  const getInterfaceMap = memoizeAsync(async () => {
    checkGrid('an image', view.width, view.height);
    const sizeBytes = 4 * view.width * view.height;
    const map = await runWithErrorScopes(device, () => ({
      interfaces: buffers.allocate(sizeBytes),
      staging: buffers.allocateStaging(sizeBytes),
    }));
    const [plan] = await createPlans(buffers, [markInterfaces(view, { ...gpu, ...map })]);
    return { ...map, plan };
  });
  async function uploadPrimitives(id: PhantomId): Promise<number> {
    const primitives = getPrimitives(id);
    await runWithErrorScopes(device, () => writeRegion(device, gpu.primitives, encodeStructs(Primitive, primitives)));
    return primitives.at(-1)?.surfaceEnd ?? 0;
  }

  return {
    getPrimitives: getPrimitives,
    /** Returns four values per scatterer. A scatterer inside a later primitive has amplitude 0. */
    async generateScatterers(id: PhantomId): Promise<Float32Array<ArrayBuffer>> {
      const scattererCount = await uploadPrimitives(id);
      const points = setup.phantom.points.flatMap(({ xMm, yMm, zMm, amplitude }) => [xMm, yMm, zMm, amplitude]);
      const values = new Float32Array(4 * scattererCount + points.length);
      values.set(points, 4 * scattererCount);
      for (const run of splitIntoChunks(scattererCount, SCATTERERS_PER_DISPATCH)) {
        await runWithErrorScopes(device, () => {
          writeRegion(
            device,
            gpu.scattererRange,
            encodeStructs(ScattererRange, [{ ...run, key: deriveRandomKey('scatterers', id) }]),
          );
          drawPlan.submit();
        });
        await readFloatsInto(
          device,
          sliceRegion(gpu.scatterers, 0, 16 * run.count),
          staging,
          values.subarray(4 * run.first),
        );
      }
      return values;
    },
    async renderInterfaces(id: PhantomId): Promise<Image> {
      const map = await getInterfaceMap();
      await uploadPrimitives(id);
      await runWithErrorScopes(device, () => map.plan.submit());
      return quantizeGreyImage(await readFloats(device, map.interfaces, map.staging), view.width, view.height);
    },
  };
}
