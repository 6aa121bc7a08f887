import { evaluateWindow, type WindowName } from '../../beamform/windows.ts';
import {
  type Acquisition,
  checkAcquisition,
  computeAngle,
  computeDirection,
  computeDistance,
  computeElementPathMm,
  createElement,
  createElementArray,
  getSpeedMmPerUs,
  movePoint,
  type ProbeElement,
  type Transmit,
  type Wave,
} from '../../data/acquisition.ts';
import { alignBeams } from '../../data/scan-geometry.ts';
import { fitWave } from '../../data/wave-fit.ts';
import type { Emitter } from '../../kernels/shaders.generated.ts';
import { clamp, createArray } from '../../util/math.ts';
import { createPulse, type Pulse } from './pulse.ts';
import type { Setup } from './schema.ts';

interface TransmitDefinition {
  wave: Wave;
  emitters: Emitter[];
  /** The wave's time zero, from the start of the transmit. */
  zeroUs: number;
  /** The element index, possibly fractional, on which the transmit and receive apertures are centred. */
  centre: number;
  /** Present if the wave was fitted to delays. */
  aperture?: Transmit['aperture'];
}

/** A setup, resolved to the delay and weight of every element in every transmit. */
export interface TransmitPlan {
  setup: Setup;
  pulse: Pulse;
  acquisition: Acquisition;
  /** The active elements of each transmit. `delayUs` is measured from the start of the transmit. */
  emitters: Emitter[][];
  /** The first sample's time since the start of the transmit, minus `lensDelayUs` and `peakDelayUs`. */
  recordStartUs: number;
}

const convertToRadians = (degrees: number) => (degrees * Math.PI) / 180;

/** Returns the first index of `size` elements around `centre`, clamped to the array. */
const computeApertureStart = (centre: number, size: number, elements: number) =>
  clamp(Math.floor(centre - size / 2 + 1 + 1e-9), 0, elements - size);

function defineTransmits({ probe, sequence, medium }: Setup, elements: ProbeElement[]): TransmitDefinition[] {
  const speed = getSpeedMmPerUs(medium);
  const middle = (probe.elements - 1) / 2;
  function defineTransmit(wave: Wave, window: WindowName, centre = middle, size = probe.elements): TransmitDefinition {
    const first = computeApertureStart(centre, size, probe.elements);
    const timesUs = elements
      .slice(first, first + size)
      .map((element) => computeElementPathMm(wave, element.centre) / speed);
    const zeroUs = -Math.min(...timesUs);
    const emitters = timesUs.map((timeUs, index) => ({
      element: first + index,
      delayUs: timeUs + zeroUs,
      weight: evaluateWindow(window, (2 * index + 1) / size - 1),
    }));
    return { wave, emitters, zeroUs, centre };
  }

  switch (sequence.kind) {
    case 'focused': {
      const { lines = probe.elements, focusMm, sectorDeg, steerDeg } = sequence;
      return createArray(lines, (line) => {
        const lateralFraction = lines > 1 ? line / (lines - 1) - 0.5 : 0;
        const [offset, sweepDeg] =
          probe.kind === 'phased' ? [0, lateralFraction * sectorDeg] : [2 * lateralFraction * middle, 0];
        const { centre, normal } = createElement(offset * probe.pitchMm, probe.radiusMm ?? Number.POSITIVE_INFINITY);
        const direction = computeDirection(computeAngle(normal) + convertToRadians(sweepDeg + steerDeg));
        const wave: Wave = { kind: 'focused', point: movePoint(centre, direction, focusMm), direction };
        return defineTransmit(wave, sequence.window, middle + offset, sequence.transmitElements);
      });
    }
    case 'plane':
      return sequence.anglesDeg.map((angle) =>
        defineTransmit(
          { kind: 'plane', point: [0, 0], direction: computeDirection(convertToRadians(angle)) },
          sequence.window,
        ),
      );
    case 'diverging':
      return sequence.sources.map(({ xMm, zMm }) =>
        defineTransmit({ kind: 'diverging', point: [xMm, zMm], direction: [0, 1] }, sequence.window),
      );
    case 'syntheticAperture':
      return elements.map(({ centre, normal }, index) =>
        defineTransmit({ kind: 'diverging', point: centre, direction: normal }, 'rect', index, 1),
      );
    case 'custom':
      return sequence.transmits.map(({ delaysUs, weights }) => {
        const active = delaysUs.map((delayUs, element) =>
          delayUs === null || weights?.[element] === 0 ? Number.NaN : delayUs,
        );
        const emitters = active
          .map((delayUs, element) => ({ element, delayUs, weight: weights?.[element] ?? 1 }))
          .filter(({ delayUs }) => Number.isFinite(delayUs));
        const centre = ((emitters[0]?.element ?? 0) + (emitters.at(-1)?.element ?? 0)) / 2;
        return { ...fitWave(elements, active, speed), emitters, centre };
      });
  }
}

/** Returns the time at which the last echo from `receive.depthMm` ends, from the start of the transmit. */
function computeRecordEndUs(
  { probe, receive, medium }: Setup,
  transmitDefinitions: TransmitDefinition[],
  pulse: Pulse,
): number {
  const { depthMm, elements: receivers = probe.elements } = receive;
  const halfApertureMm = (receivers * probe.pitchMm) / 2;
  const maxDelayUs = Math.max(
    ...transmitDefinitions.map(({ emitters }) => Math.max(...emitters.map(({ delayUs }) => delayUs))),
  );
  const spreadMm = transmitDefinitions.some(({ wave }) => wave.kind !== 'focused') ? 2 * halfApertureMm : 0;
  const pathMm = computeDistance([spreadMm, 0], [0, depthMm]) + computeDistance([halfApertureMm, 0], [0, depthMm]);
  return maxDelayUs + pathMm / getSpeedMmPerUs(medium) + pulse.halfDurationUs;
}

export function planTransmits(setup: Setup): TransmitPlan {
  const { probe, receive, medium } = setup;
  const pulse = createPulse(setup.pulse);
  const elements = createElementArray(probe.elements, probe.pitchMm, probe.radiusMm);
  const transmitDefinitions = defineTransmits(setup, elements);
  const recordStartUs = receive.startUs - probe.lensDelayUs - setup.pulse.peakDelayUs;
  const { elements: channels = probe.elements, samplingMHz } = receive;
  const { samples = Math.ceil((computeRecordEndUs(setup, transmitDefinitions, pulse) - recordStartUs) * samplingMHz) } =
    receive;
  if (samples < 1)
    throw new Error(`receive.startUs: recording starts after the deepest echo, at ${receive.startUs} us`);

  const transmits = transmitDefinitions.map(({ wave, zeroUs, centre, aperture }) => ({
    wave,
    startUs: recordStartUs - zeroUs,
    firstReceiver: computeApertureStart(centre, channels, probe.elements),
    ...(aperture && { aperture }),
  }));
  const propagation = { mmPerUs: getSpeedMmPerUs(medium), centerMHz: pulse.centerMHz };
  const acquisition = checkAcquisition({
    elements,
    elementSizeMm: { width: probe.widthMm, height: probe.heightMm },
    phased: probe.kind === 'phased',
    transmits: setup.sequence.kind === 'custom' ? alignBeams(elements, transmits, propagation) : transmits,
    channels,
    samples,
    samplingMHz,
    centerMHz: pulse.centerMHz,
    bandwidthPercent: pulse.bandwidthPercent,
    soundSpeedMS: medium.soundSpeedMS,
  });
  return { setup, pulse, acquisition, emitters: transmitDefinitions.map(({ emitters }) => emitters), recordStartUs };
}
