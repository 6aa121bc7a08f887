// Writes the pixel spacing and the extra axes as ImageJ, OME or tifffile metadata.
import type { ExtraAxis, SampleType, StackInfo } from '../../../data/stack.ts';
import { assignPositions, describeAxes, getExtraAxes, getTimeStep, isTimeUnit } from '../axes.ts';
import { getMmPerUnit, keepIfPositive, roundStep } from '../samples.ts';
import { CENTIMETRES, getImageJValue, isImageJ, isOme, SOFTWARE, type TiffMetadata } from './calibration.ts';
import type { Fields } from './directory.ts';

const IMAGEJ_VERSION = 'ImageJ=1.11a';
/** Indexed by `STANDARD_POSITIONS`. */
const AXIS_LETTERS = ['Z', 'T', 'C'] as const;
const OME_TYPES: Partial<Record<SampleType, string>> = { float32: 'float', float64: 'double' };

type AxesByLetter = Partial<Record<(typeof AXIS_LETTERS)[number], ExtraAxis>>;

/** The lines of an ImageJ description that contain only a number, a flag or an enumerated value. */
const STRUCTURAL_LINES = [
  /^(images|channels|slices|frames|spacing|finterval|fps|min|max|[xyz]origin|cf|c\d)=[-+\d.eE]+$/,
  /^(hyperstack|loop|zeroclip|inverty|8bitcolor)=(true|false)$/,
  /^mode=(composite|color|gr[ae]yscale)$/,
];

function redactImageJDescription(description: string): string {
  const lines = description.split(/\r?\n/).filter((line) => {
    const [, unit = ''] = /^[xyzt]?unit=(.*)$/.exec(line) ?? [];
    return STRUCTURAL_LINES.some((pattern) => pattern.test(line)) || getMmPerUnit(unit) > 0 || isTimeUnit(unit);
  });
  return [IMAGEJ_VERSION, ...lines, ''].join('\n');
}

const listTruthyEntries = (values: Record<string, unknown>) => Object.entries(values).filter(([, value]) => value);

function formatImageJDescription({ frames, spacingMm }: StackInfo, { Z, T, C }: AxesByLetter): string {
  const values = {
    ...{ images: frames, channels: C?.size, slices: Z?.size, frames: T?.size, hyperstack: true },
    ...{ mode: C && 'grayscale', unit: spacingMm && 'cm', zunit: !spacingMm && Z?.step && 'cm' },
    ...{ spacing: roundStep((Z?.step ?? 0) / 10), finterval: T && getTimeStep(T, 's') },
  };
  return [IMAGEJ_VERSION, ...listTruthyEntries(values).map((entry) => entry.join('=')), ''].join('\n');
}

/** Lengths are in micrometres and times in seconds, which are OME's default units. */
function formatOmeXml(info: StackInfo, { Z, T, C }: AxesByLetter, letters: string[]): string {
  const { width, height, channels, frames, sampleType, spacingMm } = info;
  const convertToMicrometres = (lengthMm?: number | null) => roundStep(1000 * (lengthMm ?? 0));
  const attributes = listTruthyEntries({
    DimensionOrder: `XY${[...new Set([...letters, ...AXIS_LETTERS])].join('')}`,
    Type: OME_TYPES[sampleType] ?? sampleType,
    ...{ SizeX: width, SizeY: height, SizeZ: Z?.size ?? 1, SizeC: (C?.size ?? 1) * channels, SizeT: T?.size ?? 1 },
    ...{ PhysicalSizeX: convertToMicrometres(spacingMm?.x), PhysicalSizeY: convertToMicrometres(spacingMm?.y) },
    ...{
      PhysicalSizeZ: convertToMicrometres(Z?.step),
      TimeIncrement: T && getTimeStep(T, 's'),
      Interleaved: channels > 1,
    },
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">',
    `<Image ID="Image:0"><Pixels ID="Pixels:0" ${attributes.map(([key, value]) => `${key}="${value}"`).join(' ')}>`,
    ...Array.from(
      { length: C?.size ?? 1 },
      (_, index) => `<Channel ID="Channel:0:${index}" SamplesPerPixel="${channels}"/>`,
    ),
    `<TiffData IFD="0" PlaneCount="${frames}"/></Pixels></Image></OME>`,
  ].join('');
}

/**
 * Uses tifffile's shape JSON if the axes have no kind or are too many. Otherwise uses ImageJ's format, which supports
 * only the order channel, space, time, and only grey or 8-bit RGB; or else OME-XML.
 */
function formatDescription(info: StackInfo, prefersOme: boolean): { description: string; lostAxes: ExtraAxis[] } {
  const { width, height, channels, sampleType } = info;
  const allAxes = getExtraAxes(info);
  const axes = allAxes.filter(({ size }) => size > 1);
  const letters = assignPositions(axes).flatMap((position) => AXIS_LETTERS[position] ?? []);
  if (letters.length < axes.length || !(prefersOme || axes.some(({ kind }) => kind))) {
    const shape = [...allAxes.map(({ size }) => size).reverse(), height, width, ...(channels > 1 ? [channels] : [])];
    return { description: `{"shape": [${shape.join(', ')}]}`, lostAxes: axes };
  }
  const axesByLetter: AxesByLetter = Object.fromEntries(letters.map((letter, index) => [letter, axes[index]]));
  const { Z, T, C } = axesByLetter;
  const isRgb = channels === 3 && sampleType === 'uint8' && !C;
  const fitsImageJ = !prefersOme && /^C?Z?T?$/.test(letters.join('')) && (channels === 1 || isRgb);
  return {
    description: fitsImageJ ? formatImageJDescription(info, axesByLetter) : formatOmeXml(info, axesByLetter, letters),
    lostAxes: axes.filter((axis) => axis.step && axis !== Z && !(axis === T && axis.unit)),
  };
}

const getResolutionFields = (unit: number, x: number, y: number): Fields =>
  keepIfPositive(x) && keepIfPositive(y)
    ? { resolutionUnit: [unit], xResolution: { ratio: x }, yResolution: { ratio: y } }
    : {};

/** A source's ImageJ description is retained, because it also contains the display settings. */
export function encodeTiffMetadata(
  info: StackInfo,
  processing: string,
  source: TiffMetadata | undefined,
  redact: boolean,
) {
  const software = SOFTWARE + processing;
  if (source && isImageJ(source) && Number(getImageJValue(source, 'images') ?? 1) === info.frames) {
    const description = redact ? redactImageJDescription(source.description) : source.description;
    return { fields: { software, description, ...getResolutionFields(source.unit, ...source.pixelsPerUnit) } };
  }
  const { spacingMm } = info;
  const { description, lostAxes } = formatDescription(info, source !== undefined && isOme(source));
  const resolution = spacingMm && getResolutionFields(CENTIMETRES, 10 / spacingMm.x, 10 / spacingMm.y);
  return { fields: { software, description, ...resolution }, lostMetadata: describeAxes(lostAxes) };
}
