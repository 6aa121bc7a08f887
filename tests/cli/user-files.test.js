// A command removes only files that it wrote, and only after their replacements exist.
// biome-ignore assist/source/organizeImports: the mocks in commands.js must be registered before any source module loads.
import { enterWorkspace, readTree, runCommand, writeFiles } from '../support/commands.js';
import { chmodSync, chownSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { encodePng } from '../../src/formats/images/png-codec.ts';

const FIXTURES = resolve('tests/fixtures/version-1');
const RECIPE = { steps: 4, batchSize: 1, cropPx: 32, learningRate: 1e-6, logEverySteps: 1, validationBatches: 1 };
const TRAIN = 'train --model in/model.safetensors --recipe in/recipe.json';
const SIMULATE = 'simulate --setup in/setup.json';
const EVALUATE = 'evaluate in/dataset --model in/model.safetensors --no-phantoms';
const STOP_AT_FIRST_CHECKPOINT = { operation: 'rename', callIndex: 1, code: 'SIGINT' };

const createGreyPng = (sizePx) =>
  encodePng({
    width: sizePx,
    height: sizePx,
    channels: 1,
    data: Uint8Array.from({ length: sizePx ** 2 }, (_, index) => index * 37),
  });

async function enterFixtures(contentsByPath) {
  const commandWorkspace = await enterWorkspace({ 'in/recipe.json': JSON.stringify(RECIPE), ...contentsByPath });
  cpSync(FIXTURES, 'in', { recursive: true });
  return commandWorkspace;
}

async function expectSuccess(commandLine) {
  const result = await runCommand(commandLine);
  expect(result.error, commandLine).toBeUndefined();
  return result;
}

async function expectRefusal(commandLine, message, fault) {
  const before = readTree('.');
  expect((await runCommand(commandLine, fault)).error).toMatch(message);
  expect(readTree('.')).toEqual(before);
}

/** Variant 0 is the earlier run. `namedOutputs` are on the command line, so `--force` may replace them. */
const COMMANDS = {
  'despeckle FILE': {
    namedOutputs: ['a.png', 'mask.png', 'both.png'],
    getCommandLine: (variant) =>
      `despeckle in/dataset/000${variant}-0.png -o out/a.png --save-mask out/mask.png --side-by-side out/both.png --method median --mask none`,
  },
  'despeckle DIRECTORY': {
    isResumable: true,
    getCommandLine: (variant) => `despeckle in/dataset -o out --method median --blend 0.${variant + 5}`,
  },
  'simulate FILE': {
    namedOutputs: ['a.png'],
    getCommandLine: (variant) => `${SIMULATE} -o out/a.png --seed ${variant}`,
  },
  'simulate DIRECTORY': {
    isResumable: true,
    getCommandLine: (variant) => `${SIMULATE} -o out --phantoms ${2 - variant} --instances ${1 + variant}`,
  },
  beamform: {
    namedOutputs: ['a.png'],
    setupCommandLine: `${SIMULATE} -o in/rf.npy`,
    getCommandLine: (variant) => `beamform in/rf.npy --setup in/setup.json -o out/a.png --pixel-mm 0.${variant + 1}`,
  },
  train: {
    isResumable: true,
    namedOutputs: ['a'],
    getCommandLine: (variant) => `${TRAIN} -o out/a --checkpoint-seconds 0 --seed ${variant}`,
  },
  evaluate: {
    namedOutputs: ['a.html'],
    getCommandLine: (variant) => `${EVALUATE} -o out/a.html --methods ${variant ? 'median' : 'none'}`,
  },
  export: {
    namedOutputs: ['a.onnx'],
    getCommandLine: (variant) => `export in/${variant ? 'checkpoint' : 'model'}.safetensors -o out/a.onnx`,
  },
  noise: {
    namedOutputs: ['a.png', 'mask.png'],
    getCommandLine: (variant) => `noise in/dataset/000${variant}-0.png --noise-image out/a.png --regions out/mask.png`,
  },
  reproduce: {
    isResumable: true,
    hasForce: false,
    // A finished run is recorded, so that only its report is made.
    earlierFiles: {
      'out/results.json': JSON.stringify({
        paper: 'oct',
        formatVersion: 1,
        seed: 1,
        runs: [{ members: [2, 2, 2], mean: 1, combiner: 1, closedForm: 3 }],
      }),
    },
    getCommandLine: (variant) => `reproduce --paper oct --scale 0.01 -o out --seed ${1 + variant}`,
  },
};

/** Names that resemble outputs, temporary files or manifests. */
const USER_FILE_NAMES = [
  ...['2024-01.png', '0000-0.png', '0000-1.png', '0001-0.png', '0007-interfaces.png', '00000-0.png', 'manifest.json'],
  ...[
    'a',
    'a.png',
    'mask.png',
    'a.html',
    'a.json',
    'a.csv',
    'a.onnx',
    'a.checkpoint',
    'a.log.jsonl',
    'a.data/0000-0.png',
  ],
  ...['results.json', 'run.json', 'report.csv', 'notes.txt', 'scans/0000-0.png', 'download.partial', '.hidden'],
];

const scenarios = fc.record({
  hasEarlierRun: fc.boolean(),
  userFileNames: fc.uniqueArray(fc.constantFrom(...USER_FILE_NAMES), { minLength: 3, maxLength: 10, size: 'max' }),
  fault: fc.option(
    fc.record({
      operation: fc.constantFrom('create', 'write', 'datasync', 'rename', 'device'),
      callIndex: fc.nat(3),
      code: fc.constantFrom('ENOSPC', 'EIO', 'SIGINT'),
    }),
    { nil: undefined, freq: 4 },
  ),
});

test.each(Object.keys(COMMANDS))(
  "%s leaves users' files and inputs intact under injected faults",
  async (commandName) => {
    const { getCommandLine, setupCommandLine, earlierFiles = {}, namedOutputs = [] } = COMMANDS[commandName];
    const { isResumable, hasForce = true } = COMMANDS[commandName];
    await enterFixtures(earlierFiles);
    if (setupCommandLine) await expectSuccess(setupCommandLine);
    await expectSuccess(getCommandLine(0));
    cpSync('out', 'earlier', { recursive: true });
    const inputs = readTree('in');
    const outcomes = new Set();

    async function checkScenario({ hasEarlierRun, userFileNames, fault }, force) {
      rmSync('out', { recursive: true, force: true });
      if (hasEarlierRun) cpSync('earlier', 'out', { recursive: true });
      const earlierNames = Object.keys(readTree('out'));
      const userNames = userFileNames.filter(
        (name) => !earlierNames.includes(name) && !(force && namedOutputs.includes(name)),
      );
      await writeFiles(Object.fromEntries(userNames.map((name) => [`out/${name}`, JSON.stringify({ owner: name })])));
      const before = readTree('out');
      const commandLine = hasForce ? `${getCommandLine(1)}${force ? ' --force' : ''}` : getCommandLine(force ? 0 : 1);
      const { error } = await runCommand(commandLine, fault);
      const after = readTree('out');

      outcomes.add(error === undefined ? 'success' : 'failure');
      expect(readTree('in')).toEqual(inputs);
      for (const name of userNames) expect(after[name], name).toBe(before[name]);
      expect(readdirSync('.', { recursive: true }).filter((name) => name.includes('.speckless'))).toEqual([]);
      if (!force) expect(after).toMatchObject(before);
      // A failed rename cannot undo those before it. Any other failure leaves a set of files all old.
      if (error && !isResumable && fault?.operation !== 'rename') expect(after).toEqual(before);
      const isObsolete = (name) =>
        commandName === 'simulate DIRECTORY' && after['0000-1.png'] && name.startsWith('0001');
      expect(earlierNames.filter((name) => !(name in after || isObsolete(name)))).toEqual([]);
    }
    const property = fc.asyncProperty(scenarios, async (scenario) => {
      for (const force of [false, true]) await checkScenario(scenario, force);
    });
    const replacement = { hasEarlierRun: true, userFileNames: ['2024-01.png', 'notes.txt'], fault: undefined };
    await fc.assert(property, { seed: 15, numRuns: 12, examples: [[replacement]] });
    expect(outcomes).toEqual(new Set(['success', 'failure']));
  },
);

describe('simulate --force', () => {
  test("refuses a user's manifest.json, without advising --force", async () => {
    await enterFixtures({ 'out/2024-01.png': 'scan', 'out/manifest.json': '{"patients":3}' });
    for (const flag of ['', ' --force'])
      await expectRefusal(`${SIMULATE} -o out${flag}`, /^out\/manifest.json: .*not written by this job(?!.*--force)/);
  });

  test('removes surplus images, except one that is its input', async () => {
    await enterFixtures();
    const echogenicityMap = encodePng({ width: 8, height: 8, channels: 1, data: new Uint8Array(64).fill(255) });
    await writeFiles({ 'in/dataset/0001-0.png': echogenicityMap });
    await expectSuccess(`${SIMULATE} -o in/dataset --picture in/dataset/0001-0.png --force`);
    expect(readFileSync('in/dataset/0001-0.png')).toEqual(Buffer.from(echogenicityMap));
    expect(existsSync('in/dataset/0001-1.png')).toBe(false);
  });

  test('marks a half-replaced dataset as unusable, and a rerun completes it', async () => {
    await enterFixtures();
    const commandLine = `${SIMULATE} --phantoms 1 --seed 7 -o`;
    await expectSuccess(`${commandLine} expected`);
    await runCommand(`${commandLine} in/dataset --force`, { operation: 'rename', callIndex: 2, code: 'EIO' });
    await expectRefusal(`${TRAIN} --data in/dataset -o model`, /manifest.json: some images are still an earlier/);
    expect(await expectSuccess(`${commandLine} in/dataset`)).toMatchObject({ kept: 1, written: 1 });
    expect(readTree('in/dataset')).toEqual(readTree('expected'));
  });
});

describe.each(['despeckle DIRECTORY', 'simulate DIRECTORY'])('%s --force', (commandName) => {
  const { getCommandLine } = COMMANDS[commandName];

  test.each([[['']], [[' --shard 1/2', ' --shard 2/2']]])(
    'refuses a result that was modified after the runs %j',
    async (shardFlags) => {
      await enterFixtures();
      for (const flag of shardFlags) await expectSuccess(getCommandLine(0) + flag);
      await writeFiles({ 'out/0000-0.png': createGreyPng(20) });
      // A rerun with the same settings keeps the file, and does not record it as a result.
      expect(await expectSuccess(getCommandLine(0))).toMatchObject({ written: 0 });
      await expectRefusal(`${getCommandLine(1)} --force`, /^out\/0000-0.png: was modified after this job wrote it/);
      rmSync('out/0000-0.png');
      await expectSuccess(`${getCommandLine(1)} --force`);
    },
  );
});

test('simulate --force keeps a surplus image that was modified', async () => {
  await enterFixtures();
  await expectSuccess(`${SIMULATE} -o out --phantoms 2 --instances 1`);
  await writeFiles({ 'out/0001-0.png': 'edited' });
  await expectSuccess(`${SIMULATE} -o out --phantoms 1 --instances 1 --force`);
  expect(readdirSync('out')).toEqual(['0000-0.png', '0000-interfaces.png', '0001-0.png', 'manifest.json']);
});

test('despeckle --force with a mask of the wrong size keeps every old result', async () => {
  await enterFixtures({ 'mask.png': createGreyPng(20) });
  await expectSuccess('despeckle in/dataset -o out --method median --mask none');
  await expectRefusal('despeckle in/dataset -o out --method median --mask mask.png --force', /files failed/);
});

describe('evaluate --force', () => {
  test('never replaces the targets of a scene', async () => {
    await enterFixtures({ 'scenes/s.json': '{"wires":[]}' });
    for (const [index, name] of ['s.png', 's.reference.png'].entries())
      cpSync(`in/dataset/0000-${index}.png`, `scenes/${name}`);
    await expectRefusal('evaluate scenes -o scenes/s.html --force', /^scenes\/s.json: .*never replaced/);
  });

  test.each([0, 1, 2])('on a disk that is full at file %i leaves the old report intact', async (callIndex) => {
    await enterFixtures();
    await expectSuccess(`${EVALUATE} -o a.html --methods none`);
    const fault = { operation: 'write', callIndex, code: 'ENOSPC' };
    await expectRefusal(`${EVALUATE} -o a.html --methods median --force`, /^a\.\w+: injected ENOSPC/, fault);
  });
});

describe('train', () => {
  async function stopRun(flags = '') {
    const result = await runCommand(`${TRAIN} -o m --checkpoint-seconds 0${flags}`, STOP_AT_FIRST_CHECKPOINT);
    expect(result).toMatchObject({ finished: false, error: undefined });
  }

  test.each([
    ['-o in/setup.json --setup in/setup.json', 'in/setup.json'],
    ['-o in/dataset/0000-1.png --data in/dataset', 'in/dataset/0000-1.png'],
    ['-o in/recipe.json', 'in/recipe.json'],
  ])('%s --force is refused', async (flags, path) => {
    await enterFixtures();
    await expectRefusal(`${TRAIN} ${flags} --force`, `${path}: is an input`);
  });

  test('--force keeps the checkpoint and log of a stopped run if the new run fails', async () => {
    await enterFixtures({ 'small/a-0.png': createGreyPng(20), 'small/a-1.png': createGreyPng(20) });
    await stopRun();
    await expectRefusal(`${TRAIN} -o m --force --data small`, /small|crop/);
    await expectRefusal(`${TRAIN} -o m --force --learning-rate 1e6`, /diverged/);
  });

  test("--resume refuses settings that differ from the checkpoint's", async () => {
    const { cropPx, ...withoutCrop } = RECIPE;
    await enterFixtures({
      'robust.json': JSON.stringify({ ...RECIPE, robustError: 0.1 }),
      'default-crop.json': JSON.stringify(withoutCrop),
    });
    await stopRun();
    for (const [flags, message] of [
      ['--model default', 'did not start from default'],
      ['--modality oct', 'has modality "ultrasound", not "oct"'],
      ['--recipe robust.json', 'has robustError unset, not 0.1'],
      ['--recipe default-crop.json', `has cropPx ${cropPx}, not`],
    ])
      await expectRefusal(`train -o m --resume ${flags}`, `m.checkpoint: this run ${message}`);
    expect(await expectSuccess(`${TRAIN} -o m --resume --modality ultrasound`)).toMatchObject({ finished: true });
  });

  test('--resume needs --force to replace another model at the output', async () => {
    await enterFixtures();
    await stopRun();
    cpSync('in/model.safetensors', 'm');
    await expectRefusal('train -o m --resume', /^m: already exists, and is not this run's result/);
    expect(await expectSuccess('train -o m --resume --force')).toMatchObject({ step: 4, finished: true });
  });

  test('--resume after the run has finished succeeds without work, unless the settings differ', async () => {
    await enterFixtures();
    const { validationLoss } = await expectSuccess(`${TRAIN} -o m --resume`);
    const rerun = await expectSuccess(`${TRAIN} -o m --resume`);
    expect(rerun).toMatchObject({ step: 4, finished: true, validationLoss });
    expect(rerun.callCounts).toEqual({});
    await expectRefusal(`${TRAIN} -o m --resume --steps 5`, /^m: already exists, from another run .*steps 4, not 5/);
    cpSync('in/model.safetensors', 'other');
    await expectRefusal('train -o other --resume', /^other: already exists/);
  });

  test('--resume repeats a finished ensemble, unless the settings differ', async () => {
    await enterFixtures();
    const commandLine = 'train --network ensemble --batch-size 16 -o m --resume --steps';
    await expectSuccess(`${commandLine} 2`);
    await expectSuccess(`${commandLine} 2`);
    await expectRefusal(`${commandLine} 3`, /^m: already exists/);
  });

  test('a run whose validation loss rises fails, and writes no model', async () => {
    await enterFixtures();
    await writeFiles({ 'in/recipe.json': JSON.stringify({ ...RECIPE, steps: 1, warmupSteps: 0, decayFraction: 0 }) });
    const { error } = await runCommand(`${TRAIN} -o m --learning-rate 0.005`);
    expect(error).toMatch(/^m: not written, because training made the model worse: the validation loss rose from/);
    expect(existsSync('m')).toBe(false);
  });

  test('--batch-size accepts the documented maximum of 4096', async () => {
    await enterFixtures({ m: 'taken' });
    await expectRefusal(`${TRAIN} -o m --batch-size 4096`, /^m: already exists/);
  });
});

describe.skipIf(process.platform === 'win32')('permissions', () => {
  const getMode = (path) => (statSync(path).mode & 0o777).toString(8);
  const FILE_JOB = 'despeckle in/dataset/0000-0.png --method median --mask none -o';

  async function enterWithModes(modesByPath) {
    const originalUmask = process.umask(0o022);
    await enterFixtures();
    for (const name of ['', ...readdirSync('in', { recursive: true })])
      chmodSync(`in/${name}`, statSync(`in/${name}`).isFile() ? 0o644 : 0o755);
    for (const [path, mode] of Object.entries(modesByPath)) chmodSync(path, mode);
    return { [Symbol.dispose]: () => process.umask(originalUmask) };
  }

  test.each([
    [0o644, 0o755, ['644', '755']],
    [0o640, 0o755, ['640', '750']],
    [0o600, 0o700, ['600', '700']],
    [0o644, 0o700, ['600', '700']],
  ])('an input of mode %d in a directory of mode %d gives %j', async (fileMode, directoryMode, expected) => {
    using _umask = await enterWithModes({ 'in/dataset/0000-0.png': fileMode, 'in/dataset': directoryMode });
    await expectSuccess(`${FILE_JOB} new/a.png`);
    expect(['new/a.png', 'new'].map(getMode)).toEqual(expected);
    await expectSuccess(`${EVALUATE} --methods none -o a.html`);
    expect(getMode('a.html')).toBe(expected[0]);
  });

  test('a directory job limits each file and subdirectory by its own input', async () => {
    using _umask = await enterWithModes({ 'in/dataset/0000-0.png': 0o600, 'in/dataset/0000-interfaces.png': 0o600 });
    cpSync('in/dataset/0001-0.png', 'in/dataset/open/private/a.png');
    chmodSync('in/dataset/open/private', 0o700);
    await expectSuccess('despeckle in/dataset -o out --method median');
    const expected = {
      ...{
        '': '755',
        '0000-0.png': '600',
        '0000-interfaces.png': '600',
        '0000-1.png': '644',
        'manifest.json': '600',
      },
      ...{ open: '755', 'open/private': '700', 'open/private/a.png': '600' },
    };
    expect(Object.fromEntries(Object.keys(expected).map((name) => [name, getMode(`out/${name}`)]))).toEqual(expected);
  });

  test.each([
    [0o644, '664'],
    [0o600, '600'],
  ])('--force over a file of mode 664, from an input of mode %d, gives %s', async (inputMode, expected) => {
    using _umask = await enterWithModes({ 'in/dataset/0000-0.png': inputMode });
    await expectSuccess(`${FILE_JOB} out/`);
    chmodSync('out/0000-0.png', 0o664);
    await expectSuccess(`${FILE_JOB} out/ --force --blend 0.5`);
    expect(getMode('out/0000-0.png')).toBe(expected);
    chmodSync('out/0000-0.png', 0o664);
    await expectSuccess(`${FILE_JOB} out/0000-0.png --force`);
    expect(getMode('out/0000-0.png')).toBe(expected);
  });

  test.runIf(process.getuid?.() === 0)(
    "the read permission of an input's group is not given to another group",
    async () => {
      using _umask = await enterWithModes({ 'in/dataset/0000-0.png': 0o640 });
      chownSync('in/dataset/0000-0.png', 0, 4321);
      await expectSuccess(`${FILE_JOB} a.png`);
      expect(getMode('a.png')).toBe('600');
    },
  );
});
