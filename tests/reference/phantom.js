// Float64 references of the phantom kernels.
import { convertToUniform, hashPcg4d } from './speckle.js';

const [CUBOID, ELLIPSOID] = [0, 1];

/** Transforms `point` to the primitive's local axes, in units of its radii. */
export const transformToLocal = ({ axes, centre, radii }, point) =>
  axes.map((axis, i) => axis.reduce((sum, part, k) => sum + part * (point[k] - centre[k]), 0) / radii[i]);

export function containsPoint(primitive, point) {
  const [x, y, z] = transformToLocal(primitive, point);
  if (primitive.form === CUBOID) return Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) < 1;
  return primitive.form === ELLIPSOID ? Math.hypot(x, y, z) < 1 : Math.hypot(x, z) < 1 && Math.abs(y) < 1;
}

const sampleSphere = ([u, v]) =>
  [Math.cos, Math.sin].map((wave) => 2 * Math.sqrt(u * (1 - u)) * wave(2 * Math.PI * v)).concat(2 * u - 1);

function sampleUnitPosition({ form, radii: [a, b, c] }, onSurface, drawUniforms) {
  const u = drawUniforms(1);
  const faces = [b * c, c * a, a * b];
  if (form === CUBOID) {
    const faceSelector = u[3] * (faces[0] + faces[1] + faces[2]);
    const face = onSurface ? [faces[0], faces[0] + faces[1], Infinity].findIndex((end) => faceSelector < end) : -1;
    return u.slice(0, 3).map((value, axis) => (axis === face ? Math.sign(value - 0.5) : 2 * value - 1));
  }
  if (form !== ELLIPSOID)
    return [
      Math.sqrt(u[0]) * Math.cos(2 * Math.PI * u[2]),
      2 * u[1] - 1,
      Math.sqrt(u[0]) * Math.sin(2 * Math.PI * u[2]),
    ];
  if (!onSurface) return sampleSphere(u).map((value) => value * Math.cbrt(u[2]));
  for (let attempt = 1; ; attempt++) {
    const point = sampleSphere(drawUniforms(attempt));
    if (drawUniforms(attempt)[2] * Math.max(...faces) < Math.hypot(...point.map((value, axis) => value * faces[axis])))
      return point;
  }
}

export function drawScatterers(primitives, key) {
  return Array.from({ length: primitives.at(-1).surfaceEnd }, (_, number) => {
    const index = primitives.findIndex(({ surfaceEnd }) => number < surfaceEnd);
    const primitive = primitives[index];
    const drawUniforms = (attempt) => Array.from(hashPcg4d([...key, number, attempt]), convertToUniform);
    const onSurface = number >= primitive.volumeEnd;
    const unitPosition = sampleUnitPosition(primitive, onSurface, drawUniforms);
    const point = primitive.centre.map(
      (centre, k) =>
        centre + primitive.axes.reduce((sum, axis, i) => sum + axis[k] * unitPosition[i] * primitive.radii[i], 0),
    );
    const [size, angle] = drawUniforms(0);
    const amplitude = onSurface
      ? primitive.surfaceAmplitude
      : primitive.sigma * Math.sqrt(-2 * Math.log(size)) * Math.cos(2 * Math.PI * (angle - 0.5));
    return [...point, primitives.slice(index + 1).some((later) => containsPoint(later, point)) ? 0 : amplitude];
  });
}

export function computeInterfaceMap(primitives, { origin, pixelMm, width, height }) {
  return Array.from({ length: width * height }, (_, index) => {
    const getPoint = (dx, dz) => [
      origin[0] + ((index % width) + dx) * pixelMm,
      0,
      origin[1] + (Math.floor(index / width) + dz) * pixelMm,
    ];
    const isOnInterface = (primitive, order) =>
      primitive.surfaceEnd > primitive.volumeEnd &&
      [getPoint(1, 0), getPoint(0, 1)].some(
        (neighbour) => containsPoint(primitive, neighbour) !== containsPoint(primitive, getPoint(0, 0)),
      ) &&
      !primitives.slice(order + 1).some((later) => containsPoint(later, getPoint(0, 0)));
    return primitives.some(isOnInterface) ? 255 : 0;
  });
}
