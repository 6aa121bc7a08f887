// The network sees only brightness, in which the small vessels of colour flow resemble handwriting. Colour tells them
// apart: flow has a range of hues, and a coloured annotation has one.
import { createPlane, type Plane } from '../data/plane.ts';
import { getCellBox } from './annotations.ts';
import type { CellProbabilities } from './detector.ts';
import { fillRuns, findComponents, listRunPixels } from './flood.ts';
import { getPixel, listBoxPixels } from './plane.ts';
import type { ColourFrame } from './tint.ts';

/** The range of a flow pixel's red, green and blue, in grey levels. Colour that bleeds into white text has less. */
const MIN_SATURATION = 100;
/** The length of the mean of a component's unit hue vectors. This is a standard deviation of about 11 degrees. */
const MAX_HUE_COHERENCE = 0.98;
const MIN_LIGHT_LEVEL = 150;
/** The network's detections extend this far beyond a stroke. */
const SEARCH_RADIUS_PX = 2;

function findFlow({ samples, channels, grey, samplesPerLevel }: ColourFrame, peakLevels: Plane): Plane {
  const [saturated, flow] = [createPlane(grey), createPlane(grey)];
  for (let pixel = 0, first = 0; pixel < saturated.data.length; pixel++, first += channels) {
    const lowest = Math.min(samples[first] as number, samples[first + 1] as number, samples[first + 2] as number);
    if ((peakLevels.data[pixel] as number) - lowest / samplesPerLevel >= MIN_SATURATION) saturated.data[pixel] = 1;
  }
  for (const runs of findComponents(saturated, true)) {
    const pixels = listRunPixels(runs);
    let [sumX, sumY] = [0, 0];
    for (const pixel of pixels) {
      const green = samples[pixel * channels + 1] as number;
      const x = (samples[pixel * channels] as number) - green;
      const y = (samples[pixel * channels + 2] as number) - green;
      const length = Math.sqrt(x * x + y * y);
      sumX += x / length;
      sumY += y / length;
    }
    if (Math.hypot(sumX, sumY) < MAX_HUE_COHERENCE * pixels.length) fillRuns(flow.data, runs, 1);
  }
  return flow;
}

/** Sets the probabilities to 0 in the cells that are near colour flow, and near no other light pixel. */
export function suppressFlow({ annotation, text }: CellProbabilities, colours: ColourFrame, peakLevels: Plane): void {
  const { data: isFlow } = findFlow(colours, peakLevels);
  if (!isFlow.includes(1)) return;
  for (let cell = 0; cell < annotation.data.length; cell++) {
    if (annotation.data[cell] === 0) continue;
    const pixels = listBoxPixels(peakLevels, getCellBox(peakLevels, cell, SEARCH_RADIUS_PX));
    if (!pixels.some((pixel) => isFlow[pixel])) continue;
    if (pixels.some((pixel) => !isFlow[pixel] && getPixel(peakLevels.data, pixel) >= MIN_LIGHT_LEVEL)) continue;
    annotation.data[cell] = 0;
    text.data[cell] = 0;
  }
}
