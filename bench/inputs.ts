// Inputs for rows in both Node and the browser.
import { type Acquisition, createElementArray } from '../src/data/acquisition.ts';
import type { BeamformerOptions, SetupSource } from '../src/index.ts';
import { createArray } from '../src/util/math.ts';
import { Random } from '../src/util/random.ts';

/** The geometry of the rotating-disk recording that other beamformers are timed on. */
export const DISK = {
  elements: createElementArray(128, 0.298),
  transmits: [{ wave: { kind: 'plane', point: [0, 0], direction: [0, 1] }, startUs: 9.95, firstReceiver: 0 }],
  channels: 128,
  samples: 334,
  samplingMHz: 20 / 3,
  centerMHz: 5,
  soundSpeedMS: 1480,
  carrier: { frequencyMHz: 5, startTurns: 0 },
} satisfies Acquisition;
export const DISK_IMAGING: BeamformerOptions = {
  xMm: [-12.5, 12.5],
  zMm: [10, 35],
  pixelMm: 0.1,
  fNumber: 1,
  window: 'rect',
};

export function createDiskFrames(frameCount: number) {
  const random = new Random(1);
  return createArray(frameCount, () =>
    new Float32Array(2 * DISK.channels * DISK.samples).map(() => random.uniform(-1, 1)),
  );
}

/** The paper's element and pulse, on an array short enough for ten million scatterers on a CPU. */
export const SHORT_ARRAY: SetupSource = {
  preset: 'paper',
  probe: { elements: 16 },
  sequence: { kind: 'plane', anglesDeg: [0] },
  receive: { elements: 16, depthMm: 32 },
};

/** Random scatterers, as (x, y, z, amplitude). */
export function drawScatterers(scattererCount: number) {
  const random = new Random(1);
  const samplers = [
    () => random.uniform(-5, 5),
    () => random.uniform(-2, 2),
    () => random.uniform(10, 30),
    () => random.normal(),
  ];
  return new Float32Array(4 * scattererCount).map((_, index) => samplers[index % 4]());
}
