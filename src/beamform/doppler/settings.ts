import * as z from 'zod/mini';
import { type Acquisition, getSpeedMmPerUs, MAX_ARRAY_VALUES } from '../../data/acquisition.ts';
import { createIntegerSchema, createNumberSchema, validateSchema } from '../../data/schema.ts';
import { MAX_SVD_FRAMES } from '../../kernels/beamform/doppler.ts';
import { imagingSchema } from '../options.ts';
import { type ImagingSettings, resolveImaging } from '../settings.ts';

export const MAX_ENSEMBLE_FRAMES = 1024;
const DEFAULT_AVERAGING_WAVELENGTHS = 3;
/** Over this window, speckle changes the echo's mean frequency by about 1%. */
const FREQUENCY_WINDOW_WAVELENGTHS = 32;
const MAX_AVERAGING_RADIUS_PIXELS = 256;

export const dopplerSchema = z.strictObject({
  // Doppler needs the phase of plain delay-and-sum, on pixels.
  ...z.omit(imagingSchema, {
    grid: true,
    lineStepMm: true,
    coherenceFactor: true,
    method: true,
    subarrayElements: true,
    diagonalLoading: true,
    coherenceBins: true,
    lagPercent: true,
    angleGroups: true,
    frequencyBands: true,
  }).shape,
  /** The number of frames in an ensemble. */
  frames: createIntegerSchema(1, MAX_ENSEMBLE_FRAMES),
  /** The rate at which one transmit recurs. By default, the acquisition's. */
  frameRateHz: z.optional(createNumberSchema(1e-3, 1e6)),
  wallFilter: z.optional(z.enum(['polynomial', 'svd'])),
  /** The number of polynomials, from degree 0, or of singular components that the wall filter removes. */
  clutterRank: z.optional(createIntegerSchema(0, 64)),
  /** The width of the window over which the autocorrelation is averaged. */
  averagingMm: z.optional(createNumberSchema(0, 100)),
  /** Converts phase to velocity with the centre frequency, instead of the echo's local mean frequency. */
  nominalFrequency: z.optional(z.boolean()),
});

/** How an ensemble of frames becomes flow maps. Omitted options are derived from the acquisition. */
export type DopplerOptions = z.infer<typeof dopplerSchema>;

/** Returns `settings` with every sample taken a quarter period of the centre frequency later. */
function advanceByQuarterPeriod(settings: ImagingSettings): ImagingSettings {
  const { acquisition } = settings.geometry;
  const transmits = acquisition.transmits.map((transmit) => ({
    ...transmit,
    startUs: transmit.startUs - 0.25 / acquisition.centerMHz,
  }));
  return { ...settings, geometry: { ...settings.geometry, acquisition: { ...acquisition, transmits } } };
}

/** Fills in the defaults, and throws if flow cannot be estimated. */
export function resolveDoppler(acquisition: Acquisition, options: DopplerOptions) {
  const { pulseRepetitionHz, transmits, centerMHz } = acquisition;
  const {
    frames,
    frameRateHz = acquisition.frameRateHz ?? (pulseRepetitionHz && pulseRepetitionHz / transmits.length),
    wallFilter = 'polynomial',
    clutterRank = 2,
    averagingMm,
    nominalFrequency,
    ...imagingOptions
  } = validateSchema(dopplerSchema, options);
  if (frames < clutterRank + 2)
    throw new RangeError(
      `Doppler needs an ensemble of at least ${clutterRank + 2} frames with a clutterRank of ${clutterRank}, not ${frames}`,
    );
  if (wallFilter === 'svd' && frames > MAX_SVD_FRAMES)
    throw new RangeError(`an ensemble of ${frames} frames is past the svd wall filter's limit of ${MAX_SVD_FRAMES}`);
  if (!frameRateHz) throw new Error('frameRateHz must be given, because the acquisition has no repetition frequency');

  const imaging = resolveImaging(acquisition, { ...imagingOptions, grid: 'pixels' });
  const { width, height, pixelMm } = imaging.view;
  if (2 * frames * width * height > MAX_ARRAY_VALUES)
    throw new RangeError(
      `an ensemble of ${frames} frames of ${width} x ${height} pixels is past the limit of 2 GiB; use fewer frames or a smaller view`,
    );
  const wavelengthMm = getSpeedMmPerUs(imaging) / centerMHz;
  const averagingRadius = Math.round((averagingMm ?? DEFAULT_AVERAGING_WAVELENGTHS * wavelengthMm) / (2 * pixelMm));
  if (averagingRadius > MAX_AVERAGING_RADIUS_PIXELS)
    throw new RangeError(`averagingMm must be at most ${2 * MAX_AVERAGING_RADIUS_PIXELS} pixels of ${pixelMm} mm`);
  // A quarter wavelength of motion between frames shifts the echo's phase by pi.
  const nyquistVelocityMS = (frameRateHz * wavelengthMm) / 4000;
  const frequencyRadius = Math.round((FREQUENCY_WINDOW_WAVELENGTHS * wavelengthMm) / (2 * pixelMm));
  return {
    ...{ imaging, frames, wallFilter, clutterRank, averagingRadius, nyquistVelocityMS },
    /** Frame 0 is also beamformed with these settings, to measure the mean frequency. */
    advancedImaging: nominalFrequency ? undefined : advanceByQuarterPeriod(imaging),
    frequencyRadius: nominalFrequency ? 0 : Math.min(frequencyRadius, MAX_AVERAGING_RADIUS_PIXELS),
  };
}

export type DopplerSettings = ReturnType<typeof resolveDoppler>;
