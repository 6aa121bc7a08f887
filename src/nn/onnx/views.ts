// Converts a chain of Reshape, Transpose, Slice and similar nodes to steps. Exporters spell one rearrangement in many
// ways, so it is recognised by where it moves the elements.

import { countElements } from '../../formats/arrays.ts';
import { createArray } from '../../util/math.ts';
import { formatList } from './constants.ts';
import { type Activation, checkUnpadded, createStep, type ImageShape, mapChannels, type Step } from './steps.ts';

export const ravelIndex = (shape: number[], position: number[]) =>
  position.reduce((index, coordinate, axis) => index * (shape[axis] as number) + coordinate, 0);

export const unravelIndex = (shape: number[], index: number) =>
  shape.map((size, axis) => Math.floor(index / countElements(shape.slice(axis + 1))) % size);

/** Yields every position on the lines, along each axis, through the first and the last element of `shape`. */
function* listEdgePositions(shape: number[]): Generator<number[]> {
  for (const corner of [shape.map(() => 0), shape.map((size) => size - 1)]) {
    for (const [axis, size] of shape.entries()) yield* createArray(size, (coordinate) => corner.with(axis, coordinate));
  }
}

/**
 * Returns a step whose output is `activation`. The view may select channels, and may move square blocks of pixels to
 * or from channels. Any other view is refused.
 */
export function resolveView(name: string, activation: Activation): Step {
  const { step, getSourceIndex = (index) => index } = activation;
  checkUnpadded(activation);
  if (!activation.getSourceIndex && activation.shape.join() === step.shape.join()) return step;

  const error = new Error(
    `its input is a tensor of shape ${formatList(step.shape)} that was cropped or rearranged to ` +
      `${formatList(activation.shape)}; only a selection of channels, or a pixel shuffle or unshuffle, is supported`,
  );
  const shape = (activation.shape.length === 2 ? [...activation.shape, 1, 1] : activation.shape) as ImageShape;
  const [imageCount, channelCount, height, width] = shape;
  const [sourceImageCount, sourceChannelCount, sourceHeight, sourceWidth] = step.shape;
  const [downFactor, upFactor] = [Math.max(sourceHeight / height, 1), Math.max(height / sourceHeight, 1)];
  const hasValidShape =
    shape.length === 4 &&
    imageCount === sourceImageCount &&
    [downFactor, upFactor].every((factor) => [1, 2, 4].includes(factor)) &&
    width * downFactor === sourceWidth * upFactor;
  if (!hasValidShape) throw error;

  // The first block of pixels determines the map of channels, which all other blocks must follow.
  const getSourcePosition = (position: number[]) =>
    unravelIndex(step.shape, getSourceIndex(ravelIndex(shape, position))) as ImageShape;
  for (const position of listEdgePositions(shape)) {
    const [image, channel, row, column] = position as ImageShape;
    const origin = getSourcePosition([0, channel, row % upFactor, column % upFactor]);
    const scaleCoordinate = (coordinate: number, offset: number) =>
      offset < downFactor ? Math.floor(coordinate / upFactor) * downFactor + offset : Number.NaN;
    const expected = [image, origin[1], scaleCoordinate(row, origin[2]), scaleCoordinate(column, origin[3])];
    if (getSourcePosition(position).join() !== expected.join()) throw error;
  }
  const blockShape = [channelCount, upFactor, upFactor];
  const map = createArray(countElements(blockShape), (index) => {
    const [, ...sourcePosition] = getSourcePosition([0, ...unravelIndex(blockShape, index)]);
    return { source: ravelIndex([sourceChannelCount, downFactor, downFactor], sourcePosition), gain: 1, offset: 0 };
  });

  if (upFactor > 1) {
    const inputs = [mapChannels(name, step, map)];
    return createStep({ name, operation: { op: 'shuffle', factor: upFactor as 2 | 4 }, inputs, shape });
  }
  if (downFactor === 1) return mapChannels(name, step, map);
  const unshuffled = createStep({
    name,
    operation: { op: 'unshuffle', factor: downFactor as 2 | 4 },
    inputs: [step],
    shape: [imageCount, sourceChannelCount * downFactor ** 2, height, width],
  });
  return mapChannels(name, unshuffled, map);
}
