// Hot pixels and padding: excluded from the filter's mask, so that they keep their values and affect no neighbour.

import { type GreyFrame, viewDisplayLevels } from './grey-frames.ts';
import { createPlane, type Plane, visitRuns } from './plane.ts';
import type { StackScale } from './scale.ts';
import type { StackInfo } from './stack.ts';

type ScaledSamples = StackScale & Pick<GreyFrame, 'samples'>;
type FrameInfo = Pick<StackInfo, 'width' | 'height' | 'padding'>;

/** Flags the samples outside `validRange` or within the header's padding. Undefined if there are none. */
function findOutliers({ samples, validRange }: ScaledSamples, info: FrameInfo): Plane | undefined {
  if (!validRange && !info.padding) return undefined;
  const [low, high] = validRange ?? [-Infinity, Infinity];
  const [paddingLow, paddingHigh] = info.padding ?? [Infinity, -Infinity];
  let outliers: Plane | undefined;
  for (let index = 0; index < samples.length; index++) {
    const sample = samples[index] as number;
    if (sample < low || sample > high || (sample >= paddingLow && sample <= paddingHigh)) {
      outliers ??= createPlane(info);
      outliers.data[index] = 1;
    }
  }
  return outliers;
}

/**
 * Replaces each isolated outlier by a neighbour's level. Connected outliers may be saturated text, which redaction must
 * detect.
 */
function concealHotPixels({ width, data: levels }: Plane, outliers: Plane): void {
  const flags = outliers.data;
  visitRuns(outliers, (start, end) => {
    const isConnected = [width - 1, width, width + 1].some((offset) => flags[start - offset] || flags[start + offset]);
    if (end - start === 1 && !isConnected) levels[start] = levels[start % width > 0 ? start - 1 : end] as number;
  });
}

/**
 * Returns the outlier mask, and the 8-bit plane for scan detection. Hot pixels are removed from that plane, as they
 * would be detected as annotations. The plane may share the frame's samples, so it must not be modified.
 */
export function separateOutliers(frame: ScaledSamples, info: FrameInfo): { grey: Plane; outliers?: Plane } {
  const [display, outliers] = [viewDisplayLevels(frame, info), findOutliers(frame, info)];
  if (!outliers) return { grey: display };
  const grey = { ...display, data: new Uint8Array(display.data) };
  concealHotPixels(grey, outliers);
  return { grey, outliers };
}
