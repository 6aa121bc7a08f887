// The arrays that a caller gives to a network.
import type { Rule } from '../runtime/arguments.ts';

/** An array in row-major order. Integers are converted to f32 without scaling. */
export interface NdArray {
  shape: readonly number[];
  data: Float32Array | Float64Array | Uint8Array | Uint16Array | Int16Array | Int32Array;
}

/** `axes` names each axis, separated by commas. */
export const createShapeRule = (axes: string): Rule => ({
  expected: `[${axes}], as positive integers`,
  accepts: (shape) =>
    Array.isArray(shape) &&
    shape.length === axes.split(',').length &&
    shape.every((length) => Number.isInteger(length) && length > 0),
});

export function checkFinite(name: string, values: ArrayLike<number>): void {
  for (let index = 0; index < values.length; index++) {
    if (!Number.isFinite(Math.fround(values[index] as number)))
      throw new RangeError(`${name}[${index}] must be finite, not ${values[index]}`);
  }
}
