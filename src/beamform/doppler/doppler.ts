import { type Acquisition, copyAcquisition } from '../../data/acquisition.ts';
import type { Image } from '../../data/image.ts';
import { checkArgument, checkDevice, checkOptions, OBJECT } from '../../runtime/arguments.ts';
import { buildWithBuffers, readFloats, sliceRegion } from '../../runtime/buffers.ts';
import type { RunControl } from '../../runtime/control.ts';
import { runWithErrorScopes } from '../../runtime/errors.ts';
import { type Destroyable, Lifetime } from '../../runtime/lifetime.ts';
import type { Pass } from '../../runtime/passes.ts';
import { createPlans } from '../../runtime/plan.ts';
import { splitIntoChunks } from '../../util/math.ts';
import { ChannelBuffer } from '../channel-buffer.ts';
import { RUN_CONTROL_RULES } from '../control-rules.ts';
import { type BMode, createDisplay } from '../display.ts';
import { computeBatchFrameCount, copyFrames, type Frame } from '../frames.ts';
import type { View } from '../scan.ts';
import type { ImagingSettings } from '../settings.ts';
import { createSummation, estimateSummationCost } from '../summation.ts';
import { bindDopplerPass, type DopplerPassOptions } from './bound-pass.ts';
import { describeFlowEstimator } from './estimator.ts';
import { type DopplerOptions, resolveDoppler } from './settings.ts';

/** The result for one ensemble. Each map is `[row][column]` on the view, and is finite. */
export interface Flow {
  /** In m/s along the beam, positive towards the probe. It is 0 where the wall filter leaves no signal. */
  velocity: Float32Array<ArrayBuffer>;
  /** 10 log10 of the mean squared magnitude after the wall filter, in the units of `Beamformer.iq`. */
  powerDb: Float32Array<ArrayBuffer>;
  /** The magnitude of the normalised lag-one autocorrelation: near 1 for steady flow, and near 0 for noise. */
  coherence: Float32Array<ArrayBuffer>;
  /** Faster flow aliases. This is for the centre frequency; a lower mean frequency raises it. */
  nyquistVelocityMS: number;
  /** The B-mode image of the ensemble's first frame. */
  bmode: Image;
}

export interface Doppler extends Destroyable {
  view: View;
  /** One message for each part of the view that the recorded depths do not cover. */
  warnings: string[];
  /** Estimates flow from one ensemble of consecutive frames, each as `ChannelData.readFrame` gives it. */
  run(frames: readonly Float32Array<ArrayBuffer>[], control?: RunControl): Promise<Flow>;
  /** Plans the estimation for one ensemble between the caller's buffers. */
  bind(options: DopplerPassOptions): Pass;
  /** Frees its memory, and that of its passes. */
  destroy(): void;
}

/** Plans colour and power Doppler for ensembles of one acquisition, on the caller's device. */
export async function createDoppler(
  device: GPUDevice,
  acquisition: Acquisition,
  options: DopplerOptions,
): Promise<Doppler> {
  checkDevice(device);
  acquisition = copyAcquisition(acquisition);
  checkArgument('options', options, OBJECT);
  const settings = resolveDoppler(acquisition, options);
  const { imaging, frames: frameCount, nyquistVelocityMS } = settings;
  const { view, warnings } = imaging;
  const batchFrames = computeBatchFrameCount(acquisition, imaging, device.limits, frameCount);
  const pixelCount = view.width * view.height;
  return buildWithBuffers(device, async (buffers) => {
    /** Returns the IQ buffer of `count` frames, and a function that beamforms frames into it. */
    async function planBatch(batchImaging: ImagingSettings, count: number) {
      const cost = estimateSummationCost(acquisition, batchImaging);
      const input = await runWithErrorScopes(device, () => new ChannelBuffer(buffers, acquisition, count, cost));
      const { iq, sumTransmits } = await createSummation(input, batchImaging);
      return { iq, sumFrames: (frames: Frame[]) => sumTransmits((chunk) => input.uploadChunk(frames, chunk)) };
    }
    const summation = await planBatch(imaging, batchFrames);
    const advanced = settings.advancedImaging && (await planBatch(settings.advancedImaging, 1));
    const { estimator, staging } = await runWithErrorScopes(device, () => ({
      estimator: describeFlowEstimator(buffers, settings, advanced?.iq),
      staging: buffers.allocateStaging(4 * pixelCount),
    }));
    const renderImages = await createDisplay(buffers, imaging, sliceRegion(summation.iq, 0, 8 * pixelCount), 1);
    const [flowPlan] = await createPlans(buffers, [estimator.dispatches]);
    const lifetime = new Lifetime(device, 'Doppler estimator', buffers);

    async function estimateFlow(frames: Frame[], control: RunControl): Promise<Flow> {
      let bmode: BMode | undefined;
      for (const batch of splitIntoChunks(frameCount, batchFrames)) {
        control.signal?.throwIfAborted();
        const batchEnd = batch.first + batch.count;
        await summation.sumFrames(frames.slice(batch.first, batchEnd));
        await runWithErrorScopes(device, () => {
          const encoder = device.createCommandEncoder();
          estimator.encodeFrames(encoder, summation.iq, batch);
          device.queue.submit([encoder.finish()]);
        });
        bmode ??= (await renderImages())[0];
        control.onProgress?.(batchEnd / frameCount);
      }
      await advanced?.sumFrames(frames.slice(0, 1));
      await runWithErrorScopes(device, () => flowPlan.submit());
      const { velocity, powerDb, coherence } = estimator.maps;
      return {
        velocity: await readFloats(device, velocity, staging),
        powerDb: await readFloats(device, powerDb, staging),
        coherence: await readFloats(device, coherence, staging),
        nyquistVelocityMS,
        bmode: (bmode as BMode).image,
      };
    }

    return {
      ...structuredClone({ view, warnings }),
      async run(inputFrames, control = {}) {
        const frames = copyFrames(inputFrames, acquisition);
        if (frames.length !== frameCount)
          throw new RangeError(`frames must be one ensemble of ${frameCount} frames, not ${frames.length}`);
        checkOptions(control, RUN_CONTROL_RULES);
        return lifetime.runExclusiveCall(() => estimateFlow(frames, control));
      },
      bind: (passOptions) =>
        lifetime.bind((passBuffers) => bindDopplerPass(passBuffers, acquisition, settings, passOptions)),
      ...lifetime.disposers,
    };
  });
}
