// Tracks annotations through a stack. The network searches only the frames in which a cheap check suggests a change,
// and an annotation keeps its cells for as long as it is there, so the mask does not flicker.
import { createPlane, type Plane } from '../data/plane.ts';
import {
  type Annotation,
  getCellBox,
  listBrightPixels,
  MIN_CERTAIN_EVIDENCE,
  rasteriseAnnotations,
  sumEvidence,
} from './annotations.ts';
import { copyPlane, fillBox, getPixel } from './plane.ts';

/** The variation in an annotation's level that lossy compression and the tissue under its edges cause. */
const LEVEL_TOLERANCE = 24;
/** An echo seldom repeats its level this closely in consecutive frames. */
const STATIC_TOLERANCE = 4;
/** Two annotations, or two states of one, are the same if this fraction of their cells or anchors agree. */
const MIN_AGREEMENT = 0.75;
/** The longest run of frames without a search, which bounds the delay before a faint annotation is found. */
const MAX_SEARCH_INTERVAL = 24;
/** A new stroke has `minLevel`, and exceeds by `minStep` both its previous level and those `radiusPx` to each side. */
const NEW_STROKE = { minLevel: 160, minStep: 56, radiusPx: 3, minPixelCount: 4 };

/** `anchors` are the annotation's brightest pixels, and `anchorLevels` their levels when it was last found. */
interface TrackedAnnotation extends Annotation {
  anchors: number[];
  anchorLevels: number[];
}

function attachAnchors(levels: Plane, annotation: Annotation): TrackedAnnotation {
  const anchors = listBrightPixels(levels, annotation.cells, (peakLevel) => peakLevel - LEVEL_TOLERANCE);
  return { ...annotation, anchors, anchorLevels: anchors.map((pixel) => getPixel(levels.data, pixel)) };
}

function matchesLevels({ anchors, anchorLevels }: TrackedAnnotation, { data }: Plane): boolean {
  const matches = anchors.filter(
    (pixel, index) => Math.abs(getPixel(data, pixel) - (anchorLevels[index] as number)) <= LEVEL_TOLERANCE,
  );
  return matches.length >= MIN_AGREEMENT * anchors.length;
}

/** Tests more than the anchors, since those of a saturated echo are static too. */
function isStatic({ cells }: Annotation, levels: Plane, previous: Plane): boolean {
  return listBrightPixels(levels, cells, (peakLevel) => 0.7 * peakLevel).every(
    (pixel) => Math.abs(getPixel(levels.data, pixel) - getPixel(previous.data, pixel)) <= STATIC_TOLERANCE,
  );
}

const EACH_BYTE = 0x01010101;

/**
 * Returns the first of `from`, `from + 4`, ... at which one of 4 pixels may be a new stroke, or at which fewer than 4
 * remain before `end`. It compares the top 6 bits of 4 levels at once: a byte's top bit is set if its test passes.
 */
function skipUnchangedPixels(levels: DataView, previous: DataView, from: number, end: number): number {
  const levelBias = (128 - (NEW_STROKE.minLevel >> 2)) * EACH_BYTE;
  const stepBias = (128 - (NEW_STROKE.minStep >> 2)) * EACH_BYTE;
  let pixel = from;
  for (; pixel + 4 <= end; pixel += 4) {
    const current = (levels.getInt32(pixel, true) >> 2) & 0x3f3f3f3f;
    const before = (previous.getInt32(pixel, true) >> 2) & 0x3f3f3f3f;
    if ((current + levelBias) & (current - before + stepBias) & 0x80808080) break;
  }
  return pixel;
}

const createView = ({ buffer, byteOffset, length }: Uint8Array) => new DataView(buffer, byteOffset, length);

/** Counts, in every second row, the pixels of `filtered` that satisfy `NEW_STROKE`. */
function countNewStrokePixels({ width, height, data }: Plane, previous: Uint8Array, filtered: Uint8Array): number {
  const { minLevel, minStep, radiusPx } = NEW_STROKE;
  const [levelsView, previousView] = [createView(data), createView(previous)];
  let count = 0;
  for (let y = 0; y < height; y += 2) {
    for (let pixel = y * width + radiusPx, end = (y + 1) * width - radiusPx; pixel < end;) {
      pixel = skipUnchangedPixels(levelsView, previousView, pixel, end);
      for (const wordEnd = Math.min(pixel + 4, end); pixel < wordEnd; pixel++) {
        const level = data[pixel] as number;
        if (level - (previous[pixel] as number) < minStep || level < minLevel || !filtered[pixel]) continue;
        if (level - Math.max(data[pixel - radiusPx] as number, data[pixel + radiusPx] as number) >= minStep) count++;
      }
    }
  }
  return count;
}

const collectCells = (annotations: Annotation[]) => new Set(annotations.flatMap(({ cells }) => cells));

export class AnnotationTracker {
  annotations: TrackedAnnotation[] = [];
  /** Whether the stack is known to have annotations. Until then, uncertain detections are echoes. */
  isScreen = false;
  #previousLevels?: Plane;
  #framesSinceSearch = 0;
  #newStrokeCount = 0;
  /** The largest count of new stroke pixels in a frame that had no new annotation. Moving speckle causes them. */
  #speckleStrokeCount = 0;

  /** Whether the annotations over `area` may differ in the frame `levels`. `filtered` is `area` without them. */
  needsSearch(levels: Plane, area: Plane, filtered: Plane): boolean {
    this.#newStrokeCount = countNewStrokePixels(levels, (this.#previousLevels ?? levels).data, filtered.data);
    const hasChanged = (annotation: TrackedAnnotation) =>
      annotation.anchors.some((pixel) => area.data[pixel]) && !matchesLevels(annotation, levels);
    return (
      this.#framesSinceSearch >= MAX_SEARCH_INTERVAL ||
      this.#newStrokeCount >= 1.5 * this.#speckleStrokeCount + NEW_STROKE.minPixelCount ||
      this.annotations.some(hasChanged)
    );
  }

  /** Updates the annotations with those `found` in the frame `levels`. */
  merge(levels: Plane, found: Annotation[], isKnownScreen: boolean): void {
    const foundCells = collectCells(found);
    const retained = this.annotations.flatMap((annotation) => {
      if (matchesLevels(annotation, levels)) return annotation;
      const confirmedCount = annotation.cells.filter((cell) => foundCells.has(cell)).length;
      return confirmedCount >= MIN_AGREEMENT * annotation.cells.length ? attachAnchors(levels, annotation) : [];
    });
    const { data: isCovered } = rasteriseAnnotations(levels, retained, 0);
    const candidates = found
      .map((annotation) => attachAnchors(levels, annotation))
      .filter(({ anchors }) => anchors.some((pixel) => !isCovered[pixel]));
    // Detections are accepted if they are certain together, as calipers and their dots are, or if they are static.
    const hasCertain = sumEvidence(candidates) >= MIN_CERTAIN_EVIDENCE;
    this.isScreen ||= hasCertain || isKnownScreen;
    const previous = this.#previousLevels ?? levels;
    const added = candidates.filter(
      (annotation) => hasCertain || (this.isScreen && isStatic(annotation, levels, previous)),
    );
    if (added.length === 0) this.#speckleStrokeCount = Math.max(this.#speckleStrokeCount, this.#newStrokeCount);
    this.annotations = [...retained, ...added];
    this.#framesSinceSearch = 0;
  }

  /** Must be called at the end of each frame. */
  finishFrame(levels: Plane): void {
    this.#previousLevels ??= createPlane(levels);
    this.#previousLevels.data.set(levels.data);
    this.#newStrokeCount = 0;
    this.#framesSinceSearch++;
  }

  /** Returns a copy of `area` without the annotations. */
  subtractFrom(area: Plane): Plane {
    const filtered = copyPlane(area);
    // Cells extend at least 1 pixel beyond a clear stroke. A mark gets another, as a faint dot may be found in part.
    for (const { cells, isText } of this.annotations)
      for (const cell of cells) fillBox(filtered, getCellBox(area, cell, isText ? 0 : 1), 0);
    return filtered;
  }
}
