// Renders scatterers to two canvases. Every stage after the summation of echoes is in one command encoder.
import { createBeamformer, createDespeckler, createSimulator, type Pass, type Simulator } from 'speckless';
import { applyCyst, type Cyst, createSetup, IMAGING, WHITE_ENVELOPE } from './scene.ts';

export interface ScanRequest {
  focusMm: number;
  cyst: Cyst;
  /** Selects the speckle realisation. */
  instance: number;
}

/** The resources that depend on the transmit focus. */
interface Probe {
  focusMm: number;
  simulator: Simulator;
  passes: Pass[];
  destroy(): void;
}

export async function createScanner(device: GPUDevice, canvases: HTMLCanvasElement[]) {
  const [width, height] = [IMAGING.xMm, IMAGING.zMm].map(
    ([from, to]) => Math.round((to - from) / IMAGING.pixelMm) + 1,
  ) as [number, number];
  const { STORAGE_BINDING, TEXTURE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
  const [format, size] = ['rgba8unorm', { width, height }] as const;
  // This is first, so that a failure to load the model leaks no texture.
  const despeckler = await createDespeckler(device, size);
  const screens = canvases.map((canvas) => {
    const context = Object.assign(canvas, size).getContext('webgpu') as GPUCanvasContext;
    context.configure({ device, format, usage: COPY_DST });
    return {
      context,
      texture: device.createTexture({ size, format, usage: STORAGE_BINDING | TEXTURE_BINDING | COPY_SRC }),
    };
  });
  const [bmode, clean] = screens as [(typeof screens)[0], (typeof screens)[0]];
  const despeckle = despeckler.bind({ input: bmode, output: clean });

  async function createProbe(focusMm: number): Promise<Probe> {
    const simulator = await createSimulator(device, createSetup(focusMm));
    const { acquisition } = simulator;
    const beamformer = await createBeamformer(device, acquisition, IMAGING);
    const buffer = device.createBuffer({
      size: 4 * acquisition.transmits.length * acquisition.channels * acquisition.samples,
      usage: GPUBufferUsage.STORAGE,
    });
    return {
      focusMm,
      simulator,
      passes: [
        simulator.bind({ output: { buffer } }),
        beamformer.bind({ input: { buffer }, output: bmode, whiteEnvelope: WHITE_ENVELOPE }),
      ],
      destroy() {
        for (const resource of [simulator, beamformer, buffer]) resource.destroy();
      },
    };
  }

  let probe: Probe | undefined;
  let tissue: { instance: number; scatterers: Float32Array } | undefined;
  /** Resolves, with the number of scatterers, once the GPU has finished. Calls must not overlap. */
  return async function scan({ focusMm, cyst, instance }: ScanRequest): Promise<number> {
    if (probe?.focusMm !== focusMm) {
      probe?.destroy();
      probe = undefined;
      probe = await createProbe(focusMm);
    }
    if (tissue?.instance !== instance) tissue = { instance, scatterers: await probe.simulator.phantom({ instance }) };
    await probe.simulator.load(applyCyst(tissue.scatterers, cyst));

    const encoder = device.createCommandEncoder();
    for (const pass of [...probe.passes, despeckle]) pass.encode(encoder);
    for (const { context, texture } of screens) {
      encoder.copyTextureToTexture({ texture }, { texture: context.getCurrentTexture() }, size);
    }
    device.queue.submit([encoder.finish()]);
    await device.queue.onSubmittedWorkDone();
    return tissue.scatterers.length / 4;
  };
}
