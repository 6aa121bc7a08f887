// Finds the constant background around a scan. Echoes beyond the display range are constant too, so each constant
// region is classified by its border.
//
// Terms:
//   clean edge    A border that is locally straight, with full contrast just beyond it. Background has these.
//   ragged edge   Any other border, as where a clipped region fades into speckle.
//   disc          The pixels within `EDGE_RADIUS_PX` of a border pixel.
//   ringing       The ripple that JPEG compression adds beside an edge.

import { createPlane, type Plane } from '../data/plane.ts';
import { clamp, computeSum, createArray } from '../util/math.ts';
import { fillRuns, floodRuns, growRegion, type Runs } from './flood.ts';
import { getPixel } from './plane.ts';

/** The indices of two pixels on opposite sides of a clean edge: `outside` is background, and `inside` is scan. */
export interface EdgePair {
  outside: number;
  inside: number;
}

export interface Background {
  /** 1 for each background pixel. */
  flags: Plane;
  /** The label of each background pixel's region, from 1 to 255, and 0 elsewhere. */
  labels: Plane;
  /** A sample of the border pixels on clean edges. */
  edges: (EdgePair & { pixel: number })[];
  /** A sample of the border pixels on ragged edges. */
  ragged: number[];
}

/** The variation in a constant grey level that video noise and rounding cause. */
export const FLAT_TOLERANCE = 2;
const MIN_WHITE_LEVEL = 240;
const SEED_PX = 16;
const SMALL_SEED_PX = 8;
/**
 * Ringing extends `radiusPx` (one JPEG block) from an edge, with an amplitude up to `fraction` of the edge's height.
 */
const RINGING = { radiusPx: 8, fraction: 1 / 8 };
const EDGE_RADIUS_PX = 10;
/** One border pixel in this many is classified. */
const EDGE_SAMPLING_STEP = 3;
const MIN_CLEAN_EDGE_PX = 48;

/** The half-width of each row of the disc, from the top. */
const DISC_HALF_WIDTHS_PX = createArray(2 * EDGE_RADIUS_PX + 1, (row) =>
  Math.floor(Math.sqrt((EDGE_RADIUS_PX + 0.5) ** 2 - (row - EDGE_RADIUS_PX) ** 2)),
);
/**
 * The first moment of a half disc about the centre. No subset of the disc has a larger moment, so a moment close to
 * this one implies a straight edge through the centre.
 */
const HALF_DISC_MOMENT = computeSum(DISC_HALF_WIDTHS_PX.map((halfWidth) => (halfWidth * (halfWidth + 1)) / 2));

/**
 * Yields seeds for flood fills: the first pixel of each constant run along the frame's border and, if
 * `searchesInterior` is true, of each constant square. `levels` holds the levels of the background found so far.
 */
function* generateSeeds(
  { width, height, data }: Plane,
  visited: Uint8Array,
  searchesInterior: boolean,
  levels: Set<number>,
): Generator<{ seed: number; tolerance: number }> {
  const measureDeviation = (seed: number, start: number, step: number) =>
    createArray(SEED_PX, (index) => Math.abs(getPixel(data, start + index * step) - getPixel(data, seed)));
  function isFlat(seed: number, step: number, tolerance: number, length = SEED_PX): boolean {
    for (let index = 1; index < length; index++)
      if (Math.abs(getPixel(data, seed + index * step) - getPixel(data, seed)) > tolerance) return false;
    return true;
  }
  for (const [corner, borderStep, inwardStep, length] of [
    [0, 1, width, width],
    [(height - 1) * width, 1, -width, width],
    [0, width, 1, height],
    [width - 1, width, -1, height],
  ] as const) {
    for (let seed = corner; seed + SEED_PX * borderStep <= corner + length * borderStep; seed += SEED_PX * borderStep) {
      // A background strip thinner than a JPEG block has ringing throughout, so the tolerance grows with the height of
      // the nearby edge.
      const edgeHeight = Math.min(...measureDeviation(seed, seed + RINGING.radiusPx * inwardStep, borderStep));
      const tolerance = Math.max(FLAT_TOLERANCE, (RINGING.fraction * edgeHeight) / 2);
      if (isFlat(seed, borderStep, tolerance)) yield { seed, tolerance };
    }
  }
  // A banner may separate background from the frame's border. A smaller square suffices at a known background level.
  for (let y = 0; searchesInterior && y + SEED_PX <= height; y += SMALL_SEED_PX) {
    for (let seed = y * width; seed + SEED_PX <= (y + 1) * width; seed += SMALL_SEED_PX) {
      if (visited[seed]) continue;
      const length = levels.has(getPixel(data, seed)) ? SMALL_SEED_PX : SEED_PX;
      if ([1, width, width + 1].every((step) => isFlat(seed, step, 0, length)))
        yield { seed, tolerance: FLAT_TOLERANCE };
    }
  }
}

/** Returns the first moment of the disc around (x, y): the sum of the offsets of its pixels outside `region`. */
function computeOutsideMoment({ width, height }: Plane, region: Uint8Array, x: number, y: number) {
  let momentX = 0;
  let momentY = 0;
  for (let dy = -EDGE_RADIUS_PX; dy <= EDGE_RADIUS_PX; dy++) {
    const rowStart = clamp(y + dy, 0, height - 1) * width;
    const halfWidth = DISC_HALF_WIDTHS_PX[dy + EDGE_RADIUS_PX] as number;
    for (let dx = -halfWidth; dx <= halfWidth; dx++) {
      if (region[rowStart + clamp(x + dx, 0, width - 1)]) continue;
      momentX += dx;
      momentY += dy;
    }
  }
  return { momentX, momentY };
}

/**
 * Returns a pair of pixels across the edge at `pixel` if the edge is clean, and otherwise undefined. It is clean if
 * `region` covers half of the disc, and the contrast with `level` at 2 pixels beyond the edge is over 60% of that at 7.
 */
function findCleanEdge(grey: Plane, region: Uint8Array, pixel: number, level: number): EdgePair | undefined {
  const { width, height, data } = grey;
  const [x, y] = [pixel % width, Math.floor(pixel / width)];
  const getOffsetIndex = (dx: number, dy: number) => clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1);
  // Early rejection: a straight edge separates each pair of opposite points, except a pair that lies along it.
  const countCrossing = (dx: number, dy: number) =>
    Number(region[getOffsetIndex(dx, dy)] !== region[getOffsetIndex(-dx, -dy)]);
  if (countCrossing(9, 0) + countCrossing(0, 9) + countCrossing(6, 6) + countCrossing(6, -6) < 3) return undefined;
  const { momentX, momentY } = computeOutsideMoment(grey, region, x, y);
  const moment = Math.hypot(momentX, momentY);
  if (moment < 0.96 * HALF_DISC_MOMENT) return undefined;
  const [normalX, normalY] = [momentX / moment, momentY / moment];
  const getSampleIndex = (depth: number, tangentOffset = 0) =>
    getOffsetIndex(
      Math.round(depth * normalX - tangentOffset * normalY),
      Math.round(depth * normalY + tangentOffset * normalX),
    );
  const measureContrast = (depth: number) =>
    [-6, -3, 0, 3, 6].reduce(
      (sum, tangentOffset) => sum + Math.abs(getPixel(data, getSampleIndex(depth, tangentOffset)) - level),
      0,
    ) / 5;
  const near = measureContrast(2);
  return near >= FLAT_TOLERANCE && near > 0.6 * measureContrast(7)
    ? { outside: getSampleIndex(-2), inside: getSampleIndex(3) }
    : undefined;
}

const isOnEdge = ({ width, data }: Plane, pixel: number) =>
  data[pixel - 1] === 0 || data[pixel + 1] === 0 || data[pixel - width] === 0 || data[pixel + width] === 0;

function findBorderPixels(region: Plane, flat: Runs): number[] {
  const border: number[] = [];
  for (const [start, end] of flat) {
    for (let pixel = start; pixel < end; pixel++) if (isOnEdge(region, pixel)) border.push(pixel);
  }
  return border;
}

/** Grows `region` from its `border` pixels into the ringing. Returns the border pixels and the added pixels. */
function growIntoRinging({ width, data }: Plane, region: Plane, border: number[], level: number): number[] {
  const directions = [1, width, width - 1, width + 1].flatMap((step) => [step, -step]);
  const nearby = [2, 4, 7].flatMap((px) => directions.map((step) => px * step));
  const measureDeviation = (pixel: number) => Math.abs((data[pixel] ?? level) - level);
  const isRinging = (pixel: number) => {
    const edgeHeight = measureDeviation(pixel) / RINGING.fraction;
    return edgeHeight <= 255 && nearby.some((step) => measureDeviation(pixel + step) >= edgeHeight);
  };
  // White background cannot be confused with speckle nulls, so it is grown further, to reach the tip of a narrow wedge,
  // which has ringing throughout.
  return growRegion(region, border, isRinging, RINGING.radiusPx * (level >= MIN_WHITE_LEVEL ? 8 : 1));
}

/** A sample of a region's border pixels, classified by their kind of edge. */
interface BorderSample {
  clean: Background['edges'];
  ragged: number[];
}

/**
 * Returns a predicate: whether a pixel's 8 x 8 block is within `radius` blocks of one that contains any of `pixels`.
 */
function createProximityTest(width: number, pixels: number[], radius: 0 | 1): (pixel: number) => boolean {
  const getBlockIndex = (pixel: number) =>
    Math.floor(pixel / width / RINGING.radiusPx) * width + Math.floor((pixel % width) / RINGING.radiusPx);
  const around = radius ? [-width, 0, width].flatMap((row) => [row - 1, row, row + 1]) : [0];
  const blocks = new Set(pixels.flatMap((pixel) => around.map((step) => getBlockIndex(pixel) + step)));
  return (pixel) => blocks.has(getBlockIndex(pixel));
}

/** Finds the background of `grey`. Border pixels in `overlay`, the annotation mask if there is one, are ignored. */
export function findBackground(grey: Plane, overlay: Plane | undefined): Background {
  const background: Background = { flags: createPlane(grey), labels: createPlane(grey), edges: [], ragged: [] };
  const [visited, region] = [createPlane(grey).data, createPlane(grey)];
  let regionCount = 0;
  const levels = new Set<number>();
  function classifyBorder(pixels: number[], level: number): BorderSample {
    const border: BorderSample = { clean: [], ragged: [] };
    const onEdge = pixels.filter((pixel) => !overlay?.data[pixel] && isOnEdge(region, pixel));
    for (const pixel of onEdge.filter((_, index) => index % EDGE_SAMPLING_STEP === 0)) {
      const pair = findCleanEdge(grey, region.data, pixel, level);
      if (pair) border.clean.push({ ...pair, pixel });
      else border.ragged.push(pixel);
    }
    return border;
  }
  const createCleanEdgeTest = ({ clean }: BorderSample, radius: 0 | 1) =>
    createProximityTest(
      grey.width,
      clean.map(({ pixel }) => pixel),
      radius,
    );

  for (const { seed, tolerance } of generateSeeds(grey, visited, overlay !== undefined, levels)) {
    if (visited[seed]) continue;
    const level = getPixel(grey.data, seed);
    const floodRegion = (maxDeviation: number) => {
      const flat = floodRuns(grey, visited, seed, { low: level - maxDeviation, high: level + maxDeviation });
      fillRuns(region.data, flat, 1);
      const border = findBorderPixels(region, flat);
      return { flat, border, exact: classifyBorder(border, level) };
    };
    // Try a tolerance of 0 first. Uncompressed background has exactly one level, and the darkest tissue may be only 1
    // or 2 levels above it.
    let { flat, border, exact: regionEdges } = floodRegion(0);
    if (regionEdges.clean.length <= regionEdges.ragged.length) {
      for (const flags of [visited, region.data]) fillRuns(flags, flat, 0);
      ({ flat, border, exact: regionEdges } = floodRegion(tolerance));
    }
    // Ringing beside dark background is included only where that reveals a clean edge. Elsewhere it would erode dim
    // tissue.
    const isNearCleanEdge = createCleanEdgeTest(regionEdges, 0);
    const fringe = growIntoRinging(
      grey,
      region,
      border.filter((pixel) => (level >= MIN_WHITE_LEVEL || !isNearCleanEdge(pixel)) && !overlay?.data[pixel]),
      level,
    );
    const fringeEdges = classifyBorder(fringe, level);
    const isRinging = createCleanEdgeTest(fringeEdges, 1);
    for (const pixel of fringe) region.data[pixel] = 0;

    const clean = [...regionEdges.clean, ...fringeEdges.clean];
    const ragged = regionEdges.ragged.filter((pixel) => !isRinging(pixel));
    const isLong =
      EDGE_SAMPLING_STEP * clean.length >= MIN_CLEAN_EDGE_PX && (overlay || clean.length >= ragged.length / 16);
    // The tip of a wedge has a short edge. It is accepted if its seed's tolerance implies an edge of 128 levels, which
    // no echo has along its entire border.
    const isBackground = isLong || (tolerance >= (RINGING.fraction * 128) / 2 && clean.length > ragged.length);
    // Background remains in `region`, so that a banner just above a scan does not make the scan's edge appear ragged.
    fillRuns(region.data, flat, isBackground ? 1 : 0);
    if (!isBackground) continue;
    levels.add(level);
    const label = 1 + (regionCount++ % 255);
    const ringing = fringe.filter((pixel) => level >= MIN_WHITE_LEVEL || isRinging(pixel));
    for (const [{ data }, value] of [
      [background.flags, 1],
      [background.labels, label],
    ] as const) {
      fillRuns(data, flat, value);
      for (const pixel of ringing) data[pixel] = value;
    }
    background.ragged = background.ragged.concat(ragged);
    background.edges = background.edges.concat(clean);
  }
  return background;
}
