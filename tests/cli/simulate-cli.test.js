import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decodeNpy } from '../../src/formats/images/npy-codec.ts';
import { openStackFile, readImage } from '../../src/node/index.ts';
import { overrideSetup, SMALL_SETUP } from '../support/acoustics.js';
import { createWorkspace } from '../support/cli.js';

const SETUP = overrideSetup(SMALL_SETUP, {
  sequence: { kind: 'focused', focusMm: 10, transmitElements: 9 },
  receive: { depthMm: 14, elements: 15, noiseDb: -40 },
  imaging: { xMm: [-3, 3], zMm: [0, 14], pixelMm: 0.1 },
  phantom: { yMm: [-0.5, 0.5], inclusions: { count: 6 } },
});
const VIEW = ['--x-mm=-3,3', '--z-mm=0,14', '--pixel-mm', '0.1'];

function createSimulationWorkspace() {
  const commandWorkspace = createWorkspace();
  writeFileSync(commandWorkspace.path('setup.json'), JSON.stringify(SETUP));
  writeFileSync(commandWorkspace.path('points.csv'), 'x_mm,y_mm,z_mm,amplitude,vz_mm_s\n0.9,0,9,1,1000\n');
  const expectSuccess = async (...args) => {
    const result = await commandWorkspace.run(args);
    expect(result).toMatchObject({ code: 0 });
    return result;
  };
  const readDirectory = (directory) =>
    Object.fromEntries(
      readdirSync(commandWorkspace.path(directory)).map((name) => [
        name,
        readFileSync(commandWorkspace.path(`${directory}/${name}`), 'hex'),
      ]),
    );
  const findPeakMm = async (name) => {
    const { width, data } = await readImage(commandWorkspace.path(name));
    const index = data.indexOf(Math.max(...data));
    return [-3 + 0.1 * (index % width), 0.1 * Math.floor(index / width)].map((mm) => Number(mm.toFixed(1)));
  };
  return {
    ...commandWorkspace,
    expectSuccess,
    readDirectory,
    findPeakMm,
    simulate: (...args) => expectSuccess('simulate', '--setup', 'setup.json', ...args),
  };
}

test('shards together equal the unsharded dataset, a rerun writes missing images, and other settings are refused', async () => {
  const { path, run, simulate, readDirectory } = createSimulationWorkspace();
  const size = ['--phantoms', '3', '--instances', '2', '--seed', '5'];
  expect((await simulate('-o', 'whole', ...size)).stderr).toMatch(/\d\/6 images, .+ left/);
  const unshardedFiles = readDirectory('whole');
  expect(Object.keys(unshardedFiles).slice(0, 3)).toEqual(['0000-0.png', '0000-1.png', '0000-interfaces.png']);
  expect(new Set(Object.values(unshardedFiles)).size).toBe(10);

  await Promise.all(['1/2', '2/2'].map((shard) => simulate('-o', 'parts', ...size, '--shard', shard)));
  expect(readDirectory('parts')).toEqual(unshardedFiles);

  rmSync(path('parts/0001-1.png'));
  expect(JSON.parse((await simulate('-o', 'parts', ...size, '--json')).stdout)).toMatchObject({ written: 1, kept: 5 });
  const refused = await run(['simulate', '--setup', 'setup.json', '-o', 'parts', '--phantoms', '1']);
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/parts: the directory contains a dataset with other settings/),
  });
  expect(readDirectory('parts')).toEqual(unshardedFiles);

  writeFileSync(path('parts/notes.txt'), 'mine');
  await simulate('-o', 'parts', '--phantoms', '1', '--instances', '1', '--force');
  expect(Object.keys(readDirectory('parts'))).toEqual([
    '0000-0.png',
    '0000-interfaces.png',
    'manifest.json',
    'notes.txt',
  ]);
});

test('beamforming UFF and npy data of a moving scatterer matches the image from simulate', async () => {
  const { path, simulate, expectSuccess, findPeakMm } = createSimulationWorkspace();
  await simulate('--scatterers', 'points.csv', '-o', 'direct.png');
  expect(await findPeakMm('direct.png')).toEqual([0.9, 9]);
  for (const [file, ...setupFlags] of [['rf.uff'], ['rf.npy', '--setup', 'setup.json']]) {
    await simulate('--scatterers', 'points.csv', '-o', file, '--frames', '3');
    expect(
      (await expectSuccess('beamform', file, ...setupFlags, '-o', 'first.png', ...VIEW, '--force')).stderr,
    ).toMatch(/has 3 frames. This is frame 0/);
    const [direct, first] = await Promise.all(
      ['direct.png', 'first.png'].map(async (name) => (await readImage(path(name))).data),
    );
    expect(first.every((level, index) => Math.abs(level - direct[index]) <= 1)).toBe(true);
    await expectSuccess('beamform', file, ...setupFlags, '-o', 'last.png', ...VIEW, '--frame', '2', '--force');
    expect(await findPeakMm('last.png')).toEqual([0.9, 11]);
  }

  const readNpy = (name) => decodeNpy(readFileSync(path(name)));
  await expectSuccess('beamform', 'rf.uff', '-o', 'iq.npy', ...VIEW);
  expect(readNpy('iq.npy')).toMatchObject({ shape: [3, 141, 61], complex: true });
  await expectSuccess('beamform', 'rf.uff', '-o', 'delayed.npy', ...VIEW, '--delayed');
  expect(readNpy('delayed.npy')).toMatchObject({ shape: [141, 61, 21], complex: true });
});

test('channel data and setups are written deterministically, and a beam plot peaks on its axis', async () => {
  const { path, simulate, expectSuccess, findPeakMm } = createSimulationWorkspace();
  await simulate('-o', 'full.json');
  await simulate('--scatterers', 'points.csv', '-o', 'a.uff');
  await simulate('-o', 'beam.png', '--beam-plot', '13');
  await new Promise((resolve) => setTimeout(resolve, 1000));
  await expectSuccess('simulate', '--setup', 'full.json', '--scatterers', 'points.csv', '-o', 'b.uff');
  expect(readFileSync(path('a.uff')).equals(readFileSync(path('b.uff')))).toBe(true);
  expect((await findPeakMm('beam.png'))[0]).toBe(0.9);
});

test('every PNG records its pixel spacing, and a view that the data does not fill is reported', async () => {
  const { path, run, simulate, expectSuccess } = createSimulationWorkspace();
  await simulate('--scatterers', 'points.csv', '-o', 'rf.uff');
  await simulate('--scatterers', 'points.csv', '-o', 'image.png');
  await simulate('--beam-plot', '-o', 'beam.png');
  await simulate('-o', 'data', '--instances', '1');
  const { stderr } = await expectSuccess('beamform', 'rf.uff', '-o', 'deep.png', '--z-mm=0,30', '--pixel-mm', '0.1');
  expect(stderr).toMatch(/warning: rf.uff: the view ends at 30.0 mm, but the record ends at a depth of 1\d/);
  for (const name of ['image.png', 'beam.png', 'data/0000-0.png', 'deep.png']) {
    const file = await openStackFile(path(name));
    await file.close();
    expect(file.info.spacingMm, name).toEqual({ x: expect.closeTo(0.1, 9), y: expect.closeTo(0.1, 9) });
  }

  writeFileSync(path('far.csv'), 'x_mm,z_mm,amplitude\n0,90,1\n');
  writeFileSync(path('quiet.json'), JSON.stringify(SMALL_SETUP));
  const simulateFar = ['simulate', '--setup', 'quiet.json', '--scatterers', 'far.csv'];
  for (const [args, output, message] of [
    [['beamform', 'rf.uff', '--x-mm=50,60'], 'out.png', /rf.uff: the view contains no echo/],
    [simulateFar, 'out.png', /far.csv: every scatterer lies outside/],
    [simulateFar, 'out.npy', /far.csv: no echo arrives within the record/],
  ]) {
    expect(await run([...args, '-o', output])).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(existsSync(path(output))).toBe(false);
  }
});

test.each([
  [['simulate', '--setup', 'papr', '-o', 'out.png'], 1, /papr: no such file, and not one of the presets/],
  [['simulate', '--setup', 'points.csv', '-o', 'out.png'], 1, /points.csv: .*JSON/],
  [['simulate', '--scatterers', 'setup.json', '-o', 'out.png'], 1, /setup.json: no line names the columns/],
  [['simulate', '--scatterers', 'points.csv', '-o', 'out.png', '--frames', '2'], 2, /several frames need/],
  [['simulate', '-o', 'out.png', '--phantoms', '2'], 2, /a dataset needs a directory/],
  [['simulate', '-o', 'out', '--shard', '3/2'], 2, /I\/N/],
  [['beamform', 'points.csv', '-o', 'out.png'], 1, /points.csv: not an HDF5, MATLAB or npy file/],
  [['beamform', 'gone.uff', '-o', 'out.png', '--x-mm=3,-3'], 2, /the smaller first/],
  [['beamform', 'gone.uff', '-o', 'out.png', '--prf-hz', '900'], 2, /--prf-hz needs --doppler/],
])('%j fails in one line', async (args, code, message) => {
  const { path, run } = createSimulationWorkspace();
  const result = await run(args);
  expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
  expect(result.stderr.split('\n')).toHaveLength(2);
  expect(existsSync(path('out.png')) || existsSync(path('out'))).toBe(false);
});
