// Each graph is imported, run by the float64 reference implementation, and compared with onnxruntime.
import { describe, expect, test } from 'vitest';
import { exportOnnx, importOnnx } from '../../src/index.ts';
import { runForward } from '../reference/network.js';
import { computeTensorError } from '../support/gpu.js';
import {
  createExternalDataEditor,
  createOnnxFile,
  createRandomValues,
  createUNetFile,
  runOnnx,
} from '../support/onnx.js';
import { requireBaseline } from '../support/required.js';

const DYNAMIC_SHAPE = ['images', 3, 'height', 'width'];
const CHANNEL_AXIS = { axis: 1n };
const listInnerOps = ({ network }) =>
  network.layers
    .slice(1, -1)
    .map(({ op }) => op)
    .join(' ');

/** Expects the imported model, and its export, to compute what `file` does on an input of `shape`. */
async function expectSameResults(context, file, shape = [2, 3, 12, 20]) {
  const ort = requireBaseline(context, 'onnxruntime-node');
  const [model, values] = [await importOnnx(file), createRandomValues(shape, 7)];
  const expected = (await runOnnx(ort, file, values, shape)).data;
  const [images, , height, width] = shape;
  if (height) {
    const { output } = runForward(model, { images, height, width, values });
    expect(computeTensorError(output.values, expected)).toBeLessThan(1e-5);
  }
  const exported = await runOnnx(ort, await exportOnnx(model), values, [...shape, 1, 1].slice(0, 4));
  expect(computeTensorError(exported.data, expected)).toBeLessThan(1e-5);
  return model;
}

/** Adds a convolution to four channels, the nodes of `addNodes`, and a convolution from `channelCount` channels. */
const wrapInConvs =
  (addNodes, channelCount = 4) =>
  (writer, input) =>
    writer.addConv(addNodes(writer, writer.addConv(input, 3, 4)), channelCount, 2);
const addRelu = (writer, value) => writer.addNode('Relu', [value]);
const addWithScalar = (writer, opType, value, scalar) =>
  writer.addNode(opType, [value, writer.addFloats([], [scalar])]);
const addSlice = (writer, value, start, end, axis, step = 1) =>
  writer.addNode('Slice', [value, ...[start, end, axis, step].map((operand) => writer.addIntegers([operand]))]);
const addPad = (writer, value, pads, attributes, ...otherInputs) =>
  writer.addNode('Pad', [value, writer.addIntegers(pads), ...otherInputs], attributes);
const UNIT_PADS = [0, 0, 1, 1, 0, 0, 1, 1];

describe('a graph is imported with the same results', () => {
  test('a U-Net, whose batch normalisations and activations add no layers', async (context) => {
    const model = await expectSameResults(context, createUNetFile([3, 5]), [2, 1, 6, 10]);
    expect(listInnerOps(model)).toBe('conv conv maxPool conv conv transposedConv concat conv conv conv sigmoid');
  });

  test.for([
    [
      'uniform scaling at both ends, and a residual',
      'conv add',
      (writer, input) => {
        const scaled = addWithScalar(writer, 'Div', addWithScalar(writer, 'Sub', input, 0.5), 0.25);
        const difference = writer.addNode('Sub', [scaled, writer.addConv(scaled, 3, 3)]);
        return writer.addNode('Sub', [writer.addFloats([1], [2]), addWithScalar(writer, 'Mul', difference, 3)]);
      },
    ],
    [
      'scaling of each input channel, which must not reach the zero padding',
      'conv conv',
      (writer, input) => writer.addConv(writer.addNode('Add', [writer.addRandom([3, 1, 1]), input]), 3, 2),
    ],
    [
      'batch normalisation after an activation, and before one',
      'conv conv conv',
      wrapInConvs((writer, value) => addRelu(writer, writer.addBatchNorm(addRelu(writer, value), 4))),
    ],
    [
      'batch normalisation of a convolution that is also read directly',
      'conv conv add relu conv',
      wrapInConvs((writer, value) =>
        writer.addNode('LeakyRelu', [writer.addNode('Add', [writer.addBatchNorm(value, 4, {}), value])]),
      ),
    ],
    [
      'batch normalisation of a 3 x 3 transposed convolution',
      'conv averagePool transposedConv conv',
      wrapInConvs((writer, value) => {
        const attributes = { strides: [2, 2], pads: [1, 1, 1, 1], output_padding: [1, 1] };
        return writer.addBatchNorm(
          writer.addTransposedConv(writer.addPool(value, 'AveragePool'), 4, 5, 3, attributes),
          5,
        );
      }, 5),
    ],
    [
      'strided convolutions of each kernel size',
      'conv conv conv add conv add upsample conv',
      wrapInConvs((writer, value) =>
        writer.addResize(
          [{ kernelSize: 1 }, { kernelSize: 2 }, { kernelSize: 3, auto_pad: 'SAME_LOWER' }]
            .map(({ kernelSize, ...attributes }) =>
              writer.addConv(value, 4, 4, kernelSize, { strides: [2, 2], ...attributes }),
            )
            .reduce((sum, term) => writer.addNode('Add', [sum, term])),
        ),
      ),
    ],
    [
      'one tensor of weights at two strides',
      'conv upsample conv add',
      (writer, input) => {
        const operands = [input, writer.addFloats([2, 3, 1, 1], [1, 2, 3, -4, 5, -6], 'shared.weight')];
        const strided = writer.addResize(writer.addNode('Conv', operands, { strides: [2, 2] }));
        return writer.addNode('Add', [strided, writer.addNode('Conv', operands)]);
      },
    ],
    [
      'a grouped convolution after a Pad, then PRelu, Dropout and Tanh',
      'conv conv tanh conv',
      wrapInConvs((writer, value) => {
        const sum = writer.addConv(addPad(writer, value, UNIT_PADS), 2, 6, 3, { group: 2n });
        return writer.addNode('Tanh', [writer.addNode('Dropout', [addWithScalar(writer, 'PRelu', sum, 0.25)])]);
      }, 6),
    ],
    [
      'a concatenation of three, with a slice of channels',
      'conv concat conv concat conv softmax',
      (writer, input) => {
        const parts = [writer.addConv(input, 3, 5), input, addSlice(writer, input, -1, -100, 1, -2)];
        return writer.addNode(
          'Softmax',
          [writer.addConv(writer.addNode('Concat', parts, CHANNEL_AXIS), 10, 3)],
          CHANNEL_AXIS,
        );
      },
    ],
    [
      'Clip with two bounds',
      'conv conv',
      (writer, input) =>
        writer.addNode('Clip', [
          writer.addConv(input, 3, 2),
          writer.addFloats([], [-0.25]),
          writer.addFloats([], [0.5]),
        ]),
    ],
    ...['DCR', 'CRD'].map((mode) => [
      `SpaceToDepth and DepthToSpace (${mode}) inside the network`,
      'conv conv conv conv transposedConv conv',
      wrapInConvs((writer, value) => {
        const blocks = writer.addNode('SpaceToDepth', [addRelu(writer, value)], { blocksize: 2n });
        return writer.addNode('DepthToSpace', [writer.addConv(blocks, 16, 8)], { blocksize: 2n, mode });
      }, 2),
    ]),
    [
      'a pixel unshuffle that is written as Reshape and Transpose',
      'conv',
      (writer, input) => {
        const addReshape = (value, shape) => writer.addNode('Reshape', [value, writer.addIntegers(shape)]);
        const rows = addReshape(writer.addNode('Unsqueeze', [input, writer.addIntegers([3])]), [0, 0, -1, 2, 0]);
        const blocks = writer.addNode('Transpose', [addReshape(rows, [0, 0, 0, 0, -1, 2])], {
          perm: [0, 1, 3, 5, 2, 4],
        });
        const channels = writer.addNode('Squeeze', [
          addReshape(blocks, [0, -1, 1, 1, 0, 0]),
          writer.addIntegers([2, 3]),
        ]);
        return writer.addNode('DepthToSpace', [writer.addConv(channels, 12, 8)], { blocksize: 2n });
      },
    ],
    [
      'sizes and pads that are computed from shapes',
      'conv maxPool bilinearUpsample conv',
      wrapInConvs((writer, value) => {
        const resized = writer.addNode('Resize', [writer.addPool(value), '', '', writer.addNode('Shape', [value])], {
          mode: 'linear',
        });
        const excess = writer.addNode(
          'Sub',
          [value, resized].map((operand) => writer.addNode('Shape', [operand])),
        );
        const half = writer.addNode('Div', [
          writer.addNode('Add', [excess, writer.addIntegers(1)]),
          writer.addIntegers(2),
        ]);
        const pads = writer.addNode('Gather', [half, writer.addIntegers([0, 1, -2, -1])]);
        return writer.addNode('Pad', [resized, writer.addNode('Concat', [pads, pads], { axis: 0n })]);
      }),
    ],
  ])('%s', async ([, expectedOps, addNodes], context) => {
    expect(listInnerOps(await expectSameResults(context, createOnnxFile(DYNAMIC_SHAPE, addNodes)))).toBe(expectedOps);
  });

  test('the softmax of opset 11, between two transposes', async (context) => {
    const swapAxes = (writer, value) => writer.addNode('Transpose', [value], { perm: [0, 3, 2, 1] });
    const addNodes = (writer, input) =>
      swapAxes(writer, writer.addNode('Softmax', [swapAxes(writer, writer.addConv(input, 3, 4))], { axis: 3n }));
    const model = await expectSameResults(context, createOnnxFile([2, 3, 12, 20], addNodes, { opsetVersion: 11 }));
    expect(listInnerOps(model)).toBe('conv softmax');
  });

  test('an MLP of Gemm and MatMul nodes', async (context) => {
    const file = createOnnxFile(['rows', 3], (writer, input) => {
      const scaled = writer.addNode('Mul', [input, writer.addRandom([3])]);
      const operands = [scaled, writer.addRandom([5, 3]), writer.addRandom([5])];
      const hidden = writer.addBatchNorm(writer.addNode('Gemm', operands, { transB: 1n, alpha: 0.5, beta: 2 }), 5);
      const product = writer.addNode('MatMul', [addRelu(writer, hidden), writer.addRandom([5, 2])]);
      return writer.addNode('Softmax', [writer.addNode('Add', [product, writer.addRandom([2])])]);
    });
    expect(listInnerOps(await expectSameResults(context, file, [7, 3]))).toBe('dense dense softmax');
  });

  test('every mode of Resize that is not refused', async (context) => {
    const coordinateModes = ['half_pixel', 'pytorch_half_pixel', 'half_pixel_symmetric', 'align_corners', 'asymmetric'];
    const modes = [
      ...['floor', 'ceil', 'round_prefer_floor', 'round_prefer_ceil'].map((nearest_mode) => ({ nearest_mode })),
      ...['linear', 'cubic'].map((mode) => ({ mode })),
    ];
    let importedCount = 0;
    for (const coordinate_transformation_mode of coordinateModes) {
      for (const mode of modes) {
        const attributes = { ...mode, coordinate_transformation_mode };
        const file = createOnnxFile(DYNAMIC_SHAPE, (writer, input) =>
          writer.addResize(writer.addPool(writer.addConv(input, 3, 1)), attributes),
        );
        const error = await importOnnx(file).then(
          () => undefined,
          (reason) => reason,
        );
        if (error) expect(error.message).toMatch(/\(Resize\): .*mode must be .*, not \w+$/);
        else await expectSameResults(context, file, [1, 3, 2, 14]);
        importedCount += error ? 0 : 1;
      }
    }
    expect(importedCount).toBe(14);
  });

  test('weights in an external file, which must be whole and in the same directory', async () => {
    let data;
    const createFile = (location) =>
      createUNetFile([2], {
        editModel: createExternalDataEditor(location, (bytes) => {
          data = bytes;
        }),
      });
    const file = createFile('weights/net.data');
    const readExternalData = (location) => ({ 'weights/net.data': data })[location];
    expect(await importOnnx(file, { readExternalData })).toEqual(await importOnnx(createUNetFile([2])));
    await expect(importOnnx(file)).rejects.toThrow(
      'the weights are in the file weights/net.data; pass readExternalData',
    );
    await expect(importOnnx(file, { readExternalData: () => data.subarray(0, -1) })).rejects.toThrow(
      'weights/net.data is truncated',
    );
    for (const location of ['../net.data', '/net.data', 'a\\..\\..\\net.data', 'C:net.data'])
      await expect(importOnnx(createFile(location), { readExternalData })).rejects.toThrow(
        "must be inside the model's directory",
      );
  });
});

describe('a graph that would give other results is refused', () => {
  const createConvCase = (kernelSize, attributes) => (writer, value) =>
    writer.addConv(value, 4, 4, kernelSize, attributes);
  const createUnaryCase = (opType, attributes) => (writer, value) => writer.addNode(opType, [value], attributes);
  const createPadCase = (getOperands) => (writer, value) =>
    writer.addConv(addPad(writer, value, ...getOperands(writer)), 4, 4, 3, {});

  test.each([
    [
      /^node \/Erf_1: the operator Erf is not supported; nor are Elu, in later nodes$/,
      (writer, value) => writer.addNode('Elu', [writer.addNode('Erf', [value])]),
    ],
    ['node /Conv_1 (Conv): the kernel must be [1, 1] or [2, 2] or [3, 3], not [5, 5]', createConvCase(5)],
    ['dilations must be [1, 1], not [2, 2]', createConvCase(3, { dilations: [2, 2], pads: [2, 2, 2, 2] })],
    ['needs pads of 1, not [0, 0, 0, 0]', createConvCase(3, {})],
    ['needs pads of 1, not [0, 0, 1, 1]', createConvCase(3, { strides: [2, 2], auto_pad: 'SAME_UPPER' })],
    ['strides must be [1, 1] or [2, 2], not [1, 2]', createConvCase(1, { strides: [1, 2] })],
    ['the number of input channels must be 5, not 4', (writer, value) => writer.addConv(value, 5, 4)],
    [
      'output_padding must be [1, 1], not [0, 0]',
      (writer, value) => writer.addTransposedConv(value, 4, 4, 3, { strides: [2, 2], pads: [1, 1, 1, 1] }),
    ],
    [
      'kernel_shape must be [2, 2], not [3, 3]',
      (writer, value) => writer.addPool(value, 'MaxPool', { kernel_shape: [3, 3] }),
    ],
    ['the scales must be [1, 1, 2, 2], not [1, 1, 3, 3]', (writer, value) => writer.addResize(value, {}, 3)],
    ['mode must be constant, not reflect', createPadCase(() => [UNIT_PADS, { mode: 'reflect' }])],
    ['constant_value must be 0, not 1', createPadCase((writer) => [UNIT_PADS, {}, writer.addFloats([], [1])])],
    [
      '(Relu): the Pad node /Pad_1 pads its input',
      (writer, value) => addRelu(writer, addPad(writer, value, UNIT_PADS)),
    ],
    ['cropped or rearranged', (writer, value) => addSlice(writer, value, -1, -10_000, 3, -1)],
    ['cropped or rearranged', (writer, value) => addSlice(writer, value, 1, -1, 2)],
    ['cropped or rearranged', createUnaryCase('Transpose', { perm: [0, 1, 3, 2] })],
    ['(Softmax): axis must be 1, not 3', createUnaryCase('Softmax')],
    ['the slope must be from 0 to 1, not 1.5', createUnaryCase('LeakyRelu', { alpha: 1.5 })],
    ['(Relu): the attribute threshold is not supported', createUnaryCase('Relu', { threshold: 1 })],
    [
      'one slope, not 4 different ones',
      (writer, value) => writer.addNode('PRelu', [value, writer.addRandom([4, 1, 1], 0, 1)]),
    ],
    ['(Mul): input 1 must be a constant', (writer, value) => writer.addNode('Mul', [value, value])],
    [
      'one for each of the 4 channels, not the shape [4]',
      (writer, value) => writer.addNode('Add', [value, writer.addRandom([4])]),
    ],
    ['training mode', (writer, value) => writer.addBatchNorm(value, 4, { training_mode: 1n })],
    ['hold values that are not finite', (writer, value) => addWithScalar(writer, 'Div', value, 0)],
    ["output output: its height and width must equal the input's", (writer, value) => writer.addPool(value)],
    [
      'at a size of 10 x 6: node /Resize_2 (Resize): the scales must be',
      (writer, value) =>
        writer.addNode('Resize', [writer.addPool(value), '', '', writer.addIntegers([512, 768])], { axes: [2, 3] }),
    ],
    [
      'weights depend on the size of its input',
      (writer, value) => {
        const height = writer.addNode('Shape', [value], { start: 2n, end: 3n });
        return writer.addNode('Div', [value, writer.addNode('Cast', [height], { to: 1n })]);
      },
    ],
  ])('%s', async (message, addNodes) => {
    await expect(importOnnx(createOnnxFile(DYNAMIC_SHAPE, wrapInConvs(addNodes)))).rejects.toThrow(message);
  });

  test.each([
    ['with a fixed second axis', ['images', 'channels', 8, 8], {}],
    ['it halves 7 x 8 pixels', [1, 3, 7, 8], {}],
    ['opset 9 is not supported', DYNAMIC_SHAPE, { opsetVersion: 9 }],
    ['it has 2 outputs', DYNAMIC_SHAPE, { editModel: ({ graph }) => graph.output.push(graph.output[0]) }],
    [
      'the operator custom.Conv',
      DYNAMIC_SHAPE,
      { editModel: ({ graph }) => Object.assign(graph.node[0], { domain: 'custom' }) },
    ],
    ['the data has the wrong size', DYNAMIC_SHAPE, { editModel: ({ graph }) => graph.initializer[0].dims.push(2n) }],
    ['exceeds the limit', DYNAMIC_SHAPE, { editModel: ({ graph }) => graph.initializer[0].dims.push(2n ** 40n) }],
  ])('%s', async (message, shape, options) => {
    const addNodes = wrapInConvs((writer, value) => writer.addResize(writer.addPool(value)));
    await expect(importOnnx(createOnnxFile(shape, addNodes, options))).rejects.toThrow(message);
  });

  test('a file that is truncated at any byte', async () => {
    const file = createUNetFile([1]);
    for (let length = 0; length < file.length; length++)
      await expect(importOnnx(file.subarray(0, length))).rejects.toThrow('the file is truncated');
  });
});
