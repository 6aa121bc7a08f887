const ENCODERS = {
  F32: (values) => Float32Array.from(values),
  F16: (values) => Float16Array.from(values),
  BF16: (values) => new Uint16Array(Float32Array.from(values).buffer).filter((_, index) => index % 2 === 1),
  I64: (values) => BigInt64Array.from(values, BigInt),
};

/** Encodes `{ name: [shape, values, dtype?] }` as PyTorch's safetensors library does, with no Speckless metadata. */
export function encodeStateDict(tensors, defaultType = 'F32') {
  const header = { __metadata__: { format: 'pt' } };
  let offset = 0;
  const parts = Object.entries(tensors).map(([name, [shape, values, dtype = defaultType]]) => {
    const bytes = Buffer.from(ENCODERS[dtype](values).buffer);
    header[name] = { dtype, shape, data_offsets: [offset, offset + bytes.length] };
    offset += bytes.length;
    return bytes;
  });
  const json = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, ...parts]);
}
