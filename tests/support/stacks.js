import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect } from 'vitest';
import { SAMPLE_ARRAYS } from '../../src/data/stack.ts';
import { bytesSource, createStackBlob, openStack } from '../../src/formats/formats.ts';
import { createDataset, encodeDataset } from '../../src/formats/images/dicom/dataset.ts';
import { describeStack } from '../../src/formats/images/samples.ts';
import { createStackFile, openStackFile } from '../../src/node/stack-files.ts';
import { DATA_DIRECTORY, requireData, requireOrSkip } from './required.js';

export const viewAsBuffer = (samples) => Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength);

/** Concatenates frames as bytes, which compare quickly and treat NaN as equal to itself. */
export const concatFrames = (frames) => Buffer.concat(frames.map(viewAsBuffer));

/** Creates a stack with pseudorandom samples that use the high bits of their type. */
export function createTestStack(fields = {}) {
  const info = describeStack({ width: 13, height: 7, channels: 1, sampleType: 'uint8', ...fields });
  const length = info.width * info.height * info.channels;
  const frames = Array.from({ length: info.frames }, (_, frame) =>
    SAMPLE_ARRAYS[info.sampleType].from(
      { length },
      (_, index) => Math.imul(frame * length + index + 1, 0x9e3779b1) / 3,
    ),
  );
  return { info, frames };
}

async function loadFrames(stack) {
  const frames = [];
  for await (const frame of stack.frames()) frames.push(frame);
  return { ...stack, frames };
}

export const decodeStack = async (bytes) => loadFrames(await openStack(bytesSource(bytes)));

export async function readStack(path) {
  const file = await openStackFile(path);
  return loadFrames(file).finally(file.close);
}

async function writeFrames(writer, frames) {
  for (const frame of frames) await writer.append(frame);
  await writer.finish();
  return writer;
}

export async function encodeStack(stack, format, options) {
  const writer = await writeFrames(
    await createStackBlob(stack, { format, description: 'test', ...options }),
    stack.frames,
  );
  return Buffer.from(await writer.blob().arrayBuffer());
}

export const writeStack = async (path, stack) =>
  writeFrames(await createStackFile(path, stack, { description: 'test' }), stack.frames);

export const getSamplePath = (name) => join(DATA_DIRECTORY, 'formats', name);

/** Lists the reference files, each with the values that independent readers report. */
export function listSampleFiles(context) {
  requireData(context);
  return Object.entries(JSON.parse(readFileSync(getSamplePath('expected.json'), 'utf8')).files);
}

export const PATIENT = 'Secret^Name';

/** An ultrasound image of 4 x 2 pixels. `tail` follows the attributes. */
export function createDicomFile(values = {}, { syntax = '1.2.840.10008.1.2.1', tail = [] } = {}) {
  const dataset = createDataset({
    ...{
      SOPClassUID: '1.2.840.10008.5.1.4.1.1.6.1',
      SOPInstanceUID: '1.2.3.4',
      SeriesInstanceUID: '1.2.3',
      StudyInstanceUID: '1.2',
    },
    ...{
      PatientName: PATIENT,
      Modality: 'US',
      ImageType: 'ORIGINAL\\PRIMARY',
      Columns: 4,
      Rows: 2,
      SamplesPerPixel: 1,
    },
    ...{
      PhotometricInterpretation: 'MONOCHROME2',
      BitsAllocated: 8,
      BitsStored: 8,
      HighBit: 7,
      PixelRepresentation: 0,
    },
    PixelData: Uint8Array.of(1, 2, 3, 4, 5, 6, 7, 8),
    ...values,
  });
  const meta = encodeDataset(createDataset({ TransferSyntaxUID: syntax }), true);
  return Buffer.concat([Buffer.alloc(128), Buffer.from('DICM'), meta, encodeDataset(dataset, true), ...tail]);
}

/** Runs a program and returns its output. Skips the test if the program is not installed. */
export function runTool(context, name, args, { mayFail = false } = {}) {
  const { error, status, stdout, stderr } = spawnSync(name, args, { encoding: 'utf8', maxBuffer: 2 ** 28 });
  requireOrSkip(context, error?.code !== 'ENOENT', `${name} (see .ci/run)`);
  if (status !== 0 && !mayFail) throw new Error(`${name} ${args.join(' ').slice(0, 200)}: ${stderr}`);
  return { stdout, stderr };
}

const PYTHON = process.env.SPECKLESS_PYTHON ?? '/usr/bin/python3';
const PYTHON_IMPORTS = 'import hashlib, json, sys, nibabel, numpy, pydicom, tifffile\nfrom PIL import Image\n';

/**
 * Runs a script with the independent readers imported and `params` as a Python variable, and parses its
 * JSON output.
 */
export function runPython(context, script, params) {
  const program = `${PYTHON_IMPORTS}params = json.loads(sys.argv[1])\n${script}`;
  const { stdout, stderr } = runTool(context, PYTHON, ['-c', program, JSON.stringify(params)], { mayFail: true });
  requireOrSkip(
    context,
    !stderr.includes('ModuleNotFoundError'),
    'pydicom, tifffile, nibabel, Pillow and VTK (see .ci/run)',
  );
  if (stderr.includes('Traceback')) throw new Error(stderr);
  return JSON.parse(stdout || 'null');
}

/** Corrupts or truncates a file. Decoding must return frames of the declared size, or throw a deliberate error. */
export async function expectSurvivesDamage(file, numRuns) {
  const position = fc.oneof(fc.nat(file.length - 1), fc.nat(Math.min(file.length - 1, 1200)));
  const change = fc.tuple(position, fc.oneof(fc.nat(255), fc.constantFrom(0, 0x39, 0x7f, 0xff)));
  const cut = fc.oneof({ weight: 4, arbitrary: fc.constant(file.length) }, { weight: 1, arbitrary: position });
  const property = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 4 }), cut, async (changes, length) => {
    const damaged = Buffer.from(file);
    for (const [byteOffset, value] of changes) damaged[byteOffset] = value;
    const outcome = await decodeStack(damaged.subarray(0, length)).catch((error) => ({ error }));
    if (outcome.error) {
      if (outcome.error.name !== 'Error' && !/limit|whole numbers/.test(outcome.error.message)) throw outcome.error;
      return;
    }
    const { width, height, channels, frames } = outcome.info;
    expect(outcome.frames.map((frame) => frame.length)).toEqual(Array(frames).fill(width * height * channels));
  });
  await fc.assert(property, { seed: 1, numRuns, endOnFailure: true });
}

/** Every truncation must be rejected. Every bit flip must be rejected or leave the result unchanged. */
export function expectNoSilentDamage(file, decode) {
  const intact = decode(file);
  const position = fc.oneof(fc.nat(file.length - 1), fc.nat(Math.min(file.length - 1, 4000)));
  const property = fc.property(position, fc.nat(7), (byteOffset, bit) => {
    expect(() => decode(file.slice(0, byteOffset))).toThrow();
    let decoded = intact;
    try {
      decoded = decode(file.map((byte, index) => (index === byteOffset ? byte ^ (1 << bit) : byte)));
    } catch (error) {
      expect(error.message).toMatch(/\w/);
    }
    if (decoded !== intact) expect(decoded).toEqual(intact);
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
}
