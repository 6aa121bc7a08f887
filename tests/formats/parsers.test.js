// Properties of the parsers, and a short run of the fuzzer; `npm run test:fuzz` is the long one.

import { deflateSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeChannelData } from '../../src/formats/channel/open.ts';
import { openContainer } from '../../src/formats/containers.ts';
import { decodeNpy, encodeNpy } from '../../src/formats/images/npy-codec.ts';
import { decodeRegions } from '../../src/formats/regions.ts';
import { decodeSafetensors, encodeSafetensors } from '../../src/formats/safetensors.ts';
import { decodeScatterers } from '../../src/formats/scatterers.ts';
import { normalizeKeyCase } from '../../src/sim/setup/key-case.ts';
import { parseSetup } from '../../src/sim/setup/parse.ts';
import { checkSetup, planSetup } from '../../src/sim/setup/plan.ts';
import { PRESET_NAMES } from '../../src/sim/setup/presets.ts';
import { createFuzzer, PARSERS, readFixture } from '../support/parsers.js';
import { createStoredArray, encodeHdf5, encodeMat5, encodeMat73 } from '../support/writers.js';

const RUNS = { seed: 1, numRuns: 40 };

test.each(Object.keys(PARSERS))('mutations throw a deliberate error or are harmless: %s', async (name) => {
  const runCase = await createFuzzer(name);
  for (let seed = 0; seed < 30; seed++) expect(await runCase(seed), `seed ${seed}`).toBeUndefined();
});

test("a region list's summary row is rejected, but a region may be named total", () => {
  const decodeRegionText = (text) => decodeRegions(Buffer.from(text));
  expect(() => decodeRegionText('file,x,y,width,height\na.png,1,2,3,4\nTOTAL,1,2,3,4\n')).toThrow(
    'line 3 is a summary',
  );
  expect(decodeRegionText('name,file,x,y,width,height\ntotal,a.png,1,2,3,4\n')).toMatchObject([{ name: 'total' }]);
});

describe('round trips', () => {
  const tensor = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 2, maxLength: 4 }).chain((shape) => {
    const length = shape.reduce((product, side) => product * side);
    return fc.record(
      { shape: fc.constant(shape), values: fc.float32Array({ minLength: length, maxLength: length, noNaN: true }) },
      { noNullPrototype: true },
    );
  });
  function expectArray(stored, { shape, values }) {
    expect([stored.shape, [...stored.read().real]]).toEqual([shape, [...values]]);
  }

  test('npy', () =>
    fc.assert(
      fc.property(tensor, (generated) =>
        expectArray(decodeNpy(encodeNpy(generated.values, generated.shape)), generated),
      ),
      RUNS,
    ));

  test('safetensors', () => {
    const property = fc.property(fc.array(tensor), fc.string({ unit: 'grapheme' }), (list, note) => {
      const file = { metadata: { note }, tensors: new Map(list.map((item, index) => [`t${index}`, item])) };
      expect(decodeSafetensors(encodeSafetensors(file))).toEqual(file);
    });
    return fc.assert(property, RUNS);
  });

  test('MAT and HDF5', () => {
    const writer = fc.constantFrom(
      encodeMat5,
      (tree) => encodeMat5(tree, { compressed: true }),
      encodeMat73,
      encodeHdf5,
    );
    const property = fc.asyncProperty(tensor, writer, async (generated, write) => {
      using file = await openContainer(
        await write({ outer: { inner: createStoredArray(generated.shape, generated.values) } }),
      );
      expectArray(file.getArray('outer/inner'), generated);
    });
    return fc.assert(property, RUNS);
  });

  const style = fc.record({
    separator: fc.constantFrom(',', ';', '\t', '|'),
    newline: fc.constantFrom('\n', '\r\n', '\r'),
    start: fc.constantFrom('', '\ufeff'),
    titles: fc.subarray(['Phantom 3, made on Monday', '']),
    upper: fc.boolean(),
    commas: fc.boolean(),
  });
  function encodeTable({ separator, newline, start, titles, upper, commas }, header, rows) {
    const formatCell = (value) => {
      const text = typeof value === 'number' && commas ? String(value).replace('.', ',') : String(value);
      return /[,;|"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    const lines = [header.map((name) => (upper ? name.toUpperCase() : name)), ...rows].map((row) =>
      row.map(formatCell).join(separator),
    );
    return Buffer.from(start + [...titles, ...lines].join(newline));
  }

  test('scatterers, in any style of table', () => {
    const mm = fc.float({ min: 1, max: 100, noNaN: true });
    const property = fc.asyncProperty(style, fc.array(fc.tuple(mm, mm, mm, mm)), async (saved, rows) => {
      const { scatterers } = await decodeScatterers(encodeTable(saved, ['x_mm', 'y_mm', 'z_mm', 'amplitude'], rows));
      expect([...scatterers]).toEqual(rows.flat());
    });
    return fc.assert(property, RUNS);
  });

  test('regions, in any style of table', () => {
    const px = fc.integer({ min: 2, max: 65_535 });
    const name = fc.stringMatching(/^[a-z][a-z,;|" ]{0,8}[a-z]$/);
    const region = fc.record({ file: name, name, x: px, y: px, width: px, height: px });
    const property = fc.property(style, fc.array(region, { minLength: 1 }), (saved, regions) => {
      expect(decodeRegions(encodeTable(saved, Object.keys(regions[0]), regions.map(Object.values)))).toMatchObject(
        regions,
      );
    });
    return fc.assert(property, RUNS);
  });
});

test('a number with an ambiguous thousands separator is rejected', async () => {
  const decodeRows = (rows) => decodeScatterers(Buffer.from(`x_mm;z_mm;amplitude\n${rows}`));
  await expect(decodeRows('1;20;1,250')).rejects.toThrow('line 2: amplitude is "1,250", whose mark may separate');
  expect((await decodeRows('1;20;1,250\n0,5;20;1')).scatterers[3]).toBe(1.25);
  expect((await decodeRows('1;20;1.250')).scatterers[3]).toBe(1.25);
  expect(() => decodeRegions(Buffer.from('file;x;y;width;height\na.png;1.000;5;9;9'))).toThrow('line 2: x is "1.000"');
});

test('setup keys are case-insensitive, and duplicates are rejected', () => {
  for (const preset of PRESET_NAMES) {
    const text = JSON.stringify(parseSetup(preset));
    for (const typed of [text.toLowerCase(), text.replace(/"\w+"/g, (word) => word.toUpperCase())]) {
      expect(parseSetup(normalizeKeyCase(JSON.parse(typed)))).toEqual(parseSetup(preset));
    }
  }
  expect(normalizeKeyCase({ Preset: 'PAPER' })).toEqual({ preset: 'paper' });
  expect(() => normalizeKeyCase({ probe: { pitchMm: 1, pitchMM: 2 } })).toThrow('pitchMm: is given twice');
});

test('a setup that is modified after validation is planned again', () => {
  const setup = checkSetup(JSON.parse(readFixture('setup.json')));
  setup.probe.elements = 12;
  expect(planSetup(setup).acquisition.channels).toBe(12);
});

describe('a small file that declares a huge array is rejected before allocation', () => {
  test('channel data', async () => {
    const file = encodeHdf5({ data: { raw_data: createStoredArray([1, 2 ** 28, 0, 0, 1], []) } });
    await expect(decodeChannelData(await file)).rejects.toThrow('268435456 transmits are past the limit of 4096');
  });

  test('a MAT struct of empty fields', async () => {
    const variable = Buffer.alloc(2 ** 20);
    encodeMat5({ param: {} }).copy(variable, 0, 128);
    variable.writeUInt32LE(variable.length - 8, 4);
    const packed = deflateSync(variable);
    const file = Buffer.concat([encodeMat5({}), Buffer.from(Uint32Array.of(15, packed.length).buffer), packed]);
    using workspace = await openContainer(file);
    expect(() => workspace.listChildren('param')).toThrow('exceeds the limit of 65536 fields');
  });
});
