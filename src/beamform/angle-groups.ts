import { computeAngle, subtractPoints } from '../data/acquisition.ts';
import { createArray } from '../util/math.ts';
import { computeViewCentre } from './scan.ts';
import type { ImagingSettings } from './settings.ts';

/**
 * Splits the transmits into `angleGroups` groups of adjacent angles, as seen from the view's centre. Returns the
 * transmit weights of each group, which are 0 outside it.
 */
export function groupTransmitsByAngle({ geometry, view, transmitWeights, angleGroups }: ImagingSettings): number[][] {
  if (angleGroups === 1) return [transmitWeights];
  const sortedTransmits = geometry.acquisition.transmits
    .map(({ wave: { kind, direction, point } }, index) => ({
      index,
      angle: computeAngle(kind === 'plane' ? direction : subtractPoints(computeViewCentre(view), point)),
    }))
    .sort((a, b) => a.angle - b.angle);
  const groups = createArray(angleGroups, () => transmitWeights.map(() => 0));
  for (const [rank, { index }] of sortedTransmits.entries()) {
    const weights = groups[Math.floor(((rank + 0.5) * angleGroups) / sortedTransmits.length)] as number[];
    weights[index] = transmitWeights[index] as number;
  }
  return groups;
}
