import { type AttributeProto, AttributeProto_AttributeType as AttributeType, type NodeProto } from 'onnx-buf';
import { decodeUtf8 } from '../../util/bytes.ts';
import type { ChannelMap } from '../imported-weights.ts';
import { type Constant, decodeConstant, type ExternalFiles, formatList } from './constants.ts';
import { type Activation, createStep, mapChannels, type Operation, type Step } from './steps.ts';
import { resolveView } from './views.ts';

export type Value = Constant | Activation;

/** Returns the value of a node's first output, or throws if the node cannot be imported exactly. */
export type NodeImporter = (node: NodeReader) => Value;

export interface GraphContext {
  opsetVersion: number;
  isTable: boolean;
  externalFiles: ExternalFiles;
}

export const isConstant = (value: Value): value is Constant => 'values' in value;

/** The inputs and attributes of one node. It records which attributes were read, so that none is ignored by accident. */
export class NodeReader {
  readonly name: string;
  /** An omitted optional input is undefined. */
  readonly inputs: (Value | undefined)[];
  readonly outputCount: number;
  readonly context: GraphContext;
  readonly #unreadAttributes: Map<string, AttributeProto>;

  constructor(name: string, node: NodeProto, inputs: (Value | undefined)[], context: GraphContext) {
    this.name = name;
    this.inputs = inputs;
    this.outputCount = node.output.filter(Boolean).length;
    this.context = context;
    this.#unreadAttributes = new Map(node.attribute.map((attribute) => [attribute.name, attribute]));
  }

  #takeAttribute(name: string, type: AttributeType): AttributeProto | undefined {
    const attribute = this.#unreadAttributes.get(name);
    if (attribute && attribute.type !== type)
      throw new Error(`${name} must have the type ${AttributeType[type]}, not ${AttributeType[attribute.type]}`);
    this.#unreadAttributes.delete(name);
    return attribute;
  }

  readInteger(name: string): number | undefined {
    const attribute = this.#takeAttribute(name, AttributeType.INT);
    return attribute && Number(attribute.i);
  }

  readIntegers(name: string): number[] | undefined {
    return this.#takeAttribute(name, AttributeType.INTS)?.ints.map(Number);
  }

  readFloat(name: string): number | undefined {
    return this.#takeAttribute(name, AttributeType.FLOAT)?.f;
  }

  readFloats(name: string): number[] | undefined {
    return this.#takeAttribute(name, AttributeType.FLOATS)?.floats;
  }

  readString(name: string): string | undefined {
    const attribute = this.#takeAttribute(name, AttributeType.STRING);
    return attribute && decodeUtf8(attribute.s);
  }

  readTensor(name: string): Constant | undefined {
    const tensor = this.#takeAttribute(name, AttributeType.TENSOR)?.t;
    return tensor && decodeConstant(tensor, this.context.externalFiles);
  }

  /** Marks attributes that cannot affect the result as read. */
  ignoreAttributes(...names: string[]): void {
    for (const name of names) this.#unreadAttributes.delete(name);
  }

  checkAllAttributesRead(): void {
    for (const name of this.#unreadAttributes.keys()) throw new Error(`the attribute ${name} is not supported`);
  }

  getInput(index: number): Value {
    const value = this.inputs[index];
    if (!value) throw new Error(`input ${index} is missing`);
    return value;
  }

  getConstant(index: number): Constant {
    const value = this.getInput(index);
    if (!isConstant(value)) throw new Error(`input ${index} must be a constant, but it depends on the graph's input`);
    return value;
  }

  /** Returns the values of an optional constant input. */
  getValues(index: number): number[] | undefined {
    return this.inputs[index] && [...this.getConstant(index).values];
  }

  getActivation(index: number): Activation {
    const value = this.getInput(index);
    if (isConstant(value)) throw new Error(`input ${index} must depend on the graph's input, but it is a constant`);
    return value;
  }

  getStep(index: number): Step {
    return resolveView(this.name, this.getActivation(index));
  }

  createStep(operation: Operation, inputs: Step[], shape = (inputs[0] as Step).shape): Step {
    return createStep({ name: this.name, operation, inputs, shape });
  }

  mapChannels(input: Step, map: ChannelMap): Step {
    return mapChannels(this.name, input, map);
  }

  /** Returns the output of `step`, with the rank of the node's inputs. */
  createOutput(step: Step): Activation {
    const rank = Math.max(...this.inputs.map((value) => (value && !isConstant(value) ? value.shape.length : 0)));
    return { step, shape: step.shape.slice(0, rank) };
  }
}

type Setting = number | string | number[];

const formatSetting = (value: Setting) => (Array.isArray(value) ? formatList(value) : String(value));

/** Throws unless the setting `name` is undefined or equals one of `supportedValues`. */
export function checkSetting(name: string, value: Setting | undefined, ...supportedValues: Setting[]): void {
  const supported = supportedValues.map(formatSetting);
  if (value !== undefined && !supported.includes(formatSetting(value)))
    throw new Error(`${name} must be ${supported.join(' or ')}, not ${formatSetting(value)}`);
}

/** Converts an axis that may count from the end to one that counts from the start. */
export function normalizeAxis(axis: number, rank: number): number {
  if (!(axis >= -rank && axis < rank)) throw new Error(`axis must be from ${-rank} to ${rank - 1}, not ${axis}`);
  return axis < 0 ? axis + rank : axis;
}
