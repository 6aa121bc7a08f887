// A scanner displays B-mode through one curve from grey level to colour, the tint: neutral, sepia or blue. A pixel
// whose colour is not on that curve is an overlay, such as colour flow, a caliper or a trace. Chroma is the pair (red -
// luma, blue - luma), in grey levels.

import type { Range } from '../data/frame.ts';
import { LUMA } from '../data/image.ts';
import { createPlane, type Plane } from '../data/plane.ts';
import type { FrameSamples } from '../data/stack.ts';
import { createArray } from '../util/math.ts';
import { computeHistogramQuantile, getPixel } from './plane.ts';

/** RGB or RGBA samples, with their luma. */
export interface ColourFrame {
  samples: FrameSamples;
  channels: number;
  grey: Plane;
  /** The difference in sample value that equals one grey level. */
  samplesPerLevel: number;
}

/** The tint curve: `red` and `blue` hold the chroma of each grey level. */
export interface Tint {
  red: Float32Array;
  blue: Float32Array;
  /** Flags each chroma, by `getChromaIndex`, that tissue has at any level, because compression blurs colour. */
  tissueColours: Uint8Array;
  neutral: boolean;
}

const BIN_LEVELS = 8;
const MIN_TOLERANCE = 8;
/** A tint has low saturation. Colour flow has a much larger chroma than this. */
const MAX_TINT_CHROMA = 96;
const MIN_TINTED_LEVEL = 40;
const NO_COLOUR = { red: 0, blue: 0 };

interface Chroma {
  level: number;
  red: number;
  blue: number;
}

const computeChromaDistance = (a: Omit<Chroma, 'level'>, b: Omit<Chroma, 'level'>) =>
  Math.max(Math.abs(a.red - b.red), Math.abs(a.blue - b.blue));

function computeMedianChroma(group: Chroma[]): Chroma {
  const computeMedian = (key: keyof Chroma) =>
    new Float32Array(group.map((chroma) => chroma[key])).sort()[group.length >> 1] as number;
  return { level: computeMedian('level'), red: computeMedian('red'), blue: computeMedian('blue') };
}

/** Samples the chroma of pixels with textured luma, which excludes banners, bars and the interior of glyphs. */
function sampleChroma({ samples, channels, grey: { width, data }, samplesPerLevel }: ColourFrame): Chroma[] {
  const found: Chroma[] = [];
  const step = Math.floor(data.length / 12_000) | 1;
  for (let pixel = 0; pixel < data.length - width; pixel += step) {
    const level = getPixel(data, pixel);
    if (level === data[pixel + 1] || level === data[pixel + width]) continue;
    const red = (samples[pixel * channels] as number) / samplesPerLevel;
    const green = (samples[pixel * channels + 1] as number) / samplesPerLevel;
    const blue = (samples[pixel * channels + 2] as number) / samplesPerLevel;
    const luma = LUMA.red * red + LUMA.green * green + LUMA.blue * blue;
    if (Number.isFinite(luma)) found.push({ level, red: red - luma, blue: blue - luma });
  }
  return found;
}

/**
 * Returns the knots of the tint curve. It is traced from its most frequent level towards black and white, one bin at a
 * time, so that it cannot jump to colour flow.
 */
function traceCurve(pixels: Chroma[]): Chroma[] {
  const groupByLevel = (chromas: Chroma[]) => {
    const bins = createArray(256 / BIN_LEVELS, (): Chroma[] => []);
    for (const pixel of chromas) bins[Math.floor(pixel.level / BIN_LEVELS)]?.push(pixel);
    return bins;
  };
  // Dark pixels are ignored, as all tints coincide there. Neutral is the most probable tint, so it is selected if over
  // a quarter of the remaining pixels are grey.
  const bright = pixels.filter(({ level }) => level >= MIN_TINTED_LEVEL);
  const grey = bright.filter((pixel) => computeChromaDistance(pixel, NO_COLOUR) <= MIN_TOLERANCE / 2);
  const common = groupByLevel(grey.length > bright.length / 4 ? grey : bright).reduce((a, b) =>
    b.length > a.length ? b : a,
  );
  if (common.length === 0) return [];
  const start = computeMedianChroma(common);
  const [bins, first] = [groupByLevel(pixels), Math.floor(start.level / BIN_LEVELS)];
  if (computeChromaDistance(start, NO_COLOUR) > MAX_TINT_CHROMA) return [];
  const curve = [start];
  for (const direction of [-1, 1]) {
    let last = start;
    for (let index = first + direction; bins[index]; index += direction) {
      const near = (bins[index] as Chroma[]).filter((pixel) => computeChromaDistance(pixel, last) <= 1.5 * BIN_LEVELS);
      if (near.length < 8) continue;
      last = computeMedianChroma(near);
      curve.push(last);
    }
  }
  return curve.sort((a, b) => a.level - b.level);
}

const CHROMA_SIDE = 512;
const getChromaIndex = (red: number, blue: number) =>
  ((red + (CHROMA_SIDE + 1) / 2) | 0) * CHROMA_SIDE + ((blue + (CHROMA_SIDE + 1) / 2) | 0);

export function estimateTint(frame: ColourFrame): Tint {
  const pixels = sampleChroma(frame);
  const traced = traceCurve(pixels);
  const neutral =
    traced.filter((knot) => computeChromaDistance(knot, NO_COLOUR) > 0.75 * MIN_TOLERANCE).length <= traced.length / 4;
  // Black and white have no colour.
  const knots = [{ level: -1, red: 0, blue: 0 }, ...(neutral ? [] : traced), { level: 256, red: 0, blue: 0 }];
  const buildTable = (key: 'red' | 'blue') =>
    Float32Array.from({ length: 256 }, (_, level) => {
      const above = knots.findIndex((knot) => knot.level > level);
      const [from, to] = [knots[above - 1] as Chroma, knots[above] as Chroma];
      return from[key] + ((to[key] - from[key]) * (level - from.level)) / (to.level - from.level);
    });
  const [red, blue] = [buildTable('red'), buildTable('blue')];
  // The histogram's unit is a quarter of a level, so the tolerance grows by 4 times the typical deviation.
  const deviationCounts = new Uint32Array(256);
  for (const pixel of pixels) {
    const deviation = computeChromaDistance(pixel, {
      red: red[pixel.level] as number,
      blue: blue[pixel.level] as number,
    });
    (deviationCounts[Math.min(Math.round(4 * deviation), 255)] as number)++;
  }
  const tolerance = Math.min(MIN_TOLERANCE + computeHistogramQuantile(deviationCounts, 0.4), 4 * MIN_TOLERANCE);
  const tissueColours = new Uint8Array(CHROMA_SIDE ** 2);
  for (let level = 0; level < 256; level++) {
    const [onRed, onBlue] = [red[level] as number, blue[level] as number];
    for (let deviation = -tolerance; deviation <= tolerance; deviation++) {
      const last = getChromaIndex(onRed + deviation, onBlue + tolerance);
      tissueColours.fill(1, getChromaIndex(onRed + deviation, onBlue - tolerance), last + 1);
    }
  }
  return { red, blue, tissueColours, neutral };
}

/** Returns the mask of pixels whose chroma is not on `tint`. */
export function findColour({ samples, channels, grey, samplesPerLevel }: ColourFrame, tint: Tint): Plane {
  const colour = createPlane(grey);
  const { tissueColours } = tint;
  const scale = 1 / samplesPerLevel;
  for (let pixel = 0, first = 0; pixel < colour.data.length; pixel++, first += channels) {
    const red = samples[first] as number;
    const green = samples[first + 1] as number;
    const blue = samples[first + 2] as number;
    if (red === green && green === blue) continue;
    const luma = LUMA.red * red + LUMA.green * green + LUMA.blue * blue;
    if (!tissueColours[getChromaIndex((red - luma) * scale, (blue - luma) * scale)]) colour.data[pixel] = 1;
  }
  return colour;
}

/** Returns undefined for a frame with fewer than 3 `channels`. */
export const describeColours = (
  samples: FrameSamples,
  channels: number,
  grey: Plane,
  [black, white]: Range,
): ColourFrame | undefined =>
  channels < 3 ? undefined : { samples, channels, grey, samplesPerLevel: (white - black) / 255 };

export function isMostlyColour(colours: ColourFrame | undefined, tint: Tint | undefined): boolean {
  if (!colours || !tint) return false;
  const { data: flags } = findColour(colours, tint);
  return flags.reduce((count, flag) => count + flag, 0) > flags.length / 2;
}
