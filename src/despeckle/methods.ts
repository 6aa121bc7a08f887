import * as z from 'zod/mini';
import { createIntegerSchema, createNumberSchema, validateSchema } from '../data/schema.ts';

const createOddIntegerSchema = (max: number, defaultValue: number) =>
  z._default(createIntegerSchema(3, max).check(z.refine((value) => value % 2 === 1, 'must be odd')), defaultValue);
const positionSchema = createIntegerSchema(0, 65_535);
const sideSchema = createIntegerSchema(2, 65_535);

/** The classical filters that the paper compares with. Defaults are its settings, for grey in [0, 1]. */
const BASELINE_SCHEMAS = {
  srad: z.strictObject({
    name: z.literal('srad'),
    iterations: z._default(createIntegerSchema(1, 5000), 200),
    step: z._default(createNumberSchema(1e-4, 1), 0.1),
    /** x, y, width and height of pure speckle. By default, the paper's rectangle, scaled to the image. */
    region: z.optional(z.tuple([positionSchema, positionSchema, sideSchema, sideSchema])),
  }),
  median: z.strictObject({
    name: z.literal('median'),
    windowPx: createOddIntegerSchema(63, 15),
    shape: z._default(z.enum(['axial', 'square']), 'axial'),
  }),
  bilateral: z.strictObject({
    name: z.literal('bilateral'),
    windowPx: createOddIntegerSchema(101, 21),
    sigmaPx: z._default(createNumberSchema(0.1, 100), 5),
    rangeVariance: z._default(createNumberSchema(1e-6, 100), 0.05),
  }),
  nlm: z.strictObject({
    name: z.literal('nlm'),
    searchPx: createOddIntegerSchema(151, 101),
    patchPx: createOddIntegerSchema(101, 21),
    h: z._default(createNumberSchema(1e-3, 100), 0.075),
  }),
  obnlm: z.strictObject({
    name: z.literal('obnlm'),
    searchPx: createOddIntegerSchema(151, 101),
    patchPx: createOddIntegerSchema(101, 45),
    h: z._default(createNumberSchema(1e-3, 100), 1.05),
  }),
};

/** The noise's Rayleigh scale, with white at 255. By default it is estimated for each frame. */
const sigmaSchema = z.optional(createNumberSchema(0, 255));

export const CLASSICAL_SCHEMAS = {
  ...BASELINE_SCHEMAS,
  guided: z.strictObject({ name: z.literal('guided'), sigma: sigmaSchema }),
  lookup: z.strictObject({ name: z.literal('lookup'), sigma: sigmaSchema }),
};

export type ClassicalName = keyof typeof CLASSICAL_SCHEMAS;
export type ClassicalMethod = z.output<(typeof CLASSICAL_SCHEMAS)[ClassicalName]>;
export type SigmaMethod = Extract<ClassicalMethod, { name: 'guided' | 'lookup' }>;

/** A method's name, or a classical filter's with some of its settings. */
export type Method = 'network' | ClassicalName | z.input<(typeof CLASSICAL_SCHEMAS)[ClassicalName]>;

export const CLASSICAL_NAMES = Object.keys(CLASSICAL_SCHEMAS) as ClassicalName[];
export const BASELINE_NAMES = Object.keys(BASELINE_SCHEMAS) as ClassicalName[];

export function parseClassical(method: Exclude<Method, 'network'>): ClassicalMethod {
  const settings = typeof method === 'string' ? { name: method } : method;
  if (!CLASSICAL_NAMES.includes(settings.name))
    throw new RangeError(`method must be network or one of ${CLASSICAL_NAMES.join(', ')}, not ${settings.name}`);
  return validateSchema(CLASSICAL_SCHEMAS[settings.name], settings);
}
