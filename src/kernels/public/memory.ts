// The memory helpers of `speckless/kernels`, with their arguments validated.
import { checkArgument, createObjectRule, createTypeRule } from '../../runtime/arguments.ts';
import * as buffers from '../../runtime/buffers.ts';
import * as structs from '../../runtime/struct.ts';
import { checkStruct } from './rules.ts';

/** Memory that `createPass` supplies. It holds its contents within one run of the pass. */
export function scratch(sizeBytes: number, kind = 'any'): buffers.Region {
  const accepts = (value: unknown) => typeof value === 'number' && value > 0 && value % 4 === 0;
  checkArgument('sizeBytes', sizeBytes, { expected: 'a positive multiple of 4', accepts });
  checkArgument('kind', kind, createTypeRule('string'));
  return buffers.scratch(sizeBytes, kind);
}

/** The bytes of a WGSL array of these values. */
export function encodeStructs<Value>(struct: structs.Struct<Value>, values: readonly Value[]): Uint8Array<ArrayBuffer> {
  checkArgument(
    'struct',
    struct,
    createObjectRule('Element, Wavefront, Column or TransmitChunk', 'layout', 'sizeBytes'),
  );
  checkArgument('values', values, { expected: 'an array', accepts: Array.isArray });
  for (const [index, value] of values.entries()) checkStruct(`values[${index}]`, value, struct.layout);
  return structs.encodeStructs(struct, values);
}
