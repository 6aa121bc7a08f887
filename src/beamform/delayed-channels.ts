import type { Acquisition } from '../data/acquisition.ts';
import { MAX_ARRAY_VALUES } from '../data/acquisition.ts';
import { delayChannels } from '../kernels/beamform/beamform.ts';
import { type Buffers, getMaxBindingBytes, readFloats, sliceRegion } from '../runtime/buffers.ts';
import type { RunControl } from '../runtime/control.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { createPlans } from '../runtime/plan.ts';
import { clamp, splitIntoChunks } from '../util/math.ts';
import { ChannelBuffer } from './channel-buffer.ts';
import { createDelayStage } from './delay-model.ts';
import type { ImagingSettings } from './settings.ts';
import { transposeComplex } from './transpose.ts';

/** Returns one frame's delayed data as `[row][column][element]` of (re, im), computed in groups of elements. */
export async function delayFrame(
  buffers: Buffers,
  acquisition: Acquisition,
  settings: ImagingSettings,
  frame: Float32Array<ArrayBuffer>,
  { signal, onProgress }: RunControl,
) {
  const { device } = buffers;
  const { scan } = settings;
  const [points, elements] = [scan.columns * scan.rows, acquisition.elements.length];
  if (2 * points * elements > MAX_ARRAY_VALUES) {
    throw new RangeError(
      `delayed data for ${points} points and ${elements} elements is past the limit of 2 GiB; use a smaller view`,
    );
  }
  const groups = splitIntoChunks(elements, clamp(Math.floor(getMaxBindingBytes(device.limits) / (8 * points)), 1, 32));
  const { input, filterDispatch, model, delayed, staging } = await runWithErrorScopes(device, () => {
    const groupPoints = points * (groups[0]?.count ?? 1);
    const input = new ChannelBuffer(buffers, acquisition, 1, groupPoints);
    const sizeBytes = 8 * groupPoints;
    const stage = createDelayStage(input, { ...settings, domain: 'iq', fNumber: 0, frequencyBands: 1 }, scan);
    return {
      input,
      filterDispatch: stage.describeFilter(input, 0),
      model: stage.createModel(input.chunk, settings.transmitWeights, { first: 0, count: scan.columns }),
      delayed: buffers.allocate(sizeBytes),
      staging: buffers.allocateStaging(sizeBytes),
    };
  });
  const plans = await createPlans(
    buffers,
    groups.map((group) => [filterDispatch, delayChannels(model, group, delayed)]),
  );

  const result = new Float32Array(2 * points * elements);
  for (const [index, { first, count }] of groups.entries()) {
    signal?.throwIfAborted();
    for (const chunk of input.chunks)
      await input.processChunk(chunk, () => input.uploadChunk([frame], chunk), plans[index]);
    const values = await readFloats(device, sliceRegion(delayed, 0, 8 * points * count), staging);
    for (let element = 0; element < count; element++) {
      transposeComplex(result, values.subarray(2 * element * points), scan, first + element, elements);
    }
    onProgress?.((first + count) / elements);
  }
  return result;
}
