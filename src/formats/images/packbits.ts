/** Decodes `length` bytes of PackBits, the run-length encoding of TIFF and DICOM. */
export function unpackBits(packed: Uint8Array, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  let targetIndex = 0;
  for (let sourceIndex = 0; targetIndex < length && sourceIndex + 1 < packed.length;) {
    const code = packed[sourceIndex++] as number;
    if (code < 128) {
      const end = Math.min(sourceIndex + code + 1, packed.length);
      while (sourceIndex < end && targetIndex < length) bytes[targetIndex++] = packed[sourceIndex++] as number;
    } else if (code > 128) {
      bytes.fill(packed[sourceIndex++] as number, targetIndex, targetIndex + 257 - code);
      targetIndex += 257 - code;
    }
  }
  if (targetIndex < length) throw new Error('the run-length data is truncated');
  return bytes;
}

/** Two input bytes decode to at most 128 bytes. */
export const MAX_PACKBITS_RATIO = 64;
