import { type ExtraAxis, NotAnImageError, type StackInfo } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { createSpaceAxis, createTimeAxis, describeAxes, isTimeUnit } from './axes.ts';
import type { Encoding, ReadContext, WriteContext } from './format.ts';
import { computeVectorLength, createPlacement, getAllAxes, scaleVector, warnOfDefaultStep } from './placement.ts';
import { createSpacing, describeStack, getMmPerUnit, getSampleType, roundStep, type StoredType } from './samples.ts';
import {
  createTextHeaderEncoding,
  isTrackingLine,
  openStoredFrames,
  parseNumbers,
  readLines,
  readProbeAxes,
  readSequenceAxis,
  type TextHeader,
} from './text-header.ts';

/** The first name of each type is used for writing. MetaIO's LONG types are 32-bit. */
const TYPE_NAMES: Partial<Record<StoredType, string[]>> = {
  uint8: ['UCHAR'],
  int8: ['CHAR'],
  uint16: ['USHORT'],
  int16: ['SHORT'],
  uint32: ['UINT', 'ULONG'],
  int32: ['INT', 'LONG'],
  uint64: ['ULONG_LONG'],
  int64: ['LONG_LONG'],
  float32: ['FLOAT'],
  float64: ['DOUBLE'],
};

/** The `AxisUnits` value for a step with an unknown unit. */
const NO_UNIT = 'none';

const parseFieldName = (line: string) => /^(\w+)\s*=/.exec(line)?.[1]?.toLowerCase() ?? '';

/** Returns the value of the first of `names` that is present. The names are synonyms for one field. */
type FieldGetter = (...names: string[]) => string | undefined;

function readStoredType(getField: FieldGetter): StoredType {
  const [, typeName = ''] = /^MET_(\w+?)(_ARRAY)?$/.exec(getField('elementtype')?.toUpperCase() ?? '') ?? [];
  const storedType = (Object.keys(TYPE_NAMES) as StoredType[]).find((type) => TYPE_NAMES[type]?.includes(typeName));
  if (!storedType) throw new Error('ElementType is missing or not supported; use an integer or a float type');
  return storedType;
}

/**
 * MetaIO has no field for an axis's kind or unit. `Kinds` is a PLUS toolkit extension, and `AxisUnits` a Speckless one.
 */
function readAxes(getField: FieldGetter, sizes: number[], spacings: number[], unitMm: number): ExtraAxis[] {
  const [kinds = [], units = []] = ['kinds', 'axisunits'].map((name) => getField(name)?.toLowerCase().split(/\s+/));
  return sizes.map((size, axis) => {
    const [kind = 'domain', unit = '', spacing] = [kinds[axis], units[axis], spacings[axis]];
    // The format cannot omit a single step, so an unknown step is stored as 1.
    const isDefault = spacing === 1 && (unit === NO_UNIT || (!unit && kind !== 'domain'));
    const step = isDefault ? null : roundStep(spacing);
    if (kind === 'time' || isTimeUnit(unit)) return createTimeAxis(size, step, unit);
    if (kind === 'vector') return { size, kind: 'channel', step: null };
    return axis < 3 && step ? createSpaceAxis(size, step * unitMm) : { size, step };
  });
}

function parseStackInfo(getField: FieldGetter, lines: string[]): StackInfo {
  const sampleType = getSampleType(readStoredType(getField));
  const sizes = parseNumbers(getField('dimsize'));
  const rank = sizes.length;
  if (rank !== Number(getField('ndims')) || rank > 16)
    throw new Error(
      `DimSize has ${rank} values; the count must equal NDims (${Number(getField('ndims'))}) and be at most 16`,
    );
  const spacings = parseNumbers(getField('elementspacing', 'elementsize'));
  if (spacings.some(Number.isNaN)) throw new Error('ElementSpacing is not a list of numbers with decimal points');
  const unitMm = getMmPerUnit(getField('distanceunits') ?? '') || 1;
  const [x, y, ...extraAxes] = readAxes(getField, sizes, spacings, unitMm);
  if (rank === 3) extraAxes[0] = readSequenceAxis(lines, sizes[2] as number) ?? (extraAxes[0] as ExtraAxis);
  const origin = scaleVector(parseNumbers(getField('offset', 'position', 'origin')), unitMm);
  const matrix = parseNumbers(getField('transformmatrix', 'rotation', 'orientation'));
  // Each row of the matrix is one axis's direction.
  const steps = sizes.slice(0, (extraAxes[0]?.kind ?? 'space') === 'space' ? 3 : 2).map((_, axis) => {
    const direction =
      matrix.length > 0
        ? matrix.slice(axis * rank, (axis + 1) * rank)
        : sizes.map((_, other) => Number(other === axis));
    return scaleVector(direction, unitMm * (spacings[axis] ?? 1));
  });
  return describeStack({
    ...{ width: x?.size ?? 0, height: y?.size ?? 1, sampleType, extraAxes },
    ...readProbeAxes(lines),
    channels: Number(getField('elementnumberofchannels') ?? 1),
    spacingMm: createSpacing(x?.step, y?.step),
    placement: origin.length + matrix.length > 0 ? createPlacement(origin, steps) : undefined,
  });
}

export async function readStack(source: ByteSource, context: ReadContext) {
  const { lines, end } = await readLines(source, (line) => parseFieldName(line) === 'elementdatafile');
  const fields = new Map(lines.map((line) => [parseFieldName(line), line.slice(line.indexOf('=') + 1).trim()]));
  const getField: FieldGetter = (...names) =>
    names.map((name) => fields.get(name)).find((value) => value !== undefined);
  const getFlag = (fallback: string, ...names: string[]) => /^[t1]/i.test(getField(...names) ?? fallback);
  if (!/^image$/i.test(getField('objecttype') ?? 'image'))
    throw new NotAnImageError('a MetaIO object whose ObjectType is not Image');
  const dataFile = getField('elementdatafile');
  if (!dataFile) throw new Error('the header ends before ElementDataFile');
  const info = parseStackInfo(getField, lines);
  const stored = {
    encoding: getFlag('true', 'binarydata') ? (getFlag('false', 'compresseddata') ? 'compressed' : 'raw') : 'text',
    littleEndian: !getFlag('false', 'binarydatabyteordermsb', 'elementbyteordermsb'),
    storedType: readStoredType(getField),
    headerEnd: end,
    skipBytes: Number(getField('headersize') ?? 0),
    dataFile: /^local$/i.test(dataFile) ? undefined : dataFile,
  } as const;
  const getHeader = (): TextHeader => ({ lines, storedType: stored.storedType });
  return { info, header: getHeader, frames: await openStoredFrames(source, info, stored, context) };
}

const KIND_NAMES = { space: 'domain', time: 'time', channel: 'vector' };

function formatHeaderLines(info: StackInfo): string[] {
  const { channels, sampleType, placement } = info;
  const axes = getAllAxes(info);
  const matrix = axes.flatMap(({ direction }, axis) =>
    axes.map((_, other) =>
      direction ? (direction[other] ?? 0) / computeVectorLength(direction) : Number(axis === other),
    ),
  );
  const offset = axes.map((_, axis) => placement?.origin[axis] ?? 0);
  const kinds = axes.map(({ kind }) => (kind ? KIND_NAMES[kind] : 'list'));
  const units = axes.map(({ kind, step, unit }) => (kind === 'space' && step ? 'mm' : (unit ?? NO_UNIT)));
  const hasSteps = axes.some(({ step }) => step);
  return [
    'ObjectType = Image',
    `NDims = ${axes.length}`,
    `DimSize = ${axes.map(({ size }) => size).join(' ')}`,
    ...(hasSteps ? [`ElementSpacing = ${axes.map(({ step }) => step ?? 1).join(' ')}`] : []),
    ...(placement ? [`TransformMatrix = ${matrix.join(' ')}`, `Offset = ${offset.join(' ')}`] : []),
    ...(kinds.some((kind) => kind !== 'domain') ? [`Kinds = ${kinds.join(' ')}`] : []),
    ...(hasSteps && units.some((unit) => unit !== 'mm') ? [`AxisUnits = ${units.join(' ')}`] : []),
    `ElementNumberOfChannels = ${channels}`,
    `ElementType = MET_${TYPE_NAMES[sampleType]?.[0]}`,
  ];
}

const warnOfNonSpatialAxes = (info: StackInfo) =>
  describeAxes(getAllAxes(info).filter(({ kind }) => kind === 'time' || kind === 'channel')).map(
    (axis) => `MetaImage has no standard field for the source's ${axis}; other programs will read that axis as spatial`,
  );

const STALE_FIELDS = /^((binary|compressed)data.*|element(byteordermsb|datafile|min|max)|headersize|speckless|)$/;
/** The fields that describe the samples and their geometry. Any other field may contain free text. */
const STRUCTURAL_FIELDS = new Set([
  ...['objecttype', 'ndims', 'dimsize', 'kinds', 'axisunits', 'distanceunits', 'elementspacing', 'elementsize'],
  ...['offset', 'position', 'origin', 'transformmatrix', 'rotation', 'orientation', 'centerofrotation'],
  ...['anatomicalorientation', 'elementnumberofchannels', 'elementtype'],
  ...['elementtointensityfunctionslope', 'elementtointensityfunctionoffset'],
]);

export function createEncoding(info: StackInfo, { description, header, redact }: WriteContext): Encoding {
  const source = header as TextHeader | undefined;
  const inherited = source?.lines.filter((line) =>
    redact
      ? STRUCTURAL_FIELDS.has(parseFieldName(line)) || isTrackingLine(line)
      : !STALE_FIELDS.test(parseFieldName(line) || line),
  );
  const lines = [
    ...(inherited ?? formatHeaderLines(info)),
    ...['BinaryData = True', 'BinaryDataByteOrderMSB = False', 'CompressedData = False'],
    `Speckless = ${description}`,
    'ElementDataFile = LOCAL',
  ];
  return {
    ...createTextHeaderEncoding(lines, source?.storedType ?? info.sampleType),
    warnings: source ? [] : [...warnOfNonSpatialAxes(info), ...warnOfDefaultStep(info)],
  };
}
