import type { FrameSamples, Stack, StackInfo } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import type { CodecRunner } from './codecs.ts';

export interface ReadContext {
  /** The name of a NIfTI or Analyze header determines that of its data file. */
  fileName: string;
  codecs: CodecRunner;
  /** Opens the data file that a detached header names. */
  openSiblingFile?: (name: string) => Promise<ByteSource>;
  /** The array to read from a MAT file, such as `scan.image`. It is required if the file has several images. */
  variable?: string;
  /** Decodes the file as a video or, with `readBytes`, a video stream inside it. */
  openVideo?: (readBytes?: () => AsyncIterable<Uint8Array>) => Promise<Omit<Stack, 'format'>>;
}

export interface WriteContext {
  codecs: CodecRunner;
  description: string;
  /** The source's header, if the source has the same format as the output. */
  header?: unknown;
  /** Free text and embedded images must not be copied from `header`. */
  redact: boolean;
}

/** `intervals` is the uneven intervals between frames. The others are `StackInfo` fields. */
export type MetadataKey = 'spacingMm' | 'placement' | 'rescale' | 'hasSound' | 'intervals';

/** The parts of an encoded file: the head, each frame, and the tail. */
export interface Encoding {
  /** Names the metadata that this file loses, in addition to what the format never supports. */
  lostMetadata?: string[];
  /** The metadata that this file has, although the format's other files may not. */
  retainedMetadata?: MetadataKey[];
  warnings?: string[];
  head?: Uint8Array;
  /**
   * Encodes a frame. If it returns a promise, frames are encoded concurrently, and it must copy `frame` before
   * returning.
   */
  frame(frame: FrameSamples): Uint8Array | Promise<Uint8Array>;
  tail?: Iterable<Uint8Array>;
  /** Returns a replacement for `head`, of the same length, if the head depends on the frames. */
  finalHead?(): Promise<Uint8Array>;
}

/** The exports of a format's module. */
export interface Format {
  readStack(source: ByteSource, context: ReadContext): Promise<Omit<Stack, 'format'>>;
  createEncoding?(info: StackInfo, context: WriteContext): Encoding | Promise<Encoding>;
}
