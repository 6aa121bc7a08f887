import type { Region } from '../../runtime/buffers.ts';
import { createDispatch, type Dispatch, type ShaderParams } from '../../runtime/shader.ts';
import { ceilDiv } from '../../util/math.ts';
import * as shaders from '../shaders.generated.ts';
import { bindRows, countWriteInvocations, getSurfaceRange, type Surface } from '../surface.ts';

const THREADS = 64;

/** `peakBits` must be zero beforehand. */
export const detectEnvelope = (
  params: ShaderParams<typeof shaders.detectEnvelope>,
  frames: number,
  buffers: Record<'iq' | 'envelope' | 'peakBits', Region>,
): Dispatch =>
  createDispatch(shaders.detectEnvelope, {
    options: { THREADS },
    params,
    buffers,
    workgroups: [params.columns, frames],
  });

/** Writes the frames to `output`, stacked vertically, over its format's full range. */
export function scanConvert(
  FAN: boolean,
  params: Omit<ShaderParams<typeof shaders.scanConvert>, 'range' | 'destinationRows'>,
  frames: number,
  buffers: Record<'envelope' | 'peaks' | 'fixedWhite', Region>,
  output: Surface,
): Dispatch {
  const [width, height] = params.size;
  const destination = bindRows(output, width, 0, frames * height);
  return createDispatch(shaders.scanConvert, {
    options: { FAN, DESTINATION: destination.option, THREADS },
    params: { ...params, range: getSurfaceRange(output), destinationRows: destination.rows },
    buffers: { ...buffers, destination: destination.region },
    textures: { destinationTexture: destination.texture },
    workgroups: [ceilDiv(countWriteInvocations(destination, width), THREADS), height, frames],
  });
}
