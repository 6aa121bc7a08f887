import type { FrameSize } from '../data/frame.ts';
import { computeBrightness } from '../data/image.ts';
import { getSampleRange, type Scale } from '../data/levels.ts';
import type { Modality } from '../data/modality.ts';
import { separateOutliers } from '../data/outliers.ts';
import { type Plane, visitRuns } from '../data/plane.ts';
import { copySamples } from '../data/samples.ts';
import type { StackScale } from '../data/scale.ts';
import type { FrameSamples, StackInfo } from '../data/stack.ts';
import { AnnotationDetector, selectMaskKernels } from '../mask/detector.ts';
import { copyPlane, fillBox } from '../mask/plane.ts';
import { describeColours } from '../mask/tint.ts';
import { createMaskTracker } from '../mask/tracker.ts';
import { clamp } from '../util/math.ts';

/**
 * Returns a copy of `frame` that is opaque black wherever `shown` is 0. Alpha is reset as it may have the text's shape.
 */
export function redactFrame(frame: FrameSamples, shown: Plane, { channels, sampleType }: StackInfo, scale: Scale) {
  const black = scale.intensity === 'linear' ? 0 : scale.range[0];
  const [lowest, opaque] = getSampleRange(sampleType);
  const result = copySamples(frame);
  result.fill(sampleType.startsWith('float') ? black : clamp(Math.round(black), lowest, opaque));
  if (channels % 2 === 0)
    for (let alpha = channels - 1; alpha < result.length; alpha += channels) result[alpha] = opaque;
  visitRuns(shown, (start, end) => result.set(frame.subarray(start * channels, end * channels), start * channels));
  return result;
}

/** A frame, with the scale of its samples. */
export interface ScaledImage {
  image: FrameSize & { channels: number; data: FrameSamples };
  scale: StackScale;
}

/**
 * Returns 1 for each pixel that a report may show: the scan area of `input`, minus its text and that of `references`.
 * A reference's scan area is not used: without speckle, it may not be detected.
 */
export async function findReportPixels(
  device: GPUDevice,
  input: ScaledImage,
  references: ScaledImage[],
  modality?: Modality,
): Promise<Uint8Array> {
  const detector = new AnnotationDetector(device, selectMaskKernels(device, input.image.width * input.image.height));
  function findMask({ image, scale }: ScaledImage) {
    const { grey } = separateOutliers({ ...scale, samples: computeBrightness(image) }, image);
    const colours = describeColours(image.data, image.channels, grey, scale.range);
    return createMaskTracker(detector, { modality })(grey, colours);
  }
  try {
    const shown = copyPlane(await (await findMask(input)).shown());
    for (const reference of references)
      for (const box of await (await findMask(reference)).findTextBoxes()) fillBox(shown, box, 0);
    return shown.data;
  } finally {
    detector.destroy();
  }
}
