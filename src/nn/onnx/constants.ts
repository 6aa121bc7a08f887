import { TensorProto_DataLocation as DataLocation, TensorProto_DataType as DataType, type TensorProto } from 'onnx-buf';
import { countElements } from '../../formats/arrays.ts';
import { decodeTensorValues, type ElementType, type TensorValues } from '../../formats/tensor-values.ts';
import { viewBytes } from '../../util/bytes.ts';
import { MAX_PARAMETERS } from '../graph.ts';

/** A tensor whose values are known at import: weights, or a function of constants and shapes. */
export interface Constant {
  type: ElementType;
  shape: number[];
  values: TensorValues;
  /** The name of the initializer that it is. */
  name?: string;
}

const ELEMENT_TYPES: Partial<Record<number, ElementType>> = {
  [DataType.FLOAT]: 'F32',
  [DataType.FLOAT16]: 'F16',
  [DataType.BFLOAT16]: 'BF16',
  [DataType.DOUBLE]: 'F64',
  [DataType.INT64]: 'I64',
  [DataType.INT32]: 'I32',
  [DataType.BOOL]: 'BOOL',
};

export function getElementType(dataType: number): ElementType {
  const type = ELEMENT_TYPES[dataType];
  if (!type) throw new Error(`the element type ${DataType[dataType] ?? dataType} is not supported`);
  return type;
}

export const isFloatType = (type: ElementType) => type.includes('F');

export const formatList = (values: Iterable<number | string>) => `[${[...values].join(', ')}]`;

/** Returns the element count of `shape`, after checking that a tensor of that size may be allocated. */
export function checkTensorSize(shape: number[]): number {
  const elementCount = countElements(shape);
  if (!shape.every((size) => Number.isInteger(size) && size >= 0))
    throw new Error(`the shape ${formatList(shape)} is invalid`);
  if (elementCount > MAX_PARAMETERS)
    throw new RangeError(`a tensor of shape ${formatList(shape)} exceeds the limit of ${MAX_PARAMETERS} parameters`);
  return elementCount;
}

const ROUNDING_FUNCTIONS: Record<ElementType, (value: number) => number> = {
  F32: Math.fround,
  F16: (value) => Math.f16round(value),
  BF16: Math.fround,
  F64: Number,
  I64: Math.trunc,
  I32: Math.trunc,
  BOOL: (value) => Number(value !== 0),
};

/** Creates a constant from the value at each flat index, which is converted to `type`. */
export function createConstant(type: ElementType, shape: number[], getValue: (index: number) => number): Constant {
  const roundValue = ROUNDING_FUNCTIONS[type];
  return {
    type,
    shape,
    values: new Float64Array(checkTensorSize(shape)).map((_, index) => roundValue(getValue(index))),
  };
}

export const createVector = (type: ElementType, values: number[]) =>
  createConstant(type, [values.length], (index) => values[index] as number);

/** Returns the fields of the tensor's reference to another file, or undefined if it holds its own data. */
export const getExternalReference = ({ dataLocation, externalData }: TensorProto) =>
  dataLocation === DataLocation.EXTERNAL ? new Map(externalData.map(({ key, value }) => [key, value])) : undefined;

/** Without `rawData`, each type is stored in the repeated field that onnx.proto assigns to it. */
const TYPED_FIELD_ENCODERS: Record<ElementType, (tensor: TensorProto) => ArrayBufferView> = {
  F32: ({ floatData }) => Float32Array.from(floatData),
  F16: ({ int32Data }) => Uint16Array.from(int32Data),
  BF16: ({ int32Data }) => Uint16Array.from(int32Data),
  F64: ({ doubleData }) => Float64Array.from(doubleData),
  I64: ({ int64Data }) => BigInt64Array.from(int64Data),
  I32: ({ int32Data }) => Int32Array.from(int32Data),
  BOOL: ({ int32Data }) => Uint8Array.from(int32Data),
};

/** The contents of a model's external data files, by location. */
export type ExternalFiles = Map<string, Uint8Array>;

function getTensorBytes(tensor: TensorProto, type: ElementType, externalFiles: ExternalFiles): Uint8Array {
  const reference = getExternalReference(tensor);
  if (!reference) return tensor.rawData.length > 0 ? tensor.rawData : viewBytes(TYPED_FIELD_ENCODERS[type](tensor));
  const location = reference.get('location') ?? '';
  const file = externalFiles.get(location) ?? new Uint8Array();
  const start = Number(reference.get('offset') ?? 0);
  const end = reference.has('length') ? start + Number(reference.get('length')) : file.length;
  if (!(start >= 0 && start <= end && end <= file.length))
    throw new Error(`${location} is truncated: it has ${file.length} bytes, and the tensor is at ${start} to ${end}`);
  return file.subarray(start, end);
}

export function decodeConstant(tensor: TensorProto, externalFiles: ExternalFiles): Constant {
  const [type, shape] = [getElementType(tensor.dataType), tensor.dims.map(Number)];
  const elementCount = checkTensorSize(shape);
  const values = decodeTensorValues(type, getTensorBytes(tensor, type, externalFiles), elementCount);
  return { type, shape, values, name: tensor.name };
}
