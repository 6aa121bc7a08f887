// Float64 references of the OCT kernels and of dense networks. Images are { width, height, data }, in grey levels.
import { clamp } from './arithmetic.js';
import { convertToUniform, hashPcg4d } from './speckle.js';

const LOW = [
  -0.0105974018, 0.0328830117, 0.0308413818, -0.1870348117, -0.0279837694, 0.6308807679, 0.7148465706, 0.2303778133,
];
const HIGH = LOW.map((_, tap) => (-1) ** (tap + 1) * LOW[7 - tap]);

const createArray = (length, getItem) => Array.from({ length }, (_, index) => getItem(index));

function computeMean(values) {
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index];
  return sum / values.length;
}

function mirrorIndex(position, length) {
  const phase = ((position % (2 * length)) + 2 * length) % (2 * length);
  return phase < length ? phase : 2 * length - 1 - phase;
}

export const generateRayleighImage = ({ key, sigma, base }, pixels) =>
  createArray(pixels, (pixel) =>
    clamp(
      base + sigma * Math.sqrt(-2 * Math.log(convertToUniform(hashPcg4d([...key, pixel >> 2, 0])[pixel % 4]))),
      0,
      255,
    ),
  );

function computeStatistics(values) {
  const mean = computeMean(values);
  let [second, fourth] = [0, 0];
  for (let index = 0; index < values.length; index++) {
    const square = (values[index] - mean) * (values[index] - mean);
    second += square / values.length;
    fourth += (square * square) / values.length;
  }
  const sorted = values.toSorted();
  return [
    mean,
    Math.sqrt(second),
    fourth / second ** 2,
    (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2,
  ];
}

const TAP_POSITIONS = Int32Array.from({ length: 19 * 8 }, (_, position) =>
  mirrorIndex(2 * (position >> 3) + 1 - (position & 7), 32),
);

/** Filters rows of 32 values, decimates them by 2, and transposes the result. */
function filterAndDecimate(values, filter) {
  const rows = values.length / 32;
  const result = new Float64Array(19 * rows);
  for (let row = 0; row < rows; row++) {
    for (let output = 0; output < 19; output++) {
      let sum = 0;
      for (let tap = 0; tap < 8; tap++) sum += filter[tap] * values[32 * row + TAP_POSITIONS[8 * output + tap]];
      result[output * rows + row] = sum;
    }
  }
  return result;
}

function computeTileFeatures(tile) {
  const [low, high] = [filterAndDecimate(tile, LOW), filterAndDecimate(tile, HIGH)];
  return [tile, filterAndDecimate(low, HIGH), filterAndDecimate(high, LOW), filterAndDecimate(high, HIGH)].flatMap(
    computeStatistics,
  );
}

function computeDeviation(values) {
  const mean = computeMean(values);
  return Math.sqrt(computeMean(values.map((value) => (value - mean) * (value - mean))));
}

/** Returns the mean features of an image's most homogeneous tiles, and the indices of those tiles. */
export function computeNoiseFeatures({ width, height, data }, selectedFraction) {
  const columns = width >> 5;
  const tiles = createArray(columns * (height >> 5), (index) => {
    const corner = 32 * (Math.floor(index / columns) * width + (index % columns));
    const [pixels, blocks] = [new Float64Array(1024), new Float64Array(16)];
    for (let position = 0; position < 1024; position++) {
      pixels[position] = data[corner + (position >> 5) * width + (position & 31)];
      blocks[4 * (position >> 8) + ((position & 31) >> 3)] += pixels[position] / 64;
    }
    const deviation = computeDeviation(pixels);
    return { index, pixels, deviation, score: computeDeviation(blocks) / deviation };
  }).filter(({ deviation }) => deviation >= 0.5);
  const selected = tiles
    .sort((a, b) => a.score - b.score)
    .slice(0, Math.max(1, Math.floor(selectedFraction * tiles.length)));
  const rows = selected.map(({ pixels }) => computeTileFeatures(pixels));
  return {
    selected: selected.map(({ index }) => index).sort((a, b) => a - b),
    features: createArray(16, (feature) => computeMean(rows.map((row) => row[feature]))),
  };
}

/** A chain of dense layers on a table. `backward` takes the output's gradient to that of the parameters. */
export function runDenseForward({ network: { layers }, parameters }, table) {
  const [{ gains, offsets }, { gain, offset }] = [layers[0], layers.at(-1)];
  const samples = table.length / gains.length;
  let values = new Float64Array(table.length);
  for (let position = 0; position < table.length; position++)
    values[position] = table[position] * gains[position % gains.length] + offsets[position % gains.length];
  let first = 0;
  const tape = layers.slice(1, -1).map(({ channels: outputs, groups, activation }) => {
    const [input, start, inputs] = [values, first, values.length / samples];
    const terms = inputs / groups;
    const output = new Float64Array(samples * outputs);
    const getFirstInput = (sample, unit) => sample * inputs + Math.floor((unit * groups) / outputs) * terms;
    for (let sample = 0; sample < samples; sample++) {
      for (let unit = 0; unit < outputs; unit++) {
        const [from, row] = [getFirstInput(sample, unit), start + unit * terms];
        let sum = parameters[start + outputs * terms + unit];
        for (let term = 0; term < terms; term++) sum += parameters[row + term] * input[from + term];
        output[sample * outputs + unit] = activation === 'tanh' ? Math.tanh(sum) : sum;
      }
    }
    values = output;
    first += outputs * (terms + 1);
    return (outer, gradient) => {
      const inner = new Float64Array(input.length);
      for (let position = 0; position < output.length; position++) {
        const unit = position % outputs;
        const slope = outer[position] * (activation === 'tanh' ? 1 - output[position] * output[position] : 1);
        const [from, row] = [getFirstInput((position - unit) / outputs, unit), start + unit * terms];
        gradient[start + outputs * terms + unit] += slope;
        for (let term = 0; term < terms; term++) gradient[row + term] += slope * input[from + term];
        for (let term = 0; start > 0 && term < terms; term++) inner[from + term] += slope * parameters[row + term];
      }
      return inner;
    };
  });
  function backward(outputGradient) {
    const gradient = new Float64Array(parameters.length);
    tape.reduceRight(
      (outer, layer) => layer(outer, gradient),
      outputGradient.map((slope) => slope * gain),
    );
    return gradient;
  }
  return { output: values.map((value) => value * gain + offset), backward };
}

export function computeDenseLoss(model, inputs, targets) {
  const { output, backward } = runDenseForward(model, inputs);
  const errors = output.map((value, index) => value - targets[index]);
  return {
    loss: computeMean(errors.map((error) => error * error)),
    gradient: () => backward(errors.map((error) => (2 * error) / errors.length)),
  };
}

/** The paper's table of 25,500 values, searched for the nearest distribution function. */
export function computeLookupNoise({ data }, sigma) {
  const table = createArray(25_501, (entry) => 1 - Math.exp(-((entry / 100) ** 2) / (2 * sigma ** 2)));
  const byLevel = createArray(256, (level) => {
    const above = table.findIndex((value) => value >= level / 256);
    if (above <= 0) return above === 0 ? 0 : 255;
    return (table[above] - level / 256 < level / 256 - table[above - 1] ? above : above - 1) / 100;
  });
  return Float64Array.from(data, (level) => byLevel[level]);
}

export function applyLookupFilter(image, sigma) {
  const noise = computeLookupNoise(image, sigma);
  const mean = computeMean(noise);
  return noise.map((value, index) => image.data[index] - value + mean);
}

/** Blurs each row, and swaps the axes. */
function blurRows(values, width, sigma) {
  const radius = Math.round(3 * sigma);
  const taps = Float64Array.from({ length: 2 * radius + 1 }, (_, tap) =>
    Math.exp(-0.5 * ((tap - radius) / sigma) ** 2),
  );
  const [total, height] = [computeMean(taps) * taps.length, values.length / width];
  const positions = Int32Array.from({ length: width + 2 * radius }, (_, position) =>
    mirrorIndex(position - radius, width),
  );
  const [result, padded] = [new Float64Array(values.length), new Float64Array(positions.length)];
  for (let y = 0; y < height; y++) {
    for (let position = 0; position < padded.length; position++)
      padded[position] = values[y * width + positions[position]];
    for (let x = 0; x < width; x++) {
      let sum = 0;
      for (let tap = 0; tap < taps.length; tap++) sum += taps[tap] * padded[x + tap];
      result[x * height + y] = sum / total;
    }
  }
  return result;
}

export const applyGaussianBlur = ({ width, height, data }, axial, lateral) =>
  blurRows(blurRows(data, width, lateral), height, axial);

export function applyGuidedFilter(image, sigma) {
  const n = 0.6551364 * sigma;
  const blurValues = (data) => applyGaussianBlur({ ...image, data }, 3, 6);
  const g = applyGaussianBlur(image, (1.2 * n) / 32, (2.5 * n) / 32);
  const m = blurValues(g);
  const a = blurValues(g.map((value) => value * value)).map((square, index) => {
    const v = Math.max(0, square - m[index] * m[index]);
    return v / (v + 0.36 * n * n);
  });
  const offsets = blurValues(a.map((gain, index) => (1 - gain) * m[index]));
  return blurValues(a).map((gain, index) => gain * g[index] + offsets[index]);
}
