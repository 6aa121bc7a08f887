import type { SetupInput } from './schema.ts';

const TISSUE = { attenuationDbCmMHz: 0.5 };

export const PRESETS = {
  /** Speckle2Speckle's probe, sequence, image and phantoms. */
  paper: {
    probe: { kind: 'linear', elements: 128, pitchMm: 0.295275591, widthMm: 0.27, heightMm: 4 },
    pulse: { kind: 'bipolar', cycles: 1, centerMHz: 7, bandwidthPercent: 75 },
    sequence: { kind: 'focused', focusMm: 30, transmitElements: 32 },
    receive: { samplingMHz: 40, depthMm: 60, elements: 64 },
    imaging: {
      xMm: [-18.7875, 18.7875],
      zMm: [0, 60],
      pixelMm: 0.075,
      lineStepMm: 0.03,
      domain: 'rf',
      // The full band, to match the paper's Hilbert envelope.
      bandwidthPercent: 150,
      dynamicRangeDb: 70,
      compression: 'soft',
    },
    phantom: { xMm: [-21, 21], yMm: [-4, 4], zMm: [0, 62] },
  },
  /** A vascular probe that transmits compounded plane waves. */
  linear: {
    probe: { kind: 'linear', elements: 128, pitchMm: 0.3, widthMm: 0.27, heightMm: 5, elevationFocusMm: 18 },
    pulse: { kind: 'gaussian', centerMHz: 7.6, bandwidthPercent: 65 },
    medium: TISSUE,
    sequence: { kind: 'plane', anglesDeg: [-10, -7.5, -5, -2.5, 0, 2.5, 5, 7.5, 10], window: 'tukey' },
    receive: { samplingMHz: 40, depthMm: 40 },
    imaging: { fNumber: 1.25, gainDbPerCm: 7 },
    phantom: {
      whiteAmplitude: 25,
      yMm: [-2.5, 2.5],
      background: { densityPerMm3: 12 },
      inclusions: { count: 40, densityPerMm3: 12 },
    },
  },
  /** An abdominal probe. */
  convex: {
    probe: {
      kind: 'convex',
      elements: 128,
      pitchMm: 0.5,
      widthMm: 0.46,
      heightMm: 13,
      radiusMm: 50,
      elevationFocusMm: 65,
    },
    pulse: { kind: 'gaussian', centerMHz: 3.5, bandwidthPercent: 65 },
    medium: TISSUE,
    sequence: { kind: 'focused', focusMm: 70, lines: 192, transmitElements: 32 },
    receive: { samplingMHz: 20, depthMm: 130, elements: 64 },
    imaging: { pixelMm: 0.25, gainDbPerCm: 3.2 },
    phantom: {
      yMm: [-4, 4],
      background: { densityPerMm3: 0.5 },
      inclusions: { count: 60, extentMm: [4, 18], densityPerMm3: 0.5, interfaceDensityPerMm2: 0.8 },
    },
  },
  /** A cardiac probe. */
  phased: {
    probe: { kind: 'phased', elements: 64, pitchMm: 0.3, widthMm: 0.25, heightMm: 13, elevationFocusMm: 60 },
    pulse: { kind: 'gaussian', centerMHz: 2.7, bandwidthPercent: 70 },
    medium: TISSUE,
    sequence: { kind: 'focused', focusMm: 70, lines: 128, sectorDeg: 80 },
    receive: { samplingMHz: 16, depthMm: 130 },
    imaging: { pixelMm: 0.25, gainDbPerCm: 3.3 },
    phantom: {
      yMm: [-4, 4],
      background: { densityPerMm3: 0.4 },
      inclusions: { count: 50, extentMm: [5, 22], densityPerMm3: 0.4, interfaceDensityPerMm2: 0.6 },
    },
  },
} satisfies Record<string, SetupInput>;

export type PresetName = keyof typeof PRESETS;

export const PRESET_NAMES = Object.keys(PRESETS) as PresetName[];
