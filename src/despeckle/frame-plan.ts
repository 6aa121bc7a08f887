import type { FrameSize } from '../data/frame.ts';
import { type FrameRows, type FrameWindow, readWindow, writeWindow } from '../kernels/despeckle/window.ts';
import type { Images } from '../kernels/images.ts';
import { type Buffers, getMaxBindingBytes, OFFSET_ALIGNMENT_BYTES, type Region, scratch } from '../runtime/buffers.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans, createPlansSync, fitsLimits, Plan } from '../runtime/plan.ts';
import type { Dispatch } from '../runtime/shader.ts';
import { MAX_SUBMISSION_COST } from '../runtime/submissions.ts';
import { roundUp } from '../util/math.ts';
import type { Filter } from './filters.ts';
import { limitWindowPixels, type Span, type Tiling, tileFrame } from './tiling.ts';

/** One row of windows. A frame is processed one band at a time, so GPU memory does not grow with its height. */
export interface Band {
  /** The band reads the frame rows `[top, bottom)`. */
  top: number;
  bottom: number;
  span: Span;
}

/** A filter, planned once for one window, and the windows that cover a frame. */
export interface FramePlan {
  size: FrameSize;
  tiling: Tiling;
  bands: Band[];
  fillPx: number;
  window: Record<'input' | 'output', Images>;
  filter: Plan;
}

/**
 * Returns the distance to which tissue is mirrored into holes (masked or non-finite pixels). Pixels beyond 32 have a
 * negligible effect on a local filter, whatever its halo. A filter with global statistics needs a window that is mostly
 * tissue.
 */
const computeFillRadius = ({ haloPx }: Filter) => (haloPx === Infinity ? 256 : Math.min(haloPx, 32));

/**
 * Returns the filter's dispatches for one window. A single-dispatch filter reads its full halo for each pixel and
 * cannot be split, so it gets a cost estimate, which limits the window size.
 */
function describeWindow(filter: Filter, input: Images, output: Images): Dispatch[] {
  const dispatches = filter.describe(input, output);
  if (dispatches.length > 1 || filter.haloPx === Infinity) return dispatches;
  const taps = input.width * input.height * (2 * filter.haloPx + 1) ** 2;
  return dispatches.map((dispatch) => ({ taps, ...dispatch }));
}

/** Returns the rows that a band of `rowCount` rows takes with its neighbours'. Each starts on a 4-byte boundary. */
export const countSourceRows = (rowCount: number, frameCount: number) =>
  rowCount + (frameCount - 1) * roundUp(rowCount, 4);

function planTiling(filter: Filter, size: FrameSize, limits: GPUSupportedLimits, maxTilePixels: number) {
  const fillPx = computeFillRadius(filter);
  const { frameCount = 1 } = filter;
  const fitsDevice = (width: number, height: number) => {
    const createWindow = (frameCount = 1) => ({
      images: 1,
      width,
      height,
      frameCount,
      region: scratch(4 * width * height * frameCount),
    });
    const canRunDispatches = (dispatches: Dispatch[]) =>
      fitsLimits(limits, dispatches) && dispatches.every(({ taps = 0 }) => taps <= MAX_SUBMISSION_COST);
    // A pass may bind any band as float32, so assume 4 bytes per pixel.
    const bandBytes =
      4 * size.width * countSourceRows(Math.min(height + 4 * fillPx, size.height), frameCount) + OFFSET_ALIGNMENT_BYTES;
    return (
      width * height <= limitWindowPixels(maxTilePixels, filter) &&
      Math.max(bandBytes, 4 * (width + 2 * fillPx) * height) <= getMaxBindingBytes(limits) &&
      canRunDispatches(describeWindow(filter, createWindow(frameCount), createWindow()))
    );
  };
  return tileFrame(size, filter, fitsDevice);
}

export async function planFrame(
  buffers: Buffers,
  filter: Filter,
  size: FrameSize,
  maxTilePixels: number,
): Promise<FramePlan> {
  const { device } = buffers;
  const tiling = planTiling(filter, size, device.limits, maxTilePixels);
  const [width, height] = [tiling.columns.windowPx, tiling.rows.windowPx];
  const allocateWindow = (frameCount = 1) => ({
    images: 1,
    width,
    height,
    frameCount,
    region: buffers.allocate(4 * width * height * frameCount),
  });
  const window = await runWithErrorScopes(device, () => ({
    input: allocateWindow(filter.frameCount),
    output: allocateWindow(),
  }));
  const [prepare, plan] = await createPlans(buffers, [
    filter.prepare,
    describeWindow(filter, window.input, window.output),
  ]);
  await runWithErrorScopes(device, () => prepare.submit());

  const fillPx = computeFillRadius(filter);
  // Mirroring reads up to `fillPx` inside tissue that is up to `fillPx` away, so a band needs `2 * fillPx` more rows.
  const bands = tiling.rows.spans.map((span) => ({
    top: Math.max(span.origin - 2 * fillPx, 0),
    bottom: Math.min(span.origin + height + 2 * fillPx, size.height),
    span,
  }));
  return { size, tiling, bands, fillPx, window, filter: plan };
}

/**
 * Returns one plan per band, which unpacks, filters and packs each of its windows. The plans of separate calls share
 * only the filter and its window buffers. `describeOutput` replaces the packing.
 */
export function bindBands(
  buffers: Buffers,
  frame: FramePlan,
  bindBandRows: (band: Band) => FrameRows,
  describeOutput = (placement: FrameWindow, rows: FrameRows, window: Region) => [writeWindow(placement, rows, window)],
): Plan[] {
  const { size, tiling, fillPx, window, filter } = frame;
  const stages = frame.bands.flatMap((band) =>
    tiling.columns.spans.flatMap((column) => {
      const placement: FrameWindow = {
        frameSize: [size.width, size.height],
        windowOrigin: [column.origin, band.span.origin],
        windowSize: [window.input.width, window.input.height],
        coreStart: [column.coreStart, band.span.coreStart],
        coreEnd: [column.coreEnd, band.span.coreEnd],
        fillPx,
      };
      const rows = bindBandRows(band);
      return [readWindow(placement, rows, window.input.region), describeOutput(placement, rows, window.output.region)];
    }),
  );
  const plans = createPlansSync(buffers, stages);
  return frame.bands.map(() => {
    const ordered = tiling.columns.spans.flatMap(() => [plans.shift(), filter, plans.shift()] as Plan[]);
    return new Plan(
      buffers.device,
      ordered.flatMap(({ commands }) => commands),
    );
  });
}
