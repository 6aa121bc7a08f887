import type { PairTile, TransmitElement, TransmitEvent } from '../../kernels/shaders.generated.ts';
import { DELAY_TAPS, SAMPLES_PER_THREAD, TILE_ELEMENTS, type TraceAxis } from '../../kernels/sim/echo.ts';
import { TRACE_MARGIN_SAMPLES } from '../../kernels/sim/echo-vector.ts';
import { createArray, roundUp, sinc } from '../../util/math.ts';
import type { TransmitPlan } from '../setup/sequence.ts';

/** The maximum ratio of the pulse's highest frequency to the traces' sampling rate. */
const MAX_NORMALIZED_FREQUENCY = 0.36;
const MAX_OVERSAMPLING = 64;
/** The Kaiser window parameter that minimizes the mid-band error of an 8-tap filter. */
const KAISER_BETA = 6;

const computeBesselI0 = (x: number) =>
  createArray(20, (k) => 20 - k).reduce((sum, k) => 1 + sum * (x / (2 * k)) ** 2, 1);

/** Returns windowed-sinc taps, scaled by `weight`, that interpolate at `fraction` of a sample after tap 3. */
const designDelayTaps = (fraction: number, weight: number) =>
  createArray(DELAY_TAPS, (tap) => {
    const offset = tap - (DELAY_TAPS / 2 - 1) - fraction;
    const window =
      computeBesselI0(KAISER_BETA * Math.sqrt(Math.max(1 - (offset / (DELAY_TAPS / 2)) ** 2, 0))) /
      computeBesselI0(KAISER_BETA);
    return weight * sinc(offset) * window;
  });

/** The time axis of the pair traces, and how each transmit reads them. */
export function planTraces({ acquisition, emitters, pulse, recordStartUs }: TransmitPlan) {
  const oversampling = Math.ceil(pulse.bandMHz[1] / (MAX_NORMALIZED_FREQUENCY * acquisition.samplingMHz));
  if (oversampling > MAX_OVERSAMPLING)
    throw new Error(
      `receive.samplingMHz: ${acquisition.samplingMHz} MHz is too low for a pulse that extends to ${pulse.bandMHz[1].toPrecision(3)} MHz`,
    );
  const rateMHz = oversampling * acquisition.samplingMHz;
  const computeSamplePosition = (delayUs: number) => (recordStartUs - delayUs) * rateMHz;
  const maxDelayUs = emitters.flat().reduce((latest, { delayUs }) => Math.max(latest, delayUs), 0);
  const marginSamples = DELAY_TAPS / 2 + TRACE_MARGIN_SAMPLES;
  const firstSample = Math.floor(computeSamplePosition(maxDelayUs)) - marginSamples;
  const lastSample =
    Math.ceil(computeSamplePosition(0)) +
    roundUp(acquisition.samples, SAMPLES_PER_THREAD) * oversampling +
    marginSamples;
  const axis: TraceAxis = {
    elements: roundUp(acquisition.elements.length, TILE_ELEMENTS),
    firstSample,
    samples: lastSample - firstSample,
    sampleUs: 1 / rateMHz,
  };

  const transmitElements: TransmitElement[] = [];
  const transmitEvents = acquisition.transmits.map(({ firstReceiver }, transmit): TransmitEvent => {
    const first = transmitElements.length;
    for (const { element, delayUs, weight } of emitters[transmit] ?? []) {
      const integerPosition = Math.floor(computeSamplePosition(delayUs));
      transmitElements.push({
        element,
        firstSample: integerPosition - (DELAY_TAPS / 2 - 1) - firstSample,
        taps: designDelayTaps(computeSamplePosition(delayUs) - integerPosition, weight),
      });
    }
    return { first, count: transmitElements.length - first, firstReceiver };
  });
  return { axis, oversampling, transmitElements, lists: transmitEvents };
}

/** The tiles of element pairs that some transmit uses. */
export function listUsedTiles({ acquisition, emitters }: TransmitPlan): PairTile[] {
  const getBlockStart = (element: number) => element - (element % TILE_ELEMENTS);
  const tiles = new Map<string, PairTile>();
  for (const [transmit, { firstReceiver }] of acquisition.transmits.entries()) {
    for (const transmitBlock of new Set(emitters[transmit]?.map(({ element }) => getBlockStart(element)))) {
      for (
        let receiveBlock = getBlockStart(firstReceiver);
        receiveBlock < firstReceiver + acquisition.channels;
        receiveBlock += TILE_ELEMENTS
      ) {
        const [firstRow, firstColumn] = [Math.min(transmitBlock, receiveBlock), Math.max(transmitBlock, receiveBlock)];
        tiles.set(`${firstRow} ${firstColumn}`, { firstRow, firstColumn });
      }
    }
  }
  return [...tiles.values()];
}
