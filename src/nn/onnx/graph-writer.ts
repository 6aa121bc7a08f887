import type { MessageInitShape } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType,
  TensorProto_DataType as DataType,
  type NodeProtoSchema,
  type TensorProtoSchema,
} from 'onnx-buf';
import { encodeUtf8 } from '../../util/bytes.ts';

/** A `bigint` is an integer attribute, and a `number` is a float. A list holds integers. */
type Attributes = Record<string, bigint | number[] | number | string>;

function createAttribute([name, value]: [string, Attributes[string]]) {
  if (typeof value === 'bigint') return { name, type: AttributeType.INT, i: value };
  if (typeof value === 'number') return { name, type: AttributeType.FLOAT, f: value };
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: encodeUtf8(value) };
  return { name, type: AttributeType.INTS, ints: value.map(BigInt) };
}

/** A dimension that is given as a string is dynamic. */
export function createValueInfo(name: string, shape: (string | number)[]) {
  const dim = shape.map((dimension) => ({
    value:
      typeof dimension === 'string'
        ? ({ case: 'dimParam', value: dimension } as const)
        : ({ case: 'dimValue', value: BigInt(dimension) } as const),
  }));
  return {
    name,
    type: { value: { case: 'tensorType' as const, value: { elemType: DataType.FLOAT, shape: { dim } } } },
  };
}

/** Collects the nodes and initializers of a graph. Each method returns the name of the new value. */
export class GraphWriter {
  readonly node: MessageInitShape<typeof NodeProtoSchema>[] = [];
  readonly initializer: MessageInitShape<typeof TensorProtoSchema>[] = [];
  /** The prefix of generated names. No name in a network has a slash, so they cannot collide. */
  scope = '';

  #addInitializer(shape: number[], dataType: DataType, values: ArrayBufferView<ArrayBuffer>, name?: string): string {
    const valueName = name ?? `${this.scope}/constant_${this.initializer.length}`;
    this.initializer.push({
      name: valueName,
      dims: shape.map(BigInt),
      dataType,
      rawData: new Uint8Array(values.buffer),
    });
    return valueName;
  }

  addFloats(shape: number[], values: ArrayLike<number>, name?: string): string {
    return this.#addInitializer(shape, DataType.FLOAT, new Float32Array(values), name);
  }

  /** Adds a scalar for a number, and a vector for a list. */
  addIntegers(values: number | number[]): string {
    const shape = Array.isArray(values) ? [values.length] : [];
    return this.#addInitializer(shape, DataType.INT64, BigInt64Array.from([values].flat(), BigInt));
  }

  addNode(opType: string, input: string[], attributes: Attributes = {}, outputName?: string): string {
    const name = `${this.scope}/${opType}_${this.node.length}`;
    const attribute = Object.entries(attributes).map(createAttribute);
    this.node.push({ name, opType, input, output: [outputName ?? name], attribute });
    return outputName ?? name;
  }
}
