// The route of a frame, from reader to writer. `despeckleStack`, `despeckleImage` and the command all run this.

import { readGreyFrames } from '../data/grey-frames.ts';
import { getSampleRange, type Scale } from '../data/levels.ts';
import type { StackReader, StackWriter } from '../data/stack.ts';
import { buildGraph } from '../nn/graph.ts';
import { getFrameCount } from '../nn/network.ts';
import { filterFrame } from './filter-stage.ts';
import { MaskStage } from './mask-stage.ts';
import { maskFrames } from './masked-frames.ts';
import { attachNeighbours, countAdjacentFrames } from './neighbour-stage.ts';
import type { DespecklerPool } from './pool.ts';
import { recolourFrame } from './recolour.ts';
import { redactFrame } from './redact.ts';
import { createCropFinder } from './scan-crop.ts';
import type { FrameSettings, StackResult } from './stack-types.ts';
import { hasEmptyVoxels } from './volume-axes.ts';
import { WriteStage } from './write-stage.ts';

export async function runPipeline(
  pool: DespecklerPool,
  reader: StackReader,
  writer: StackWriter,
  settings: FrameSettings,
): Promise<Omit<StackResult, 'axes'>> {
  const { info } = reader;
  const { blend = 1, redact, signal, range, intensity, validRange, fourthRoot } = settings;
  const modality = pool.resolveModality(info);
  const { neighbours: mode = info.frames === Infinity ? 'none' : 'both' } = settings;
  const network =
    mode === 'none' || countAdjacentFrames(info) === 1 ? undefined : (await pool.loadModel(info))?.network;
  const radius = network ? getFrameCount(network) >> 1 : 0;
  const masksEmptyVoxels = hasEmptyVoxels(info, modality, settings);
  // A cine's scan area is steady, so it repays a plan for that area's size. Each slice of a volume has another.
  const findCrop =
    network && radius > 0 && !masksEmptyVoxels ? createCropFinder(buildGraph(network).stridePx) : undefined;
  const maskStage = new MaskStage(info, modality, settings, pool.annotationDetector);
  const writeStage = new WriteStage(writer, info, settings);
  let scale: Scale = { range: getSampleRange(info.sampleType), intensity: 'log' };

  // 1. Read: decode the next frame, and reduce its channels to one grey sample per pixel.
  // 2. Scale: determine black, white and whether the samples are log-compressed, once for the stack.
  const greyFrames = readGreyFrames(reader, { range, intensity, validRange, fourthRoot, modality, signal });

  // 3. Mask: detect a cut, and select the scan's pixels, excluding background, annotations, colour flow and outliers.
  const maskedFrames = maskFrames(greyFrames, info, maskStage, masksEmptyVoxels);

  try {
    // 4. Neighbours: if the model reads several frames, add those before and after this one.
    for await (const frame of attachNeighbours(maskedFrames, radius, mode)) {
      const { input, mask } = frame;
      signal?.throwIfAborted();
      scale = { range: [...input.range], intensity: input.intensity };

      // 5. Filter: despeckle the selected pixels on the GPU. It is not awaited, so it overlaps the next frame's read.
      const output = filterFrame(pool, info, frame, { blend, findCrop, signal })
        // 6. Recolour: apply the change in brightness to the frame's stored channels.
        .then((filtered) => recolourFrame(input, filtered, { channels: info.channels, blend, tint: mask.tint }))
        // 7. Redact: if requested, set text and everything outside the scan to black.
        .then(async (recoloured) => (redact ? redactFrame(recoloured, await mask.shown(), info, input) : recoloured));

      // 8. Write: append the frames in order. This waits only if too many frames are in flight.
      await writeStage.enqueueFrame(input, mask, output);
    }
  } finally {
    // After an error too, the preceding frames are written and the writer is left idle.
    await writeStage.waitUntilIdle();
  }
  const { filtered, notAScan } = maskStage.summariseContent();
  await writer.finish();
  const neighbours = radius > 0 ? mode : 'none';
  return { frames: writeStage.frameCount, filtered, ...scale, modality, neighbours, ...(notAScan && { notAScan }) };
}
