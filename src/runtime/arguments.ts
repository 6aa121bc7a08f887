// Argument validation for public functions. Every error names the argument, its constraint and the received value.

/** A constraint on one argument. `expected` completes the sentence "NAME must be ...". */
export interface Rule {
  expected: string;
  accepts(value: unknown): boolean;
  /** `TypeError` by default. */
  errorType?: new (
    message: string,
  ) => Error;
}

/** One rule for each option, so that the compiler reports an option that has none. */
export type OptionRules<Options> = Record<keyof Options, Rule>;

function formatValue(value: unknown): string {
  if (value instanceof Promise) return 'a Promise; await it first';
  if (typeof value === 'string') return JSON.stringify(value);
  if (Array.isArray(value) && value.length <= 4) return `[${value.map(formatValue).join(', ')}]`;
  return Object(value) === value ? `an instance of ${(value as object).constructor?.name ?? 'Object'}` : String(value);
}

export function checkArgument(name: string, value: unknown, { expected, accepts, errorType = TypeError }: Rule): void {
  if (!accepts(value)) throw new errorType(`${name} must be ${expected}, not ${formatValue(value)}`);
}

export const OBJECT: Rule = {
  expected: 'an object',
  accepts: (value) => typeof value === 'object' && !!value && !Array.isArray(value) && !(value instanceof Promise),
};

/** For an option that other code validates. `null` is never an option's value. */
export const NOT_NULL: Rule = { expected: 'a value or undefined', accepts: (value) => value !== null };

/**
 * Uses duck typing, because classes such as `GPUDevice` are not globals in every runtime, and callers wrap them in
 * proxies.
 */
export const createObjectRule = (expected: string, ...keys: string[]): Rule => ({
  expected,
  accepts: (value) => OBJECT.accepts(value) && keys.every((key) => (value as Record<string, unknown>)[key] != null),
});

export const createTypeRule = (type: 'boolean' | 'function' | 'string'): Rule => ({
  expected: `a ${type}`,
  accepts: (value) => typeof value === type,
});

export const createEnumRule = (choices: readonly unknown[]): Rule => ({
  expected: `one of ${choices.join(', ')}`,
  accepts: (value) => choices.includes(value),
  errorType: RangeError,
});

/** Both limits are included. */
export const createNumberRule = (min: number, max: number, kind: 'a number' | 'an integer' = 'a number'): Rule => ({
  expected: `${kind} ${max < Infinity ? `from ${min} to ${max}` : `of at least ${min}`}`,
  accepts: (value) =>
    typeof value === 'number' && value >= min && value <= max && (kind === 'a number' || Number.isInteger(value)),
  errorType: RangeError,
});

export const createIntegerRule = (min: number, max: number) => createNumberRule(min, max, 'an integer');

export const ABORT_SIGNAL = createObjectRule('an AbortSignal', 'throwIfAborted');

export const checkDevice = (device: unknown) =>
  checkArgument('device', device, createObjectRule('a GPUDevice', 'createBuffer', 'queue'));

/** Rejects unknown keys, and applies each rule to its option unless that is `undefined` and not in `requiredKeys`. */
export function checkOptions(
  options: unknown,
  rules: Record<string, Rule>,
  requiredKeys: readonly string[] = [],
  name = 'options',
): void {
  checkArgument(name, options, OBJECT);
  const values = options as Record<string, unknown>;
  for (const key of [...Object.keys(values), ...requiredKeys]) {
    if (!Object.hasOwn(rules, key)) {
      throw new TypeError(`${name} has the unknown key ${key}; the known keys are ${Object.keys(rules).join(', ')}`);
    }
    if (values[key] === undefined && !requiredKeys.includes(key)) continue;
    checkArgument(name === 'options' ? key : `${name}.${key}`, values[key], rules[key] as Rule);
  }
}
