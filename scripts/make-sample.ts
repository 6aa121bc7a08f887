// Draws examples/sample.png, a simulated neck in cross-section, with the fast speckle model.
import { quantizeGreyImage } from '../src/data/grey-image.ts';
import type { Patch } from '../src/kernels/shaders.generated.ts';
import { openDevice, writeImage } from '../src/node/index.ts';
import { createMottle, createPhantom, createUnitVector, DEFAULT_PATCH } from '../src/sim/speckle/components.ts';
import { createProbe } from '../src/sim/speckle/probe.ts';
import { renderScenes } from '../src/sim/speckle/render.ts';
import { IDENTITY_SCREEN } from '../src/sim/speckle/screen.ts';
import { convertDbToAmplitude } from '../src/util/math.ts';

const [width, height] = [480, 400];

const createLayer = (y: number, halfPx: number, decibels: number, outlineAmplitude = 0): Patch => ({
  ...DEFAULT_PATCH,
  centre: [240, y],
  axis: createUnitVector(0.04),
  radii: [999, halfPx],
  wave: [5, 0.014, y / 40],
  addedAmplitude: convertDbToAmplitude(decibels),
  outlineAmplitude,
});
const createEllipse = (x: number, y: number, radii: [number, number], overrides: Partial<Patch>): Patch => ({
  ...DEFAULT_PATCH,
  centre: [x, y],
  radii,
  isRectangle: 0,
  ...overrides,
});

const patches = [
  createLayer(0, 24, 6),
  createLayer(66, 38, -10, 7),
  createEllipse(150, 58, [90, 1.6], { underlyingGain: 5, axis: createUnitVector(0.1) }),
  createEllipse(320, 78, [110, 1.4], { underlyingGain: 5, axis: createUnitVector(-0.03) }),
  createEllipse(150, 205, [62, 58], { addedAmplitude: convertDbToAmplitude(5), edgeWidth: 4 }),
  createEllipse(150, 205, [50, 47], { outlineAmplitude: 4 }),
  createEllipse(35, 160, [52, 26], { axis: createUnitVector(-0.35), wave: [4, 0.05, 1], outlineAmplitude: 3 }),
  createEllipse(300, 190, [34, 28], { underlyingGain: convertDbToAmplitude(-7) }),
  createEllipse(400, 235, [30, 30], { underlyingGain: convertDbToAmplitude(7) }),
  createEllipse(285, 275, [15, 13], {}),
  createLayer(400, 28, -12, 5),
];
const scene = {
  key: [2027, 1] as const,
  extent: [width, height] as const,
  probe: createProbe({ sigmaPx: [2.6, 1.1], noiseFloor: convertDbToAmplitude(-27), tissueGrey: 0.55, rangeDb: 55 }),
  screen: IDENTITY_SCREEN,
  phantom: createPhantom({
    patches,
    wireRows: [{ first: [120, 330], spacing: [24, 0], count: 11, amplitude: convertDbToAmplitude(22) }],
    mottles: [createMottle([110, 70], 0.9)],
  }),
};

const { instance } = await renderScenes(await openDevice(), [scene], [width, height]);
await writeImage('examples/sample.png', quantizeGreyImage(instance, width, height));
