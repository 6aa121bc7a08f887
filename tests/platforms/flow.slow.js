// The beamformers and Doppler at realistic sizes: on simulated echoes, on a recording, and through the command line.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { METHOD_NAMES } from '../../src/beamform/method-names.ts';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { decodeNpy } from '../../src/formats/images/npy-codec.ts';
import { decodeScatterers } from '../../src/formats/scatterers.ts';
import { createDoppler, createSimulator } from '../../src/index.ts';
import { simulateRecording } from '../../src/jobs/recordings.ts';
import { computeMean, createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { createAdaptiveReference } from '../reference/adaptive.js';
import { estimateFlow } from '../reference/doppler.js';
import {
  beamformFrame,
  computeCorrelation,
  computePositionErrorMm,
  createAcquisition,
  createNoiseFrames,
  createPixelWindow,
  measureLateralWidthPx,
  overrideSetup,
  runWithBeamformer,
  SMALL_SETUP,
  simulateFrame,
} from '../support/acoustics.js';
import { createWorkspace } from '../support/cli.js';
import { computeTensorError, fullDevice } from '../support/gpu.js';
import { openInstrumentedDevice } from '../support/instrumented-device.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';

function readArray(file) {
  const array = decodeNpy(readFileSync(file));
  return { shape: array.shape, values: array.read().real };
}

const SETUP = overrideSetup(SMALL_SETUP, { probe: { elements: 32 }, receive: { depthMm: 14 } });

test('a simulated point narrows against delay-and-sum with the same aperture', async () => {
  const recording = await simulateFrame(fullDevice, SETUP, [[0, 0, 9, 1]]);
  const widthsMm = {};
  for (const [name, options] of Object.entries({
    hamming: {},
    rect: { window: 'rect' },
    ...Object.fromEntries(['dmas', 'bdmas', 'mv', 'gcf'].map((method) => [method, { method }])),
  })) {
    const { iq } = await beamformFrame(fullDevice, recording, {
      xMm: [-1, 1],
      zMm: [9, 9],
      pixelMm: 0.002,
      ...options,
    });
    widthsMm[name] = 0.002 * measureLateralWidthPx(iq);
  }
  console.log(widthsMm);
  expect(widthsMm.mv).toBeLessThan(0.6 * widthsMm.rect);
  expect(widthsMm.bdmas).toBeLessThan(0.85 * widthsMm.rect);
  expect(widthsMm.dmas).toBeLessThan(Math.min(0.85 * widthsMm.hamming, 0.93 * widthsMm.rect));
});

test.each([
  [
    'a phased array at 40°',
    { kind: 'phased', pitchMm: 0.15, widthMm: 0.13 },
    { kind: 'diverging', sources: [{ xMm: 0, zMm: -2 }] },
    [6.4, 7.7],
    'pixels',
  ],
  [
    'convex lines',
    { kind: 'convex', radiusMm: 20 },
    { kind: 'focused', focusMm: 9, lines: 64, transmitElements: 16 },
    [1.5, 9],
    'lines',
  ],
  ['blended focused beams', {}, { kind: 'focused', focusMm: 9, lines: 48, transmitElements: 16 }, [-1, 9], 'pixels'],
  ['a synthetic aperture', {}, { kind: 'syntheticAperture' }, [1, 9], 'pixels'],
])('every method locates a point with %s', async (_name, probe, sequence, [x, z], grid) => {
  const recording = await simulateFrame(fullDevice, overrideSetup(SETUP, { probe, sequence }), [[x, 0, z, 1]]);
  for (const method of METHOD_NAMES) {
    const image = await beamformFrame(fullDevice, recording, { ...createPixelWindow([x, z], 2, 0.05), grid, method });
    expect.soft(computePositionErrorMm(image, [x, z], 1.5), method).toBeLessThan(0.15);
  }
});

test('the default subarray of 32 elements matches the reference, and no index is out of range', async () => {
  const { device, takeFaults } = await openInstrumentedDevice({ emulateH100: false });
  const acquisition = createAcquisition({ probe: { elements: 70 } });
  const frames = createNoiseFrames(acquisition, 5);
  const options = { xMm: [8.6, 8.6], zMm: [0.13, 8.13], pixelMm: 0.2, fNumber: 0.2, coherenceBins: 3 };
  const computeReference = createAdaptiveReference(acquisition, resolveImaging(acquisition, options), frames[0]);
  for (const method of METHOD_NAMES.slice(1)) {
    const { iq } = await beamformFrame(device, { acquisition, frame: frames[0] }, { ...options, method });
    expect.soft(computeTensorError(iq, computeReference(method)), method).toBeLessThan(method === 'dmas' ? 1e-3 : 1e-4);
  }
  using doppler = await createDoppler(device, acquisition, {
    pixelMm: 0.7,
    frames: 5,
    frameRateHz: 1,
    wallFilter: 'svd',
  });
  await doppler.run(frames);
  expect(await takeFaults()).toEqual([]);
});

test.each([
  [96, 5],
  [256, 3],
])('the SVD filter of %i frames matches the reference', async (frameCount, clutterRank) => {
  const acquisition = { ...createAcquisition({ receive: { depthMm: 5 } }), frameRateHz: 1000 };
  const sources = createNoiseFrames(acquisition, frameCount + clutterRank);
  const frames = sources.slice(clutterRank).map((frame, n) => {
    for (let k = 0; k < clutterRank; k++) {
      const gain = 30 * 0.6 ** k * Math.cos((k * n) / 7);
      for (let i = 0; i < frame.length; i++) frame[i] += gain * sources[k][i];
    }
    return frame;
  });
  const options = { xMm: [-1, 1], zMm: [2, 4], pixelMm: 0.4, frames: frameCount };
  const images = await runWithBeamformer(fullDevice, acquisition, options, ({ iq }) => iq(frames));
  const filter = { wallFilter: 'svd', clutterRank };
  const expected = estimateFlow(images, 6, { ...filter, radius: 1, nyquistVelocityMS: 0.077 });
  using doppler = await createDoppler(fullDevice, acquisition, { ...options, ...filter });
  const flow = await doppler.run(frames);
  for (const name of ['powerDb', 'coherence'])
    expect.soft(computeTensorError(flow[name], expected[name]), name).toBeLessThan(1e-4);
});

/** Its Nyquist velocity is 77 mm/s at 1000 frames a second. Attenuation lowers the echoes' frequency. */
const FLOW_SETUP = overrideSetup(SMALL_SETUP, { probe: { elements: 16 }, medium: { attenuationDbCmMHz: 0.5 } });

/** A table of blood that flows towards the probe at `speedMmS`, and sideways, among scatterers that are 30 dB stronger. */
function createFlowTable(speedMmS) {
  const random = new Random(1);
  const createRow = (amplitude, speed) =>
    [random.uniform(-5, 5), random.uniform(10, 22), amplitude * random.normal(), speed / 4, -speed].join();
  const rows = createArray(1000, (index) => (index % 2 ? createRow(1, speedMmS) : createRow(30, 0)));
  return ['x_mm,z_mm,amplitude,vx_mm_s,vz_mm_s', ...rows].join('\n');
}

test.each([-62, -25, 15, 45])(
  'simulated flow of %i mm/s is measured within 5% with both wall filters',
  async (speedMmS) => {
    using simulator = await createSimulator(fullDevice, FLOW_SETUP);
    const scatterers = await decodeScatterers(new TextEncoder().encode(createFlowTable(speedMmS)));
    const { acquisition, readFrame } = await simulateRecording(simulator, scatterers, {
      frames: 16,
      frameRateHz: 1000,
      seed: 1,
    });
    for (const filter of [{}, { wallFilter: 'svd', clutterRank: 1 }]) {
      using doppler = await createDoppler(fullDevice, acquisition, {
        xMm: [-2, 2],
        zMm: [12, 20],
        pixelMm: 0.25,
        frames: 16,
        ...filter,
      });
      const measuredMmS = 1000 * computeMean((await doppler.run(createArray(16, readFrame))).velocity);
      console.log(speedMmS, filter, measuredMmS);
      expect.soft(Math.abs(measuredMmS / speedMmS - 1)).toBeLessThan(0.05);
    }
  },
);

test('the command measures simulated flow in each ensemble, and refuses bad input', async () => {
  const { path, run } = createWorkspace();
  writeFileSync(path('flow.csv'), createFlowTable(45));
  writeFileSync(path('setup.json'), JSON.stringify(FLOW_SETUP));
  const runCommand = (line) => run(line.split(' '));
  for (const output of ['rf.uff', 'rf.npy'])
    expect(
      await runCommand(`simulate --setup setup.json --scatterers flow.csv --frames 33 -o ${output}`),
    ).toMatchObject({ code: 0 });

  const view = '--x-mm=-2,2 --z-mm=12,20 --pixel-mm 0.25 --force';
  const { stderr } = await runCommand(`beamform rf.uff -o flow.npy --doppler --ensemble-frames 16 ${view}`);
  expect(stderr).toContain('This uses the first 32');
  const { shape, values } = readArray(path('flow.npy'));
  expect(shape).toEqual([2, 33, 17]);
  expect(Math.abs(computeMean(values) / 0.045 - 1)).toBeLessThan(0.05);

  const bareArray = `beamform rf.npy --setup setup.json -o bare.npy --doppler --ensemble-frames 16 ${view}`;
  expect((await runCommand(bareArray)).stderr).toContain('rf.npy: states no pulse repetition frequency; give --prf-hz');
  await runCommand(`${bareArray} --prf-hz 1000`);
  expect(computeTensorError(readArray(path('bare.npy')).values, values)).toBeLessThan(1e-3);
  for (const [flags, message] of [
    ['-o a.png --doppler --frame 31', 'rf.uff: Doppler needs an ensemble of at least 4 frames'],
    ['-o a.png --doppler --ensemble-frames 34', 'there are only 33 from frame 0 on'],
    ['-o a.png --doppler --method mv', 'cannot be used with'],
    ['-o a.png --wall-filter svd', '--wall-filter needs --doppler'],
    ['-o a.html --target-mm 0,1,9,10', '--target-mm needs --background-mm'],
    ['-o a.npy --doppler --x-mm=90,91', 'the view contains no echo'],
  ])
    expect.soft((await runCommand(`beamform rf.uff ${flags}`)).stderr).toContain(message);
  for (const flags of ['-o a.png --doppler power', '-o a.html'])
    expect(await runCommand(`beamform rf.uff ${flags} --despeckle median ${view}`)).toMatchObject({ code: 0 });
});

test("a rotating disk's axial velocity is linear across it", async (context) => {
  requireData(context);
  const { path, run } = createWorkspace();
  const view = ['--x-mm=-6.7,5.3', '--z-mm=16.5,28.5', '--pixel-mm', '0.1'];
  await run(['beamform', join(DATA_DIRECTORY, 'rf/PWI_disk.mat'), '-o', 'disk.npy', '--doppler', ...view]);
  const { values } = readArray(path('disk.npy'));
  const rSquared =
    computeCorrelation(
      values,
      values.map((_, pixel) => pixel % 121),
    ) ** 2;
  console.log(rSquared);
  expect(rSquared).toBeGreaterThan(0.95);
});
