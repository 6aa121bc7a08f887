// Whole datasets: selecting files, copying the others, masks for each file, and numbered images.
// biome-ignore assist/source/organizeImports: the mocks in commands.js must be registered before any source module loads.
import { enterWorkspace, readTree, runCommand, writeFiles } from '../support/commands.js';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { encodePng } from '../../src/formats/images/png-codec.ts';
import { createCineFrame } from '../support/cines.js';
import { convertImage, createImage } from '../support/despeckling.js';
import { concatFrames, readStack } from '../support/stacks.js';

const HIDDEN_MANIFEST = '.speckless-manifest.json';
const SIZE = { width: 48, height: 40 };
const despeckle = (flags) => runCommand(`despeckle --method median ${flags}`);
const createScan = (seed) => createCineFrame({ ...SIZE, seed, contrast: 5 });
const encodeMask = (width) => encodePng(createImage(SIZE.width, SIZE.height, (x) => (x < width ? 255 : 0)));
const listActions = ({ files }) => Object.fromEntries(files.map(({ input, action }) => [input, action]));
const readSamples = async (...paths) =>
  concatFrames((await Promise.all(paths.map(readStack))).flatMap(({ frames }) => frames));

const enterDataset = () =>
  enterWorkspace({
    'in/images/a.png': encodePng(createScan(1)),
    'in/images/deep/b.PNG': encodePng(createScan(2)),
    'in/images/b_gt.png': encodePng(createScan(3)),
    'in/labels/a.png': encodeMask(20),
    'in/manifest.json': '{"patients":2}',
  });

describe('a dataset', () => {
  test('is filtered where --include and --exclude select, and a dry run predicts that without writing', async () => {
    await enterDataset();
    const flags = 'in -o out --include *.png --exclude *_GT.*';
    const expected = {
      'in/images/a.png': 'filtered',
      'in/images/b_gt.png': 'excluded',
      'in/images/deep/b.PNG': 'filtered',
      'in/labels/a.png': 'copied',
      'in/manifest.json': 'excluded',
    };
    const dryRun = await despeckle(`${flags} --dry-run`);
    expect([listActions(dryRun), existsSync('out')]).toEqual([expected, false]);
    expect(dryRun.text).toContain('filter  in/images/a.png -> out/images/a.png\n');
    const result = await despeckle(flags);
    expect(listActions(result)).toEqual(expected);
    expect(result.files[0]).toMatchObject({ output: 'out/images/a.png', range: [0, 255], modality: 'ultrasound' });
    expect(result.files[3].reason).toContain('label');
    expect(Object.keys(readTree('out')).sort()).toEqual([
      'images/a.png',
      'images/deep/b.PNG',
      'labels/a.png',
      'manifest.json',
    ]);
    expect((await despeckle('in -o out --include deep/b.png')).error).toContain(
      'no images that --include and --exclude select',
    );
  });

  test('is complete with --copy-others, which includes its own manifest.json, even after a run without it', async () => {
    await enterDataset();
    const flags = 'in -o out --include images/ --exclude *_gt.*';
    await despeckle(flags);
    expect(await despeckle(`${flags} --copy-others`)).toMatchObject({ error: undefined, kept: 2, written: 3 });
    const [input, { [HIDDEN_MANIFEST]: _, ...output }] = [readTree('in'), readTree('out')];
    expect(Object.keys(output).sort()).toEqual(Object.keys(input).sort());
    expect(
      Object.keys(input)
        .filter((name) => input[name] !== output[name])
        .sort(),
    ).toEqual(['images/a.png', 'images/deep/b.PNG']);
    expect(await despeckle(`${flags} --copy-others`)).toMatchObject({ kept: 5, written: 0 });
    // A copy is not the result that the file now needs.
    expect((await despeckle('in -o out --include images --copy-others')).error).toMatch(/b_gt.png: .*--force/);
  });

  test('saves a mask for each scan, and takes one', async () => {
    await enterDataset();
    expect(await despeckle('in -o out --save-mask masks')).toMatchObject({ error: undefined, written: 4 });
    expect(Object.keys(readTree('masks')).sort()).toEqual([
      'images/a.png',
      'images/b_gt.png',
      'images/deep/b.png',
      'manifest.json',
    ]);
    rmSync('masks/images/a.png');
    expect(await despeckle('in -o out --save-mask masks')).toMatchObject({ kept: 3, written: 1 });

    await writeFiles({ 'masks/images/a.png': encodeMask(10) });
    rmSync('masks/images/b_gt.png');
    const result = await despeckle('in -o masked --mask masks');
    expect(result.failures).toEqual([
      { input: 'in/images/b_gt.png', error: expect.stringContaining('masks/images/b_gt.*, is missing') },
    ]);
    expect(result.copied).toEqual(['in/labels/a.png']);
    await despeckle('in/images/a.png -o alone.png --mask masks/images/a.png');
    expect(readFileSync('masked/images/a.png').equals(readFileSync('alone.png'))).toBe(true);
    await writeFiles({ 'masks/images/a.png': encodeMask(11) });
    expect((await despeckle('in -o masked --mask masks')).error).toMatch(/masked\/images\/a.png: .*--force/);
  });

  test('reports a video that needs ffmpeg, and finishes everything else', async () => {
    await enterWorkspace({ 'in/a.png': encodePng(createScan(1)), 'in/b.gif': 'GIF89a\0;' });
    vi.stubEnv('PATH', process.cwd());
    onTestFinished(() => vi.unstubAllEnvs());
    const { failures, error } = await despeckle('in -o out --copy-others');
    expect(failures).toEqual([
      { input: 'in/b.gif', error: expect.stringMatching(/video needs ffmpeg.*install ffmpeg/) },
    ]);
    expect([error, Object.keys(readTree('out')).sort()]).toEqual([
      expect.stringContaining('1 file failed'),
      [HIDDEN_MANIFEST, 'a.png'],
    ]);
  });
});

describe('numbered images with --sequence', () => {
  const NUMBERS = [8, 9, 10];
  /** Alone, the first frame would have the range 0 to 255, and the others 0 to 4095. */
  const FRAMES = NUMBERS.map((number, index) =>
    convertImage(createScan(number), Uint16Array, (value) => (index ? 16 : 1) * value),
  );
  const enterSequence = () =>
    enterWorkspace(
      Object.fromEntries(NUMBERS.map((number, index) => [`in/frame_${number}.png`, encodePng(FRAMES[index])])),
    );

  test('become one file in numeric order, or the same frames in a directory, with one range', async () => {
    await enterSequence();
    await despeckle('in -o copy.tif --sequence --blend 0 --frame-rate 20');
    expect((await readStack('copy.tif')).info.extraAxes).toMatchObject([{ size: 3, kind: 'time' }]);
    expect((await readSamples('copy.tif')).equals(concatFrames(FRAMES.map(({ data }) => data)))).toBe(true);
    await despeckle('copy.tif -o expected.tif --mask none');
    const { files } = await despeckle('in -o out --sequence --mask none --save-mask masks');
    expect(files.map(({ range }) => range)).toEqual(Array(3).fill([0, 4095]));
    const outputs = NUMBERS.map((number) => `out/frame_${number}.png`);
    expect((await readSamples(...outputs)).equals(await readSamples('expected.tif'))).toBe(true);
    expect(Object.keys(readTree('masks'))).toHaveLength(4);

    const finished = readTree('out');
    rmSync(outputs[1]);
    await despeckle('in -o out --sequence --mask none --shard 0/2');
    expect(readTree('out')[`frame_9.png`]).toBe(finished['frame_9.png']);
  });

  test('are refused as one file if there are several sequences, or sizes differ', async () => {
    await enterSequence();
    cpSync('in/frame_8.png', 'in/mask_8.png');
    expect((await despeckle('in -o a.tif --sequence')).error).toMatch(
      /2 sequences, such as in\/frame_#.png, in\/mask_#.png.*--include/,
    );
    await writeFiles({ 'in/frame_11.png': encodePng(createScan(1)) });
    expect((await despeckle('in -o a.tif --sequence --include frame_*')).error).toMatch(
      /^in\/frame_11.png: .*uint8, unlike .*uint16/,
    );
    expect(existsSync('a.tif')).toBe(false);
  });
});
