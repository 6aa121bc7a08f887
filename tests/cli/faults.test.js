// Concurrent runs, killed runs, and exhausted disk or GPU memory. `npm run test:kills` kills commands at random times.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inlineCodecRunner } from '../../src/formats/images/codecs.ts';
import { createBeamformer, createDespeckler, createSimulator, OutOfMemoryError } from '../../src/index.ts';
import { simulateDataset } from '../../src/jobs/dataset.ts';
import { createMemoryStore } from '../../src/jobs/memory-store.ts';
import { createSimulatedSource } from '../../src/jobs/training-data.ts';
import { checkVisibleDevices, openDevice } from '../../src/node/device.ts';
import { readImage, writeImage } from '../../src/node/index.ts';
import { getHiddenPrefix } from '../../src/node/staged-file.ts';
import { Buffers, runWithBuffers } from '../../src/runtime/buffers.ts';
import { Plan } from '../../src/runtime/plan.ts';
import { groupIntoSubmissions, MAX_SUBMISSION_COST } from '../../src/runtime/submissions.ts';
import { planSetup } from '../../src/sim/setup/plan.ts';
import { createWorkspace } from '../support/cli.js';
import { computeMaxDifference, fullDevice, openDeviceWithLimits } from '../support/gpu.js';
import { readFixture } from '../support/parsers.js';

const SETUP = JSON.parse(readFixture('setup.json'));
const LOCKED_RESULT = { code: 1, stderr: expect.stringMatching(/out.*: another run is writing it/) };

function createFaultWorkspace() {
  const commandWorkspace = createWorkspace();
  cpSync('tests/fixtures/version-1', commandWorkspace.directory, { recursive: true });
  const listHiddenFiles = (directory = '') =>
    readdirSync(commandWorkspace.path(directory)).filter((name) => name.startsWith('.speckless'));
  /** Starts a long run, and suspends it once `count` hidden files show that it has locked its output. */
  async function startAndSuspend(args, directory, count = 1) {
    const { child, result } = commandWorkspace.start(args);
    onTestFinished(() => child.kill('SIGKILL'));
    await vi.waitFor(() => expect(listHiddenFiles(directory).length).toBeGreaterThanOrEqual(count), {
      timeout: 60_000,
      interval: 5,
    });
    await setTimeout(20);
    child.kill('SIGSTOP');
    return () => child.kill('SIGKILL') && result;
  }
  return { ...commandWorkspace, listHiddenFiles, startAndSuspend };
}

describe.skipIf(process.platform === 'win32')(
  'of two runs with one output, the second is refused until the first is killed',
  () => {
    test('a file, whose stale temporary files are then removed', async () => {
      const { run, startAndSuspend, listHiddenFiles } = createFaultWorkspace();
      const kill = await startAndSuspend(
        ['despeckle', resolve('examples/sample.png'), '-o', 'out.png', '--method', 'nlm'],
        '',
        2,
      );
      const second = ['simulate', '--setup', 'setup.json', '-o', 'out.png', '--force'];
      expect(await run(second)).toMatchObject(LOCKED_RESULT);
      await kill();
      expect(listHiddenFiles()).toHaveLength(2);
      expect(await run(second)).toMatchObject({ code: 0 });
      expect(listHiddenFiles()).toEqual([]);
    });

    test('a model', async () => {
      const { run, startAndSuspend } = createFaultWorkspace();
      await startAndSuspend(['train', '-o', 'out']);
      expect(await run(['train', '-o', 'out', '--force', '--steps', '1'])).toMatchObject(LOCKED_RESULT);
    });

    test('a directory, which other shards may share', async () => {
      const { path, run, startAndSuspend, listHiddenFiles } = createFaultWorkspace();
      const job = ['simulate', '--setup', 'setup.json', '-o', 'out', '--phantoms', '2', '--instances', '1'];
      mkdirSync(path('out'));
      const kill = await startAndSuspend([...job, '--shard', '0/2'], 'out', 2);
      const others = [
        [...job, '--shard', '2/2'],
        job,
        ['despeckle', 'dataset', '-o', 'out'],
        [...job, '--shard', '1/2'],
      ];
      expect(await Promise.all(others.map((args) => run(args)))).toMatchObject([
        LOCKED_RESULT,
        LOCKED_RESULT,
        LOCKED_RESULT,
        { code: 0 },
      ]);
      await kill();
      writeFileSync(path(`out/${getHiddenPrefix('0000-0.png')}-1.partial`), 'half');
      expect(await run(job)).toMatchObject({ code: 0 });
      expect(listHiddenFiles('out')).toEqual([]);
    });
  },
);

test.skipIf(process.platform === 'win32')('a write that fails half way names the file, and keeps the old one', () => {
  const { directory, path, listHiddenFiles } = createFaultWorkspace();
  writeFileSync(path('out.onnx'), 'old');
  const command = [process.execPath, resolve('dist/cli/main.js'), 'export', 'default', '-o', 'out.onnx', '--force'];
  // A file size limit simulates a full disk, which would need root access.
  const { status, stderr } = spawnSync('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh', ...command], {
    cwd: directory,
    // Node writes its compile cache at exit, which would also exceed the limit.
    env: { ...process.env, NODE_DISABLE_COMPILE_CACHE: '1' },
    encoding: 'utf8',
  });
  expect([status, stderr]).toEqual([1, 'speckless: out.onnx: file too large\n']);
  expect([readFileSync(path('out.onnx'), 'utf8'), listHiddenFiles()]).toEqual(['old', []]);
});

test.runIf(process.platform === 'linux').each([
  ['a result', 'info in.png --json'],
  ['the help', '--help'],
  ['raw frames', 'despeckle in.png -o - --method median --mask none'],
])('%s on a full stdout fails with one error message', async (_, args) => {
  const { directory, path } = createWorkspace();
  await writeImage(path('in.png'), { width: 16, height: 16, channels: 1, data: new Uint8Array(256).fill(90) });
  const command = ['-c', `"$@" ${args} > /dev/full`, 'sh', process.execPath, resolve('dist/cli/main.js')];
  const { status, stderr } = spawnSync('sh', command, { cwd: directory, encoding: 'utf8' });
  expect(stderr.match(/^speckless: (?!warning).*/gm)).toEqual(['speckless: stdout: no space left on device']);
  expect(status).toBe(1);
});

test('a reader that closes stdout early does not cause a failure', async () => {
  const { child, result } = createWorkspace().start(['despeckle', '--help']);
  result.catch(() => {});
  child.stdout.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test('a job continues after its stderr is closed', async () => {
  const { path, start } = createFaultWorkspace();
  const { child, result } = start(['simulate', '--setup', 'setup.json', '-o', 'out', '--instances', '1']);
  result.catch(() => {});
  child.stderr.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(readdirSync(path('out'))).toEqual(['0000-0.png', '0000-interfaces.png', 'manifest.json']);
});

test.skipIf(process.platform === 'win32')("a log file gets a command's own lines in order, and none of Dawn's", () => {
  const { directory, path } = createFaultWorkspace();
  const script = '{ echo first; "$@" despeckle dataset/0000-0.png -o out/ --method median; echo last; } > log 2>&1';
  spawnSync('sh', ['-c', script, 'sh', process.execPath, resolve('dist/cli/main.js')], { cwd: directory });
  expect(readFileSync(path('log'), 'utf8')).toMatch(
    /^first\n(Running on the CPU.*\n)?Despeckling on .*\n0\/1 files\nDespeckled 1 file .*\nlast\n$/,
  );
});

describe('a dataset', async () => {
  const simulator = await createSimulator(fullDevice, SETUP);
  const createJob = (store) => ({ store, directory: 'data', phantoms: 3, instances: 1, seed: 1 });

  test('gets no more images after another run overwrites its manifest', async () => {
    const store = createMemoryStore();
    const onProgress = () => store.write('data/manifest.json', '{}');
    await expect(simulateDataset(simulator, { ...createJob(store), onProgress })).rejects.toThrow(
      'other settings has overwritten the manifest',
    );
    expect(await store.list('data')).not.toContain('0000-0.png');
  });

  test('keeps its finished images when the device is lost', async () => {
    const [store, device] = [createMemoryStore(), await openDeviceWithLimits({})];
    const job = { ...createJob(store), onProgress: ({ done }) => done === 1 && device.destroy() };
    await expect(simulateDataset(await createSimulator(device, SETUP), job)).rejects.toThrow('the GPU device was lost');
    expect(await simulateDataset(simulator, createJob(store))).toEqual({ kept: 1, written: 2 });
  });

  test('has the same files if phantoms are simulated concurrently, and its progress never decreases', async () => {
    const [serial, concurrent, doneCounts] = [createMemoryStore(), createMemoryStore(), []];
    await simulateDataset(simulator, createJob(serial));
    const codecs = { ...inlineCodecRunner, concurrency: 4 };
    await simulateDataset(simulator, {
      ...createJob(concurrent),
      codecs,
      onProgress: ({ done }) => doneCounts.push(done),
    });
    const hashFiles = async (store) =>
      Promise.all((await store.list('data')).sort().map(async (name) => [name, await store.hash(`data/${name}`)]));
    expect(await hashFiles(concurrent)).toEqual(await hashFiles(serial));
    expect([doneCounts, doneCounts.at(-1)]).toEqual([doneCounts.toSorted(), 3]);
  });

  test('is not listed again as a training pool grows', async () => {
    const store = createMemoryStore();
    const list = vi.spyOn(store, 'list');
    const source = createSimulatedSource(simulator, { ...createJob(store), instances: 2, steps: 4 });
    await runWithBuffers(fullDevice, async (buffers) => {
      const loader = source(buffers, { images: 1, width: 32, height: 32 }, 1);
      for (const batch of [0, 1]) await loader.prepare('training', batch);
    });
    expect(list).toHaveBeenCalledTimes(1);
    expect(await store.list('data')).toContain('0002-1.png');
  });
});

describe('a GPU memory limit', () => {
  test('is never exceeded, and destroyed buffers no longer count', async () => {
    const buffers = new Buffers(await openDevice({ maxMemoryBytes: 4 << 20 }));
    buffers.allocate(3 << 20);
    expect(() => buffers.allocate(2 << 20)).toThrow(
      new OutOfMemoryError('this job needs at least 5 MiB of GPU memory, and the cap is 4 MiB'),
    );
    buffers.destroy();
    buffers.allocate(4 << 20);
  });

  test('tiles frames, and serialises files of different sizes', async () => {
    const { path, run } = createWorkspace();
    const { data } = await readImage('examples/sample.png');
    for (const width of [500, 490, 480]) {
      await writeImage(path(`in/${width}.png`), {
        width,
        height: 600,
        channels: 1,
        data: Uint8Array.from({ length: 600 * width }, (_, sampleIndex) => data[sampleIndex % data.length]),
      });
    }
    const flags = ['--mask', 'none', '--modality', 'oct', '--kernels', 'portable'];
    const job = (output, ...extraFlags) => run(['despeckle', 'in', '-o', output, ...flags, ...extraFlags]);
    expect([await job('free'), await job('capped', '--gpu-memory-mib', '24')]).toMatchObject([
      { code: 0 },
      { code: 0 },
    ]);
    for (const name of readdirSync(path('in'))) {
      const [free, capped] = await Promise.all(
        ['free', 'capped'].map((directory) => readImage(path(`${directory}/${name}`))),
      );
      expect(computeMaxDifference(free.data, capped.data)).toBe(0);
    }
  });
});

describe('long work is split into submissions below the GPU timeout', () => {
  const expectBoundedCost = (plans) => {
    for (const { taps } of plans.flatMap(({ commands }) => commands))
      expect(taps).toBeLessThanOrEqual(MAX_SUBMISSION_COST);
  };

  test('between dispatches, and in order, unless the caller supplies the encoder', async () => {
    const device = await openDeviceWithLimits({});
    const events = [];
    Object.defineProperty(device.queue, 'submit', { value: () => events.push('submit') });
    const commands = [0.5, 0.5, 3, 0.25].map((costFraction, index) => ({
      taps: costFraction * MAX_SUBMISSION_COST,
      // An empty grid is not dispatched, so the command needs no pipeline.
      getWorkgroups() {
        events.push(index);
        return [0];
      },
    }));
    new Plan(device, commands).submit();
    expect(events.splice(0)).toEqual([0, 1, 'submit', 2, 'submit', 3, 'submit']);
    new Plan(device, commands).encode(device.createCommandEncoder());
    expect(events).toEqual([0, 1, 2, 3]);
  });

  test.each(['nlm', 'srad', { name: 'bilateral', windowPx: 101 }])('in the filter %j', async (method) => {
    const { plans, destroy } = await createDespeckler(fullDevice, { width: 1024, height: 1024, method });
    expectBoundedCost(plans);
    expect(plans.flatMap(({ commands }) => groupIntoSubmissions(commands)).length).toBeGreaterThan(1);
    destroy();
  });

  test('in compounding, by transmits', async () => {
    const { acquisition } = planSetup({ ...SETUP, sequence: { kind: 'plane', anglesDeg: Array(512).fill(0) } });
    const beamformer = await createBeamformer(fullDevice, acquisition, { xMm: [-5, 5], zMm: [0, 10], pixelMm: 0.01 });
    // Nothing is run: only the sizes of the chunks matter.
    expectBoundedCost(beamformer.plans);
    expect(beamformer.plans).toHaveLength(Math.ceil((1001 ** 2 * 16 * 512) / MAX_SUBMISSION_COST));
    beamformer.destroy();
  });
});

test('checkVisibleDevices throws if Vulkan lists more NVIDIA GPUs than CUDA_VISIBLE_DEVICES', () => {
  const [gpuName, others] = ['NVIDIA H100', ['Intel(R) UHD Graphics', 'llvmpipe']];
  expect(() => checkVisibleDevices([gpuName, gpuName, ...others], '1')).toThrow(
    'Vulkan ignores it and sees 2 NVIDIA GPUs',
  );
  checkVisibleDevices([gpuName, gpuName, ...others], '0,1');
  checkVisibleDevices([gpuName, ...others], '0');
});
