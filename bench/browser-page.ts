// The script of the page that browser-cases.ts opens.
import {
  createBeamformer,
  createDespeckler,
  createSimulator,
  loadDefaultModel,
  preferredDeviceDescriptor,
} from '../src/core.ts';
import { getDefaultRecipe } from '../src/nn/recipe.ts';
import { SPECKLE_SOURCES } from '../src/train/speckle-source.ts';
import { createTrainer } from '../src/train/trainer.ts';
import { createDiskFrames, DISK, DISK_IMAGING, drawScatterers, SHORT_ARRAY } from './inputs.ts';
import { createWallTimer } from './measure.ts';
import type { TimedRun } from './types.ts';

export type JobRequest =
  | { kind: 'despeckle'; width: number; height: number }
  | { kind: 'beamform'; frameCount: number }
  | { kind: 'simulate'; scattererCount: number }
  | { kind: 'train'; batchSize: number };

declare global {
  /** Creates a job, and assigns `timeJob`. */
  var createJob: (request: JobRequest) => Promise<{ creationMs: number; isFallbackAdapter: boolean }>;
  var timeJob: TimedRun;
}

/** Times `createRunner`, and sets `timeJob` to time its result on `input`. */
async function timeCreation<Input>(input: Input, createRunner: () => Promise<(input: Input) => unknown>) {
  const startMs = performance.now();
  const runJob = await createRunner();
  globalThis.timeJob = createWallTimer(() => runJob(input));
  return performance.now() - startMs;
}

function timeRequest(device: GPUDevice, request: JobRequest): Promise<number> {
  switch (request.kind) {
    case 'despeckle': {
      const { width, height } = request;
      const frame = new Uint8Array(width * height).map((_, index) => (index * index) % 251);
      return timeCreation(frame, async () => (await createDespeckler(device, { width, height })).run);
    }
    case 'beamform': {
      const options = { ...DISK_IMAGING, frames: request.frameCount };
      return timeCreation(
        createDiskFrames(request.frameCount),
        async () => (await createBeamformer(device, DISK, options)).iq,
      );
    }
    case 'simulate':
      return timeCreation(
        drawScatterers(request.scattererCount),
        async () => (await createSimulator(device, SHORT_ARRAY)).channelData,
      );
    case 'train':
      return timeCreation(1, async () => {
        const model = await loadDefaultModel();
        const recipe = { ...getDefaultRecipe(model.network.name), batchSize: request.batchSize };
        return (await createTrainer(device, { model, recipe, source: SPECKLE_SOURCES.ultrasound })).run;
      });
  }
}

globalThis.createJob = async (request) => {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new Error('Chromium has no WebGPU adapter');
  const device = await adapter.requestDevice(preferredDeviceDescriptor(adapter));
  return { creationMs: await timeRequest(device, request), isFallbackAdapter: adapter.info.isFallbackAdapter };
};
