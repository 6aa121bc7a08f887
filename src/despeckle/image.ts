import { copySamples, matchClamping } from '../data/samples.ts';
import type { FrameSamples, StackReader, StackWriter } from '../data/stack.ts';
import { describeImage, type WritableImage } from '../formats/images/stack-arguments.ts';
import { checkDevice, checkOptions } from '../runtime/arguments.ts';
import { WHITE_LEVEL_RULE } from './despeckler.ts';
import { despeckleStack, STACK_RULES, type StackOptions } from './stack.ts';

export interface ImageOptions extends StackOptions {
  /** Shorthand for the range `[0, whiteLevel]`. */
  whiteLevel?: number;
}

/** Calls `filterStack` on a stack of one `image`, and returns the frame that it writes. */
export async function runOnImage<InputImage extends WritableImage>(
  image: InputImage,
  filterStack: (reader: StackReader, writer: StackWriter) => Promise<unknown>,
): Promise<InputImage> {
  const info = describeImage(image);
  const input = copySamples(image.data as FrameSamples);
  const reader = {
    info,
    async *frames() {
      yield input;
    },
  };
  // The size of an `ImageData` is not an own property.
  const result = { ...image, width: image.width, height: image.height };
  await filterStack(reader, {
    append: async (frame) => void Object.assign(result, { data: matchClamping(image.data, frame) }),
    finish: async () => {},
  });
  return result;
}

/** Despeckles the scan in one image, as the command does. The result has the channels and sample type of `image`. */
export async function despeckleImage<InputImage extends WritableImage>(
  device: GPUDevice,
  image: InputImage,
  options: ImageOptions = {},
): Promise<InputImage> {
  checkDevice(device);
  return runOnImage(image, (reader, writer) => {
    checkOptions(options, { ...STACK_RULES, whiteLevel: WHITE_LEVEL_RULE });
    const { whiteLevel, ...stackOptions } = options;
    const range = options.range ?? (whiteLevel === undefined ? undefined : ([0, whiteLevel] as const));
    return despeckleStack(device, reader, writer, { ...stackOptions, range });
  });
}
