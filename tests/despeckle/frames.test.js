// Sample types, intensity scales, masks, and the zero-copy form.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SAMPLE_ARRAYS } from '../../src/data/stack.ts';
import { createDespeckler } from '../../src/index.ts';
import { readImage } from '../../src/node/index.ts';
import { Buffers, readRegion } from '../../src/runtime/buffers.ts';
import { runWithErrorScopes } from '../../src/runtime/errors.ts';
import { Random } from '../../src/util/random.ts';
import { computeEnvelopeGain, createGreyScale, extendTissue } from '../reference/frames.js';
import * as reference from '../reference/network.js';
import { baselineDevice, computeMaxDifference, openDeviceWithLimits } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel } from '../support/network.js';

const sample = await readImage('examples/sample.png');
const tangle = createRandomModel(ALL_LAYERS_NETWORK);
const FAST_METHOD = { method: { name: 'bilateral', windowPx: 5 } };

const mapPixels = (Samples, { width, height }, getValue) =>
  Samples.from({ length: width * height }, (_, index) => getValue(index % width, Math.floor(index / width), index));
const cropTissue = (size, left = 220, top = 170) =>
  mapPixels(Uint8Array, size, (x, y) => sample.data[(top + y) * sample.width + left + x]);
const getBytes = (samples) => Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength);

async function filterFrame(frame, options, frameOptions) {
  const despeckler = await createDespeckler(baselineDevice, options);
  return despeckler.run(frame, frameOptions).finally(despeckler.destroy);
}

describe('samples', () => {
  const size = { width: 37, height: 21 };
  // A wedge, a line and lone pixels.
  const mask = mapPixels(Uint8Array, size, (x, y, index) => x + 2 * y > 24 && y !== 9 && index % 41 !== 0);

  test.each([
    ['uint8', [250, 10], 'log'],
    ['int8', [-128, 127], 'log'],
    ['uint16', [20, 60_000], 'linear'],
    ['int16', [-1000, 3000], 'log'],
    ['uint32', [4e9, 4e9 + 5000], 'log'],
    ['int32', [2000, 2e9], 'linear'],
    ['float32', [-60, 0], 'log'],
    ['float32', [1e-9, 1e-6], 'linear'],
    ['float64', [1e200, 1e204], 'linear'],
  ])('%s from %j, %s, under a mask, matches the float64 reference', async (sampleType, range, intensity) => {
    const { convertToGrey, convertToSample } = createGreyScale({ range, intensity });
    // Crop the bright lesion, so that even a 120 dB envelope changes by over 1% of its range.
    const frame = SAMPLE_ARRAYS[sampleType].from(cropTissue(size, 382, 225), (level) => convertToSample(level / 255));
    const output = await filterFrame(
      frame,
      { ...size, sampleType, range, intensity, blend: 0.75, model: tangle },
      { mask },
    );

    const data = extendTissue({ ...size, values: Float64Array.from(frame, convertToGrey) }, (index) => mask[index], 32);
    const grey = reference.despeckleFrame(tangle, { ...size, data }, { stridePx: 8, whiteLevel: 1, blend: 1 });
    const filtered = grey.map(convertToSample);
    const gain = intensity === 'linear' ? computeEnvelopeGain(frame, filtered, mask) : 1;
    const expected = filtered.map((value, index) =>
      mask[index] ? 0.75 * Math.min(gain * value, Math.max(...range)) + 0.25 * frame[index] : frame[index],
    );
    const rounding = sampleType.startsWith('float') ? 0 : 0.5;
    expect(output).toBeInstanceOf(frame.constructor);
    expect(computeMaxDifference(output, expected)).toBeLessThan(rounding + 1e-4 * Math.abs(range[1] - range[0]));
    expect(computeMaxDifference(output, frame)).toBeGreaterThan(0.01 * Math.abs(range[1] - range[0]));
  });

  test.each(Object.keys(SAMPLE_ARRAYS))(
    'every bit pattern of %s is preserved by blend 0 and outside a mask',
    async (sampleType) => {
      const random = new Random(1, 2);
      const frame = new SAMPLE_ARRAYS[sampleType](size.width * size.height);
      new Uint8Array(frame.buffer).set(Array.from({ length: frame.byteLength }, () => random.integer(0, 255)));
      frame.set([Number.NaN, -0, Infinity, -Infinity, 1e-42, 1e-310]);
      const despeckler = await createDespeckler(baselineDevice, { ...size, sampleType, ...FAST_METHOD });
      expect(getBytes(await despeckler.run(frame, { blend: 0 })).equals(getBytes(frame))).toBe(true);
      const selectMaskedBytes = (samples) =>
        getBytes(samples).filter((_, byte) => !mask[Math.floor(byte / frame.BYTES_PER_ELEMENT)]);
      expect(selectMaskedBytes(await despeckler.run(frame, { mask }))).toEqual(selectMaskedBytes(frame));
      despeckler.destroy();
    },
  );

  test.each(['float32', 'float64'])('NaN and infinity in %s are preserved, and act as a mask', async (sampleType) => {
    const frame = SAMPLE_ARRAYS[sampleType].from(cropTissue(size), (level) => level / 255);
    const holed = frame.map((value, index) => (mask[index] ? value : [Number.NaN, -Infinity][index % 2]));
    const masked = await filterFrame(frame, { ...size, sampleType }, { mask });
    expect(await filterFrame(holed, { ...size, sampleType })).toEqual(
      masked.map((value, index) => (mask[index] ? value : holed[index])),
    );
  });
});

describe('a mask', () => {
  const size = { width: 150, height: 140 };
  const frame = cropTissue(size);
  const getDepthPx = (x, y) => 60 - Math.hypot(x - 75, y - 70);
  const mask = mapPixels(Uint8Array, size, (x, y) => getDepthPx(x, y) > 0);

  test('excludes masked pixels from the filter, and does not bias its border', async () => {
    const fillMaskedPixels = (level) => frame.map((value, index) => (mask[index] ? value : level));
    const [unmodified, unmasked] = [await filterFrame(frame, size), await filterFrame(fillMaskedPixels(0), size)];
    const [onBlack, onWhite] = [
      await filterFrame(fillMaskedPixels(0), size, { mask }),
      await filterFrame(fillMaskedPixels(255), size, { mask }),
    ];
    expect(onBlack.filter((_, index) => mask[index])).toEqual(onWhite.filter((_, index) => mask[index]));

    const edge = mapPixels(Uint8Array, size, (x, y) => getDepthPx(x, y) > 0 && getDepthPx(x, y) < 3);
    const measureEdgeBias = (output) => {
      const differences = Array.from(output, (value, index) => value - unmodified[index]).filter(
        (_, index) => edge[index],
      );
      return Math.abs(differences.reduce((sum, value) => sum + value) / differences.length);
    };
    expect(measureEdgeBias(onBlack)).toBeLessThan(2);
    expect(measureEdgeBias(unmasked)).toBeGreaterThan(2);
  });

  test.each([
    [{ model: tangle }, 112 ** 2],
    [FAST_METHOD, 30 ** 2],
  ])('gives the same result with and without tiling', async (method, maxTilePixels) => {
    const [unmodified, tiled] = await Promise.all(
      [undefined, maxTilePixels].map((tilePixels) =>
        filterFrame(frame, { ...size, ...method, maxTilePixels: tilePixels }, { mask }),
      ),
    );
    expect(computeMaxDifference(tiled, unmodified)).toBeLessThanOrEqual(1);
  });

  test('and the settings may change with each of many frames in flight', async () => {
    const despeckler = await createDespeckler(baselineDevice, { ...size, ...FAST_METHOD });
    const calls = Array.from({ length: 9 }, (_, call) => [
      cropTissue(size, 10 * call),
      { blend: 1 - call / 10, mask: call % 3 ? mask.map((_, index) => index % (call + 1)) : undefined },
    ]);
    const together = await Promise.all(calls.map((call) => despeckler.run(...call)));
    for (const [index, call] of calls.entries()) {
      expect(computeMaxDifference(together[index], await despeckler.run(...call))).toBe(0);
    }
    const unfinished = despeckler.run(frame);
    despeckler.destroy();
    await expect(unfinished).rejects.toThrow(/despeckler has been destroyed/);
  });
});

describe('a bound pass', () => {
  const size = { width: 37, height: 21 };
  const frame = cropTissue(size);
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;

  function createGpuFixture(device = baselineDevice) {
    const buffers = new Buffers(device);
    const read = (memory) =>
      readRegion(device, { memory, offsetBytes: 0, sizeBytes: memory.size }, buffers.allocateStaging(memory.size));
    const submit = (record) =>
      runWithErrorScopes(device, () => {
        const encoder = device.createCommandEncoder();
        record(encoder);
        device.queue.submit([encoder.finish()]);
      });
    return {
      submit: (...passes) =>
        submit((encoder) => {
          for (const pass of passes) pass.encode(encoder);
        }),
      read,
      readFrame: async ({ buffer }) => new Uint8Array(await read(buffer), 0, frame.length),
      surface(samples = new Uint8Array(frame.length), format = 'uint8') {
        const padded = Uint8Array.from([...getBytes(samples), ...Array(-samples.byteLength & 3).fill(0)]);
        return { buffer: buffers.upload(padded).memory, format };
      },
      texture(format, samples) {
        const usage = COPY_SRC | COPY_DST | (samples ? TEXTURE_BINDING : STORAGE_BINDING);
        const texture = device.createTexture({ size, format, usage });
        if (samples) device.queue.writeTexture({ texture }, samples, { bytesPerRow: samples.byteLength / 21 }, size);
        return { texture };
      },
      async readTexels({ texture }, Samples) {
        const { memory: buffer } = buffers.allocate(256 * size.height);
        await submit((encoder) => encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow: 256 }, size));
        const perRow = 256 / Samples.BYTES_PER_ELEMENT;
        return new Samples(await read(buffer)).filter((_, index) => index % perRow < (perRow * size.width) / 64);
      },
    };
  }

  test.each([
    ['uint8', 301, 41, undefined],
    ['int16', 514, 78, 200],
    ['float32', 1028, 256, 200],
  ])(
    'on %s at offset %i with pitch %i equals run, and writes nothing else',
    async (format, offset, bytesPerRow, tilePixels) => {
      const Samples = SAMPLE_ARRAYS[format];
      const gpu = createGpuFixture();
      const layOutRows = (samples) => {
        const bytes = Buffer.alloc(8000, 0xab);
        const rowBytes = samples.byteLength / size.height;
        for (let row = 0; row < size.height; row++)
          getBytes(samples).copy(bytes, offset + row * bytesPerRow, row * rowBytes, (row + 1) * rowBytes);
        return bytes;
      };
      const surface = (samples) => ({ ...gpu.surface(layOutRows(samples), format), offset, bytesPerRow });
      const options = { ...size, ...FAST_METHOD, sampleType: format, range: [0, 255], maxTilePixels: tilePixels };
      const despeckler = await createDespeckler(baselineDevice, options);
      const mask = frame.map((_, index) => index % 7);
      const output = surface(new Samples(frame.length));
      await gpu.submit(despeckler.bind({ input: surface(Samples.from(frame)), output, mask: gpu.surface(mask) }));
      const expected = layOutRows(await despeckler.run(Samples.from(frame), { mask }));
      expect(Buffer.from(await gpu.read(output.buffer)).equals(expected)).toBe(true);
      despeckler.destroy();
    },
  );

  test('takes textures, converts between formats, and keeps hue and alpha', async () => {
    const gpu = createGpuFixture();
    const despeckler = await createDespeckler(baselineDevice, { ...size, ...FAST_METHOD });
    const mask = frame.map((_, index) => index % 7);
    const expected = await despeckler.run(frame, { mask });
    const runPass = async (input, format, Samples, options) => {
      const output = gpu.texture(format);
      await gpu.submit(despeckler.bind({ input, output, mask: gpu.texture('r8unorm', mask), ...options }));
      return gpu.readTexels(output, Samples);
    };
    const convertToRgba = (grey, colour) => Uint8Array.from(Array.from(grey, colour).flat());
    const opaque = convertToRgba(expected, (level) => [level, level, level, 255]);
    for (const input of [gpu.surface(frame), gpu.texture('r8unorm', frame), gpu.texture('r8uint', frame)]) {
      expect(computeMaxDifference(await runPass(input, 'rgba8unorm', Uint8Array), opaque)).toBeLessThanOrEqual(1);
    }
    const twelveBit = gpu.texture(
      'r16uint',
      Uint16Array.from(frame, (level) => 16 * level),
    );
    const floats = await runPass(twelveBit, 'r32float', Float32Array, { range: [0, 4080], outputRange: [0, 255] });
    expect(computeMaxDifference(floats, expected)).toBeLessThan(0.51);

    // These offsets add no luma.
    const tintPixel = (level, index) => [Math.min(level + 2, 255), Math.max(level - 1, 0), level, index % 251];
    const colour = await runPass(gpu.texture('rgba8unorm', convertToRgba(frame, tintPixel)), 'rgba8unorm', Uint8Array);
    expect(computeMaxDifference(colour, convertToRgba(expected, tintPixel))).toBeLessThanOrEqual(1);
    expect(computeMaxDifference(expected, frame)).toBeGreaterThan(10);
    despeckler.destroy();
  });

  test.each([
    ['one window', { width: 61, height: 47 }, undefined, 1e-4],
    ['several windows', { width: 61, height: 47 }, 1000, 1e-4],
    ['a subsampled frame', { width: 601, height: 451 }, 300 ** 2, 0.01],
  ])('keeps the mean of a linear envelope in %s, as run does', async (_name, size, maxTilePixels, tolerance) => {
    const gpu = createGpuFixture();
    const random = new Random(3, 4);
    const mask = mapPixels(Uint8Array, size, (x, y) => x + y > 20);
    const drawRayleigh = () => Math.sqrt(-Math.log(random.integer(1, 1e6) / 1e6));
    const envelope = mapPixels(Float32Array, size, (_x, _y, index) => (mask[index] ? 20 * drawRayleigh() : 900));
    const computeMean = (samples) =>
      samples.filter((_, index) => mask[index]).reduce((sum, value, _, { length }) => sum + value / length, 0);
    const options = { ...size, ...FAST_METHOD, sampleType: 'float32', range: [0, 1000], maxTilePixels };
    using despeckler = await createDespeckler(baselineDevice, options);
    const expected = await despeckler.run(envelope, { mask, intensity: 'linear' });
    expect(computeMean(expected) / computeMean(envelope)).toBeCloseTo(1, 3);

    const buffers = new Buffers(baselineDevice);
    onTestFinished(() => buffers.destroy());
    const createSurface = (samples, format) => {
      const { memory: buffer } = buffers.allocate(envelope.byteLength);
      baselineDevice.queue.writeBuffer(buffer, 0, Buffer.concat([getBytes(samples)], envelope.byteLength));
      return { buffer, format };
    };
    const [input, output] = [createSurface(envelope, 'float32'), createSurface(envelope, 'float32')];
    const pass = despeckler.bind({ input, output, mask: createSurface(mask, 'uint8') });
    pass.update({ intensity: 'linear' });
    // The second run must not be affected by the gain of the first.
    await gpu.submit(pass, pass);
    const actual = new Float32Array(await gpu.read(output.buffer), 0, envelope.length);
    expect(computeMaxDifference(actual, expected)).toBeLessThan(tolerance * 20);
  });

  test('creates nothing in 10,000 frames, and destroy frees every buffer', async () => {
    const device = await openDeviceWithLimits({});
    const gpu = createGpuFixture(device);
    const [input, output] = [gpu.surface(frame.subarray(0, 64)), gpu.surface()];
    const kinds = ['Buffer', 'Texture', 'BindGroup', 'ShaderModule', 'ComputePipeline', 'ComputePipelineAsync'];
    const spies = kinds.map((kind) => {
      const value = vi.fn(device[`create${kind}`].bind(device));
      return Object.defineProperty(device, `create${kind}`, { value })[`create${kind}`];
    });
    const despeckler = await createDespeckler(device, { width: 8, height: 8, ...FAST_METHOD });
    const pass = despeckler.bind({ input, output });
    const destroys = spies[0].mock.results.map(
      ({ value }) => Object.defineProperty(value, 'destroy', { value: vi.fn(value.destroy.bind(value)) }).destroy,
    );
    for (const spy of spies) spy.mockClear();
    for (let batch = 0; batch < 20; batch++) await gpu.submit(...Array(500).fill(pass));
    expect(spies.flatMap((spy) => spy.mock.calls)).toEqual([]);
    expect((await gpu.readFrame(output)).subarray(0, 64)).toEqual(await despeckler.run(frame.slice(0, 64)));
    despeckler.destroy();
    expect(destroys.map((spy) => spy.mock.calls.length)).toEqual(destroys.map(() => 1));
  });

  test('passes and instances in one submit have independent settings', async () => {
    const gpu = createGpuFixture();
    const [first, second] = await Promise.all(
      [{ model: tangle }, { method: 'median' }].map((method) =>
        createDespeckler(baselineDevice, { ...size, ...method }),
      ),
    );
    const cases = [first, second, first, second].map((despeckler, index) => {
      const [samples, blend, output] = [cropTissue(size, 20 * index), 1 - index / 5, gpu.surface()];
      return {
        despeckler,
        samples,
        blend,
        output,
        pass: despeckler.bind({ input: gpu.surface(samples), output, blend }),
      };
    });
    await gpu.submit(...cases.map(({ pass }) => pass));
    for (const { despeckler, samples, blend, output } of cases) {
      expect(await gpu.readFrame(output)).toEqual(await despeckler.run(samples, { blend }));
    }
    second.destroy();
    cases[0].pass.update({ blend: 0 });
    await gpu.submit(cases[0].pass, cases[2].pass);
    expect(await gpu.readFrame(cases[0].output)).toEqual(cases[0].samples);
    expect(await gpu.readFrame(cases[2].output)).toEqual(await first.run(cases[2].samples, { blend: 0.6 }));
    first.destroy();
  });

  test('names an invalid argument', async () => {
    const gpu = createGpuFixture();
    const despeckler = await createDespeckler(baselineDevice, { ...size, ...FAST_METHOD });
    const [input, output] = [gpu.surface(frame), gpu.surface()];
    const uniform = baselineDevice.createBuffer({ size: 1024, usage: GPUBufferUsage.UNIFORM });
    const texture = (format, side) => baselineDevice.createTexture({ size: side, format, usage: TEXTURE_BINDING });
    for (const [change, message] of [
      [{ input: input.buffer }, 'input must be { buffer, format } or { texture }'],
      [{ input: { ...input, format: 'rgb' } }, 'input.format must be one of uint8'],
      [{ input: { ...input, offset: 4 } }, 'input.buffer must hold 784 bytes, not 780'],
      [{ input: { ...input, format: 'uint16', offset: 1 } }, 'input.offset must be a multiple of 2'],
      [{ output: { ...output, bytesPerRow: 36 } }, 'output.bytesPerRow must be a multiple of 1 and at least 37'],
      [{ output: { ...output, buffer: uniform } }, 'output.buffer must be a GPUBuffer with the usage STORAGE'],
      [{ output: input }, 'output must not share a buffer'],
      [{ output: { texture: texture('rgba8unorm', size) } }, 'output.texture needs the usage STORAGE_BINDING'],
      [{ input: gpu.texture('r32float') }, 'input.texture needs the usage TEXTURE_BINDING'],
      [{ input: { texture: texture('r8unorm', [8, 9]) } }, 'input.texture must be 37 x 21, not 8 x 9'],
      [{ input: { texture: texture('rg8unorm', size) } }, 'input.texture must be a GPUTexture of one of the formats'],
      [{ mask: gpu.surface(new Float32Array(frame.length), 'float32') }, 'mask must be a uint8 buffer'],
      [{ blend: 2 }, 'blend must be from 0 to 1'],
      [{ range: [3, 3] }, 'range must be [black, white]'],
      [{ outputRange: [3] }, 'outputRange must be [black, white]'],
    ]) {
      expect(() => despeckler.bind({ input, output, ...change })).toThrow(message);
    }
    const [livePass, destroyedPass] = [0, 1].map(() => despeckler.bind({ input, output }));
    const encoder = baselineDevice.createCommandEncoder();
    expect(() => livePass.encode()).toThrow('encoder must be a GPUCommandEncoder');
    destroyedPass.destroy();
    expect(() => destroyedPass.encode(encoder)).toThrow('this pass has been destroyed');
    livePass.encode(encoder);
    despeckler.destroy();
    expect(() => livePass.encode(encoder)).toThrow('this despeckler has been destroyed');
    expect(() => despeckler.bind({ input, output })).toThrow('this despeckler has been destroyed');
  });
});
