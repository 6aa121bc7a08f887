// Forms one frame with every beamformer, and measures each image before and after despeckling.
import { createBeamformer } from '../beamform/beamformer.ts';
import { RUN_CONTROL_RULES } from '../beamform/control-rules.ts';
import type { BMode } from '../beamform/display.ts';
import { METHOD_NAMES, METHOD_TITLES } from '../beamform/method-names.ts';
import type { ImagingOptions } from '../beamform/options.ts';
import { describeView, type View } from '../beamform/scan.ts';
import { type ImagingSettings, resolveImaging } from '../beamform/settings.ts';
import { type Acquisition, getSpeedMmPerUs } from '../data/acquisition.ts';
import type { Image } from '../data/image.ts';
import { createDespeckler } from '../despeckle/despeckler.ts';
import type { Method } from '../despeckle/methods.ts';
import type { MarkedRegion } from '../formats/regions.ts';
import { checkOptions, NOT_NULL, OBJECT, type OptionRules, type Rule } from '../runtime/arguments.ts';
import type { RunControl } from '../runtime/control.ts';
import { clamp, convertDbToAmplitude } from '../util/math.ts';
import { computeMeanAndDeviation, convertToGrey, type Grey } from './metrics.ts';
import { cropGrey, scoreRegion } from './regions.ts';

/** A rectangle of the view, in millimetres. */
export type BoxMm = readonly [left: number, right: number, top: number, bottom: number];

export interface ComparisonOptions extends RunControl {
  /** The options that all beamformers share. `angleGroups` and `frequencyBands` apply only to the compounded images. */
  imaging?: ImagingOptions;
  /** `network` by default. */
  despeckleMethod?: Method;
  /** Contains a point target. By default, it surrounds the brightest pixel of delay-and-sum. */
  pointMm?: BoxMm;
  /** A lesion and its surroundings, for the contrast measures. Give both or neither. */
  targetMm?: BoxMm;
  backgroundMm?: BoxMm;
}

/** An image with its measures. One that is undefined had no region, or could not be measured in it. */
export interface MeasuredImage {
  image: Image;
  /** The point's widths at -6 dB. */
  lateralWidthMm?: number;
  axialWidthMm?: number;
  /** The ratio of the target's mean amplitude to the background's. After despeckling, the display's black limits it. */
  contrastDb?: number;
  /** The contrast-to-noise ratio of displayed grey, and its generalised form. */
  cnr?: number;
  gcnr?: number;
}

export interface BeamformerComparison {
  view: View;
  /** The measured regions, in pixels. */
  regions: { name: string; x: number; y: number; width: number; height: number }[];
  /** `milliseconds` is the wall time from one frame of channel data to its B-mode image, after a warm-up run. */
  beamformers: { name: string; milliseconds: number; original: MeasuredImage; despeckled: MeasuredImage }[];
}

const BOX: Rule = {
  expected: '[left, right, top, bottom] in mm',
  accepts: (value) => Array.isArray(value) && value.length === 4 && value.every(Number.isFinite),
};
const COMPARISON_RULES: OptionRules<ComparisonOptions> = {
  ...RUN_CONTROL_RULES,
  imaging: OBJECT,
  despeckleMethod: NOT_NULL,
  pointMm: BOX,
  targetMm: BOX,
  backgroundMm: BOX,
};
const DEFAULT_COMPOUND_COUNT = 3;
const POINT_RADIUS_WAVELENGTHS = 8;

function listVariants({ transmits }: Acquisition, settings: ImagingSettings): [string, ImagingOptions][] {
  const getCount = (requestedCount: number) => (requestedCount > 1 ? requestedCount : DEFAULT_COMPOUND_COUNT);
  const isFocused = transmits.some(({ wave }) => wave.kind === 'focused');
  const angleGroups = isFocused ? 1 : Math.min(getCount(settings.angleGroups), transmits.length);
  const frequencyBands = getCount(settings.frequencyBands);
  const variants: [string, ImagingOptions][] = [
    ...[...new Set([settings.window, 'rect'] as const)].map((window): [string, ImagingOptions] => [
      `${METHOD_TITLES.das}, ${window} window`,
      { window },
    ]),
    ...METHOD_NAMES.slice(1).map((method): [string, ImagingOptions] => [METHOD_TITLES[method], { method }]),
    [`compounding of ${frequencyBands} frequency bands`, { frequencyBands }],
  ];
  return angleGroups > 1 ? [...variants, [`compounding of ${angleGroups} angle groups`, { angleGroups }]] : variants;
}

/** Converts `box` to pixels, and clips it to the view. */
function createRegion(view: View, role: MarkedRegion['role'], [left, right, top, bottom]: BoxMm): MarkedRegion {
  const convertToPixel = (mm: number, axis: 0 | 1) =>
    clamp(Math.round((mm - view.origin[axis]) / view.pixelMm), 0, (axis ? view.height : view.width) - 1);
  const [x, y] = [convertToPixel(left, 0), convertToPixel(top, 1)];
  const [width, height] = [convertToPixel(right, 0) - x + 1, convertToPixel(bottom, 1) - y + 1];
  if (width < 2 || height < 2)
    throw new RangeError(`${role}Mm must cover at least 2 x 2 pixels of the view (${describeView(view)})`);
  return { file: '', name: role, role, x, y, width, height };
}

function findBrightestBox({ data }: Image, { origin, pixelMm, width }: View, wavelengthMm: number): BoxMm {
  let peak = 0;
  for (let pixel = 1; pixel < data.length; pixel++) if ((data[pixel] as number) > (data[peak] as number)) peak = pixel;
  const [x, z] = [origin[0] + (peak % width) * pixelMm, origin[1] + Math.floor(peak / width) * pixelMm];
  const radiusMm = Math.max(POINT_RADIUS_WAVELENGTHS * wavelengthMm, pixelMm);
  return [x - radiusMm, x + radiusMm, z - radiusMm, z + radiusMm];
}

const keepFinite = (value: number | undefined) => (Number.isFinite(value) ? value : undefined);

/**
 * Returns the amplitudes of `image` as log-compressed grey, where 1 is white and 0 is `dynamicRangeDb` below it.
 * `darkImage` has its white at the black of `image`, and supplies the levels below 0.
 */
function convertToLogGrey(image: Image, isLinear: boolean, dynamicRangeDb: number, darkImage?: Image): Grey {
  const grey = convertToGrey(image);
  const convertLevel = isLinear
    ? (level: number) => Math.max(1 + (20 * Math.log10(level)) / dynamicRangeDb, 0)
    : (level: number, pixel: number) => level || (darkImage?.data[pixel] ?? 255) / 255 - 1;
  return { ...grey, values: grey.values.map(convertLevel) };
}

function measureImage(
  image: Image,
  logGrey: Grey,
  { view, dynamicRangeDb }: ImagingSettings,
  [point, target, background]: [MarkedRegion, ...MarkedRegion[]],
): MeasuredImage {
  const { lateralWidthPx = Number.NaN, axialWidthPx = Number.NaN } = scoreRegion(
    logGrey,
    point,
    undefined,
    dynamicRangeDb,
  );
  const widths = {
    lateralWidthMm: keepFinite(lateralWidthPx * view.pixelMm),
    axialWidthMm: keepFinite(axialWidthPx * view.pixelMm),
  };
  if (!target || !background) return { image, ...widths };

  const computeMeanAmplitude = (region: MarkedRegion) =>
    computeMeanAndDeviation(
      cropGrey(logGrey, region).values.map((level) => convertDbToAmplitude(level * dynamicRangeDb)),
    ).mean;
  const { cnr, gcnr } = scoreRegion(convertToGrey(image), target, background, dynamicRangeDb);
  const contrastDb = 20 * Math.log10(computeMeanAmplitude(target) / computeMeanAmplitude(background));
  return { image, ...widths, contrastDb, cnr: keepFinite(cnr), gcnr: keepFinite(gcnr) };
}

/** Forms `frame` with each method and each kind of incoherent compounding, despeckles the images, and measures them. */
export async function compareBeamformers(
  device: GPUDevice,
  acquisition: Acquisition,
  frame: Float32Array<ArrayBuffer>,
  options: ComparisonOptions = {},
): Promise<BeamformerComparison> {
  checkOptions(options, COMPARISON_RULES);
  const { despeckleMethod, pointMm, targetMm, backgroundMm, signal, onProgress } = options;
  if (!targetMm !== !backgroundMm) throw new TypeError('targetMm and backgroundMm must be given together');
  const imaging: ImagingOptions = {
    ...options.imaging,
    method: 'das',
    domain: 'iq',
    coherenceFactor: false,
    compression: 'clipped',
  };
  const settings = resolveImaging(acquisition, imaging);
  const { view, dynamicRangeDb } = settings;
  const wavelengthMm = getSpeedMmPerUs(settings) / acquisition.centerMHz;
  let point = pointMm && createRegion(view, 'point', pointMm);
  const contrastRegions =
    targetMm && backgroundMm
      ? [createRegion(view, 'target', targetMm), createRegion(view, 'background', backgroundMm)]
      : [];

  using despeckler = await createDespeckler(device, {
    width: view.width,
    height: view.height,
    method: despeckleMethod,
  });
  const variants = listVariants(acquisition, settings);
  const beamformers: BeamformerComparison['beamformers'] = [];
  for (const [name, changes] of variants) {
    using beamformer = await createBeamformer(device, acquisition, {
      ...imaging,
      angleGroups: 1,
      frequencyBands: 1,
      ...changes,
    });
    const [{ image, peak }] = (await beamformer.bmode([frame], 0, { signal })) as [BMode];
    const startMs = performance.now();
    const [dark] = await beamformer.bmode([frame], peak / convertDbToAmplitude(dynamicRangeDb), { signal });
    const milliseconds = performance.now() - startMs;

    point ??= createRegion(view, 'point', findBrightestBox(image, view, wavelengthMm));
    const regions: [MarkedRegion, ...MarkedRegion[]] = [point, ...contrastRegions];
    const measure = (shown: Image, darkImage?: Image) =>
      measureImage(
        shown,
        convertToLogGrey(shown, changes.method === 'slsc', dynamicRangeDb, darkImage),
        settings,
        regions,
      );
    const despeckled = measure({ ...image, data: await despeckler.run(image.data) });
    beamformers.push({ name, milliseconds, original: measure(image, dark?.image), despeckled });
    onProgress?.(beamformers.length / variants.length);
  }
  const regions = [point as MarkedRegion, ...contrastRegions].map(({ file, role, ...region }) => region);
  return { view, regions, beamformers };
}
