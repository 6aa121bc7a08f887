// Echo simulation in the frequency domain, one transmit at a time, as a tight typed-array loop and as gpu.js kernels.

import { computeGaussLegendreRule } from '../../src/sim/quadrature.ts';
import type { TransmitPlan } from '../../src/sim/setup/sequence.ts';
import { type ComplexRows, flattenComplexRows, type GpuJsKernel, LOOP_SETTINGS, openGpuJs } from './gpu-js.ts';

const TAU = 2 * Math.PI;
const NODES = 12;

/** The constants of both baselines, for one unsteered plane wave from a flat, unfocused array. */
export function createEchoConstants({ setup: { probe }, acquisition, pulse }: TransmitPlan) {
  const stepMHz = acquisition.samplingMHz / (acquisition.samples + 100);
  return {
    elementCount: probe.elements,
    firstX: acquisition.elements[0].centre[0],
    pitch: probe.pitchMm,
    halfWidth: probe.widthMm / 2,
    halfHeight: probe.heightMm / 2,
    frequencies: Math.ceil(pulse.bandMHz[1] / stepMHz),
    stepMHz,
    // Radians per millimetre, per frequency step.
    wavenumber: (TAU * stepMHz) / (acquisition.soundSpeedMS / 1000),
    nodes: NODES,
  };
}

type EchoConstants = ReturnType<typeof createEchoConstants>;

/** Interleaved Gauss-Legendre nodes and weights, for the integral over an element's height. */
const QUADRATURE_RULE = Float32Array.from(computeGaussLegendreRule(NODES).flat());

/** Inverse DFT of `spectra`, `[element][frequency]` of (re, im), times the pulse. Bin k is at (k + 1) * `stepMHz`. */
export function convertToChannelData(
  spectra: ArrayLike<number>,
  { elementCount, frequencies, stepMHz }: EchoConstants,
  { acquisition: { samples, samplingMHz }, pulse }: TransmitPlan,
) {
  const data = new Float32Array(elementCount * samples);
  for (let k = 0; k < frequencies; k++) {
    const [pulseRe, pulseIm] = pulse.spectrum((k + 1) * stepMHz).map((part) => 2 * stepMHz * part);
    const angle = (TAU * (k + 1) * stepMHz) / samplingMHz;
    for (let element = 0; element < elementCount; element++) {
      const [re, im] = [spectra[2 * (element * frequencies + k)], spectra[2 * (element * frequencies + k) + 1]];
      const [a, b] = [re * pulseRe - im * pulseIm, re * pulseIm + im * pulseRe];
      const twiceCosine = 2 * Math.cos(angle);
      for (let n = 0, value = a, previous = a * Math.cos(angle) + b * Math.sin(angle); n < samples; n++) {
        data[element * samples + n] += value;
        const next = twiceCosine * value - previous;
        previous = value;
        value = next;
      }
    }
  }
  return data;
}

/** For each scatterer, computes each element's response by a recurrence over frequency, then transmit times receive. */
export function simulateOnCpu(
  { elementCount, firstX, pitch, halfWidth, halfHeight, frequencies, wavenumber }: EchoConstants,
  scatterers: Float32Array,
) {
  const [spectra, responses] = [0, 1].map(() => new Float64Array(2 * elementCount * frequencies));
  const incident = new Float64Array(2 * frequencies);
  for (let offset = 0; offset < scatterers.length; offset += 4) {
    responses.fill(0);
    incident.fill(0);
    for (let element = 0; element < elementCount; element++) {
      const dx = scatterers[offset] - firstX - element * pitch;
      const first = 2 * element * frequencies;
      for (let node = 0; node < NODES; node++) {
        const distance = Math.sqrt(
          dx * dx +
            (scatterers[offset + 1] - QUADRATURE_RULE[2 * node] * halfHeight) ** 2 +
            scatterers[offset + 2] ** 2,
        );
        const phase = wavenumber * (distance + (halfWidth * halfWidth) / (6 * distance));
        const lateralPhase = Math.max((wavenumber * halfWidth * Math.abs(dx)) / distance, 1e-9);
        const scale = (halfWidth * halfHeight * QUADRATURE_RULE[2 * node + 1]) / (Math.PI * distance * lateralPhase);
        const [twicePhaseCosine, twiceLateralCosine] = [2 * Math.cos(phase), 2 * Math.cos(lateralPhase)];
        let [re, im, sine, oldRe, oldIm, oldSine] = [
          scale * Math.cos(phase),
          -scale * Math.sin(phase),
          Math.sin(lateralPhase),
          scale,
          0,
          0,
        ];
        for (let k = first; k < first + 2 * frequencies; k += 2) {
          responses[k] += sine * re;
          responses[k + 1] += sine * im;
          const nextRe = twicePhaseCosine * re - oldRe;
          const nextIm = twicePhaseCosine * im - oldIm;
          const nextSine = twiceLateralCosine * sine - oldSine;
          oldRe = re;
          oldIm = im;
          oldSine = sine;
          re = nextRe;
          im = nextIm;
          sine = nextSine;
        }
      }
      for (let k = 0; k < 2 * frequencies; k++) incident[k] += scatterers[offset + 3] * responses[first + k];
    }
    for (let first = 0; first < spectra.length; first += 2 * frequencies) {
      for (let k = 0; k < 2 * frequencies; k += 2) {
        spectra[first + k] += incident[k] * responses[first + k] - incident[k + 1] * responses[first + k + 1];
        spectra[first + k + 1] += incident[k] * responses[first + k + 1] + incident[k + 1] * responses[first + k];
      }
    }
  }
  return spectra.map((value, index) => value / (((index >> 1) % frequencies) + 1) ** 2);
}

// gpu.js passes only scalars between kernels, so real and imaginary parts alternate along x.
const RESPONSE_KERNEL = `function (scatterers, rule) {
  const step = Math.floor(this.thread.x * 0.5);
  const k = this.constants.wavenumber * (step + 1.0);
  const phaseShift = 1.57079633 * (this.thread.x - 2.0 * step);
  const s = this.thread.z;
  const dx = scatterers[4 * s] - this.constants.firstX - this.constants.pitch * this.thread.y;
  let sum = 0.0;
  for (let node = 0; node < this.constants.nodes; node++) {
    const dy = scatterers[4 * s + 1] - rule[2 * node] * this.constants.halfHeight;
    const distance = Math.sqrt(dx * dx + dy * dy + scatterers[4 * s + 2] * scatterers[4 * s + 2]);
    const phase = k * (distance + this.constants.halfWidth * this.constants.halfWidth / (6.0 * distance));
    const lateralPhase = Math.max(k * this.constants.halfWidth * Math.abs(dx) / distance, 0.001);
    sum += rule[2 * node + 1] * Math.sin(lateralPhase) / (distance * lateralPhase) * Math.cos(phase + phaseShift);
  }
  return sum * this.constants.halfWidth * this.constants.halfHeight / 3.14159265;
}`;

const INCIDENT_KERNEL = `function (responses, scatterers) {
  let sum = 0.0;
  for (let element = 0; element < this.constants.elementCount; element++) sum += responses[this.thread.y][element][this.thread.x];
  return sum * scatterers[4 * this.thread.y + 3];
}`;

const ECHO_KERNEL = `function (responses, incident) {
  let re = 0.0;
  let im = 0.0;
  for (let s = 0; s < this.constants.scatterers; s++) {
    const a = incident[s][2 * this.thread.x];
    const b = incident[s][2 * this.thread.x + 1];
    const c = responses[s][this.thread.y][2 * this.thread.x];
    const d = responses[s][this.thread.y][2 * this.thread.x + 1];
    re += a * c - b * d;
    im += a * d + b * c;
  }
  return [re, im];
}`;

export async function simulateOnGpuJs(device: GPUDevice, arrayConstants: EchoConstants, scatterers: Float32Array) {
  const gpu = await openGpuJs(device);
  const constants = { ...arrayConstants, scatterers: scatterers.length / 4 };
  const createKernel = <Output>(source: string, output: number[], pipeline: boolean) =>
    gpu.createKernel(source, { constants, output, pipeline, ...LOOP_SETTINGS }) as unknown as GpuJsKernel<
      Promise<Output>
    >;
  const computeResponses = createKernel(
    RESPONSE_KERNEL,
    [2 * constants.frequencies, constants.elementCount, constants.scatterers],
    true,
  );
  const sumIncidentField = createKernel(INCIDENT_KERNEL, [2 * constants.frequencies, constants.scatterers], true);
  const sumEchoes = createKernel<ComplexRows>(ECHO_KERNEL, [constants.frequencies, constants.elementCount], false);
  return async () => {
    const responses = await computeResponses(scatterers, QUADRATURE_RULE);
    return flattenComplexRows(await sumEchoes(responses, await sumIncidentField(responses, scatterers)));
  };
}
