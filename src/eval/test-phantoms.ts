import { quantizeGreyImage } from '../data/grey-image.ts';
import type { Image } from '../data/image.ts';
import type { Targets } from '../formats/targets.ts';
import type { Patch, SpecklePhantom } from '../kernels/shaders.generated.ts';
import { createPhantom, DEFAULT_PATCH, type Pair } from '../sim/speckle/components.ts';
import { createProbe } from '../sim/speckle/probe.ts';
import { renderScenes } from '../sim/speckle/render.ts';
import { IDENTITY_SCREEN } from '../sim/speckle/screen.ts';
import { clamp, convertDbToAmplitude, createArray } from '../util/math.ts';
import { Random } from '../util/random.ts';
import { applyGaussianBlur } from './blur.ts';
import { addScaled } from './least-squares.ts';
import { computeMeanAndDeviation, convertToGrey, type Grey } from './metrics.ts';

export const PHANTOM_RANGE_DB = 60;
const PHANTOM_SIGMA_PX: Pair = [2.5, 1.2];

const SIZE: Pair = [384, 320];
const LAYER_DB = [10, -14, 6, 14];
const STEP_DB = 8;

/** The test phantom: rows of wires 4, 6 and 9 point-spread sigmas apart, faint lesions, thin layers and a block. */
export const PHANTOM_TARGETS: Targets = {
  wireRows: [10, 15, 22].map((spacingPx, row) =>
    createArray(8, (wire): [number, number] => [24 + wire * spacingPx, 20 + 26 * row]),
  ),
  lesions: [-6, 3, -3, 6].map((contrastDb, index) => ({ centrePx: [50 + 95 * index, 160], radiusPx: 24, contrastDb })),
  layers: LAYER_DB.map((_, index) => ({ leftPx: 220, rightPx: 364, yPx: 16 + 24 * index, clearPx: 6 })),
  edges: [
    { leftPx: 112, rightPx: 272, yPx: 232, clearPx: 12, upright: false },
    ...[92, 292].map((yPx) => ({ leftPx: 248, rightPx: 312, yPx, clearPx: 16, upright: true })),
  ],
};

function createTargetPhantom(): SpecklePhantom {
  const { wireRows, lesions, layers } = PHANTOM_TARGETS;
  const createScaledPatch = (decibels: number, shape: Partial<Patch>): Patch => ({
    ...DEFAULT_PATCH,
    underlyingGain: convertDbToAmplitude(decibels),
    ...shape,
  });
  return createPhantom({
    patches: [
      ...lesions.map(({ centrePx, radiusPx, contrastDb }) =>
        createScaledPatch(contrastDb, { centre: centrePx, radii: [radiusPx, radiusPx], isRectangle: 0 }),
      ),
      ...layers.map(({ yPx }, index) =>
        createScaledPatch(LAYER_DB[index] as number, { centre: [292, yPx], radii: [84, 1.5] }),
      ),
      createScaledPatch(STEP_DB, { centre: [192, 332], radii: [100, 100] }),
    ],
    wireRows: wireRows.map(([first = [0, 0], second = first, ...remainingWires]) => ({
      first,
      spacing: [second[0] - first[0], 0],
      count: 2 + remainingWires.length,
      amplitude: convertDbToAmplitude(20),
    })),
  });
}

async function renderPhantom(device: GPUDevice, phantom: SpecklePhantom, size: Pair, sigmaPx: Pair, instance: number) {
  const probe = createProbe({ sigmaPx, tissueGrey: 0.6, rangeDb: PHANTOM_RANGE_DB });
  const scene = { key: [instance, 0] as const, extent: size, probe, screen: IDENTITY_SCREEN, phantom };
  const rendered = await renderScenes(device, [scene], size);
  const [width, height] = size;
  const image = quantizeGreyImage(rendered.instance, width, height);
  return { image, reference: { width, height, values: rendered.mean } satisfies Grey };
}

/** One instance of the phantom of `PHANTOM_TARGETS`, and the mean of all its instances. */
export const renderTargets = (device: GPUDevice, instance: number) =>
  renderPhantom(device, createTargetPhantom(), SIZE, PHANTOM_SIGMA_PX, instance);

/** One instance of uniform speckle, and the mean of all its instances. */
export const renderUniform = (device: GPUDevice, instance: number, size = SIZE, sigmaPx = PHANTOM_SIGMA_PX) =>
  renderPhantom(device, createPhantom(), size, sigmaPx, 2 ** 31 + instance);

const CYST_PITCH_PX = 64;

/** One instance of a grid of anechoic cysts, with the mean of all its instances and the index of each cyst's centre pixel. */
export async function renderCysts(device: GPUDevice, instance: number, radiusPx: number) {
  const columnCount = SIZE[0] / CYST_PITCH_PX;
  const centres = createArray(
    (columnCount * SIZE[1]) / CYST_PITCH_PX,
    (index): Pair => [
      CYST_PITCH_PX * ((index % columnCount) + 0.5),
      CYST_PITCH_PX * (Math.floor(index / columnCount) + 0.5),
    ],
  );
  const patches = centres.map((centre) => ({
    ...DEFAULT_PATCH,
    centre,
    radii: [radiusPx, radiusPx] as const,
    isRectangle: 0,
  }));
  const rendered = await renderPhantom(device, createPhantom({ patches }), SIZE, PHANTOM_SIGMA_PX, instance);
  return { ...rendered, centrePixels: centres.map(([x, y]) => y * SIZE[0] + x) };
}

const quantiseGrey = ({ width, height, values }: Grey) =>
  quantizeGreyImage(
    values.map((grey) => clamp(grey, 0, 1)),
    width,
    height,
  );

const MOTTLING_SIGMAS_PX = [4, 8, 16];
const MOTTLING_DEVIATION_DB = 2;

/** Speckle whose mean brightness is a sum of Gaussian random fields, so that it varies smoothly and has no edges. */
export async function renderMottled(device: GPUDevice, instance: number, size = SIZE, sigmaPx = PHANTOM_SIGMA_PX) {
  const { image, reference } = await renderPhantom(device, createPhantom(), size, sigmaPx, 2 ** 30 + instance);
  const speckle = convertToGrey(image);
  const random = new Random(instance);
  for (const fieldSigmaPx of MOTTLING_SIGMAS_PX) {
    const noise = { ...speckle, values: speckle.values.map(() => random.normal()) };
    const field = applyGaussianBlur(noise, fieldSigmaPx).values;
    const gain = MOTTLING_DEVIATION_DB / PHANTOM_RANGE_DB / computeMeanAndDeviation(field).deviation;
    for (const { values } of [speckle, reference]) addScaled(values, field, gain);
  }
  return { image: quantiseGrey(speckle), reference };
}

const EDGE_ENHANCEMENT_GAIN = 0.8;

/** A scanner's edge enhancement: unsharp masking along the beam, with a Gaussian of `axialSigmaPx`. */
export function enhanceEdges(image: Image, axialSigmaPx: number): Image {
  const grey = convertToGrey(image);
  const values = grey.values.map((value) => (1 + EDGE_ENHANCEMENT_GAIN) * value);
  addScaled(values, applyGaussianBlur(grey, 0, axialSigmaPx).values, -EDGE_ENHANCEMENT_GAIN);
  return quantiseGrey({ ...grey, values });
}
