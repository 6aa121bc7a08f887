// The zero-copy passes of the simulator and the beamformer, and progress reporting and cancellation of their calls.
import { expect, test } from 'vitest';
import {
  createBeamformer,
  createDespeckler,
  createNoiseEstimator,
  createSimulator,
  plotBeam,
} from '../../src/index.ts';
import { Random } from '../../src/util/random.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { computeMaxDifference } from '../support/gpu.js';
import { createTrackedDevice } from '../support/resources.js';

const SETUP = overrideSetup(SMALL_SETUP, {
  sequence: { kind: 'plane', anglesDeg: [-6, -3, 0, 3, 6] },
  receive: { depthMm: 12, noiseDb: -40 },
  imaging: { xMm: [-3, 3], zMm: [3, 11], pixelMm: 0.2 },
});
const random = new Random(5);
const drawScatterers = () =>
  Float32Array.from({ length: 200 }, (_, index) =>
    random.uniform(
      ...[
        [-3, 3],
        [-1, 1],
        [3, 11],
        [-1, 1],
      ][index % 4],
    ),
  );

const gpu = await createTrackedDevice();
const { acquisition, recorded } = await createSimulator(gpu.device, SETUP).then(async (simulator) => {
  const recorded = await simulator.channelData(drawScatterers()).finally(simulator.destroy);
  return { acquisition: simulator.acquisition, recorded };
});

test('scatterers to a despeckled texture uses one encoder, creates no GPU resource and matches the array API', async () => {
  const simulator = await createSimulator(gpu.device, SETUP);
  const beamformer = await createBeamformer(gpu.device, simulator.acquisition, SETUP.imaging);
  const { width, height } = beamformer.view;
  const despeckler = await createDespeckler(gpu.device, { width, height, method: { name: 'bilateral', windowPx: 5 } });
  const channels = { buffer: gpu.createFilledBuffer(recorded, 300), offset: 300 };
  const [bmode, clean] = [{ texture: gpu.texture(beamformer.view) }, { texture: gpu.texture(beamformer.view) }];
  const passes = [
    simulator.bind({ output: channels }),
    beamformer.bind({ input: channels, output: bmode }),
    despeckler.bind({ input: bmode, output: clean }),
  ];

  // The second set is weaker, which detects a stale peak from the first.
  for (const scatterers of [
    drawScatterers(),
    drawScatterers().map((value, index) => (index % 4 === 3 ? value / 10 : value)),
  ]) {
    // The batch buffers grow to fit the scatterers once, and are then reused.
    await simulator.load(scatterers);
    gpu.created.length = 0;
    await simulator.load(scatterers);
    await gpu.submit(...passes);
    expect(gpu.created).toEqual([]);

    const frame = await simulator.channelData(scatterers);
    const [{ image }] = await beamformer.bmode([frame]);
    const written = Buffer.from(await gpu.read(channels.buffer));
    expect(written.equals(Buffer.from(await gpu.read(gpu.createFilledBuffer(frame, 300))))).toBe(true);
    expect(computeMaxDifference(await gpu.readRed(bmode.texture), image.data)).toBeLessThanOrEqual(1);
    const filtered = await despeckler.run(await gpu.readRed(bmode.texture));
    expect(computeMaxDifference(await gpu.readRed(clean.texture), filtered)).toBeLessThanOrEqual(1);
    expect(computeMaxDifference(filtered, image.data)).toBeGreaterThan(10);
  }
  for (const job of [simulator, beamformer, despeckler]) job.destroy();
  expect(gpu.alive.size).toBe(0);
});

const IQ = { carrier: { frequencyMHz: 5, startTurns: 0.3 }, samples: acquisition.samples >> 1 };

test.each([
  ['float32', 'RF', 1028, {}],
  ['int16', 'RF', 514, {}],
  ['float32', 'IQ', 264, IQ],
  ['int16', 'IQ', 260, IQ],
])('%s %s at offset %i, in several chunks, matches the array API', async (format, _, offset, changes) => {
  const inputAcquisition = { ...acquisition, ...changes };
  const limitedGpu = await createTrackedDevice({
    maxStorageBufferBindingSize: 2.5 * 8 * inputAcquisition.channels * inputAcquisition.samples,
  });
  const beamformer = await createBeamformer(limitedGpu.device, inputAcquisition, SETUP.imaging);
  const { width, height } = beamformer.view;
  const length = 5 * inputAcquisition.channels * inputAcquisition.samples * (inputAcquisition.carrier ? 2 : 1);
  const frame = Float32Array.from({ length }, () => random.integer(-32_768, 32_767));
  const input = {
    buffer: limitedGpu.createFilledBuffer(format === 'int16' ? Int16Array.from(frame) : frame, offset),
    offset,
    format,
  };
  const output = {
    buffer: limitedGpu.createFilledBuffer(new Uint8Array(40 * height), 3),
    offset: 3,
    bytesPerRow: 40,
    format: 'uint8',
  };
  const iq = { buffer: limitedGpu.allocate(12 + 8 * width * height), offset: 12 };
  await limitedGpu.submit(beamformer.bind({ input, output, iq }));

  const [{ image }] = await beamformer.bmode([frame]);
  const padded = new Uint8Array(40 * height).map((_, index) =>
    index % 40 < width ? image.data[Math.floor(index / 40) * width + (index % 40)] : 0,
  );
  expect(new Uint8Array(await limitedGpu.read(output.buffer), 3, padded.length)).toEqual(padded);
  const columns = new Float32Array(await limitedGpu.read(iq.buffer), 12);
  const [rows] = await beamformer.iq([frame]);
  expect(
    rows.map(
      (_, index) => columns[2 * (((index >> 1) % width) * height + Math.floor(index / 2 / width)) + (index % 2)],
    ),
  ).toEqual(rows);
  expect(new Set(image.data).size).toBeGreaterThan(50);
  beamformer.destroy();
});

test('passes in one submit have independent grey scales, and are unaffected by destroying another beamformer', async () => {
  const [first, other] = await Promise.all(
    [3, 1].map((frames) => createBeamformer(gpu.device, acquisition, { ...SETUP.imaging, frames })),
  );
  const input = { buffer: gpu.createFilledBuffer(recorded) };
  const [{ peak }] = await other.bmode([recorded]);
  other.bind({ input, output: { texture: gpu.texture(other.view) } });
  const whites = [0, 10 * peak, peak / 10];
  const textures = whites.map(() => gpu.texture(first.view));
  const passes = textures.map((texture) => first.bind({ input, output: { texture }, whiteEnvelope: 10 * peak }));
  passes[0].update({ whiteEnvelope: whites[0] });
  passes[2].update({ whiteEnvelope: whites[2] });
  other.destroy();
  await gpu.submit(...passes);
  for (const [index, white] of whites.entries()) {
    const [{ image }] = await first.bmode([recorded], white);
    expect(computeMaxDifference(await gpu.readRed(textures[index]), image.data)).toBeLessThanOrEqual(1);
  }
  first.destroy();
});

test('bind names an invalid argument, and leaks no buffer', async () => {
  const beamformer = await createBeamformer(gpu.device, acquisition, SETUP.imaging);
  const simulator = await createSimulator(gpu.device, SETUP);
  const [input, output] = [{ buffer: gpu.createFilledBuffer(recorded) }, { texture: gpu.texture(beamformer.view) }];
  const aliveBefore = gpu.alive.size;
  for (const [change, message] of [
    [{ input: input.buffer }, 'input.buffer must be a GPUBuffer with the usage STORAGE'],
    [{ input: { buffer: gpu.allocate(1 << 20, GPUBufferUsage.UNIFORM) } }, 'input.buffer must be a GPUBuffer with'],
    [{ input: { ...input, offset: 2 } }, 'input.offset must be a multiple of 4, not 2'],
    [{ input: { ...input, offset: 12 } }, `input.buffer must hold ${recorded.byteLength + 12} bytes`],
    [{ input: { ...input, format: 'uint8' } }, 'input.format must be float32 or int16'],
    [{ output: undefined }, 'output or iq must be given'],
    [{ output: { texture: gpu.texture({ width: 8, height: 8 }) } }, 'output.texture must be 31 x 41, not 8 x 8'],
    [{ output: { ...input, format: 'uint8' } }, 'output must not share a buffer with input'],
    [{ iq: { buffer: gpu.allocate(8) } }, 'iq.buffer must hold 10168 bytes, not 8'],
    [{ whiteEnvelope: -1 }, 'whiteEnvelope must be a positive number'],
  ]) {
    expect(() => beamformer.bind({ input, output, ...change })).toThrow(message);
  }
  expect(() => simulator.bind({ output: { buffer: gpu.allocate(8) } })).toThrow('output.buffer must hold');
  expect(() => simulator.bind({ output: { ...input, format: 'int16' } })).toThrow('output.format must be float32');
  expect(gpu.alive.size).toBe(aliveBefore);

  for (const [name, job, options] of [
    ['beamformer', beamformer, { input, output }],
    ['simulator', simulator, { output: input }],
  ]) {
    const [livePass, destroyedPass] = [job.bind(options), job.bind(options)];
    const encoder = gpu.device.createCommandEncoder();
    expect(() => livePass.encode()).toThrow('encoder must be a GPUCommandEncoder');
    destroyedPass.destroy();
    expect(() => destroyedPass.encode(encoder)).toThrow('this pass has been destroyed');
    job.destroy();
    expect(() => livePass.encode(encoder)).toThrow(`this ${name} has been destroyed`);
    expect(() => job.bind(options)).toThrow(`this ${name} has been destroyed`);
  }
  expect(gpu.alive.size).toBe(0);
});

test.each([
  [
    'simulator',
    () => createSimulator(gpu.device, SETUP),
    () => ({ output: { buffer: gpu.allocate(recorded.byteLength) } }),
  ],
  [
    'beamformer',
    () => createBeamformer(gpu.device, acquisition, SETUP.imaging),
    ({ view }) => ({ input: { buffer: gpu.allocate(recorded.byteLength) }, output: { texture: gpu.texture(view) } }),
  ],
  [
    'noise estimator',
    () => createNoiseEstimator(gpu.device, { width: 32, height: 32 }),
    () => ({ input: { buffer: gpu.allocate(32 * 32), format: 'uint8' }, output: { buffer: gpu.allocate(32) } }),
  ],
])('`using` destroys a %s and its pass at the end of their blocks', async (name, createJob, createPassOptions) => {
  const encoder = gpu.device.createCommandEncoder();
  const job = await createJob();
  const pass = job.bind(createPassOptions(job));
  {
    using _job = job;
    {
      using _pass = pass;
    }
    expect(() => pass.encode(encoder)).toThrow('this pass has been destroyed');
    expect(gpu.alive.size).toBeGreaterThan(0);
  }
  expect(() => job.bind(createPassOptions(job))).toThrow(`this ${name} has been destroyed`);
  expect(gpu.alive.size).toBe(0);
});

test('long calls report progress, and reject when their signal aborts', async () => {
  const beamformer = await createBeamformer(gpu.device, acquisition, SETUP.imaging);
  const simulator = await createSimulator(gpu.device, SETUP);
  const reason = new Error('enough');
  for (const call of [
    (control) => beamformer.bmode([recorded, recorded], 0, control),
    (control) => beamformer.iq([recorded, recorded], control),
    (control) => beamformer.delayedChannels(recorded, control),
    (control) => simulator.load(drawScatterers(), control),
    (control) => plotBeam(gpu.device, SETUP, 0, control),
  ]) {
    await expect(call({ signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    const fractions = [];
    await call({ onProgress: (fraction) => fractions.push(fraction) });
    expect(fractions.at(-1)).toBe(1);
  }
  const [controller, fractions] = [new AbortController(), []];
  const onProgress = (fraction) => fractions.push(fraction) === 2 && controller.abort(reason);
  const stopped = beamformer.iq(Array(4).fill(recorded), { signal: controller.signal, onProgress });
  await expect(stopped).rejects.toBe(reason);
  expect(fractions).toEqual([0.25, 0.5]);

  const unfinished = simulator.phantom().catch(() => {});
  await Promise.resolve();
  for (const job of [beamformer, simulator]) job.destroy();
  await unfinished;
  await expect.poll(() => gpu.alive.size).toBe(0);
});
