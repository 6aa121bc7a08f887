// `speckless/kernels`, and the plain WGSL as an app in another language would use it: from its manifest alone.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { EXPORTED_KERNELS } from '../../scripts/wgsl/exported-kernels.ts';
import { formatReference } from '../../scripts/wgsl/write.ts';
import { bilateral, createPass, imageIn, loadSurface, median, regionOf, scratchImages } from '../../src/kernels.ts';
import { Random } from '../../src/util/random.ts';
import * as reference from '../reference/classical.js';
import { computeTensorError } from '../support/gpu.js';
import { createTrackedDevice } from '../support/resources.js';

const gpu = await createTrackedDevice();
const { device } = gpu;
const { kernels } = JSON.parse(readFileSync('dist/wgsl/manifest.json', 'utf8'));
const size = { width: 71, height: 19 };
const random = new Random(3);
const levels = Uint8Array.from({ length: 71 * 19 }, () => random.integer(0, 255));
const grey = Float32Array.from(levels, (level) => level / 255);
const SETTINGS = { windowPx: 5, sigmaPx: 1.5, rangeVariance: 0.05 };

function readStruct(structs, name, view, start = 0) {
  const entries = structs[name].members.map(({ name, offset, type }) => {
    if (structs[type]) return [name, readStruct(structs, type, view, start + offset)];
    const getter = { f: 'getFloat32', u: 'getUint32', i: 'getInt32' }[type.startsWith('vec') ? type.at(-1) : type[0]];
    const readComponent = (index) => view[getter](start + offset + 4 * index, true);
    return [
      name,
      type.startsWith('vec') ? Array.from({ length: type[3] }, (_, index) => readComponent(index)) : readComponent(0),
    ];
  });
  return Object.fromEntries(entries);
}

function computeWorkgroups({ workgroups, structs }, paramsBytes) {
  const scope = { ceil: Math.ceil, ...readStruct(structs, 'Params', new DataView(paramsBytes.buffer)) };
  return workgroups.map((count) => new Function(...Object.keys(scope), `return ${count}`)(...Object.values(scope)));
}

function createPipeline({ file, entryPoint, bindings }) {
  const entries = bindings.map(({ binding, kind, access }) => ({
    binding,
    visibility: GPUShaderStage.COMPUTE,
    ...(kind === 'storage-texture'
      ? { storageTexture: { format: 'rgba8unorm' } }
      : { buffer: { type: kind === 'storage' && access === 'read' ? 'read-only-storage' : kind } }),
  }));
  const module = device.createShaderModule({ code: readFileSync(`dist/wgsl/${file}`, 'utf8') });
  const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
  return device.createComputePipelineAsync({ layout, compute: { module, entryPoint } });
}

test.each(EXPORTED_KERNELS)(
  "$name compiles as described, and its workgroups are its launcher's",
  async ({ name, example }) => {
    const kernel = kernels.find((candidate) => candidate.name === name);
    await createPipeline(kernel);
    expect(kernel.structs.Params.size).toBe(example.params.length);
    expect(computeWorkgroups(kernel, example.params)).toEqual([...example.workgroups, 1, 1].slice(0, 3));
  },
);

test('the plain bilateral filter, driven by its manifest, matches the float64 reference', async () => {
  const kernel = kernels.find(({ name }) => name === 'bilateral');
  const params = new Uint8Array(kernel.structs.Params.size);
  const values = {
    size: Int32Array.of(size.width, size.height),
    radius: Int32Array.of(2),
    spatial: Float32Array.of(-Math.LOG2E / (2 * SETTINGS.sigmaPx ** 2)),
    tonal: Float32Array.of(-Math.LOG2E / (2 * SETTINGS.rangeVariance)),
  };
  for (const { name, offset } of kernel.structs.Params.members) params.set(new Uint8Array(values[name].buffer), offset);
  const buffers = {
    params: gpu.allocate(params.length, GPUBufferUsage.UNIFORM),
    source: gpu.createFilledBuffer(grey),
    destination: gpu.allocate(grey.byteLength),
  };
  device.queue.writeBuffer(buffers.params, 0, params);
  const pipeline = await createPipeline(kernel);
  const entries = kernel.bindings.map(({ binding, name }) => ({ binding, resource: { buffer: buffers[name] } }));
  await gpu.submit({
    encode(encoder) {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
      pass.dispatchWorkgroups(...computeWorkgroups(kernel, params));
      pass.end();
    },
  });
  const expected = reference.bilateral({ ...size, values: grey }, SETTINGS);
  expect(computeTensorError(new Float32Array(await gpu.read(buffers.destination)), expected)).toBeLessThan(1e-4);
});

test('launchers chain through scratch in one pass, which frees its buffers on destroy', async () => {
  const output = gpu.allocate(256 + grey.byteLength);
  const [loaded, smoothed] = [1, 2].map(() => scratchImages({ ...size, images: 1 }));
  const pass = await createPass(device, [
    loadSurface({ buffer: gpu.createFilledBuffer(levels, 5), offset: 5, format: 'uint8' }, loaded),
    bilateral(loaded, smoothed, SETTINGS),
    median(smoothed, imageIn(output, { ...size, offset: 256 }), { ROWS: 3, COLUMNS: 3, ZERO_PADDED: false }, 255),
  ]);
  await gpu.submit(pass);
  const values = reference.bilateral({ ...size, values: grey }, SETTINGS);
  const expected = reference.median({ ...size, values }, { windowPx: 3, shape: 'square' });
  expect(computeTensorError(new Float32Array(await gpu.read(output), 256), expected)).toBeLessThan(1e-4);

  pass.destroy();
  expect(gpu.alive.size).toBe(0);
  expect(() => pass.encode(device.createCommandEncoder())).toThrow('this pass has been destroyed');
  expect(() => imageIn(output, { ...size, offset: 4 })).toThrow('offset must be a multiple of 256, not 4');
  expect(() => imageIn(output, { ...size, offset: 512 })).toThrow('buffer must hold 5908 bytes, not 5652');
  expect(() => regionOf(gpu.allocate(4, GPUBufferUsage.UNIFORM))).toThrow('with the usage STORAGE');
});

test('the WGSL reference in the docs is current; npm run docs rewrites it', () => {
  expect(readFileSync('docs/kernels-wgsl.md', 'utf8')).toBe(formatReference());
});
