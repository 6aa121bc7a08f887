// Systems that cannot load Dawn, drivers that compute wrongly, and browsers that complete work late.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkKernels } from '../../src/jobs/self-check/run.ts';
import { buildWithBackend, choosePath } from '../../src/kernels/nn/backend.ts';
import { spread } from '../../src/kernels/nn/resample.ts';
import { explainLoadFailure } from '../../src/node/dawn-loader.ts';
import { openDevice } from '../../src/node/device.ts';
import { listInstalledDrivers } from '../../src/node/software-driver.ts';
import { setAdapterInfo } from '../../src/runtime/capabilities.ts';
import { waitForDevice } from '../../src/runtime/wait.ts';
import { createWorkspace } from '../support/cli.js';
import { fullDevice, requireBackend, TARGETS } from '../support/gpu.js';
import { uploadTensor } from '../support/tensors.js';
import { runOnDevice } from '../support/toolkit.js';

const OLD_LIBSTDCXX = "/lib64/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by dawn.node)";
const LINUX = { platform: 'linux', arch: 'x64', glibcVersion: '2.34' };
const matrixTarget = TARGETS.find(({ name }) => name === 'matrix');

test.each([
  [LINUX, OLD_LIBSTDCXX, 'libstdc++ of GCC 12 or later; run "speckless setup"'],
  [{ ...LINUX, installedLibstdcxx: '/lib.so' }, OLD_LIBSTDCXX, 'set LD_PRELOAD=/lib.so'],
  [{ ...LINUX, glibcVersion: '2.28' }, OLD_LIBSTDCXX, 'glibc 2.34 or later, and this system has 2.28; use'],
  [{ ...LINUX, glibcVersion: '2.31' }, "libc.so.6: version `GLIBC_2.34' not found", 'this system has 2.31'],
  [{ ...LINUX, glibcVersion: undefined }, 'Error loading shared library ld-linux-x86-64.so.2', 'has no glibc'],
  [{ ...LINUX, arch: 'ppc64' }, "Cannot find module 'dawn.node'\nRequire stack:", 'no binary for linux on ppc64'],
  [LINUX, "Cannot find module 'webgpu'\nRequire stack:", 'the package webgpu is missing'],
  [LINUX, 'dawn.node: file too short\nat dlopen', 'does not load: dawn.node: file too short'],
  [{ platform: 'darwin' }, 'dlopen(dawn.node): Symbol not found: _OBJC_CLASS_$_MTLLogStateDescriptor\n', 'macOS 15'],
  [{ platform: 'win32', arch: 'x64' }, 'The specified module could not be found.\r\ndawn.node', 'vc_redist.x64.exe'],
])('a failure to load Dawn gets one line with its remedy: %j, %j', (host, loaderMessage, remedy) => {
  const { message } = explainLoadFailure(new Error(loaderMessage), host);
  expect(message).toContain(remedy);
  expect(message).not.toMatch(/[\r\n]/);
});

describe.runIf(process.platform === 'linux')('with an old libstdc++', () => {
  /** A workspace whose commands load Dawn only when a libstdc++ is preloaded. */
  function createOldSystem() {
    const commandWorkspace = createWorkspace();
    writeFileSync(
      commandWorkspace.path('hook.mjs'),
      `const { dlopen } = process;
      process.dlopen = (module, file, ...flags) => {
        if (file.endsWith('dawn.node') && !process.env.LD_PRELOAD) throw new Error(${JSON.stringify(OLD_LIBSTDCXX)});
        return dlopen(module, file, ...flags);
      };`,
    );
    const env = { NODE_OPTIONS: `--import=${pathToFileURL(commandWorkspace.path('hook.mjs'))}`, LD_PRELOAD: '' };
    return { ...commandWorkspace, run: (args, changes) => commandWorkspace.run(args, { ...env, ...changes }) };
  }
  const sample = resolve('examples/sample.png');

  test('help and file commands work, and a GPU job gives the remedy', async () => {
    const { run } = createOldSystem();
    const results = await Promise.all([
      run(['--help']),
      run(['info', sample]),
      run(['despeckle', sample, '-o', 'a.png']),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 0, 1]);
    expect(results[2].stderr).toMatch(/^speckless: .*Dawn.* does not load: .*run "speckless setup" to install it\n$/);
  });

  test('setup installs one, and later commands preload it', async () => {
    const { run, path } = createOldSystem();
    const systemLibrary = /\S*libstdc\+\+\.so\S*/.exec(readFileSync('/proc/self/maps', 'utf8'))[0];
    mkdirSync(path('bin'));
    writeFileSync(
      path('bin/micromamba'),
      `#!/bin/sh\nmkdir -p "$5/lib" && ln -s ${systemLibrary} "$5/lib/libstdc++.so.6"`,
      { mode: 0o755 },
    );
    mkdirSync(path('home'));
    for (const { name, manifest } of listInstalledDrivers()) symlinkSync(dirname(manifest), path(`home/${name}`));
    const env = { SPECKLESS_HOME: path('home'), PATH: `${path('bin')}:${process.env.PATH}` };
    expect(await run(['setup'], env)).toMatchObject({ code: 0, stderr: expect.stringContaining('newer libstdc++') });
    expect(await run(['info'], env)).toMatchObject({ code: 0, stdout: expect.stringContaining('Adapter:') });
  });
});

/** A device whose shaders are rewritten, as a faulty driver's might be. */
async function openFaultyDevice(rewrite) {
  const device = await openDevice({ device: process.env.SPECKLESS_TEST_DEVICE });
  const createShaderModule = device.createShaderModule.bind(device);
  device.createShaderModule = ({ label, code }) => createShaderModule({ label, code: rewrite(code, label) });
  return device;
}

test('the self-check fails only the kernel family that a driver miscomputes', async () => {
  const device = await openFaultyDevice((code, label) =>
    label === 'bilateral' ? code.replaceAll('params.tonal', '(1.1 * params.tonal)') : code,
  );
  const results = await checkKernels(device);
  expect(results.length).toBeGreaterThan(12);
  // After a deliberate change to what a kernel computes, run scripts/record-references.ts.
  expect(results.filter(({ passed }) => !passed).map(({ name }) => name)).toEqual(['bilateral']);
});

test.for([
  ['right', (code) => code, 'matrix'],
  ['wrong', (code) => code.replaceAll('Right, col_major', 'Right, row_major'), 'portable'],
  ['invalid', (code) => code.replaceAll('subgroupMatrixLoad', 'missing'), 'portable'],
])(
  'the default backend depends on whether subgroup matrices are correct: %s',
  async ([, rewrite, expected], context) => {
    requireBackend(context, matrixTarget.path);
    const { size, maxSubgroupSize } = matrixTarget.path;
    const device = await openFaultyDevice(rewrite);
    // A minimum subgroup size of 1 selects the smallest tile, which a CPU driver compiles in seconds.
    const config = { componentType: 'f16', resultComponentType: 'f32', M: size, N: size, K: size };
    setAdapterInfo(device, {
      device: 'gpu',
      subgroupMinSize: 1,
      subgroupMaxSize: maxSubgroupSize,
      subgroupMatrixConfigs: [config],
    });
    expect(await buildWithBackend(device, 'auto', async ({ name }) => name)).toBe(expected);
    expect([choosePath(device).name, choosePath(device, 'matrix').name]).toEqual([expected, 'matrix']);
  },
);

test.for([
  [65_000, 0],
  [-65_510, 1],
])('an f16 gradient of %i, which stays finite, sets the overflow flag to %i', async ([scale, expected], context) => {
  requireBackend(context, matrixTarget.path);
  await runOnDevice(fullDevice, async (gpu) => {
    const uploadOne = () =>
      uploadTensor(gpu, matrixTarget.path, { images: 1, width: 1, height: 1, channels: 1, values: [1] });
    const overflowed = gpu.buffers.allocate(4);
    await gpu.run(spread(uploadOne(), { tensor: uploadOne(), overflowed }, { scale }));
    expect([...new Uint32Array(await gpu.readBytes(overflowed))]).toEqual([expected]);
  });
});

test('in Firefox, a wait submits until the GPU completes, and then stops', async () => {
  vi.stubGlobal('navigator', { userAgent: 'Mozilla/5.0 Gecko/20100101 Firefox/153.0' });
  onTestFinished(() => vi.unstubAllGlobals());
  const { promise, resolve: complete } = Promise.withResolvers();
  const submit = vi.fn(() => submit.mock.calls.length === 3 && complete('mapped'));
  expect(await waitForDevice({ queue: { submit } }, promise)).toBe('mapped');
  await new Promise((resolve) => setTimeout(resolve, 10));
  expect(submit.mock.calls).toEqual([[[]], [[]], [[]]]);
});
