// The live view's probe and phantom. They are small, so that the view is interactive on a software adapter.
import type { Setup, SetupSource } from 'speckless';

export interface Cyst {
  xMm: number;
  zMm: number;
  radiusMm: number;
}

export const IMAGING = {
  xMm: [-7, 7],
  zMm: [2, 19.5],
  pixelMm: 0.07,
  dynamicRangeDb: 50,
  gainDbPerCm: 3,
} satisfies Setup['imaging'];

/**
 * The envelope that maps to white, a little under the peak of the brightest point target. It is fixed, like a scanner's gain,
 * because scaling each frame to its own peak would brighten the tissue whenever the cyst covers that target.
 */
export const WHITE_ENVELOPE = 0.5;

export const createSetup = (focusMm: number): SetupSource => ({
  probe: { kind: 'linear', elements: 48, pitchMm: 0.3, widthMm: 0.27, heightMm: 2 },
  pulse: { kind: 'gaussian', centerMHz: 5, bandwidthPercent: 70 },
  sequence: { kind: 'focused', focusMm, lines: 71, transmitElements: 20, window: 'tukey' },
  receive: { samplingMHz: 20, depthMm: 19.5, elements: 32 },
  imaging: IMAGING,
  phantom: {
    xMm: [-7.5, 7.5],
    yMm: [-0.1, 0.1],
    zMm: [1.7, 19.8],
    background: { anechoicChance: 0, densityPerMm3: 100, sigma: { mean: 1, sd: 0 } },
    inclusions: { count: 0 },
    cysts: [{ xMm: 3, zMm: 13.5, radiusMm: 2, contrastDb: 10 }],
    points: [4, 6.5, 9, 17.5].map((zMm) => ({ xMm: 3, zMm, amplitude: 20 })),
  },
});

/** Returns a copy of `scatterers` in which those inside the cyst have an amplitude of 0. */
export const applyCyst = (scatterers: Float32Array, { xMm, zMm, radiusMm }: Cyst) =>
  scatterers.map((value, index) =>
    index % 4 === 3 &&
    Math.hypot((scatterers[index - 3] as number) - xMm, (scatterers[index - 1] as number) - zMm) < radiusMm
      ? 0
      : value,
  );
