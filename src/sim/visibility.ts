// Checks that a simulation shows the scatterers, cysts and points that were requested.
import { checkHasEchoes } from '../beamform/coverage.ts';
import { describeView, isInScan, isInView } from '../beamform/scan.ts';
import type { Image } from '../data/image.ts';
import { resolveSetupImaging } from './setup/plan.ts';
import type { Simulator } from './simulator.ts';

/**
 * Throws if no scatterer is in view: normalized to its peak, the image would show side lobes as if they were anatomy.
 */
function checkScatterersInView(simulator: Simulator, scatterers: Float32Array): void {
  const { view, scan } = resolveSetupImaging(simulator);
  let scattererCount = 0;
  for (let offset = 0; offset < scatterers.length; offset += 4) {
    if (scatterers[offset + 3] === 0) continue;
    const point = [scatterers[offset] as number, scatterers[offset + 2] as number] as const;
    if (isInView(view, point, view.pixelMm) && isInScan(scan, point)) return;
    scattererCount++;
  }
  if (scattererCount > 0) {
    throw new Error(
      `every scatterer lies outside the scanned part of the view (${describeView(view)}); move them, or change receive.depthMm, imaging.xMm or imaging.zMm`,
    );
  }
  if (simulator.setup.receive.noiseDb === undefined) throw new Error('there is no scatterer with a nonzero amplitude');
}

/** `simulator.bmode`, but it throws where the image would be black or would show none of the scatterers. */
export async function simulateVisibleImage(
  simulator: Simulator,
  scatterers: Float32Array,
  options?: Parameters<Simulator['bmode']>[1],
): Promise<Image> {
  checkScatterersInView(simulator, scatterers);
  const { image, peak } = await simulator.bmode(scatterers, options);
  if (peak > 0 && options?.whiteAmplitude && image.data.every((level) => level === 0)) {
    throw new Error(`phantom.whiteAmplitude: at ${options.whiteAmplitude}, every echo is below the dynamic range`);
  }
  checkHasEchoes(image.data);
  return image;
}

/** Throws if simulated channel data is all zeros. */
export function checkRecordHasEchoes(values: Float32Array): void {
  if (values.every((value) => value === 0)) {
    throw new Error('no echo arrives within the record; check the scatterers against receive.depthMm and startUs');
  }
}

/** Lists what the images omit: depths beyond the record and, with `usesPhantom`, cysts and points outside the view. */
export function listImageWarnings(simulator: Simulator, usesPhantom: boolean): string[] {
  const { view, warnings } = resolveSetupImaging(simulator);
  const targetWarnings = (usesPhantom ? (['cysts', 'points'] as const) : []).flatMap((key) => {
    const targets: { xMm: number; zMm: number; radiusMm?: number }[] = simulator.setup.phantom[key];
    const hidden = targets.filter(({ xMm, zMm, radiusMm = view.pixelMm }) => !isInView(view, [xMm, zMm], radiusMm));
    if (hidden.length === 0) return [];
    return `phantom.${key}: the view (${describeView(view)}) leaves out ${hidden.length} of ${targets.length}`;
  });
  return [...warnings, ...targetWarnings];
}
