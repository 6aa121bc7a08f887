// Tracks the mask through a stack. `findLayout` is too slow to run on every frame, and its result varies
// slightly between frames. So the layout is reused, and is recomputed only when a cheap check shows that the scan's
// edges have moved, that echoes have appeared outside it, or that the first annotation has appeared.

import { createPlane, type Plane } from '../data/plane.ts';
import { memoizeAsync } from '../util/memoize.ts';
import { AnnotationTracker } from './annotation-tracker.ts';
import { findAnnotations } from './annotations.ts';
import { FLAT_TOLERANCE } from './background.ts';
import { computePeakLevels } from './cells.ts';
import type { AnnotationDetector } from './detector.ts';
import { suppressFlow } from './flow.ts';
import { findLayout, isTooSmallForScreen, type Layout, MARGIN_PX, type ScanHints } from './layout.ts';
import { type Box, copyPlane, createFullPlane, fillBox, fillNeighbourhoods, getPixel, hasAnyFlag } from './plane.ts';
import { createTextTracker, findTextLines } from './text.ts';
import { type ColourFrame, estimateTint, findColour, type Tint } from './tint.ts';

/** The masks of one frame. Planes may be shared between frames, and must not be modified. */
export interface FrameMask {
  /** 1 where a pixel is filtered, and 0 where it is unchanged. */
  filtered: Plane;
  /**
   * The pixels that redaction retains: 1 in the scan, including colour flow and calipers; 0 elsewhere and in text. The
   * first call searches this frame for text on the GPU, so it must precede the end of the job.
   */
  shown(): Promise<Plane>;
  tint?: Tint;
}

/** A mask that was found from the pixels. */
export interface DetectedMask extends FrameMask {
  /** The lines of text, anywhere in the frame. */
  findTextBoxes(): Promise<Box[]>;
}

const MONITOR_STEP_PX = 4;
/** A change within `px` of the scan area suggests that the area is growing, so its score is `weight` and not 1. */
const NEAR = { px: 16, weight: 8 };
/** A larger change in grey level is not noise. */
const MIN_LEVEL_CHANGE = 16;
/** The score of changes outside the scan area at which the layout is recomputed. */
const INITIAL_REANALYSIS_THRESHOLD = 16 * NEAR.weight;
const MIN_EDGE_COUNT = 32;

/** Returns a function that scores how much a later frame differs from `grey` outside the scan area. */
function createOutsideMonitor(grey: Plane, { width, height, data: area }: Plane) {
  const [pixels, weights]: [number[], number[]] = [[], []];
  const steps = [NEAR.px, NEAR.px * width].flatMap((step) => [step, -step, step / 2, -step / 2]);
  const isEmpty = !area.includes(1);
  for (let y = 0; y < height; y += MONITOR_STEP_PX) {
    for (let pixel = y * width; pixel < (y + 1) * width; pixel += MONITOR_STEP_PX) {
      if (area[pixel]) continue;
      pixels.push(pixel);
      weights.push(isEmpty || steps.some((step) => area[pixel + step]) ? NEAR.weight : 1);
    }
  }
  const levels = pixels.map((pixel) => getPixel(grey.data, pixel));
  return ({ data }: Plane) => {
    let score = 0;
    for (let index = 0; index < pixels.length; index++) {
      const change = (data[pixels[index] as number] as number) - (levels[index] as number);
      if (change > MIN_LEVEL_CHANGE || change < -MIN_LEVEL_CHANGE) score += weights[index] as number;
    }
    return score;
  };
}

/**
 * Returns a function that tests whether the scan's clean edges have moved in a later frame. They move only when the
 * depth, the zoom or a volume's cross-section changes.
 */
function createEdgeMonitor(grey: Plane, { edges, area }: Layout) {
  const boundaryEdges = edges.filter(({ inside, outside }) => area.data[inside] && !area.data[outside]);
  const levels = boundaryEdges.map(({ outside }) => getPixel(grey.data, outside));
  return ({ data }: Plane) => {
    const stableEdges = boundaryEdges.filter(({ inside, outside }, index) => {
      const measureDeviation = (pixel: number) => Math.abs(getPixel(data, pixel) - (levels[index] as number));
      return measureDeviation(outside) <= MIN_LEVEL_CHANGE && measureDeviation(inside) > FLAT_TOLERANCE;
    });
    return boundaryEdges.length >= MIN_EDGE_COUNT && stableEdges.length < 0.6 * boundaryEdges.length;
  };
}

/** Sets `target` to its union with `other`. Returns the number of pixels that only `target` had. */
function mergeMask({ data: target }: Plane, { data: other }: Plane): number {
  let extra = 0;
  for (let pixel = 0; pixel < target.length; pixel++) {
    if (other[pixel]) target[pixel] = 1;
    else extra += target[pixel] as number;
  }
  return extra;
}

/** A frame, with its analyses. Each is computed on first use. */
function prepareFrame(detector: AnnotationDetector, grey: Plane, colours?: ColourFrame) {
  const levels = colours
    ? { ...grey, data: computePeakLevels(colours.samples, colours.channels, colours.samplesPerLevel) }
    : grey;
  const isConstant = grey.data.every((level) => level === grey.data[0]);
  const estimateProbabilities = memoizeAsync(async () => {
    if (isConstant || isTooSmallForScreen(grey)) return undefined;
    const probabilities = await detector.estimateProbabilities(levels);
    if (colours) suppressFlow(probabilities, colours, levels);
    return probabilities;
  });
  return {
    levels,
    isConstant,
    findAnnotations: memoizeAsync(async () => {
      const probabilities = await estimateProbabilities();
      return probabilities ? findAnnotations(levels, probabilities) : [];
    }),
    async findTextLines() {
      const probabilities = await estimateProbabilities();
      return probabilities ? findTextLines(grey, probabilities.text) : [];
    },
  };
}

type Frame = ReturnType<typeof prepareFrame>;

/**
 * Returns a function that takes each frame of a stack in order and returns its mask. The first frame's mask is the same
 * as for a single image. A call must settle before the next.
 */
export function createMaskTracker(
  detector: AnnotationDetector,
  hints: ScanHints,
): (grey: Plane, colours?: ColourFrame) => Promise<DetectedMask> {
  const annotationTracker = new AnnotationTracker();
  const trackText = createTextTracker();
  let reanalysisThreshold = INITIAL_REANALYSIS_THRESHOLD;

  async function analyseFrame(grey: Plane, frame: Frame, colours?: ColourFrame, previousArea?: Plane) {
    // A growing area can be reanalysed in many consecutive frames, and the network is needed only if a stroke is new.
    const wholeFrame = previousArea && createFullPlane(grey);
    const needsSearch = !wholeFrame || annotationTracker.needsSearch(frame.levels, wholeFrame, wholeFrame);
    // The GPU finds the annotations while the host finds the colours.
    const pendingAnnotations = needsSearch ? frame.findAnnotations() : undefined;
    const tint = colours && estimateTint(colours);
    const colour = colours && tint && findColour(colours, tint);
    const isKnownScreen = !!hints.regions?.length || (!!colour && hasAnyFlag(colour));
    if (pendingAnnotations) annotationTracker.merge(frame.levels, await pendingAnnotations, isKnownScreen);
    const layout = findLayout(grey, annotationTracker.annotations, colour, hints);
    const { area } = layout;
    // The area is merged with the previous one, so it cannot flicker. A live trace triggers reanalyses that add no
    // area, so each of those multiplies the threshold by 4.
    const grew = !previousArea || mergeMask(area, previousArea) > area.data.length / 1000;
    reanalysisThreshold = grew || !area.data.includes(1) ? INITIAL_REANALYSIS_THRESHOLD : 4 * reanalysisThreshold;
    // The monitor is created on first use, as a single image does not need it.
    const analysedFrame = copyPlane(grey);
    let monitor: ReturnType<typeof createOutsideMonitor> | undefined;
    return {
      tint,
      colour,
      area,
      scoreOutsideChange(next: Plane) {
        monitor ??= createOutsideMonitor(analysedFrame, area);
        return monitor(next);
      },
      edgesMoved: createEdgeMonitor(grey, layout),
      filtered: annotationTracker.subtractFrom(area),
    };
  }

  function buildMask(frame: Frame, area: Plane, filtered: Plane, tint?: Tint): DetectedMask {
    const findTextBoxes = memoizeAsync(async () => trackText(area, await frame.findTextLines()));
    const shown = memoizeAsync(async () => {
      const visible = copyPlane(area);
      for (const box of await findTextBoxes()) fillBox(visible, box, 0);
      return visible;
    });
    return { filtered, tint, findTextBoxes, shown };
  }

  let state: Awaited<ReturnType<typeof analyseFrame>> | undefined;
  return async (grey, colours) => {
    const frame = prepareFrame(detector, grey, colours);
    // A constant frame has an empty mask, and does not change the tracked state.
    if (frame.isConstant) return buildMask(frame, createPlane(grey), createPlane(grey));
    const previousState = state;
    if (!state || state.edgesMoved(grey)) state = await analyseFrame(grey, frame, colours);
    else if (state.scoreOutsideChange(grey) >= reanalysisThreshold)
      state = await analyseFrame(grey, frame, colours, state.area);
    else if (annotationTracker.needsSearch(frame.levels, state.area, state.filtered)) {
      const wasScreen = annotationTracker.isScreen;
      annotationTracker.merge(frame.levels, await frame.findAnnotations(), false);
      if (annotationTracker.isScreen && !wasScreen) state = await analyseFrame(grey, frame, colours);
      else state.filtered = annotationTracker.subtractFrom(state.area);
    }
    annotationTracker.finishFrame(frame.levels);
    const { area, filtered, tint } = state;
    if (!colours || !tint) return buildMask(frame, area, filtered);
    const colour = (state !== previousState && state.colour) || findColour(colours, tint);
    return buildMask(frame, area, fillNeighbourhoods(copyPlane(filtered), colour, MARGIN_PX, 0), tint);
  };
}
