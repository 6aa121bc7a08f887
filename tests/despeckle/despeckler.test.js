import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { computeAxisTiling } from '../../src/despeckle/tiling.ts';
import { createDespeckler, despeckleImage, loadDefaultModel } from '../../src/index.ts';
import { NETWORKS } from '../../src/nn/architectures.ts';
import { buildGraph } from '../../src/nn/graph.ts';
import { readImage } from '../../src/node/index.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/network.js';
import {
  baselineDevice,
  computeMaxDifference,
  fullDevice,
  openDeviceWithLimits,
  requireBackend,
  TARGETS,
} from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel, runNetwork } from '../support/network.js';
import { createTrackedDevice } from '../support/resources.js';

const sample = await readImage('examples/sample.png');
const tangle = createRandomModel(ALL_LAYERS_NETWORK);

function createNoiseFrame(width, height, bitDepth = 8) {
  const random = new Random(width, height);
  const data = (bitDepth === 8 ? Uint8Array : Uint16Array).from({ length: width * height }, () =>
    random.integer(0, 2 ** bitDepth - 1),
  );
  return { width, height, bitDepth, channels: 1, data };
}

async function filterFrame(device, { data, channels: _, ...frame }, options) {
  const despeckler = await createDespeckler(device, { ...frame, ...options });
  const windows = despeckler.plans
    .flatMap(({ commands }) => commands)
    .filter(({ name }) => name === 'pack_window').length;
  return { data: await despeckler.run(data).finally(despeckler.destroy), windows };
}

describe.each(TARGETS)('$name', ({ device, path, tolerance }) => {
  test.for([
    [1, 1, 8],
    [3, 2, 16],
    [31, 33, 8],
    [70, 19, 16],
  ])('a frame of %i x %i at %i bits matches the float64 reference', async (format, context) => {
    requireBackend(context, path);
    const frame = createNoiseFrame(...format);
    const settings = { whiteLevel: 2 ** frame.bitDepth - 1, blend: 0.75 };
    const { data } = await filterFrame(device, frame, { ...settings, model: tangle, kernels: path });
    const expected = reference.despeckleFrame(tangle, frame, { ...settings, stridePx: 8 });
    expect(computeMaxDifference(data, expected)).toBeLessThan(0.5 + tolerance * settings.whiteLevel);
  });

  test('tiled output equals untiled', async (context) => {
    requireBackend(context, path);
    const frame = createNoiseFrame(203, 149);
    const untiled = await filterFrame(device, frame, { model: tangle, kernels: path });
    const tiled = await filterFrame(device, frame, { model: tangle, kernels: path, maxTilePixels: 112 ** 2 });
    expect(untiled.windows).toBe(1);
    expect(tiled.windows).toBeGreaterThan(5);
    expect(computeMaxDifference(tiled.data, untiled.data)).toBeLessThanOrEqual(1);
  });

  test('the default model is within one grey level of the baseline device', async (context) => {
    requireBackend(context, path);
    const frame = { width: sample.width, height: 48, data: sample.data.slice(200 * sample.width, 248 * sample.width) };
    const { data } = await filterFrame(device, frame, { kernels: path });
    expect(computeMaxDifference(data, (await filterFrame(baselineDevice, frame)).data)).toBeLessThanOrEqual(1);
  });
});

describe('tiling', () => {
  test('cores cover the frame once, with a full halo or the true edge on each side', () => {
    const createIntegerArbitrary = (min, max) => fc.integer({ min, max });
    const property = fc.property(
      createIntegerArbitrary(1, 5000),
      createIntegerArbitrary(1, 40),
      fc.constantFrom(1, 2, 16, 32),
      createIntegerArbitrary(1, 200),
      (length, count, stridePx, haloPx) => {
        const { windowPx, spans } = computeAxisTiling(length, count, { stridePx, haloPx });
        const [start, end] = [spans[0].origin, spans.at(-1).origin + windowPx];
        expect(end - start).toBe(Math.ceil(length / stridePx) * stridePx);
        expect([0, ...spans.map(({ coreEnd }) => coreEnd)]).toEqual([
          ...spans.map(({ coreStart }) => coreStart),
          length,
        ]);
        for (const { origin, coreStart, coreEnd } of spans) {
          expect((origin - start) % stridePx).toBe(0);
          expect(coreEnd).toBeGreaterThan(coreStart);
          expect(origin === start || coreStart - origin >= haloPx).toBe(true);
          expect(origin + windowPx === end || origin + windowPx - coreEnd >= haloPx).toBe(true);
        }
      },
    );
    return fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test.each([ALL_LAYERS_NETWORK, ...Object.values(NETWORKS)])(
    "the $name network's halo covers its receptive field",
    async (network) => {
      const { haloPx, stridePx, weightSets } = buildGraph(network);
      // With positive weights and no offsets, an impulse gives non-zero output exactly within the receptive field.
      const parameters = createRandomModel(network).parameters.map(Math.abs);
      for (const { firstBias, outputs } of weightSets.values()) parameters.fill(0, firstBias, firstBias + outputs);
      const layers = network.layers.map((layer) => ('offset' in layer ? { ...layer, offset: 0 } : layer));
      const model = { network: { ...network, layers }, parameters };
      const size = { images: 1, width: 2 * stridePx * Math.ceil(haloPx / stridePx + 2), height: stridePx };
      let maxDistance = 0;
      for (const column of [0, 1, stridePx / 2, stridePx - 2, stridePx - 1].map((phase) => size.width / 2 + phase)) {
        const values = new Float32Array(size.width * size.height).with(column, 1e-10);
        const output = await runNetwork(baselineDevice, TARGETS[1].path, model, { ...size, values });
        maxDistance = output.reduce(
          (max, value, index) => (value === 0 ? max : Math.max(max, Math.abs((index % size.width) - column))),
          maxDistance,
        );
      }
      expect(maxDistance).toBeLessThanOrEqual(haloPx);
      expect(maxDistance).toBeGreaterThan(haloPx - stridePx);
    },
  );

  test('a frame over the binding size limit is tiled automatically, with the same result', async () => {
    const limitedDevice = await openDeviceWithLimits({ maxStorageBufferBindingSize: 2 << 20 });
    const options = { modality: 'oct' };
    const tiled = await filterFrame(limitedDevice, sample, options);
    expect(tiled.windows).toBeGreaterThan(1);
    const untiled = await filterFrame(baselineDevice, sample, options);
    expect(computeMaxDifference(tiled.data, untiled.data)).toBeLessThanOrEqual(1);
    await expect(filterFrame(limitedDevice, sample)).rejects.toThrow(/smallest tile, 544 pixels/);
  });

  test("a maxTilePixels below the default model's smallest tile is raised, with the same result", async () => {
    const frame = createNoiseFrame(20_000, 32);
    const tiled = await filterFrame(fullDevice, frame, { maxTilePixels: 10 });
    expect(tiled.windows).toBe(2);
    expect(computeMaxDifference(tiled.data, (await filterFrame(fullDevice, frame)).data)).toBeLessThanOrEqual(1);
  });
});

describe('images', async () => {
  const clean = await despeckleImage(baselineDevice, sample);

  test('blend 0 returns the input exactly', async () => {
    for (const image of [createNoiseFrame(37, 5), createNoiseFrame(37, 5, 16)]) {
      expect((await despeckleImage(baselineDevice, image, { blend: 0 })).data).toEqual(image.data);
    }
  });

  test.each([16, 12])('%i-bit data in 16-bit words gives the 8-bit result, in the input range', async (bits) => {
    const scale = (2 ** bits - 1) / 255;
    const { data } = await despeckleImage(baselineDevice, {
      ...sample,
      data: Uint16Array.from(sample.data, (level) => Math.round(level * scale)),
    });
    expect(
      computeMaxDifference(
        Float64Array.from(data, (level) => level / scale),
        clean.data,
      ),
    ).toBeLessThan(1);
  });

  test('grey saved as RGBA gives the same result, and preserves alpha', async () => {
    const convertToRgba = (grey) =>
      Uint8Array.from({ length: 4 * grey.length }, (_, i) => (i % 4 === 3 ? i % 251 : grey[i >> 2]));
    const { data } = await despeckleImage(baselineDevice, { ...sample, channels: 4, data: convertToRgba(sample.data) });
    expect(computeMaxDifference(data, convertToRgba(clean.data))).toBe(0);
  });

  test('white beside black clamps, and never wraps', async () => {
    const data = Uint8Array.from({ length: 64 * 64 }, (_, index) => (index % 64 < 32 ? 0 : 255));
    const result = await despeckleImage(baselineDevice, { width: 64, height: 64, channels: 1, data });
    expect(computeMaxDifference(result.data, data)).toBeLessThan(128);
  });
});

describe('a despeckler', () => {
  test('returns the matching frame to each concurrent call', async () => {
    const despeckler = await createDespeckler(baselineDevice, {
      width: 20,
      height: 9,
      blend: 0,
      model: await loadDefaultModel(),
    });
    const frame = new Uint8Array(180);
    const results = await Promise.all([10, 20, 30].map((level) => despeckler.run(frame.fill(level))));
    expect(results.map((result) => result[179])).toEqual([10, 20, 30]);
    despeckler.destroy();
  });

  test('and its passes are destroyed at the end of a using scope', async () => {
    const size = { width: 4, height: 4 };
    const { device, alive, allocate } = await createTrackedDevice();
    const [input, output] = [0, 1].map(() => ({ buffer: allocate(16), format: 'uint8' }));
    let disposed;
    {
      using despeckler = await createDespeckler(device, { ...size, method: 'median' });
      disposed = despeckler;
      const despecklerBufferCount = alive.size;
      {
        using _pass = despeckler.bind({ input, output });
        expect(alive.size).toBeGreaterThan(despecklerBufferCount);
      }
      expect(alive.size).toBe(despecklerBufferCount);
    }
    expect(alive.size).toBe(0);
    await expect(disposed.run(new Uint8Array(16))).rejects.toThrow(/destroyed/);
  });

  test('names an invalid argument', async () => {
    const createWithOptions = (options) => createDespeckler(baselineDevice, { width: 4, height: 4, ...options });
    await expect(createWithOptions({ width: 0 })).rejects.toThrow(/width and height must be positive/);
    await expect(createWithOptions({ width: 60_000, height: 60_000 })).rejects.toThrow(/past the limit/);
    await expect(createWithOptions({ blend: Number.NaN })).rejects.toThrow(/blend must be/);
    await expect(createWithOptions({ whiteLevel: 256 })).rejects.toThrow(/whiteLevel must be from 1 to 255/);
    (await createWithOptions({ sampleType: 'float32', whiteLevel: 255, method: 'median' })).destroy();
    const fiveChannels = { width: 1, height: 1, channels: 5, data: new Uint8Array(5) };
    await expect(despeckleImage(baselineDevice, fiveChannels)).rejects.toThrow(/^image.channels must be/);
    const despeckler = await createWithOptions();
    await expect(despeckler.run(new Uint8Array(15))).rejects.toThrow(/frame must be a Uint8Array of 4 x 4/);
    await expect(despeckler.run(new Uint16Array(16))).rejects.toThrow(/frame must be a Uint8Array/);
    despeckler.destroy();
    await expect(despeckler.run(new Uint8Array(16))).rejects.toThrow(/destroyed/);
  });
});
