import * as z from 'zod/mini';
import { MAX_TRANSMITS } from '../data/acquisition.ts';
import { createIntegerSchema, createIntervalSchema, createNumberSchema } from '../data/schema.ts';
import { METHOD_NAMES } from './method-names.ts';
import { WINDOW_NAMES } from './windows.ts';

export const imagingSchema = z.partial(
  z.strictObject({
    /** The view, both ends included. */
    xMm: createIntervalSchema(-1000, 1000),
    zMm: createIntervalSchema(-1000, 1000),
    pixelMm: createNumberSchema(0.002, 10),
    /** Where to beamform: on the lines of a focused scan, or directly on the view's pixels. */
    grid: z.enum(['lines', 'pixels']),
    lineStepMm: createNumberSchema(0.002, 10),
    /** Whether to demodulate before summing, or to sum RF and demodulate along depth. */
    domain: z.enum(['iq', 'rf']),
    interpolation: z.enum(['linear', 'cubic']),
    fNumber: createNumberSchema(0, 100),
    window: z.enum(WINDOW_NAMES),
    transmitWeights: z.array(z.number()).check(z.maxLength(MAX_TRANSMITS)),
    coherenceFactor: z.boolean(),
    /** How the delayed samples of an aperture are combined. */
    method: z.enum(METHOD_NAMES),
    /** For `mv`: the largest subarray, and the loading as a fraction of the covariance's mean diagonal entry. */
    subarrayElements: createIntegerSchema(1, 64),
    diagonalLoading: createNumberSchema(0.001, 1000),
    /** For `gcf`: the DFT bins on each side of 0 that count as coherent. */
    coherenceBins: createIntegerSchema(0, 16),
    /** For `slsc`: the largest lag, as a percentage of the aperture. */
    lagPercent: createIntegerSchema(1, 50),
    /** Incoherent compounding: the envelopes of this many groups of transmits, and of this many bands, are averaged. */
    angleGroups: createIntegerSchema(1, 256),
    frequencyBands: createIntegerSchema(1, 8),
    bandwidthPercent: createNumberSchema(1, 200),
    soundSpeedMS: createNumberSchema(100, 10_000),
    gainDbPerCm: createNumberSchema(-30, 30),
    dynamicRangeDb: createNumberSchema(1, 200),
    compression: z.enum(['clipped', 'soft']),
  }),
);

/** How channel data becomes an image. Omitted options are derived from the acquisition. */
export type ImagingOptions = z.infer<typeof imagingSchema>;
