/** The little-endian element types of safetensors and ONNX files, by their names in safetensors. */
const ELEMENT_TYPES = {
  F32: [4, (buffer) => new Float32Array(buffer)],
  F16: [2, (buffer) => new Float32Array(new Float16Array(buffer))],
  // A bfloat16 is the upper half of an f32.
  BF16: [2, (buffer) => new Float32Array(new Uint32Array(new Uint16Array(buffer)).map((bits) => bits << 16).buffer)],
  F64: [8, (buffer) => new Float64Array(buffer)],
  I64: [8, (buffer) => Float64Array.from(new BigInt64Array(buffer), Number)],
  I32: [4, (buffer) => new Float64Array(new Int32Array(buffer))],
  BOOL: [1, (buffer) => new Float64Array(new Uint8Array(buffer))],
} satisfies Record<string, [sizeBytes: number, decode: (buffer: ArrayBuffer) => TensorValues]>;

export type TensorValues = Float32Array<ArrayBuffer> | Float64Array<ArrayBuffer>;
export type ElementType = keyof typeof ELEMENT_TYPES;

/** Decodes a copy of `bytes`, which must hold exactly `elementCount` values of `type`. */
export function decodeTensorValues(type: string, bytes: Uint8Array, elementCount: number): TensorValues {
  if (!Object.hasOwn(ELEMENT_TYPES, type)) throw new Error(`the element type ${type} is not supported`);
  const [sizeBytes, decode] = ELEMENT_TYPES[type as ElementType];
  if (bytes.length !== sizeBytes * elementCount)
    throw new Error(`the data has the wrong size: ${bytes.length} bytes for ${elementCount} values of ${type}`);
  return decode(new Uint8Array(bytes).buffer);
}
