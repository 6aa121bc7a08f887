import { readGreyFrames } from '../data/grey-frames.ts';
import type { StackReader } from '../data/stack.ts';
import { hasAnyFlag } from '../mask/plane.ts';
import { MaskStage } from './mask-stage.ts';
import { NotAScanError } from './not-a-scan.ts';
import type { DespecklerPool } from './pool.ts';
import type { FrameSettings } from './stack-types.ts';

/** Throws `NotAScanError` if `reader` contains no scan. It filters nothing, and stops at the first frame of a scan. */
export async function requireScan(pool: DespecklerPool, reader: StackReader, settings: FrameSettings): Promise<void> {
  const { range, intensity, signal } = settings;
  const modality = pool.resolveModality(reader.info);
  const maskStage = new MaskStage(reader.info, modality, settings, pool.annotationDetector);
  for await (const input of readGreyFrames(reader, { range, intensity, modality, signal })) {
    if (hasAnyFlag((await maskStage.findMask(input)).filtered)) return;
  }
  const { notAScan } = maskStage.summariseContent();
  if (notAScan) throw new NotAScanError(notAScan);
}
