import { join } from 'node:path';
import { parseHTML } from 'linkedom';
import { expect, test } from 'vitest';
import { createModelNames } from '../../src/cli/evaluate/model-names.ts';
import { compareModels } from '../../src/eval/model-comparison.ts';
import { renderLossSection, renderModelSection } from '../../src/eval/report/sections.ts';

const PSNRS_DB = { input: [10, 11, 12], first: [20, 30, 40], second: [21, 33, 39] };
const evaluation = {
  models: ['first', 'second'].map((method) => ({ method, network: 'net', parameterCount: 1200, macsPerPixel: 300 })),
  images: [0, 1, 2].flatMap((index) =>
    Object.entries(PSNRS_DB).map(([method, values]) => ({ file: `${index}`, method, psnrDb: values[index] })),
  ),
  curves: [
    { method: 'first', points: [1, 2, 3].map((step) => ({ step, loss: 1 / step, validationLoss: 2 / step })) },
    { method: 'second', points: [1, 2].map((step) => ({ step, loss: 3 / step })) },
  ],
};
const parseSection = ({ markup }) => parseHTML(`<html><body>${markup}</body></html>`).document;

test('models are compared with the first, image by image', () => {
  // The gains are 1, 3 and -1 dB, with a sample deviation of 2.
  expect(compareModels(evaluation).map(({ againstFirst }) => againstFirst)).toEqual([
    undefined,
    { imageCount: 3, betterImageCount: 2, psnrGainDb: 1, psnrGainStandardErrorDb: expect.closeTo(2 / Math.sqrt(3), 9) },
  ]);
  const cells = [...parseSection(renderModelSection(evaluation)).querySelectorAll('tr:last-child td')];
  expect(cells.map((cell) => cell.textContent)).toEqual(['second', 'net', '1,200', '300', '1.00 ± 1.15', '2 of 3']);
  expect(renderModelSection({ ...evaluation, images: [] }).markup).not.toContain('PSNR');
});

test('the curves of all models share one plot of training losses and one of validation losses', () => {
  const plots = [...parseSection(renderLossSection(evaluation)).querySelectorAll('[aria-label="line"]')];
  const [training, validation] = plots.map((plot) => [...plot.children].map((path) => path.getAttribute('stroke')));
  expect(new Set(training).size).toBe(2);
  expect(validation).toEqual([training[0]]);
});

test('models with equal file names are named by their directories', () => {
  const files = [join('runs', 'a', 'model.safetensors'), join('runs', 'b', 'model.onnx'), 'input.onnx', 'oct', 'oct'];
  expect(createModelNames(files, ['input'])).toEqual(['a/model', 'b/model', 'input (2)', 'oct', 'oct (2)']);
});
