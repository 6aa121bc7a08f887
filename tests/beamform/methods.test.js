// The adaptive beamformers and incoherent compounding. The tests share their shader variants: 8 elements per subarray.
import { describe, expect, test } from 'vitest';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { createBeamformer } from '../../src/index.ts';
import { createArray } from '../../src/util/math.ts';
import { createAdaptiveReference, createDelayReference, sumPairProducts } from '../reference/adaptive.js';
import { beamformIq, demodulateTrace } from '../reference/beamform.js';
import {
  beamformFrame,
  computeMagnitudes,
  computeRmsError,
  createAcquisition,
  createNoiseFrames,
  createPointFrame,
  measureLateralWidthPx,
  runWithBeamformer,
} from '../support/acoustics.js';
import { baselineDevice, computeMaxDifference, computeTensorError } from '../support/gpu.js';
import { createTrackedDevice } from '../support/resources.js';

const METHODS = ['dmas', 'bdmas', 'mv', 'gcf', 'slsc'];
/** DMAS takes square roots of RF samples, which amplify the rounding error of those near 0. */
const TOLERANCES = { dmas: 1e-3, bdmas: 1e-4, mv: 1e-4, gcf: 1e-4, slsc: 1e-4 };
const PLANES = createAcquisition({ sequence: { kind: 'plane', anglesDeg: [11, -7, 0, 4] } });
const LINES = { kind: 'focused', focusMm: 6, lines: 5, transmitElements: 7 };
/** From apertures of one element to the full probe. */
const COLUMNS = { xMm: [-0.33, 0.03], zMm: [0.23, 7.43], pixelMm: 0.12, subarrayElements: 8 };
const [NOISE] = createNoiseFrames(PLANES, 1);

const beamform = async (acquisition, frame, options) =>
  (await beamformFrame(baselineDevice, { acquisition, frame }, options)).iq;

test.each([
  ['weighted plane waves', PLANES, { ...COLUMNS, transmitWeights: [0.5, 1, -0.25, 1], lagPercent: 47 }],
  [
    'convex lines with a moving receive aperture',
    createAcquisition({
      sequence: LINES,
      probe: { kind: 'convex', radiusMm: 9 },
      receive: { depthMm: 4, elements: 17 },
    }),
    { lineStepMm: 0.13, fNumber: 0.53, subarrayElements: 8, diagonalLoading: 0.01 },
  ],
])('each method matches its float64 reference on %s, with two dead channels', async (_name, acquisition, options) => {
  const [frame] = createNoiseFrames(acquisition, 1);
  const { samples, channels } = acquisition;
  for (let start = 9 * samples; start < frame.length; start += channels * samples)
    frame.fill(0, start, start + 2 * samples);
  const computeReference = createAdaptiveReference(acquisition, resolveImaging(acquisition, options), frame);
  for (const method of METHODS) {
    const actual = await beamform(acquisition, frame, { ...options, method });
    expect.soft(computeTensorError(actual, computeReference(method)), method).toBeLessThan(TOLERANCES[method]);
  }
});

test.each(METHODS)('%s gives zeros for zero data, and is independent of the scale of the data', (method) =>
  runWithBeamformer(baselineDevice, PLANES, { ...COLUMNS, method }, async ({ iq }) => {
    const scales = [1, 2 ** -80, 2 ** 80];
    const [zeros, ...images] = await iq([0, ...scales].map((scale) => NOISE.map((value) => scale * value)));
    expect(zeros.every((value) => value === 0)).toBe(true);
    for (const [index, scale] of scales.entries()) {
      const unscaled = images[index].map((value) => (method === 'slsc' ? value : value / scale));
      expect(computeTensorError(unscaled, images[0])).toBeLessThan(1e-5);
    }
  }),
);

describe('on a point target', () => {
  const acquisition = createAcquisition({});
  const frame = createPointFrame(acquisition, [[0, 7]]);

  test('minimum variance narrows it by 40%, and DMAS by 15%', async () => {
    const view = { xMm: [-0.5, 0.5], zMm: [7, 7], pixelMm: 0.005, subarrayElements: 8 };
    const measureWidth = async (options) =>
      measureLateralWidthPx(await beamform(acquisition, frame, { ...view, ...options }));
    const [windowedPx, unwindowedPx] = [await measureWidth({}), await measureWidth({ window: 'rect' })];
    expect(await measureWidth({ method: 'mv' })).toBeLessThan(0.6 * unwindowedPx);
    expect(await measureWidth({ method: 'bdmas' })).toBeLessThan(0.85 * unwindowedPx);
    // The harmonics of RF's signed square root limit this form to about 10% against a rectangular window.
    expect(await measureWidth({ method: 'dmas' })).toBeLessThan(Math.min(0.85 * windowedPx, 0.93 * unwindowedPx));
  });

  test.each([0, 0.2])(
    'DMAS matches pairwise RF products that are band-pass filtered in depth, at x = %f mm',
    async (x) => {
      const options = { xMm: [x, x], zMm: [6.4, 7.6], pixelMm: 0.005, fNumber: 0, method: 'dmas' };
      const settings = resolveImaging(acquisition, options);
      const delayPoint = createDelayReference(acquisition, settings, frame);
      const products = createArray(settings.scan.rows, (row) => [
        sumPairProducts(delayPoint(0, row).samples.map(([rf]) => rf)),
        0,
      ]);
      const band = demodulateTrace(products, 1.54 / (2 * 0.005), 10, 5, 1);
      // A filter for analytic signals has a gain of 2, and DMAS is scaled by 3 pi / (2 (N - 1)).
      const expected = computeMagnitudes(band.flat()).map((value) => (value * 3 * Math.PI) / 20);
      expect(computeRmsError(computeMagnitudes(await beamform(acquisition, frame, options)), expected)).toBeLessThan(
        0.05,
      );
    },
  );
});

test('coherence is displayed on a linear scale', () =>
  runWithBeamformer(baselineDevice, PLANES, { ...COLUMNS, method: 'slsc', gainDbPerCm: 9 }, async ({ iq, bmode }) => {
    const [{ image, peak }] = await bmode([NOISE]);
    const expected = computeMagnitudes((await iq([NOISE]))[0]).map((value) => (255 * value) / peak);
    expect(computeMaxDifference(expected, image.data)).toBeLessThan(1);
  }));

describe('incoherent compounding', () => {
  test('over angles is the mean envelope of groups of adjacent angles', async () => {
    const envelopes = [
      [0, 1, 1, 0],
      [1, 0, 0, 1],
    ].map((transmitWeights) =>
      computeMagnitudes(beamformIq(PLANES, resolveImaging(PLANES, { ...COLUMNS, transmitWeights }), NOISE)),
    );
    const actual = computeMagnitudes(await beamform(PLANES, NOISE, { ...COLUMNS, angleGroups: 2 }));
    const expected = envelopes[0].map((value, index) => (value + envelopes[1][index]) / 2);
    expect(computeTensorError(actual, expected)).toBeLessThan(1e-4);
  });

  test.each([
    ['RF', createAcquisition({})],
    ['IQ', { ...createAcquisition({}), carrier: { frequencyMHz: 4.6, startTurns: 0.3 } }],
  ])('over frequency is the mean envelope of the sub-band images of %s', async (_name, acquisition) => {
    const [frame] = createNoiseFrames(acquisition, 1);
    const options = { ...COLUMNS, bandwidthPercent: 80 };
    const settings = resolveImaging(acquisition, options);
    // The band from 3 to 7 MHz holds three bands that are 2 MHz wide.
    const [low, middle, high] = [4, 5, 6].map((centerMHz) =>
      computeMagnitudes(beamformIq(acquisition, { ...settings, band: { centerMHz, cutMHz: 1 } }, frame)),
    );
    const actual = computeMagnitudes(await beamform(acquisition, frame, { ...options, frequencyBands: 3 }));
    const expected = low.map((value, index) => (value + middle[index] + high[index]) / 3);
    expect(computeTensorError(actual, expected)).toBeLessThan(1e-4);
  });
});

test('tiles and chunks under a low binding limit, and a bound pass, give the same image', async () => {
  const gpu = await createTrackedDevice({ maxStorageBufferBindingSize: 8 * 21 * (PLANES.samples + 1) + 256 });
  for (const method of ['das', 'bdmas']) {
    const options = { ...COLUMNS, xMm: [-0.9, 0.9], method, angleGroups: 2, frequencyBands: 2 };
    const expected = await beamform(PLANES, NOISE, options);
    using beamformer = await createBeamformer(gpu.device, PLANES, options);
    expect(beamformer.plans.length).toBeGreaterThanOrEqual(method === 'das' ? 8 : 16);
    expect(computeTensorError((await beamformer.iq([NOISE]))[0], expected)).toBeLessThan(1e-5);

    const iq = { buffer: gpu.allocate(expected.byteLength) };
    const pass = beamformer.bind({ input: { buffer: gpu.createFilledBuffer(NOISE, 0) }, iq });
    await gpu.submit(pass, pass);
    const { rows, columns } = beamformer.scan;
    const byColumn = computeMagnitudes(new Float32Array(await gpu.read(iq.buffer)));
    const byRow = byColumn.map((_, index) => byColumn[(index % columns) * rows + Math.floor(index / columns)]);
    expect(computeTensorError(byRow, computeMagnitudes(expected))).toBeLessThan(1e-5);
  }
  expect(gpu.alive.size).toBe(0);
});

test.each([
  [PLANES, { method: 'mv', domain: 'rf' }, 'domain must be iq with the method mv, not rf'],
  [PLANES, { frequencyBands: 2, domain: 'rf' }, 'domain must be iq with frequencyBands, not rf'],
  [PLANES, { method: 'gcf', coherenceFactor: true }, 'method must be das with coherenceFactor, not gcf'],
  [PLANES, { angleGroups: 5 }, 'angleGroups must be at most the transmit count of 4, not 5'],
  [createAcquisition({ sequence: LINES }), { angleGroups: 2 }, 'angleGroups requires plane or diverging waves'],
])('meaningless options are refused: %#', (acquisition, options, message) =>
  expect(createBeamformer(baselineDevice, acquisition, options)).rejects.toThrow(message),
);
