// Channel data to a despeckled canvas, in one command encoder per frame: npx vite examples/render-loop
import { createBeamformer, createDespeckler, createSimulator, preferredDeviceDescriptor } from 'speckless/core';

const adapter = await navigator.gpu.requestAdapter();
const device = await adapter.requestDevice(preferredDeviceDescriptor(adapter));

// The simulator replaces a scanner. It records a few frames of a cyst.
const simulator = await createSimulator(device, {
  probe: { kind: 'linear', elements: 32, pitchMm: 0.3, widthMm: 0.27, heightMm: 2 },
  pulse: { kind: 'gaussian', centerMHz: 5, bandwidthPercent: 70 },
  sequence: { kind: 'plane', anglesDeg: [-10, 0, 10] },
  receive: { samplingMHz: 20, depthMm: 12 },
  phantom: {
    xMm: [-5, 5],
    yMm: [-0.1, 0.1],
    zMm: [2, 12],
    background: { anechoicChance: 0, densityPerMm3: 80 },
    inclusions: { count: 0 },
    cysts: [{ xMm: 0, zMm: 7, radiusMm: 2 }],
  },
});
const recording = [];
for (const instance of [0, 1, 2]) recording.push(await simulator.channelData(await simulator.phantom({ instance })));
simulator.destroy();

// Created once: the jobs, the resources between them, and a pass for each job.
const imaging = { xMm: [-4.5, 4.5], zMm: [2.5, 11.5], pixelMm: 0.075, dynamicRangeDb: 45 };
const beamformer = await createBeamformer(device, simulator.acquisition, imaging);
const size = { width: beamformer.view.width, height: beamformer.view.height };
const despeckler = await createDespeckler(device, size);

const { STORAGE_BINDING, TEXTURE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
const channels = device.createBuffer({
  size: recording[0].byteLength,
  usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST,
});
const bmode = device.createTexture({ size, format: 'r32float', usage: STORAGE_BINDING | TEXTURE_BINDING });
const clean = device.createTexture({ size, format: 'rgba8unorm', usage: STORAGE_BINDING | COPY_SRC });
const beamform = beamformer.bind({ input: { buffer: channels }, output: { texture: bmode } });
const despeckle = despeckler.bind({ input: { texture: bmode }, output: { texture: clean } });

const screen = Object.assign(document.querySelector('canvas'), size).getContext('webgpu');
screen.configure({ device, format: 'rgba8unorm', usage: COPY_DST });

// Each frame: no buffer, bind group or pipeline is created, and nothing is read back.
for (let frame = 1; ; frame++) {
  await new Promise(requestAnimationFrame);
  device.queue.writeBuffer(channels, 0, recording[(frame >> 3) % recording.length]);
  const encoder = device.createCommandEncoder();
  beamform.encode(encoder);
  despeckle.encode(encoder);
  encoder.copyTextureToTexture({ texture: clean }, { texture: screen.getCurrentTexture() }, size);
  device.queue.submit([encoder.finish()]);
  await device.queue.onSubmittedWorkDone();
  document.querySelector('output').value = frame;
}
