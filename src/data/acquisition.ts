import * as z from 'zod/mini';
import { checkArgument, createObjectRule } from '../runtime/arguments.ts';
import { createIntegerSchema, createNumberSchema, validateSchema } from './schema.ts';

/** (x, z) in the image plane: x is lateral and z is depth. */
export type Point = readonly [number, number];

export interface ProbeElement {
  centre: Point;
  normal: Point;
}

/**
 * A transmitted wave. Time zero, here and everywhere inside Speckless, is when the centre of the pulse passes `point`:
 * a spherical wave's source or focus, or (0, 0) for a plane wave.
 */
export interface Wave {
  kind: 'plane' | 'diverging' | 'focused';
  point: Point;
  /** The propagation direction of a plane wave, or the axis of a beam. */
  direction: Point;
}

export interface Transmit {
  wave: Wave;
  /** The time of the first sample. */
  startUs: number;
  /** The element on channel 0. */
  firstReceiver: number;
  /** The first and last element that transmitted, where that is known. */
  aperture?: readonly [first: number, last: number];
}

/** The geometry and timing of channel data, as a beamformer needs them. Lengths are in millimetres. */
export interface Acquisition {
  elements: ProbeElement[];
  elementSizeMm?: { width: number; height: number };
  /** Whether the probe is a phased array, which images a sector. By default, this is inferred from its pitch and waves. */
  phased?: boolean;
  transmits: Transmit[];
  channels: number;
  samples: number;
  samplingMHz: number;
  centerMHz: number;
  /** The pulse's width at -6 dB, where it is known. */
  bandwidthPercent?: number;
  soundSpeedMS: number;
  /** Transmits per second, where that is known. */
  pulseRepetitionHz?: number;
  /** Frames per second, where that is known. It is the rate at which one transmit recurs. */
  frameRateHz?: number;
  /** Present for IQ data: the frequency it was mixed down by, and that carrier's phase at the first sample. */
  carrier?: { frequencyMHz: number; startTurns: number };
}

export interface ChannelData {
  acquisition: Acquisition;
  frames: number;
  /** `[transmit][channel][sample]`, with (I, Q) side by side in IQ data. */
  readFrame(index: number): Float32Array<ArrayBuffer>;
}

export const MAX_ELEMENTS = 1024;
export const MAX_TRANSMITS = 4096;
export const MAX_SAMPLES = 65_536;
export const MAX_CHANNEL_FRAMES = 2 ** 20;

export const computeDirection = (radians: number): Point => [Math.sin(radians), Math.cos(radians)];
export const computeAngle = ([x, z]: Point) => Math.atan2(x, z);
export const subtractPoints = (a: Point, b: Point): Point => [a[0] - b[0], a[1] - b[1]];
export const computeDot = (a: Point, b: Point) => a[0] * b[0] + a[1] * b[1];
export const computeDistance = (a: Point, b: Point) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const movePoint = (from: Point, direction: Point, distance: number): Point => [
  from[0] + distance * direction[0],
  from[1] + distance * direction[1],
];
/** Rotates a direction by 90 degrees, from +z to +x. */
export const computePerpendicular = ([x, z]: Point): Point => [z, -x];
/** Returns the signed distance of `point` from the line through `origin` in `direction`. */
export const computeLateralOffset = (origin: Point, direction: Point, point: Point) =>
  computeDot(subtractPoints(point, origin), computePerpendicular(direction));

export const getSpeedMmPerUs = ({ soundSpeedMS }: { soundSpeedMS: number }) => soundSpeedMS / 1000;

export const countTransmitValues = ({
  channels,
  samples,
  carrier,
}: Pick<Acquisition, 'channels' | 'samples' | 'carrier'>) => channels * samples * (carrier ? 2 : 1);

/** Returns the signed distance that the wave travels from time zero until it passes the element at `centre`. */
export function computeElementPathMm({ kind, point, direction }: Wave, centre: Point): number {
  if (kind === 'plane') return computeDot(subtractPoints(centre, point), direction);
  return (kind === 'focused' ? -1 : 1) * computeDistance(centre, point);
}

/** Returns `computeElementPathMm` for the element nearest to the wave's axis. */
export function computeDeparturePathMm({ elements }: Pick<Acquisition, 'elements'>, wave: Wave): number {
  const measureAxisDistance = ({ centre }: ProbeElement) =>
    Math.abs(computeLateralOffset(wave.point, wave.direction, centre));
  return computeElementPathMm(
    wave,
    elements.reduce((best, element) => (measureAxisDistance(element) < measureAxisDistance(best) ? element : best))
      .centre,
  );
}

/** Returns `count` elements centred on x = 0: a flat array, or an arc of `radiusMm` that is tangent to z = 0. */
export function createElementArray(
  count: number,
  pitchMm: number,
  radiusMm = Number.POSITIVE_INFINITY,
): ProbeElement[] {
  return Array.from({ length: count }, (_, index) => createElement((index - (count - 1) / 2) * pitchMm, radiusMm));
}

/** Returns the position and normal of the element at `arcLengthMm` from the centre of the probe's face. */
export function createElement(arcLengthMm: number, radiusMm: number): ProbeElement {
  if (!Number.isFinite(radiusMm)) return { centre: [arcLengthMm, 0], normal: [0, 1] };
  const normal = computeDirection(arcLengthMm / radiusMm);
  return { centre: movePoint([0, -radiusMm], normal, radiusMm), normal };
}

export const measurePitch = ([first, second]: ProbeElement[]) =>
  first && second ? computeDistance(first.centre, second.centre) : undefined;

const coordinate = createNumberSchema(-1e6, 1e6);
const point = z.tuple([coordinate, coordinate]);
const limitsSchema = z.object({
  samplingMHz: createNumberSchema(0.05, 2000),
  centerMHz: createNumberSchema(0.1, 100),
  soundSpeedMS: createNumberSchema(100, 10_000),
  bandwidthPercent: z.optional(createNumberSchema(1, 200)),
  phased: z.optional(z.boolean()),
  pulseRepetitionHz: z.optional(z.number().check(z.positive())),
  frameRateHz: z.optional(z.number().check(z.positive())),
  channels: z.int(),
  samples: createIntegerSchema(1, MAX_SAMPLES),
  elements: z.array(z.object({ centre: point, normal: point })).check(z.minLength(1), z.maxLength(MAX_ELEMENTS)),
  transmits: z
    .array(
      z.object({
        wave: z.object({ kind: z.enum(['plane', 'diverging', 'focused']), point, direction: point }),
        startUs: createNumberSchema(-1e6, 1e6),
      }),
    )
    .check(z.minLength(1), z.maxLength(MAX_TRANSMITS)),
  carrier: z.optional(z.object({ frequencyMHz: createNumberSchema(0, 100), startTurns: z.number() })),
});

const pitchSchema = z.object({ pitchMm: z.optional(createNumberSchema(0.005, 10)) });

/** Checks the shape that a file declares against the limits. Call it before reading or allocating that much. */
export function checkExtent(extent: Partial<Record<'frames' | 'transmits' | 'channels' | 'samples', number>>): void {
  const limits = { frames: MAX_CHANNEL_FRAMES, transmits: MAX_TRANSMITS, channels: MAX_ELEMENTS, samples: MAX_SAMPLES };
  for (const [axis, size] of Object.entries(extent)) {
    const limit = limits[axis as keyof typeof limits];
    if (size > limit) throw new Error(`${size} ${axis} are past the limit of ${limit}`);
  }
}

/** Throws for physically implausible values, which usually result from a wrong unit. */
export function checkAcquisition(acquisition: Acquisition): Acquisition {
  checkArgument('acquisition', acquisition, createObjectRule('an Acquisition', 'elements', 'transmits'));
  validateSchema(limitsSchema, acquisition);
  const { elements, transmits, channels } = acquisition;
  validateSchema(pitchSchema, { pitchMm: measurePitch(elements) });
  const fitsProbe = ({ firstReceiver }: Transmit) =>
    Number.isInteger(firstReceiver) && firstReceiver >= 0 && firstReceiver + channels <= elements.length;
  if (!(channels >= 1 && transmits.every(fitsProbe)))
    throw new Error(`${channels} channels do not fit a probe of ${elements.length} elements`);
  for (const [index, { aperture: [first, last] = [0, 0] }] of transmits.entries()) {
    if (!(elements[first] && elements[last] && first <= last))
      throw new Error(`transmits.${index}.aperture must be two ascending element indices, not ${first} and ${last}`);
  }
  if (transmits.length * countTransmitValues(acquisition) > MAX_ARRAY_VALUES) {
    throw new Error(`a frame of channel data is past the limit of ${MAX_ARRAY_VALUES} values`);
  }
  return acquisition;
}

/** A validated deep copy, which later changes to the caller's object do not affect. */
export const copyAcquisition = (acquisition: Acquisition): Acquisition =>
  JSON.parse(JSON.stringify(checkAcquisition(acquisition)));

/** Throws unless `frame` holds one frame of `acquisition`. `name` is the parameter name for the error message. */
export function checkFrame(name: string, frame: unknown, acquisition: Acquisition): void {
  const length = acquisition.transmits.length * countTransmitValues(acquisition);
  if (frame instanceof Float32Array && frame.length !== length)
    throw new TypeError(`${name} must be a Float32Array of ${length} values, not of ${frame.length}`);
  checkArgument(name, frame, {
    expected: `a Float32Array of ${length} values`,
    accepts: (value) => value instanceof Float32Array,
  });
}

/** Files are built in memory, and Node cannot read one of over 2 GiB. */
const MAX_WRITTEN_BYTES = 1.8 * 2 ** 30;

export function checkWritable({ acquisition, frames }: Omit<ChannelData, 'readFrame'>): void {
  if (4 * frames * acquisition.transmits.length * countTransmitValues(acquisition) > MAX_WRITTEN_BYTES) {
    throw new RangeError(`${frames} frames of this channel data are past the limit of 1.8 GiB a file`);
  }
}

/** 2 GiB of f32. */
export const MAX_ARRAY_VALUES = 2 ** 29;
