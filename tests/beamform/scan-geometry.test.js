// The scan that is derived from transmit delays, and the estimate of a missing centre frequency.
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { alignBeams } from '../../src/data/scan-geometry.ts';
import { fitRecordedTransmit } from '../../src/data/wave-fit.ts';
import { estimateCenterMHz } from '../../src/formats/channel/center-frequency.ts';
import { Random } from '../../src/util/random.ts';
import { computeScanPoint } from '../reference/beamform.js';
import { beamformFrame } from '../support/acoustics.js';
import { fullDevice } from '../support/gpu.js';
import { planScanner } from '../support/scanners.js';

const createNumbers = (min, max) => fc.integer({ min: 0, max: 1000 }).map((step) => min + ((max - min) * step) / 1000);

function fitAcquisition(scanner, mmPerUs = 1.54) {
  const { faces, waves, centerMHz = 5 } = planScanner(scanner);
  const elements = faces.map(({ position, angle }) => ({
    centre: position,
    normal: [Math.sin(angle), Math.cos(angle)],
  }));
  const medium = { mmPerUs, centerMHz };
  const fitted = waves.map(({ delaysUs }) => ({
    ...fitRecordedTransmit(elements, delaysUs, 0, medium),
    firstReceiver: 0,
  }));
  const transmits = alignBeams(elements, fitted, medium);
  return {
    elements,
    transmits,
    channels: elements.length,
    samples: 120,
    samplingMHz: 2,
    centerMHz,
    soundSpeedMS: 1000 * mmPerUs,
  };
}

describe('rounded delays give the scan that was programmed', () => {
  const common = {
    elementCount: fc.integer({ min: 48, max: 96 }),
    pitchMm: createNumbers(0.2, 0.35),
    count: fc.integer({ min: 24, max: 96 }),
    clockUs: fc.constantFrom(1e-9, 0.004, 0.008),
  };
  const walking = {
    ...common,
    kind: fc.constant('walking'),
    apertureSize: fc.integer({ min: 20, max: 200 }),
    fociMm: fc.constantFrom([12], [25], [10, 20], [9, 15, 24]),
  };
  const checkScans = (parameters, checkSettings) =>
    fc.assert(
      fc.property(fc.record(parameters), (scanner) => {
        const settings = resolveImaging(fitAcquisition(scanner));
        expect([settings.grid, settings.scan.columns]).toEqual(['lines', scanner.count]);
        const rangesMm = settings.geometry.beams.zones.map(({ rangeMm }) => rangeMm);
        expect(rangesMm).toHaveLength(scanner.fociMm.length);
        checkSettings(settings, scanner, rangesMm);
      }),
      { seed: 1, numRuns: 10 },
    );

  test('linear, with apertures cut at the ends', () =>
    checkScans({ ...walking, steerRad: fc.constantFrom(0, 0, 0.2) }, ({ scan, fNumber }, scanner, rangesMm) => {
      expect([scan.fan, fNumber]).toEqual([false, 1]);
      expect(Math.abs(Math.atan2(...scan.direction) - scanner.steerRad)).toBeLessThan(0.03);
      expect(scan.step[0] * (scanner.count - 1)).toBeCloseTo(scanner.pitchMm * (scanner.elementCount - 1), 0);
      // The delay at the aperture's edge, which the focal distance sets, is known to one clock period.
      const halfApertureMm = (Math.min(scanner.apertureSize, scanner.elementCount) * scanner.pitchMm) / 2;
      for (const [zone, focusMm] of scanner.fociMm.entries())
        expect(
          (Math.abs(1 / (rangesMm[zone] * scan.direction[1]) - 1 / (focusMm * Math.cos(scanner.steerRad))) *
            halfApertureMm ** 2) /
            2,
        ).toBeLessThan(1.54 * scanner.clockUs + 1e-3);
    }));

  test('convex', () =>
    checkScans(
      { ...walking, apertureSize: fc.integer({ min: 30, max: 44 }), radiusMm: createNumbers(20, 60) },
      ({ scan, fNumber }, { radiusMm }) => {
        expect([scan.fan, fNumber]).toEqual([true, 1]);
        expect(Math.hypot(scan.anchor[0], scan.anchor[1] + radiusMm)).toBeLessThan(1e-3);
      },
    ));

  test('a sector from the face or from a virtual apex', () =>
    checkScans(
      {
        ...common,
        kind: fc.constant('sector'),
        spanRad: createNumbers(1, 1.57),
        apexMm: fc.constantFrom(0, 3, 4.5),
        fociMm: fc.constantFrom([30], [25, 45]),
      },
      ({ scan, fNumber, view }, { apexMm, spanRad, count, clockUs }) => {
        expect([scan.fan, fNumber, view.origin[1]]).toEqual([true, 0, expect.closeTo(0, 6)]);
        // Rounding can hide a small apex distance: a fan from the face then has the same delays.
        if (clockUs > 1e-6) return;
        expect(Math.hypot(scan.anchor[0], scan.anchor[1] + apexMm)).toBeLessThan(0.5);
        expect(Math.abs(scan.step[0] * (count - 1) - spanRad)).toBeLessThan(0.02);
      },
    ));

  test('plane waves stay plane', () =>
    fc.assert(
      fc.property(
        fc.record({ ...common, count: fc.constant(5), kind: fc.constant('plane'), spanRad: createNumbers(0, 0.6) }),
        (scanner) => {
          expect(fitAcquisition(scanner).transmits.map(({ wave }) => wave.kind)).toEqual(Array(5).fill('plane'));
        },
      ),
      { seed: 1, numRuns: 10 },
    ));
});

const PROBE = { elementCount: 31, pitchMm: 0.3, count: 21 };

test('a sector with unevenly spaced beams is summed on pixels, with every element', () => {
  const acquisition = fitAcquisition({ ...PROBE, kind: 'sector', spanRad: 1.2, fociMm: [30] });
  const { grid, fNumber, view } = resolveImaging({ ...acquisition, transmits: acquisition.transmits.toSpliced(3, 4) });
  expect([grid, fNumber, view.origin[0] < -20]).toEqual(['pixels', 0, true]);
});

test.each([
  { kind: 'plane', spanRad: 0.6 },
  { kind: 'diverging' },
  { kind: 'walking', apertureSize: 12, fociMm: [15], steerRad: 0.2 },
  { kind: 'walking', apertureSize: 12, fociMm: [15], radiusMm: 25 },
  { kind: 'sector', spanRad: 1.2, fociMm: [30] },
])('another sound speed gives the waves that the same delays fit at that speed: %j', (sequence) => {
  const scanner = { ...PROBE, ...sequence };
  const { transmits } = resolveImaging(fitAcquisition(scanner), { soundSpeedMS: 1450 }).geometry.acquisition;
  const { faces, waves } = planScanner(scanner);
  for (const [index, { wave, startUs }] of transmits.entries()) {
    for (const [
      element,
      {
        position: [x, z],
      },
    ] of faces.entries()) {
      const offset = [x - wave.point[0], z - wave.point[1]];
      const pathMm = {
        plane: offset[0] * wave.direction[0] + offset[1] * wave.direction[1],
        diverging: Math.hypot(...offset),
        focused: -Math.hypot(...offset),
      }[wave.kind];
      // 10 ns is a twentieth of a period. Elements that are off have a NaN delay.
      expect(Math.abs(pathMm / 1.45 - startUs - waves[index].delaysUs[element]) || 0).toBeLessThan(0.01);
    }
  }
});

test.each(['lines', 'pixels'])(
  'on %s, the weights of a zone sum to 1, and zones meet at the geometric mean of their foci',
  async (grid) => {
    const fitted = fitAcquisition({ ...PROBE, kind: 'walking', apertureSize: 16, fociMm: [9, 25] });
    const acquisition = { ...fitted, carrier: { frequencyMHz: 0, startTurns: 0 } };
    // Constant traces make the image the weighted sum of each zone's value.
    const frame = Float32Array.from(
      { length: 2 * 42 * 31 * 120 },
      (_, index) => (index < 2 * 21 * 31 * 120 ? 1 : 3) / 31,
    );
    const options = { grid, fNumber: 0, xMm: [-4.5, 4.5], zMm: [2, 30], pixelMm: 0.37, lineStepMm: 0.37 };
    const { scan, iq } = await beamformFrame(fullDevice, { acquisition, frame }, options);
    let maxError = 0;
    for (let index = 0; index < iq.length / 2; index++) {
      const [, z] = computeScanPoint(scan, index % scan.columns, Math.floor(index / scan.columns));
      if (z >= 2 && z <= 30)
        maxError = Math.max(maxError, Math.abs(iq[2 * index] / (1 + 2 * Math.min(Math.max(z - 14.5, 0), 1)) - 1));
    }
    expect(maxError).toBeLessThan(0.02);
  },
);

describe('the centre frequency estimate', () => {
  function createTraces({ centerMHz, samplingMHz, noise, offset, drift = 0 }) {
    const random = new Random(1);
    return Float32Array.from({ length: 16 * 1500 }, (_, index) => {
      const sample = index % 1500;
      const periods = ((sample - 700 - Math.floor(index / 1500)) * centerMHz) / samplingMHz;
      const echo = Math.cos(2 * Math.PI * periods) * Math.exp(-(periods ** 2));
      return echo + noise * random.normal() + offset + drift * Math.exp(-sample / 400);
    });
  }

  test.each([
    { centerMHz: 5, samplingMHz: 20, noise: 0, offset: 0 },
    { centerMHz: 5, samplingMHz: 100, noise: 0.2, offset: 0 },
    { centerMHz: 2.5, samplingMHz: 100, noise: 0.05, offset: 2048 },
    { centerMHz: 7.5, samplingMHz: 31.25, noise: 0.02, offset: -3, drift: 1 },
    { centerMHz: 18, samplingMHz: 62.5, noise: 0.03, offset: 0.5 },
  ])('for %j is within 5 percent', (signal) =>
    expect(
      Math.abs(estimateCenterMHz(createTraces(signal), 1500, signal.samplingMHz) / signal.centerMHz - 1),
    ).toBeLessThan(0.05),
  );

  test.each([0, 1])('is refused for noise of amplitude %d with no echo', (amplitude) => {
    const random = new Random(2);
    const traces = Float32Array.from({ length: 16 * 1500 }, () => 7 + amplitude * random.normal());
    expect(() => estimateCenterMHz(traces, 1500, 20)).toThrow('no echo to estimate one from');
  });
});
