import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { decodeNpy } from '../../src/formats/images/npy-codec.ts';
import { createSimulator, parseSetup, plotBeam } from '../../src/index.ts';
import { getEchoTuning } from '../../src/kernels/sim/echo.ts';
import { PRESETS } from '../../src/sim/setup/presets.ts';
import { planTransmits } from '../../src/sim/setup/sequence.ts';
import { computeRayleighBeam } from '../reference/rayleigh.js';
import {
  compareLateralProfiles,
  computeCorrelation,
  computeReferenceFrame,
  computeRmsError,
  drawScatterers,
  flattenScatterers,
  measureDenseListError,
  overrideSetup,
  runWithSimulator,
  SMALL_SETUP,
  simulateFrame,
  TEST_POINTS,
} from '../support/acoustics.js';
import {
  baselineDevice,
  computeTensorError,
  fullDevice,
  openDeviceWithLimits,
  requireBackend,
  TARGETS,
} from '../support/gpu.js';
import { DATA_DIRECTORY, requireData } from '../support/required.js';

const THREE_SCATTERERS = [
  [1, 0.5, 9, 1],
  [-2.2, -1.7, 9.4, -0.7],
  [4, 0, 21, 3],
];
const simulateChannelData = async (...args) => (await simulateFrame(baselineDevice, ...args)).frame;
const computePeak = (values) => values.reduce((peak, value) => Math.max(peak, Math.abs(value)), 0);

describe('against the Rayleigh integral', () => {
  test.each(Object.keys(PRESETS))(
    'the %s probe is within 3 percent from 5 to 60 mm, on and off axis and plane',
    (preset) => {
      const sequence = preset === 'linear' ? { anglesDeg: [8] } : { lines: 2, transmitElements: 12 };
      const setup = { preset, probe: { elements: 19 }, sequence, receive: { depthMm: 64, elements: 17 } };
      return runWithSimulator(fullDevice, setup, async ({ channelData }) => {
        for (const point of TEST_POINTS) {
          expect(
            computeRmsError(
              await channelData(flattenScatterers([[...point, 1]])),
              computeReferenceFrame(setup, [[...point, 1]]),
            ),
            `${point}`,
          ).toBeLessThan(0.03);
        }
      });
    },
  );

  const chirp = Array.from(
    { length: 120 },
    (_, n) => Math.sin((Math.PI * n) / 119) ** 2 * Math.sin(0.35 * n + 0.002 * n * n),
  );
  const custom = {
    delaysUs: Array.from({ length: 21 }, (_, n) => (n % 4 ? ((n * 7) % 11) / 9 : null)),
    weights: Array.from({ length: 21 }, (_, n) => Math.cos(n)),
  };
  test.each(
    Object.entries({
      'a soft baffle': { probe: { baffle: 'soft' } },
      'a lens and its delay': { probe: { elevationFocusMm: 12, lensDelayUs: 0.8 } },
      'attenuation with a power law': {
        medium: { attenuationDbCmMHz: 0.7, attenuationPower: 1.4, soundSpeedMS: 1480 },
      },
      'a bipolar burst': {
        pulse: { kind: 'bipolar', cycles: 4, centerMHz: 5, bandwidthPercent: 70, peakDelayUs: 0.5 },
      },
      'a sampled chirp': { pulse: { kind: 'sampled', samples: chirp, samplingMHz: 50 } },
      'band-pass sampling and a late start': { receive: { samplingMHz: 20 / 3, startUs: 9.95 } },
      'wide elements': { probe: { elements: 3, pitchMm: 2, widthMm: 1.9 } },
      'diverging waves': { sequence: { kind: 'diverging', sources: [{ xMm: 1, zMm: -4 }], window: 'hann' } },
      'a synthetic aperture': { sequence: { kind: 'syntheticAperture' }, receive: { elements: 5 } },
      'arbitrary delays and weights': { sequence: { kind: 'custom', transmits: [custom] } },
      'a walking aperture that overhangs both ends': {
        sequence: { kind: 'focused', focusMm: 15, transmitElements: 8, steerDeg: 10 },
        receive: { elements: 12 },
      },
    }),
  )('with %s', async (_name, changes) => {
    const setup = overrideSetup(SMALL_SETUP, changes);
    expect(
      computeRmsError(
        await simulateChannelData(setup, THREE_SCATTERERS),
        computeReferenceFrame(setup, THREE_SCATTERERS),
      ),
    ).toBeLessThan(0.03);
  });

  test("a point's lateral profile is within 1 dB down to -40 dB, and 3 dB down to -60", async () => {
    const { getMaxErrorAbove, lowestDb } = await compareLateralProfiles(
      fullDevice,
      { preset: 'paper', probe: { elements: 72 }, receive: { depthMm: 33 } },
      [-4, 0, 30],
    );
    expect(lowestDb).toBeLessThan(-60);
    expect(getMaxErrorAbove(-40)).toBeLessThan(1);
    expect(getMaxErrorAbove(-60)).toBeLessThan(3);
  });

  test('a beam plot', async () => {
    const setup = overrideSetup(SMALL_SETUP, {
      sequence: { kind: 'focused', focusMm: 12, lines: 1, steerDeg: 10 },
      imaging: { xMm: [-3, 3], zMm: [2, 20], pixelMm: 1.5 },
    });
    const { image, field } = await plotBeam(baselineDevice, setup);
    const points = Array.from(field, (_, index) => [
      -3 + 1.5 * (index % image.width),
      0,
      2 + 1.5 * Math.floor(index / image.width),
    ]);
    expect(computeTensorError(field, computeRayleighBeam(planTransmits(parseSetup(setup)), 0, points))).toBeLessThan(
      0.01,
    );
    expect(image.data[field.indexOf(Math.max(...field))]).toBe(255);
  });

  test('a scatterer 60 dB below its neighbour', async () => {
    const [strong, weak] = [
      [1, 0, 12, 1],
      [1.4, 0.6, 12.5, 1e-3],
    ];
    const [both, alone] = [
      await simulateChannelData(SMALL_SETUP, [strong, weak]),
      await simulateChannelData(SMALL_SETUP, [strong, weak.with(3, -1e-3)]),
    ];
    expect(
      computeRmsError(
        both.map((value, index) => (value - alone[index]) / 2),
        computeReferenceFrame(SMALL_SETUP, [weak]),
      ),
    ).toBeLessThan(0.03);
  });

  test('a scatterer 60 dB below a distant one, in the same record', async () => {
    const weak = [1, 0, 20, 1e-3];
    const { frame, acquisition } = await simulateFrame(baselineDevice, SMALL_SETUP, [[0, 0, 8, 1], weak]);
    const selectLateSamples = (values) =>
      values.filter((_, index) => index % acquisition.samples > 22 * SMALL_SETUP.receive.samplingMHz);
    expect(
      computeRmsError(selectLateSamples(frame), selectLateSamples(computeReferenceFrame(SMALL_SETUP, [weak]))),
    ).toBeLessThan(0.03);
  });

  test('an echo at the last sample is recorded, as is the leading edge of one just beyond it', async () => {
    const setup = overrideSetup(SMALL_SETUP, { receive: { samples: 800 } });
    const lastMm = (799 / 31) * 0.77;
    for (const z of [lastMm, lastMm + 0.15])
      expect(
        computeRmsError(await simulateChannelData(setup, [[0, 0, z, 1]]), computeReferenceFrame(setup, [[0, 0, z, 1]])),
      ).toBeLessThan(0.03);
  });
});

describe('against Field II', () => {
  test.for([
    ['planewave', { kind: 'plane', anglesDeg: [0] }],
    ['synthetic', { kind: 'syntheticAperture' }],
  ])('%s data correlates at least 0.97', async ([name, sequence], context) => {
    requireData(context);
    const files = unzipSync(readFileSync(join(DATA_DIRECTORY, 'rf/fieldii_point_32el.npz')));
    const readArray = (key) => decodeNpy(files[`${key}.npy`]);
    const [stored, samples] = [readArray(`${name}_rf`).read().real, readArray(`${name}_rf`).shape[0]];
    const frame = await simulateChannelData(
      {
        probe: { kind: 'linear', elements: 32, pitchMm: 0.3, widthMm: 0.188, heightMm: 0.01 },
        // Field II's time zero is the pulse's start, and this pulse peaks at its 14th sample.
        pulse: { kind: 'sampled', samples: [...readArray('pulse').read().real], samplingMHz: 40, peakDelayUs: 13 / 40 },
        sequence,
        receive: { samplingMHz: 40, depthMm: 25, startUs: 1e6 * readArray(`${name}_t0`).read().real[0], samples },
      },
      [[0, 0, 20, 1]],
    );
    const traces = frame.length / samples;
    expect(
      computeCorrelation(
        frame,
        frame.map((_, index) => stored[(index % samples) * traces + Math.floor(index / samples)]),
      ),
    ).toBeGreaterThan(0.97);
  });
});

describe('any list of scatterers', () => {
  test('an empty or out-of-range list gives zero channel data and a black image', () =>
    runWithSimulator(baselineDevice, SMALL_SETUP, async ({ channelData, bmode }) => {
      await channelData(flattenScatterers(THREE_SCATTERERS));
      for (const list of [
        [],
        [
          [0, 0, 90, 1],
          [500, 0, 10, 1],
          [0, -1e30, 5, 1],
          [0, 0, -5, 1],
          [24, 0, 24, 1],
        ],
      ]) {
        expect(computePeak(await channelData(flattenScatterers(list)))).toBe(0);
        expect(computePeak((await bmode(flattenScatterers(list))).image.data)).toBe(0);
      }
    }));

  test("a list's echoes do not depend on earlier lists, or on its zero and out-of-range scatterers", () =>
    runWithSimulator(baselineDevice, SMALL_SETUP, async ({ channelData }) => {
      const expected = await channelData(flattenScatterers(THREE_SCATTERERS));
      await channelData(new Float32Array(400).map((_, index) => 1 + (index % 7)));
      const list = [[0, 0, 90, 1], ...THREE_SCATTERERS, [1, 0, 5, 0]];
      const values = flattenScatterers(list);
      expect(computeRmsError(await channelData(values), expected)).toBe(0);
      expect(values).toEqual(flattenScatterers(list));
    }));

  test('a scatterer outside the view contributes to the channel data', async () => {
    expect(
      computeRmsError(
        await simulateChannelData(SMALL_SETUP, [[12, 0, 8, 1]]),
        computeReferenceFrame(SMALL_SETUP, [[12, 0, 8, 1]]),
      ),
    ).toBeLessThan(0.03);
  });

  test('a scatterer on an element gives a finite echo', async () => {
    const peak = computePeak(
      await simulateChannelData(SMALL_SETUP, [
        [0, 0, 0, 1],
        [0.3, 2, 0, 1],
      ]),
    );
    expect(peak).toBeGreaterThan(0);
    expect(peak).toBeLessThan(1);
  });

  test('the echo at one element is 4 times as strong from 20 mm as from 40 mm', async () => {
    const setup = overrideSetup(SMALL_SETUP, { probe: { elements: 1, heightMm: 0.2 }, receive: { depthMm: 45 } });
    const [near, far] = [
      await simulateChannelData(setup, [[0, 0, 20, 1]]),
      await simulateChannelData(setup, [[0, 0, 40, 1]]),
    ];
    expect(Math.hypot(...near) / Math.hypot(...far)).toBeCloseTo(4, 2);
  });

  test.each([1e6, 1e-6])('amplitudes times %d scale the echoes, and do not change the image', (scale) =>
    runWithSimulator(baselineDevice, SMALL_SETUP, async ({ channelData, bmode }) => {
      const lists = [1, scale].map((factor) =>
        flattenScatterers(drawScatterers(300).map(([x, y, z, amplitude]) => [x, y, z, amplitude * factor])),
      );
      const [plain, scaled] = await Promise.all(lists.map((list) => channelData(list)));
      expect(
        computeTensorError(
          Float64Array.from(scaled, (value) => value / scale),
          plain,
        ),
      ).toBeLessThan(1e-4);
      const [first, second] = await Promise.all(lists.map(async (list) => (await bmode(list)).image.data));
      expect(computeTensorError(second, first)).toBeLessThanOrEqual(1 / 255);
    }),
  );

  test('the echo of 2000 scatterers equals the sum of the echoes of their subsets', () =>
    runWithSimulator(baselineDevice, SMALL_SETUP, async ({ channelData }) => {
      const list = drawScatterers(2000);
      const combined = await channelData(flattenScatterers(list));
      const sum = new Float64Array(combined.length);
      for (let first = 0; first < list.length; first += 50) {
        for (const [index, value] of (await channelData(flattenScatterers(list.slice(first, first + 50)))).entries())
          sum[index] += value;
      }
      expect(computeRmsError(combined, sum)).toBeLessThan(2e-3);
    }));

  test('a list that fills several batches matches the reference', async () => {
    expect(await measureDenseListError(fullDevice, 600_000)).toBeLessThan(0.03);
  });

  test('the error for NaN names the scatterer and the field', async () => {
    await expect(simulateChannelData(SMALL_SETUP, [THREE_SCATTERERS[0], [0, 0, Number.NaN, 1]])).rejects.toThrow(
      'scatterer 1: z is NaN',
    );
  });
});

test('GPU tiles, CPU tiles and a device with a low binding limit all give the same echoes', async () => {
  const setup = overrideSetup(SMALL_SETUP, { probe: { elements: 37 }, sequence: { kind: 'syntheticAperture' } });
  const [gpuTiles, cpuTiles] = [
    await simulateChannelData(setup, drawScatterers(500), { tuning: getEchoTuning(false) }),
    await simulateChannelData(setup, drawScatterers(500), { tuning: getEchoTuning(true) }),
  ];
  const limited = await simulateFrame(
    await openDeviceWithLimits({ maxStorageBufferBindingSize: 4 << 20 }),
    setup,
    drawScatterers(500),
  );
  expect(computeTensorError(gpuTiles, cpuTiles)).toBeLessThan(1e-4);
  expect(computeTensorError(limited.frame, cpuTiles)).toBeLessThan(1e-4);
});

test('subgroup matrices give the echoes of the f32 kernels, at any scale and beside an element', async (context) => {
  requireBackend(context, TARGETS.find(({ name }) => name === 'matrix').path);
  const setup = overrideSetup(SMALL_SETUP, { probe: { elements: 19 }, medium: { attenuationDbCmMHz: 2 } });
  const [portable, matrix] = await Promise.all(
    ['portable', 'matrix'].map((kernels) =>
      createSimulator(fullDevice, setup, { tuning: { ...getEchoTuning(true), kernels } }),
    ),
  );
  const scaleCloud = (scale) => drawScatterers(60).map(([x, y, z, amplitude]) => [x, y, z, amplitude * scale]);
  for (const list of [scaleCloud(1e-12), scaleCloud(1e12), [[0, 0, 0, 1]], [[1, 0, 23, 1]]]) {
    const scatterers = flattenScatterers(list);
    expect(
      computeTensorError(await matrix.channelData(scatterers), await portable.channelData(scatterers)),
    ).toBeLessThan(1e-5);
  }
  for (const simulator of [portable, matrix]) simulator.destroy();
});

test('electronic noise has its stated level, and repeats only with its seed', () =>
  runWithSimulator(
    baselineDevice,
    overrideSetup(SMALL_SETUP, { receive: { noiseDb: -20 } }),
    async ({ channelData }) => {
      const [first, again, other] = await Promise.all(
        [1, 1, 2].map((seed) => channelData(new Float32Array(0), { seed })),
      );
      const rms = Math.sqrt(first.reduce((sum, value) => sum + value ** 2, 0) / first.length);
      expect(rms / (0.1 * ((0.27 * 4) / (2 * Math.PI * 12.5)) ** 2)).toBeCloseTo(1, 1);
      expect(again).toEqual(first);
      expect(Math.abs(computeCorrelation(first, other))).toBeLessThan(0.03);
      expect(Math.abs(computeCorrelation(first.subarray(1), first.subarray(0, -1)))).toBeLessThan(0.03);
    },
  ));

test('the simulator is usable after an aborted run', () =>
  runWithSimulator(baselineDevice, SMALL_SETUP, async ({ channelData }) => {
    await expect(channelData(flattenScatterers(THREE_SCATTERERS), { signal: AbortSignal.abort() })).rejects.toThrow(
      /aborted/,
    );
    expect(
      computeRmsError(
        await channelData(flattenScatterers(THREE_SCATTERERS)),
        computeReferenceFrame(SMALL_SETUP, THREE_SCATTERERS),
      ),
    ).toBeLessThan(0.03);
  }));
