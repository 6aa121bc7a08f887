import type { StackInfo } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { createMemorySource, readAllBytes } from '../../util/bytes.ts';
import type { Encoding, ReadContext, WriteContext } from './format.ts';
import { parseJpegSegments, parseJpegSize } from './jpeg-markers.ts';
import { applyOrientation, applyOrientationToInfo } from './orientation.ts';
import { copySamples, createSingleFrameReader, describeStack } from './samples.ts';
import { hasBytesAt } from './signatures.ts';
import { readDirectories } from './tiff/directory.ts';

const EXIF = 'Exif\0\0';

async function readOrientation(file: Uint8Array): Promise<number> {
  const exif = parseJpegSegments(file).find(({ data }) => hasBytesAt(data, 0, EXIF));
  if (!exif) return 1;
  const { value: first } = await readDirectories(createMemorySource(exif.data.subarray(EXIF.length))).next();
  return first?.readNumber('orientation', 1) ?? 1;
}

export async function readStack(source: ByteSource, { codecs }: ReadContext) {
  const stream = await readAllBytes(source);
  const { width, height, channels } = parseJpegSize(stream);
  if (channels !== 1 && channels !== 3) throw new Error('only grey and RGB JPEGs are supported, not CMYK');
  const stored = describeStack({ width, height, channels, sampleType: 'uint8', lossy: { method: 'ISO_10918_1' } });
  // Like image viewers, ignore the orientation if the Exif data is invalid.
  const orientation = await readOrientation(stream).catch(() => 1);
  const decodeFrame = async () =>
    applyOrientation(await codecs.run('decodeJpeg', { stream, width, height, channels }), stored, orientation);
  return { info: applyOrientationToInfo(stored, orientation), frames: createSingleFrameReader(decodeFrame) };
}

export const createEncoding = (
  { width, height, channels, sampleType }: StackInfo,
  { codecs }: WriteContext,
): Encoding => ({
  frame: (frame) => codecs.run('encodeJpeg', { width, height, channels, sampleType, samples: copySamples(frame) }),
});
