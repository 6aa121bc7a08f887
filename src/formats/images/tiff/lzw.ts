const [CLEAR, END, FIRST_FREE] = [256, 257, 258];
const MAX_CODE_BITS = 12;

/** A 12-bit code decodes to fewer than 3,840 bytes. */
export const MAX_LZW_RATIO = 2560;

/**
 * Decodes at most `length` bytes. The available LZW libraries either hang on a truncated strip or do not limit their
 * output.
 */
export function decodeLzw(packed: Uint8Array, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  // Each table entry is one code's output plus the next byte, so only its start offset in `bytes` is stored.
  const starts = new Uint32Array(2 ** MAX_CODE_BITS + 1);
  let [targetIndex, nextCode] = [0, FIRST_FREE];
  for (let bit = 0, width = 9; targetIndex < length && bit + width <= 8 * packed.length;) {
    const byteOffset = Math.floor(bit / 8);
    const window =
      ((packed[byteOffset] as number) << 16) | ((packed[byteOffset + 1] ?? 0) << 8) | (packed[byteOffset + 2] ?? 0);
    const code = (window >> (24 - (bit & 7) - width)) & ((1 << width) - 1);
    bit += width;
    if (code === END) break;
    if (code === CLEAR) {
      nextCode = FIRST_FREE;
      width = 9;
      continue;
    }
    if (code >= nextCode) throw new Error('the LZW data is damaged');
    if (nextCode < starts.length) starts[nextCode++] = targetIndex;
    if (code < CLEAR) bytes[targetIndex++] = code;
    else
      for (let sourceIndex = starts[code] as number, last = starts[code + 1] as number; sourceIndex <= last;)
        bytes[targetIndex++] = bytes[sourceIndex++] as number;
    if (nextCode === 1 << width && width < MAX_CODE_BITS) width++;
  }
  return bytes.subarray(0, targetIndex);
}
