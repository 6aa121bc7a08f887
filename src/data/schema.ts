import * as z from 'zod/mini';
import en from 'zod/v4/locales/en.js';
import { decodeUtf8 } from '../util/bytes.ts';

/** Validates parsed JSON, with a one-line error that names the field. */
export function validateSchema<Schema extends z.ZodMiniType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value, { error: en().localeError });
  if (result.success) return result.data;
  const [{ path = [], message = 'invalid' } = {}] = result.error.issues;
  throw new Error(path.length > 0 ? `${path.join('.')}: ${message}` : message);
}

export const decodeJson = (bytes: Uint8Array) => JSON.parse(decodeUtf8(bytes));

export const getErrorMessage = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const formatCount = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Throws unless `formatVersion` is `supportedVersion`. `kind` names the format in the error message. */
export function checkFormatVersion(
  { formatVersion }: { formatVersion?: unknown },
  supportedVersion: number,
  kind: string,
): void {
  if (formatVersion !== supportedVersion)
    throw new Error(`${kind} format version ${formatVersion} needs a newer Speckless`);
}

/** Runs `callback`, and prefixes the message of any error with `context`, such as a file name. */
export function runWithErrorContext<Result>(context: string, callback: () => Result): Result {
  try {
    return callback();
  } catch (cause) {
    throw new Error(`${context}: ${getErrorMessage(cause)}`, { cause });
  }
}

/** A schema for a finite number in `[low, high]`. The error states the limits, as the usual mistake is a wrong unit. */
export function createNumberSchema(low: number, high: number) {
  const formatMessage = (issue: { input: unknown }) =>
    `must be a number from ${low} to ${high}, not ${JSON.stringify(issue.input)?.replace('null', String(issue.input))}` +
    (typeof issue.input === 'number' && Number.isFinite(issue.input) ? '; check its unit' : '');
  return z
    .number({ error: formatMessage })
    .check(z.gte(low, { error: formatMessage }), z.lte(high, { error: formatMessage }));
}

export const createIntegerSchema = (low: number, high: number) => z.int().check(z.gte(low), z.lte(high));

/** A schema for an ordered pair of numbers, both in `[low, high]`. */
export const createIntervalSchema = (low: number, high: number) =>
  z
    .tuple([createNumberSchema(low, high), createNumberSchema(low, high)])
    .check(z.refine(([from, to]) => from <= to, 'the lower bound must not exceed the upper bound'));

/** Whether the maximum depth `deepestMm` is so small that it is probably in metres. */
export const looksLikeMetres = (deepestMm: number) => deepestMm > 0 && deepestMm < 0.3;
