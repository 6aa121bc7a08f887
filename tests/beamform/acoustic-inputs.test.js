// The files and arguments of the simulator and the beamformer: encodings, offsets, limits, validation and ownership.
import { truncateSync, writeFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { estimateCenterMHz } from '../../src/formats/channel/center-frequency.ts';
import { encodeNpyHeader } from '../../src/formats/images/npy-codec.ts';
import { encodePng } from '../../src/formats/images/png-codec.ts';
import { openMat5 } from '../../src/formats/mat5.ts';
import { readEchogenicityMap } from '../../src/node/acoustic-files.ts';
import {
  createBeamformer,
  createSimulator,
  plotBeam,
  readChannelData,
  readScatterers,
  readSetup,
  writeUff,
} from '../../src/node/index.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { createWorkspace } from '../support/cli.js';
import { computeMaxDifference } from '../support/gpu.js';
import { createTrackedDevice } from '../support/resources.js';
import { createStoredArray, encodeMat5 } from '../support/writers.js';

const SETUP = overrideSetup(SMALL_SETUP, {
  receive: { depthMm: 12 },
  imaging: { pixelMm: 0.2 },
  phantom: { zMm: [4, 6], inclusions: { count: 0 } },
});
const [POINT_A, POINT_B] = [Float32Array.of(0, 0, 5, 1), Float32Array.of(1, 0, 9, 1)];
const gpu = await createTrackedDevice();
const { device } = gpu;
const simulator = await createSimulator(device, SETUP);
const { acquisition } = simulator;
const beamformer = await createBeamformer(device, acquisition, SETUP.imaging);
const frameA = await simulator.channelData(POINT_A);
const peak = Math.max(...frameA.map(Math.abs));
const counts = frameA.map((value) => Math.round((2000 * value) / peak));
const shape = [acquisition.channels, acquisition.samples];

function createFile(name, ...parts) {
  const path = createWorkspace().path(name);
  writeFileSync(path, Buffer.concat(parts.map((part) => Buffer.from(part))));
  return path;
}

describe('text files', () => {
  const encodeUtf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  test.each([
    ['little', encodeUtf16],
    ['big', (text) => encodeUtf16(text).swap16()],
  ])('open in %s-endian UTF-16', async (_, encode) => {
    const table = createFile('points.csv', encode('x_mm\tz_mm\tamplitude\r\n1\t9\t1\r\n'));
    expect((await readScatterers(table)).scatterers).toEqual(POINT_B);
    expect(await readSetup(createFile('setup.json', encode(JSON.stringify(SETUP))))).toEqual(simulator.setup);
  });

  test.each([
    ['{"preset": "linear",\n"probe": {"elements": 16},\n"probe": {"heightMm": 2}}', 'line 3: the key probe'],
    ['{"preset": "linear", "probe": {"elements": 16, "elements": 32}}', 'line 1: the key elements'],
  ])('a duplicate key is rejected (%#)', async (text, cause) => {
    await expect(readSetup(createFile('setup.json', text))).rejects.toThrow(`setup.json: ${cause} is given twice`);
  });
});

describe('channel data', () => {
  test.each([
    ['an unsigned mid-scale', () => 2048],
    ['a small offset', () => -30],
    ['an offset for each channel', (channel) => 100 * ((channel % 3) - 1)],
  ])('with %s gives the same image and centre frequency', async (_, getOffset) => {
    const shifted = counts.map((value, index) => value + getOffset(Math.floor(index / acquisition.samples)));
    const [[expected], [actual]] = [await beamformer.bmode([counts]), await beamformer.bmode([shifted])];
    expect(computeMaxDifference(actual.image.data, expected.image.data)).toBeLessThanOrEqual(1);
    expect(estimateCenterMHz(shifted, acquisition.samples, acquisition.samplingMHz)).toBeCloseTo(5, 0);
  });

  test('opens from a big-endian npy file', async () => {
    const header = Buffer.from(encodeNpyHeader(shape, 'int16'));
    header.write('>', header.indexOf('<'));
    const file = createFile('rf.npy', header, Buffer.from(Int16Array.from(counts).buffer).swap16());
    expect(computeMaxDifference((await readChannelData(file, SETUP)).readFrame(0), counts)).toBe(0);
  });

  test('opens from a big-endian MAT file', () => {
    const encodeWords = (...words) => Buffer.from(Uint32Array.from(words).buffer).swap32();
    const file = Buffer.concat([
      Buffer.from(`${'MATLAB 5.0 MAT-file'.padEnd(124)}\x01\0MI`),
      // A matrix of 56 bytes: the class int16, the dimensions 3 x 1, a name packed into its tag, and the values.
      encodeWords(14, 56, 6, 8, 10, 0, 5, 8, 3, 1, 0x2_0001),
      Buffer.from('RF\0\0'),
      encodeWords(3, 6),
      Buffer.from(Int16Array.of(1, -2, 300, 0).buffer).swap16(),
    ]);
    expect([...openMat5(file).getArray('RF').read().real]).toEqual([1, -2, 300]);
  });
});

describe('a limit is checked from the header', () => {
  // Each file is sparse and too large to read, or lacks its samples, so only a check of the header gives the message.
  test.each([
    [[2 ** 26 + 1, 4], readScatterers, '67108865 scatterers exceed the limit'],
    [[1025, 4096], (file) => readChannelData(file, SETUP), '1025 channels are past the limit'],
  ])('of an npy file of shape %j', async (declaredShape, read, message) => {
    const file = createFile('large.npy', encodeNpyHeader(declaredShape, 'int8'));
    truncateSync(file, 2 ** 31 + 1);
    await expect(read(file)).rejects.toThrow(`large.npy: ${message}`);
  });

  test.each([false, true])('of a MAT file (compressed: %s)', async (compressed) => {
    const file = createFile(
      'large.mat',
      encodeMat5({ RF: createStoredArray([1025, 4096], [1]), param: { fs: 2e7 } }, { compressed }),
    );
    await expect(readChannelData(file)).rejects.toThrow('large.mat: 1025 channels are past the limit');
  });

  test('of a picture', async () => {
    const png = Buffer.from(encodePng({ width: 1, height: 1, channels: 1, data: Uint8Array.of(1) }));
    for (const offset of [16, 20]) png.writeUInt32BE(16_384, offset);
    png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
    await expect(readEchogenicityMap(createFile('large.png', png))).rejects.toThrow(
      'large.png: a picture of 16384 x 16384',
    );
  });
});

test('loading scatterers is rejected while a pass that needs the previous ones is unsubmitted', async () => {
  const output = { buffer: gpu.allocate(frameA.byteLength) };
  const pass = simulator.bind({ output });
  await simulator.load(POINT_A);
  await gpu.submit(pass);
  const encoder = device.createCommandEncoder();
  pass.encode(encoder);
  await expect(simulator.load(POINT_B)).rejects.toThrow('encoded but not submitted');
  device.queue.submit([encoder.finish()]);
  expect(new Float32Array(await gpu.read(output.buffer))).toEqual(frameA);

  await simulator.load(POINT_B);
  await gpu.submit(pass);
  expect(new Float32Array(await gpu.read(output.buffer))).toEqual(await simulator.channelData(POINT_B));
});

test("changes to a call's arguments or to a job's properties do not affect its result", async () => {
  const [scatterers, frame, mutatedAcquisition] = [POINT_A.slice(), frameA.slice(), structuredClone(acquisition)];
  const picture = { width: 1, height: 1, channels: 1, data: Uint8Array.of(255) };
  const pendingJobs = [
    createSimulator(device, SETUP, { picture }),
    createBeamformer(device, mutatedAcquisition, SETUP.imaging),
  ];
  picture.data.fill(0);
  mutatedAcquisition.transmits[0].startUs += 3;
  const [mutatedSimulator, mutatedBeamformer] = await Promise.all(pendingJobs);
  mutatedSimulator.acquisition.samples = 1;
  mutatedBeamformer.scan.rows = 1;
  const pending = [mutatedSimulator.channelData(scatterers), mutatedBeamformer.iq([frame])];
  scatterers.fill(0);
  frame.fill(0);
  expect(await Promise.all(pending)).toEqual([frameA, await beamformer.iq([frameA])]);
  expect((await mutatedSimulator.phantom())[3]).not.toBeCloseTo(0, 6);
  for (const job of [mutatedSimulator, mutatedBeamformer]) job.destroy();
});

test.each([
  [() => createSimulator(undefined, SETUP), 'device must be a GPUDevice, not undefined'],
  [() => createSimulator(Promise.resolve(device), SETUP), 'await it first'],
  [() => createSimulator(device), "setup must be a preset's name or an object"],
  [() => createSimulator(device, SETUP, { pictures: {} }), 'unknown key pictures'],
  [
    () => createSimulator(device, SETUP, { picture: { width: 2, height: 1, channels: 1, data: [1, 2] } }),
    'picture.data must be',
  ],
  [() => simulator.phantom({ seed: '1' }), 'id.seed must be an integer'],
  [() => simulator.load([0, 0, 5, 1]), 'scatterers must be a Float32Array'],
  [() => simulator.channelData(POINT_A, { sed: 1 }), 'unknown key sed'],
  [() => simulator.bmode(POINT_A, { whiteAmplitude: -1 }), 'whiteAmplitude must be a number'],
  [async () => simulator.bind(), 'options must be an object'],
  [() => plotBeam(null, SETUP), 'device must be a GPUDevice'],
  [() => plotBeam(device, SETUP, '0'), 'transmit must be'],
  [() => plotBeam(device, SETUP, 0, { signal: true }), 'signal must be an AbortSignal'],
  [() => createBeamformer({}, acquisition), 'device must be a GPUDevice'],
  [() => createBeamformer(device), 'acquisition must be an Acquisition'],
  [() => createBeamformer(device, { ...acquisition, channels: 2.5 }), 'channels: '],
  [() => createBeamformer(device, acquisition, { fnumber: 1 }), 'fnumber'],
  [() => createBeamformer(device, acquisition, { frames: 'two' }), 'frames must be a number'],
  [() => beamformer.bmode(frameA), 'frames must be an array of frames'],
  [() => beamformer.iq([frameA, frameA.subarray(1)]), `frames[1] must be a Float32Array of ${frameA.length} values`],
  [() => beamformer.bmode([frameA], { whiteEnvelope: 1 }), 'whiteEnvelope must be'],
  [() => beamformer.delayedChannels(frameA, { progress() {} }), 'unknown key progress'],
  [async () => beamformer.bind({ input: {}, outputs: {} }), 'unknown key outputs'],
  [() => readSetup({ preset: 'linear' }), 'nameOrFile must be a string'],
  [() => readScatterers(), 'file must be a string'],
  [() => readChannelData(), 'file must be a string'],
  [() => writeUff(createWorkspace().path('rf.uff'), { acquisition, readFrame: () => frameA }), 'source.frames must be'],
  [
    () => writeUff(createWorkspace().path('rf.uff'), { acquisition, frames: 1, readFrame: () => POINT_A }),
    'source.readFrame(0) must be',
  ],
])('the error names an invalid argument (%#)', async (call, message) => {
  await expect(call()).rejects.toThrow(message);
});
