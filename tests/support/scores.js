// Scores on held-out images. They cannot be redistributed, so they are read from DATA_DIRECTORY.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FaithfulnessAccumulator } from '../../src/eval/faithfulness.ts';
import { createInventionScorer } from '../../src/eval/invention.ts';
import { compareImages, convertToGrey } from '../../src/eval/metrics.ts';
import { parseTargets } from '../../src/formats/targets.ts';
import { readImage } from '../../src/node/index.ts';
import { DATA_DIRECTORY } from './required.js';

export const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
export const computeMeanSquaredError = (a, b) =>
  computeMean(Array.from(a.data, (value, index) => (value - b.data[index]) ** 2));

async function filterPairs(setup, filter) {
  const pairs = [];
  for (const stem of [0, 1].map((index) => join(DATA_DIRECTORY, 'simulated', `${setup}-${index}`))) {
    const input = await readImage(`${stem}.png`);
    pairs.push({ stem, input, output: await filter(input), reference: await readImage(`${stem}.reference.png`) });
  }
  return pairs;
}

/** The output's squared error over the input's, on an independent simulator's images. */
export async function computeErrorRatio(setup, filter) {
  const pairs = await filterPairs(setup, filter);
  return computeMean(
    pairs.map(
      ({ input, output, reference }) =>
        computeMeanSquaredError(output, reference) / computeMeanSquaredError(input, reference),
    ),
  );
}

export async function scoreFaithfulness(filter) {
  const accumulator = new FaithfulnessAccumulator();
  for (const { stem, output, reference } of await filterPairs('targets', filter)) {
    accumulator.addTargets(
      convertToGrey(output),
      convertToGrey(reference),
      parseTargets(JSON.parse(readFileSync(`${stem}.json`, 'utf8'))),
    );
  }
  const { wiresApart, lesionContrast } = accumulator.getResult();
  return { wiresApart, lesionContrast };
}

/** The mean invention over `{ input, output, reference }` triples of Grey images. */
export const computeMeanInvention = (triples) =>
  computeMean(triples.map(({ input, output, reference }) => createInventionScorer(input, reference)(output)));

/** Error ratio and invention over the pixels where the reference is above 0. */
function scoreScreenTriples(triples) {
  const sumSquaredErrors = ({ values }, reference) =>
    reference.values.reduce((sum, grey, pixel) => (grey > 0 ? sum + (values[pixel] - grey) ** 2 : sum), 0);
  return {
    errorRatio: computeMean(
      triples.map(
        ({ input, output, reference }) => sumSquaredErrors(output, reference) / sumSquaredErrors(input, reference),
      ),
    ),
    invention: computeMeanInvention(triples),
  };
}

const SCREEN_STILL_COUNT = 6;
const SCREEN_CINE_COUNT = 3;
const CINE_REFERENCE_FRAME = 4;

/** Scores the scan-converted stills of one `kind`: "uniform" or "textured". */
export async function scoreScreenStills(kind, filter) {
  const triples = [];
  for (let index = 0; index < SCREEN_STILL_COUNT; index++) {
    const stem = join(DATA_DIRECTORY, 'screens', `${kind}-${index}`);
    const [input, reference] = [await readImage(`${stem}.png`), await readImage(`${stem}.reference.png`)];
    triples.push({
      input: convertToGrey(input),
      output: convertToGrey(await filter(input)),
      reference: convertToGrey(reference),
    });
  }
  return scoreScreenTriples(triples);
}

/** Scores the middle frame of each cine. `despeckleFile` maps a path to each frame's `{ input, output }` samples. */
export async function scoreScreenCines(despeckleFile) {
  const triples = [];
  for (let index = 0; index < SCREEN_CINE_COUNT; index++) {
    const stem = join(DATA_DIRECTORY, 'screens', `cine-${index}`);
    const reference = await readImage(`${stem}.reference.png`);
    const { input, output } = (await despeckleFile(`${stem}.tif`))[CINE_REFERENCE_FRAME];
    const toGrey = (data) => convertToGrey({ ...reference, channels: 1, data });
    triples.push({ input: toGrey(input), output: toGrey(output), reference: convertToGrey(reference) });
  }
  return scoreScreenTriples(triples);
}

/** The difference between the 5 x 5 means 3 pixels after and before each pixel that has both. */
function computeEdgeSteps({ width, height, data }, stride) {
  const sumFive = (values, step) => {
    const sums = new Int32Array(values.length);
    for (let index = 2 * step; index < values.length - 2 * step; index++)
      for (let offset = -2; offset <= 2; offset++) sums[index] += values[index + offset * step];
    return sums;
  };
  const blockSums = sumFive(sumFive(data, 1), width);
  const steps = new Int32Array((width - 10) * (height - 10));
  for (let y = 5, count = 0; y < height - 5; y++) {
    for (let index = y * width + 5; index < (y + 1) * width - 5; index++)
      steps[count++] = blockSums[index + 3 * stride] - blockSums[index - 3 * stride];
  }
  return steps;
}

/** Over the reference's strongest 2% of edges, the fraction of their contrast that the output retains. */
function computeEdgeContrast(output, reference, stride) {
  const [outputSteps, referenceSteps] = [computeEdgeSteps(output, stride), computeEdgeSteps(reference, stride)];
  const minStep = referenceSteps.map(Math.abs).sort()[Math.floor(0.98 * referenceSteps.length)];
  const sumSteps = (steps) =>
    referenceSteps.reduce(
      (sum, step, index) => sum + (Math.abs(step) >= minStep ? Math.sign(step) * steps[index] : 0),
      0,
    );
  return sumSteps(outputSteps) / sumSteps(referenceSteps);
}

/** Means over the 18 Duke pairs, each a single B-scan and a registered average. */
export async function scoreDuke(filter) {
  const rows = [];
  for (let pair = 1; pair <= 18; pair++) {
    const stem = join(DATA_DIRECTORY, 'oct', 'duke', String(pair).padStart(2, '0'));
    const [output, reference] = [
      await filter(await readImage(`${stem}_noisy.png`)),
      await readImage(`${stem}_average.png`),
    ];
    rows.push({
      psnrDb: compareImages(convertToGrey(output), convertToGrey(reference)).psnrDb,
      axialEdges: computeEdgeContrast(output, reference, output.width),
      lateralEdges: computeEdgeContrast(output, reference, 1),
    });
  }
  return Object.fromEntries(Object.keys(rows[0]).map((key) => [key, computeMean(rows.map((row) => row[key]))]));
}
