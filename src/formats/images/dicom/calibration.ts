import type { ScreenRegion, StackInfo, Vector } from '../../../data/stack.ts';
import { computeUnitNormal, createPlacement, scaleVector } from '../placement.ts';
import { createRescale, createSpacing } from '../samples.ts';
import { type Dataset, getFrameNumbers } from './dataset.ts';
import { readFrameAxes } from './frame-axes.ts';

const CENTIMETRES = 3;
const [NO_SPATIAL_FORMAT, TWO_DIMENSIONAL] = [0, 1];
/** The RegionDataType values for unspecified, tissue and colour flow. */
const IMAGE_DATA_TYPES = [0, 1, 2];
const CORNERS = ['RegionLocationMinX0', 'RegionLocationMinY0', 'RegionLocationMaxX1', 'RegionLocationMaxY1'] as const;

const containsBox = ([left, top, right, bottom]: ScreenRegion['box'], inner: ScreenRegion['box']) =>
  left <= inner[0] && top <= inner[1] && right >= inner[2] && bottom >= inner[3];

/**
 * Classifies regions as 2-D images or other panes. A region of spatial format 0 is retained only if its data type is
 * not an image type (a grey bar, for example) and it contains no 2-D region, because some scanners declare the whole
 * screen with format 0.
 */
function classifyRegions(declared: { box: ScreenRegion['box']; format: number; dataType: number }[]): ScreenRegion[] {
  const planar = declared.filter(({ format }) => format === TWO_DIMENSIONAL);
  return declared.flatMap(({ box, format, dataType }) => {
    const hasImageData = IMAGE_DATA_TYPES.includes(dataType);
    if (format === NO_SPATIAL_FORMAT && (hasImageData || planar.some((inner) => containsBox(box, inner.box))))
      return [];
    return { box, kind: format === TWO_DIMENSIONAL && hasImageData ? 'image' : 'other' };
  });
}

function readRegions(
  items: Dataset[],
  width: number,
  height: number,
): Pick<StackInfo, 'regions' | 'spacingMm' | 'warnings'> {
  const declared = [];
  for (const item of items.filter((region) => CORNERS.every((corner) => region.getNumber(corner) !== undefined))) {
    const [left = 0, top = 0, right = 0, bottom = 0] = CORNERS.map((corner) => item.getNumber(corner));
    // Some scanners write exclusive maximum coordinates.
    const box: ScreenRegion['box'] = [left, top, Math.min(right, width - 1), Math.min(bottom, height - 1)];
    if (right > width || bottom > height || left > box[2] || top > box[3]) {
      const warning = `the ultrasound region (${left}, ${top}) to (${right}, ${bottom}) does not fit the ${width} x ${height} image, which was probably resized or cropped; the regions and their spacing are not used`;
      return { regions: [], spacingMm: null, warnings: [warning] };
    }
    const format = item.getNumber('RegionSpatialFormat') ?? NO_SPATIAL_FORMAT;
    declared.push({ box, format, dataType: item.getNumber('RegionDataType') ?? 0 });
  }
  const spacings = items
    .filter(
      (item) =>
        item.getNumber('PhysicalUnitsXDirection') === CENTIMETRES &&
        item.getNumber('PhysicalUnitsYDirection') === CENTIMETRES,
    )
    .flatMap(
      (item) =>
        createSpacing(
          10 * Math.abs(item.getNumber('PhysicalDeltaX') ?? 0),
          10 * Math.abs(item.getNumber('PhysicalDeltaY') ?? 0),
        ) ?? [],
    );
  const [first = null] = spacings;
  const spacingsDiffer = spacings.some(({ x, y }) => x !== first?.x || y !== first.y);
  return {
    regions: classifyRegions(declared),
    spacingMm: first,
    warnings: spacingsDiffer
      ? ["the ultrasound regions have different scales; the first region's spacing is used"]
      : [],
  };
}

/** Reads the regions, spacing, placement and rescale of a classic or enhanced object. */
export function readCalibration(dataset: Dataset, { width, height, frames }: StackInfo): Partial<StackInfo> {
  const regionInfo = readRegions(dataset.getItems('SequenceOfUltrasoundRegions'), width, height);
  const [rowSpacingMm, columnSpacingMm] = getFrameNumbers(dataset, 'PixelMeasuresSequence', 'PixelSpacing');
  const spacingMm =
    regionInfo.spacingMm ?? (regionInfo.warnings.length > 0 ? null : createSpacing(columnSpacingMm, rowSpacingMm));

  const origin = getFrameNumbers(dataset, 'PlanePositionSequence', 'ImagePositionPatient');
  const cosines = getFrameNumbers(dataset, 'PlaneOrientationSequence', 'ImageOrientationPatient');
  const [rowDirection, columnDirection] = [cosines.slice(0, 3), cosines.slice(3)] as [Vector, Vector];
  const { axes, sliceStep } = readFrameAxes(dataset, frames);
  const stepMm = axes.find(({ kind }) => kind === 'space')?.step ?? 1;
  const sliceVector = sliceStep ?? scaleVector(computeUnitNormal(rowDirection, columnDirection), stepMm);
  const hasPlacement = spacingMm && origin.length === 3 && cosines.length === 6;
  const [slope, intercept] = (['RescaleSlope', 'RescaleIntercept'] as const).map(
    (keyword) => getFrameNumbers(dataset, 'PixelValueTransformationSequence', keyword)[0],
  );
  return {
    ...regionInfo,
    spacingMm,
    extraAxes: frames > 1 ? axes : [],
    placement: hasPlacement
      ? createPlacement(origin, [
          scaleVector(rowDirection, spacingMm.x),
          scaleVector(columnDirection, spacingMm.y),
          sliceVector,
        ])
      : undefined,
    rescale: createRescale(slope, intercept),
  };
}
