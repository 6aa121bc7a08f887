// Code shared by NRRD and MetaImage: a text header, followed by data in the same file or in a sibling file.
import { type ExtraAxis, SAMPLE_ARRAYS, type StackInfo } from '../../data/stack.ts';
import {
  type ByteSource,
  createMemorySource,
  decodeUtf8,
  encodeUtf8,
  readExactBytes,
  sliceSource,
  viewBytes,
} from '../../util/bytes.ts';
import { computeIntervals, createSampledAxis, createTimeAxis } from './axes.ts';
import { checkInflatedEnd, createInflatingSource } from './deflate.ts';
import type { Encoding, ReadContext } from './format.ts';
import { createRawFrameReader, encodeSamples, getFrameBytes, getNumericKind, type StoredType } from './samples.ts';

/** Tracked sequences have several lines for each frame. */
const MAX_TEXT_BYTES = 2 ** 26;
const NEWLINE = 10;

/** Reads lines until `isLast` returns true or the file ends. `end` is the byte offset after the last line. */
export async function readLines(source: ByteSource, isLast: (line: string) => boolean) {
  const lines: string[] = [];
  let end = 0;
  for (let window = 2 ** 14; end < source.size; window *= 2) {
    if (end + window / 2 > MAX_TEXT_BYTES) throw new RangeError('the header exceeds the limit of 64 MiB');
    const [start, bytes] = [end, await source.read(end, window)];
    while (end - start < bytes.length) {
      const newline = bytes.indexOf(NEWLINE, end - start);
      if (newline < 0 && bytes.length === window) break;
      const stop = newline < 0 ? bytes.length : newline + 1;
      const line = decodeUtf8(bytes.subarray(end - start, stop)).trim();
      if (line.includes('\0') || lines.length === 2 ** 20) throw new Error('the text header is not terminated');
      lines.push(line);
      end = start + stop;
      if (isLast(line)) return { lines, end };
    }
  }
  return { lines, end };
}

/** Parses whitespace-separated numbers. A non-numeric token becomes NaN. */
export const parseNumbers = (text = '') => text.match(/\S+/g)?.map(Number) ?? [];

/** The header that an output inherits from a source of the same format. */
export interface TextHeader {
  lines: string[];
  storedType: StoredType;
}

/** Reads the time axis of a PLUS toolkit tracked sequence. The step is the mean interval between its timestamps. */
export function readSequenceAxis(lines: string[], size: number): ExtraAxis | undefined {
  const seconds = lines.flatMap((line) => /^Seq_Frame\d+_Timestamp\s*:?=\s*(\S+)$/i.exec(line)?.slice(1) ?? []);
  if (size < 2 || seconds.length !== size) return undefined;
  return createSampledAxis(computeIntervals(seconds.map(Number)), (step) => createTimeAxis(size, step, 's'));
}

/** The PLUS toolkit names the probe axis along x first. F (far) and N (near) are depth. */
export const readProbeAxes = (lines: string[]): Pick<StackInfo, 'axes'> =>
  lines.some((line) => /^Ultrasound ?Image ?Orientation\s*:?=\s*[FN][MU]/i.test(line)) ? { axes: 'yxz' } : {};

const TRACKING_LINES = [
  /^Seq_Frame\d+_\w*(Transform|Timestamp|FrameNumber)\s*:?=[-+\d.e\s]*$/i,
  /^Seq_Frame\d+_\w*Status\s*:?=\s*(OK|INVALID|MISSING|OUT_OF_VIEW)$/i,
  /^Ultrasound ?Image ?Orientation\s*:?=\s*[UMNF]{2}[AD]?$/i,
  /^Ultrasound ?Image ?Type\s*:?=\s*(BRIGHTNESS|RGB_COLOR|RF_REAL|RF_IQ_LINE|RF_I_LINE_Q_LINE)$/i,
];

/** Matches the lines of a tracked sequence that contain only numbers or enumerated values, which redaction retains. */
export const isTrackingLine = (line: string) => TRACKING_LINES.some((pattern) => pattern.test(line));

export interface StoredData {
  encoding: 'raw' | 'compressed' | 'text';
  storedType: StoredType;
  littleEndian: boolean;
  headerEnd: number;
  /**
   * The number of bytes before raw data. -1 means that the data ends the file, and is accepted only if no bytes precede
   * it.
   */
  skipBytes: number;
  /** The data file's name, if the header is detached. */
  dataFile?: string;
}

/** Rejects paths outside the header's directory, and hidden files. */
function openDataFile(name: string, { openSiblingFile }: ReadContext): Promise<ByteSource> {
  const fileName = name.replace(/^\.\//, '');
  if (/^LIST\b|%\d*d.* \d/.test(fileName)) throw new Error('data in several files is not supported; save it as one');
  if (!/^[^./\\:][^/\\:]*$/.test(fileName))
    throw new Error('the data file must be a plain name, in the same directory as the header');
  if (!openSiblingFile) throw new Error('the data is in a separate file, which was not provided');
  return openSiblingFile(fileName);
}

async function parseText(data: ByteSource, info: StackInfo): Promise<Uint8Array> {
  if (data.size > MAX_TEXT_BYTES)
    throw new RangeError(`the text data (${data.size} bytes) exceeds the limit of 64 MiB`);
  const words = decodeUtf8(await readExactBytes(data, 0, data.size)).match(/[^\s,]+/g) ?? [];
  const count = info.frames * info.width * info.height * info.channels;
  if (words.length !== count) throw new Error(`the data has ${words.length} values, but the header requires ${count}`);
  const values = new SAMPLE_ARRAYS[info.sampleType](count);
  for (const [index, word] of words.entries()) {
    values[index] = Number(word.replace(/inf$/i, 'Infinity'));
    const fits =
      getNumericKind(info.sampleType) === 'float'
        ? !Number.isNaN(values[index]) || /nan$/i.test(word)
        : values[index] === Number(word);
    if (!fits) throw new Error(`value ${index + 1} is not a number of type ${info.sampleType}`);
  }
  return viewBytes(values);
}

export async function openStoredFrames(source: ByteSource, info: StackInfo, stored: StoredData, context: ReadContext) {
  const { encoding, storedType, littleEndian, headerEnd, skipBytes, dataFile } = stored;
  const shape = { ...info, sampleType: storedType };
  if (!Number.isInteger(skipBytes) || skipBytes < -1 || (skipBytes > 0 && encoding !== 'raw')) {
    throw new Error(`skipping ${skipBytes} bytes before ${encoding} data is not supported`);
  }
  const payload = dataFile === undefined ? sliceSource(source, headerEnd) : await openDataFile(dataFile, context);
  const data = sliceSource(payload, Math.max(0, skipBytes));
  if (encoding === 'text') {
    const parsed = createMemorySource(await parseText(data, info));
    return createRawFrameReader(info, { open: () => parsed, offset: 0, littleEndian: true });
  }
  if (encoding === 'compressed') {
    return createRawFrameReader(shape, {
      open: () => createInflatingSource(data),
      offset: 0,
      littleEndian,
      checkEnd: checkInflatedEnd,
    });
  }
  const expectedBytes = info.frames * getFrameBytes(shape);
  // Some writers end a file with a line break.
  if (data.size < expectedBytes || data.size > expectedBytes + (dataFile === undefined ? 2 : 0)) {
    throw new Error(
      `the data (${data.size} bytes) is ${data.size < expectedBytes ? 'shorter' : 'longer'} than the ${expectedBytes} bytes that the header declares`,
    );
  }
  return createRawFrameReader(shape, { open: () => data, offset: 0, littleEndian });
}

/** The data is always attached to the header, so that the output is a single file that is published atomically. */
export const createTextHeaderEncoding = (lines: string[], storedType: StoredType): Encoding => ({
  head: encodeUtf8(`${lines.join('\n')}\n`),
  frame: (frame) => encodeSamples(frame, storedType),
});
