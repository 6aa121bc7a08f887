// Optional outputs that accompany a result: its mask, and a before/after image.
import { displayOf } from '../../data/grey-frames.ts';
import type { Image, Samples } from '../../data/image.ts';
import type { FormatName, FrameSamples, StackInfo } from '../../data/stack.ts';
import { redactFrame } from '../../despeckle/redact.ts';
import type { FrameResult } from '../../despeckle/stack.ts';
import { joinSideBySide } from '../../eval/side-by-side.ts';
import { getOutputFormat } from '../../formats/formats.ts';
import { FORMAT_REGISTRY } from '../../formats/images/format-registry.ts';
import { encodePng } from '../../formats/images/png-codec.ts';
import type { ImageFiles } from './files.ts';

export interface AuxiliaryOutput {
  add(frame: FrameResult): void | Promise<void>;
  finish(): Promise<void>;
  abort(): Promise<void>;
}

/**
 * Writes a mask that is white where pixels are filtered. A single-frame format gets the union over all frames. With
 * `redact`, redacted pixels are black, because the holes that text leaves in a mask are legible.
 */
export async function createMaskOutput(
  files: ImageFiles,
  path: string,
  source: StackInfo,
  redact = false,
): Promise<AuxiliaryOutput> {
  const { width, height, frames, spacingMm, extraAxes, placement } = source;
  const frameInfo = {
    width,
    height,
    spacingMm,
    channels: 1,
    sampleType: 'uint8',
    inverted: false,
    regions: [],
    warnings: [],
  } satisfies Partial<StackInfo>;
  const stackInfo = { ...frameInfo, frames, extraAxes, placement };
  const isPerFrame = frames < Infinity && FORMAT_REGISTRY[getOutputFormat(path) as FormatName].canStore?.(stackInfo);
  const writer = await files.create(path, isPerFrame ? stackInfo : { ...frameInfo, frames: 1 }, {
    description: 'The pixels that Speckless filters',
  });
  const maskLevels = new Uint8Array(width * height);
  return {
    async add({ mask }) {
      const { data: filtered } = mask.filtered;
      const shown = redact ? (await mask.shown()).data : filtered;
      if (isPerFrame) maskLevels.fill(0);
      for (let pixel = 0; pixel < maskLevels.length; pixel++)
        if (filtered[pixel] && shown[pixel]) maskLevels[pixel] = 255;
      if (isPerFrame) await writer.append(maskLevels.slice());
    },
    async finish() {
      if (!isPerFrame) await writer.append(maskLevels);
      await writer.finish();
    },
    abort: writer.abort,
  };
}

/**
 * Writes the middle frame (the first of a stream) before and after filtering, in display levels. Everything outside the
 * scan area is redacted, because it may identify the patient.
 */
export function createSideBySideOutput(files: ImageFiles, path: string, info: StackInfo): AuxiliaryOutput {
  const { width, height, channels, frames } = info;
  let comparisonImage: Image | undefined;
  return {
    async add({ index, input, output, mask }) {
      if (index !== (frames < Infinity ? frames >> 1 : 0)) return;
      const shown = await mask.shown();
      const createPanel = (frame: FrameSamples): Image => {
        const samples = redactFrame(frame, shown, info, input);
        const levels = displayOf({ ...input, samples }, info).data as Samples;
        const data =
          channels % 2 === 1 ? levels : levels.filter((_, sampleIndex) => sampleIndex % channels < channels - 1);
        return { width, height, channels: data.length / (width * height), data };
      };
      comparisonImage = joinSideBySide(createPanel(input.stored), createPanel(output));
    },
    finish: async () => comparisonImage && files.write(path, encodePng(comparisonImage)),
    abort: async () => {},
  };
}
