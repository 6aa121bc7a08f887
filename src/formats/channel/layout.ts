import {
  checkExtent,
  computeDirection,
  computeDot,
  type Point,
  type ProbeElement,
  subtractPoints,
  type Wave,
} from '../../data/acquisition.ts';
import { interleaveComplex, type StoredArray } from '../arrays.ts';

/** Validates a shape of one frame axis followed by `frameRank` axes. Leading axes of size 1 may be omitted. */
export function parseFrameShape(shape: number[], frameRank: number) {
  if (shape.length < 2 || shape.length > frameRank + 1)
    throw new Error(`the channel data has ${shape.length} axes, not 2 to ${frameRank + 1}`);
  const [frames = 1, ...frameShape] = [...Array<number>(frameRank + 1 - shape.length).fill(1), ...shape];
  const [transmits = 1, channels = 1, samples = 1] = [1, ...frameShape].slice(-3);
  checkExtent({ frames, transmits, channels, samples });
  return { frames, inner: frameShape };
}

/** Returns the frame count, frame shape and `readFrame` of an array whose frames have `frameRank` axes. */
export function createFrameReader(array: StoredArray, frameRank: number) {
  return {
    ...parseFrameShape(array.shape, frameRank),
    readFrame: (index: number) => interleaveComplex(array.read(array.shape.length > frameRank ? index : undefined)),
  };
}

/**
 * Creates elements from coordinates in metres. Each normal is perpendicular to the line through the adjacent elements.
 */
export function createProbeElements(
  count: number,
  getCoordinateMetres: (element: number, axis: 0 | 1 | 2) => number | undefined,
): ProbeElement[] {
  const centres = Array.from({ length: count }, (_, element): Point => {
    if (Math.abs((getCoordinateMetres(element, 1) ?? 0) - (getCoordinateMetres(0, 1) ?? 0)) > 1e-6)
      throw new Error('the probe is a matrix array; only 1-D arrays are supported');
    return [
      1000 * (getCoordinateMetres(element, 0) ?? Number.NaN),
      1000 * (getCoordinateMetres(element, 2) ?? Number.NaN),
    ];
  });
  return centres.map((centre, index) => {
    const tangent = subtractPoints(centres[index + 1] ?? centre, centres[index - 1] ?? centre);
    const length = Math.sqrt(computeDot(tangent, tangent)) * (tangent[0] < 0 ? -1 : 1);
    return { centre, normal: length ? [-tangent[1] / length, tangent[0] / length] : [0, 1] };
  });
}

/**
 * Creates the carrier of IQ data that was demodulated in the file's time base, where the first sample is at
 * `startSeconds`.
 */
export const createCarrier = (frequencyHz: number, startSeconds: number) => ({
  frequencyMHz: frequencyHz / 1e6,
  startTurns: frequencyHz * startSeconds,
});

export const createPlaneWave = (angleRad: number): Wave => ({
  kind: 'plane',
  point: [0, 0],
  direction: computeDirection(angleRad),
});

/** Creates plane-wave transmits for a time base in which each wave crosses (0, 0) at time zero. */
export const createPlaneWaveTransmits = (anglesRad: number[], startSeconds: number) =>
  anglesRad.map((angle) => ({ wave: createPlaneWave(angle), startUs: 1e6 * startSeconds }));

/**
 * Returns an acquisition's rates, without those that are unknown. By default, a frame follows the previous one with no
 * pause.
 */
export function deriveRates(
  pulseRepetitionHz: number,
  transmitCount: number,
  frameRateHz = pulseRepetitionHz / transmitCount,
) {
  const isKnown = (rateHz: number) => rateHz > 0 && rateHz < Infinity;
  return { ...(isKnown(pulseRepetitionHz) && { pulseRepetitionHz }), ...(isKnown(frameRateHz) && { frameRateHz }) };
}

/**
 * Returns the smallest channel count whose contiguous apertures hold each transmit's receiving elements, and each
 * aperture's first element. Other elements in an aperture read as zeros.
 */
export function planReceiveApertures(elementCount: number, receivers: number[][]) {
  const spans = receivers.map((indices, transmit) => {
    if (
      indices.length === 0 ||
      !indices.every((index) => Number.isInteger(index) && index >= 0 && index < elementCount)
    )
      throw new Error(
        `transmit ${transmit} must be received by some of the elements 0 to ${elementCount - 1}, and no others`,
      );
    return { first: Math.min(...indices), last: Math.max(...indices) };
  });
  const channels = spans.reduce((max, { first, last }) => Math.max(max, last - first + 1), 0);
  return { channels, firstReceivers: spans.map(({ first }) => Math.min(first, elementCount - channels)) };
}
