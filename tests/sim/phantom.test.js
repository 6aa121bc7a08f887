import { describe, expect, test } from 'vitest';
import { resolveImaging } from '../../src/beamform/settings.ts';
import { parseSetup } from '../../src/index.ts';
import { Primitive } from '../../src/kernels/shaders.generated.ts';
import { markInterfaces } from '../../src/kernels/sim/phantom.ts';
import { createEchogenicityMap } from '../../src/sim/phantom/echogenicity.ts';
import { createPhantomGenerator, deriveRandomKey } from '../../src/sim/phantom/generator.ts';
import { planTransmits } from '../../src/sim/setup/sequence.ts';
import { createArray } from '../../src/util/math.ts';
import * as reference from '../reference/phantom.js';
import { baselineDevice, computeTensorError } from '../support/gpu.js';
import { computeMean } from '../support/scores.js';
import { runOnDevice } from '../support/toolkit.js';

function runWithGenerator(changes, callback, picture) {
  const setup = parseSetup({ preset: 'paper', ...changes });
  const { view } = resolveImaging(planTransmits(setup).acquisition, setup.imaging);
  return runOnDevice(baselineDevice, async ({ buffers }) =>
    callback(await createPhantomGenerator(buffers, setup, view, picture && createEchogenicityMap(picture, 50)), view),
  );
}

const splitRows = (values) => createArray(values.length / 4, (index) => [...values.subarray(4 * index, 4 * index + 4)]);
const computeDeviation = (values) =>
  Math.sqrt(computeMean(values.map((value) => value ** 2)) - computeMean(values) ** 2);
const NO_INCLUSIONS = { background: { anechoicChance: 0, sigma: { sd: 0 } }, inclusions: { count: 0 } };

test('scatterers and the interface map match the reference', () => {
  const phantom = {
    xMm: [-5, 5],
    yMm: [-1, 1],
    zMm: [1, 9],
    background: { anechoicChance: 0 },
    inclusions: { count: 14 },
    cysts: [{ xMm: 1, zMm: 4, radiusMm: 1.2, contrastDb: 6 }],
  };
  return runWithGenerator(
    { phantom, imaging: { xMm: [-5, 5], zMm: [0, 9], pixelMm: 0.13 } },
    async (generator, view) => {
      const id = { seed: 4, phantom: 2, instance: 1 };
      const primitives = generator.getPrimitives(id);
      const expected = reference.drawScatterers(primitives, deriveRandomKey('scatterers', id));
      expect(expected.filter(([, , , amplitude]) => amplitude === 0).length).toBeGreaterThan(100);
      expect(computeTensorError(await generator.generateScatterers(id), expected.flat())).toBeLessThan(1e-4);
      const map = reference.computeInterfaceMap(primitives, view);
      expect(map).toContain(255);
      expect([...(await generator.renderInterfaces(id)).data]).toEqual(map);
    },
  );
});

test('an interface map that exceeds the submission cost limit is identical when split into strips', () =>
  runWithGenerator({ imaging: { pixelMm: 0.5 } }, (generator, view) =>
    runOnDevice(baselineDevice, async (gpu) => {
      const primitives = gpu.buffers.uploadStructs(Primitive, generator.getPrimitives({}));
      const interfaces = gpu.buffers.allocate(4 * view.width * view.height);
      const strips = markInterfaces(view, { primitives, interfaces }, 1e6);
      expect(strips.map(({ taps }) => taps <= 1e6)).toEqual([true, true, true]);
      await gpu.run(...strips);
      const map = Uint8Array.from(await gpu.readFloats(interfaces), (mark) => 255 * mark);
      expect(map).toContain(255);
      expect(map).toEqual((await generator.renderInterfaces({})).data);
    }),
  ));

describe("the paper's phantoms", () => {
  test('have the distributions in the paper', () =>
    runWithGenerator({}, ({ getPrimitives }) => {
      const phantoms = createArray(400, (phantom) => getPrimitives({ phantom }));
      const backgrounds = phantoms.map(([background]) => background);
      expect(new Set(backgrounds.map(({ volumeEnd }) => volumeEnd))).toEqual(
        new Set([0, Math.round(3.33 * 42 * 8 * 62)]),
      );
      expect(Math.abs(computeMean(backgrounds.map(({ volumeEnd }) => volumeEnd === 0)) - 0.4)).toBeLessThan(0.07);
      expect(Math.abs(computeMean(backgrounds.map(({ sigma }) => sigma)) - 1)).toBeLessThan(0.07);

      const inclusions = phantoms.flatMap((primitives) =>
        primitives.slice(1).map((primitive, index) => ({
          ...primitive,
          inside: primitive.volumeEnd - primitives[index].surfaceEnd,
          onSurface: primitive.surfaceEnd - primitive.volumeEnd,
        })),
      );
      const mapInclusions = (getValue) => inclusions.map(getValue);
      expect(inclusions).toHaveLength(40_000);
      expect(computeMean(mapInclusions(({ inside }) => inside === 0))).toBeCloseTo(0.4, 1);
      expect(computeMean(mapInclusions(({ onSurface }) => onSurface > 0))).toBeCloseTo(0.5, 1);
      expect(computeMean(mapInclusions(({ form }) => form))).toBeCloseTo(0.5, 1);
      expect(computeMean(mapInclusions(({ radii }) => 2 * radii[0]))).toBeCloseTo(3, 1);
      expect(computeMean(mapInclusions(({ surfaceAmplitude }) => surfaceAmplitude))).toBeCloseTo(14, 1);
      expect(computeDeviation(mapInclusions(({ surfaceAmplitude }) => surfaceAmplitude))).toBeCloseTo(2, 1);
      // The mean of |N(4, 2)|.
      expect(computeMean(mapInclusions(({ sigma }) => sigma))).toBeCloseTo(4.034, 1);
      // Under uniform rotations each part of an axis is uniform on [-1, 1].
      expect(computeDeviation(mapInclusions(({ axes }) => axes[0][2]))).toBeCloseTo(Math.sqrt(1 / 3), 2);
      for (const {
        form,
        radii: [a, b, c],
        inside,
        onSurface,
      } of inclusions.slice(0, 500)) {
        const thomsen = 4 * Math.PI * (((a * b) ** 1.6075 + (b * c) ** 1.6075 + (a * c) ** 1.6075) / 3) ** (1 / 1.6075);
        const [volume, area] =
          form === 0 ? [8 * a * b * c, 8 * (a * b + b * c + a * c)] : [(4 / 3) * Math.PI * a * b * c, thomsen];
        if (inside) expect(inside).toBe(Math.round(3.33 * volume));
        if (onSurface) expect(Math.abs(onSurface - 5 * area)).toBeLessThan(0.5 + 0.055 * area);
      }
    }));

  test('share their geometry between instances, and nothing else', () =>
    runWithGenerator({}, async (generator) => {
      const [first, again, second] = [
        await generator.generateScatterers({}),
        await generator.generateScatterers({}),
        await generator.generateScatterers({ instance: 1 }),
      ];
      expect(Buffer.from(again.buffer).equals(Buffer.from(first.buffer))).toBe(true);
      expect(second.length).toBe(first.length);
      expect(first.filter((value, index) => index % 4 === 0 && value === second[index]).length).toBeLessThan(5);
      expect(generator.getPrimitives({ instance: 1 })).toEqual(generator.getPrimitives({}));
      expect(generator.getPrimitives({ phantom: 1 })).not.toEqual(generator.getPrimitives({}));
    }));
});

test("an ellipsoid's surface scatterers are uniform by area", () => {
  const inclusions = {
    count: 1,
    cuboidChance: 0,
    anechoicChance: 1,
    interfaceChance: 1,
    interfaceDensityPerMm2: 4000,
    extentMm: [0.5, 8],
  };
  return runWithGenerator({ phantom: { background: { anechoicChance: 1 }, inclusions } }, async (generator) => {
    const [, primitive] = generator.getPrimitives({});
    const points = splitRows(await generator.generateScatterers({}));
    // By the divergence theorem, the area-weighted mean of (distance to the tangent plane) is 3 volume / area.
    const support = computeMean(
      points.map(
        (point) =>
          1 /
          Math.hypot(
            ...reference.transformToLocal(primitive, point).map((value, axis) => value / primitive.radii[axis]),
          ),
      ),
    );
    expect(Math.max(...primitive.radii) / Math.min(...primitive.radii)).toBeGreaterThan(1.5);
    expect(support / ((4 * Math.PI * primitive.radii.reduce((a, b) => a * b)) / (points.length / 4000))).toBeCloseTo(
      1,
      2,
    );
  });
});

test('cysts are anechoic or have their contrastDb, and points are appended unchanged', () => {
  const cysts = [
    { xMm: -8, zMm: 20, radiusMm: 5 },
    { xMm: 8, zMm: 20, radiusMm: 5, contrastDb: -6 },
  ];
  return runWithGenerator(
    { phantom: { ...NO_INCLUSIONS, cysts, points: [{ xMm: 1, zMm: 50, amplitude: 30 }] } },
    async (generator) => {
      const rows = splitRows(await generator.generateScatterers({})).filter(([, , , amplitude]) => amplitude !== 0);
      const getCystAmplitudes = ({ xMm }) =>
        rows.filter(([x, , z]) => Math.hypot(x - xMm, z - 20) < 4.99).map(([, , , amplitude]) => amplitude);
      expect(getCystAmplitudes(cysts[0])).toEqual([]);
      expect(computeDeviation(getCystAmplitudes(cysts[1]))).toBeCloseTo(0.5, 1);
      expect(rows.at(-1)).toEqual([1, 0, 50, 30]);
    },
  );
});

test('a picture sets the echogenicity across x and z', () => {
  const picture = { width: 2, height: 2, channels: 1, data: Uint8Array.of(255, 0, 153, 255) };
  return runWithGenerator(
    {},
    async (generator) => {
      const rows = splitRows(await generator.generateScatterers({}));
      const computeQuadrantLevel = (right, deep) =>
        computeDeviation(
          rows.filter(([x, , z]) => x > 0 === right && z > 31 === deep).map(([, , , amplitude]) => amplitude),
        );
      expect(
        [
          computeQuadrantLevel(false, false),
          computeQuadrantLevel(true, false),
          10 * computeQuadrantLevel(false, true),
          computeQuadrantLevel(true, true),
        ].map((value) => value.toFixed(1)),
      ).toEqual(['1.0', '0.0', '1.0', '1.0']);
    },
    picture,
  );
});
