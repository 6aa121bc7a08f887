import { type FrameSamples, SAMPLE_ARRAYS } from '../../../data/stack.ts';
import { createDataView, createTruncatedFileError } from '../../../util/bytes.ts';
import { decodeJpeg, decodeJpeg2000, decodeJpegLs, decodeLosslessJpeg } from '../jpeg-codecs.ts';
import { MAX_PACKBITS_RATIO, unpackBits } from '../packbits.ts';
import {
  applyPalette,
  decodeSamples,
  type FrameShape,
  getBytesPerSample,
  getFrameBytes,
  getNumericKind,
  transposeSamples,
} from '../samples.ts';
import { convertYCbCrToRgb } from '../ycbcr.ts';
import type { Palette } from './palette.ts';

/** The stored layout of a frame. Its shape is that before the palette is applied. */
export interface PixelLayout extends FrameShape {
  photometric: string;
  planar: boolean;
  bitsStored: number;
  highBit: number;
  palette?: Palette;
}

const RLE_HEADER_BYTES = 64;

/** DICOM RLE has one PackBits segment per byte of each channel, most significant byte first. */
function decodeRle({ stream, ...shape }: FrameShape & { stream: Uint8Array }): FrameSamples {
  const segments = shape.channels * getBytesPerSample(shape.sampleType);
  const pixels = shape.width * shape.height;
  if (stream.length < RLE_HEADER_BYTES + getFrameBytes(shape) / MAX_PACKBITS_RATIO) throw createTruncatedFileError();
  const view = createDataView(stream);
  if (view.getUint32(0, true) !== segments || segments > 15) throw new Error('the RLE header is damaged');
  const getSegmentOffset = (segment: number) =>
    segment < segments ? view.getUint32(4 + 4 * segment, true) : stream.length;
  const planes = new Uint8Array(segments * pixels);
  for (let segment = 0; segment < segments; segment++) {
    planes.set(
      unpackBits(stream.subarray(getSegmentOffset(segment), getSegmentOffset(segment + 1)), pixels),
      segment * pixels,
    );
  }
  return decodeSamples(transposeSamples(planes, segments) as Uint8Array, shape.sampleType, false);
}

const DECODERS = {
  rle: decodeRle,
  jpeg: decodeJpeg,
  losslessJpeg: decodeLosslessJpeg,
  jpegLs: decodeJpegLs,
  jpeg2000: decodeJpeg2000,
};

export type Codec = keyof typeof DECODERS;

/** Expands 4:2:2 data, with (Y, Y, Cb, Cr) per pair of pixels, to (Y, Cb, Cr) per pixel. */
function upsampleChroma(pairs: FrameSamples): FrameSamples {
  const full = new Uint8Array(1.5 * pairs.length);
  for (let sourceIndex = 0, targetIndex = 0; targetIndex < full.length; sourceIndex += 4, targetIndex += 6) {
    full[targetIndex] = pairs[sourceIndex] as number;
    full[targetIndex + 3] = pairs[sourceIndex + 1] as number;
    full[targetIndex + 1] = full[targetIndex + 4] = pairs[sourceIndex + 2] as number;
    full[targetIndex + 2] = full[targetIndex + 5] = pairs[sourceIndex + 3] as number;
  }
  return full;
}

/** Extracts the `bitsStored` bits that end at `highBit`, and sign-extends signed samples. */
function extractStoredBits(words: FrameSamples, { sampleType, bitsStored, highBit }: PixelLayout): FrameSamples {
  const SampleArray = SAMPLE_ARRAYS[sampleType];
  if (bitsStored === 8 * getBytesPerSample(sampleType) && words instanceof SampleArray) return words;
  const values = new SampleArray(words.length);
  const [left, right, signed] = [31 - highBit, 32 - bitsStored, getNumericKind(sampleType) === 'int'];
  for (let index = 0; index < values.length; index++) {
    const aligned = (words[index] as number) << left;
    values[index] = signed ? aligned >> right : aligned >>> right;
  }
  return values;
}

function convertStoredFrame(words: FrameSamples, layout: PixelLayout, isYbr: boolean): FrameSamples {
  const { palette } = layout;
  const values = extractStoredBits(words, layout);
  if (palette) return applyPalette(values, palette.colours, palette.firstIndex);
  return isYbr ? convertYCbCrToRgb(values) : values;
}

export function finishNativeFrame(words: FrameSamples, layout: PixelLayout): FrameSamples {
  const { width, height, channels, planar, photometric } = layout;
  const isSubsampled = words.length < width * height * channels;
  return convertStoredFrame(
    isSubsampled ? upsampleChroma(words) : transposeSamples(words, planar ? channels : 1),
    layout,
    photometric.startsWith('YBR'),
  );
}

export async function decodeFrame({
  codec,
  stream,
  layout,
}: {
  codec: Codec;
  stream: Uint8Array;
  layout: PixelLayout;
}) {
  const words = await DECODERS[codec]({ ...layout, stream, isRgb: layout.photometric === 'RGB' });
  // The JPEG decoder outputs RGB, and the JPEG 2000 decoder inverts its own colour transforms.
  const isYbr = codec !== 'jpeg' && layout.photometric.startsWith('YBR_FULL');
  return convertStoredFrame(words, codec === 'rle' ? layout : { ...layout, highBit: layout.bitsStored - 1 }, isYbr);
}
