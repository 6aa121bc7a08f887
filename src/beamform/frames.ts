// Frames of channel data that come from the host.
import { type Acquisition, checkFrame } from '../data/acquisition.ts';
import { removeDcOffset } from '../formats/channel/dc-offset.ts';
import { checkArgument } from '../runtime/arguments.ts';
import { clamp, computeChunkSize } from '../util/math.ts';
import { computeTransmitBytes, getChunkBudgetBytes } from './channel-buffer.ts';
import type { ImagingSettings } from './settings.ts';
import { createSummationScan } from './summation.ts';

export type Frame = Float32Array<ArrayBuffer>;

const MAX_BATCH_FRAMES = 32;

/** Returns how many frames to beamform at once. The adaptive methods take one, and tile its columns. */
export function computeBatchFrameCount(
  acquisition: Acquisition,
  settings: ImagingSettings,
  limits: GPUSupportedLimits,
  requestedFrameCount: number,
) {
  if (settings.method !== 'das') return 1;
  const { columns, rows } = createSummationScan(settings, acquisition.centerMHz);
  const frameBytes = Math.max(
    computeTransmitBytes(acquisition),
    16 * columns * rows,
    4 * settings.view.width * settings.view.height,
  );
  const maxFrameCount = Math.min(
    getChunkBudgetBytes(limits) / frameBytes,
    limits.maxComputeWorkgroupsPerDimension / columns,
  );
  return computeChunkSize(requestedFrameCount, clamp(Math.floor(maxFrameCount), 1, MAX_BATCH_FRAMES));
}

/** Returns a validated copy of `frame`, which later changes by the caller do not affect. RF loses any DC offset. */
export function copyFrame(name: string, frame: Frame, acquisition: Acquisition): Frame {
  checkFrame(name, frame, acquisition);
  return acquisition.carrier ? frame.slice() : removeDcOffset(frame, acquisition.samples);
}

/** Applies `copyFrame` to each element of the argument `frames`. */
export function copyFrames(frames: readonly Frame[], acquisition: Acquisition): Frame[] {
  checkArgument('frames', frames, { expected: 'an array of frames', accepts: Array.isArray });
  return Array.from(frames, (frame, index) => copyFrame(`frames[${index}]`, frame, acquisition));
}
