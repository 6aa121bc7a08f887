export const hasBytesAt = (head: Uint8Array, offset: number, magic: string) =>
  Array.from(magic).every((character, index) => head[offset + index] === character.charCodeAt(0));

export const isGzip = (head: Uint8Array) => hasBytesAt(head, 0, '\x1f\x8b\x08');

/** The two files of a NIfTI or Analyze pair. Other formats use these extensions too. */
export const PAIR_EXTENSION = /\.(hdr|img)(\.gz)?$/i;

export const isNpy = (head: Uint8Array) => hasBytesAt(head, 0, '\x93NUMPY');
