// Delay-and-sum as a tight typed-array loop and as a gpu.js kernel.

import type { View } from '../../src/beamform/scan.ts';
import type { Acquisition } from '../../src/data/acquisition.ts';
import { type ComplexRows, flattenComplexRows, type GpuJsKernel, openGpuJs } from './gpu-js.ts';

const TAU = 2 * Math.PI;

/** The constants of both baselines, for one unsteered plane wave of IQ data, f/1 and no window. */
export const createSumConstants = (
  {
    elements,
    samples,
    samplingMHz,
    soundSpeedMS,
    carrier,
    transmits,
  }: Acquisition & Required<Pick<Acquisition, 'carrier'>>,
  { origin, pixelMm, width, height }: View,
) => ({
  elementCount: elements.length,
  firstX: elements[0].centre[0],
  pitch: elements[1].centre[0] - elements[0].centre[0],
  samples,
  samplesPerMm: samplingMHz / (soundSpeedMS / 1000),
  start: transmits[0].startUs * samplingMHz,
  radiansPerSample: (TAU * carrier.frequencyMHz) / samplingMHz,
  left: origin[0],
  top: origin[1],
  pixelMm,
  width,
  height,
});

export type SumConstants = ReturnType<typeof createSumConstants>;

/** Each pixel's delays are computed once, and reused for every frame. */
export function sumOnCpu(
  {
    elementCount,
    firstX,
    pitch,
    samples,
    samplesPerMm,
    start,
    radiansPerSample,
    left,
    top,
    pixelMm,
    width,
    height,
  }: SumConstants,
  frames: Float32Array[],
) {
  const images = frames.map(() => new Float32Array(2 * width * height));
  const [offsets, fractions, cosines, sines] = [
    new Int32Array(elementCount),
    new Float64Array(elementCount),
    new Float64Array(elementCount),
    new Float64Array(elementCount),
  ];
  for (let pixel = 0; pixel < width * height; pixel++) {
    const x = left + (pixel % width) * pixelMm;
    const z = top + Math.floor(pixel / width) * pixelMm;
    let activeCount = 0;
    for (let element = 0; element < elementCount; element++) {
      const dx = x - firstX - element * pitch;
      if (2 * Math.abs(dx) > z) continue;
      const position = (z + Math.sqrt(dx * dx + z * z)) * samplesPerMm - start;
      if (position < 0 || position >= samples - 1) continue;
      offsets[activeCount] = 2 * (element * samples + Math.floor(position));
      fractions[activeCount] = position - Math.floor(position);
      cosines[activeCount] = Math.cos(radiansPerSample * position);
      sines[activeCount++] = Math.sin(radiansPerSample * position);
    }
    for (let frame = 0; frame < frames.length; frame++) {
      const data = frames[frame];
      let sumRe = 0;
      let sumIm = 0;
      for (let i = 0; i < activeCount; i++) {
        const sampleIndex = offsets[i];
        const re = data[sampleIndex] + fractions[i] * (data[sampleIndex + 2] - data[sampleIndex]);
        const im = data[sampleIndex + 1] + fractions[i] * (data[sampleIndex + 3] - data[sampleIndex + 1]);
        sumRe += re * cosines[i] - im * sines[i];
        sumIm += re * sines[i] + im * cosines[i];
      }
      images[frame][2 * pixel] = sumRe;
      images[frame][2 * pixel + 1] = sumIm;
    }
  }
  return images;
}

const SUM_KERNEL = `function (data) {
  const x = this.constants.left + this.thread.x * this.constants.pixelMm;
  const z = this.constants.top + this.thread.y * this.constants.pixelMm;
  let sumRe = 0.0;
  let sumIm = 0.0;
  for (let element = 0; element < this.constants.elementCount; element++) {
    const dx = x - this.constants.firstX - this.constants.pitch * element;
    const position = (z + Math.sqrt(dx * dx + z * z)) * this.constants.samplesPerMm - this.constants.start;
    if (2.0 * Math.abs(dx) <= z && position >= 0.0 && position < this.constants.samples - 1.0) {
      const base = Math.floor(position);
      const index = 2.0 * ((this.thread.z * this.constants.elementCount + element) * this.constants.samples + base);
      const re = data[index] + (position - base) * (data[index + 2] - data[index]);
      const im = data[index + 1] + (position - base) * (data[index + 3] - data[index + 1]);
      const cosine = Math.cos(this.constants.radiansPerSample * position);
      const sine = Math.sin(this.constants.radiansPerSample * position);
      sumRe += re * cosine - im * sine;
      sumIm += re * sine + im * cosine;
    }
  }
  return [sumRe, sumIm];
}`;

/** Only `run` is timed. `convertImages` converts its result to the layout of `Beamformer.iq`. */
export async function sumOnGpuJs(device: GPUDevice, constants: SumConstants, frames: Float32Array[]) {
  const kernel = (await openGpuJs(device)).createKernel(SUM_KERNEL, {
    constants,
    output: [constants.width, constants.height, frames.length],
  }) as unknown as GpuJsKernel<Promise<ComplexRows[]>>;
  const data = new Float32Array(frames.length * frames[0].length);
  for (const [index, frame] of frames.entries()) data.set(frame, index * frame.length);
  return { run: () => kernel(data), convertImages: (result: ComplexRows[]) => result.map(flattenComplexRows) };
}
