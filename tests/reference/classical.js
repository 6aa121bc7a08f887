// Float64 reference implementations of the classical filters, from their formulas. Images are { width, height, values
// }.

const mapPixels = (image, getValue) =>
  Float64Array.from(image.values, (_, index) => getValue(index % image.width, Math.floor(index / image.width)));
const clampPosition = (position, length) => Math.min(Math.max(position, 0), length - 1);
const createClampedSampler =
  ({ width, height, values }) =>
  (x, y) =>
    values[clampPosition(y, height) * width + clampPosition(x, width)];
const reflectPosition = (position, length) =>
  position < 0
    ? reflectPosition(-1 - position, length)
    : position >= length
      ? reflectPosition(2 * length - 1 - position, length)
      : position;
const createMirroredSampler =
  ({ width, height, values }) =>
  (x, y) =>
    values[reflectPosition(y, height) * width + reflectPosition(x, width)];
const listWindowOffsets = (side) =>
  Array.from({ length: side * side }, (_, index) => [
    (index % side) - (side >> 1),
    Math.floor(index / side) - (side >> 1),
  ]);
const computeMean = (items, term) => items.reduce((sum, item) => sum + term(item), 0) / items.length;

function computeWeightedMean(items, getWeight, getValue) {
  const weights = items.map(getWeight);
  return (
    weights.reduce((sum, weight, index) => sum + weight * getValue(items[index]), 0) / weights.reduce((a, b) => a + b)
  );
}

export function median(image, { windowPx, shape }) {
  const getPixel = createClampedSampler(image);
  const offsets = listWindowOffsets(windowPx).filter(([dx]) => shape === 'square' || dx === 0);
  const getTap = (x, y) => (shape === 'axial' && (y < 0 || y >= image.height) ? 0 : getPixel(x, y));
  return mapPixels(
    image,
    (x, y) => Float64Array.from(offsets, ([dx, dy]) => getTap(x + dx, y + dy)).sort()[offsets.length >> 1],
  );
}

export function bilateral(image, { windowPx, sigmaPx, rangeVariance }) {
  const [getPixel, offsets] = [createClampedSampler(image), listWindowOffsets(windowPx)];
  return mapPixels(image, (x, y) =>
    computeWeightedMean(
      offsets,
      ([dx, dy]) =>
        Math.exp(
          -(dx * dx + dy * dy) / (2 * sigmaPx ** 2) -
            (getPixel(x + dx, y + dy) - getPixel(x, y)) ** 2 / (2 * rangeVariance),
        ),
      ([dx, dy]) => getPixel(x + dx, y + dy),
    ),
  );
}

export function srad(image, { iterations, step, region: [left, top, regionWidth, regionHeight] }) {
  const [low, high] = [Math.min(...image.values), Math.max(...image.values)];
  let values = image.values.map((value) => Math.exp((value - low) / (high - low)));
  for (let iteration = 0; iteration < iterations; iteration++) {
    const getPixel = createClampedSampler({ ...image, values });
    const inside = Array.from({ length: regionWidth * regionHeight }, (_, index) =>
      getPixel(left + (index % regionWidth), top + Math.floor(index / regionWidth)),
    );
    const mean = computeMean(inside, (value) => value);
    const q0 = Math.max(computeMean(inside, (value) => (value - mean) ** 2) / mean ** 2, 1e-12);
    const computeDifferences = (x, y) =>
      [getPixel(x, y - 1), getPixel(x, y + 1), getPixel(x - 1, y), getPixel(x + 1, y)].map(
        (value) => value - getPixel(x, y),
      );
    const coefficients = mapPixels(image, (x, y) => {
      const [g, l] = [2, 1].map(
        (power) => 4 * computeMean(computeDifferences(x, y), (d) => (d / getPixel(x, y)) ** power),
      );
      const q = (g / 2 - l ** 2 / 16) / (1 + l / 4) ** 2;
      return Math.min(Math.max(1 / (1 + (q - q0) / (q0 * (1 + q0))), 0), 1);
    });
    const c = createClampedSampler({ ...image, values: coefficients });
    values = mapPixels(image, (x, y) => {
      const [north, south, west, east] = computeDifferences(x, y);
      return (
        getPixel(x, y) + (step / 4) * (c(x, y) * north + c(x, y + 1) * south + c(x, y) * west + c(x + 1, y) * east)
      );
    });
  }
  return values.map((value) => low + (high - low) * Math.log(value));
}

export function nlm(image, { searchPx, patchPx, h }) {
  const [getPixel, search, patch] = [
    createMirroredSampler(image),
    listWindowOffsets(searchPx),
    listWindowOffsets(patchPx),
  ];
  return mapPixels(image, (x, y) =>
    computeWeightedMean(
      search,
      ([dx, dy]) =>
        Math.exp(
          -computeMean(patch, ([u, v]) => (getPixel(x + u, y + v) - getPixel(x + u + dx, y + v + dy)) ** 2) / h ** 2,
        ),
      ([dx, dy]) => getPixel(x + dx, y + dy),
    ),
  );
}

export function obnlm(image, { searchPx, patchPx, h }) {
  const { width, height, values } = image;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const getPixel = createMirroredSampler({
    ...image,
    values: values.map((value) => 100 + (255 * (value - low)) / (high - low)),
  });
  const [others, patch] = [listWindowOffsets(searchPx).filter(([dx, dy]) => dx || dy), listWindowOffsets(patchPx)];
  const computePatchMean = (x, y) => computeMean(patch, ([u, v]) => getPixel(x + u, y + v));
  const [sums, counts] = [new Float64Array(values.length), new Float64Array(values.length)];
  for (let y = 0; y < height; y += 2) {
    for (let x = 0; x < width; x += 2) {
      const weighted = others.map(([dx, dy]) => {
        const ratio = computePatchMean(x, y) / computePatchMean(x + dx, y + dy);
        const distance = computeMean(
          patch,
          ([u, v]) =>
            (getPixel(x + u, y + v) - getPixel(x + u + dx, y + v + dy)) ** 2 / getPixel(x + u + dx, y + v + dy),
        );
        return [dx, dy, ratio > 0.95 && ratio < 1 / 0.95 ? Math.exp(-distance / h ** 2) : 0];
      });
      weighted.push([0, 0, Math.max(...weighted.map(([, , weight]) => weight)) || 1]);
      for (const [u, v] of patch.filter(
        ([dx, dy]) => x + dx >= 0 && x + dx < width && y + dy >= 0 && y + dy < height,
      )) {
        sums[(y + v) * width + x + u] += computeWeightedMean(
          weighted,
          ([, , weight]) => weight,
          ([dx, dy]) => getPixel(x + u + dx, y + v + dy),
        );
        counts[(y + v) * width + x + u]++;
      }
    }
  }
  return sums.map((sum, index) => low + ((sum / counts[index] - 100) / 255) * (high - low));
}
