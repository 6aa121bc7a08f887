import { describe, expect, test } from 'vitest';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { createBeamformer } from '../../src/index.ts';
import * as reference from '../reference/beamform.js';
import {
  beamformFrame,
  computeCentroid,
  computeCorrelation,
  computeMagnitudes,
  computePositionErrorMm,
  computeRmsError,
  createAcquisition,
  createNoiseFrames,
  createPixelWindow,
  overrideSetup,
  runWithBeamformer,
  runWithSimulator,
  SMALL_SETUP,
  simulateFrame,
} from '../support/acoustics.js';
import { baselineDevice, computeTensorError, fullDevice, openDeviceWithLimits } from '../support/gpu.js';

const PLANES = { sequence: { kind: 'plane', anglesDeg: [-7, 0, 11] } };
const LINES = { sequence: { kind: 'focused', focusMm: 6, lines: 9, transmitElements: 7 } };
const CONVEX = { kind: 'convex', radiusMm: 9 };
const PIXELS = { xMm: [-3.31, 2.69], zMm: [0.53, 8.93], pixelMm: 0.12 };

describe('against the float64 reference', () => {
  test.each(
    Object.entries({
      'compounded plane waves with weights': [
        createAcquisition(PLANES),
        { ...PIXELS, transmitWeights: [0.5, 1, -0.25], window: 'rect' },
      ],
      'cubic interpolation and the coherence factor': [
        createAcquisition(PLANES),
        { ...PIXELS, interpolation: 'cubic', coherenceFactor: true, window: 'hann' },
      ],
      'a narrow band, which is decimated': [
        createAcquisition(PLANES),
        { ...PIXELS, bandwidthPercent: 20, window: 'tukey', fNumber: 0.713 },
      ],
      'IQ data': [{ ...createAcquisition(PLANES), carrier: { frequencyMHz: 4.6, startTurns: 7.3 } }, PIXELS],
      'diverging waves and the full aperture': [
        createAcquisition({ sequence: { kind: 'diverging', sources: [{ xMm: 1, zMm: -3 }] } }),
        PIXELS,
      ],
      'RF on steered lines': [
        createAcquisition({ sequence: { ...LINES.sequence, steerDeg: 12 }, receive: { depthMm: 9, elements: 11 } }),
        { domain: 'rf', lineStepMm: 0.037, compression: 'soft' },
      ],
      'convex lines': [
        createAcquisition({ ...LINES, probe: CONVEX }),
        { gainDbPerCm: 9, dynamicRangeDb: 40, fNumber: 0.83 },
      ],
      'phased lines': [createAcquisition({ ...LINES, probe: { kind: 'phased' } }), { pixelMm: 0.113 }],
    }),
  )('%s', (_name, [acquisition, options]) =>
    runWithBeamformer(baselineDevice, acquisition, options, async ({ iq, bmode }) => {
      const frames = createNoiseFrames(acquisition, 1);
      const settings = resolveImaging(acquisition, options);
      const expected = reference.beamformIq(acquisition, settings, frames[0]);
      expect(computeTensorError((await iq(frames))[0], expected)).toBeLessThan(1e-4);
      expect(
        255 * computeTensorError((await bmode(frames))[0].image.data, reference.renderDisplay(settings, expected)),
      ).toBeLessThan(1);
    }),
  );
});

test.each([
  [5, 5],
  [19, 12],
  [3, 40],
])('%i frames in batches of %i match unbatched frames, also under a low binding limit', async (count, frames) => {
  const acquisition = createAcquisition(PLANES);
  const data = createNoiseFrames(acquisition, count);
  const unbatched = await runWithBeamformer(baselineDevice, acquisition, PIXELS, ({ iq }) => iq(data));
  for (const device of [baselineDevice, await openDeviceWithLimits({ maxStorageBufferBindingSize: 200_000 })]) {
    const batched = await runWithBeamformer(device, acquisition, { ...PIXELS, frames }, ({ iq }) => iq(data));
    expect(batched).toHaveLength(count);
    for (const [index, image] of batched.entries())
      expect(computeTensorError(image, unbatched[index])).toBeLessThan(1e-5);
  }
});

test('delayed channels sum to the unapodized beamformed image', () => {
  const acquisition = createAcquisition({ ...PLANES, probe: { elements: 37 }, receive: { depthMm: 9, elements: 30 } });
  return runWithBeamformer(
    baselineDevice,
    acquisition,
    { ...PIXELS, fNumber: 0, window: 'rect' },
    async ({ iq, delayedChannels }) => {
      const [frame] = createNoiseFrames(acquisition, 1);
      const [image] = await iq([frame]);
      const sums = new Float64Array(image.length);
      for (const [index, value] of (await delayedChannels(frame)).entries())
        sums[2 * Math.floor(index / 74) + (index % 2)] += value;
      expect(computeTensorError(sums, image)).toBeLessThan(1e-4);
    },
  );
});

describe("a point's centroid is within a quarter wavelength of its position", () => {
  const PROBES = {
    linear: { kind: 'linear', elements: 48, pitchMm: 0.3, widthMm: 0.27, heightMm: 4, elevationFocusMm: 20 },
    convex: {
      kind: 'convex',
      elements: 48,
      pitchMm: 0.3,
      widthMm: 0.27,
      heightMm: 4,
      elevationFocusMm: 20,
      radiusMm: 30,
    },
    phased: { kind: 'phased', elements: 48, pitchMm: 0.15, widthMm: 0.13, heightMm: 4, elevationFocusMm: 20 },
  };
  const SEQUENCES = {
    focused: { kind: 'focused', focusMm: 20, lines: 96, sectorDeg: 50, transmitElements: 24 },
    plane: { kind: 'plane', anglesDeg: [-6, 0, 6], window: 'tukey' },
    diverging: {
      kind: 'diverging',
      sources: [
        { xMm: -2, zMm: -12 },
        { xMm: 2, zMm: -12 },
      ],
      window: 'tukey',
    },
    syntheticAperture: { kind: 'syntheticAperture' },
    custom: { kind: 'custom', transmits: [{ delaysUs: Array.from({ length: 48 }, (_, n) => 0.3 + 0.008 * n) }] },
  };
  const cases = Object.keys(PROBES).flatMap((probe) => Object.keys(SEQUENCES).map((sequence) => [probe, sequence]));

  test.each(cases)('%s probe, %s transmits', async (probe, sequence) => {
    const point = [1.3, 17.4];
    const data = await simulateFrame(
      fullDevice,
      { ...SMALL_SETUP, probe: PROBES[probe], sequence: SEQUENCES[sequence] },
      [[point[0], 0, point[1], 1]],
    );
    for (const options of [createPixelWindow(point, 3, 0.06), ...(sequence === 'focused' ? [{ grid: 'lines' }] : [])]) {
      expect(computePositionErrorMm(await beamformFrame(fullDevice, data, options), point), options.grid).toBeLessThan(
        1.54 / 5 / 4,
      );
    }
  });

  test.each([1, 8])('with a %i-cycle pulse with peakDelayUs and lensDelayUs', async (cycles) => {
    const pulse = { kind: 'bipolar', cycles, centerMHz: 5, bandwidthPercent: 70, peakDelayUs: cycles / 10 + 0.3 };
    const data = await simulateFrame(
      fullDevice,
      overrideSetup(SMALL_SETUP, { pulse, probe: { elevationFocusMm: 20, lensDelayUs: 1.8 }, receive: { startUs: 4 } }),
      [[0, 0, 20, 1]],
    );
    expect(
      computePositionErrorMm(await beamformFrame(fullDevice, data, createPixelWindow([0, 20], 3, 0.06)), [0, 20]),
    ).toBeLessThan(1.54 / 5 / 4);
  });

  test("at a convex sector's edge, where a cone about +z would hold no element", async () => {
    const angle = 0.62;
    const point = [35 * Math.sin(angle), 35 * Math.cos(angle) - 15];
    const setup = overrideSetup(SMALL_SETUP, {
      probe: { ...PROBES.convex, elements: 80, radiusMm: 15 },
      sequence: { kind: 'focused', focusMm: 20, lines: 160, transmitElements: 16 },
    });
    const data = await simulateFrame(fullDevice, setup, [[point[0], 0, point[1], 1]]);
    expect(computePositionErrorMm(await beamformFrame(fullDevice, data, { fNumber: 2 }), point, 4)).toBeLessThan(
      1.54 / 5 / 4,
    );
  });

  test('for beams steered and focused off centre', async () => {
    const setup = overrideSetup(SMALL_SETUP, {
      probe: PROBES.linear,
      sequence: { ...SEQUENCES.focused, steerDeg: 15 },
    });
    const data = await simulateFrame(fullDevice, setup, [[7, 0, 19, 1]]);
    expect(computePositionErrorMm(await beamformFrame(fullDevice, data, { fNumber: 0.7 }), [7, 19])).toBeLessThan(
      1.54 / 5 / 4,
    );
  });
});

test('the RF and IQ domains agree in complex value', async () => {
  const data = await simulateFrame(fullDevice, overrideSetup(SMALL_SETUP, { receive: { samplingMHz: 60 } }), [
    [0.4, 0, 15, 1],
    [-1, 0, 16.1, -0.6],
  ]);
  const options = { ...createPixelWindow([0, 15.5], 3, 0.1), interpolation: 'cubic', bandwidthPercent: 140 };
  const [iq, rf] = [
    await beamformFrame(fullDevice, data, options),
    await beamformFrame(fullDevice, data, { ...options, domain: 'rf' }),
  ];
  expect(computeRmsError(rf.iq, iq.iq)).toBeLessThan(0.02);
});

test('a grid from z = 0, with pixels on elements, is finite', async () => {
  const acquisition = createAcquisition({ sequence: { kind: 'syntheticAperture' } });
  const [frame] = createNoiseFrames(acquisition, 1);
  for (const options of [{}, { fNumber: 0, coherenceFactor: true }, { window: 'hann' }]) {
    const { iq } = await beamformFrame(
      baselineDevice,
      { acquisition, frame },
      { xMm: [-3, 3], zMm: [0, 3], pixelMm: 0.3, ...options },
    );
    expect(iq.every(Number.isFinite) && iq.some((value) => value !== 0)).toBe(true);
  }
});

test("a focused beam's delay is continuous across its focal plane", async () => {
  // A ramp in every trace makes the beamformed value read out the delay itself.
  const acquisition = {
    ...createAcquisition({ sequence: { kind: 'focused', focusMm: 6, lines: 1 } }),
    carrier: { frequencyMHz: 0, startTurns: 0 },
  };
  const frame = Float32Array.from(
    { length: 2 * 21 * acquisition.samples },
    (_, index) => ((index >> 1) % acquisition.samples) / 21,
  );
  const { iq } = await beamformFrame(
    baselineDevice,
    { acquisition, frame },
    { xMm: [1, 1], zMm: [4, 8], pixelMm: 0.01, fNumber: 0, window: 'rect' },
  );
  const stepsMm = Array.from({ length: iq.length / 2 - 1 }, (_, row) => ((iq[2 * row + 2] - iq[2 * row]) / 31) * 1.54);
  expect(Math.min(...stepsMm)).toBeGreaterThan(0.01);
  expect(Math.max(...stepsMm)).toBeLessThan(0.03);
});

test('overriding soundSpeedMS scales depth from the probe, for every wave kind', async () => {
  for (const sequence of [
    SMALL_SETUP.sequence,
    { kind: 'diverging', sources: [{ xMm: 0, zMm: -9 }] },
    { kind: 'focused', focusMm: 12, lines: 1 },
  ]) {
    const data = await simulateFrame(fullDevice, overrideSetup(SMALL_SETUP, { sequence, probe: { heightMm: 1 } }), [
      [0, 0, 20, 1],
    ]);
    const image = await beamformFrame(fullDevice, data, { ...createPixelWindow([0, 21], 3, 0.05), soundSpeedMS: 1617 });
    expect(Math.abs(computeCentroid(image, [0, 21], 2.5)[1] - 21), sequence.kind).toBeLessThan(0.08);
  }
});

test('dense scatterers give independent instances of Rayleigh speckle, with no DC', () => {
  const phantom = {
    xMm: [-7, 7],
    yMm: [-0.1, 0.1],
    zMm: [13, 29],
    background: { anechoicChance: 0, densityPerMm3: 900 },
    inclusions: { count: 0 },
  };
  const setup = overrideSetup(SMALL_SETUP, {
    probe: { elements: 48, heightMm: 0.2 },
    receive: { depthMm: 30 },
    phantom,
  });
  return runWithSimulator(fullDevice, setup, async ({ acquisition, phantom: drawPhantom, channelData }) => {
    const envelopes = [];
    for (let instance = 0; instance < 4; instance++) {
      const frame = await channelData(await drawPhantom({ instance }));
      const [total, power] = [1, 2].map(
        (exponent) => frame.reduce((sum, value) => sum + value ** exponent, 0) / frame.length,
      );
      expect(Math.abs(total) / Math.sqrt(power)).toBeLessThan(1e-3);
      envelopes.push(
        computeMagnitudes(
          (
            await beamformFrame(
              fullDevice,
              { acquisition, frame },
              { xMm: [-4, 4], zMm: [15, 27], pixelMm: 0.1, window: 'rect' },
            )
          ).iq,
        ),
      );
    }
    // Each row is normalized by its local mean, because echoes weaken with depth.
    const computeRowLevel = (row) =>
      envelopes.reduce(
        (sum, envelope) =>
          sum +
          envelope.subarray(Math.max(row - 8, 0) * 81, (row + 9) * 81).reduce((a, b, _, all) => a + b / all.length, 0),
        0,
      );
    const levels = Array.from({ length: 121 }, (_, row) => computeRowLevel(row));
    const flat = envelopes.map((envelope) =>
      Array.from(envelope, (value, index) => value / levels[Math.floor(index / 81)]),
    );
    const all = flat.flat();
    const mean = all.reduce((a, b) => a + b) / all.length;
    expect(
      Math.abs(mean / Math.sqrt(all.reduce((sum, value) => sum + (value - mean) ** 2, 0) / all.length) - 1.91),
    ).toBeLessThan(0.05);
    expect(Math.abs(computeCorrelation([...flat[0], ...flat[2]], [...flat[1], ...flat[3]]))).toBeLessThan(0.05);
  });
});

test('errors name invalid options and frames', async () => {
  const acquisition = createAcquisition(PLANES);
  const createWithOptions = (options, changes) =>
    createBeamformer(baselineDevice, { ...acquisition, ...changes }, options);
  await expect(createWithOptions({ pixelMm: 0.0001 })).rejects.toThrow(
    /pixelMm: must be a number from 0.002 to 10, not 0.0001; check its unit/,
  );
  await expect(createWithOptions({ fNumber: Number.NaN })).rejects.toThrow(/fNumber: .* not NaN/);
  await expect(createWithOptions({ xMm: [-900, 900], zMm: [0, 900], pixelMm: 0.01 })).rejects.toThrow(/past the limit/);
  await expect(createWithOptions({ grid: 'lines' })).rejects.toThrow(/evenly spaced focused beams/);
  await expect(createWithOptions({ transmitWeights: [1] })).rejects.toThrow(/transmitWeights needs 3/);
  await expect(createWithOptions({}, { samplingMHz: 10 })).rejects.toThrow(/folds/);
  await runWithBeamformer(baselineDevice, acquisition, {}, ({ iq }) =>
    expect(iq([new Float32Array(5)])).rejects.toThrow(/Float32Array of \d+ values/),
  );
});
