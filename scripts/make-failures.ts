// Draws docs/failures.png, for the model card: inputs on top, then the default model's outputs, then the truth.
import { quantizeGreyImage } from '../src/data/grey-image.ts';
import { despeckleImage, openDevice, writeImage } from '../src/node/index.ts';
import { createMottle, createPhantom, DEFAULT_PATCH, type Pair } from '../src/sim/speckle/components.ts';
import { createProbe } from '../src/sim/speckle/probe.ts';
import { renderScenes } from '../src/sim/speckle/render.ts';
import { IDENTITY_SCREEN } from '../src/sim/speckle/screen.ts';
import { convertDbToAmplitude, createArray } from '../src/util/math.ts';

const SIDE = 208;
const size: Pair = [SIDE, SIDE];
const FINE: Pair = [2.5, 1.2];

const createDisc = (centre: Pair, radius: number, decibels: number) => ({
  ...DEFAULT_PATCH,
  centre,
  radii: [radius, radius] as const,
  isRectangle: 0,
  underlyingGain: convertDbToAmplitude(decibels),
});

const CASES = [
  {
    sigmaPx: FINE,
    patches: [3, 5, 8, 14].flatMap((radius, index) => [
      createDisc([28 + 48 * index, 60], radius, -6),
      createDisc([28 + 48 * index, 148], radius, 6),
    ]),
  },
  { sigmaPx: FINE, patches: [createDisc([60, 60], 32, -3), createDisc([148, 148], 32, 3)] },
  {
    sigmaPx: FINE,
    background: { ...DEFAULT_PATCH, addedAmplitude: 1, texture: 1 },
    texture: createMottle([11, 3.2], 2.6),
  },
  { sigmaPx: [9, 3] as const },
];

const device = await openDevice();
const scenes = CASES.map(({ sigmaPx, ...parts }, index) => ({
  key: [index, 1] as const,
  extent: size,
  probe: createProbe({ sigmaPx, rangeDb: 50 }),
  screen: IDENTITY_SCREEN,
  phantom: createPhantom(parts),
}));
const { instance, mean } = await renderScenes(device, scenes, size);
const extractPanel = (grey: Float32Array, index: number) =>
  quantizeGreyImage(grey.subarray(index * SIDE ** 2, (index + 1) * SIDE ** 2), SIDE, SIDE);

const pitch = SIDE + 4;
const sheet = { width: CASES.length * pitch - 4, height: 3 * pitch - 4, channels: 1 };
const data = new Uint8Array(sheet.width * sheet.height);
for (const column of CASES.keys()) {
  const input = extractPanel(instance, column);
  const panels = [input, await despeckleImage(device, input), extractPanel(mean, column)];
  for (const [row, { data: panel }] of panels.entries()) {
    for (const y of createArray(SIDE, Number))
      data.set(panel.subarray(y * SIDE, (y + 1) * SIDE), (row * pitch + y) * sheet.width + column * pitch);
  }
}
await writeImage('docs/failures.png', { ...sheet, data });
