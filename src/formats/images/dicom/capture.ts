// Creates the attributes of a Secondary Capture object, the output class for sources that are not DICOM.
import type { ExtraAxis, Placement, StackInfo } from '../../../data/stack.ts';
import { describeAxes, getExtraAxes, getTimeStep } from '../axes.ts';
import { computeVectorLength, scaleVector } from '../placement.ts';
import { createDataset, type Values } from './dataset.ts';
import { getTag, type Keyword, SECONDARY_CAPTURE } from './tags.ts';

/** The largest cosine of the angle between rows and columns that counts as a right angle. */
const MAX_SKEW = 1e-4;

const createFrameIncrement = (keyword: Keyword, value: number | number[]): Values => ({
  FrameIncrementPointer: [getTag(keyword) >>> 16, getTag(keyword) & 0xffff],
  [keyword]: value,
});

/** DICOM's rows and columns must be perpendicular. */
function isOrthogonal({ steps: [x, y] }: Placement): boolean {
  const dotProduct = x.reduce((sum, value, axis) => sum + value * (y[axis] as number), 0);
  return Math.abs(dotProduct) <= MAX_SKEW * computeVectorLength(x) * computeVectorLength(y);
}

/** The top-level attributes describe the first frame, for readers that do not support functional groups. */
function getPlaneAttributes({ origin, steps: [x, y, z] }: Placement, frames: number, sliceCount: number): Values {
  const orientation = {
    ImageOrientationPatient: [x, y].flatMap((step) => scaleVector(step, 1 / computeVectorLength(step))),
  };
  const measures = { PixelSpacing: [y, x].map(computeVectorLength), SliceThickness: computeVectorLength(z) };
  const createFrameGroups = (_: unknown, frameIndex: number) => {
    const position = origin.map((value, axis) => value + (frameIndex % sliceCount) * (z[axis] as number));
    return createDataset({ PlanePositionSequence: [createDataset({ ImagePositionPatient: position })] });
  };
  const sharedGroups = createDataset({
    PixelMeasuresSequence: [createDataset(measures)],
    PlaneOrientationSequence: [createDataset(orientation)],
  });
  return {
    ...{ FrameOfReferenceUID: '', PositionReferenceIndicator: '', ImagePositionPatient: origin },
    ...{ ...orientation, ...measures },
    ...(frames > 1 && {
      // Functional groups require a date and time. The actual values are unknown and output must be deterministic.
      ...{ ContentDate: '19000101', ContentTime: '000000' },
      SharedFunctionalGroupsSequence: [sharedGroups],
      PerFrameFunctionalGroupsSequence: Array.from({ length: frames }, createFrameGroups),
    }),
  };
}

function getMultiFrameAttributes({ frames, channels, sampleType }: StackInfo): Values {
  return {
    SOPClassUID: `${SECONDARY_CAPTURE}.${channels === 3 ? 4 : sampleType === 'uint8' ? 2 : 3}`,
    NumberOfFrames: frames,
    // The source does not guarantee that the pixels are free of identifying text.
    BurnedInAnnotation: 'YES',
    ...(channels === 1 && {
      PresentationLUTShape: 'IDENTITY',
      RescaleIntercept: 0,
      RescaleSlope: 1,
      RescaleType: 'US',
    }),
  };
}

/**
 * A capture has one frame increment: the slice step, the frame time if time is the only axis, or else the page number.
 */
function describeFrameIncrement(frames: number, axes: ExtraAxis[]): { values: Values; retainedAxis?: ExtraAxis } {
  const [axis] = axes;
  const mapFrames = (getValue: (index: number) => number) =>
    Array.from({ length: frames }, (_, index) => getValue(index));
  if (axis?.kind === 'space' && axis.step) {
    const { size, step } = axis;
    const locations = mapFrames((index) => (index % size) * step);
    const values = { SpacingBetweenSlices: step, ...createFrameIncrement('SliceLocationVector', locations) };
    return { values, retainedAxis: axis };
  }
  const frameTimeMs = axis?.size === frames && getTimeStep(axis, 'ms');
  if (frameTimeMs) return { values: createFrameIncrement('FrameTime', frameTimeMs), retainedAxis: axis };
  return {
    values: createFrameIncrement(
      'PageNumberVector',
      mapFrames((index) => index + 1),
    ),
  };
}

/** Creates a capture with empty patient attributes. The extra axes of `info` must be in standard order. */
export function createCapture(info: StackInfo) {
  const { frames, spacingMm, placement, lossy } = info;
  const axes = getExtraAxes(info).filter(({ size }) => size > 1);
  const increment = frames > 1 ? describeFrameIncrement(frames, axes) : undefined;
  const hasPlacement = placement && isOrthogonal(placement);
  const sliceCount = (axes[0]?.kind ?? 'space') === 'space' ? (axes[0]?.size ?? 1) : 1;
  const dataset = createDataset({
    ...{ PatientName: '', PatientID: '', PatientBirthDate: '', PatientSex: '', PatientOrientation: '', Laterality: '' },
    ...{ StudyDate: '', StudyTime: '', StudyID: '', AccessionNumber: '', ReferringPhysicianName: '' },
    ...{ SeriesNumber: 1, InstanceNumber: 1, Modality: 'OT', ConversionType: 'WSD', ImageType: 'DERIVED\\SECONDARY' },
    SOPClassUID: SECONDARY_CAPTURE,
    PixelSpacing: spacingMm ? [spacingMm.y, spacingMm.x] : undefined,
    ...(lossy && { LossyImageCompression: '01', LossyImageCompressionMethod: lossy.method }),
    ...(increment && { ...getMultiFrameAttributes(info), ...increment.values }),
    ...(hasPlacement && getPlaneAttributes(placement, frames, sliceCount)),
  });
  const lostMetadata = [
    ...(placement && !hasPlacement ? ['position in space, whose rows and columns are not perpendicular'] : []),
    ...describeAxes(axes.filter((axis) => axis !== increment?.retainedAxis)),
    ...(axes.length > 1 ? [`division of frames into ${axes.map(({ size }) => size).join(' x ')}`] : []),
  ];
  return { dataset, lostMetadata };
}
