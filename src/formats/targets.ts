import * as z from 'zod/mini';
import { createNumberSchema, validateSchema } from '../data/schema.ts';

const px = createNumberSchema(0, 65_535);
const point = z.tuple([px, px]);
const createListSchema = <Item extends z.ZodMiniType>(item: Item) =>
  z._default(z.array(item).check(z.maxLength(10_000)), []);
/** A horizontal segment in row `yPx`, from column `leftPx` to `rightPx`. */
const horizontalSegment = { leftPx: px, rightPx: px, yPx: px };

const targetsSchema = z.object({
  wireRows: createListSchema(z.array(point).check(z.maxLength(1000))),
  lesions: createListSchema(
    z.object({ centrePx: point, radiusPx: createNumberSchema(2, 1000), contrastDb: createNumberSchema(-200, 200) }),
  ),
  /** Thin layers. The tissue is homogeneous at distances from `clearPx` to 2 * `clearPx` above and below. */
  layers: createListSchema(z.object({ ...horizontalSegment, clearPx: createNumberSchema(2, 1000) })),
  /** Step edges, with homogeneous tissue for `clearPx` on both sides. `upright` swaps x and y. */
  edges: createListSchema(
    z.object({ ...horizontalSegment, clearPx: createNumberSchema(2, 1000), upright: z._default(z.boolean(), false) }),
  ),
});

/** The known targets in a phantom's image, in pixel coordinates. */
export type Targets = z.output<typeof targetsSchema>;

export const parseTargets = (value: unknown): Targets => validateSchema(targetsSchema, value);
