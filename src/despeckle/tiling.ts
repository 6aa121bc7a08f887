import { ceilDiv, roundUp } from '../util/math.ts';

/**
 * One window along one axis, in frame pixels. Its core, `[coreStart, coreEnd)`, is the part that is written to the
 * output. The window may extend beyond the frame; the core does not.
 */
export interface Span {
  origin: number;
  coreStart: number;
  coreEnd: number;
}

export interface AxisTiling {
  windowPx: number;
  spans: Span[];
}

export interface FilterGeometry {
  stridePx: number;
  haloPx: number;
}

/**
 * Covers an axis with at most `count` equal windows. The frame is padded symmetrically to a multiple of `stridePx`.
 * Windows start at multiples of it and stay inside the padded frame, so each core has the same inputs as without
 * tiling.
 */
export function computeAxisTiling(lengthPx: number, count: number, { stridePx, haloPx }: FilterGeometry): AxisTiling {
  const paddedPx = roundUp(lengthPx, stridePx);
  const padBeforePx = Math.ceil((paddedPx - lengthPx) / 2);
  const halo = roundUp(haloPx, stridePx);
  const advancePx = roundUp(Math.max(paddedPx - 2 * halo, 1) / count, stridePx);
  const windowPx = Math.min(advancePx + 2 * halo, paddedPx);
  const last = ceilDiv(paddedPx - windowPx, advancePx);
  const spans = Array.from({ length: last + 1 }, (_, index) => ({
    origin: Math.min(index * advancePx, paddedPx - windowPx) - padBeforePx,
    coreStart: index === 0 ? 0 : index * advancePx + halo - padBeforePx,
    coreEnd: index === last ? lengthPx : (index + 1) * advancePx + halo - padBeforePx,
  }));
  return { windowPx, spans };
}

export interface Tiling {
  columns: AxisTiling;
  rows: AxisTiling;
}

const getMinWindowPx = ({ stridePx, haloPx }: FilterGeometry) => stridePx + 2 * roundUp(haloPx, stridePx);

/** Returns `maxTilePixels` or, if no window is that small, the size of one whose core is as wide as the halo. */
export function limitWindowPixels(maxTilePixels: number, geometry: FilterGeometry): number {
  const minWindowPx = getMinWindowPx(geometry);
  return maxTilePixels >= minWindowPx ** 2 ? maxTilePixels : (minWindowPx + geometry.haloPx) ** 2;
}

/** Returns the coarsest tiling that `fitsDevice` accepts, found by repeatedly subdividing the window's longer side. */
export function tileFrame(
  { width, height }: { width: number; height: number },
  geometry: FilterGeometry,
  fitsDevice: (windowWidth: number, windowHeight: number) => boolean,
): Tiling {
  const minWindowPx = getMinWindowPx(geometry);
  for (let columnCount = 1, rowCount = 1; ;) {
    const [columns, rows] = [
      computeAxisTiling(width, columnCount, geometry),
      computeAxisTiling(height, rowCount, geometry),
    ];
    if (fitsDevice(columns.windowPx, rows.windowPx)) return { columns, rows };
    if (minWindowPx === Infinity) {
      throw new RangeError(
        `this method cannot be tiled, and ${width} x ${height} pixels do not fit the device's limits`,
      );
    }
    if (Math.max(columns.windowPx, rows.windowPx) <= minWindowPx) {
      throw new RangeError(`this method's smallest tile, ${minWindowPx} pixels per side, exceeds the device's limits`);
    }
    if (columns.windowPx > rows.windowPx) columnCount++;
    else rowCount++;
  }
}
