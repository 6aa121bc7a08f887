import { createDispatch, type Dispatch } from '../runtime/shader.ts';
import { ceilDiv } from '../util/math.ts';
import type { Images } from './images.ts';
import * as shaders from './shaders.generated.ts';
import { bindRows, checkSurface, getSurfaceRange, type Surface } from './surface.ts';

const THREADS = 64;

/**
 * Converts a surface's brightness to f32, with its format's white at 1. The images are stacked vertically in `source`.
 */
export function loadSurface(source: Surface, { images, width, height, region }: Images): Dispatch {
  checkSurface('source', source, { width, height: images * height }, 'read');
  const bound = bindRows(source, width, 0, images * height);
  return createDispatch(shaders.loadImage, {
    options: { SOURCE: bound.option, THREADS },
    params: { sourceRows: bound.rows, width, whiteLevel: getSurfaceRange(source)[1] },
    buffers: { source: bound.region, window: region },
    textures: { sourceTexture: bound.texture },
    workgroups: [ceilDiv(width, THREADS), images * height],
  });
}
