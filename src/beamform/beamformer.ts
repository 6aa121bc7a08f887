import { type Acquisition, copyAcquisition } from '../data/acquisition.ts';
import { checkArgument, checkDevice, checkOptions, createNumberRule, OBJECT } from '../runtime/arguments.ts';
import { buildWithBuffers, readFloats, runWithBuffers } from '../runtime/buffers.ts';
import type { RunControl } from '../runtime/control.ts';
import { runWithErrorScopes } from '../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../runtime/lifetime.ts';
import type { Plan } from '../runtime/plan.ts';
import { createArray, splitIntoChunks } from '../util/math.ts';
import { type BeamformPass, type BeamformPassOptions, bindBeamformPass } from './bound-pass.ts';
import { ChannelBuffer } from './channel-buffer.ts';
import { RUN_CONTROL_RULES } from './control-rules.ts';
import { delayFrame } from './delayed-channels.ts';
import { type BMode, createDisplay } from './display.ts';
import { computeBatchFrameCount, copyFrame, copyFrames } from './frames.ts';
import type { ImagingOptions } from './options.ts';
import type { Scan, View } from './scan.ts';
import { resolveImaging } from './settings.ts';
import { createSummation, estimateSummationCost } from './summation.ts';
import { transposeComplex } from './transpose.ts';

/** One frame of channel data, as `ChannelData.readFrame` gives it. */
type Frame = Float32Array<ArrayBuffer>;

export interface BeamformerOptions extends ImagingOptions {
  /** The expected number of frames per call. They are beamformed in one batch, within the device's limits. */
  frames?: number;
}

export interface Beamformer extends Destroyable {
  /** The pixels of a B-mode image. */
  view: View;
  /** The points of `iq` and `delayedChannels`: the view's pixels, or the lines of a focused scan. */
  scan: Scan;
  /** One message for each part of the view that the recorded depths do not cover. */
  warnings: string[];
  /** The GPU work of one batch of frames, without its transfers; for timing. */
  plans: readonly Plan[];
  /** `whiteEnvelope` is the envelope value that maps to white; by default, each frame's peak. */
  bmode(frames: readonly Frame[], whiteEnvelope?: number, control?: RunControl): Promise<BMode[]>;
  /**
   * For each frame, `[row][column]` of (re, im): the analytic signal, with its carrier. `slsc` and incoherent
   * compounding give real values.
   */
  iq(frames: readonly Frame[], control?: RunControl): Promise<Float32Array<ArrayBuffer>[]>;
  /** `[row][column][element]` of (re, im): delayed and compounded, but not weighted or summed over elements. */
  delayedChannels(frame: Frame, control?: RunControl): Promise<Float32Array<ArrayBuffer>>;
  /** Plans the beamforming of one frame between the caller's buffers or textures. */
  bind(options: BeamformPassOptions): BeamformPass;
  /** Frees its memory, and that of its passes. */
  destroy(): void;
}

/** Plans beamforming and B-mode display for one acquisition, on the caller's device. */
export async function createBeamformer(
  device: GPUDevice,
  acquisition: Acquisition,
  options: BeamformerOptions = {},
): Promise<Beamformer> {
  checkDevice(device);
  acquisition = copyAcquisition(acquisition);
  checkArgument('options', options, OBJECT);
  const { frames: frameCount = 1, ...imaging } = options;
  checkArgument('frames', frameCount, createNumberRule(1, Number.MAX_SAFE_INTEGER));
  const settings = resolveImaging(acquisition, imaging);
  const { view, scan, warnings } = settings;
  const batchFrames = computeBatchFrameCount(acquisition, settings, device.limits, Math.round(frameCount));
  return buildWithBuffers(device, async (buffers) => {
    const input = await runWithErrorScopes(
      device,
      () => new ChannelBuffer(buffers, acquisition, batchFrames, estimateSummationCost(acquisition, settings)),
    );
    const summation = await createSummation(input, settings);
    const renderImages = await createDisplay(buffers, settings, summation.iq, batchFrames);
    const staging = await runWithErrorScopes(device, () => buffers.allocateStaging(summation.iq.sizeBytes));
    const lifetime = new Lifetime(device, 'beamformer', buffers);

    async function processBatches<Result>(
      inputFrames: readonly Frame[],
      readResults: () => Promise<Result[]>,
      control: RunControl = {},
    ) {
      checkOptions(control, RUN_CONTROL_RULES);
      const frames = copyFrames(inputFrames, acquisition);
      return lifetime.runExclusiveCall(async () => {
        const results: Result[] = [];
        for (const { first, count } of splitIntoChunks(frames.length, batchFrames)) {
          control.signal?.throwIfAborted();
          await summation.sumTransmits((chunk) => input.uploadChunk(frames.slice(first, first + count), chunk));
          results.push(...(await readResults()).slice(0, count));
          control.onProgress?.(results.length / frames.length);
        }
        return results;
      });
    }
    async function readIq() {
      const values = await readFloats(device, summation.iq, staging);
      return createArray(batchFrames, (frame) => {
        const result = new Float32Array(2 * scan.columns * scan.rows);
        transposeComplex(result, values.subarray(frame * result.length), scan);
        return result;
      });
    }

    return {
      ...structuredClone({ view, scan, warnings }),
      plans: summation.plans,
      bmode: (frames, whiteEnvelope, control) => processBatches(frames, () => renderImages(whiteEnvelope), control),
      iq: (frames, control) => processBatches(frames, readIq, control),
      delayedChannels: async (frame, control = {}) => {
        checkOptions(control, RUN_CONTROL_RULES);
        const frameCopy = copyFrame('frame', frame, acquisition);
        return lifetime.runExclusiveCall(() =>
          runWithBuffers(device, (temporaryBuffers) =>
            delayFrame(temporaryBuffers, acquisition, settings, frameCopy, control),
          ),
        );
      },
      bind: (passOptions) =>
        lifetime.bind((passBuffers) => bindBeamformPass(passBuffers, acquisition, settings, passOptions)),
      ...lifetime.disposers,
    };
  });
}
