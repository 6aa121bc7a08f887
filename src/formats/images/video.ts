// Every video container. Decoding and encoding need ffmpeg, so they are in src/node/video.
import { NotAnImageError } from '../../data/stack.ts';
import { type ByteSource, createTruncatedFileError } from '../../util/bytes.ts';
import type { ReadContext } from './format.ts';
import { isTruncatedVideo } from './video-containers.ts';

export async function readStack(source: ByteSource, { openVideo }: ReadContext) {
  if (!openVideo) throw new NotAnImageError('a video, which only openStackFile of speckless/node reads, with ffmpeg');
  if (await isTruncatedVideo(source)) throw createTruncatedFileError();
  return openVideo();
}
