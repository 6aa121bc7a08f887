// Pixel data that is one MPEG-2, H.264 or HEVC stream. The fragments, joined in order, are an ordinary video file.
import type { StackInfo } from '../../../data/stack.ts';
import { type ByteSource, readExactBytes } from '../../../util/bytes.ts';
import type { ReadContext } from '../format.ts';
import { getBytesPerSample } from '../samples.ts';
import type { Dataset } from './dataset.ts';
import { createPixelAttributes } from './derive.ts';
import type { Fragment } from './fragments.ts';

const CHUNK_BYTES = 2 ** 20;
/** Multiplexed Audio Channels Description Code Sequence. */
const AUDIO_TAG = 0x003a0300;

/** Returns the codec of a video transfer syntax, and DICOM's term for its compression method. */
export function findVideoCodec(transferSyntax: string) {
  const [, digit] = /^1\.2\.840\.10008\.1\.2\.4\.10([0-8])(\.1)?$/.exec(transferSyntax) ?? [];
  if (digit === undefined) return undefined;
  if (Number(digit) < 2) return { name: 'MPEG-2', method: 'ISO_13818_2' };
  return Number(digit) < 7 ? { name: 'H.264', method: 'ISO_14496_10' } : { name: 'HEVC', method: 'ISO_23008_2' };
}

/** Opens the stream in `fragments`. Also returns `dataset` with the pixel attributes of the decoded frames. */
export async function openEmbeddedVideo(
  openVideo: NonNullable<ReadContext['openVideo']>,
  dataset: Dataset,
  source: ByteSource,
  fragments: Fragment[],
) {
  const video = await openVideo(async function* () {
    for (const { offset, length } of fragments) {
      for (let start = 0; start < length; start += CHUNK_BYTES)
        yield await readExactBytes(source, offset + start, Math.min(CHUNK_BYTES, length - start));
    }
  });
  const { frames, sampleType }: StackInfo = video.info;
  const declaredCount = dataset.getNumber('NumberOfFrames') ?? 1;
  if (frames < declaredCount)
    throw new Error(`the video stream is truncated: it has ${frames} frames, but NumberOfFrames is ${declaredCount}`);
  const decodedDataset = dataset
    .withoutTagRanges([AUDIO_TAG, AUDIO_TAG])
    .withValues({ ...createPixelAttributes(video.info, 8 * getBytesPerSample(sampleType)), NumberOfFrames: frames });
  return { video, decodedDataset };
}
