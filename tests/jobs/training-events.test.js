import { BinaryReader } from '@bufbuild/protobuf/wire';
import { expect, test } from 'vitest';
import { decodePng } from '../../src/formats/images/png-codec.ts';
import { createModel, defineNetwork, trainModel } from '../../src/index.ts';
import { createMemoryStore } from '../../src/jobs/memory-store.ts';
import { createEventFileWriter, openEventLog } from '../../src/jobs/training-events.ts';
import { baselineDevice } from '../support/gpu.js';
import { createRandomValues } from '../support/onnx.js';

/** CRC-32C, bit by bit, with TFRecord's mask. */
function computeMaskedCrc(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}

/** Returns the values of each field of a protobuf message, by field number. */
function decodeFields(bytes) {
  const [reader, fields] = [new BinaryReader(bytes), {}];
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    fields[number] = [
      ...(fields[number] ?? []),
      reader[{ 0: 'int32', 1: 'double', 2: 'bytes', 5: 'float' }[wireType]](),
    ];
  }
  return fields;
}

function decodeEvents(file) {
  const events = [];
  for (let offset = 0; offset < file.length;) {
    const end = offset + 12 + Number(file.readBigUInt64LE(offset));
    expect(file.readUInt32LE(offset + 8)).toBe(computeMaskedCrc(file.subarray(offset, offset + 8)));
    expect(file.readUInt32LE(end)).toBe(computeMaskedCrc(file.subarray(offset + 12, end)));
    const {
      2: [step],
      3: version,
      5: summary,
      7: sessionLog,
    } = decodeFields(file.subarray(offset + 12, end));
    const values = (summary ? decodeFields(summary[0])[1] : [])
      .map(decodeFields)
      .map(({ 1: tag, 2: scalar, 4: image }) => [String(tag), scalar?.[0] ?? decodePng(decodeFields(image[0])[4][0])]);
    events.push({
      step,
      version: version && String(version),
      isStart: !!sessionLog,
      values: Object.fromEntries(values),
    });
    offset = end + 4;
  }
  return events;
}

test('a run writes its losses, rate and samples as events, which do not change its result', async () => {
  const data = createRandomValues([2, 8, 8], 1, 0, 1);
  const labels = Uint8Array.from(data.subarray(0, 64), (value) => Math.floor(3 * value));
  const sample = { input: { shape: [2, 8, 8], data }, target: { shape: [1, 8, 8], data: labels } };
  const network = defineNetwork('classifier', (builder) => {
    builder.addOutput(builder.addConv(builder.addInput({ channels: 2 }), 3, { activation: 'none' }));
  });
  const schedule = {
    steps: 6,
    logEverySteps: 2,
    validateEveryLogs: 2,
    warmupSteps: 0,
    decayFraction: 0,
    learningRate: 0.01,
  };
  const options = {
    model: createModel(network),
    data: { samples: [sample], validation: [sample] },
    recipe: {
      ...schedule,
      loss: { name: 'softmaxCrossEntropy' },
      optimizer: 'adam',
      batchSize: 1,
      validationBatches: 1,
    },
  };
  const parts = [];
  const result = await trainModel(baselineDevice, {
    ...options,
    onTensorBoardEvents: (bytes) => void parts.push(bytes),
  });
  expect(result).toEqual(await trainModel(baselineDevice, options));

  const [header, start, ...events] = decodeEvents(Buffer.concat(parts));
  expect([header.version, start.isStart, start.step]).toEqual(['brain.Event:2', true, 0]);
  expect(events.map(({ step, values }) => [step, Object.keys(values).length])).toEqual([
    [0, 4],
    [2, 2],
    [4, 6],
    [6, 6],
  ]);
  const { values } = events.at(-1);
  expect(values).toMatchObject({
    'loss/training': Math.fround(result.loss),
    'loss/validation': Math.fround(result.validationLoss),
    learning_rate: Math.fround(0.01),
    'sample/input': { width: 8, height: 16, data: Uint8Array.from(data, (value) => Math.round(255 * value)) },
    'sample/target': { width: 8, height: 8, data: labels.map((label) => [0, 128, 255][label]) },
    'sample/output': { width: 8, height: 8 },
  });
  expect([0, 128, 255]).toEqual(expect.arrayContaining([...values['sample/output'].data]));
});

test('each run writes its own event file, and a resumed one discards the steps after its checkpoint', async () => {
  const store = createMemoryStore();
  for (const lastStep of [0, 7]) {
    const logEvents = await openEventLog(createEventFileWriter(store, 'runs/mine/'), undefined, lastStep);
    await logEvents({ step: 10, loss: 0.5 });
  }
  const names = await store.list('runs/mine');
  expect(names).toEqual(Array(2).fill(expect.stringMatching(/^events\.out\.tfevents\.\d{10}\./)));
  expect(decodeEvents(Buffer.from(await store.read(`runs/mine/${names[1]}`))).slice(1)).toMatchObject([
    { step: 8, isStart: true },
    { step: 10, values: { 'loss/training': 0.5 } },
  ]);
});
