import { describe, expect, test } from 'vitest';
import { applyBoxBlur, applyGaussianBlur } from '../../src/eval/blur.ts';
import { FaithfulnessAccumulator } from '../../src/eval/faithfulness.ts';
import { createInventionScorer } from '../../src/eval/invention.ts';
import { convertToGrey } from '../../src/eval/metrics.ts';
import { renderMottled, renderTargets, renderUniform } from '../../src/eval/test-phantoms.ts';
import { Random } from '../../src/util/random.ts';
import { baselineDevice } from '../support/gpu.js';

const SIZE = [161, 127];
const LOW_INVENTION = 0.01;
const HIGH_INVENTION = 0.08;

const mapPixels = (image, computeValue) => ({
  ...image,
  values: image.values.map((value, pixel) =>
    computeValue(value, pixel, pixel % image.width, Math.floor(pixel / image.width)),
  ),
});

/** Adds discs of 3 dB, on a 60 dB scale, at fixed positions. */
const drawDiscs = (image) =>
  mapPixels(image, (value, _, x, y) => value + 0.05 * (Math.hypot((x % 40) - 20, (y % 40) - 20) < 9));

/** Adds oblique lines of 3 dB. */
const drawFibres = (image) => mapPixels(image, (value, _, x, y) => value + 0.05 * ((x + 3 * y) % 36 < 5));

/** Quantises a blurred input to plateaus 3 dB apart, whose outlines follow the speckle. */
const drawPlateaus = (image) => mapPixels(applyGaussianBlur(image, 4), (value) => Math.round(value / 0.05) * 0.05);

describe.each([
  ['uniform', renderUniform],
  ['mottled', renderMottled],
])('invention in %s speckle', async (_, renderPhantom) => {
  const { image, reference } = await renderPhantom(baselineDevice, 0, SIZE);
  const input = convertToGrey(image);
  const measureInvention = createInventionScorer(input, reference);
  const blurred = applyGaussianBlur(input, 3);

  test.each([
    ['the identity', input],
    ['a perfect filter', reference],
    ['a constant image', mapPixels(input, () => 0.5)],
    ['a Gaussian blur of sigma 0.7', applyGaussianBlur(input, 0.7)],
    ['a Gaussian blur of sigma 2.2', applyGaussianBlur(input, 2.2)],
    ['a Gaussian blur of sigma 10 x 1.5', applyGaussianBlur(input, 10, 1.5)],
    ['a blend of truth and input', mapPixels(reference, (value, pixel) => 0.8 * value + 0.2 * input.values[pixel])],
  ])('is low for %s', (_, output) => {
    expect(measureInvention(output)).toBeLessThan(LOW_INVENTION);
  });

  test('is less than half the high threshold for a blur whose strength varies across the image', () => {
    const output = mapPixels(input, (value, pixel, x) => value + (x / SIZE[0]) * (blurred.values[pixel] - value));
    expect(measureInvention(output)).toBeLessThan(HIGH_INVENTION / 2);
  });

  test.each([
    ['discs on the truth', drawDiscs(reference)],
    ['fibres on the truth', drawFibres(reference)],
    ['discs on a blur', drawDiscs(blurred)],
    ['fibres on the input', drawFibres(input)],
    ['plateaus', drawPlateaus(input)],
  ])('is high for %s', (_, output) => {
    expect(measureInvention(output)).toBeGreaterThan(HIGH_INVENTION);
  });
});

test('with one other instance as the reference, secondOutput accounts for true structure only', async () => {
  const [first, second] = [await renderTargets(baselineDevice, 0), await renderTargets(baselineDevice, 1)];
  const [input, secondInput] = [convertToGrey(first.image), convertToGrey(second.image)];
  const measureInvention = createInventionScorer(input, secondInput);
  expect(measureInvention(first.reference, second.reference)).toBeLessThan(LOW_INVENTION);
  expect(measureInvention(drawPlateaus(input), drawPlateaus(secondInput))).toBeGreaterThan(HIGH_INVENTION);
});

test('invention is NaN for an image smaller than half a tile', () => {
  const image = { width: 6, height: 6, values: Float32Array.from({ length: 36 }, (_, pixel) => (pixel + 1) / 40) };
  expect(createInventionScorer(image, image)(image)).toBeNaN();
});

test('localRelief is the ratio of RMS deviations from the 15 x 15 mean', () => {
  const random = new Random(1);
  const input = { width: 201, height: 157, values: new Float32Array(201 * 157).map(() => random.normal(0.5, 0.1)) };
  const measureRelief = (output) => {
    const accumulator = new FaithfulnessAccumulator();
    accumulator.addUniform(output, input, 60);
    return accumulator.getResult().localRelief;
  };
  expect(measureRelief(mapPixels(input, (value) => 0.3 + 0.1 * value))).toBeCloseTo(0.1, 5);
  expect(measureRelief(mapPixels(input, (_, __, x) => x / 1000))).toBeLessThan(0.01);
  // For white noise, a 5 x 5 mean has 1/25 of the variance, and its 15 x 15 mean has the autocorrelations below.
  const [narrow, wide] = [5, 15];
  const triangle = Array.from({ length: narrow + wide - 1 }, (_, tap) =>
    Math.min(tap + 1, narrow, narrow + wide - 1 - tap),
  );
  const squaredSum = triangle.reduce((sum, count) => sum + (count / (narrow * wide)) ** 2, 0);
  const expectedVariance = 1 / narrow ** 2 - 2 / wide ** 2 + squaredSum ** 2;
  expect(measureRelief(applyBoxBlur(input, narrow))).toBeCloseTo(Math.sqrt(expectedVariance / (1 - 1 / wide ** 2)), 2);
});
