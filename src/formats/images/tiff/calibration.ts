// Reads the pixel spacing and the extra axes from ImageJ, OME and tifffile metadata.

import type { ExtraAxis, StackInfo } from '../../../data/stack.ts';
import { countElements } from '../../arrays.ts';
import { createSpaceAxis, createTimeAxis } from '../axes.ts';
import { createSpacing, getMmPerUnit, type StoredShape } from '../samples.ts';
import type { Directory } from './directory.ts';

export const CENTIMETRES = 3;
const PRINT_DOTS_PER_INCH = [72, 75, 96, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 1200];
export const SOFTWARE = 'Speckless: ';

/** The tags of the first page that describe the pixel size and the page order. */
export interface TiffMetadata {
  description: string;
  software: string;
  unit: number;
  pixelsPerUnit: [number, number];
}

export const readTiffMetadata = async (page: Directory): Promise<TiffMetadata> => ({
  description: await page.readText('description'),
  software: await page.readText('software'),
  unit: await page.readNumber('resolutionUnit', 2),
  pixelsPerUnit: [await page.readNumber('xResolution', 0), await page.readNumber('yResolution', 0)],
});

export const isImageJ = ({ description }: TiffMetadata) => description.startsWith('ImageJ=');

export const getImageJValue = (metadata: TiffMetadata, key: string) =>
  isImageJ(metadata) ? new RegExp(`^${key}=(.*)$`, 'm').exec(metadata.description)?.[1] : undefined;

export const isOme = ({ description }: TiffMetadata) => /<(\w+:)?OME\b/.test(description);

const getOmeValue = (metadata: TiffMetadata, key: string) =>
  isOme(metadata) ? new RegExp(`\\s${key}=["']([^"']*)`).exec(metadata.description)?.[1] : undefined;

const getOmeSizeMm = (metadata: TiffMetadata, axis: string) =>
  Number(getOmeValue(metadata, `PhysicalSize${axis}`)) *
  getMmPerUnit(getOmeValue(metadata, `PhysicalSize${axis}Unit`) ?? 'um');

const getImageJUnitMm = (metadata: TiffMetadata, axis = '') =>
  getMmPerUnit(getImageJValue(metadata, `${axis}unit`) ?? getImageJValue(metadata, 'unit') ?? '');

/**
 * Ignores a resolution in inches, or a metric one that equals a common print resolution: neither describes the scan.
 */
export function parseSpacing(metadata: TiffMetadata): StackInfo['spacingMm'] {
  const [x, y] = metadata.pixelsPerUnit;
  const isForPrint = x === y && PRINT_DOTS_PER_INCH.some((dots) => Math.abs(2.54 * x - dots) < 0.05);
  const isMeasured = metadata.unit === CENTIMETRES && (!isForPrint || metadata.software.startsWith(SOFTWARE));
  return (
    createSpacing(getOmeSizeMm(metadata, 'X'), getOmeSizeMm(metadata, 'Y')) ??
    createSpacing(getImageJUnitMm(metadata) / x, getImageJUnitMm(metadata, 'y') / y) ??
    (isMeasured ? createSpacing(10 / x, 10 / y) : null)
  );
}

const createChannelAxis = (size: number): ExtraAxis => ({ size, kind: 'channel', step: null });

/** ImageJ labels the frames of any simple stack as slices, so the axis is spatial only if it has a spacing. */
function readImageJAxes(metadata: TiffMetadata): ExtraAxis[] {
  const [channels = 1, slices = 1, frames = 1] = ['channels', 'slices', 'frames'].map((key) =>
    Number(getImageJValue(metadata, key) ?? 1),
  );
  const createFrameAxis = (size: number) =>
    createTimeAxis(size, Number(getImageJValue(metadata, 'finterval')), getImageJValue(metadata, 'tunit') ?? 's');
  const isPlain = channels * frames === 1;
  const size = isPlain ? Number(getImageJValue(metadata, 'images') ?? slices) : slices;
  const space = createSpaceAxis(size, Number(getImageJValue(metadata, 'spacing')) * getImageJUnitMm(metadata, 'z'));
  if (!isPlain) return [createChannelAxis(channels), space, createFrameAxis(frames)];
  return [[space, createFrameAxis(size)].find(({ step }) => step) ?? { size, step: null }];
}

/** OME's SizeC includes the samples per pixel. */
function readOmeAxes(metadata: TiffMetadata, samplesPerPixel: number): ExtraAxis[] {
  return Array.from(getOmeValue(metadata, 'DimensionOrder')?.match(/[ZCT]/g) ?? [], (letter) => {
    const size = Number(getOmeValue(metadata, `Size${letter}`));
    if (letter === 'C') return createChannelAxis(Math.ceil(size / samplesPerPixel));
    if (letter === 'Z') return createSpaceAxis(size, getOmeSizeMm(metadata, 'Z'));
    return createTimeAxis(
      size,
      Number(getOmeValue(metadata, 'TimeIncrement')),
      getOmeValue(metadata, 'TimeIncrementUnit') ?? 's',
    );
  });
}

const KINDS_BY_LETTER: Record<string, ExtraAxis['kind']> = { Z: 'space', T: 'time', C: 'channel' };

/** tifffile's JSON gives the array's shape, whose last axes make up a page, and may name the axes. */
function readShapedAxes({ description }: TiffMetadata, { width, height, channels }: StoredShape): ExtraAxis[] {
  const shape = /^\{.*?"shape":\s*\[([\d, ]{1,200})\]/s.exec(description)?.[1]?.split(',').map(Number) ?? [];
  const letters = /"axes":\s*"([A-Z]+)"/.exec(description)?.[1] ?? '';
  const pageStart = shape.findLastIndex((_, index) => countElements(shape.slice(index)) === width * height * channels);
  const axes = shape.slice(0, Math.max(0, pageStart)).map((size, index) => {
    const kind = letters.length === shape.length ? KINDS_BY_LETTER[letters[index] as string] : undefined;
    return { size, step: null, ...(kind && { kind }) };
  });
  return axes.reverse();
}

/** Returns the declared axes of size greater than 1, fastest first. They may be inconsistent with the page count. */
export function readDeclaredAxes(metadata: TiffMetadata, page: StoredShape): ExtraAxis[] {
  const readAxes = () => {
    if (isImageJ(metadata)) return readImageJAxes(metadata);
    return isOme(metadata) ? readOmeAxes(metadata, page.channels) : readShapedAxes(metadata, page);
  };
  return readAxes().filter(({ size }) => size > 1);
}

/**
 * ImageJ (above 4 GiB) and tifffile (with `truncate`) write a directory for the first page only. The remaining frames
 * follow its pixel data contiguously.
 */
export function countUnlistedFrames(metadata: TiffMetadata, declaredAxes: ExtraAxis[]): number {
  const isTruncated = /^\{.*"truncated":\s*true/s.test(metadata.description);
  return isTruncated
    ? countElements(declaredAxes.map(({ size }) => size))
    : Number(getImageJValue(metadata, 'images') ?? 1);
}
