import type { Scan } from './scan.ts';

/**
 * Transposes complex `[column][row]` values to `[row][column]`, writing complex element `first + stride * index` of
 * `result`.
 */
export function transposeComplex(
  result: Float32Array,
  values: Float32Array,
  { columns, rows }: Scan,
  first = 0,
  stride = 1,
): void {
  const source = new BigUint64Array(values.buffer, values.byteOffset, columns * rows);
  const destination = new BigUint64Array(result.buffer);
  for (let column = 0; column < columns; column++) {
    for (let row = 0; row < rows; row++)
      destination[first + (row * columns + column) * stride] = source[column * rows + row] as bigint;
  }
}
