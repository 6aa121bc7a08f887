import { computeDistance, type Point, type Wave } from '../../data/acquisition.ts';

// Conventions of USTB's Ultrasound File Format (UFF). Time zero is when a wave passes (0, 0, 0), minus the wave's
// `delay`.

export const [PLANE, SPHERICAL] = [0, 1];
export const ORIGIN: Point = [0, 0];
/**
 * A Speckless extension that other readers ignore: the channel count, then each transmit's first receive element. UFF
 * has no receive apertures, so unused channels are stored as zeros.
 */
export const RECEIVE_APERTURES = 'speckless_receive_apertures';
/** A Speckless extension: 1 for a phased array, otherwise 0. UFF's probe classes do not distinguish phased arrays. */
export const PHASED_ARRAY = 'speckless_phased_array';

/**
 * Returns the signed distance that a wave travels from UFF's time zero to the time zero of a `Transmit`. As in USTB,
 * the sign is that of the source's depth.
 */
export const computeTimeZeroOffsetMm = ({ kind, point }: Wave) =>
  kind === 'plane' ? 0 : (point[1] < 0 ? -1 : 1) * computeDistance(point, ORIGIN);
