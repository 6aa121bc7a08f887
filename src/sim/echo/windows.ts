import type { ProbeElement } from '../../data/acquisition.ts';
import type { Physics } from '../../kernels/shaders.generated.ts';
import { CLUSTER_STEP, TILE_ELEMENTS, type TraceAxis } from '../../kernels/sim/echo.ts';
import { createArray, roundUp } from '../../util/math.ts';
import type { Pulse } from '../setup/pulse.ts';
import type { Box, CellRules } from './cells.ts';

/** A time window of 2 x `halfSamples` samples, and the frequencies of the Fourier series over it. */
export interface EchoWindow {
  halfSamples: number;
  frequencies: number;
  firstMhz: number;
  stepMhz: number;
  firstGain: number;
}

/** The largest cell's side, in units of the distance that sound covers in 1 / bandwidth. */
const MAX_SIDE_RESOLUTIONS = 64;
/** The approximate number of distinct window lengths. The pulse spectrum is tabulated for each. */
const WINDOW_LENGTHS = 64;
/**
 * Multiply-adds per frequency: per pair and scatterer, per element and scatterer, and per pair and unit of
 * `halfSamples`.
 */
const COST = { pair: 4, element: 110, sample: 3.5 };

// Several times faster than `Math.hypot` and `Math.max`, in a loop over every cell and element.
const computeNorm = (a: number, b: number) => Math.sqrt(a * a + b * b);
const clampAtZero = (value: number) => (value + Math.abs(value)) / 2;

/** Computes, for a box of scatterers, the delay to each element and the shortest window that contains the echoes. */
export class EchoWindows {
  readonly elementCount: number;
  readonly physics: Physics;
  readonly pulse: Pulse;
  readonly axis: TraceAxis;
  readonly windows: EchoWindow[];
  /** For each window's frequencies, the complex factor from a sum of element responses to a term of the trace. */
  readonly gains: Float32Array<ArrayBuffer>;
  readonly rules: CellRules;
  /** Each element's x and z. */
  readonly #centres: Float64Array;
  readonly #lensMm: number;
  readonly #lengthStep: number;

  constructor(elements: ProbeElement[], physics: Physics, pulse: Pulse, axis: TraceAxis, pairs: number) {
    this.elementCount = elements.length;
    this.#centres = Float64Array.from(elements.flatMap(({ centre }) => centre));
    this.physics = physics;
    this.pulse = pulse;
    this.axis = axis;
    const { halfHeight, halfWidth, lensCurvature, slowness, minDistance } = physics;
    this.#lensMm = (halfHeight ** 2 * lensCurvature) / (1 + Math.hypot(1, halfHeight * lensCurvature));
    const maxSideMm = MAX_SIDE_RESOLUTIONS / (slowness * (pulse.bandMHz[1] - pulse.bandMHz[0]));
    const heightMm = Math.max(maxSideMm, 2 * halfHeight);
    const maxHalfSamples = this.#computeHalfSamples(
      Math.hypot(maxSideMm, maxSideMm, heightMm) + 2 * (halfHeight + halfWidth) + this.#lensMm + minDistance,
    );
    this.#lengthStep = Math.ceil(maxHalfSamples / WINDOW_LENGTHS);

    const gains: number[] = [];
    this.windows = createArray(Math.ceil(maxHalfSamples / this.#lengthStep), (index) =>
      this.#tabulateWindow((index + 1) * this.#lengthStep, gains),
    );
    this.gains = Float32Array.from(gains);

    const rangeMm =
      ((axis.firstSample + axis.samples) * axis.sampleUs + pulse.halfDurationUs) / (2 * slowness) +
      this.#lensMm +
      halfWidth;
    const reduceCentres = (reducer: typeof Math.min, index: 0 | 1) =>
      reducer(...elements.map(({ centre }) => centre[index]));
    const estimateCost = (sideMm: number, scatterers: number, cells: number) => {
      const halfSamples = this.#computeHalfSamples(1.2 * sideMm + 2 * halfWidth + halfHeight / 2);
      return (
        halfSamples *
        (scatterers * (COST.pair * pairs + COST.element * elements.length) + cells * COST.sample * pairs * halfSamples)
      );
    };
    const receiveRange: Box = {
      low: [reduceCentres(Math.min, 0) - rangeMm, 0, reduceCentres(Math.min, 1) - rangeMm],
      high: [reduceCentres(Math.max, 0) + rangeMm, halfHeight + rangeMm, reduceCentres(Math.max, 1) + rangeMm],
    };
    this.rules = { receiveRange, maxSideMm, heightMm, estimateCost };
  }

  /** Returns the half window for one-way paths that vary by `spanMm`, plus 2 samples for rounding the two delays. */
  #computeHalfSamples(spanMm: number): number {
    return Math.ceil((spanMm * this.physics.slowness + this.pulse.halfDurationUs) / this.axis.sampleUs) + 2;
  }

  #tabulateWindow(halfSamples: number, gains: number[]): EchoWindow {
    const [lowMHz, highMHz] = this.pulse.bandMHz;
    const stepMhz = 1 / (2 * halfSamples * this.axis.sampleUs);
    // Half-integer multiples of the step are symmetric about DC, and exclude 0, by which the gains would divide.
    const firstMhz = (Math.round(lowMHz / stepMhz) + 0.5) * stepMhz;
    const frequencies = roundUp((highMHz - firstMhz) / stepMhz, CLUSTER_STEP);
    const firstGain = gains.length / 2;
    for (let index = 0; index < frequencies; index++) {
      const frequencyMHz = firstMhz + index * stepMhz;
      gains.push(...this.pulse.spectrum(frequencyMHz).map((part) => (2 * stepMhz * part) / frequencyMHz ** 2));
    }
    return { halfSamples, frequencies, firstMhz, stepMhz, firstGain };
  }

  /**
   * Fills `delays` with each element's `OneWayDelay` to the box. Returns the box's window and an upper bound on the
   * element responses of a unit scatterer in it, or undefined if recording ends before any echo arrives.
   */
  locateBox({ low, high }: Box, delays: Int32Array): { window: EchoWindow; maxResponse: number } | undefined {
    const { halfWidth, halfHeight, slowness, minDistance, maxFrequencyMhz } = this.physics;
    const [centres, lensMm] = [this.#centres, this.#lensMm];
    const [middleX, halfX] = [(high[0] + low[0]) / 2, (high[0] - low[0]) / 2];
    const [middleZ, halfZ] = [(high[2] + low[2]) / 2, (high[2] - low[2]) / 2];
    const [nearY, farY] = [Math.max(low[1] - halfHeight, 0), high[1] + halfHeight];
    const samplesPerMm = slowness / this.axis.sampleUs;
    let spanMm = 0;
    let minDistanceMm = Infinity;
    let minCentre = Infinity;
    for (let first = 0; first < delays.length; first += 2 * TILE_ELEMENTS) {
      let blockMinCentre = 2 ** 30;
      for (let index = first; index < first + 2 * TILE_ELEMENTS; index += 2) {
        const dx = Math.abs((centres[index] as number) - middleX);
        const dz = Math.abs((centres[index + 1] as number) - middleZ);
        const near = clampAtZero(computeNorm(clampAtZero(dx - halfX), clampAtZero(dz - halfZ)) - halfWidth);
        const distanceMm = nearY > 0 ? computeNorm(near, nearY) : near;
        const shortestMm = distanceMm - lensMm;
        const longestMm =
          minDistance + clampAtZero(computeNorm(computeNorm(dx + halfX, dz + halfZ) + halfWidth, farY) - minDistance);
        if (longestMm - shortestMm > spanMm) spanMm = longestMm - shortestMm;
        if (distanceMm < minDistanceMm) minDistanceMm = distanceMm;
        const centre = Math.floor(((shortestMm + longestMm) / 2) * samplesPerMm + 0.5) | 0;
        delays[index] = centre;
        if (centre < blockMinCentre) blockMinCentre = centre;
      }
      for (let index = first; index < first + 2 * TILE_ELEMENTS; index += 2) delays[index + 1] = blockMinCentre;
      minCentre = Math.min(minCentre, blockMinCentre);
    }
    const window = this.windows[Math.ceil(this.#computeHalfSamples(spanMm) / this.#lengthStep) - 1] as EchoWindow;
    if (2 * minCentre - window.halfSamples >= this.axis.firstSample + this.axis.samples) return undefined;
    // The element's area over 2 pi R, times the frequency factor that element_response.wgsl includes.
    const maxMhz = Math.max(maxFrequencyMhz, window.firstMhz + window.frequencies * window.stepMhz);
    return {
      window,
      maxResponse: (2 * halfWidth * halfHeight * maxMhz) / (Math.PI * Math.max(minDistanceMm, minDistance)),
    };
  }
}
