// Filters a stack in the planes that contain its depth axis, and returns the result in the stored layout.
import type { Plane } from '../data/plane.ts';
import { extractPlane, invertAxisOrder, permuteAxes, type VolumeSize } from '../data/reslice.ts';
import { checkSamples, copySamples } from '../data/samples.ts';
import type { AxisOrder, FrameSamples, StackInfo, StackReader, StackWriter } from '../data/stack.ts';
import { getExtraAxes } from '../formats/images/axes.ts';
import { describeStack, getFrameBytes } from '../formats/images/samples.ts';
import { checkMask, type MaskChoice } from '../mask/masker.ts';
import type { FrameResult, FrameSettings } from './stack-types.ts';
import { countSlices, MAX_RESLICE_BYTES } from './volume-axes.ts';

/** Returns the size of the blocks that are resliced. Frames that are only transposed stream one at a time. */
function getBlockSize(info: StackInfo, axes: AxisOrder): VolumeSize {
  const frameCount = axes.endsWith('z') ? 1 : countSlices(info);
  if (!axes.endsWith('z') && (frameCount === 1 || frameCount === Infinity))
    throw new RangeError(`axes ${axes} requires a volume, not a single frame or a stream`);
  if (frameCount * getFrameBytes(info) > MAX_RESLICE_BYTES)
    throw new RangeError(`axes ${axes} reslices the volume in memory, and it exceeds the limit of 1 GiB`);
  return [info.width, info.height, frameCount];
}

function resliceReader(reader: StackReader, axes: AxisOrder): StackReader {
  const { info } = reader;
  const size = getBlockSize(info, axes);
  const [width, height, planeCount] = permuteAxes(size, axes);
  const [sliceAxis, ...outerAxes] = getExtraAxes(info);
  const stepsMm = info.spacingMm && permuteAxes([info.spacingMm.x, info.spacingMm.y, sliceAxis?.step ?? 1], axes);
  const fields = { width, height, regions: [], spacingMm: stepsMm && { x: stepsMm[0], y: stepsMm[1] } };
  return {
    info: axes.endsWith('z')
      ? { ...info, ...fields }
      : describeStack({
          ...{ ...info, ...fields, frames: (info.frames / size[2]) * planeCount },
          extraAxes: [{ size: planeCount, kind: 'space', step: stepsMm?.[2] ?? null }, ...outerAxes],
        }),
    async *frames() {
      const block: FrameSamples[] = [];
      for await (const frame of reader.frames()) {
        checkSamples('frame', frame, info.sampleType, info, info.channels);
        if (block.push(copySamples(frame)) < size[2]) continue;
        for (let index = 0; index < planeCount; index++) yield extractPlane(block, size, axes, index);
        block.length = 0;
      }
    },
  };
}

/** A mask of one frame applies to every stored frame, so it is repeated before it is resliced. */
function resliceMask(mask: MaskChoice | undefined, info: StackInfo, axes: AxisOrder): MaskChoice | undefined {
  if (mask === undefined || typeof mask === 'string') return mask;
  checkMask(mask, info);
  const isArray = ArrayBuffer.isView(mask);
  const maskInfo = isArray
    ? describeStack({ width: info.width, height: info.height, channels: 1, sampleType: 'uint8' })
    : mask.info;
  const readFrames = isArray ? Array.prototype.values.bind([new Uint8Array(mask)]) : () => mask.frames();
  const repeatCount = maskInfo.frames === 1 ? info.frames : 1;
  async function* frames() {
    for await (const frame of readFrames()) for (let index = 0; index < repeatCount; index++) yield frame;
  }
  return resliceReader({ info: { ...maskInfo, frames: info.frames, extraAxes: info.extraAxes }, frames }, axes);
}

/** Returns arguments for the pipeline that read `reader` along `axes`, and give `writer` and `onFrame` the stored layout. */
export function resliceStack(reader: StackReader, writer: StackWriter, settings: FrameSettings, axes: AxisOrder) {
  const { info } = reader;
  const blockSize = getBlockSize(info, axes);
  const [planeSize, inverseAxes] = [permuteAxes(blockSize, axes), invertAxisOrder(axes)];
  const planes: FrameResult[] = [];
  let frameIndex = 0;

  async function writeBlock(block: FrameResult[]): Promise<void> {
    for (let index = 0; index < blockSize[2]; index++) {
      const restoreFrame = <Samples extends FrameSamples>(samples: Samples[]) =>
        extractPlane(samples, planeSize, inverseAxes, index);
      const restorePlane = (masks: Plane[]) => ({
        width: info.width,
        height: info.height,
        data: restoreFrame(masks.map(({ data }) => data as Uint8Array<ArrayBuffer>)),
      });
      const output = restoreFrame(block.map((plane) => plane.output));
      await writer.append(output);
      await settings.onFrame?.({
        index: frameIndex,
        output,
        input: {
          ...(block[0] as FrameResult).input,
          stored: restoreFrame(block.map(({ input }) => input.stored)),
          samples: restoreFrame(block.map(({ input }) => input.samples)),
        },
        mask: {
          filtered: restorePlane(block.map(({ mask }) => mask.filtered)),
          shown: async () => restorePlane(await Array.fromAsync(block, ({ mask }) => mask.shown())),
        },
      });
      frameIndex++;
    }
  }

  return {
    reader: resliceReader(reader, axes),
    writer: { append: async () => {}, finish: () => writer.finish() },
    settings: {
      ...settings,
      mask: resliceMask(settings.mask, info, axes),
      async onFrame(plane: FrameResult) {
        if (planes.push(plane) === planeSize[2]) await writeBlock(planes.splice(0));
      },
    },
  };
}
