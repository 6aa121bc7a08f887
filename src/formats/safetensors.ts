import crc32 from 'crc-32';
import * as z from 'zod/mini';
import { decodeJson, runWithErrorContext, validateSchema } from '../data/schema.ts';
import { countElements } from './arrays.ts';
import { decodeTensorValues } from './tensor-values.ts';

export interface StoredTensor {
  shape: number[];
  values: Float32Array<ArrayBuffer>;
}

export interface TensorFile {
  metadata: Record<string, string>;
  tensors: Map<string, StoredTensor>;
}

const nonNegativeInteger = z.int().check(z.gte(0));
const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(nonNegativeInteger),
  data_offsets: z.tuple([nonNegativeInteger, nonNegativeInteger]),
});
const headerSchema = z.catchall(z.object({ __metadata__: z.optional(z.record(z.string(), z.string())) }), entrySchema);

/** safetensors has no checksum, so without this one a model with a corrupt weight would load successfully. */
const computeChecksum = (metadata: Record<string, string>, data: Uint8Array) =>
  String(crc32.buf(data, crc32.str(JSON.stringify(Object.entries(metadata).sort()))) >>> 0);

/** Writes f32 tensors as safetensors: an 8-byte length, a JSON header, then the data, all little-endian. */
export function encodeSafetensors({ metadata, tensors }: TensorFile): Uint8Array<ArrayBuffer> {
  const data = new Float32Array([...tensors.values()].reduce((sum, { values }) => sum + values.length, 0));
  let length = 0;
  const entries = [...tensors].map(([name, { shape, values }]) => {
    data.set(values, length);
    length += values.length;
    return [name, { dtype: 'F32', shape, data_offsets: [4 * (length - values.length), 4 * length] }];
  });
  const dataBytes = new Uint8Array(data.buffer);
  const __metadata__ = { ...metadata, crc32: computeChecksum(metadata, dataBytes) };
  const header = new TextEncoder().encode(JSON.stringify({ __metadata__, ...Object.fromEntries(entries) }));

  const dataStart = 8 + Math.ceil(header.length / 8) * 8;
  const file = new Uint8Array(dataStart + dataBytes.length).fill(0x20, 8, dataStart);
  new DataView(file.buffer).setBigUint64(0, BigInt(dataStart - 8), true);
  file.set(header, 8);
  file.set(dataBytes, dataStart);
  return file;
}

/** Reads a safetensors file, and converts every tensor to f32. */
export function decodeSafetensors(file: Uint8Array): TensorFile {
  if (file[8] !== '{'.charCodeAt(0)) throw new Error('not a safetensors file');
  const dataStart = 8 + Number(new DataView(file.buffer, file.byteOffset).getBigUint64(0, true));
  if (dataStart > file.length) throw new Error('the file is truncated');
  const { __metadata__ = {}, ...entries } = runWithErrorContext('damaged header', () =>
    validateSchema(headerSchema, decodeJson(file.subarray(8, dataStart))),
  );
  const data = file.subarray(dataStart);

  const tensors = new Map<string, StoredTensor>();
  for (const [name, { dtype, shape, data_offsets }] of Object.entries(entries)) {
    const [start, end] = data_offsets;
    if (end > data.length) throw new Error('the file is truncated');
    const values = runWithErrorContext(name, () =>
      decodeTensorValues(dtype, data.subarray(start, end), countElements(shape)),
    );
    tensors.set(name, { shape, values: values instanceof Float32Array ? values : new Float32Array(values) });
  }
  const { crc32: stored, ...metadata } = __metadata__;
  if (stored !== undefined && stored !== computeChecksum(metadata, data)) {
    throw new Error('the file is damaged: its checksum does not match');
  }
  return { metadata, tensors };
}
