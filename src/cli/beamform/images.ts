import { createBeamformer } from '../../beamform/beamformer.ts';
import { checkHasEchoes } from '../../beamform/coverage.ts';
import type { BMode } from '../../beamform/display.ts';
import { resolveImaging } from '../../beamform/settings.ts';
import { encodeViewPng } from '../../beamform/view-png.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import { encodeNpy } from '../../formats/images/npy-codec.ts';
import { beamformRecording, computeBatchFrameCount } from '../../jobs/recordings.ts';
import { fileStore } from '../../node/files.ts';
import { createArray } from '../../util/math.ts';
import { openChosenDevice } from '../adapter.ts';
import { getExtension } from '../options.ts';
import { logWarning } from '../output.ts';
import { type BeamformJob, formatView, type JobOutcome, readChosenFrame } from './job.ts';

/** Writes a B-mode image, IQ images or delayed data. */
export async function writeImages(job: BeamformJob): Promise<JobOutcome> {
  const { file, data, options } = job;
  const { output, frame, delayed } = options;
  const isPng = getExtension(output) === '.png';
  const imaging = isPng ? job.imaging : { grid: 'pixels' as const, ...job.imaging };
  for (const warning of runWithErrorContext(file, () => resolveImaging(data.acquisition, imaging)).warnings)
    logWarning(file, warning);
  const hasAllFrames = frame === undefined && !isPng && !delayed;
  const frames = hasAllFrames ? createArray(data.frames, (index) => index) : [frame ?? 0];
  const firstFrame = hasAllFrames ? data.readFrame(0) : readChosenFrame(job);

  const beamformer = await createBeamformer(await openChosenDevice(options), data.acquisition, {
    ...imaging,
    frames: computeBatchFrameCount(data, frames.length),
  });
  const { view, scan } = beamformer;
  async function encodeOutput(): Promise<Uint8Array> {
    if (isPng) {
      const { image } = (await beamformer.bmode([firstFrame]))[0] as BMode;
      runWithErrorContext(file, () => checkHasEchoes(image.data));
      return encodeViewPng(image, view);
    }
    const [values, shape] = delayed
      ? [await beamformer.delayedChannels(firstFrame), [scan.rows, scan.columns, data.acquisition.elements.length]]
      : [await beamformRecording(beamformer, data, frames), [frames.length, scan.rows, scan.columns]];
    runWithErrorContext(file, () => checkHasEchoes(values));
    return encodeNpy(values, shape, true);
  }
  await fileStore.write(output, await encodeOutput());

  const isOnScanLines = !isPng && imaging.grid === 'lines';
  return {
    result: { output, frames: frames.length, ...(isOnScanLines ? { scan } : view) },
    text: isOnScanLines ? `${output}: ${scan.columns} lines of ${scan.rows} points` : formatView(output, view),
  };
}
