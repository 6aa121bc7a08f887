import { create, toBinary } from '@bufbuild/protobuf';
import { TensorProto_DataType as DataType, ModelProtoSchema } from 'onnx-buf';
import { countElements } from '../../src/formats/arrays.ts';
import { createValueInfo, GraphWriter } from '../../src/nn/onnx/graph-writer.ts';
import { Random } from '../../src/util/random.ts';

export function createRandomValues(shape, seed = 1, low = -1, high = 1) {
  const random = new Random(seed);
  return Float32Array.from({ length: countElements(shape) }, () => random.uniform(low, high));
}

/** Adds nodes with random weights. */
class RandomGraphWriter extends GraphWriter {
  addRandom(shape, low, high) {
    return this.addFloats(shape, createRandomValues(shape, this.initializer.length, low, high));
  }

  /** By default, the pads preserve the size. The weights preserve the variance through a ReLU. */
  addConv(input, inputCount, outputCount, kernelSize = 3, attributes = undefined) {
    const limit = Math.sqrt(6 / inputCount) / kernelSize;
    const weights = this.addRandom([outputCount, inputCount, kernelSize, kernelSize], -limit, limit);
    const pads = Array(4).fill((kernelSize - 1) >> 1);
    return this.addNode('Conv', [input, weights, this.addRandom([outputCount], -0.1, 0.1)], attributes ?? { pads });
  }

  addTransposedConv(input, inputCount, outputCount, kernelSize = 2, attributes = { strides: [2, 2] }) {
    const limit = Math.sqrt(3 / inputCount);
    const weights = this.addRandom([inputCount, outputCount, kernelSize, kernelSize], -limit, limit);
    return this.addNode('ConvTranspose', [input, weights], attributes);
  }

  addBatchNorm(input, channelCount, attributes = { epsilon: 0.01 }) {
    const ranges = [
      [0.5, 1.5],
      [-0.3, 0.3],
      [-0.3, 0.3],
      [0.5, 1.5],
    ];
    const statistics = ranges.map((range) => this.addRandom([channelCount], ...range));
    return this.addNode('BatchNormalization', [input, ...statistics], attributes);
  }

  addPool(input, opType = 'MaxPool', attributes = {}) {
    return this.addNode(opType, [input], { kernel_shape: [2, 2], strides: [2, 2], ...attributes });
  }

  addResize(input, attributes = {}, scale = 2) {
    return this.addNode('Resize', [input, '', this.addFloats([4], [1, 1, scale, scale])], attributes);
  }
}

/**
 * Encodes the graph that `addNodes(writer, 'input')` describes. A string in `inputShape` is a dynamic axis. `editModel`
 * may change the message before it is encoded.
 */
export function createOnnxFile(inputShape, addNodes, { opsetVersion = 19, editModel } = {}) {
  const writer = new RandomGraphWriter();
  writer.addNode('Identity', [addNodes(writer, 'input')], {}, 'output');
  const output = { name: 'output', type: { value: { case: 'tensorType', value: { elemType: DataType.FLOAT } } } };
  const { node, initializer } = writer;
  const model = create(ModelProtoSchema, {
    irVersion: 9n,
    opsetImport: [{ version: BigInt(opsetVersion) }],
    graph: { name: 'main_graph', node, initializer, input: [createValueInfo('input', inputShape)], output: [output] },
  });
  editModel?.(model);
  return toBinary(ModelProtoSchema, model);
}

/**
 * The usual PyTorch segmenter of grey images: two convolutions with batch normalisation at each of `widths`, max
 * pooling, 2 x 2 transposed convolutions, concatenated skips, a 1 x 1 convolution and a sigmoid.
 */
export const createUNetFile = (widths, options) =>
  createOnnxFile(
    ['images', 1, 'height', 'width'],
    (writer, input) => {
      const addBlock = (value, inputCount, width) =>
        [inputCount, width].reduce(
          (features, count) =>
            writer.addNode('Relu', [writer.addBatchNorm(writer.addConv(features, count, width), width)]),
          value,
        );
      function addLevel(value, inputCount, [width, ...deeperWidths]) {
        const skip = addBlock(value, inputCount, width);
        if (deeperWidths.length === 0) return skip;
        const upsampled = writer.addTransposedConv(
          addLevel(writer.addPool(skip), width, deeperWidths),
          deeperWidths[0],
          width,
        );
        return addBlock(writer.addNode('Concat', [skip, upsampled], { axis: 1n }), 2 * width, width);
      }
      return writer.addNode('Sigmoid', [writer.addConv(addLevel(input, 1, widths), widths[0], 1, 1)]);
    },
    options,
  );

/** An `editModel` that moves the initializers to the file `location`, whose contents it passes to `saveData`. */
export const createExternalDataEditor = (location, saveData) => (model) => {
  let offset = 0;
  const parts = model.graph.initializer.map((tensor) => {
    const { rawData } = tensor;
    const entries = Object.entries({ location, offset, length: rawData.length });
    const externalData = entries.map(([key, value]) => ({
      $typeName: 'onnx.StringStringEntryProto',
      key,
      value: `${value}`,
    }));
    Object.assign(tensor, { rawData: new Uint8Array(), dataLocation: 1, externalData });
    offset += rawData.length;
    return rawData;
  });
  saveData(Buffer.concat(parts));
};

/** Runs the ONNX `file` in onnxruntime, with its graph optimisations off. */
export async function runOnnx(ort, file, values, shape) {
  const options = { graphOptimizationLevel: 'disabled', intraOpNumThreads: 1, logSeverityLevel: 3 };
  const session = await ort.InferenceSession.create(file, options);
  const { output } = await session.run({ input: new ort.Tensor(values, shape) });
  await session.release();
  return output;
}
