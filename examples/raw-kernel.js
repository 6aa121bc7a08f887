// Runs one kernel, a 3 x 3 median, on the caller's buffers: node examples/raw-kernel.js
import { createPass, imageIn, median } from 'speckless/kernels';
import { openDevice } from 'speckless/node';

const device = await openDevice({ boundsChecks: true });
const size = { width: 5, height: 3 };
// An edge, with an outlier on each side of it.
const pixels = Float32Array.of(...[0, 0, 0, 1, 1], ...[0, 9, 0, 1, -9], ...[0, 0, 0, 1, 1]);

const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
const [source, result, readable] = [STORAGE | COPY_DST, STORAGE | COPY_SRC, MAP_READ | COPY_DST].map((usage) =>
  device.createBuffer({ size: pixels.byteLength, usage }),
);
device.queue.writeBuffer(source, 0, pixels);

const window = { ROWS: 3, COLUMNS: 3, ZERO_PADDED: false };
const pass = await createPass(device, median(imageIn(source, size), imageIn(result, size), window, 255));

const encoder = device.createCommandEncoder();
pass.encode(encoder);
encoder.copyBufferToBuffer(result, 0, readable, 0, pixels.byteLength);
device.queue.submit([encoder.finish()]);

await readable.mapAsync(GPUMapMode.READ);
console.log('The middle row is now', ...new Float32Array(readable.getMappedRange()).subarray(5, 10));
pass.destroy();
