// Float64 reference implementations of the network kernels, on plain [image][channel][row][column] arrays. Backward
// passes scatter through the same loops as the forward ones, so they are independent of the GPU's method.

export const createZeroTensor = ({ images, channels, height, width }) => ({
  images,
  channels,
  height,
  width,
  values: new Float64Array(images * channels * height * width),
});

export const getValueIndex = (tensor, image, channel, y, x) =>
  ((image * tensor.channels + channel) * tensor.height + y) * tensor.width + x;

export function forEachValue(tensor, visit) {
  let index = 0;
  for (let image = 0; image < tensor.images; image++) {
    for (let channel = 0; channel < tensor.channels; channel++) {
      for (let y = 0; y < tensor.height; y++) {
        for (let x = 0; x < tensor.width; x++) visit(index++, image, channel, y, x);
      }
    }
  }
}

/**
 * Visits each run of products in a convolution: one weight, and one row of its input and output. Only a kernel of size 3
 * has padding.
 */
function forEachRun(input, output, { transposed, kernelSize = 3 }, visit) {
  const [small, large] = transposed ? [input, output] : [output, input];
  const [stride, padding] = [large.width / small.width, kernelSize === 3 ? 1 : 0];
  const [inputStep, outputStep] = transposed ? [1, stride] : [stride, 1];
  let weight = 0;
  for (let first = 0; first < small.channels; first++) {
    for (let second = 0; second < large.channels; second++) {
      for (let tap = 0; tap < kernelSize ** 2; tap++, weight++) {
        const [dy, dx] = [Math.floor(tap / kernelSize) - padding, (tap % kernelSize) - padding];
        const left = dx < 0 ? 1 : 0;
        const count = small.width - left - (dx >= stride ? 1 : 0);
        for (let row = 0; row < small.images * small.height; row++) {
          const [image, y] = [Math.floor(row / small.height), row % small.height];
          if (stride * y + dy < 0 || stride * y + dy >= large.height) continue;
          const inSmall = getValueIndex(small, image, first, y, left);
          const inLarge = getValueIndex(large, image, second, stride * y + dy, stride * left + dx);
          visit(weight, transposed ? inSmall : inLarge, transposed ? inLarge : inSmall, inputStep, outputStep, count);
        }
      }
    }
  }
}

/** Weights are [output][input][row][column], or [input][output][row][column] if transposed. */
export function conv(input, settings) {
  const { weights, biases, transposed = false, stride = 1, slope = 1 } = settings;
  const scale = transposed ? 2 : 1 / stride;
  const output = createZeroTensor({
    ...input,
    channels: biases.length,
    height: input.height * scale,
    width: input.width * scale,
  });
  const [from, to] = [input.values, output.values];
  forEachRun(input, output, settings, (weight, inputStart, outputStart, inputStep, outputStep, count) => {
    const factor = weights[weight];
    for (let i = 0; i < count; i++) to[outputStart + outputStep * i] += factor * from[inputStart + inputStep * i];
  });
  forEachValue(output, (index, _image, channel) => {
    const sum = to[index] + biases[channel];
    to[index] = sum > 0 ? sum : slope * sum;
  });
  return output;
}

/** `gradient` is with respect to the output before the activation. */
export function computeConvGradients(input, gradient, settings) {
  const { weights } = settings;
  const result = {
    input: createZeroTensor(input),
    weights: new Float64Array(weights.length),
    biases: new Float64Array(gradient.channels),
  };
  forEachRun(input, gradient, settings, (weight, inputStart, outputStart, inputStep, outputStep, count) => {
    for (let i = 0; i < count; i++) {
      const slope = gradient.values[outputStart + outputStep * i];
      result.input.values[inputStart + inputStep * i] += weights[weight] * slope;
      result.weights[weight] += input.values[inputStart + inputStep * i] * slope;
    }
  });
  forEachValue(gradient, (index, _image, channel) => {
    result.biases[channel] += gradient.values[index];
  });
  return result;
}

export const applyActivationDerivative = (gradient, activations, slope) => ({
  ...gradient,
  values: gradient.values.map((value, index) => (activations.values[index] > 0 ? value : slope * value)),
});

export const addTensors = (a, b) => ({ ...a, values: a.values.map((value, index) => value + b.values[index]) });

export const applyAffine = (tensor, gain, offset = 0) => ({
  ...tensor,
  values: tensor.values.map((value) => gain * value + offset),
});

/** A layer whose every output is a weighted sum of some inputs, which `taps` lists as [index, weight]. */
function createGatherLayer(input, size, taps) {
  const output = createZeroTensor({ ...input, ...size });
  forEachValue(output, (index, ...position) => {
    for (const [from, weight] of taps(...position)) output.values[index] += weight * input.values[from];
  });
  const backward = (gradient) => {
    const result = createZeroTensor(input);
    forEachValue(output, (index, ...position) => {
      for (const [from, weight] of taps(...position)) result.values[from] += weight * gradient.values[index];
    });
    return result;
  };
  return { output, backward };
}

const scaleSize = (input, factor) => ({ height: input.height * factor, width: input.width * factor });
const listBlockIndices = (input, image, channel, y, x) =>
  [0, 1, 2, 3].map((i) => getValueIndex(input, image, channel, 2 * y + (i >> 1), 2 * x + (i & 1)));

export const averagePool = (input) =>
  createGatherLayer(input, scaleSize(input, 0.5), (...position) =>
    listBlockIndices(input, ...position).map((index) => [index, 0.25]),
  );

export const maxPool = (input) =>
  createGatherLayer(input, scaleSize(input, 0.5), (...position) => [
    [
      listBlockIndices(input, ...position).reduce((best, index) =>
        input.values[index] > input.values[best] ? index : best,
      ),
      1,
    ],
  ]);

export const upsample = (input) =>
  createGatherLayer(input, scaleSize(input, 2), (image, channel, y, x) => [
    [getValueIndex(input, image, channel, y >> 1, x >> 1), 1],
  ]);

export function bilinearUpsample(input, { alignCorners }) {
  const listTaps = (output, length) => {
    const position = alignCorners ? (output * (length - 1)) / (2 * length - 1) : Math.max((output + 0.5) / 2 - 0.5, 0);
    const first = Math.floor(position);
    return [
      [first, 1 - (position - first)],
      [Math.min(first + 1, length - 1), position - first],
    ];
  };
  return createGatherLayer(input, scaleSize(input, 2), (image, channel, y, x) =>
    listTaps(y, input.height).flatMap(([row, rowWeight]) =>
      listTaps(x, input.width).map(([column, weight]) => [
        getValueIndex(input, image, channel, row, column),
        rowWeight * weight,
      ]),
    ),
  );
}

function createElementwiseLayer(input, computeValue, computeDerivative) {
  return {
    output: { ...input, values: input.values.map(computeValue) },
    backward: (gradient) => ({
      ...input,
      values: input.values.map((x, index) => computeDerivative(x) * gradient.values[index]),
    }),
  };
}

export const relu = (input, { slope }) =>
  createElementwiseLayer(
    input,
    (x) => (x > 0 ? x : slope * x),
    (x) => (x > 0 ? 1 : slope),
  );

export const sigmoid = (input) =>
  createElementwiseLayer(
    input,
    (x) => 1 / (1 + Math.exp(-x)),
    (x) => 1 / (2 + 2 * Math.cosh(x)),
  );

export const tanh = (input) => createElementwiseLayer(input, Math.tanh, (x) => Math.cosh(x) ** -2);

export function softmax(input) {
  const listChannelIndices = (image, y, x) =>
    Array.from({ length: input.channels }, (_, channel) => getValueIndex(input, image, channel, y, x));
  const output = createZeroTensor(input);
  forEachValue(input, (index, image, _channel, y, x) => {
    output.values[index] =
      1 /
      listChannelIndices(image, y, x).reduce(
        (sum, other) => sum + Math.exp(input.values[other] - input.values[index]),
        0,
      );
  });
  // The Jacobian is symmetric, so the backward pass applies it.
  const backward = (gradient) =>
    createGatherLayer(gradient, {}, (image, channel, y, x) => {
      const index = getValueIndex(input, image, channel, y, x);
      return listChannelIndices(image, y, x).map((other) => [
        other,
        output.values[index] * (Number(index === other) - output.values[other]),
      ]);
    }).output;
  return { output, backward };
}

export const pixelUnshuffle = (input, factor) =>
  createGatherLayer(
    input,
    { ...scaleSize(input, 1 / factor), channels: input.channels * factor ** 2 },
    (image, channel, y, x) => [
      [
        getValueIndex(
          input,
          image,
          Math.floor(channel / factor ** 2),
          y * factor + (Math.floor(channel / factor) % factor),
          x * factor + (channel % factor),
        ),
        1,
      ],
    ],
  );

export const pixelShuffle = (input, factor) =>
  createGatherLayer(
    input,
    { ...scaleSize(input, factor), channels: input.channels / factor ** 2 },
    (image, channel, y, x) => [
      [
        getValueIndex(
          input,
          image,
          (channel * factor + (y % factor)) * factor + (x % factor),
          Math.floor(y / factor),
          Math.floor(x / factor),
        ),
        1,
      ],
    ],
  );

/** The input's channels, stored from index `first` among `channels` that are otherwise zero. */
export const embedChannels = (input, first, channels) =>
  createGatherLayer(input, { channels }, (image, channel, y, x) =>
    channel >= first && channel < first + input.channels
      ? [[getValueIndex(input, image, channel - first, y, x), 1]]
      : [],
  );

/** A normalised Gaussian, reflected at the edges without repeating the edge pixel. */
export function blur(input, { sigmaPx, radiusSigmas }) {
  const blurAxis = (source, sigma, length, locate) => {
    const radius = Math.floor(radiusSigmas * sigma);
    const weights = Array.from({ length: 2 * radius + 1 }, (_, i) => Math.exp(-((i - radius) ** 2) / (2 * sigma ** 2)));
    const total = weights.reduce((a, b) => a + b);
    const reflectIndex = (i) => (i < 0 ? -i : i >= length ? 2 * length - 2 - i : i);
    return createGatherLayer(source, {}, (...position) =>
      weights.map((weight, i) => [
        locate(...position, (coordinate) => reflectIndex(coordinate + i - radius)),
        weight / total,
      ]),
    );
  };
  const vertical = blurAxis(input, sigmaPx.axial, input.height, (image, c, y, x, move) =>
    getValueIndex(input, image, c, move(y), x),
  );
  const horizontal = blurAxis(vertical.output, sigmaPx.lateral, input.width, (image, c, y, x, move) =>
    getValueIndex(input, image, c, y, move(x)),
  );
  return { output: horizontal.output, backward: (gradient) => vertical.backward(horizontal.backward(gradient)) };
}
