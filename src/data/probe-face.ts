import {
  computeDistance,
  computeDot,
  computeLateralOffset,
  movePoint,
  type Point,
  type ProbeElement,
  subtractPoints,
} from './acquisition.ts';

/** The surface through a probe's elements: the plane z = `depthMm`, or a convex arc. */
export interface Face {
  /** The z of the middle element. */
  depthMm: number;
  /** Absent for a flat array. */
  curvatureCentre?: Point;
  radiusMm: number;
}

/** An array is flat if its middle element is nearer than this to the chord between its ends. */
const MAX_FLAT_SAGITTA_MM = 0.01;

export function describeFace(elements: ProbeElement[]): Face {
  const [first, middle, last] = [0, elements.length >> 1, -1].map((index) => elements.at(index)?.centre) as [
    Point,
    Point,
    Point,
  ];
  const [a, b] = [subtractPoints(first, middle), subtractPoints(last, middle)];
  const cross = a[0] * b[1] - a[1] * b[0];
  const sagittaMm = cross / (last[0] - first[0]);
  if (!(sagittaMm > MAX_FLAT_SAGITTA_MM)) return { depthMm: middle[1], radiusMm: Infinity };
  const [aa, bb] = [computeDot(a, a), computeDot(b, b)];
  const curvatureCentre = movePoint(middle, [aa * b[1] - bb * a[1], bb * a[0] - aa * b[0]], 0.5 / cross);
  return { depthMm: middle[1], curvatureCentre, radiusMm: computeDistance(curvatureCentre, middle) };
}

/** Returns the signed distance from the face to `point`, along the line through `point` in `direction`. */
export function measureRangeMm({ depthMm, curvatureCentre, radiusMm }: Face, point: Point, direction: Point): number {
  if (!curvatureCentre) return (point[1] - depthMm) / direction[1];
  const lateralMm = computeLateralOffset(curvatureCentre, direction, point);
  const axialMm = computeDot(subtractPoints(point, curvatureCentre), direction);
  return axialMm - Math.sqrt(Math.max(radiusMm ** 2 - lateralMm ** 2, 0));
}

/** Returns the point on the face halfway between the elements `first` and `last`. */
export function computeApertureCentre(elements: ProbeElement[], first: number, last: number): Point {
  const [lower, upper] = [Math.floor, Math.ceil].map((round) => elements[round((first + last) / 2)]?.centre) as [
    Point,
    Point,
  ];
  return movePoint(lower, subtractPoints(upper, lower), 0.5);
}
