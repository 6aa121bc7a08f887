import type { ExtraAxis, Placement, StackInfo } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { createDataView, encodeUtf8, readExactBytes } from '../../util/bytes.ts';
import { assignPositions, createSpaceAxis, createTimeAxis, describeAxes, STANDARD_POSITIONS } from './axes.ts';
import { checkInflatedEnd, createInflatingSource } from './deflate.ts';
import type { Encoding, ReadContext, WriteContext } from './format.ts';
import { HEADER_BYTES, NiftiHeader } from './nifti-header.ts';
import { openPairFile } from './nifti-pair.ts';
import { createPlacement, getAllAxes, RAS_SIGNS, scaleVector, warnOfDefaultStep } from './placement.ts';
import {
  createRawFrameReader,
  createRescale,
  createSpacing,
  describeStack,
  encodeSamples,
  getBytesPerSample,
  getSampleType,
  roundStep,
  type StoredType,
} from './samples.ts';
import { hasBytesAt, isGzip } from './signatures.ts';

const DATATYPES: [code: number, StoredType, channels: number][] = [
  [2, 'uint8', 1],
  [4, 'int16', 1],
  [8, 'int32', 1],
  [16, 'float32', 1],
  [64, 'float64', 1],
  [128, 'uint8', 3],
  [256, 'int8', 1],
  [512, 'uint16', 1],
  [768, 'uint32', 1],
  [1024, 'int64', 1],
  [1280, 'uint64', 1],
  [2304, 'uint8', 4],
];

const MAX_EXTENSION_BYTES = 2 ** 26;
const MILLIMETRES = 2;
/** Indexed by the spatial unit code: unknown, metres, millimetres, microns. */
const MM_PER_UNIT = [1, 1000, 1, 1e-3];
/** Indexed by bits 3 to 5 of `xyzt_units`. Higher codes are spectral units. */
const TIME_UNITS = ['', 's', 'ms', 'us'];
const [LABEL_INTENTS, VECTOR_INTENT] = [[1002, 1003], 1007];

/** Reads the sform if present, and otherwise the qform, as nibabel does. */
function readPlacement(header: NiftiHeader, unitMm: number): Placement | undefined {
  const [qformCode = 0, sformCode = 0] = header.get('qformAndSformCodes');
  const getColumn = (index: number) =>
    scaleVector(
      header.get('srows').filter((_, elementIndex) => elementIndex % 4 === index),
      unitMm,
    );
  if (sformCode > 0) return createPlacement(getColumn(3), [0, 1, 2].map(getColumn), RAS_SIGNS);
  if (qformCode <= 0) return undefined;
  const [b = 0, c = 0, d = 0, ...origin] = header.get('quaternionAndOffset');
  const a = Math.sqrt(Math.max(0, 1 - b * b - c * c - d * d));
  const [handedness = 1, dx = 1, dy = 1, dz = 1] = header.get('pixdim');
  const steps = [
    scaleVector([a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)], dx * unitMm),
    scaleVector([2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)], dy * unitMm),
    scaleVector(
      [2 * (b * d + a * c), 2 * (c * d - a * b), a * a + d * d - b * b - c * c],
      (handedness < 0 ? -dz : dz) * unitMm,
    ),
  ];
  return createPlacement(scaleVector(origin, unitMm), steps, RAS_SIGNS);
}

function readDatatype(header: NiftiHeader) {
  const [datatype] = header.get('datatypeAndBits');
  const [, storedType, channels] = DATATYPES.find(([code]) => code === datatype) ?? [];
  if (!storedType || !channels) throw new Error(`NIfTI datatype ${datatype} is not supported; convert it to float32`);
  return { storedType, channels };
}

function parseStackInfo(header: NiftiHeader): StackInfo {
  const { storedType, channels } = readDatatype(header);
  const [rank = 0, ...dims] = header.get('dim');
  if (rank < 1 || rank > 7) throw new Error(`the NIfTI header is damaged: dim[0] is ${rank}, expected 1 to 7`);
  const [width = 0, height = 1, ...extraSizes] = dims.slice(0, rank);
  const [[units = 0], [intent = 0]] = [header.get('units'), header.get('intent')];
  const unitMm = MM_PER_UNIT[units & 7] ?? 1;
  const timeUnit = TIME_UNITS[(units >> 3) & 7];
  const placement = readPlacement(header, unitMm);
  const [x = 1, y = 1, ...steps] = header.get('pixdim').slice(1).map(Math.abs);
  // NIfTI cannot omit a step, so an unknown step is stored as 1 with no unit.
  const hasSpacing = (units & 7) !== 0 || placement || x !== 1 || y !== 1;
  const extraAxes = extraSizes.map((size, position): ExtraAxis => {
    const step = steps[position] as number;
    const declaredStep = step === 1 ? null : roundStep(step);
    if (position === STANDARD_POSITIONS.space && (hasSpacing || declaredStep))
      return createSpaceAxis(size, step * unitMm);
    if (position === STANDARD_POSITIONS.time && timeUnit !== undefined) {
      return createTimeAxis(size, timeUnit ? step : declaredStep, timeUnit);
    }
    if (position === STANDARD_POSITIONS.channel && intent !== 0) return { size, kind: 'channel', step: null };
    return { size, step: declaredStep };
  });
  const [slope, intercept] = header.get('slopeAndIntercept');
  return describeStack({
    ...{ width, height, channels, sampleType: getSampleType(storedType), extraAxes, placement },
    spacingMm: hasSpacing ? createSpacing(x * unitMm, y * unitMm) : null,
    rescale: createRescale(slope, intercept),
    ...(LABEL_INTENTS.includes(intent) && { isSegmentation: true }),
  });
}

async function detectCompression(source: ByteSource) {
  const gzipped = isGzip(await source.read(0, 3));
  return {
    open: () => (gzipped ? createInflatingSource(source) : source),
    checkEnd: gzipped ? checkInflatedEnd : undefined,
  };
}

/** Reads a single file, or the header of a NIfTI or Analyze pair. */
export async function readStack(source: ByteSource, context: ReadContext) {
  const file = await detectCompression(source);
  const start = await readExactBytes(file.open(), 0, HEADER_BYTES[1]);
  const version = hasBytesAt(start, 6, '2\0\r\n') ? 2 : 1;
  const littleEndian = createDataView(start).getInt32(0, true) === HEADER_BYTES[version];
  const readHeader = async (length: number) =>
    new NiftiHeader(await readExactBytes(file.open(), 0, length), version, littleEndian);
  const fixed = await readHeader(HEADER_BYTES[version]);
  const magic = String.fromCharCode(...fixed.get('magic'));
  const isSingleFile = magic === `n+${version}\0`;
  const isAnalyze = !isSingleFile && magic !== `ni${version}\0`;
  let header = isAnalyze ? fixed.convertFromAnalyze() : fixed;
  const info = parseStackInfo(header);
  const offset = Math.max(Math.floor(fixed.get('dataOffset')[0] as number), isSingleFile ? fixed.bytes.length + 4 : 0);
  if (!(offset <= MAX_EXTENSION_BYTES)) throw new RangeError('the header extensions exceed the limit of 64 MiB');
  const data = isSingleFile ? file : await detectCompression(await openPairFile('img', context));
  const stored = { ...info, sampleType: readDatatype(header).storedType };
  const frames = createRawFrameReader(stored, { ...data, offset, littleEndian });
  if (isSingleFile) header = await readHeader(offset);
  else if (!isAnalyze) header = new NiftiHeader(await file.open().read(0, MAX_EXTENSION_BYTES), version, littleEndian);
  return { info, frames, header: () => header.copy() };
}

function encodeNewHeader(info: StackInfo) {
  const { sampleType, channels, spacingMm, placement, rescale } = info;
  const allAxes = getAllAxes(info);
  const extraAxes = allAxes.slice(2);
  const positions = assignPositions(extraAxes);
  const rank = 3 + Math.max(-1, ...positions);
  if (rank > 7) throw new Error('NIfTI cannot hold over 7 axes; use .nrrd, .mha or .npy');
  const axes = [...allAxes.slice(0, 2), ...[0, 1, 2, 3, 4].map((position) => extraAxes[positions.indexOf(position)])];
  const [, , , time, channel] = axes;
  const version = allAxes.every(({ size }) => size < 2 ** 15) ? 1 : 2;
  const header = new NiftiHeader(new Uint8Array(HEADER_BYTES[version] + 4), version, true);
  const [code = 0] = DATATYPES.find(([, type, count]) => type === sampleType && count === channels) ?? [];
  header.set('headerBytes', [HEADER_BYTES[version]]);
  if (version === 2) header.bytes.set(encodeUtf8('\r\n\x1a\n'), 8);
  header.set('dim', [rank, ...axes.map((axis) => axis?.size ?? 1)]);
  header.set('pixdim', [1, ...axes.map((axis) => axis?.step ?? 1)]);
  header.set('datatypeAndBits', [code, 8 * channels * getBytesPerSample(sampleType)]);
  header.set('slopeAndIntercept', [rescale?.slope ?? 1, rescale?.intercept ?? 0]);
  header.set('units', [(spacingMm ? MILLIMETRES : 0) | (TIME_UNITS.indexOf(time?.unit ?? '') << 3)]);
  if (channel?.kind === 'channel') header.set('intent', [VECTOR_INTENT]);
  if (placement) {
    const columns = [...placement.steps, placement.origin];
    header.set('qformAndSformCodes', [0, 1]);
    header.set(
      'srows',
      RAS_SIGNS.flatMap((sign, row) => columns.map((vector) => sign * (vector[row] as number))),
    );
  }
  const displaced = extraAxes.filter(({ kind }, index) => kind && positions[index] !== STANDARD_POSITIONS[kind]);
  return { header, lostMetadata: describeAxes(displaced), warnings: warnOfDefaultStep(info) };
}

/** A NIfTI source's header is retained in its byte order. Redaction removes its text fields and extensions. */
export function createEncoding(info: StackInfo, context: WriteContext): Encoding {
  const source = context.header as NiftiHeader | undefined;
  const { header, ...messages } = source
    ? { header: context.redact ? source.redact() : source }
    : encodeNewHeader(info);
  header.set('magic', encodeUtf8(`n+${header.version}\0`));
  header.set('dataOffset', [header.bytes.length]);
  if (header.get('descrip')[0] === 0) header.set('descrip', encodeUtf8(context.description));
  const { storedType } = readDatatype(header);
  return { ...messages, head: header.bytes, frame: (frame) => encodeSamples(frame, storedType, header.littleEndian) };
}
