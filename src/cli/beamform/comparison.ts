import { basename } from 'node:path';
import { checkHasEchoes } from '../../beamform/coverage.ts';
import { resolveImaging } from '../../beamform/settings.ts';
import { runWithErrorContext } from '../../data/schema.ts';
import type { Method } from '../../despeckle/methods.ts';
import { compareBeamformers, type MeasuredImage } from '../../eval/beamformer-comparison.ts';
import { renderBeamformerPage } from '../../eval/report/beamformers.ts';
import { fileStore } from '../../node/files.ts';
import { readCapabilities } from '../../runtime/capabilities.ts';
import { openChosenDevice } from '../adapter.ts';
import { logWarning, ProgressLine } from '../output.ts';
import { type BeamformJob, type JobOutcome, readChosenFrame } from './job.ts';

const omitImage = ({ image, ...measures }: MeasuredImage) => measures;

/** Writes the report that compares all beamformers on one frame. */
export async function writeComparison(job: BeamformJob): Promise<JobOutcome> {
  const { file, data, imaging, options } = job;
  const { output, pointMm, targetMm, backgroundMm } = options;
  for (const warning of runWithErrorContext(file, () => resolveImaging(data.acquisition, imaging)).warnings)
    logWarning(file, warning);
  const frame = readChosenFrame(job);
  const device = await openChosenDevice(options);
  const progressLine = new ProgressLine();
  const comparison = await compareBeamformers(device, data.acquisition, frame, {
    ...{ imaging, pointMm, targetMm, backgroundMm },
    despeckleMethod: options.despeckle as Method | undefined,
    onProgress: (fraction) => progressLine.show(`${Math.round(100 * fraction)}% compared`),
  }).finally(() => progressLine.end());
  const { view, regions, beamformers } = comparison;
  for (const { original } of beamformers.slice(0, 1))
    runWithErrorContext(file, () => checkHasEchoes(original.image.data));
  await fileStore.write(output, renderBeamformerPage(comparison, basename(file), readCapabilities(device).name));

  const measures = beamformers.map(({ original, despeckled, ...timing }) => ({
    ...timing,
    original: omitImage(original),
    despeckled: omitImage(despeckled),
  }));
  return {
    result: { output, ...view, regions, beamformers: measures },
    text: `${output}: ${beamformers.length} beamformers compared`,
  };
}
