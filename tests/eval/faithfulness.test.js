import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FaithfulnessAccumulator } from '../../src/eval/faithfulness.ts';
import { PHANTOM_TARGETS, renderTargets } from '../../src/eval/test-phantoms.ts';
import { parseTargets } from '../../src/formats/targets.ts';
import { writeImage } from '../../src/node/index.ts';
import { createWorkspace } from '../support/cli.js';
import { baselineDevice } from '../support/gpu.js';

const { image, reference } = await renderTargets(baselineDevice, 0);
const { width, height } = reference;
const getGrey = (x, y) => reference.values[Math.max(y, 0) * width + Math.max(x, 0)];
const redrawReference = (getValue) => ({
  width,
  height,
  values: reference.values.map((_, index) => getValue(index % width, Math.floor(index / width))),
});

function scoreOutput(output) {
  const accumulator = new FaithfulnessAccumulator();
  accumulator.addTargets(output, reference, PHANTOM_TARGETS);
  return accumulator.getResult();
}

test('the reference scores 1 against itself, and NaN on the metrics of uniform speckle', () => {
  expect(scoreOutput(reference)).toMatchObject({
    wiresApart: 1,
    lesionContrast: 1,
    layerContrast: 1,
    worstStrayDb: Number.NaN,
  });
  expect(scoreOutput(reference).edgeErrorPx).toBeLessThan(1e-3);
});

test.each([0.6, 0.4])(
  'scaling contrast by %f gives that contrast score, and resolves wires only above 0.5',
  (fraction) => {
    const { wiresApart, lesionContrast, layerContrast } = scoreOutput(
      redrawReference((x, y) => 0.5 + fraction * (getGrey(x, y) - 0.5)),
    );
    expect(wiresApart).toBe(Number(fraction > 0.5));
    for (const contrast of [lesionContrast, layerContrast]) expect(contrast).toBeCloseTo(fraction, 4);
  },
);

test('an image shifted by 2 px on each axis has an edgeErrorPx of 2', () => {
  expect(scoreOutput(redrawReference((x, y) => getGrey(x - 2, y - 2))).edgeErrorPx).toBeCloseTo(2, 2);
});

test('outliers are measured from the mean, in decibels', () => {
  const accumulator = new FaithfulnessAccumulator();
  const output = { width: 4, height: 2, values: Float32Array.of(0.5, 0.5, 0.51, 0.49, 0.6, 0.4, 0.5, 0.5) };
  accumulator.addUniform(output, output, 60);
  expect(accumulator.getResult()).toMatchObject({ worstStrayDb: expect.closeTo(6, 4), strayShare: 0.25 });
});

test('evaluate scores a scan against its reference and listed targets, and names an invalid targets file', async () => {
  const { path, run } = createWorkspace();
  await writeImage(path('data/scan.png'), image);
  await writeImage(path('data/scan.reference.png'), {
    ...image,
    data: Uint8Array.from(reference.values, (grey) => Math.round(255 * grey)),
  });
  const args = ['evaluate', 'data', '-o', 'r.html', '--methods', 'none', '--no-phantoms', '--json', '--force'];
  writeFileSync(path('data/scan.json'), JSON.stringify({ lesions: PHANTOM_TARGETS.lesions }));
  const { summary, faithfulness } = JSON.parse((await run(args)).stdout);
  expect(summary[1].mseRatio).toBeLessThan(0.1);
  expect(faithfulness[1]).toMatchObject({
    images: 'listed targets',
    wiresApart: null,
    lesionContrast: expect.closeTo(0.9, 0),
  });
  writeFileSync(path('data/scan.json'), '{"lesions": [{"centrePx": [1, 2]}]}');
  expect((await run(args)).stderr).toMatch(/scan.json: lesions.0.radiusPx/);
  expect(parseTargets({}).wireRows).toEqual([]);
});
