// Annotations that a scanner burns into a scan. The mask excludes most; the network must despeckle next to the others.
import type { Graphic } from '../../kernels/shaders.generated.ts';
import { createArray } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import { createUnitVector, drawUnitVector, type Pair, UNBOUNDED_PX } from './components.ts';

const SOLID = { periodPx: UNBOUNDED_PX, dashFraction: 2, glyphCellPx: 0 };

/** Up to six solid and dotted lines, calipers and lines of text. */
export function drawGraphics(random: Random, size: Pair): Graphic[] {
  const grey = random.bernoulli(0.9) ? Math.min(random.uniform(0.65, 1.25), 1) : 0;
  // A thin black stroke resembles a null of edge-enhanced speckle, which the network would then preserve.
  const minWidthPx = grey === 0 ? 3 : 1;
  const graphics = createArray(random.integer(1, 4), (): Graphic[] => {
    const centre = [Math.round(random.uniform(0, size[0])), Math.round(random.uniform(0, size[1]))] as const;
    const halfWidthPx = Math.max(random.bernoulli(0.5) ? 0.5 : random.uniform(0.6, 2.2), minWidthPx / 2);
    const stroke = { ...SOLID, centre, grey, axis: createUnitVector(0) };
    const kind = random.uniform();
    if (kind < 0.25) {
      const glyphCellPx = random.uniform(minWidthPx, 3);
      const halfSize = [random.uniform(8, 60), 3.5 * glyphCellPx] as const;
      return [{ ...stroke, halfSize, glyphCellPx, periodPx: 6 * glyphCellPx, dashFraction: 5 / 6 }];
    }
    if (kind < 0.4) {
      const armPx = random.uniform(3, 8);
      return [0, Math.PI / 2].map((angle) => ({
        ...stroke,
        axis: createUnitVector(angle),
        halfSize: [armPx, halfWidthPx],
      }));
    }
    const axis = random.bernoulli(0.65)
      ? createUnitVector((random.integer(0, 1) * Math.PI) / 2)
      : drawUnitVector(random);
    const dashes = random.bernoulli(0.6) &&
      grey > 0 && {
        periodPx: random.logUniform(4, 20),
        dashFraction: random.uniform(0.15, 0.6),
      };
    return [{ ...stroke, axis, halfSize: [random.logUniform(20, 300), halfWidthPx], ...dashes }];
  });
  return graphics.flat().slice(0, 6);
}
