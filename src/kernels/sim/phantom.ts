import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { MAX_SUBMISSION_COST } from '../../runtime/submissions.ts';
import { ceilDiv, splitIntoChunks } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';

const THREADS = 64;

/** The values of `Primitive.form`. */
export const PRIMITIVE_FORMS = { cuboid: 0, ellipsoid: 1, cylinder: 2 };

export const drawScatterers = (
  mapSize: readonly [number, number],
  buffers: Record<'primitives' | 'scatterers' | 'scattererRange' | 'echogenicity', Region>,
): Dispatch =>
  createDispatch(shaders.drawScatterers, {
    options: { THREADS },
    params: { mapSize },
    buffers,
    workgroups: [ceilDiv(buffers.scatterers.sizeBytes / 16, THREADS)],
  });

/**
 * Each pixel tests every primitive three times, so the map is split into strips of rows that cost at most `maxCost`.
 */
export function markInterfaces(
  view: Omit<ShaderParams<typeof shaders.markInterfaces>, 'firstRow'> & { height: number },
  buffers: Record<'primitives' | 'interfaces', Region>,
  maxCost = MAX_SUBMISSION_COST,
): Dispatch[] {
  const rowCost = (3 * view.width * buffers.primitives.sizeBytes) / shaders.Primitive.sizeBytes;
  return splitIntoChunks(view.height, Math.max(Math.floor(maxCost / rowCost), 1)).map(({ first, count }) => ({
    ...createDispatch(shaders.markInterfaces, {
      options: { THREADS },
      params: { ...view, firstRow: first },
      buffers,
      workgroups: [ceilDiv(view.width, THREADS), count],
    }),
    taps: count * rowCost,
  }));
}
