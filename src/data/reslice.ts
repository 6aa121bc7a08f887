// Permutes the three axes of a volume that is held as a list of frames.
import type { AxisOrder, FrameSamples } from './stack.ts';

export type VolumeSize = [width: number, height: number, frameCount: number];

const AXIS_NAMES = 'xyz';

/** Returns the element of `values` for each axis of `order`. */
export const permuteAxes = (values: VolumeSize, order: AxisOrder) =>
  Array.from(order, (name) => values[AXIS_NAMES.indexOf(name)]) as VolumeSize;

export const invertAxisOrder = (order: AxisOrder) =>
  Array.from(AXIS_NAMES, (name) => AXIS_NAMES[order.indexOf(name)]).join('') as AxisOrder;

/** Returns frame `index` of the volume whose columns, rows and frames run along the axes `order` of `frames`. */
export function extractPlane<Samples extends FrameSamples>(
  frames: Samples[],
  size: VolumeSize,
  order: AxisOrder,
  index: number,
): Samples {
  const first = frames[0] as Samples;
  const channels = first.length / (size[0] * size[1]);
  const [width, height] = permuteAxes(size, order);
  // A step along an axis moves within a frame, or to the next frame.
  const sampleSteps = permuteAxes([channels, channels * size[0], 0], order);
  const frameSteps = permuteAxes([0, 0, 1], order);
  const plane = new (first.constructor as new (length: number) => Samples)(width * height * channels);
  for (let y = 0, planeIndex = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const frame = frames[x * frameSteps[0] + y * frameSteps[1] + index * frameSteps[2]] as Samples;
      const sampleIndex = x * sampleSteps[0] + y * sampleSteps[1] + index * sampleSteps[2];
      for (let channel = 0; channel < channels; channel++) plane[planeIndex++] = frame[sampleIndex + channel] as number;
    }
  }
  return plane;
}
