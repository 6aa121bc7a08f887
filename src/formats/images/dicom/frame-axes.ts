// Reads the axes of a multi-frame object: position, time, or both.
import type { ExtraAxis } from '../../../data/stack.ts';
import { computeIntervals, createSampledAxis, createSpaceAxis, createTimeAxis } from '../axes.ts';
import { computeVectorLength, scaleVector } from '../placement.ts';
import { keepIfPositive } from '../samples.ts';
import { type Dataset, getFrameNumbers } from './dataset.ts';

/** Positions that are closer than this belong to one slice. */
const MIN_SLICE_DISTANCE_MM = 1e-4;

export interface FrameAxes {
  /** A single frame has one axis of size 1, which gives its thickness. */
  axes: ExtraAxis[];
  /** The mean displacement between adjacent slices, if each frame has a position. */
  sliceStep?: number[];
}

/** Returns each frame's offset from the first in millimetres, or an empty array unless every frame has a position. */
function readFrameOffsets(dataset: Dataset, frames: number): number[][] {
  if (dataset.getItems('PerFrameFunctionalGroupsSequence').length !== frames) return [];
  const positions = Array.from({ length: frames }, (_, index) => {
    const inPatient = getFrameNumbers(dataset, 'PlanePositionSequence', 'ImagePositionPatient', index);
    return inPatient.length > 0
      ? inPatient
      : getFrameNumbers(dataset, 'PlanePositionVolumeSequence', 'ImagePositionVolume', index);
  });
  if (positions.some(({ length }) => length !== 3)) return [];
  return positions.map((position) => position.map((value, axis) => value - (positions[0]?.[axis] as number)));
}

/** Reads the time axis of an enhanced object. Consecutive time points are `stride` frames apart. */
function readTemporalAxis(dataset: Dataset, size: number, stride: number): ExtraAxis | undefined {
  const getSeconds = (index: number) =>
    getFrameNumbers(dataset, 'TemporalPositionSequence', 'TemporalPositionTimeOffset', index * stride)[0] ?? Number.NaN;
  if (!(getSeconds(size - 1) > getSeconds(0))) return undefined;
  const seconds = Array.from({ length: size }, (_, index) => getSeconds(index));
  return createSampledAxis(computeIntervals(seconds), (step) => createTimeAxis(size, step, 's'));
}

function readCineAxis(dataset: Dataset, frames: number): ExtraAxis | undefined {
  const createAxis = (stepMs?: number) => createTimeAxis(frames, stepMs, 'ms');
  return [
    createAxis(dataset.getNumber('FrameTime')),
    createSampledAxis(dataset.getNumbers('FrameTimeVector').slice(1), createAxis),
    createAxis(1000 / (dataset.getNumber('CineRate') ?? 0)),
  ].find(({ step }) => step);
}

/**
 * Positions that repeat, consecutively or cyclically, indicate a series of volumes. Returns undefined if all positions
 * are equal.
 */
function readVolumeAxes(dataset: Dataset, offsets: number[][]): FrameAxes | undefined {
  const distances = offsets.map(computeVectorLength);
  const frames = distances.length;
  const runLength = distances.findIndex((distance) => distance > MIN_SLICE_DISTANCE_MM);
  if (runLength < 0) return undefined;
  const cycleLength = distances.findIndex((distance, index) => index > runLength && distance <= MIN_SLICE_DISTANCE_MM);
  const stride = frames % runLength === 0 ? runLength : 1;
  const sliceCount = stride === 1 && cycleLength > 0 && frames % cycleLength === 0 ? cycleLength : frames / stride;
  const sliceDistances = Array.from({ length: sliceCount }, (_, slice) => distances[slice * stride] as number);
  const space = createSampledAxis(computeIntervals(sliceDistances), (step) => createSpaceAxis(sliceCount, step));
  const sliceStep = scaleVector(offsets[(sliceCount - 1) * stride] as number[], 1 / (sliceCount - 1));
  const size = frames / sliceCount;
  if (size === 1) return { axes: [space], sliceStep };
  const repeats = readTemporalAxis(dataset, size, stride > 1 ? 1 : sliceCount) ?? { size, step: null };
  return { axes: stride > 1 ? [repeats, space] : [space, repeats], sliceStep };
}

/**
 * A declared slice spacing takes precedence over FrameTime, because ultrasound multi-frame objects must have FrameTime
 * even if they are volumes.
 */
export function readFrameAxes(dataset: Dataset, frames: number): FrameAxes {
  const offsets = readFrameOffsets(dataset, frames);
  const volume = readVolumeAxes(dataset, offsets);
  if (volume) return volume;
  const readMeasure = (keyword: 'SpacingBetweenSlices' | 'SliceThickness') =>
    keepIfPositive(getFrameNumbers(dataset, 'PixelMeasuresSequence', keyword)[0]);
  const [firstLocation = 0, secondLocation = firstLocation] = dataset.getNumbers('SliceLocationVector');
  const spacingMm = readMeasure('SpacingBetweenSlices') ?? keepIfPositive(Math.abs(secondLocation - firstLocation));
  const time = frames > 1 ? (readTemporalAxis(dataset, frames, 1) ?? readCineAxis(dataset, frames)) : undefined;
  const isStationary = offsets.length > 1;
  if (time && (isStationary || !spacingMm)) return { axes: [time] };
  const stepMm = spacingMm ?? readMeasure('SliceThickness');
  return { axes: [stepMm ? createSpaceAxis(frames, stepMm) : { size: frames, step: null }] };
}
