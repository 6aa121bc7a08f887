// The layout of one frame whose annotations are known: its background, then the scan area.

import type { Modality } from '../data/modality.ts';
import { createPlane, type Plane } from '../data/plane.ts';
import type { ScreenRegion } from '../data/stack.ts';
import { type Annotation, rasteriseAnnotations } from './annotations.ts';
import { findScanArea } from './area.ts';
import { type EdgePair, findBackground } from './background.ts';
import {
  copyPlane,
  createFullPlane,
  dilateMask,
  fillBox,
  fillNeighbourhoods,
  hasAnyFlag,
  subtractMask,
} from './plane.ts';

/** Metadata that constrains the search for the scan. */
export interface ScanHints {
  modality?: Modality;
  regions?: readonly ScreenRegion[];
}

/** The segmentation of one frame. */
export interface Layout {
  /** The scan area, including the annotations over it. */
  area: Plane;
  edges: EdgePair[];
}

/** Antialiasing, outlines and shadows extend this far from an annotation. */
export const MARGIN_PX = 2;
/** A frame with a shorter side is too small for a scan with a surround, so all of it is scan. */
const MIN_SCREEN_PX = 48;

export const isTooSmallForScreen = ({ width, height }: Plane) => Math.min(width, height) < MIN_SCREEN_PX;

function findExcludedPixels(grey: Plane, regions: readonly ScreenRegion[]): Plane {
  const excluded = createPlane(grey);
  if (regions.some(({ kind }) => kind === 'image')) excluded.data.fill(1);
  for (const { box, kind } of regions) if (kind === 'image') fillBox(excluded, box, 0);
  for (const { box, kind } of regions) if (kind === 'other') fillBox(excluded, box, 1);
  return excluded;
}

/** Segments one frame. `colour` flags the pixels whose colour is not on the frame's tint curve. */
export function findLayout(
  grey: Plane,
  annotations: Annotation[],
  colour: Plane | undefined,
  { modality, regions = [] }: ScanHints,
): Layout {
  const excluded = findExcludedPixels(grey, regions);
  const createFullArea = () => subtractMask(createFullPlane(grey), excluded);
  if (isTooSmallForScreen(grey)) return { area: createFullArea(), edges: [] };
  const isScreen = annotations.length > 0 || (colour !== undefined && hasAnyFlag(colour));
  const rasterise = (selected: Annotation[]) => rasteriseAnnotations(grey, selected, MARGIN_PX);
  const separators = isScreen ? rasterise(annotations) : undefined;
  const overlay = separators && copyPlane(separators);
  if (overlay && colour) {
    fillNeighbourhoods(overlay, colour, MARGIN_PX, 1);
    // The outline of a colour box must not cut the scan into small patches, so coloured marks do not separate.
    const colouredMarks = subtractMask(
      dilateMask(colour, MARGIN_PX),
      rasterise(annotations.filter(({ isText }) => isText)),
    );
    subtractMask(separators, colouredMarks);
  }
  const background = findBackground(grey, overlay);
  const mayHaveTraces = modality !== 'oct' && !regions.some(({ kind }) => kind === 'image');
  const hasOutside = isScreen || background.edges.length > 0;
  const area = hasOutside
    ? findScanArea(grey, { background, overlay, annotations: separators, excluded, mayHaveTraces })
    : createFullArea();
  return { area, edges: background.edges };
}
