// All parsers other than the image readers, each with a valid file to mutate.
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { decodeJson } from '../../src/data/schema.ts';
import { decodeChannelData } from '../../src/formats/channel/open.ts';
import { encodeUff } from '../../src/formats/channel/uff-writer.ts';
import { decodeNpy, encodeNpy } from '../../src/formats/images/npy-codec.ts';
import { decodeRegions } from '../../src/formats/regions.ts';
import { decodeSafetensors, encodeSafetensors } from '../../src/formats/safetensors.ts';
import { decodeScatterers } from '../../src/formats/scatterers.ts';
import { parseTargets } from '../../src/formats/targets.ts';
import { decodeDatasetManifest } from '../../src/jobs/dataset.ts';
import { decodeManifest } from '../../src/jobs/despeckle/manifest.ts';
import { decodeModel } from '../../src/nn/model.ts';
import { parseRecipe } from '../../src/nn/recipe.ts';
import { normalizeKeyCase } from '../../src/sim/setup/key-case.ts';
import { checkSetup, planSetup } from '../../src/sim/setup/plan.ts';
import { decodeCheckpoint } from '../../src/train/checkpoint.ts';
import { Random } from '../../src/util/random.ts';
import { createStoredArray, encodeHdf5, encodeMat5, encodeMat73 } from './writers.js';

export const readFixture = (name) => readFileSync(new URL(`../fixtures/version-1/${name}`, import.meta.url));

const createJsonParser = (parse) => (file) => parse(decodeJson(file));
const [CHANNELS, SAMPLES] = [4, 6];
const RF = Array.from({ length: CHANNELS * SAMPLES }, (_, index) => Math.sin(index));
const XS = [-1.5, -0.5, 0.5, 1.5].map((pitches) => 3e-4 * pitches);
const createZeros = (count) => Array(count).fill(0);
const MUST = {
  RF: createStoredArray([CHANNELS, SAMPLES], RF),
  param: { fs: 2e7, fc: 5e6, pitch: 3e-4, TXdelay: createStoredArray([CHANNELS, 1], createZeros(4)) },
};
const POINTS = {
  x_mm: createStoredArray([1, 2], [-1.5, 3]),
  z_mm: createStoredArray([1, 2], [20, 25]),
  amplitude: createStoredArray([1, 2], [1, 2]),
};

async function readRecording(file) {
  const { acquisition, frames, readFrame, close } = await decodeChannelData(file);
  try {
    return { acquisition, frames, last: readFrame(frames - 1) };
  } finally {
    close();
  }
}

async function createUffFile() {
  const setup = JSON.parse(readFixture('setup.json'));
  const { acquisition } = planSetup({ ...setup, receive: { ...setup.receive, samples: SAMPLES } });
  return encodeUff({
    acquisition,
    frames: 1,
    readFrame: () => new Float32Array(acquisition.channels * SAMPLES).fill(1),
  });
}

/** Disables the checksum, as in other programs' files, so that mutations reach the validation that follows it. */
const removeChecksum = (file) =>
  Buffer.from(
    Buffer.from(encodeSafetensors(decodeSafetensors(file)))
      .toString('latin1')
      .replace('"crc32"', '"crc00"'),
    'latin1',
  );

/**
 * `guard` specifies which mutations must be rejected or leave the result unchanged: `any` for a format with a checksum,
 * and `truncation` for one that declares its length.
 */
export const PARSERS = {
  model: { file: () => readFixture('model.safetensors'), parse: decodeModel, guard: 'any' },
  checkpoint: { file: () => readFixture('checkpoint.safetensors'), parse: decodeCheckpoint, guard: 'any' },
  'checkpoint with no checksum': {
    file: () => removeChecksum(readFixture('checkpoint.safetensors')),
    parse: decodeCheckpoint,
    guard: 'truncation',
  },
  npy: {
    file: () => encodeNpy(Float32Array.from(RF), [2, 3, 4]),
    parse: (file) => decodeNpy(file).read(),
    guard: 'truncation',
  },
  'scatterers, CSV': {
    file: () => 'A title\nx_mm;y_mm;z_mm;amplitude\n-1,5;0;20;1\n3;0,25;25;-2e-3\n',
    parse: decodeScatterers,
  },
  'scatterers, MAT': { file: () => encodeMat5(POINTS), parse: decodeScatterers, guard: 'truncation' },
  'scatterers, compressed MAT': {
    file: () => encodeMat5(POINTS, { compressed: true }),
    parse: decodeScatterers,
    guard: 'any',
  },
  'scatterers, MAT v7.3': { file: () => encodeMat73(POINTS), parse: decodeScatterers, guard: 'truncation' },
  'MUST, MAT': { file: () => encodeMat5(MUST), parse: readRecording, guard: 'truncation' },
  'MUST, compressed MAT': { file: () => encodeMat5(MUST, { compressed: true }), parse: readRecording, guard: 'any' },
  'MUST, MAT v7.3': { file: () => encodeMat73(MUST), parse: readRecording, guard: 'truncation' },
  UFF: { file: createUffFile, parse: readRecording, guard: 'truncation' },
  zea: {
    file: () =>
      encodeHdf5({
        data: { raw_data: createStoredArray([1, 1, SAMPLES, CHANNELS, 1], RF) },
        scan: {
          probe_geometry: createStoredArray(
            [CHANNELS, 3],
            XS.flatMap((x) => [x, 0, 0]),
          ),
          sampling_frequency: 2e7,
          center_frequency: 5e6,
          t0_delays: createStoredArray([1, CHANNELS], createZeros(4)),
        },
      }),
    parse: readRecording,
    guard: 'truncation',
  },
  PICMUS: {
    file: () =>
      encodeHdf5({
        US: {
          US_DATASET0000: {
            data: createStoredArray([1, CHANNELS, SAMPLES], RF, RF),
            probe_geometry: createStoredArray([3, CHANNELS], [...XS, ...createZeros(8)]),
            angles: 0.1,
            modulation_frequency: 5e6,
            sampling_frequency: 2e7,
            sound_speed: 1540,
          },
        },
      }),
    parse: readRecording,
    guard: 'truncation',
  },
  pybf: {
    file: () =>
      encodeHdf5({
        data: { rf_data: { frame_1: { shot_1: MUST.RF } }, tx_mode: { PW_1: 0 }, f_sampling: 2e7 },
        trans_params: { x_pitch: 3e-4, f_central: 5e6 },
      }),
    parse: readRecording,
    guard: 'truncation',
  },
  'regions, CSV': {
    file: () => 'file,name,role,x,y,width,height\na.png,"a, b",target,1,2,30,40\n',
    parse: decodeRegions,
  },
  'regions, JSON': {
    file: () => '[{"file":"a.png","role":"point","x":1,"y":2,"width":30,"height":40}]',
    parse: decodeRegions,
    guard: 'truncation',
  },
  setup: {
    file: () => JSON.stringify(JSON.parse(readFixture('setup.json'))),
    parse: createJsonParser((value) => checkSetup(normalizeKeyCase(value))),
    guard: 'truncation',
  },
  recipe: {
    file: () => JSON.stringify(decodeModel(readFixture('model.safetensors')).recipes[0]),
    parse: createJsonParser(parseRecipe),
    guard: 'truncation',
  },
  targets: {
    file: () =>
      '{"wireRows":[[[1,2],[3,4]]],"lesions":[{"centrePx":[5,6],"radiusPx":7,"contrastDb":-6}],"edges":[{"leftPx":1,"rightPx":9,"yPx":4,"clearPx":3}]}',
    parse: createJsonParser(parseTargets),
    guard: 'truncation',
  },
  'dataset manifest': {
    file: () => readFixture('dataset/manifest.json'),
    parse: decodeDatasetManifest,
    guard: 'truncation',
  },
  'directory manifest': {
    file: () => readFixture('despeckled/manifest.json'),
    parse: decodeManifest,
    guard: 'truncation',
  },
};

const EXTREME_WORDS = [0, 1, 0x7f, 0xffff, 0x10000, 0x0fffffff, 0x7fffffff, 0x80000000, 0xffffffff];
const EXTREME_TEXTS = [
  '0',
  '-1',
  '1e-300',
  '0.5',
  '1000',
  '4294967296',
  '1e308',
  '1e999',
  'null',
  '[]',
  '{}',
  '""',
  'true',
];

/** Applies one mutation, selected by `seed`. */
function mutateFile(file, seed) {
  const random = new Random(seed);
  const drawIndex = (count) => Math.min(Math.floor(random.uniform(0, count)), count - 1);
  const pickItem = (items) => items[drawIndex(items.length)];
  // HDF5 files are mostly padding.
  const byteOffset = pickItem([...file.keys()].filter((index) => file[index] !== 0));
  const spliceFile = (start, removed, added) =>
    Buffer.concat([file.subarray(0, start), added, file.subarray(start + removed)]);
  const kinds = {
    truncate: () => Buffer.from(file.subarray(0, byteOffset)),
    bit: () => spliceFile(byteOffset, 1, Uint8Array.of(file[byteOffset] ^ (1 << drawIndex(8)))),
    byte: () => spliceFile(Math.min(byteOffset + drawIndex(4), file.length - 1), 1, Uint8Array.of(drawIndex(256))),
    word: () =>
      spliceFile(byteOffset - (byteOffset % 4), 4, new Uint8Array(Uint32Array.of(pickItem(EXTREME_WORDS)).buffer)),
    repeat: () => spliceFile(byteOffset, 0, file.subarray(byteOffset, byteOffset + 1 + drawIndex(32))),
    number() {
      const { 0: text = '', index = byteOffset } =
        pickItem([...file.toString('latin1').matchAll(/-?\d[\d.e-]*/g)]) ?? {};
      const replacement = pickItem(EXTREME_TEXTS);
      return spliceFile(index, text.length, Buffer.from(replacement.padEnd(text.length)));
    },
  };
  const kind = pickItem(Object.keys(kinds));
  return { kind, damaged: kinds[kind]() };
}

/** Returns a function that parses the mutation for a seed, and describes the parser's failure, if any. */
export async function createFuzzer(name) {
  const { file: createFile, parse, guard } = PARSERS[name];
  const file = Buffer.from(await createFile());
  const intact = await parse(Buffer.from(file));
  return async (seed) => {
    const { kind, damaged } = mutateFile(file, seed);
    let result;
    try {
      result = await parse(damaged);
    } catch (error) {
      // A built-in JavaScript error indicates missing validation, and is not a useful message.
      const isDeliberate =
        error instanceof Error &&
        /\w/.test(error.message) &&
        !(error instanceof TypeError) &&
        !/^(Invalid|Array buffer|Maximum call|Offset is|Cannot read|memory access|Aborted)/.test(
          error.message.replace(/^Invalid (input|option).*/s, 'schema'),
        );
      return isDeliberate ? undefined : `${kind}: unexplained: ${String(error).slice(0, 200)}`;
    }
    const guarded = guard === 'any' || (guard === 'truncation' && kind === 'truncate');
    return guarded && !isDeepStrictEqual(result, intact) ? `${kind}: silently misread` : undefined;
  };
}
