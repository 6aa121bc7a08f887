/** A row-major image with one byte per pixel: grey levels, or flags of 0 and 1. */
export interface Plane {
  width: number;
  height: number;
  data: Uint8Array;
}

export const createPlane = ({ width, height }: Omit<Plane, 'data'>): Plane => ({
  width,
  height,
  data: new Uint8Array(width * height),
});

/** Calls `visit` with the index range `[start, end)` of each run of 1s. A run may continue into the next row. */
export function visitRuns({ data }: Plane, visit: (start: number, end: number) => void): void {
  for (let start = data.indexOf(1); start >= 0;) {
    const gap = data.indexOf(0, start);
    const end = gap < 0 ? data.length : gap;
    visit(start, end);
    start = data.indexOf(1, end);
  }
}
