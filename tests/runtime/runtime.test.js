import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { createDespeckler, GpuError } from '../../src/index.ts';
import { blur, boxBlur } from '../../src/kernels/blur.ts';
import { scratchImages } from '../../src/kernels/images.ts';
import { createMatrixBackend } from '../../src/kernels/nn/backends/matrix.ts';
import { createPortableBackend } from '../../src/kernels/nn/backends/portable.ts';
import { describeForward, loadNetwork } from '../../src/nn/passes.ts';
import { getDefaultRecipe } from '../../src/nn/recipe.ts';
import { planArena } from '../../src/runtime/arena.ts';
import { Buffers, scratch } from '../../src/runtime/buffers.ts';
import { runWithErrorScopes, ShaderCompileError } from '../../src/runtime/errors.ts';
import { createPlans } from '../../src/runtime/plan.ts';
import { createPass } from '../../src/runtime/raw-pass.ts';
import { measurePlanMs } from '../../src/runtime/timing.ts';
import { SPECKLE_SOURCES } from '../../src/train/speckle-source.ts';
import { createTrainer } from '../../src/train/trainer.ts';
import { baselineDevice, fullDevice, openDeviceWithLimits } from '../support/gpu.js';
import { ALL_LAYERS_NETWORK, createRandomModel, FOLDING_NETWORK } from '../support/network.js';
import { createTrackedDevice } from '../support/resources.js';
import { runOnDevice } from '../support/toolkit.js';

const model = createRandomModel(ALL_LAYERS_NETWORK);
const frame = { width: 40, height: 24, model };
const createFakeDispatch = (...regions) => ({ buffers: regions.map((region) => ({ region })) });

const readLines = (file) => readFileSync(file, 'utf8').split('\n');

test('each generated WGSL line maps to its source line, through includes, branches and loops', () => {
  const images = scratchImages({ images: 1, width: 4, height: 4 });
  const backends = [
    createPortableBackend({ software: false }),
    createMatrixBackend({ matrixSize: 16, minSubgroupSize: 32, maxSubgroupSize: 32 }),
  ];
  const dispatches = backends.flatMap((backend) => {
    const buffers = { allocate: scratch, upload: (data) => scratch(data.byteLength) };
    return describeForward(loadNetwork(buffers, backend, createRandomModel(FOLDING_NETWORK)), images, images);
  });
  const linesByFile = new Map();
  for (const { source, locateLine } of new Map(dispatches.map((dispatch) => [dispatch.name, dispatch])).values()) {
    for (const [index, line] of source().trimEnd().split('\n').entries()) {
      const [file, lineNumber] = locateLine(index + 1).split(':');
      const literals = linesByFile
        .getOrInsertComputed(file, readLines)
        [lineNumber - 1].trim()
        .split(/\$\{.*\}/);
      const matches =
        literals.length === 1 ? line === literals[0] : line.startsWith(literals[0]) && line.endsWith(literals[1]);
      expect(matches, `${file}:${lineNumber} ${line}`).toBe(true);
    }
  }
  expect([...linesByFile.keys()]).toEqual(
    expect.arrayContaining(['shaders/include/enable_f16.wgsl', 'shaders/nn/conv.wgsl']),
  );
});

test('using destroys a pass at the end of its block', async () => {
  const { device, alive } = await createTrackedDevice();
  const createImages = () => scratchImages({ images: 1, width: 8, height: 8 });
  {
    using pass = await createPass(device, boxBlur(createImages(), createImages(), 1));
    pass.encode(device.createCommandEncoder());
    expect(alive.size).toBeGreaterThan(0);
  }
  expect(alive.size).toBe(0);
});

describe('the arena', () => {
  test('never shares memory between live regions or across kinds', () => {
    const regionSpecs = fc.array(fc.tuple(fc.integer({ min: 4, max: 999 }), fc.constantFrom('a', 'b')), {
      minLength: 8,
      maxLength: 8,
    });
    const property = fc.property(
      regionSpecs,
      fc.array(fc.array(fc.nat(7), { maxLength: 3 }), { maxLength: 12 }),
      (specs, uses) => {
        const regions = specs.map((spec) => scratch(...spec));
        const placement = planArena(
          uses.map((indices) => createFakeDispatch(...indices.map((index) => regions[index]))),
        );
        for (const step of uses.keys()) {
          const live = regions.filter(
            (_, i) =>
              uses
                .slice(0, step + 1)
                .flat()
                .includes(i) && uses.slice(step).flat().includes(i),
          );
          expect(new Set(live.map(({ memory }) => placement.get(memory))).size).toBe(live.length);
        }
        for (const [memory, slot] of placement)
          expect(slot.sizeBytes >= memory.sizeBytes && slot.kind === memory.kind).toBe(true);
      },
    );
    return fc.assert(property, { seed: 1 });
  });

  test('runs a chain of any length in two buffers', () => {
    const regions = Array.from({ length: 20 }, () => scratch(64));
    expect(
      new Set(planArena(regions.slice(1).map((region, index) => createFakeDispatch(regions[index], region))).values())
        .size,
    ).toBe(2);
  });
});

test('replaying creates nothing, training steps read nothing back, and destroy frees every buffer', async () => {
  const device = await openDeviceWithLimits({});
  const spies = ['createBuffer', 'createBindGroup', 'createComputePipelineAsync'].map((name) => {
    const spy = vi.fn(device[name].bind(device));
    Object.defineProperty(device, name, { value: spy });
    return spy;
  });
  const recipe = { ...getDefaultRecipe('compact'), batchSize: 1, cropPx: 32 };
  const jobs = [
    await createDespeckler(device, frame),
    await createTrainer(device, { model, recipe, source: SPECKLE_SOURCES.ultrasound }),
  ];
  // The pair loader plans its rendering in the first call of `run`.
  await jobs[1].run(0);
  const buffers = spies[0].mock.results.map(({ value }) => value);
  const spyOnBuffers = (name) =>
    buffers.map((buffer) => Object.defineProperty(buffer, name, { value: vi.fn(buffer[name].bind(buffer)) })[name]);
  const [maps, destroys] = [spyOnBuffers('mapAsync'), spyOnBuffers('destroy')];
  const countCalls = (list) => list.reduce((sum, spy) => sum + spy.mock.calls.length, 0);
  const createdCount = countCalls(spies);

  await jobs[1].run(5);
  expect(countCalls(maps)).toBe(1);
  await jobs[0].run(new Uint8Array(40 * 24));
  expect(countCalls(spies)).toBe(createdCount);
  for (const job of jobs) job.destroy();
  expect(countCalls(destroys)).toBe(buffers.length);
});

test('a call that destroy interrupts rejects, and leaks no buffer', async () => {
  const { device, alive } = await createTrackedDevice();
  const despeckler = await createDespeckler(device, frame);
  // The mask's buffers are allocated lazily, once the call has acquired the mutex.
  const unfinished = despeckler.run(new Uint8Array(40 * 24), { mask: new Uint8Array(40 * 24) });
  despeckler.destroy();
  await expect(unfinished).rejects.toThrow('this despeckler has been destroyed');
  expect(alive.size).toBe(0);
});

test('another frame size compiles no new pipeline', async () => {
  const device = await openDeviceWithLimits({});
  (await createDespeckler(device, frame)).destroy();
  Object.defineProperty(device, 'createComputePipelineAsync', { value: () => expect.unreachable() });
  const despeckler = await createDespeckler(device, { ...frame, width: 77 });
  expect(await despeckler.run(new Uint8Array(77 * 24))).toHaveLength(77 * 24);
});

describe('failures are thrown', () => {
  const describeInPlaceBlur = (gpu) => {
    const images = gpu.images({ images: 1, width: 8, height: 8 });
    return blur(images, images, { sigmaPx: { axial: 1, lateral: 1 }, radiusSigmas: 2 });
  };

  test('a validation error', () =>
    runOnDevice(baselineDevice, async (gpu) => {
      const [dispatch] = describeInPlaceBlur(gpu);
      const aliased = dispatch.buffers.map((binding) => ({ ...binding, region: dispatch.buffers[1].region }));
      await expect(gpu.run({ ...dispatch, buffers: aliased })).rejects.toThrow(/the GPU rejected a command/);
    }));

  test('a shader that does not compile', () =>
    runOnDevice(baselineDevice, async (gpu) => {
      const broken = { ...describeInPlaceBlur(gpu)[0], variantKey: 'broken', source: () => 'fn main( {' };
      await expect(gpu.run(broken)).rejects.toThrow(ShaderCompileError);
    }));

  test('a compile error names the .wgsl file and line', () =>
    runOnDevice(baselineDevice, async (gpu) => {
      const [valid] = describeInPlaceBlur(gpu);
      const source = () => valid.source().replace('abs(last -', 'abs(undeclared -');
      const lineNumber = readLines('shaders/blur.wgsl').findIndex((line) => line.includes('abs(last -')) + 1;
      await expect(gpu.run({ ...valid, variantKey: 'undeclared', source })).rejects.toThrow(
        new RegExp(`shaders/blur.wgsl:${lineNumber}: .*undeclared`),
      );
    }));

  test('a dispatch that exceeds a limit, before anything is allocated', () =>
    runOnDevice(baselineDevice, async (gpu) => {
      const huge = { ...describeInPlaceBlur(gpu)[0], workgroups: [70_000] };
      await expect(createPlans(gpu.buffers, [[huge]])).rejects.toThrow(
        /blur exceeds this device's workgroup count limit/,
      );
    }));

  test('running out of memory', async () => {
    const device = await openDeviceWithLimits({});
    // Exhausting real memory would crash the test machine, so the error scope is mocked to report it.
    const [pushed, pop, push] = [[], device.popErrorScope.bind(device), device.pushErrorScope.bind(device)];
    Object.defineProperty(device, 'pushErrorScope', { value: (filter) => pushed.push(filter) && push(filter) });
    Object.defineProperty(device, 'popErrorScope', {
      value: () => (pushed.pop() === 'out-of-memory' ? pop().then(() => ({ message: 'no room' })) : pop()),
    });
    await expect(runWithErrorScopes(device, () => new Buffers(device).allocate(16))).rejects.toThrow(
      'the GPU is out of memory: no room',
    );
    await expect(createDespeckler(device, frame)).rejects.toThrow(/out of memory/);
  });

  test.each(['before', 'during'])('a device lost %s a frame', async (when) => {
    const device = await openDeviceWithLimits({});
    const despeckler = await createDespeckler(device, frame);
    if (when === 'before') device.destroy();
    const result = despeckler.run(new Uint8Array(40 * 24));
    if (when === 'during') queueMicrotask(() => device.destroy());
    await expect(result).rejects.toThrow(/the GPU device was lost/);
    await expect(result).rejects.toBeInstanceOf(GpuError);
  });
});

test('GPU timing covers a plan', async (context) => {
  context.skip(!fullDevice.features.has('timestamp-query'), 'needs timestamp queries');
  const despeckler = await createDespeckler(fullDevice, { ...frame, kernels: 'portable' });
  const [plan] = despeckler.plans;
  expect(await measurePlanMs(plan)).toBeGreaterThan(0);
  despeckler.destroy();
});
