import type { ExtraAxis, StackInfo, Vector } from '../../data/stack.ts';
import type { ByteSource } from '../../util/bytes.ts';
import { createSpaceAxis, createTimeAxis, isTimeUnit } from './axes.ts';
import type { Encoding, ReadContext, WriteContext } from './format.ts';
import {
  computeVectorLength,
  createPlacement,
  type DirectedAxis,
  getAllAxes,
  RAS_SIGNS,
  scaleVector,
  warnOfDefaultStep,
} from './placement.ts';
import {
  createSpacing,
  describeStack,
  getBytesPerSample,
  getMmPerUnit,
  getSampleType,
  keepIfPositive,
  roundStep,
  type StoredType,
} from './samples.ts';
import {
  createTextHeaderEncoding,
  isTrackingLine,
  openStoredFrames,
  parseNumbers,
  readLines,
  readProbeAxes,
  readSequenceAxis,
  type StoredData,
  type TextHeader,
} from './text-header.ts';

/** The first name of each type is used for writing. Any name may have the suffix `_t`. */
const TYPE_NAMES: Partial<Record<StoredType, string[]>> = {
  uint8: ['uint8', 'uchar', 'unsigned char'],
  int8: ['int8', 'signed char'],
  uint16: ['uint16', 'ushort', 'unsigned short', 'unsigned short int'],
  int16: ['int16', 'short', 'short int', 'signed short', 'signed short int'],
  uint32: ['uint32', 'uint', 'unsigned int'],
  int32: ['int32', 'int', 'signed int'],
  uint64: ['uint64', 'ulonglong', 'unsigned long long', 'unsigned long long int'],
  int64: ['int64', 'longlong', 'long long', 'long long int', 'signed long long', 'signed long long int'],
  float32: ['float'],
  float64: ['double'],
};

const ENCODINGS: [RegExp, StoredData['encoding']][] = [
  [/^raw$/, 'raw'],
  [/^(gz|gzip)$/, 'compressed'],
  [/^(ascii|text|txt)$/, 'text'],
];

const SPACE_SIGNS: [RegExp, Vector][] = [
  [/^(ras|right-anterior)/, RAS_SIGNS],
  [/^(las|left-anterior)/, [1, -1, 1]],
];

/** Returns the field name in lower case without spaces, or undefined for a comment or a `key:=value` line. */
const parseFieldName = (line: string) => /^([a-z ]+):(?!=)/i.exec(line)?.[1]?.toLowerCase().replaceAll(' ', '');

/** Parses a list of `(x,y,z)` vectors, in which `none` becomes undefined. */
const parseVectors = (text: string) =>
  Array.from(text.matchAll(/none|\(([^()]*)\)/g), ([, values]) => values?.split(',').map(Number));

const parseQuotedStrings = (text: string) => Array.from(text.matchAll(/"([^"]*)"/g), ([, word]) => word as string);

type FieldGetter = (name: string) => string;

function readStoredType(getField: FieldGetter): StoredType {
  const typeName = getField('type').replace(/_t$/, '');
  const storedType = (Object.keys(TYPE_NAMES) as StoredType[]).find((type) => TYPE_NAMES[type]?.includes(typeName));
  if (!storedType) throw new Error('the "type" field is missing or not supported; use an integer or a float type');
  return storedType;
}

const UNSPECIFIED_KINDS = ['', 'none', '???'];
const SAMPLED_KINDS = [...UNSPECIFIED_KINDS, 'domain', 'space', 'time', 'list'];

/** Steps come from `space directions` in `space units`, or else from `spacings` in `units`. */
function readAxes(getField: FieldGetter, sizes: number[], firstIndex: number): DirectedAxis[] {
  const [kinds, spacings] = [getField('kinds').split(/\s+/), parseNumbers(getField('spacings'))];
  const [units, spaceUnits, labels] = ['units', 'spaceunits', 'labels'].map((name) =>
    parseQuotedStrings(getField(name)),
  );
  const directions = parseVectors(getField('spacedirections'));
  let spatialCount = 0;
  return sizes.slice(firstIndex).map((size, position): DirectedAxis => {
    const axis = firstIndex + position;
    const [kind = '', vector] = [kinds[axis], directions[axis]];
    const component = vector?.findIndex((value) => value !== 0) ?? 0;
    const unit = (vector ? spaceUnits?.[component] : units?.[axis]) ?? '';
    const step = roundStep(computeVectorLength(vector ?? [spacings[axis] ?? 0]));
    const isAlongTime = component === 3 && /(time|[rl][ap]st)$/.test(getField('space'));
    if (kind === 'time' || isAlongTime || isTimeUnit(unit) || labels?.[axis] === 'time') {
      return createTimeAxis(size, step, unit);
    }
    if (!SAMPLED_KINDS.includes(kind)) return { size, kind: 'channel', step: null };
    const isSpatial = vector ? component < 3 : kind === 'space' || position < 3 || getMmPerUnit(unit) > 0;
    if (!isSpatial || spatialCount++ >= 3 || !(step || kind === 'space')) return { size, step };
    const unitMm = unit ? getMmPerUnit(unit) : 1;
    return {
      ...createSpaceAxis(size, step && step * unitMm),
      direction: vector && scaleVector(vector.slice(0, 3), unitMm),
    };
  });
}

function parseStackInfo(getField: FieldGetter, lines: string[]): StackInfo {
  const sampleType = getSampleType(readStoredType(getField));
  const sizes = parseNumbers(getField('sizes'));
  if (sizes.length !== Number(getField('dimension')) || sizes.length > 16)
    throw new Error(
      `"sizes" has ${sizes.length} values; the count must equal "dimension" (${Number(getField('dimension'))}) and be at most 16`,
    );
  const [firstKind = ''] = getField('kinds').split(/\s+/);
  if (['list', 'complex'].includes(firstKind) || (firstKind === 'time' && sizes.length > 2)) {
    throw new Error(`the first axis is of kind ${firstKind}; it must be x or colour, with frames on the last axes`);
  }
  const [firstSize = 0, directions] = [sizes[0], parseVectors(getField('spacedirections'))];
  const looksLikeChannels =
    directions.length > 0 ? !directions[0] : firstSize <= 4 && !keepIfPositive(parseNumbers(getField('spacings'))[0]);
  const isGuessed = sizes.length > 2 && UNSPECIFIED_KINDS.includes(firstKind) && looksLikeChannels;
  const hasChannels = isGuessed || (sizes.length > 2 && !SAMPLED_KINDS.includes(firstKind));

  const [x, y, ...otherAxes] = readAxes(getField, sizes, Number(hasChannels));
  const sequence = otherAxes.length === 1 ? readSequenceAxis(lines, otherAxes[0]?.size ?? 1) : undefined;
  const extraAxes: DirectedAxis[] = sequence ? [sequence] : otherAxes;
  const [origin = []] = parseVectors(getField('spaceorigin'));
  const [, signs] = SPACE_SIGNS.find(([name]) => name.test(getField('space'))) ?? [];
  const steps = [x, y, extraAxes.find(({ direction }) => direction)].map((axis) => axis?.direction);
  return describeStack({
    ...{ width: x?.size ?? 0, height: y?.size ?? 1, channels: hasChannels ? firstSize : 1, sampleType },
    extraAxes: extraAxes.map(({ direction, ...axis }): ExtraAxis => axis),
    spacingMm: x?.kind === 'space' && y?.kind === 'space' ? createSpacing(x.step, y.step) : null,
    placement: createPlacement(
      scaleVector(origin, getMmPerUnit(parseQuotedStrings(getField('spaceunits'))[0] || 'mm')),
      steps,
      signs,
    ),
    warnings:
      isGuessed && firstSize > 1
        ? [
            `the first axis, of size ${firstSize}, has no kind and is read as channels; add a "kinds" field to override this`,
          ]
        : [],
    ...readProbeAxes(lines),
    ...(lines.some((line) => /^Segment\d+_\w+:=/.test(line)) && { isSegmentation: true }),
  });
}

export async function readStack(source: ByteSource, context: ReadContext) {
  const { lines, end } = await readLines(source, (line) => line === '');
  const fields = new Map(lines.map((line) => [parseFieldName(line), line.slice(line.indexOf(':') + 1).trim()]));
  const getField = (name: string) => fields.get(name)?.toLowerCase() ?? '';
  const info = parseStackInfo(getField, lines);
  const [, encoding] = ENCODINGS.find(([name]) => name.test(getField('encoding'))) ?? [];
  if (!encoding) throw new Error('the "encoding" field is missing or not supported; use raw, gzip or ascii');
  if (Number(getField('lineskip')) !== 0) throw new Error('a line skip is not supported');
  if (
    encoding !== 'text' &&
    getBytesPerSample(info.sampleType) > 1 &&
    !['little', 'big'].includes(getField('endian'))
  ) {
    throw new Error('the "endian" field must be little or big');
  }
  const stored = {
    encoding,
    littleEndian: getField('endian') !== 'big',
    storedType: readStoredType(getField),
    headerEnd: end,
    skipBytes: Number(getField('byteskip')),
    dataFile: fields.get('datafile'),
  };
  const getHeader = (): TextHeader => ({ lines, storedType: stored.storedType });
  return { info, header: getHeader, frames: await openStoredFrames(source, info, stored, context) };
}

function getKindName({ kind }: ExtraAxis, index: number): string {
  if (kind === 'time' || kind === 'channel') return kind === 'time' ? 'time' : 'vector';
  return kind === 'space' || index < 3 ? 'domain' : 'list';
}

const quoteString = (word = '') => `"${word}"`;

function formatHeaderLines(info: StackInfo): string[] {
  const { channels, sampleType, placement } = info;
  const axes = getAllAxes(info);
  const joinAxes = (forChannels: string | number, format: (axis: DirectedAxis, index: number) => string | number) =>
    [...(channels > 1 ? [forChannels] : []), ...axes.map(format)].join(' ');
  const lines = [
    'NRRD0004',
    `type: ${TYPE_NAMES[sampleType]?.[0]}`,
    `dimension: ${axes.length + Number(channels > 1)}`,
    `sizes: ${joinAxes(channels, ({ size }) => size)}`,
    `kinds: ${joinAxes(['vector', 'RGB-color', 'RGBA-color'][channels - 2] ?? '', getKindName)}`,
  ];
  // ITK reads a time series with a placement only if time is a dimension of its space.
  const time = placement && axes.find(({ kind, step }) => kind === 'time' && step);
  const getUnit = ({ kind, unit }: ExtraAxis) => (kind === 'space' ? 'mm' : unit);
  if (placement) {
    const rank = Math.min(3, axes.length);
    const formatVector = (vector: number[], timeStep: number | null = 0) =>
      `(${[...vector.slice(0, rank), ...(time ? [timeStep] : [])].join(',')})`;
    const formatDirection = (axis: DirectedAxis) =>
      axis === time ? formatVector([0, 0, 0], time.step) : axis.direction ? formatVector(axis.direction) : 'none';
    lines.push(
      rank === 3 ? `space: left-posterior-superior${time ? '-time' : ''}` : 'space dimension: 2',
      `space directions: ${joinAxes('none', formatDirection)}`,
      `space origin: ${formatVector(placement.origin)}`,
      `space units: ${[...Array(rank).fill('mm'), ...(time ? [time.unit] : [])].map(quoteString).join(' ')}`,
    );
  }
  const hasSpacing = (axis: DirectedAxis) => axis.step && !axis.direction && axis !== time;
  if (axes.some(hasSpacing)) {
    lines.push(
      `spacings: ${joinAxes('nan', (axis) => (hasSpacing(axis) ? `${axis.step}` : 'nan'))}`,
      `units: ${joinAxes(quoteString(), (axis) => quoteString(hasSpacing(axis) ? getUnit(axis) : ''))}`,
    );
  }
  return lines;
}

const STALE_FIELDS = ['encoding', 'endian', 'datafile', 'byteskip', 'lineskip', 'min', 'max'];
/** The fields that describe the samples and their geometry, and contain only numbers or enumerated values. */
const STRUCTURAL_FIELDS = new Set([
  ...[
    'type',
    'dimension',
    'sizes',
    'kinds',
    'spacings',
    'thicknesses',
    'centers',
    'centerings',
    'axismins',
    'axismaxs',
  ],
  ...['space', 'spacedimension', 'spacedirections', 'spaceorigin', 'measurementframe', 'oldmin', 'oldmax'],
]);

/** Removes comments, key-value pairs and text fields. Units and labels are retained only if they are recognised. */
function redactLines([magic = '', ...lines]: string[]): string[] {
  const isKnownWord = (word: string) => getMmPerUnit(word) > 0 || isTimeUnit(word) || /^(time|x|y|z)$/i.test(word);
  const redacted = lines.flatMap((line) => {
    const name = parseFieldName(line) ?? '';
    if (!['units', 'spaceunits', 'labels'].includes(name)) {
      return STRUCTURAL_FIELDS.has(name) || isTrackingLine(line) ? line : [];
    }
    const words = parseQuotedStrings(line).map((word) => quoteString(isKnownWord(word) ? word : ''));
    return `${line.split(':', 1)[0]}: ${words.join(' ')}`;
  });
  return [magic.slice(0, 'NRRD0004'.length), ...redacted];
}

export function createEncoding(info: StackInfo, { description, header, redact }: WriteContext): Encoding {
  const source = header as TextHeader | undefined;
  const inherited = (source && redact ? redactLines(source.lines) : source?.lines)
    ?.filter((line) => line && !STALE_FIELDS.includes(parseFieldName(line) ?? ''))
    // Some readers recognise only lower-case field names.
    .map((line) => (parseFieldName(line) ? line.replace(/^[^:]+/, (name) => name.toLowerCase()) : line));
  const lines = [
    ...(inherited ?? formatHeaderLines(info)),
    'endian: little',
    'encoding: raw',
    `# Speckless: ${description}`,
    '',
  ];
  return {
    ...createTextHeaderEncoding(lines, source?.storedType ?? info.sampleType),
    warnings: !source && info.placement ? warnOfDefaultStep(info) : [],
  };
}
