/** The memory layout of a WGSL value. The shader build reflects layouts from the `.wgsl` files. */
export type Layout =
  | 'f32'
  | 'u32'
  | 'i32'
  | { count: number; strideBytes: number; element: Layout }
  | { members: { name: string; offsetBytes: number; layout: Layout }[] };

export interface Struct<Value> {
  sizeBytes: number;
  layout: Layout;
  /** A phantom member that carries the value's type. It is never set. */
  value?: Value;
}

function writeValue(view: DataView, byteOffset: number, layout: Layout, value: unknown): void {
  if (layout === 'f32') view.setFloat32(byteOffset, value as number, true);
  else if (typeof layout === 'string') view.setUint32(byteOffset, value as number, true);
  else if ('members' in layout) {
    for (const member of layout.members) {
      writeValue(view, byteOffset + member.offsetBytes, member.layout, (value as Record<string, unknown>)[member.name]);
    }
  } else {
    const elements = value as unknown[];
    if (elements.length > layout.count)
      throw new Error(`${elements.length} items overflow an array of ${layout.count}`);
    for (let index = 0; index < elements.length; index++) {
      writeValue(view, byteOffset + index * layout.strideBytes, layout.element, elements[index]);
    }
  }
}

function readValue(view: DataView, byteOffset: number, layout: Layout): unknown {
  if (layout === 'f32') return view.getFloat32(byteOffset, true);
  if (layout === 'u32') return view.getUint32(byteOffset, true);
  if (layout === 'i32') return view.getInt32(byteOffset, true);
  if ('members' in layout) {
    return Object.fromEntries(
      layout.members.map((member) => [member.name, readValue(view, byteOffset + member.offsetBytes, member.layout)]),
    );
  }
  return Array.from({ length: layout.count }, (_, index) =>
    readValue(view, byteOffset + index * layout.strideBytes, layout.element),
  );
}

/** Encodes `values` as a WGSL array of `struct`. An array member with too few elements is padded with zeros. */
export function encodeStructs<Value>(struct: Struct<Value>, values: readonly Value[]): Uint8Array<ArrayBuffer> {
  const view = new DataView(new ArrayBuffer(struct.sizeBytes * values.length));
  for (const [index, value] of values.entries()) writeValue(view, index * struct.sizeBytes, struct.layout, value);
  return new Uint8Array(view.buffer);
}

export const decodeStruct = <Value>(struct: Struct<Value>, bytes: ArrayBuffer) =>
  readValue(new DataView(bytes), 0, struct.layout) as Value;
