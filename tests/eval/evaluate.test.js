import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parseHTML } from 'linkedom';
import Papa from 'papaparse';
import { describe, expect, test } from 'vitest';
import { compareImages, computeMeanImage, computeSsim, convertToGrey } from '../../src/eval/metrics.ts';
import { scoreRegion } from '../../src/eval/regions.ts';
import { InterfaceProfiles, measurePointWidthPx } from '../../src/eval/widths.ts';
import { decodeRegions } from '../../src/formats/regions.ts';
import { readImage, writeImage } from '../../src/node/index.ts';
import { Random } from '../../src/util/random.ts';
import { createWorkspace } from '../support/cli.js';
import { computeMean } from '../support/scores.js';

const createGrey = (width, height, getValue) => ({
  width,
  height,
  values: Float32Array.from({ length: width * height }, (_, i) => getValue(i % width, Math.floor(i / width))),
});
const random = new Random(1);

describe('metrics', () => {
  test('a constant offset gives the expected MSE, MAD and PSNR', () => {
    const image = createGrey(9, 8, (x, y) => (x + y) / 32);
    const reference = computeMeanImage(
      [0.0625, 0.1875].map((offset) => createGrey(9, 8, (x, y) => (x + y) / 32 + offset)),
    );
    expect(compareImages(image, reference)).toMatchObject({
      mse: 1 / 64,
      mad: 1 / 8,
      psnrDb: expect.closeTo(18.0618, 4),
    });
    expect(computeSsim(image, image)).toBeCloseTo(1, 9);
  });

  test('SSIM equals its definition, window by window', () => {
    const first = createGrey(19, 12, () => random.uniform());
    const second = createGrey(19, 12, (x, y) => 0.6 * first.values[19 * y + x] + 0.2 * random.uniform());
    const windowScores = createGrey(13, 6, (x, y) => {
      const [a, b] = [first, second].map((image) => [
        ...createGrey(7, 7, (u, v) => image.values[19 * (y + v) + x + u]).values,
      ]);
      const computeCovariance = (p, q) =>
        (49 / 48) * computeMean(p.map((value, i) => (value - computeMean(p)) * (q[i] - computeMean(q))));
      return (
        ((2 * computeMean(a) * computeMean(b) + 1e-4) * (2 * computeCovariance(a, b) + 9e-4)) /
        ((computeMean(a) ** 2 + computeMean(b) ** 2 + 1e-4) *
          (computeCovariance(a, a) + computeCovariance(b, b) + 9e-4))
      );
    });
    expect(computeSsim(first, second)).toBeCloseTo(computeMean(windowScores.values), 6);
  });

  test('region scores match the closed forms for two half-overlapping uniform distributions', () => {
    const image = createGrey(200, 100, (x, y) => (y + (x < 100 ? 50 : 100)) / 255);
    const [background, target] = [
      ['background', 0],
      ['target', 100],
    ].map(([role, x]) => ({ role, x, y: 0, width: 100, height: 100 }));
    const deviation = Math.sqrt((100 ** 2 - 1) / 12);
    const expected = {
      mean: 149.5 / 255,
      deviation: deviation / 255,
      speckleSnr: 149.5 / deviation,
      cnr: 50 / (deviation * Math.SQRT2),
      gcnr: 0.5,
    };
    expect(scoreRegion(image, target, background, 60)).toEqual(
      Object.fromEntries(Object.entries(expected).map(([key, value]) => [key, expect.closeTo(value, 5)])),
    );
  });

  test("a Gaussian point's widths are 2.355 sigma", () => {
    const spot = createGrey(
      61,
      41,
      (x, y) => 0.9 + (20 * Math.log10(Math.exp(-((x - 30) ** 2) / 72 - (y - 20) ** 2 / 18))) / 50,
    );
    expect(measurePointWidthPx(spot, 50)).toEqual({
      lateral: expect.closeTo(2.355 * 6, 1),
      axial: expect.closeTo(2.355 * 3, 1),
    });
    expect(
      measurePointWidthPx(
        createGrey(9, 9, () => 0.5),
        50,
      ).lateral,
    ).toBeNaN();
  });

  test("a Gaussian interface's width is 2.355 sigma", () => {
    const [steep, flat] = [(x) => x - 50, (_x, y) => y - 40];
    const profiles = new InterfaceProfiles();
    for (const [distance, sigma] of [
      [steep, 5],
      [flat, 2],
    ]) {
      profiles.add(
        createGrey(100, 80, (x, y) => 0.2 + 0.5 * Math.exp(-(distance(x, y) ** 2) / (2 * sigma ** 2))),
        createGrey(100, 80, (x, y) => Number(distance(x, y) === 0)),
      );
    }
    const { lateral, axial } = profiles.getResult();
    expect([lateral.widthPx, axial.widthPx]).toEqual([expect.closeTo(2.355 * 5, 1), expect.closeTo(2.355 * 2, 1)]);
  });
});

test.each([
  'file,name,role,x,y,width,height\nscan.png,cyst,target,1,2,30,40\n',
  '\ufeffRegions\r\nFile;Name;Role;X;Y;Width;Height\r\n\r\nscan.png; cyst ;Target;1;2;30,0;40\r\n',
  '[{"file": "scan.png", "name": "cyst", "role": "target", "x": 1, "y": 2, "width": 30, "height": 40}]',
])('decodeRegions gives the same regions for %j', (text) => {
  expect(decodeRegions(Buffer.from(text))).toEqual([
    { file: 'scan.png', name: 'cyst', role: 'target', x: 1, y: 2, width: 30, height: 40 },
  ]);
});

describe('the command', async () => {
  const sample = await readImage('examples/sample.png');
  const cropPatch = (left) => ({
    width: 64,
    height: 56,
    channels: 1,
    data: Uint8Array.from(
      { length: 64 * 56 },
      (_, i) => sample.data[(270 + (i >> 6)) * sample.width + left + (i % 64)],
    ),
  });
  const QUICK = ['--methods', 'median,bilateral'];

  test('scores the first instance against the mean of the others', async () => {
    const { path, run } = createWorkspace();
    const instances = [0, 70, 140].map(cropPatch);
    for (const [index, image] of instances.entries()) await writeImage(path(`data/liver-${index}.png`), image);
    expect((await run(['evaluate', 'data', '-o', 'report.html', ...QUICK])).code).toBe(0);
    const { summary, images, faithfulness } = JSON.parse(readFileSync(path('report.json'), 'utf8'));
    expect(summary.map(({ method }) => method)).toEqual(['input', 'median', 'bilateral', 'default']);
    expect(faithfulness.map(({ method }) => method)).toEqual(summary.map(({ method }) => method));
    const [input, median, , network] = faithfulness;
    expect(input.worstStrayDb).toBeGreaterThan(20);
    // A column of 15 pixels is five times as tall as the layers.
    expect([median.layerContrast < 0.5, network.layerContrast > 0.5]).toEqual([true, true]);
    const [first, ...others] = instances.map((image) => convertToGrey(image));
    expect(images[0]).toEqual({
      file: 'liver-0.png',
      method: 'input',
      ...compareImages(first, computeMeanImage(others)),
    });
    expect(summary[3].mseRatio).toBeLessThan(0.6);
    expect((await run(['evaluate', 'data', '-o', 'report.html'])).stderr).toMatch(/already exists/);
  });

  test("keeps users' names as text in the HTML and the CSV", async () => {
    const { path, run } = createWorkspace();
    const [file, name] = ['=1+1 <b onload="x">&amp;.png', '@SUM(A1)</title><script>alert(1)</script>'];
    const model = '<i>+mine';
    await writeImage(path(`scans/${file}`), cropPatch(0));
    writeFileSync(path(model), readFileSync('models/default.safetensors'));
    writeFileSync(
      path('regions.json'),
      JSON.stringify([
        { file, name, x: 1, y: 1, width: 20, height: 20 },
        { file, role: 'target', x: 30, y: 1, width: 20, height: 20 },
      ]),
    );
    expect(
      (
        await run([
          'evaluate',
          'scans',
          '--regions',
          'regions.json',
          '-o',
          'r.html',
          '--model',
          model,
          '--no-phantoms',
          ...QUICK,
        ])
      ).code,
    ).toBe(0);

    const { document } = parseHTML(readFileSync(path('r.html'), 'utf8'));
    expect(document.querySelectorAll('script, b, i, [onload], link, [src]')).toHaveLength(0);
    expect([...document.querySelectorAll('h3')].map((heading) => heading.textContent)).toContain(`${file}: ${name}`);
    expect([...document.querySelectorAll('svg text')].map((label) => label.textContent)).toContain(model);
    const rows = Papa.parse(readFileSync(path('r.csv'), 'utf8'), { header: true, skipEmptyLines: true }).data;
    expect(rows).toHaveLength(8);
    expect(rows[0]).toMatchObject({ file: `'${file}`, region: `'${name}`, method: 'input' });
    // Both regions lie in one tissue.
    expect(Number.parseFloat(rows[4].gcnr)).toBeLessThan(0.15);
  });

  test.each([
    [['scans'], /scans: the directory contains no pairs/],
    [['scans', '--regions', 'outside.csv'], /a.png: the region background lies outside its 64 x 56 pixels/],
    [['scans', '--regions', 'missing.csv'], /scans\/b.png: no such file/],
    [['lone'], /lone\/b-0.png: the image has no other instance/],
  ])('%j is refused with its cause', async (args, message) => {
    const { path, run } = createWorkspace();
    mkdirSync(path('scans'));
    for (const name of ['scans/a.png', 'lone/a-0.png', 'lone/a-1.png', 'lone/b-0.png'])
      await writeImage(path(name), cropPatch(0));
    writeFileSync(path('outside.csv'), 'file,x,y,width,height\na.png,60,0,10,10\n');
    writeFileSync(path('missing.csv'), 'file,x,y,width,height\nb.png,0,0,10,10\n');
    expect(await run(['evaluate', ...args, '-o', 'r.html'])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  });
});
