import type { StackInfo } from '../../../data/stack.ts';
import { concatBytes, encodeUtf8, viewBytes } from '../../../util/bytes.ts';
import type { Encoding, WriteContext } from '../format.ts';
import { getBytesPerSample, getFrameBytes, getNumericKind } from '../samples.ts';
import type { TiffMetadata } from './calibration.ts';
import { encodeTiffMetadata } from './description.ts';
import { encodeDirectory, encodeWord, type Fields } from './directory.ts';

const SAMPLE_FORMATS = { uint: 1, int: 2, float: 3 };
const UNASSOCIATED_ALPHA = 2;

/**
 * The file contains the first directory, all pixel data, then the other directories, because ImageJ assumes that a
 * stack's pixel data is contiguous.
 */
function computeFileLayout(info: StackInfo, metadataFields: Fields, isBigTiff: boolean) {
  const { width, height, channels, sampleType, frames } = info;
  const start = isBigTiff
    ? concatBytes([encodeUtf8('II+\0\x08\0\0\0'), viewBytes(encodeWord(isBigTiff, 16))])
    : encodeUtf8('II*\0\x08\0\0\0');
  const encodePageDirectory = (index: number, offset: number, pixelsOffset: number, nextOffset: number) => {
    const fields: Fields = {
      ...metadataFields,
      ...(index > 0 && { description: undefined, software: undefined }),
      width: Uint32Array.of(width),
      height: Uint32Array.of(height),
      bitsPerSample: Array(channels).fill(8 * getBytesPerSample(sampleType)),
      compression: [1],
      photometric: [channels >= 3 ? 2 : info.inverted ? 0 : 1],
      stripOffsets: encodeWord(isBigTiff, pixelsOffset + index * getFrameBytes(info)),
      samplesPerPixel: [channels],
      rowsPerStrip: Uint32Array.of(height),
      stripByteCounts: encodeWord(isBigTiff, getFrameBytes(info)),
      planarConfiguration: [1],
      extraSamples: channels % 2 === 0 ? [UNASSOCIATED_ALPHA] : undefined,
      sampleFormat: Array(channels).fill(SAMPLE_FORMATS[getNumericKind(sampleType)]),
    };
    return encodeDirectory(fields, isBigTiff, offset, index + 1 < frames ? nextOffset : 0);
  };
  const pixelsOffset = start.length + encodePageDirectory(0, 0, 0, 0).length;
  const padding = new Uint8Array((frames * getFrameBytes(info)) % 2);
  const directoryBytes = encodePageDirectory(1, 0, 0, 0).length;
  const getDirectoryOffset = (index: number) =>
    pixelsOffset + frames * getFrameBytes(info) + padding.length + (index - 1) * directoryBytes;
  function* encodeTail() {
    let batch: Uint8Array[] = [padding];
    for (let index = 1; index < frames; index++) {
      if (
        batch.push(encodePageDirectory(index, getDirectoryOffset(index), pixelsOffset, getDirectoryOffset(index + 1))) <
        256
      )
        continue;
      yield concatBytes(batch);
      batch = [];
    }
    yield concatBytes(batch);
  }
  return {
    head: concatBytes([start, encodePageDirectory(0, start.length, pixelsOffset, getDirectoryOffset(1))]),
    tail: encodeTail(),
    fileBytes: getDirectoryOffset(frames),
  };
}

/** Encodes without compression, for speed. Files of 4 GiB or more are BigTIFF. */
export function createEncoding(info: StackInfo, { description, header, redact }: WriteContext): Encoding {
  const { fields: metadataFields, lostMetadata } = encodeTiffMetadata(
    info,
    description,
    header as TiffMetadata | undefined,
    redact,
  );
  const classic = computeFileLayout(info, metadataFields, false);
  const { head, tail } = classic.fileBytes < 2 ** 32 ? classic : computeFileLayout(info, metadataFields, true);
  return { head, frame: viewBytes, tail, lostMetadata };
}
