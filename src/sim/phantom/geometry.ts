import { isInView, type View } from '../../beamform/scan.ts';
import type { Primitive } from '../../kernels/shaders.generated.ts';
import { MAX_SCATTERERS } from '../../kernels/sim/echo.ts';
import { PRIMITIVE_FORMS } from '../../kernels/sim/phantom.ts';
import { convertDbToAmplitude, createArray } from '../../util/math.ts';
import type { Random } from '../../util/random.ts';
import { computeGaussLegendreRule } from '../quadrature.ts';
import type { Setup } from '../setup/schema.ts';

type Vector = readonly [number, number, number];

/** A primitive with scatterer densities in place of index ranges. */
interface Solid extends Omit<Primitive, 'volumeEnd' | 'surfaceEnd'> {
  perMm3: number;
  perMm2: number;
}

/** Scatterers within this distance of the view still contribute to the image. */
const MARGIN_MM = 2;
const IDENTITY_AXES: Vector[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
const AREA_RULE = computeGaussLegendreRule(12);
/** The nodes and weights of a quadrature over one octant of the unit sphere. */
const OCTANT_NODES = AREA_RULE.flatMap(([u, uWeight]) =>
  AREA_RULE.map(([v, vWeight]) => {
    const [z, angle] = [(u + 1) / 2, (Math.PI * (v + 1)) / 4];
    const ring = Math.sqrt(1 - z ** 2);
    return { x: ring * Math.cos(angle), y: ring * Math.sin(angle), z, weight: uWeight * vWeight };
  }),
);

/** The axes of a uniformly random rotation, from a random unit quaternion. */
function drawRotationAxes(random: Random): Vector[] {
  const parts = createArray(4, () => random.normal());
  const [w, x, y, z] = parts.map((part) => (Math.SQRT2 * part) / Math.hypot(...parts)) as [
    number,
    number,
    number,
    number,
  ];
  return [
    [1 - y * y - z * z, x * y + w * z, x * z - w * y],
    [x * y - w * z, 1 - x * x - z * z, y * z + w * x],
    [x * z + w * y, y * z - w * x, 1 - x * x - y * y],
  ];
}

function computeVolume({ form, radii: [a, b, c] }: Solid): number {
  return (
    a *
    b *
    c *
    (form === PRIMITIVE_FORMS.cuboid ? 8 : form === PRIMITIVE_FORMS.ellipsoid ? (4 * Math.PI) / 3 : 2 * Math.PI)
  );
}

function computeArea({ form, radii: [a, b, c] }: Solid): number {
  if (form === PRIMITIVE_FORMS.cuboid) return 8 * (a * b + b * c + c * a);
  // An ellipsoid's area has no closed form. This integrates the area scale factor over one octant of the unit sphere.
  let sum = 0;
  for (const { x, y, z, weight } of OCTANT_NODES)
    sum += weight * Math.sqrt((b * c * x) ** 2 + (c * a * y) ** 2 + (a * b * z) ** 2);
  return Math.PI * sum;
}

function computeBlock({ phantom, probe }: Setup, { origin: [left, top], pixelMm, width, height }: View) {
  const {
    xMm = [left - MARGIN_MM, left + (width - 1) * pixelMm + MARGIN_MM],
    yMm = [-probe.heightMm / 2 - 1, probe.heightMm / 2 + 1],
    zMm = [top, top + (height - 1) * pixelMm + MARGIN_MM],
  } = phantom;
  const mapAxes = (reducer: (from: number, to: number) => number) =>
    [xMm, yMm, zMm].map(([from, to]) => reducer(from, to)) as unknown as Vector;
  return {
    centre: mapAxes((from, to) => (from + to) / 2),
    radii: mapAxes((from, to) => Math.max((to - from) / 2, 1e-6)),
  };
}

function drawSolids(setup: Setup, view: View, random: Random, hasEchogenicityMap: boolean): Solid[] {
  const { background, inclusions, cysts, points } = setup.phantom;
  const block = computeBlock(setup, view);
  const drawNormal = ({ mean, sd }: { mean: number; sd: number }) => random.normal(mean, sd);
  const defaults = { axes: IDENTITY_AXES, surfaceAmplitude: 0, perMm2: 0 };
  const [isAnechoic, drawnSigma] = [
    random.bernoulli(background.anechoicChance),
    Math.abs(drawNormal(background.sigma)),
  ];
  // An echogenicity map defines all the anatomy, so it disables random inclusions and the random background level.
  const sigma = hasEchogenicityMap ? background.sigma.mean : drawnSigma;
  const randomSolids = createArray(hasEchogenicityMap ? 0 : inclusions.count, () => ({
    form: random.bernoulli(inclusions.cuboidChance) ? PRIMITIVE_FORMS.cuboid : PRIMITIVE_FORMS.ellipsoid,
    centre: block.centre.map(
      (centre, axis) => centre + (block.radii[axis] as number) * random.uniform(-1, 1),
    ) as unknown as Vector,
    radii: createArray(3, () => random.uniform(...inclusions.extentMm) / 2) as unknown as Vector,
    axes: drawRotationAxes(random),
    perMm3: random.bernoulli(inclusions.anechoicChance) ? 0 : inclusions.densityPerMm3,
    sigma: Math.abs(drawNormal(inclusions.sigma)),
    perMm2: random.bernoulli(inclusions.interfaceChance) ? inclusions.interfaceDensityPerMm2 : 0,
    surfaceAmplitude: drawNormal(inclusions.interfaceAmplitude),
  }));
  const cystSolids = cysts.map(({ xMm, zMm, radiusMm, contrastDb }) => ({
    ...defaults,
    form: PRIMITIVE_FORMS.cylinder,
    centre: [xMm, block.centre[1], zMm] as const,
    radii: [radiusMm, block.radii[1], radiusMm] as const,
    perMm3: contrastDb === undefined ? 0 : background.densityPerMm3,
    sigma: sigma * convertDbToAmplitude(contrastDb ?? 0),
  }));

  // Unless anechoicChance is 1, the background is anechoic only if there is no cyst and the view has other echoes.
  const isInImage = (xMm: number, zMm: number, marginMm = 0) => isInView(view, [xMm, zMm], marginMm);
  const hasOtherEchoes =
    points.some(({ xMm, zMm }) => isInImage(xMm, zMm)) ||
    randomSolids.some(
      ({ centre, radii, perMm3, perMm2 }) => perMm3 + perMm2 > 0 && isInImage(centre[0], centre[2], Math.min(...radii)),
    );
  const mayBeEmpty = background.anechoicChance === 1 || (cysts.length === 0 && hasOtherEchoes);
  const perMm3 = isAnechoic && mayBeEmpty && !hasEchogenicityMap ? 0 : background.densityPerMm3;
  const backgroundSolid = { ...defaults, ...block, form: PRIMITIVE_FORMS.cuboid, sigma, perMm3 };
  return [backgroundSolid, ...randomSolids, ...cystSolids];
}

/** One phantom's geometry, which all its instances share: the background, then each inclusion and cyst. */
export function drawPrimitives(setup: Setup, view: View, random: Random, hasEchogenicityMap = false): Primitive[] {
  let count = 0;
  const primitives = drawSolids(setup, view, random, hasEchogenicityMap).map((solid) => {
    const volumeEnd = count + Math.round(solid.perMm3 * computeVolume(solid));
    count = volumeEnd + (solid.perMm2 > 0 ? Math.round(solid.perMm2 * computeArea(solid)) : 0);
    return { ...solid, volumeEnd, surfaceEnd: count };
  });
  if (count > MAX_SCATTERERS)
    throw new RangeError(`phantom: ${count} scatterers are past the limit of ${MAX_SCATTERERS}`);
  return primitives;
}
