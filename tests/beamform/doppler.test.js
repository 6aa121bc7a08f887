// The tests share their shader variants: ensembles of 7 frames, and a clutter rank of 2.
import { expect, test } from 'vitest';
import { createDoppler, renderFlow } from '../../src/index.ts';
import { createArray } from '../../src/util/math.ts';
import { estimateFlow, estimateFrequencyRatios } from '../reference/doppler.js';
import {
  beamformFrame,
  createAcquisition,
  createNoiseFrames,
  createPointFrame,
  runWithBeamformer,
} from '../support/acoustics.js';
import { baselineDevice, computeMaxDifference, computeTensorError } from '../support/gpu.js';
import { createTrackedDevice } from '../support/resources.js';

const ACQUISITION = { ...createAcquisition({}), frameRateHz: 4000 };
const NYQUIST_M_S = (1540 * 4000) / (4 * 5e6);
const VIEW = { xMm: [-0.8, 0.8], zMm: [4, 8], pixelMm: 0.2, fNumber: 1.5 };
const OPTIONS = { ...VIEW, frames: 7 };
const CENTRE_PIXEL = 10 * 9 + 4;
const MAP_NAMES = ['velocity', 'powerDb', 'coherence'];

/**
 * A point at the view's centre that approaches the probe at `velocityMS`, and a static one of `clutterAmplitude`. The
 * echoes are 12% below the centre frequency, as after attenuation.
 */
const createEnsemble = (velocityMS, clutterAmplitude) =>
  createArray(7, (frame) =>
    createPointFrame({ ...ACQUISITION, centerMHz: 4.4 }, [
      [0, 6 - (velocityMS * (frame - 3)) / 4],
      [0.1, 6.03, clutterAmplitude],
    ]),
  );

/** Noise, with a static component that is 26 dB stronger and a drifting one. */
const NOISE = createNoiseFrames(ACQUISITION, 9).flatMap((frame, index, [staticFrame, driftFrame]) =>
  index < 2 ? [] : [frame.map((value, i) => value + 20 * staticFrame[i] + 5 * Math.sin(index) * driftFrame[i])],
);

async function runDoppler(frames, options, device = baselineDevice) {
  using doppler = await createDoppler(device, ACQUISITION, { ...OPTIONS, ...options });
  return await doppler.run(frames);
}

test.each(['polynomial', 'svd'])(
  'the %s wall filter and the estimator match the float64 reference',
  async (wallFilter) => {
    const images = await runWithBeamformer(baselineDevice, ACQUISITION, OPTIONS, ({ iq }) => iq(NOISE));
    const expected = estimateFlow(images, 9, { wallFilter, clutterRank: 2, radius: 2, nyquistVelocityMS: NYQUIST_M_S });
    const nominal = await runDoppler(NOISE, { wallFilter, nominalFrequency: true });
    expect(computeTensorError(nominal.velocity, expected.velocity)).toBeLessThan(1e-4);

    const transmits = ACQUISITION.transmits.map((transmit) => ({ ...transmit, startUs: transmit.startUs - 0.05 }));
    const advanced = await beamformFrame(
      baselineDevice,
      { acquisition: { ...ACQUISITION, transmits }, frame: NOISE[0] },
      VIEW,
    );
    const ratios = estimateFrequencyRatios(images[0], advanced.iq, 9, 25);
    expected.velocity = expected.velocity.map((velocity, pixel) => velocity / ratios[pixel]);
    const flow = await runDoppler(NOISE, { wallFilter });
    for (const name of MAP_NAMES) expect.soft(computeTensorError(flow[name], expected[name]), name).toBeLessThan(1e-4);
  },
);

test.each([-0.8, -0.5, 0.5, 0.8])(
  'motion at %f of the Nyquist velocity is measured under 40 dB of clutter',
  async (fraction) => {
    const flow = await runDoppler(createEnsemble(fraction * NYQUIST_M_S, 100));
    expect(Math.abs(flow.velocity[CENTRE_PIXEL] / (fraction * NYQUIST_M_S) - 1)).toBeLessThan(0.05);
    const [red, , blue] = renderFlow(flow).data.subarray(3 * CENTRE_PIXEL);
    expect(Math.sign(fraction) * (red - blue)).toBeGreaterThan(240);
  },
);

test.each(['polynomial', 'svd'])(
  'zero, static and tiny data give finite maps with the %s filter',
  async (wallFilter) => {
    for (const frame of [NOISE[0].map(() => 0), NOISE[0]]) {
      const flow = await runDoppler(Array(7).fill(frame), { wallFilter });
      expect(flow.powerDb.every(Number.isFinite) && flow.velocity.every((value) => value === 0)).toBe(true);
      for (const mode of ['colour', 'power'])
        expect(renderFlow(flow, { mode }).data.every((level, i) => level === flow.bmode.data[Math.floor(i / 3)])).toBe(
          true,
        );
    }
    const flow = await runDoppler(NOISE, { wallFilter });
    const tiny = await runDoppler(
      NOISE.map((frame) => frame.map((value) => value * 2 ** -80)),
      { wallFilter },
    );
    expect(computeTensorError(tiny.velocity, flow.velocity)).toBeLessThan(1e-5);
    expect(flow.powerDb[0] - tiny.powerDb[0]).toBeCloseTo(1600 * Math.log10(2), 2);
  },
);

test('a bound pass on a segmented ensemble matches the array API, and creates no GPU resource', async () => {
  const options = { wallFilter: 'svd', pixelMm: 0.05 };
  const expected = await runDoppler(NOISE, options);
  // The ensemble takes 150 kB.
  const gpu = await createTrackedDevice({ maxStorageBufferBindingSize: 100_000 });
  const doppler = await createDoppler(gpu.device, ACQUISITION, { ...OPTIONS, ...options });
  const values = new Float32Array(7 * NOISE[0].length);
  for (const [index, frame] of NOISE.entries()) values.set(frame, index * frame.length);
  const input = { buffer: gpu.createFilledBuffer(values, 12), offset: 12 };
  const outputs = MAP_NAMES.map((name) => [name, { buffer: gpu.allocate(expected[name].byteLength) }]);
  const pass = doppler.bind({ input, ...Object.fromEntries(outputs) });
  gpu.created.length = 0;
  await gpu.submit(pass, pass);
  const flow = await doppler.run(NOISE);
  expect(gpu.created).toEqual([]);
  for (const [name, { buffer }] of outputs) {
    expect(computeMaxDifference(new Float32Array(await gpu.read(buffer)), flow[name])).toBe(0);
    expect(computeTensorError(flow[name], expected[name]), name).toBeLessThan(1e-3);
  }
  expect(() => doppler.bind({ input })).toThrow('velocity, powerDb or coherence must be given');
  expect(() => doppler.bind({ ...Object.fromEntries(outputs), input: { ...input, offset: 4000 } })).toThrow(
    'input.buffer must hold',
  );
  doppler.destroy();
  expect(gpu.alive.size).toBe(0);
});

test('too few frames, an incomplete ensemble and an unknown frame rate are refused', async () => {
  await expect(runDoppler([], { frames: 3 })).rejects.toThrow('at least 4 frames with a clutterRank of 2, not 3');
  await expect(runDoppler(NOISE.slice(1))).rejects.toThrow('frames must be one ensemble of 7 frames, not 6');
  await expect(createDoppler(baselineDevice, createAcquisition({}), OPTIONS)).rejects.toThrow(
    'frameRateHz must be given',
  );
});
