import type { Samples } from '../../data/image.ts';
import type { StackInfo } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { readAllBytes } from '../../util/bytes.ts';
import type { Encoding, ReadContext, WriteContext } from './format.ts';
import { parsePngHeader } from './png-codec.ts';
import { copySamples, createSingleFrameReader } from './samples.ts';

export async function readStack(source: ByteSource, { codecs }: ReadContext) {
  const file = await readAllBytes(source);
  const decodeFrame = async () => (await codecs.run('decodePng', file)).data;
  return { info: parsePngHeader(file).info, frames: createSingleFrameReader(decodeFrame) };
}

export const createEncoding = (
  { width, height, channels, spacingMm }: StackInfo,
  { codecs }: WriteContext,
): Encoding => ({
  frame: (frame) =>
    codecs.run('encodePng', { width, height, channels, spacingMm, data: copySamples(frame) as Samples }),
});
