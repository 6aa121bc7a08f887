// Text files that users write or export.
import { legacyHookDecode } from '@exodus/bytes/encoding-browser.js';
import { parse } from 'lossless-json';

/** Decodes UTF-8, or the encoding that a byte-order mark specifies. */
export const decodeText = (bytes: Uint8Array) => legacyHookDecode(bytes);

/** Rejects a key that has two different values in one object, where `JSON.parse` would drop the first. */
export function decodeStrictJson(bytes: Uint8Array): unknown {
  const text = decodeText(bytes);
  const value = JSON.parse(text);
  parse(text, null, {
    parseNumber: Number,
    onDuplicateKey({ key, position }) {
      throw new Error(`line ${text.slice(0, position).split('\n').length}: the key ${key} is given twice`);
    },
  });
  return value;
}
