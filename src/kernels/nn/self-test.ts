// The self-test of an f16 backend: one small convolution whose exact result is known.
import { type BufferRegion, readRegion, runWithBuffers } from '../../runtime/buffers.ts';
import { runWithErrorScopes } from '../../runtime/errors.ts';
import { createPlans } from '../../runtime/plan.ts';
import { computeSum, createArray } from '../../util/math.ts';
import type { ConvBackend } from './interfaces.ts';
import { computeShape, scratchTensor } from './tensor.ts';

/** The bundled networks use this layer's shader too, so it costs them no compilation. */
const SIZE = { images: 1, width: 17, height: 5, channels: 32 };
const { width, height, channels } = SIZE;

// Small integers, so that every sum is exact in f16.
const getWeight = (output: number, input: number, tap: number) => ((output * 7 + input * input + tap * 5) % 11) - 5;
const getInput = (channel: number, x: number, y: number) =>
  x < 0 || y < 0 || x >= width || y >= height ? 0 : (((channel * 5 + x * x + y * 3) % 7) % 3) - 1;

function computeExpected(output: number, x: number, y: number): number {
  const sumTap = (tap: number) =>
    computeSum(
      createArray(
        channels,
        (input) => getWeight(output, input, tap) * getInput(input, x + (tap % 3) - 1, y + Math.floor(tap / 3) - 1),
      ),
    );
  return computeSum(createArray(9, sumTap));
}

/** Whether a convolution on `backend` gives wrong values on this device. */
export const hasWrongF16Results = (device: GPUDevice, backend: ConvBackend) =>
  runWithBuffers(device, async (buffers) => {
    const tensor = scratchTensor(backend, SIZE);
    const { rowPixels, blockPixels } = computeShape(tensor);
    function fillTensor(getValue: typeof getInput) {
      const values = new Float16Array(tensor.region.sizeBytes / 2);
      for (let index = 0; index < channels * width * height; index++) {
        const [channel, x, y] = [
          index % channels,
          Math.floor(index / channels) % width,
          Math.floor(index / channels / width),
        ];
        const pixel = Math.floor(channel / backend.block) * blockPixels + (y + 1) * rowPixels + x + 1;
        values[pixel * backend.block + (channel % backend.block)] = getValue(channel, x, y);
      }
      return values;
    }
    const { length, indexOf } = backend.getWeightLayout('same', channels, channels);
    const weightValues = new Float16Array(length);
    for (let index = 0; index < length; index++) {
      const position = [
        index % channels,
        Math.floor(index / channels) % channels,
        Math.floor(index / channels ** 2),
      ] as const;
      weightValues[indexOf(...position)] = getWeight(...position);
    }

    const { source, weights, bias, destination, staging } = await runWithErrorScopes(device, () => ({
      source: buffers.upload(new Uint8Array(fillTensor(getInput).buffer)),
      weights: buffers.upload(new Uint8Array(weightValues.buffer)),
      bias: buffers.allocate(2 * channels),
      destination: buffers.allocate(tensor.region.sizeBytes),
      staging: buffers.allocateStaging(tensor.region.sizeBytes),
    }));
    const dispatches = backend.describeConv({
      mode: 'same',
      source: { ...tensor, region: source },
      destination: { tensor: { ...tensor, region: destination } },
      weights,
      bias: { region: bias, slope: 1 },
    });
    const [plan] = await createPlans(buffers, [dispatches]);
    await runWithErrorScopes(device, () => plan.submit());
    async function holdsValues(region: BufferRegion, getValue: typeof getInput): Promise<boolean> {
      const actual = new Float16Array(await readRegion(device, region, staging));
      return fillTensor(getValue).every((value, index) => value === actual[index]);
    }
    if (await holdsValues(destination, computeExpected)) return false;
    // A device that only validates commands, as Dawn's null device does, reads back arbitrary bytes from any buffer.
    return holdsValues(source, getInput);
  });
