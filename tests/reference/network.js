// The float64 reference implementation of a network, its loss and its optimisers.
import * as layers from './layers.js';

const WEIGHTLESS_LAYERS = { ...layers };

/** Runs a list of layers. `backward` takes the output's gradient to that of the parameters. */
export function runForward({ network, parameters }, image) {
  const values = new Map();
  const weightOffsets = new Map();
  const gradient = new Float64Array(parameters.length);
  let parameterCount = 0;

  function applyConv(layer, input) {
    const { kernelSize = layer.op === 'dense' ? 1 : 3, stride, slope = Number(layer.activation === 'none') } = layer;
    if (!weightOffsets.has(layer.weights)) {
      weightOffsets.set(layer.weights, parameterCount);
      parameterCount += (kernelSize ** 2 * input.channels + 1) * layer.channels;
    }
    const start = weightOffsets.get(layer.weights);
    const firstBias = start + kernelSize ** 2 * input.channels * layer.channels;
    const settings = {
      weights: parameters.subarray(start, firstBias),
      biases: parameters.subarray(firstBias, firstBias + layer.channels),
      transposed: layer.op === 'transposedConv',
      kernelSize,
      stride,
      slope,
    };
    const output = layers.conv(input, settings);
    const backward = (outer) => {
      const inner = layers.computeConvGradients(
        input,
        layers.applyActivationDerivative(outer, output, slope),
        settings,
      );
      for (const [index, value] of [...inner.weights, ...inner.biases].entries()) gradient[start + index] += value;
      return inner.input;
    };
    return { output, backward };
  }

  /** Every layer is a sum of one term for each input. */
  function computeTerm(layer, input, index) {
    if (layer.op === 'add') return { output: input, backward: (outer) => outer };
    if (layer.op === 'concat') {
      const [first, second] = layer.inputs.map((name) => values.get(name).channels);
      return layers.embedChannels(input, index * first, first + second);
    }
    if (layer.weights) return applyConv(layer, input);
    const { output, backward } = WEIGHTLESS_LAYERS[layer.op](input, layer.factor ?? layer);
    const { gain = 1, offset = 0 } = layer;
    return {
      output: layers.applyAffine(output, gain, offset),
      backward: (outer) => backward(layers.applyAffine(outer, gain)),
    };
  }

  const tape = network.layers.map((layer) => {
    const inputs = layer.inputs.length
      ? layer.inputs.map((name) => values.get(name))
      : [{ ...image, channels: layer.frames ?? layer.channels ?? 1 }];
    const terms = inputs.map((input, index) => computeTerm(layer, input, index));
    values.set(layer.name, terms.map(({ output }) => output).reduce(layers.addTensors));
    return { layer, terms };
  });

  const last = network.layers.at(-1).name;
  function backward(outputGradient) {
    const gradients = new Map([[last, outputGradient]]);
    for (const { layer, terms } of tape.toReversed()) {
      for (const [index, name] of layer.inputs.entries()) {
        const contribution = terms[index].backward(gradients.get(layer.name));
        gradients.set(name, gradients.has(name) ? layers.addTensors(gradients.get(name), contribution) : contribution);
      }
    }
    return gradient;
  }
  return { output: values.get(last), backward };
}

function computeCrossEntropy(logits, labels, { classWeights, ignoreLabel }) {
  const { output: probabilities, backward } = layers.softmax(logits);
  const gradient = layers.createZeroTensor(logits);
  let value = 0;
  layers.forEachValue({ ...logits, channels: 1 }, (pixel, image, _channel, y, x) => {
    if (labels[pixel] === ignoreLabel) return;
    const index = layers.getValueIndex(logits, image, labels[pixel], y, x);
    const weight = (classWeights?.[labels[pixel]] ?? 1) / labels.length;
    value -= weight * Math.log(probabilities.values[index]);
    gradient.values[index] = -weight / probabilities.values[index];
  });
  return { value, gradient: backward(gradient) };
}

/** The recipe's loss and its gradient. By default it is the mean squared error. */
export function computeLoss(output, { target, interfaces }, recipe) {
  const { loss, psfSigmaPx } = recipe;
  if (loss?.name === 'softmaxCrossEntropy') return computeCrossEntropy(output, target, loss);
  const [interfaceWeight, r] = [loss?.weight ?? recipe.interfaceWeight, loss?.error ?? recipe.robustError];
  const count = target.length;
  const errors = output.values.map((value, i) => value - target[i]);
  const computeMeanSquare = (values) => values.reduce((total, value) => total + value ** 2, 0) / count;
  if (loss?.name === 'l1') {
    const value = errors.reduce((total, error) => total + Math.abs(error), 0) / count;
    return { value, gradient: { ...output, values: errors.map((error) => Math.sign(error) / count) } };
  }
  if (r) {
    const value = errors.reduce((total, error) => total + 2 * r * (Math.hypot(r, error) - r), 0) / count;
    return {
      value,
      gradient: { ...output, values: errors.map((error) => (2 * r * error) / Math.hypot(r, error) / count) },
    };
  }
  if (interfaceWeight === 0)
    return { value: computeMeanSquare(errors), gradient: layers.applyAffine({ ...output, values: errors }, 2 / count) };

  const blurredInterfaces = layers.blur(
    { ...output, values: interfaces },
    { sigmaPx: { axial: 5, lateral: 5 }, radiusSigmas: 3 },
  ).output.values;
  const [low, high] = [Math.min, Math.max].map((pick) => blurredInterfaces.reduce((a, b) => pick(a, b)));
  const weights = blurredInterfaces.map((value) => (value - low) / (high + 1e-7 - low));
  const spread = layers.blur(output, { sigmaPx: psfSigmaPx, radiusSigmas: 2 });
  const data = errors.map((error, i) => (1 - weights[i]) * error);
  const edge = spread.output.values.map((value, i) => weights[i] * (value - target[i]));
  const fromEdges = spread.backward({ ...output, values: edge.map((error, i) => weights[i] * error) }).values;
  const values = data.map((error, i) => (2 / count) * ((1 - weights[i]) * error + interfaceWeight * fromEdges[i]));
  return {
    value: computeMeanSquare(data) + interfaceWeight * computeMeanSquare(edge),
    gradient: { ...output, values },
  };
}

export function computeLossAndGradient(model, batch, recipe) {
  const pass = runForward(model, { ...batch.size, values: batch.input });
  const { value, gradient } = computeLoss(pass.output, batch, recipe);
  return { loss: value, gradient: () => pass.backward(gradient) };
}

/** Returns a function that updates `weights` in place. */
export function createAdam(weights, { betas: [beta1, beta2], epsilon }) {
  const [mean, meanSquare] = [new Float64Array(weights.length), new Float64Array(weights.length)];
  let updates = 0;
  return (gradient, rate) => {
    updates++;
    for (let i = 0; i < weights.length; i++) {
      mean[i] = beta1 * mean[i] + (1 - beta1) * gradient[i];
      meanSquare[i] = beta2 * meanSquare[i] + (1 - beta2) * gradient[i] ** 2;
      weights[i] -=
        (rate * mean[i]) / (1 - beta1 ** updates) / (Math.sqrt(meanSquare[i] / (1 - beta2 ** updates)) + epsilon);
    }
  };
}

/** Muon's step for one matrix, by the textbook iteration on the matrix itself. */
export function computeOrthogonalStep(step, rows) {
  const columns = step.length / rows;
  const createMatrix = (height, width, getValue) =>
    Array.from({ length: height }, (_, row) => Array.from({ length: width }, (_, column) => getValue(row, column)));
  const multiplyMatrices = (a, b) =>
    a.map((aRow) => {
      const sums = new Float64Array(b[0].length);
      for (const [k, bRow] of b.entries())
        for (let column = 0; column < sums.length; column++) sums[column] += aRow[k] * bRow[column];
      return sums;
    });
  const norm = Math.sqrt(step.reduce((sum, value) => sum + value ** 2, 0));
  let x = createMatrix(rows, columns, (row, column) => step[row * columns + column] / norm);
  for (let iteration = 0; iteration < 5; iteration++) {
    const gram = multiplyMatrices(
      x,
      createMatrix(columns, rows, (column, row) => x[row][column]),
    );
    const cubic = multiplyMatrices(gram, x);
    const quintic = multiplyMatrices(gram, cubic);
    x = createMatrix(
      rows,
      columns,
      (row, column) => 3.4445 * x[row][column] - 4.775 * cubic[row][column] + 2.0315 * quintic[row][column],
    );
  }
  return x.flat().map((value) => 0.2 * Math.sqrt(columns) * value);
}

/** Despeckles a frame: mirror-pads it to the stride, filters, crops, clamps and blends. The result is not rounded. */
export function despeckleFrame(model, { width, height, data }, { stridePx, whiteLevel, blend }) {
  const padSide = (side) => Math.ceil(side / stridePx) * stridePx;
  const [left, top] = [width, height].map((side) => Math.ceil((padSide(side) - side) / 2));
  const mirrorIndex = (position, length) => {
    const phase = ((position % (2 * length)) + 2 * length) % (2 * length);
    return phase < length ? phase : 2 * length - 1 - phase;
  };
  const input = layers.createZeroTensor({ images: 1, channels: 1, width: padSide(width), height: padSide(height) });
  layers.forEachValue(input, (index, _image, _channel, y, x) => {
    input.values[index] = data[mirrorIndex(y - top, height) * width + mirrorIndex(x - left, width)] / whiteLevel;
  });
  const { output } = runForward(model, input);
  return Float64Array.from(data, (original, index) => {
    const value =
      output.values[layers.getValueIndex(output, 0, 0, Math.floor(index / width) + top, (index % width) + left)];
    return blend * whiteLevel * Math.min(Math.max(value, 0), 1) + (1 - blend) * original;
  });
}
