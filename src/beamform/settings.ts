import { type Acquisition, checkAcquisition, getSpeedMmPerUs, type Point } from '../data/acquisition.ts';
import { type BeamLayout, describeBeams } from '../data/scan-geometry.ts';
import { looksLikeMetres, validateSchema } from '../data/schema.ts';
import { changeSoundSpeed } from '../data/wave-fit.ts';
import {
  checkViewDepth,
  computeFieldOfView,
  computeImagedDepths,
  computeInsonifiedOutline,
  isSectorScan,
} from './coverage.ts';
import { type ImagingOptions, imagingSchema } from './options.ts';
import { computeScanOutline, createLineScan, createPixelScan, type Scan, type View } from './scan.ts';

/** Imaging options with every default filled in. */
export interface ImagingSettings extends Required<Omit<ImagingOptions, 'xMm' | 'zMm' | 'pixelMm' | 'lineStepMm'>> {
  view: View;
  scan: Scan;
  geometry: {
    /** The acquisition, with the waves that its delays produce at `soundSpeedMS`. */
    acquisition: Acquisition;
    /** Present if every transmit is focused. */
    beams?: BeamLayout;
    isSector: boolean;
  };
}

const MAX_GRID_POINTS = 2 ** 23;
const MAX_GRID_SIDE = 32_768;
/** The bandwidth for files that omit it; wide enough for any common probe. */
const DEFAULT_BANDWIDTH_PERCENT = 100;
/** A view that is narrower than a wavelength is plausible only as a close-up with at least this many columns. */
const MIN_CLOSE_UP_COLUMNS = 8;

function createView(options: ImagingOptions, outline: Point[], pixelMm: number): View {
  const computeExtent = (axis: 0 | 1) =>
    [Math.min, Math.max].map((reducer) => reducer(...outline.map((point) => point[axis]))) as [number, number];
  const { xMm = computeExtent(0), zMm = computeExtent(1) } = options;
  const [width, height] = [xMm, zMm].map(([from, to]) => Math.round((to - from) / pixelMm) + 1) as [number, number];
  return { origin: [xMm[0], zMm[0]], pixelMm, width, height };
}

export function checkGrid(gridName: string, columns: number, rows: number): void {
  if (columns * rows > MAX_GRID_POINTS || Math.max(columns, rows) > MAX_GRID_SIDE) {
    throw new RangeError(
      `${gridName} of ${columns} x ${rows} points is past the limit of ${MAX_GRID_POINTS}, or ${MAX_GRID_SIDE} a side; use a larger step or a smaller view`,
    );
  }
}

function checkLateralUnit({ xMm }: ImagingOptions, { width }: View, wavelengthMm: number): void {
  const [leftMm = 0, rightMm = 0] = xMm ?? [];
  const isUnresolved = rightMm > leftMm && rightMm - leftMm < wavelengthMm && width < MIN_CLOSE_UP_COLUMNS;
  if (isUnresolved && looksLikeMetres(Math.max(-leftMm, rightMm)))
    throw new Error(`xMm: the view from ${leftMm} to ${rightMm} mm is narrower than a wavelength; are these metres?`);
}

/** Fills in the options that select the beamformer, and throws for a combination that has no meaning. */
function completeMethod({ carrier, transmits }: Acquisition, options: ImagingOptions) {
  const { domain = 'iq', coherenceFactor = false, method = 'das', angleGroups = 1, frequencyBands = 1 } = options;
  const iqRequirement = [
    carrier && 'for IQ channel data',
    coherenceFactor && 'with coherenceFactor',
    method !== 'das' && `with the method ${method}`,
    frequencyBands > 1 && 'with frequencyBands',
  ].find(Boolean);
  if (domain === 'rf' && iqRequirement) throw new Error(`domain must be iq ${iqRequirement}, not rf`);
  if (coherenceFactor && method !== 'das') throw new Error(`method must be das with coherenceFactor, not ${method}`);
  if (angleGroups > 1 && transmits.some(({ wave }) => wave.kind === 'focused'))
    throw new Error('angleGroups requires plane or diverging waves, not focused beams');
  if (angleGroups > transmits.length)
    throw new Error(`angleGroups must be at most the transmit count of ${transmits.length}, not ${angleGroups}`);
  const { subarrayElements = 32, diagonalLoading = 0.1, coherenceBins = 1, lagPercent = 20 } = options;
  return {
    ...{ domain, coherenceFactor, method, angleGroups, frequencyBands },
    ...{ subarrayElements, diagonalLoading, coherenceBins, lagPercent },
  };
}

const describeTransmits = ({ elements, transmits }: Acquisition) =>
  describeBeams(
    elements,
    transmits.map(({ wave }) => wave),
  );

/**
 * Fills in the defaults, without limiting the size of the result. A setup passes its `depthMm`: the default view then
 * has that depth, and does not widen to follow steered waves, so that a phantom is independent of its sequence.
 */
export function completeImaging(
  recorded: Acquisition,
  inputOptions: ImagingOptions = {},
  depthMm?: number,
): ImagingSettings {
  const options = validateSchema(imagingSchema, inputOptions);
  const { transmits, centerMHz } = checkAcquisition(recorded);
  const { soundSpeedMS = recorded.soundSpeedMS, transmitWeights = transmits.map(() => 1) } = options;
  if (transmitWeights.length !== transmits.length)
    throw new Error(
      `transmitWeights needs ${transmits.length} numbers, one per transmit, not ${transmitWeights.length}`,
    );

  if (looksLikeMetres(options.zMm?.[1] ?? 0))
    throw new Error(`zMm: the view ends only ${options.zMm?.[1]} mm deep; are these metres?`);

  const acquisition = changeSoundSpeed(recorded, soundSpeedMS);
  const recordedBeams = describeTransmits(recorded);
  const beams = acquisition === recorded ? recordedBeams : describeTransmits(acquisition);
  const wavelengthMm = getSpeedMmPerUs(acquisition) / centerMHz;
  const [nearMm, recordedMm] = computeImagedDepths(acquisition, beams);
  const farMm = Math.max(depthMm ?? recordedMm, nearMm);
  // Another sound speed makes a sector's lines slightly uneven. They can still be requested, but are not the default.
  const hasLines = beams && recordedBeams?.isRegular;
  const lines = hasLines
    ? createLineScan(acquisition, beams, options.lineStepMm ?? wavelengthMm / 4, farMm)
    : undefined;
  const { grid = hasLines && beams.isRegular ? 'lines' : 'pixels' } = options;
  if (grid === 'lines' && !lines) throw new Error('grid: lines requires evenly spaced focused beams; use pixels');
  const isSector = isSectorScan(recorded, recordedBeams, farMm);
  // The outer lines of a fan with a virtual apex start behind the probe.
  const topMm = Math.min(...acquisition.elements.map(({ centre }) => centre[1]), 0);
  const outline = lines
    ? computeScanOutline(lines).map(([x, z]): Point => [x, Math.max(z, topMm)])
    : [
        ...computeFieldOfView(acquisition, isSector, [nearMm, farMm]),
        ...(depthMm === undefined ? computeInsonifiedOutline(acquisition, farMm) : []),
      ];
  const view = createView(options, outline, options.pixelMm ?? Number((wavelengthMm / 3).toPrecision(2)));
  const scan = grid === 'lines' && lines ? lines : createPixelScan(view);
  checkLateralUnit(options, view, wavelengthMm);

  return {
    view,
    scan,
    geometry: { acquisition, beams, isSector },
    grid,
    ...completeMethod(acquisition, options),
    soundSpeedMS,
    transmitWeights,
    interpolation: options.interpolation ?? 'linear',
    // Steered far off the elements' normals, a cone about them would reject everything.
    fNumber: options.fNumber ?? (isSector ? 0 : 1),
    window: options.window ?? 'hamming',
    bandwidthPercent: options.bandwidthPercent ?? acquisition.bandwidthPercent ?? DEFAULT_BANDWIDTH_PERCENT,
    gainDbPerCm: options.gainDbPerCm ?? 0,
    dynamicRangeDb: options.dynamicRangeDb ?? 60,
    compression: options.compression ?? 'clipped',
  };
}

/**
 * Calls `completeImaging`, and throws if the image exceeds the size limit or lies entirely beyond the recorded depth.
 */
export function resolveImaging(acquisition: Acquisition, options?: ImagingOptions, depthMm?: number) {
  const settings = completeImaging(acquisition, options, depthMm);
  const { view, scan, geometry } = settings;
  checkGrid('an image', view.width, view.height);
  checkGrid('a scan', scan.columns, scan.rows);
  return { ...settings, warnings: checkViewDepth(geometry.acquisition, view) };
}
