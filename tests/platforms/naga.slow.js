// Firefox compiles WGSL with naga, which is stricter than Dawn in places. Deno has the same compiler.
import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { EXPORTED_KERNELS } from '../../scripts/wgsl/exported-kernels.ts';
import { choosePath } from '../../src/kernels/nn/backend.ts';
import * as generated from '../../src/kernels/shaders.generated.ts';
import { listInstalledDrivers } from '../../src/node/software-driver.ts';
import { H100_INFO, openNullDevice } from '../support/null-device.js';
import { requireOrSkip } from '../support/required.js';
import { SHADER_JOBS } from './shader-jobs.js';

/** Reads `[label, code]` pairs, and prints the labels of those that do not compile, with the reasons. */
const VALIDATOR = `
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const failures = [];
  for (const [label, code] of await new Response(Deno.stdin.readable).json()) {
    device.pushErrorScope('validation');
    device.createShaderModule({ code });
    const error = await device.popErrorScope();
    if (error) failures.push({ label, message: error.message });
  }
  console.log(JSON.stringify(failures));`;

async function collectShaders() {
  const labelsByCode = new Map(EXPORTED_KERNELS.map(({ name, example }) => [example.source(), name]));
  for (const isFallbackAdapter of [false, true]) {
    const { device } = await openNullDevice({ ...H100_INFO, isFallbackAdapter, subgroupMatrixConfigs: [] });
    const createShaderModule = device.createShaderModule.bind(device);
    device.createShaderModule = (descriptor) => {
      labelsByCode.set(descriptor.code, descriptor.label);
      return createShaderModule(descriptor);
    };
    for (const { run } of SHADER_JOBS) await run(device, choosePath(device));
  }
  return Array.from(labelsByCode, ([code, label]) => [label, code]);
}

const shaders = await collectShaders();

test('the jobs compile every shader, except those of the matrix and vector backends', () => {
  const compiledNames = new Set(shaders.map(([label]) => label));
  const names = Object.values(generated).flatMap(({ bindings, name }) => (bindings ? name : []));
  const isPortable = (name) => !/_(matrix|vector)$|^(transform_weights|tabulate_phasors)$/.test(name);
  expect(names.length).toBeGreaterThan(80);
  expect(names.filter((name) => isPortable(name) && !compiledNames.has(name))).toEqual([]);
});

test('naga accepts every portable shader', async (context) => {
  requireOrSkip(context, spawnSync('deno', ['--version']).status === 0, 'deno (conda-forge has it)');
  const [driver] = listInstalledDrivers();
  const { stdout, stderr, status } = spawnSync('deno', ['eval', '--unstable-webgpu', VALIDATOR], {
    input: JSON.stringify([...shaders, ['invalid', 'fn main() { let a: u32 = 1.5; }']]),
    encoding: 'utf8',
    env: { ...process.env, ...(driver && { VK_ADD_DRIVER_FILES: driver.manifest, LD_PRELOAD: driver.loader }) },
  });
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout)).toEqual([{ label: 'invalid', message: expect.any(String) }]);
});
