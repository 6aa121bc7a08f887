import type { FrameLevels } from '../data/levels.ts';
import { type FrameSamples, SAMPLE_ARRAYS } from '../data/stack.ts';
import { encodeLevels } from '../kernels/despeckle/levels.ts';
import { Levels } from '../kernels/shaders.generated.ts';
import { type BufferFormat, bindRows, getBytesPerSample } from '../kernels/surface.ts';
import { type BufferRegion, type Buffers, writeRegion } from '../runtime/buffers.ts';
import { explainFailedWait, runWithErrorScopes } from '../runtime/errors.ts';
import type { Plan } from '../runtime/plan.ts';
import { waitForDevice } from '../runtime/wait.ts';
import { BufferPool } from '../util/buffer-pool.ts';
import { createArray, roundUp } from '../util/math.ts';
import { Mutex } from '../util/mutex.ts';
import { type Band, bindBands, countSourceRows, type FramePlan } from './frame-plan.ts';

/** While one frame is filtered, the one before is read back and the one after is uploaded. */
export const FRAMES_IN_FLIGHT = 3;

/**
 * Copies a queued frame, so that the caller may reuse its array. The copy has 3 bytes of padding, so that any range of
 * rows can be uploaded as a multiple of 4 bytes.
 */
function copyFrame(pool: BufferPool, { buffer, byteOffset, byteLength }: ArrayBufferView) {
  const bytes = new Uint8Array(pool.acquireBuffer(byteLength + 3));
  bytes.set(new Uint8Array(buffer, byteOffset, byteLength));
  return bytes;
}

/**
 * Creates the buffers and plans that upload, filter and download host frames, one band at a time. Call it inside WebGPU
 * error scopes.
 */
export function createHostFrames(buffers: Buffers, frame: FramePlan, format: BufferFormat) {
  const { device } = buffers;
  const { width, height } = frame.size;
  const rowBytes = width * getBytesPerSample(format);
  const bandRows = Math.max(...frame.bands.map(({ top, bottom }) => bottom - top));
  const { frameCount = 1 } = frame.window.input;
  const neighbours = { count: frameCount - 1, rowOffset: roundUp(bandRows, 4) };
  const source = buffers.allocate(countSourceRows(bandRows, frameCount) * rowBytes);
  const destination = buffers.allocate(bandRows * rowBytes);
  const levelsRegion = buffers.allocate(Levels.sizeBytes);
  // The queue serialises uploads and filtering, so only the staging buffers need one copy per frame in flight.
  const slots = createArray(FRAMES_IN_FLIGHT, () => ({
    staging: buffers.allocateStaging(destination.sizeBytes),
    free: Promise.resolve() as Promise<unknown>,
  }));

  function bindPlans(maskRegion?: BufferRegion): Plan[] {
    const bindRegionRows = ({ memory: buffer }: BufferRegion, format: BufferFormat, top: number, bottom: number) =>
      bindRows({ buffer, format }, width, top, bottom, top);
    return bindBands(buffers, frame, ({ top, bottom, span }) => ({
      source: bindRegionRows(source, format, top, bottom + neighbours.count * neighbours.rowOffset),
      neighbours,
      mask: maskRegion && bindRegionRows(maskRegion, 'uint8', top, bottom),
      destination: bindRegionRows(destination, format, span.coreStart, span.coreEnd),
      levels: levelsRegion,
    }));
  }
  const plans = bindPlans();
  let masked: { region: BufferRegion; plans: Plan[] } | undefined;

  function submitBand(index: number, frames: Uint8Array<ArrayBuffer>[], mask?: Uint8Array<ArrayBuffer>) {
    const { top, bottom } = frame.bands[index] as Band;
    const uploadRows = (region: BufferRegion, bytes: Uint8Array<ArrayBuffer>, pitch: number, row = 0) =>
      device.queue.writeBuffer(region.memory, row * pitch, bytes, top * pitch, roundUp((bottom - top) * pitch, 4));
    for (const [position, samples] of frames.entries())
      uploadRows(source, samples, rowBytes, position * neighbours.rowOffset);
    if (!mask) return plans[index]?.submit();
    if (!masked) {
      const region = buffers.allocate(bandRows * width);
      masked = { region, plans: bindPlans(region) };
    }
    uploadRows(masked.region, mask, width);
    masked.plans[index]?.submit();
  }

  const [frameCopies, maskCopies] = [new BufferPool(), new BufferPool()];
  const [uploads, downloads] = [new Mutex(), new Mutex()];

  /** Submits a copy of the band's core to `staging`, and copies that to `result` once it is mapped. */
  function downloadBand({ span }: Band, staging: GPUBuffer, result: Uint8Array): Promise<void> {
    const coreBytes = (span.coreEnd - span.coreStart) * rowBytes;
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(destination.memory, 0, staging, 0, roundUp(coreBytes, 4));
    device.queue.submit([encoder.finish()]);
    const mapped = staging.mapAsync(GPUMapMode.READ);
    mapped.catch(() => {});
    return downloads.runExclusive(async () => {
      await waitForDevice(device, mapped).catch(async (cause) =>
        Promise.reject(await explainFailedWait(device, cause)),
      );
      result.set(new Uint8Array(staging.getMappedRange(), 0, coreBytes), span.coreStart * rowBytes);
      staging.unmap();
    });
  }

  /** The first of `inputFrames` is filtered, and the others are its neighbours. */
  async function run(inputFrames: FrameSamples[], inputMask: Uint8Array | undefined, levels: FrameLevels) {
    const frames = inputFrames.map((samples) => copyFrame(frameCopies, samples));
    const mask = inputMask && copyFrame(maskCopies, inputMask);
    const result = new SAMPLE_ARRAYS[format](width * height);
    const pendingDownloads: Promise<void>[] = [];
    await uploads.runExclusive(async () => {
      for (const [index, band] of frame.bands.entries()) {
        const slot = slots.shift() as (typeof slots)[number];
        slots.push(slot);
        await slot.free;
        await runWithErrorScopes(device, () => {
          writeRegion(device, levelsRegion, encodeLevels(levels));
          submitBand(index, frames, mask);
          const pendingDownload = downloadBand(band, slot.staging, new Uint8Array(result.buffer));
          pendingDownloads.push(pendingDownload);
          slot.free = pendingDownload.catch(() => {});
        });
      }
    });
    for (const samples of frames) frameCopies.releaseBuffer(samples.buffer);
    if (mask) maskCopies.releaseBuffer(mask.buffer);
    await Promise.all(pendingDownloads);
    return result;
  }

  return { plans, run };
}
