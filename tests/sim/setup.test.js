import { readFileSync } from 'node:fs';
import Ajv from 'ajv/dist/2020.js';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { computeDirection, computeElementPathMm, createElementArray } from '../../src/data/acquisition.ts';
import { fitWave } from '../../src/data/wave-fit.ts';
import { parseSetup } from '../../src/index.ts';
import { PRESET_NAMES } from '../../src/sim/setup/presets.ts';
import { planTransmits } from '../../src/sim/setup/sequence.ts';

describe('the paper preset', () => {
  const { setup, acquisition, emitters } = planTransmits(parseSetup('paper'));

  test('gives a 502 x 801 image from 128 lines', () => {
    const { view, scan } = resolveImaging(acquisition, setup.imaging, setup.receive.depthMm);
    expect([view.width, view.height, view.pixelMm, scan.columns, scan.rows]).toEqual([502, 801, 0.075, 128, 2001]);
  });

  test('centres its apertures on each line, and clamps them to the array at the first and last lines', () => {
    for (const [line, { firstReceiver, wave }] of acquisition.transmits.entries()) {
      const getApertureStart = (size) => Math.min(Math.max(line - size / 2 + 1, 0), 128 - size);
      expect([emitters[line][0].element, emitters[line].length, firstReceiver]).toEqual([
        getApertureStart(32),
        32,
        getApertureStart(64),
      ]);
      const distances = emitters[line].map(({ element }) => Math.hypot((element - line) * setup.probe.pitchMm, 30));
      for (const [index, { delayUs }] of emitters[line].entries())
        expect(delayUs).toBeCloseTo((Math.max(...distances) - distances[index]) / 1.54, 9);
      expect(wave.point[0]).toBeCloseTo(acquisition.elements[line].centre[0], 9);
    }
  });
});

test.each(['gaussian', 'bipolar'])('a %s pulse has no DC, even when very short', (kind) => {
  const pulse = { kind, centerMHz: 5, bandwidthPercent: 140, ...(kind === 'bipolar' ? { cycles: 1 } : {}) };
  const { spectrum } = planTransmits(parseSetup({ preset: 'paper', pulse })).pulse;
  expect(Math.hypot(...spectrum(0)) / Math.hypot(...spectrum(5))).toBeLessThan(1e-9);
});

test('changes merge into a preset, null removes a key, and a parsed setup parses to itself', () => {
  const setup = parseSetup({
    preset: 'linear',
    probe: { elements: 64, elevationFocusMm: null },
    sequence: { kind: 'syntheticAperture' },
  });
  expect(setup.probe).toMatchObject({ elements: 64, pitchMm: 0.3 });
  expect([setup.probe.elevationFocusMm, setup.sequence]).toEqual([undefined, { kind: 'syntheticAperture' }]);
  expect(parseSetup(JSON.parse(JSON.stringify(setup)))).toEqual(setup);
});

test.each([
  [{ probe: { pitchMm: 0.0003 } }, /^probe.pitchMm: must be a number from 0.01 to 10, not 0.0003; check its unit$/],
  [{ probe: { pitchMm: 300 } }, /^probe.pitchMm: .*check its unit/],
  [{ receive: { depthMm: 0.06 } }, /^receive.depthMm: .*check its unit/],
  [{ pulse: { centerMHz: 7e6 } }, /^pulse.centerMHz: .*check its unit/],
  [{ medium: { soundSpeedMS: Number.NaN } }, /^medium.soundSpeedMS: .*not NaN$/],
  [{ sequence: { focusMm: '30' } }, /^sequence.focusMm: .*not "30"$/],
  [{ phantom: { zMm: [0, 0.062] } }, /^phantom.zMm: .*metres/],
  [{ phantom: { points: [{ xMm: 0, zMm: 0.03, amplitude: 1 }] } }, /^phantom.points: .*metres/],
  [{ probe: { pitch: 0.3 } }, /^probe: Unrecognized key: "pitch"/],
  [{ probe: { widthMm: 0.4 } }, /^probe.widthMm: must not exceed the pitch/],
  [{ probe: { kind: 'convex' } }, /^probe.radiusMm: is needed/],
  [{ receive: { elements: 200 } }, /^receive.elements: must not exceed/],
  [{ sequence: { kind: 'custom', transmits: [{ delaysUs: [0] }] } }, /^sequence.transmits.0: needs 128 delays/],
  [{ formatVersion: 2 }, /^formatVersion: this release reads only version 1/],
  [{ preset: 'papyrus' }, /^preset: must be one of/],
])('the error for an invalid setup names the field: %j', (changes, message) => {
  expect(() => parseSetup({ preset: 'paper', ...changes })).toThrow(message);
});

test('the published schema accepts what the parser does', () => {
  const accepts = new Ajv({ strict: false }).compile(JSON.parse(readFileSync('dist/setup.schema.json', 'utf8')));
  for (const name of PRESET_NAMES) expect(accepts(parseSetup(name)), name).toBe(true);
  expect(accepts({ preset: 'linear', probe: { elevationFocusMm: null }, sequence: { anglesDeg: [0] } })).toBe(true);
  expect(accepts({ preset: 'linear', probe: { pitchMm: 0.0003 } })).toBe(false);
  expect(accepts({ probe: { elements: 64 } })).toBe(false);
});

test('a wave is recovered from its delays, on flat and curved arrays and partial apertures', () => {
  const createIntegerArbitrary = (min, max) => fc.integer({ min, max });
  const cases = [
    fc.constantFrom('plane', 'focused', 'diverging'),
    fc.constantFrom(Infinity, 60),
    createIntegerArbitrary(-30, 30),
    createIntegerArbitrary(15, 90),
    createIntegerArbitrary(0, 40),
  ];
  const property = fc.property(...cases, (kind, radiusMm, degrees, distanceMm, first) => {
    const elements = createElementArray(64, 0.3, radiusMm);
    const direction = computeDirection((degrees * Math.PI) / 180);
    const point = direction.map((part) => part * distanceMm * { plane: 0, focused: 1, diverging: -1 }[kind]);
    const delaysUs = elements.map(({ centre }, index) =>
      index < first ? Number.NaN : 50 + computeElementPathMm({ kind, point, direction }, centre) / 1.54,
    );
    const { wave, zeroUs, misfitUs } = fitWave(elements, delaysUs, 1.54);
    expect(wave.kind).toBe(kind);
    expect(
      Math.hypot(wave.point[0] - point[0], wave.point[1] - point[1]) + Math.abs(zeroUs - 50) + misfitUs,
    ).toBeLessThan(1e-3);
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});
