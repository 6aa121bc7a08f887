import * as z from 'zod/mini';
import { imagingSchema } from '../../beamform/options.ts';
import { WINDOW_NAMES } from '../../beamform/windows.ts';
import { MAX_ELEMENTS, MAX_SAMPLES, MAX_TRANSMITS } from '../../data/acquisition.ts';
import { createIntegerSchema, createIntervalSchema, createNumberSchema } from '../../data/schema.ts';

const SETUP_FORMAT_VERSION = 1;

// Not destructured: a bundler would then have to keep all of zod.
const [object, optional, withDefault] = [z.strictObject, z.optional, z._default];
const createListSchema = <Item extends z.ZodMiniType>(item: Item, min: number, max: number) =>
  z.array(item).check(z.minLength(min), z.maxLength(max));
const elementCount = createIntegerSchema(1, MAX_ELEMENTS);
const coordinateMm = createNumberSchema(-1000, 1000);
const probability = createNumberSchema(0, 1);
const createNormalSchema = (mean: number, sd: number) =>
  z.prefault(object({ mean: withDefault(z.number(), mean), sd: withDefault(createNumberSchema(0, 1e9), sd) }), {});

const probe = object({
  kind: z.enum(['linear', 'convex', 'phased']),
  elements: elementCount,
  pitchMm: createNumberSchema(0.01, 10),
  widthMm: createNumberSchema(0.005, 10),
  heightMm: createNumberSchema(0.005, 30),
  radiusMm: optional(createNumberSchema(2, 1000)),
  elevationFocusMm: optional(createNumberSchema(1, 1000)),
  baffle: withDefault(z.enum(['rigid', 'soft']), 'rigid'),
  lensDelayUs: withDefault(createNumberSchema(0, 50), 0),
});

const peakDelayUs = withDefault(createNumberSchema(0, 100), 0);
const band = { centerMHz: createNumberSchema(0.2, 60), bandwidthPercent: createNumberSchema(5, 150), peakDelayUs };
const pulse = z.discriminatedUnion('kind', [
  object({ kind: z.literal('gaussian'), ...band }),
  object({ kind: z.literal('bipolar'), cycles: createIntegerSchema(1, 32), ...band }),
  object({
    kind: z.literal('sampled'),
    samples: createListSchema(z.number(), 3, 4096),
    samplingMHz: createNumberSchema(1, 2000),
    peakDelayUs,
  }),
]);

const medium = object({
  soundSpeedMS: withDefault(createNumberSchema(300, 7000), 1540),
  attenuationDbCmMHz: withDefault(createNumberSchema(0, 20), 0),
  attenuationPower: withDefault(createNumberSchema(0, 2), 1),
});

const window = withDefault(z.enum(WINDOW_NAMES), 'rect');
const createPerElementSchema = <Item extends z.ZodMiniType>(item: Item) => createListSchema(item, 1, MAX_ELEMENTS);
const sequence = z.discriminatedUnion('kind', [
  object({
    kind: z.literal('focused'),
    focusMm: createNumberSchema(1, 1000),
    lines: optional(createIntegerSchema(1, MAX_TRANSMITS)),
    transmitElements: optional(elementCount),
    sectorDeg: withDefault(createNumberSchema(1, 170), 90),
    steerDeg: withDefault(createNumberSchema(-80, 80), 0),
    window,
  }),
  object({
    kind: z.literal('plane'),
    anglesDeg: createListSchema(createNumberSchema(-80, 80), 1, MAX_TRANSMITS),
    window,
  }),
  object({
    kind: z.literal('diverging'),
    sources: createListSchema(object({ xMm: coordinateMm, zMm: createNumberSchema(-1000, -0.1) }), 1, MAX_TRANSMITS),
    window,
  }),
  object({ kind: z.literal('syntheticAperture') }),
  object({
    kind: z.literal('custom'),
    transmits: createListSchema(
      object({
        delaysUs: createPerElementSchema(z.nullable(createNumberSchema(0, 500))),
        weights: optional(createPerElementSchema(z.number())),
      }),
      1,
      MAX_TRANSMITS,
    ),
  }),
]);

const receive = object({
  samplingMHz: createNumberSchema(0.2, 500),
  depthMm: createNumberSchema(1, 500),
  startUs: withDefault(createNumberSchema(-100, 1000), 0),
  samples: optional(createIntegerSchema(1, MAX_SAMPLES)),
  elements: optional(elementCount),
  noiseDb: optional(createNumberSchema(-200, 100)),
});

const densityPerMm3 = withDefault(createNumberSchema(0, 1e5), 3.33);
const phantom = object({
  xMm: optional(createIntervalSchema(-1000, 1000)),
  yMm: optional(createIntervalSchema(-1000, 1000)),
  zMm: optional(createIntervalSchema(-1000, 1000)),
  background: z.prefault(
    object({ anechoicChance: withDefault(probability, 0.4), densityPerMm3, sigma: createNormalSchema(1, 0.5) }),
    {},
  ),
  inclusions: z.prefault(
    object({
      count: withDefault(createIntegerSchema(0, 5000), 100),
      cuboidChance: withDefault(probability, 0.5),
      extentMm: withDefault(createIntervalSchema(0.02, 200), [1, 5]),
      anechoicChance: withDefault(probability, 0.4),
      densityPerMm3,
      sigma: createNormalSchema(4, 2),
      interfaceChance: withDefault(probability, 0.5),
      interfaceDensityPerMm2: withDefault(createNumberSchema(0, 1e4), 5),
      interfaceAmplitude: createNormalSchema(14, 2),
    }),
    {},
  ),
  cysts: withDefault(
    createListSchema(
      object({
        xMm: coordinateMm,
        zMm: coordinateMm,
        radiusMm: createNumberSchema(0.02, 200),
        contrastDb: optional(createNumberSchema(-100, 100)),
      }),
      0,
      1000,
    ),
    [],
  ),
  points: withDefault(
    createListSchema(
      object({ xMm: coordinateMm, yMm: withDefault(coordinateMm, 0), zMm: coordinateMm, amplitude: z.number() }),
      0,
      100_000,
    ),
    [],
  ),
  pictureRangeDb: withDefault(createNumberSchema(1, 120), 50),
  whiteAmplitude: withDefault(createNumberSchema(1e-12, 1e12), 48.5),
});

export const setupSchema = object({
  formatVersion: withDefault(
    z.literal(SETUP_FORMAT_VERSION, `this release reads only version ${SETUP_FORMAT_VERSION}`),
    SETUP_FORMAT_VERSION,
  ),
  probe,
  pulse,
  medium: z.prefault(medium, {}),
  sequence,
  receive,
  imaging: z.prefault(imagingSchema, {}),
  phantom: z.prefault(phantom, {}),
});

/** A probe, its transmit sequence and a phantom, with every default filled in. docs/simulation.md explains the keys. */
export type Setup = z.output<typeof setupSchema>;
export type SetupInput = z.input<typeof setupSchema>;
