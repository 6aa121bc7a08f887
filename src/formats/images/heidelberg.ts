// Heidelberg Engineering's raw export from the Spectralis: a header, the fundus image, and then each B-scan after a
// header of its own. Samples are linear float32 intensities from 0 to 1. All values are little-endian.
import type { StackInfo } from '../../data/stack.ts';
import {
  type ByteSource,
  concatBytes,
  createDataView,
  createTruncatedFileError,
  readExactBytes,
  viewBytes,
} from '../../util/bytes.ts';
import { createSpaceAxis } from './axes.ts';
import type { Encoding, WriteContext } from './format.ts';
import { createSpacing, decodeSamples, describeStack, getFrameBytes, MAX_FRAME_BYTES } from './samples.ts';

const HEADER_BYTES = 2048;
/** Byte offsets in the header. */
const FIELDS = {
  width: 12,
  frames: 16,
  height: 20,
  scaleX: 24,
  distance: 32,
  scaleZ: 40,
  fundusWidth: 48,
  fundusHeight: 52,
  scanPattern: 96,
  frameHeaderBytes: 100,
};
/** The byte ranges of the exam time; of the identifiers, birth date and visit date; and of the rest after the grid fields. */
const IDENTIFYING_RANGES = [
  [88, 96],
  [104, 208],
  [216, HEADER_BYTES],
] as const;
/** The scan patterns whose B-scans are parallel: volume and fast volume. */
const VOLUME_PATTERNS = [3, 4];
/** The largest float32 marks a sample that was not measured. */
const INVALID_SAMPLE = 3.4028234663852886e38;

interface SourceLayout {
  source: ByteSource;
  firstFrameOffset: number;
  frameHeaderBytes: number;
}

export async function readStack(source: ByteSource) {
  const view = createDataView(await readExactBytes(source, 0, HEADER_BYTES));
  const readCount = (name: keyof typeof FIELDS) => view.getUint32(FIELDS[name], true);
  const readMm = (name: keyof typeof FIELDS) => view.getFloat64(FIELDS[name], true);
  const frames = readCount('frames');
  const isVolume = VOLUME_PATTERNS.includes(readCount('scanPattern'));
  const info = describeStack({
    ...{ width: readCount('width'), height: readCount('height'), frames, channels: 1, sampleType: 'float32' },
    spacingMm: createSpacing(readMm('scaleX'), readMm('scaleZ')),
    extraAxes: frames > 1 && isVolume ? [createSpaceAxis(frames, readMm('distance'))] : undefined,
    padding: [INVALID_SAMPLE, INVALID_SAMPLE],
    modality: 'oct',
  });
  const frameHeaderBytes = readCount('frameHeaderBytes');
  const firstFrameOffset = HEADER_BYTES + readCount('fundusWidth') * readCount('fundusHeight');
  const recordBytes = frameHeaderBytes + getFrameBytes(info);
  if (firstFrameOffset + frames * recordBytes > source.size) throw createTruncatedFileError();
  const layout: SourceLayout = { source, firstFrameOffset, frameHeaderBytes };
  async function* readFrames() {
    for (let index = 0; index < frames; index++) {
      const byteOffset = firstFrameOffset + index * recordBytes + frameHeaderBytes;
      yield decodeSamples(await readExactBytes(source, byteOffset, getFrameBytes(info)), 'float32');
    }
  }
  return { info, header: () => layout, frames: readFrames };
}

/** Copies everything but the samples from the source, which must remain open. A retina identifies its owner. */
export async function createEncoding(info: StackInfo, { header, redact }: WriteContext): Promise<Encoding> {
  const { source, firstFrameOffset, frameHeaderBytes } = header as SourceLayout;
  const recordBytes = frameHeaderBytes + getFrameBytes(info);
  const endOffset = firstFrameOffset + info.frames * recordBytes;
  if (Math.max(firstFrameOffset, frameHeaderBytes, source.size - endOffset) > MAX_FRAME_BYTES)
    throw new RangeError('the data between the B-scans exceeds the limit of 1 GiB');
  const head = await readExactBytes(source, 0, firstFrameOffset);
  if (redact) for (const [start, end] of [...IDENTIFYING_RANGES, [HEADER_BYTES]]) head.fill(0, start, end);
  let frameIndex = 0;
  return {
    head,
    async frame(frame) {
      const record = concatBytes([new Uint8Array(frameHeaderBytes), viewBytes(frame)]);
      record.set(await readExactBytes(source, firstFrameOffset + frameIndex++ * recordBytes, frameHeaderBytes));
      return record;
    },
    // The thickness grids follow the last B-scan.
    tail: [await readExactBytes(source, endOffset, source.size - endOffset)],
  };
}
