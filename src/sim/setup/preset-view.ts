import type { Setup, SetupInput } from './schema.ts';

/**
 * A preset's explicit view and phantom extents fit its own probe and depth. Where `changes` alters those and does not
 * set an extent itself, this removes the extent from `setup`, so that it follows the new probe and depth. The phantom's
 * extents stay for as long as they contain the view.
 */
export function releasePresetExtents(setup: Setup, preset: SetupInput, changes: Partial<SetupInput>): void {
  const { probe, receive, imaging, phantom } = setup;
  const halfWidthMm = probe.kind === 'linear' ? (probe.elements * probe.pitchMm) / 2 : Infinity;
  const isProbeChanged = (['kind', 'elements', 'pitchMm'] as const).some((key) => probe[key] !== preset.probe[key]);
  const axes = [
    { key: 'xMm', isChanged: isProbeChanged, defaultViewMm: [-halfWidthMm, halfWidthMm] },
    { key: 'zMm', isChanged: receive.depthMm !== preset.receive.depthMm, defaultViewMm: [0, receive.depthMm] },
  ] as const;
  for (const { key, isChanged, defaultViewMm } of axes) {
    if (!isChanged) continue;
    if (changes.imaging?.[key] === undefined) delete imaging[key];
    const [viewMm, blockMm] = [imaging[key] ?? defaultViewMm, phantom[key]];
    const exceedsBlock = blockMm && (viewMm[0] < blockMm[0] || viewMm[1] > blockMm[1]);
    if (exceedsBlock && changes.phantom?.[key] === undefined) delete phantom[key];
  }
}
