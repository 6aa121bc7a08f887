import { copyFileSync, existsSync, linkSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { despeckleImage, readImage, writeImage } from '../../src/node/index.ts';
import { createWorkspace } from '../support/cli.js';
import { fullDevice } from '../support/gpu.js';
import { requireOrSkip } from '../support/required.js';

const SAMPLE = resolve('examples/sample.png');
const OTHER_SIZE_IMAGE = resolve('docs/before-after.png');
const MODEL = resolve('models/default.safetensors');
const haveSameBytes = (a, b) => Buffer.from(a.buffer).equals(Buffer.from(b.buffer));

test.each([8, 16])('despeckle writes the same pixels as despeckleImage, at %i bits', async (bits) => {
  const { path, run } = createWorkspace();
  const sample = await readImage(SAMPLE);
  const image = bits === 8 ? sample : { ...sample, data: Uint16Array.from(sample.data, (level) => level * 257) };
  await writeImage(path('a scan.PNG'), image);
  const { code, stdout } = await run([
    'despeckle',
    'a scan.PNG',
    '-o',
    'new/clean.png',
    '--blend',
    '0.5',
    '--model',
    MODEL,
    '--side-by-side',
    'both.png',
    '--json',
  ]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ output: 'new/clean.png', width: image.width });
  expect(
    haveSameBytes(
      (await readImage(path('new/clean.png'))).data,
      (await despeckleImage(fullDevice, image, { blend: 0.5 })).data,
    ),
  ).toBe(true);
  expect((await readImage(path('both.png'))).width).toBeGreaterThan(2 * image.width);
});

describe('a failure prints one line, exits with 1 and writes no file', () => {
  const png = readFileSync(SAMPLE);
  const model = readFileSync(MODEL);

  test.each([
    ['a missing file', {}, ['gone.png'], 'gone.png: no such file or directory'],
    ['a mask of another size', {}, [SAMPLE, '--mask', OTHER_SIZE_IMAGE], `${OTHER_SIZE_IMAGE}: the mask is`],
    ['an empty file', { 'in.png': '' }, ['in.png'], 'in.png: not a PNG image'],
    ['text', { 'in.png': 'hello' }, ['in.png'], 'in.png: not a PNG image'],
    ['a truncated image', { 'in.png': png.subarray(0, 9000) }, ['in.png'], 'in.png: the PNG is truncated'],
    ['a corrupt image', { 'in.png': png.with(9000, png[9000] ^ 1) }, ['in.png'], 'in.png: the PNG is damaged'],
    ['a truncated model', { m: model.subarray(0, 90_000) }, [SAMPLE, '--model', 'm'], 'm: the file is truncated'],
    [
      'a corrupt model',
      { m: model.with(90_000, model[90_000] ^ 1) },
      [SAMPLE, '--model', 'm'],
      'm: the file is damaged',
    ],
    ['an image as the model', { m: png }, [SAMPLE, '--model', 'm'], 'm: not a safetensors file'],
    ['an existing output', { 'out.png': 'mine' }, [SAMPLE], 'out.png: already exists; use --force'],
  ])('%s', async (_name, files, args, message) => {
    const { directory, path, run } = createWorkspace();
    for (const [name, contents] of Object.entries(files)) writeFileSync(path(name), contents);
    const { code, stdout, stderr } = await run(['despeckle', ...args, '-o', 'out.png']);
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr.split('\n')).toEqual([expect.stringContaining(`speckless: ${message}`), '']);
    expect(readdirSync(directory)).toEqual(Object.keys(files));
    for (const [name, contents] of Object.entries(files))
      expect(readFileSync(path(name)).equals(Buffer.from(contents))).toBe(true);
  });

  test
    .runIf(process.platform === 'linux')
    .each([['despeckle', SAMPLE, '-o', 'out.png'], ['train', '-o', 'out'], ['info']])(
    '%s with no adapter',
    async (...args) => {
      const { directory, run } = createWorkspace();
      const { code, stderr } = await run(args, { VK_DRIVER_FILES: 'none.json' });
      expect(code).toBe(1);
      expect(stderr).toMatch(/^speckless: no WebGPU adapter was found; .+\n$/);
      expect(readdirSync(directory)).toEqual([]);
    },
  );
});

test('--force replaces an output, but never an input, under any name', async () => {
  const { path, run } = createWorkspace();
  copyFileSync(SAMPLE, path('in.png'));
  linkSync(path('in.png'), path('alias.png'));
  writeFileSync(path('old.png'), 'old');
  expect((await run(['despeckle', 'in.png', '-o', 'alias.png', '--force'])).stderr).toMatch(
    /inputs are never replaced/,
  );
  expect((await run(['despeckle', 'in.png', '-o', 'old.png', '--force'])).code).toBe(0);
  expect((await readImage(path('old.png'))).channels).toBe(1);
});

test.each([
  [['despeckle', SAMPLE]],
  [['despeckle', SAMPLE, '-o', 'out.bmp']],
  [['despeckle', '.', '-o', 'out.png']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--shard', '1/2']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--range', '7,7']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--sigma', '7']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--save-mask', './out.png']],
  [['despeckle', '-', '-o', '-']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--blend', '1.5']],
  [['despeckle', SAMPLE, '-o', 'out.png', '--blend', '0,5']],
  [['train', '-o', 'm', '--steps', '2.5']],
  [['train', '-o', 'm', '--network', 'paper', '--model', 'default']],
  [['polish']],
])('a usage error exits with 2: %j', async (args) => {
  expect(await createWorkspace().run(args)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/^speckless: /),
  });
});

test('info describes a file, and the adapter that --device selects', async () => {
  const { run } = createWorkspace();
  const info = async (...args) => JSON.parse((await run(['info', '--json', ...args])).stdout);
  const { width, height } = await readImage(SAMPLE);
  expect(await info(SAMPLE)).toMatchObject({ width, height, frames: 1, channels: 1, bitDepth: 8, spacingMm: null });
  const defaultInfo = await info();
  expect(await info('--device', '0')).toEqual(defaultInfo);
  expect(await info('--device', defaultInfo.adapters[0].toUpperCase())).toEqual(defaultInfo);
  if (defaultInfo.software)
    expect(await info('--device', 'software')).toMatchObject({ software: true, kernels: 'portable' });
  expect(await run(['info', '--device', 'abacus'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no adapter matches "abacus"; there are 0: /),
  });
});

test('SwiftShader is the default only where there is no other adapter', async (context) => {
  const manifest = '/usr/lib/chromium/vk_swiftshader_icd.json';
  requireOrSkip(context, existsSync(manifest), "Debian's chromium");
  const { run } = createWorkspace();
  const info = async (env, ...args) => JSON.parse((await run(['info', '--json', ...args], env)).stdout);
  const defaultInfo = await info({});
  const added = { VK_ADD_DRIVER_FILES: manifest };
  const both = await info(added);
  expect([both.adapter, both.adapters[0]]).toEqual([defaultInfo.adapter, defaultInfo.adapters[0]]);
  context.skip(Boolean(process.env.VK_DRIVER_FILES), 'VK_DRIVER_FILES hides added drivers');
  expect((await info(added, '--device', 'swiftshader')).adapter).toMatch(/swiftshader/);
});

test('setup installs nothing if an adapter exists', async () => {
  expect(JSON.parse((await createWorkspace().run(['setup', '--json'])).stdout).installed).toBe(null);
});

test.runIf(process.platform === 'linux')(
  'setup names the packages to install if no package manager is available',
  async () => {
    const { directory, run } = createWorkspace();
    const { code, stderr } = await run(['setup'], {
      SPECKLESS_HOME: directory,
      PATH: directory,
      VK_DRIVER_FILES: 'none.json',
    });
    expect(code).toBe(1);
    expect(stderr).toMatch(/micromamba: not found; apt-get: not found.*mesa-vulkan-drivers/);
    expect(readdirSync(directory)).toEqual([]);
  },
);

test('setup reports an unwritable SPECKLESS_HOME, not a package manager error', async () => {
  const { path, run } = createWorkspace();
  writeFileSync(path('file'), '');
  expect(await run(['setup', '--driver', 'lavapipe'], { SPECKLESS_HOME: path('file/home') })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^speckless: .*file is not a directory; set SPECKLESS_HOME/),
  });
});
