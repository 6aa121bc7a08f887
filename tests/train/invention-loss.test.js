import { expect, test } from 'vitest';
import { countLossPartials, describeInventionLoss } from '../../src/kernels/nn/loss.ts';
import { TrainState } from '../../src/kernels/shaders.generated.ts';
import { computeSum, createArray } from '../../src/util/math.ts';
import { Random } from '../../src/util/random.ts';
import { baselineDevice, computeRelativeError, computeTensorError } from '../support/gpu.js';
import { runOnDevice } from '../support/toolkit.js';

const [WEIGHT, LOSS_SCALE, INITIAL_VALUE] = [7, 4, 2 ** -12];
const TOLERANCES_BY_STRIDE = { 1: 0.025, 3: 0.05 };

/** Returns the float64 sum of an output's squared excess, as docs/training.md defines it. Images are arrays of rows. */
function createExcessSummer(target, strides = [1, 3]) {
  const measureRange = (x, y, stride) => {
    const offsets = createArray(13, (index) => stride * (index - 6));
    const window = offsets.flatMap((dy) => offsets.flatMap((dx) => target[y + dy]?.[x + dx] ?? []));
    return Math.max(...window) - Math.min(...window);
  };
  const terms = strides.flatMap((stride) =>
    target.flatMap((row, y) => row.map((_, x) => ({ x, y, stride, range: measureRange(x, y, stride) }))),
  );
  return (output) =>
    terms.reduce((sum, { x, y, stride, range }) => {
      const [row, value, distance] = [output[y], output[y][x], 3 * stride];
      const neighbours = [row[x - distance], row[x + distance], output[y - distance]?.[x], output[y + distance]?.[x]];
      const curvature = computeSum(neighbours.map((neighbour = value) => value - neighbour)) / 4;
      return sum + Math.max(Math.abs(curvature) - TOLERANCES_BY_STRIDE[stride] - range, 0) ** 2 / stride ** 2;
    }, 0);
}

/** Runs the kernels on the second of two chunks, whose partial sums and gradient start at `INITIAL_VALUE`. */
const runInventionLoss = (outputs, targets) =>
  runOnDevice(baselineDevice, async ({ buffers, floats, images, readFloats, run }) => {
    const size = { images: outputs.length, height: outputs[0].length, width: outputs[0][0].length };
    const partialCount = countLossPartials(size);
    const operands = {
      outputs: images({ ...size, values: outputs.flat(2) }),
      targets: images({ ...size, values: targets.flat(2) }),
      gradient: images({ ...size, values: outputs.flat(2).fill(INITIAL_VALUE) }),
      firstImage: size.images,
      batchImageCount: 2 * size.images,
      partials: floats(Array(4 * partialCount).fill(INITIAL_VALUE)),
      state: buffers.uploadStructs(TrainState, [{ lossScale: LOSS_SCALE }]),
    };
    await run(describeInventionLoss(operands, WEIGHT));
    const readIncrements = async (region) => (await readFloats(region)).map((value) => value - INITIAL_VALUE);
    const partials = await readIncrements(operands.partials);
    expect(partials.filter((_, index) => index < 2 * partialCount || index % 2 === 1).some(Boolean)).toBe(false);
    return { loss: computeSum([...partials]), gradient: await readIncrements(operands.gradient.region) };
  });

const createImage = (width, height, getValue) =>
  createArray(height, (y) => createArray(width, (x) => Math.fround(getValue(x, y))));

test.for([
  [23, 13],
  [5, 2],
])(
  'the loss and its gradient match the float64 reference and its finite differences at %i x %i',
  async ([width, height]) => {
    const random = new Random(width);
    const targets = createArray(2, () => createImage(width, height, (x, y) => (x > 2 * y + 9 ? 0.6 : 0.4 + 0.002 * x)));
    const outputs = targets.map((target) =>
      createImage(width, height, (x, y) => target[y][x] + (random.bernoulli(0.2) ? random.normal(0, 0.4) : 0)),
    );
    const summers = targets.map((target) => createExcessSummer(target));
    const factor = WEIGHT / (4 * width * height);
    const step = 1e-6;
    const expectedGradient = outputs.flatMap((output, image) =>
      output.flatMap((row, y) =>
        row.map((value, x) => {
          const sumAtOffset = (offset) => summers[image](output.with(y, row.with(x, value + offset)));
          return (LOSS_SCALE * factor * (sumAtOffset(step) - sumAtOffset(-step))) / (2 * step);
        }),
      ),
    );
    const expectedLoss = factor * computeSum(outputs.map((output, image) => summers[image](output)));
    const { loss, gradient } = await runInventionLoss(outputs, targets);
    expect(computeRelativeError(loss, expectedLoss)).toBeLessThan(1e-4);
    expect(computeTensorError(gradient, expectedGradient)).toBeLessThan(1e-4);
  },
);

test('a speck is penalised, but not a true line or an edge that is misplaced by 3 px', async () => {
  const createScene = (edgePx) => createImage(41, 27, (x, y) => (y === 5 ? 0.9 : x > edgePx ? 0.6 : 0.3));
  const [output, target] = [createScene(23), createScene(20)];
  expect((await runInventionLoss([output], [target])).loss).toBe(0);
  output[20][7] -= 0.1;
  expect((await runInventionLoss([output], [target])).loss).toBeGreaterThan(0);
});

test('a broad spot of 0.13 is penalised', async () => {
  const output = createImage(61, 41, (x, y) => 0.5 + 0.13 * Math.exp(-((x - 30) ** 2 / 400 + (y - 20) ** 2 / 50)));
  const target = createImage(61, 41, () => 0.5);
  expect(createExcessSummer(target, [1])(output)).toBe(0);
  expect((await runInventionLoss([output], [target])).loss).toBeGreaterThan(0);
});
