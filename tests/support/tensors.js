import { computeShape, scratchTensor } from '../../src/kernels/nn/tensor.ts';
import { createZeroTensor, forEachValue } from '../reference/layers.js';

const getArrayType = (backend) => (backend.bytesPerValue === 2 ? Float16Array : Float32Array);
// Dawn's writeBuffer does not take a Float16Array.
const encodeValues = (backend, values) => new Uint8Array(new (getArrayType(backend))(values).buffer);
const decodeValues = (backend, bytes) => new (getArrayType(backend))(bytes);

/** Uniform in (-1, 1), and exact in f16, so that every backend and the reference start from the same numbers. */
export function drawRandomValues(random, length) {
  const values = new Float64Array(length);
  for (let index = 0; index < length; index++) values[index] = Math.f16round(random.uniform(-1, 1));
  return values;
}

export const drawRandomTensor = (random, size) => ({
  ...size,
  values: drawRandomValues(random, size.images * size.channels * size.height * size.width),
});

/** Uploads values padded with zeros to a multiple of 16, in the backend's precision. */
export const uploadValues = (gpu, backend, values) =>
  gpu.buffers.upload(encodeValues(backend, [...values, ...Array(-values.length & 15).fill(0)]));

/** Uploads the weights `weightAt(output, input, tap)` of a forward convolution. */
export function uploadWeights(gpu, backend, { mode, inputs, outputs }, getWeight) {
  const { length, indexOf } = backend.getWeightLayout(mode, inputs, outputs);
  const packed = new Float64Array(length);
  forEachValue({ images: 1, channels: outputs, height: inputs, width: 9 }, (_index, _image, ...storageIndex) => {
    packed[indexOf(...storageIndex)] = getWeight(...storageIndex);
  });
  return uploadValues(gpu, backend, packed);
}

/** Calls `visit(index, storageIndex)` for the first value of each row. A row's values are stored `block` apart. */
function forEachStoredRow(tensor, visit) {
  const { rowPixels, imagePixels, blockPixels } = computeShape(tensor);
  const { block } = tensor.path;
  forEachValue({ ...tensor, width: 1 }, (row, image, channel, y) => {
    const pixel = image * imagePixels + (y + 1) * rowPixels + 1;
    visit(row * tensor.width, (Math.floor(channel / block) * blockPixels + pixel) * block + (channel % block));
  });
}

export function uploadTensor(gpu, backend, hostTensor) {
  const tensor = scratchTensor(backend, hostTensor);
  const stored = decodeValues(backend, new ArrayBuffer(tensor.region.sizeBytes));
  const [{ values, width }, { block }] = [hostTensor, backend];
  forEachStoredRow(tensor, (index, storageIndex) => {
    for (let x = 0; x < width; x++) stored[storageIndex + x * block] = values[index + x];
  });
  return { ...tensor, region: gpu.buffers.upload(new Uint8Array(stored.buffer)) };
}

/** Throws if a kernel wrote anything into the border or the padding, which other kernels require to be zero. */
export async function downloadTensor(gpu, tensor) {
  const stored = decodeValues(tensor.path, await gpu.readBytes(tensor.region));
  const [{ values, width }, { block }] = [createZeroTensor(tensor), tensor.path];
  forEachStoredRow(tensor, (index, storageIndex) => {
    for (let x = 0; x < width; x++) {
      values[index + x] = stored[storageIndex + x * block];
      stored[storageIndex + x * block] = 0;
    }
  });
  for (let index = 0; index < stored.length; index++)
    if (stored[index] !== 0) throw new Error('a kernel wrote outside its tensor');
  return values;
}
