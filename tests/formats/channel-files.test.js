import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeChannelData } from '../../src/formats/channel/open.ts';
import { encodeUff } from '../../src/formats/channel/uff-writer.ts';
import { encodeNpy } from '../../src/formats/images/npy-codec.ts';
import { parseSetup } from '../../src/index.ts';
import { readChannelData, readImage } from '../../src/node/index.ts';
import { planTransmits } from '../../src/sim/setup/sequence.ts';
import {
  beamformFrame,
  computeCentroid,
  computeCorrelation,
  computePositionErrorMm,
  computeRmsError,
  createPixelWindow,
  overrideSetup,
  runWithBeamformer,
  SMALL_SETUP,
  simulateFrame,
} from '../support/acoustics.js';
import { fullDevice } from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';
import { createStoredArray, encodeHdf5, encodeMat5, encodeMat73 } from '../support/writers.js';

const POINT = [1.1, 14];
const VIEW = { ...createPixelWindow(POINT, 2, 0.08), bandwidthPercent: 200, interpolation: 'cubic' };
const STEERED = { kind: 'plane', anglesDeg: [7] };

/** Simulates a recording in SI units. Time zero is when the first element transmits. */
async function simulateRecording(changes) {
  // A pulse this narrow lies wholly in the flat part of the demodulation filter, so RF and IQ files can agree.
  const setup = overrideSetup(overrideSetup(SMALL_SETUP, { pulse: { bandwidthPercent: 40 } }), {
    receive: { startUs: 6, depthMm: 17 },
    ...changes,
  });
  const data = await simulateFrame(fullDevice, setup, [[POINT[0], 0, POINT[1], 1]]);
  const { elements, samples, transmits } = data.acquisition;
  const delays = planTransmits(parseSetup(setup)).emitters.map((emitters) =>
    elements.map((_, index) => emitters.find(({ element }) => element === index)?.delayUs / 1e6),
  );
  /** Demodulates at `frequencyHz`, by default not the centre frequency, with the first sample at time `startS`. */
  const demodulate = (startS, frequencyHz = 4.4e6) => {
    const computeHilbert = (n) =>
      Array.from({ length: 40 }, (_, k) => 2 * k + 1).reduce(
        (sum, k) => sum + (2 / (Math.PI * k)) * ((data.frame[n - k] ?? 0) - (data.frame[n + k] ?? 0)),
        0,
      );
    const computePhase = (n) => -2 * Math.PI * frequencyHz * (startS + (n % samples) / 31e6);
    return [0, Math.PI / 2].map((lag) =>
      data.frame.map(
        (value, n) => value * Math.cos(computePhase(n) - lag) - computeHilbert(n) * Math.sin(computePhase(n) - lag),
      ),
    );
  };
  return {
    ...data,
    setup,
    delays,
    demodulate,
    shape: [transmits.length, elements.length, samples],
    xs: elements.map(({ centre }) => centre[0] / 1000),
    expected: await beamformFrame(fullDevice, data, VIEW),
  };
}

async function expectSameImage(file, { expected }, setup) {
  const opened = await decodeChannelData(await file, { setup });
  const image = await beamformFrame(
    fullDevice,
    { acquisition: opened.acquisition, frame: opened.readFrame(opened.frames - 1) },
    VIEW,
  );
  opened.close();
  expect(computeRmsError(image.iq, expected.iq)).toBeLessThan(0.02);
  expect(computePositionErrorMm(image, POINT, 1.9)).toBeLessThan(0.2);
}

const createZeros = (count) => Array(count).fill(0);

function createZeaTree({ shape: [waves, channels, samples], frame, delays, xs }, parts = [frame], overrides = {}) {
  const getStoredSample = (index) => {
    const [part, channel, row] = [
      index % parts.length,
      Math.floor(index / parts.length) % channels,
      Math.floor(index / parts.length / channels),
    ];
    return parts[part][(Math.floor(row / samples) * channels + channel) * samples + (row % samples)];
  };
  return {
    data: {
      raw_data: createStoredArray(
        [1, waves, samples, channels, parts.length],
        Array.from({ length: frame.length * parts.length }, (_, index) => getStoredSample(index)),
      ),
    },
    scan: {
      probe_geometry: createStoredArray(
        [channels, 3],
        xs.flatMap((x) => [x, 0, 0]),
      ),
      sampling_frequency: 31e6,
      center_frequency: 5e6,
      initial_times: createStoredArray([waves], createZeros(waves).fill(6e-6)),
      t0_delays: createStoredArray(
        [waves, channels],
        delays.flat().map((delay) => delay || 0),
      ),
      tx_apodizations: createStoredArray(
        [waves, channels],
        delays.flat().map((delay) => Number(delay >= 0)),
      ),
      ...overrides,
    },
  };
}

const createMustTree = ({ shape, frame, delays }, overrides = {}) => ({
  RF: createStoredArray(shape.slice(1), frame),
  param: {
    fs: 31e6,
    fc: 5e6,
    pitch: 3e-4,
    t0: 6e-6,
    TXdelay: createStoredArray([shape[1], 1], delays[0]),
    ...overrides,
  },
});

/** As MATLAB writes it: f32, 1 x 1 scalars, leading axes dropped, and a single wave directly under `sequence`. */
const createUffTree = ({ shape, frame, xs }, sequence, overrides = {}) => ({
  channel_data: {
    '@class': 'uff.channel_data',
    data: createStoredArray(shape.slice(1), frame),
    sampling_frequency: 31e6,
    sound_speed: 1540,
    modulation_frequency: 0,
    initial_time: 6e-6,
    pulse: { center_frequency: 5e6 },
    probe: { N: xs.length, geometry: createStoredArray([7, xs.length], [...xs, ...createZeros(6 * xs.length)]) },
    sequence,
    ...overrides,
  },
});

describe('an acquisition beamforms to the same image in every format and time convention', async () => {
  const plane = await simulateRecording({ sequence: STEERED });
  const radians = (7 * Math.PI) / 180;
  // The first element transmits this long before the wave crosses the array's centre.
  const firstElementOffsetS = (0.003 * Math.sin(radians)) / 1540;
  const planeWave = { wavefront: 0, source: { distance: Infinity, azimuth: radians }, delay: -firstElementOffsetS };

  test('MUST v5', () => expectSameImage(encodeMat5(createMustTree(plane)), plane));
  test('MUST v7, compressed', () => expectSameImage(encodeMat5(createMustTree(plane), { compressed: true }), plane));
  test('MUST v7.3', () => expectSameImage(encodeMat73(createMustTree(plane)), plane));
  test.each([encodeMat5, encodeMat73])('MUST IQ (%#)', (write) =>
    expectSameImage(
      write({
        IQ: createStoredArray(plane.shape.slice(1), ...plane.demodulate(6e-6, 5e6)),
        param: createMustTree(plane).param,
      }),
      plane,
    ),
  );
  test.each([0, Infinity])('zea, with a focus distance of %d', (focus) =>
    expectSameImage(encodeHdf5(createZeaTree(plane, undefined, { focus_distances: focus })), plane),
  );

  test('zea IQ in tracks, demodulated off the centre frequency', () => {
    const {
      data,
      scan: { probe_geometry, ...scan },
    } = createZeaTree(plane, plane.demodulate(0), { demodulation_frequency: 4.4e6 });
    return expectSameImage(encodeHdf5({ tracks: { track_0: { data, scan } }, probe: { probe_geometry } }), plane);
  });

  test.each([0, 4.4e6])('PICMUS, with a modulation frequency of %d', (modulation_frequency) => {
    const initial_time = 6e-6 - firstElementOffsetS;
    const data = createStoredArray(
      plane.shape,
      ...(modulation_frequency ? plane.demodulate(initial_time) : [plane.frame, plane.frame.map(() => 0)]),
    );
    const probe_geometry = createStoredArray([3, 21], [...plane.xs, ...createZeros(42)]);
    return expectSameImage(
      encodeHdf5({
        US: {
          US_DATASET0000: {
            data,
            probe_geometry,
            angles: radians,
            sampling_frequency: 31e6,
            sound_speed: 1540,
            modulation_frequency,
            initial_time,
          },
        },
      }),
      plane,
    );
  });

  test.each([0, 1])('UFF, with wavefront %i and an infinite distance', (wavefront) =>
    expectSameImage(encodeHdf5(createUffTree(plane, { ...planeWave, wavefront })), plane),
  );
  test('UFF IQ', () =>
    expectSameImage(
      encodeHdf5(
        createUffTree(plane, planeWave, {
          data: createStoredArray(plane.shape.slice(1), ...plane.demodulate(6e-6)),
          modulation_frequency: 4.4e6,
        }),
      ),
      plane,
    ));

  test.each([-8, 11])('UFF, with a spherical source at z = %i mm', async (zMm) => {
    const sequence =
      zMm < 0 ? { kind: 'diverging', sources: [{ xMm: 0, zMm }] } : { kind: 'focused', focusMm: zMm, lines: 1 };
    const spherical = await simulateRecording({ sequence });
    // UFF's time zero is when the wave passes (0, 0, 0), which is when the middle element transmits.
    const wave = {
      wavefront: 1,
      source: { distance: Math.abs(zMm) / 1000, azimuth: zMm < 0 ? Math.PI : 0 },
      delay: -spherical.delays[0][10],
    };
    await expectSameImage(encodeHdf5(createUffTree(spherical, wave)), spherical);
  });

  test('MUST, with NaN delays for the elements that do not transmit', async () => {
    const part = await simulateRecording({
      sequence: { kind: 'focused', focusMm: 14, lines: 1, transmitElements: 9, steerDeg: 4.5 },
    });
    await expectSameImage(encodeMat5(createMustTree(part)), part);
  });

  test('zea, with a sliding focused aperture', async () => {
    const walking = await simulateRecording({ sequence: { kind: 'focused', focusMm: 12, transmitElements: 9 } });
    await expectSameImage(encodeHdf5(createZeaTree(walking)), walking);
  });

  test('npy, whose setup gives the lens delay, time to peak and start', async () => {
    const late = await simulateRecording({
      sequence: STEERED,
      probe: { lensDelayUs: 1.8 },
      pulse: { peakDelayUs: 0.4 },
    });
    const frames = encodeNpy(Float32Array.from([...late.frame.map(() => 0), ...late.frame]), [
      2,
      ...late.shape.slice(1),
    ]);
    await expectSameImage(frames, plane, {
      acquisition: planTransmits(parseSetup(late.setup)).acquisition,
      firstSampleUs: 6,
    });
  });

  test.each([
    { sequence: { kind: 'plane', anglesDeg: [-5, 3] } },
    { sequence: { kind: 'syntheticAperture' } },
    { sequence: { kind: 'diverging', sources: [{ xMm: 2, zMm: -6 }] }, probe: { kind: 'phased' } },
    {
      sequence: { kind: 'focused', focusMm: 14, transmitElements: 9 },
      receive: { depthMm: 17, elements: 15 },
      probe: { kind: 'convex', radiusMm: 25 },
    },
    { sequence: { kind: 'focused', focusMm: 14, sectorDeg: 30 }, probe: { kind: 'phased' } },
  ])('encodeUff output: %j', async (changes) => {
    const recording = await simulateRecording(changes);
    await expectSameImage(
      encodeUff({
        acquisition: recording.acquisition,
        frames: 2,
        readFrame: (index) => recording.frame.map((value) => index * value),
      }),
      recording,
    );
  });

  test('encodeUff output for IQ data', () => {
    const [real, imag] = plane.demodulate(6e-6);
    const acquisition = { ...plane.acquisition, carrier: { frequencyMHz: 4.4, startTurns: 4.4 * 6 } };
    return expectSameImage(
      encodeUff({
        acquisition,
        frames: 1,
        readFrame: () => Float32Array.from([...real].flatMap((value, n) => [value, imag[n]])),
      }),
      plane,
    );
  });

  test.each([
    [
      'a pitch of 0.3 metres',
      () => encodeMat5(createMustTree(plane, { pitch: 0.3 })),
      /pitchMm: .* not 300.*; check its unit/,
    ],
    ['a sampling rate in MHz', () => encodeMat5(createMustTree(plane, { fs: 31 })), /samplingMHz: .*check its unit/],
    [
      'a NaN sound speed',
      () => encodeHdf5(createUffTree(plane, planeWave, { sound_speed: Number.NaN })),
      /soundSpeedMS: .* not NaN/,
    ],
    [
      'scrambled delays',
      () =>
        encodeMat5(
          createMustTree(plane, {
            TXdelay: createStoredArray(
              [21, 1],
              plane.xs.map((_, n) => (n % 3) * 1e-6),
            ),
          }),
        ),
      /from the nearest plane, focused or diverging wave/,
    ],
    [
      'a missing field',
      () => encodeMat5({ RF: createMustTree(plane).RF, param: { fs: 31e6 } }),
      /no numeric param\/TXdelay/,
    ],
    ['UFF v0.3', () => encodeHdf5({ 'uff.channel_data': { unique_waves: { a: 1 } } }), /UFF v0.3/],
    ['vibration UFF', () => Buffer.from('    -1\n    58\n'), /vibration/],
    [
      'a truncated HDF5 file',
      async () => (await encodeHdf5(createZeaTree(plane))).slice(0, 9000),
      /HDF5 data cannot be read: truncated/,
    ],
    ['npy with no setup', () => encodeNpy(plane.frame, plane.shape), /a setup is required/],
  ])('%s is rejected with an error that names the cause', async (_name, write, message) => {
    await expect(decodeChannelData(await write())).rejects.toThrow(message);
  });

  test('a NaN sample is rejected', async () => {
    const opened = await decodeChannelData(
      encodeMat5(createMustTree({ ...plane, frame: plane.frame.with(9, Number.NaN) })),
    );
    expect(() => opened.readFrame(0)).toThrow('frame 0 has a sample that is NaN');
  });

  test.each([false, true])(
    'a damaged MAT file never hangs, or fails without a message (compressed: %s)',
    (compressed) => {
      const file = encodeMat5(createMustTree({ ...plane, shape: [1, 21, 3], frame: plane.frame.slice(0, 63) }), {
        compressed,
      });
      const property = fc.asyncProperty(
        fc.integer({ min: 128, max: file.length - 1 }),
        fc.nat(255),
        async (position, byte) => {
          await expect(decodeChannelData(file.subarray(0, position))).rejects.toThrow(/\w/);
          const outcome = await decodeChannelData(file.with(position, byte))
            .then(({ readFrame }) => readFrame(0).length)
            .catch(({ message }) => message);
          expect(outcome === 63 || /\w/.test(outcome.trim())).toBe(true);
        },
      );
      return fc.assert(property, { seed: 1, numRuns: 400 });
    },
  );
});

describe('real files', () => {
  const openRecording = (name) => readChannelData(join(DATA_DIRECTORY, 'rf', name));

  test("the rotating disk matches MATLAB's image, and the UFF copy matches the MAT file", async (context) => {
    requireData(context);
    const options = { xMm: [-12.5, 12.5], zMm: [10, 35], pixelMm: 0.1, fNumber: 1, window: 'rect', dynamicRangeDb: 30 };
    const images = [];
    for (const name of ['PWI_disk.mat', 'derived_PWI_disk_pyuff.uff']) {
      const { acquisition, readFrame } = await openRecording(name);
      images.push(
        await runWithBeamformer(
          fullDevice,
          acquisition,
          options,
          async ({ bmode }) => (await bmode([readFrame(0)]))[0].image.data,
        ),
      );
    }
    expect(
      computeCorrelation(images[0], (await readImage(join(DATA_DIRECTORY, 'rf/PWI_disk_frame1_matlab.png'))).data),
    ).toBeGreaterThan(0.95);
    expect(images[1].every((level, index) => Math.abs(level - images[0][index]) <= 1)).toBe(true);
  });

  test("Field II's four points are spaced to within 0.05 mm", async (context) => {
    requireData(context);
    const { acquisition, readFrame } = await openRecording('fieldii_pybf_3pw.hdf5');
    const image = await beamformFrame(
      fullDevice,
      { acquisition, frame: readFrame(0) },
      { xMm: [-1, 1], zMm: [8, 48], pixelMm: 0.02 },
    );
    const depths = [10.349, 22.176, 34.003, 45.831];
    const findPeakDepth = (depth) => {
      const getRowIndex = (z) => Math.round((z - 8) / 0.02);
      const rows = Array.from({ length: 60 }, (_, index) => getRowIndex(depth - 0.5) + index);
      const getEnvelope = (position) =>
        Math.hypot(image.iq[2 * (position * 101 + 50)], image.iq[2 * (position * 101 + 50) + 1]);
      return 8 + 0.02 * rows.reduce((best, position) => (getEnvelope(position) > getEnvelope(best) ? position : best));
    };
    const offsets = depths.map((depth) => findPeakDepth(depth) - depth);
    expect(Math.max(...offsets) - Math.min(...offsets)).toBeLessThan(0.05);
    for (const depth of depths) expect(Math.abs(computeCentroid(image, [0, depth], 0.8)[0])).toBeLessThan(0.05);
  });
});
