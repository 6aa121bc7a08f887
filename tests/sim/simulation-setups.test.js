// Setups, pictures and scatterers that must give the requested image or an error that names the cause.
import { describe, expect, test } from 'vitest';
import { describeView } from '../../src/beamform/scan.ts';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { decodeChannelData } from '../../src/formats/channel/open.ts';
import { encodeUff } from '../../src/formats/channel/uff-writer.ts';
import { parseSetup } from '../../src/index.ts';
import { createEchogenicityMap } from '../../src/sim/phantom/echogenicity.ts';
import { drawPrimitives } from '../../src/sim/phantom/geometry.ts';
import { checkSetup, planSetup, resolveSetupImaging } from '../../src/sim/setup/plan.ts';
import { checkRecordHasEchoes, listImageWarnings, simulateVisibleImage } from '../../src/sim/visibility.ts';
import { createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import {
  beamformFrame,
  computePositionErrorMm,
  computeRmsError,
  flattenScatterers,
  overrideSetup,
  runWithSimulator,
  SMALL_SETUP,
  simulateFrame,
} from '../support/acoustics.js';
import { baselineDevice } from '../support/gpu.js';

function resolveSetup(source) {
  const { setup, acquisition } = planSetup(source);
  return { setup, acquisition, ...resolveSetupImaging({ setup, acquisition }) };
}

describe('the fraction of phantoms with an anechoic background', () => {
  const points = [{ xMm: 0, zMm: 10, amplitude: 1 }];
  const cysts = [{ xMm: 0, zMm: 10, radiusMm: 2 }];
  test.each([
    ['a cyst and no inclusions', { inclusions: { count: 0 }, cysts }, 0],
    ['a cyst among inclusions', { cysts }, 0],
    ['a background alone', { inclusions: { count: 0 } }, 0],
    ['only anechoic inclusions', { inclusions: { anechoicChance: 1, interfaceChance: 0 } }, 0],
    ['a point', { inclusions: { count: 0 }, points }, 0.4],
    ['a cyst and an anechoicChance of 1', { background: { anechoicChance: 1 }, cysts }, 1],
  ])('with %s', (_, phantom, expectedFraction) => {
    const { setup, view } = resolveSetup({ ...SMALL_SETUP, phantom });
    const emptySeeds = createArray(100, (seed) => drawPrimitives(setup, view, new Random(seed))[0]).filter(
      ({ volumeEnd }) => volumeEnd === 0,
    );
    const standardError = Math.sqrt((expectedFraction * (1 - expectedFraction)) / 100);
    expect(Math.abs(emptySeeds.length / 100 - expectedFraction)).toBeLessThanOrEqual(3 * standardError);
  });
});

test.each([
  [{}, 'x from -18.8 to 18.8 mm, z from 0 to 60 mm', [-21, 21], [0, 62]],
  [{ receive: { depthMm: 80 } }, 'x from -18.8 to 18.8 mm, z from 0 to 80 mm', [-21, 21], [0, 82]],
  [{ receive: { depthMm: 30 } }, 'x from -18.8 to 18.8 mm, z from 0 to 30 mm', [-21, 21], [0, 62]],
  [
    { receive: { depthMm: 80 }, imaging: { zMm: [9, 30] } },
    'x from -18.8 to 18.8 mm, z from 9 to 30 mm',
    [-21, 21],
    [0, 62],
  ],
  [{ probe: { elements: 192 } }, 'x from -28.2 to 28.2 mm, z from 0 to 60 mm', [-30, 30], [0, 62]],
  [{ probe: { kind: 'phased' } }, 'x from -42.4 to 42.4 mm, z from 0 to 60 mm', [-44, 44], [0, 62]],
])("the paper preset's view and phantom follow %j", (changes, expectedView, ...expectedBlockMm) => {
  const { setup, view } = resolveSetup({ preset: 'paper', ...changes });
  expect(describeView(view)).toBe(expectedView);
  const [{ centre, radii }] = drawPrimitives(setup, view, new Random(1));
  const blockMm = [0, 2].map((axis) => [-1, 1].map((side) => Math.round(centre[axis] + side * radii[axis])));
  expect(blockMm).toEqual(expectedBlockMm);
});

describe('a phased probe', () => {
  const createSetup = (sequence, kind = 'phased') => ({
    preset: 'phased',
    probe: { kind, elements: 16, heightMm: 4 },
    sequence,
    receive: { depthMm: 20 },
  });
  const PLANE_WAVES = { kind: 'plane', anglesDeg: [-30, -15, 0, 15, 30] };

  test.each([PLANE_WAVES, { kind: 'syntheticAperture' }])('images its sector with $kind waves', async (sequence) => {
    const recording = await simulateFrame(baselineDevice, createSetup(sequence), [[7.5, 0, 13, 1]]);
    expect(computePositionErrorMm(await beamformFrame(baselineDevice, recording, {}), [7.5, 13])).toBeLessThan(0.3);
  });

  test('has a view as wide as its steering', () => {
    const { view } = resolveSetup(createSetup({ kind: 'plane', anglesDeg: [-60, 60] }));
    expect(view.origin[0]).toBeCloseTo(-20 * Math.sin(Math.PI / 3));
  });

  test.each([
    ['phased', true],
    ['linear', false],
  ])('UFF retains the kind %s', async (kind, isSector) => {
    const { acquisition } = planSetup(createSetup(PLANE_WAVES, kind));
    const frame = new Float32Array(5 * acquisition.channels * acquisition.samples);
    const file = await decodeChannelData(await encodeUff({ acquisition, frames: 1, readFrame: () => frame }));
    file.close();
    expect(resolveImaging(file.acquisition).view.origin[0] < -14).toBe(isSector);
  });

  test.each([
    [2.7, true],
    [5, false],
  ])('a file that states no kind is classified by its pitch in wavelengths, at %d MHz', (centerMHz, isSector) => {
    const { acquisition } = planSetup(createSetup(PLANE_WAVES));
    expect(resolveImaging({ ...acquisition, phased: undefined, centerMHz }).view.origin[0] < -14).toBe(isSector);
  });
});

test.each([255, 1023, 4095, 65_535])('a 16-bit picture whose white is %i spans the full range', (white) => {
  const data = Uint16Array.of(0, 65_535, white / 3, 65_535, white, 65_535);
  const { amplitudes } = createEchogenicityMap({ width: 3, height: 1, channels: 2, data }, 60);
  expect(amplitudes).toEqual(Float32Array.of(0, 0.01, 1));
});

describe('a sampled pulse', () => {
  const samplingMHz = 40;
  const createSetup = (samples) =>
    overrideSetup(SMALL_SETUP, {
      probe: { elements: 3, heightMm: 1 },
      pulse: { kind: 'sampled', samples, samplingMHz },
      receive: { samplingMHz, depthMm: 40, samples: 3200 },
    });
  const BURST = createArray(
    81,
    (index) => Math.exp(-(((index - 40) / 4) ** 2)) * Math.sin((Math.PI * (index - 40)) / 4),
  );

  test('of 40 us gives the echo of a short pulse, convolved with the code that forms it', async () => {
    // A chirp from 1 to 11 MHz that is symmetric in time, so that both pulses are centred on their middle sample.
    const code = createArray(1601, (index) => {
      const timeUs = Math.abs(index - 800) / samplingMHz;
      return Math.cos(2 * Math.PI * (timeUs + 0.25 * timeUs ** 2)) * Math.min(1, (20 - timeUs) / 2);
    });
    const convolveCode = (values, length, shift) =>
      createArray(length, (index) => code.reduce((sum, tap, lag) => sum + tap * (values[index + shift - lag] ?? 0), 0));
    const echoes = [];
    for (const samples of [BURST, convolveCode(BURST, 1681, 0)]) {
      const { frame } = await simulateFrame(baselineDevice, createSetup(samples), [[0, 0, 30, 1]]);
      echoes.push(frame.subarray(0, 3200));
    }
    expect(computeRmsError(echoes[1], convolveCode(echoes[0], 3200, 800))).toBeLessThan(0.01);
  });

  test.each([0.01, 2048])('is the same with an offset of %d', (offset) => {
    const padded = [...Array(100).fill(0), ...BURST, ...Array(600).fill(0)];
    const [clean, shifted] = [0, offset].map((shift) => planSetup(createSetup(padded.map((value) => value + shift))));
    expect(shifted.acquisition.centerMHz).toBeCloseTo(5, 1);
    expect(shifted.acquisition.centerMHz).toBeCloseTo(clean.acquisition.centerMHz, 6);
    for (const frequencyMHz of [0, 4, 5]) {
      for (const part of [0, 1])
        expect(shifted.pulse.spectrum(frequencyMHz)[part]).toBeCloseTo(clean.pulse.spectrum(frequencyMHz)[part], 4);
    }
  });

  test('keeps the low frequencies of a unipolar waveform', () => {
    const { spectrum } = planSetup(createSetup([0, 0, 1, 2, 1, 0, 0])).pulse;
    expect(spectrum(0)[0]).toBeCloseTo(4 / samplingMHz, 9);
  });
});

test('channel data needs no image, so only an image is rejected for its size', () => {
  const setup = overrideSetup(SMALL_SETUP, {
    imaging: { pixelMm: 0.002 },
    phantom: { xMm: [-1, 1], zMm: [9, 10], inclusions: { count: 0 } },
  });
  return runWithSimulator(baselineDevice, setup, async ({ phantom, channelData, bmode, interfaces }) => {
    const scatterers = await phantom();
    expect((await channelData(scatterers)).some(Boolean)).toBe(true);
    await expect(bmode(scatterers)).rejects.toThrow('an image of 3001 x 12501 points is past the limit');
    await expect(interfaces()).rejects.toThrow('an image of 3001 x 12501 points is past the limit');
  });
});

test.each([
  [{ imaging: { xMm: [-0.019, 0.019] } }, /^imaging: xMm: .* are these metres\?$/],
  [{ phantom: { xMm: [-0.02, 0.02] } }, /^phantom.xMm: .* are these metres\?$/],
])('%j is rejected', (changes, message) => {
  expect(() => checkSetup(overrideSetup(SMALL_SETUP, changes))).toThrow(message);
});

test('a view beyond the record is rejected', () => {
  expect(() => resolveSetup(overrideSetup(SMALL_SETUP, { imaging: { zMm: [50, 60] } }))).toThrow(
    'zMm: the view starts at 50.0 mm, but the record ends at a depth of 25.9 mm',
  );
});

test.each([
  [{ xMm: [0, 0] }, 1],
  [{ xMm: [-0.1, 0.1], pixelMm: 0.01 }, 21],
])('the narrow view %j is not mistaken for metres', (imaging, width) => {
  expect(resolveSetup(overrideSetup(SMALL_SETUP, { imaging })).view.width).toBe(width);
});

test('an image that would show none of the scatterers is rejected, and hidden targets are reported', () => {
  const setup = overrideSetup(SMALL_SETUP, {
    probe: { kind: 'phased' },
    sequence: { kind: 'focused', focusMm: 10, lines: 9, sectorDeg: 40 },
    receive: { depthMm: 12 },
    imaging: { zMm: [0, 20] },
    phantom: { cysts: [5, 40].map((zMm) => ({ xMm: 0, zMm, radiusMm: 1 })) },
  });
  return runWithSimulator(baselineDevice, setup, async (simulator) => {
    const renderScatterers = (scatterers, options) =>
      simulateVisibleImage(simulator, flattenScatterers(scatterers), options);
    const outside = [
      [30, 0, 8, 1],
      [0, 0, 100, 1],
      [0, 0, -5, 1],
      [3.5, 0, 2, 1],
    ];
    await expect(renderScatterers([...outside, [0, 0, 8, 0]])).rejects.toThrow('every scatterer lies outside');
    await expect(renderScatterers([])).rejects.toThrow('there is no scatterer');
    await expect(renderScatterers([[0, 500, 8, 1]])).rejects.toThrow('the view contains no echo');
    await expect(renderScatterers([[0, 0, 8, 1]], { whiteAmplitude: 1e9 })).rejects.toThrow('phantom.whiteAmplitude');
    expect(Math.max(...(await renderScatterers([...outside, [0, 0, 8, 1]])).data)).toBeGreaterThan(240);

    const silence = await simulator.channelData(Float32Array.of(0, 0, 100, 1));
    expect(() => checkRecordHasEchoes(silence)).toThrow('no echo arrives within the record');
    expect(listImageWarnings(simulator, true)).toEqual([
      expect.stringMatching(/^the view ends at 20.0 mm, but the record ends at a depth of 1\d/),
      expect.stringMatching(/^phantom.cysts: the view .* leaves out 1 of 2$/),
    ]);
  });
});

test.each(['paper', 'linear', 'convex', 'phased'])('the %s preset lies within its record', (preset) => {
  expect(resolveSetup(parseSetup(preset)).warnings).toEqual([]);
});
